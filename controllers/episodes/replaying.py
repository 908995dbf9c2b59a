"""Going through stored episodes again, to see them as an agent would."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from controllers.episodes.files import StoredEpisodes, load_episodes
from controllers.episodes.outside import decision_from_facts
from controllers.observations import Observer, minus_marginal_cost, plan_features
from controllers.policy_files import Policy
from simulator.batch import Batch
from simulator.kernel.decision import Control
from simulator.parts.draws import without_false_calls
from simulator.tables.installation import install
from utils.errors import InputError, check_whole, located
from utils.storage.archives import Arrays
from utils.storage.files import StrPath
from utils.terminal.progress import tracked

_EPISODES_AT_ONCE = 64
_CHUNK = 32_768  # decisions


class Span(NamedTuple):
    """Consecutive decisions of one episode. Each has a decision after it, to bootstrap from."""

    episode: int
    start: int
    stop: int

    @property
    def size(self) -> int:
        return self.stop - self.start


class Piece(NamedTuple):
    """What an agent saw, chose and earned in one span."""

    span: Span
    rows: NDArray[np.float32]  # [decision + 1, feature]
    eligible: NDArray[np.bool_]  # [decision + 1, car]
    choices: NDArray[Any]  # [decision] of CHOICE
    rewards: NDArray[np.float64]  # [decision]
    times_s: NDArray[np.float64]  # [decision + 1]


class Chunk(NamedTuple):
    """Spans that are gone through side by side."""

    episodes: tuple[int, ...]  # all that are played together, also those that have ended
    spans: tuple[Span, ...]


def whole_spans(stored: StoredEpisodes) -> list[Span]:
    """A span for each episode, with all its decisions but the last, which has none after it."""
    counts = _lengths(stored).tolist()
    return [Span(episode, 0, count) for episode, count in enumerate(counts) if count > 0]


def _lengths(stored: StoredEpisodes) -> NDArray[np.int64]:
    """In transitions. A driver's last move is kept, since it pays for any riders who are left."""
    return np.asarray(stored.episodes["decisions"] - (stored.control != "drive"))


def in_chunks(
    spans: Sequence[Span], decisions: int, at_once: int = _EPISODES_AT_ONCE
) -> list[Chunk]:
    """Cut the spans into chunks of at most that many decisions, from `at_once` episodes each."""
    chunks, at_once = [], min(at_once, decisions)
    for first in range(0, len(spans), at_once):
        together = spans[first : first + at_once]
        episodes, length = tuple(span.episode for span in together), decisions // len(together)
        for start in range(min(s.start for s in together), max(s.stop for s in together), length):
            cut = (
                Span(s.episode, max(s.start, start), min(s.stop, start + length)) for s in together
            )
            chunks.append(Chunk(episodes, tuple(span for span in cut if span.size > 0)))
    return [chunk for chunk in chunks if chunk.spans]


def riders_by_decision(stored: StoredEpisodes, episode: int) -> NDArray[np.int64]:
    """For each decision of an episode, how many riders have arrived when it is made."""
    cars = stored.choices["car"][stored.starts[episode] : stored.starts[episode + 1]]
    if stored.has_a_decision_per_rider:
        return np.arange(len(cars)) + 1
    arrivals, times_s = stored.arrivals(episode), []
    batch = Batch(install(stored.scenario), [arrivals], control=Control[stored.control.upper()])
    with located("the stored episodes"):
        for step in tracked(range(len(cars)), "Reading the episodes", len(cars)):
            times_s.append(float(batch.time_s[0]))
            batch.assign(cars[step : step + 1])
    return np.asarray(
        without_false_calls(arrivals)["arrival_s"].searchsorted(times_s, side="right")
    )


