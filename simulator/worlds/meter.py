"""A count of the riders whom controllers have simulated in futures of their own."""

import threading


class Meter:
    def __init__(self) -> None:
        self.riders, self._lock = 0, threading.Lock()

    def add(self, riders: int) -> None:
        with self._lock:
            self.riders += riders


IMAGINED = Meter()  # in this process
