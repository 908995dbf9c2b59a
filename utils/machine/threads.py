"""Libraries read these variables as they load or start, so this module imports nothing."""

# XLA sizes its thread pool by the first of these that is set when JAX first computes something.
XLA_THREADS = ("PJRT_NPROC", "NPROC")

# With one thread per CPU that a role has, roles do not fight over cores, and results do not depend
# on how many the machine has.
ONE_THREAD = dict.fromkeys((*XLA_THREADS, "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")

# A role makes and drops arrays of tens of megabytes in each iteration. With these, glibc uses their
# memory again. Getting it from the system each time would take a quarter of a run.
KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(400_000_000)}
