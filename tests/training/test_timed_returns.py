"""A driver's rewards are discounted by seconds."""

import numpy as np
import pytest

from training.roles.messages import Experience
from training.roles.replay import ReplayBuffer, ReplayShape
from training.roles.returns import Returns, credited, played

TIMES_S = np.array([0.0, 1, 1, 3, 4])
EPISODE = Experience(
    np.arange(5, dtype="f2").reshape(5, 1, 1),
    np.zeros((4, 1), "i1"),
    np.array([[-8], [0], [-16], [-32]], "f4"),
    times_s=TIMES_S,
    log_chances=np.array([[-1], [-2], [-3], [-4]], "f4"),
)


def test_a_return_runs_to_the_first_decision_that_is_far_enough_away():
    rows = Returns(gamma=0.5, steps=99, span_s=2).rows(EPISODE)
    assert rows.steps.tolist() == [3, 2, 1, 1, 0]
    assert rows.returns[:4, 0].tolist() == [-16, -16, -16, -32]
    assert rows.discounts[:4, 0].tolist() == [0.125, 0.25, 0.25, 0.5]


def test_the_buffer_gives_each_on_policy_decision_once_with_its_chance_and_its_discount():
    buffer = ReplayBuffer(
        ReplayShape(5, 1, 1, ("discounts", "log_chances")), Returns(0.5, 99, 2), 0
    )
    buffer.add([EPISODE])
    batch = buffer.sample(0, 1, [4])[1].each(np.ravel)
    found = zip(batch.fvs, batch.next_fvs, batch.discounts, batch.log_chances, strict=True)
    assert sorted(found) == [(0, 3, 0.125, -1), (1, 3, 0.25, -2), (2, 3, 0.25, -3), (3, 4, 0.5, -4)]


def test_what_a_steady_cost_and_the_credits_are_worth_does_not_depend_on_when_cars_decide():
    def worth(*times_s):
        episode = Experience(None, None, -3 * np.diff(times_s)[:, None], times_s=np.array(times_s))
        rewards = credited(episode, np.array([0, 2.5, 7, 11]), 10, 0.9).rewards[:, 0]
        return rewards @ 0.9 ** np.array(times_s[:-1])

    exact = 3 * (1 - 0.9**10) / np.log(0.9) + 10 * (0.9**2.5 + 0.9**7)
    assert worth(0, 10) == pytest.approx(exact) == worth(0, 0, 1, 7, 7, 10)


def test_the_realised_return_goes_on_at_the_mean_rate():
    beyond = -56 / 4 / 0.5
    last = -32 + 0.5 * beyond
    second = -16 + 0.25 * last
    assert played([EPISODE], 0.5).returns == pytest.approx(last + 2 * second - 8 + 0.5 * second)
