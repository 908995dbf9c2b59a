"""What a run will do: its settings, checked against one another and worked out."""

import dataclasses
import math
import uuid
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import psutil

from controllers.heuristics import ETD
from controllers.observations import row_size
from controllers.policy_files import Policy, Weights
from controllers.spec import AgentSpec
from evaluation.comparison import check_warmup, draw_episodes
from simulator.button_batch import new_batch
from simulator.facts import check_facts_apply
from simulator.installation import install
from simulator.kernel.features import to_half
from simulator.mix import Mix, training_to_dict
from simulator.scenario import Scenario
from training.agent_setup import Start, find_start, new_agent
from training.cluster.placement import place_workers, total
from training.roles.replay import ReplayShape
from training.roles.returns import Returns
from training.settings import PART_FLAGS, Settings, Stop
from utils.errors import InputError, InputWarning, located
from utils.flags import with_flags
from utils.hyper_params import HyperParams
from utils.ray_startup import check_address, ray_is_running
from utils.seeds import Stream, generator

_ITERATIONS_PER_FLOOR, _MOST_ITERATIONS, _BUTTON_ITERATIONS = 60, 800, 240
TEST_BUILDINGS = 3  # random ones, in the final table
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
_OUTSIDE_DECISIONS = 2048  # per iteration, when all come from outside simulators
_WORKER_BYTES = 500e6  # about what a process with JAX and Numba holds


@dataclass(frozen=True)
class Plan:
    settings: Settings
    agent: AgentSpec  # with the building's size, and once calibrated the scale of its rewards
    # The `whole` scenario three times, but a trace is cut into three parts.
    training: Scenario | Mix
    evaluation: Scenario | Mix
    test: Scenario | Mix
    whole: Scenario | Mix
    schedule: Stop  # the run's first budget
    run_id: str | None
    first_weights: Weights | None = dataclasses.field(default=None, compare=False, repr=False)

    @classmethod
    def new(cls, settings: Settings, scenario: Scenario | Mix | None = None) -> "Plan":
        """Fit the settings that were left at their defaults to the building."""
        scenario = scenario or settings.building.load_for_training()
        start = find_start(settings, scenario)
        settings = _with_its_agents_defaults(settings, scenario, start)
        hparams, (floors, cars) = settings.learner, _largest(scenario)
        hparams = dataclasses.replace(
            hparams,
            num_floors=floors,
            num_elevators=cars,
            training_iterations=settings.stop.stop_iters or _usual_iterations(hparams, scenario),
            # An outside building has no twin.
            twins=1 if settings.collecting.listen else hparams.twins,
        )
        agent, weights = new_agent(settings, hparams, scenario, start)
        _warn_of_fixed_calls(scenario, agent)
        settings = _with_room_for_replay(settings, agent.hparams)
        settings = with_flags(
            settings, dict.fromkeys(PART_FLAGS.values())
        )  # the agent has them now
        agent = agent.with_hparams(replay_megabytes=settings.learner.replay_megabytes)
        plan = cls.of(settings, scenario, agent, settings.stop, uuid.uuid4().hex)
        return dataclasses.replace(plan, first_weights=weights)

    @classmethod
    def of(
        cls,
        settings: Settings,
        scenario: Scenario | Mix,
        agent: AgentSpec,
        schedule: Stop,
        run_id: str | None,
    ) -> "Plan":
        """Raises `InputError` for settings that would stop the run later."""
        hparams = agent.hparams
        hparams.check_fit(*_largest(scenario))
        if isinstance(scenario, Mix) and settings.collecting.listen:
            raise InputError("outside simulators play one building: give --listen one --scenario")
        if isinstance(scenario, Scenario) and settings.collecting.listen:
            with located("--listen"):
                check_facts_apply(scenario.building)
        if hparams.replay_megabytes < (least := _least_replay_megabytes(hparams)):
            shape = ReplayShape.within(hparams.replay_megabytes, hparams.twins, agent.row_size)
            raise InputError(
                f"replay_megabytes = {hparams.replay_megabytes:g} holds "
                f"{shape.rows * shape.twins:,} decisions of this building, and must hold an "
                f"episode and twice min_replay_decisions: {math.ceil(least)} would do"
            )
        training = evaluation = test = scenario
        if isinstance(scenario, Scenario) and scenario.trace:
            traces = scenario.trace.split()
            training, evaluation, test = (dataclasses.replace(scenario, trace=t) for t in traces)
        for each in Mix.of(test).examples(TEST_BUILDINGS):
            check_warmup(settings.building.warmup, draw_episodes(each, settings.test_episodes, 0))
        return cls(settings, agent, training, evaluation, test, scenario, schedule, run_id)

    def calibrated(self) -> "Plan":
        """Measure ETD, on training riders, to scale and centre the rewards.

        This also compiles the kernel, so that workers find it cached and do not race to write it.
        """
        hparams, rng = self.hparams, generator(Stream.TRAINING, self.hparams.seed)
        source, observer, rewards = self.training, self.agent.observer(), []
        drawn = [source.draw(rng) for _ in range(16)] if isinstance(source, Mix) else [source]
        for scenario in drawn:
            riders, count = hparams.episode_riders, 16 // len(drawn)
            batch = new_batch(
                install(scenario), [scenario.source.window(rng, riders) for _ in range(count)]
            )
            to_half(np.empty(1, np.uint16), observer.rows(batch).view(np.int32)[0, :1])
            while batch.active.any():
                rewards.append(observer.step(batch, ETD().pick_batch(batch)) / observer.unit(batch))
        # Under buttons there are more decisions than riders, and a transition spans a rider.
        per_rider = len(rewards) / (len(drawn) * hparams.episode_riders)
        mean, centre = float(np.mean(rewards)) * per_rider, hparams.reward_centre
        size = abs(mean)
        if hparams.own_reward:  # which may have any sign, or a mean of zero
            size = float(np.sqrt(np.mean(np.square(rewards)) * per_rider))
        agent = self.agent.with_hparams(
            reward_scale=hparams.reward_scale or max(size, 1e-3),
            reward_centre=mean if centre is None else centre,
        )
        return dataclasses.replace(self, agent=agent)

    def policy(self, weights: Weights) -> Policy:
        trained_on = training_to_dict(self.training)
        return Policy(self.hparams, weights, trained_on, self.agent.parts_table())

    @property
    def hparams(self) -> HyperParams:
        return self.agent.hparams

    @property
    def returns(self) -> Returns:
        return Returns(self.hparams.gamma, self.hparams.return_steps)

    @property
    def replay_shape(self) -> ReplayShape:
        hparams = self.hparams
        return ReplayShape.within(hparams.replay_megabytes, hparams.twins, self.agent.row_size)

    @property
    def sets_of_twins(self) -> int:
        """In each simulator."""
        return math.ceil(self.settings.collecting.evolvers / self.hparams.twins)

    @property
    def decisions_per_request(self) -> int:
        return self.sets_of_twins * self.hparams.twins * self.hparams.episode_riders

    @property
    def decisions_per_iteration(self) -> int:
        simulators = self.settings.collecting.simulators
        return simulators * self.decisions_per_request or _OUTSIDE_DECISIONS

    @property
    def updates_per_iteration(self) -> int:
        samples = self.hparams.samples_per_decision * self.decisions_per_iteration
        return max(1, round(samples / self.hparams.batch_size))

    @property
    def samples_per_iteration(self) -> int:
        return self.updates_per_iteration * self.hparams.batch_size

    @property
    def bytes_in_flight(self) -> int:
        """Room for two iterations' episodes and three iterations' batches, and a checkpoint."""
        rows = 2 * self.decisions_per_iteration + 3 * 2 * self.samples_per_iteration
        return int(1e6 * (100 + self.hparams.replay_megabytes)) + 2 * self.agent.row_size * rows

    def check_machine(self, runs: int = 1) -> None:
        """Whether a Ray of our own could hold the runs. A cluster is asked when it is joined."""
        placements, cluster = place_workers(self.settings), self.settings.cluster
        if ray_is_running():
            return
        if cluster.address is not None:
            check_address(cluster.address, cluster.placement_timeout_s)
            return
        if custom := [name for name in total(placements) if name not in ("CPU", "GPU", "memory")]:
            raise InputError(f"only a cluster has the resource {custom[0]!r}: give --address")
        processes = 1 if cluster.local_mode else len(placements)
        needed = runs * (self.bytes_in_flight + self.replay_shape.bytes + processes * _WORKER_BYTES)
        if needed > (there := psutil.virtual_memory().total):
            raise InputError(
                f"this run needs about {needed / 1e9:,.0f} GB of memory, of {there / 1e9:.0f}: "
                "lower --simulators, --evolvers, --batch-size or --replay-megabytes"
            )


