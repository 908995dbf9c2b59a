"""The building and its cars, as a scenario file describes them."""

import math
import re
from collections.abc import Iterable, Sequence, Sized
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Annotated, Literal

import numpy as np
from pydantic import StrictInt

from simulator.kernel.decision import Decision
from simulator.kernel.riders import RIDER_KG
from utils.errors import InputError
from utils.settings.schema import NOT_EMPTY, Between, Share, validate

MAX_FLOORS = 250
MAX_CARS = 64
MAX_DURATION_S = 1e9  # times stay exact to a microsecond
MAX_CAPACITY = 1000
_SAME_STOREY_M = 1e-6
_GROUND = re.compile(r"g|gf|l|0|eg|erdgeschoss|rdc|(ground|lobby)( floor| level)?", re.IGNORECASE)
_BASEMENT = re.compile(
    r"(level |floor )?([bpku-]|ug|lg|lb|sb|ss)\s*\d+f?|b|lg"
    r"|(basement|cellar|keller|lower ground|garage|parking|car ?park)\b.*",
    re.IGNORECASE,
)

Floor = StrictInt | str  # a number, or one of `floor_names`
Floors = Annotated[tuple[Floor, ...], NOT_EMPTY]
Calls = Literal["destination", "buttons"]
Height = Annotated[float, Between(0.1, 1000)]
People = Annotated[float, Between(0, 100_000)]
Delay = Annotated[float, Between(0, 300)]
Seconds = Annotated[float, Between(0, MAX_DURATION_S)]
Watts = Annotated[float, Between(0, 100_000)]
Outage = tuple[Seconds | str, ...]  # a start and an end, in seconds or by the clock


class _LeftOut(int):
    """A default that can be told from the same number when it is given."""


_USUAL_CAPACITY = _LeftOut(13)
ENERGY_KEYS = (  # of cars. They change neither how a car moves nor how riders of 75 kg fill it
    "rated_load_kg",
    "capacity_factor",
    "balance",
    "efficiency",
    "regeneration",
    "car_mass_kg",
    "friction_n",
    "door_w",
    "idle_w",
)


