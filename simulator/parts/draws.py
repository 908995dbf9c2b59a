"""From arrivals to people: each one's kind, and what they will do."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from simulator.kernel.riders import PERSON, Role
from simulator.people import MAX_KINDS, Behaviour
from simulator.traffic import UNLISTED, Arrivals

_PATIENCE_SPREAD = 0.5
_LEAST_PATIENCE_S = 1e-6  # 0 would stand for none
_RECENT_CALLS = 20  # of which a false call repeats one
_FALSE_WITHIN_S = 60.0


@dataclass(frozen=True, eq=False)
class Draws:
    behaviour: Behaviour
    chances: NDArray[np.float64]  # [kind, origin, destination]
    can_walk: NDArray[np.bool_]  # [kind]
    is_walked: NDArray[np.bool_]  # [kind, origin, destination]: the trips that need no lift

    def __call__(self, rng: Generator, arrivals: Arrivals) -> Arrivals:
        """As PERSON records, with the false calls among them. Each purpose has a stream of its own,
        so a change of one setting leaves the arrivals and the other draws as they are."""
        behaviour, count = self.behaviour, len(arrivals)
        kinds, stairs, follows, enters, leaves, holds, hold_s, patience, false = rng.spawn(9)
        people = np.zeros(count, PERSON)
        people["kind"] = UNLISTED
        for name in arrivals.dtype.names or ():
            people[name] = arrivals[name]
        trips = people["origin"], people["destination"]

        cumulative = self.chances[:, *trips].cumsum(axis=0)
        drawn = (cumulative <= kinds.random(count)[_firsts(people)] * cumulative[-1]).sum(axis=0)
        people["kind"] = np.where(people["kind"] == UNLISTED, drawn, people["kind"])

        firsts = _firsts(people)
        is_first = firsts == np.arange(count)
        tailgates = ~is_first & (follows.random(count) < behaviour.tailgating)
        walks = stairs.random(count)[firsts] < behaviour.stairs ** np.abs(trips[1] - trips[0])
        people["role"][tailgates] = Role.TAILGATES
        people["role"][walks & self.can_walk[people["kind"]]] = Role.TAKES_STAIRS
        people["role"][self.is_walked[people["kind"], *trips]] = Role.TAKES_STAIRS

        people["slower_in"] = _factors(enters, behaviour.transfer_spread, count) - 1
        people["slower_out"] = _factors(leaves, behaviour.transfer_spread, count) - 1
        does_hold = holds.random(count) < behaviour.door_holds
        people["hold_s"] = does_hold * hold_s.exponential(behaviour.door_hold_s, count)
        if behaviour.patience_s:
            patience_s = behaviour.patience_s * _factors(patience, _PATIENCE_SPREAD, count)
            people["patience_s"] = np.maximum(patience_s, _LEAST_PATIENCE_S)

        if tailgates.any():  # they stand right behind their leaders
            people = people.take(np.lexsort((~(is_first | tailgates), firsts)))
        return _with_false_calls(false, people, behaviour.false_calls)


def calls_among(arrivals: Arrivals) -> int:
    """How many make a call as they come, wherever that is."""
    if arrivals.dtype != PERSON:
        return len(arrivals)
    return int(np.isin(arrivals["role"], (Role.CALLS, Role.FALSE_CALL)).sum())


def kinds_of(arrivals: Arrivals) -> NDArray[np.int32] | int:
    return arrivals["kind"] if "kind" in (arrivals.dtype.names or ()) else 0


def first_call(arrivals: Arrivals) -> Arrivals:
    """The first of them alone, as someone who calls."""
    first = arrivals[:1].copy()
    if first.dtype == PERSON:
        first["role"] = Role.CALLS
    return first


def for_lifts(arrivals: Arrivals) -> Arrivals:
    """The real people who do not take the stairs."""
    return arrivals[arrivals["role"] <= Role.TAILGATES] if arrivals.dtype == PERSON else arrivals


def without_false_calls(arrivals: Arrivals) -> Arrivals:
    return arrivals[arrivals["role"] != Role.FALSE_CALL] if arrivals.dtype == PERSON else arrivals


def _firsts(people: Arrivals) -> NDArray[np.int64]:
    """For each rider, the first of their group."""
    instants = people["arrival_s"].searchsorted(people["arrival_s"])
    trips = (instants << 16) + (people["origin"] << 8) + people["destination"]
    keys = trips * (MAX_KINDS + 1) + people["kind"] - UNLISTED
    _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    return np.asarray(firsts[groups])


def _factors(rng: Generator, spread: float, count: int) -> NDArray[np.float64]:
    """Gamma distributed, with a mean of 1."""
    variance = spread**2
    return rng.gamma(1 / variance, variance, count) if variance > 1e-12 else np.ones(count)


def _with_false_calls(rng: Generator, people: Arrivals, share: float) -> Arrivals:
    if not share:
        return people
    times_s, callers = people["arrival_s"], np.flatnonzero(people["role"] == Role.CALLS)
    whether, which, when = rng.random((len(callers), 3)).T
    after = np.flatnonzero(whether < share)
    back = (which[after] * np.minimum(after + 1, _RECENT_CALLS)).astype(int)
    false, from_s = np.zeros(len(after), PERSON), times_s[callers[after]]
    for name in ("origin", "destination", "kind"):
        false[name] = people[name][callers[after - back]]
    next_s = times_s.take(times_s.searchsorted(from_s, "right"), mode="clip")
    false["arrival_s"] = from_s + when[after] * np.minimum(next_s - from_s, _FALSE_WITHIN_S)
    false["role"] = Role.FALSE_CALL
    both = np.concatenate([people, false])
    return both.take(both["arrival_s"].argsort(kind="stable"))