def _largest(scenario: Scenario | Mix) -> tuple[int, int]:
    """The most floors, and the most cars."""
    return Mix.of(scenario).span("floors")[1], Mix.of(scenario).span("cars")[1]


def _with_its_agents_defaults(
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
    if Mix.of(scenario).has_buttons:
        usual |= _BUTTONS
    return with_flags(settings, {name: usual[name] for name in usual if name not in given})


def _warn_of_fixed_calls(scenario: Scenario | Mix, agent: AgentSpec) -> None:
    buildings = [part.building for part in Mix.of(scenario).parts if isinstance(part, Scenario)]
    is_fixed = any(building.has_buttons and not building.reassign for building in buildings)
    if is_fixed and agent.network not in ("default", "any-building"):
        warnings.warn(
            "with reassign = false, training stores states but no choices, so only a network that "
            "values the plans after a choice can learn, as the default one does",
            InputWarning,
            stacklevel=3,
        )


def _usual_iterations(hparams: HyperParams, scenario: Scenario | Mix) -> int:
    """A taller building has more to learn, so a budget that was left alone grows with it. Under
    buttons it does not, since each iteration is slower."""
    if hparams.training_iterations != HyperParams.training_iterations:
        return hparams.training_iterations
    if Mix.of(scenario).has_buttons:
        return _BUTTON_ITERATIONS
    by_height = _ITERATIONS_PER_FLOOR * _largest(scenario)[0]
    return max(hparams.training_iterations, min(by_height, _MOST_ITERATIONS))


def _least_replay_megabytes(hparams: HyperParams) -> float:
    twice_the_start = math.ceil(2 * hparams.min_replay_decisions / hparams.twins)
    rows = max(hparams.episode_riders + 1, twice_the_start)
    return ReplayShape(rows, hparams.twins, row_size(hparams)).bytes / 1e6


def _with_room_for_replay(settings: Settings, hparams: HyperParams) -> Settings:
    """Where the default buffer is too small, it grows. Rows are then large, so fewer buildings
    play at once: a round fills at most half of the buffer."""
    least, given = _least_replay_megabytes(hparams), settings.given()
    if least <= hparams.replay_megabytes or "replay_megabytes" in given:
        return settings
    fitted = {"replay_megabytes": math.ceil(least)}
    if "evolvers" not in given:
        sets = max(1, hparams.min_replay_decisions // (hparams.episode_riders * hparams.twins))
        fitted["evolvers"] = min(settings.collecting.evolvers, sets * hparams.twins)
    return with_flags(settings, fitted)
