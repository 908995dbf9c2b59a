"""`Dispatcher`, which answers another program's facts."""

import dataclasses
import json

import pytest

from controllers.catalogue.names import factory
from controllers.dispatcher import Dispatcher
from simulator.batch import ChoiceError
from simulator.building import Building
from simulator.evolver import Evolver, EvolverConfig
from simulator.facts import facts_of
from simulator.scenario import Scenario
from simulator.scenario_files import load_scenario
from tests.support.helpers import BANKS, ROUND, Rule, run, scripted
from utils.errors import InputError

LUNCH = load_scenario("lunch")


def calls(policy, scenario, riders=80):
    """The facts of each call, without the recent traffic, and the car that the policy chose."""
    config = EvolverConfig(None, riders, factory(policy, scenario, 0)(), scenario, seed=0)
    for _, state, car, _ in run(Evolver(config)):
        yield {key: fact for key, fact in facts_of(state).items() if key != "recent"}, car


@pytest.mark.parametrize(
    ("policy", "scenario"),
    [
        ("general", BANKS),
        ("pretrained", LUNCH),
        ("tuned-etd", LUNCH),
        ("round-robin", BANKS),
    ],
)
def test_it_chooses_as_in_a_race_however_often_it_is_asked(policy, scenario):
    dispatcher = Dispatcher(policy, scenario)
    for _ in range(2):
        for facts, car in calls(policy, scenario):
            before = dispatcher.explain(facts)
            assert dispatcher.pick(facts) == dispatcher.pick(facts) == car
            assert dispatcher.explain(facts) == before
        dispatcher.end_episode()


@pytest.mark.parametrize(("policy", "scenario"), [("general", BANKS), ("pretrained", LUNCH)])
def test_the_explanation_adds_up_to_the_choice(policy, scenario):
    dispatcher, overruled, barred = Dispatcher(policy, scenario), 0, 0
    for facts, _ in calls(policy, scenario):
        car, offers = dispatcher.pick(facts), json.loads(json.dumps(dispatcher.explain(facts)))
        able = [offer for offer in offers if offer["eligible"]]
        for offer in able:
            in_all_s = offer["time_to_destination_s"] + offer["delay_to_others_s"]
            assert in_all_s == pytest.approx(offer["cost"])
        totals = {offer["car"]: offer["cost"] + offer["network_added"] for offer in able}
        assert totals[car] == pytest.approx(min(totals.values()))
        assert min(offer["network_added"] for offer in able) == 0
        overruled += offers[car]["cost"] > min(offer["cost"] for offer in able)
        barred += sum(offer["cost"] is None for offer in offers)
    assert 0 < overruled < 40 and (barred > 0) == (scenario is BANKS)


def test_the_last_riders_explanation_comes_true():
    cars = dataclasses.replace(ROUND, count=1)
    building = Scenario(Building(floors=8), (cars,))
    riders = [(0, 0, 7), (1, 2, 5)]
    times = []
    for scenario in (scripted(building, riders[:1]), scripted(building, riders)):
        evolver = Evolver(EvolverConfig(None, None, Rule(lambda *_: 0), scenario))
        state = run(evolver)[-1][1]
        times.append(evolver.record().riders)
    (alone,), (first, second) = times
    (offer,) = Dispatcher("etd", building).explain(facts_of(state))
    assert offer["wait_s"] == pytest.approx(second["pickup_s"] - 1)
    assert offer["time_to_destination_s"] == pytest.approx(second["dropoff_s"] - 1)
    assert offer["delay_to_others_s"] == pytest.approx(first["dropoff_s"] - alone["dropoff_s"])
    assert offer["delay_to_others_s"] > 0 and offer["network_added"] is None


def test_bad_facts_are_named_and_not_counted():
    dispatcher = Dispatcher("general", LUNCH)
    for facts, car in calls("general", LUNCH, 30):
        broken = facts | {"cars": [each | {"doors": "ajar"} for each in facts["cars"]]}
        for ask in (dispatcher.pick, dispatcher.explain):
            with pytest.raises(InputError, match=r"car 0: .*doors"):
                ask(broken)
        assert dispatcher.pick(facts) == car


@pytest.mark.parametrize("answer", [None, -1, LUNCH.num_cars, True, 0.5, "0"])
def test_a_car_that_cannot_serve_is_never_returned(answer):
    facts, _ = next(calls("etd", LUNCH))
    with pytest.raises(ChoiceError, match="cannot serve"):
        Dispatcher(Rule(lambda *_: answer), LUNCH).pick(facts)


def test_buttons_and_drivers_are_refused_by_name():
    with pytest.raises(InputError, match="only with destination calls, and this has buttons"):
        Dispatcher("general", "crites-barto-buttons")
    with pytest.raises(InputError, match="driv"):
        Dispatcher("controllers/pretrained/lunch-driver.npz", LUNCH)
