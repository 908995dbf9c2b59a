"""The building and its cars, as a scenario file describes them."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np

from utils.errors import InputError, check_number, check_whole

MAX_FLOORS = 250
MAX_CARS = 64
_GROUND = ("g", "gf", "ground", "l", "lobby", "0", "eg")

Floor = int | str  # a number, or one of `floor_names`


@dataclass(frozen=True)
class Building:
    """Users number floors from `lowest_floor`. Inside, a floor is an index from 0."""

    floors: int = 16
    lowest_floor: int = 0
    lobby: Floor | None = None  # floor 0, or the lowest if there is none
    floor_height_m: float | tuple[float, ...] = 4.0
    parking: str | tuple[Floor, ...] = "stay"
    floor_names: tuple[str, ...] | None = None
    population: float | tuple[float, ...] | None = None
    entrances: tuple[Floor, ...] | None = None  # the lobby alone
    entrance_shares: tuple[float, ...] | None = None  # equal

    def __post_init__(self) -> None:
        freeze_lists(self)
        check_whole("floors", self.floors, 2, MAX_FLOORS)
        check_whole("lowest_floor", self.lowest_floor, -MAX_FLOORS, MAX_FLOORS)
        self._check_names()
        self._check_heights()
        self._check_entrances()
        self._check_population()
        if isinstance(self.parking, tuple):
            for floor in self.parking:
                self.typed_index(floor, "parking floor")
        elif self.parking not in ("stay", "lobby"):
            raise InputError(
                f'parking must be "stay", "lobby" or a list of floors, not {self.parking!r}'
            )

    def index(self, floor: Floor, role: str = "floor") -> int:
        if isinstance(floor, str) and floor in self.labels:
            return self.labels.index(floor)
        is_number = isinstance(floor, int | np.integer) and not isinstance(floor, bool)
        if is_number and 0 <= int(floor) - self.lowest_floor < self.floors:
            return int(floor) - self.lowest_floor
        raise InputError(f"{role} {floor!r} is not in the building, whose floors are {self.span}")

    def typed_index(self, floor: Floor, role: str) -> int:
        """For a floor in a scenario, where 1 might be meant as the floor that is named "1"."""
        is_name = type(floor) is int and str(floor) in self.labels
        if is_name and int(floor) - self.lowest_floor != self.labels.index(str(floor)):
            raise InputError(
                f'{role} {floor} is not the floor named "{floor}": give its name in quotes'
            )
        return self.index(floor, role)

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
        for index, name in enumerate(self.floor_names or ()):
            if self.lowest_floor == 0 and name.casefold() in _GROUND:  # the numbers say nothing
                return index
        return -self.lowest_floor if 0 <= -self.lowest_floor < self.floors else 0

    @cached_property
    def levels_m(self) -> tuple[float, ...]:
        """The height of each floor above the lowest."""
        return tuple(accumulate(self._rises_m[: self.floors - 1], initial=0.0))

    @cached_property
    def entrance_weights(self) -> tuple[float, ...]:
        """Per floor, its share of those who enter or leave the building."""
        entrances = [self.index(floor, "entrance") for floor in self.entrances or ()]
        entrances = entrances or [self.lobby_index]
        shares = dict(zip(entrances, self.entrance_shares or [1.0] * len(entrances), strict=True))
        return tuple(shares.get(i, 0.0) / sum(shares.values()) for i in range(self.floors))

    @cached_property
    def occupants(self) -> tuple[float, ...]:
        """Per floor, its population. With none given, all floors but the entrances weigh 1."""
        if isinstance(self.population, tuple):
            return self.population
        each = 1.0 if self.population is None else self.population
        return tuple(0.0 if share else each for share in self.entrance_weights)

    @property
    def _rises_m(self) -> tuple[float, ...]:
        heights = self.floor_height_m
        return heights if isinstance(heights, tuple) else (heights,) * self.floors

    def _check_names(self) -> None:
        names = self.floor_names
        if names is None:
            return
        check_list("floor_names", names, self.floors, "one per floor")
        if not all(isinstance(name, str) and name.strip() for name in names):
            raise InputError('each of floor_names must be text in quotes, such as "G" or "1"')
        if len({name.strip().casefold() for name in names}) < len(names):
            raise InputError("floor_names has the same name twice")

    def _check_heights(self) -> None:
        if len(self._rises_m) != self.floors:  # the top storey's height may be given, or not
            check_list("floor_height_m", self._rises_m, self.floors - 1, "one per storey")
        for rise_m in self._rises_m:
            check_number("floor_height_m", rise_m, 0.1, 1000)

    def _check_entrances(self) -> None:
        entrances = (self.lobby_index,)
        if self.entrances is not None:
            check_list("entrances", self.entrances)
            if len({self.typed_index(f, "entrance") for f in self.entrances}) < len(self.entrances):
                raise InputError("entrances has the same floor twice")
        if self.entrance_shares is not None:
            count = len(self.entrances or entrances)
            check_list("entrance_shares", self.entrance_shares, count, "one per entrance")
            check_shares("entrance_shares", self.entrance_shares)

    def _check_population(self) -> None:
        if isinstance(self.population, tuple):
            check_list("population", self.population, self.floors, "one per floor")
        for people in self.occupants:
            check_number("population", people, 0, 100_000)


@dataclass(frozen=True)
class Cars:
    """One or more identical cars."""

    count: int = 1
    capacity: int = 13
    speed_m_s: float = 2.5
    acceleration_m_s2: float = 1.0
    jerk_m_s3: float = 1.2
    start_delay_s: float = 0.5
    door_open_s: float = 1.8
    door_close_s: float = 2.9
    dwell_s: float = 1.0
    transfer_s: float = 1.2
    serves: tuple[Floor, ...] | None = None  # every floor

    def __post_init__(self) -> None:
        freeze_lists(self)
        check_whole("count", self.count, 1, MAX_CARS)
        check_whole("capacity", self.capacity, 1, 1000)
        check_number("speed_m_s", self.speed_m_s, 0.05, 50)
        check_number("acceleration_m_s2", self.acceleration_m_s2, 0.05, 100)
        check_number("jerk_m_s3", self.jerk_m_s3, 0.05, 1000)
        for name in ("start_delay_s", "door_open_s", "door_close_s", "dwell_s", "transfer_s"):
            check_number(name, getattr(self, name), 0, 300)
        if self.serves is not None:
            check_list("serves", self.serves)

    def served(self, building: Building) -> list[int]:
        """The indices of the floors that these cars serve, from the lowest."""
        if self.serves is None:
            return list(range(building.floors))
        floors = sorted({building.typed_index(floor, "served floor") for floor in self.serves})
        if len(floors) < 2:
            raise InputError("serves must list at least two floors")
        return floors

    def start_floor(self, building: Building) -> int:
        served = self.served(building)
        return building.lobby_index if building.lobby_index in served else served[0]


def freeze_lists(settings: object) -> None:
    """Turn a frozen dataclass's lists and arrays into tuples, so that it can be hashed."""
    for name, value in vars(settings).items():
        object.__setattr__(settings, name, _frozen(value))


def _frozen(value: object) -> object:
    value = value.tolist() if hasattr(value, "tolist") else value
    return tuple(map(_frozen, value)) if isinstance(value, list | tuple | range) else value


def check_list(name: str, value: object, length: int | None = None, why: str = "") -> None:
    if not isinstance(value, tuple) or not value:
        raise InputError(f"{name} must be a list that is not empty, not {value!r}")
    if length is not None and len(value) != length:
        raise InputError(f"{name} needs {length} values ({why}), not {len(value)}")


def check_shares(name: str, shares: tuple[float, ...]) -> None:
    for share in shares:
        check_number(name, share, 0, 1)
    if abs(sum(shares) - 1) > 0.011:  # thirds are often typed as 0.33
        raise InputError(f"{name} must add up to 1, not {sum(shares):g}")
