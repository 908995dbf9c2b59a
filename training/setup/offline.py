"""A run on stored episodes: its settings, and which of the decisions it trains on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from controllers.episodes.files import StoredEpisodes
from controllers.episodes.replaying import Chunk, Span, in_chunks, riders_by_decision, whole_spans
from simulator.kernel.decision import Decision
from simulator.scenario_files import scenario_to_dict
from simulator.traces.trace import SPLIT
from training.roles.messages import shard_for
from training.roles.replay import ReplayShape
from training.settings import Collecting, Settings
from utils.errors import InputError
from utils.messages.notices import notify
from utils.settings.schema import flag_name

_TRAINING_SHARE = 0.85
LEAST_SETS = 10  # with this many different sets of riders, whole episodes are held out
_LEAST_DECISIONS = 1000
_DRAWS_PER_DECISION = 6
_MOST_HELD_OUT_BYTES = 80_000_000  # the evaluator keeps their rows, at four bytes a feature
_FOR_SIMULATORS = """listen asynchronous inference aggregators simulator_resources epsilon
    queue_limit eval_episodes eval_riders stop_timesteps columns date_order counts"""
NO_SIMULATION = {"simulators": 0, "twins": 1}
_OF_THE_BUILDING = {"scenario", "trace", "demand", "calls", "behaviour"}
_UNDER_BUTTONS = (
    "under buttons, stored episodes have taught little so far, and the fitted-Q estimate is far "
    "too hopeful: judge the policy by the final race"
)


@dataclass(frozen=True)
class Offline:
    stored: StoredEpisodes
    training: Sequence[Chunk]
    held_out: Sequence[Chunk]
    is_streamed: bool  # whether the training part is too large for the buffer to hold at once

    @classmethod
    def of(
        cls, stored: StoredEpisodes, collecting: Collecting, shard: ReplayShape, decisions: int
    ) -> "Offline":
        """Divide the episodes, and cut each part into chunks for the reader.

        A chunk has about `decisions` decisions, which come from as many episodes as a simulator
        would play at once. `shard` is the shape of each shard of the buffer.
        """
        if (total := len(stored.choices)) < _LEAST_DECISIONS:
            raise InputError(
                f"{total:,} decisions are too few to train on: record {_LEAST_DECISIONS:,} or more"
            )
        training, rest = _divided(stored)
        if not (training and rest):
            raise InputError("the episodes are too short to train on some and hold out others")
        held_out = _first(rest, _MOST_HELD_OUT_BYTES // (4 * shard.features))
        chunks = in_chunks(training, max(1, min(decisions, shard.rows // 4)), collecting.evolvers)
        is_streamed = _rows_in_fullest_shard(chunks, collecting.replay_shards) > shard.rows
        return cls(stored, chunks, in_chunks(held_out, decisions), is_streamed)

    def default_iterations(self, samples_per_iteration: int) -> int:
        """The budget that draws each decision a fixed number of times, since more would learn its
        luck. It is at least enough to read all the episodes."""
        decisions = sum(span.size for chunk in self.training for span in chunk.spans)
        usual = math.ceil(_DRAWS_PER_DECISION * decisions / samples_per_iteration)
        return max(usual, self._iterations_to_read)

    def warn_if_unread(self, given: int | None) -> None:
        if given is not None and given < (needed := self._iterations_to_read):
            notify(f"it takes {needed:,} iterations to read all the stored episodes, not {given:,}")

    @property
    def _iterations_to_read(self) -> int:
        return len(self.training) if self.is_streamed else 0


def check_offline_flags(settings: Settings, stored: StoredEpisodes) -> None:
    """Refuse the flags that would have no effect on stored episodes."""
    given = settings.given()
    for name in _FOR_SIMULATORS.split():
        if name in given:
            raise unused_flag_error(name)
    for name, value in NO_SIMULATION.items():
        if given.get(name, value) != value:
            raise unused_flag_error(name)
    if given.keys() & _OF_THE_BUILDING:
        named, own = settings.building.load(), stored.scenario
        if scenario_to_dict(named) != scenario_to_dict(own) or named.trace:
            raise InputError(
                f"--offline has its own scenario, {own.name}: leave out --scenario, --trace, "
                "--demand, --calls and --behaviour"
            )
    if Decision.CALL in stored.scenario.building.decisions:
        if "stop_reward" in given:
            raise InputError(f"leave out --stop-reward: {_UNDER_BUTTONS}")
        notify(_UNDER_BUTTONS)


def unused_flag_error(name: str) -> InputError:
    return InputError(f"--offline simulates nothing, so leave out {flag_name(name)}")


def _rows_in_fullest_shard(chunks: Sequence[Chunk], shards: int) -> int:
    """Each chunk is one request. A span takes a row per decision, and one to bootstrap from."""
    rows = [0] * shards
    for request, chunk in enumerate(chunks, start=1):
        rows[shard_for(request, shards)] += sum(span.size + 1 for span in chunk.spans)
    return max(rows)


def _divided(stored: StoredEpisodes) -> tuple[list[Span], list[Span]]:
    """The decisions to train on and those to hold out. No rider is in both, whichever controllers
    met them, and a passenger list keeps its end for the final race."""
    spans = whole_spans(stored)
    # Episodes with the same riders are stored together. These are where each such set starts.
    firsts = [
        n for n in range(len(spans)) if n == 0 or not _same_riders(stored, spans[n - 1], spans[n])
    ]
    if len(firsts) >= LEAST_SETS and not stored.scenario.trace:
        cut = firsts[int(_TRAINING_SHARE * len(firsts))]
        return spans[:cut], spans[cut:]
    ends = [(span.episode, *_ends_of_parts(stored, span)) for span in spans]
    training = [Span(episode, 0, middle) for episode, middle, _ in ends if middle]
    return training, [Span(episode, middle, end) for episode, middle, end in ends if end > middle]


def _ends_of_parts(stored: StoredEpisodes, span: Span) -> tuple[int, int]:
    """The decisions of one episode at which training ends, and then the held-out part."""
    if (trace := stored.scenario.trace) is None:
        return int(_TRAINING_SHARE * span.size), span.size
    middle, end = (int(share * span.size) for share in SPLIT)
    # Under buttons, that share of the decisions may reach the riders of the final race.
    before_test = np.count_nonzero(riders_by_decision(stored, span.episode) <= trace.test_start)
    end = min(end, max(0, int(before_test) - 1))
    return (middle if middle < end else int(end * SPLIT[0] / SPLIT[1])), end


def _same_riders(stored: StoredEpisodes, one: Span, other: Span) -> bool:
    if stored.riders is None:
        return False
    return np.array_equal(stored.arrivals(one.episode), stored.arrivals(other.episode))


def _first(spans: Sequence[Span], decisions: int) -> list[Span]:
    """The spans, cut off after that many decisions in all."""
    kept = []
    for span in spans:
        if decisions > 0:
            kept.append(span._replace(stop=min(span.stop, span.start + decisions)))
        decisions -= span.size
    return kept
