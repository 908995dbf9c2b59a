"""What panels and double decks are worth in one building, and how `general` fares with them."""

from dataclasses import replace

from matplotlib.figure import Figure

from benchmarks.quality.method import AHEAD, RIVALS, TIME, leads, means, race, with_building
from benchmarks.quality.published import Check
from benchmarks.tables import Row
from benchmarks.training_runs import ROOT
from controllers.heuristics import ETD
from evaluation.sweep.saturation import DemandSearch
from simulator.building import Building, Cars
from simulator.scenario import Scenario
from simulator.scenario_files import load_scenario
from simulator.traffic import Period

_RIDERS_PER_5MIN = 100
_OFFICE = Scenario(  # single decks need only the lobby's lower level
    Building(floors=18, entrances=(0, 1), entrance_shares=(1, 0), parking="lobby", calls="buttons"),
    (Cars(count=6),),
    (Period(riders_per_5min=_RIDERS_PER_5MIN),),
)
_DOUBLE = replace(with_building(_OFFICE, entrance_shares=None), cars=(Cars(count=6, decks=2),))
_SYSTEMS = {  # each with its colour and its marker
    "buttons": (_OFFICE, "#d55e00", "v"),
    "panels at the lobby": (with_building(_OFFICE, destination_floors=(0,)), "#e69f00", "D"),
    "destination calls": (_OFFICE.with_calls("destination"), "#0072b2", "o"),
    "double decks, buttons": (_DOUBLE, "#cc79a7", "^"),
    "double decks, destination calls": (_DOUBLE.with_calls("destination"), "#009e73", "s"),
}
_DEMANDS = [step / 4 for step in range(2, 21)]
_EPISODES_OF_A_POINT = 10
_WARMUP_S = 300


def towers(check: Check) -> None:
    tower = load_scenario(ROOT / "examples" / "sky-lobby.toml")
    buildings = {"`examples/sky-lobby.toml`": tower}
    for name, demand in (("panels at the lobby", 1.25), ("double decks, destination calls", 2.5)):
        buildings[name] = replace(_SYSTEMS[name][0], demand=demand, name=name)
    rows: list[Row] = []
    for name, scenario in buildings.items():
        result = race([*RIVALS, "general"], scenario, check.episodes)
        rows.append((name, *means(result, TIME), *leads(result, "general")))
        if scenario is tower:
            check.require("the lead of general in the tower", leads(result, "general")[1], 0)
    check.table(["building", *(f"`{name}` (s)" for name in (*RIVALS, "general")), *AHEAD], rows)


def systems(check: Check) -> None:
    episodes = min(check.episodes, _EPISODES_OF_A_POINT)
    figure = Figure(figsize=(9, 4.8), dpi=110, layout="constrained")
    carried, times = figure.subplots(1, 2, sharex=True)
    rows: list[Row] = []
    for name, (scenario, colour, marker) in _SYSTEMS.items():
        demands = [_RIDERS_PER_5MIN * demand for demand in _DEMANDS]
        rates, times_s = [], []
        for demand in _DEMANDS:
            result = race(["etd"], scenario.scaled(demand), episodes, warmup_s=_WARMUP_S)
            rates.append(result.overall("etd").riders_per_5min)
            if 2 * result.saturated_episodes("etd") < episodes:
                times_s.append(result.mean("etd").mean)
            elif len(rates) >= len(times_s) + 3:
                break
        style = {"color": colour, "marker": marker, "markersize": 4, "label": name}
        carried.plot(demands[: len(rates)], rates, **style)
        times.plot(demands[: len(times_s)], times_s, **style)
        search = DemandSearch(scenario.scaled(_DEMANDS[len(times_s) - 1]), episodes, result.seed)
        most = search.capacity({"etd": ETD}, []).building
        rows.append((name, str(most), f"{times_s[_DEMANDS.index(1)]:.1f}"))
    carried.set(ylabel="riders delivered per 5 minutes", title="What is carried")
    times.set(ylabel="time to destination (s)", title="How long it takes, until it saturates")
    for axes in (carried, times):
        axes.set(xlabel="demand (riders per 5 minutes)", ylim=(0, None))
        axes.grid(color="0.92")
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(
        *carried.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False
    )
    check.table(["system", "handling capacity", "time to destination at 100 (s)"], rows)
    check.picture(figure, "systems.png")
