"""Remake the scoreboard of docs/results/scoreboard.md. Training takes hours.

Each result goes into scoreboard.json as soon as it is there, and what that file has is not made
again. So the command can be stopped and given again. Delete an entry to have it remade.
"""

import json
import multiprocessing
import resource
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, as_completed
from itertools import product
from typing import Any

from benchmarks.command_line import run_parts
from benchmarks.quality import masked_ppo
from benchmarks.quality.method import PAGES
from benchmarks.quality.scoreboard_page import FIGURES, write_page
from benchmarks.training_runs import trained
from controllers.catalogue.names import BUTTON_BASELINES
from evaluation.suite import race_suite, race_task
from evaluation.suite.scores import TaskResult
from simulator.tasks import SUITES
from utils.storage.files import atomic_write

SEEDS = (0, 1, 2)
_TASKS = SUITES["v1"]
_SHIPPED = {"assign": "pretrained", "drive": "pretrained-driver"}

Entry = dict[str, Any]


def baselines() -> None:
    names = [name for name in BUTTON_BASELINES if not _has(name)]
    for result in race_suite(names).tasks.values() if names else ():
        for name in (name for name in result.standings if name in names):
            _add(_entry(result, name))


def shipped() -> None:
    """Their training was longer than the budget, and shows what is left to win."""
    for task in (task for task in _TASKS if task.id != "Assign-Raw-v1"):
        if not _has("shipped", task.id):
            _add(_entry(race_task({"shipped": _SHIPPED[task.control]}, task.id), "shipped"))


def agents() -> None:
    """Each run has one core. All the tasks get their first seed before any gets its second."""
    each = product(SEEDS, _TASKS, ("dqn", "ppo"))
    runs = [(agent, task.id, seed) for seed, task, agent in each if not _has(agent, task.id, seed)]
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        for future in as_completed([pool.submit(_trained_entry, *run) for run in runs]):
            _add(future.result())


def _trained_entry(agent: str, task: str, seed: int) -> Entry:
    flags = ("--task", task, "--agent", agent, "--seed", seed, "--test-episodes", 0, "--local-mode")
    run, cpu_s = _timed(trained, f"{task}-{agent}-{seed}", *flags)
    lines = [line for line in run.metrics() if "evaluation" in line]
    curve = [(own.get("riders", 0), round(own["evaluation"]["gain_over_etd"], 4)) for own in lines]
    entry = _entry(race_task({agent: run.path}, task), agent)
    return entry | {"seed": seed, "cpu_s": cpu_s, "curve": curve}


def stable_baselines() -> None:
    """It needs the `benchmarks` extra."""
    for seed in SEEDS:
        if not _has(masked_ppo.NAME, masked_ppo.TASK, seed):
            make, cpu_s = _timed(masked_ppo.trained, seed)
            result = race_task({masked_ppo.NAME: make}, masked_ppo.TASK)
            _add(_entry(result, masked_ppo.NAME) | {"seed": seed, "cpu_s": cpu_s})


def page() -> None:
    write_page(_entries(), PAGES)


def _entry(result: TaskResult, name: str) -> Entry:
    score, standing = result.score(name), result.standings[name]
    cost = result.mean(name, "mean_cost")
    figures = {"score": score.mean, "margin": score.margin or 0, "cost": cost}
    return {
        "entrant": name,
        "task": result.task.id,
        **{key: round(value, 3) for key, value in figures.items()},
        "exempt": standing.is_exempt,
        "riders": standing.riders,
    }


def _timed(work: Callable[..., Any], *arguments: Any) -> tuple[Any, int]:
    """With the CPU-seconds of this process and of its children."""

    def used_s() -> float:
        each = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return sum(usage.ru_utime + usage.ru_stime for usage in each)

    before_s = used_s()
    return work(*arguments), round(used_s() - before_s)


def _entries() -> list[Entry]:
    path = PAGES / FIGURES
    return json.loads(path.read_text()) if path.exists() else []


def _has(entrant: str, task: str | None = None, seed: int | None = None) -> bool:
    own = (each for each in _entries() if each["entrant"] == entrant)
    return any(task in (None, each["task"]) and each.get("seed") == seed for each in own)


def _add(entry: Entry) -> None:
    lines = ",\n".join(map(json.dumps, [*_entries(), entry]))
    with atomic_write(PAGES / FIGURES) as file:
        file.write(f"[\n{lines}\n]\n".encode())
    print({key: value for key, value in entry.items() if key != "curve"}, flush=True)


if __name__ == "__main__":
    run_parts(__doc__, baselines, shipped, agents, stable_baselines, page)
