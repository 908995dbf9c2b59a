"""A cache of compiled code that is damaged or has no room is a miss, and the command goes on."""

import subprocess
import sys

import pytest

from tests.support.helpers import importing_root

SCRIPT = """
import pathlib, resource, signal
from simulator.kernel.compiling import entry

def double(number):
    return 2 * number

def hits():
    compiled = entry(double)
    double.__qualname__ = "double"
    assert compiled(21) == 42
    return sum(compiled.stats.cache_hits.values())

assert [hits(), hits()] == [0, 1]
for pattern in ("*.nbi", "*.nbc"):
    (path,) = pathlib.Path("cache").rglob(pattern)
    for content in (b"", path.read_bytes()[:40]):
        path.write_bytes(content)
        assert [hits(), hits()] == [0, 1]

path.unlink()
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))
assert [hits(), hits()] == [0, 0]
"""


@pytest.mark.slow
def test_a_damaged_or_full_cache_is_a_miss(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    variables = importing_root(NUMBA_CACHE_DIR=str(tmp_path / "cache"))
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, env=variables, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
