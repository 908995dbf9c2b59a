"""Runs a command of whichever release is on the path, and writes down what it measures.

`first_release.py` starts it, as `watched.py FOLDER race CORES` or `FOLDER train SEED ITERATIONS`.
"""

import gc
import io
import json
import os
import resource
import signal
import sys
import time
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np

_EPISODES = 1000


def race(folder: Path, cores: int) -> dict[str, Any]:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
    import compare

    def command(episodes: int) -> str:
        with redirect_stdout(io.StringIO()) as output:
            if compare.main(f"etd --scenario lunch --json --episodes {episodes}".split()):
                sys.exit("the race has failed")
        return output.getvalue()

    command(2)  # the start-up, in which the compiled kernel is loaded
    gc.collect()
    cpu_s, clock_s = time.process_time(), time.perf_counter()
    output = command(_EPISODES)
    cpu_s, clock_s = time.process_time() - cpu_s, time.perf_counter() - clock_s
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6

    episodes = compare.compare(["etd"], "lunch", episodes=_EPISODES).episodes["etd"]
    riders = np.concatenate([episode.riders for episode in episodes])
    times = ("pickup_s", "board_s", "dropoff_s", "exit_s")
    np.save(folder / "times.npy", np.column_stack([riders[name] for name in times]))
    rates = {"per_cpu_s": len(riders) / cpu_s, "per_s": len(riders) / clock_s}
    return rates | {"peak_gb": peak_gb, "output": output}


def train(folder: Path, seed: int, iterations: int) -> dict[str, Any]:
    """A run with the default budget, stopped as by Ctrl-C. It keeps each iteration's policy."""
    import learn

    run_class = vars(learn)["Run"]
    broadcast, times_s, policies = run_class.broadcast, [], []

    def broadcast_and_keep(run: Any, snapshot: Any) -> None:
        broadcast(run, snapshot)
        if snapshot.version:
            times_s.append(time.perf_counter())
            policies.append(getattr(snapshot, "policy", snapshot.weights))
        if snapshot.version == iterations:
            signal.raise_signal(signal.SIGINT)

    run_class.broadcast = broadcast_and_keep
    learn.main(["--scenario", "lunch", "--seed", str(seed), "--run-dir", str(folder / "run")])
    for iteration, weights in enumerate(policies, start=1):
        np.savez(folder / f"{iteration}.npz", **weights)
    return {"times_s": [time_s - times_s[0] for time_s in times_s]}


if __name__ == "__main__":
    folder, work, numbers = Path(sys.argv[1]), sys.argv[2], map(int, sys.argv[3:])
    figures = race(folder, *numbers) if work == "race" else train(folder, *numbers)
    (folder / "figures.json").write_text(json.dumps(figures))
