"""A history of observations, figures of one's own, random searches, and the environment for JAX."""

import json
from dataclasses import replace
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

import compare
import learn
import tune
from controllers.jax_env import JaxEnv
from controllers.parts.history import History
from controllers.parts.spec import AgentSpec
from controllers.policy_files import Policy
from controllers.rl import split_features
from examples.agents import jax_loop, ppo
from simulator.batch import Batch
from simulator.env import HoistwayVectorEnv
from simulator.scenario_files import load_scenario
from simulator.tables.installation import install
from tests.support.helpers import refusal
from tests.support.runs import TINY_RUN, resumed, trained
from training.roles.batches import Batches
from training.run_folder import open_run
from training.search.sampling import Drawn, draw
from training.settings import Settings
from utils.errors import InputError
from utils.hyper_params import HyperParams
from utils.settings.flags import parse_flags

OWN = """
from controllers.dqn import DQN

class Telling(DQN):
    def loss(self, trained, averaged, batch):
        each = super().loss(trained, averaged, batch)
        return each, {"twice": 2 * each, "seven": 7}

class Muddled(DQN):
    def loss(self, trained, averaged, batch):
        return super().loss(trained, averaged, batch), [1]
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("observation", ["plans", "raw"])
def test_a_row_has_the_observations_before_it_from_the_latest(observation):
    hparams, lobby = HyperParams(history=3, observation=observation), load_scenario("lobby")
    arrivals = [lobby.source.window(np.random.default_rng(seed), 9) for seed in range(2)]
    batch = Batch(install(lobby), arrivals)
    batches = Batches([batch], AgentSpec.of(hparams).observer(), hparams)
    seen = [0 * (batch.raw_features() if hparams.is_raw else batch.features())] * 2
    for _ in range(5):
        rows = batches.rows()
        assert np.array_equal(split_features(rows, hparams).extra, np.hstack(seen[:-3:-1]))
        seen.append(batch.raw_features() if hparams.is_raw else batch.features())
        assert np.array_equal(rows[:, : seen[-1].shape[1]], seen[-1])
        batches.assign(batch.usual_choices())


def test_a_history_starts_again_with_an_episode():
    hparams = HyperParams(history=2)
    history, size = History(hparams), AgentSpec.of(hparams).row_size
    for times_s in ([5.0, 5.0], [6.0, 1.0]):
        rows = history.fill(np.ones((2, size), np.float32), np.array(times_s))
    assert rows[:, -1].tolist() == [1, 0]


@pytest.mark.slow
@pytest.mark.parametrize("flags", ["", "--calls buttons --control drive --agent ppo"])
def test_a_policy_with_a_history_is_trained_resumed_and_raced_with_it(flags):
    resumed(trained("run", "--history", 3, "--stop-iters", 2, *flags.split()), "--stop-iters", 3)
    policy, lobby = Policy.load("run"), load_scenario("lobby", calls="buttons" if flags else None)
    short = replace(lobby, traffic=(replace(lobby.traffic[0], duration_s=200),))
    # The last rows of the first layer that reads the further inputs are those of the history.
    name = "actor/layers/0/kernel" if flags else "traffic/kernel"
    louder = policy.weights[name].copy()
    louder[-100:] *= 100
    replace(policy, weights=policy.weights | {name: louder}).save("louder.npz")
    race = compare.compare(["run", "louder.npz"], short, episodes=2)
    assert policy.hparams.history == 3 and race.difference("louder.npz", "mean_cost").mean != 0


@pytest.mark.parametrize("flags", ["--any-building", "--listen 0"])
def test_a_history_is_refused_where_it_cannot_be_kept(flags, capsys):
    assert "--history" in refusal(learn.main, capsys, "--history", 2, *flags.split())


@pytest.mark.slow
def test_each_iterations_metrics_reach_a_callback_with_the_figures_of_an_own_loss():
    Path("own.py").write_text(OWN)
    flags = [*TINY_RUN, "--local-mode", "--run-dir", "run", "--agent", "own.py:Telling"]
    lines = []
    run = learn.learn(
        parse_flags(Settings, [*flags, "--stop-iters", "3"]), on_iteration=lines.append
    )
    assert [{"format_version": 1} | line for line in lines] == run.metrics()[1:]
    assert [line["iteration"] for line in lines] == [1, 2, 3] and "evaluation" in lines[-1]
    for line in lines:
        assert (line["loss/twice"], line["loss/seven"]) == pytest.approx((2 * line["loss"], 7))
    assert b"loss/twice" in next(run.path.glob("events.*")).read_bytes()

    more = parse_flags(Settings, ["--resume", "run", "--trust-code", "--stop-iters", "5"])
    learn.learn(more, on_iteration=lines.append)
    assert [line["iteration"] for line in lines] == [1, 2, 3, 4, 5]


@pytest.mark.slow
def test_a_callback_that_raises_ends_the_run_and_its_policy_is_kept():
    settings = parse_flags(Settings, [*TINY_RUN, "--local-mode", "--run-dir", "run"])
    with pytest.raises(ZeroDivisionError):
        learn.learn(settings, on_iteration=lambda line: 1 / 0)
    assert open_run("run").summary()["stopped_by"] == "error" and Policy.load("run")


def test_a_loss_that_returns_something_else_is_refused(capsys):
    Path("own.py").write_text(OWN)
    assert "a dictionary of arrays" in refusal(learn.main, capsys, "--agent", "own.py:Muddled")


def test_values_are_drawn_evenly_or_evenly_in_their_logarithm():
    wanted = {"a": Drawn(0.99, 0.999, False, False), "b": Drawn(1e-4, 1, True, False)}
    samples = draw(wanted, 4000, seed=0)
    a, b = (np.array([sample[name] for sample in samples]) for name in "ab")
    assert np.quantile(a, [0, 0.25, 1]) == pytest.approx([0.99, 0.99225, 0.999], abs=2e-4)
    assert np.quantile(np.log10(b), [0, 0.25, 1]) == pytest.approx([-4, -3, 0], abs=0.1)
    assert draw(wanted, 3, seed=0) == samples[:3] != draw(wanted, 3, seed=1)
    assert sorted(each["n"] for each in draw({"n": Drawn(2, 4, False, True)}, 50, 0)) == [2, 3, 4]


@pytest.mark.slow
def test_a_random_search_tries_each_sample_with_each_seed():
    vary = ["--vary", "learning_rate=loguniform(0.001, 0.01)", "--vary", "seed=0,1"]
    flags = [
        *TINY_RUN,
        "--local-mode",
        "--run-dir",
        "search",
        "--stop-iters",
        "1",
        "--samples",
        "2",
    ]
    assert tune.main([*flags, *vary]) == 0
    document = json.loads(Path("search/sweep.json").read_text())
    rates = [Policy.load(f"search/trial-{n}").hparams.learning_rate for n in range(4)]
    assert rates == [trial["values"]["learning_rate"] for trial in document["trials"]]
    assert rates[0] == rates[1] != rates[2] == rates[3]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--vary gamma=uniform(0.9,1)", "needs both --samples"),
        ("--vary gamma=0.9,1 --samples 3", "needs both --samples"),
        ("--vary gamma=uniform(1,0.9) --samples 3", "needs A < B"),
        ("--vary gamma=loguniform(0,1) --samples 3", "needs 0 < A < B"),
        ("--vary gamma=uniform(0.9,2) --samples 3", "gamma must be"),
        ("--vary gamma=normal(0.9,1) --samples 3", "drawn as uniform"),
        ("--vary optimiser=uniform(adam,sgd) --samples 3", "only a number"),
    ],
)
def test_a_mistake_in_a_random_search_is_named(flags, message, capsys):
    assert message in refusal(tune.main, capsys, "--local-mode", *flags.split())


def test_the_environment_for_jax_refuses_keys_large_seeds_and_an_autoreset_mode():
    env = JaxEnv(1)
    for key in (jax.random.key(0), jax.random.PRNGKey(0)):
        for reset in (env.reset, jax.jit(env.reset)):
            with pytest.raises(InputError, match="one whole number, not a random key"):
                reset(key)
    for seed in (2**31 + 5, np.int64(2**31 + 5), jnp.array(-1)):
        with pytest.raises(InputError, match="from 0 to 2,147,483,647"):
            env.reset(seed)
    with pytest.raises(InputError, match="takes no autoreset_mode"):
        JaxEnv(1, autoreset_mode="NextStep")


def test_the_example_of_ppo_leaves_out_the_steps_that_only_start_an_episode():
    """An episode takes two steps and its reset a third, which also starts the second collection."""
    env = HoistwayVectorEnv(ppo.BUILDINGS, max_episode_steps=2)
    graph, params = nnx.split(ppo.ActorCritic(jax_loop.LOBBY, nnx.Rngs(0)))
    fvs, ended, kept = env.reset(seed=0)[0], np.zeros(ppo.BUILDINGS, bool), []
    for rng in map(np.random.default_rng, range(2)):
        samples, fvs, ended = ppo.collect(env, fvs, ended, graph, params, rng)
        kept += [len(samples.fvs) / ppo.BUILDINGS]
    assert (ppo.STEPS, kept) == (128, [128 - 42, 128 - 43])


def test_the_environment_for_jax_steps_inside_jit_as_the_vector_one_does_outside():
    arguments = {"task": "Buttons-Lunch-v1", "max_episode_steps": 7}
    env, plain = (
        JaxEnv(3, **arguments),
        HoistwayVectorEnv(3, autoreset_mode="SameStep", **arguments),
    )

    def step(before, _):
        after = env.step(jnp.argmax(before.action_mask, axis=1))
        return after, after

    steps = jax.jit(lambda seed: jax.lax.scan(step, env.reset(seed), length=16)[1])(5)
    _, info = plain.reset(seed=5)
    for ours in (jax.tree.map(lambda array, n=n: array[n], steps) for n in range(16)):
        rows, rewards, _, truncated, info = plain.step(info["action_mask"].argmax(axis=1))
        assert np.array_equal(ours.observation, rows) and np.array_equal(ours.truncated, truncated)
        assert np.array_equal(ours.reward, rewards.astype(np.float32))
        final = np.stack(info["final_obs"]) if truncated.all() else rows
        assert np.array_equal(ours.final_observation, final)
    assert steps.truncated.sum() == 6
    with pytest.raises(ValueError, match="vmap"):
        jax.vmap(env.step)(jnp.zeros((2, 3), int))


@pytest.mark.slow
def test_the_example_learns_inside_one_call_of_jit():
    etds = compare.compare(["etd"], "lobby").mean("etd").mean
    assert jax_loop.train(300)[-60:].mean() < etds
