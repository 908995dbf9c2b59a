"""Racing controllers on identical riders."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from evaluation.entrants import Entrant, Factory, baselines, entrant_name, factory
from evaluation.groups import Group, as_group, matching_runs, split_group
from evaluation.playing import play
from evaluation.results import MEANS, Results
from evaluation.tables import comparison_table
from simulator.building import MAX_DURATION_S
from simulator.episode import Episode
from simulator.installation import install
from simulator.scenario import Scenario
from simulator.scenario_files import load_scenario
from simulator.traffic import MAX_RIDERS, Arrivals
from utils.errors import InputError, InputWarning, check_number, check_whole, require, suggest
from utils.files import StrPath, spreadsheet_text, write_csv
from utils.progress import LongWork, tracked
from utils.seeds import MAX_SEED, Stream, generator

DEFAULT_EPISODES, MAX_EPISODES = 20, 100_000
_TIMES = ("arrival_s", "pickup_s", "board_s", "dropoff_s", "exit_s")
RIDER_COLUMNS = ("controller", "episode", "rider", "origin", "destination", "car", *_TIMES)

__all__ = ["MEANS", "Comparison", "compare"]

Entrants = Sequence[Entrant] | Mapping[str, Entrant | Sequence[Entrant] | Group]


class Comparison(Results):
    """The results of a race, with the forms in which they are shown and exported."""

    def to_dict(self) -> dict[str, Any]:
        return {
            "controllers": {name: self._entry(name) for name in self.names},
            "reference": self.reference,
            "scenario": self.scenario.name,
            "trace": self.scenario.trace and self.scenario.trace.name,
            "demand": self.scenario.demand,
            "episodes": self.episode_count,
            "seed": self.seed,
            "warmup_s": self.warmup_s,
        }

    def rows(self) -> dict[str, dict[str, Any]]:
        """By controller: every figure, the margins, and the paired differences."""
        rows = {}
        for name in self.names:
            row = vars(self.overall(name)) | {"saturated_episodes": self.saturated_episodes(name)}
            for figure in MEANS:
                difference = self.difference(name, figure)
                row[f"{figure}_margin"] = self.mean(name, figure).margin
                row[f"{figure}_difference"] = difference.mean
                row[f"{figure}_difference_margin"] = difference.margin
            rows[name] = row | {"runs": self.run_count(name)}
        return rows

    def to_dataframe(self) -> Any:
        pandas = require("pandas", extra="notebooks")
        return pandas.DataFrame.from_dict(self.rows(), orient="index").rename_axis("controller")

    def riders_dataframe(self) -> Any:
        """A row per controller, episode and rider."""
        pandas = require("pandas", extra="notebooks")
        return pandas.DataFrame(self._rider_rows(), columns=RIDER_COLUMNS)

    def write_riders_csv(self, path: StrPath) -> None:
        rows = ((spreadsheet_text(name), *rest) for name, *rest in self._rider_rows())
        total = sum(len(each.riders) for episodes in self.episodes.values() for each in episodes)
        write_csv(path, RIDER_COLUMNS, tracked(rows, f"Writing {path}", total))

    def __repr__(self) -> str:
        return repr(comparison_table(self))

    def _entry(self, name: str) -> dict[str, Any]:
        differences = {figure: self.difference(name, figure) for figure in MEANS}
        return vars(self.overall(name)) | {
            **({"runs": self.runs[name]} if name in self.runs else {}),
            "saturated_episodes": self.saturated_episodes(name),
            "intervals": {figure: self.mean(name, figure).interval for figure in MEANS},
            "differences": {
                figure: {"mean": d.mean, "interval": d.interval, "clear_of_zero": d.clear_of_zero}
                for figure, d in differences.items()
            },
        }

    def _rider_rows(self) -> Iterator[tuple[Any, ...]]:
        lowest = self.scenario.building.lowest_floor
        for label, number, episode in self.labelled_episodes():
            riders = episode.riders
            floors = (riders["origin"] + lowest, riders["destination"] + lowest)
            columns = (*floors, riders["car"], *(riders[time] for time in _TIMES))
            for index, row in enumerate(zip(*(c.tolist() for c in columns), strict=True)):
                yield label, number, index, *row


def compare(
    controllers: Entrants | None = None,
    scenario: Scenario | StrPath = "lobby",
    *,
    episodes: int = DEFAULT_EPISODES,
    seed: int = 0,
    warmup_s: float = 0.0,
    reference: str | None = None,
    trust_code: bool = False,
) -> Comparison:
    """Race controllers on the same riders. A trace is one episode, played whole.

    A controller is anything that `compare.py` takes, a class, or an instance to be copied. The
    reference is `etd` if it takes part, and otherwise the first. A name may stand for a list of
    runs, or for a pattern that matches them. By default the baselines race.
    """
    scenario = load_scenario(scenario)
    arrivals = draw_episodes(scenario, episodes, seed)
    check_warmup(warmup_s, arrivals)
    entrants = named(baselines(scenario) if controllers is None else controllers)
    reference = reference or ("etd" if "etd" in entrants else next(iter(entrants)))
    if reference not in entrants:
        raise InputError(
            f"the reference {reference!r} is not racing; {suggest(reference, entrants)}"
        )
    installation = install(scenario)
    played: dict[str, list[Episode]] = {}
    made = factories(entrants, scenario, seed, trust_code)
    for name, one_or_more in made.items():
        played[name] = []
        for run, make in (
            one_or_more.items() if isinstance(one_or_more, dict) else [(name, one_or_more)]
        ):
            with LongWork(f"Playing {run}") as work:
                played[name] += play(run, make, installation, arrivals, seed, work)
    runs = {name: list(group) for name, group in made.items() if isinstance(group, dict)}
    return Comparison(scenario, seed, warmup_s, reference, played, runs)


def named(controllers: Entrants) -> dict[str, Any]:
    """An entrant or a `Group` by each name. One that is entered twice becomes `name #2`."""
    if not controllers:
        raise InputError("there is no controller to compare")
    if isinstance(controllers, Mapping):
        return {name: as_group(each) or each for name, each in controllers.items()}
    entrants: dict[str, Any] = {}
    for entrant in [controllers] if isinstance(controllers, str) else controllers:
        wanted, group = entrant_name(entrant), None
        if isinstance(entrant, str) and (parts := split_group(entrant)):
            wanted, group = parts[0], as_group(matching_runs(parts[1]))
        name, number = wanted, 1
        while name in entrants:
            number += 1
            name = f"{wanted} #{number}"
        entrants[name] = group or entrant
    return entrants


def factories(
    entrants: dict[str, Any], scenario: Scenario, seed: int, trust_code: bool
) -> dict[str, Factory | dict[str, Factory]]:
    """Tuning comes last, so that a mistake in another name is reported before that wait."""
    make = partial(factory, scenario=scenario, seed=seed, trust_code=trust_code)
    made: dict[str, Factory | dict[str, Factory]] = {}
    for name in sorted(entrants, key=lambda name: entrants[name] == "tuned-etd"):
        entrant = entrants[name]
        if isinstance(entrant, Mapping):
            made[name] = {run: make(each) for run, each in entrant.items()}
        else:
            made[name] = make(entrant)
    return {name: made[name] for name in entrants}


def draw_episodes(scenario: Scenario, episodes: int, seed: int) -> list[Arrivals]:
    check_whole("episodes", episodes, 1, MAX_EPISODES)
    check_whole("seed", seed, 0, MAX_SEED)
    drawn, riders = [], 0
    for episode in tracked(range(1 if scenario.trace else episodes), "Drawing riders", episodes):
        drawn.append(scenario.source.episode(generator(Stream.TEST, seed, episode)))
        riders += len(drawn[-1])
        if riders > MAX_RIDERS:
            raise InputError(f"{episodes:,} episodes have over {MAX_RIDERS:,} riders: run fewer")
    return drawn


def check_warmup(warmup_s: float, arrivals: list[Arrivals]) -> None:
    check_number("warmup", warmup_s, 0, MAX_DURATION_S)
    if not any((riders["arrival_s"] >= warmup_s).any() for riders in arrivals):
        cause = f"after the warmup of {warmup_s:g} s" if warmup_s else "in these episodes"
        raise InputError(f"no rider arrives {cause}")
    if warmup_s and all((riders["arrival_s"] >= warmup_s).all() for riders in arrivals):
        message = (
            f"the warmup of {warmup_s:g} s ends before the first rider, so it leaves out no one, "
            "but only that time's standing and parking"
        )
        warnings.warn(message, InputWarning, stacklevel=2)
