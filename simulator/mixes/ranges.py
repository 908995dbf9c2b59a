"""What an `[any]` table says of its random buildings. docs/reference/scenarios.md has the keys."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, get_args

import numpy as np
from numpy.random import Generator

from simulator.building import MAX_CARS, MAX_FLOORS
from utils.errors import InputError
from utils.settings.schema import NOT_EMPTY, Between, Share, validate

Pattern = Literal["up-peak", "down-peak", "lunch", "interfloor"]
Parking = Literal["stay", "lobby", "homes"]
Floors = Annotated[int, Between(4, MAX_FLOORS)]
Count = Annotated[int, Between(2, MAX_CARS)]
Capacity = Annotated[int, Between(2, 100)]
Speed = Annotated[float, Between(0.1, 20)]
Storey = Annotated[float, Between(2, 20)]
Load = Annotated[float, Between(0.01, 3)]
Express = Annotated[float, Between(1, 500)]

_SPANS = ("floors", "cars", "capacity", "speed_m_s", "floor_height_m", "express_m", "load")
# The shares that a stored mix may lack. Its buildings never had these.
UNSTORED: dict[str, Any] = dict.fromkeys(
    ("express", "flats", "popular_floor", "walks", "kinds_of_rider", "typical", "rush"), 0.0
)


@dataclass(frozen=True)
class Ranges:
    """The keys of an `[any]` table. A range is [least, most], or one value."""

    floors: Floors | tuple[Floors, ...] = (4, 45)
    cars: Count | tuple[Count, ...] = (2, 8)
    capacity: Capacity | tuple[Capacity, ...] = (6, 24)
    speed_m_s: Speed | tuple[Speed, ...] = (1.0, 8.0)
    floor_height_m: Storey | tuple[Storey, ...] = (3.0, 4.8)
    express_m: Express | tuple[Express, ...] = (20.0, 200.0)
    load: Load | tuple[Load, ...] = (0.1, 1.5)  # as a share of the calculated handling capacity
    # One entry of each list is drawn, so an entry that is listed twice is twice as likely.
    patterns: Annotated[tuple[Pattern, ...], NOT_EMPTY] = ("up-peak", *get_args(Pattern))
    parking: Annotated[tuple[Parking, ...], NOT_EMPTY] = ("stay", "lobby", *get_args(Parking))
    # The share of the buildings that have each of these.
    several_entrances: Share = 0.3
    people_below_lobby: Share = 0.08
    unequal_floors: Share = 0.4
    unequal_cars: Share = 0.2
    partial_service: Share = 0.2
    groups: Share = 0.2
    changing_traffic: Share = 0.2
    express: Share = 0.25
    flats: Share = 0.12
    popular_floor: Share = 0.15
    walks: Share = 0.15
    kinds_of_rider: Share = 0.15
    typical: Share = 0.25
    rush: Share = 0.1

    def __post_init__(self) -> None:
        validate(self)
        for name in _SPANS:
            ends = np.atleast_1d(getattr(self, name)).tolist()
            if len(ends) not in (1, 2) or ends[0] > ends[-1]:
                raise InputError(f"{name} must be one value or [least, most], not {ends}")

    def span(self, name: str) -> tuple[Any, Any]:
        """The least and the most of a range. They are equal if it was given as one value."""
        ends = np.atleast_1d(getattr(self, name)).tolist()
        return ends[0], ends[-1]


def happens(share: float, rng: Generator) -> bool:
    """A share of 0 draws no number, so that it leaves all the other draws as they are."""
    return share > 0 and rng.random() < share
