"""Small buildings and scripted riders for the tests."""

import dataclasses
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from controllers.policy_files import Policy
from simulator.building import Building, Cars
from simulator.evolver import Evolver, EvolverConfig
from simulator.scenario import Scenario
from simulator.traces.trace import Trace
from simulator.traffic import ARRIVAL, Period

ROOT = Path(__file__).parents[2]
FORMAT_1 = ROOT / "tests/fixtures/format-1"
FORMAT_2 = ROOT / "tests/fixtures/format-2"
FORMAT_3 = ROOT / "tests/fixtures/format-3"
EXAMPLES = ROOT / "examples/agents"
ALL_OWN_PARTS = [
    *("--agent", f"{EXAMPLES}/quantile.py:QuantileDQN"),  # which has its own network
    *("--features", f"{EXAMPLES}/inputs.py:spread"),
    *("--reward", f"{EXAMPLES}/stops.py:time_and_stops"),
]

# Round numbers: with 4 m storeys, a flight of n floors takes 2n + 3 s, and must brake after 2n s.
# (At n = 1 the car does not reach its top speed: 1 + sqrt(17) s.)
ROUND = Cars(
    capacity=2,
    speed_m_s=2,
    acceleration_m_s2=1,
    jerk_m_s3=1,
    start_delay_s=0,
    door_open_s=2,
    door_close_s=3,
    dwell_s=1,
    transfer_s=1,
)

UP_PEAK = (Period(riders_per_5min=126),)

# Even cars serve the low floors, odd ones the high: every rider has a car that cannot be used.
BANKS = Scenario(
    Building(floors=6, parking="lobby"),
    (Cars(serves=(0, 1, 2)), Cars(serves=(0, 3, 4, 5))) * 2,
    (Period(riders_per_5min=60, incoming=0.5, outgoing=0.5),),
)


class Rule:
    """A controller that is one function."""

    def __init__(self, pick):
        self.pick = pick


def scripted(scenario, riders):
    """The scenario with these (arrival_s, origin index, destination index) as its traffic."""
    trace = Trace("script", scenario.building.floors, np.array([*riders], ARRIVAL))
    return dataclasses.replace(scenario, trace=trace)


def one_car(riders, parking="stay", **changes):
    """An Evolver of ten floors and one ROUND car."""
    cars = (dataclasses.replace(ROUND, **changes),)
    scenario = Scenario(Building(floors=10, parking=parking), cars)
    return Evolver(EvolverConfig(scenario=scripted(scenario, riders)))


def run(evolver):
    steps = []
    while not evolver.done:
        steps.append(evolver.step())
    return steps


def finish(evolver):
    run(evolver)
    return evolver.record()


def overridden(*words):
    """A command line in which a later value of a flag takes the place of an earlier one."""
    flags = []
    for word in map(str, words):
        if word.startswith("--") or not flags:
            flags.append([])
        flags[-1].append(word)
    last = {flag[0]: flag for flag in flags}
    repeatable = ("--scenario", "--vary", "--by", "--baselines")
    kept = (flag for flag in flags if flag is last[flag[0]] or flag[0] in repeatable)
    return [word for flag in kept for word in flag]


def command(script, *arguments, cwd=ROOT, **options):
    words = [sys.executable, str(ROOT / script), *map(str, arguments)]
    return subprocess.run(words, cwd=cwd, capture_output=True, text=True, timeout=600, **options)


def importing_root(**variables):
    """The environment for a script that lies elsewhere, and is to import this checkout."""
    path = f"{ROOT}{os.pathsep}{os.environ['PYTHONPATH']}"
    return os.environ | {"PYTHONPATH": path} | variables


def refusal(main, capsys, *arguments):
    """The one line with which a command refuses its input."""
    assert main([*map(str, arguments)]) == 2
    printed = capsys.readouterr()
    assert printed.out == ""
    (line,) = printed.err.splitlines()
    return line


def weights(run):
    """A run folder's policy, in a form that `==` compares."""
    return {name: array.tolist() for name, array in Policy.load(run.policy_path).weights.items()}
