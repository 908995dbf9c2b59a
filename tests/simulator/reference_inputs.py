"""A scenario as the plain inputs of the reference model."""

from tests.simulator import reference_model


def simulate(scenario, arrivals, choose):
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
    return reference_model.simulate(building.levels_m, lifts, arrivals.tolist(), choose)
