"""Who may play a task, and how."""

import copy
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

from controllers.catalogue.names import Entrant, Factory, factory, is_baseline, stored_policy
from controllers.catalogue.policies import shown
from controllers.heuristics import TunedETD
from controllers.policy_files import Policy
from controllers.protocol import BatchController
from evaluation.entrants.stored import stored_entrants
from evaluation.playing.episodes import created
from simulator.kernel.decision import Control
from simulator.stepping.questions import control_of
from simulator.tasks import Task, TestBuilding
from utils.errors import InputError, check_whole
from utils.messages.notices import remark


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
    stored = stored_entrants({name: runs}, task.tests[0].scenario)  # which are of one agent
    if len({each.policy.hparams.seed for each in stored}) < len(stored):
        raise InputError("two of its runs have one seed, so they would hide the spread of training")
    return {run: _player(run, each, task, trust_code) for run, each in runs.items()}


def check_one_algorithm(name: str, entrant: Any, task: Task) -> None:
    """Of a set of runs for several tasks. Its networks and settings may differ between them."""
    runs = entrant.values() if isinstance(entrant, Mapping) else ()
    paths = filter(None, (stored_policy(run, task.tests[0].scenario) for run in runs))
    algorithms = {str(Policy.load(path).spec.algorithm) for path in paths}
    if len(algorithms) > 1:
        raise InputError(
            f"the runs of {name} would be scored as one agent, but have the algorithms "
            f"{' and '.join(sorted(algorithms))}: give each a name and a pattern of its own"
        )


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
    return Player([make] * len(task.tests), control, False, _declared_riders(name, controller))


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


def _declared_riders(name: str, controller: Any) -> int | None:
    """Only its maker can know what was simulated for a controller in code."""
    if not hasattr(controller, "training_riders"):
        remark(f"{name} states no training_riders, so it counts as having met no one")
        return 0
    if controller.training_riders is None:
        return None
    check_whole("training_riders", controller.training_riders, 0, 10**18)
    return int(controller.training_riders)
