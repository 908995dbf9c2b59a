"""What a run will do: its settings, checked against one another and worked out."""

import copy
import dataclasses
import math
import uuid
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from controllers.catalogue.names import baselines
from controllers.episodes import StoredEpisodes, load_episodes
from controllers.heuristics import ETD
from controllers.observations import control_for
from controllers.parts.seen_riders import Learned, joined
from controllers.parts.spec import AgentSpec
from controllers.policy_files import Policy, Weights
from evaluation.comparison import check_warmup, draw_episodes
from evaluation.entrants.held_out import first_unseen_s
from simulator.batch import Batch
from simulator.facts import check_facts_apply
from simulator.kernel.decision import Control, Decision
from simulator.kernel.rows.floats import store_halves
from simulator.mixes.mix import Mix, scenario_of, training_to_dict
from simulator.parts.draws import calls_among
from simulator.scenario import Scenario
from simulator.stepping.own_riders import window_of_calls
from simulator.tables.installation import install
from simulator.tasks import find_task
from training.roles.reader import Reader
from training.roles.replay import ReplayShape
from training.roles.returns import Returns
from training.settings import PART_FLAGS, Collecting, Settings
from training.setup import budget, defaults
from training.setup.agent_setup import find_start, given_parts, is_on_policy, new_agent
from training.setup.offline import Offline, check_offline_flags
from training.setup.unseen import list_parts, stored_riders
from utils.errors import InputError, located, suggest
from utils.hyper_params import HyperParams
from utils.messages.notices import collected, notify
from utils.settings.flags import with_flags
from utils.settings.seeds import Stream, generator

TEST_BUILDINGS = 3  # how many random buildings the final table has
_OUTSIDE_DECISIONS = 2048  # per iteration, when all come from outside simulators

Source = Scenario | Mix | StoredEpisodes


def load_source(settings: Settings) -> Source:
    """What the run is to learn from."""
    stored, task = settings.collecting.offline, settings.learner.task
    if task is None:
        return settings.building.load_for_training() if stored is None else load_episodes(stored)
    source = find_task(task).training
    if stored is not None and (episodes := load_episodes(stored)).scenario != source:
        raise InputError(f"{stored}: is not of the scenario of --task {task}")
    return source if stored is None else episodes


