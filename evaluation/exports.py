"""The results of one or more races as a table for a spreadsheet or a paper."""

import math
from collections.abc import Sequence
from typing import Any

from evaluation.comparison import Comparison
from utils.files import StrPath, spreadsheet_text, write_csv


def write_table_csv(path: StrPath, results: Sequence[Comparison]) -> None:
    """A row per scenario and controller. A figure of each car becomes their sum."""
    rows = []
    for result in results:
        for name, figures in result.rows().items():
            names = {
                "scenario": result.scenario.name,
                "controller": name,
                "reference": result.reference,
            }
            gain = result.gain(name)
            row: dict[str, Any] = {key: spreadsheet_text(text) for key, text in names.items()}
            rows.append(
                row
                | {
                    "runs": figures["runs"],
                    "episodes": result.episode_count,
                    "gain": gain.mean,
                    "gain_margin": gain.margin,
                }
                | figures
            )
    write_csv(path, list(rows[0]), ([_cell(value) for value in row.values()] for row in rows))


def _cell(value: Any) -> Any:
    value = sum(value) if isinstance(value, tuple) else value
    return None if isinstance(value, float) and math.isnan(value) else value
