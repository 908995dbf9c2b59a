import numpy as np
import pytest

from simulator.building import Building, Cars
from simulator.scenario import Objective, Scenario
from simulator.scenario_files import load_scenario
from simulator.tables.installation import install
from simulator.traffic import Period
from utils.errors import InputError


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "mine.toml").write_text(text, encoding=encoding)
        return load_scenario(tmp_path / "mine.toml")

    return load


def draw(scenario):
    return scenario.source.episode(np.random.default_rng(0))


def shares(floors, count):
    return np.bincount(floors, minlength=count) / len(floors)


@pytest.mark.parametrize(
    ("name", "floors", "cars", "riders", "mix", "parking"),
    [
        ("lobby", 6, Cars(4, 8, 1.6), 126, (1, 0, 0), "lobby"),
        ("up-peak", 16, Cars(6), 126, (0.85, 0.1, 0.05), "lobby"),
        ("heavy-up-peak", 16, Cars(6), 174, (1, 0, 0), "lobby"),
        ("lunch", 16, Cars(6), 108, (0.45, 0.45, 0.1), "stay"),
        ("down-peak", 16, Cars(6), 135, (0.05, 0.9, 0.05), "stay"),
        ("interfloor", 16, Cars(6), 66, (0.1, 0.1, 0.8), "stay"),
    ],
)
def test_the_standard_scenarios_never_change(name, floors, cars, riders, mix, parking):
    building = Building(floors, floor_height_m=4, parking=parking)
    expected = Scenario(building, (cars,), (Period(3600, riders, None, *mix),), Objective(1, 1, 0))
    assert load_scenario(name) == expected
    assert Cars() == Cars(1, 13, 2.5, 1, 1.2, 0.5, 1.8, 2.9, 1, 1.2)


def test_the_other_shipped_scenarios():
    assert load_scenario("office-day").source.duration_s == 12 * 3600
    assert load_scenario("tower").serves.shape == (8, 40)
    for name, up in (("crites-barto", 0), ("crites-barto-up2", 120), ("crites-barto-up4", 240)):
        riders = load_scenario(name).source.episode(np.random.default_rng(0), 200 * 3600)
        assert (riders["destination"] == 0).sum() / 200 == pytest.approx(9 * 84, rel=0.01)
        assert (riders["origin"] == 0).sum() / 200 == pytest.approx(up, rel=0.02)


def test_a_crites_barto_floor_takes_1_45_s_and_a_stop_7_19_s():
    scenario = load_scenario("crites-barto")
    (cars,), flights_s = scenario.cars, install(scenario).flights["flight_s"][0, 0, 1:]
    doors_s = cars.start_delay_s + cars.door_open_s + cars.dwell_s + cars.door_close_s
    assert flights_s + doors_s == pytest.approx(1.45 * np.arange(1, 10) + 7.19)


def test_names_basements_entrances_and_populations(load):
    scenario = load("""
        [building]
        floor_names = ["B1", "G", "M", "1", "2"]
        lowest_floor = -1
        floor_height_m = [3, 6, 3.5, 4]
        population = [0, 0, 0, 300, 100]
        entrances = ["G", -1]
        entrance_shares = [0.8, 0.2]
        [[cars]]
        [[cars]]
        serves = ["G", "1"]
        [[traffic]]
        duration_s = 300000
        population_percent_per_5min = 10
        incoming = 1
    """)
    riders = draw(scenario)
    assert scenario.building.levels_m == (0, 3, 9, 12.5, 16.5)
    assert scenario.serves[1].tolist() == [False, True, False, True, False]
    assert len(riders) == pytest.approx(40_000, rel=0.02)
    assert shares(riders["origin"], 5) == pytest.approx([0.2, 0.8, 0, 0, 0], abs=0.01)
    assert shares(riders["destination"], 5) == pytest.approx([0, 0, 0, 0.75, 0.25], abs=0.01)


