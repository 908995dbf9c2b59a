"""Several learners, and a replay buffer in shards. tests/ray/test_cluster.py has them on nodes."""

import json
import shlex
import shutil

import numpy as np
import pytest

from learn import main
from tests.support.helpers import ROOT, TINY_RUN, command, importing_root, refusal, weights
from training.cluster.placement import bundles, place_workers
from training.loop.sampling import share_out
from training.planning.plan import Plan
from training.run_folder import open_run
from training.settings import Settings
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


@pytest.fixture(scope="module")
def gaps(tmp_path_factory):
    noisy = tmp_path_factory.mktemp("network") / "noisy.py"
    noisy.write_text(NOISY)
    networks = {"default": [], "noisy": ["--network", f"{noisy}:Noisy"]}
    trials = [shlex.join([*TINY_RUN, "--learners", "2", *flags]) for flags in networks.values()]
    done = command("tests/ray/scripts/learners.py", *trials, env=importing_root())
    assert done.returncode == 0, done.stderr
    found = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
    return dict(zip(networks, found, strict=True))


@pytest.mark.slow
def test_two_learners_on_half_batches_make_the_update_of_one_on_the_whole(gaps):
    found = gaps["default"]
    assert found["between_learners"] == 0
    assert found["from_one_learner"] < 1e-3 * found["from_the_start"]
    assert found["losses"] == pytest.approx([found["losses"][2]] * 3, rel=1e-4)


@pytest.mark.slow
def test_learners_stay_identical_with_dropout_and_batch_norm(gaps):
    found = gaps["noisy"]
    assert found["between_learners"] == 0 < found["from_the_start"]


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
    assert Plan.new(settings("--learners 3")).hparams.batch_size == 264
    assert "--batch-size of 264 would do" in refusal(
        main, capsys, "--learners", 3, "--batch-size", 256
    )


def test_each_shard_has_room_for_a_whole_round():
    plan = Plan.new(settings("--scenario tower --replay-shards 4"))
    assert plan.replay_shape.rows * plan.hparams.twins > plan.decisions_per_request == 32_768


@pytest.mark.slow
@pytest.mark.usefixtures("brief_evaluations", "brief_final_race")
def test_a_checkpoint_holds_every_shard(tmp_path):
    flags = [*TINY_RUN, "--local-mode", "--replay-shards", "3", "--final-learning-rate-share", "1"]
    for name, iterations in (("whole", "8"), ("broken", "3")):
        assert main([*flags, "--run-dir", str(tmp_path / name), "--stop-iters", iterations]) == 0
    assert main(["--resume", str(tmp_path / "broken"), "--stop-iters", "8"]) == 0
    assert weights(open_run(tmp_path / "broken")) == weights(open_run(tmp_path / "whole"))
    with np.load(tmp_path / "whole/checkpoint-000000008.npz") as saved:
        stored = [saved[f"{shard}/counts"][1] for shard in ("replay", "replay-1", "replay-2")]
    assert max(stored) - min(stored) <= 512 < min(stored)


@pytest.mark.slow
@pytest.mark.usefixtures("brief_final_race")
def test_a_stored_offline_run_with_shards_carries_on(tmp_path):
    run = open_run(shutil.copytree(ROOT / "tests/fixtures/format-2/offline-run", tmp_path / "run"))
    earlier = run.metrics()
    assert main(["--resume", str(run.path), "--stop-iters", "4"]) == 0
    assert run.metrics()[:-1] == earlier
