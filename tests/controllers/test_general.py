"""The agent for any building, and its shipped policy."""

import dataclasses
import shutil

import numpy as np
import pytest

from benchmarks.shipping.general import joined
from benchmarks.validation.elevate import PUBLISHED_S, express_bank
from controllers.agents import DQNPureJax
from controllers.heuristics import ETD
from controllers.policy_files import GENERAL, PRETRAINED, Policy
from controllers.rl import FV, RLAssigner, split_features
from evaluation.comparison import compare
from simulator.batch import Batch
from simulator.building import Building, Cars
from simulator.evolver import Evolver, EvolverConfig
from simulator.kernel.rows import relative
from simulator.mixes.mix import Mix
from simulator.mixes.random_buildings import RandomBuildings
from simulator.scenario import Objective, Scenario
from simulator.scenario_files import load_scenario
from simulator.tables.installation import install
from simulator.traffic import Period
from tests.support.helpers import BANKS, UP_PEAK, run, scripted
from utils.errors import InputError, InputWarning
from utils.hyper_params import HyperParams

pytestmark = pytest.mark.slow
LUNCH = load_scenario("lunch")


@pytest.fixture(scope="module")
def general():
    return DQNPureJax.from_policy(Policy.load(GENERAL))


def busy(scenario, riders=60):
    batch = Batch(install(scenario), [scenario.source.window(np.random.default_rng(0), riders + 1)])
    for _ in range(riders):
        batch.assign(ETD().pick_batch(batch))
    return batch


def choices(agent, scenario):
    controller = RLAssigner(agent.hparams, agent)
    steps = run(Evolver(EvolverConfig(None, 400, controller, scenario, seed=0)))
    return [step[2] for step in steps]


def test_rows_hold_the_offers_and_bands_hold_equal_shares_of_the_people(general):
    for scenario in (BANKS, *Mix((RandomBuildings(),)).examples(20)):
        batch, profile = busy(scenario), install(scenario).profile
        inputs = split_features(batch.relative_features(), general.hparams)
        eligible, costs = inputs.eligible, busy(scenario).offers()["marginal_cost"]
        assert (eligible == batch.eligible).all()
        known = general.hparams.scaled(-costs / profile.unit_cost, general.hparams.gamma)
        np.testing.assert_allclose(inputs.reward[eligible], known[eligible], atol=1e-4)
        np.testing.assert_allclose(profile.bands.sum(axis=0), 1, atol=1e-5)
    crowded = Scenario(Building(floors=4, population=(0, 100, 100, 800)), traffic=UP_PEAK)
    bands = install(crowded).profile.bands[:, 1:]
    assert bands.sum(axis=1) == pytest.approx([0, 1.5, 1.5, 12], abs=0.15)


def test_renumbering_the_cars_renumbers_the_choices(general):
    kinds = tuple(Cars(capacity=8 + 3 * n, speed_m_s=3 - 0.4 * n) for n in range(3))
    kinds += (Cars(serves=tuple(range(9))),)
    homes, order = (0, 5, 12, 3), [2, 0, 3, 1]
    one, other = (
        dataclasses.replace(
            LUNCH,
            building=Building(parking=tuple(homes[car] for car in cars)),
            cars=[kinds[car] for car in cars],
            demand=0.6,
        )
        for cars in (range(4), order)
    )
    first = choices(general, one)
    assert set(first) == {0, 1, 2, 3}
    assert first == [order[car] for car in choices(general, other)]


def test_it_knows_the_traffic_only_by_watching(general):
    riders = LUNCH.source.window(np.random.default_rng(0), 100).tolist()
    other = dataclasses.replace(LUNCH, traffic=(Period(riders_per_5min=5, outgoing=1),))
    first = choices(general, scripted(LUNCH, riders))
    assert first[:60] == choices(general, scripted(other, [*riders[:60], (399, 3, 4)]))[:60]


