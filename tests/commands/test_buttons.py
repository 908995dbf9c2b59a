"""The commands and the training roles, under up and down buttons."""

import dataclasses
import json

import numpy as np
import pytest

import compare
import learn
from controllers.agents import DQNPureJax
from controllers.catalogue.names import BUTTON_BASELINES
from controllers.heuristics import ETD
from controllers.observations import OwnReward
from controllers.policy_files import GENERAL
from controllers.protocol import BatchController
from controllers.rl import FV
from evaluation import comparison
from evaluation.sweep import sweep_demand
from examples.agents.stops import time_and_stops
from simulator.batch import Batch
from simulator.evolver import Evolver, EvolverConfig
from simulator.facts import facts_of
from simulator.mixes.mix import Mix
from simulator.mixes.random_buildings import RandomBuildings
from simulator.scenario_files import load_scenario
from simulator.tables.installation import install
from tests.support.helpers import ALL_OWN_PARTS, BANKS, refusal, run
from tests.support.manual import README, blocks
from tests.support.runs import trained
from training.roles.simulator import Simulator
from training.settings import Settings
from training.setup.agent_setup import find_start
from training.setup.run_setup import RunSetup
from utils.errors import InputError, InputWarning
from utils.hyper_params import HyperParams
from utils.settings.flags import with_flags

pytestmark = pytest.mark.usefixtures("quick")
BUTTONS = ["--calls", "buttons"]


def raced(capsys, *arguments):
    assert compare.main([*map(str, arguments), "--episodes", "1", "--json"]) == 0
    return json.loads(capsys.readouterr().out)["controllers"]


@pytest.mark.slow
def test_the_default_race_is_of_the_baselines_for_buttons(capsys):
    entries = raced(capsys, "--scenario", "crites-barto-buttons")
    assert tuple(entries) == BUTTON_BASELINES
    assert len({entry["mean_cost"] for entry in entries.values()}) == len(BUTTON_BASELINES)


def test_the_readmes_controller_runs_unchanged_on_a_passenger_list(tmp_path, capsys):
    (tmp_path / "mine.py").write_text(blocks(README, "python")[0])
    (tmp_path / "list.csv").write_text("time,origin,destination\n0,0,5\n1,0,2\n9,3,0\n")
    entries = raced(capsys, f"{tmp_path}/mine.py:Mine", "--trace", tmp_path / "list.csv", *BUTTONS)
    assert [entry["delivered"] for entry in entries.values()] == [3]


@pytest.mark.slow
def test_banks_and_the_sweep():
    short = dataclasses.replace(BANKS.traffic[0], duration_s=1200)
    scenario = dataclasses.replace(BANKS, traffic=(short,)).with_calls("buttons")
    sweep = sweep_demand(["huff", "etd"], scenario, demands=(1, 8), episodes=1)
    assert [sweep.saturates_at(name) for name in ("huff", "etd")] == [8, 8]


def test_what_cannot_work_says_so_at_once(capsys):
    assert "add --calls buttons" in refusal(compare.main, capsys, "huff")
    assert "destination calls" in refusal(learn.main, capsys, *BUTTONS, "--listen", "0")
    assert "one kind of call" in refusal(
        learn.main, capsys, "--scenario", "any", "--scenario", "crites-barto-buttons"
    )
    mixed = ["--scenario", "lunch", "--scenario", "crites-barto-buttons"]
    assert "one kind of call" in refusal(learn.main, capsys, *mixed)
    state = Evolver(EvolverConfig(scenario="crites-barto-buttons", seed=0)).state()
    with pytest.raises(InputError, match="destination calls"):
        facts_of(state)


@pytest.mark.parametrize("episodes", [1, 2])
def test_a_batched_controller_may_return_a_list_with_no_car_in_it(episodes):
    class Hesitant(BatchController):
        def pick_batch(self, batch):
            is_old = batch.time_s > batch.call()["arrival_s"]
            return np.where(is_old, ETD().pick_batch(batch), -1).tolist()

    scenario = BANKS.with_calls("buttons").scaled(0.1)
    race = comparison.compare([Hesitant, ETD], scenario, episodes=episodes)
    assert race.difference("Hesitant", "mean_wait_s", "ETD").mean > 0


