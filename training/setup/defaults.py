"""The settings that a run leaves alone, fitted to its agent and its building."""

import dataclasses
import math
from typing import Any

from controllers.catalogue.windows import longest_window
from controllers.observations import row_size
from simulator.kernel.decision import Decision
from simulator.mixes.mix import Mix
from simulator.scenario import Scenario
from training.roles.replay import ReplayShape
from training.settings import Collecting, Settings
from training.setup.agent_setup import Start
from training.setup.offline import NO_SIMULATION
from utils.errors import InputError
from utils.hyper_params import HyperParams
from utils.settings.flags import with_flags
from utils.settings.given import given_names

_ITERATIONS_PER_FLOOR, _MOST_ITERATIONS, _BUTTON_ITERATIONS = 60, 800, 240
_DRIVER_ITERATIONS = 400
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
# With no plans, a network has much more to learn.
_RAW = {"hidden_size": 64, "gamma": 0.99, "replay_megabytes": 400}
# Cars decide at uneven times, so twins cannot be kept in step, and batches are large instead.
_DRIVER = {
    "observation": "raw",
    "hidden_size": 96,
    "gamma": 0.995,
    "twins": 1,
    "batch_size": 1024,
    "huber_delta": 0.5,
    "target_rate": 0.1,
    "episode_riders": 512,
    "evolvers": 128,
    "samples_per_decision": 1.0,
    "epsilon": 0.03,
    "eval_every_iterations": 40,
}
# It acts with the weights that it has just learned, and uses each decision about once.
_ON_POLICY = {
    "target_rate": 1.0,
    "batch_size": 1024,
    "samples_per_decision": 1.0,
    "min_replay_decisions": 1,
}
# With no twins to cancel the luck of the arrivals, the horizon is shorter and the steps gentler.
_OFFLINE = {"gamma": 0.97, "return_steps": 2, "learning_rate": 1e-3, "eval_every_iterations": 1}
_OFFLINE_BUTTONS = {"gamma": 0.9}  # per offer


def largest(scenario: Scenario | Mix) -> tuple[int, int]:
    """The most floors, and the most cars."""
    return Mix.of(scenario).span("floors")[1], Mix.of(scenario).span("cars")[1]


def with_its_agents_defaults(
    settings: Settings, scenario: Scenario | Mix, start: Start | None, on_policy: bool
) -> Settings:
    is_mix, given = isinstance(scenario, Mix), settings.given()
    like = start.spec.hparams if start else settings.learner
    usual: dict[str, Any] = {
        name: given.get(name, getattr(like, name)) for name in ("control", "observation", "history")
    }
    if is_mix or settings.learner.any_building or (start and start.spec.hparams.any_building):
        if not given.get("any_building", True):
            raise InputError(
                "a mix, or a start from a policy for any building, needs --any-building"
            )
        usual |= _ANY_BUILDING | (_MIX if is_mix else {})
    places_calls = Decision.CALL in Mix.of(scenario).decisions
    if settings.collecting.offline:
        usual |= NO_SIMULATION | _OFFLINE | (_OFFLINE_BUTTONS if places_calls else {})
    elif usual["control"] == "drive":
        usual |= _DRIVER
    else:
        usual |= (_BUTTONS if places_calls else {}) | (
            _RAW if usual["observation"] == "raw" else {}
        )
    usual |= _ON_POLICY if on_policy else {}
    return with_flags(settings, {name: usual[name] for name in usual if name not in given})


def within_the_list(settings: Settings, training: Scenario, given: dict[str, Any]) -> Settings:
    """Shorten the episodes, if a longer one would take the riders away from their time of day."""
    wanted = settings.learner.episode_riders
    most = max(2, longest_window(training, wanted + 1) - 1)  # one more rider ends an episode
    if most < wanted and "episode_riders" in given:
        raise InputError(
            f"--episode-riders can be at most {most}: a longer episode would repeat the list's "
            "part for training, with its outages or homes at other times of day"
        )
    return with_flags(settings, {"episode_riders": most})