class Replayer:
    """Turns chunks into pieces. It reads them in any order, but in their own order it does not have
    to play an episode's start again."""

    def __init__(self, stored: StoredEpisodes, observer: Observer) -> None:
        self._stored, self._observer = stored, observer
        self._installation = install(stored.scenario)
        self._episodes: tuple[int, ...] = ()
        self._step = 0

    def pieces(self, chunk: Chunk) -> list[Piece]:
        with located("the stored episodes"):
            if self._stored.riders is None:
                return [self._from_facts(span) for span in chunk.spans]
            return self._played_again(chunk)

    def _played_again(self, chunk: Chunk) -> list[Piece]:
        start, stop = min(s.start for s in chunk.spans), max(s.stop for s in chunk.spans)
        if chunk.episodes != self._episodes or start < self._step:
            self._episodes, self._step = chunk.episodes, 0
            arrivals = [self._stored.arrivals(episode) for episode in chunk.episodes]
            self._batch = Batch(
                self._installation, arrivals, control=Control[self._stored.control.upper()]
            )
        while self._step < start:
            self._advance()
        seen, rewards = [self._look()], []
        while self._step < stop:
            rewards.append(self._advance())
            seen.append(self._look())
        rows, eligible, times_s = (np.stack(each, axis=1) for each in zip(*seen, strict=True))
        earned, pieces = np.stack(rewards, axis=1), []
        for span in chunk.spans:
            building = chunk.episodes.index(span.episode)
            first, last = span.start - start, span.stop - start
            states, made = np.s_[building, first : last + 1], np.s_[building, first:last]
            outcomes = self._choices(span), earned[made]
            pieces.append(Piece(span, rows[states], eligible[states], *outcomes, times_s[states]))
        return pieces

    def _look(self) -> tuple[NDArray[np.float32], NDArray[np.bool_], NDArray[np.float64]]:
        return self._observer.rows(self._batch), self._batch.mask, self._batch.time_s

    def _advance(self) -> NDArray[np.float64]:
        """Make the stored choice in each episode, and return the rewards."""
        starts, episodes = self._stored.starts, np.array(self._episodes)
        decisions, ends = starts[episodes] + self._step, starts[episodes + 1]
        cars = self._stored.choices["car"][np.minimum(decisions, ends - 1)]
        rewards = self._observer.step(self._batch, cars)
        self._step += 1
        if not np.array_equal(self._batch.active, decisions + 1 < ends):
            raise InputError("their choices do not fit their riders and their building")
        return rewards

    def _from_facts(self, span: Span) -> Piece:
        stored, observer = self._stored, self._observer
        rows, eligible, rewards, times_s = [], [], [], []
        assert stored.rewards is not None
        for step in range(span.start, span.stop + 1):
            decision = int(stored.starts[span.episode]) + step
            car, given = int(stored.choices["car"][decision]), float(stored.rewards[decision])
            reward = None if math.isnan(given) else given
            with located(f"episode {span.episode}, decision {step}"):
                batch = decision_from_facts(stored.scenario, stored.facts_at(decision), car, reward)
            rows.append(observer.rows(batch)[0])
            eligible.append(batch.eligible[0])
            times_s.append(batch.time_s[0])
            rewards.append(observer.rewards(batch)[0, car] if reward is None else reward)
        states = np.array(rows), np.array(eligible)
        outcomes = self._choices(span), np.array(rewards[:-1], float)
        return Piece(span, *states, *outcomes, np.array(times_s))

    def _choices(self, span: Span) -> NDArray[Any]:
        first = self._stored.starts[span.episode]
        return self._stored.choices[first + span.start : first + span.stop]


def stream_transitions(
    episodes: StoredEpisodes | StrPath,
    policy: Policy | None = None,
    *,
    trust_code: bool = False,
    size: int = _CHUNK,
) -> Iterator[Arrays]:
    """Transitions as arrays, at most `size` at a time. Observations are an environment's, and
    rewards minus the cost, unless a `policy` is given for its agent's own."""
    check_whole("size", size, 1, 10**9)
    stored = episodes if isinstance(episodes, StoredEpisodes) else load_episodes(episodes)
    observer = Observer(plan_features, minus_marginal_cost, is_raw=stored.control == "drive")
    if policy is not None:
        if policy.hparams.control != stored.control:
            kinds = f"to {policy.hparams.control}, and these episodes of one to {stored.control}"
            raise InputError(f"the policy is of an agent {kinds}")
        if policy.hparams.history > 1:
            raise InputError("the policy has a history, which transitions do not")
        policy.hparams.check_fit(stored.scenario.building.floors, stored.scenario.num_cars)
        observer = policy.spec.trusted_if(trust_code).observer()
    replayer, chunks = Replayer(stored, observer), in_chunks(whole_spans(stored), size)
    for chunk in tracked(chunks, "Reading the episodes", len(chunks)):
        yield _joined([_as_arrays(piece, stored) for piece in replayer.pieces(chunk)])


def read_transitions(
    episodes: StoredEpisodes | StrPath, policy: Policy | None = None, *, trust_code: bool = False
) -> Arrays:
    """All of `stream_transitions` at once, in order of episode and step."""
    if not (chunks := list(stream_transitions(episodes, policy, trust_code=trust_code))):
        raise InputError("no episode has two decisions, so there is no transition")
    arrays = _joined(chunks)
    order = np.lexsort((arrays["steps"], arrays["episodes"]))
    return {name: arrays.pop(name)[order] for name in list(arrays)}


def _as_arrays(piece: Piece, stored: StoredEpisodes) -> Arrays:
    episode, steps = piece.span.episode, np.arange(piece.span.start, piece.span.stop)
    return {
        "observations": piece.rows[:-1],
        "actions": piece.choices["car"].astype(np.int64),
        "probabilities": piece.choices["probability"],
        "rewards": piece.rewards,
        "elapsed_s": np.diff(piece.times_s),
        "next_observations": piece.rows[1:],
        "eligible": piece.eligible[:-1],
        "next_eligible": piece.eligible[1:],
        "truncations": steps == _lengths(stored)[episode] - 1,
        "episodes": np.full(len(steps), episode),
        "steps": steps,
    }


def _joined(parts: list[Arrays]) -> Arrays:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
