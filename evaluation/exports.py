"""The results of one or more races as tables for a spreadsheet or a paper."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from evaluation.comparison import Comparison
from utils.files import StrPath, spreadsheet_text, write_csv
from utils.progress import tracked

_OF_A_LEG = ("car", "origin", "destination", "load", "depart_s", "arrive_s")
FLIGHT_COLUMNS = (
    "controller",
    "episode",
    *_OF_A_LEG,
    "energy_wh",
    "origin_name",
    "destination_name",
)


def write_table_csv(path: StrPath, cases: Sequence[tuple[Comparison, dict[str, Any]]]) -> None:
    """A row per case and controller. Each case has the values of the keys that vary."""
    rows = []
    for result, varied in cases:
        for name, figures in result.rows().items():
            names: dict[str, Any] = {
                "scenario": result.scenario.name,
                "controller": name,
                "reference": result.reference,
            }
            gain = result.gain(name)
            rows.append(
                names
                | {
                    "runs": figures["runs"],
                    "episodes": result.episode_count,
                    "gain": gain.mean,
                    "gain_margin": gain.margin,
                }
                | {key: value for key, value in figures.items() if not key.endswith("_per_car")}
                | varied
            )
    write_csv(path, list(rows[0]), ([_cell(value) for value in row.values()] for row in rows))


def write_flights_csv(path: StrPath, result: Comparison) -> None:
    total = sum(len(episode.legs) for *_, episode in result.labelled_episodes())
    write_csv(path, FLIGHT_COLUMNS, tracked(_flight_rows(result), f"Writing {path}", total))


def _flight_rows(result: Comparison) -> Iterator[tuple[Any, ...]]:
    building = result.scenario.building
    names = [spreadsheet_text(name) for name in building.floor_names or ()] or building.labels
    for label, number, episode in result.labelled_episodes():
        legs = episode.legs[np.lexsort((episode.legs["depart_s"], episode.legs["car"]))]
        columns = [legs[name].tolist() for name in _OF_A_LEG]
        columns.append((episode.installation.legs_wh(legs) + 0.0).tolist())  # with no -0.0
        for car, origin, destination, *rest in zip(*columns, strict=True):
            floors = origin + building.lowest_floor, destination + building.lowest_floor
            named = names[origin], names[destination]
            yield spreadsheet_text(label), number, car, *floors, *rest, *named


def _cell(value: Any) -> Any:
    """A figure of each car becomes their sum."""
    if isinstance(value, str):
        return spreadsheet_text(value)
    value = sum(value) if isinstance(value, tuple) else value
    return None if isinstance(value, float) and math.isnan(value) else value