def test_a_floor_named_g_is_the_lobby_and_a_share_of_0_frees_the_others(load):
    scenario = load("""
        building.floor_names = ['B2', 'B1', 'G', '1']
        traffic = { riders_per_5min = 126, interfloor = 0 }
    """)
    riders = draw(scenario)
    assert ((riders["origin"] == 2) | (riders["destination"] == 2)).all()
    assert (riders["origin"] == 2).mean() == pytest.approx(0.85 / 0.95, abs=0.03)


def test_arrivals_are_poisson_with_the_mix_and_the_demand_given():
    riders = load_scenario("lunch", demand=2).source.episode(np.random.default_rng(0), 72_000)
    gaps_s = np.diff(riders["arrival_s"])
    assert (gaps_s.mean(), gaps_s.std()) == pytest.approx((300 / 216,) * 2, rel=0.02)
    assert (riders["origin"] == 0).mean() == pytest.approx(0.45, abs=0.01)
    assert (riders["destination"] == 0).mean() == pytest.approx(0.45, abs=0.01)
    assert (riders["origin"] != riders["destination"]).all()


def test_periods_a_matrix_and_groups(load):
    scenario = load("""
        building = {floors = 3}
        [[traffic]]
        duration_s = 30000
        riders_per_5min = 126
        matrix = [[0, 0, 3], [0, 0, 0], [0, 1, 0]]
        [[traffic]]
        duration_s = 1000
        riders_per_5min = 0
        [[traffic]]
        duration_s = 60000
        riders_per_5min = 126
        group_size = 3
    """)
    riders = draw(scenario)
    first, last = riders[riders["arrival_s"] < 30_000], riders[riders["arrival_s"] >= 31_000]
    assert len(first) + len(last) == len(riders)
    assert shares(first["destination"], 3) == pytest.approx([0, 0.25, 0.75], abs=0.015)
    assert len(last) == pytest.approx(200 * 126, rel=0.04)
    assert len(last) / len(set(last.tolist())) == pytest.approx(3, rel=0.02)


