"""The shipped drivers beside the controllers that give calls to cars."""

import re
from typing import Any

from benchmarks.quality import crites_barto
from benchmarks.quality.method import PAGES, RIVALS, means, race
from benchmarks.quality.published import Check
from benchmarks.tables import Row
from benchmarks.training_runs import ROOT
from simulator.scenario_files import load_scenario

SCENARIOS = (*(f"crites-barto-buttons{end}" for end in crites_barto.TRAFFIC), "lunch")
_OTHERS = ("collective", *RIVALS, "pretrained")
_NAMES = ("`collective`", "`etd`", "`tuned-etd`", "specialist")


def drivers(check: Check) -> None:
    check.page += (PAGES / "drivers.md").read_text()
    rows: list[Row] = []
    for name in SCENARIOS:
        scenario = load_scenario(name, calls="buttons")
        result = race([*_OTHERS, "pretrained-driver"], scenario, check.episodes)
        leads = [result.gain("pretrained-driver", "mean_cost", other) for other in _OTHERS]
        rows.append((f"`{name}`", *means(result, "mean_cost"), *leads))
        if result.saturated_episodes("pretrained-driver"):
            check.failures.append(f"the driver has saturated episodes on {name}")
    check.table(["scenario", *_NAMES, "driver", *(f"ahead of {name}" for name in _NAMES)], rows)

    lunch = load_scenario("lunch", calls="buttons")
    result = race({"collective": "collective", "guide": _of_the_guide()}, lunch, check.episodes)
    lead = result.gain("guide", "mean_cost")
    header = ["scenario", "`collective`", "the guide's driver", "ahead of `collective`"]
    check.table(header, [("`lunch`", *means(result, "mean_cost"), lead)])


def _of_the_guide() -> Any:
    guide, scope = (ROOT / "docs/guides/drive-the-cars.md").read_text(), dict[str, Any]()
    exec(re.findall(r"```python\n(.*?)```", guide, re.DOTALL)[0], scope)
    return scope["Collective"]
