"""`learn.py` with a user's own network, algorithm, features and reward, in one process."""

import dataclasses
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import compare
import tune
from controllers.agents import DQNPureJax
from controllers.policy_files import PRETRAINED, Policy
from controllers.rl import RLAssigner
from examples.agents.stops import STOP_COST_S
from learn import learn as learn_in_python
from learn import main
from simulator.evolver import Evolver, EvolverConfig
from tests.support.helpers import (
    ALL_OWN_PARTS,
    EXAMPLES,
    ROOT,
    refusal,
    weights,
)
from tests.support.runs import BRIEF_RACE, TINY_RUN, trained
from training.run_folder import open_run
from training.settings import Settings
from utils.errors import InputError, InputWarning
from utils.settings.flags import parse_flags

MISTAKES = """
from dataclasses import dataclass
import numpy as np
from flax import linen, nnx
from controllers.dqn import DQN

class NoRngs(nnx.Module):
    def __init__(self, hparams): ...

class Wide(nnx.Module):
    def __init__(self, hparams, rngs):
        self.layer = nnx.Linear(300, 5, rngs=rngs)
    def __call__(self, fvs):
        return self.layer(fvs)

class Pooled(Wide):
    def __call__(self, fvs):
        return self.layer(fvs - fvs.mean(axis=0))[:, :4]

class Broken(Wide):
    def __call__(self, fvs):
        return self.layer(fvs[:, :7])

class Modal(Wide):
    def __call__(self, fvs, train): ...

@dataclass
class Config:
    cars: int = 4

class Configured(nnx.Module):
    def __init__(self, hparams, *, rngs):
        self.config = Config()
        self.layer = nnx.Linear(300, self.config.cars, rngs=rngs)
    def __call__(self, fvs):
        return self.layer(fvs)

class BadChosen(Configured):
    def chosen(self, fvs, actions):
        return self(fvs)[:, :1]

class Linen(linen.Module):
    hparams: object
    width: int = 4
    @linen.compact
    def __call__(self, fvs):
        return linen.Dense(self.width)(fvs)

class NoSuper(DQN):
    def __init__(self, hparams): ...

class FewArguments(DQN):
    def loss(self, batch): ...

class WrongLoss(DQN):
    def loss(self, trained, averaged, batch):
        return trained(batch.flat().fvs)

class BrokenLoss(DQN):
    def loss(self, trained, averaged, batch):
        return batch.rewards

def no_module(hparams, rngs): return 3
def loads(batch): return batch.assigned
def two(batch, more): ...
def swapped(batch): return batch.assigned.T
def nothing(batch): ...
def nan(batch): return batch.assigned * np.nan
def steps(batch): return batch.step([0] * len(batch))
def counting(batch, calls=[]):
    calls.append(1)
    return batch.assigned + len(calls)
def late(batch):
    return batch.assigned * (1 // int(batch.time_s.max() < 120))
"""


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.py").write_text(MISTAKES)
    (tmp_path / "typo.py").write_text("x = 1\ndef f(:")


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("own"), *ALL_OWN_PARTS, *BRIEF_RACE, "--stop-iters", 2)