class RunSetup:
    """It is made from settings that are complete, such as those of a run that is resumed. `new`
    completes them first. Both raise `InputError` for settings that would stop the run later."""

    def __init__(
        self,
        settings: Settings,
        source: Source,
        agent: AgentSpec,
        first_weights: Weights | None,
        inherited: Learned,
        inherited_riders: int | None,
    ) -> None:
        """`inherited` has the riders that the policy of --init-from has learned from, and
        `inherited_riders` is how many were simulated for it."""
        self.settings, self.first_weights, self.inherited = settings, first_weights, inherited
        self.agent = agent  # with the building's size, and once calibrated the scale of its rewards
        self.whole = whole = _scenario_of(source)
        # A run that is resumed replaces these three with its own.
        self.run_id: str | None = uuid.uuid4().hex
        self.schedule = settings.stop  # the run's first budget
        self.notices: Sequence[str] = ()  # that were given while the run was set up

        hparams, collecting = agent.hparams, settings.collecting
        hparams.check_fit(*defaults.largest(whole))
        if collecting.listen:
            _check_outside_simulators_fit(whole)
        _check_batch_size(hparams, settings.cluster.learners)
        _check_replay_size(agent, collecting)

        self.returns = Returns(hparams.gamma, hparams.return_steps, hparams.return_s)
        shard_megabytes = hparams.replay_megabytes / collecting.replay_shards
        self.replay_shape = ReplayShape.within(shard_megabytes, *defaults.replay_row(hparams))
        self.sets_of_twins = math.ceil(collecting.evolvers / hparams.twins)  # in each simulator
        self.decisions_per_request = self.sets_of_twins * hparams.twins * hparams.episode_riders
        requests = 1 if isinstance(source, StoredEpisodes) else collecting.simulators
        self.decisions_per_iteration = requests * self.decisions_per_request or _OUTSIDE_DECISIONS
        samples = hparams.samples_per_decision * self.decisions_per_iteration
        self.updates_per_iteration = max(1, round(samples / hparams.batch_size))
        self.samples_per_iteration = self.updates_per_iteration * hparams.batch_size

        stored = source if isinstance(source, StoredEpisodes) else None
        self.inherited_riders = inherited_riders
        self.riders_before = budget.riders_before(settings, inherited_riders, stored)
        # Simulators play ahead of the trainer, and further if they run freely.
        self.rounds_to_spare = collecting.simulators * (6 if collecting.asynchronous else 3)
        self.riders_left: int | None = None  # for its simulators, if it has a budget
        if hparams.task is not None:
            spare = self.rounds_to_spare * self.decisions_per_request
            left = budget.riders_left(hparams.task, self.riders_before, spare)
            self.riders_left = None if stored else left

        # Both are the whole scenario, except that each gets its own part of a passenger list.
        self.training = self.evaluation = whole
        self.offline: Offline | None = None
        own: Learned = ()
        if isinstance(source, StoredEpisodes):
            own = stored_riders(source, inherited)
            shape, decisions = self.replay_shape, self.decisions_per_request
            self.offline = Offline.of(source, collecting, shape, decisions)
        elif isinstance(whole, Scenario) and whole.trace:
            self.training, self.evaluation, own = list_parts(whole, inherited)
        self.learned = joined(inherited, own)  # the riders that no race of its policy may count
        if settings.test_episodes:
            _check_final_race(self)

    @classmethod
    def new(cls, settings: Settings, source: Source | None = None) -> "RunSetup":
        """Set up a new run, and fit the settings that were left alone to the building."""
        with collected() as notices:
            settings = budget.as_its_task_says(settings)
            setup = cls._new(settings, source or load_source(settings))
        parts = [part for part in Mix.of(setup.whole).parts if isinstance(part, Scenario)]
        setup.add_notices([*notices, *(each for part in parts for each in part.remarks)])
        return setup

    @classmethod
    def _new(cls, settings: Settings, source: Source) -> "RunSetup":
        if isinstance(source, StoredEpisodes):
            check_offline_flags(settings, source)
        scenario, given = _scenario_of(source), settings.given()
        start = find_start(settings, scenario)
        inherited = start.learned if start else ()
        parts = given_parts(settings)
        on_policy = is_on_policy(parts, start)
        settings = defaults.with_its_agents_defaults(settings, scenario, start, on_policy)
        if isinstance(source, Scenario) and source.trace:
            trace = dataclasses.replace(source.trace, keeps_time=source.has_timetable)
            scenario = source = dataclasses.replace(source, trace=trace)
            settings = defaults.within_the_list(settings, list_parts(source, inherited)[0], given)
        hparams = defaults.fitted_hparams(settings, scenario, given, on_policy)
        _check_kind_of_agent(hparams, settings.collecting, source)
        _check_no_sky_lobbies(hparams, scenario)
        agent, weights = new_agent(settings, parts, hparams, scenario, start)
        _warn_of_fixed_calls(scenario, agent)
        settings = defaults.with_room_for_replay(settings, agent.hparams, given)
        # The agent holds the user's own parts now, so the settings need not name them.
        settings = with_flags(settings, dict.fromkeys(PART_FLAGS.values()))
        agent = agent.with_hparams(replay_megabytes=settings.learner.replay_megabytes)
        setup = cls(
            settings, source, agent, weights, inherited, start.policy.riders if start else 0
        )
        if setup.offline:  # its default budget depends on how the episodes were divided
            setup.offline.warn_if_unread(settings.stop.stop_iters)
            if defaults.chosen_iterations(settings) is None:
                iterations = setup.offline.default_iterations(setup.samples_per_iteration)
                setup.agent = agent.with_hparams(training_iterations=iterations)
        return setup

    def add_notices(self, notices: Iterable[str]) -> None:
        self.notices = tuple(dict.fromkeys((*self.notices, *notices)))

    def calibrated(self) -> "RunSetup":
        """A copy whose rewards are centred and scaled, by those that ETD earns on training riders
        or by the stored ones.

        This also compiles the kernel, so that workers find it cached and do not race to write it.
        """
        hparams, centre = self.hparams, self.hparams.reward_centre
        if self.offline:
            reader = Reader(self.offline.stored, self.agent, self.offline.training)
            _, first_chunk = reader.collect(None, 1)
            rewards, per_transition = np.concatenate([each.rewards for each in first_chunk]), 1.0
        else:
            rewards, per_transition = self._etds_rewards()
        mean = float(np.mean(rewards)) * per_transition
        size = abs(mean)
        if hparams.own_reward:  # a user's reward may have any sign, or a mean of zero
            size = float(np.sqrt(np.mean(np.square(rewards)) * per_transition))
        if hparams.drives:  # its rewards are per second, and have the credits in them
            mean *= (1 - hparams.arrival_credit) * self._riders_per_s()
        calibrated = copy.copy(self)
        calibrated.agent = self.agent.with_hparams(
            reward_scale=hparams.reward_scale or max(size, 1e-3),
            reward_centre=mean if centre is None else centre,
        )
        return calibrated

    def _etds_rewards(self) -> tuple[Any, float]:
        """ETD's reward for each decision, and the mean number of decisions in a transition.

        A transition spans one rider, which under buttons takes several decisions.
        """
        rng = generator(Stream.TRAINING, self.hparams.seed)
        observer, riders = self.agent.observer(), self.hparams.episode_riders
        if isinstance(self.training, Mix):
            scenarios = [self.training.draw(rng) for _ in range(budget.CALIBRATION_EPISODES)]
        else:
            scenarios = [self.training]
        episodes = budget.CALIBRATION_EPISODES // len(scenarios)
        rewards, calls = [], 0
        for scenario in scenarios:
            windows = [window_of_calls(scenario.source, rng, riders) for _ in range(episodes)]
            # The results are not needed. This compiles what the simulators will call.
            batch = Batch(install(scenario), windows, control=control_for(self.hparams))
            rows, at = observer.rows(batch), np.flatnonzero(batch.samples()["is_due"])
            store_halves(np.empty(rows.shape, np.uint16), at, rows.view(np.int32), at)
            batch, calls = Batch(install(scenario), windows), calls + max(map(calls_among, windows))
            while batch.active.any():
                rewards.append(observer.step(batch, ETD().pick_batch(batch)) / observer.unit(batch))
        return rewards, len(rewards) / calls

    def _riders_per_s(self) -> float:
        rng, riders = generator(Stream.TRAINING, self.hparams.seed), self.hparams.episode_riders
        source = scenario_of(Mix.of(self.training).parts[0], rng).source
        windows = [source.window(rng, riders) for _ in range(budget.CALIBRATION_EPISODES)]
        return riders / max(1.0, float(np.mean([np.ptp(each["arrival_s"]) for each in windows])))

    def policy(self, weights: Weights, riders: int | None) -> Policy:
        # The seed of the race whose stored riders the run learns from. A passenger list has none.
        seed = self.offline.stored.seed if self.offline and not self.whole.trace else None
        trained_on, parts = training_to_dict(self.whole), self.agent.parts_table()
        return Policy(self.hparams, weights, trained_on, parts, seed, self.learned, riders)

    @property
    def hparams(self) -> HyperParams:
        return self.agent.hparams

    @property
    def bytes_in_flight(self) -> int:
        """Room for two iterations' episodes and three iterations' batches, and a checkpoint."""
        rows = 2 * self.decisions_per_iteration + 3 * 2 * self.samples_per_iteration
        stored = 2 * self.offline.stored.bytes if self.offline else 0  # reader and evaluator
        checkpoint = int(1e6 * (100 + self.hparams.replay_megabytes))
        return checkpoint + 2 * self.agent.row_size * rows + stored


