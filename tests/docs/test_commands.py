"""The manual's commands run, with small settings. Those that would take long are only set up.

They are found by their first word, in blocks and in running text.
"""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from unittest import mock

import openpyxl
import pytest

import compare
import learn
import tune
from benchmarks import command_line
from simulator.tasks import SUITES, TASKS
from tests.support.helpers import ROOT, overridden
from tests.support.manual import GUIDES, PAGES, README, blocks, quoted
from tests.support.runs import SMALL_OFFLINE, TINY_RUN
from training.search.grid import set_up_trials
from training.settings import Settings
from training.setup.checks import refuse_unused
from training.setup.run_setup import RunSetup
from utils.settings.flags import parse_flags

pytestmark = [
    pytest.mark.usefixtures("quick"),
    pytest.mark.filterwarnings("ignore::utils.errors.InputWarning"),
]
ONE_ITERATION = ["--local-mode", "--stop-iters", 1, "--min-replay-decisions", 100]
TASKS_PLAYED = ("Assign-Lunch-v1", "Drive-CritesBarto-v1")


def commands(page, *start):
    """The words of each command that starts so, in the page's order. The shell unrolls loops."""
    lines = []
    for text, language, block in re.findall(
        r"(.*?)(?:^```(\w*)\n(.*?)^```|\Z)", page.read_text(), re.DOTALL | re.MULTILINE
    ):
        if block.startswith("for ") and not language:
            block = re.sub(r" > \S+", "", block)  # or the shell would write that file
            script = f'python() {{ printf "%q " python "$@"; echo; }}\n{block}'
            block = subprocess.check_output(["bash", "-c", script], text=True)
        lines += quoted(text) + ([] if language else block.replace("\\\n", " ").splitlines())
    prefix = " ".join(start) + " "
    return [shlex.split(line, comments=True) for line in lines if f"{line} ".startswith(prefix)]


def everywhere(*start):
    return sorted({shlex.join(words) for page in PAGES for words in commands(page, *start)})


def of_hoistway(page):
    """Those that the README has are run there. Elsewhere a bare command is only its name."""
    found = [words[1:] for words in commands(page, "python") if "--help" not in words]
    if page != README:
        shown = of_hoistway(README)
        found = [words for words in found if words[1:] and words not in shown]
    return [words for words in found if words and words[0] in RUNNERS]


@pytest.fixture
def readers_folder(page, tmp_path, monkeypatch):
    """It has the files that the page tells its reader to save, or takes for granted."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    classes = [code for code in blocks(page, "python") if re.search("^class ", code, re.MULTILINE)]
    Path("mine.py").write_text("\n".join(classes))
    Path("mine.toml").write_text(blocks(GUIDES / "describe-a-building.md", "toml")[0])
    riders = [(5 * number, 0, 1 + number % 5) for number in range(300)]
    lines = (",".join(map(str, row)) for row in [("time", "origin", "destination"), *riders])
    Path("calls.csv").write_text("\n".join(lines))
    book = openpyxl.Workbook()
    for row in [("When", "Start", "Goal"), *riders]:
        book.active.append(row)
    book.save("log.xlsx")
    if page.name == "race-controllers.md":
        train(["--scenario", "lunch", "--run-dir", "runs/lunch"])

    short = tuple(replace(TASKS[name], episodes=2) for name in TASKS_PLAYED)
    monkeypatch.setitem(SUITES, "v1", short)
    for task in short:
        monkeypatch.setitem(TASKS, task.id, task)


def race(words):
    if not {"--task", "--suite", "--trace"} & set(words):
        words = overridden(*words, "--episodes", 8 if "--record" in words else 2)
    if "--size" in words and "--vary" not in words:
        words += ["--vary", "cars.rated_load_kg=1275", "--vary", "cars.speed_m_s=4"]
    assert compare.main(words) == 0


def train(words):
    """A run is trained if it names its folder, as those do that a later command needs. The others
    are set up, which checks their flags against one another and reads their files."""
    settings = parse_flags(Settings, words)
    if settings.learner.seed:  # a later turn of a loop
        return
    if settings.resume:
        assert learn.main(words) == 0
    elif settings.run_dir and settings.learner.task in (None, TASKS_PLAYED[0]):
        small = [*SMALL_OFFLINE, "--test-episodes", 0] if "--offline" in words else TINY_RUN
        assert learn.main(overridden(*words, *small, *ONE_ITERATION)) == 0
    else:
        refuse_unused(settings.chosen(), [RunSetup.new(settings)])


def search(words):
    grid = parse_flags(tune.Grid, words)
    assert set_up_trials(grid.run, grid.vary, grid.at_once, grid.samples)[1]


RUNNERS = {"compare.py": race, "learn.py": train, "tune.py": search}


@pytest.mark.slow
@pytest.mark.parametrize("page", [p for p in PAGES if of_hoistway(p)], ids=lambda page: page.name)
def test_a_pages_commands_run_in_turn(page, readers_folder):
    for script, *words in of_hoistway(page):
        if "--report" in words and page != README:  # reports are slow to draw
            at = words.index("--report")
            assert parse_flags(compare.CompareFlags, words).report.endswith(".html")
            del words[at : at + 2]
        RUNNERS[script](words)
    if page.name == "compare-agents.md":  # its Python reads those runs
        exec(*blocks(page, "py"), {})


def test_the_first_race_prints_what_its_guide_shows(capsys):
    page = GUIDES / "race-controllers.md"
    assert compare.main(commands(page, "python")[0][2:]) == 0
    (shown,) = re.findall(r"^ etd .*\n eta .*", page.read_text(), re.MULTILINE)
    assert " ".join(shown.split()) in " ".join(capsys.readouterr().out.split())


class ParsedError(Exception):
    """Stops a benchmark before its work."""


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*found in sys.modules")
@pytest.mark.parametrize("command", [*everywhere("python", "-m"), *everywhere("make", "results")])
def test_a_benchmark_imports_and_has_the_part_that_is_named(command, monkeypatch):
    command = re.sub("make results( ARGS=)?", "python -m benchmarks.quality.results ", command)
    _, _, module, *words = (word for word in shlex.split(command) if word not in ("PART", "--help"))
    if not words:
        runpy.run_module(module)
        return

    def parse_and_stop(parser, names, parse=command_line.parse_parts):
        parse(parser, names)
        raise ParsedError

    monkeypatch.setattr(command_line, "parse_parts", parse_and_stop)
    monkeypatch.setattr(sys, "argv", [module, *words])
    with mock.patch.dict(os.environ), pytest.raises(ParsedError):
        runpy.run_module(module, run_name="__main__")


def test_make_has_the_targets_that_are_named():
    named = {target for command in everywhere("make") for target in command.split()[1:2]}
    targets = re.findall(r"^(\w+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    assert {"train", "test"} <= named <= set(targets)


def test_rays_parser_takes_its_commands(monkeypatch):
    from ray.scripts.scripts import cli

    monkeypatch.chdir(ROOT)
    for _, name, *words in map(shlex.split, everywhere("ray", "rsync-down")):
        assert Path(
            cli.commands[name].make_context(name, words).params["cluster_config_file"]
        ).exists()
