"""Criteria: tests, each with its traffic and its limits, from a TOML file."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from simulator.building import MAX_DURATION_S
from simulator.parts.outages import kept_out
from simulator.scenario import Scenario
from simulator.traffic import DEMANDS, Period
from utils.errors import InputError, check_number, located, suggest
from utils.settings.schema import annotations, build, check_keys
from utils.storage.files import StrPath, check_format_version, load_toml

FORMAT_VERSION = 1
SHIPPED = {name: Path(__file__).with_name(f"{name}.toml") for name in ("bco", "flats", "hotel")}
_USUAL_METHOD = {"duration_s": 7200, "warmup_s": 900, "cooldown_s": 300}
_MOST_TESTS = 20


class Figure(NamedTuple):
    label: str
    unit: str = " s"
    scale: float = 1
    is_least: bool = False  # a limit on it is the least that is allowed, and not the most

    def shown(self, limit: float) -> str:
        return f"{self.scale * limit:g}{self.unit}"


# What a limit can be set on.
FIGURES = {
    "mean_wait_s": Figure("mean wait"),
    "mean_transit_s": Figure("mean transit"),
    "mean_time_to_destination_s": Figure("mean time to destination"),
    "median_wait_s": Figure("median wait"),
    "p95_wait_s": Figure("95th-percentile wait"),
    "max_wait_s": Figure("longest wait"),
    "worst_5min_wait_s": Figure("mean wait in the worst 5 minutes"),
    "share_over_60s": Figure("waits over 60 s", "%", 100),
    "share_gave_up": Figure("riders who give up", "%", 100),
    "lobby_interval_s": Figure("interval"),
    "energy_wh_per_rider": Figure("energy per rider", " Wh"),
    "calculated_interval_s": Figure("calculated interval"),
    "least_handling_percent": Figure("calculated handling capacity", "%", is_least=True),
}
Limits = Mapping[str, float]  # by figure


@dataclass(frozen=True, eq=False)
class Criterion:
    """One test. A bank passes if it keeps to all of any one set of limits."""

    name: str
    limits: tuple[Limits, ...]
    aim: Limits | None = None  # it is reported, and decides nothing
    period: Period | None = None  # None keeps the scenario's own traffic
    warmup_s: float = 0
    cooldown_s: float = 0
    given: frozenset[str] = frozenset()  # the keys of its table
    banks: tuple[str, ...] | None = None  # those that it judges, if not all

    @property
    def has_group_size(self) -> bool:
        """Otherwise the groups are those of the scenario's busiest time."""
        return "group_size" in self.given

    @property
    def figures(self) -> list[str]:
        """That its limits and its aim are set on."""
        return list(dict.fromkeys(key for each in (*self.limits, self.aim or {}) for key in each))

    def applies_to(self, bank: str) -> bool:
        return self.banks is None or bank in self.banks

    def applied_to(self, scenario: Scenario) -> Scenario:
        if self.period is None:
            return scenario
        # A lunch test must not be shown at the morning's clock times, but outages may need those.
        start = scenario.start if any(cars.out_of_service for cars in scenario.cars) else None
        period = self.period
        if period.group_size == 1 and not self.has_group_size:
            period = dataclasses.replace(period, group_size=scenario.group_size)
        cars = kept_out(scenario.cars, scenario.timed_cars, scenario.duration_s)
        behaviour, remarks = scenario.behaviour, scenario.remarks
        if behaviour.stairs:
            behaviour = dataclasses.replace(behaviour, stairs=0)
            remarks += (
                "a test's demand is for the lifts to carry, so no one takes the stairs in it",
            )
        if any(each.alongside for each in scenario.traffic) and period.floors is None:
            remarks += ("a test's traffic is that of all the floors, in place of each use's own",)
        people: dict[str, Any] = {"behaviour": behaviour, "remarks": remarks}
        applied = dataclasses.replace(
            scenario, cars=cars, traffic=(period,), trace=None, start=start, **people
        )
        self._check_outages_count(applied, period.duration_s - self.cooldown_s)
        return applied

    def _check_outages_count(self, scenario: Scenario, until_s: float) -> None:
        for number, cars in enumerate(scenario.timed_cars, start=1):
            spells = [tuple(map(float, outage)) for outage in cars.out_of_service]
            if spells and all(end <= self.warmup_s or start >= until_s for start, end in spells):
                raise InputError(
                    f"[[cars]] {number}: out_of_service is never reached while the calls count, "
                    f"which is from {self.warmup_s:g} s to {until_s:g} s"
                )

    def describe_limits(self, with_aim: bool = True) -> str:
        aim = f". The aim is {_in_words(self.aim)}" if self.aim and with_aim else ""
        return ", or ".join(map(_in_words, self.limits)) + aim


