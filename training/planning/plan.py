"""What a run will do: its settings, checked against one another and worked out."""

import dataclasses
import math
import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from controllers.episodes import StoredEpisodes, load_episodes
from controllers.heuristics import ETD
from controllers.parts.seen_riders import Learned, joined
from controllers.parts.spec import AgentSpec
from controllers.policy_files import Policy, Weights
from evaluation.comparison import check_warmup, draw_episodes
from evaluation.entrants.held_out import first_unseen_s
from evaluation.entrants.names import baselines
from evaluation.entrants.windows import longest_window
from simulator.facts import check_facts_apply
from simulator.kernel.features import to_half
from simulator.mixes.mix import Mix, training_to_dict
from simulator.scenario import Scenario
from simulator.stepping.button_batch import new_batch
from simulator.tables.installation import install
from training.cluster.checks import check_machine
from training.planning import defaults
from training.planning.agent_setup import find_start, new_agent
from training.planning.offline import Offline, offline_settings
from training.planning.unseen import list_parts, stored_riders
from training.roles.reader import Reader
from training.roles.replay import ReplayShape
from training.roles.returns import Returns
from training.settings import PART_FLAGS, Collecting, Settings, Stop
from utils.errors import InputError, located, suggest
from utils.hyper_params import HyperParams
from utils.messages.notices import collected, notify
from utils.settings.flags import with_flags
from utils.settings.given import given_names
from utils.settings.seeds import Stream, generator

TEST_BUILDINGS = 3  # how many random buildings the final table has
_OUTSIDE_DECISIONS = 2048  # per iteration, when all come from outside simulators
_CALIBRATION_EPISODES = 16

Source = Scenario | Mix | StoredEpisodes


def load_source(settings: Settings) -> Source:
    """What the run is to learn from."""
    stored = settings.collecting.offline
    return settings.building.load_for_training() if stored is None else load_episodes(stored)


