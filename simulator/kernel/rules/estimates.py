"""The traffic as a controller has seen it, and the riders whom it expects behind a lit button.

A trip is seen when its destination is: at a panel, or as the rider enters a car.
"""

import numpy as np

from simulator.kernel.compiling import inner
from simulator.kernel.records import EXPECTED, QUANTILES, RECENT_S, TRIP_KINDS, Record, World

MOST_EXPECTED = 32  # records for one call. More riders than that make each weigh more
_PRIOR_RIDERS, _PRIOR_S = 1.0, 30.0  # of each kind, which keep the first rates sane


@inner
def count_trip(world: World, ride: Record) -> None:
    status, halls = world.status, world.halls
    is_from, is_to = halls[ride.origin].is_lobby, halls[ride.destination].is_lobby
    kind = 0 if is_from and (ride.origin < ride.destination or not is_to) else 1 if is_to else 2
    for span in range(len(RECENT_S)):
        share = fading(status, span)
        for other in range(TRIP_KINDS):
            status.seen[span, other] *= share
        status.seen[span, kind] += 1
    status.seen_s = status.now_s


@inner
def fading(status: Record, span: int) -> float:
    """What is left now of the counts in `status.seen[span]`."""
    return float(np.exp((status.seen_s - status.now_s) / RECENT_S[span]))


@inner
def update_rates(status: Record) -> None:
    longest = len(RECENT_S) - 1
    share = fading(status, longest)
    watched_s = RECENT_S[longest] * (1 - np.exp(-status.now_s / RECENT_S[longest]))
    for kind in range(TRIP_KINDS):
        riders = share * status.seen[longest, kind] + _PRIOR_RIDERS
        status.rates[kind] = riders / (watched_s + _PRIOR_S)


@inner
def _rates(status: Record, button: Record) -> tuple[float, float]:
    """Riders a second who go to the lobby, and who go elsewhere."""
    rates = status.rates
    return rates[1] * button.lobby_share, rates[button.other_kind] * button.other_share


@inner
def riders_behind(status: Record, button: Record, lit_s: float) -> float:
    to_lobby, to_others = _rates(status, button)
    return float(1 + (to_lobby + to_others) * (status.now_s - lit_s))


@inner
def records_for(riders: float, most: int) -> int:
    return min(int(riders + 0.5), most, MOST_EXPECTED)


@inner
def imagine(ride: Record, status: Record, button: Record, i: int, count: int) -> None:
    """Give the trip of the i-th of `count` expected riders."""
    to_lobby, to_others = _rates(status, button)
    ride.origin, ride.destination, ride.kind = button.floor, button.lobby, EXPECTED
    ride.is_at_button = True
    if count == 1 and to_others < 0.99 * to_lobby:  # the usual case needs no division
        return
    # Rounded, so that noise cannot decide where a share of exactly a half sends a rider.
    share = np.rint(1e9 * to_others / (to_lobby + to_others)) / 1e9
    quantile = (i + 0.5) / count
    if quantile < share:
        place = min(int(QUANTILES * quantile / share), QUANTILES - 1)
        ride.destination = button.destinations[place]
