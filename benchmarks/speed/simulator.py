"""The simulator's speed on `lunch`, per CPU-second and without statistics, beside its peers."""

import os
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from statistics import median
from typing import Any

from benchmarks.command_line import run_parts
from benchmarks.quality.method import with_building, with_cars
from benchmarks.tables import print_table
from controllers.catalogue.names import Factory, policy_factory
from controllers.heuristics import ETD, RoundRobin
from controllers.policy_files import PRETRAINED, Policy
from evaluation.comparison import compare
from simulator.evolver import Evolver, EvolverConfig
from simulator.scenario import Objective, Scenario
from simulator.scenario_files import load_scenario
from simulator.state import Rider, State
from tests.simulator import reference_buttons, reference_model
from tests.simulator.reference_inputs import simulate, simulate_buttons
from training.roles.messages import Snapshot
from training.roles.simulator import Simulator
from utils.machine.threads import ONE_THREAD
from utils.settings.seeds import Stream, generator

LUNCH = load_scenario("lunch")
_ROUNDS, _MANY_BUILDINGS, _BUILDINGS = 5, 256, 64

Work = Callable[[], int]  # returns the riders that it simulated


class BatchedETD(ETD):
    """A race plays `ETD` itself in compiled code, but steps a subclass from Python."""


class PlainETD:
    def pick(self, state: State, rider: Rider) -> int:
        return int(state.marginal_cost.argmin())


class PlainRoundRobin:
    turn = -1

    def pick(self, state: State, rider: Rider) -> int:
        self.turn += 1
        return self.turn % LUNCH.num_cars


def against_simpy() -> None:
    etd = _simpy(simulate, LUNCH, reference_model.etd)
    round_robin = _simpy(simulate, LUNCH, reference_model.round_robin)
    pairs = {
        "`etd`": (_batched(LUNCH, ETD, _MANY_BUILDINGS), etd),
        "`etd`, buttons with fixed calls": _with_buttons(reassign=False),
        "`etd`, buttons with reassignment": _with_buttons(reassign=True),
        "ETD as a `pick_batch`": (_batched(LUNCH, BatchedETD, _MANY_BUILDINGS), etd),
        "`round-robin`": (_batched(LUNCH, RoundRobin, _MANY_BUILDINGS), round_robin),
        "`Evolver.step()`, ETD in Python": (_stepped(PlainETD), etd),
        "`Evolver.step()`, round-robin in Python": (_stepped(PlainRoundRobin), round_robin),
    }
    rows = [[name, *_in_turns(name, *pair)] for name, pair in pairs.items()]
    print_table(["work", "riders per CPU-second", "times as fast as SimPy"], rows)


def harder_work() -> None:
    usual = _batched(LUNCH, BatchedETD, _BUILDINGS)
    priced = replace(LUNCH, objective=Objective(energy=0.3))
    typical = LUNCH.with_behaviour("typical")
    # The demand keeps a car about as busy as in `lunch`.
    tall = _at_demand(with_building(LUNCH, floors=160), 0.2)
    wide = _at_demand(with_cars(LUNCH, 30), 8)
    works = {
        ("`etd` with a price on energy", "`etd` with none"): (priced, BatchedETD),
        ("`etd` with typical people", "`etd` with ideal ones"): (typical, BatchedETD),
        ("`etd` on 160 floors", "`etd` on 16"): (tall, BatchedETD),
        ("`etd` with 30 cars", "`etd` with 6"): (wide, BatchedETD),
    }
    pairs = {names: (_batched(*work, _BUILDINGS), usual) for names, work in works.items()}
    pairs["collecting with the network", "`etd`"] = _collected(), usual
    pairs["`general`", "the specialist"] = (
        _batched(LUNCH, _shipped("general"), _BUILDINGS),
        _batched(LUNCH, _shipped("lunch"), _BUILDINGS),
    )
    rows = [[*names, *_in_turns(names[0], *pair)] for names, pair in pairs.items()]
    print_table(["work", "peer", "riders per CPU-second", "share of the peer's speed"], rows)


def _batched(scenario: Scenario, controller: Any, buildings: int) -> Work:
    def work() -> int:
        result = compare({"timed": controller}, scenario, episodes=buildings)
        return sum(len(episode.riders) for episode in result.episodes["timed"])

    return work


def _shipped(name: str) -> Factory:
    """It is loaded here, so that no round counts the loading."""
    policy = Policy.load(PRETRAINED / f"{name}.npz")
    return policy_factory(policy.spec, policy.weights)


def _stepped(controller: type) -> Work:
    def work() -> int:
        evolver = Evolver(EvolverConfig(controller=controller(), scenario=LUNCH, seed=0, race=True))
        riders = 0
        while not evolver.done:
            evolver.step()
            riders += 1
        return riders

    return work


def _collected() -> Work:
    policy = Policy.load(PRETRAINED / "lunch.npz")
    simulator, snapshot = Simulator(LUNCH, policy.spec, 8, 0), Snapshot(0, policy.weights)
    return lambda: sum(episode.actions.size for episode in simulator.collect(snapshot, 0)[1])


def _simpy(play: Callable[..., Any], scenario: Scenario, rule: Any) -> Work:
    arrivals = scenario.source.window(generator(Stream.TEST, 0, 0), 1300)
    return lambda: len(play(scenario, arrivals, rule))


def _with_buttons(reassign: bool) -> tuple[Work, Work]:
    scenario = with_building(LUNCH, calls="buttons", reassign=reassign)
    ours = _batched(scenario, ETD, _BUILDINGS)
    return ours, _simpy(simulate_buttons, scenario, reference_buttons.etd)


def _at_demand(scenario: Scenario, demand: float) -> Scenario:
    """Its episodes keep their number of riders."""
    (period,) = scenario.traffic
    period = replace(period, duration_s=period.duration_s / demand)
    return replace(scenario, traffic=(period,), demand=demand)


def _in_turns(name: str, work: Work, peer: Work) -> list[str]:
    """The work's rate, and its ratio to the peer's, as medians of the rounds. They take turns, so
    that a slow spell of the machine meets both."""
    print(f"Timing {name}", file=sys.stderr, flush=True)
    work(), peer()
    rounds = [(_rate(work), _rate(peer)) for _ in range(_ROUNDS)]
    rate, ratio = median(a for a, _ in rounds), median(a / b for a, b in rounds)
    return [f"{rate:,.0f}", f"{ratio:.3g}"]


def _rate(work: Work) -> float:
    started = time.process_time()
    return work() / (time.process_time() - started)


if __name__ == "__main__":
    os.environ.update(ONE_THREAD)
    run_parts(__doc__, against_simpy, harder_work)
