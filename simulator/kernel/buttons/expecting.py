"""The riders whom a controller can expect behind a lit button, from those who have entered."""

import numpy as np

from simulator.kernel.buttons.records import QUANTILES
from simulator.kernel.compiling import inner
from simulator.kernel.group import trip_kind
from simulator.kernel.records import RECENT_S, TRIP_KINDS, Array, Record

MOST_EXPECTED = 32  # records for one call. More riders than that make each weigh more
_PRIOR_RIDERS, _PRIOR_S = 1.0, 30.0  # of each kind, which keep the first rates sane


@inner
def count_entry(board: Record, rider: Record, lobby: int, now_s: float) -> None:
    _fade(board.entered, board, now_s)
    board.entered_s = now_s
    for i in range(len(RECENT_S)):
        board.entered[i, trip_kind(rider, lobby)] += 1


@inner
def update_traffic(board: Record, group: Record) -> None:
    """Bring `group.recent` and `board.rates` to the present."""
    _fade(group.recent, board, group.now_s)
    longest = len(RECENT_S) - 1
    watched_s = RECENT_S[longest] * (1 - np.exp(-group.now_s / RECENT_S[longest]))
    for kind in range(TRIP_KINDS):
        board.rates[kind] = (group.recent[longest, kind] + _PRIOR_RIDERS) / (watched_s + _PRIOR_S)


@inner
def _fade(out: Array, board: Record, now_s: float) -> None:
    for i, span_s in enumerate(RECENT_S):
        fading = np.exp((board.entered_s - now_s) / span_s)
        for kind in range(TRIP_KINDS):
            out[i, kind] = fading * board.entered[i, kind]


@inner
def _rates(board: Record, button: Record) -> tuple[float, float]:
    """Riders a second who go to the lobby, and who go elsewhere."""
    return board.rates[1] * button.lobby_share, board.rates[button.other_kind] * button.other_share


@inner
def riders_behind(board: Record, button: Record, age_s: float) -> float:
    to_lobby, to_others = _rates(board, button)
    return 1 + (to_lobby + to_others) * age_s


@inner
def records_for(riders: float, most: int) -> int:
    return min(int(riders + 0.5), most, MOST_EXPECTED)


@inner
def imagine(rider: Record, board: Record, button: Record, lobby: int, i: int, count: int) -> None:
    """Give the trip of the i-th of `count` expected riders."""
    to_lobby, to_others = _rates(board, button)
    # Rounded, so that noise cannot decide where a share of exactly a half sends a rider.
    share = np.rint(1e9 * to_others / (to_lobby + to_others)) / 1e9
    quantile = (i + 0.5) / count
    rider.origin, rider.destination = button.floor, lobby
    if quantile < share:
        place = min(int(QUANTILES * quantile / share), QUANTILES - 1)
        rider.destination = button.destinations[place]
