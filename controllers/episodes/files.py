"""The file of stored episodes. docs/reference/files.md describes it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from simulator.building import MAX_DURATION_S
from simulator.kernel.decision import Decision
from simulator.kernel.records import MOVES, NONE
from simulator.kernel.riders import PERSON, Role
from simulator.scenario import Scenario
from simulator.scenario_files import parse_tables, scenario_from_dict, scenario_to_dict
from simulator.stepping.questions import ControlName
from simulator.traces.trace import Trace
from simulator.traffic import ARRIVAL, LISTED, Arrivals, as_they_are
from utils.errors import InputError, located
from utils.settings.schema import NOT_EMPTY, Share, build, validate
from utils.settings.seeds import Seed
from utils.storage.archives import Arrays, DamagedError, read_archive, write_archive
from utils.storage.files import StrPath

FORMAT_VERSION = 2  # the first had no `control`, no drivers and no draws
MOST_BYTES = 2_000_000_000  # once unpacked

EPISODE = np.dtype([("controller", "i8"), ("decisions", "i8"), ("riders", "i8")])
CHOICE = np.dtype([("car", "i2"), ("probability", "f4")])
_TYPES: dict[str, Any] = {"episodes": [EPISODE], "choices": [CHOICE], "trace": [ARRIVAL, LISTED]}
_OF_OUR_SIMULATOR: dict[str, Any] = {"riders": [ARRIVAL, PERSON]}
_OF_ANOTHER: dict[str, Any] = {"facts": [np.dtype("u1")], "rewards": [np.dtype("f8")]}


@dataclass(frozen=True)
class _AboutEpisodes:
    format_version: int
    scenario_name: str
    scenario: dict[str, Any]
    controllers: Annotated[Sequence[str], NOT_EMPTY]
    epsilon: Share | None = None
    seed: Seed | None = None
    trace: str | None = None
    control: ControlName = "assign"

    def __post_init__(self) -> None:
        validate(self)


@dataclass(frozen=True, eq=False, repr=False)
class StoredEpisodes:
    """Each array runs through the episodes, one after another.

    Our simulator's episodes have `riders`, from which it can play them again. Another's have the
    `facts` of each decision, as lines of JSON, and `rewards`, which are NaN where it gave none.
    """

    scenario: Scenario
    controllers: Sequence[str]
    episodes: NDArray[Any]  # of EPISODE
    choices: NDArray[Any]  # of CHOICE
    riders: Arrivals | None = None
    facts: NDArray[np.uint8] | None = None
    rewards: NDArray[np.float64] | None = None
    epsilon: float | None = None
    seed: int | None = None  # of the riders
    control: ControlName = "assign"  # with "drive", each choice's `car` is a move

    @property
    def has_a_decision_per_rider(self) -> bool:
        building = self.scenario.building
        is_plain = Decision.CALL not in building.decisions and not building.sky_lobbies
        return self.riders is None or (is_plain and self.riders.dtype != PERSON)

    @cached_property
    def starts(self) -> NDArray[np.int64]:
        """Where each episode's decisions start. A last entry says where they all end."""
        return np.append(0, self.episodes["decisions"].cumsum())

    @cached_property
    def _rider_starts(self) -> NDArray[np.int64]:
        return np.append(0, self.episodes["riders"].cumsum())

    @cached_property
    def _line_ends(self) -> NDArray[np.int64]:
        return np.append(-1, np.flatnonzero(self.facts == ord("\n")))

    @property
    def _arrays(self) -> Arrays:
        """The arrays that these episodes have, by their names in the file."""
        names = ("episodes", "choices", *_OF_OUR_SIMULATOR, *_OF_ANOTHER)
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    @property
    def bytes(self) -> int:
        """The size of the episodes in memory, without the scenario's passenger list."""
        return sum(array.nbytes for array in self._arrays.values())

    def arrivals(self, episode: int) -> Arrivals:
        assert self.riders is not None
        return self.riders[self._rider_starts[episode] : self._rider_starts[episode + 1]]

    def facts_at(self, decision: int) -> Any:
        assert self.facts is not None
        before, end = self._line_ends[decision : decision + 2]
        try:
            return json.loads(self.facts[before + 1 : end].tobytes())
        except (ValueError, RecursionError):
            raise DamagedError("its facts are not JSON") from None

    def save(self, path: StrPath) -> None:
        trace = self.scenario.trace
        about = {
            "scenario_name": self.scenario.name,
            "scenario": scenario_to_dict(self.scenario),
            "controllers": self.controllers,
            "epsilon": self.epsilon,
            "seed": self.seed,
            "control": self.control,
            "trace": trace and trace.name,
        }
        arrays, size = self._arrays, self.bytes
        if trace is not None:
            arrays["trace"] = trace.arrivals
            size += trace.arrivals.nbytes
        if size > MOST_BYTES:
            raise InputError(f"{path}: would hold {size:,} bytes; the limit is {MOST_BYTES:,}")
        write_archive(path, FORMAT_VERSION, about, arrays, compressed=True)

    def __repr__(self) -> str:
        size = f"{len(self.episodes):,} episodes with {len(self.choices):,} decisions"
        return f"{size}, of {', '.join(self.controllers)} on {self.scenario.name}"


