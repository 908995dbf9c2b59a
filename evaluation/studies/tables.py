"""A study's tables."""

from evaluation.results import Results
from evaluation.studies.cases import Case, Design, Designs
from evaluation.tables import SATURATED_NOTE, Table, label, number, shown, trade_off_table
from simulator.up_peak import calculate


def study_tables(study: Designs) -> list[Table]:
    """The designs in each test, their handling capacities, and the trade-off if that is its aim."""
    tables = [*design_tables(study), *map(trade_off_table, trade_offs(study))]
    has_sweep = any(case.sweep for _, case in study.each())
    if (study.criteria or has_sweep) and (capacity := capacity_table(study)):
        tables.append(capacity)
    return tables


def trade_offs(study: Designs) -> list[list[Results]]:
    """Where only the price of energy varies: for each scenario and test, the race at each price."""
    groups: dict[tuple[int, int], list[Results]] = {}
    for design, case in study.each() if study.keys == ["objective.energy"] else ():
        groups.setdefault((id(design.base), id(case.test)), []).append(case.result)
    return list(groups.values())


def design_tables(study: Designs) -> list[Table]:
    """One for each test."""
    return [_design_table(study, index) for index in range(len(study.possible[0].cases))]


def _design_table(study: Designs, index: int) -> Table:
    pairs = [(design, design.cases[index]) for design in study.possible]
    test = pairs[0][1].test
    rows = [
        _design_row(study, design, case, name, bank)
        for name in study.names
        for design, case in pairs
        if name in case.result.names
        for bank in case.result.banks
    ]
    is_saturated = any(c.result.saturated_episodes(n) for _, c in pairs for n in c.result.names)
    is_shown = {
        "design": True,
        "controller": len(study.names) > 1,
        "bank": any(len(case.result.banks) > 1 for _, case in pairs),
        "verdict": test is not None or is_saturated,
        "cars": True,
        "mean\nwait (s)": True,
        "time to\ndest. (s)": True,
        "inter-\nval (s)": True,
        "Wh per\nrider": True,
        "time vs first\ndesign (s)": len(pairs) > 1,
    }
    notes = [f"Limits: {test.describe_limits()}."] if test else []
    if pairs[0][1].result.episode_count == 1:
        notes.append(
            "One episode gives no interval"
            + ", so no verdict is marked as close" * bool(test)
            + "."
        )
    else:
        notes.append("± is the 95% interval" + ", paired between designs" * (len(pairs) > 1) + ".")
    if any(cell.endswith(" ~") for row in rows for cell in row):
        notes.append("~ cannot be told from noise.")
    if is_saturated:
        notes.append(SATURATED_NOTE)
    title = f"The test {test.name}" if test else "The designs"
    return Table(
        title + f", under {study.names[0]}" * (len(study.names) == 1),
        [name for name, wanted in is_shown.items() if wanted],
        [
            [cell for cell, wanted in zip(row, is_shown.values(), strict=True) if wanted]
            for row in rows
        ],
        notes,
    )


def _design_row(study: Designs, design: Design, case: Case, name: str, bank: str) -> list[str]:
    own, (first, other) = case.result.banks[bank], study.reference(design, case)
    overall, theirs = own.overall(name), other.result.banks.get(bank)
    against = "reference" if first is design else "–"
    if first is not design and theirs is not None and name in theirs.names:
        difference = own.difference_from(theirs, name)
        is_noise = difference.clear_of_zero is False and bool(difference.margin)
        against = shown(difference, "+") + " ~" * is_noise
    return [
        design.label,
        label(own, name, with_saturation=False),
        bank,
        str(case.verdicts[name][bank]) if case.test else "saturated" * overall.saturated,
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
            if (calculated := calculate(case.result.scenario, bank)) is None:
                continue
            percent = calculated.population_percent_per_5min
            played = ["–"] * 3
            if name in case.result.names:
                overall = case.result.banks[bank.name].overall(name)
                rate = case.sweep and case.sweep.handling_capacity(name, bank.name)
                played = [
                    *map(number, (overall.round_trip_s, overall.lobby_interval_s)),
                    str(rate or "–"),
                ]
            rows.append(
                [
                    design.label,
                    bank.name,
                    number(calculated.stops),
                    f"{calculated.round_trip_s:.0f} ({calculated.true_round_trip_s:.0f})",
                    number(calculated.interval_s),
                    f"{calculated.riders_per_5min:.0f}" + (f" ({percent:.1f}%)" if percent else ""),
                    *played,
                ]
            )
    header = ["design", "bank", "calc.\nstops", "calc. round\ntrip (s)", "calc.\ninterval (s)"]
    header += ["calc.\ncapacity", "sim. round\ntrip (s)", "sim.\ninterval (s)", "sim.\ncapacity"]
    traffic = f"the test {first.test.name}" if first.test else "the scenario's traffic"
    notes = [
        "Handling capacity is in riders per 5 minutes, and as a share of the bank's population.",
        "The calculation has full cars that only take riders up from the lobby. In brackets is its",
        "round trip with the true time of each flight.",
        f"The simulation is of {name} in {traffic}, whose cars need not leave full.",
    ]
    swept = [design.cases[0].sweep is not None for design in study.possible]
    if any(swept):
        notes.append("Its capacity is the most of the busiest traffic that a bank keeps up with.")
        notes += ["It was looked for in one design."] * (not all(swept))
    else:
        header, rows = header[:-1], [row[:-1] for row in rows]
    title = "The classical up-peak calculation beside the simulation"
    return Table(title, header, rows, notes) if rows else None
