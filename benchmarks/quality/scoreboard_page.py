"""The scoreboard's tables and picture, from its figures."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from matplotlib.figure import Figure

from evaluation.intervals import Estimate, estimate, with_runs
from evaluation.suite.scores import Standing, suite_score
from simulator.tasks import BUDGET_RIDERS, SUITES

FIGURES = "scoreboard.json"
_TASKS = SUITES["v1"]
_AGENTS = {"dqn": "tab:blue", "ppo": "tab:orange"}
_ROOM = 2.0  # percent
_TABLE = re.compile(r"(?:^\|.*\n)+", re.MULTILINE)

Entry = dict[str, Any]
Cells = dict[str, list[Entry]]  # one entrant's runs, by task


def write_page(entries: Sequence[Entry], folder: Path) -> None:
    page = folder / "scoreboard.md"
    page.write_text(with_tables(page.read_text(), entries))
    _curves(entries).savefig(folder / "scoreboard_curves.png")


def with_tables(page: str, entries: Sequence[Entry]) -> str:
    """The page with these figures in its three tables: of scores, of gaps and of CPU time."""
    entrants: dict[str, Cells] = {}
    for entry in entries:
        entrants.setdefault(entry["entrant"], {}).setdefault(entry["task"], []).append(entry)
    tasks = [f"`{task.id}`" for task in _TASKS]
    scores = [[f"`{name}`", *_scores(cells)] for name, cells in entrants.items()]
    times = [
        [f"`{name}`", *_minutes(cells)] for name, cells in entrants.items() if _has_runs(cells)
    ]
    gaps = [["task", "`dqn` − `ppo`", "best − `shipped`", "separates"]]
    gaps += [[f"`{task.id}`", *_gaps(entrants, task.id)] for task in _TASKS]
    tables = iter([[["entrant", *tasks, "score"], *scores], gaps, [["entrant", *tasks], *times]])
    return _TABLE.sub(lambda _: _markdown(next(tables)), page)


def _scores(cells: Cells) -> list[str]:
    played = [task for task in _TASKS if task.id in cells]
    scores = {t.id: _score(cells[t.id], t.episodes * len(t.tests)) for t in played}
    texts = [_text(scores[t.id]) + _marks(cells[t.id]) if t.id in scores else "–" for t in _TASKS]
    whole = suite_score([(scores[task], _standing(cells[task])) for task in scores], len(_TASKS))
    return [*texts, _text(whole) if whole else "–"]


def _score(runs: list[Entry], episodes: int) -> Estimate:
    scores = [run["score"] for run in runs]
    return with_runs(
        Estimate(fmean(scores), fmean(run["margin"] for run in runs)), episodes, scores
    )


def _gaps(entrants: dict[str, Cells], task: str) -> list[str]:
    """The agents meet the same test riders, so their intervals here are those between seeds."""
    scores = [[run["score"] for run in entrants[agent][task]] for agent in _AGENTS]
    dqn, ppo = (estimate(own, [1] * len(own)) for own in scores)
    gap = Estimate(dqn.mean - ppo.mean, (dqn.margin or math.inf) + (ppo.margin or math.inf))
    shipped = [run["score"] for run in entrants["shipped"].get(task, [])]
    lead = max(dqn.mean, ppo.mean) - max(shipped) if shipped else None
    separates = gap.clear_of_zero or (lead is not None and lead < -_ROOM)
    shown = "–" if lead is None else f"{lead:.1f}".replace("-", "−")
    return [_text(gap), shown, "yes" if separates else "no"]


def _marks(runs: list[Entry]) -> str:
    few = f" ({len(runs)} of 3)" * ("seed" in runs[0] and len(runs) < 3)
    return _standing(runs).marks.replace("*", r"\*") + few


def _standing(runs: list[Entry]) -> Standing:
    riders = [run["riders"] for run in runs]
    return Standing(runs[0]["exempt"], None if None in riders else max(riders))


def _has_runs(cells: Cells) -> bool:
    return any("cpu_s" in run for runs in cells.values() for run in runs)


def _minutes(cells: Cells) -> list[str]:
    means = {task: fmean(run["cpu_s"] for run in runs) for task, runs in cells.items()}
    return [f"{means[task.id] / 60:.1f}" if task.id in means else "–" for task in _TASKS]


def _text(score: Estimate) -> str:
    return f"{score.mean:.1f} ± {score.margin:.1f}".replace("-", "−")


def _markdown(rows: list[list[str]]) -> str:
    lines = [f"| {' | '.join(row)} |\n" for row in rows]
    return "".join([lines[0], "|---" * len(rows[0]) + "|\n", *lines[1:]])


def _curves(entries: Sequence[Entry]) -> Figure:
    figure = Figure((10, 5), layout="constrained")
    *grid, key = figure.subplots(2, 4).flat
    for axes, task in zip(grid, _TASKS, strict=True):
        runs = [each for each in entries if each["task"] == task.id and each["entrant"] in _AGENTS]
        for run in runs:
            riders, gains = zip(*run["curve"], strict=True)
            points = [n / 1e6 for n in riders], [100 * gain for gain in gains]
            axes.plot(*points, color=_AGENTS[run["entrant"]], linewidth=1)
        last = [100 * run["curve"][-1][1] for run in runs] or [0]
        axes.set(title=task.id, xlim=(0, BUDGET_RIDERS / 1e6), ylim=(min(last) - 12, max(last) + 2))
        axes.grid(alpha=0.3)
    key.axis("off")
    key.legend(handles=[key.plot([], color=own, label=name)[0] for name, own in _AGENTS.items()])
    figure.supxlabel("riders simulated (millions)")
    figure.supylabel("ahead of etd in the run's evaluations (%)")
    return figure