def _scenario_of(source: Source) -> Scenario | Mix:
    return source.scenario if isinstance(source, StoredEpisodes) else source


def _check_kind_of_agent(hparams: HyperParams, collecting: Collecting, source: Source) -> None:
    if isinstance(source, StoredEpisodes) and (hparams.drives or source.control == "drive"):
        raise InputError(
            "--offline trains only agents that assign: read_transitions gives a driver's episodes "
            "to a learner of your own"
        )
    if hparams.history > 1 and (collecting.offline or collecting.listen):
        raise InputError("--history needs our own simulators: leave out --offline and --listen")
    if collecting.offline and hparams.is_raw:
        raise InputError(
            "--offline judges a policy by the cars' plans: leave out --observation raw"
        )
    if hparams.on_policy and collecting.replay_shards > max(1, collecting.simulators):
        raise InputError("PPO keeps one round of each simulator: use no more shards than those")
    if hparams.on_policy and (collecting.offline or collecting.listen):
        raise InputError("PPO learns from its own simulators' episodes: use --agent dqn")
    if hparams.drives and isinstance(source, Scenario):
        install(source).check_control(Control.DRIVE)
        if hparams.observation != "raw":
            raise InputError("a driver has no plans to see: leave out --observation")
        if hparams.twins != 1:
            raise InputError("a driver's decisions cannot be kept in step: leave out --twins")