def test_filling_up_a_row_changes_no_value(general):
    rows = busy(BANKS).relative_features()
    filled = np.pad(rows, ((0, 0), (0, 3 * relative.BLOCK_SIZE)))
    np.testing.assert_allclose(general.q_values(filled)[:, :4], general.q_values(rows), atol=1e-4)
    assert general.greedy(filled) == general.greedy(rows)


def test_two_networks_joined_give_the_mean_of_their_values():
    hparams, rng, policies = HyperParams(any_building=True), np.random.default_rng(0), []
    for _ in range(2):
        start = DQNPureJax(hparams).weights().items()
        weights = {name: rng.normal(0, 0.1, w.shape).astype(np.float32) for name, w in start}
        weights.pop("calibration", None)
        policies.append(Policy(hparams, weights))
    rows = busy(LUNCH).relative_features()
    *each, both = (DQNPureJax.from_policy(p).q_values(rows) for p in (*policies, joined(*policies)))
    assert not np.allclose(*each, atol=0.01)
    np.testing.assert_allclose(both, np.mean(each, axis=0), atol=1e-3)


@pytest.mark.parametrize("cars", PUBLISHED_S)
def test_on_elevates_express_bank_etd_is_near_its_log_and_general_is_ahead(cars):
    result = compare(["etd", "general"], express_bank(cars), episodes=10)
    assert 0.85 < result.mean("etd").mean / PUBLISHED_S[cars][1] < 1
    assert result.gain("general").mean > 0.03


def test_untrained_it_chooses_as_etd_and_it_refuses_rows_of_fv():
    agent, batch = DQNPureJax(HyperParams(any_building=True)), busy(LUNCH)
    assert agent.greedy(batch.relative_features()) == ETD().pick_batch(batch)
    state = Evolver(EvolverConfig(seed=0)).state()
    with pytest.raises(InputError, match="not those of `FV`"):
        agent.q_values(FV(state, state.rider, 6))


@pytest.mark.parametrize(
    "scenario",
    [
        Scenario(Building(floors=2), (Cars(capacity=1),), UP_PEAK, demand=0.1),
        Scenario(Building(floors=250), (Cars(count=64, capacity=100, speed_m_s=20),), UP_PEAK),
        Scenario(Building(floors=9, lobby=8), (Cars(count=2, dwell_s=0, transfer_s=0),), UP_PEAK),
        Scenario(Building(floors=3), (Cars(), Cars(serves=(1, 2))), UP_PEAK, Objective(0, 0, 1)),
    ],
)
def test_its_values_are_finite_at_the_products_limits(general, scenario):
    assert np.isfinite(general.q_values(busy(scenario).relative_features())).all()
    assert choices(general, scenario)


def test_it_says_when_it_is_outside_what_it_met():
    waits = dataclasses.replace(BANKS, objective=Objective(wait=2))
    with pytest.warns(InputWarning, match=r"general was trained for another \[objective\]"):
        compare(["general"], waits, episodes=1)
    tall = Scenario(Building(floors=100), (Cars(count=4),), UP_PEAK, demand=0.1)
    with pytest.warns(InputWarning, match="4 to 45 floors, far from these 100"):
        compare(["general"], tall, episodes=1)


def test_pretrained_is_the_specialist_where_one_fits_and_else_general():
    for scenario, same in (("lobby", PRETRAINED / "lobby.npz"), (BANKS, "general")):
        result = compare({"one": "pretrained", "other": same}, scenario, episodes=1)
        assert result.overall("one") == result.overall("other")


def test_a_users_run_that_is_named_general_is_still_the_one_that_races(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "general").mkdir()
    (tmp_path / "general/config.json").write_text("{}")
    with pytest.raises(InputError, match=r"general/policy\.npz"):
        compare(["general"], episodes=1)
    shutil.copy(PRETRAINED / "lobby.npz", "general/policy.npz")
    result = compare(["general", "pretrained"], episodes=1)
    assert result.overall("general") == result.overall("pretrained")
