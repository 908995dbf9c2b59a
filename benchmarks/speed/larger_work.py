"""How time and memory grow with the work, and what a passenger list of 5 million rows costs."""

import dataclasses
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.command_line import run_parts
from benchmarks.tables import print_table
from evaluation.comparison import compare
from evaluation.studies import study
from simulator.scenario_files import load_scenario
from utils.settings.seeds import Stream, generator

_TRACE_ROWS = 5_000_000
_GROWING = (  # by its name, each work's hours of an episode, episodes and designs
    {"500 episodes": (1, 500, 1), "5,000 episodes": (1, 5000, 1)},
    {"10 designs of 50 episodes": (1, 50, 10), "100 designs of 50 episodes": (1, 50, 100)},
    {"one episode of 120 hours": (120, 1, 1), "one episode of 1,200 hours": (1200, 1, 1)},
)


def cost(hours: int, episodes: int, designs: int) -> tuple[float, float]:
    """CPU-seconds and peak megabytes of `etd` on `lunch`, with its statistics."""
    lunch = load_scenario("lunch")
    period = dataclasses.replace(lunch.traffic[0], duration_s=3600 * hours)
    scenario = dataclasses.replace(lunch, traffic=(period,))
    vary = {"cars.speed_m_s": [lunch.cars[0].speed_m_s + 0.001 * n for n in range(designs)]}
    study(["etd"], "lunch", episodes=2).to_dict()  # the start-up
    started = time.process_time()
    study(["etd"], scenario, vary=vary, episodes=episodes).to_dict()
    return time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3


def long_list() -> None:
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


def ten_times() -> None:
    rows = []
    # Each size has a new process, so that the peak of its memory is its own.
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for sizes in _GROWING:
            before_s = 0.0
            for name, size in sizes.items():
                print(f"Timing {name}", file=sys.stderr, flush=True)
                spent_s, megabytes = pool.submit(cost, *size).result()
                ratio = f"{spent_s / before_s:.1f}" if before_s else ""
                rows.append([name, f"{spent_s:.3g}", f"{megabytes:.0f}", ratio])
                before_s = spent_s
    print_table(["work", "CPU-seconds", "peak memory (MB)", "times as long as a tenth of it"], rows)


if __name__ == "__main__":
    run_parts(__doc__, ten_times, long_list)
