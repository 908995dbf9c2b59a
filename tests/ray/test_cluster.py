"""A real Ray cluster of several nodes, all on loopback."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import urllib.request
from contextlib import contextmanager, suppress
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import jsonschema
import psutil
import pytest
import yaml

from learn import main
from tests.support.helpers import EXAMPLES, ROOT, TINY_RUN, command, importing_root, weights
from tests.support.watching import WITH_A_BRIEF_RACE, Watched
from training.cluster.placement import bundles, place_workers
from training.metrics.counters import COUNTERS
from training.run_folder import open_run
from training.settings import Cluster, Collecting, Settings
from utils.settings.flags import parse_flags

PINNED = "--trainer-resources learner=1 --replay-resources store=1 --evaluator-resources head=1"
JOINING = {
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(32),
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}


@contextmanager
def running_cluster(**variables):
    words, pipes = [sys.executable, "-m", "tests.ray.scripts.cluster"], subprocess.PIPE
    environment = os.environ | JOINING | variables
    options = {"cwd": ROOT, "env": environment, "stdin": pipes, "stdout": pipes}
    with subprocess.Popen(words, text=True, **options) as process:
        about = json.loads(next(line for line in process.stdout if line.startswith("{")))
        started = psutil.Process(process.pid).children(recursive=True)
        yield SimpleNamespace(
            **about, remove=lambda name: print(name, file=process.stdin, flush=True)
        )
    for leftover in started:
        with suppress(psutil.Error):
            leftover.kill()


@pytest.fixture
def joining(monkeypatch):
    for name, value in JOINING.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def own_cluster(joining):
    """For a test that removes a node, or reads the metrics that the nodes have gathered."""
    with running_cluster() as cluster:
        yield cluster


@pytest.fixture(scope="module")
def shared_cluster():
    with running_cluster(RAY_enable_metrics_collection="0") as cluster:
        yield cluster


@pytest.fixture
def cluster(shared_cluster, joining):
    return shared_cluster


def actors_on(raylet, role):
    found = []
    for child in psutil.Process(raylet).children():
        with suppress(psutil.Error):
            found += [child] * "".join(child.cmdline()).startswith(f"ray::{role}")
    return found


def roles_on(raylet):
    roles = ("Trainer", "Aggregator", "ReplayBuffer", "Evaluator", "Simulator")
    return {role for role in roles if actors_on(raylet, role)}


def exported(ports):
    direct, text = urllib.request.build_opener(urllib.request.ProxyHandler({})), ""
    direct.addheaders = [("Authorization", f"Bearer {os.environ['RAY_AUTH_TOKEN']}")]
    for port in ports:
        with suppress(OSError):
            text += direct.open(f"http://127.0.0.1:{port}/metrics", timeout=5).read().decode()
    return text


@pytest.mark.slow
def test_roles_run_on_their_nodes_and_training_outlives_a_simulators_node(own_cluster, tmp_path):
    cluster = own_cluster
    flags = [*TINY_RUN, "--address", cluster.address, "--simulators", 2, "--stop-iters", 10**6]
    pinned = [*PINNED.split(), "--simulator-resources", "sim=1", "--placement", "SPREAD"]
    with Watched(tmp_path / "run", *flags, *pinned, "--aggregators", 1, sockets=True) as watched:
        watched.wait_for_iterations(3)
        assert {name: roles_on(raylet) for name, raylet in cluster.raylets.items()} == {
            "head": {"Evaluator"},
            "learner": {"Trainer", "Aggregator"},
            "store": {"ReplayBuffer"},
            "sim_a": {"Simulator"},
            "sim_b": {"Simulator"},
        }
        cluster.remove("sim_b")
        watched.wait_until(
            lambda: "failed, and is replaced as soon as there is room" in watched.output
        )
        watched.wait_for_iterations(10)
        names = ["batch_time_s_bucket", *(f"{counter}_total" for counter in COUNTERS)]
        watched.wait_until(
            lambda: all(f"ray_hoistway_{n}" in exported(cluster.ports) for n in names)
        )
        watched.process.terminate()
        assert watched.finish() == 143
    before, last = watched.run.metrics()[-2:]
    assert last["timesteps"] - before["timesteps"] == 8 * 64  # from the one that is left
    assert not watched.addresses_off_loopback()

    missing = ["--trainer-resources", "GPU=1,quantum=2", "--placement-timeout-s", 1]
    done = command("learn.py", *flags, *missing, "--run-dir", tmp_path / "never")
    assert done.returncode == 2
    assert "no node has CPU=1, GPU=1, quantum=2 for the trainer" in done.stderr


@pytest.mark.slow
def test_two_learners_and_two_shards_learn_through_deaths_and_kill_9(
    cluster, tmp_path, monkeypatch
):
    flags = "--learners 2 --replay-shards 2 --placement SPREAD --checkpoint-every-s 3"
    flags += (
        " --evolvers 32 --replay-megabytes 40 --batch-size 512 --stop-iters 30 --eval-episodes 2"
    )
    flags += f" --address {cluster.address}"
    with Watched(tmp_path / "run", *flags.split(), sockets=True) as first:
        first.wait_until(lambda: list(first.run.path.glob("checkpoint-*")))
        first.wait_for_iterations(2)
        for losses, role in enumerate(("Trainer", "ReplayBuffer"), start=1):
            on_nodes = [actors_on(raylet, role) for raylet in cluster.raylets.values()]
            assert sorted(map(len, on_nodes)) == [0, 0, 0, 1, 1]
            first.seen.update(actor for actors in on_nodes for actor in actors)
            first.wait_for_iterations(2)
            [actors for actors in on_nodes if actors][-1][0].kill()
            first.wait_until(
                lambda n=losses: first.output.count("back to the last checkpoint") >= n
            )
            first.wait_for_iterations(3)
        first.process.kill()
        first.finish()
    assert not (first.run.path / "summary.json").exists()
    assert not first.addresses_off_loopback()

    # This is what `ray job submit` tells a job, which must then start no Ray of its own.
    monkeypatch.setenv("RAY_JOB_CONFIG_JSON_ENV_VAR", "{}")
    monkeypatch.setenv("RAY_ADDRESS", cluster.address)
    with Watched(first.run.path, "--address", "None", resume=True, sockets=True) as second:
        second.wait_for_iterations(1)
        assert not second.actors("Trainer")
        second.beside.update(psutil.Process().children(recursive=True))  # the whole cluster
        assert second.finish() == 0, second.output
    assert not second.addresses_off_loopback()
    summary = second.run.summary()
    assert [line["iteration"] for line in second.run.metrics()] == list(range(31))
    assert summary["roles"]["trainer"]["restarts"] >= 1 <= summary["roles"]["replay"]["restarts"]
    assert summary["devices"] == ["cpu", "cpu"]
    ours, etds = (summary["test"]["controllers"][name]["mean_cost"] for name in ("learned", "etd"))
    assert ours < 0.9 * etds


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


@pytest.mark.slow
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
    refusal = r"the node 127.0.0.1 has Hoistway .*, and the driver has 0.0.7\\+"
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


@pytest.mark.slow
def test_a_cluster_is_asked_for_whole_cpus_and_must_have_the_drivers_version(cluster, tmp_path):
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


@pytest.mark.slow
@pytest.mark.usefixtures("brief_evaluations", "brief_final_race")
def test_an_own_network_trains_on_nodes_without_its_file_and_survives_kill_9(cluster, tmp_path):
    mine = shutil.copytree(EXAMPLES, tmp_path / "mine")
    (mine / "mine.py").write_text(MINE)
    flags = [*TINY_RUN, "--network", f"{mine}/mine.py:Mine", "--stop-iters", "20"]
    flags += ["--reward", f"{mine}/stops.py:time_and_stops", "--checkpoint-every-s", "0"]
    assert main([*flags, "--local-mode", "--run-dir", str(tmp_path / "unbroken")]) == 0

    joining = ["--address", cluster.address, *PINNED.split(), "--simulator-resources", "sim=1"]
    with Watched(tmp_path / "run", *flags, *joining) as watched:
        watched.wait_until(watched.run.config_path.exists)
        shutil.rmtree(mine)  # before any worker has started
        shutil.rmtree(watched.run.path / "code")
        watched.wait_until(lambda: len(list(watched.run.path.glob("checkpoint-*"))) >= 2)
        assert "Trainer" in roles_on(cluster.raylets["learner"])
        watched.process.kill()
        watched.finish()
    assert not (watched.run.path / "summary.json").exists()
    with Watched(
        watched.run.path, "--trust-code", resume=True, program=WITH_A_BRIEF_RACE
    ) as watched:
        assert watched.finish() == 0, watched.output
    assert weights(watched.run) == weights(open_run(tmp_path / "unbroken"))


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    """What came of `actors_script.py`, whose Ray has a long TMPDIR."""
    temporary = tmp_path_factory.mktemp("actors") / ("a long name " * 10).strip()
    temporary.mkdir()
    variables = importing_root(TMPDIR=str(temporary))
    variables.pop("RAY_TMPDIR", None)
    done = command("tests/ray/scripts/actors.py", temporary.parent / "gate", env=variables)
    assert done.returncode == 0, done.stderr
    printed = next(line for line in done.stdout.splitlines() if line.startswith("{"))
    return json.loads(printed) | {"TMPDIR": temporary}


@pytest.mark.slow
def test_ray_starts_in_a_long_tmpdir_in_private_folders_that_are_then_removed(outcome):
    short, real = map(Path, outcome["folders"])
    assert real.parent == outcome["TMPDIR"].resolve()
    assert list(outcome["folders"].values()) == [0o700, 0o700]
    assert not short.exists() and not real.exists()


@pytest.mark.slow
def test_a_slow_start_is_waited_for_but_a_missing_node_is_not(outcome):
    assert all(line.startswith("waiting for the trainer to start") for line in outcome["slow"])
    assert outcome["slow"]
    waiting, error = outcome["homeless"]
    assert waiting.startswith("waiting for a node with CPU=1 for the trainer")
    assert "it needs a node with CPU=1" in error


@pytest.mark.slow
def test_a_local_ray_shares_its_cpus_and_refuses_at_once_what_it_lacks(outcome):
    assert outcome["shares"] == [0.25]
    assert outcome["impossible"] == "no node has CPU=64 for the trainer"


@pytest.mark.slow
def test_a_reference_without_an_owner_and_an_actor_that_cannot_start(outcome):
    assert (outcome["rows"], outcome["roles"]["simulator"]["references_lost"]) == (2 * 501, 1)
    assert "aggregator" not in outcome["roles"]  # it was not to blame, and was not replaced
    assert "failed 3 times in a row" in outcome["error"]
    assert "ValueError: the real cause" in outcome["error"]


def test_bundles_follow_the_flags_and_what_is_free():
    collecting = Collecting(simulators=2, inference="central", aggregators=1)
    settings = Settings(collecting=collecting, cluster=Cluster(replay_resources="cpu=2,store=1"))
    assert bundles(place_workers(settings, {"CPU": 5, "GPU": 1})) == [
        {"CPU": 0.75, "GPU": 1},  # the trainer, inference and the aggregator
        {"CPU": 2, "store": 1},
        {"CPU": 0.25},
        *[{"CPU": 1}] * 2,
    ]


@pytest.mark.parametrize(
    ("flags", "free", "expected"),
    [
        ("", 1, {"simulator": 0.25, "trainer": 0.25}),
        ("", 2, {"simulator": 0.5, "trainer": 0.5}),
        ("--simulators 128", 2, {"simulator": 1, "trainer": 1}),
        ("--simulators 16", 17, {"simulator": 1, "trainer": 0.25}),
        ("--learners 8", 4, {"simulator": 1, "trainer": 1}),
        ("--simulators 4 --simulator-resources CPU=0.25", 2, {"simulator": 0.25, "trainer": 0.25}),
    ],
)
def test_several_simulators_or_learners_ask_for_whole_cpus(flags, free, expected):
    placements = place_workers(parse_flags(Settings, flags.split()), {"CPU": free})
    assert {p.role: p.resources["CPU"] for p in placements if p.role in expected} == expected


def test_the_example_cluster_file_fits_rays_schema():
    schema = Path(find_spec("ray").origin).parent / "autoscaler" / "ray-schema.json"
    config = yaml.safe_load((ROOT / "examples/cluster.yaml").read_text())
    jsonschema.validate(config, json.loads(schema.read_text()))
    assert config["head_node_type"] in config["available_node_types"]
    assert all(
        f"ray:{version('ray')}-py311" in config["docker"][k] for k in ("head_image", "worker_image")
    )


def example_command():
    comments = (ROOT / "examples/cluster.yaml").read_text().replace("\n#", "\n")
    quoted = comments[comments.index('"hoistway-learn') :].partition("\n\n")[0]
    return subprocess.check_output(["sh", "-c", f"printf %s {quoted}"], text=True)


def test_the_example_clusters_command_is_one_line_of_valid_flags():
    sent = example_command()
    assert "\n" not in sent
    assert parse_flags(Settings, sent.split()[1:]).cluster.placement_timeout_s > 600


def test_the_example_clusters_run_is_kept_outside_the_container_and_fetched():
    text = (ROOT / "examples/cluster.yaml").read_text()
    config = yaml.safe_load(text)
    (volume,) = config["docker"]["head_run_options"]
    on_machine, in_container = volume.removeprefix("--volume=").split(":")
    run_dir = Path(parse_flags(Settings, example_command().split()[1:]).run_dir)
    assert run_dir.parent == Path(in_container)
    assert f"mkdir -p {on_machine}" in config["initialization_commands"]
    fetch = f"ray rsync-down examples/cluster.yaml {in_container}/ "
    assert text.index(fetch) < text.index("ray down")
    assert not set(run_dir.parts) & set(config["rsync_exclude"])  # which holds for fetching too