@dataclass(frozen=True)
class Building:
    """Users number floors from `lowest_floor`. Inside, a floor is an index from 0."""

    floors: Annotated[int, Between(2, MAX_FLOORS)] = 16
    lowest_floor: Annotated[int, Between(-MAX_FLOORS, MAX_FLOORS)] = 0
    lobby: Floor | None = None  # the main entrance
    floor_height_m: Height | tuple[Height, ...] = 4.0
    parking: Literal["stay", "lobby", "spread"] | Floors = "stay"
    floor_names: tuple[str, ...] | None = None
    population: People | tuple[People, ...] | None = None
    entrances: Floors | None = None  # the lobby alone
    entrance_shares: tuple[Share, ...] | None = None  # equal
    calls: Calls = "destination"
    reassign: bool = True  # under buttons, whether an open call is offered again
    walk_s: Delay = 0.0  # under destination calls, from the call panel to the car
    sky_lobbies: tuple[Floor, ...] | None = None  # with any, riders change cars
    change_s: Delay = 15.0  # from one car to the next call, or from one deck's floor to the other's
    destination_floors: tuple[Floor, ...] | None = None  # under buttons, those that have panels

    def __post_init__(self) -> None:
        validate(self)
        self._check_names()
        if self.lobby is not None:
            self.typed_index(self.lobby, "lobby")
        if len(self._rises_m) != self.floors:  # the top storey's height may be given, or not
            check_length("floor_height_m", self._rises_m, self.floors - 1, "one per storey")
        entrances = [self.typed_index(floor, "entrance") for floor in self.entrances or ()]
        if len(set(entrances)) < len(entrances):
            raise InputError("entrances has the same floor twice")
        self.spread_over_floors(self.entrance_shares)  # which checks them
        if isinstance(self.population, tuple):
            check_length("population", self.population, self.floors, "one per floor")
        if isinstance(self.parking, tuple):
            for floor in self.parking:
                self.typed_index(floor, "parking floor")
        _ = self.sky_lobby_indices, self.has_panel  # which check their floors

    @cached_property
    def has_panel(self) -> tuple[bool, ...]:
        """Per floor. One that has none has buttons."""
        panels = self.indices(self.destination_floors or (), "destination floor")
        return tuple(self.calls == "destination" or i in panels for i in range(self.floors))

    @cached_property
    def has_buttons(self) -> bool:
        return not all(self.has_panel)

    @property
    def decisions(self) -> set[Decision]:
        """The kinds that its controller must make."""
        return {Decision.RIDER if panel else Decision.CALL for panel in set(self.has_panel)}

    @property
    def has_mixed_calls(self) -> bool:
        return len(self.decisions) > 1

    @cached_property
    def sky_lobby_indices(self) -> tuple[int, ...]:
        return tuple(self.indices(self.sky_lobbies or (), "sky lobby"))

    def indices(self, floors: Iterable[Floor], role: str) -> list[int]:
        """Of floors and ranges that a scenario gives, from the lowest."""
        return sorted({index for each in floors for index in self.typed_indices(each, role)})

    def index(self, floor: Floor, role: str = "floor") -> int:
        if isinstance(floor, str) and floor in self.labels:
            return self.labels.index(floor)
        is_number = isinstance(floor, int | np.integer) and not isinstance(floor, bool)
        if is_number and 0 <= int(floor) - self.lowest_floor < self.floors:
            return int(floor) - self.lowest_floor
        raise InputError(f"{role} {floor!r} is not in the building, whose floors are {self.span}")

    def typed_index(self, floor: Floor, role: str) -> int:
        """The index of a floor that a scenario gives. A number is refused if another floor has it
        as its name, since the user may have meant either."""
        is_name = type(floor) is int and str(floor) in self.labels
        if is_name and int(floor) - self.lowest_floor != self.labels.index(str(floor)):
            raise InputError(
                f'{role} {floor} is not the floor named "{floor}": give its name in quotes'
            )
        return self.index(floor, role)

    def typed_indices(self, floors: Floor, role: str) -> range:
        """The indices of one floor, or of a range such as "12..21". A range's ends are read as
        names if both are names, and otherwise as numbers."""
        if not isinstance(floors, str) or floors in self.labels:
            index = self.typed_index(floors, role)
            return range(index, index + 1)
        ends = [end.strip() for end in floors.split("..")]
        if len(ends) != 2 or not all(end in self.labels or _is_whole(end) for end in ends):
            hint = re.sub(r"(?<=\w)\s*(?:-|–|to|\.+|…)\s*(?=\w)", "..", floors, count=1)
            message = f"{role} {floors!r} is not in the building, whose floors are {self.span}"
            if hint != floors and ".." not in floors:
                message += f'; a range is written "{hint}"'
            raise InputError(message)
        are_names = all(end in self.labels for end in ends)
        low, high = sorted(
            self.typed_index(end if are_names or not _is_whole(end) else int(end), role)
            for end in ends
        )
        return range(low, high + 1)

    def describe(self, indices: Sequence[int], to: str = "..") -> str:
        """These floors in a few words, such as "G, 12..21". They must be in rising order."""
        parts = []
        for run in np.split(np.array(indices), np.flatnonzero(np.diff(indices) > 1) + 1):
            first, last = self.labels[run[0]], self.labels[run[-1]]
            parts.append(first if first == last else f"{first}{to}{last}")
        return ", ".join(parts)

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return self.floor_names or tuple(str(self.lowest_floor + i) for i in range(self.floors))

    @property
    def span(self) -> str:
        numbers = f"{self.lowest_floor} to {self.lowest_floor + self.floors - 1}"
        return f"{', '.join(self.labels)} (numbered {numbers})" if self.floor_names else numbers

    @cached_property
    def lobby_index(self) -> int:
        if self.lobby is not None:
            return self.typed_index(self.lobby, "lobby")
        if self.entrances is None:
            return self._ground_index
        shares = self.entrance_weights
        return max(self.entrance_indices, key=lambda i: (shares[i], i == self._ground_index))

    @cached_property
    def _ground_index(self) -> int:
        """Floor 0. Where the numbers say nothing, it is the floor with a ground floor's name, or
        else the lowest that has no basement's name."""
        if -self.floors < self.lowest_floor < 0:
            return -self.lowest_floor
        names = list(enumerate(self.floor_names or ()))
        grounds = [index for index, name in names if _GROUND.fullmatch(name)]
        others = [index for index, name in names if not _BASEMENT.fullmatch(name)]
        return (*grounds, *others, 0)[0]

    @property
    def is_lobby_assumed(self) -> bool:
        """Whether only its place among the floors' names makes it the lobby."""
        is_given = self.lobby is not None or self.entrances or -self.floors < self.lowest_floor < 0
        name = self.labels[self.lobby_index]
        return not (
            is_given or _GROUND.fullmatch(name) or (name.isdecimal() and not self.lobby_index)
        )

    def main_entrance(self, served: Sequence[int]) -> int:
        """Of cars that serve these floors: the lobby, or else the busiest entrance among them.
        If they serve neither, it is their lowest sky lobby, or else their lowest floor."""
        shares, lobby, sky = self.entrance_weights, self.lobby_index, self.sky_lobby_indices
        return max(
            served,
            key=lambda i: (i == lobby and shares[i] > 0, shares[i], i == lobby, i in sky, -i),
        )

    @cached_property
    def levels_m(self) -> tuple[float, ...]:
        """The height of each floor above the lowest."""
        return tuple(accumulate(self._rises_m[: self.floors - 1], initial=0.0))

    @cached_property
    def entrance_indices(self) -> tuple[int, ...]:
        return tuple(self.index(floor) for floor in self.entrances or ()) or (self.lobby_index,)

    @cached_property
    def entrance_weights(self) -> tuple[float, ...]:
        """Per floor, its share of those who enter or leave the building."""
        return self.spread_over_floors(self.entrance_shares)

    def spread_over_floors(self, entrance_shares: tuple[float, ...] | None) -> tuple[float, ...]:
        """From a share per entrance to one per floor. None stands for equal shares."""
        entrances = self.entrance_indices
        if entrance_shares is not None:
            check_length("entrance_shares", entrance_shares, len(entrances), "one per entrance")
            check_shares("entrance_shares", entrance_shares)
        shares = dict(zip(entrances, entrance_shares or [1.0] * len(entrances), strict=True))
        return tuple(shares.get(i, 0.0) / sum(shares.values()) for i in range(self.floors))

    @cached_property
    def occupants(self) -> tuple[float, ...]:
        """Per floor, its population. With none given, all floors but the entrances weigh 1."""
        if isinstance(self.population, tuple):
            return self.population
        each = 1.0 if self.population is None else self.population
        return tuple(0.0 if i in self.entrance_indices else each for i in range(self.floors))

    @property
    def total_population(self) -> float | None:
        """Those who need a lift."""
        return None if self.population is None else sum(self.lift_users())

    def lift_users(self, entrance_shares: tuple[float, ...] | None = None) -> tuple[float, ...]:
        """Per floor, its people, less those who come in by that floor's own entrance."""
        doors = self.spread_over_floors(entrance_shares or self.entrance_shares)
        return tuple(each * (1 - own) for each, own in zip(self.occupants, doors, strict=True))

    @property
    def _rises_m(self) -> tuple[float, ...]:
        heights = self.floor_height_m
        return heights if isinstance(heights, tuple) else (heights,) * self.floors

    def _check_names(self) -> None:
        names = self.floor_names
        if names is None:
            return
        check_length("floor_names", names, self.floors, "one per floor")
        if not all(name.strip() for name in names):
            raise InputError("floor_names has a name that is empty")
        if len({name.strip().casefold() for name in names}) < len(names):
            raise InputError("floor_names has the same name twice")


