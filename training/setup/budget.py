"""A run on one of the benchmark's tasks, and the count of the riders behind any run's policy."""

from controllers.catalogue.names import is_baseline
from controllers.episodes import StoredEpisodes
from simulator.flags import ScenarioFlags
from simulator.tasks import BUDGET_RIDERS, find_task
from training.settings import Settings
from utils.errors import InputError
from utils.settings.flags import with_flags
from utils.settings.schema import annotations, flag_name

CALIBRATION_EPISODES = 16


def as_its_task_says(settings: Settings) -> Settings:
    """With what the run's task, if it has one, lets the agent decide and see."""
    if settings.learner.task is None:
        return settings
    task, given = find_task(settings.learner.task), settings.given()
    fixed = {"task": task.id, "control": task.control}
    if task.observation == "raw":
        fixed["observation"] = "raw"
    for name, value in given.items():
        is_other = name in ("control", "observation") and value != fixed.get(name, value)
        if is_other or name in annotations(ScenarioFlags):
            raise InputError(f"--task {task.id} fixes that: leave out {flag_name(name)}")
    if settings.collecting.listen:
        raise InputError("--task cannot count an outside simulator's riders: leave out --listen")
    return with_flags(settings, fixed)


def riders_before(
    settings: Settings, inherited: int | None, stored: StoredEpisodes | None
) -> int | None:
    """Those behind the policy that a run starts from and behind its stored episodes, or else those
    of its calibration. None if that is not known."""
    own: int | None = CALIBRATION_EPISODES * settings.learner.episode_riders
    if stored is not None:
        # Any other controller has riders behind it that the file does not tell.
        is_plain = all(is_baseline(name) and name != "tuned-etd" for name in stored.controllers)
        own = int(stored.episodes["riders"].sum()) if is_plain else None
    if own is None or inherited is None or settings.collecting.listen:
        return None
    return own + inherited


def riders_left(task: str, before: int | None, per_iteration: int) -> int:
    """Of a task's budget, for the run's own simulators."""
    if before is None:
        raise InputError(
            f"--task {task} counts every rider, but it is not known how many are behind this "
            "--init-from or --offline. Start from a policy that has its count, or from episodes "
            "of a baseline that needs no tuning"
        )
    if before + per_iteration > BUDGET_RIDERS:
        cause = f"{before:,} are behind its start" + (
            f", and a few rounds take {per_iteration:,}" * bool(per_iteration)
        )
        raise InputError(f"--task {task} has a budget of {BUDGET_RIDERS:,} riders, but {cause}")
    return BUDGET_RIDERS - before