@pytest.fixture
def run(made, capsys):
    capsys.readouterr()
    return open_run(shutil.copytree(made.path, "run"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--network m.py", "--network: must look like FILE.py:Name"),
        ("--network absent.py:X", "absent.py: cannot be read"),
        ("--network typo.py:f", "typo.py: line 2"),
        ("--network m.py:Wid", "did you mean 'Wide'"),
        ("--network m.py:NoRngs", "must take (hparams, rngs)"),
        ("--network m.py:no_module", "must be a Flax module"),
        ("--network m.py:Wide", "must give 4 values per row"),
        ("--network m.py:Pooled", "on the other rows"),
        ("--network m.py:Modal", "missing 1 required positional argument: 'train'"),
        ("--network m.py:BadChosen", "one value per row"),
        ("--agent m.py:NoSuper", "no attribute 'hparams'"),
        ("--init-from pretrained --features m.py:loads", "another number of inputs"),
        ("--agent m.py:Wide", "must be a subclass of controllers.dqn.DQN"),
        ("--agent m.py:FewArguments", "loss must take (self, trained, averaged, batch)"),
        ("--agent m.py:WrongLoss", "one for each transition"),
        ("--features m.py:two", "must take (batch)"),
        ("--features m.py:swapped", "must return [building, input]"),
        ("--features m.py:nothing", "must return an array of numbers"),
        ("--features m.py:counting", "m.py:counting keeps state"),
        ("--reward m.py:counting", "m.py:counting keeps state"),
        ("--reward m.py:Wide", "must be a function"),
        ("--reward m.py:swapped", "must return [building, car]"),
        ("--reward m.py:nan", "NaN or infinite"),
        ("--optimiser adan", "did you mean 'adam'"),
        ("--init-from absent.npz", "--init-from: absent.npz: cannot be read"),
        ("--init-from pretrained --hidden-size 9", "shapes"),
        ("--init-from pretrained --nn-sizes 9", "leave out --nn-sizes"),
        ("--nn-sizes 300 100 4 --scenario lunch", "or be the hidden layers alone"),
    ],
)
def test_a_mistake_is_one_line_before_anything_starts(capsys, arguments, cause):
    assert cause in refusal(main, capsys, *arguments.split())
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("arguments", "source"),
    [
        ("--network m.py:Broken", "fvs[:, :7]"),
        ("--agent m.py:BrokenLoss", "batch.rewards"),
        ("--reward m.py:steps", "batch.step("),
    ],
)
def test_an_error_in_the_users_code_shows_their_traceback(capsys, arguments, source):
    assert main(arguments.split()) == 1
    lines = capsys.readouterr().err.splitlines()
    assert 'm.py", line' in lines[1] and source in lines[2] and lines[-1].startswith("error:")
    assert not Path("runs").exists()


@pytest.mark.slow
def test_the_folder_keeps_the_code_and_runs_it_only_when_trusted(run, capsys):
    for part, file in {"algorithm": "quantile.py", "features": "inputs.py"}.items():
        assert (run.path / "code" / part / file).read_text() == (EXAMPLES / file).read_text()
    assert re.fullmatch(r"[\d.]+\+\w{12}", run.config()["hoistway_version"])
    assert str(ROOT) not in run.config_path.read_text()
    for program, arguments in [
        (main, "--resume run"),
        (main, "--init-from run"),
        (compare.main, "run"),
        (compare.main, "run/best-policy.npz"),
        (compare.main, "group=ru*"),
    ]:
        assert "runs only with --trust-code" in refusal(program, capsys, *arguments.split())
    policy = Policy.load(run.policy_path)
    with pytest.raises(InputError, match="trust_code=True"):
        DQNPureJax.from_policy(policy)
    assert DQNPureJax.from_policy(policy, trust_code=True).hparams.extra_features == 5

    assert compare.main(["run", "--trust-code", "--episodes", "2", "--json"]) == 0
    raced = json.loads(capsys.readouterr().out)["controllers"]["run"]
    assert raced["mean_cost"] == run.summary()["test"]["controllers"]["learned"]["mean_cost"]


@pytest.mark.slow
def test_resuming_takes_the_same_code_and_no_other(run, capsys):
    resume = ["--resume", "run", "--trust-code"]
    assert "--reward cannot change" in refusal(main, capsys, *resume, "--reward", "m.py:late")
    assert main([*resume[:2], *ALL_OWN_PARTS, "--stop-iters", "3"]) == 0
    assert run.summary()["iterations"] == 3
    capsys.readouterr()
    (run.path / "code/reward/stops.py").write_text("# harmless")
    for program, arguments in ((main, resume), (compare.main, ["run", "--trust-code"])):
        assert "is not the code that the run was made with" in refusal(program, capsys, *arguments)


@pytest.mark.slow
def test_an_own_reward_is_what_is_evaluated_and_what_an_untrained_agent_follows(run):
    score = run.summary()["evaluation"]
    assert score["mean_reward"] < -score["mean_time_to_destination_s"] - 5
    myopic = trained("myopic", *ALL_OWN_PARTS[-2:], "--gamma", 0, "--stop-iters", 0)
    agent = DQNPureJax.from_policy(Policy.load(myopic.policy_path), trust_code=True)
    evolver, unlike_etd = (
        Evolver(EvolverConfig(None, 600, RLAssigner(agent.hparams, agent), seed=0, race=True)),
        0,
    )
    while not evolver.done:
        _, state, car, _ = evolver.step()
        costs = state.marginal_cost + STOP_COST_S * state.added_stops
        assert costs[car] == pytest.approx(costs.min())
        unlike_etd += state.marginal_cost[car] > state.marginal_cost.min() + 1
    assert unlike_etd > 10


