"""What a study was given, as the report states it."""

from itertools import groupby

from evaluation.comparison import Comparison
from evaluation.report.people import people_tables
from evaluation.results.tables import Row, Table
from evaluation.studies import Study
from evaluation.studies.cases import Case, Design
from evaluation.studies.variants import as_typed
from simulator.building import Building, Cars
from simulator.scenario import Objective, Scenario
from simulator.traces.trace import Trace
from simulator.traffic import Period, entrance_use, starts_s
from utils.messages.words import plural

_PARKING = {"stay": "stay where they are", "lobby": "return to the lobby", "spread": "spread out"}


def input_tables(study: Study, design: Design) -> list[tuple[str, list[Table]]]:
    """Of the featured `design`, and of the first design of each other scenario, by its label."""
    by_scenario = {id(design.base): design}
    for each in study.possible:
        by_scenario.setdefault(id(each.base), each)
    shown = sorted(by_scenario.values(), key=study.designs.index)
    scenarios = ((each, each.cases[0].result.scenario) for each in shown)
    return [
        (each.label, [_floors(own), _cars(own), _traffic(each), *people_tables(own)])
        for each, own in scenarios
    ]


def _floors(scenario: Scenario) -> Table:
    """Neighbouring floors that are alike share a row."""
    building, banks = scenario.building, scenario.banks
    shares = entrance_use(building, scenario.served_trips)

    def facts(floor: int) -> Row:
        below, is_entrance = min(floor, building.floors - 2), floor in building.entrance_indices
        people = "–" if building.population is None else f"{building.occupants[floor]:g}"
        served_by = ", ".join(bank.name for bank in banks if floor in bank.floors) or "none"
        return {
            "storey\nheight (m)": f"{building.levels_m[below + 1] - building.levels_m[below]:.3g}",
            "people\nper floor": people,
            "share as\nan entrance": f"{100 * shares[floor]:.3g}%" if is_entrance else "–",
            "banks": served_by if len(banks) > 1 else None,
        }

    alike = groupby(range(building.floors), facts)
    rows = [{"floors": building.describe(list(floors)), **cells} for cells, floors in alike]
    people = building.total_population
    title = f"{building.floors} floors, {building.levels_m[-1]:g} m of travel"
    if people:
        title += f", {people:,.0f} people who need a lift"
    notes = [f"The lobby is floor {building.labels[building.lobby_index]}."]
    if building.sky_lobbies:
        sky, change_s = building.describe(building.sky_lobby_indices), building.change_s
        notes.append(f"Riders change cars at the entrances and at {sky}, in {change_s:g} s.")
    for bank in banks:
        if (entrance := building.main_entrance(bank.floors)) != building.lobby_index:
            notes.append(f"The main entrance of bank {bank.name} is {building.labels[entrance]}.")
    return Table.of(title, rows[::-1], notes)


def _cars(scenario: Scenario) -> Table:
    building, rows, notes = scenario.building, [], []
    for bank in scenario.banks:
        for cars in (scenario.timed_cars[table] for table in bank.tables):
            rows.append(_car_row(bank.name, cars, building))
            if remarks := _car_remarks(cars, scenario):
                notes.append(f"In bank {bank.name}: {', '.join(remarks)}.")
    if isinstance(building.parking, str):
        notes.append(f"Idle cars {_PARKING[building.parking]}.")
    else:
        notes.append(f"Idle cars park at {', '.join(map(str, building.parking))}.")
    if panels := [floor for floor, has_one in enumerate(building.has_panel) if has_one]:
        notes.append(f"Riders walk {building.walk_s:g} s to their car.")
    calls = "up and down buttons" if building.has_buttons else "destination calls"
    if building.has_mixed_calls:
        calls = f"destination calls at {building.describe(panels)} and buttons elsewhere"
    count = scenario.num_cars
    return Table.of(f"{count} {plural('car', count)}, with {calls}", rows, notes)


def _car_row(bank: str, cars: Cars, building: Building) -> Row:
    rated = f" ({cars.rated_load_kg:g} kg)" if cars.rated_load_kg else ""
    doors_s = (cars.door_open_s, cars.dwell_s, cars.door_close_s)
    return {
        "bank": bank,
        "cars": str(cars.count),
        "floors": building.describe(cars.served(building)),
        "riders\n(rated load)": "2 × " * (cars.decks > 1) + f"{cars.capacity}{rated}",
        "m/s, m/s²\nand m/s³": _listed(*cars.motion),
        "doors open, dwell\nand close (s)": _listed(*doors_s),
        "start delay and\ntransfer (s)": _listed(cars.start_delay_s, cars.transfer_s),
    }


def _car_remarks(cars: Cars, scenario: Scenario) -> list[str]:
    """Settings that most cars do not have, and that therefore have no column."""
    delays = {
        "advance opening": cars.advance_opening_s,
        "levelling": cars.levelling_s,
        "turning": cars.turn_s,
    }
    remarks = [f"{name} {value:g} s" for name, value in delays.items() if value]
    if cars.decks > 1:
        change_s = scenario.building.change_s
        remarks.append(f"double decks, with {change_s:g} s on foot between the floors of a pair")
    if cars.reopenings:
        remarks.append(
            f"the doors reopen up to {cars.reopenings} {plural('time', cars.reopenings)} at a stop"
        )
    for outage in cars.out_of_service:
        start, end = (scenario.clock.text(float(time_s)) for time_s in outage)
        remarks.append(f"{cars.count} out of service from {start} to {end}")
    return remarks


