"""Running a controller through whole episodes."""

import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any

from controllers.protocol import BatchController, Controller
from evaluation.recording import Explorer
from simulator.batch import Batch
from simulator.button_batch import new_batch
from simulator.episode import Episode
from simulator.installation import Installation
from simulator.state import State
from simulator.traffic import Arrivals
from simulator.view import View
from utils.errors import CodeError, located
from utils.interrupts import Terminated
from utils.progress import LongWork

_BUILDINGS_PER_BATCH = 256
_STEPS_PER_LOOK, _SATURATED_LOADS = 16, 5

Assign = Callable[[Any, str], None]  # takes the cars, and who chose them


class ControllerError(RuntimeError):
    """A controller raised. What it raised is this error's cause."""


def user_traceback(error: ControllerError) -> str:
    """The cause's traceback, from the controller's first frame on. The first two are ours."""
    cause = traceback.TracebackException.from_exception(error.__cause__ or error)
    cause.stack[:] = [frame for frame in cause.stack[2:] if "importlib" not in frame.filename]
    return "".join(cause.format())


@contextmanager
def blamed(describe: Callable[[], str]) -> Iterator[None]:
    """Whatever a controller raises becomes a `ControllerError`, also a call of `sys.exit`."""
    try:
        yield
    except (CodeError, Terminated):
        raise
    except (Exception, SystemExit) as error:
        raise ControllerError(describe()) from error


def play(
    name: str,
    make: Callable[[], Controller],
    installation: Installation,
    arrivals: Sequence[Arrivals],
    seed: int = 0,
    work: LongWork | None = None,
    expects_saturation: bool = False,
    epsilon: float | None = None,
) -> list[Episode]:
    """One episode per list of arrivals. `name` and `seed` serve to say what went wrong where.

    With an `epsilon`, that share of the choices is random, and the episodes keep their `choices`.
    """
    episodes: list[Episode] = []
    while (number := len(episodes)) < len(arrivals):
        with blamed(lambda: f"controller {name} could not be created"):
            controller = make()
        together = _picks_by_batch(controller)
        size = _BUILDINGS_PER_BATCH if together else 1
        batch = new_batch(installation, arrivals[number : number + size])
        explorer = None if epsilon is None else Explorer(controller, batch, epsilon, seed, number)
        where = f"seed {seed}, {'episodes from' if together else 'episode'} {number}"
        steps = _play_together if together else _play_alone
        for step in steps(name, controller, batch, (explorer or batch).assign, where):
            if work is not None and step % _STEPS_PER_LOOK == 0:
                work.advance((number + batch.progress * len(batch)) / len(arrivals))
                if work.is_showing and not expects_saturation:
                    _warn_of_saturation(name, batch, work)
        for building, choices in enumerate(explorer.choices() if explorer else [None] * len(batch)):
            episodes.append(replace(Episode.of(batch, building), choices=choices))
    return episodes


def _picks_by_batch(controller: Controller) -> bool:
    """A subclass that has its own `pick` means it to be used."""
    return isinstance(controller, BatchController) and type(controller).pick is BatchController.pick


def _play_together(
    name: str, controller: Any, batch: Batch, assign: Assign, episodes: str
) -> Iterator[int]:
    """Yields the number of each decision when it is made."""
    for index in count():
        if not batch.active.any():
            return
        with blamed(partial(_raised_at, name, episodes, batch, index)):
            cars = controller.pick_batch(View(batch))
        assign(cars, f"controller {name}")
        yield index


def _play_alone(
    name: str, controller: Controller, batch: Batch, assign: Assign, episode: str
) -> Iterator[int]:
    for index in count():
        if not batch.active[0]:
            return
        state = State.of(batch, 0)
        with blamed(partial(_raised_at, name, episode, batch, index, state.rider)):
            car = controller.pick(state, state.rider)
        with located(_place(episode, batch, index)):
            chooser = f"controller {name}"
            assign(batch.picked(car, chooser), chooser)
        yield index


def _place(episode: str, batch: Batch, index: int) -> str:
    return f"{episode}, {'offer' if batch.installation.building.has_buttons else 'rider'} {index}"


def _raised_at(name: str, episode: str, batch: Batch, index: int, rider: object = None) -> str:
    where = _place(episode, batch, index)
    return f"controller {name} raised at {where}" + (f": {rider}" if rider else "")


def _warn_of_saturation(name: str, batch: Batch, work: LongWork) -> None:
    room = batch.installation.cars["capacity"].sum()
    if batch.waiting.max() > _SATURATED_LOADS * room:
        work.note(
            f"warning: {name} looks saturated: the queue is over {_SATURATED_LOADS} times what the "
            "cars hold. A long queue makes each choice slower, so lower the demand or the duration"
        )
