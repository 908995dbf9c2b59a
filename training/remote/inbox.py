"""Where the server's thread and the training loop meet."""

import threading
from collections.abc import Sequence

import numpy as np

from training.remote.fragments import Fragment, Place, Step
from training.roles.messages import Experience, Report, Snapshot
from utils.errors import CodeError, InputError

MAX_WAITING_DECISIONS = 4096
MAX_CLIENT_IDS = 100_000


class Inbox:
    """Joins each client's fragments, so that returns run on across the cuts."""

    def __init__(self, return_steps: int) -> None:
        self.snapshot: Snapshot | None = None  # the latest weights, once there are any
        self.places: dict[str, Place] = {}  # by client, what its next fragment goes on from
        self.taken: dict[str, int] = {}  # by client, the last sequence number that the buffer has
        self.is_drained = True  # whether the trainer has done all that it may with what it has
        self.error: CodeError | None = None  # from the agent's own code, in the server
        self._return_steps, self._lock = return_steps, threading.Lock()
        self._episodes: list[Experience] = []
        self._versions: list[int] = []
        self._changed: set[str] = set()

    @property
    def is_full(self) -> bool:
        return sum(len(episode.actions) for episode in self._episodes) >= MAX_WAITING_DECISIONS

    def remember(self, stored: dict[str, int]) -> None:
        """Go back to a checkpoint's numbers, and drop what came after them."""
        with self._lock:
            self.taken = dict(stored)
            self.places = {client: Place(sequence) for client, sequence in stored.items()}
            self._episodes, self._versions, self._changed = [], [], set()

    def add(self, fragments: list[Fragment]) -> None:
        """All of them, or if one does not fit, none. One that is stored already is passed over."""
        with self._lock:
            places: dict[str, Place] = {}
            episodes: list[Experience] = []
            for client, sequence, ends, steps, _, reader in fragments:
                place = places.get(client, self.places.get(client, Place()))
                last, tail = place.sequence, place.tail
                if sequence <= last:
                    continue
                if sequence > last + 1:  # a gap, so what came before it ends there
                    episodes, tail = episodes + _experience(tail, 0), []
                if tail and steps and steps[0].time_s < tail[-1].time_s:
                    raise InputError(f"fragment {sequence}: time runs backwards in its episode")
                steps, carried = [*tail, *steps], 0 if ends else self._return_steps - 1
                episodes += _experience(steps, carried)
                places[client] = Place(sequence, reader, [] if ends else steps[-carried - 1 :])
            if len(self.places) + sum(c not in self.places for c in places) > MAX_CLIENT_IDS:
                raise InputError(f"a run takes at most {MAX_CLIENT_IDS:,} client ids")
            self.places |= places
            self._changed |= places.keys()
            self._episodes = self._episodes + episodes
            self._versions += [f.version for f in fragments if f.version is not None]
            self.is_drained &= not episodes

    def take(self) -> tuple[Report, list[Experience]] | None:
        with self._lock:
            self.taken |= {client: self.places[client].sequence for client in self._changed}
            episodes, versions = self._episodes, self._versions
            self._episodes, self._versions, self._changed = [], [], set()
        latest = self.snapshot.version if self.snapshot else 0
        report = Report(0.0, len(episodes), min([*versions, latest]))
        return (report, episodes) if episodes else None

    def trainer_waits(self) -> None:
        with self._lock:
            self.is_drained = not self._episodes


def _experience(steps: Sequence[Step], carried: int) -> list[Experience]:
    """The last step has no state after it, so it only serves to bootstrap from."""
    if len(steps) - 1 <= carried:
        return []
    _, fvs, actions, rewards = zip(*steps, strict=True)
    decided = np.array(actions[:-1], np.int8)[:, None], np.array(rewards[:-1], np.float32)[:, None]
    return [Experience(np.stack(fvs)[:, None], *decided, carried)]