def test_an_output_never_overwrites_a_file_that_the_scenario_extends(tmp_path, capsys):
    (base := tmp_path / "base.toml").write_text('extends = "lunch"')
    (tmp_path / "mine.toml").write_text('extends = "base.toml"')
    words = ["etd", "--scenario", str(tmp_path / "mine.toml"), "--csv", str(base)]
    assert "would overwrite it" in refusal(compare.main, capsys, *words)
    base.write_text("[building]\nflors = 5")
    assert "extends base.toml: [building]: unknown key" in refusal(compare.main, capsys, *words)


def test_a_reward_of_ones_own_is_not_charged_again_for_a_call_that_stays():
    scenario, reward = load_scenario("lunch", calls="buttons"), OwnReward(time_and_stops, "stops")
    batch = Batch(install(scenario), [scenario.source.window(np.random.default_rng(0), 20)])
    kinds = set()
    while batch.active[0]:
        own, holder = time_and_stops(batch)[0], batch.call()["car"][0]
        assert reward(batch)[0] == pytest.approx(own if holder < 0 else own - own[holder])
        kinds.add(bool(holder < 0))
        batch.assign(ETD().pick_batch(batch))
    assert kinds == {True, False}


@pytest.mark.slow
def test_a_loop_of_ones_own_keeps_the_known_reward():
    steps = run(Evolver(EvolverConfig(scenario="crites-barto-buttons", horizon=900, seed=0)))
    fvs = np.array([FV(state, call, 10) for call, state, _, _ in steps])
    _, _, cars, rewards = zip(*steps[:-1], strict=True)
    agent = DQNPureJax(HyperParams(nn_sizes=[8], num_floors=10))
    agent.TrainStep(fvs[:-1], cars, rewards, fvs[1:], agent.hparams.gamma)
    assert agent.weights()["known_weight"] == 1
    assert "calibration" in agent.weights()


def test_a_flat_network_is_warned_that_fixed_calls_store_no_choices():
    fixed = dataclasses.replace(BANKS.building, calls="buttons", reassign=False)
    with pytest.warns(InputWarning, match="stores states but no choices"):
        RunSetup.new(
            with_flags(Settings(), {"nn_sizes": [8]}), dataclasses.replace(BANKS, building=fixed)
        )


@pytest.mark.slow
def test_general_has_a_file_for_buttons_and_the_other_file_gets_a_warning():
    scenario = BANKS.with_calls("buttons").scaled(0.1)
    result = comparison.compare(["general", "pretrained"], scenario, episodes=1)
    assert set(result.policies.values()) == {"controllers/pretrained/general-buttons.npz"}
    with pytest.warns(InputWarning, match="trained with destination calls, not buttons"):
        comparison.compare([GENERAL], scenario, episodes=1)
    settings = with_flags(Settings(), {"init_from": "general"})
    start = find_start(settings, Mix((RandomBuildings(calls="buttons"),)))
    assert start.policy.scenario["mix"][0]["calls"] == "buttons"


@pytest.mark.parametrize("reassign", [True, False])
def test_twins_stay_in_step_and_their_rewards_are_about_a_riders_cost(reassign):
    lunch = load_scenario("lunch", calls="buttons")
    scenario = dataclasses.replace(
        lunch, building=dataclasses.replace(lunch.building, reassign=reassign)
    )
    setup = RunSetup.new(with_flags(Settings(), {"episode_riders": 200}), scenario).calibrated()
    costs = slice(scenario.num_cars, 2 * scenario.num_cars)  # in a row of FV
    simulator = Simulator(scenario, setup.agent, 2, 0)
    _, episodes = simulator.collect_with(lambda rows: -rows[:, costs], 0, 0)
    for episode in episodes:
        assert episode.rewards.shape == episode.actions.shape == (200, setup.hparams.twins)
        assert episode.rewards.mean() == pytest.approx(setup.hparams.reward_centre, rel=0.3)
        assert len(np.unique(episode.rewards.sum(axis=0))) > 1
        assert episode.fvs[..., costs].any() == reassign  # a fixed call is not offered again


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags",
    [ALL_OWN_PARTS, ["--scenario", "lobby", "--scenario", "interfloor"]],
    ids=["own parts", "mix"],
)
def test_other_agents_train_and_race(flags, tmp_path):
    race = ["--test-episodes", 1, "--baselines", "etd", "--demand", 0.2]
    run = trained(tmp_path, *BUTTONS, *flags, *race, "--stop-iters", 2)
    assert np.isfinite(run.metrics()[-1]["loss"]) and run.summary()["test"]
