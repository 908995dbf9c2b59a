"""The energy model beside the worked example of ISO 25745-2."""

import dataclasses

import numpy as np

from benchmarks.tables import print_table
from simulator.building import Building, Cars
from simulator.kernel.records import LEG
from simulator.kernel.riders import RIDER_KG
from simulator.scenario import Objective
from simulator.tables.installation import Installation

ISO_EXAMPLE = Cars(rated_load_kg=1500, speed_m_s=2.5, acceleration_m_s2=1, jerk_m_s3=1.25)
ISO_ROUND_TRIP_WH, ISO_SAVING = 170, 1.64
_TRAVEL_M = 75


def flight_wh(cars: Cars, rise_m: float, load: int) -> float:
    installation = Installation(Building(2, floor_height_m=abs(rise_m)), (cars,), Objective())
    leg = np.zeros(1, LEG)
    leg["origin"], leg["destination"], leg["load_kg"] = rise_m < 0, rise_m > 0, load * RIDER_KG
    return float(installation.legs_wh(leg)[0])


def check(cars: Cars) -> tuple[float, float]:
    """The Wh of an empty round trip, and the percentage by which each 1% of load lowers that."""
    empty_wh, one_wh = (
        flight_wh(cars, _TRAVEL_M, load) + flight_wh(cars, -_TRAVEL_M, load) for load in (0, 1)
    )
    return empty_wh, (1 - one_wh / empty_wh) / (RIDER_KG / cars.masses_kg[0])


if __name__ == "__main__":
    rows = [["the example", f"{ISO_ROUND_TRIP_WH}", f"{ISO_SAVING:.2f}%"]]
    for share in (0, 0.6):
        wh, saving = check(dataclasses.replace(ISO_EXAMPLE, regeneration=share))
        rows.append([f"ours, `regeneration = {share}`", f"{wh:.0f}", f"{saving:.2f}%"])
    print_table(["", "an empty round trip (Wh)", "saved for each 1% of load"], rows)