def _traffic(design: Design) -> Table:
    rows = [row for case in design.cases for row in _traffic_rows(case)]
    header = ["traffic", "from", "to", "riders per\n5 minutes", "in / out /\nbetween (%)"]
    table = Table("Traffic", [*header, "remarks"], rows, [])
    return table if any(row[-1] for row in rows) else table.without("remarks")


def _traffic_rows(case: Case) -> list[list[str]]:
    scenario = case.result.scenario
    if scenario.trace is not None:
        return [_passenger_list_row(scenario.trace, scenario)]
    rows, building = [], scenario.building
    periods = zip(scenario.traffic, starts_s(scenario.traffic), strict=True)
    for number, (period, start_s) in enumerate(periods, start=1):
        people = building.total_population
        if people and period.floors:
            people = period.population(building)
        name = case.test.name if case.test and case.test.period else f"period {number}"
        start = scenario.clock.text(start_s, seconds=False)
        end = scenario.clock.text(start_s + period.duration_s, seconds=False)
        riders = 300 * scenario.demand * period.riders_per_s(building)
        rate = f"{riders:.0f} ({100 * riders / people:.3g}%)" if people else f"{riders:.0f}"
        mix = "a matrix" if period.matrix else _mix(period)
        rows.append([name, start, end, rate, mix, _further(period, scenario)])
    return rows


def _passenger_list_row(trace: Trace, scenario: Scenario) -> list[str]:
    start, end = map(scenario.clock.text, trace.arrivals["arrival_s"][[0, -1]] / scenario.demand)
    peak = f"{scenario.peak_riders_per_5min.sum():.0f}, at its busiest"
    further = f"{len(trace):,} riders"
    if scenario.demand != 1:
        further += f", sped up ×{scenario.demand:g}"
    return [trace.name, start, end, peak, "as listed", further]


def _mix(period: Period) -> str:
    shares = period.mix()
    return " / ".join(
        f"{100 * shares.get(k, 0):.0f}" for k in ("incoming", "outgoing", "interfloor")
    )


def _further(period: Period, scenario: Scenario) -> str:
    building = scenario.building
    shares = zip(building.entrance_indices, period.entrance_shares or (), strict=False)
    words = [f"{share:.0%} by {building.labels[floor]}" for floor, share in shares if share]
    if period.floors:
        words.insert(0, f"floors {building.describe(building.indices(period.floors, 'floor'))}")
    if period.group_size > 1:
        words.append(f"groups of {period.group_size:g}")
    return ", ".join(words)


def method(study: Study, design: Design) -> list[tuple[str, str]]:
    result = design.cases[0].result
    count, objective = result.episode_count, result.scenario.objective
    played = "The passenger list, played once"
    if result.scenario.is_random:
        what = "the passenger list, with draws" if result.scenario.trace else "random arrivals,"
        played = f"{count} {plural('episode', count)} of {what} from seed {result.seed}"
    same = "Every controller and design meets the same riders wherever the traffic is the same."
    terms = [("Simulation", f"{played}. {same}")]
    for key in study.keys:
        values = dict.fromkeys(as_typed(each.values[key]) for each in study.designs)
        terms.append(("Varied", f"{key}: {', '.join(values)}"))
    if study.criteria and study.criteria.note:
        terms.append(("Criteria", f"{study.criteria.name}. {study.criteria.note}"))
    for case in design.cases:
        counted = _counted(case.result)
        if case.test:
            limits = case.test.describe_limits()
            terms.append((f"Test {case.test.name}", f"{counted} Limits: {limits}."))
        else:
            terms.append(("Counted", counted))
    has_patience = result.scenario.behaviour.patience_s is not None
    if objective != Objective() or has_patience:
        keys = [key for key in vars(objective) if key != "give_up" or has_patience]
        weights = ", ".join(f"{key} {getattr(objective, key):g}" for key in keys)
        terms.append(("Cost", f"The weights are {weights}."))
    return terms


def _counted(result: Comparison) -> str:
    words = [str(result.window)] if result.window else []
    if result.warmup_s:
        from_s = result.scope.from_s(result.episodes[result.reference][0])
        words.insert(0, f"from {result.scenario.clock.text(from_s)}")
    return f"The calls {' '.join(words)} count." if words else "Every call counts."


def origins(study: Study, name: str) -> tuple[list[str], list[str]]:
    """The training runs that an entrant is the mean of, and the files that raced under its name."""
    results = [case.result for _, case in study.each() if name in case.result.names]
    files = dict.fromkeys(str(each.policies[name]) for each in results if name in each.policies)
    return results[0].runs.get(name, []), list(files)


def _listed(*values: float) -> str:
    return ", ".join(f"{value:g}" for value in values)
