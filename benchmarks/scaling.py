"""How time and memory grow with the duration, and what a passenger list of 5 million rows costs."""

import dataclasses
import resource
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np

from benchmarks.runs import print_table
from evaluation.comparison import compare
from simulator.scenario_files import load_scenario
from utils.seeds import Stream, generator

_TRACE_ROWS = 5_000_000


def cost(hours: int) -> tuple[float, float]:
    """CPU-seconds and peak megabytes of one `etd` episode of `lunch`, with its statistics."""
    lunch = load_scenario("lunch")
    period = dataclasses.replace(lunch.traffic[0], duration_s=3600 * hours)
    scenario = dataclasses.replace(lunch, traffic=(period,))
    started = time.process_time()
    compare(["etd"], scenario, episodes=1).to_dict()
    spent_s = time.process_time() - started
    tracemalloc.start()  # it slows everything, so it gets a run of its own
    compare(["etd"], scenario, episodes=1).to_dict()
    peak_mb = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    return spent_s, peak_mb


def long_trace() -> None:
    riders = load_scenario("lunch").source.window(generator(Stream.TEST, 0), _TRACE_ROWS)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "long.csv")
        np.savetxt(path, riders, "%.2f,%d,%d", header="time,origin,destination", comments="")
        started = time.process_time()
        scenario = load_scenario("lunch", trace=path)
    read = time.process_time()
    delivered = compare(["etd"], scenario).overall("etd").delivered
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{delivered:,} riders: read in {read - started:.0f} CPU-seconds,", end=" ")
    print(f"played in {time.process_time() - read:.0f}, within {peak_gb:.1f} GB")


if __name__ == "__main__":
    cost(1)
    (short_s, short_mb), (long_s, long_mb) = cost(12), cost(120)
    rows = [
        ["12 hours", f"{short_s:.2f}", f"{short_mb:.1f}"],
        ["120 hours", f"{long_s:.2f}", f"{long_mb:.1f}"],
        ["ratio", f"{long_s / short_s:.1f}", f"{long_mb / short_mb:.2f}"],
    ]
    print_table(["duration", "CPU-seconds", "peak MB"], rows)
    long_trace()
