"""What the roles ask of a cluster, and the example of a cluster's file. No Ray is started."""

import json
import subprocess
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import jsonschema
import pytest
import yaml

from tests.support.helpers import ROOT
from training.cluster.placement import bundles, place_workers
from training.settings import Cluster, Collecting, Settings
from utils.settings.flags import parse_flags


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
