"""A run on stored episodes: its settings, and which of the decisions it trains on."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from controllers.episodes.files import StoredEpisodes
from controllers.episodes.replaying import Chunk, Span, in_chunks, whole_spans
from simulator.scenario_files import scenario_to_dict
from training.roles.replay import ReplayShape
from training.settings import Settings
from utils.errors import InputError, InputWarning
from utils.flags import with_flags
from utils.schema import flag_name

_TRAINING_SHARE = 0.85  # where the test part of a passenger list starts, too
_LEAST_DECISIONS = 1000
_DRAWS_PER_DECISION = 6
_MOST_HELD_OUT_BYTES = 80_000_000  # of rows, as the evaluator holds them
_FOR_SIMULATORS = ("listen", "asynchronous", "inference", "epsilon", "eval_episodes")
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
        spans = whole_spans(stored)
        total = sum(span.size for span in spans)
        if total < _LEAST_DECISIONS:
            raise InputError(
                f"{total:,} decisions are too few to train on: record {_LEAST_DECISIONS:,} or more"
            )
        training, rest = _cut(spans, int(_TRAINING_SHARE * total))
        held_out, _ = _cut(rest, _MOST_HELD_OUT_BYTES // (4 * shard.features))
        chunks = in_chunks(training, max(1, min(decisions, shard.rows // 4)), at_once)
        rows = [sum(span.size + 1 for span in chunk.spans) for chunk in chunks]
        is_streamed = any(sum(rows[number::shards]) > shard.rows for number in range(shards))
        return cls(stored, chunks, in_chunks(held_out, decisions), is_streamed)

    @property
    def test_seed(self) -> int:
        """One whose riders are not the stored ones."""
        return 1 if self.stored.seed == 0 else 0


def offline_settings(settings: Settings, stored: StoredEpisodes) -> Settings:
    """Refuses the flags that would have no effect, and sets the defaults for stored episodes."""
    given = settings.given()
    unused = [name for name in (*_FOR_SIMULATORS, "stop_timesteps") if name in given]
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


def offline_iterations(settings: Settings, stored: StoredEpisodes) -> int:
    """The default budget draws each decision a fixed number of times: more would learn its luck."""
    hparams = settings.learner
    samples = hparams.samples_per_decision * settings.collecting.evolvers * hparams.episode_riders
    return math.ceil(_DRAWS_PER_DECISION * _TRAINING_SHARE * len(stored.choices) / samples)


def _cut(spans: Sequence[Span], decisions: int) -> tuple[list[Span], list[Span]]:
    """The first so many decisions, and the rest."""
    before, after = [], []
    for span in spans:
        middle = span.start + max(0, min(span.size, decisions))
        before.append(span._replace(stop=middle))
        after.append(span._replace(start=middle))
        decisions -= span.size
    return [span for span in before if span.size], [span for span in after if span.size]
