"""What a checker looks for in the report: assumptions, each bank's sheet, and clear pictures."""

from dataclasses import fields, replace

import pytest

from evaluation import plots
from evaluation.report.assumptions import assumption_tables
from evaluation.report.banks import bank_sheets
from evaluation.studies import study
from evaluation.studies.words import TERMS
from simulator.building import Building, Cars
from simulator.people import Riders
from simulator.scenario import Scenario
from simulator.scenario_files import TABLES, load_scenario
from tests.support.helpers import ROOT, ROUND, scripted


def test_every_key_of_a_scenario_has_its_words():
    keys = {f"{name}.{field.name}" for name, kind in TABLES.items() for field in fields(kind)}
    assert set(TERMS) == keys | {"demand", "start"}


def test_a_default_is_marked_unless_the_user_gave_it_too(tmp_path):
    (tmp_path / "mine.toml").write_text("[[cars]]\ndwell_s = 1.0\nrated_load_kg = 1600")
    tables = assumption_tables(load_scenario(tmp_path / "mine.toml", calls="destination"))
    stated = {row[0]: row[1] for table in tables for row in table.rows}
    assert (stated["door dwell"], stated["door closing time"]) == ("1 s", "2.9 s †")
    assert (stated["rated load"], stated["capacity"]) == ("1,600 kg", "17 persons †")
    assert stated["shaft area of a car"] == "7.12 m² †"
    assert stated["landing calls"] == "destination calls"


def test_a_banks_sheet_of_a_list_that_is_worked_by_hand():
    """Two of the five ride at once. The car is back after 38 s, and again after 76 s."""
    car = replace(ROUND, rated_load_kg=300)
    scenario = scripted(Scenario(Building(floors=5), (car,)), [(0, 0, 4)] * 5)
    (sheet,) = bank_sheets(study(["etd"], scenario).designs[0], "etd", {})
    rows = {row[0]: row[1:] for row in sheet.rows}
    assert sheet.title == "Bank A: one 300 kg car at 2 m/s"
    assert rows["longest waiting time (s)"] == ["", "76.0"]
    assert rows["car loading, up from the lobby (persons)"] == ["2.0", "1.7"]
    assert rows["the same, as a share of the rated load (%)"] == ["50.0", "41.7"]
    assert rows["longest queue at the lobby (persons)"] == ["", "3"]
    assert float(rows["mean queue at the lobby (persons)"][1]) == pytest.approx(152 / 97, abs=0.05)


def test_a_cars_loading_counts_a_bed_as_one_rider_of_its_own_mass():
    cars, beds = (Cars(rated_load_kg=2000),), (Riders("bed", places=18, mass_kg=400),)
    scenario = scripted(Scenario(Building(floors=5), cars, riders=beds), [(0, 0, 4)] * 3)
    (sheet,) = bank_sheets(study(["etd"], scenario).designs[0], "etd", {})
    rows = {row[0]: row[1:] for row in sheet.rows}
    assert rows["car loading, up from the lobby (persons)"] == ["1.0", "1.0"]
    assert rows["the same, as a share of the rated load (%)"] == ["20.0", "20.0"]


def test_pictures_fit_a_page_count_cars_from_one_and_need_no_colour():
    tower = load_scenario(ROOT / "examples/sky-lobby.toml")
    result = study(["etd", "nearest"], tower, episodes=1).designs[0].cases[0].result
    parts = plots.in_parts(tower.banks)
    assert [car for part in parts for car in part] == list(range(21))
    first = plots.space_time(result, cars=parts[0])
    assert first.axes[0].get_ylabel().endswith("car 1") and first.get_figheight() < 9
    lines = plots.wait_distribution(result).axes[0].lines
    assert len({line.get_linestyle() for line in lines}) == len(lines) == 2

    small = scripted(Scenario(Building(floors=5), (Cars(),)), [(0, 0, 4)])
    many = study(["etd"], small, vary={"cars.count": range(1, 31)})
    assert plots.designs(many).get_figheight() < 9