@dataclass(frozen=True)
class Plan:
    settings: Settings
    agent: AgentSpec  # with the building's size, and once calibrated the scale of its rewards
    # These two are the `whole` scenario, except that each gets its own part of a passenger list.
    training: Scenario | Mix
    evaluation: Scenario | Mix
    whole: Scenario | Mix
    schedule: Stop  # the run's first budget
    run_id: str | None
    first_weights: Weights | None = dataclasses.field(default=None, compare=False, repr=False)
    offline: Offline | None = None
    inherited: Learned = ()  # the riders that the policy of --init-from has learned from
    learned: Learned = ()  # those, and the run's own that a race could meet
    notices: tuple[str, ...] = ()  # that were given while the run was set up

    @classmethod
    def new(cls, settings: Settings, source: Source | None = None) -> "Plan":
        """Plan a new run, and fit the settings that were left at their defaults to the building."""
        with collected() as notices:
            plan = cls._new(settings, source or load_source(settings))
        parts = [part for part in Mix.of(plan.whole).parts if isinstance(part, Scenario)]
        return plan.with_notices([*notices, *(each for part in parts for each in part.remarks)])

    def with_notices(self, notices: Iterable[str]) -> "Plan":
        return dataclasses.replace(self, notices=tuple(dict.fromkeys((*self.notices, *notices))))

    @classmethod
    def _new(cls, settings: Settings, source: Source) -> "Plan":
        scenario: Scenario | Mix
        if isinstance(source, StoredEpisodes):
            scenario, stored = source.scenario, source
            settings = offline_settings(settings, stored)
        else:
            scenario, stored = source, None
        start = find_start(settings, scenario)
        inherited = start.learned if start else ()
        given = settings.given()
        _check_given_fit(settings, scenario)
        settings = defaults.with_its_agents_defaults(settings, scenario, start)
        if isinstance(scenario, Scenario) and scenario.trace and not stored:
            trace = dataclasses.replace(scenario.trace, keeps_time=scenario.has_timetable)
            scenario = dataclasses.replace(scenario, trace=trace)
            settings = _within_the_list(settings, list_parts(scenario, inherited)[0], given)
        hparams = _fitted_hparams(settings, scenario)
        if "batch_size" not in given:
            batch_size = defaults.shared_batch_size(hparams, settings.cluster.learners)
            hparams = dataclasses.replace(hparams, batch_size=batch_size)
        agent, weights = new_agent(settings, hparams, scenario, start)
        _warn_of_fixed_calls(scenario, agent)
        settings = defaults.with_room_for_replay(settings, agent.hparams)
        # The agent holds the user's own parts now, so the settings no longer name them.
        settings = with_flags(settings, dict.fromkeys(PART_FLAGS.values()))
        agent = agent.with_hparams(replay_megabytes=settings.learner.replay_megabytes)
        plan = cls.of(settings, scenario, agent, settings.stop, uuid.uuid4().hex, stored, inherited)
        if plan.offline:  # its default budget depends on how the episodes were divided
            _warn_of_unread_episodes(settings.stop, plan.offline)
            if _chosen_iterations(settings) is None:
                iterations = plan.offline.default_iterations(plan.samples_per_iteration)
                agent = agent.with_hparams(training_iterations=iterations)
        return dataclasses.replace(plan, agent=agent, first_weights=weights)

    @classmethod
    def of(
        cls,
        settings: Settings,
        scenario: Scenario | Mix,
        agent: AgentSpec,
        schedule: Stop,
        run_id: str | None,
        stored: StoredEpisodes | None = None,
        inherited: Learned = (),
    ) -> "Plan":
        """Plan a run whose settings are complete, such as one that is resumed.

        Raises `InputError` for settings that would stop the run later.
        """
        agent.hparams.check_fit(*defaults.largest(scenario))
        if settings.collecting.listen:
            _check_outside_simulators_fit(scenario)
        _check_batch_size(agent.hparams, settings.cluster.learners)
        _check_replay_size(agent, settings.collecting)
        training = evaluation = scenario
        own: Learned = ()
        if stored is not None:
            own = stored_riders(stored, inherited)
        elif isinstance(scenario, Scenario) and scenario.trace:
            training, evaluation, own = list_parts(scenario, inherited)
        plan = cls(settings, agent, training, evaluation, scenario, schedule, run_id)
        plan = dataclasses.replace(plan, inherited=inherited, learned=joined(inherited, own))
        if stored is not None:
            at_once, decisions = settings.collecting.evolvers, plan.decisions_per_request
            offline = Offline.of(stored, plan.replay_shape, plan.shards, decisions, at_once)
            plan = dataclasses.replace(plan, offline=offline)
        if settings.test_episodes:
            _check_final_race(plan)
        return plan

    def calibrated(self) -> "Plan":
        """A copy whose rewards are centred and scaled, by those that ETD earns on training riders
        or by the stored ones.

        This also compiles the kernel, so that workers find it cached and do not race to write it.
        """
        hparams, centre = self.hparams, self.hparams.reward_centre
        if self.offline:
            rewards, per_transition = self._stored_rewards(self.offline), 1.0
        else:
            rewards, per_transition = self._etds_rewards()
        mean = float(np.mean(rewards)) * per_transition
        size = abs(mean)
        if hparams.own_reward:  # a user's reward may have any sign, or a mean of zero
            size = float(np.sqrt(np.mean(np.square(rewards)) * per_transition))
        agent = self.agent.with_hparams(
            reward_scale=hparams.reward_scale or max(size, 1e-3),
            reward_centre=mean if centre is None else centre,
        )
        return dataclasses.replace(self, agent=agent)

    def _etds_rewards(self) -> tuple[Any, float]:
        """ETD's reward for each decision, and the mean number of decisions in a transition.

        A transition spans one rider, which under buttons takes several decisions.
        """
        rng = generator(Stream.TRAINING, self.hparams.seed)
        observer, riders = self.agent.observer(), self.hparams.episode_riders
        if isinstance(self.training, Mix):
            scenarios = [self.training.draw(rng) for _ in range(_CALIBRATION_EPISODES)]
        else:
            scenarios = [self.training]
        episodes = _CALIBRATION_EPISODES // len(scenarios)
        rewards = []
        for scenario in scenarios:
            windows = [scenario.source.window(rng, riders) for _ in range(episodes)]
            batch = new_batch(install(scenario), windows)
            # The result is not needed. This compiles the functions that make and store rows.
            to_half(np.empty(1, np.uint16), observer.rows(batch).view(np.int32)[0, :1])
            while batch.active.any():
                rewards.append(observer.step(batch, ETD().pick_batch(batch)) / observer.unit(batch))
        return rewards, len(rewards) / (len(scenarios) * riders)

    def _stored_rewards(self, offline: Offline) -> Any:
        """The rewards in the first chunk of the training episodes."""
        _, episodes = Reader(offline.stored, self.agent, offline.training).collect(None, 1)
        return np.concatenate([episode.rewards for episode in episodes])

    def policy(self, weights: Weights) -> Policy:
        trained_on, parts = training_to_dict(self.whole), self.agent.parts_table()
        return Policy(self.hparams, weights, trained_on, parts, self.stored_seed, self.learned)

    def first_policy(self) -> Policy:
        """The weights of --init-from, which have met none of this run's riders yet."""
        assert self.first_weights is not None
        policy = self.policy(self.first_weights)
        return dataclasses.replace(policy, stored_seed=None, learned=self.inherited)

    @property
    def stored_seed(self) -> int | None:
        """The seed of the race whose stored riders the run learns from. A passenger list has
        none."""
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
        """The shape of each shard of the buffer."""
        megabytes = self.hparams.replay_megabytes / self.shards
        return ReplayShape.within(megabytes, self.hparams.twins, self.agent.row_size)

    @property
    def sets_of_twins(self) -> int:
        """How many sets of twins each simulator plays at once."""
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
        stored = 2 * self.offline.stored.bytes if self.offline else 0  # reader and evaluator
        return (
            int(1e6 * (100 + self.hparams.replay_megabytes))
            + 2 * self.agent.row_size * rows
            + stored
        )

    def check_machine(self, runs: int = 1) -> None:
        """Raises `InputError` if there is no room for that many runs like this one at once."""
        check_machine(
            self.settings, self.bytes_in_flight + 1e6 * self.hparams.replay_megabytes, runs
        )


