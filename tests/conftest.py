import os
import runpy
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support.shortcuts import take
from utils.machine.threads import ONE_THREAD

# Before Numba and JAX are imported. Commands that the tests start inherit these.
os.environ.update(ONE_THREAD, NUMBA_BOUNDSCHECK="1", JAX_PLATFORMS="cpu")
STARTUP = Path(__file__).parent / "support/startup"
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(STARTUP), os.getenv("PYTHONPATH")]))
runpy.run_path(str(STARTUP / "sitecustomize.py"))  # for this process too

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")

# The longest files start first, so that the workers finish together. In a fresh checkout the first
# two compile the two kernels, for buttons and for destination calls, side by side.
FIRST = [
    "test_buttons.py",
    "test_cluster.py",
    "test_learn_on_ray.py",
    "test_resume.py",
    "test_own_agent.py",
    "test_mixes.py",
    "test_docs.py",
    "test_offline.py",
    "test_learn.py",
    "test_outside.py",
    "test_learners.py",
    "test_own_loop.py",
    "test_study_report.py",
    "test_format_2.py",
    "test_terminal.py",
]


def pytest_configure(config):
    """The workers, the commands that they start and Ray's actors share what JAX has compiled."""
    if not hasattr(config, "cache"):  # pytest's own cache is turned off
        return
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(config.cache.mkdir("jax")))
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    # JAX does not write an entry atomically. It compiles anew for one that is half written, or
    # whose writer was killed, but it also warns, and some tests expect an empty stderr.
    harmless = [f"ignore:Error {verb} persistent compilation" for verb in ("reading", "writing")]
    os.environ["PYTHONWARNINGS"] = ",".join([os.environ.get("PYTHONWARNINGS", ""), *harmless])


def pytest_collection_modifyitems(items):
    places = {name: place for place, name in enumerate(FIRST)}
    items.sort(key=lambda item: places.get(item.path.name, len(FIRST)))


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def brief_evaluations():
    with take("brief_evaluations"):
        yield


@pytest.fixture
def two_evaluations():
    with take("two_evaluations"):
        yield


@pytest.fixture
def brief_final_race():
    with take("brief_final_race"):
        yield


@pytest.fixture
def brief_tuning():
    with take("brief_tuning"):
        yield


@pytest.fixture(scope="module")
def rough_sweeps():
    with take("rough_sweeps"):
        yield