def _check_final_race(setup: RunSetup) -> None:
    settings = setup.settings
    for each in Mix.of(setup.whole).examples(TEST_BUILDINGS):
        for name in settings.baselines:
            if name not in baselines(each):
                hint = suggest(name, baselines(each))
                raise InputError(f"--baselines: {each.name} has no baseline {name!r}; {hint}")
        arrivals = draw_episodes(each, settings.test_episodes, 0)
        check_warmup(settings.building.warmup, arrivals, each.trace is not None)
        if each.trace and first_unseen_s(setup.learned, each) == math.inf:
            raise InputError(
                f"{each.trace.name}: no rider comes after those for training and evaluation, so "
                "none is left for the final race: give a longer list, or --test-episodes 0"
            )


def _check_no_sky_lobbies(hparams: HyperParams, scenario: Scenario | Mix) -> None:
    """Its rows show one bank at a time, so one decision's value says nothing of the next one's."""
    for part in Mix.of(scenario).parts if hparams.any_building else ():
        if isinstance(part, Scenario) and part.building.sky_lobbies:
            raise InputError(
                f"{part.name} has sky_lobbies, where an agent for any building can race but not "
                "learn: train on it alone, with no --any-building and no start from general"
            )


def _check_outside_simulators_fit(scenario: Scenario | Mix) -> None:
    if isinstance(scenario, Mix):
        raise InputError("outside simulators play one building: give --listen one --scenario")
    with located("--listen"):
        check_facts_apply(scenario.building, scenario.cars)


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
        shape = ReplayShape.within(hparams.replay_megabytes, *defaults.replay_row(hparams))
        raise InputError(
            f"replay_megabytes = {hparams.replay_megabytes:g} holds "
            f"{shape.rows * shape.twins:,} decisions of this building, and must hold an "
            f"episode, twice min_replay_decisions, and a simulator's round in each of several "
            f"shards: {math.ceil(least)} would do"
        )


def _warn_of_fixed_calls(scenario: Scenario | Mix, agent: AgentSpec) -> None:
    buildings = [part.building for part in Mix.of(scenario).parts if isinstance(part, Scenario)]
    is_fixed = any(Decision.CALL in each.decisions and not each.reassign for each in buildings)
    values_plans = agent.network in ("default", "any-building") and not agent.hparams.on_policy
    if is_fixed and not (values_plans or agent.hparams.drives):
        notify(
            "with reassign = false, training stores states but no choices, so only a network that "
            "values the plans after a choice can learn, as the default one does under DQN"
        )
