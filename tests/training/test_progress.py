"""The run's counters, and its decision to stop."""

import pytest

from training.loop.progress import Progress
from training.roles.messages import Score
from training.settings import Stop
from training.storage.checkpoint_files import SavedLog


class Clock:
    now_s = 100.0

    def __call__(self):
        return self.now_s


def progress(stop, first_stop=None, iteration=0, timesteps=0, elapsed_s=0.0):
    line = {"iteration": iteration, "timesteps": timesteps, "elapsed_s": elapsed_s}
    clock = Clock()
    return Progress(stop, first_stop or stop, 10, SavedLog([line], None, None, {}), clock), clock


def score(version, reward):
    return Score(version, reward, 0, 0, 0, 0, 0, 0)


@pytest.mark.parametrize(
    ("stop", "reason", "share"),
    [
        (Stop(), "iterations", 1),
        (Stop(stop_iters=40), None, 0.25),
        (Stop(stop_timesteps=1000), None, 0.5),
        (Stop(stop_iters=40, stop_seconds=5), "seconds", 1),
        (Stop(stop_reward=-49), None, 1),
        (Stop(stop_reward=-50, stop_timesteps=1000), "reward", 0.5),
    ],
)
def test_a_stop_flag_replaces_the_default_budget(stop, reason, share):
    used, _ = progress(stop, iteration=10, timesteps=500, elapsed_s=6.0)
    used.scored(score(10, -50))
    assert (used.must_stop(), used.stopped_by) == (reason is not None, reason)
    assert used.share_done == share


def test_seconds_count_from_the_first_iteration_and_go_on_after_a_restore():
    timed, clock = progress(Stop(stop_seconds=10))
    clock.now_s += 60  # starting, and filling the buffer
    assert not timed.must_stop() and timed.begin_iteration() == 0
    clock.now_s += 4
    timed.end_iteration(500)
    assert (timed.iteration, timed.timesteps, timed.elapsed_s, timed.share_done) == (1, 500, 4, 0.4)
    timed, clock = progress(Stop(stop_seconds=10), iteration=1, timesteps=500, elapsed_s=4.0)
    assert not timed.must_stop()
    clock.now_s += 6
    assert timed.must_stop() and timed.summary()["stopped_by"] == "seconds"


def test_an_extended_run_keeps_its_first_schedule():
    extended, _ = progress(Stop(stop_iters=8), first_stop=Stop(stop_iters=2))
    shares = []
    while not extended.must_stop():
        shares.append(extended.begin_iteration())
        extended.end_iteration(0)
    assert shares == [0.25, 0.75, 1, 1, 1, 1, 1, 1]


def test_the_best_score_decides_and_the_latest_is_reported():
    scored, _ = progress(Stop(stop_reward=-50))
    scored.scored(score(1, -60))
    assert not scored.must_stop()
    scored.scored(score(2, -45))
    scored.scored(score(4, -70))
    assert scored.must_stop()
    assert (scored.summary()["reward_reached"], scored.summary()["evaluation"]["version"]) == (
        True,
        4,
    )


def test_decisions_that_no_iteration_has_used_can_end_the_run():
    counted, _ = progress(Stop(stop_timesteps=1000))
    assert not counted.must_stop(999) and counted.must_stop(1000)
