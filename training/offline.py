"""A run on stored episodes: its settings, and which of the decisions it trains on."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from controllers.episodes.files import StoredEpisodes
from controllers.episodes.replaying import Chunk, Span, in_chunks, whole_spans
from simulator.scenario_files import scenario_to_dict
from simulator.traces.trace import SPLIT
from training.roles.replay import ReplayShape
from training.settings import Settings
from utils.errors import InputError, InputWarning
from utils.flags import with_flags
from utils.schema import flag_name

_TRAINING_SHARE = 0.85
_LEAST_SETS = 10  # of riders, for whole episodes to be held out
_LEAST_DECISIONS = 1000
_DRAWS_PER_DECISION = 6
_MOST_HELD_OUT_BYTES = 80_000_000  # of rows, as the evaluator holds them
_FOR_SIMULATORS = """listen asynchronous inference aggregators simulator_resources epsilon
    queue_limit eval_episodes stop_timesteps columns date_order"""
_OF_THE_BUILDING = {"scenario", "trace", "demand", "calls"}
# With no twins to cancel the luck of the arrivals, the horizon is shorter and the steps gentler.
_USUAL: dict[str, Any] = {
    "gamma": 0.97,
    "return_steps": 2,
    "learning_rate": 1e-3,
    "eval_every_iterations": 1,
}
_GAMMA_PER_OFFER = 0.9
_UNDER_BUTTONS = (
    "under buttons, stored episodes have taught little so far, and the fitted-Q estimate is far "
    "too hopeful: judge the policy by the final race"
)


@dataclass(frozen=True)
class Offline:
    stored: StoredEpisodes
    training: Sequence[Chunk]
    held_out: Sequence[Chunk]
    is_streamed: bool  # or else the buffer holds all of it

    @classmethod
    def of(
        cls, stored: StoredEpisodes, shard: ReplayShape, shards: int, decisions: int, at_once: int
    ) -> "Offline":
        """A chunk has about that many decisions, from that many episodes at once."""
        if (total := len(stored.choices)) < _LEAST_DECISIONS:
            raise InputError(
                f"{total:,} decisions are too few to train on: record {_LEAST_DECISIONS:,} or more"
            )
        training, rest = _divided(stored)
        if not (training and rest):
            raise InputError("the episodes are too short to train on some and hold out others")
        held_out = _first(rest, _MOST_HELD_OUT_BYTES // (4 * shard.features))
        chunks = in_chunks(training, max(1, min(decisions, shard.rows // 4)), at_once)
        rows = [sum(span.size + 1 for span in chunk.spans) for chunk in chunks]
        is_streamed = any(sum(rows[number::shards]) > shard.rows for number in range(shards))
        return cls(stored, chunks, in_chunks(held_out, decisions), is_streamed)

    def default_iterations(self, samples_per_iteration: int) -> int:
        """Each decision is drawn a fixed number of times, since more would learn its luck. A
        stream is read to its end."""
        decisions = sum(span.size for chunk in self.training for span in chunk.spans)
        usual = math.ceil(_DRAWS_PER_DECISION * decisions / samples_per_iteration)
        return max(usual, self.iterations_to_read)

    @property
    def iterations_to_read(self) -> int:
        return len(self.training) if self.is_streamed else 0

    @property
    def test_seed(self) -> int:
        """One whose riders are not the stored ones."""
        return 1 if self.stored.seed == 0 else 0


def offline_settings(settings: Settings, stored: StoredEpisodes) -> Settings:
    """Refuses the flags that would have no effect, and sets the defaults for stored episodes."""
    given = settings.given()
    unused = [name for name in _FOR_SIMULATORS.split() if name in given]
    unused += ["simulators"] * (given.get("simulators", 0) > 0)
    unused += ["twins"] * (given.get("twins", 1) > 1)
    if unused:
        raise InputError(f"--offline simulates nothing, so leave out {flag_name(unused[0])}")
    if given.keys() & _OF_THE_BUILDING:
        named, own = settings.building.load(), stored.scenario
        if scenario_to_dict(named) != scenario_to_dict(own) or named.trace:
            raise InputError(
                f"--offline has its own scenario, {own.name}: leave out --scenario, --trace, "
                "--demand and --calls"
            )
    usual = dict(_USUAL)
    if stored.scenario.building.has_buttons:
        usual["gamma"] = _GAMMA_PER_OFFER
        warnings.warn(_UNDER_BUTTONS, InputWarning, stacklevel=3)
    usual = {name: value for name, value in usual.items() if name not in given}
    if settings.init_from is not None:  # whose weights were made for their own discount
        usual.pop("gamma", None)
    return with_flags(settings, usual | {"simulators": 0, "twins": 1})


def _divided(stored: StoredEpisodes) -> tuple[list[Span], list[Span]]:
    """The decisions to train on and those to hold out. No rider is in both, whichever controllers
    met them, and a passenger list keeps its end for the final race."""
    spans = whole_spans(stored)
    firsts = [
        n for n in range(len(spans)) if not (n and _same_riders(stored, *spans[n - 1 : n + 1]))
    ]
    if len(firsts) >= _LEAST_SETS:
        cut = firsts[int(_TRAINING_SHARE * len(firsts))]
        return spans[:cut], spans[cut:]

    def part(start: float, stop: float) -> list[Span]:
        parts = (Span(s.episode, int(start * s.size), int(stop * s.size)) for s in spans)
        return [span for span in parts if span.size]

    middle, end = SPLIT if stored.scenario.trace else (_TRAINING_SHARE, 1)
    return part(0, middle), part(middle, end)


def _same_riders(stored: StoredEpisodes, one: Span, other: Span) -> bool:
    if stored.riders is None:
        return False
    return np.array_equal(stored.arrivals(one.episode), stored.arrivals(other.episode))


def _first(spans: Sequence[Span], decisions: int) -> list[Span]:
    kept = []
    for span in spans:
        if decisions > 0:
            kept.append(span._replace(stop=min(span.stop, span.start + decisions)))
        decisions -= span.size
    return kept
