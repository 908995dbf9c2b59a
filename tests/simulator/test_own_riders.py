"""A training loop of one's own does not meet the riders that it is tested on."""

import numpy as np
import pytest

from evaluation.comparison import compare, draw_episodes
from simulator.batch import ChoiceError
from simulator.env import HoistwayEnv
from simulator.evolver import Evolver, EvolverConfig
from simulator.scenario_files import load_scenario
from tests.support.helpers import run, scripted
from utils.errors import InputError

LOBBY = load_scenario("lobby")
TIMES_S = [1000.0 + 10 * n for n in range(20)]
LISTED = scripted(LOBBY, [(time_s, 0, 1 + n % 5) for n, time_s in enumerate(TIMES_S)])


def evolvers_times_s(**settings):
    return [rider.arrival_s for rider, *_ in run(Evolver(EvolverConfig(**settings)))]


def play(env, **reset):
    """The riders' times, and the statistics."""
    env.reset(**reset)
    times_s, info = [], {}
    while "statistics" not in info:
        times_s.append(env.state().time_s)
        *_, info = env.step(env.state().marginal_cost.argmin())
    return times_s, info["statistics"]


def test_an_evolver_meets_the_riders_of_a_race_only_if_told_to():
    raced = [each["arrival_s"].tolist() for each in draw_episodes(LOBBY, 3, seed=0)]
    own = [evolvers_times_s(seed=0, episode=episode) for episode in (None, 0, 1)]
    assert own[0] == own[1] != own[2]
    assert not np.isin(np.concatenate(own), np.concatenate(raced)).any()
    assert evolvers_times_s(seed=0, episode=2, race=True) == raced[2]
    with pytest.raises(InputError, match="needs the race's seed"):
        Evolver(EvolverConfig(race=True))


def test_the_episodes_of_a_loop_are_drawn_anew_from_the_training_part_of_a_list():
    first, second = (evolvers_times_s(scenario=LISTED, seed=0, episode=n) for n in range(2))
    assert len(first) == 14 and TIMES_S[0] <= first[0] < first[-1] < TIMES_S[14]
    assert not set(first) & {*second, *TIMES_S}
    assert evolvers_times_s(scenario=LISTED, seed=0, episode=0, race=True) == TIMES_S
    assert evolvers_times_s(scenario=LISTED) == TIMES_S


def test_an_environment_trains_on_a_lists_start_and_tests_on_its_end():
    env = HoistwayEnv(LISTED)
    assert play(env)[0] == TIMES_S[:14]
    assert env.state().time_s < TIMES_S[15]  # the last observation follows at once
    times_s, statistics = play(env, seed=0, options={"episode": 0})
    assert times_s == TIMES_S
    held_out = compare(["etd"], LISTED).riders_dataframe().tail(3)
    assert statistics.riders == 3
    assert statistics.mean_wait_s == pytest.approx((held_out.pickup_s - held_out.arrival_s).mean())


@pytest.mark.filterwarnings("ignore:.*spread at random")
def test_an_environment_is_told_what_a_lists_counts_are(tmp_path):
    path = tmp_path / "counts.csv"
    path.write_text("time,origin,destination,count\n0,0,5,10\n300,0,4,10\n")
    instants = {
        counts: len(set(play(HoistwayEnv(trace=path, counts=counts))[0]))
        for counts in ("groups", "intervals")
    }
    assert instants["groups"] <= 2 and instants["intervals"] == 14


def test_minus_one_leaves_a_call_with_no_car_yet():
    buttons = scripted(LOBBY.with_calls("buttons"), [(0, 3, 0)])
    evolver = Evolver(EvolverConfig(scenario=buttons))
    assert evolver.step(-1)[2] == -1
    assert (evolver.time(), evolver.state().rider.car) == (1, None)
    with pytest.raises(ChoiceError, match="numbered 0 to 3"):
        evolver.step(np.uint64(2**64 - 1))
    with pytest.raises(ChoiceError, match="numbered 0 to 3"):
        Evolver(EvolverConfig(seed=0)).step(-1)
