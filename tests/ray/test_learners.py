"""Several learners, and a replay buffer in shards. tests/ray/test_cluster.py has them on nodes."""

import socket
import subprocess
import sys

import numpy as np
import pytest

from controllers.neural.learning import Learner
from controllers.transitions import Transitions
from learn import main
from tests.support.helpers import ROOT, importing_root, refusal, weights
from tests.support.runs import TINY_RUN, resumed, trained
from training.cluster.placement import bundles, place_workers
from training.loop.collector import share_out
from training.roles.replay import ReplayBuffer
from training.roles.simulator import Simulator
from training.roles.trainer import Trainer
from training.settings import Settings
from training.setup.run_setup import RunSetup
from utils.settings.flags import parse_flags

NOISY = """
from flax import nnx

class Noisy(nnx.Module):
    def __init__(self, hparams, rngs):
        self.first = nnx.Linear(16, 16, rngs=rngs)
        self.norm, self.dropout = nnx.BatchNorm(16, rngs=rngs), nnx.Dropout(0.2, rngs=rngs)
        self.last = nnx.Linear(16, hparams.num_elevators, rngs=rngs)

    def __call__(self, fvs):
        return self.last(self.dropout(self.norm(self.first(fvs[:, :16]))))
"""


def settings(words):
    return parse_flags(Settings, words.split())


def largest_gap(one, other):
    return max(float(np.abs(one[name] - other[name]).max()) for name in one if one[name].size)


@pytest.fixture(scope="module")
def trials(tmp_path_factory):
    """For each of two networks: a learner that has not begun, the two halves of some batches, and
    how two learners in processes of their own have ended on those."""
    root = tmp_path_factory.mktemp("learners")
    (root / "noisy.py").write_text(NOISY)
    setups = {
        name: RunSetup.new(parse_flags(Settings, [*TINY_RUN, *flags])).calibrated()
        for name, flags in {"default": [], "noisy": ["--network", f"{root}/noisy.py:Noisy"]}.items()
    }
    setup = setups["default"]
    buffer, first = (
        ReplayBuffer(setup.replay_shape, setup.returns, 0),
        Trainer(setup.agent).snapshot(),
    )
    buffer.add(Simulator(setup.training, setup.agent, 2, 0).collect(first, 1)[1])
    _, *halves = buffer.sample(0, 3, [16, 16])
    alone = {name: Learner(setup.agent) for name, setup in setups.items()}
    for name, setup in setups.items():
        (root / name).mkdir()
        setup.policy(alone[name].weights(), 0).save(root / name / "first.npz")
        for rank, half in enumerate(halves):
            np.savez(root / name / f"half-{rank}.npz", **half._asdict())

    with socket.create_server(("127.0.0.1", 0)) as probe:
        coordinator = f"127.0.0.1:{probe.getsockname()[1]}"
    script = [sys.executable, ROOT / "tests/ray/scripts/learners.py", coordinator]
    pair = [subprocess.Popen([*script, r, *setups], cwd=root, env=importing_root()) for r in "01"]
    try:
        assert [process.wait(600) for process in pair] == [0, 0]
    finally:
        for process in pair:
            process.kill()
    return {
        name: (learner, halves, [dict(np.load(root / name / f"end-{r}.npz")) for r in range(2)])
        for name, learner in alone.items()
    }


@pytest.mark.slow
def test_two_learners_on_half_batches_make_the_update_of_one_on_the_whole(trials):
    alone, halves, (one, other) = trials["default"]
    whole = Transitions.joined(halves, axis=1)
    first = {name: array for name, array in alone.state().items() if name.startswith("averaged")}
    losses = [alone.update(whole, alone.hparams.learning_rate) for _ in range(2)]
    last = {name: alone.state()[name] for name in first}
    assert largest_gap(one, other) == 0
    assert largest_gap(last, one) < 1e-3 * largest_gap(last, first)
    assert one["losses"] == pytest.approx(losses, rel=1e-4)


@pytest.mark.slow
def test_learners_stay_identical_with_dropout_and_batch_norm(trials):
    alone, _, (one, other) = trials["noisy"]
    assert largest_gap(one, other) == 0 < largest_gap(alone.state(), one)


@pytest.mark.parametrize("held", [[5], [100, 100], [0, 7, 300], [1] * 50])
@pytest.mark.parametrize("learners", [1, 4])
def test_learners_get_equal_shares_and_shards_give_by_what_they_hold(held, learners):
    rng = np.random.default_rng(0)
    shares = np.array([share_out(32, held, learners, rng) for _ in range(500)])
    assert (shares >= 0).all() and (shares.sum(axis=1) == 32 // learners).all()
    np.testing.assert_allclose(
        shares.sum(axis=2).mean(axis=0), 32 * np.array(held) / sum(held), atol=0.08
    )
    assert not shares[:, np.equal(held, 0)].any()


def test_each_learner_has_a_bundle_with_its_aggregators():
    flags = settings("--learners 2 --aggregators 3 --replay-shards 2")
    assert bundles(place_workers(flags, {"CPU": 99, "GPU": 2})) == [
        {"CPU": 3, "GPU": 1},
        {"CPU": 2, "GPU": 1},
        *[{"CPU": 1}] * 4,
    ]


@pytest.mark.parametrize(
    ("asked", "gpus"), [("CPU=4", 1), ("CPU=4,GPU=0", 0), ("CPU=16", 0), ("big=1", 0)]
)
def test_a_trainer_keeps_its_gpu_where_a_node_has_all_that_it_asks_for(asked, gpus):
    nodes = [{"CPU": 8, "GPU": 1}, {"CPU": 32, "big": 1}]
    trainer = place_workers(settings(f"--trainer-resources {asked}"), {"CPU": 40, "GPU": 1}, nodes)[
        0
    ]
    assert trainer.resources.get("GPU", 0) == gpus


def test_a_batch_that_cannot_be_shared_grows_unless_it_was_given(capsys):
    assert RunSetup.new(settings("--learners 3")).hparams.batch_size == 264
    assert "--batch-size of 264 would do" in refusal(
        main, capsys, "--learners", 3, "--batch-size", 256
    )


def test_each_shard_has_room_for_a_whole_round():
    setup = RunSetup.new(settings("--scenario tower --replay-shards 4"))
    assert setup.replay_shape.rows * setup.hparams.twins > setup.decisions_per_request == 32_768


@pytest.mark.slow
def test_a_checkpoint_holds_every_shard(tmp_path):
    flags = ["--replay-shards", 3, "--final-learning-rate-share", 1, "--stop-iters"]
    whole, broken = trained(tmp_path / "whole", *flags, 8), trained(tmp_path / "broken", *flags, 3)
    assert weights(resumed(broken, "--stop-iters", 8)) == weights(whole)
    with np.load(tmp_path / "whole/checkpoint-000000008.npz") as saved:
        stored = [saved[f"{shard}/counts"][1] for shard in ("replay", "replay-1", "replay-2")]
    assert max(stored) - min(stored) <= 512 < min(stored)
