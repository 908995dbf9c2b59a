"""Whether the learned policies keep their lead when people do not behave as expected."""

from benchmarks.quality.method import RIVALS, means, race
from benchmarks.quality.published import Check
from benchmarks.tables import Row
from simulator.scenario_files import load_scenario

SCENARIOS = ("lunch", "up-peak")
_POLICIES = ("general", "pretrained")


def people(check: Check) -> None:
    rows: list[Row] = []
    for name in SCENARIOS:
        for world in ("ideal", "typical"):
            result = race(
                [*RIVALS, *_POLICIES], load_scenario(name, behaviour=world), check.episodes
            )
            ahead = [result.gain(policy, "mean_cost", "tuned-etd") for policy in _POLICIES]
            rows.append((f"`{name}`", world, *means(result, "mean_cost"), *ahead))
            check.require(f"the specialist's lead on {name}, {world}", ahead[1])
    names = [*(f"`{name}`" for name in (*RIVALS, "general")), "specialist"]
    leads = [f"{name} ahead of `tuned-etd`" for name in names[2:]]
    check.table(["scenario", "world", *names, *leads], rows, keys=2)
