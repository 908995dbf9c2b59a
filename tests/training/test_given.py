"""What the user gives a run is kept or refused, and its notices reach its files."""

import dataclasses
import json
import pickle
import shlex

import pytest

import learn
import tune
from controllers.policy_files import GENERAL, Policy
from simulator.flags import ScenarioFlags
from tests.support.helpers import FORMAT_2, refusal
from training.search.grid import set_up_trials
from training.search.ranking import summarise
from training.settings import Collecting, Settings
from training.setup.run_setup import RunSetup
from training.start.runs import open_folder
from utils.errors import InputError, InputWarning
from utils.hyper_params import HyperParams
from utils.settings.flags import parse_flags

BUTTONS, MIX = ScenarioFlags(calls="buttons"), ScenarioFlags(("lobby", "lunch"))


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def flags(words):
    return parse_flags(Settings, shlex.split(words))


@pytest.mark.parametrize("building", [BUTTONS, MIX])
def test_a_value_that_equals_the_class_default_is_kept(building):
    given = HyperParams(gamma=0.997, twins=8, training_iterations=360)
    for learner in (given, dataclasses.replace(given, seed=1), pickle.loads(pickle.dumps(given))):
        settings = Settings(building, learner=learner, collecting=Collecting(evolvers=64))
        setup = RunSetup.new(dataclasses.replace(settings, run_dir="elsewhere"))
        hparams = setup.hparams
        assert (hparams.gamma, hparams.twins, hparams.training_iterations) == (0.997, 8, 360)
        assert setup.settings.collecting.evolvers == 64


def test_only_what_is_left_out_takes_the_agents_default():
    learner = dataclasses.replace(HyperParams(twins=8), seed=1)
    setup = RunSetup.new(Settings(BUTTONS, learner=learner, eval_every_iterations=20))
    assert (setup.hparams.gamma, setup.hparams.twins) == (0.995, 8)
    assert setup.settings.eval_every_iterations == 20
    assert RunSetup.new(Settings(BUTTONS)).settings.eval_every_iterations == 60
    assert learner == HyperParams(seed=1) and "flags_given" not in dataclasses.asdict(learner)


@pytest.mark.parametrize("name", ["huff", "etdd", "mine.py:Mine"])
def test_only_a_baseline_of_the_scenario_can_be_chosen_for_the_final_race(name):
    with pytest.raises(InputError, match=f"--baselines: lobby has no baseline '{name}'"):
        RunSetup.new(Settings(baselines=("etd", name)))


def test_a_size_that_is_not_the_buildings_is_refused():
    with pytest.raises(InputError, match="num_floors is 6, but tower has"):
        RunSetup.new(Settings(ScenarioFlags("tower"), learner=HyperParams(num_floors=6)))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--nn-sizes 8 --hidden-size 32", "--hidden-size has no effect on a flat network"),
        ("--twins 1 --shared-error 0.5", "--shared-error has no effect without twins"),
        ("--listen 0 --twins 8", "leave out --twins"),
        ("--test-episodes 0 --warmup 60", "--warmup has no effect without a final race"),
        ("--test-episodes 0 --baselines etd", "--baselines has no effect without a final race"),
        ("--local-mode --placement SPREAD", "--placement has no effect with --local-mode"),
    ],
)
def test_a_setting_with_no_effect_is_refused(tmp_path, words, cause):
    with pytest.raises(InputError, match=cause), open_folder(flags(words)):
        pass
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--gamma 0.997 --vary gamma=0.9,0.99", "--gamma is given and varied too"),
        ("--vary test_episodes=1,2", "test_episodes has no effect"),
        ("--nn-sizes 8 --vary hidden_size=8,16", "--hidden-size has no effect"),
        ("--vary evolvers=7,8", "evolvers has no effect here: 7 and 8"),
        ("--vary calls=default,destination", "calls has no effect here"),
        ("--vary seed=0,0", "one value twice"),
    ],
)
def test_a_grid_that_varies_nothing_is_refused(capsys, tmp_path, words, cause):
    assert cause in refusal(tune.main, capsys, "--local-mode", *words.split())
    assert not list(tmp_path.iterdir())


def scored(reward, version=5):
    score = {"mean_reward": reward, "etd_mean_reward": -50, "gain_over_etd": 1 + reward / 50}
    return {"iterations": 5, "evaluation": score | {"version": version}, "notices": ["mind this"]}


@pytest.mark.parametrize(
    ("first_two", "others", "best"),
    [
        ([scored(-40), scored(-40)], (-45, -46), {"gamma": 0.9}),
        ([scored(-40), {"error": "the loss is not finite"}], (-45, -46), {"gamma": 0.95}),
        ([scored(-40), scored(-40, version=0)], (-45, -46), {"gamma": 0.95}),
        ([scored(-45), scored(-45)], (-45, -46), None),
    ],
)
def test_only_a_measured_lead_is_called_best(first_two, others, best):
    folder, trials = set_up_trials(flags("--local-mode"), ["gamma=0.9,0.95,0.99", "seed=0,1"], 1)
    results = first_two + [scored(reward) for reward in others for _ in range(2)]
    table = summarise(folder, trials, results, ["and this"])
    sweep = json.loads((folder / "sweep.json").read_text())
    assert sweep["best"] == best
    assert ("Best:" in repr(table)) == (best is not None)
    assert sweep["notices"][:2] == ["and this", "mind this"]


def test_a_policy_is_loaded_by_its_name_or_its_folder():
    for name, path in [("general", GENERAL), (FORMAT_2 / "list-run", "list-run/policy.npz")]:
        one, other = Policy.load(name), Policy.load(FORMAT_2 / path)
        assert one.hparams == other.hparams
        assert all((one.weights[key] == array).all() for key, array in other.weights.items())


@pytest.mark.slow
def test_a_run_with_no_race_keeps_its_notices_and_its_counts(tmp_path):
    rows = [f"08:{minute:02},0,{1 + minute % 5},4" for minute in range(0, 60, 5)]
    (tmp_path / "list.csv").write_text("\n".join(["time,from,to,people", *rows]))
    (tmp_path / "small.toml").write_text(
        'extends = "lobby"\n[[cars]]\ncapacity = 30\nrated_load_kg = 630'
    )
    words = """--scenario small.toml --trace list.csv --counts intervals --local-mode --run-dir run
        --stop-iters 1 --test-episodes 0 --evolvers 8 --episode-riders 16 --eval-episodes 1
        --min-replay-decisions 100 --replay-megabytes 1 --eval-riders 100"""
    with pytest.warns(InputWarning):
        run = learn.learn(flags(words))
    assert "test" not in run.summary()
    assert run.config()["building"]["counts"] == "intervals"
    with pytest.raises(InputError, match="--counts cannot change"):
        learn.learn(flags("--resume run --counts groups"))
    (tmp_path / "list.csv").unlink()
    learn.learn(flags("--resume run --counts intervals --stop-iters 2"))
    assert run.summary()["iterations"] == 2
    assert any("take 8 riders and not 30" in notice for notice in run.summary()["notices"])
