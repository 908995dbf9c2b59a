"""Training runs for the benchmarks: real `learn.py` processes, timed and weighed from outside."""

import hashlib
import json
import shlex
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from training.run_folder import RunFolder

ROOT = Path(__file__).parent.parent
RUNS = ROOT / "runs" / "results"
_PACKAGES = ("training", "evaluation", "controllers", "simulator", "utils", "examples")
_WEIGH_EVERY_S = 4


def trained(name: str, *flags: object, one_core: bool = False, resumes: bool = False) -> RunFolder:
    """A run is kept for as long as its flags and the code stay the same. One that was cut short
    starts again, so that it is measured whole, unless it `resumes`."""
    folder, made_by = RunFolder(RUNS / name), _digest(flags, one_core)
    record = folder.path / "measured.json"
    if record.exists() and json.loads(record.read_text()).get("made_by") == made_by:
        return folder
    print(f"Training {name}", file=sys.stderr, flush=True)
    begun, started = RUNS / f"{name}.begun", time.perf_counter()
    words: list[object] = [sys.executable, ROOT / "learn.py"]
    is_begun = begun.exists() and begun.read_text() == made_by
    if resumes and is_begun and any(folder.path.glob("checkpoint-*.npz")):
        words += ["--resume", folder.path.relative_to(ROOT)]
        started -= folder.metrics()[-1]["elapsed_s"]
    else:
        shutil.rmtree(folder.path, ignore_errors=True)
        RUNS.mkdir(parents=True, exist_ok=True)
        begun.write_text(made_by)
        words += ["--run-dir", folder.path.relative_to(ROOT), *flags]
    peak_gb = _run_and_weigh(list(map(str, words)), one_core)
    measured = {"wall_s": time.perf_counter() - started, "peak_gb": peak_gb, "made_by": made_by}
    record.write_text(json.dumps(measured))
    return folder


def default_run(scenario: str, seed: int = 0) -> RunFolder:
    return trained(f"{scenario}-seed{seed}", "--scenario", scenario, "--seed", seed)


def print_cost(run: RunFolder) -> None:
    measured = json.loads((run.path / "measured.json").read_text())
    print(
        f"{run.path.name}: {run.summary()['timesteps']:,} decisions,",
        f"{measured['wall_s']:.0f} s in all, at most {measured['peak_gb']:.2f} GB",
        flush=True,
    )


def _run_and_weigh(command: list[str], one_core: bool) -> float:
    """Run a command to its end, and return the most memory that it was seen to hold, in GB."""
    process, peak_gb = psutil.Popen(command, cwd=ROOT, stdout=subprocess.DEVNULL), 0.0
    if one_core:
        process.cpu_affinity(process.cpu_affinity()[:1])
    while True:
        with suppress(psutil.TimeoutExpired):
            if process.wait(_WEIGH_EVERY_S):
                sys.exit(f"this has failed: {shlex.join(command)}")
            return peak_gb
        peak_gb = max(peak_gb, _memory_gb(process))


def _memory_gb(root: psutil.Process) -> float:
    """Of all its processes, with shared pages counted once."""
    total = 0
    with suppress(psutil.Error):
        for process in (root, *root.children(recursive=True)):
            with suppress(psutil.Error):
                memory = process.memory_full_info()
                total += getattr(memory, "pss", memory.rss)
    return total / 1e9


def _digest(*settings: object) -> str:
    """Of these settings, and of the source and the scenarios that a run depends on."""
    found = [path for package in _PACKAGES for path in (ROOT / package).rglob("*")]
    paths = sorted(path for path in [ROOT / "learn.py", *found] if path.suffix in (".py", ".toml"))
    return hashlib.sha256(
        b"".join([repr(settings).encode(), *map(Path.read_bytes, paths)])
    ).hexdigest()
