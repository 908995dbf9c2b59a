"""Libraries read these variables as they load or start, so this module imports nothing."""

# XLA sizes its thread pool by the first of these that is set when JAX first computes something.
XLA_THREADS = ("PJRT_NPROC", "NPROC")

# With one thread per CPU that a role has, roles do not fight over cores, and results do not depend
# on how many the machine has.
ONE_THREAD = dict.fromkeys((*XLA_THREADS, "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
