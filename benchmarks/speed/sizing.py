"""How long `--size` takes on the two examples, as a whole command."""

import subprocess
import sys
import time

from benchmarks.tables import print_table
from benchmarks.training_runs import ROOT


def seconds(example: str, *flags: str) -> float:
    words = ["compare.py", "etd", "--scenario", f"examples/{example}.toml", "--criteria", "bco"]
    started = time.perf_counter()
    subprocess.run(
        [sys.executable, *words, *flags], cwd=ROOT, check=True, stdout=subprocess.DEVNULL
    )
    return time.perf_counter() - started


if __name__ == "__main__":
    rows = []
    for name in ("office", "sky-lobby"):
        seconds(name, "--episodes", "1")  # which compiles the kernel, if need be
        rows.append(
            [f"`examples/{name}.toml`", f"{seconds(name):.1f}", f"{seconds(name, '--size'):.0f}"]
        )
    print_table(["building", "to test it (s)", "to size it (s)"], rows)
