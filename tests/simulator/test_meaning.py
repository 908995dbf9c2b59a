"""A scenario means what it says: nothing is invented, and nothing that it gives is dropped."""

import dataclasses
import json

import pytest

from controllers.episodes import load_episodes
from evaluation.comparison import compare
from evaluation.studies.up_peak import calculate
from simulator.building import Building, Cars
from simulator.evolver import Evolver, EvolverConfig
from simulator.scenario import Scenario
from simulator.scenario_files import load_scenario, scenario_from_dict, scenario_to_dict
from simulator.traffic import Period
from tests.support.helpers import FORMAT_2, ROOT, scripted
from utils.errors import InputError, InputWarning

pytestmark = pytest.mark.filterwarnings("ignore:.*trips between floors are drawn")
OFFICE = f'extends = "{ROOT}/examples/office.toml"\n'


@pytest.fixture
def load(tmp_path):
    def load(text, name="mine", **options):
        (tmp_path / f"{name}.toml").write_text(text)
        return load_scenario(tmp_path / f"{name}.toml", **options)

    return load


def counts(scenario):
    return [(cars.bank, cars.count) for cars in scenario.cars]


def test_cars_that_name_a_bank_change_that_bank(load):
    high = '[[cars]]\nbank = "High"\ncount = 5\n'
    assert counts(load(OFFICE + high)) == [("Low", 6), ("High", 5)]
    both = load(OFFICE + high + '[[cars]]\nbank = "Low"\ncount = 4')
    assert counts(both) == [("Low", 4), ("High", 5)]
    assert [cars.speed_m_s for cars in both.cars] == [2.5, 4]
    spare = '[[cars]]\nbank = "High"\nserves = ["G", "12..21"]'
    assert counts(load(OFFICE + high + spare)) == [("Low", 6), ("High", 5), ("High", 1)]
    assert counts(load(OFFICE + "[[cars]]\n[[cars]]\ncount = 5\n" + spare))[1:] == [
        ("High", 5),
        ("High", 1),
    ]
    assert counts(load(OFFICE + "[[cars]]\ncount = 3")) == [("Low", 3), ("High", 6)]


def test_cars_that_could_change_either_of_two_tables_are_refused(load):
    with pytest.raises(InputError, match="as another table does"):
        load(OFFICE + '[[cars]]\nbank = "High"\ncount = 5\n[[cars]]\ncount = 3')
    load("[[cars]]\nserves = ['0..7']\n[[cars]]\nserves = [0, '8..15']", "base")
    with pytest.raises(InputError, match="names no bank 'B'"):
        load('extends = "base.toml"\n[[cars]]\nbank = "B"\ncount = 5')


@pytest.mark.parametrize(
    ("base", "keys", "changes"),
    [
        ("down-peak", "duration_s = 7200", {"duration_s": 7200}),
        ("lunch", "group_size = 2", {"group_size": 2}),
        ("lunch", "interfloor = 0", {"incoming": 0.5, "outgoing": 0.5, "interfloor": 0}),
        ("lunch", "outgoing = 1", {"incoming": 0, "outgoing": 1, "interfloor": 0}),
    ],
)
def test_a_period_with_no_demand_inherits_what_it_leaves_out(load, base, keys, changes):
    (period,) = load(f'extends = "{base}"\n[[traffic]]\n{keys}').traffic
    assert vars(period) == pytest.approx(vars(load_scenario(base).traffic[0]) | changes)


def test_a_period_inherits_only_where_it_is_clear_from_which(load):
    with pytest.raises(InputError, match="any of 10 periods"):
        load('extends = "office-day"\n[[traffic]]\ngroup_size = 2')
    longer = load(OFFICE + "[[traffic]]\n[[traffic]]\nduration_s = 5400")
    assert [(p.duration_s, p.incoming) for p in longer.traffic] == [(7200, None), (5400, 0.45)]
    own = load('extends = "down-peak"\n[[traffic]]\nriders_per_5min = 50')
    assert own.traffic == (Period(riders_per_5min=50),)
    assert "the default trips" in own.notices[0]


@pytest.mark.parametrize(
    ("building", "lobby"),
    [
        ({"floor_names": ("P2", "P1", "1", "2"), "entrances": ("1",)}, 2),
        ({"floor_names": ("P2", "P1", "1", "2")}, 2),
        ({"floor_names": ("B1", "G", "2", "3"), "lowest_floor": 1}, 1),
        ({"floor_names": ("E", "1", "2", "3")}, 0),
        ({"floor_names": ("U2", "U1", "E", "1")}, 2),
        ({"floor_names": ("Cellar", "Lower Ground", "Ground Floor", "First")}, 2),
        ({"floor_names": ("B2F", "Level B1", "1F", "2F")}, 2),
        ({"entrances": (1,)}, 1),
        ({"entrances": (0, 1), "entrance_shares": (0.1, 0.9)}, 1),
        ({"entrances": (-1, 0), "lowest_floor": -1}, 1),
        ({"entrances": (0, 1), "lobby": 1}, 1),
    ],
)
def test_the_lobby_is_the_main_entrance(building, lobby):
    assert Building(floors=4, **building).lobby_index == lobby


