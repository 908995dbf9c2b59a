"""Racing controllers on identical riders."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from evaluation.breakdowns import Figures, breakdown, parse_by
from evaluation.entrants import Entrant, Factory, baselines, entrant_name, factory
from evaluation.exports import RIDER_COLUMNS, rider_rows, write_riders_csv
from evaluation.groups import Group, as_group, matching_runs, split_group
from evaluation.playing import play
from evaluation.recording import as_stored
from evaluation.results import MEANS, Results
from evaluation.shelf import Episodes
from evaluation.tables import race_tables
from simulator.building import MAX_DURATION_S
from simulator.clock import Moment, Window, window_between
from simulator.installation import install
from simulator.scenario import Scenario
from simulator.scenario_files import load_scenario
from simulator.traffic import MAX_RIDERS, Arrivals, RandomTraffic
from utils.errors import InputError, InputWarning, check_number, check_whole, require, suggest
from utils.files import StrPath, check_writable
from utils.progress import LongWork
from utils.seeds import MAX_SEED, Stream, generator

DEFAULT_EPISODES, MAX_EPISODES = 20, 100_000

__all__ = ["MEANS", "Comparison", "compare"]

Entrants = Sequence[Entrant] | Mapping[str, Entrant | Sequence[Entrant] | Group]


class Comparison(Results):
    """The results of a race, with the forms in which they are shown and exported."""

    def to_dict(self, by: str | Iterable[str] = ()) -> dict[str, Any]:
        """`by` names the breakdowns that it is to hold."""
        entries = {name: self._entry(name) for name in self.names}
        for name, entry in entries.items():
            entry["banks"] = {bank: own._entry(name) for bank, own in self.banks.items()}
            if parts := parse_by(by):
                entry["by"] = {part: self.breakdown(name, part) for part in parts}
        window = {"from": self.window.start, "to": self.window.end} if self.window else {}
        return {
            "controllers": entries,
            "reference": self.reference,
            "scenario": self.scenario.name,
            "trace": self.scenario.trace and self.scenario.trace.name,
            "demand": self.scenario.demand,
            "episodes": self.episode_count,
            "seed": self.seed,
            "warmup_s": self.warmup_s,
            **window,
            **({"epsilon": self.epsilon} if self.epsilon else {}),
        }

    def breakdown(self, name: str, by: str) -> dict[str, Figures]:
        """A controller's figures by floor, bank, hour or day."""
        (part,) = parse_by(by)
        return breakdown(self, name, part)

    def row(self, name: str) -> dict[str, Any]:
        """Every figure, the margins, and the paired differences."""
        row = vars(self.overall(name)) | {"saturated_episodes": self.saturated_episodes(name)}
        for figure in MEANS:
            difference = self.difference(name, figure)
            row[f"{figure}_margin"] = self.mean(name, figure).margin
            row[f"{figure}_difference"] = difference.mean
            row[f"{figure}_difference_margin"] = difference.margin
        return row | {"runs": self.run_count(name)}

    def to_dataframe(self) -> Any:
        pandas = require("pandas", extra="notebooks")
        rows = {name: self.row(name) for name in self.names}
        return pandas.DataFrame.from_dict(rows, orient="index").rename_axis("controller")

    def riders_dataframe(self) -> Any:
        """A row per controller, episode and rider."""
        pandas = require("pandas", extra="notebooks")
        return pandas.DataFrame(rider_rows(self), columns=RIDER_COLUMNS)

    def write_riders_csv(self, path: StrPath) -> None:
        write_riders_csv(path, [(self, {})])

    def __repr__(self) -> str:
        return "\n\n".join(map(repr, race_tables(self)))

    def _entry(self, name: str) -> dict[str, Any]:
        return vars(self.overall(name)) | {
            **({"runs": self.runs[name]} if name in self.runs else {}),
            "saturated_episodes": self.saturated_episodes(name),
            "intervals": {figure: self.mean(name, figure).interval for figure in MEANS},
            "differences": {figure: self.difference(name, figure).to_dict() for figure in MEANS},
        }


