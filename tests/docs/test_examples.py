"""The examples in the manual and in examples/ run."""

import ast
import json
import runpy
import sys
from dataclasses import replace
from types import SimpleNamespace

import gymnasium
import pytest

import compare
from controllers.dispatcher import Dispatcher
from controllers.parts.spec import AgentSpec
from evaluation.suite import race_task
from examples.agents.stops import time_and_stops
from simulator.evolver import Evolver, EvolverConfig
from simulator.facts import facts_of
from simulator.mixes.mix import load_part
from simulator.scenario_files import load_scenario
from simulator.tasks import TASKS
from tests.support.helpers import EXAMPLES, ROOT, run
from tests.support.manual import GUIDES, PAGES, blocks, example, public_names
from tests.support.runs import trained
from training.remote.server import Server
from training.remote.wire import TOKEN_VARIABLE
from training.roles.trainer import Trainer
from utils.hyper_params import HyperParams

pytestmark = pytest.mark.usefixtures("quick")
CONTROLLERS = GUIDES / "write-a-controller.md"


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def starting(language, *starts):
    """The blocks of the whole manual that start in one of these ways."""
    found = [text for page in PAGES for text in blocks(page, language) if text.startswith(starts)]
    assert found
    return found


def defined(name):
    exec(example(CONTROLLERS, name), scope := {})
    return scope[name]


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_the_python_examples_run(page):
    for code in blocks(page, "python"):
        exec(code, {})


def test_the_batched_controller_chooses_as_the_plain_one():
    race = compare.compare([defined("FewerStops"), defined("FewerStopsAtOnce"), "etd"], episodes=2)
    assert race.overall("FewerStops") == race.overall("FewerStopsAtOnce") != race.overall("etd")


def test_steady_moves_a_call_only_to_save_five_seconds():
    scenario = load_scenario("lunch", calls="buttons")
    config = EvolverConfig(None, 300, defined("Steady")(), scenario, seed=0)
    kept = moved = 0
    for call, state, car, _ in run(Evolver(config)):
        if call.car is not None:
            saving_s = state.marginal_cost[call.car] - state.marginal_cost.min()
            assert (car != call.car) == (saving_s > 5)
            kept, moved = kept + (0 < saving_s < 5), moved + (saving_s > 5)
    assert kept > 0 < moved


def test_two_below_parks_otherwise_than_etd():
    race = compare.compare(
        [defined("TwoBelow"), "etd"], load_scenario("lunch", demand=0.1), episodes=1
    )
    assert race.overall("TwoBelow") != race.overall("etd")


def test_the_guides_reward_is_that_of_the_example():
    exec(example(GUIDES / "own-agent.md", "time_and_stops"), scope := {})
    batch = SimpleNamespace(offers=lambda: {"marginal_cost": 7, "added_stops": 2})
    assert scope["time_and_stops"](batch) == time_and_stops(batch)


def test_rollout_delivers_everyone_and_sometimes_sees_further_than_etd():
    evolver = Evolver(EvolverConfig(None, 60, defined("Rollout")(), "lobby", seed=0))
    steps = run(evolver)
    assert evolver.stats().delivered == len(steps)
    assert any(state.marginal_cost[car] > state.marginal_cost.min() for _, state, car, _ in steps)


@pytest.mark.slow
def test_per_car_starts_as_etd_and_trains_and_races(tmp_path):
    (tmp_path / "mine.py").write_text(example(GUIDES / "own-agent.md", "PerCar"))
    lines = trained("mine", "--network", "mine.py:PerCar", "--stop-iters", 3).metrics()
    first, last = (lines[index]["evaluation"]["gain_over_etd"] for index in (0, -1))
    assert abs(first) < 0.01 and last != first
    assert compare.main(["mine", "etd", "--trust-code", "--episodes", "1"]) == 0


