"""Whatever state a run's folder is in, resuming loses no more than the work since a checkpoint."""

import json
import shutil

import numpy as np
import pytest

from learn import main
from tests.support.helpers import overridden, refusal, weights
from tests.support.runs import TINY_RUN
from training.run_folder import open_run

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("always::utils.errors.InputWarning"),
]
FLAGS = [*TINY_RUN, "--local-mode", "--stop-iters", "4", "--checkpoint-every-s", "0"]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    path = tmp_path_factory.mktemp("finished")
    assert main([*FLAGS, "--run-dir", str(path)]) == 0
    return open_run(path)


@pytest.fixture
def run(finished, tmp_path, capsys):
    capsys.readouterr()
    return open_run(shutil.copytree(finished.path, tmp_path / "run"))


def checkpoint(run, iteration):
    return run.path / f"checkpoint-{iteration:09}.npz"


def resume(run, *flags):
    assert main(["--resume", str(run.path), *map(str, flags)]) == 0
    return [line["iteration"] for line in run.metrics()]


def refused_unchanged(run, capsys, *flags):
    def contents():
        return {p: p.read_bytes() for p in run.path.rglob("[!.]*") if p.is_file()}

    before = contents()
    line = refusal(main, capsys, "--resume", run.path, *flags)
    assert contents() == before
    return line


def edit_config(run, change):
    config = run.config()
    change(config)
    run.config_path.write_text(json.dumps(config))


def test_a_finished_run_without_checkpoints_is_refused(run, capsys):
    for path in run.path.glob("checkpoint-*"):
        path.unlink()
    assert "has no checkpoint left" in refused_unchanged(run, capsys)
    (run.path / "summary.json").unlink()
    assert "has no checkpoint left" in refused_unchanged(run, capsys, "--stop-iters", 9)


@pytest.mark.parametrize(
    "name", ["checkpoint-best.npz", "checkpoint-9.npz", "checkpoint-000000004 (copy).npz"]
)
def test_a_users_copy_of_a_checkpoint_is_left_alone_and_never_used(run, name):
    copy = shutil.copy(checkpoint(run, 3), run.path / name)
    content = copy.read_bytes()
    resume(run, "--stop-iters", 6)
    earlier = run.metrics()
    assert resume(run, "--stop-iters", 7) == list(range(8))
    assert run.metrics()[:7] == earlier
    assert copy.read_bytes() == content


def test_a_renumbered_checkpoint_and_another_runs_are_passed_over(run, tmp_path, capsys):
    other = tmp_path / "other"
    assert main(overridden(*FLAGS, "--stop-iters", 8, "--seed", 1, "--run-dir", other)) == 0
    strangers = [
        shutil.copy(checkpoint(run, 3), checkpoint(run, 99)),
        shutil.copy(checkpoint(open_run(other), 8), checkpoint(run, 8)),
    ]
    earlier = run.metrics()
    assert resume(run, "--stop-iters", 5) == list(range(6))
    assert run.metrics()[:5] == earlier
    assert capsys.readouterr().err.count("was not saved by this run") == 2
    assert all(path.exists() for path in strangers)


def test_results_from_beyond_the_last_checkpoint_are_kept(run, finished):
    checkpoint(run, 4).unlink()
    resume(run, "--stop-iters", 3)
    kept = run.path / "superseded-4/policy.npz"
    assert kept.read_bytes() == finished.policy_path.read_bytes()
    assert weights(run) != weights(finished)


def test_a_checkpoint_that_lacks_a_part_counts_as_damaged(run, finished, capsys):
    arrays = dict(np.load(checkpoint(run, 4)))
    del arrays["replay/steps"]
    np.savez(checkpoint(run, 4), **arrays)
    resume(run)
    assert "is damaged; going back" in capsys.readouterr().err
    assert weights(run) == weights(finished)


def test_metrics_that_a_crash_has_torn_keep_their_whole_lines(run):
    earlier = run.metrics()
    with (run.path / "metrics.jsonl").open("ab") as file:
        file.write(b'{"iteration": 5, "lo\0\0\0')
    assert resume(run, "--stop-iters", 5) == list(range(6))
    assert run.metrics()[:5] == earlier


@pytest.mark.parametrize("flags", ["--evolvers 64", "--episode-riders 512", "--scenario lunch"])
def test_another_value_is_refused_even_if_it_is_the_default(run, capsys, flags):
    assert f"{flags.split()[0]} cannot change" in refused_unchanged(run, capsys, *flags.split())


def test_the_default_scenario_is_refused_for_a_run_on_another(run, capsys):
    edit_config(run, lambda config: config["building"].update(scenario="mine.toml"))
    assert "--scenario cannot change" in refused_unchanged(run, capsys, "--scenario", "lobby")


def test_the_first_command_may_be_repeated_with_resume(run, finished):
    resume(run, *FLAGS)
    assert weights(run) == weights(finished)


@pytest.mark.parametrize(
    "change",
    [
        lambda config: config.update(learner=None),
        lambda config: config.update(scenario="lobby"),
        lambda config: config.pop("stop"),
        lambda config: config["learner"].update(replay_megabytes=1.4),
        lambda config: config["learner"].update(twins=2),
        lambda config: config["learner"].update(hidden_size=9),
        lambda config: config["collecting"].update(evolvers="many"),
    ],
)
def test_a_config_that_was_edited_badly_gets_one_line_that_names_it(run, finished, capsys, change):
    edit_config(run, change)
    assert main(["--resume", str(run.path)]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "config.json" in line
    assert (weights(run), run.metrics()) == (weights(finished), finished.metrics())
