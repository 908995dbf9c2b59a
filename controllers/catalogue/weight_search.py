"""The search for tuned ETD's weights, on seeds of its own.

The weights interact too strongly to be found one at a time, and one episode says little about them.
So each round plays random weights around the best so far, and one quadratic through all the results
averages their noise. Each number of zones is searched apart, and the worse ones drop out.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from controllers.catalogue.windows import tuning_window
from controllers.heuristics import TunedETD
from simulator.batch import Batch
from simulator.episode import Episode
from simulator.scenario import Scenario
from simulator.statistics import measure
from simulator.tables.installation import install
from simulator.traffic import Arrivals
from utils.machine.parallel import in_threads
from utils.settings.seeds import Stream, generator

Points = NDArray[np.float64]  # [..., weight]
Report = Callable[[float], None]  # takes the share that is done


class _Weight(NamedTuple):
    """In seconds of cost. One that may be of any size is searched by its logarithm."""

    guess: float
    spread: float
    least: float = -np.inf
    most: float = np.inf
    is_logarithm: bool = False


# Under destination calls a stop and a later return stand in for each other. Without limits, a
# search would drift along that valley, where any small error is costly.
_WEIGHTS = {
    "destination": {
        "return_weight": _Weight(0.4, 0.35, 0, 1.5),
        "stop_penalty": _Weight(8, 6, 0, 30),
        "zone_penalty": _Weight(2.5, 0.9, -1, 4.3, is_logarithm=True),
    },
    "buttons": {
        "return_weight": _Weight(0.4, 0.5),
        "stop_penalty": _Weight(4, 10),
        "free_weight": _Weight(0.5, 0.5),
        "move_penalty": _Weight(-3, 3),
        "wait_weight": _Weight(0.3, 0.4),
    },
}
_WORK = {"destination": 40e6, "buttons": 80e6}  # riders moved through plans in a round
# In a round. With destination calls a small building could afford more, and would gain nothing.
_MOST_RIDERS = {"destination": 1.1e6, "buttons": np.inf}
# A factor on the spreads in each round, and how many numbers of zones go on after it.
_ROUNDS = ((1, 4), (1, 3), (1, 2), (0.8, 2), (0.7, 2), (0.5, 1))
_RIVALS = 16  # weights that meet the same riders
_RIDERS = 1500  # in an episode, unless the budget is too small for that
_FEWEST_EPISODES = 3  # for the rivals of a round
_BUILDINGS_PER_BATCH = 16
_JAM_LOADS = 5


def search(scenario: Scenario, effort: float = 1.0, report: Report = lambda done: None) -> TunedETD:
    """The budget is counted in work and not in time, so the result is reproducible."""
    wanted, rng = _WEIGHTS[scenario.building.calls], generator(Stream.TUNING, 1)
    trials, size = _Trials(scenario, effort), len(wanted)
    guess, spreads, least, most, _ = np.array(list(wanted.values())).T
    zones = _zone_counts(scenario) if "zone_penalty" in wanted else np.array([1])
    best = np.tile(guess, (len(zones), 1))
    points, costs = np.empty((0, len(zones), _RIVALS, size)), np.empty((0, len(zones), _RIVALS))
    for number, (width, kept) in enumerate(_ROUNDS):

        def report_round(done: float, number: int = number) -> None:
            report((number + done) / len(_ROUNDS))

        windows = trials.windows(len(zones) * _RIVALS)
        steps = width * spreads * rng.standard_normal((len(windows), *points.shape[1:]))
        tried = (best[:, None] + steps).clip(least, most)
        points = np.concatenate([points, tried])
        costs = np.concatenate([costs, trials.costs(windows, tried, zones[:, None], report_round)])
        for index in range(len(zones)):
            steps = width * spreads * rng.uniform(-1.5, 1.5, (20_000, size))
            near = (best[index] + steps).clip(least, most)
            best[index] = near[(_terms(near) @ _fit(points[:, index], costs[:, index])).argmin()]
        if len(zones) > kept:
            windows = trials.windows(3 * len(zones))  # with a third of a round's work
            each = trials.costs(windows, np.stack([best] * len(windows)), zones, lambda done: None)
            order = each.sum(axis=0).argsort(kind="stable")[:kept]
            zones, best = zones[order], best[order]
            points, costs = points[:, order], costs[:, order]
    weights = {name: round(float(value), 4) for name, value in trials.weights(best[0]).items()}
    return TunedETD(**weights, zones=int(zones[0]))


def _zone_counts(scenario: Scenario) -> NDArray[np.int64]:
    cars = (
        max(len(bank.cars) for bank in scenario.banks) if scenario.has_routes else scenario.num_cars
    )
    most = min(cars, scenario.building.floors - 1)
    return np.unique(np.minimum([2, 3, 4, 6, 8, most], most))


class _Trials:
    """Plays weights on new riders. An episode of plain ETD sets the scale of costs, of queues and
    of the work that a rider takes."""

    def __init__(self, scenario: Scenario, effort: float) -> None:
        self._scenario, self._rng = scenario, generator(Stream.TUNING, 0)
        self._installation = install(scenario)
        window = tuning_window(scenario, self._rng, _RIDERS)
        batch, work, longest = Batch(self._installation, [window]), 0.0, 0
        while batch.active[0]:
            work += batch.assigned.sum() + scenario.num_cars * (4 + scenario.building.floors / 8)
            longest = max(longest, batch.waiting[0])
            batch.assign(TunedETD().pick_batch(batch))
        plain = measure(Episode.of(batch, 0))
        self._cost_per_s = abs(plain.mean_cost) / plain.mean_time_to_destination_s or 1.0
        # Weights under which so many wait have lost, and would be slow to play to the end.
        self._jam = max(3 * longest, _JAM_LOADS * self._installation.cars["capacity"].sum())
        self._longest = len(window)
        calls = scenario.building.calls
        self._riders = effort * min(_WORK[calls] * len(window) / work, _MOST_RIDERS[calls])

    def weights(self, points: Points) -> dict[str, Any]:
        wanted = _WEIGHTS[self._scenario.building.calls]
        return {
            name: self._cost_per_s * (np.exp(values) if weight.is_logarithm else values)
            for (name, weight), values in zip(
                wanted.items(), np.moveaxis(points, -1, 0), strict=True
            )
        }

    def windows(self, candidates: int) -> list[Arrivals]:
        """As many as a round's work pays for, if that many candidates play each."""
        each = self._riders / candidates
        riders = min(self._longest, max(100, int(each / _FEWEST_EPISODES)))
        count = max(_FEWEST_EPISODES, round(each / riders))
        return [tuning_window(self._scenario, self._rng, riders) for _ in range(count)]

    def costs(self, windows: list[Arrivals], points: Points, zones: Any, report: Report) -> Points:
        """The mean cost of each point, whose first axis is the window that it plays."""
        shape = points.shape[:-1]
        settings = self.weights(points) | {"zones": np.broadcast_to(zones, shape)}
        played = np.indices(shape)[0].ravel()

        def play_part(start: int) -> NDArray[np.float64]:
            part = range(start, min(start + _BUILDINGS_PER_BATCH, len(played)))
            rivals = [TunedETD(**{name: v.flat[i] for name, v in settings.items()}) for i in part]
            return self._play(rivals, [windows[played[i]] for i in part])

        costs: list[float] = []
        for part in in_threads(
            play_part, range(0, len(played), _BUILDINGS_PER_BATCH), lambda: None
        ):
            costs += part.tolist()
            report(len(costs) / len(played))
        return np.reshape(costs, shape)

    def _play(self, rivals: list[TunedETD], arrivals: list[Arrivals]) -> NDArray[np.float64]:
        batch = Batch(self._installation, arrivals)
        for building, rival in enumerate(rivals):
            rule, costs = rival.rule(self._installation), np.zeros(1)
            while costs[-1] < np.inf:
                costs = batch.follow(rule, building, 2 * _RIDERS, most_waiting=self._jam)
        jammed = batch.active
        batch.stop(jammed)
        batch.finish()
        return np.where(jammed, np.inf, batch.totals() / list(map(len, arrivals)))


def _fit(points: Points, costs: NDArray[np.float64]) -> NDArray[np.float64]:
    """The coefficients of a quadratic through costs of [window, rival]. It goes through the ranks
    in each window, since a few very bad weights would otherwise decide its shape."""
    ours, theirs = costs[:, :, None], costs[:, None, :]
    ranks = (ours > theirs).sum(axis=2) - (ours < theirs).sum(axis=2)
    terms = _terms(points) - _terms(points).mean(axis=1, keepdims=True)
    return np.asarray(np.linalg.lstsq(terms.reshape(ranks.size, -1), ranks.ravel())[0])


def _terms(points: Points) -> NDArray[np.float64]:
    one, other = np.triu_indices(points.shape[-1])
    return np.concatenate([points, points[..., one] * points[..., other]], axis=-1)