@dataclass(frozen=True)
class Criteria:
    name: str
    tests: tuple[Criterion, ...]
    note: str = ""  # for the report, such as where the limits are from


def load_criteria(criteria: Criteria | StrPath) -> Criteria:
    """The name of shipped criteria, or a TOML file."""
    if isinstance(criteria, Criteria):
        return criteria
    path = Path(criteria)
    if not path.is_file():
        path = SHIPPED.get(str(criteria).lower(), path)
    with located(criteria):
        if not path.suffix and not path.exists():
            raise InputError(f"no such criteria or file; {suggest(str(criteria), SHIPPED)}")
        document = load_toml(path, "criteria are TOML files, as in docs/reference/studies.md")
        check_format_version(document.get("format_version", 1), FORMAT_VERSION)
        check_keys(document, ("name", "note", "test", "format_version"))
        tables = _listed(document.get("test", []))
        if not 1 <= len(tables) <= _MOST_TESTS:
            raise InputError(f"needs 1 to {_MOST_TESTS} [[test]] tables, not {len(tables)}")
        tests = []
        for number, table in enumerate(tables, start=1):
            with located(f"[[test]] {number}"):
                tests.append(_test(table, f"test {number}"))
        if len({test.name for test in tests}) < len(tests):
            raise InputError("two tests have the same name")
        name, note = document.get("name") or path.stem, document.get("note", "")
        return Criteria(str(name), tuple(tests), str(note))


def _test(table: object, usual_name: str) -> Criterion:
    if not isinstance(table, dict):
        raise InputError("must be a table of keys and values")
    if figure := next((key for key in table if key in FIGURES), None):
        raise InputError(f"a limit is written as limits = {{ {figure} = {table[figure]} }}")
    check_keys(table, ("name", "limits", "aim", "banks", *_USUAL_METHOD, *annotations(Period)))
    traffic = dict(table)
    name, aim = str(traffic.pop("name", "") or usual_name), traffic.pop("aim", None)
    if not (limits := tuple(map(_limits, _listed(traffic.pop("limits", []))))):
        raise InputError("needs limits, such as limits = { mean_wait_s = 25 }")
    banks = tuple(map(str, _listed(traffic.pop("banks")))) if "banks" in traffic else None
    if banks == ():
        raise InputError("banks must be a list that is not empty")
    test = Criterion(name, limits, None if aim is None else _limits(aim), banks=banks)
    if not traffic:
        return test
    if traffic.keys().isdisjoint(DEMANDS):
        raise InputError(f"{next(iter(traffic))} needs a demand too: {' or '.join(DEMANDS)}")
    traffic = _USUAL_METHOD | traffic
    left_out = {key: traffic.pop(key) for key in ("warmup_s", "cooldown_s")}
    for key, seconds in left_out.items():
        check_number(key, seconds, 0, MAX_DURATION_S)
    period = build(Period, traffic)
    period.mix()  # which checks the shares
    if sum(left_out.values()) >= period.duration_s:
        shown = " and ".join(f"{key} = {seconds:g}" for key, seconds in left_out.items())
        raise InputError(f"{shown} leave nothing of duration_s = {period.duration_s:g}")
    return dataclasses.replace(test, period=period, given=frozenset(table), **left_out)


def _limits(table: object) -> Limits:
    if not (isinstance(table, dict) and table):
        raise InputError(f"limits are a table such as {{ mean_wait_s = 25 }}, not {table!r}")
    check_keys(table, FIGURES)
    for figure, most in table.items():
        check_number(figure, most, 0, 1 if FIGURES[figure].scale > 1 else 1e6)
    return table


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _in_words(limits: Limits) -> str:
    return " and ".join(
        f"{FIGURES[key].label} {'≥' if FIGURES[key].is_least else '≤'} {FIGURES[key].shown(limit)}"
        for key, limit in limits.items()
    )
