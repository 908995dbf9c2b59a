"""Keeping the riders of a run's evaluations apart from all that its policy has trained on."""

import dataclasses
import math
from functools import partial

from controllers.episodes.files import StoredEpisodes
from controllers.parts.seen_riders import Learned, Marks
from evaluation.entrants.held_out import from_episodes, from_list, riders_met, seeds_met
from simulator.scenario import Scenario
from simulator.traces.trace import Trace
from training.setup.offline import LEAST_SETS
from utils.errors import InputError


def list_parts(scenario: Scenario, inherited: Learned) -> tuple[Scenario, Scenario, Learned]:
    """The scenario with its list's part for training, the same for evaluation, and those riders.

    If the policy of --init-from has met riders of the usual later parts, evaluation and the final
    race share those that it has left.
    """
    trace = scenario.trace
    assert trace is not None
    training, evaluation, _ = trace.split()
    own = from_list(trace)
    if met := _overlap(trace, inherited, own):
        if met > len(trace) - 2:
            raise InputError(
                f"--init-from has learned from all of {trace.name}, so no rider is left to "
                "evaluate on: give a list that goes on for longer, or another"
            )
        end = math.ceil((met + len(trace)) / 2)
        training, evaluation = trace.part(0, met), trace.part(met, end)
        own = (Marks.of(trace.arrivals[:end]),)
    timed = partial(dataclasses.replace, scenario, cars=scenario.timed_cars)
    return timed(trace=training), timed(trace=evaluation), own


def stored_riders(stored: StoredEpisodes, inherited: Learned) -> Learned:
    """The riders that a run on stored episodes meets. Those that it holds out must not be among
    those that the policy of --init-from has trained on."""
    own, scenario = from_episodes(stored), stored.scenario
    if scenario.trace is not None:
        overlaps = bool(_overlap(scenario.trace, inherited, own))
    else:
        # A longer recording of the same seed begins with the same episodes.
        least = max([LEAST_SETS, *(marks.episodes + 1 for marks in own)])
        longer = tuple(marks for marks in inherited if marks.episodes >= least)
        overlaps = bool(own) and stored.seed in seeds_met(longer, scenario)
    if overlaps:
        raise InputError(
            "--init-from has trained on the riders that these episodes would hold out: record "
            + ("another passenger list" if scenario.trace else "them with another --seed")
        )
    return own


def _overlap(trace: Trace, inherited: Learned, own: Learned) -> int:
    """How many of the list's riders an earlier run has met, or 0 if it cannot have trained on the
    part for evaluation: it met only earlier riders, or it divided the list as this run does."""
    met = riders_met(inherited, trace)
    is_apart = met <= len(trace.split()[0]) or trace.test_start <= met <= riders_met(own, trace)
    return 0 if is_apart else met
