"""The simulator's speed on `lunch`, per CPU-second and without statistics, beside its peers."""

import dataclasses
import os
import time
from collections.abc import Callable
from statistics import median
from typing import Any

from benchmarks.runs import print_table
from controllers.heuristics import ETD, RoundRobin
from controllers.policy_files import PRETRAINED, Policy
from controllers.protocol import BatchController
from simulator.evolver import Evolver, EvolverConfig
from simulator.scenario import Objective, Scenario
from simulator.scenario_files import load_scenario
from simulator.state import Rider, State
from simulator.stepping.button_batch import new_batch
from simulator.tables.installation import install
from tests.simulator import reference_buttons, reference_model
from tests.simulator.reference_inputs import simulate, simulate_buttons
from training.roles.messages import Snapshot
from training.roles.simulator import Simulator
from utils.machine.threads import ONE_THREAD
from utils.settings.seeds import Stream, generator

LUNCH = load_scenario("lunch")
_ROUNDS = 5

Work = Callable[[], int]  # returns the riders that it simulated


class PlainETD:
    def pick(self, state: State, rider: Rider) -> int:
        return int(state.marginal_cost.argmin())


class PlainRoundRobin:
    turn = -1

    def pick(self, state: State, rider: Rider) -> int:
        self.turn += 1
        return self.turn % 6


def batched(scenario: Scenario, controller: BatchController, buildings: int = 256) -> Work:
    arrivals = [
        scenario.source.window(generator(Stream.TEST, 0, n), 1300) for n in range(buildings)
    ]

    def work() -> int:
        batch = new_batch(install(scenario), arrivals)
        while batch.active.any():
            batch.assign(controller.pick_batch(batch))
        return 1300 * buildings

    return work


def simpy_model(rule: Any) -> Work:
    arrivals = LUNCH.source.window(generator(Stream.TEST, 0, 0), 1300)
    return lambda: len(simulate(LUNCH, arrivals, rule))


def with_buttons(reassign: bool) -> tuple[Work, Work]:
    """Batched ETD, and the SimPy model with that rule."""
    building = dataclasses.replace(LUNCH.building, calls="buttons", reassign=reassign)
    scenario = dataclasses.replace(LUNCH, building=building)
    arrivals = scenario.source.window(generator(Stream.TEST, 0, 0), 1300)
    ours = batched(scenario, ETD(), 64)
    return ours, lambda: len(simulate_buttons(scenario, arrivals, reference_buttons.etd))


def stepped(controller: type) -> Work:
    def work() -> int:
        evolver = Evolver(EvolverConfig(controller=controller(), scenario=LUNCH, seed=0, race=True))
        riders = 0
        while not evolver.done:
            evolver.step()
            riders += 1
        return riders

    return work


def collected() -> Work:
    policy = Policy.load(PRETRAINED / "lunch.npz")
    simulator, snapshot = Simulator(LUNCH, policy.spec, 8, 0), Snapshot(0, policy.weights)
    return lambda: sum(episode.actions.size for episode in simulator.collect(snapshot, 0)[1])


def race(work: Work, peer: Work) -> list[str]:
    """They take turns, so that a slow spell of the machine meets both. Medians of the rounds."""
    work(), peer()
    ours, theirs = zip(*((_rate(work), _rate(peer)) for _ in range(_ROUNDS)), strict=True)
    ratio = median(a / b for a, b in zip(ours, theirs, strict=True))
    return [f"{median(ours):,.0f}", f"{median(theirs):,.0f}", f"{ratio:.3g}"]


def _rate(work: Work) -> float:
    started = time.process_time()
    return work() / (time.process_time() - started)


def _resized(floors: int, cars: int, demand: float) -> Scenario:
    building = dataclasses.replace(LUNCH.building, floors=floors)
    group = (dataclasses.replace(LUNCH.cars[0], count=cars),)
    return dataclasses.replace(LUNCH, building=building, cars=group, demand=demand)


if __name__ == "__main__":
    os.environ.update(ONE_THREAD)
    etd, turns = simpy_model(reference_model.etd), simpy_model(reference_model.round_robin)
    usual = batched(LUNCH, ETD(), 64)
    # Demand is set so that a car has about as many riders as in `lunch`.
    tall, wide = _resized(160, 6, 0.2), _resized(16, 30, 8)
    priced = dataclasses.replace(LUNCH, objective=Objective(energy=0.3))
    pairs = {
        "batched `etd` / SimPy": (batched(LUNCH, ETD()), etd),
        "batched `round-robin` / SimPy": (batched(LUNCH, RoundRobin()), turns),
        "batched `etd`, buttons, fixed calls / SimPy": with_buttons(reassign=False),
        "batched `etd`, buttons, reassigning / SimPy": with_buttons(reassign=True),
        "`Evolver.step()`, ETD in Python / SimPy": (stepped(PlainETD), etd),
        "`Evolver.step()`, round-robin in Python / SimPy": (stepped(PlainRoundRobin), turns),
        "collecting with the network / batched `etd`": (collected(), usual),
        "`etd` with a price on energy / with none": (batched(priced, ETD(), 64), usual),
        "`etd` on 160 floors / on 16": (batched(tall, ETD(), 64), usual),
        "`etd` with 30 cars / with 6": (batched(wide, ETD(), 64), usual),
    }
    rows = [[name, *race(*pair)] for name, pair in pairs.items()]
    print_table(["work / peer", "riders per CPU-second", "the peer's", "ratio"], rows)
