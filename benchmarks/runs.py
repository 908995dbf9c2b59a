"""Training runs for the benchmarks: real `learn.py` processes, timed and weighed from outside."""

import hashlib
import json
import os
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from training.run_folder import RunFolder
from utils.storage.files import write_json

ROOT = Path(__file__).parent.parent
RUNS = ROOT / "runs" / "results"
_PACKAGES = ("training", "evaluation", "controllers", "simulator", "utils", "examples")


def trained(name: str, *flags: object, one_core: bool = False) -> RunFolder:
    """A run is kept for as long as its flags and the code stay the same. One that was cut short
    starts again."""
    folder, made_by = RunFolder(RUNS / name), _digest(flags, one_core)
    with suppress(FileNotFoundError):
        if json.loads((folder.path / "measured.json").read_text()).get("made_by") == made_by:
            return folder
    shutil.rmtree(folder.path, ignore_errors=True)
    print(f"training {name}", file=sys.stderr, flush=True)
    words = [sys.executable, ROOT / "learn.py", "--run-dir", folder.path.relative_to(ROOT), *flags]
    started = time.perf_counter()
    memory_gb = weighed(words, one_core=one_core)
    measured = {"wall_s": time.perf_counter() - started, "memory_gb": memory_gb, "made_by": made_by}
    write_json(folder.path / "measured.json", measured)
    return folder


def weighed(
    words: Sequence[object],
    every_s: float = 10,
    one_core: bool = False,
    variables: Mapping[str, str] = {},
) -> list[float]:
    """Run a command to its end. Returns its memory in GB, at this interval."""
    command = list(map(str, words))
    memory_gb: list[float] = []
    process = psutil.Popen(
        command, cwd=ROOT, stdout=subprocess.DEVNULL, env={**os.environ, **variables}
    )
    if one_core:
        process.cpu_affinity(process.cpu_affinity()[:1])
    while True:
        with suppress(psutil.TimeoutExpired):
            if process.wait(every_s):
                sys.exit(f"this has failed: {shlex.join(command)}")
            return memory_gb
        memory_gb.append(_memory_gb(process))


def _digest(*settings: object) -> str:
    """Of these settings, and of the source and the scenarios that a run depends on."""
    found = [path for package in _PACKAGES for path in (ROOT / package).rglob("*")]
    paths = sorted(path for path in [ROOT / "learn.py", *found] if path.suffix in (".py", ".toml"))
    return hashlib.sha256(
        b"".join([repr(settings).encode(), *map(Path.read_bytes, paths)])
    ).hexdigest()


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
