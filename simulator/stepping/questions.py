"""What a controller decides, which follows from its methods, and how it is asked."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

from simulator.kernel.decision import Control
from utils.errors import InputError

ControlName = Literal["assign", "drive"]  # as users give it


def is_controller(thing: Any) -> bool:
    return hasattr(thing, "pick") or control_of(thing) == Control.DRIVE


def control_of(controller: Any) -> Control:
    """Of an instance, or of its class."""
    if _has(controller, "drive") or _has(controller, "drive_batch"):
        if _has(controller, "park"):
            raise InputError("a controller that drives makes every move itself, so it cannot park")
        return Control.DRIVE
    return Control.PARK if _has(controller, "park") else Control.ASSIGN


def question(controller: Any, state: Any) -> Callable[[], Any]:
    """The call that gives this controller's answer in a `State`."""
    if state.rider is not None:
        return partial(controller.pick, state, state.rider)
    if control_of(controller) != Control.DRIVE:
        return partial(getattr(controller, "park", lambda *_: None), state, state.car)
    if _has(controller, "drive"):
        return partial(controller.drive, state, state.car)
    return lambda: controller.drive_batch(state.as_batch())[0]


def _has(controller: Any, method: str) -> bool:
    return callable(getattr(controller, method, None))
