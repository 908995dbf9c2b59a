"""Two learners on half-batches, beside one on whole batches. Each argument is the flags of one
such trial, for which it prints how far apart they end."""

import json
import shlex
import sys
from unittest.mock import patch

import numpy as np

from training.cluster.backends import open_backend, ray_session
from training.cluster.supervisor import Supervisor
from training.loop.workers import Workers
from training.metrics.counters import Counters
from training.planning.plan import Plan
from training.roles.replay import ReplayBuffer
from training.roles.simulator import Simulator
from training.roles.trainer import Trainer
from training.settings import Settings
from utils.settings.flags import parse_flags


def largest_gap(one, other):
    return max(float(np.abs(one[name] - other[name]).max()) for name in one if one[name].size)


class Idle:
    """In place of the evaluator that `Workers` insists on, which is slow to start."""

    def __init__(self, *_):
        pass


@patch("training.roles.evaluator.Evaluator", Idle)
def trial(plan):
    with open_backend(plan.settings, plan.bytes_in_flight) as backend:
        # This process does the other roles' work.
        backend.placements = [p for p in backend.placements if p.role in ("trainer", "evaluator")]
        supervisor = Supervisor(backend, 300, Counters(), print)
        workers = Workers(plan, supervisor)
        supervisor.wait_until_up(workers.learners)
        workers.join_learners()
        alone, buffer = Trainer(plan.agent), ReplayBuffer(plan.replay_shape, plan.returns, 0)
        first = alone.snapshot()
        buffer.add(Simulator(plan.training, plan.agent, 2, 0).collect(first, 1)[1])
        for iteration in range(2):
            _, *halves = buffer.sample(iteration, 3, [16, 16])
            pairs = zip(workers.learners, halves, strict=True)
            together = supervisor.results([supervisor.call(w, "train", 0.0, h) for w, h in pairs])
            whole = alone.train(0.0, *halves)
        one, other = workers.ask_all(workers.learners, "state")
        supervisor.stop()
    return {
        "between_learners": largest_gap(one, other),
        "from_one_learner": largest_gap(together[0].snapshot.weights, whole.snapshot.weights),
        "from_the_start": largest_gap(whole.snapshot.weights, first.weights),
        "losses": [together[0].loss, together[1].loss, whole.loss],
    }


if __name__ == "__main__":
    plans = [Plan.new(parse_flags(Settings, shlex.split(w))).calibrated() for w in sys.argv[1:]]
    with ray_session(plans[0].settings, plans[0].bytes_in_flight):
        for plan in plans:
            print(json.dumps(trial(plan)))
