"""The four figures that Crites and Barto report, as they define them."""

import numpy as np

from evaluation.comparison import Comparison

TRAFFIC = {"": "down only", "-up2": "2 up a minute", "-up4": "4 up a minute"}  # by a name's end
_IN_WORDS = {"pretrained": "specialist", "learned": "specialist", "pretrained-driver": "driver"}
HEADER = (
    *("traffic", "calls", "controller"),
    *("mean wait (s)", "mean squared wait (s²)", "system time (s)", "over 60 s"),
)


def row(traffic: str, result: Comparison, name: str) -> list[str]:
    riders = np.concatenate([episode.riders for episode in result.episodes[name]])
    # Their times end when a rider has entered, and has left.
    wait_s, system_s = (riders[end] - riders["arrival_s"] for end in ("board_s", "exit_s"))
    return [
        traffic,
        result.scenario.building.calls,
        _IN_WORDS.get(name, f"`{name}`"),
        f"{wait_s.mean():.1f}",
        f"{(wait_s**2).mean():.0f}",
        f"{system_s.mean():.1f}",
        f"{(wait_s > 60).mean():.2%}",
    ]
