"""The search for tuned ETD's weights, on seeds of its own."""

import dataclasses
import hashlib
import json
import os
from collections.abc import Callable
from contextlib import suppress
from itertools import product
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from controllers.heuristics import TunedETD
from evaluation.entrants.windows import tuning_length, tuning_window
from evaluation.playing.effort import QUICK, is_quick
from simulator.batch import Batch
from simulator.episode import Episode
from simulator.scenario import Scenario, as_dispatched
from simulator.scenario_files import (
    load_scenario,
    parse_stored,
    parse_tables,
    scenario_to_dict,
    shipped_scenarios,
    tables_of,
)
from simulator.statistics import measure
from simulator.tables.installation import install
from utils.settings.schema import build, to_table
from utils.settings.seeds import Stream, generator
from utils.storage.files import write_json
from utils.terminal.console import console
from utils.terminal.progress import LongWork

SHIPPED = Path(__file__).with_name("tuned_etd.json")
_RIDERS = 1500  # in a tuning episode, unless the budget is too small for that
_BUILDINGS_PER_BATCH = 512
# Each round races the candidates on new riders. The first round's candidates are a grid. A round
# is how many of the best go on, and whether values close to theirs then join them.
_ROUNDS = ((80, False), (16, False), (2, True), (8, False), (1, False))
_WORK = 300e6  # riders moved through plans in a search: about half a minute on one core

Settings = NDArray[np.float64]  # [candidate, field of TunedETD]


def tuned_etd(scenario: Scenario) -> TunedETD:
    """The shipped weights, or those found earlier on this machine, or else a new search."""
    cars = as_dispatched(scenario.timed_cars, scenario.objective)
    scenario = dataclasses.replace(scenario, cars=cars, start=None)
    key = fingerprint(scenario)
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hoistway"
    path = cache / f"tuned-etd-{key}.json"
    if tuned := _read(SHIPPED, key) or _read(path, key) or _of_an_equal_shipped_scenario(scenario):
        return tuned
    effort, how = 1.0, ""
    if is_quick():  # such weights are kept apart, so that they never stand in for good ones
        effort, how, path = 0.003, f", briefly, as {QUICK} asks", path.with_suffix(".quick.json")
        if tuned := _read(path, key):
            return tuned
    console(stderr=True).print(f"Tuning ETD for {scenario.name}{how}")
    with LongWork("Tuning ETD") as work:
        tuned = search(scenario, effort, work.advance)
    with suppress(OSError):  # without a cache, the same search runs again next time
        cache.mkdir(parents=True, exist_ok=True)
        write_json(path, stored(scenario, tuned))
    return tuned


def stored(scenario: Scenario, tuned: TunedETD) -> dict[str, object]:
    weights = to_table(tuned, "return_weight stop_penalty zone_penalty zones")
    entry = {"scenario": scenario.name, "weights": weights}
    return {fingerprint(scenario): entry}


def _read(path: Path, key: str) -> TunedETD | None:
    """A file that is absent or damaged only means another search."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        return build(TunedETD, json.loads(path.read_text())[key]["weights"])
    return None


def _of_an_equal_shipped_scenario(scenario: Scenario) -> TunedETD | None:
    """A fingerprint tells 4 from 4.0, but these are the same building."""
    shipped = (load_scenario(name, calls=scenario.building.calls) for name in shipped_scenarios())
    equal = (each for each in shipped if each == scenario)
    return next((_read(SHIPPED, fingerprint(each)) for each in equal), None)


def fingerprint(scenario: Scenario) -> str:
    """Users' caches are named by it, so it must not change. A new key at its default does not."""
    tables = tables_of(scenario)
    # Weights that were found when these tables meant another lobby, demand or order of zones must
    # not be found.
    if parse_stored(tables) != parse_tables(tables) or (np.diff(install(scenario).ranks) < 0).any():
        tables = scenario_to_dict(scenario)
    # Nor must those that were tuned on the very riders of a passenger list.
    content = [tables, scenario.trace and f"drawn anew from {scenario.trace.digest}"]
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def search(
    scenario: Scenario, effort: float = 1.0, report: Callable[[float], None] = lambda done: None
) -> TunedETD:
    """Race a grid of weights, drop the worst again and again, and then try values close to the best
    ones. The weights interact too strongly to be found one at a time. The budget is counted in work
    and not in time, so the result is reproducible."""
    if scenario.building.has_buttons:
        from evaluation.entrants import button_tuning  # scipy.stats is slow to import

        return button_tuning.search(scenario, effort, report)
    race = _Race(scenario, effort * _WORK / len(_ROUNDS))
    candidates = _grid(scenario, race.cost_per_s, race.room)
    for number, (kept, widen) in enumerate(_ROUNDS):
        costs = race.run(candidates, lambda done, n=number: report((n + done) / len(_ROUNDS)))  # type: ignore[misc]
        candidates = candidates[costs.argsort(kind="stable")[:kept]]
        if widen:
            candidates = _with_neighbours(candidates, race.cost_per_s)
    *weights, zones = candidates[0].round(4).tolist()
    return TunedETD(*weights, int(zones))  # type: ignore[call-arg]


