"""An express bank in an up-peak, beside the figures of Elevate's logs.

The logs are in github.com/kaleestomp/vtPortal. They have no project file, so this building was
fitted to their cars' flights and stops, and not to their waits.
"""

from benchmarks.quality.method import TIME, race
from benchmarks.tables import Row, print_table
from simulator.building import Building, Cars
from simulator.scenario import Scenario
from simulator.traffic import Period

PUBLISHED_S = {8: (24.5, 87.3), 7: (39.3, 109.8)}  # mean wait and time to destination, by cars
_CONTROLLERS = ("etd", "tuned-etd", "general")


def express_bank(count: int) -> Scenario:
    building = Building(floors=10, floor_height_m=(128.9, *[4.3] * 8), parking="lobby")
    cars = Cars(
        count=count,
        capacity=18,
        speed_m_s=6,
        acceleration_m_s2=1.1,
        jerk_m_s3=1.4,
        start_delay_s=0.7,
        door_open_s=1.9,
        door_close_s=3.1,
        dwell_s=2,
        transfer_s=1.1,
    )
    return Scenario(building, (cars,), (Period(3600, 239.5, incoming=1),), name=f"express-{count}")


if __name__ == "__main__":
    rows: list[Row] = []
    for count, published_s in PUBLISHED_S.items():
        result = race(_CONTROLLERS, express_bank(count))
        ours_s = [
            [result.mean(name, f).mean for f in ("mean_wait_s", TIME)] for name in result.names
        ]
        cells = [f"{wait_s:.1f} / {time_s:.1f}" for wait_s, time_s in (published_s, *ours_s)]
        rows.append([str(count), *cells, result.gain("general", "mean_cost", "tuned-etd")])
    lead = "`general` ahead of `tuned-etd`"
    print_table(["cars", "Elevate", *(f"`{name}`" for name in _CONTROLLERS), lead], rows)
