"""Python runs this as it starts, in every process that the tests start."""

import gc

# Numba and JAX keep millions of objects, and by default the collector goes through them often.
gc.set_threshold(100_000, 20, 20)
