"""Who may play a task, and how."""

import copy
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

from controllers.heuristics import TunedETD
from controllers.policy_files import Policy
from controllers.protocol import BatchController
from evaluation.entrants.names import Entrant, Factory, factory, is_baseline, stored_policy
from evaluation.entrants.policies import shown
from evaluation.entrants.stored import stored_entrants
from evaluation.playing.episodes import created
from simulator.kernel.decision import Control
from simulator.stepping.questions import control_of
from simulator.tasks import Task, TestBuilding
from utils.errors import InputError


class Player(NamedTuple):
    """One run of an entrant, ready for a task."""

    makers: list[Factory]  # one for each test building
    control: Control
    is_exempt: bool  # a baseline that sees or decides otherwise than the task says
    riders: int | None  # that were simulated to train it. None if that is not known
    policy: str | None = None  # its file


def players_of(name: str, entrant: Any, task: Task, trust_code: bool) -> dict[str, Player]:
    """By run. Raises `InputError` for an entrant that cannot play the task.

    Of a set of runs, those that were trained for another task are left out.
    """
    if not isinstance(entrant, Mapping):
        return {name: _player(name, entrant, task, trust_code)}
    runs = {run: each for run, each in entrant.items() if _task_of(each, task) in (None, task.id)}
    if not runs:
        raise InputError("none of its runs was trained for this task")
    stored_entrants({name: runs}, task.tests[0].scenario)  # which checks that they are of one agent
    return {run: _player(run, each, task, trust_code) for run, each in runs.items()}


def _task_of(entrant: Entrant, task: Task) -> str | None:
    path = stored_policy(entrant, task.tests[0].scenario)
    return None if path is None else Policy.load(path).hparams.task


def _player(name: str, entrant: Entrant, task: Task, trust_code: bool) -> Player:
    control = Control[task.control.upper()]
    if is_baseline(entrant):
        makers = [_baseline(entrant, test) for test in task.tests]
        return Player(makers, Control.ASSIGN, task.observation == "raw", 0)
    if (path := stored_policy(entrant, task.tests[0].scenario)) is not None:
        policy = Policy.load(path)
        if policy.hparams.control != task.control:
            raise InputError(f"it was trained to {policy.hparams.control}, not to {task.control}")
        if task.observation == "raw" and not policy.hparams.is_raw:
            raise InputError("it reads plans, which this task does not show")
        makers = [factory(path, test.scenario, 0, trust_code) for test in task.tests]
        return Player(makers, control, False, policy.riders, shown(path))
    # Buttons allow either kind of controller, so one that can do both is not refused here.
    make = factory(entrant, task.tests[0].scenario.with_calls("buttons"), 0, trust_code)
    controller = created(name, make)
    if not _can(controller, control):
        wanted = "drive or drive_batch" if control == Control.DRIVE else "pick or pick_batch"
        raise InputError(f"it has no method {wanted}")
    return Player([make] * len(task.tests), control, False, _declared_riders(controller))


def _baseline(name: Entrant, test: TestBuilding) -> Factory:
    if name == "tuned-etd":
        return partial(copy.copy, TunedETD(**test.weights))
    return factory(name, test.scenario, 0)


def _can(controller: Any, control: Control) -> bool:
    if control == Control.DRIVE:
        return control_of(controller) == Control.DRIVE
    if isinstance(controller, BatchController) and type(controller).pick is BatchController.pick:
        return type(controller).pick_batch is not BatchController.pick_batch
    return hasattr(controller, "pick")


def _declared_riders(controller: Any) -> int:
    """Only its maker can know what was simulated for a controller in code."""
    riders = getattr(controller, "training_riders", 0)
    if isinstance(riders, bool) or not isinstance(riders, int) or riders < 0:
        raise InputError(f"its training_riders must be a whole number from 0, not {riders!r}")
    return riders
