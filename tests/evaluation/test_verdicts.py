"""Only a pass passes, whatever the banks are called and wherever they stand in the file."""

import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from compare import main
from controllers.heuristics import TunedETD
from evaluation.studies import Criteria, study
from evaluation.studies.criteria import Criterion
from evaluation.studies.tables import design_tables
from simulator.building import Building, Cars
from simulator.scenario import Scenario
from simulator.traffic import Period
from tests.support.helpers import refusal, scripted
from utils.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore:.*(trips between floors|only the entrances)")
SHUTTLE = Scenario(
    Building(floors=12, population=(0, *[40] * 4, 0, 0, *[30] * 5), entrances=(0, 6)),
    (
        Cars(3, serves=("0..4",), bank="Low"),
        Cars(1, 2, 0.3, serves=(0, 6), bank="Shuttle"),
        Cars(3, serves=("6..11",), bank="Upper"),
    ),
    (Period(900, population_percent_per_5min=12),),
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def brief(*limits):
    return Criteria("the brief", (Criterion("own traffic", limits),))


def judged(scenario, criteria, **options):
    outcome = study(["etd"], scenario, criteria=criteria, **{"episodes": 3} | options)
    return outcome, outcome.designs[0].cases[0]


def test_a_building_over_a_garage_has_its_interval_at_the_entrance():
    names = ("P2", "P1", *map(str, range(1, 11)))
    building = Building(12, floor_names=names, entrances=("1",), population=(0, 0, 0, *[30] * 9))
    Path("interval.toml").write_text(
        "[[test]]\npopulation_percent_per_5min = 12\nlimits = { lobby_interval_s = 30 }"
    )
    outcome, case = judged(Scenario(building, (Cars(count=2),)), "interval.toml", episodes=20)
    assert case.result.overall("etd").lobby_interval_s == pytest.approx(36.6, abs=0.5)
    assert case.marks("etd")["verdict"] == "fail"
    assert outcome.first_passing("etd") is None


def test_a_bank_that_no_rider_tried_is_not_tested_and_the_design_does_not_pass():
    outcome, case = judged(SHUTTLE, brief({"lobby_interval_s": 90}))
    findings = {bank: verdict.finding for bank, verdict in case.verdicts["etd"].items()}
    assert findings == {"Low": "pass", "Shuttle": "not tested", "Upper": "pass"}
    entry = case.to_dict()["controllers"]["etd"]
    assert (entry["passes"], entry["verdict"]) == (False, "not tested")
    assert outcome.conclusion()[0].endswith(" could not be tested.")
    assert outcome.conclusion()[3:] == [
        "Under etd, custom does not pass every test of the brief.",
        "Bank Shuttle was not tested in own traffic, since no rider used it. That is no pass.",
    ]
    assert "NOT TESTED" in repr(design_tables(outcome)[0])


def test_a_bank_that_only_goes_down_has_an_interval_too():
    building = Building(floors=4, lowest_floor=-3, population=40)
    _, case = judged(Scenario(building, traffic=(Period(900, 20),)), brief({"lobby_interval_s": 9}))
    assert 20 < case.result.overall("etd").lobby_interval_s < 90


@pytest.mark.parametrize(
    ("limits", "finding"),
    [
        ([{"lobby_interval_s": 30}], "not tested"),
        ([{"lobby_interval_s": 30, "mean_wait_s": 99}], "not tested"),
        ([{"lobby_interval_s": 30, "mean_wait_s": 1}], "fail"),
        ([{"lobby_interval_s": 30}, {"mean_wait_s": 1}], "not tested"),
        ([{"lobby_interval_s": 30}, {"mean_wait_s": 99}], "pass"),
        ([{"max_wait_s": 11}], "pass"),
        ([{"max_wait_s": 9}], "fail"),
    ],
)
def test_a_limit_that_was_not_measured_is_never_met(limits, finding):
    upstairs = scripted(Scenario(Building(floors=6)), [(0, 4, 2), (100, 2, 3)])
    _, case = judged(upstairs, brief(*limits))
    assert case.marks("etd")["verdict"] == finding
    assert case.passes("etd") == (finding == "pass")


def test_a_test_that_names_no_groups_takes_those_of_the_busiest_period():
    traffic = (Period(600, 5, group_size=5), Period(600, 20, outgoing=1, group_size=3))
    test = "[[test]]\nriders_per_5min = 10\nlimits = { max_wait_s = 45 }\n"
    Path("two.toml").write_text(f"{test}{test}group_size = 1")
    scenario = Scenario(Building(floors=5), traffic=traffic)
    outcome, _ = judged(scenario, "two.toml", episodes=1)
    played = [case.result.scenario.traffic for _, case in outcome.each()]
    assert played == [(Period(7200, 10, group_size=3),), (Period(7200, 10),)]
    outcome, _ = judged(scenario, "two.toml", episodes=1, vary={"traffic.group_size": [2]})
    assert outcome.designs[0].cases[0].result.scenario.traffic[0].group_size == 2


def test_a_pass_at_less_than_the_tests_demand_says_so_first():
    outcome, _ = judged(Scenario(Building(floors=5, population=10), demand=0.5), "bco", episodes=1)
    assert outcome.conclusion()[0].endswith("at only ×0.5 of the demand.")
    assert outcome.to_dict()["notices"] == ["the demand is not that of the criteria, but ×0.5"]


def test_an_outage_that_a_test_does_not_reach_is_refused():
    cars = (Cars(), Cars(out_of_service=(("12:00", "13:00"),)))
    day = Scenario(Building(floors=5, population=10), cars, (Period(36_000, 5),), start="07:00")
    with pytest.raises(InputError, match=r"in the test up-peak.*never reached"):
        judged(day, "bco")
    early = dataclasses.replace(day, cars=(Cars(), Cars(out_of_service=((0, 900),))))
    with pytest.raises(InputError, match="never reached while the calls count"):
        judged(early, "bco")


def test_cars_that_are_out_for_the_whole_scenario_are_out_for_the_whole_of_a_longer_test():
    alone = Scenario(Building(floors=5, population=40), (Cars(),), (Period(3600, 5),))
    beside = dataclasses.replace(alone, cars=(Cars(), Cars(out_of_service=((0, 3600),))))
    means = [judged(each, "bco", episodes=1)[1].result.mean("etd") for each in (alone, beside)]
    assert means[0] == means[1]


def test_groups_that_share_a_floor_are_judged_together_only_under_one_name():
    cars = (Cars(serves=("0..3",)), Cars(serves=(0, "3..6")))
    crossing = Scenario(Building(floors=7, population=10), cars, (Period(600, 9),))
    with pytest.raises(InputError, match="would be judged as one bank"):
        judged(crossing, "bco")
    named = dataclasses.replace(crossing, cars=[dataclasses.replace(c, bank="All") for c in cars])
    assert list(judged(named, "bco", episodes=1)[1].verdicts["etd"]) == ["All"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--criteria bco --criteria other.toml", "--criteria is given twice"),
        ("--trace a.csv --trace b.csv", "--trace is given twice"),
        ("--demand 1.2 --demand=1.5", "--demand is given twice"),
        ("--trace a.csv --vary traffic.riders_per_5min=50,500", "no effect, since the passenger"),
        ("--vary building.reassign=true,false", "no effect"),
        ("--calls buttons --vary building.walk_s=0,5", "no effect"),
        ("--vary cars.count=4,5,4", "has the value 4 twice"),
        ("--vary cars.capacity=630", "riders, not kilograms"),
        ("--vary cars.1.count=3,4 --vary cars.A.count=7", "would set too"),
        ("--vary cars.count=3,4 --vary cars.1.count=7", "would set too"),
        ("--counts groups", "give --trace too"),
    ],
)
def test_what_would_be_dropped_is_refused(capsys, words, cause):
    Path("a.csv").write_text("time,origin,destination\n0,0,3\n7,2,0")
    assert cause in refusal(main, capsys, "etd", *words.split())


