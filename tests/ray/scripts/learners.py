"""One of two learners. For each folder that it is given, it trains the agent of first.npz on its
half of the batches there, and writes down how it ends."""

import sys
from pathlib import Path

import numpy as np

from controllers.neural.learning_together import LockstepLearner, join
from controllers.policy_files import Policy
from controllers.transitions import Transitions

if __name__ == "__main__":
    coordinator, rank, *folders = sys.argv[1:]
    join(coordinator, "127.0.0.1", int(rank), 2)
    for folder in map(Path, folders):
        learner = LockstepLearner(Policy.load(folder / "first.npz").spec.trusted_if(True))
        half = Transitions(**np.load(folder / f"half-{rank}.npz"))
        losses = [learner.update(half, learner.hparams.learning_rate) for _ in range(2)]
        np.savez(folder / f"end-{rank}.npz", losses=losses, **learner.state())
