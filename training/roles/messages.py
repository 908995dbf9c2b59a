"""What the roles send one another. Reading a message needs neither JAX nor Numba."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Weights = dict[str, NDArray[np.float32]]  # as in `policy_files`, which imports the simulator


class Snapshot(NamedTuple):
    version: int  # the number of iterations that made these weights
    weights: Weights  # those that collect episodes
    smoothed: Weights | None = None  # early in a run, their mean over the last few iterations

    @property
    def policy(self) -> Weights:
        """The weights that are evaluated and saved."""
        return self.smoothed or self.weights


class Experience(NamedTuple):
    """Consecutive decisions of one episode, in each of a set of twin buildings."""

    fvs: NDArray[np.float16]  # [decision + 1, twin, feature]; the last is there to bootstrap from
    actions: NDArray[np.int8]  # [decision, twin]
    rewards: NDArray[np.float32]  # [decision, twin]
    carried: int = 0  # the last decisions, which will come again with the rest of their returns
    times_s: NDArray[np.float64] | None = None  # [decision + 1] of a driver, who has no twin
    log_chances: NDArray[np.float32] | None = None  # [decision, twin] if it is on-policy


class Played(NamedTuple):
    """Sums over some episodes, a set of twins counting as one."""

    episodes: int
    cut_short: int
    decisions: int
    rewards: float
    returns: float  # from each decision on


class Report(NamedTuple):
    """What a worker says of a finished call. It goes to the loop, while the call's data goes to the
    next role."""

    busy_s: float
    episodes: int = 0  # that it played or took in
    version: int | None = None  # of the weights that played them
    played: Played | None = None
    riders: int = 0  # that it simulated, twins and imagined ones included


class BufferSize(NamedTuple):
    timesteps: int  # decisions that the buffer has ever stored
    held: int  # decisions that it has now


class Update(NamedTuple):
    snapshot: Snapshot
    loss: float
    learning_rate: float
    busy_s: float
    figures: dict[str, float]  # of the learner, by their names in `metrics.jsonl`


class Score(NamedTuple):
    version: int
    mean_reward: float  # per rider
    mean_wait_s: float
    mean_time_to_destination_s: float
    etd_mean_reward: float
    etd_mean_time_to_destination_s: float
    gain_over_etd: float  # the share of ETD's cost that is saved
    busy_s: float


class HeldOutScore(NamedTuple):
    """A score on stored episodes. `mean_reward`, `etd_mean_reward` and `gain_over_etd` are fitted-Q
    estimates."""

    version: int
    mean_reward: float  # per rider
    etd_mean_reward: float
    gain_over_etd: float
    stored_mean_reward: float  # what the stored choices earned
    td_error: float
    agreement: float  # the share of the stored choices that the policy would make too
    busy_s: float


AnyScore = Score | HeldOutScore


def shard_for(request: int, shards: int) -> int:
    """The shard that stores a request's episodes. Requests count from 1, and shards take turns."""
    return (request - 1) % shards
