"""`learn.py` in one process. tests/ray/test_learn_on_ray.py has the real actors."""

import re
import shlex
import struct
import sys

import numpy as np
import openpyxl
import pytest
from tensorboardX.proto.event_pb2 import Event

from controllers.policy_files import Policy
from learn import main
from simulator.flags import ScenarioFlags
from simulator.scenario_files import load_scenario
from tests.support.helpers import ROOT, refusal, weights
from tests.support.manual import REFERENCE
from tests.support.runs import BRIEF_RACE, trained
from training.roles.evaluator import Evaluator
from training.roles.messages import Snapshot
from training.run_folder import open_run
from training.settings import Cluster, Settings
from training.setup.run_setup import RunSetup
from utils.hyper_params import HyperParams

LEARNER_FIGURES = """loss mean_q realised_return td_error gradient_norm action_gap etd_agreement
    training_reward cut_short_share"""


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch, quick):
    monkeypatch.chdir(tmp_path)


def tensorboard_scalars(folder):
    (path,) = folder.glob("events.out.tfevents.*")
    records, scalars = path.read_bytes(), {}
    while records:  # a length, its checksum, an event, and its checksum
        (length,) = struct.unpack("<Q", records[:8])
        for value in Event.FromString(records[12 : 12 + length]).summary.value:
            scalars.setdefault(value.tag, []).append(value.simple_value)
        records = records[16 + length :]
    return scalars


@pytest.mark.slow
def test_the_run_folder_and_what_is_printed(capsys):
    run = trained("run", "--stop-iters", 5, "--eval-every-iterations", 2, "--test-episodes", 2)
    files = {"config.json", "metrics.jsonl", "policy.npz", "summary.json", "learning_curve.png"}
    assert {path.name for path in run.path.iterdir()} >= files
    lines = run.metrics()
    assert [line["iteration"] for line in lines] == [0, 1, 2, 3, 4, 5]
    assert [line["timesteps"] for line in lines[1:]] == [1024, 1536, 2048, 2560, 3072]
    assert [line["weights_age"] for line in lines[1:]] == [0, 1, 1, 1, 1]
    scored = {line["iteration"]: line["evaluation"] for line in lines if "evaluation" in line}
    assert list(scored) == [score["version"] for score in scored.values()] == [0, 1, 2, 4, 5]
    assert run.config()["learner"]["training_iterations"] == 5
    assert {"learned", "etd", "tuned-etd"} <= set(run.summary()["test"]["controllers"])
    assert lines[-1]["roles"]["replay"]["episodes_in"] == 6
    assert sum(lines[-1]["roles"]["trainer"]["batch_time_s"]) == 5
    glossary = (REFERENCE / "metrics.md").read_text()
    names = [*lines[-1], *lines[-1]["evaluation"], *lines[-1]["roles"]["trainer"]]
    assert [name for name in names if f"`{name}`" not in glossary] == []
    learning, plumbing = map(tensorboard_scalars, (run.path, run.path / "plumbing"))
    for tag in LEARNER_FIGURES.split():
        assert learning[tag] == pytest.approx([line[tag] for line in lines[1:]])
    assert "roles/trainer/busy_s" in plumbing and not any("roles" in tag for tag in learning)
    printed = capsys.readouterr().out
    assert re.findall(r"evaluation of iteration (\d+)", printed) == ["0", "1", "2", "4", "5"]
    assert printed.count(" ETD") == 5 and "Saturated, and left out: random" in printed
    assert "iteration 5 | loss" in printed and "decisions/s" in printed and "\x1b" not in printed


@pytest.mark.slow
def test_the_same_seed_gives_the_same_policy_however_the_evaluations_fall():
    first = weights(trained("a", "--stop-iters", 3))
    assert weights(trained("b", "--stop-iters", 3, "--eval-every-iterations", 1)) == first
    assert weights(trained("c", "--stop-iters", 3, "--seed", 1)) != first


@pytest.mark.slow
def test_a_short_run_learns_to_beat_etd():
    flags = "--local-mode --stop-iters 12 --eval-every-iterations 0 --eval-episodes 8"
    assert main([*flags.split(), *BRIEF_RACE, "--run-dir", "run"]) == 0
    lines, test = open_run("run").metrics(), open_run("run").summary()["test"]["controllers"]
    assert lines[0]["evaluation"]["gain_over_etd"] < 0.05
    assert lines[-1]["evaluation"]["gain_over_etd"] > 0.1
    ours, etds = (test[name]["mean_time_to_destination_s"] for name in ("learned", "etd"))
    assert ours < 0.9 * etds


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "reason", "status"),
    [
        ("--stop-iters 0", "iterations", 0),
        ("--stop-timesteps 2000", "timesteps", 0),
        ("--stop-seconds 0.01 --double-dqn", "seconds", 0),
        ("--stop-reward -500 --as-test", "reward", 0),
        ("--stop-reward -1 --stop-iters 1 --as-test", "iterations", 1),
    ],
)
def test_each_way_to_stop(flags, reason, status):
    assert trained("run", *flags.split(), status=status).summary()["stopped_by"] == reason


@pytest.mark.slow
def test_training_on_a_trace_tests_on_its_last_part(tmp_path):
    rows = [f"{86_400 * (i // 100) + 4 * i},0,{1 + i % 5}" for i in range(200)]
    (tmp_path / "list.csv").write_text("\n".join(["time,from,to", *rows]))
    run = trained("run", "--trace", "list.csv", "--stop-iters", 2)
    (tmp_path / "list.csv").unlink()  # the run has its own copy
    assert main(["--resume", "run", "--stop-iters", "3", *BRIEF_RACE]) == 0
    test = run.summary()["test"]
    assert (test["episodes"], test["controllers"]["learned"]["delivered"]) == (1, 30)


