"""Racing controllers on identical riders."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from controllers.catalogue.names import Entrant, Factory, baselines, entrant_name, factory
from controllers.episodes.outside import EPISODES_FILE
from evaluation.entrants.runs import Runs, as_runs, matching_runs, split_pattern
from evaluation.entrants.stored import (
    Stored,
    files_of,
    held_out_from_s,
    stored_entrants,
    unlearned_seed,
)
from evaluation.playing.episode_store import Episodes
from evaluation.playing.episodes import created, play
from evaluation.playing.recording import as_stored, recorded_control
from evaluation.results.breakdowns import Figures, breakdown, parse_by, with_kinds
from evaluation.results.exports import RIDER_COLUMNS, rider_rows, write_riders_csv
from evaluation.results.paired import MEANS, Results
from evaluation.results.tables import race_tables
from simulator.building import MAX_DURATION_S
from simulator.parts.clock import ALWAYS, Moment, Window, window_between
from simulator.parts.draws import for_lifts, kinds_of
from simulator.scenario import Scenario
from simulator.scenario_files import load_scenario
from simulator.statistics import warmup_end_s
from simulator.stepping.questions import control_of
from simulator.tables.installation import install
from simulator.traffic import MAX_RIDERS, Arrivals, RandomTraffic
from utils.errors import InputError, check_number, check_whole, require, suggest
from utils.machine.version import version
from utils.messages.notices import collected, notify
from utils.settings.seeds import MAX_SEED, Stream, generator
from utils.storage.files import StrPath
from utils.terminal.progress import LongWork

DEFAULT_EPISODES, MAX_EPISODES = 20, 100_000

__all__ = ["MEANS", "Comparison", "compare"]

Entrants = Sequence[Entrant] | Mapping[str, Entrant | Sequence[Entrant] | Runs]


class Comparison(Results):
    """The results of a race, with the forms in which they are shown and exported."""

    def to_dict(self, by: str | Iterable[str] = ()) -> dict[str, Any]:
        """`by` names the breakdowns that it is to hold."""
        entries = {name: self._entry(name) for name in self.names}
        for name, entry in entries.items():
            entry["policy"] = self.policies.get(name)
            entry["banks"] = {bank: own._entry(name) for bank, own in self.banks.items()}
            if parts := with_kinds(self, parse_by(by)):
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
            "notices": self.notices,
            "hoistway_version": version(),
        }

    def breakdown(self, name: str, by: str) -> dict[str, Figures]:
        """A controller's figures by floor, bank, kind, hour or day."""
        (part,) = parse_by(by)
        return breakdown(self, name, part)

    def row(self, name: str) -> dict[str, Any]:
        """Every figure, the margins, and the paired differences."""
        row = vars(self.overall(name)) | {"saturated_episodes": self.saturated_episodes(name)}
        del row["kinds"]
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
        """A row per controller, episode and ride."""
        pandas = require("pandas", extra="notebooks")
        return pandas.DataFrame(rider_rows(self), columns=RIDER_COLUMNS)

    def write_riders_csv(self, path: StrPath) -> None:
        write_riders_csv(path, [(self, {})], self.notices)

    def save_episodes(self, path: StrPath) -> None:
        """Of a race that kept its choices."""
        EPISODES_FILE.check(path)
        as_stored(self.scenario, list(self.labelled_episodes()), self.epsilon, self.seed).save(path)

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
    """Race controllers on the same riders. A trace is one episode, played whole, unless its
    riders' kinds or behaviour are drawn.

    A controller is anything that `compare.py` takes, a class, or an instance to be copied. The
    reference is `etd` if it takes part, and otherwise the first. A name may stand for a list of
    runs, or for a pattern that matches them. By default the baselines race. `between` has the
    first and the last time that count, as `--from` and `--to` take them. A share `epsilon`
    of the choices goes to random cars or moves. `record` is a file to store the episodes in.

    No rider counts from whom a racing policy has learned.
    """
    settings = RaceSettings(
        episodes, seed, warmup_s, reference, trust_code, between, epsilon, record is not None
    )
    if record is not None:
        EPISODES_FILE.check(record)
    result = settings.race(controllers, load_scenario(scenario))
    if record is not None:
        result.save_episodes(record)
    return result


@dataclass(frozen=True)
class RaceSettings:
    """How controllers race, whatever the scenario. `compare` says what these mean."""

    episodes: int
    seed: int
    warmup_s: float
    reference: str | None
    trust_code: bool
    between: tuple[Moment, Moment]
    epsilon: float
    keeps_choices: bool  # as `save_episodes` needs
    held_out: Sequence[Stored] = ()  # policies of other races, whose training riders do not count
    only: Any = None  # [kind, origin, destination]: the trips that are played, if not all are
    expects_saturation: bool = False

    def __post_init__(self) -> None:
        check_whole("episodes", self.episodes, 1, MAX_EPISODES)
        check_whole("seed", self.seed, 0, MAX_SEED)
        check_number("epsilon", self.epsilon, 0, 1)

    @property
    def has_window(self) -> bool:
        return bool(self.warmup_s) or self.between != (None, None)

    def race(self, controllers: Entrants | None, scenario: Scenario) -> Comparison:
        scenario.check_playable()
        entrants = named(baselines(scenario) if controllers is None else controllers)
        reference = self.reference or ("etd" if "etd" in entrants else next(iter(entrants)))
        check_reference(reference, entrants)
        with collected() as remarks:
            stored = stored_entrants(entrants, scenario)
            racing = {each.path for each in stored}
            held_out = [*stored, *(each for each in self.held_out if each.path not in racing)]
            seed = unlearned_seed(held_out, [scenario], self.seed)
            arrivals = draw_episodes(scenario, self.episodes, seed)
            if self.only is not None:
                arrivals = [
                    a[self.only[kinds_of(a), a["origin"], a["destination"]]] for a in arrivals
                ]
            window = _counted(scenario, arrivals, self.warmup_s, self.between, held_out)
            made = factories(entrants, scenario, seed, self.trust_code)
            if self.keeps_choices:
                each = (pair for name in made for pair in _by_run(name, made[name]).items())
                recorded_control({run: control_of(created(run, make)) for run, make in each})
            logged = self.epsilon if self.epsilon or self.keeps_choices else None
            result = play_all(made, scenario, arrivals, seed, self.expects_saturation, logged)
        result = replace(result, warmup_s=self.warmup_s, window=window, epsilon=self.epsilon)
        policies = files_of(entrants, stored)
        return replace(result, reference=reference, policies=policies, remarks=tuple(remarks))