@pytest.mark.parametrize(
    "traffic", ["", "[[traffic]]\nincoming = 1", "[[traffic]]\ngroup_size = 2"]
)
def test_a_scenario_with_no_demand_loads_but_is_played_only_with_riders(load, tmp_path, traffic):
    scenario = load(f"building.floors = 5\n{traffic}")
    with pytest.raises(InputError, match=r"mine: \[\[traffic\]\] 1: has no demand.*--trace"):
        compare(["etd"], scenario)
    with pytest.raises(InputError, match="has no demand"):
        Evolver(EvolverConfig(scenario=tmp_path / "mine.toml"))
    assert compare(["etd"], scripted(scenario, [(0, 0, 3)])).overall("etd").riders == 1


def test_a_lobby_that_nothing_names_is_a_notice(load):
    (notice,) = load("building.floor_names = ['Quay', 'Deck', 'Top']").notices
    assert "the lobby is taken to be floor Quay" in notice
    assert load("building.floor_names = ['1', '2']").notices == ()


def test_spread_homes_follow_a_passenger_list_where_there_is_no_other_traffic(load):
    scenario = load("building = { floors = 9, parking = 'spread' }\ncars.count = 2")
    listed = scripted(scenario, [(0, 7, 0), (9, 5, 0)])
    assert [homes.floors for homes in listed.homes] == [(5, 7)]


@pytest.mark.parametrize(
    ("entrances", "at_the_first"), [("", 0), ("entrances = [0, 1]\n", 300 * 0.05)]
)
def test_people_who_work_at_an_entrance_add_no_riders_to_other_floors(
    load, entrances, at_the_first
):
    scenario = load(
        f"[building]\nfloors = 4\npopulation = [300, 100, 100, 100]\n{entrances}"
        "[[traffic]]\npopulation_percent_per_5min = 10\nincoming = 1"
    )
    by_floor = scenario.peak_riders_per_5min.sum(axis=0)
    assert by_floor[[0, 2, 3]] == pytest.approx([at_the_first, 10, 10])
    assert scenario.banks[0].population(scenario.building) == pytest.approx(10 * by_floor.sum())


def test_no_more_ride_than_the_rated_load_carries(load):
    with pytest.warns(InputWarning, match="take 8 riders and not 30"):
        scenario = load("cars = { capacity = 30, rated_load_kg = 630 }")
    result = compare(["etd"], scripted(scenario, [(0, 0, 5)] * 30))
    assert result.episodes["etd"][0].legs["load"].max() == 8
    assert "630 kg" in result.notices[0]
    assert load("cars = { capacity = 8, rated_load_kg = 600 }").notices == ()


def test_only_cars_in_service_count_towards_saturation_and_the_calculation(load):
    four = 'extends = "up-peak"\nbuilding.population = 70\n[[cars]]\ncount = 4\n'
    two_out = four + "[[cars]]\ncount = 2\nout_of_service = [[0, 3600]]"
    alone, beside = load(four), load(two_out)
    marked = [compare(["etd"], each).saturated_episodes("etd") for each in (alone, beside)]
    assert marked[0] == marked[1] > 0
    assert calculate(beside, beside.banks[0]) == calculate(alone, alone.banks[0])


SPARE = 'extends = "lunch"\n{}\n[[cars]]\ncount = 4\n[[cars]]\nout_of_service = [[{}]]'


@pytest.mark.parametrize(
    ("start", "outage", "seconds"),
    [
        ('start = "08:00"', '"08:10", "08:30"', (600, 1800)),
        ("start = 08:00:00", "07:00:00, 09:00:00", (0, 3600)),
        ('start = "23:30"', '"23:45", "00:15"', (900, 2700)),
        ('start = "2026-03-02 08:00"', '"2026-03-02 08:30", "2026-03-02 10:00"', (1800, 7200)),
    ],
)
def test_an_outage_takes_clock_times(load, start, outage, seconds):
    scenario = load(SPARE.format(start, outage))
    assert scenario.timed_cars[1].out_of_service == (seconds,)
    assert scenario_from_dict(scenario_to_dict(scenario)).cars == scenario.timed_cars
    riders = compare(["etd"], scenario, episodes=1).episodes["etd"][0].riders
    is_during = (seconds[0] <= riders["arrival_s"]) & (riders["arrival_s"] < seconds[1])
    assert is_during.any() and 4 not in riders["car"][is_during]


