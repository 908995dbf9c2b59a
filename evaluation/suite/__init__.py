"""Racing controllers on the benchmark's tasks."""

from collections.abc import Mapping, Sequence
from typing import Any

from controllers.catalogue.names import baselines
from evaluation.comparison import Comparison, Entrants, named
from evaluation.playing.episode_store import Episodes
from evaluation.playing.episodes import ControllerError, play
from evaluation.suite.entries import Player, check_one_algorithm, players_of
from evaluation.suite.scores import REFERENCE, Standing, SuiteResult, TaskResult
from simulator.tables.installation import install
from simulator.tasks import SUITES, Task, find_task
from simulator.traffic import Arrivals
from simulator.worlds.decisions import WHOLE_SIGHT, HiddenError
from simulator.worlds.meter import IMAGINED
from utils.errors import CodeError, InputError, suggest
from utils.messages.notices import collected
from utils.terminal.progress import LongWork

Entered = dict[str, dict[str, Player] | InputError]  # by entrant: its runs, or why it cannot play


def race_task(controllers: Entrants | None, task: str, *, trust_code: bool = False) -> TaskResult:
    """Controllers are as `compare` takes them, and by default the baselines. It is an error if one
    of them cannot play the task."""
    found = find_task(task)
    entrants = named(baselines(found.tests[0].scenario) if controllers is None else controllers)
    (result,) = _race_all(entrants, [found], trust_code)
    for name, why in result.not_played.items():
        raise InputError(f"{name} cannot play {found.id}: {why}")
    return result


def race_suite(
    controllers: Entrants | None = None, suite: str = "v1", *, trust_code: bool = False
) -> SuiteResult:
    """Each controller plays the tasks that it can."""
    if suite not in SUITES:
        raise InputError(f"there is no suite {suite!r}; {suggest(str(suite), SUITES)}")
    entrants = named(["etd", REFERENCE] if controllers is None else controllers)
    for name, entrant in entrants.items():
        check_one_algorithm(name, entrant, SUITES[suite][0])
    results = _race_all(entrants, SUITES[suite], trust_code)
    return SuiteResult(suite, list(entrants), {result.task.id: result for result in results})


def _race_all(
    entrants: Mapping[str, Any], tasks: Sequence[Task], trust_code: bool
) -> list[TaskResult]:
    """All are entered first, so that a mistake is reported before any wait."""
    if entrants.get(REFERENCE, REFERENCE) != REFERENCE:
        raise InputError(f"{REFERENCE} is the reference of every task: choose another name")
    everyone = {**entrants, REFERENCE: REFERENCE}
    entered = {task: _entered(everyone, task, trust_code) for task in tasks}
    for name in entrants:
        if all(isinstance(each[name], InputError) for each, _ in entered.values()):
            where = tasks[0].id if len(tasks) == 1 else f"any task, such as {tasks[0].id}"
            raise InputError(f"{name} cannot play {where}: {entered[tasks[0]][0][name]}")
    return [_race(task, *entered[task]) for task in tasks]


def _entered(
    entrants: Mapping[str, Any], task: Task, trust_code: bool
) -> tuple[Entered, list[str]]:
    """With the notices that this gave."""
    entered: Entered = {}
    with collected() as notices:
        for name, entrant in entrants.items():
            try:
                entered[name] = players_of(name, entrant, task, trust_code)
            except CodeError:
                raise
            except InputError as error:
                entered[name] = error
    return entered, notices


def _race(task: Task, entered: Entered, notices: list[str]) -> TaskResult:
    arrivals = [task.test_riders(building) for building in range(len(task.tests))]
    played, standings, not_played, teams = {}, {}, {}, {}
    for name, players in entered.items():
        if isinstance(players, InputError):
            not_played[name] = str(players)
            continue
        try:
            played[name], standings[name] = _play(task, players, arrivals)
            teams[name] = players
        except ControllerError as error:
            if not isinstance(error.__cause__, HiddenError):
                raise
            not_played[name] = str(error.__cause__)
    runs = {name: list(players) for name, players in teams.items() if list(players) != [name]}
    files = {name: [p.policy for p in own.values() if p.policy] for name, own in teams.items()}
    policies = {name: own if name in runs else own[0] for name, own in files.items() if own}
    races = []
    for building, test in enumerate(task.tests):
        episodes = {name: each[building] for name, each in played.items()}
        races.append(Comparison(test.scenario, 0, 0, REFERENCE, episodes, runs, policies=policies))
    notices = [*notices, *(notice for race in races for notice in race.notices)]
    return TaskResult(task, races, standings, not_played, list(dict.fromkeys(notices)))


def _play(
    task: Task, players: Mapping[str, Player], arrivals: list[list[Arrivals]]
) -> tuple[list[Episodes], Standing]:
    """One entrant's episodes in each test building, with its runs in turn."""
    episodes, riders = [Episodes() for _ in task.tests], []
    for run, player in players.items():
        before, sight = IMAGINED.riders, WHOLE_SIGHT if player.is_exempt else task.sight
        for number, (test, make) in enumerate(zip(task.tests, player.makers, strict=True)):
            with LongWork(f"Playing {run} on {test.scenario.name}") as work:
                how: dict[str, Any] = {"work": work, "control": player.control, "sight": sight}
                episodes[number].extend(
                    play(run, make, install(test.scenario), arrivals[number], **how)
                )
        riders.append(None if player.riders is None else player.riders + IMAGINED.riders - before)
    most = None if None in riders else max(filter(None, riders), default=0)
    return episodes, Standing(any(player.is_exempt for player in players.values()), most)
