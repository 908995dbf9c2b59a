"""A study's traffic and its method, as the report states them."""

from functools import partial

from evaluation.comparison import Comparison
from evaluation.report.assumptions import DEFAULT, assumption_tables
from evaluation.results.tables import Table, sentence
from evaluation.sizing.outcome import Sizing
from evaluation.studies import Study
from evaluation.studies.cases import Case, Design
from evaluation.studies.words import key_in_words, value_in_words
from simulator.scenario import Scenario
from simulator.traces.trace import Trace
from simulator.traffic import DEFAULT_MIX, Period, starts_s
from utils.messages.words import plural


def input_tables(study: Study, design: Design) -> list[tuple[str, list[Table]]]:
    """Of the featured `design`, and of the first design of each other scenario, by its label."""
    by_scenario = {id(design.base): design}
    for each in study.possible:
        by_scenario.setdefault(id(each.base), each)
    shown = sorted(by_scenario.values(), key=study.designs.index)
    return [(each.label, [*assumption_tables(each.scenario), _traffic(each)]) for each in shown]


def _traffic(design: Design) -> Table:
    rows = [row for case in design.cases for row in _traffic_rows(case)]
    header = ["traffic", "from", "to", "persons per\n5 minutes", "in / out /\nbetween (%)"]
    notes = ["Riders arrive at random, at a steady rate within each row."]
    table = Table("Traffic", [*header, "remarks"], rows, notes * (design.scenario.trace is None))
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
        name = f"{case.test.name}: period {number}" if case.test else f"period {number}"
        name = case.test.name if case.test and len(scenario.traffic) == 1 else name
        start = scenario.clock.text(start_s, seconds=False)
        end = scenario.clock.text(start_s + period.duration_s, seconds=False)
        riders = 300 * scenario.demand * period.riders_per_s(building)
        rate = f"{riders:.0f} ({100 * riders / people:.3g}%)" if people else f"{riders:.0f}"
        mix = "a matrix" if period.matrix else _mix(period)
        given = partial(_was_given, case, number - 1)
        groups = f"groups of {period.group_size:.3g}" if period.group_size > 1 else "no groups"
        further = [*_further(period, scenario), groups + given("group_size")]
        cells = [end + given("duration_s"), rate, mix + given("matrix", *DEFAULT_MIX)]
        rows.append([name, start, *cells, ", ".join(further)])
    return rows


def _was_given(case: Case, index: int, *keys: str) -> str:
    """Nothing if one of these keys was, and otherwise the mark of a default."""
    if case.test and case.test.period:
        is_given = not case.test.given.isdisjoint(keys) or (
            keys == ("group_size",) and case.result.scenario.group_size > 1
        )
    else:
        is_given = any(case.result.scenario.was_given("traffic", key, index) for key in keys)
    return "" if is_given else DEFAULT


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


def _further(period: Period, scenario: Scenario) -> list[str]:
    building = scenario.building
    shares = zip(building.entrance_indices, period.entrance_shares or (), strict=False)
    words = [f"{share:.0%} by {building.labels[floor]}" for floor, share in shares if share]
    if period.floors:
        words.insert(
            0, f"floors {building.describe(building.indices(period.floors, 'floor'), ' to ')}"
        )
    return words


def method(study: Study, design: Design) -> list[tuple[str, str]]:
    result = design.cases[0].result
    count = result.episode_count
    played = f"The passenger list, played once, with seed {result.seed}"
    if result.scenario.is_random:
        what = "the passenger list, with draws" if result.scenario.trace else "random arrivals,"
        played = f"{count} {plural('episode', count)} of {what} from seed {result.seed}"
    same = "An episode is one run of the traffic, and a seed fixes its random draws. "
    same += "Every controller and design meets the same riders wherever the traffic is the same."
    terms = [("Simulation", f"{played}. {same}")]
    if isinstance(study, Sizing):
        terms.append(("Sizing", study.method()))
    for key in () if isinstance(study, Sizing) else study.keys:
        general, words = key_in_words(design.base, key)
        values = dict.fromkeys(value_in_words(general, each.values[key]) for each in study.designs)
        terms.append(("Varied", sentence(f"{words}: {'; '.join(values)}")))
    if study.criteria:
        terms.append(
            ("Criteria", f"The tests are those of {study.criteria.name}. {study.criteria.note}")
        )
    for case in design.cases:
        counted = _counted(case.result)
        if case.test:
            limits = case.test.describe_limits()
            terms.append(
                (f"Test {case.test.name}", f"{counted} Limits{_for(case.test.banks)}: {limits}.")
            )
        else:
            terms.append(("Counted", counted))
    return terms


def _for(banks: tuple[str, ...] | None) -> str:
    return f" for {' and '.join(banks)}" if banks else ""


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
