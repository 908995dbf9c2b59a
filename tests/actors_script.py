"""Faults that need a hand in Ray itself. It prints what came of them."""

import json
import time

import numpy as np

from training.cluster.backends import RayActors, fetch, placed
from training.cluster.placement import Seat
from training.cluster.supervisor import Member
from training.metrics.counters import Monitor
from training.roles.messages import Collection, Experience, Sender
from training.roles.returns import Aggregator
from training.settings import Cluster
from utils.errors import RunError
from utils.hyper_params import HyperParams
from utils.ray_startup import local_ray


def collection():
    episode = Experience(
        np.zeros((501, 1, 300), "f2"), np.zeros((500, 1), "i1"), np.ones((500, 1), "f4")
    )
    return Collection([episode], 0, 0)


class Owner:
    def make(self):
        import ray

        # Still under way: a finished object outlives its owner by a moment, and might be fetched.
        return [ray.remote(num_cpus=0)(lambda: time.sleep(600)).remote()]


class Broken:
    def __init__(self):
        raise ValueError("the real cause")


if __name__ == "__main__":
    seats = [Seat("aggregator", 0, {"CPU": 1}, 0)]
    with local_ray(cpus=2) as ray, placed(ray, seats, Cluster()) as group:
        actors, owner = RayActors(ray, seats, group), ray.remote(Owner).remote()
        aggregator, (orphan,) = (
            actors.start(seats[0], Aggregator, HyperParams()),
            fetch(owner.make.remote()),
        )
        ray.kill(owner)
        references = [ray.put(collection()), orphan, ray.put(collection())]
        parcels = [(Sender("simulator", i), reference) for i, reference in enumerate(references)]
        rows, account = fetch(aggregator.aggregate.remote(parcels, Sender("aggregator")))
        actors.kill(aggregator)

        member = Member(actors, Monitor(lambda event: None), seats[0], Broken)
        try:
            while not member.is_up(1):
                pass
        except RunError as error:
            print(
                json.dumps({"rows": len(rows[0].steps), "lost": account.lost, "error": str(error)})
            )
