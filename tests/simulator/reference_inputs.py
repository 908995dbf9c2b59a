"""A scenario as the plain inputs of the reference models."""

from tests.simulator import reference_buttons, reference_model


def lifts_of(scenario):
    building, lifts = scenario.building, []
    for kind in scenario.cars:
        serves = tuple(kind.served(building))
        start = building.lobby_index if building.lobby_index in serves else serves[0]
        physics = {k: v for k, v in vars(kind).items() if k not in ("count", "serves")}
        for _ in range(kind.count):
            if isinstance(building.parking, tuple):
                home = building.index(building.parking[len(lifts)])
            else:
                home = start if building.parking == "lobby" else None
            lifts.append(reference_model.Lift(**physics, serves=serves, start=start, home=home))
    return lifts


def simulate(scenario, arrivals, choose):
    levels_m = scenario.building.levels_m
    return reference_model.simulate(levels_m, lifts_of(scenario), arrivals.tolist(), choose)


def simulate_buttons(scenario, arrivals, choose):
    building = scenario.building
    return reference_buttons.simulate(
        building.levels_m,
        lifts_of(scenario),
        arrivals.tolist(),
        choose,
        building.reassign,
        lobby=building.lobby_index,
        population=building.occupants,
        entrances=building.entrance_weights,
    )