class _Race:
    """Plays candidates on the same riders, with as many as a round's work pays for."""

    def __init__(self, scenario: Scenario, work: float) -> None:
        self._scenario, self._rng = scenario, generator(Stream.TUNING, 0)
        batch = Batch(install(scenario), [tuning_window(scenario, self._rng, _RIDERS)])
        queues = []
        while batch.active[0]:
            queues.append(batch.assigned[0])
            batch.assign(TunedETD().pick_batch(batch))
        plain = measure(Episode.of(batch, 0))
        cost_per_s = abs(plain.mean_cost) / plain.mean_time_to_destination_s
        self.cost_per_s = float(f"{cost_per_s:.2g}") or 1.0
        self._jam = 3 * np.max(queues) + 50  # a candidate with such a queue has lost
        per_decision = scenario.num_cars * (np.mean(queues) + 4 + scenario.building.floors / 8)
        self._decisions = work / per_decision
        self.room = max(20, int(self._decisions / _RIDERS))  # candidates that get a whole episode

    def run(self, candidates: Settings, report: Callable[[float], None]) -> NDArray[np.float64]:
        each = self._decisions / len(candidates)
        riders = tuning_length(self._scenario, int(np.clip(each, 100, _RIDERS)))
        windows = [
            tuning_window(self._scenario, self._rng, riders)
            for _ in range(max(1, round(each / riders)))
        ]
        pairs = np.array(list(np.ndindex(len(candidates), len(windows))))
        costs = np.zeros(len(candidates))
        for start in range(0, len(pairs), _BUILDINGS_PER_BATCH):
            which, where = pairs[start : start + _BUILDINGS_PER_BATCH].T
            batch = Batch(install(self._scenario), [windows[index] for index in where])
            np.add.at(costs, which, self._play(batch, candidates[which], riders))
            report((start + len(which)) / len(pairs))
        return costs

    def _play(self, batch: Batch, settings: Settings, riders: int) -> NDArray[np.float64]:
        *weights, zones = settings.T[..., None]
        controller = TunedETD(*weights, zones.astype(np.int32))  # type: ignore[call-arg]
        costs = np.zeros(len(batch))
        for rider in range(riders):
            costs -= batch.step(controller.pick_batch(batch))
            if rider % 50 == 0 and (jammed := batch.assigned.max(axis=1) > self._jam).any():
                costs[jammed] = np.inf
                batch.stop(jammed)
        return costs


def _grid(scenario: Scenario, cost_per_s: float, room: int) -> Settings:
    """Plain ETD comes first. A grid that the budget has no room for is thinned at random."""
    most_zones = min(scenario.num_cars, scenario.building.floors - 1)
    counts = sorted({z for z in (2, 3, 4, 6, 8, most_zones) if 2 <= z <= most_zones})
    zonings = [(0, 1), *product((4, 10, 20, 40), counts)]
    rows = product((0, 0.25, 0.5, 0.75, 1), (0, 4, 8, 14, 20), zonings)
    grid = np.array([(back, stop, *zoning) for back, stop, zoning in rows], dtype=float)
    grid[:, :3] *= cost_per_s
    others = 1 + generator(Stream.TUNING, 1).permutation(len(grid) - 1)
    return grid.take(np.append(0, np.sort(others[:room])), axis=0)


def _with_neighbours(candidates: Settings, cost_per_s: float) -> Settings:
    moves = np.array([(*move, 0) for move in product((-1, 0, 1), repeat=3)])
    steps = np.tile(np.array([0.125, 2, 0, 0]) * cost_per_s, (len(candidates), 1))
    steps[:, 2] = 0.3 * candidates[:, 2]
    neighbours = candidates[:, None] + moves * steps[:, None]
    return np.unique(np.maximum(neighbours, 0).reshape(-1, 4), axis=0)
