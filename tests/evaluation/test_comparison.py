import numpy as np
import pytest

from controllers.heuristics import ETD
from evaluation.comparison import MEANS, compare
from evaluation.intervals import estimate
from evaluation.playing.episodes import ControllerError
from evaluation.sweep import sweep_demand
from simulator.building import Building, Cars
from simulator.evolver import Evolver, EvolverConfig
from simulator.scenario import Scenario
from simulator.scenario_files import load_scenario
from simulator.traffic import Period
from tests.support.helpers import run, scripted

SHORT = Scenario(Building(floors=6), (Cars(count=3),), (Period(300, 40),))


class Cheapest:
    def pick(self, state, rider):
        return int(state.marginal_cost.argmin())


def test_an_interval_by_hand():
    # Mean 2, standard error 1/sqrt(3), and Student's t with two degrees of freedom.
    assert estimate([1, 2, 3], [5, 5, 5]).margin == pytest.approx(4.302653 / 3**0.5)
    assert estimate([1, 4, np.nan], [20, 10, 0]).mean == 2


@pytest.mark.parametrize("episodes", [3, 20])
def test_the_paired_interval_covers_a_known_difference_95_percent_of_the_time(episodes):
    rng, covered = np.random.default_rng(0), 0
    for _ in range(2000):
        luck = rng.normal(50, 10, episodes)
        ours, theirs = luck - 1.5 + rng.normal(0, 1, episodes), luck + rng.normal(0, 1, episodes)
        low, high = estimate(ours - theirs, rng.poisson(1000, episodes)).interval
        covered += low <= -1.5 <= high
    assert covered / 2000 == pytest.approx(0.95, abs=0.015)


@pytest.mark.slow
def test_the_paired_interval_covers_the_long_run_difference_of_real_controllers():
    result = compare(["etd", "round-robin"], SHORT, episodes=4000)
    truth = result.difference("round-robin").mean
    etd, other = (
        np.reshape([s.mean_time_to_destination_s for s in each], (400, 10))
        for each in result.statistics.values()
    )
    riders = np.reshape([s.riders for s in result.statistics["etd"]], (400, 10))
    intervals = [estimate(*pair).interval for pair in zip(other - etd, riders, strict=True)]
    assert np.mean([low <= truth <= high for low, high in intervals]) == pytest.approx(
        0.95, abs=0.03
    )


@pytest.mark.parametrize("pair", [("etd", "etd"), ("random", "random"), ("etd", Cheapest)])
def test_a_controller_raced_against_itself_differs_by_exactly_zero(pair):
    result = compare(pair, SHORT, episodes=4)
    for figure in MEANS:
        difference = result.difference(result.names[1], figure)
        assert (difference.interval, difference.clear_of_zero) == ((0, 0), False)
    assert "~ cannot be told from noise" in repr(result)


def test_every_controller_meets_the_riders_of_a_seeded_evolver():
    result = compare(["random", "etd"], SHORT, episodes=3, seed=5)
    evolver = Evolver(EvolverConfig(scenario=SHORT, seed=5, episode=2, race=True))
    riders = [tuple(step[0]) for step in run(evolver)]
    for episodes in result.episodes.values():
        assert episodes[2].riders[["origin", "destination", "arrival_s"]].tolist() == riders
    assert result.statistics["etd"][2] == evolver.stats()
    assert result.difference("random").clear_of_zero


def test_one_episode_or_a_trace_gets_no_interval():
    late = scripted(SHORT, [(0, 0, 3), (9000, 2, 0)])  # long after the scenario's end
    for result in (compare(["etd"], SHORT, episodes=1), compare(["etd"], late)):
        entry = result.to_dict()["controllers"]["etd"]
        assert set(entry["intervals"].values()) == {None}
        assert "±" not in repr(result)
    assert entry["riders"] == entry["delivered"] == 2


def test_a_saturated_episode_is_counted_and_flagged():
    result = compare(["etd", "round-robin"], load_scenario("lobby", demand=0.9), episodes=12)
    assert 0 < (count := result.saturated_episodes("round-robin")) < 12
    assert f"round-robin SATURATED {count}/12" in repr(result)
    assert result.overall("round-robin").delivered == result.overall("etd").riders


def test_each_episode_gets_a_fresh_controller_and_a_subclass_its_own_pick():
    class FirstRiderOnly(ETD):
        seen = 0

        def pick(self, state, rider):
            self.seen += 1
            return int(self.seen == 1)

    result = compare({"class": FirstRiderOnly, "instance": FirstRiderOnly()}, SHORT, episodes=3)
    for episodes in result.episodes.values():
        assert [episode.riders["car"].sum() for episode in episodes] == [1, 1, 1]


def test_an_error_in_a_controller_keeps_its_cause_and_names_the_rider():
    class Broken:
        def pick(self, state, rider):
            return 1 // (rider.origin != 2)

    with pytest.raises(
        ControllerError, match="Broken raised at seed 4, episode 0, rider 1"
    ) as error:
        compare([Broken], scripted(SHORT, [(0, 0, 3), (9, 2, 0)]), seed=4)
    assert isinstance(error.value.__cause__, ZeroDivisionError)


def test_data_frames_agree_with_the_figures():
    result = compare(["etd", "nearest"], SHORT, episodes=3, warmup_s=100)
    frame, riders = result.to_dataframe(), result.riders_dataframe().query("arrival_s >= 100")
    waits_s = (riders.pickup_s - riders.arrival_s).groupby(riders.controller)
    assert frame["mean_wait_s"].to_dict() == pytest.approx(waits_s.mean().to_dict())
    assert frame["p95_wait_s"].to_dict() == pytest.approx(waits_s.quantile(0.95).to_dict())
    assert frame.loc["etd", "mean_wait_s_difference"] == 0


@pytest.mark.slow
def test_the_sweep_finds_that_a_better_controller_saturates_later():
    sweep = sweep_demand(["random", "tuned-etd"], "lobby", demands=(0.5, 1, 1.5, 4), episodes=3)
    assert (sweep.saturates_at("random"), sweep.saturates_at("tuned-etd")) == (1, 1.5)
    assert "×1.5" in repr(sweep)
