"""The benchmark: its tasks never change, and its score cannot be had cheaply."""

import csv
import hashlib
import json
from dataclasses import replace
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import compare
import learn
from benchmarks.quality.scoreboard_page import FIGURES, with_tables
from controllers.agents import DQNPureJax
from controllers.heuristics import ETD, TunedETD
from controllers.policy_files import PRETRAINED, Policy
from controllers.protocol import BatchController
from controllers.rl import RLAssigner
from evaluation.playing.episodes import play
from evaluation.suite import race_suite, race_task, scores
from simulator import multi_agent, scenario_files, tasks
from simulator.kernel.belief.dispatching import Dispatch, Rule
from simulator.statistics import measure
from simulator.tables.installation import install
from simulator.tasks import BUDGET_RIDERS, SUITES, TASKS
from tests.support.helpers import ROOT, refusal
from tests.support.runs import TINY_RUN, resumed, trained
from training.setup import budget
from utils.errors import InputError
from utils.settings.seeds import Stream, generator

pytestmark = pytest.mark.filterwarnings("ignore:.*was trained with other values")
# A change in any of these needs a new version of the task. For each: the start of its file's
# digest, its test riders, and tuned ETD's mean cost in its first and its last episode.
PINNED = {
    "Assign-Lunch-v1": ("86f0319f185a", 65159, 58.224426, 54.577066),
    "Assign-Raw-v1": ("b69ed07a5992", 75101, 61.762804, 60.642046),
    "Buttons-Lunch-v1": ("96f9b11a96d2", 64395, 59.327313, 57.336252),
    "People-Lunch-v1": ("7c76397a1f69", 66212, 52.066739, 49.953827),
    "Drive-CritesBarto-v1": ("0416e0f9baf2", 39814, 37.669177, 37.050824),
    "Drive-Lunch-v1": ("d42d02fcc4bd", 63952, 59.085623, 56.67125),
    "AnyBuilding-v1": ("840e9a5f59b6", 135934, 120.035499, 72.629308),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def briefly(monkeypatch):
    """The tasks with two episodes each."""
    short = tuple(replace(task, episodes=2) for task in SUITES["v1"])
    monkeypatch.setitem(SUITES, "v1", short)
    for task in short:
        monkeypatch.setitem(TASKS, task.id, task)


def pins(task):
    riders = [task.test_riders(building) for building in range(len(task.tests))]
    costs = []
    for place in (0, -1):
        test, arrivals = task.tests[place], riders[place][place]
        (episode,) = play(
            "", lambda t=test: TunedETD(**t.weights), install(test.scenario), [arrivals]
        )
        costs.append(round(measure(episode).mean_cost, 6))
    digest = hashlib.sha256(task.path.read_bytes()).hexdigest()[:12]
    return digest, sum(len(each) for own in riders for each in own), *costs


@pytest.mark.parametrize("task", TASKS)
def test_a_task_behaves_as_it_always_has(task):
    assert pins(TASKS[task]) == PINNED[task]


def test_a_task_does_not_follow_the_shipped_scenarios_or_weights(monkeypatch, tmp_path):
    monkeypatch.setattr(scenario_files, "SHIPPED", tmp_path)
    monkeypatch.setattr("controllers.catalogue.tuning.SHIPPED", tmp_path / "gone.json")
    tasks._contents.cache_clear()
    assert pins(TASKS["Assign-Lunch-v1"]) == PINNED["Assign-Lunch-v1"]
    for (
        task
    ) in TASKS.values():  # a key that a later version adds has a default that changes nothing
        for test, stored in zip(
            task.tests, json.loads(task.path.read_text())["tests"], strict=True
        ):
            assert stored["scenario"]["cars"][0].keys() >= {"jerk_m_s3", "dwell_s", "reopenings"}
            assert stored["tuned_etd"] == vars(TunedETD(**test.weights))


class Both(BatchController):
    """It assigns to the least busy car, and drives by the collective rule."""

    def pick_batch(self, batch):
        busy = np.where(batch.eligible, batch.assigned, 10**6).argmin(axis=1)
        return np.where(batch.holder >= 0, batch.holder, busy)

    def drive_batch(self, batch):
        return batch.usual_choices()


class Idle:
    def drive_batch(self, batch):
        return np.where(batch.moves[:, 4], 4, batch.moves.argmax(axis=1))


class Peeking:
    def __init__(self, peek):
        self.peek = peek

    def pick(self, state, rider):
        self.peek(state)
        return int(state.eligible.argmax())


@pytest.mark.slow
def test_the_suite_scores_whoever_plays_all_its_tasks_and_no_one_else(briefly, capsys):
    Path("mine.py").write_text("from controllers.heuristics import ETD\nclass Mine(ETD): ...\n")
    assert compare.main(["etd", "tuned-etd", "mine.py:Mine", "--suite", "v1", "--json"]) == 0
    document = json.loads(capsys.readouterr().out)
    assert list(document["tasks"]) == list(TASKS) and len(TASKS) == 7
    each = [race["controllers"]["etd"] for race in document["tasks"].values()]
    assert document["scores"] == {
        "etd": pytest.approx(np.mean([entry["score"] for entry in each])),
        "tuned-etd": 0,
        "mine.py:Mine": None,
    }
    assert [entry["exempt"] for entry in each] == [t.observation == "raw" for t in TASKS.values()]
    unplayed = [task for task, race in document["tasks"].items() if race["not_played"]]
    assert unplayed == ["Assign-Raw-v1", "Drive-CritesBarto-v1", "Drive-Lunch-v1"]

    def saved(race, figure):
        ours, theirs = (np.array(race["controllers"][n][figure]) for n in ("etd", "tuned-etd"))
        return np.mean(100 * (1 - ours / theirs))

    assert each[0]["score"] == pytest.approx(
        saved(document["tasks"]["Assign-Lunch-v1"], "mean_cost")
    )
    many = document["tasks"]["AnyBuilding-v1"]
    assert each[-1]["score"] == pytest.approx(saved(many, "mean_cost_by_building"))
    assert each[-1]["mean_cost"] == pytest.approx(np.mean(each[-1]["mean_cost_by_building"]))
    assert len(each[-1]["mean_cost_by_building"]) == 30


@pytest.mark.slow
def test_a_controller_that_can_both_assign_and_drive_has_an_overall_score(briefly):
    result = race_suite([Both, "collective"])
    assert -100 <= result.score("Both").mean < 0 and result.score("collective") is None
    assert "not played" in repr(result) and "†" in repr(result)


def test_no_score_is_below_minus_a_hundred(briefly):
    assert race_task(["nearest"], "Assign-Lunch-v1").score("nearest").mean == -100
    assert race_task([Idle], "Drive-Lunch-v1").score("Idle").mean == -100


@pytest.mark.parametrize(
    "peek",
    [
        lambda state: state.marginal_cost,
        lambda state: state.pickup_s,
        lambda state: state.cars[0].stops,
        lambda state: state.as_batch().features(),
        lambda state: state.as_batch().relative_features(),
        lambda state: state.as_batch().usual_choices(),
        lambda state: state.as_batch().snapshot().step([0]),
        lambda state: state.as_batch().snapshot().totals(),
        lambda state: state.as_batch().snapshot().follow(Rule.of(Dispatch.ETD), 0, 1),
        lambda state: state.imagine(TASKS["Assign-Raw-v1"].training, 0),
        lambda state: replace(state, rider=state.rider._replace(origin=1, destination=2)).pickup_s,
    ],
)
def test_on_a_raw_task_it_is_an_error_to_read_a_plan_or_an_offer(briefly, peek):
    with pytest.raises(InputError, match="cannot play Assign-Raw-v1: a task with raw obs"):
        race_task([Peeking(peek)], "Assign-Raw-v1")
    env = gymnasium.make("simulator.env:Hoistway/Assign-Raw-v1")
    env.reset(seed=0)
    with pytest.raises(InputError, match="raw observations"):
        peek(env.unwrapped.state())


@pytest.mark.parametrize(
    ("entrant", "task", "why"),
    [
        (ETD, "Assign-Raw-v1", "raw observations"),
        ("general", "Assign-Raw-v1", "it reads plans"),
        (ETD, "Drive-Lunch-v1", "no method drive"),
        ("general", "Drive-Lunch-v1", "trained to assign"),
        (Idle, "Buttons-Lunch-v1", "no method pick"),
        ("etdd", "Assign-Lunch-v1", "did you mean 'etd'"),
    ],
)
def test_only_the_baselines_are_exempt_from_what_a_task_allows(briefly, entrant, task, why):
    with pytest.raises(InputError, match=why):
        race_task([entrant], task)


def test_a_runs_own_features_see_no_plan_on_a_raw_task(capsys):
    Path("peek.py").write_text("def costs(batch):\n    return batch.offers()['added_stops']\n")
    flags = ["--task", "Assign-Raw-v1", "--features", "peek.py:costs", "--local-mode"]
    assert learn.main(flags) != 0
    assert "does not allow reading a plan" in capsys.readouterr().err


@pytest.mark.slow
def test_the_budget_counts_twins_and_a_starting_policy_and_ends_a_run(monkeypatch, capsys):
    monkeypatch.setattr(budget, "BUDGET_RIDERS", 12_000)
    run = trained("first", "--task", "Assign-Lunch-v1", "--stop-iters", 3)
    first, calibration = Policy.load("first").riders, 16 * 64
    assert first - calibration >= run.summary()["timesteps"] >= 3 * 8 * 64
    assert Policy.load(run.best_policy_path).riders > run.metrics()[1]["riders"] + calibration

    second = trained("second", "--task", "Assign-Lunch-v1", "--init-from", "first")
    riders = Policy.load("second").riders
    assert second.summary()["stopped_by"] == "budget" and 10_500 < riders <= 12_000
    assert riders >= first + calibration + second.summary()["timesteps"]
    resumed(second, "--stop-iters", 1000)
    assert Policy.load("second").riders == riders
    capsys.readouterr()
    again = [*TINY_RUN, "--task", "Assign-Lunch-v1", "--init-from"]
    assert "has a budget of 12,000" in refusal(learn.main, capsys, *again, "second")
    assert "not known how many" in refusal(learn.main, capsys, *again, "pretrained")


@pytest.mark.slow
def test_the_budget_counts_stored_episodes(capsys):
    compare.compare(["etd"], "lunch", episodes=3, epsilon=0.1, record="etd.npz")
    flags = ["--task", "Assign-Lunch-v1", "--local-mode", "--test-episodes", 0, "--stop-iters", 1]
    flags += ["--min-replay-decisions", 100, "--offline"]
    assert learn.main([*map(str, flags), "etd.npz", "--run-dir", "run"]) == 0
    assert Policy.load("run").riders == len(np.load("etd.npz")["riders"])
    compare.compare(["general"], "lunch", episodes=3, record="general.npz")
    compare.compare(["etd"], "up-peak", episodes=3, record="other.npz")
    capsys.readouterr()
    assert "not known how many" in refusal(learn.main, capsys, *flags, "general.npz")
    assert "not of the scenario" in refusal(learn.main, capsys, *flags, "other.npz")


def test_the_budget_counts_imagined_riders_and_those_that_a_controller_declares(
    briefly, monkeypatch
):
    class Dreamer(ETD):
        training_riders = np.int64(1000)

        def pick(self, state, rider):
            if state.time_s < 60:
                future = state.imagine(TASKS["Assign-Lunch-v1"].training, 0)
                for _ in range(10):
                    future.step()
            return int(state.marginal_cost.argmin())

    result = race_task([Dreamer], "Assign-Lunch-v1")
    dreams = sum(
        (each.riders["arrival_s"] < 60).sum() for each in result.races[0].episodes["Dreamer"]
    )
    assert result.standings["Dreamer"].riders == 1000 + 10 * dreams > 1000
    monkeypatch.setattr(scores, "BUDGET_RIDERS", 1001)
    assert scores.SuiteResult("v1", ["Dreamer"], {"one": result}).score("Dreamer") is None
    assert "Dreamer *" in repr(result)


def test_a_set_plays_each_task_with_the_runs_that_were_trained_for_it(briefly):
    for name, task in (
        ("a", "Assign-Lunch-v1"),
        ("b", "Assign-Lunch-v1"),
        ("c", "People-Lunch-v1"),
    ):
        policy = Policy.load(PRETRAINED / "lunch.npz")
        replace(
            policy, hparams=replace(policy.hparams, task=task, seed=ord(name)), riders=ord(name)
        ).save(f"{name}.npz")
    result = race_task(["mine=?.npz"], "Assign-Lunch-v1")
    entry = result.to_dict()["controllers"]["mine"]
    assert (entry["runs"], entry["riders_simulated"]) == (["a.npz", "b.npz"], ord("b"))
    assert entry["run_scores"] == [entry["score"]] * 2 and entry["within_budget"]
    with pytest.raises(InputError, match="none of its runs"):
        race_task(["mine=?.npz"], "Buttons-Lunch-v1")
    Policy.load("a.npz").save("b.npz")
    with pytest.raises(InputError, match="have one seed"):
        race_task(["mine=?.npz"], "Assign-Lunch-v1")
    Policy.load(PRETRAINED / "lunch-driver.npz").save("b.npz")
    with pytest.raises(InputError, match="the algorithms dqn and ppo"):
        race_suite(["mine=?.npz"])


def test_a_policy_that_is_wrapped_in_code_does_not_pass_for_untrained(briefly):
    agent = DQNPureJax.from_policy(Policy.load(PRETRAINED / "lunch.npz"))
    result = race_task(
        {"wrapped": RLAssigner(agent.hparams, agent), "rule": ETD}, "Assign-Lunch-v1"
    )
    assert [result.standings[name].riders for name in ("wrapped", "rule")] == [None, 0]
    assert result.notices == ["rule states no training_riders, so it counts as having met no one"]


def test_no_seed_reaches_the_test_riders(briefly, capsys):
    assert compare.main(["etd", "--task", "Assign-Lunch-v1", "--riders-csv", "riders.csv"]) == 0
    first_s = float(next(csv.DictReader(Path("riders.csv").read_text().splitlines()))["arrival_s"])
    task = TASKS["Assign-Lunch-v1"]
    assert first_s == task.test_riders(0)[0]["arrival_s"][0]
    users = [path for path in ROOT.glob("[!.t]*/**/*.py") if "Stream.BENCHMARK" in path.read_text()]
    users += [path for path in ROOT.glob("training/**/*.py") if "test_riders" in path.read_text()]
    assert {path.parent.name for path in users} == {"tasks", "shipping"}

    # This seed spells out the stream of the first test episode.
    spelt = sum(word << 32 * i for i, word in enumerate([1, 0, 0, 0, Stream.BENCHMARK, 0, 1]))
    assert np.random.default_rng(spelt).random() == generator(Stream.BENCHMARK, 1, 0, 1).random()
    name = "simulator.env:Hoistway/Assign-Lunch-v1"
    for env in (gymnasium.make(name), gymnasium.make_vec(name), multi_agent.env()):
        with pytest.raises(InputError, match="the seed must be"):
            env.reset(seed=spelt)


@pytest.mark.parametrize(
    ("main", "flags", "message"),
    [
        (compare.main, "etd --task Assign-Lunch-v1 --record e.npz", "leave out --record"),
        (compare.main, "etd --suite v1 --seed 0", "leave out --seed"),
        (compare.main, "etd --task Assign-Lunch-v1 --scenario lobby", "leave out --scenario"),
        (compare.main, "etd --task Assign-Lunch-v1 --suite v1", "leave out --suite"),
        (compare.main, "etd --task Assign-Lunch", "did you mean 'Assign-Lunch-v1'"),
        (compare.main, "etd --suite v2", "no suite 'v2'"),
        (compare.main, "nothing --suite v1", "no controller 'nothing'"),
        (learn.main, "--task Drive-Lunch-v1 --control assign", "leave out --control"),
        (learn.main, "--task Assign-Raw-v1 --observation plans", "leave out --observation"),
        (learn.main, "--task Assign-Lunch-v1 --demand 2", "leave out --demand"),
        (learn.main, "--task Assign-Lunch-v1 --listen 0", "leave out --listen"),
        (learn.main, "--task Assign-Lunch-v1 --evolvers 9000", f"budget of {BUDGET_RIDERS:,}"),
    ],
)
def test_what_a_task_fixes_cannot_be_given(main, flags, message, capsys):
    assert message in refusal(main, capsys, *flags.split())


@pytest.mark.slow
@pytest.mark.parametrize("task", [task for task in TASKS if task != "Assign-Lunch-v1"])
def test_each_task_is_trained_on_and_its_run_plays_it(briefly, task):
    trained("run", "--task", task, "--stop-iters", 1, "--min-replay-decisions", 100)
    entry = race_task(["run"], task).to_dict()["controllers"]["run"]
    assert entry["within_budget"] and not entry["exempt"] and -100 <= entry["score"] < 5


class Watcher(BatchController):
    seen = None

    def pick_batch(self, batch):
        Watcher.seen = batch.observation().shape[1:]
        return Both().pick_batch(batch)

    def drive_batch(self, batch):
        Watcher.seen = batch.observation().shape[1:]
        return batch.usual_choices()


@pytest.mark.parametrize("task", TASKS)
def test_each_task_is_a_gymnasium_id_whose_observation_a_racing_controller_gets(briefly, task):
    name = f"simulator.env:Hoistway/{task}"
    env, many = gymnasium.make(name), gymnasium.make_vec(name, 3, max_episode_steps=20)
    check_env(env.unwrapped)
    rows, info = many.reset(seed=4)
    assert np.array_equal(rows[1], env.reset(seed=5)[0])
    ends = 0
    for _ in range(45):
        rows, _, _, truncated, info = many.step(info["action_mask"].argmax(axis=1))
        assert many.observation_space.contains(rows) and not info["masked_action"].any()
        ends += truncated.sum()
    assert ends == 6
    race_task([Watcher], task)
    assert Watcher.seen == env.observation_space.shape
    with pytest.raises(InputError, match="fixes its demand"):
        gymnasium.make(name, demand=2)


def test_a_car_that_a_random_building_lacks_is_masked():
    env = gymnasium.make("simulator.env:Hoistway/AnyBuilding-v1")
    cars = set()
    for seed in range(6):
        mask = env.reset(seed=seed)[1]["action_mask"]
        cars.add(count := len(env.unwrapped.state().cars))
        assert len(mask) == 8 and not mask[count:].any()
        assert env.step(7)[4]["masked_action"] == (not mask[7])
    assert len(cars) > 1


def test_pettingzoo_takes_the_tasks_that_drive():
    assert len(multi_agent.env(task="Drive-Lunch-v1").possible_agents) == 6
    with pytest.raises(InputError, match="one that drives"):
        multi_agent.env(task="Assign-Lunch-v1")


def test_the_scoreboard_shows_its_figures():
    page, figures = (ROOT / "docs/results" / name for name in ("scoreboard.md", FIGURES))
    assert with_tables(page.read_text(), json.loads(figures.read_text())) == page.read_text()