def test_an_outage_by_the_clock_comes_back_on_each_day_of_a_passenger_list(load, tmp_path):
    (tmp_path / "days.csv").write_text(
        "time,origin,destination\n2026-03-02 08:00:00,0,3\n2026-03-03 10:00:07,0,4"
    )
    scenario = load(SPARE.format("", '"09:00", "09:30"'), trace=tmp_path / "days.csv")
    assert scenario.timed_cars[1].out_of_service == ((3600, 5400), (90_000, 91_800))


@pytest.mark.parametrize(
    ("start", "outage", "cause"),
    [
        ('start = "08:00"', "28800, 32400", r"\[28800, 32400\] is never reached.*08:00:00 to 09"),
        ('start = "08:00"', '"10:00", "11:00"', "'11:00'. is never reached"),
        ("", '"08:00", "09:00"', "give it a start"),
        ('start = "08:00"', '"08:00", 600', "both in seconds or both by the clock"),
        ('start = "08:00"', '"8 am", "9 am"', "must be a clock time"),
        ('start = "08:00"', '"600", "900"', "must be a clock time"),
        ("", '"8 am", "9 am"', r"\[\[cars\]\] 2: out_of_service: must be a clock time"),
    ],
)
def test_an_outage_that_would_not_happen_is_refused(load, start, outage, cause):
    with pytest.raises(InputError, match=cause):
        compare(["etd"], load(SPARE.format(start, outage)))


def test_a_list_in_seconds_since_midnight_counts_from_its_first_call():
    scenario = Scenario(Building(floors=6), (Cars(count=2),))
    riders = [(5, 0, 3), (50, 4, 0), (130, 0, 5), (200, 2, 1)]
    early, late = (
        compare(["etd"], scripted(scenario, [(from_s + s, *trip) for s, *trip in riders]))
        for from_s in (0, 30_600)
    )
    standing_s = early.episodes["etd"][0].end_s - 5
    assert early.overall("etd").standing_kwh == pytest.approx(2 * 0.5 * standing_s / 3600)
    assert late.overall("etd").energy_kwh == pytest.approx(early.overall("etd").energy_kwh)
    assert compare(["etd"], late.scenario, warmup_s=100).overall("etd").riders == 2


def test_too_many_periods_or_files_are_refused_at_once(load):
    with pytest.raises(InputError, match=r"8,640 .* with 250 floors the limit is 400"):
        Scenario(Building(floors=250), traffic=(Period(10, 5),) * 8640)
    assert Scenario(Building(floors=20), traffic=(Period(10, 5),) * 8640).duration_s == 86_400
    load("building.floors = 5", "0")
    with pytest.raises(InputError, match=r"^\S+: extends a chain of files; the limit is 50$"):
        for number in range(1, 1200):
            load(f'extends = "{number - 1}.toml"', str(number))


def test_a_scenario_is_stored_whole_and_equals_one_that_was_stored_with_fewer_keys():
    lunch = load_scenario("lunch")
    whole = json.loads(json.dumps(scenario_to_dict(lunch)))
    assert whole["cars"][0].keys() == {key for key, v in vars(Cars()).items() if v is not None}
    few = {
        "format_version": 2,
        "cars": [{"count": 6, "dwell_s": 1}],
        "traffic": [
            {"riders_per_5min": 108, "incoming": 0.45, "outgoing": 0.45, "interfloor": 0.1}
        ],
    }
    assert scenario_from_dict(whole) == scenario_from_dict(few) == lunch


def test_stored_episodes_keep_the_lobby_the_cars_and_the_traffic_that_they_had():
    stored = load_episodes(FORMAT_2 / "doubtful-episodes.npz")
    again = scenario_from_dict(scenario_to_dict(stored.scenario))
    assert again == stored.scenario
    assert (again.cars[0].capacity, again.cars[0].rated_load_kg) == (12, 450)
    riders = compare(["etd"], again, episodes=1).episodes["etd"][0].riders
    assert riders["arrival_s"].tolist() == stored.riders["arrival_s"].tolist()
    assert riders["car"].tolist() == stored.choices["car"].tolist()

    garage = {"building": {"floor_names": ["P1", "1", "2"], "entrances": ["1"]}}
    assert scenario_from_dict(garage).building.lobby_index == 0
    assert dataclasses.replace(scenario_from_dict(garage).building, lobby=None).lobby_index == 1
