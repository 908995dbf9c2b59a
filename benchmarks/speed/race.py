"""The speed of `compare.py etd` on `lunch` with each kind of call: the whole command, but for
its start-up."""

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

_EPISODES, _ROUNDS = {"destination": 1000, "buttons": 200}, 5


class Timed(NamedTuple):
    riders_per_cpu_s: float
    riders_per_s: float
    peak_gb: float
    output: str


def timed(cores: int, calls: str) -> Timed:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
    _output(calls, 2)  # the start-up, in which the compiled kernel is loaded
    gc.collect()
    cpu_s, clock_s = time.process_time(), time.perf_counter()
    output = _output(calls, _EPISODES[calls])
    cpu_s, clock_s = time.process_time() - cpu_s, time.perf_counter() - clock_s
    riders = json.loads(output)["controllers"]["etd"]["riders"]
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return Timed(riders / cpu_s, riders / clock_s, peak_gb, output)


def _output(calls: str, episodes: int) -> str:
    with redirect_stdout(io.StringIO()) as output:
        if compare.main(
            f"etd --scenario lunch --calls {calls} --json --episodes {episodes}".split()
        ):
            sys.exit("the race has failed")
    return output.getvalue()


def row(calls: str) -> list[str]:
    one: list[Timed] = []
    two: list[Timed] = []
    # Each race has a new process, so that its cores and the peak of its memory are its own.
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for number in range(_ROUNDS):
            print(f"Round {number + 1} of {_ROUNDS}", file=sys.stderr, flush=True)
            one.append(pool.submit(timed, 1, calls).result())
            two.append(pool.submit(timed, 2, calls).result())
    if one[0].output != two[0].output:
        sys.exit("the output on two cores differs from that on one")
    return [
        calls,
        f"{median(each.riders_per_cpu_s for each in one):,.0f}",
        f"{median(each.riders_per_s for each in two):,.0f}",
        f"{median(each.peak_gb for each in two):.2f}",
    ]


def main() -> None:
    rates = ["riders per CPU-second, on one core", "riders a second, on two cores"]
    print_table(["calls", *rates, "peak memory (GB)"], list(map(row, _EPISODES)))


if __name__ == "__main__":
    main()
