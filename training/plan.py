"""What a run will do: its settings, checked against one another and worked out."""

import dataclasses
import math
import uuid
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from controllers.episodes import StoredEpisodes, load_episodes
from controllers.heuristics import ETD
from controllers.policy_files import Policy, Weights
from controllers.spec import AgentSpec
from evaluation.comparison import check_warmup, draw_episodes
from simulator.button_batch import new_batch
from simulator.facts import check_facts_apply
from simulator.installation import install
from simulator.kernel.features import to_half
from simulator.mix import Mix, training_to_dict
from simulator.scenario import Scenario
from training import defaults
from training.agent_setup import find_start, new_agent
from training.cluster.backends import cluster_address
from training.cluster.placement import place_workers, total
from training.offline import Offline, offline_settings
from training.roles.reader import Reader
from training.roles.replay import ReplayShape
from training.roles.returns import Returns
from training.settings import PART_FLAGS, Settings, Stop
from utils.errors import InputError, InputWarning, located
from utils.flags import with_flags
from utils.hyper_params import HyperParams
from utils.machine import memory_limit_bytes
from utils.ray_startup import check_address, ray_is_running
from utils.seeds import Stream, generator

TEST_BUILDINGS = 3  # random ones, in the final table
_OUTSIDE_DECISIONS = 2048  # per iteration, when all come from outside simulators
_WORKER_BYTES = 500e6  # about what a process with JAX and Numba holds


Source = Scenario | Mix | StoredEpisodes