def fitted_hparams(
    settings: Settings, scenario: Scenario | Mix, given: dict[str, Any], on_policy: bool
) -> HyperParams:
    """The learner's settings, with the building's size and the budget filled in. A value that the
    user gave, and that the run would have to replace, is refused."""
    hparams, iterations = settings.learner, chosen_iterations(settings)
    fitted: dict[str, Any] = {"on_policy": on_policy}
    for name, size in zip(("num_floors", "num_elevators"), largest(scenario), strict=True):
        if not hparams.any_building and (own := _given_in(hparams, name)) not in (None, size):
            raise InputError(f"{name} is {own}, but {scenario.name} has {size}: leave it out")
        fitted[name] = size
    if settings.collecting.listen:
        if given.get("twins", 1) != 1:
            raise InputError("an outside building has no twin: with --listen, leave out --twins")
        fitted["twins"] = 1
    if iterations is None:
        iterations = _usual_iterations(hparams, scenario)
    hparams = dataclasses.replace(hparams, training_iterations=iterations, **fitted)
    if "batch_size" in given:
        return hparams
    batch_size = shared_batch_size(hparams, settings.cluster.learners)
    return dataclasses.replace(hparams, batch_size=batch_size)


def chosen_iterations(settings: Settings) -> int | None:
    """The number of iterations that the user asked for, by a flag or in `HyperParams`."""
    return settings.stop.stop_iters or _given_in(settings.learner, "training_iterations")


def _given_in(hparams: HyperParams, name: str) -> int | None:
    """The value of a setting that is no flag, if the user gave one."""
    value: int = getattr(hparams, name)
    return value if name in given_names(hparams) or value != getattr(HyperParams, name) else None


def _usual_iterations(hparams: HyperParams, scenario: Scenario | Mix) -> int:
    """A taller building has more to learn, so a budget that was left alone grows with it. Under
    buttons it does not, since each iteration is slower."""
    if hparams.drives:
        return _DRIVER_ITERATIONS
    if Decision.CALL in Mix.of(scenario).decisions:
        return _BUTTON_ITERATIONS
    by_height = _ITERATIONS_PER_FLOOR * largest(scenario)[0]
    return max(hparams.training_iterations, min(by_height, _MOST_ITERATIONS))


def replay_row(hparams: HyperParams) -> tuple[int, int, tuple[str, ...]]:
    """What follows the rows in a `ReplayShape`."""
    further = ("discounts",) * hparams.drives + ("log_chances",) * hparams.on_policy
    return hparams.twins, row_size(hparams), further


def least_replay_megabytes(hparams: HyperParams, collecting: Collecting) -> float:
    """A simulator's round goes to one shard, so each of several must hold a whole one."""
    shards, episodes = collecting.replay_shards, 1
    if shards > 1 and collecting.simulators:
        episodes = math.ceil(collecting.evolvers / hparams.twins)
    if hparams.on_policy:  # it learns from the last round of each
        shards, episodes = (
            max(shards, collecting.simulators),
            math.ceil(collecting.evolvers / hparams.twins),
        )
    twice_the_start = math.ceil(2 * hparams.min_replay_decisions / hparams.twins)
    rows = max(shards * episodes * (hparams.episode_riders + 1), twice_the_start)
    return ReplayShape(rows, *replay_row(hparams)).bytes / 1e6


def shared_batch_size(hparams: HyperParams, learners: int) -> int:
    """The least one, from its own on, of which each learner gets as many whole sets of twins."""
    sets = max(1, hparams.batch_size // hparams.twins)
    if sets % learners == 0:
        return hparams.batch_size
    return math.ceil(sets / learners) * learners * hparams.twins


def with_room_for_replay(
    settings: Settings, hparams: HyperParams, given: dict[str, Any]
) -> Settings:
    """Where the default buffer is too small, it grows. Rows are then large, so fewer buildings
    play at once: a round fills at most half of the buffer. That of PPO holds just one round."""
    megabytes = hparams.replay_megabytes
    if "replay_megabytes" in given:
        return settings
    if hparams.on_policy:
        least = least_replay_megabytes(hparams, settings.collecting)
        return with_flags(settings, {"replay_megabytes": math.ceil(100 * least) / 100})
    if least_replay_megabytes(hparams, Collecting()) > megabytes and "evolvers" not in given:
        sets = max(1, hparams.min_replay_decisions // (hparams.episode_riders * hparams.twins))
        evolvers = min(settings.collecting.evolvers, sets * hparams.twins)
        settings = with_flags(settings, {"evolvers": evolvers})
    least = least_replay_megabytes(hparams, settings.collecting)
    return with_flags(settings, {"replay_megabytes": max(megabytes, math.ceil(least))})
