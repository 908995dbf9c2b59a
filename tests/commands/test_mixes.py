"""`learn.py` on several buildings, and from the general policy."""

import pytest

from controllers.policy_files import GENERAL, Policy
from evaluation.comparison import compare
from learn import main
from simulator.flags import ScenarioFlags
from tests.support.helpers import EXAMPLES, overridden, refusal
from tests.support.runs import BRIEF_RACE, TINY_RUN, trained
from training.roles.simulator import Simulator
from training.roles.trainer import Trainer
from training.search.grid import set_up_trials
from training.settings import Settings
from training.setup.run_setup import RunSetup
from utils.errors import InputError
from utils.settings.flags import parse_flags

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick")]
SMALL = overridden(*TINY_RUN, "--evolvers", 16, "--replay-megabytes", 12, "--hidden-size", 16)
MIX = [*SMALL, "--scenario", "any", "--scenario", "lobby"]


def test_a_mix_gives_a_policy_for_any_building_and_a_table_for_each(tmp_path):
    race = ["--test-episodes", 1]
    mixed = trained(tmp_path, *MIX, *race, "--stop-iters", 2, "--eval-every-iterations", 0)
    assert abs(mixed.metrics()[0]["evaluation"]["gain_over_etd"]) < 0.01  # it starts as ETD
    cases = mixed.summary()["test"]["cases"]
    assert [case["scenario"] for case in cases] == ["any-0", "any-1", "any-2", "lobby"]
    assert all({"learned", "general", "etd"} <= case["controllers"].keys() for case in cases)
    assert ["tuned-etd" in case["controllers"] for case in cases] == [False] * 3 + [True]
    assert compare([mixed.path], "tower", episodes=1).overall(str(mixed.path)).riders > 1000


def test_each_set_of_twins_meets_a_building_of_its_own():
    setup = RunSetup.new(parse_flags(Settings, overridden(*MIX, "--evolvers", 96))).calibrated()
    simulator = Simulator(setup.training, setup.agent, setup.sets_of_twins, 0)
    _, episodes = simulator.collect(Trainer(setup.agent).snapshot(), 1)
    assert len({int(episode.actions.max()) for episode in episodes}) >= 3
    for episode in episodes:
        assert (episode.fvs[0] == episode.fvs[0, 0]).all()
        assert episode.rewards.mean() == pytest.approx(setup.hparams.reward_centre, abs=1e-4)


def test_a_run_on_one_building_keeps_its_agent_unless_it_asks():
    assert not RunSetup.new(Settings(ScenarioFlags("lunch"))).hparams.any_building
    for flags in ("--any-building", "--init-from general", "--init-from pretrained"):
        setup = RunSetup.new(parse_flags(Settings, ["--scenario", "tower", *flags.split()]))
        assert setup.agent.network == "any-building"


def test_in_a_grid_default_is_this_agents_default(tmp_path):
    settings = parse_flags(Settings, [*MIX, "--local-mode", "--run-dir", str(tmp_path / "grid")])
    with pytest.raises(InputError, match="needs --any-building"):
        set_up_trials(settings, ["any-building=true,false"], 1)
    _, trials = set_up_trials(settings, ["gamma=default,0.997"], 1)
    assert [trial.setup.hparams.gamma for trial in trials] == [0.99, 0.997]
    assert [trial.values["gamma"] for trial in trials] == [0.99, 0.997]


def test_fine_tuning_starts_as_general_and_general_is_in_the_table(tmp_path):
    run = trained(
        tmp_path, *BRIEF_RACE, "--eval-riders", 1000, "--init-from", "general", "--stop-iters", 2
    )
    first, general = Policy.load(run.first_policy_path), Policy.load(GENERAL)
    assert all((first.weights[name] == array).all() for name, array in general.weights.items())
    assert run.metrics()[0]["evaluation"]["gain_over_etd"] > 0.1
    assert {"learned", "general"} <= run.summary()["test"]["controllers"].keys()


def test_general_stays_out_of_the_table_of_another_objective(tmp_path):
    (tmp_path / "w.toml").write_text(
        "building.floors = 5\ncars.count = 4\ntraffic.riders_per_5min = 126\nobjective.wait = 2"
    )
    run = trained(
        tmp_path / "run", *BRIEF_RACE, "--scenario", tmp_path / "w.toml", "--stop-iters", 0
    )
    assert "general" not in run.summary()["test"]["controllers"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--nn-sizes 9", "a flat network fits only one building"),
        ("--listen 0", "give --listen one --scenario"),
        ("--trace calls.csv", "a passenger list is of one building"),
        (f"--init-from {GENERAL.with_stem('lobby')}", "is a policy for one building"),
        (f"--features {EXAMPLES}/inputs.py:spread", "inputs, and before"),
        (f"--network {EXAMPLES}/attention.py:Attention", "leave out those that are all zeros"),
    ],
)
def test_what_cannot_go_with_a_mix_is_refused(flags, cause, tmp_path, capsys):
    assert cause in refusal(main, capsys, *MIX, *flags.split(), "--run-dir", tmp_path / "run")
    assert not (tmp_path / "run").exists()
