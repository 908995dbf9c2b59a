"""Sizing, and the smallest of a study's designs."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

import compare
from evaluation.sizing import size
from evaluation.sizing.candidates import Candidates, Size, is_overloaded
from evaluation.studies import Criteria, load_criteria, study
from evaluation.studies.areas import floor_m2, shaft_m2
from evaluation.studies.criteria import Criterion
from evaluation.studies.up_peak import calculate
from evaluation.studies.variants import parse_vary, with_values
from simulator.building import Building, Cars
from simulator.people import Riders
from simulator.scenario import Scenario
from simulator.scenario_files import load_scenario
from simulator.traffic import Period
from tests.support.helpers import ROOT, refusal
from tests.support.manual import GUIDES, blocks
from utils.errors import InputError

pytestmark = pytest.mark.usefixtures("quick")
NAME = 'a.b "<i>"=1'
CAR = Cars(3, rated_load_kg=1000)
SMALL = Scenario(Building(8, population=40, parking="lobby"), (CAR,), (Period(1800, 40),))
TWO_BANKS = replace(
    SMALL,
    cars=(replace(CAR, bank="Low", serves=("0..2",)), replace(CAR, bank=NAME, serves=(0, "3..7"))),
    traffic=(Period(900, 70, incoming=0.8, outgoing=0.2),),
)
NARROW = {"cars.count": range(1, 5), "cars.rated_load_kg": [630, 1275], "cars.speed_m_s": [1, 2.5]}


def brief(**limits):
    return Criteria("the brief", (Criterion("morning", (limits,)),))


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("scenario", "limits"),
    [
        (SMALL, {"mean_wait_s": 10}),
        (SMALL, {"mean_time_to_destination_s": 70}),
        (SMALL, {"calculated_interval_s": 50, "least_handling_percent": 35}),
        (SMALL, {"mean_wait_s": 40, "energy_wh_per_rider": 13}),
        (SMALL.with_calls("buttons"), {"p95_wait_s": 55}),
    ],
)
def test_the_search_names_the_same_design_as_trying_every_one(scenario, limits):
    every = study(["etd"], scenario, vary=NARROW, criteria=brief(**limits), episodes=6)
    found = size(None, scenario, brief(**limits), vary=NARROW, episodes=6)
    trials = found.to_dict()["sizing"]["etd"]["trials"]
    first = next(t for t in trials if t["outcome"] == "chosen" or "on new riders" in t["reason"])
    assert first["vary"] == every.smallest_passing("etd")
    assert found.designs[0].cases[0].result.seed > 0 and found.designs[0].passes("etd")


def test_so_it_does_bank_by_bank_in_whatever_order_the_designs_are_typed():
    vary = {f"cars.{NAME}.count": [4, 2, 3, 1], "cars.Low.count": [3, 1, 2]}
    backwards = {key: vary[key][::-1] for key in reversed(vary)}
    criteria = brief(mean_wait_s=16)
    one, other, tied = (
        study(["etd"], TWO_BANKS, vary=each, criteria=criteria, episodes=4)
        for each in (vary, backwards, {"cars.count": range(1, 5)})
    )
    expected = {f"cars.{NAME}.count": 3, "cars.Low.count": 1}
    assert [each.smallest_passing("etd") for each in (one, other, tied)] == [expected] * 3
    assert one.first_passing("etd").values != expected
    assert one.lead() == other.lead() == tied.lead()
    assert one.lead() == [
        "Low bank: one 1,000 kg car at 2.5 m/s only just meets the criteria.",
        f"{NAME} bank: three 1,000 kg cars at 2.5 m/s only just meet the criteria; two do not.",
    ]
    fixed = {"cars.rated_load_kg": [1000], "cars.speed_m_s": [2.5]}
    found = size(None, TWO_BANKS, criteria, vary=fixed, episodes=4)
    assert expected.items() <= found.smallest_passing("etd").items()
    # Its last word is on other riders, so a margin may be clear there that is not clear here.
    assert [line.replace("only just ", "") for line in found.lead()] == [
        line.replace("only just ", "") for line in one.lead()
    ]


def test_a_design_that_only_the_searchs_riders_pass_gives_way_to_the_next():
    def wait_s(seed):
        return (
            compare.compare(["etd"], SMALL, episodes=2, seed=seed).mean("etd", "mean_wait_s").mean
        )

    seed = next(seed for seed in range(9) if wait_s(seed) < wait_s(seed + 1))
    criteria, fixed = brief(mean_wait_s=wait_s(seed) + 1e-6), {"cars.rated_load_kg": [1000]}
    found = size(
        None, SMALL, criteria, vary=fixed | {"cars.speed_m_s": [2.5]}, episodes=2, seed=seed
    )
    assert found.smallest_passing("etd")["cars.count"] == 4
    assert found.designs[0].cases[0].result.seed == seed + 2
    assert "three 1,000 kg cars at 2.5 m/s, fails morning on new riders" in found.conclusion()[2]


def test_if_nothing_passes_it_names_the_closest_and_the_limit_that_it_missed():
    found = size(None, SMALL, brief(mean_time_to_destination_s=15), vary=NARROW, episodes=2)
    assert found.smallest_passing("etd") is None is found.to_dict()["smallest_passing"]["etd"]
    lines = found.conclusion()
    assert lines[0].startswith("Four ") and lines[0].endswith("2.5 m/s do not meet the criteria.")
    assert "fails morning: mean time to destination" in lines[2] and "at most 15 s" in lines[2]


def candidates(scenario, **vary):
    return Candidates.of(scenario, scenario.banks[0], vary)


def test_the_candidates_are_the_usual_ones_and_its_own_within_reach_from_the_least_shaft():
    own = candidates(replace(SMALL, cars=(Cars(rated_load_kg=700, speed_m_s=1.75),)))
    assert {size.speed_m_s for size in own.sizes} == {1, 1.6, 1.75, 2.5, 3, 4}  # 5 m/s needs 29 m
    assert own.sizes[:2] == [Size(1, 630, 1), Size(1, 630, 1.6)] and own.sizes[6] == (1, 700, 1)
    assert own.sizes.index(Size(2, 630, 1)) < own.sizes.index(Size(1, 1600, 1))


def test_a_given_shaft_or_capacity_grows_with_the_floor_and_a_bed_must_fit():
    assert [floor_m2(kg) for kg in (450, 900, 2500)] == pytest.approx([1.3, 2.2, 5.0])
    given = replace(SMALL, cars=(Cars(capacity=12, rated_load_kg=1000, shaft_m2=6),))
    values = candidates(given).values(Size(2, 1600, 1))
    for cars in (*with_values(given, values).cars, *candidates(given).cars(Size(2, 1600, 1))):
        assert (cars.capacity, shaft_m2(cars)) == (17, pytest.approx(6 * 3.56 / 2.4))
    assert shaft_m2(CAR) == pytest.approx(4.8) and "cars.capacity" not in candidates(SMALL).values(
        Size(2, 1600, 1)
    )
    ward = replace(
        SMALL, cars=(Cars(rated_load_kg=2000),), riders=(Riders("a"), Riders("bed", 0.1, 18))
    )
    assert {size.rated_load_kg for size in candidates(ward).sizes} == {1800, 2000}


def test_what_the_calculation_rules_out_is_saturated_when_it_is_played():
    demands = [SMALL.scaled(demand) for demand in (2, 3, 4, 5, 6, 8)]
    least = next(each for each in demands if is_overloaded(each, each.banks[0]))
    assert least.demand > 2
    assert compare.compare(["etd"], least, episodes=2).saturated_episodes("etd") == 2


def test_limits_on_the_calculation_are_a_most_and_a_least():
    own = calculate(SMALL, SMALL.banks[0])

    def passes(**limits):
        return study(["etd"], SMALL, criteria=brief(**limits), episodes=1).designs[0].passes("etd")

    percent = own.population_percent_per_5min
    assert [passes(calculated_interval_s=own.interval_s + s) for s in (-0.1, 0.1)] == [False, True]
    assert [passes(least_handling_percent=percent + s) for s in (-0.1, 0.1)] == [True, False]


def test_a_test_may_judge_some_banks_but_each_bank_needs_one():
    Path("brief.toml").write_text(blocks(GUIDES / "size-a-building.md", "toml")[0])
    hospital, criteria = ROOT / "examples/hospital.toml", load_criteria("brief.toml")
    scenario = load_scenario(hospital)
    outcome = study(["etd"], scenario, criteria=criteria, episodes=2)
    assert [list(case.verdicts["etd"]) for _, case in outcome.each()] == [["Visitors"], ["Beds"]]
    assert "Visitors" in repr(outcome) and len(outcome.to_dict()["cases"]) == 2
    with pytest.raises(InputError, match="no test of the hospital's brief judges bank Beds"):
        study(["etd"], scenario, criteria=replace(criteria, tests=criteria.tests[:1]))


def test_a_range_is_whole_numbers_and_floors_keep_their_own():
    assert parse_vary(["cars.count=2..4,7"]) == {"cars.count": [2, 3, 4, 7]}
    assert parse_vary(['cars.serves=["0..4"]']) == {"cars.serves": [["0..4"]]}
    for wrong in ("4..2", "1.5..3", "1..999999", "2..."):
        with pytest.raises(InputError, match="a range is up to 200 whole numbers"):
            parse_vary([f"cars.count={wrong}"])


@pytest.mark.parametrize("criteria", ["flats", "hotel"])
def test_the_command_gives_a_scenario_that_passes_on_the_riders_that_confirmed_it(criteria, capsys):
    bank = json.dumps(NAME)
    Path("block.toml").write_text(
        f"[building]\nfloors = 7\npopulation = 20\n[[cars]]\nbank = {bank}"
    )
    common = ["--criteria", criteria, "--episodes", "3", "--json"]
    assert compare.main(["--scenario", "block.toml", "--size", *common]) == 0
    document = json.loads(capsys.readouterr().out)
    assert list(document["smallest_passing"]["etd"]) == [f"cars.{NAME}.{f}" for f in Size._fields]
    outcomes = [trial["outcome"] for trial in document["sizing"]["etd"]["trials"]]
    assert outcomes[0] == "fails" and outcomes[-4:] == ["chosen", *["runner-up"] * 3]
    Path("sized.toml").write_text(document["sizing"]["etd"]["scenario_toml"])
    seed = str(document["cases"][0]["seed"])
    assert compare.main(["etd", "--scenario", "sized.toml", "--seed", seed, *common]) == 0
    again, first = (
        each["cases"][0]["controllers"]["etd"]
        for each in (json.loads(capsys.readouterr().out), document)
    )
    assert again["passes"] and again["mean_wait_s"] == first["mean_wait_s"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--size", "--size needs --criteria"),
        (
            "--size --criteria bco --scenario tower --vary cars.dwell_s=1,2",
            "give cars.dwell_s one value",
        ),
        (
            "--size --criteria bco --scenario tower --vary cars.count=0..3",
            "count must be a whole number",
        ),
        ("--size --criteria bco --scenario tower --scenario lunch", "takes one --scenario"),
        ("--size --criteria bco --scenario lunch", "needs a population"),
        ("ett --size --criteria bco --scenario tower", "no controller 'ett'"),
    ],
)
def test_what_cannot_be_sized_is_refused_at_once(words, cause, capsys):
    assert cause in refusal(compare.main, capsys, *words.split())


@pytest.mark.slow
def test_a_tower_is_sized_with_its_banks_in_place():
    cars = (replace(CAR, bank="Shuttle", serves=(0, 4)), replace(CAR, bank="Top", serves=("4..7",)))
    building = Building(8, population=(0, 0, 0, 0, 0, 90, 90, 90), sky_lobbies=(4,))
    tower = Scenario(building, cars, (Period(900, 60),))
    vary = {"cars.Shuttle.count": range(1, 5), "cars.Top.count": range(1, 5)}
    fixed = {"cars.rated_load_kg": [1000], "cars.speed_m_s": [2.5]}
    every = study(["etd"], tower, vary=vary, criteria=brief(mean_wait_s=17), episodes=6)
    found = size(None, tower, brief(mean_wait_s=17), vary=vary | fixed, episodes=6)
    assert every.smallest_passing("etd").items() <= found.smallest_passing("etd").items()
    whole_s = found.designs[0].cases[0].result.overall("etd").mean_time_to_destination_s
    assert f"a whole journey takes {whole_s:.1f} s" in found.conclusion()[-1]
