"""What an update costs with one learner and with two, each on a core of its own."""

import sys
import time

import numpy as np

from benchmarks.tables import print_table
from training.cluster.backends import open_backend
from training.cluster.supervisor import Supervisor
from training.loop.workers import Workers
from training.metrics.counters import Counters
from training.settings import Cluster, Collecting, Settings
from training.setup.run_setup import RunSetup
from utils.hyper_params import HyperParams
from utils.machine.limits import jax_on_the_cpu

_BATCHES = {32: (16, 256, 2048, 16384), 128: (16, 256, 2048), 512: (16, 256, 2048)}  # by width
_REPEATS = 5


def update_ms(width: int, learners: int) -> tuple[int, dict[int, float]]:
    """The network's weights, and by the size of a batch the median milliseconds of an update."""
    settings = Settings(
        learner=HyperParams(hidden_size=width),
        collecting=Collecting(evolvers=16),
        cluster=Cluster(learners=learners),
    )
    setup, times = RunSetup.new(settings).calibrated(), {}
    with open_backend(settings, 2_000_000_000) as backend:
        supervisor = Supervisor(backend, 300, Counters(), print)
        workers = Workers(setup, supervisor)
        supervisor.wait_until_up(supervisor.workers)
        workers.join_learners()
        snapshot = supervisor.ask(workers.trainer, "snapshot")
        episodes = supervisor.call_for_data(workers.sources[0], "collect", snapshot, 1).data
        supervisor.ask(workers.shards[0], "add", episodes)

        def timed_s(batch: int, updates: int) -> float:
            widths = [batch // setup.hparams.twins // learners] * learners
            _, *parts = supervisor.ask(workers.shards[0], "sample", 0, updates, widths)
            pairs = list(zip(workers.learners, map(backend.put, parts), strict=True))
            spent_s = []
            for _ in range(1 + _REPEATS):  # the first compiles
                started = time.perf_counter()
                supervisor.results([supervisor.call(w, "train", 0.0, part) for w, part in pairs])
                spent_s.append(time.perf_counter() - started)
            return float(np.median(spent_s[1:]))

        for batch in _BATCHES[width]:
            updates = max(4, min(200, 2_000_000 // (batch * width)))
            times[batch] = 1000 * timed_s(batch, updates) / updates
        supervisor.stop()
    return sum(array.size for array in snapshot.weights.values()), times


def main() -> None:
    rows = []
    for width in _BATCHES:
        print(f"Timing {width} units", file=sys.stderr, flush=True)
        (weights, one), (_, two) = update_ms(width, 1), update_ms(width, 2)
        for batch in one:
            times = f"{one[batch]:.2f}", f"{two[batch]:.2f}", f"{one[batch] / two[batch]:.2f}"
            rows.append([f"{width}", f"{weights:,}", f"{batch:,}", *times])
    header = ["units", "weights", "batch", "one learner (ms)", "two learners (ms)", "speed-up"]
    print_table(header, rows)


if __name__ == "__main__":
    with jax_on_the_cpu():
        main()
