"""Training runs for the benchmarks: real `learn.py` processes, timed and weighed from outside."""

import json
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from training.run_folder import RunFolder
from utils.files import write_json

ROOT = Path(__file__).parent.parent
RUNS = ROOT / "runs" / "results"
_WEIGH_EVERY_S = 10


def trained(name: str, *flags: object, one_core: bool = False) -> RunFolder:
    """A run that is done already is not repeated. One that was cut short starts again."""
    folder = RunFolder(RUNS / name)
    if (folder.path / "measured.json").exists():
        return folder
    shutil.rmtree(folder.path, ignore_errors=True)
    print(f"training {name}", file=sys.stderr, flush=True)
    words = [sys.executable, ROOT / "learn.py", "--run-dir", folder.path.relative_to(ROOT), *flags]
    started, memory_gb = time.perf_counter(), []
    process = psutil.Popen(list(map(str, words)), cwd=ROOT, stdout=subprocess.DEVNULL)
    if one_core:
        process.cpu_affinity(process.cpu_affinity()[:1])
    while True:
        with suppress(psutil.TimeoutExpired):
            if process.wait(_WEIGH_EVERY_S):
                sys.exit(f"{name} failed")
            break
        memory_gb.append(_memory_gb(process))
    measured = {"wall_s": time.perf_counter() - started, "memory_gb": memory_gb}
    write_json(folder.path / "measured.json", measured)
    return folder


def wall_s(run: RunFolder) -> float:
    return float(json.loads((run.path / "measured.json").read_text())["wall_s"])


def memory_gb(run: RunFolder) -> list[float]:
    return list(json.loads((run.path / "measured.json").read_text())["memory_gb"])


def _memory_gb(root: psutil.Process) -> float:
    """Of all its processes, with shared pages counted once."""
    total = 0
    with suppress(psutil.Error):
        for process in (root, *root.children(recursive=True)):
            with suppress(psutil.Error):
                memory = process.memory_full_info()
                total += getattr(memory, "pss", memory.rss)
    return total / 1e9


def print_table(header: list[str], rows: list[list[str]]) -> None:
    """In Markdown, as the docs have it."""
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |")
    print(flush=True)
