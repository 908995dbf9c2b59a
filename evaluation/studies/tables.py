"""A study's tables."""

from evaluation.results.paired import Results
from evaluation.results.tables import SATURATED_NOTE, Table, label, number, shown, trade_off_table
from evaluation.studies.cases import Case, Design, Designs
from evaluation.studies.up_peak import Calculation, calculate
from evaluation.studies.verdicts import together
from evaluation.sweep.saturation import Rate

_AGAINST, _SIMULATED_CAPACITY = "time vs\nreference (s)", "sim.\ncapacity"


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
    groups: dict[tuple[int, int], list[Results]] = {}
    for design, case in study.each():
        groups.setdefault((id(design.base), id(case.test)), []).append(case.result)
    return list(groups.values())


def design_tables(study: Designs) -> list[Table]:
    """One for each test."""
    return [_design_table(study, index) for index in range(len(study.possible[0].cases))]


def _design_table(study: Designs, index: int) -> Table:
    pairs = [(design, design.cases[index]) for design in study.possible]
    test = pairs[0][1].test
    # Where designs divide their cars differently, only whole buildings can be compared.
    banks_differ = len({tuple(case.result.banks) for _, case in pairs}) > 1
    rows = [
        _design_row(study, design, case, name, bank)
        for name in study.names
        for design, case in pairs
        if name in case.result.names
        for bank in ([None, *case.result.several_banks] if banks_differ else case.result.banks)
    ]
    is_saturated = any(c.result.saturated_episodes(n) for _, c in pairs for n in c.result.names)
    header = ["design", "controller", "bank", "verdict", "cars", "mean\nwait (s)"]
    header += ["time to\ndest. (s)", "inter-\nval (s)", "Wh per\nrider", _AGAINST]
    is_idle = {
        "controller": len(study.names) == 1,
        "bank": not any(case.result.several_banks for _, case in pairs),
        "verdict": test is None and not is_saturated,
        _AGAINST: len(pairs) == 1,
    }
    notes = [f"Limits: {test.describe_limits()}."] if test else []
    if pairs[0][1].result.episode_count == 1:
        notes.append(
            "One episode gives no confidence interval, so nothing is marked as within noise."
        )
    else:
        notes.append("± is the 95% confidence interval. Differences are paired by episode.")
    if any(cell.endswith(" ~") for row in rows for cell in row):
        notes.append("~ cannot be told from noise.")
    if is_saturated:
        notes.append(SATURATED_NOTE)
    title = f"The test {test.name}" if test else "The designs"
    if len(study.names) == 1:
        title += f", under {study.names[0]}"
    title += _by_key(study)
    return Table(title, header, rows, notes).without(*(name for name in is_idle if is_idle[name]))


def _by_key(study: Designs) -> str:
    """Where designs differ in one key alone, a table names it once, and its rows have values."""
    is_one_key = len(study.keys) == len({design.base.name for design in study.designs}) == 1
    return f", by {study.keys[0]}" if is_one_key else ""


def _short_label(study: Designs, design: Design) -> str:
    return design.label.removeprefix(f"{study.keys[0]}=") if _by_key(study) else design.label


def _design_row(
    study: Designs, design: Design, case: Case, name: str, bank: str | None
) -> list[str]:
    """Of one bank, or else of the whole building."""
    first, other = study.reference(design, case)
    own = case.result.banks[bank] if bank else case.result
    theirs = other.result.banks.get(bank) if bank else other.result
    overall = own.overall(name)
    against = "reference" if first is design else "–"
    if first is not design and theirs is not None and name in theirs.names:
        difference = own.difference_from(theirs, name)
        is_noise = difference.clear_of_zero is False and bool(difference.margin)
        against = shown(difference, "+") + (" ~" if is_noise else "")
    verdict = "saturated" if overall.saturated else ""
    if case.test and (bank or not case.result.several_banks):
        verdict = str(case.verdicts[name][bank or next(iter(case.result.banks))])
    elif case.test:
        finding = together(case.verdicts[name].values())
        verdict = finding if finding == "pass" else finding.upper()
    return [
        _short_label(study, design),
        label(own, name, with_saturation=False),
        bank or "(all)",
        verdict,
        str(len(overall.starts)),
        shown(own.mean(name, "mean_wait_s")),
        shown(own.mean(name)),
        number(overall.lobby_interval_s),
        number(overall.energy_wh_per_rider),
        against,
    ]


def capacity_table(study: Designs) -> Table | None:
    """The classical calculation beside what the first test, or the scenario, gave when played."""
    rows, first = [], study.possible[0].cases[0]
    name = first.result.reference
    for design in study.possible:
        case = design.cases[0]
        for bank in case.result.scenario.banks:
            if calculation := calculate(case.result.scenario, bank):
                cells = _calculated(calculation) + _simulated(case, name, bank.name)
                rows.append([_short_label(study, design), bank.name, *cells])
    if not rows:
        return None
    header = ["design", "bank", "calc.\nstops", "calc. round\ntrip (s)", "calc.\ninterval (s)"]
    header += ["calc.\ncapacity", "sim. round\ntrip (s)", "sim.\ninterval (s)", _SIMULATED_CAPACITY]
    traffic = f"the test {first.test.name}" if first.test else "the scenario's traffic"
    notes = [
        "Handling capacity is in riders per 5 minutes, and as a share of the bank's population.",
        "The calculation has full cars that only take riders up from the lobby. In brackets is its "
        "round trip with the true time of each flight.",
        f"The simulation is of {name} in {traffic}, whose cars need not leave full.",
    ]
    title = "The classical up-peak calculation beside the simulation" + _by_key(study)
    table = Table(title, header, rows, notes)
    swept = [design.cases[0].sweep is not None for design in study.possible]
    if not any(swept):
        return table.without(_SIMULATED_CAPACITY)
    notes.append("The simulated capacity is the highest demand that a bank keeps up with.")
    if not all(swept):
        notes.append("It was searched for in one design only. --sweep finds it for all.")
    return table


def _calculated(bank: Calculation) -> list[str]:
    round_trip = f"{bank.round_trip_s:.0f} ({bank.true_round_trip_s:.0f})"
    capacity = Rate(bank.riders_per_5min, bank.population_percent_per_5min)
    return [number(bank.stops), round_trip, number(bank.interval_s), str(capacity)]


def _simulated(case: Case, name: str, bank: str) -> list[str]:
    if name not in case.result.names:
        return ["–", "–", "–"]
    overall = case.result.banks[bank].overall(name)
    capacity = case.sweep and case.sweep.handling_capacity(name, bank)
    return [number(overall.round_trip_s), number(overall.lobby_interval_s), str(capacity or "–")]
