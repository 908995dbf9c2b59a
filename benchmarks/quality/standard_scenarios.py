"""The specialists and `general` against ETD and tuned ETD, with destination calls."""

from statistics import fmean

from benchmarks.quality.method import AHEAD, RIVALS, leads, race
from benchmarks.quality.published import Check
from benchmarks.tables import Row
from evaluation.comparison import Comparison
from evaluation.intervals import mean_of
from evaluation.plots import wait_distribution
from simulator.scenario_files import STANDARD_SCENARIOS

_WITHOUT_A_SPECIALIST = ("tower", "office-day")
# Tuned ETD must stay this far ahead of ETD, or a lead over it would mean little.
_LEAST_OF_TUNING = {
    "lobby": 0.066,
    "up-peak": 0.048,
    "heavy-up-peak": 0.084,
    "lunch": 0.060,
    "down-peak": 0.067,
    "interfloor": 0.088,
}


def standard(check: Check) -> None:
    races = {
        name: race([*RIVALS, "pretrained", "general"], name, check.episodes)
        for name in STANDARD_SCENARIOS
    }
    for name, least in _LEAST_OF_TUNING.items():
        check.require(f"the lead of tuned ETD on {name}", races[name].gain("tuned-etd"), least)
    _specialists(check, races)
    races |= {
        name: race([*RIVALS, "general"], name, check.episodes) for name in _WITHOUT_A_SPECIALIST
    }
    _long_waits(check, races)
    _general(check, races)


def _specialists(check: Check, races: dict[str, Comparison]) -> None:
    rows: list[Row] = []
    for name, result in races.items():
        times = [f"{result.mean(each).mean:.1f}" for each in (*RIVALS, "pretrained")]
        ahead = leads(result, "pretrained")
        rows.append((f"`{name}`", *times, *ahead))
        check.require(f"the specialist's lead over tuned ETD on {name}", ahead[1])
    check.table(["scenario", "`etd` (s)", "`tuned-etd` (s)", "specialist (s)", *AHEAD], rows)

    over_etd = fmean(result.gain("pretrained").mean for result in races.values())
    episodes = 10 * check.episodes
    closer = [
        race(["tuned-etd", "pretrained"], name, episodes).gain("pretrained") for name in races
    ]
    lead = mean_of(closer)
    print(f"On average they are {over_etd:.1%} ahead of etd. On {episodes:,} episodes, they are")
    print(f"{100 * lead.mean:.2f} ± {lead.margin:.2%} ahead of tuned-etd.\n")


def _long_waits(check: Check, races: dict[str, Comparison]) -> None:
    rows: list[Row] = []
    for name, result in races.items():
        p95 = {each: f"{result.overall(each).p95_wait_s:.0f}" for each in result.names}
        over_60s = [
            f"{result.overall(each).share_over_60s:.1%}" if "pretrained" in result.names else ""
            for each in ("etd", "pretrained")
        ]
        rows.append([f"`{name}`", p95["etd"], p95.get("pretrained", ""), p95["general"], *over_60s])
    header = ["scenario", "`etd` (s)", "specialist (s)", "`general` (s)"]
    check.table([*header, "over 60 s, `etd`", "over 60 s, specialist"], rows)

    figure = wait_distribution(
        race(
            {"etd": "etd", "tuned-etd": "tuned-etd", "learned": "pretrained"},
            "up-peak",
            check.episodes,
        )
    )
    figure.axes[0].set_title("Waits in the morning up-peak: 16 floors, 6 cars")
    check.picture(figure, "waits.png")


def _general(check: Check, races: dict[str, Comparison]) -> None:
    rows: list[Row] = []
    ahead = {name: leads(result, "general") for name, result in races.items()}
    for name, result in races.items():
        rows.append((f"`{name}`", f"{result.mean('general').mean:.1f}", *ahead[name]))
        check.require(f"the lead of general over tuned ETD on {name}", ahead[name][1])
    check.table(["scenario", "time to destination (s)", *AHEAD], rows)
    for index, rival in enumerate(RIVALS):
        mean = fmean(ahead[name][index].mean for name in STANDARD_SCENARIOS)
        print(f"Over the six standard scenarios, general is {mean:.1%} ahead of {rival}.")
