"""A study's tables."""

from evaluation.results.paired import Results
from evaluation.results.tables import (
    GAVE_UP,
    INTERVAL,
    LOSSES,
    TIME,
    WAIT,
    WH,
    Row,
    Table,
    gave_up,
    label,
    number,
    percent,
    shown,
)
from evaluation.studies.areas import bulk
from evaluation.studies.cases import Case, Design, Designs
from evaluation.studies.up_peak import Calculation, calculate
from evaluation.studies.verdicts import together
from evaluation.sweep.saturation import Rate

_AGAINST = {False: "time vs\nreference (s)", True: "cost vs\nreference"}  # by whether any gave up
_SWEEP = " --sweep finds it for all."
_SHAFTS = "shafts\n(m²)"
_SIMULATED_CAPACITY = "sim.\ncapacity"


def study_tables(study: Designs) -> list[Table]:
    """The designs in each test, their handling capacities, and the trade-off if that is its aim."""
    tables = [*design_tables(study), *map(trade_off_table, trade_offs(study))]
    has_sweep = any(case.sweep for _, case in study.each())
    if (study.criteria or has_sweep) and (capacity := capacity_table(study)):
        tables.append(capacity)
    return tables


def trade_offs(study: Designs) -> list[list[Results]]:
    """Where only the price of energy varies: for each scenario and test, the race at each price."""
    if study.keys != ["objective.energy"]:
        return []
    races: dict[tuple[int, int], list[Results]] = {}
    for design, case in study.each():
        races.setdefault((id(design.base), id(case.test)), []).append(case.result)
    return list(races.values())


def trade_off_table(results: list[Results]) -> Table:
    rows = [
        {
            "controller": label(result, name),
            "cost of\na Wh": f"{result.scenario.objective.energy:g}",
            TIME: shown(result.mean(name)),
            GAVE_UP: gave_up(result, name) if any(each.loses_riders for each in results) else None,
            "motors and doors\n(Wh per rider)": shown(
                result.mean(name, "motor_and_door_wh_per_rider")
            ),
        }
        for name in results[0].names
        for result in results
        if name in result.names
    ]
    return Table.of(f"{results[0].scenario.name}: time against energy", rows)


def design_tables(study: Designs) -> list[Table]:
    """One for each test, and another if there are several kinds of rider."""
    tests = range(len(study.possible[0].cases))
    tables = (make(study, index) for index in tests for make in (_design_table, _kind_table))
    return [table for table in tables if table]


def _kind_table(study: Designs, index: int) -> Table | None:
    results = {design: design.cases[index].result for design in study.possible}
    loses_riders = any(result.loses_riders for result in results.values())
    rows = [
        {
            "design": _short_label(study, design) if len(results) > 1 else None,
            "controller": label(result, name) if len(study.names) > 1 else None,
            "kind": kind,
            "riders": f"{figures['riders']:,}",
            WAIT: number(figures["mean_wait_s"]),
            "longest\nwait (s)": number(figures["max_wait_s"]),
            TIME: number(figures["mean_time_to_destination_s"]),
            GAVE_UP: percent(figures["share_gave_up"]) if loses_riders else None,
        }
        for design, result in results.items()
        for name in result.names
        for kind, figures in result.overall(name).kinds.items()
    ]
    return Table.of("By kind of rider", rows) if rows else None


def _design_table(study: Designs, index: int) -> Table:
    pairs = [(design, design.cases[index]) for design in study.possible]
    test = pairs[0][1].test
    # Where designs divide their cars differently, only whole buildings can be compared.
    banks_differ = len({tuple(case.result.banks) for _, case in pairs}) > 1
    by_cost = any(case.result.loses_riders for _, case in pairs)
    rows = [
        _design_row(study, design, case, name, bank, by_cost)
        for name in study.names
        for design, case in pairs
        if name in case.result.names
        for bank in ([None, *case.result.several_banks] if banks_differ else case.result.banks)
    ]
    is_saturated = any(c.result.saturated_episodes(n) for _, c in pairs for n in c.result.names)
    is_idle = {
        "design": len({design.label for design, _ in pairs}) == 1 and bool(study.keys),
        "controller": len(study.names) == 1,
        "bank": not any(case.result.several_banks for _, case in pairs),
        "verdict": test is None and not is_saturated,
        GAVE_UP: not by_cost,
        _SHAFTS: test is None,
        WH: test is not None and "energy_wh_per_rider" not in test.figures,
        _AGAINST[by_cost]: len(pairs) == 1,
    }
    notes = [f"Limits: {test.describe_limits()}."] if test else []
    if pairs[0][1].result.episode_count == 1:
        notes.append(
            "One episode gives no confidence interval, so nothing is marked as within noise."
        )
    else:
        notes.append("± is the 95% confidence interval. Differences are paired by episode.")
    if any(str(cell).endswith(" ~") for row in rows for cell in row.values()):
        notes.append("~ cannot be told from noise.")
    if by_cost:
        notes.append(LOSSES)
        notes += ["A bank fails if anyone gives up, unless a limit allows it."] if test else []
    if is_saturated:
        notes.append(
            "Where the queue kept growing, the means grow with the run. Do not quote them."
        )
    title = f"The test {test.name}" if test else "The designs"
    if len(study.names) == 1:
        title += f", under {study.names[0]}"
    title += _by_key(study)
    return Table.of(title, rows, notes).without(*(name for name in is_idle if is_idle[name]))


