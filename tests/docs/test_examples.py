"""The examples in the manual and in examples/ run."""

import ast
import re
import runpy
import shlex
import shutil
import sys

import pytest

import compare
from simulator.evolver import Evolver, EvolverConfig
from simulator.mixes.mix import load_part
from simulator.scenario_files import load_scenario
from tests.support.helpers import EXAMPLES, ROOT, run
from tests.support.manual import GUIDES, PAGES, README, blocks, example, public_names
from tests.support.runs import trained

pytestmark = pytest.mark.usefixtures("quick")
CONTROLLERS = GUIDES / "write-a-controller.md"


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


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


def test_each_scenario_of_the_guide_plays(tmp_path):
    scenarios = blocks(GUIDES / "describe-a-building.md", "toml")
    assert scenarios
    for text in scenarios:
        (tmp_path / "mine.toml").write_text(text)
        assert compare.compare(["etd"], "mine.toml", episodes=1).overall("etd").delivered > 0


def test_the_example_of_random_buildings_loads(tmp_path):
    (tmp_path / "narrow.toml").write_text(blocks(GUIDES / "any-building.md", "toml")[0])
    assert load_part("narrow.toml", 1).ranges.span("cars") == (4, 4)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*trips between floors are drawn")
def test_the_readmes_comparisons_run(tmp_path, capsys):
    shutil.copytree(ROOT / "examples", "examples")
    (tmp_path / "mine.py").write_text(blocks(README, "python")[0])
    (tmp_path / "calls.csv").write_text(blocks(GUIDES / "passenger-list.md", "csv")[0])
    commands = re.findall(r"^python compare\.py(.*)$", README.read_text(), re.MULTILINE)
    assert len(commands) >= 3
    for arguments in commands:
        assert compare.main([*shlex.split(arguments, comments=True), "--episodes", "2"]) == 0
        assert ("The search" if "--size" in arguments else "reference") in capsys.readouterr().out


@pytest.mark.filterwarnings("ignore::utils.errors.InputWarning")
def test_the_example_criteria_run_on_the_example_office(tmp_path):
    (tmp_path / "brief.toml").write_text(blocks(GUIDES / "study-a-design.md", "toml")[1])
    office = ROOT / "examples/office.toml"
    assert blocks(GUIDES / "study-a-design.md", "toml")[0] in office.read_text()
    outcome = compare.study(["etd"], office, criteria=tmp_path / "brief.toml", episodes=1)
    assert set(outcome.to_dataframe()["test"]) == {"restaurant lunch", "the scenario's own traffic"}
