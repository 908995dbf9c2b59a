"""A real Ray cluster of several nodes, all on loopback.

Each actor takes seconds to import and compile, so one run goes through several faults.
"""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import urllib.request
from contextlib import suppress

import psutil
import pytest

from tests.support.helpers import EXAMPLES, ROOT, command, importing_root, weights
from tests.support.runs import ENDLESS, TINY_RUN, checkpoints, resumed, story
from tests.support.watching import Watched, role_of
from training.metrics.counters import COUNTERS
from training.run_folder import open_run

pytestmark = pytest.mark.slow
PINNED = """--trainer-resources learner=1 --replay-resources store=1 --evaluator-resources head=1
    --simulator-resources sim=1"""
GOING_BACK = "going back to the last checkpoint"
JOINING = {
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(32),
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}


class Nodes:
    """The cluster of `scripts/cluster.py`."""

    def __init__(self, process):
        self._process = process
        self._read()

    def add_or_remove(self, name):
        print(name, file=self._process.stdin, flush=True)
        self._read()

    def actors(self, node):
        return psutil.Process(self.raylets[node]).children()

    def actors_of(self, role):
        """A list for each node that has any."""
        found = ([a for a in self.actors(node) if role_of(a) == role] for node in self.raylets)
        return [actors for actors in found if actors]

    def roles_on(self, node):
        return set(filter(None, map(role_of, self.actors(node))))

    def _read(self):
        about = json.loads(next(line for line in self._process.stdout if line.startswith("{")))
        self.address, self.raylets, self.ports = about["address"], about["raylets"], about["ports"]