@pytest.mark.slow
@pytest.mark.parametrize("words", ["own_loop.py 1", "ppo.py lobby 1"])
def test_an_example_with_its_own_loop_trains_and_races(words, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", words.split())
    runpy.run_path(str(EXAMPLES / sys.argv[0]), run_name="__main__")
    printed = capsys.readouterr()
    assert "vs etd" in printed.out and printed.err == ""


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("[a-z]*.py")), ids=lambda path: path.name)
def test_an_example_uses_only_public_names(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and (ROOT / node.module.split(".")[0]).is_dir():
            assert {(node.module, name.name) for name in node.names} <= set(public_names())


@pytest.mark.parametrize("page", ["describe-a-building.md", "real-people.md"])
def test_each_scenario_of_a_guide_plays(page, tmp_path):
    scenarios = blocks(GUIDES / page, "toml")
    assert scenarios
    for text in scenarios:
        (tmp_path / "mine.toml").write_text(text)
        assert compare.compare(["etd"], "mine.toml", episodes=1).overall("etd").delivered > 0


def test_a_table_on_its_own_plays_as_part_of_lunch(tmp_path):
    for text in starting("toml", "[objective]", "[behaviour]"):
        (tmp_path / "mine.toml").write_text(f'extends = "lunch"\n{text}')
        assert compare.compare(["etd"], "mine.toml", episodes=1).overall("etd").delivered > 0


@pytest.mark.filterwarnings("ignore:.*spread at random")
def test_each_passenger_list_plays(tmp_path):
    for text in starting("csv", ""):
        (tmp_path / "calls.csv").write_text(text)
        scenario = load_scenario("lunch", trace="calls.csv")
        assert compare.compare(["etd"], scenario, episodes=1).overall("etd").delivered > 0


def test_the_facts_that_are_shown_get_a_car(tmp_path):
    for facts in map(json.loads, starting("json", '{"time_s"')):
        (tmp_path / "mine.toml").write_text('extends = "lunch"\n[[cars]]\ncount = 1')
        assert Dispatcher("etd", "mine.toml").pick(facts) == 0


def test_the_json_that_is_shown_has_the_keys_of_a_race(capsys):
    def is_within(shown, real):
        if not isinstance(shown, dict):
            return type(shown) is type(real)
        return all(is_within(value, real[key]) for key, value in shown.items())

    assert compare.main(["etd", "--episodes", "2", "--json"]) == 0
    real = json.loads(capsys.readouterr().out)
    assert all(is_within(json.loads(text), real) for text in starting("json", '{"controllers"'))


def test_the_example_of_random_buildings_loads(tmp_path):
    (tmp_path / "narrow.toml").write_text(blocks(GUIDES / "any-building.md", "toml")[0])
    assert load_part("narrow.toml", 1).ranges.span("cars") == (4, 4)


@pytest.mark.filterwarnings("ignore::utils.errors.InputWarning")
def test_the_example_criteria_run_on_the_example_office(tmp_path):
    (tmp_path / "brief.toml").write_text(blocks(GUIDES / "study-a-design.md", "toml")[1])
    office = ROOT / "examples/office.toml"
    assert blocks(GUIDES / "study-a-design.md", "toml")[0] in office.read_text()
    outcome = compare.study(["etd"], office, criteria=tmp_path / "brief.toml", episodes=1)
    assert set(outcome.to_dataframe()["test"]) == {"restaurant lunch", "the scenario's own traffic"}


# A block marked `py` is a fragment, which needs something of its reader's.


def test_the_resets_bring_the_riders_of_a_race():
    env, firsts = gymnasium.make("simulator.env:Hoistway-v0", scenario="lunch"), set()
    for line in "".join(starting("py", "env.reset")).splitlines():
        firsts.add(eval(line, {"env": env})[0].tobytes())
    assert len(firsts) == 1


def test_another_librarys_model_is_scored(monkeypatch):
    def predict(observations, action_masks, deterministic):
        assert len(observations) == len(action_masks)
        return action_masks.argmax(axis=1), None

    (code,) = blocks(GUIDES / "benchmark.md", "py")
    exec(code, scope := {"model": SimpleNamespace(predict=predict)})
    task = replace(TASKS["Drive-CritesBarto-v1"], episodes=2)
    monkeypatch.setitem(TASKS, task.id, task)
    assert race_task([scope["Mine"]], task.id).to_dict()["controllers"]["Mine"]["within_budget"]


@pytest.fixture
def decisions():
    steps = run(Evolver(EvolverConfig(None, 120, None, "lobby", seed=0)))
    return [(facts_of(state), car, 1.0) for _, state, car, _ in steps]


def test_what_a_recorder_stores_is_read(decisions, tmp_path):
    (tmp_path / "building.toml").write_text('extends = "lobby"')
    scope = {"my_episodes": [decisions]}
    for code in blocks(GUIDES / "stored-episodes.md", "py"):
        exec(code, scope)
    assert len(scope["data"]["rewards"]) >= len(decisions) - 1 > 0


def test_the_client_gets_a_car(decisions, monkeypatch):
    monkeypatch.delenv(TOKEN_VARIABLE, raising=False)
    agent = AgentSpec(HyperParams())
    with Server("0", load_scenario("lobby")) as server:
        server.serve(agent, print).snapshot = Trainer(agent).snapshot()
        scope = {"port": server.address[1], "facts": decisions[0][0], "extra_cost": 1}
        exec(*blocks(GUIDES / "outside-simulator.md", "py"), scope)
    assert scope["car"] in range(4)
