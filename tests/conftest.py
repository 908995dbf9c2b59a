import os
import runpy
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from utils.machine.threads import ONE_THREAD

# Before Numba and JAX are imported. Commands that the tests start inherit these.
os.environ.update(ONE_THREAD, NUMBA_BOUNDSCHECK="1", JAX_PLATFORMS="cpu")
# The tests compile hundreds of small networks and run each briefly. This halves the compiling.
os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "1"
# By default Ray lowers its actors' priority, so they would starve beside the other worker's tests.
os.environ.update(RAY_worker_niceness="0")
TESTS = Path(__file__).parent
STARTUP = TESTS / "support/startup"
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

# In a fresh checkout the first file compiles the kernel, while the other worker takes the next few,
# which hardly need it. Then come the longest, so that the workers finish together.
FIRST = [
    "commands/test_buttons.py",
    "ray/test_supervisor.py",
    "ray/test_placement.py",
    "ray/test_learners.py",
    "utils/test_own_code.py",
    "utils/test_settings.py",
    "simulator/test_real_lists.py",
    "simulator/test_doubtful_lists.py",
    "docs/test_links.py",
    "commands/test_learn.py",
    "ray/test_cluster.py",
    "ray/test_learn_on_ray.py",
    "commands/test_own_agent.py",
    "docs/test_notebooks.py",
    "stored/test_format_2.py",
    "docs/test_examples.py",
    "commands/test_mixes.py",
    "commands/test_offline.py",
    "stored/test_shipped.py",
    "ray/test_outside.py",
    "commands/test_resume.py",
    "commands/test_terminal.py",
    "evaluation/test_study_report.py",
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
    places = {TESTS / name: place for place, name in enumerate(FIRST)}
    items.sort(key=lambda item: places.get(item.path, len(FIRST)))


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="module")
def quick():
    """Tuning and sweeps do little work, from here to the end of the file."""
    with pytest.MonkeyPatch.context() as changes:
        changes.setenv("HOISTWAY_QUICK", "1")
        yield
