"""`make results` reads the published leads from their page, and fails when one is lost."""

import math
import subprocess
import sys

import pytest

from benchmarks.quality.published import Check
from evaluation.intervals import Estimate
from tests.support.helpers import ROOT

HEADER = ["scenario", "time (s)", "lead"]
PAGE = """
| scenario | something else |
|---|---|
| `lunch` | 1 |

| scenario | time (s) | lead |
|---|---|---|
| `lunch` | 54.2 | 3.1 ± 0.3% |
| `lobby` | 90.0 | −3.1 ± 1.6% |
"""


@pytest.mark.parametrize(
    ("row", "differences", "failures"),
    [
        (["`lunch`", "54.2", Estimate(0.031, 0.003)], 0, 0),
        (["`lobby`", "90.0", Estimate(-0.031, 0.016)], 0, 0),
        (["`lunch`", "54.3", Estimate(0.029, 0.003)], 2, 0),
        (["`lunch`", "54.2", Estimate(0.05, 0.003)], 1, 0),
        (["`lunch`", "54.2", Estimate(0.027, 0.003)], 0, 1),
        (["`lunch`", "54.2", Estimate(math.nan, None)], 0, 1),
        (["`tower`", "54.2", Estimate(0.031, 0.003)], 0, 1),
    ],
)
def test_a_lead_is_lost_when_its_whole_interval_is_below_the_page(row, differences, failures):
    check = Check(page=PAGE)
    check.table(HEADER, [row])
    assert (len(check.differences), len(check.failures)) == (differences, failures)


def test_a_required_lead_must_be_above_its_floor_or_else_clear_of_zero():
    check = Check(page=PAGE)
    check.require("clear", Estimate(0.02, 0.01))
    check.require("noise", Estimate(0.02, 0.03))
    check.require("enough", Estimate(0.02, 0.03), above=0.01)
    check.require("small", Estimate(0.02, 0.01), above=0.05)
    assert [text.split()[0] for text in check.failures] == ["noise", "small"]


@pytest.mark.slow
def test_the_shortest_part_remakes_its_published_table():
    words = [sys.executable, "-m", "benchmarks.quality.results", "parking"]
    done = subprocess.run(words, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "| `down-peak` |" in done.stdout and "differ" not in done.stdout
