"""One moment of a building as a picture."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from numpy.typing import NDArray

from simulator.building import Building
from simulator.state import Call, State

_ARROWS = {-1: "▼", 0: "", 1: "▲"}


def label_floors(axes: Axes, building: Building, positions: Any = None) -> None:
    """Name the floors along the y axis, by default at their heights, and no more than fit."""
    positions = building.levels_m if positions is None else positions
    every = -(-building.floors // 20)
    shown = range(building.lobby_index % every, building.floors, every)
    labels = [building.labels[floor][:16] for floor in shown]
    axes.set_yticks([positions[floor] for floor in shown], labels, parse_math=False)
    axes.set_ylabel("floor")


def draw_state(state: State) -> Figure:
    """Each car with its load and direction, its planned stops, and its riders or calls."""
    building, levels_m = state.building, state.levels_m
    figure = Figure(figsize=(6.4, 4.8), dpi=100, layout="constrained")
    axes = figure.subplots()
    axes.hlines(building.levels_m, -0.6, len(state.cars) - 0.4, color="0.9", zorder=0)
    for index, car in enumerate(state.cars):
        stops_m = [] if state.as_batch().sight.is_raw else [levels_m[floor] for floor in car.stops]
        axes.plot([index] * len(stops_m), stops_m, "o", color="0.6", markersize=4)
        box = {"boxstyle": "square", "facecolor": "#0072b2", "linewidth": 0}
        text = f"{car.load}{_ARROWS[car.direction]}"
        axes.text(index, car.position_m, text, color="white", ha="center", va="center", bbox=box)
        if state.as_batch().installation.cars["decks"][index] > 1:
            upper_m = car.position_m + levels_m[car.floor + 1] - levels_m[car.floor]
            axes.plot(index, upper_m, "s", color=box["facecolor"], markersize=11)
        origins = [rider.origin for rider in car.riders[car.aboard :]]
        for floor in set(origins):
            waiting = str(origins.count(floor))
            axes.text(index + 0.3, levels_m[floor], waiting, color="#d55e00", va="center")
    for call in state.calls:
        place = -0.5 if call.car is None else call.car + 0.3 + 0.05 * call.direction
        axes.text(
            place, levels_m[call.origin], _ARROWS[call.direction], color="#d55e00", va="center"
        )
    label_floors(axes, building)
    axes.set_xticks(range(len(state.cars)))
    orange = "calls" if building.has_buttons else "waiting"
    orange += " and waiting" * building.has_mixed_calls
    axes.set_xlabel(f"car (blue: aboard, orange: {orange}, grey: planned stops)")
    axes.set_title(f"{state.time_s:.0f} s: {_question(state)}", parse_math=False)
    return figure


def _question(state: State) -> str:
    rider, labels = state.rider, dict(zip(state.levels_m, state.building.labels, strict=True))
    if rider is None:
        return "the episode has ended" if state.car is None else f"car {state.car} decides"
    if not isinstance(rider, Call):
        return f"a rider calls from {labels[rider.origin]} to {labels[rider.destination]}"
    if rider.direction == 0:
        return "everyone has been delivered"
    return f"which car for the call {_ARROWS[rider.direction]} at {labels[rider.origin]}?"


def draw_frame(state: State) -> NDArray[np.uint8]:
    """[row, column, RGB]"""
    canvas = FigureCanvasAgg(draw_state(state))
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3].copy()
