"""Running a controller through whole episodes."""

import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from controllers.heuristics import ETD, kernel_rule
from controllers.protocol import BatchController
from evaluation.playing.episode_store import Episodes
from evaluation.playing.progress import Watch
from evaluation.playing.recording import Explorer
from simulator.batch import Batch
from simulator.episode import Episode
from simulator.evolver import state_of
from simulator.kernel.belief.dispatching import Rule
from simulator.kernel.decision import Control, Decision
from simulator.stepping.questions import control_of, question
from simulator.stepping.view import View
from simulator.tables.installation import Installation
from simulator.traffic import Arrivals
from simulator.worlds.decisions import WHOLE_SIGHT, Sight
from utils.errors import CodeError, located
from utils.machine.parallel import in_threads
from utils.terminal.interrupts import Terminated
from utils.terminal.progress import LongWork

_BUILDINGS_PER_BATCH, _BUILDINGS_IN_KERNEL = 256, 10
_STEPS_PER_LOOK = 16  # at the progress
_MOST_IN_KERNEL, _PLANNED_IN_KERNEL = 2048, 100_000  # choices, and choices times the longest queue

Assign = Callable[[Any, str], None]  # takes the choices, and who made them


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


def created(name: str, make: Callable[[], Any]) -> Any:
    with blamed(lambda: f"controller {name} could not be created"):
        return make()


def play(
    name: str,
    make: Callable[[], Any],
    installation: Installation,
    arrivals: Sequence[Arrivals],
    seed: int = 0,
    work: LongWork | None = None,
    expects_saturation: bool = False,
    epsilon: float | None = None,
    control: Control | None = None,
    sight: Sight = WHOLE_SIGHT,
) -> Episodes:
    """One episode per list of arrivals. `name` and `seed` serve to say what went wrong where.

    With an `epsilon`, that share of the choices is random, and the episodes keep their `choices`.
    `control` is by default what the controller's methods say.
    Hoistway's own rules play on all the cores. Each part of the episodes has a controller of its
    own, and the parts are the same on any number of cores, so the results are too.
    """
    if not arrivals:
        return Episodes()
    first = created(name, make)
    control = control_of(first) if control is None else control
    installation.check_control(control, f"controller {name}")
    # A user's own function may hand out one controller again and again, which threads cannot share.
    is_own_rule = type(first).__module__ == ETD.__module__ and isinstance(make, type | partial)
    is_plain = epsilon is None and not sight.is_raw and control == Control.ASSIGN
    rule = kernel_rule(first, installation) if is_plain else None
    together = _decides_by_batch(first, control)
    size = _BUILDINGS_IN_KERNEL if rule else _BUILDINGS_PER_BATCH if together else 1
    watch = Watch(name, len(arrivals), work, expects_saturation)

    def play_part(number: int) -> Episodes:
        part = arrivals[number : number + size]
        controller = created(name, make) if number else first
        batch = Batch(installation, part, control=control, sight=sight)
        if rule:  # it stops at a choice that is not allowed, which the steps below then report
            _play_in_kernel(rule, batch, partial(watch.look, number, batch))
        explorer = None if epsilon is None else Explorer(controller, batch, epsilon, seed, number)
        where = f"seed {seed}, {'episodes from' if together else 'episode'} {number}"
        steps = _play_together if together else _play_alone
        for step in steps(name, controller, batch, (explorer or batch).assign, where):
            if step % _STEPS_PER_LOOK == 0:
                watch.look(number, batch)
        watch.finished(number, batch)
        batch.finish()
        choices = explorer.choices() if explorer else [None] * len(batch)
        drawn = part if explorer else [None] * len(batch)
        return Episodes(
            replace(Episode.of(batch, building, copied=False), choices=own, drawn=drawn[building])
            for building, own in enumerate(choices)
        )

    starts, episodes = range(0, len(arrivals), size), Episodes()
    for part in (
        in_threads(play_part, starts, watch.stop) if is_own_rule else map(play_part, starts)
    ):
        episodes.extend(part)
    return episodes


def _decides_by_batch(controller: Any, control: Control) -> bool:
    """One that has its own `pick` or `drive` means it to be used, and `park` needs a state."""
    if control == Control.DRIVE:
        return not hasattr(controller, "drive")
    is_batched = isinstance(controller, BatchController)
    return (
        control == Control.ASSIGN and is_batched and type(controller).pick is BatchController.pick
    )


def _play_in_kernel(rule: Rule, batch: Batch, look: Callable[[], None]) -> None:
    """A long queue makes each choice slow, so fewer are then made before the next look."""
    for building in range(len(batch)):
        costs = np.zeros(1)
        while costs[-1] < np.inf:
            longest = int(batch.worlds.cars["assigned"][building].max())
            choices = min(_MOST_IN_KERNEL, 1 + _PLANNED_IN_KERNEL // (1 + longest))
            costs = batch.follow(rule, building, choices)
            look()


def _play_together(
    name: str, controller: Any, batch: Batch, assign: Assign, episodes: str
) -> Iterator[int]:
    """Yields the number of each decision when it is made."""
    decide = controller.drive_batch if batch.control == Control.DRIVE else controller.pick_batch
    for index in count():
        if not batch.active.any():
            return
        with blamed(partial(_raised_at, name, episodes, batch, index)):
            choices = decide(View(batch))
        assign(choices, f"controller {name}")
        yield index


def _play_alone(
    name: str, controller: Any, batch: Batch, assign: Assign, episode: str
) -> Iterator[int]:
    for index in count():
        if not batch.active[0]:
            return
        state = state_of(batch, 0)
        with blamed(partial(_raised_at, name, episode, batch, index, state.rider)):
            choice = question(controller, state)()
        with located(_place(episode, batch, index)):
            chooser = f"controller {name}"
            assign(batch.picked(choice, chooser), chooser)
        yield index


def _place(episode: str, batch: Batch, index: int) -> str:
    if batch.control != Control.ASSIGN:
        return f"{episode}, decision {index}"
    is_call = Decision.CALL in batch.decision
    return f"{episode}, {'offer' if is_call else 'rider'} {index}"


def _raised_at(name: str, episode: str, batch: Batch, index: int, rider: object = None) -> str:
    where = _place(episode, batch, index)
    return f"controller {name} raised at {where}" + (f": {rider}" if rider else "")
