"""The CPU time of `etd` in a tower of 100 floors and 40 cars, with 10,000 riders an hour."""

import time
from statistics import median

from benchmarks.tables import print_table
from evaluation.comparison import compare
from simulator.building import Building, Cars
from simulator.scenario import Scenario
from simulator.traffic import Period

_REPEATS = 5


def tower(hours: int) -> Scenario:
    """Three zones, each with a bank. The upper two have a double-deck shuttle each."""
    building = Building(floors=100, entrances=(0, 1), sky_lobbies=(34, 35, 66, 67), parking="lobby")
    local = [Cars(11, 24, 6, serves=(floors,)) for floors in ("0..33", "34..65", "66..99")]
    shuttles = [
        Cars(count, 24, 10, serves=(0, 1, sky, sky + 1), decks=2)
        for count, sky in ((3, 34), (4, 66))
    ]
    return Scenario(building, (*local, *shuttles), (Period(3600 * hours, 10_000 / 12),))


def timed(hours: int) -> tuple[float, str, str]:
    """With the statistics of the building."""
    scenario, started = tower(hours), time.process_time()
    figures = compare(["etd"], scenario, episodes=1).overall("etd")
    assert not figures.saturated
    return time.process_time() - started, f"{figures.riders:,}", f"{figures.rides:,}"


if __name__ == "__main__":
    timed(1)  # the start-up
    rows = []
    for hours in (1, 10):
        runs = [timed(hours) for _ in range(_REPEATS)]
        rows.append([str(hours), *runs[0][1:], f"{median(run[0] for run in runs):.2f}"])
    print_table(["hours", "riders", "rides", "CPU-seconds"], rows)
