"""A scenario as the plain inputs of the reference models."""

import math
from dataclasses import fields

from tests.simulator import (
    reference_buttons,
    reference_driving,
    reference_homes,
    reference_model,
    reference_people_halls,
    reference_people_panels,
)
from tests.simulator.reference_energy import RIDER_KG, Drive
from tests.simulator.reference_people import Kind, Rider, Role


def keys_of(kind, record):
    """The keys of a table of cars that the dataclass `record` has too."""
    return {f.name: getattr(kind, f.name) for f in fields(record) if hasattr(kind, f.name)}


def drive_of(kind):
    rated_kg = kind.rated_load_kg or kind.capacity * RIDER_KG / kind.capacity_factor
    masses = {"rated_load_kg": rated_kg, "car_mass_kg": kind.car_mass_kg or 1.1 * rated_kg}
    return Drive(**keys_of(kind, Drive) | masses)


def lifts_of(scenario):
    building, lifts = scenario.building, []
    for kind in scenario.cars:
        serves = tuple(kind.served(building))
        start = building.lobby_index if building.lobby_index in serves else serves[0]
        keys = keys_of(kind, reference_model.Lift) | {"serves": serves, "drive": drive_of(kind)}
        for _ in range(kind.count):
            if isinstance(building.parking, tuple):
                home = building.index(building.parking[len(lifts)])
            else:
                home = start if building.parking == "lobby" else None
            lifts.append(reference_model.Lift(**keys, start=start, home=home))
    return lifts


def homes_of(scenario, lifts):
    building, periods = scenario.building, []
    if building.parking != "spread":
        return ()
    for period in scenario.traffic:
        shares = period.trip_shares(building).tolist() if period.riders_per_s(building) else None
        periods.append(reference_homes.Period(period.duration_s, shares))
    return reference_homes.schedule(lifts, periods)


def simulate(scenario, arrivals, choose, *, park=None):
    building, lifts = scenario.building, lifts_of(scenario)
    return reference_model.simulate(
        building.levels_m,
        lifts,
        arrivals.tolist(),
        choose,
        walk_s=building.walk_s,
        homes=homes_of(scenario, lifts),
        cost_per_wh=scenario.objective.energy,
        park=park,
    )


def simulate_buttons(scenario, arrivals, choose, *, park=None):
    building, lifts = scenario.building, lifts_of(scenario)
    return reference_buttons.simulate(
        building.levels_m,
        lifts,
        arrivals.tolist(),
        choose,
        building.reassign,
        homes=homes_of(scenario, lifts),
        park=park,
        cost_per_wh=scenario.objective.energy,
        lobby=building.lobby_index,
        population=building.occupants,
        entrances=building.entrance_weights,
    )


def simulate_driving(scenario, arrivals, drive):
    levels_m, lifts = scenario.building.levels_m, lifts_of(scenario)
    return reference_driving.simulate(levels_m, lifts, arrivals.tolist(), drive)


def riders_of(scenario, people):
    """An array of PERSON as the rows of the models of real people."""
    kinds = [Kind(**keys_of(kind, Kind)) for kind in scenario.riders] or [Kind()]
    return [
        Rider(
            *row[["arrival_s", "origin", "destination"]].item(),
            kind=kinds[row["kind"]],
            role=Role(row["role"]),
            factor_in=1 + float(row["slower_in"]),
            factor_out=1 + float(row["slower_out"]),
            hold_s=float(row["hold_s"]),
            patience_s=float(row["patience_s"]) or math.inf,
        )
        for row in people
    ]


def simulate_people(scenario, people, choose):
    building, lifts = scenario.building, lifts_of(scenario)
    inputs = building.levels_m, lifts, riders_of(scenario, people), choose
    homes = homes_of(scenario, lifts)
    if building.calls == "buttons":
        return reference_people_halls.simulate(*inputs, building.reassign, homes=homes)
    return reference_people_panels.simulate(*inputs, walk_s=building.walk_s, homes=homes)


def simulate_driving_people(scenario, people, drive):
    inputs = scenario.building.levels_m, lifts_of(scenario), riders_of(scenario, people)
    return reference_people_halls.simulate_driving(*inputs, drive)