def compare(
    controllers: Entrants | None = None,
    scenario: Scenario | StrPath = "lobby",
    *,
    episodes: int = DEFAULT_EPISODES,
    seed: int = 0,
    warmup_s: float = 0.0,
    reference: str | None = None,
    trust_code: bool = False,
    between: tuple[Moment, Moment] = (None, None),
    epsilon: float = 0.0,
    record: StrPath | None = None,
) -> Comparison:
    """Race controllers on the same riders. A trace is one episode, played whole.

    A controller is anything that `compare.py` takes, a class, or an instance to be copied. The
    reference is `etd` if it takes part, and otherwise the first. A name may stand for a list of
    runs, or for a pattern that matches them. By default the baselines race. `between` has the
    first and the last time that count, as `--from` and `--to` take them. A share `epsilon`
    of the choices goes to random cars, and `record` is a file to store the episodes in.
    """
    check_number("epsilon", epsilon, 0, 1)
    if record is not None:
        check_writable(record)
    scenario = load_scenario(scenario)
    scenario.check_playable()
    arrivals = draw_episodes(scenario, episodes, seed)
    check_warmup(warmup_s, arrivals)
    if not isinstance(between, tuple | list) or len(between) != 2:
        raise InputError(f'between must be two times, such as ("08:00", None), not {between!r}')
    window = window_between(*between, scenario.clock, scenario.source.duration_s)
    if window is not None:
        _check_window(window, warmup_s, scenario, arrivals)
    entrants = named(baselines(scenario) if controllers is None else controllers)
    reference = reference or ("etd" if "etd" in entrants else next(iter(entrants)))
    if reference not in entrants:
        raise InputError(
            f"the reference {reference!r} is not racing; {suggest(reference, entrants)}"
        )
    made = factories(entrants, scenario, seed, trust_code)
    result = race(made, scenario, arrivals, seed, epsilon=epsilon if epsilon or record else None)
    if record is not None:
        as_stored(scenario, list(result.labelled_episodes()), epsilon, seed).save(record)
    return replace(result, warmup_s=warmup_s, reference=reference, window=window, epsilon=epsilon)


def race(
    made: Mapping[str, Factory | dict[str, Factory]],
    scenario: Scenario,
    arrivals: Sequence[Arrivals],
    seed: int,
    expects_saturation: bool = False,
    epsilon: float | None = None,
) -> Comparison:
    """Every rider counts, and the first controller is the reference."""
    installation = install(scenario)
    played: dict[str, Episodes] = {}
    for name, one_or_more in made.items():
        played[name] = Episodes()
        for run, make in (
            one_or_more.items() if isinstance(one_or_more, dict) else [(name, one_or_more)]
        ):
            with LongWork(f"Playing {run}") as work:
                played[name].extend(
                    play(run, make, installation, arrivals, seed, work, expects_saturation, epsilon)
                )
    runs = {name: list(group) for name, group in made.items() if isinstance(group, dict)}
    return Comparison(scenario, seed, 0.0, next(iter(made)), played, runs)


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


@dataclass(frozen=True)
class _Drawn(Sequence[Arrivals]):
    """Each episode's riders are drawn when they are asked for, and are the same every time."""

    scenario: Scenario
    episodes: int
    seed: int

    def __len__(self) -> int:
        return self.episodes

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[number] for number in range(self.episodes)[index]]
        rng = generator(Stream.TEST, self.seed, range(self.episodes)[index])
        return self.scenario.source.episode(rng)


def draw_episodes(scenario: Scenario, episodes: int, seed: int) -> Sequence[Arrivals]:
    check_whole("episodes", episodes, 1, MAX_EPISODES)
    check_whole("seed", seed, 0, MAX_SEED)
    source = scenario.source
    if isinstance(source, RandomTraffic) and episodes * source.mean_riders > MAX_RIDERS:
        raise InputError(f"{episodes:,} episodes have over {MAX_RIDERS:,} riders: run fewer")
    return _Drawn(scenario, 1 if scenario.trace else episodes, seed)


def check_warmup(warmup_s: float, arrivals: Sequence[Arrivals]) -> None:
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


def _check_window(
    window: Window, warmup_s: float, scenario: Scenario, arrivals: Sequence[Arrivals]
) -> None:
    each_s = (riders["arrival_s"] for riders in arrivals)
    if not any((window.holds(times_s) & (times_s >= warmup_s)).any() for times_s in each_s):
        clock = scenario.clock
        ends = f"{clock.text(warmup_s)} to {clock.text(scenario.source.duration_s)}"
        hint = "" if clock.is_set else '; a scenario sets its clock with start = "07:00"'
        raise InputError(f"no rider arrives {window}: the traffic runs from {ends}{hint}")
