"""Drivers, raw observations and PPO, through the one training loop."""

import numpy as np
import pytest

import compare
import learn
from controllers.agents import DQNPureJax
from controllers.policy_files import Policy
from simulator.batch import Batch
from simulator.kernel.decision import Control
from simulator.scenario_files import load_scenario
from simulator.stepping.view import View
from simulator.tables.installation import install
from tests.support.helpers import FORMAT_2, refusal, weights
from tests.support.runs import BRIEF_RACE, resumed, trained

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick")]
DRIVE = ["--calls", "buttons", "--control", "drive", "--demand", 0.5]
SMALL = ["--batch-size", 256, "--hidden-size", 16, "--eval-every-iterations", 0]
DOWN = """
extends = "lobby"
traffic = [{ riders_per_5min = 60, duration_s = 600, incoming = 0, outgoing = 1, interfloor = 0 }]
"""
OWN = """
from flax import nnx
from controllers.ppo import PPO
from controllers.rl import zero_inputs, split_features

def lit(batch):
    return (batch.calls()["direction"] != 0).sum(axis=1, keepdims=True)

class Flat(nnx.Module):
    def __init__(self, hparams, rngs):
        assert zero_inputs(hparams).truth is None
        size = zero_inputs(hparams).raw.shape[1] + hparams.extra_features
        self.layer = nnx.Linear(size, 5, rngs=rngs)

    def __call__(self, fvs):
        return self.layer(fvs)

class Timid(PPO):
    def loss(self, trained, averaged, batch):
        return 0.5 * super().loss(trained, averaged, batch)
"""


def evaluations(run):
    return [line["evaluation"]["mean_reward"] for line in run.metrics() if "evaluation" in line]


@pytest.mark.parametrize(("agent", "iterations"), [("dqn", 25), ("ppo", 80)])
def test_a_driver_learns_to_serve_and_races_without_the_truth(agent, iterations, tmp_path):
    (tmp_path / "down.toml").write_text(DOWN)
    flags = [*DRIVE, *SMALL, *BRIEF_RACE, "--evolvers", 32, "--scenario", tmp_path / "down.toml"]
    learning = ["--agent", agent, "--learning-rate", 0.01, "--stop-iters", iterations]
    run = trained(tmp_path / "run", *flags, *learning)
    first, last = evaluations(run)
    test = run.summary()["test"]["controllers"]
    assert first < -1000 and last > -60
    assert test["learned"]["mean_cost"] < 1.6 * test["etd"]["mean_cost"]

    scenario, learned = (
        load_scenario(tmp_path / "down.toml", calls="buttons"),
        DQNPureJax.from_policy(Policy.load(run.path)),
    )
    batch = Batch(
        install(scenario),
        [scenario.source.window(np.random.default_rng(0), 99)],
        control=Control.DRIVE,
    )
    for _ in range(50):
        whole, seen = learned.observer.rows(batch), learned.observer.rows(View(batch))
        gaps = [(v := learned.scaled_values(rows)) - v.max() for rows in (whole, seen)]
        np.testing.assert_allclose(*gaps, atol=1e-4)
        batch.assign(learned.greedy(batch.observation()))
    assert (whole != seen).any()


@pytest.mark.parametrize(
    "flags",
    [
        [*DRIVE, "--agent", "ppo", "--aggregators", 1],
        ["--observation", "raw", "--calls", "buttons", "--twins", 4],
        ["--agent", "ppo", "--simulators", 2, "--replay-shards", 2],
    ],
    ids=["driver", "raw", "ppo"],
)
def test_a_resumed_run_ends_as_an_unbroken_one(flags, tmp_path, capsys):
    steady = [*flags, *SMALL, "--final-learning-rate-share", 1]
    whole = trained(tmp_path / "whole", *steady, "--stop-iters", 4)
    broken = resumed(trained(tmp_path / "broken", *steady, "--stop-iters", 2), "--stop-iters", 4)
    assert weights(broken) == weights(whole)
    capsys.readouterr()
    other = "dqn" if "ppo" in flags else "ppo"
    assert "cannot change" in refusal(learn.main, capsys, "--resume", whole.path, "--agent", other)


def test_ppo_starts_as_etd_and_passes_it(tmp_path):
    flags = ["--agent", "ppo", "--evolvers", 32, "--episode-riders", 128, "--eval-episodes", 8]
    run = trained(tmp_path / "run", *flags, *SMALL, "--eval-riders", 500, "--stop-iters", 25)
    assert run.summary()["evaluation"]["gain_over_etd"] > 0.03
    assert {"entropy", "etd_agreement"} <= run.metrics()[-1].keys()


def test_raw_observations_are_learned_from(tmp_path):
    flags = ["--observation", "raw", "--evolvers", 32, "--stop-iters", 20]
    first, last = evaluations(trained(tmp_path / "run", *flags, *SMALL, "--demand", 0.5))
    assert last > max(first, -50)


def test_own_parts_drive_and_a_network_of_ones_own_is_never_shown_the_truth(tmp_path):
    (mine := tmp_path / "mine.py").write_text(OWN)
    own = ["--network", f"{mine}:Flat", "--features", f"{mine}:lit", "--agent", f"{mine}:Timid"]
    run = trained(tmp_path / "run", *DRIVE, *own, "--batch-size", 256, "--stop-iters", 1)
    hparams = Policy.load(run.path).hparams
    assert (hparams.on_policy, hparams.critic_inputs, hparams.extra_features) == (True, False, 1)
    race = [str(run.path), "--calls", "buttons", "--demand", "0.1", "--episodes", "1"]
    assert compare.main([*race, "--trust-code"]) == 0


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--control drive", "--calls buttons"),
        ("--control drive --calls buttons --twins 4", "leave out --twins"),
        ("--control drive --calls buttons --observation plans", "no plans to see"),
        ("--control drive --calls buttons --return-steps 3", "--return-steps has no effect"),
        ("--control drive --scenario lobby --scenario lunch --calls buttons", "one building"),
        ("--control drive --calls buttons --init-from general", "one building"),
        ("--observation raw --init-from pretrained", "trained with --observation plans"),
        ("--observation raw --nn-sizes 10", "--nn-sizes"),
        ("--observation raw --reward examples/agents/stops.py:time_and_stops", "known reward"),
        ("--agent a3c", "no algorithm 'a3c'"),
        ("--agent ppo --epsilon 0.1", "--epsilon has no effect"),
        ("--agent ppo --listen 0", "PPO learns from its own"),
        (f"--control drive --offline {FORMAT_2}/list-episodes.npz", "only agents that assign"),
        (f"--observation raw --offline {FORMAT_2}/list-episodes.npz", "by the cars' plans"),
        ("--agent ppo --replay-shards 2", "no more shards"),
        ("--agent ppo --init-from pretrained", "two copies"),
        ("--clip-ratio 0.1", "no effect on DQN"),
        ("--arrival-credit 0", "without --control drive"),
    ],
)
def test_what_cannot_train_is_refused_at_once(flags, words, tmp_path, capsys):
    assert words in refusal(learn.main, capsys, *flags.split(), "--run-dir", tmp_path / "run")