def _chosen_iterations(settings: Settings) -> int | None:
    """The number of iterations that the user asked for, by a flag or in `HyperParams`."""
    if settings.stop.stop_iters:
        return settings.stop.stop_iters
    return _given_in(settings.learner, "training_iterations")


def _given_in(hparams: HyperParams, name: str) -> int | None:
    """The value of a setting that is no flag, if the user gave one."""
    value: int = getattr(hparams, name)
    return value if name in given_names(hparams) or value != getattr(HyperParams, name) else None


def _check_given_fit(settings: Settings, scenario: Scenario | Mix) -> None:
    """Refuse a value that the run would have to replace."""
    hparams = settings.learner
    for name, size in zip(("num_floors", "num_elevators"), defaults.largest(scenario), strict=True):
        if not hparams.any_building and (given := _given_in(hparams, name)) not in (None, size):
            raise InputError(f"{name} is {given}, but {scenario.name} has {size}: leave it out")
    if settings.collecting.listen and settings.given().get("twins", 1) != 1:
        raise InputError("an outside building has no twin: with --listen, leave out --twins")


def _within_the_list(settings: Settings, training: Scenario, given: dict[str, Any]) -> Settings:
    """Shorten the episodes, if a longer one would take the riders away from their time of day."""
    wanted = settings.learner.episode_riders
    most = max(2, longest_window(training, wanted + 1) - 1)  # one more rider ends an episode
    if most < wanted and "episode_riders" in given:
        raise InputError(
            f"--episode-riders can be at most {most}: a longer episode would repeat the list's "
            "part for training, with its outages or homes at other times of day"
        )
    return with_flags(settings, {"episode_riders": most})


def _check_final_race(plan: Plan) -> None:
    settings = plan.settings
    for each in Mix.of(plan.whole).examples(TEST_BUILDINGS):
        for name in settings.baselines:
            if name not in baselines(each):
                hint = suggest(name, baselines(each))
                raise InputError(f"--baselines: {each.name} has no baseline {name!r}; {hint}")
        arrivals = draw_episodes(each, settings.test_episodes, 0)
        check_warmup(settings.building.warmup, arrivals, each.trace is not None)
        if each.trace and first_unseen_s(plan.learned, each) == math.inf:
            raise InputError(
                f"{each.trace.name}: no rider comes after those for training and evaluation, so "
                "none is left for the final race: give a longer list, or --test-episodes 0"
            )


def _fitted_hparams(settings: Settings, scenario: Scenario | Mix) -> HyperParams:
    """The learner's settings, with the building's size and the budget filled in."""
    hparams = settings.learner
    floors, cars = defaults.largest(scenario)
    iterations = _chosen_iterations(settings)
    if iterations is None:
        iterations = defaults.usual_iterations(hparams, scenario)
    return dataclasses.replace(
        hparams,
        num_floors=floors,
        num_elevators=cars,
        training_iterations=iterations,
        # An outside building has no twin.
        twins=1 if settings.collecting.listen else hparams.twins,
    )


def _check_outside_simulators_fit(scenario: Scenario | Mix) -> None:
    if isinstance(scenario, Mix):
        raise InputError("outside simulators play one building: give --listen one --scenario")
    with located("--listen"):
        check_facts_apply(scenario.building)


def _check_batch_size(hparams: HyperParams, learners: int) -> None:
    fitting = defaults.shared_batch_size(hparams, learners)
    if fitting != hparams.batch_size:
        raise InputError(
            f"{learners} learners cannot share a batch of {hparams.batch_size} equally, in "
            f"sets of {hparams.twins} twins: change --learners or, in a new run, a "
            f"--batch-size of {fitting} would do"
        )


def _check_replay_size(agent: AgentSpec, collecting: Collecting) -> None:
    hparams = agent.hparams
    least = defaults.least_replay_megabytes(hparams, collecting)
    if hparams.replay_megabytes < least:
        shape = ReplayShape.within(hparams.replay_megabytes, hparams.twins, agent.row_size)
        raise InputError(
            f"replay_megabytes = {hparams.replay_megabytes:g} holds "
            f"{shape.rows * shape.twins:,} decisions of this building, and must hold an "
            f"episode, twice min_replay_decisions, and a simulator's round in each of several "
            f"shards: {math.ceil(least)} would do"
        )


def _warn_of_unread_episodes(stop: Stop, offline: Offline) -> None:
    given, needed = stop.stop_iters, offline.iterations_to_read
    if given is not None and given < needed:
        notify(f"it takes {needed:,} iterations to read all the stored episodes, not {given:,}")


def _warn_of_fixed_calls(scenario: Scenario | Mix, agent: AgentSpec) -> None:
    buildings = [part.building for part in Mix.of(scenario).parts if isinstance(part, Scenario)]
    is_fixed = any(building.has_buttons and not building.reassign for building in buildings)
    if is_fixed and agent.network not in ("default", "any-building"):
        notify(
            "with reassign = false, training stores states but no choices, so only a network that "
            "values the plans after a choice can learn, as the default one does"
        )
