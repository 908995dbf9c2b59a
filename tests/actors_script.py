"""Faults that need a hand in Ray itself. It prints what came of them."""

import json
import time

import numpy as np

from training.cluster.backends import RayBackend, placed
from training.cluster.placement import Placement
from training.cluster.supervisor import Supervisor
from training.metrics.counters import Counters
from training.roles.aggregator import Aggregator
from training.roles.messages import Experience
from training.roles.returns import Returns
from training.settings import Cluster
from utils.errors import RunError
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


if __name__ == "__main__":
    placements = [
        Placement("simulator", 0, {"CPU": 1}, 0),
        Placement("aggregator", 0, {"CPU": 1}, 1),
    ]
    with local_ray(cpus=3) as ray, placed(ray, placements, Cluster()) as group:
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
            print(json.dumps({"rows": rows, "roles": counters.roles, "error": str(error)}))