@pytest.mark.slow
def test_a_loss_that_is_not_finite_stops_the_run_and_keeps_a_good_policy(capsys):
    flags = "--stop-iters 50 --learning-rate 10 --max-gradient-norm 1e9 --target-rate 1 --nn-sizes"
    run = trained("run", *flags.split(), 300, *[64] * 20, 4, status=1)
    assert "the loss is not finite" in capsys.readouterr().err
    assert all(np.isfinite(array).all() for array in weights(run).values())
    assert all(line.get("loss", 0) is not None for line in run.metrics())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--no-such-flag", "--no-such-flag"),
        ("--num-floors 9", "--num-floors"),
        ("--gamma high", "high"),
        ("--gamma 1.5", "gamma must be a number from 0 to 1"),
        ("--stop-iters -1", "--stop-iters must be"),
        ("--stop-seconds nan", "--stop-seconds must be"),
        ("--as-test", "needs --stop-reward"),
        ("--simulators -1", "--simulators must be"),
        ("--simulators 5000", "this run needs about"),
        ("--nn-sizes 10 4", "nn_sizes must start with 300"),
        ("--replay-megabytes 1", "replay_megabytes = 1 holds"),
        ("--scenario loby", "did you mean 'lobby'"),
        ("--trace absent.csv", "absent.csv: cannot be read"),
        ("--warmup 5000", "no rider arrives"),
        ("--simulators 0", "needs --listen"),
        ("--listen nowhere", "must be PORT or HOST:PORT"),
        ("--trainer-resources GPU", "must look like CPU=2"),
        ("--replay-resources big=1", "only a cluster has the resource 'big'"),
        ("--local-mode --inference central", "needs Ray"),
        ("--address local", "must be HOST:PORT or auto"),
        ("--resume absent", "config.json: cannot be read"),
    ],
)
def test_bad_input_exits_2_with_one_line_before_anything_starts(capsys, tmp_path, arguments, cause):
    assert cause in refusal(main, capsys, *arguments.split())
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("taken", ["run", "run/notes.txt"])
def test_an_existing_run_folder_is_never_overwritten(capsys, tmp_path, taken):
    (tmp_path / "run").mkdir()
    (tmp_path / "run/notes.txt").write_text("mine")
    assert "exists already" in refusal(main, capsys, "--run-dir", taken)
    assert [path.read_text() for path in (tmp_path / "run").iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("scenario", "learner", "iterations"),
    [
        ("lobby", HyperParams(), 360),
        ("crites-barto", HyperParams(), 600),
        ("tower", HyperParams(), 800),
        ("crites-barto-buttons", HyperParams(), 240),
        ("tower", HyperParams(training_iterations=7), 7),
    ],
)
def test_the_default_budget_grows_with_the_building(scenario, learner, iterations):
    settings = Settings(ScenarioFlags(scenario), learner=learner, cluster=Cluster(local_mode=True))
    assert RunSetup.new(settings).hparams.training_iterations == iterations


def tall(tmp_path, floors, cars):
    text = f"[building]\nfloors = {floors}\n[[cars]]\ncount = {cars}\nspeed_m_s = 6"
    (tmp_path / "tall.toml").write_text(text + "\n[[traffic]]\nriders_per_5min = 60")
    return "tall.toml"


@pytest.mark.parametrize(("floors", "cars"), [(40, 8), (100, 16), (250, 32)])
def test_the_default_buffer_fits_the_building(tmp_path, floors, cars):
    setup = RunSetup.new(Settings(ScenarioFlags(tall(tmp_path, floors, cars))))
    held = setup.replay_shape.rows * setup.replay_shape.twins
    assert held >= max(setup.decisions_per_request, 2 * setup.hparams.min_replay_decisions)


@pytest.mark.slow
def test_100_floors_train_by_default_and_too_small_a_buffer_is_told_what_would_do(tmp_path, capsys):
    flags = ["--scenario", tall(tmp_path, 100, 16)]
    assert "415 would do" in refusal(main, capsys, *flags, "--replay-megabytes", 200)
    short = "--local-mode --stop-iters 1 --eval-episodes 1 --eval-riders 100 --test-episodes 0"
    assert main([*flags, *short.split(), "--run-dir", "run"]) == 0
    assert open_run("run").summary()["iterations"] == 1


@pytest.mark.slow
def test_the_best_policy_is_kept_beside_the_last_also_across_a_resume():
    worsening = ["--init-from", "pretrained", "--learning-rate", 0.1, "--eval-every-iterations", 1]
    run = trained("run", *worsening, "--stop-iters", 4)
    assert main(["--resume", "run", "--stop-iters", "5"]) == 0
    scores = [line["evaluation"] for line in run.metrics()]
    best = max(scores, key=lambda score: score["mean_reward"])
    assert run.summary()["best_evaluation"] == best != scores[-1]
    spec = Policy.load(run.best_policy_path).spec
    snapshot = Snapshot(0, Policy.load(run.best_policy_path).weights)
    again = Evaluator(load_scenario("lobby"), spec, 2, 100).evaluate(snapshot)
    assert again.mean_reward == best["mean_reward"]


def test_a_missing_extra_gives_the_command_that_installs_it(tmp_path, monkeypatch, capsys):
    openpyxl.Workbook().save(tmp_path / "calls.xlsx")
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    line = refusal(main, capsys, "--trace", tmp_path / "calls.xlsx")
    assert shlex.split(line.split("`")[1]) == ["pip", "install", "-e", f"{ROOT.resolve()}[xlsx]"]
