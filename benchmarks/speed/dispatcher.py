"""How long one `Dispatcher.pick` takes, from the facts to the car."""

import time

import numpy as np

from benchmarks.tables import print_table
from controllers.dispatcher import Dispatcher
from controllers.heuristics import ETD
from simulator.evolver import Evolver, EvolverConfig
from simulator.facts import facts_of
from simulator.facts.cars import Facts

_RIDERS = 2000


def calls(scenario: str) -> list[Facts]:
    """Without the recent traffic, which the dispatcher is to count."""
    evolver = Evolver(EvolverConfig(None, _RIDERS, ETD(), scenario, seed=0))
    facts: list[Facts] = []
    while not evolver.done:
        facts.append(facts_of(evolver.step()[1]) | {"recent": None})
    return facts


def times_ms(policy: str, scenario: str, facts: list[Facts]) -> list[float]:
    dispatcher, times = Dispatcher(policy, scenario), []
    for each in facts:
        started = time.perf_counter()
        dispatcher.pick(each)
        times.append(1000 * (time.perf_counter() - started))
    return times[1:]  # the first loads the compiled kernel


if __name__ == "__main__":
    rows = []
    for scenario in ("lobby", "lunch", "tower"):
        facts = calls(scenario)
        riders = np.mean([sum(len(car["riders"]) for car in each["cars"]) for each in facts])
        for policy in ("general", "etd"):
            figures = np.percentile(times_ms(policy, scenario, facts), [50, 99])
            cells = [f"{each:.2f}" for each in figures]
            rows.append([f"`{scenario}`", f"{riders:.0f}", f"`{policy}`", *cells])
    header = ["scenario", "riders under way", "policy", "median (ms)", "99th percentile (ms)"]
    print_table(header, rows)