def test_windows_come_from_every_part_of_a_day():
    source, rng = load_scenario("office-day").source, np.random.default_rng(0)
    windows = [source.window(rng, 100) for _ in range(200)]
    assert all(len(w) == 100 and (np.diff(w["arrival_s"]) >= 0).all() for w in windows)
    incoming = [(window["origin"] == 0).mean() for window in windows]
    assert min(incoming) < 0.1 < 0.8 < max(incoming)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_scenario_as_windows_saves_it(load, encoding):
    scenario = load('[building]\r\nfloor_names = ["É", "1"]\r\n', encoding)
    assert scenario.building.labels == ("É", "1")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[building]\nflors = 3", "[building]: unknown key 'flors'; did you mean 'floors'?"),
        (
            "[[cars]]\n[[cars]]\nspeed = 2",
            "[[cars]] 2: unknown key 'speed'; did you mean 'speed_m_s'",
        ),
        ("[bulding]", "did you mean 'building'?"),
        ("floors = 3", "it belongs under [building]"),
        ("[building\n", "not valid TOML"),
        ("", "is empty"),
        ("building = 3", "must be one table"),
        ("cars = []", "not empty"),
        ("format_version = 3", "has format version 3"),
        ("building.floors = 251", "floors must be a whole number from 2 to 250"),
        ("building.floors = true", "floors must be"),
        ("building.floor_height_m = nan", "floor_height_m must be"),
        ("building.floor_height_m = [3, 4]", "needs 15 values"),
        ("building.lobby = 20", "lobby 20 is not in the building, whose floors are 0 to 15"),
        ("building.floor_names = ['a', 'A']", "the same name twice"),
        ("building.floor_names = ['G', 1]", "text in quotes"),
        ("building = {floor_names = ['1', '2', '3'], lobby = 1}", "give its name in quotes"),
        ("building.parking = 'top'", "parking must be"),
        ("building.parking = [1, 2]", "a home floor per car"),
        ("building.population = -1", "population must be"),
        ("building.population = 0", "more populated floors"),
        ("building.entrances = [0, 1]\nbuilding.entrance_shares = [0.5, 0.2]", "add up to 1"),
        ("building.parking = [9, 9]\n[[cars]]\n[[cars]]\nserves = [0, 1]", "car 1 parks at 9"),
        ("cars.speed_m_s = -1", "speed_m_s must be"),
        ("cars.speed_m_s = '2.5'", "speed_m_s must be"),
        ("cars.dwell_s = inf", "dwell_s must be"),
        ("cars.capacity = 0", "capacity must be"),
        ("cars = [{count = 40}, {count = 40}]", "the limit is 64"),
        ("cars.serves = [0, 1, 2]", "from floor 0 to floor 3, but no car serves both"),
        ("cars.serves = [0]", "at least two"),
        ("traffic.incoming = 0.5", "incoming = 0.5, outgoing = 0.1, interfloor = 0.05"),
        ("traffic.riders_per_5min = 0", "no riders"),
        ("traffic = { duration_s = 1e9, riders_per_5min = 126 }", "the limit is 10,000,000"),
        ("traffic.population_percent_per_5min = 12", "needs a population"),
        ("building.floors = 2\ntraffic.interfloor = 1", "more populated floors"),
        ("building.floors = 2\ntraffic.matrix = [[1, 1], [1, 0]]", "that same floor"),
        ("building.floors = 2\ntraffic.matrix = [[0, 1], [1]]", "row of floor 1 needs 2"),
        ("objective = {wait = 0, transit = 0}", "at least one weight"),
    ],
)
def test_a_bad_scenario_names_the_file_the_place_and_the_cause(load, text, message):
    with pytest.raises(InputError, match=r"mine\.toml") as caught:
        load(text)
    assert message in str(caught.value)


def test_a_capacity_in_kilograms_is_refused(load):
    with pytest.raises(InputError, match="riders, not kilograms"):
        load("cars.capacity = 630")
    assert load("cars = { capacity = 120, rated_load_kg = 9000 }").cars[0].capacity == 120


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(InputError, match="did you mean 'lunch'"):
        load_scenario("lnch")


def test_a_file_extends_a_shipped_scenario_or_a_file_beside_it(load, tmp_path):
    (tmp_path / "base.toml").write_text(
        'extends = "lunch"\n[[cars]]\ncount = 2\n[[cars]]\ncount = 3\ncapacity = 8'
    )
    scenario = load(
        'extends = "base.toml"\n[building]\ncalls = "buttons"\n[[cars]]\nturn_s = 1\n'
        "[[traffic]]\nriders_per_5min = 10"
    )
    assert scenario.building == Building(16, calls="buttons")
    assert scenario.cars == (Cars(2, turn_s=1), Cars(3, 8))
    assert scenario.traffic == (Period(riders_per_5min=10),)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('extends = "mine.toml"', "extends itself"),
        ('extends = "lunhc"', "extends lunhc: no such scenario"),
        ("extends = 3", "must name a shipped scenario or a file"),
        ('[building]\nextends = "lunch"', "belongs at the top"),
        ('[building]\ncalls = "button"', "buttons"),
    ],
)
def test_a_bad_extension_names_its_cause(load, text, cause):
    with pytest.raises(InputError, match=cause):
        load(text)


@pytest.mark.parametrize("suffix", ["", "-up2", "-up4"])
def test_crites_and_bartos_building_has_their_buttons_and_their_second_to_reverse(suffix):
    plain, theirs = (load_scenario(f"crites-barto{kind}{suffix}") for kind in ("", "-buttons"))
    assert theirs.with_calls("destination").building == plain.building != theirs.building
    assert (theirs.traffic, theirs.cars[0].turn_s) == (plain.traffic, 1)
