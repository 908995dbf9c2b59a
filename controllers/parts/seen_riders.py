"""Which riders a policy has learned from, so that it is never tested on them.

A policy's file does not hold the riders. It holds marks by which they are known again: each is a
checksum of the gaps and the trips of a few consecutive instants. So a list is recognised under
another name, and also when it was shifted in time, cut or extended. Each mark has a looser form
too, of a few trips alone, for a list whose times were rounded or from which riders were taken.

A list of over about fifty riders is still known after its times were rounded to seconds, or a fifth
of its riders were taken out.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from simulator.building import MAX_DURATION_S
from simulator.traffic import Arrivals
from utils.errors import InputError
from utils.settings.schema import Between, validate
from utils.settings.seeds import Seed

_INSTANTS = 8  # in a mark
_MARKS_OF_A_LIST, _MARKS_OF_A_SEED = 128, 8
_MOST_MATCHES = 10_000  # of one mark, in a list that repeats itself
_SAME_S = 0.002  # times that are this close are one instant, whatever a shift did to their digits
_TRIPS, _ROUNDED_S = 3, 1.0  # in a loose mark, and how far rounding may have moved it
_BEYOND_CHANCE = 12  # loose marks that must agree, beyond twice as many as would by chance

Checksum = Annotated[int, Between(0, 2**53)]
Checksums = NDArray[np.uint64]
Times = NDArray[np.float64]


@dataclass(frozen=True)
class Marks:
    """Consecutive riders that a policy has met."""

    instants: Annotated[int, Between(1, _INSTANTS)]  # in each mark
    checksums: tuple[Checksum, ...]
    # From each mark's last instant to the last rider.
    remaining_s: tuple[Annotated[float, Between(0, MAX_DURATION_S)], ...]
    seed: Seed | None = None  # of the race whose first episode they were. A list has none.
    episodes: Annotated[int, Between(0, 10**9)] = 0  # of that race, if their number is known
    loose: tuple[Checksum, ...] = ()  # for each checksum, if it is a list's

    def __post_init__(self) -> None:
        validate(self)
        if {len(self.checksums), len(self.loose or self.checksums)} != {len(self.remaining_s)}:
            raise InputError("checksums, loose and remaining_s need one length")

    @classmethod
    def of(cls, riders: Arrivals, seed: int | None = None) -> "Marks":
        instants = int(np.clip(len(np.unique(riders["arrival_s"])), 1, _INSTANTS))
        checksums, times_s = _checksums(riders, instants)
        count = min(len(checksums), _MARKS_OF_A_LIST if seed is None else _MARKS_OF_A_SEED)
        kept = np.linspace(0, len(checksums) - 1, count).round().astype(int)
        remaining_s = (times_s[-1:] - times_s[kept]).round(6)
        lasts = riders["arrival_s"].searchsorted(times_s[kept], side="right") - 1
        loose = tuple(_loose_checksums(riders)[lasts].tolist()) if seed is None else ()
        exact = tuple(checksums[kept].tolist())
        return cls(instants, exact, tuple(remaining_s.tolist()), seed, loose=loose)

    def count_in(self, riders: Arrivals) -> int:
        """How many of these riders come no later than the last one that was met. 0 if none was.

        The marks must agree on when that one comes: half of those that should then lie among the
        riders, or else a quarter of the loose ones, and far more than would agree by chance.
        """
        checksums, times_s = _checksums(riders, self.instants)
        end_s, votes, due, _ = self._agreed(self.checksums, checksums, times_s, _SAME_S)
        if votes and 2 * votes >= due:
            return int(riders["arrival_s"].searchsorted(end_s + _SAME_S))
        times_s = riders["arrival_s"]
        end_s, votes, due, found = self._agreed(
            self.loose, _loose_checksums(riders), times_s, _ROUNDED_S
        )
        by_chance = found / max(1, len(np.unique(times_s // _ROUNDED_S)))
        if 4 * votes >= due and votes >= 2 * by_chance + _BEYOND_CHANCE:
            return int(times_s.searchsorted(end_s + _ROUNDED_S, side="right"))
        return 0

    def _agreed(
        self, own: Sequence[int], checksums: Checksums, times_s: Times, within_s: float
    ) -> tuple[float, int, int, int]:
        """The time of the last rider on which most marks agree, how many do, how many should then
        lie among these times, and how often any mark was found."""
        found = [
            np.unique(times_s[checksums == checksum][:_MOST_MATCHES]) + remaining_s
            for checksum, remaining_s in zip(own, self.remaining_s, strict=False)
        ]
        ends_s = np.sort(np.concatenate([np.empty(0), *found]))
        if not len(ends_s):
            return 0, 0, 0, 0
        votes = ends_s.searchsorted(ends_s + within_s) - np.arange(len(ends_s))
        end_s = ends_s[votes.argmax()]
        due_s = end_s - np.array(self.remaining_s)
        due = np.count_nonzero((due_s > times_s[0] - within_s) & (due_s < times_s[-1] + within_s))
        return end_s, int(votes.max()), int(due), len(ends_s)


Learned = tuple[Marks, ...]


def joined(*each: Learned) -> Learned:
    return tuple(dict.fromkeys(marks for learned in each for marks in learned))


def _checksums(riders: Arrivals, instants: int) -> tuple[Checksums, Times]:
    """The checksum of every run of that many instants, and the time of its last one.

    A trip is the number of floors that it rises, so that a new basement changes nothing. The order
    of the riders within an instant does not matter.
    """
    times_s, firsts = np.unique(riders["arrival_s"], return_index=True)
    count = len(times_s) - instants + 1
    if count < 1:
        return np.empty(0, np.uint64), np.empty(0)
    trips = np.add.reduceat(_mixed(_rises(riders)), firsts)
    gaps_ms = (1000 * np.diff(times_s)).round().astype(np.uint64)
    sums = trips[:count]
    for step in range(1, instants):
        sums = _mixed(_mixed(sums) + gaps_ms[step - 1 :][:count]) + trips[step:][:count]
    return _mixed(sums) >> np.uint64(11), times_s[instants - 1 :]  # JSON keeps 53 bits


def _loose_checksums(riders: Arrivals) -> Checksums:
    """For each rider, of their trip and of the few before it."""
    rises, sums = _rises(riders), np.zeros(len(riders), np.uint64)
    for back in range(_TRIPS):
        sums = _mixed(sums) + np.roll(rises, back)
    return _mixed(sums) >> np.uint64(11)


def _rises(riders: Arrivals) -> NDArray[np.uint64]:
    return np.asarray(riders["destination"] - riders["origin"]).astype(np.uint64)


def _mixed(values: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Scramble each value's bits. Stored marks depend on these constants."""
    values = (values + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    return (values ^ (values >> np.uint64(29))) * np.uint64(0xD6E8FEB86659FD93)