@dataclass(frozen=True)
class Cars:
    """One or more identical cars."""

    count: Annotated[int, Between(1, MAX_CARS)] = 1
    capacity: Annotated[int, Between(1, MAX_CAPACITY)] = _USUAL_CAPACITY
    speed_m_s: Annotated[float, Between(0.05, 50)] = 2.5
    acceleration_m_s2: Annotated[float, Between(0.05, 100)] = 1.0
    jerk_m_s3: Annotated[float, Between(0.05, 1000)] = 1.2
    start_delay_s: Delay = 0.5
    door_open_s: Delay = 1.8
    door_close_s: Delay = 2.9
    dwell_s: Delay = 1.0
    transfer_s: Delay = 1.2
    serves: Floors | None = None  # every floor. An item may be a range, such as "12..21"
    turn_s: Delay = 0.0  # added to the start delay when a car reverses
    advance_opening_s: Delay = 0.0
    levelling_s: Delay = 0.0
    out_of_service: tuple[Outage, ...] = ()
    rated_load_kg: Annotated[float | None, Between(RIDER_KG, 100_000)] = None  # from `capacity`
    capacity_factor: Annotated[float, Between(0.1, 1)] = 0.8
    balance: Share = 0.5
    efficiency: Annotated[float, Between(0.05, 1)] = 0.8
    regeneration: Share = 0.0
    car_mass_kg: Annotated[float | None, Between(10, 100_000)] = None  # from the rated load
    friction_n: Annotated[float, Between(0, 100_000)] = 400
    door_w: Watts = 350
    idle_w: Watts = 500
    bank: str | None = None  # its name. Banks themselves follow from the trips that cars share
    reopenings: Annotated[int, Between(0, 100)] = 0  # the most at one stop
    decks: Annotated[int, Between(1, 2)] = 1  # its capacity and its masses are those of one
    shaft_m2: Annotated[float | None, Between(0.1, 1000)] = None  # of one car. Twice its floor

    def __post_init__(self) -> None:
        has_capacity = self.capacity is not _USUAL_CAPACITY
        validate(self)
        if self.bank is not None and not self.bank.strip():
            raise InputError("bank must be a name that is not empty")
        if self.rated_load_kg and not has_capacity:
            riders = math.floor(round(self.rated_load_kg * self.capacity_factor / RIDER_KG, 9))
            if not 1 <= riders <= MAX_CAPACITY:
                raise InputError(
                    f"rated_load_kg × capacity_factor gives {riders:,} riders of {RIDER_KG:g} kg, "
                    f"and a car must hold 1 to {MAX_CAPACITY:,}"
                )
            object.__setattr__(self, "capacity", riders)
        if self.advance_opening_s > self.door_open_s:
            raise InputError(
                f"advance_opening_s must be at most door_open_s, {self.door_open_s:g}, "
                f"not {self.advance_opening_s:g}"
            )
        for outage in self.out_of_service:
            by_clock = sum(isinstance(end, str) for end in outage)
            is_pair = len(outage) == 2 and by_clock != 1
            if not is_pair or (not by_clock and float(outage[0]) >= float(outage[1])):
                raise InputError(
                    "out_of_service needs pairs of a start and a later end, both in seconds or "
                    f"both by the clock, not {outage_text(outage)}"
                )

    @property
    def motion(self) -> tuple[float, float, float]:
        return self.speed_m_s, self.acceleration_m_s2, self.jerk_m_s3

    @property
    def masses_kg(self) -> tuple[float, float]:
        """The rated load, and the empty car."""
        rated_kg = self.rated_load_kg or self.capacity * RIDER_KG / self.capacity_factor
        return rated_kg, self.car_mass_kg or 1.1 * rated_kg

    @property
    def most_kg(self) -> float:
        """That may be aboard. A stored car may take more riders than its rated load allows."""
        return max(self.masses_kg[0], self.capacity * RIDER_KG)

    def served(self, building: Building) -> list[int]:
        """The indices of the floors that these cars serve, from the lowest."""
        if self.serves is None:
            return list(range(building.floors))
        floors = building.indices(self.serves, "served floor")
        if len(floors) < 2:
            raise InputError("serves must list at least two floors")
        return floors

    def stops(self, building: Building) -> list[int]:
        """The floors at which they stand: those of the lower deck, if they have two."""
        served = self.served(building)
        if self.decks > 1:
            _check_pairs(building, served)
        return served[:: self.decks]

    def stop_for(self, building: Building, floor: int) -> int:
        return floor - (self.decks > 1 and floor - 1 in self.stops(building))

    def start_floor(self, building: Building) -> int:
        """The lobby if they serve it, or else their lowest sky lobby, or their lowest floor."""
        served = self.served(building)
        floors = (building.lobby_index, *building.sky_lobby_indices, served[0])
        return self.stop_for(building, next(floor for floor in floors if floor in served))


