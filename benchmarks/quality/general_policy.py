"""`general` in random buildings, and in shipped scenarios that have been changed."""

from dataclasses import replace
from statistics import fmean

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from benchmarks.quality.method import AHEAD, RIVALS, leads, race, with_building, with_cars
from benchmarks.quality.published import Check
from benchmarks.tables import Row, as_text, print_table
from evaluation.comparison import Comparison
from evaluation.intervals import Estimate, estimate
from simulator.building import Calls
from simulator.mixes.mix import Mix
from simulator.mixes.random_buildings import RandomBuildings
from simulator.scenario import Scenario
from simulator.scenario_files import STANDARD_SCENARIOS, load_scenario
from simulator.tables.installation import install
from simulator.traffic import Period

_BUILDINGS_SEED = 2  # nothing else draws from it
_BUILDINGS: dict[Calls, int] = {"destination": 30, "buttons": 15}
_CHANGES = ("one car fewer", "half the demand", "1.2 times the demand")
_WITH_BUTTONS = ("lobby", "up-peak", "lunch", "down-peak", "interfloor", "crites-barto-buttons")
_USUAL_HANDLING = 0.12  # of a full building's people in 5 minutes


def random_buildings(check: Check) -> None:
    names, by_rival = _on_random_buildings(check, "destination", check.episodes)
    check.picture(_leads_by_building(names, by_rival), "general_buildings.png")


def random_buttons(check: Check) -> None:
    """A rider takes a dozen decisions here, so there are fewer buildings and episodes."""
    episodes, rows = max(2, check.episodes // 10), list[Row]()
    _on_random_buildings(check, "buttons", episodes)
    for name in _WITH_BUTTONS:
        result = race([*RIVALS, "general"], load_scenario(name, calls="buttons"), episodes)
        rows.append((f"`{name}`", *leads(result, "general")))
    check.table(["scenario, with buttons", *AHEAD], rows)


def _on_random_buildings(
    check: Check, calls: Calls, episodes: int
) -> tuple[list[str], dict[str, list[Estimate]]]:
    """Returns the buildings' names, and the lead in each over each rival."""
    rows: list[Row] = []
    names, ahead, ratios = [], [], []
    mix = Mix((RandomBuildings(calls=calls),))
    for scenario in mix.examples(_BUILDINGS[calls], _BUILDINGS_SEED):
        result = race([*RIVALS, "general"], scenario, episodes)
        names.append(_described(scenario))
        ahead.append(leads(result, "general"))
        emptied = race(["etd", "general"], _emptying(scenario), max(2, episodes // 10))
        ours_s, etds_s = (_worst_s(result, emptied, each) for each in ("general", "etd"))
        ratios.append(np.divide(ours_s, etds_s))
        saturated = [str(result.saturated_episodes(each)) for each in result.names]
        rows.append((names[-1], *ahead[-1], *saturated))
    print_table(["building", *AHEAD, *(f"saturated, `{each}`" for each in result.names)], rows)

    by_rival = {rival: [own[index] for own in ahead] for index, rival in enumerate(RIVALS)}
    means = [_over_buildings([lead.mean for lead in own]) for own in by_rival.values()]
    check.table(["calls", *AHEAD], [(calls, *means)])
    shorter = [_over_buildings(1 - own) for own in np.transpose(ratios)]
    check.table(
        ["calls", "95th-percentile wait", "longest wait", "time to empty"], [(calls, *shorter)]
    )
    for rival, own in by_rival.items():
        behind = [as_text(lead) for lead in own if lead.mean < 0 and lead.clear_of_zero]
        print(f"It is behind {rival} by more than the interval on {len(behind)}:", *behind)
    return names, by_rival


def _over_buildings(shares: ArrayLike) -> Estimate:
    return estimate(shares, np.ones(np.size(shares)))


def _emptying(scenario: Scenario) -> Scenario:
    """Everyone in a building that suits these cars leaves within five minutes."""
    people = 300 * install(scenario).profile.handled_per_s / _USUAL_HANDLING
    return replace(scenario, traffic=(Period(300, people, outgoing=1),))


def _worst_s(usual: Comparison, emptied: Comparison, name: str) -> list[float]:
    """The 95th-percentile wait, an hour's longest, and the time until the last rider is out."""
    longest_s = fmean(each.max_wait_s for each in usual.statistics[name])
    last_s = fmean(np.nanmax(each.riders["dropoff_s"]) for each in emptied.episodes[name])
    return [usual.overall(name).p95_wait_s, longest_s, last_s]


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
        "express": np.diff(building.levels_m).max() >= 20,
        "unequal cars": len({(cars.capacity, cars.speed_m_s) for cars in scenario.cars}) > 1,
        "partial service": not scenario.serves.all(),
        "groups": scenario.traffic[0].group_size > 1,
        "kinds": len(scenario.riders) > 1,
        "typical": not scenario.behaviour.is_ideal,
        "changing": len(scenario.traffic) > 1,
    }
    size = f"{building.floors} floors, {scenario.num_cars} cars"
    return ", ".join([size, *(kind for kind, has in kinds.items() if has)])
