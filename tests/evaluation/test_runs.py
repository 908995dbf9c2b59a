"""Several runs as one entrant, several scenarios in one command, and runs in one table."""

import csv
import json
import shutil

import numpy as np
import pytest

from compare import main
from controllers.heuristics import TunedETD
from controllers.policy_files import PRETRAINED
from evaluation import plots
from evaluation.comparison import compare
from evaluation.intervals import estimate, with_runs
from evaluation.results.tables import comparison_table
from tests.support.helpers import FORMAT_1, refusal
from training.analysis import load_runs


@pytest.mark.parametrize("runs", [3, 5, 10])
@pytest.mark.parametrize(("between_runs", "between_episodes"), [(1, 0), (1, 2), (0.3, 2), (0, 1)])
@pytest.mark.parametrize("sides", [1, 2])
def test_the_interval_covers_the_truth_whichever_spread_is_the_larger(
    runs, between_runs, between_episodes, sides
):
    rng, trials, episodes = np.random.default_rng(0), 1000, 20
    covered = by_episodes_alone = 0
    for _ in range(trials):
        costs = (
            between_runs * rng.normal(size=(sides, runs, 1))
            + between_episodes * rng.normal(size=(sides, 1, episodes))
            + 0.5 * rng.normal(size=(sides, runs, episodes))
        )
        narrow = estimate(costs.mean(axis=1).sum(axis=0), np.ones(episodes))
        covered += not with_runs(narrow, episodes, *costs.mean(axis=2)).clear_of_zero
        by_episodes_alone += not narrow.clear_of_zero
    assert 0.91 <= covered / trials <= 0.98
    assert by_episodes_alone / trials < 0.91 or between_runs < 1


@pytest.mark.slow
def test_several_runs_give_their_mean_with_their_spread_in_its_interval():
    members = [TunedETD(weight) for weight in (0, 0.25, 0.75)]
    singles = {str(number): member for number, member in enumerate(members)}
    result = compare(
        {"etd": "etd", **singles, "all": members, "same": [members[2]] * 3}, "lunch", episodes=4
    )
    means = [result.mean(name).mean for name in singles]
    assert result.mean("all").mean == pytest.approx(np.mean(means))
    assert result.difference("all").margin > 2 * np.std(means, ddof=1) / np.sqrt(3)
    assert result.difference("same").margin == pytest.approx(result.difference("2").margin)
    assert result.difference("etd", reference="all").margin == pytest.approx(
        result.difference("all").margin
    )
    assert result.overall("all").riders == result.overall("etd").riders
    assert (
        "all (3 runs)" in repr(result) and len(result.to_dict()["controllers"]["all"]["runs"]) == 3
    )
    assert set(result.riders_dataframe().episode) == {0, 1, 2, 3}
    for picture in (plots.through_time, plots.wait_distribution, plots.floors_by_car):
        assert picture(result).axes


@pytest.fixture
def runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, policy in {
        "a-0": "lunch",
        "a-1": "up-peak",
        "b-0": "down-peak",
        "x=y": "lunch",
    }.items():
        (tmp_path / name).mkdir()
        shutil.copy(PRETRAINED / f"{policy}.npz", tmp_path / name / "policy.npz")
    (tmp_path / "a-0.log").write_text("no run")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.* was trained with other values")
def test_one_command_makes_a_table_of_runs_and_scenarios(runs, capsys):
    flags = "+a=a-* --scenario lunch --scenario up-peak --episodes 2 --csv table.csv --json"
    assert main(["b=b-*", "x=y", "etd", *flags.split()]) == 0
    cases = json.loads(capsys.readouterr().out)["cases"]
    assert [(case["scenario"], case["vary"]) for case in cases] == [("lunch", {}), ("up-peak", {})]
    entries = cases[1]["controllers"]
    assert {name: entry.get("runs") for name, entry in entries.items()} == {
        "b": ["b-0"],
        "x=y": None,
        "etd": None,
        "+a": ["a-0", "a-1"],
    }
    with open("table.csv", newline="") as file:  # noqa: PTH123
        *others, last = csv.DictReader(file)
    assert (len(others), last["scenario"], last["controller"], last["runs"]) == (
        7,
        "up-peak",
        "'+a",
        "2",
    )
    low, high = entries["+a"]["intervals"]["mean_wait_s"]
    assert float(last["mean_wait_s_margin"]) == pytest.approx((high - low) / 2)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("c=c-*", "no run folder or policy matches 'c-*'"),
        ("a=a-* --csv a-0/policy.npz", "would overwrite it"),
        ("a=a-* --scenario lunch --scenario lobby", "lobby: a-0: the policy is for 16 floors"),
    ],
)
def test_bad_runs_are_refused(runs, capsys, arguments, cause):
    assert cause in refusal(main, capsys, *arguments.split())


def test_saturated_baselines_fold_into_one_line():
    result = compare(["random", "nearest", "etd"], "heavy-up-peak", episodes=2)
    table = comparison_table(result, fold=["random", "etd"])
    assert [row[0].split()[0] for row in table.rows] == ["nearest", "etd"]
    assert table.notes[0] == "Saturated, and left out: random."


def test_the_curve_of_several_runs_is_their_mean_in_a_band():
    def lines(*points):
        return [{"timesteps": 1e6 * x, "evaluation": {"gain_over_etd": y / 100}} for x, y in points]

    figure = plots.learning_curves({"g": [lines((0, 0), (2, 4)), lines((0, 2), (1, 6), (3, 6))]})
    gain = figure.axes[0]
    np.testing.assert_allclose(gain.lines[0].get_xydata(), [[0, 1], [1, 4], [2, 5]])
    assert tuple(gain.collections[0].get_datalim(gain.transData).intervaly) == pytest.approx((0, 6))


def test_runs_load_into_one_frame():
    frame = load_runs({"plain": FORMAT_1 / "run", "all": str(FORMAT_1 / "*run")})
    assert frame.groupby("group").run.nunique().to_dict() == {"all": 2, "plain": 1}
    assert frame["evaluation.gain_over_etd"].notna().any() and frame.iteration.min() == 0