def load_episodes(path: StrPath) -> StoredEpisodes:
    """Read a file of episodes. The kernel checks no bounds, so all its inputs are checked here."""
    with located(path):
        document, arrays = read_archive(
            path, FORMAT_VERSION, "file of episodes", most_bytes=MOST_BYTES, required="choices"
        )
        _check_types(arrays)
        with located("has damaged settings"):
            about = build(_AboutEpisodes, document)
            scenario = _scenario(about, arrays.pop("trace", None))
        how = {"epsilon": about.epsilon, "seed": about.seed, "control": about.control}
        fields: dict[str, Any] = how | arrays
        stored = StoredEpisodes(scenario, about.controllers, **fields)
        _check_choices(stored)
        if stored.riders is None:
            _check_facts(stored)
        else:
            _check_riders(stored, stored.riders)
        return stored


def _check_types(arrays: Arrays) -> None:
    types = _TYPES | (_OF_ANOTHER if "facts" in arrays else _OF_OUR_SIMULATOR)
    if arrays.keys() | {"trace"} != types.keys():  # only the passenger list is optional
        raise DamagedError("is damaged: it does not have the arrays that it should")
    for name, array in arrays.items():
        _expect(array.ndim == 1 and array.dtype in types[name], f"the type of its {name}")


def _scenario(about: _AboutEpisodes, listed: Arrivals | None) -> Scenario:
    trace = None
    if listed is not None:
        floors = parse_tables(about.scenario)["building"].floors
        _expect(len(listed) > 0 and _are_arrivals(listed, floors, []), "its passenger list")
        trace = Trace(about.trace or "trace", floors, listed)
    return scenario_from_dict(about.scenario, about.scenario_name, trace)


def _check_choices(stored: StoredEpisodes) -> None:
    episodes, choices, scenario = stored.episodes, stored.choices, stored.scenario
    _expect(_add_up(episodes["decisions"], len(choices)), "the count of its choices")
    _expect(_within(episodes["controller"], 0, len(stored.controllers) - 1), "a controller")
    if stored.has_a_decision_per_rider:
        _expect(
            np.array_equal(episodes["riders"], episodes["decisions"]), "the count of its riders"
        )
    has_buttons = Decision.CALL in scenario.building.decisions
    if stored.control == "drive":
        _expect(has_buttons and stored.riders is not None, "its control")
        _expect(_within(choices["car"], 0, MOVES - 1), "a chosen move")
    else:
        lowest = NONE if has_buttons else 0
        _expect(_within(choices["car"], lowest, scenario.num_cars - 1), "a chosen car")
    _expect(_within(choices["probability"], 0, 1), "a probability")


def _check_riders(stored: StoredEpisodes, riders: Arrivals) -> None:
    counts, scenario = stored.episodes["riders"], stored.scenario
    _expect(_add_up(counts, len(riders)), "the count of its riders")
    _expect(_are_arrivals(riders, scenario.building.floors, counts.cumsum()), "a rider")
    _expect(scenario.trips[riders["origin"], riders["destination"]].all(), "a trip")
    _expect((riders.dtype == PERSON) == (scenario.people is not as_they_are), "its riders' type")
    if riders.dtype == PERSON:
        _check_people(riders, scenario, counts.cumsum())


def _check_people(people: Arrivals, scenario: Scenario, episode_ends: Any) -> None:
    kinds, roles = people["kind"], people["role"]
    _expect(_within(kinds, 0, len(scenario.rider_kinds) - 1), "a rider's kind")
    _expect(scenario.trips_by_kind[kinds, people["origin"], people["destination"]].all(), "a trip")
    is_walked = scenario.routes.is_walked[kinds, people["origin"], people["destination"]]
    _expect((roles[is_walked] == Role.TAKES_STAIRS).all(), "a trip")
    _expect(_within(roles, min(Role), max(Role)), "a rider's role")
    for name in ("slower_in", "slower_out"):
        _expect(_within(people[name], -1, 1e4), "a time to transfer")
    _expect(_within(people["hold_s"], 0, 1e6), "a hold")
    _expect(_within(people["patience_s"], 0, 1e3 * MAX_DURATION_S), "a patience")
    behind = np.flatnonzero(roles == Role.TAILGATES)
    groups = people[["arrival_s", "origin", "destination", "kind"]]
    are_led = (groups[behind] == groups[behind - 1]) & (roles[behind - 1] <= Role.TAILGATES)
    _expect(are_led.all() and not np.isin(behind, [0, *episode_ends]).any(), "a tailgater")


def _check_facts(stored: StoredEpisodes) -> None:
    assert stored.facts is not None and stored.rewards is not None
    lines = np.count_nonzero(stored.facts == ord("\n"))
    _expect(lines == len(stored.rewards) == len(stored.choices), "the count of its facts")


def _are_arrivals(riders: Arrivals, floors: int, episode_ends: Any) -> bool:
    """Whether these riders could be real ones. Time may only go back where an episode starts."""
    times_s, origins, destinations = (riders[name] for name in ARRIVAL.names or ())
    return bool(
        _within(times_s, 0, MAX_DURATION_S)
        and np.isin(np.flatnonzero(np.diff(times_s) < 0) + 1, episode_ends).all()
        and _within(origins, 0, floors - 1)
        and _within(destinations, 0, floors - 1)
        and (origins != destinations).all()
    )


def _add_up(counts: NDArray[np.int64], total: int) -> bool:
    return _within(counts, 0, total) and bool(counts.sum() == total)


def _within(values: NDArray[Any], low: float, high: float) -> bool:
    return bool(((low <= values) & (values <= high)).all())


def _expect(holds: Any, what: str) -> None:
    if not holds:
        raise DamagedError(f"is damaged: {what} cannot be right")