def load_source(settings: Settings) -> Source:
    """What the run is to learn from."""
    stored = settings.collecting.offline
    return settings.building.load_for_training() if stored is None else load_episodes(stored)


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
    offline: Offline | None = None

    @classmethod
    def new(cls, settings: Settings, source: Source | None = None) -> "Plan":
        """Fit the settings that were left at their defaults to the building."""
        source, given = source or load_source(settings), settings.given()
        scenario: Scenario | Mix
        if isinstance(source, StoredEpisodes):
            settings, scenario, stored = offline_settings(settings, source), source.scenario, source
        else:
            scenario, stored = source, None
        start = find_start(settings, scenario)
        settings = defaults.with_its_agents_defaults(settings, scenario, start)
        hparams, (floors, cars) = settings.learner, defaults.largest(scenario)
        iterations = defaults.usual_iterations(hparams, scenario)
        hparams = dataclasses.replace(
            hparams,
            num_floors=floors,
            num_elevators=cars,
            training_iterations=settings.stop.stop_iters or iterations,
            # An outside building has no twin.
            twins=1 if settings.collecting.listen else hparams.twins,
        )
        if "batch_size" not in given:
            batch_size = defaults.shared_batch_size(hparams, settings.cluster.learners)
            hparams = dataclasses.replace(hparams, batch_size=batch_size)
        agent, weights = new_agent(settings, hparams, scenario, start)
        _warn_of_fixed_calls(scenario, agent)
        settings = defaults.with_room_for_replay(settings, agent.hparams)
        # The agent has the user's own parts now.
        settings = with_flags(settings, dict.fromkeys(PART_FLAGS.values()))
        agent = agent.with_hparams(replay_megabytes=settings.learner.replay_megabytes)
        plan = cls.of(settings, scenario, agent, settings.stop, uuid.uuid4().hex, stored)
        plan = dataclasses.replace(plan, first_weights=weights)
        return plan._with_budget_for(plan.offline) if plan.offline else plan

    def _with_budget_for(self, offline: Offline) -> "Plan":
        given, needed = self.settings.stop.stop_iters, offline.iterations_to_read
        if given is not None and given < needed:
            message = (
                f"it takes {needed:,} iterations to read all the stored episodes, not {given:,}"
            )
            warnings.warn(message, InputWarning, stacklevel=3)
        if given or self.settings.learner.training_iterations != HyperParams.training_iterations:
            return self
        iterations = offline.default_iterations(self.samples_per_iteration)
        return dataclasses.replace(
            self, agent=self.agent.with_hparams(training_iterations=iterations)
        )

    @classmethod
    def of(
        cls,
        settings: Settings,
        scenario: Scenario | Mix,
        agent: AgentSpec,
        schedule: Stop,
        run_id: str | None,
        stored: StoredEpisodes | None = None,
    ) -> "Plan":
        """Raises `InputError` for settings that would stop the run later."""
        hparams = agent.hparams
        hparams.check_fit(*defaults.largest(scenario))
        if isinstance(scenario, Mix) and settings.collecting.listen:
            raise InputError("outside simulators play one building: give --listen one --scenario")
        if isinstance(scenario, Scenario) and settings.collecting.listen:
            with located("--listen"):
                check_facts_apply(scenario.building)
        learners, shards = settings.cluster.learners, settings.collecting.replay_shards
        if (fitting := defaults.shared_batch_size(hparams, learners)) != hparams.batch_size:
            raise InputError(
                f"{learners} learners cannot share a batch of {hparams.batch_size} equally, in "
                f"sets of {hparams.twins} twins: change --learners or, in a new run, a "
                f"--batch-size of {fitting} would do"
            )
        if hparams.replay_megabytes < (
            least := defaults.least_replay_megabytes(hparams, settings.collecting)
        ):
            shape = ReplayShape.within(hparams.replay_megabytes, hparams.twins, agent.row_size)
            raise InputError(
                f"replay_megabytes = {hparams.replay_megabytes:g} holds "
                f"{shape.rows * shape.twins:,} decisions of this building, and must hold an "
                f"episode, twice min_replay_decisions, and a simulator's round in each of several "
                f"shards: {math.ceil(least)} would do"
            )
        training = evaluation = test = scenario
        if isinstance(scenario, Scenario) and scenario.trace:
            traces = scenario.trace.split()
            training, evaluation, test = (dataclasses.replace(scenario, trace=t) for t in traces)
        for each in Mix.of(test).examples(TEST_BUILDINGS):
            check_warmup(settings.building.warmup, draw_episodes(each, settings.test_episodes, 0))
        plan = cls(settings, agent, training, evaluation, test, scenario, schedule, run_id)
        if stored is None:
            return plan
        sizes = plan.decisions_per_request, settings.collecting.evolvers
        return dataclasses.replace(
            plan, offline=Offline.of(stored, plan.replay_shape, shards, *sizes)
        )

    def calibrated(self) -> "Plan":
        """With the rewards centred and scaled, by ETD's on training riders or by the stored ones.

        This also compiles the kernel, so that workers find it cached and do not race to write it.
        """
        hparams, centre = self.hparams, self.hparams.reward_centre
        rewards, per_rider = (
            self._stored_rewards(self.offline) if self.offline else self._etds_rewards()
        )
        mean = float(np.mean(rewards)) * per_rider
        size = abs(mean)
        if hparams.own_reward:  # which may have any sign, or a mean of zero
            size = float(np.sqrt(np.mean(np.square(rewards)) * per_rider))
        agent = self.agent.with_hparams(
            reward_scale=hparams.reward_scale or max(size, 1e-3),
            reward_centre=mean if centre is None else centre,
        )
        return dataclasses.replace(self, agent=agent)

    def _etds_rewards(self) -> tuple[Any, float]:
        """Also gives the decisions in a transition: under buttons, one spans a rider."""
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
        return rewards, len(rewards) / (len(drawn) * hparams.episode_riders)

    def _stored_rewards(self, offline: Offline) -> tuple[Any, float]:
        _, episodes = Reader(offline.stored, self.agent, offline.training).collect(None, 1)
        return np.concatenate([episode.rewards for episode in episodes]), 1

    def policy(self, weights: Weights) -> Policy:
        trained_on = training_to_dict(self.training)
        return Policy(self.hparams, weights, trained_on, self.agent.parts_table(), self.stored_seed)

    @property
    def stored_seed(self) -> int | None:
        """That of the race whose riders it learns from. A passenger list has none."""
        return self.offline.stored.seed if self.offline and not self.whole.trace else None

    @property
    def hparams(self) -> HyperParams:
        return self.agent.hparams

    @property
    def returns(self) -> Returns:
        return Returns(self.hparams.gamma, self.hparams.return_steps)

    @property
    def shards(self) -> int:
        return self.settings.collecting.replay_shards

    @property
    def replay_shape(self) -> ReplayShape:
        """Of each shard."""
        megabytes = self.hparams.replay_megabytes / self.shards
        return ReplayShape.within(megabytes, self.hparams.twins, self.agent.row_size)

    @property
    def sets_of_twins(self) -> int:
        """In each simulator."""
        return math.ceil(self.settings.collecting.evolvers / self.hparams.twins)

    @property
    def decisions_per_request(self) -> int:
        return self.sets_of_twins * self.hparams.twins * self.hparams.episode_riders

    @property
    def decisions_per_iteration(self) -> int:
        simulators = 1 if self.offline else self.settings.collecting.simulators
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
        stored = 2 * self.offline.stored.bytes if self.offline else 0  # for two actors
        return (
            int(1e6 * (100 + self.hparams.replay_megabytes))
            + 2 * self.agent.row_size * rows
            + stored
        )

    def check_machine(self, runs: int = 1) -> None:
        """Whether a Ray of our own could hold the runs. A cluster is asked when it is joined."""
        placements, cluster = place_workers(self.settings), self.settings.cluster
        if ray_is_running():
            return
        if (address := cluster_address(cluster)) is not None:
            check_address(address, cluster.placement_timeout_s)
            return
        if custom := [name for name in total(placements) if name not in ("CPU", "GPU", "memory")]:
            raise InputError(f"only a cluster has the resource {custom[0]!r}: give --address")
        processes = 1 if cluster.local_mode else len(placements)
        needed = runs * (
            self.bytes_in_flight + 1e6 * self.hparams.replay_megabytes + processes * _WORKER_BYTES
        )
        if needed > (there := memory_limit_bytes()):
            raise InputError(
                f"this run needs about {needed / 1e9:,.0f} GB of memory, of {there / 1e9:.0f}: "
                "lower --simulators, --evolvers, --batch-size or --replay-megabytes"
            )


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