def _check_pairs(building: Building, served: Sequence[int]) -> None:
    labels, levels_m = building.labels, building.levels_m
    first_m = levels_m[served[1]] - levels_m[served[0]]
    for lower, upper in zip(served[::2], served[1::2], strict=False):
        pair = f"double decks pair floor {labels[lower]} with floor {labels[upper]}"
        if upper != lower + 1:
            raise InputError(f"{pair}, which is not its neighbour: serve both floors of each pair")
        if abs((storey_m := levels_m[upper] - levels_m[lower]) - first_m) > _SAME_STOREY_M:
            raise InputError(
                f"{pair}, which are {storey_m:g} m apart, but the lowest pair's storey is "
                f"{first_m:g} m: all must be the same"
            )
    if len(served) % 2:
        raise InputError(
            f"double decks serve floors in pairs, from the lowest, and floor {labels[served[-1]]} "
            "is left over"
        )
    if len(served) == 2:
        raise InputError("double decks need at least two pairs of floors")


def outage_text(outage: Outage) -> str:
    ends = (repr(end) if isinstance(end, str) else f"{end:.12g}" for end in outage)
    return f"[{', '.join(ends)}]"


def _is_whole(text: str) -> bool:
    return bool(re.fullmatch(r"-?[0-9]{1,9}", text))


def check_length(name: str, values: Sized, length: int, why: str) -> None:
    if len(values) != length:
        raise InputError(f"{name} needs {length} values ({why}), not {len(values)}")


def check_shares(name: str, shares: tuple[float, ...], hint: str = "") -> None:
    if abs(sum(shares) - 1) > 0.011:  # thirds are often typed as 0.33
        raise InputError(f"{name} must add up to 1, not {sum(shares):g}{hint}")