def check_reference(reference: str | None, racing: Collection[str]) -> None:
    if reference and reference not in racing:
        raise InputError(f"the reference {reference!r} is not racing; {suggest(reference, racing)}")


def play_all(
    made: Mapping[str, Factory | dict[str, Factory]],
    scenario: Scenario,
    arrivals: Sequence[Arrivals],
    seed: int,
    expects_saturation: bool = False,
    epsilon: float | None = None,
) -> Comparison:
    """Every rider counts, and the first controller is the reference."""
    installation, played = install(scenario), {name: Episodes() for name in made}
    for name, each in made.items():
        for run, make in _by_run(name, each).items():
            with LongWork(f"Playing {run}") as work:
                played[name].extend(
                    play(run, make, installation, arrivals, seed, work, expects_saturation, epsilon)
                )
    runs = {name: list(each) for name, each in made.items() if isinstance(each, dict)}
    return Comparison(scenario, seed, 0.0, next(iter(made)), played, runs)


def _by_run(name: str, made: Factory | dict[str, Factory]) -> dict[str, Factory]:
    return made if isinstance(made, dict) else {name: made}


def named(controllers: Entrants) -> dict[str, Any]:
    """An entrant or `Runs` by each name. One that is entered twice becomes `name #2`."""
    if not controllers:
        raise InputError("there is no controller to compare")
    if isinstance(controllers, Mapping):
        return {name: as_runs(each) or each for name, each in controllers.items()}
    entrants: dict[str, Any] = {}
    for entrant in [controllers] if isinstance(controllers, str) else controllers:
        wanted, runs = entrant_name(entrant), None
        if isinstance(entrant, str) and (parts := split_pattern(entrant)):
            wanted, runs = parts[0], as_runs(matching_runs(parts[1]))
        name, number = wanted, 1
        while name in entrants:
            number += 1
            name = f"{wanted} #{number}"
        entrants[name] = runs or entrant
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
    source = scenario.source
    episodes = episodes if scenario.is_random else 1
    riders = source.mean_riders if isinstance(source, RandomTraffic) else len(scenario.trace or ())
    if episodes * riders > MAX_RIDERS:
        raise InputError(f"{episodes:,} episodes have over {MAX_RIDERS:,} riders: run fewer")
    return _Drawn(scenario, episodes, seed)


def check_warmup(warmup_s: float, arrivals: Sequence[Arrivals], is_list: bool = False) -> float:
    """Returns the time at which the warmup ends."""
    check_number("warmup", warmup_s, 0, MAX_DURATION_S)
    end_s = warmup_end_s(warmup_s, arrivals[0]["arrival_s"][0]) if is_list else warmup_s
    if not any((for_lifts(riders)["arrival_s"] >= end_s).any() for riders in arrivals):
        cause = f"after the warmup of {warmup_s:g} s" if warmup_s else "in these episodes"
        walks = any((riders["arrival_s"] >= end_s).any() for riders in arrivals)
        raise InputError(
            f"no rider arrives {cause}" + ", but for those who take the stairs" * walks
        )
    if warmup_s and all((riders["arrival_s"] >= end_s).all() for riders in arrivals):
        notify(f"the warmup of {warmup_s:g} s ends before the first rider, so it leaves out no one")
    return float(end_s)


def _counted(
    scenario: Scenario,
    arrivals: Sequence[Arrivals],
    warmup_s: float,
    between: tuple[Moment, Moment],
    stored: Sequence[Stored],
) -> Window | None:
    """The times whose calls count, apart from the warmup. It is an error if no call does."""
    from_s = check_warmup(warmup_s, arrivals, scenario.trace is not None)
    if not isinstance(between, tuple | list) or len(between) != 2:
        raise InputError(f'between must be two times, such as ("08:00", None), not {between!r}')
    clock, subject = scenario.clock, "the traffic runs"
    window = asked = window_between(*between, clock, scenario.duration_s)
    if (unseen_s := held_out_from_s(stored, scenario)) is not None:
        window = (asked or ALWAYS).not_before(unseen_s, clock.text(unseen_s))
        from_s, subject = max(from_s, unseen_s), "the calls that no policy has learned from run"
    each_s = (for_lifts(riders)["arrival_s"] for riders in arrivals)
    if window and not any((window.holds(s) & (s >= from_s)).any() for s in each_s):
        ends = f"{clock.text(from_s)} to {clock.text(scenario.duration_s)}"
        hint = "" if clock.is_set else '; a scenario sets its clock with start = "07:00"'
        raise InputError(f"no rider arrives {asked or window}: {subject} from {ends}{hint}")
    return window
