"""`general` in random buildings, and in shipped scenarios that have been changed."""

import numpy as np
from matplotlib.figure import Figure

from benchmarks.quality.method import AHEAD, RIVALS, leads, race, with_building, with_cars
from benchmarks.quality.published import Check
from benchmarks.tables import Row, as_text, print_table
from evaluation.intervals import Estimate, estimate
from simulator.mixes.mix import Mix
from simulator.mixes.random_buildings import RandomBuildings
from simulator.scenario import Scenario
from simulator.scenario_files import STANDARD_SCENARIOS, load_scenario

_BUILDINGS, _BUILDINGS_SEED = 30, 2  # nothing else draws from this seed
_CHANGES = ("one car fewer", "half the demand", "1.2 times the demand")


def random_buildings(check: Check) -> None:
    rows: list[Row] = []
    names, ahead, waits_s = [], [], []
    for scenario in Mix((RandomBuildings(),)).examples(_BUILDINGS, _BUILDINGS_SEED):
        result = race([*RIVALS, "general"], scenario, check.episodes)
        names.append(_described(scenario))
        ahead.append(leads(result, "general"))
        waits_s.append([result.overall(each).p95_wait_s for each in ("general", "etd")])
        saturated = [str(result.saturated_episodes(each)) for each in result.names]
        rows.append((names[-1], *ahead[-1], *saturated))
    print_table(["building", *AHEAD, *(f"saturated, `{each}`" for each in result.names)], rows)

    by_rival = {rival: [own[index] for own in ahead] for index, rival in enumerate(RIVALS)}
    check.table(
        ["baseline", "mean lead of `general`"],
        [
            (f"`{rival}`", estimate([lead.mean for lead in own], np.ones(len(own))))
            for rival, own in by_rival.items()
        ],
    )
    for rival, own in by_rival.items():
        behind, worst = sum(lead.mean < 0 for lead in own), min(own, key=lambda lead: lead.mean)
        print(f"It is behind {rival} on {behind}, and its least lead is {as_text(worst)}.")
    ours_s, etds_s = np.mean(waits_s, axis=0)
    print(f"Its 95th-percentile wait averages {ours_s:.0f} s, against {etds_s:.0f} s for etd.")
    check.picture(_leads_by_building(names, by_rival), "general_buildings.png")


def changed_scenarios(check: Check) -> None:
    rows: list[Row] = []
    saturated = []
    for name in (*STANDARD_SCENARIOS, "tower"):
        usual, ahead = load_scenario(name), []
        changed = (with_cars(usual, usual.num_cars - 1), usual.scaled(0.5), usual.scaled(1.2))
        for change, scenario in zip(_CHANGES, changed, strict=True):
            result = race(["general", "etd"], scenario, check.episodes)
            ahead.append(result.gain("general"))
            if any(counts := [result.saturated_episodes(each) for each in result.names]):
                saturated.append([f"`{name}`", change, *map(str, counts)])
        rows.append((f"`{name}`", *ahead))
    check.table(["scenario", *_CHANGES], rows)
    header = ["scenario", "change", "saturated under `general`", "saturated under `etd`"]
    check.table(header, saturated, keys=2)

    tall = with_cars(with_building(load_scenario("tower"), floors=60), 12)
    lead = race(["general", "etd"], tall, check.episodes).gain("general")
    check.table(["building", AHEAD[0]], [("`tower` with 60 floors and 12 cars", lead)])


def _leads_by_building(names: list[str], by_rival: dict[str, list[Estimate]]) -> Figure:
    figure = Figure(figsize=(9, 7.5), dpi=110, layout="constrained")
    axes, order = figure.subplots(), np.argsort([lead.mean for lead in by_rival["tuned-etd"]])
    for (rival, own), colour in zip(by_rival.items(), ("#0072b2", "#d55e00"), strict=True):
        means, margins = 100 * np.array([[own[n].mean, own[n].margin] for n in order]).T
        axes.errorbar(means, range(len(own)), xerr=margins, fmt="o", color=colour, label=rival)
    axes.axvline(0, color="0.3", linewidth=1)
    axes.set_yticks(range(len(names)), [names[n] for n in order], fontsize=8)
    axes.set_xlabel("time to destination that general saves (%)")
    axes.grid(color="0.92")
    axes.legend(title="against")
    return figure


def _described(scenario: Scenario) -> str:
    building = scenario.building
    kinds = {
        "entrances": np.count_nonzero(building.entrance_weights) > 1,
        "basements": building.lobby_index > 0,
        "unequal floors": np.ptp(np.diff(building.levels_m)) > 1e-6,
        "unequal cars": len({(cars.capacity, cars.speed_m_s) for cars in scenario.cars}) > 1,
        "partial service": not scenario.serves.all(),
        "groups": scenario.traffic[0].group_size > 1,
        "changing": len(scenario.traffic) > 1,
    }
    size = f"{building.floors} floors, {scenario.num_cars} cars"
    return ", ".join([size, *(kind for kind, has in kinds.items() if has)])
