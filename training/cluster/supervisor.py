"""An actor that is replaced when it fails."""

import time
from typing import Any

from training.cluster.backends import ActorError, Actors, fetch
from training.cluster.placement import Seat, describe
from training.metrics.counters import Monitor
from training.roles.messages import Sender
from utils.errors import RunError

MAX_FAILURES = 3  # in a row, with no work done between them


class Member:
    def __init__(
        self, actors: Actors, monitor: Monitor, seat: Seat, role: type, *arguments: Any
    ) -> None:
        self.seat, self._actors, self._monitor = seat, actors, monitor
        self._recipe = (role, *arguments)
        self._life = self._failures = 0
        self._starting: Any = None
        self._start()

    @property
    def sender(self) -> Sender:
        return Sender(self.seat.role, self.seat.number, self._life)

    def is_up(self, timeout_s: float = 0) -> bool:
        """False while it is starting, or waiting for a node to start on."""
        if self._starting is not None and self._actors.ready([self._starting], timeout_s):
            try:
                fetch(self._starting)
                self._starting = None
            except ActorError as error:
                self.replace(str(error))
        return self._starting is None

    def check_alive(self) -> None:
        """Replace it if it has died. An actor that is only busy is waited for."""
        try:
            if self._starting is None:
                fetch(self._actors.ping(self.actor))
        except ActorError as error:
            self.replace(str(error))

    def worked(self) -> None:
        self._failures = 0

    def replace(self, cause: str) -> None:
        self._failures += 1
        if self._failures == MAX_FAILURES:
            raise RunError(f"the {self.seat.name} failed {MAX_FAILURES} times in a row: {cause}")
        self._monitor.restarted(self.seat, cause)
        self.restart()

    def restart(self) -> None:
        self.stop()
        self._life += 1
        self._start()

    def stop(self) -> None:
        self._actors.kill(self.actor)

    def _start(self) -> None:
        self.actor = self._actors.start(self.seat, *self._recipe)
        self._starting = self._actors.ping(self.actor)
        self.started_at = time.monotonic()


def check_not_stuck(members: list[Member], limit_s: float) -> None:
    """The run cannot go on without one of these. Give up once all have been starting too long."""
    if all(not m.is_up() and time.monotonic() > m.started_at + limit_s for m in members):
        seat = members[0].seat
        raise RunError(
            f"no {seat.role} has started in {limit_s:.0f} s: it needs a node with "
            f"{describe(seat.resources)}. The run can be resumed"
        )
