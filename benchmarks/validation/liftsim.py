"""Mean waits in the building of the liftsim project, beside those that it publishes.

Its figures are from github.com/alanvallavaraj/liftsim, results/fcfs_means.csv (CC BY 4.0).
"""

from benchmarks.tables import print_table
from evaluation.comparison import compare
from simulator.building import Building, Calls, Cars
from simulator.scenario import Scenario
from simulator.traffic import Period

Shares = tuple[float, float, float]  # in, out and between floors

_CARS = Cars(
    count=3,
    capacity=10,
    speed_m_s=1.6,
    jerk_m_s3=1000,  # theirs has no limit
    door_open_s=2,
    door_close_s=3,
    dwell_s=0,
)
COLUMNS: tuple[tuple[str, Calls], ...] = (
    ("nearest", "buttons"),
    ("eta", "buttons"),
    ("etd", "buttons"),
    ("etd", "destination"),
)
PUBLISHED_S = {
    (0.85, 0.10, 0.05): (14.8, 13.6, 14.0, 19.3),
    (0.40, 0.40, 0.20): (25.6, 23.6, 23.6, 27.2),
    (0.05, 0.85, 0.10): (31.5, 24.3, 25.2, 27.8),
}


def mean_wait_s(shares: Shares, controller: str, calls: Calls, episodes: int = 100) -> float:
    building = Building(floors=11, floor_height_m=3.6, parking="lobby", calls=calls, reassign=False)
    incoming, outgoing, interfloor = shares
    traffic = Period(3600, 52.4, incoming=incoming, outgoing=outgoing, interfloor=interfloor)
    scenario = Scenario(building, (_CARS,), (traffic,))
    result = compare([controller], scenario, episodes=episodes, warmup_s=300)
    return result.overall(controller).mean_wait_s


if __name__ == "__main__":
    rows = []
    for shares, published_s in PUBLISHED_S.items():
        traffic = " / ".join(f"{100 * share:.0f}" for share in shares)
        rows.append([traffic, "ours", *(f"{mean_wait_s(shares, *each):.1f}" for each in COLUMNS)])
        rows.append([traffic, "liftsim", *map(str, published_s)])
    columns = [f"`{name}`, {calls}" for name, calls in COLUMNS]
    print_table(["traffic in / out / between (%)", "simulator", *columns], rows)
