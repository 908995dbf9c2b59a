"""When cars are out of service: from clock times to seconds, and whether the traffic gets there."""

from collections.abc import Iterator
from dataclasses import replace

from simulator.building import MAX_DURATION_S, Cars, Outage, outage_text
from simulator.parts.clock import Clock, parse_reading, window_between
from utils.errors import InputError, located

_MOST_OUTAGES = 1000


def in_seconds(kinds: tuple[Cars, ...], clock: Clock, duration_s: float) -> tuple[Cars, ...]:
    """The same cars, with every outage in seconds. One that has no date comes back every day."""
    timed = []
    for number, cars in enumerate(kinds, start=1):
        with located(f"[[cars]] {number}"):
            spells = [s for each in cars.out_of_service for s in _spells(each, clock, duration_s)]
        timed.append(replace(cars, out_of_service=tuple(spells)) if cars.out_of_service else cars)
    if (count := sum(len(cars.out_of_service) for cars in timed)) > _MOST_OUTAGES:
        raise InputError(f"out_of_service has {count:,} periods; the limit is {_MOST_OUTAGES:,}")
    return tuple(timed)


def check_reached(kinds: tuple[Cars, ...], clock: Clock, duration_s: float) -> None:
    """A race that never comes to an outage would show a building that has none."""
    for number, cars in enumerate(kinds, start=1):
        for outage in cars.out_of_service:
            named = f"[[cars]] {number}: out_of_service {outage_text(outage)}"
            if isinstance(outage[0], str) and not clock.is_set:
                raise InputError(
                    f"{named} is by the clock, so the scenario needs one: give it a start, such as "
                    'start = "07:00"'
                )
            if not any(from_s < duration_s for from_s, _ in _spells(outage, clock, duration_s)):
                span = f", from {clock.text(0)} to {clock.text(duration_s)}" * clock.is_set
                raise InputError(
                    f"{named} is never reached, since the traffic lasts {duration_s:g} s{span}. A "
                    "number is seconds from the traffic's start, and clock times are written as "
                    '["08:00", "09:00"]'
                )


def kept_out(
    kinds: tuple[Cars, ...], timed: tuple[Cars, ...], duration_s: float
) -> tuple[Cars, ...]:
    """For other traffic than the scenario's: cars that are out for all of its own stay out."""
    return tuple(
        replace(cars, out_of_service=((0, MAX_DURATION_S),))
        if is_always_out(own, duration_s)
        else cars
        for cars, own in zip(kinds, timed, strict=True)
    )


def is_always_out(cars: Cars, duration_s: float) -> bool:
    """Of cars whose outages are in seconds."""
    reached_s = 0.0
    for from_s, to_s in sorted(tuple(map(float, each)) for each in cars.out_of_service):
        if from_s <= reached_s:
            reached_s = max(reached_s, to_s)
    return reached_s >= duration_s


def _spells(outage: Outage, clock: Clock, duration_s: float) -> Iterator[tuple[float, float]]:
    start, end = outage
    if not isinstance(start, str):
        yield start, float(end)
        return
    with located("out_of_service"):
        for moment in outage:
            parse_reading(moment)  # a slip is refused even while there is no clock
        if not clock.is_set:  # a passenger list may yet bring one
            return
        window = window_between(start, end, clock, duration_s, ("the start", "the end"))
    assert window is not None
    for from_s, to_s in zip(window.edges_s[::2], window.edges_s[1::2], strict=True):
        if from_s < duration_s and to_s > 0:
            yield max(from_s, 0.0), to_s
