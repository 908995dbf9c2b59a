"""Faults that need a hand in Ray itself. It prints what came of them."""

import json
import sys
import time
from pathlib import Path

import numpy as np

from training.cluster import waiting
from training.cluster.backends import RayBackend, open_backend
from training.cluster.placement import Placement
from training.cluster.reservation import Reservation, placed
from training.cluster.supervisor import Supervisor
from training.metrics.counters import Counters
from training.roles.aggregator import Aggregator
from training.roles.messages import Experience
from training.roles.returns import Returns
from training.settings import Cluster, Collecting, Settings
from utils.errors import InputError, RunError
from utils.ray_startup import local_ray


def episodes():
    episode = Experience(
        np.zeros((501, 1, 300), "f2"), np.zeros((500, 1), "i1"), np.ones((500, 1), "f4")
    )
    return [episode]


class Owner:
    def make(self):
        import ray

        # Still under way: a finished object outlives its owner by a moment, and might be fetched.
        return [ray.remote(num_cpus=0)(lambda: time.sleep(600)).remote()]


class Broken:
    def __init__(self):
        raise ValueError("the real cause")


class Slow:
    def __init__(self, gate):
        while not gate.exists():
            time.sleep(0.05)


def lost_and_broken(ray):
    placements = [
        Placement("simulator", 0, {"CPU": 1}, 0),
        Placement("aggregator", 0, {"CPU": 1}, 1),
    ]
    with placed(ray, placements, Cluster()) as group:
        counters, owner = Counters(), ray.remote(Owner).remote()
        supervisor = Supervisor(RayBackend(ray, placements, group), 300, counters, print)
        broken = supervisor.start(placements[0], (Broken,), essential=False)
        aggregator = supervisor.start(placements[1], (Aggregator, Returns(0.9, 2)), essential=False)
        (orphan,) = ray.get(owner.make.remote())
        ray.kill(owner)
        references = [ray.put(episodes()), orphan, ray.put(episodes())]
        calls = [supervisor.call_for_data(aggregator, "aggregate", each) for each in references]
        kept = [call.data for call in calls if supervisor.result(call, source=broken)]
        rows = sum(len(block.steps) for block in ray.get(kept))
        try:
            supervisor.wait_until_up([broken])
        except RunError as error:
            return {"rows": rows, "roles": counters.roles, "error": str(error)}


def start_without_patience(ray, placement, reservation, gate):
    """The actor gets no further until the supervisor has said that it waits."""
    said = []

    def say(line):
        said.append(line)
        gate.touch()

    supervisor = Supervisor(RayBackend(ray, [placement], reservation), 0, Counters(), say)
    try:
        supervisor.wait_until_up([supervisor.start(placement, (Slow, gate), essential=True)])
    except RunError as error:
        said.append(str(error))
    supervisor.stop()
    return said


def slow_starts(ray, gate):
    waiting.FIRST_WORD_S = 0
    trainer = Placement("trainer", 0, {"CPU": 1}, 0)
    with placed(ray, [trainer], Cluster(placement_timeout_s=600)) as reservation:
        slow = start_without_patience(ray, trainer, reservation, gate)
    nowhere = ray.util.placement_group([{"CPU": 1, "lost": 1}])
    homeless = start_without_patience(ray, trainer, Reservation(ray, nowhere), gate)
    ray.util.remove_placement_group(nowhere)
    return {"slow": slow, "homeless": homeless}


def requests(ray):
    while ray.available_resources().get("CPU") != 3:
        time.sleep(0.05)
    with open_backend(Settings(collecting=Collecting(simulators=8)), 0) as backend:
        shares = sorted({placement.resources["CPU"] for placement in backend.placements})
    impossible = Cluster(trainer_resources="CPU=64", placement_timeout_s=1e6)
    try:
        with open_backend(Settings(cluster=impossible), 0):
            pass
    except InputError as error:
        return {"shares": shares, "impossible": str(error)}


def folders(ray):
    """Where the sockets really are, and the modes of the folders above both ways to them."""
    session = Path(ray._private.worker.global_worker.node.get_session_dir_path())
    above = [session.parents[1], session.resolve().parents[1]]
    return {"folders": {str(folder): folder.stat().st_mode & 0o777 for folder in above}}


if __name__ == "__main__":
    with local_ray(cpus=3) as ray:
        outcome = folders(ray) | requests(ray) | lost_and_broken(ray)
        print(json.dumps(outcome | slow_starts(ray, Path(sys.argv[1]))))
