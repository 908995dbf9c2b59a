"""The kinds of rider and their behaviour, as the report states them."""

from evaluation.results.tables import Table
from simulator.people import Behaviour, shares_of
from simulator.scenario import Scenario


def people_tables(scenario: Scenario) -> list[Table]:
    """None in an ideal world."""
    kinds = [_kinds(scenario)] if scenario.riders else []
    return kinds + ([] if scenario.behaviour.is_ideal else [_behaviour(scenario.behaviour)])


def _kinds(scenario: Scenario) -> Table:
    shares, rows = shares_of(scenario.riders), []
    for kind, share in zip(scenario.riders, shares, strict=True):
        is_open = list(map(kind.may_use, scenario.cars))
        banks = (bank.name for bank in scenario.banks if any(is_open[i] for i in bank.tables))
        rows.append(
            {
                "kind": kind.name,
                "share (%)": f"{100 * share / (shares.sum() or 1):.3g}",
                "places": str(kind.places),
                "mass (kg)": f"{kind.mass_kg:g}",
                "transfer (s)": "the car's" if kind.transfer_s is None else f"{kind.transfer_s:g}",
                "banks": ", ".join(banks),
            }
        )
    notes = ["Each trip's kind is drawn by these shares, among the kinds that can make it."]
    return Table.of("Kinds of rider", rows, notes)


def _behaviour(own: Behaviour) -> Table:
    facts = [
        (own.transfer_spread, "transfer times vary by", _percent(own.transfer_spread)),
        (own.door_holds, "hold the doors", f"{_percent(own.door_holds)}, {own.door_hold_s:g} s"),
        (own.tailgating, "follow their group with no call", _percent(own.tailgating)),
        (own.false_calls, "false calls, per true call", f"{own.false_calls:g}"),
        (own.stairs, "take the stairs for one floor", _percent(own.stairs)),
        (own.patience_s, "give up after a mean of", f"{own.patience_s or 0:g} s"),
    ]
    rows = [[label, text] for value, label, text in facts if value]
    notes = ["These are assumptions, unless they were measured in this building."]
    return Table("Behaviour", ["riders", "value"], rows, notes)


def _percent(share: float) -> str:
    return f"{100 * share:.3g}%"
