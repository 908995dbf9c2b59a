"""The settings that a run leaves alone, fitted to its agent and its building."""

import math
from typing import Any

from controllers.observations import row_size
from simulator.mixes.mix import Mix
from simulator.scenario import Scenario
from training.planning.agent_setup import Start
from training.roles.replay import ReplayShape
from training.settings import Collecting, Settings
from utils.errors import InputError
from utils.hyper_params import HyperParams
from utils.settings.flags import with_flags

_ITERATIONS_PER_FLOOR, _MOST_ITERATIONS, _BUTTON_ITERATIONS = 60, 800, 240
_ANY_BUILDING = {"any_building": True, "hidden_size": 64, "gamma": 0.99, "learning_rate": 1e-3}
# Short episodes and a large buffer, so that each update meets many buildings.
_MIX = {
    "episode_riders": 256,
    "evolvers": 128,
    "replay_megabytes": 800,
    "batch_size": 512,
    "checkpoint_every_s": 120,
}
# More is left to luck, so returns are shorter and twins more. Evaluations take ten times as long.
_BUTTONS = {
    "gamma": 0.995,
    "return_steps": 2,
    "twins": 16,
    "shared_error": 0.01,
    "epsilon": 0.08,
    "samples_per_decision": 2.0,
    "eval_every_iterations": 60,
}


def largest(scenario: Scenario | Mix) -> tuple[int, int]:
    """The most floors, and the most cars."""
    return Mix.of(scenario).span("floors")[1], Mix.of(scenario).span("cars")[1]


def with_its_agents_defaults(
    settings: Settings, scenario: Scenario | Mix, start: Start | None
) -> Settings:
    is_mix, given = isinstance(scenario, Mix), settings.given()
    usual: dict[str, Any] = {}
    if is_mix or settings.learner.any_building or (start and start.spec.hparams.any_building):
        if not given.get("any_building", True):
            raise InputError(
                "a mix, or a start from a policy for any building, needs --any-building"
            )
        usual |= _ANY_BUILDING | (_MIX if is_mix else {})
    if Mix.of(scenario).has_buttons and not settings.collecting.offline:
        usual |= _BUTTONS
    return with_flags(settings, {name: usual[name] for name in usual if name not in given})


def usual_iterations(hparams: HyperParams, scenario: Scenario | Mix) -> int:
    """A taller building has more to learn, so a budget that was left alone grows with it. Under
    buttons it does not, since each iteration is slower."""
    if Mix.of(scenario).has_buttons:
        return _BUTTON_ITERATIONS
    by_height = _ITERATIONS_PER_FLOOR * largest(scenario)[0]
    return max(hparams.training_iterations, min(by_height, _MOST_ITERATIONS))


def least_replay_megabytes(hparams: HyperParams, collecting: Collecting) -> float:
    """A simulator's round goes to one shard, so each of several must hold a whole one."""
    shards, episodes = collecting.replay_shards, 1
    if shards > 1 and collecting.simulators:
        episodes = math.ceil(collecting.evolvers / hparams.twins)
    twice_the_start = math.ceil(2 * hparams.min_replay_decisions / hparams.twins)
    rows = max(shards * episodes * (hparams.episode_riders + 1), twice_the_start)
    return ReplayShape(rows, hparams.twins, row_size(hparams)).bytes / 1e6


def shared_batch_size(hparams: HyperParams, learners: int) -> int:
    """The least one, from its own on, of which each learner gets as many whole sets of twins."""
    sets = max(1, hparams.batch_size // hparams.twins)
    if sets % learners == 0:
        return hparams.batch_size
    return math.ceil(sets / learners) * learners * hparams.twins


def with_room_for_replay(settings: Settings, hparams: HyperParams) -> Settings:
    """Where the default buffer is too small, it grows. Rows are then large, so fewer buildings
    play at once: a round fills at most half of the buffer."""
    given, megabytes = settings.given(), hparams.replay_megabytes
    if "replay_megabytes" in given:
        return settings
    if least_replay_megabytes(hparams, Collecting()) > megabytes and "evolvers" not in given:
        sets = max(1, hparams.min_replay_decisions // (hparams.episode_riders * hparams.twins))
        evolvers = min(settings.collecting.evolvers, sets * hparams.twins)
        settings = with_flags(settings, {"evolvers": evolvers})
    least = least_replay_megabytes(hparams, settings.collecting)
    return with_flags(settings, {"replay_megabytes": max(megabytes, math.ceil(least))})