def _by_key(study: Designs) -> str:
    """Where designs differ in one key alone, a table names it once, and its rows have values."""
    is_one_key = len(study.keys) == len({design.base.name for design in study.designs}) == 1
    return f", by {study.keys[0]}" if is_one_key and not study.is_in_words else ""


def _short_label(study: Designs, design: Design) -> str:
    return design.label.removeprefix(f"{study.keys[0]}=") if _by_key(study) else design.label


def _design_row(
    study: Designs, design: Design, case: Case, name: str, bank: str | None, by_cost: bool
) -> Row:
    """Of one bank, or else of the whole building."""
    first, other = study.reference(design, case)
    own = case.of_bank(bank)
    overall = own.overall(name)
    against = "reference" if first is design else "–"
    is_alike = not by_cost or own.scenario.objective == other.result.scenario.objective
    if (
        first is not design
        and is_alike
        and (differences := case.differences_from(other, name, bank))
    ):
        difference = differences["mean_cost" if by_cost else "mean_time_to_destination_s"]
        is_noise = difference.clear_of_zero is False and bool(difference.margin)
        against = shown(difference, "+") + (" ~" if is_noise else "")
    verdict = "saturated" if overall.saturated else ""
    if case.test and (bank or not case.result.several_banks):
        verdict = str(case.verdicts[name].get(bank or next(iter(case.result.banks)), "–"))
    elif case.test:
        finding = together(case.verdicts[name].values())
        verdict = finding if finding == "pass" else finding.upper()
    return {
        "design": _short_label(study, design),
        "controller": label(own, name, with_saturation=False),
        "bank": bank or "(all)",
        "verdict": verdict,
        "cars": str(len(overall.starts)),
        _SHAFTS: f"{bulk(design.cars(own.bank))[0]:.1f}",
        WAIT: shown(own.mean(name, "mean_wait_s")),
        TIME: shown(own.mean(name)),
        GAVE_UP: gave_up(own, name),
        INTERVAL: number(overall.lobby_interval_s),
        WH: number(overall.energy_wh_per_rider),
        _AGAINST[by_cost]: against,
    }


def capacity_table(study: Designs) -> Table | None:
    """The classical calculation beside what the first test, or the scenario, gave when played."""
    rows, first = [], study.possible[0].cases[0]
    name = first.result.reference
    for design in study.possible:
        case = design.cases[0]
        for bank in case.result.scenario.banks:
            if calculation := calculate(case.result.scenario, bank):
                label = _short_label(study, design) if len(study.designs) > 1 else None
                about = {"design": label, "bank": bank.name}
                rows.append(about | _calculated(calculation) | _simulated(case, name, bank.name))
    if not rows:
        return None
    traffic = f"the test {first.test.name}" if first.test else "the scenario's traffic"
    notes = [
        "Handling capacity is in riders per 5 minutes, and as a share of the bank's population.",
        "The calculation has full cars that only take riders up from the lobby. In brackets is its "
        "round trip with the true time of each flight.",
        f"The simulation is of {name} in {traffic}, whose cars need not leave full.",
    ]
    title = "The classical up-peak calculation beside the simulation" + _by_key(study)
    swept = [design.cases[0].sweep is not None for design in study.possible]
    if not any(swept):
        return Table.of(title, rows, notes).without(_SIMULATED_CAPACITY)
    notes.append("The simulated capacity is the highest demand that a bank keeps up with.")
    if not all(swept):
        notes.append("It was searched for in one design only." + _SWEEP * (not study.is_in_words))
    return Table.of(title, rows, notes)


def _calculated(bank: Calculation) -> dict[str, str]:
    return {
        "calc.\nstops": number(bank.stops),
        "calc. round\ntrip (s)": f"{bank.round_trip_s:.0f} ({bank.true_round_trip_s:.0f})",
        "calc.\ninterval (s)": number(bank.interval_s),
        "calc.\ncapacity": str(Rate(bank.riders_per_5min, bank.population_percent_per_5min)),
    }


def _simulated(case: Case, name: str, bank: str) -> dict[str, str]:
    overall = case.of_bank(bank).overall(name) if name in case.result.names else None
    capacity = overall and case.sweep and case.sweep.handling_capacity(name, bank)
    return {
        "sim. round\ntrip (s)": number(overall.round_trip_s) if overall else "–",
        "sim.\ninterval (s)": number(overall.lobby_interval_s) if overall else "–",
        _SIMULATED_CAPACITY: str(capacity or "–"),
    }
