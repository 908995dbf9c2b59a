"""The speed of `compare.py etd` on `lunch`: the whole command, but for its start-up."""

import gc
import io
import json
import os
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from statistics import median
from typing import NamedTuple

import compare
from benchmarks.tables import print_table

_EPISODES, _ROUNDS = 1000, 5


class Timed(NamedTuple):
    riders_per_cpu_s: float
    riders_per_s: float
    peak_gb: float
    output: str


def timed(cores: int, episodes: int) -> Timed:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
    _output(2)  # the start-up, in which the compiled kernel is loaded
    gc.collect()
    cpu_s, clock_s = time.process_time(), time.perf_counter()
    output = _output(episodes)
    cpu_s, clock_s = time.process_time() - cpu_s, time.perf_counter() - clock_s
    riders = json.loads(output)["controllers"]["etd"]["riders"]
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return Timed(riders / cpu_s, riders / clock_s, peak_gb, output)


def _output(episodes: int) -> str:
    with redirect_stdout(io.StringIO()) as output:
        if compare.main(f"etd --scenario lunch --json --episodes {episodes}".split()):
            sys.exit("the race has failed")
    return output.getvalue()


def main() -> None:
    one: list[Timed] = []
    two: list[Timed] = []
    # Each race has a new process, so that its cores and the peak of its memory are its own.
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for number in range(_ROUNDS):
            print(f"Round {number + 1} of {_ROUNDS}", file=sys.stderr, flush=True)
            one.append(pool.submit(timed, 1, _EPISODES).result())
            two.append(pool.submit(timed, 2, _EPISODES).result())
    figures = {
        "riders per CPU-second, on one core": f"{median(t.riders_per_cpu_s for t in one):,.0f}",
        "riders a second on the clock, on two cores": f"{median(t.riders_per_s for t in two):,.0f}",
        "peak memory on two cores (GB)": f"{median(t.peak_gb for t in two):.2f}",
    }
    print_table(["measure", "figure"], list(figures.items()))
    print("The output is the same on one core as on two:", one[0].output == two[0].output)


if __name__ == "__main__":
    main()
