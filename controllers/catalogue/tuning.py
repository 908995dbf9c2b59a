"""Tuned ETD's weights for a scenario: shipped, cached, or searched for."""

import dataclasses
import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from controllers.catalogue.weight_search import search
from controllers.heuristics import TunedETD
from simulator.scenario import Scenario, as_dispatched
from simulator.scenario_files import load_scenario
from simulator.traces.trace import Trace
from utils.messages.notices import remark
from utils.settings.effort import QUICK, is_quick
from utils.settings.schema import build
from utils.storage.files import write_json
from utils.terminal.console import console
from utils.terminal.progress import LongWork

SHIPPED = Path(__file__).with_name("tuned_etd.json")  # by one of `WORLDS`, then by the scenario
WORLDS: dict[str, dict[str, Any]] = {  # how those scenarios are loaded
    "destination": {"calls": "destination"},
    "buttons": {"calls": "buttons"},
    "typical": {"behaviour": "typical"},
}
_QUICK_EFFORT = 0.003


def tuned_etd(scenario: Scenario) -> TunedETD:
    """The shipped weights, or those found earlier on this machine, or else a new search."""
    scenario = _as_tuned(scenario)
    path = user_cache_path("hoistway") / f"tuned-etd-{fingerprint(scenario)}.json"
    if tuned := _cached(path) or shipped_weights(scenario):
        return tuned
    effort, how = 1.0, ""
    if is_quick():  # such weights are kept apart, so that they never stand in for good ones
        remark(f"tuned-etd was tuned only briefly, as {QUICK} asks")
        effort, how = _QUICK_EFFORT, f", briefly, as {QUICK} asks"
        if tuned := _cached(path := path.with_suffix(".quick.json")):
            return tuned
    console(stderr=True).print(f"Tuning ETD for {scenario.name}{how}")
    with LongWork("Tuning ETD") as work:
        tuned = search(scenario, effort, work.advance)
    with suppress(OSError):  # without a cache, the same search runs again next time
        path.parent.mkdir(parents=True, exist_ok=True)
        write_json(path, {"scenario": scenario.name, "weights": dataclasses.asdict(tuned)})
    return tuned


def shipped_weights(scenario: Scenario) -> TunedETD | None:
    """Those of a shipped scenario that is equal to this one, whatever its name."""
    world = scenario.building.calls if scenario.behaviour.is_ideal else "typical"
    shipped, wanted = json.loads(SHIPPED.read_text())[world], _as_tuned(scenario)
    for name in sorted(shipped, key=lambda name: name != scenario.name):
        if _as_tuned(load_scenario(name, **WORLDS[world])) == wanted:
            return TunedETD(**shipped[name])
    return None


def fingerprint(scenario: Scenario) -> str:
    """What names its file in the cache. A new key at its default does not change it."""
    return hashlib.sha256(repr(_without_defaults(scenario)).encode()).hexdigest()[:16]


def _without_defaults(value: Any) -> Any:
    if isinstance(value, Trace):
        return value.digest
    if isinstance(value, tuple):
        return list(map(_without_defaults, value))
    if not dataclasses.is_dataclass(value):
        return value
    given = ((f, getattr(value, f.name)) for f in dataclasses.fields(value) if f.compare)
    return sorted((f.name, _without_defaults(each)) for f, each in given if each != f.default)


def _as_tuned(scenario: Scenario) -> Scenario:
    """Without what cannot change a controller's choice."""
    cars = as_dispatched(scenario.timed_cars, scenario.objective, scenario.riders)
    return dataclasses.replace(scenario, cars=cars, start=None)


def _cached(path: Path) -> TunedETD | None:
    """A file that is absent or damaged only means another search."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        return build(TunedETD, json.loads(path.read_text())["weights"])
    return None