@pytest.mark.slow
def test_init_from_starts_with_those_weights_also_after_an_early_crash(run):
    shipped = Policy.load(PRETRAINED / "lobby.npz")
    tuned = trained("tuned", "--init-from", "pretrained", "--stop-iters", 0)
    assert weights(tuned) == {name: array.tolist() for name, array in shipped.weights.items()}
    assert tuned.config()["learner"]["reward_scale"] == shipped.hparams.reward_scale

    again = trained("again", "--init-from", "run", "--trust-code", "--stop-iters", 0)
    assert weights(again) == weights(run)
    for path in [again.policy_path, *again.path.glob("checkpoint-*")]:
        path.unlink()
    assert main(["--resume", "again", "--trust-code"]) == 0
    assert weights(again) == weights(run)


@pytest.mark.slow
def test_hidden_sizes_alone_and_another_optimiser():
    short = trained("a", "--nn-sizes", 20, 12, "--stop-iters", 1)
    assert Policy.load(short.policy_path).spec.network == "flat"
    assert weights(short) == weights(trained("b", "--nn-sizes", 300, 20, 12, 4, "--stop-iters", 1))
    adam = trained("c", "--nn-sizes", 20, 12, "--stop-iters", 1, "--optimiser", "adam")
    assert weights(adam) != weights(short)
    assert main(["--resume", "c", "--stop-iters", "2"]) == 0


@pytest.mark.slow
def test_a_local_grid_search_varies_anything_and_gives_the_spread(capsys):
    reward = ALL_OWN_PARTS[-1]
    vary = ["--vary", f"reward=default,{reward}", "--vary", "seed=0,1", "--vary", "demand=0.5"]
    vary += ["--vary", "scenario=lobby"]
    assert tune.main([*TINY_RUN, *vary, "--local-mode", "--stop-iters", "1", "--run-dir", "g"]) == 0
    runs = [open_run(f"g/trial-{number}") for number in range(4)]
    assert [run.config()["learner"]["own_reward"] for run in runs] == [False, False, True, True]
    assert {run.config()["scenario"]["demand"] for run in runs} == {0.5}
    rewards = [run.summary()["evaluation"]["mean_reward"] for run in runs[:2]]
    assert f"{np.mean(rewards):.2f} ± {np.std(rewards, ddof=1):.2f}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--vary gama=1", "did you mean 'gamma'"),
        ("--vary gamma=high", "must be a number"),
        ("--vary double_dqn=yes", "must be true or false"),
        ("--vary scenario=lobby,lunhc", "did you mean 'lunch'"),
        ("--vary run_dir=a,b", "cannot be varied"),
        ("--vary seed=0,1 --local-mode --at-once 2", "one trial at a time"),
    ],
)
def test_a_bad_grid_is_refused(capsys, arguments, cause):
    assert cause in refusal(tune.main, capsys, *arguments.split())


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Configured", "Linen"])
def test_a_network_as_flaxs_users_write_it_trains(name):
    assert (
        trained("run", "--network", f"m.py:{name}", "--stop-iters", 1).summary()["iterations"] == 1
    )


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*keeps no copy")
def test_an_object_without_source_trains_and_must_be_the_same_to_resume():
    made = {"weight": 1}
    exec("def reward(batch): return -weight * batch.offers()['marginal_cost']", made)
    flags = parse_flags(Settings, [*TINY_RUN, "--local-mode", "--stop-iters", "1"])
    with pytest.warns(InputWarning, match="keeps no copy of reward"):
        run = learn_in_python(dataclasses.replace(flags, reward=made["reward"], run_dir="run"))
    assert DQNPureJax.from_policy(Policy.load(run.policy_path), reward=made["reward"])
    learn_in_python(Settings(resume="run", reward=made["reward"]))
    with pytest.raises(InputError, match="pass that object again"):
        learn_in_python(Settings(resume="run", trust_code=True))
    made["weight"] = 2
    with pytest.raises(InputError, match="--reward cannot change"):
        learn_in_python(Settings(resume="run", reward=made["reward"]))
