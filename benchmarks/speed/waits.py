"""How long whole commands take: the first ones, which compile, and small ones after that."""

import os
import subprocess
import sys
import tempfile
import time

from benchmarks.tables import print_table
from benchmarks.training_runs import ROOT

_COMMANDS = (
    "etd --scenario lunch",
    "etd --scenario lunch --calls buttons",
    "general --scenario lunch",
    "huff --scenario lunch --calls buttons",
    "tuned-etd --scenario examples/building.toml",
)


def seconds(command: str, caches: str) -> str:
    words = [sys.executable, "compare.py", *command.split(), "--episodes", "2"]
    variables = os.environ | dict.fromkeys(("NUMBA_CACHE_DIR", "XDG_CACHE_HOME"), caches)
    print(f"Timing {command}", file=sys.stderr, flush=True)
    started = time.perf_counter()
    subprocess.run(words, cwd=ROOT, env=variables, check=True, capture_output=True)
    return f"{time.perf_counter() - started:.1f}"


def main() -> None:
    with tempfile.TemporaryDirectory() as caches:
        rows = [[f"`{each}`", seconds(each, caches), seconds(each, caches)] for each in _COMMANDS]
    print_table(["`compare.py`", "the first time (s)", "again (s)"], rows)


if __name__ == "__main__":
    main()
