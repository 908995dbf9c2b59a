import os

import pytest
from hypothesis import HealthCheck, settings

from utils.threads import ONE_THREAD

# Before Numba and JAX are imported. Commands that the tests start inherit these.
os.environ.update(ONE_THREAD, NUMBA_BOUNDSCHECK="1", JAX_PLATFORMS="cpu")

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))
