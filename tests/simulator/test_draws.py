"""What is drawn for the riders agrees with its settings, and wrong settings are refused."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import skew

from simulator.building import Building, Cars
from simulator.kernel.riders import Role
from simulator.people import TYPICAL, Behaviour, Riders
from simulator.scenario import Scenario
from simulator.scenario_files import load_scenario, scenario_from_dict, scenario_to_dict
from simulator.traffic import ARRIVAL, Period
from tests.support.helpers import ROOT
from utils.errors import InputError

EVERYTHING = Behaviour(0.4, 0.1, 6, 0.7, 0.05, 0.4, 90)
CROWD = Scenario(
    Building(floors=6),
    traffic=(Period(30_000, 2000, incoming=0.3, outgoing=0.3, interfloor=0.4, group_size=1.5),),
    behaviour=EVERYTHING,
    riders=(Riders("visitor"), Riders("bed", share=0.2, places=6)),
)
TRIP = list(ARRIVAL.names)
BANKS = """
[building]
floor_names = ["G", "ICU", "W2", "W3"]
[[cars]]
bank = "Visitors"
serves = ["G", "W2..W3"]
[[cars]]
bank = "Beds"
capacity = 26
[[traffic]]
riders_per_5min = 20
"""
VISITOR = '[[riders]]\nname = "visitor"\nbanks = ["Visitors"]\n'
BED = '[[riders]]\nname = "bed"\nbanks = ["Beds"]\nplaces = 18\n'


def drawn(scenario, **options):
    return scenario.source.episode(np.random.default_rng(0), **options)


@pytest.fixture(scope="module")
def everyone():
    return drawn(CROWD)


@pytest.fixture(scope="module")
def people(everyone):
    return everyone[everyone["role"] != Role.FALSE_CALL]


def loaded(tmp_path, text, rows=None):
    (tmp_path / "own.toml").write_text(text)
    if rows:
        (tmp_path / "list.csv").write_text(rows)
    return load_scenario(tmp_path / "own.toml", trace=rows and tmp_path / "list.csv")


def test_a_share_of_x_to_the_n_walks_n_floors_but_no_bed_does(people):
    walks, floors = (
        people["role"] == Role.TAKES_STAIRS,
        abs(people["origin"] - people["destination"]),
    )
    shares = [walks[(floors == n) & (people["kind"] == 0)].mean() for n in (1, 2, 3, 4)]
    assert shares == pytest.approx([0.4, 0.16, 0.064, 0.0256], abs=0.008)
    assert not walks[people["kind"] == 1].any()


def test_the_times_have_their_means_spreads_and_shapes(people):
    holds_s = people["hold_s"][people["hold_s"] > 0]
    assert len(holds_s) / len(people) == pytest.approx(0.1, abs=0.003)
    for values, mean, spread in (
        (1 + people["slower_in"], 1, 0.4),
        (1 + people["slower_out"], 1, 0.4),
        (people["patience_s"], 90, 0.5),
        (holds_s, 6, 1),
    ):
        assert (values.mean(), values.std()) == pytest.approx((mean, mean * spread), rel=0.025)
        assert skew(values) == pytest.approx(2 * spread, rel=0.1)  # as for any gamma distribution
    assert abs(np.corrcoef(people["slower_in"], people["slower_out"])[0, 1]) < 0.01


def test_kinds_tailgaters_and_false_calls_have_their_shares(everyone, people):
    assert np.mean(people["kind"] == 1) == pytest.approx(0.2, abs=0.005)
    riders = people[people["role"] != Role.TAKES_STAIRS]
    groups = riders[[*TRIP, "kind"]]
    follows, tailgates = groups[1:] == groups[:-1], riders["role"][1:] == Role.TAILGATES
    assert tailgates[follows].mean() == pytest.approx(0.7, abs=0.01)
    assert not tailgates[~follows].any()
    assert np.array_equal(follows, np.diff(riders["arrival_s"]) == 0)
    calls = np.count_nonzero(people["role"] == Role.CALLS)
    assert (len(everyone) - len(people)) / calls == pytest.approx(0.05, abs=0.002)
    assert (np.diff(everyone["arrival_s"]) >= 0).all()


def test_the_arrivals_are_those_of_the_ideal_world_and_each_draw_is_its_own(people):
    ideal = drawn(replace(CROWD, behaviour=Behaviour(), riders=()))
    assert ideal.dtype == ARRIVAL and np.array_equal(ideal, people[TRIP].astype(ARRIVAL))
    other = drawn(replace(CROWD, behaviour=replace(EVERYTHING, false_calls=0, door_holds=0.5)))
    assert np.array_equal(other[["slower_in", "role"]], people[["slower_in", "role"]])
    assert np.array_equal(drawn(CROWD, horizon_s=100)[:500], drawn(CROWD)[:500])


def test_typical_adds_groups_only_where_random_traffic_has_none(tmp_path):
    typical = load_scenario("lunch", behaviour="typical")
    assert (typical.behaviour, typical.traffic[0].group_size) == (TYPICAL, 1.3)
    assert CROWD.with_behaviour("typical").traffic == CROWD.traffic
    assert CROWD.with_behaviour("ideal") == replace(CROWD, behaviour=Behaviour())
    listed = loaded(tmp_path, "demand = 1", "time,from,to\n1,0,3\n2,0,4\n").with_behaviour(
        "typical"
    )
    assert np.count_nonzero(drawn(listed)["role"] != Role.FALSE_CALL) == 2


@pytest.mark.parametrize("name", ["hospital", "hotel"])
def test_the_examples_have_two_banks_on_the_same_floors_and_are_stored_whole(name):
    scenario = load_scenario(ROOT / f"examples/{name}.toml")
    assert len(scenario.banks) == 2
    assert scenario_from_dict(scenario_to_dict(scenario)) == scenario


def test_a_trip_that_only_one_kind_can_make_is_always_of_that_kind(tmp_path):
    people = drawn(loaded(tmp_path, BANKS + VISITOR + BED + "share = 0\n"))
    is_icu = (people["origin"] == 1) | (people["destination"] == 1)
    assert is_icu.any() and np.array_equal(people["kind"] == 1, is_icu)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BANKS, r"share the trips .* \[\[riders\]\]"),
        (BANKS + BED + '[[riders]]\nname = "staff"', "keep the kind 'staff' to one"),
        (BANKS + VISITOR, "from floor G to floor ICU, but no kind"),
        (BANKS + VISITOR + BED.replace("18", "27"), "'bed': can make no trip.* 27 place"),
        (BANKS + VISITOR + BED + "mass_kg = 9000", "'bed': can make no trip.* 9000 kg"),
        (BANKS + VISITOR + BED.replace("Beds", "Bed"), "did you mean 'Beds'"),
        (BANKS + VISITOR + BED.replace('"bed"', '"Visitor"'), "the same name"),
        (BANKS + VISITOR + "share = 1\n" + BED, "'bed' needs a share"),
        (
            BANKS + "matrix = [[0,1,0,0],[0,0,0,0],[0,0,0,0],[0,0,0,0]]\n" + VISITOR + BED,
            "'visitor': can make no trip",
        ),
        (
            BANKS.replace("serves", "out_of_service = [[0, 60]]\nserves") + VISITOR + BED,
            "of the kind 'visitor'",
        ),
        (BANKS + BED + "share = 0.02", "must add up to 1, not 0.02"),
        (BANKS + VISITOR + "share = 0.97\n" + BED + "share = 3", "must add up to 1, not 3.97"),
        (BANKS + BED.replace("banks", "bank"), "did you mean 'banks'"),
        ('behaviour = "typical"', "give --behaviour typical"),
        ("[[riders]]\nplaces = 2", "'name' is missing"),
        ("[behaviour]\ntailgating = 80", "tailgating must be a number from 0 to 1"),
        ("[behavior]\nstairs = 0.4", "did you mean 'behaviour'"),
        ("[building]\npatience_s = 60", r"belongs under \[behaviour\]"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        loaded(tmp_path, text)


@pytest.mark.parametrize("column", ["kind", "Passenger type", "Category"])
def test_a_list_may_give_the_kinds_and_those_that_it_leaves_out_are_drawn(tmp_path, column):
    rows = f"time,from,to,{column}\n1,G,W2, Bed\n2,G,W3,visitor\n3,G,ICU,\n"
    scenario = loaded(tmp_path, BANKS + VISITOR + BED, rows)
    assert drawn(scenario)["kind"].tolist() == [1, 0, 1]
    assert not scenario.is_random and not scenario.notices
    assert loaded(tmp_path, BANKS + VISITOR + BED, rows + "4,G,W2,\n").is_random


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("7.5,G,ICU,visitor", "at 7.5 s is of the kind 'visitor', which cannot go from floor G to"),
        ("7.5,G,W2,beds", "line 3: .* no kind 'beds'; did you mean 'bed'"),
    ],
)
def test_a_listed_rider_of_a_wrong_kind_is_named(tmp_path, row, message):
    with pytest.raises(InputError, match=message):
        loaded(tmp_path, BANKS + VISITOR + BED, f"time,from,to,kind\n1,G,W2,bed\n{row}\n")


def test_a_car_that_no_kind_may_use_is_a_bank_with_no_riders():
    cars = (Cars(bank="Main"), Cars(bank="Spare"))
    scenario = Scenario(cars=cars, riders=(Riders("all", banks=["Main"]),))
    assert [bank.name for bank in scenario.banks] == ["Main", "Spare"]
