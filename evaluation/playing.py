"""Running a controller through whole episodes."""

import traceback
from collections.abc import Callable, Sequence

from controllers.protocol import BatchController, Controller
from simulator.batch import Batch
from simulator.episode import Episode
from simulator.installation import Installation
from simulator.state import State
from simulator.traffic import Arrivals
from simulator.view import View
from utils.errors import located

_BUILDINGS_PER_BATCH = 256


class ControllerError(RuntimeError):
    """A controller raised. What it raised is this error's cause."""


def user_traceback(error: ControllerError) -> str:
    """The cause's traceback, from the controller's first frame on."""
    cause = traceback.TracebackException.from_exception(error.__cause__ or error)
    cause.stack[:] = [frame for frame in cause.stack[1:] if "importlib" not in frame.filename]
    return "".join(cause.format())


def play(
    name: str,
    make: Callable[[], Controller],
    installation: Installation,
    arrivals: Sequence[Arrivals],
    seed: int = 0,
) -> list[Episode]:
    """One episode per list of arrivals. `name` and `seed` serve to say what went wrong where."""
    episodes: list[Episode] = []
    while (number := len(episodes)) < len(arrivals):
        try:
            controller = make()
        except Exception as error:
            raise ControllerError(f"controller {name} could not be created") from error
        if isinstance(controller, BatchController) and _picks_by_batch(controller):
            batch = Batch(installation, arrivals[number : number + _BUILDINGS_PER_BATCH])
            _play_together(name, controller, batch, f"seed {seed}, episodes from {number}")
        else:
            batch = Batch(installation, [arrivals[number]])
            _play_alone(name, controller, batch, f"seed {seed}, episode {number}")
        episodes += [Episode.of(batch, building) for building in range(len(batch))]
    return episodes


def _picks_by_batch(controller: BatchController) -> bool:
    """A subclass that has its own `pick` means it to be used."""
    return type(controller).pick is BatchController.pick


def _play_together(name: str, controller: BatchController, batch: Batch, episodes: str) -> None:
    for index in range(batch.world.groups["riders"].max()):
        try:
            cars = controller.pick_batch(View(batch))
        except Exception as error:
            raise ControllerError(
                f"controller {name} raised at {episodes}, rider {index}"
            ) from error
        batch.assign(cars, f"controller {name}")


def _play_alone(name: str, controller: Controller, batch: Batch, episode: str) -> None:
    for index in range(batch.world.groups["riders"][0]):
        state = State.of(batch, 0)
        try:
            car = controller.pick(state, state.rider)
        except Exception as error:
            place = f"{episode}, rider {index}: {state.rider}"
            raise ControllerError(f"controller {name} raised at {place}") from error
        with located(f"{episode}, rider {index}"):
            batch.assign([car], f"controller {name}")