@pytest.fixture(scope="module")
def nodes():
    words = [sys.executable, "-m", "tests.ray.scripts.cluster", "learner", "store", "sim_a"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(words, cwd=ROOT, env=os.environ | JOINING, text=True, **pipes) as process:
        yield Nodes(process)
        started = psutil.Process(process.pid).children(recursive=True)
    for leftover in started:
        with suppress(psutil.Error):
            leftover.kill()


@pytest.fixture
def cluster(nodes, monkeypatch):
    for name, value in JOINING.items():
        monkeypatch.setenv(name, value)
    return nodes


def exported(ports):
    """The names of Hoistway's metrics that Prometheus would find."""
    direct, text = urllib.request.build_opener(urllib.request.ProxyHandler({})), ""
    direct.addheaders = [("Authorization", f"Bearer {os.environ['RAY_AUTH_TOKEN']}")]
    for port in ports:
        with suppress(OSError):
            text += direct.open(f"http://127.0.0.1:{port}/metrics", timeout=5).read().decode()
    return set(re.findall(r"ray_hoistway_(\w+)", text))


FRAGILE = """
from pathlib import Path

def loads(batch):
    return batch.assigned * (1 // int(not Path({fault!r}).exists()))
"""


def test_roles_run_on_their_nodes_and_outlive_one_but_not_an_error_in_own_code(
    cluster, tmp_path, monkeypatch
):
    cluster.add_or_remove("sim_b")
    (tmp_path / "m.py").write_text(FRAGILE.format(fault=str(tmp_path / "fault")))
    flags = [*TINY_RUN, *ENDLESS, "--address", cluster.address, "--simulators", 2]
    flags += ["--aggregators", 1, "--features", f"{tmp_path}/m.py:loads"]
    missing = ["--trainer-resources", "GPU=1,quantum=2", "--placement-timeout-s", 1]
    done = command("learn.py", *flags, *missing, "--run-dir", tmp_path / "run")
    assert done.returncode == 2
    assert "no node has CPU=2, GPU=1, quantum=2 for the trainer" in done.stderr  # and aggregator

    monkeypatch.setenv("RAY_metrics_report_interval_ms", "500")
    again = [*PINNED.split(), "--placement", "SPREAD", "--placement-timeout-s", 60, "--trust-code"]
    with Watched(tmp_path / "run", *again, resume=True, sockets=True) as watched:  # on its cluster
        watched.wait_for_iterations(3)
        assert {node: cluster.roles_on(node) for node in cluster.raylets} == {
            "head": {"Evaluator"},
            "learner": {"Trainer", "Aggregator"},
            "store": {"ReplayBuffer"},
            "sim_a": {"Simulator"},
            "sim_b": {"Simulator"},
        }
        cluster.add_or_remove("sim_b")
        watched.wait_until(
            lambda: "failed, and is replaced as soon as there is room" in watched.output
        )
        watched.wait_for_iterations(5)
        names = ["batch_time_s_bucket", *(f"{counter}_total" for counter in COUNTERS)]
        watched.wait_until(lambda: exported(cluster.ports) >= set(names))
        (tmp_path / "fault").touch()
        assert watched.finish() == 1
    before, last = watched.run.metrics()[-2:]
    assert last["timesteps"] - before["timesteps"] == 8 * 64  # from the one that is left
    assert not watched.addresses_off_loopback()
    assert watched.output.count('m.py", line') == 1 and "1 // int(" in watched.output
    assert watched.output.endswith("m.py:loads raised an error\n")
    # Ray may send the first replacement to the lost node too. None follows the error, since it
    # would run the same code.
    replaced = re.findall(r"the (.*) failed, and is replaced .*room: (.*)", watched.output)
    assert len({name for name, _ in replaced}) == 1, replaced
    assert not any("raised an error" in cause for _, cause in replaced)


def kill_after_a_checkpoint(watched, actor):
    """Returns once the run has gone back and is training again."""
    saved, recoveries = checkpoints(watched.run), watched.output.count(GOING_BACK)
    watched.wait_until(lambda: checkpoints(watched.run) != saved)
    actor.kill()
    watched.wait_until(lambda: watched.output.count(GOING_BACK) > recoveries)
    watched.wait_for_iterations(2)


def test_a_job_with_two_learners_outlives_every_death_until_one_role_keeps_failing(
    cluster, tmp_path, monkeypatch
):
    # This is what `ray job submit` tells a job, which must then start no Ray of its own.
    monkeypatch.setenv("RAY_JOB_CONFIG_JSON_ENV_VAR", "{}")
    monkeypatch.setenv("RAY_ADDRESS", cluster.address)
    flags = "--learners 2 --replay-shards 2 --aggregators 1 --placement SPREAD"
    flags += " --checkpoint-every-s 0.5 --eval-every-iterations 1"
    with Watched(tmp_path / "run", *TINY_RUN, *ENDLESS, *flags.split(), sockets=True) as watched:
        run = watched.run
        watched.wait_for_iterations(2)
        assert not watched.roles()
        for role in ("Trainer", "ReplayBuffer"):
            watched.beside.update(psutil.Process().children(recursive=True))  # the whole cluster
            (_,), (second,) = cluster.actors_of(role)
            kill_after_a_checkpoint(watched, second)

        for role in ("Aggregator", "Evaluator", "Simulator"):
            cluster.actors_of(role)[0][0].kill()
        names = ("aggregator 0", "evaluator", "simulator 0")
        watched.wait_until(lambda: all(f"the {n} failed, and" in watched.output for n in names))
        watched.wait_for_iterations(3)
        scored = watched.output.count("evaluation of")
        watched.wait_until(lambda: watched.output.count("evaluation of") > scored + 1)

        def ends_as_simulators_die():
            for (simulator,) in cluster.actors_of("Simulator"):
                with suppress(psutil.Error):
                    simulator.kill()
            return watched.process.poll() is not None

        watched.wait_until(ends_as_simulators_die)
        assert watched.finish() == 1
    assert not watched.addresses_off_loopback()
    assert "error: the simulator 0 failed 3 times in a row: The actor died" in watched.output
    assert watched.output.count(GOING_BACK) == 2  # and not for the helpers
    summary, lines = run.summary(), run.metrics()
    assert [line["iteration"] for line in lines] == list(range(summary["iterations"] + 1))
    assert any("simulator 0 failed" in str(line.get("events")) for line in lines)
    restarts = {role: counts["restarts"] for role, counts in summary["roles"].items()}
    assert restarts["trainer"] >= 1 == restarts["aggregator"] <= restarts["replay"]
    assert summary["devices"] == ["cpu", "cpu"]
    assert weights(run)


LOCAL_THEN_JOINED = """
import os
from training.cluster.backends import open_backend
from training.settings import Settings
from utils.machine.limits import jax_has_gpu_plugin
from utils.ray_startup import joined_ray, local_ray

joining = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("RAY_")}
with local_ray(1) as ray:
    assert ray.get(ray.remote(lambda: 1).remote()) == 1
assert not [name for name in os.environ if name.startswith(("RAY_AUTH", "RAY_ENABLE"))]
assert ray._private.ray_constants.ENABLE_RAY_CLUSTER

os.environ.update(joining)
ray._private.ray_constants.ENABLE_RAY_CLUSTER = False  # since this cluster is on loopback too
with joined_ray(joining["RAY_ADDRESS"]):
    assert "learner" in ray.get(ray.remote(lambda: ray.cluster_resources()).remote())
    del os.environ["JAX_PLATFORMS"]
    with open_backend(Settings(), 0) as backend:  # the cluster's GPU is taken only if it is of use
        assert ("GPU" in backend.placements[0].resources) == jax_has_gpu_plugin()
"""


def test_a_local_ray_leaves_nothing_in_the_way_of_joining_a_cluster(cluster, tmp_path):
    (tmp_path / "both.py").write_text(LOCAL_THEN_JOINED)
    done = command(tmp_path / "both.py", env=importing_root(RAY_ADDRESS=cluster.address))
    assert done.returncode == 0, done.stderr


JOINED = """
import sys
import pytest
from training.cluster.backends import RayBackend, open_backend
from training.cluster.placement import Placement
from training.cluster.reservation import Reservation, version_check
from training.cluster.supervisor import Supervisor
from training.metrics.counters import Counters
from training.settings import Cluster, Collecting, Settings
from utils.errors import InputError
from utils.ray_startup import joined_ray

address, other_version = sys.argv[1:]
cluster = Cluster(address=address, placement_timeout_s=1)
with joined_ray(address) as ray:
    many = Settings(collecting=Collecting(simulators=128), cluster=cluster)
    with pytest.raises(InputError, match="needs CPU=131.*--simulator-resources"):
        open_backend(many, 0).__enter__()
    groups = ray.util.placement_group_table().values()
    asked = max((list(group["bundles"].values()) for group in groups), key=len)
    assert asked == [{"CPU": 1}] * 131  # which is what an autoscaler reads

    sys.path.insert(0, other_version)  # for this process alone
    refusal = r"the node 127.0.0.1 has Hoistway .*, and the main process has 0.0.7\\+"
    with pytest.raises(InputError, match=refusal):
        open_backend(Settings(cluster=Cluster(address=address)), 0).__enter__()
    with pytest.raises(InputError, match=refusal):  # as in a grid search's trial
        ray.get(ray.remote(version_check(ray)).remote())

    class Idle:
        pass

    late = Placement("simulator", 0, {"CPU": 1}, 0)  # on a node that was not asked at the start
    backend = RayBackend(ray, [late], Reservation(ray, ray.util.placement_group([{"CPU": 1}])))
    supervisor = Supervisor(backend, 300, Counters(), print)
    with pytest.raises(InputError, match=refusal):
        supervisor.wait_until_up([supervisor.start(late, (Idle,), essential=False)])
"""


def test_a_cluster_is_asked_for_whole_cpus_and_must_have_the_same_version(cluster, tmp_path):
    (about := tmp_path / "other/hoistway-0.0.7.dist-info").mkdir(parents=True)
    (about / "METADATA").write_text("Name: hoistway\nVersion: 0.0.7\n")
    (tmp_path / "joined.py").write_text(JOINED)
    done = command(tmp_path / "joined.py", cluster.address, about.parent, env=importing_root())
    assert done.returncode == 0, done.stderr


MINE = """
from flax import nnx
from attention import Attention

class Mine(Attention):
    def __init__(self, hparams, rngs):
        super().__init__(hparams, rngs)
        self.dropout = nnx.Dropout(0.1, rngs=rngs)

    def __call__(self, fvs):
        return super().__call__(self.dropout(fvs))
"""


def test_through_deaths_and_kill_9_own_code_learns_on_nodes_as_in_one_process(cluster, tmp_path):
    mine = shutil.copytree(EXAMPLES, tmp_path / "mine")
    (mine / "mine.py").write_text(MINE)
    flags = [*TINY_RUN, *ENDLESS, "--calls", "buttons", "--checkpoint-every-s", 0.2]
    flags += ["--network", f"{mine}/mine.py:Mine", "--reward", f"{mine}/stops.py:time_and_stops"]
    with Watched(tmp_path / "run", *flags, "--address", cluster.address) as watched:
        run = watched.run
        watched.wait_until(run.config_path.exists)
        shutil.rmtree(mine)  # before any worker has started
        shutil.rmtree(run.path / "code")
        watched.wait_for_iterations(1)
        for role in ("Trainer", "ReplayBuffer"):
            kill_after_a_checkpoint(watched, cluster.actors_of(role)[0][0])
        saved = checkpoints(run)
        watched.wait_until(lambda: checkpoints(run) != saved)
        watched.process.kill()
        watched.finish()
    assert not (run.path / "summary.json").exists()

    (tmp_path / "unbroken").mkdir()
    shutil.copy(run.config_path, tmp_path / "unbroken")  # with no checkpoint, it starts afresh
    here = ["--trust-code", "--local-mode", "--address", "None"]
    here += ["--stop-iters", checkpoints(run)[-1] + 2]
    unbroken = resumed(open_run(tmp_path / "unbroken"), *here)
    assert story(resumed(run, *here)) == story(unbroken)
    assert weights(run) == weights(unbroken)
    roles = run.summary()["roles"]
    assert (roles["trainer"]["restarts"], roles["replay"]["restarts"]) == (1, 1)
