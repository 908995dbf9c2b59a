"""How fast cars are driven on `lunch`: by chance beside the SimPy model, and in training."""

import os
import random
import time
from statistics import median
from typing import Any

import numpy as np

from benchmarks.command_line import run_parts
from benchmarks.speed.collecting import rates
from benchmarks.tables import print_table
from benchmarks.training_runs import print_cost, trained
from evaluation.comparison import compare
from simulator.scenario_files import load_scenario
from tests.simulator.reference_inputs import simulate_driving
from utils.machine.threads import ONE_THREAD
from utils.settings.seeds import Stream, generator

LUNCH = load_scenario("lunch", calls="buttons")
_ROUNDS, _BUILDINGS = 5, 256
_SHORT_RUN = """--scenario lunch --calls buttons --control drive --stop-iters 30
    --eval-every-iterations 0 --test-episodes 0"""


class Chance:
    """Each move that is allowed is as likely. It counts its decisions, in either simulator."""

    def __init__(self) -> None:
        self.decisions, self._many, self._one = 0, np.random.default_rng(0), random.Random(0)

    def drive_batch(self, batch: Any) -> Any:
        self.decisions += int(batch.active.sum())
        return (self._many.random(batch.moves.shape, np.float32) + batch.moves).argmax(axis=1)

    def __call__(self, question: Any) -> int:
        self.decisions += 1
        return self._one.choice([move for move, allowed in enumerate(question.moves) if allowed])


def against_simpy() -> None:
    arrivals = LUNCH.source.episode(generator(Stream.TEST, 0, 0))

    def ours(driver: Chance) -> None:
        compare({"timed": lambda: driver}, LUNCH, episodes=_BUILDINGS)

    def simpy(driver: Chance) -> None:
        simulate_driving(LUNCH, arrivals, driver)

    _, *rounds = [(_rate(ours), _rate(simpy)) for _ in range(1 + _ROUNDS)]  # the first compiles
    cells = [f"{median(each):,.0f}" for each in zip(*rounds, strict=True)]
    ratio = median(own / other for own, other in rounds)
    print_table(["decisions per CPU-second", "SimPy", "times as fast"], [[*cells, f"{ratio:.0f}"]])


def training() -> None:
    rows = []
    for agent in ("dqn", "ppo"):
        run = trained(f"driver-speed-{agent}", *_SHORT_RUN.split(), "--agent", agent)
        print_cost(run)
        figures = rates(run)
        per_cpu_s = 1e6 / sum(figures["us"][role] for role in ("simulator", "replay", "trainer"))
        rows.append([agent, f"{figures['decisions_per_s']:,.0f}", f"{per_cpu_s:,.0f}"])
    print_table(["agent", "decisions a second", "per busy second of the roles"], rows)


def _rate(work: Any) -> float:
    driver, started = Chance(), time.process_time()
    work(driver)
    return float(driver.decisions / (time.process_time() - started))


if __name__ == "__main__":
    os.environ.update(ONE_THREAD)
    run_parts(__doc__, against_simpy, training)