def test_designs_with_the_same_result_tie():
    vary = {"cars.idle_w": [100, 200]}
    (line,) = study(["etd"], SHUTTLE, vary=vary, episodes=1).conclusion()
    assert "tie" in line and "cars.idle_w=100; cars.idle_w=200" in line


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*was trained for another")
def test_designs_that_are_ranked_share_one_policy_and_every_output_names_it(capsys):
    def raced(*words):
        assert main(["pretrained", "--scenario", "lunch", "--episodes", "1", "--json", *words]) == 0
        document = json.loads(capsys.readouterr().out)
        files = [case["controllers"]["pretrained"]["policy"] for case in document["cases"]]
        return [Path(file).stem for file in files], document["notices"]

    files, notices = raced("--vary", "cars.door_close_s=2.9,2.8", "--csv", "table.csv")
    assert files == ["general", "general"]
    assert notices == ["pretrained is controllers/pretrained/general.npz on lunch"]
    assert Path("table.csv").read_text().count(",controllers/pretrained/general.npz,") == 2
    assert raced("--vary", "objective.wait=1,1.01")[0] == ["general", "general"]
    assert raced("--vary", "objective.energy=0,1")[0] == ["lunch", "lunch-energy-1"]


@st.composite
def towers(draw):
    """Two or three banks over one lobby, some of two tables, with a passenger list."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    tops = np.cumsum(rng.integers(2, 5, rng.integers(2, 4)))
    cars = [
        Cars(int(rng.integers(1, 3)), int(rng.integers(3, 9)), rng.uniform(1, 3), **keys)
        for number, (low, top) in enumerate(zip([0, *tops], tops, strict=False))
        for keys in [{"serves": (0, f"{low + 1}..{top}"), "bank": str(number)}] * rng.integers(1, 3)
    ]
    calls, parking = (
        draw(st.sampled_from(["destination", "buttons"])),
        rng.choice(["stay", "lobby"]),
    )
    building = Building(int(tops[-1]) + 1, calls=calls, parking=str(parking))
    period = Period(240, rng.uniform(15, 50), incoming=0.5, outgoing=0.4, interfloor=0.1)
    scenario = Scenario(building, cars, (period,))
    riders = scenario.source.episode(rng)
    riders["arrival_s"] = riders["arrival_s"].round(2)
    return scripted(scenario, riders.tolist()), rng


def by_floors(scenario):
    """The verdict and the figures of each controller in each bank, by the floors of that bank."""
    names = ["etd", "eta", "nearest", "zoned", "least-loaded", "round-robin", "random"]
    controllers = {name: name for name in names} | {"tuned": TunedETD(0.5, 8, 20, 3)}
    if scenario.building.has_buttons:
        controllers |= {"collective": "collective", "huff": "huff"}
    criteria = brief({"mean_wait_s": 25, "lobby_interval_s": 50}, {"energy_wh_per_rider": 25})
    case = study(controllers, scenario, criteria=criteria, warmup_s=60).designs[0].cases[0]
    return {
        (name, bank.floors): (
            case.verdicts[name][bank.name].finding,
            np.hstack(dataclasses.astuple(case.result.banks[bank.name].overall(name))),
        )
        for name in controllers
        for bank in scenario.banks
    }


@settings(max_examples=4)
@given(towers())
def test_names_the_order_of_banks_and_whole_hours_change_no_verdict_and_no_figure(tower):
    scenario, rng = tower
    names = rng.choice(["Same", "Same", "Other", None], 3)
    renamed = [dataclasses.replace(cars, bank=names[int(cars.bank)]) for cars in scenario.cars]
    banks = rng.permutation([cars.bank for cars in scenario.cars])
    tables = {bank: iter([c for c in scenario.cars if c.bank == bank]) for bank in banks}
    others = [
        dataclasses.replace(scenario, cars=cars)
        for cars in (renamed, [next(tables[bank]) for bank in banks])
    ]
    if not scenario.building.has_buttons:
        later = scenario.trace.arrivals.copy()
        later["arrival_s"] += 3600 * rng.integers(1, 24)
        others.append(scripted(scenario, later.tolist()))
    expected = by_floors(scenario)
    for other in map(by_floors, others):
        assert other.keys() == expected.keys()
        for key, (finding, figures) in other.items():
            assert finding == expected[key][0], key
            assert figures == pytest.approx(expected[key][1], abs=1e-6, nan_ok=True), key
