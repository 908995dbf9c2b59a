"""The figures, the JSON and the CSV files have what the reference says that they have."""

import csv
import dataclasses
import io
import json
from contextlib import redirect_stdout

import pytest

import compare
from evaluation.comparison import MEANS
from simulator.statistics import Statistics
from tests.support.helpers import FORMAT_2
from tests.support.manual import listed, quoted, rows

pytestmark = pytest.mark.usefixtures("quick")
OFFICE, BUTTONS = FORMAT_2 / "office.toml", FORMAT_2 / "buttons.toml"
FIGURES = {*listed("figures.md", "Figures"), *listed("figures.md", "Energy")}
KEYS = {kind.replace("`", ""): set(quoted(keys)) for kind, keys, _ in rows("outputs.md", "JSON")}
BY = ["floor", "bank", "kind", "hour", "day"]


def printed_json(*arguments):
    with redirect_stdout(io.StringIO()) as printed:
        assert compare.main([*map(str, arguments), "--episodes", "2", "--json"]) == 0
    return json.loads(printed.getvalue())


def keys_of(*kinds):
    return set().union(*(KEYS[kind] for kind in kinds))


def test_statistics_have_the_figures_that_are_shown():
    assert {field.name for field in dataclasses.fields(Statistics)} == FIGURES


def test_a_race_has_its_keys():
    race = printed_json(
        *("etd", "--scenario", BUTTONS, "--trace", FORMAT_2 / "counts.csv"),
        *("--from", "08:00", "--epsilon", 0.1),
        *(word for by in BY for word in ("--by", by)),
    )
    entry = race["controllers"]["etd"]
    assert race.keys() == keys_of("a race", "a race or a study", "a race with options")
    assert entry.keys() == FIGURES | keys_of("an entry", "any entry", "an entry with --by")
    assert entry["banks"]["High"].keys() >= FIGURES
    assert entry["by"].keys() == set(BY)
    assert entry["intervals"].keys() == entry["differences"].keys() == set(MEANS)
    assert len(MEANS) == 9
    assert entry["differences"]["mean_wait_s"].keys() == KEYS["a difference"]


@pytest.mark.slow
def test_a_sweep_has_its_keys():
    race = printed_json("etd", "--scenario", OFFICE, "--sweep")
    assert race.keys() >= KEYS["a race with --sweep"]
    assert race["sweep"]["etd"].keys() >= KEYS["a sweep"]


@pytest.mark.slow
def test_a_set_of_runs_has_its_keys():
    race = printed_json(f"set={FORMAT_2}/buttons-run/*t-policy.npz", "--scenario", BUTTONS)
    assert race["controllers"]["set"].keys() >= KEYS["the entry of a set of runs"]


@pytest.mark.filterwarnings("ignore:cars.Low.count=0 is left out")
def test_a_study_has_its_keys_and_its_files_have_their_columns(tmp_path):
    files = {flag.strip("`"): quoted(columns) for flag, columns in rows("outputs.md", "CSV")}
    study = printed_json(
        *("etd", "--scenario", OFFICE, "--criteria", FORMAT_2 / "criteria.toml"),
        *("--vary", "cars.Low.count=2,3,0", "--by", "floor", "--by", "hour", "--by", "day"),
        *("--by", "kind"),
        *(word for flag in files for word in (flag, tmp_path / flag)),
    )
    case = study["cases"][0]
    assert study.keys() == keys_of("a study", "a race or a study", "a study with criteria")
    assert case.keys() >= keys_of("a race", "a case", "a case with criteria")
    assert case["calculation"]["Low"].keys() >= KEYS["a calculation"]
    assert study["cases"][-1].keys() >= KEYS["an impossible case"]
    for entry in (case["controllers"]["etd"], case["controllers"]["etd"]["banks"]["Low"]):
        assert entry.keys() >= keys_of("an entry in a study", "an entry with criteria")

    headers = {}
    for flag, first in files.items():
        headers[flag] = next(csv.reader((tmp_path / flag).read_text("utf-8-sig").splitlines()))
        assert headers[flag][: len(first)] == first
        assert {"scenario", "test", "cars.Low.count"} <= set(headers[flag])
    figures = [figure for figure in FIGURES if not figure.endswith(("_per_car", "kinds"))]
    differences = [f"{mean}{kind}_difference" for mean in MEANS for kind in ("", "_design")]
    margins = [f"{column}_margin" for column in (*MEANS, *differences)]
    further = ["from", "to", "error", *BY, *KEYS["an entry with criteria"]]
    assert {*figures, *differences, *margins, *further} <= set(headers["--csv"])
