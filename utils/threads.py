"""Libraries read these variables as they load, so this module imports nothing."""

# XLA reads NPROC for the size of its thread pool. With one thread per CPU that a role has, roles
# do not fight over cores, and results do not depend on how many the machine has.
ONE_THREAD = {"NPROC": "1", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
