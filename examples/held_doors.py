"""A SimPy building that trains a Hoistway agent over TCP.

Its physics are not Hoistway's: riders sometimes hold the doors, and a car that has set off
cannot change its stop. It is the `lobby` building, whose riders all enter at floor 0.

    python learn.py --listen 5555 --simulators 0 --samples-per-decision 8 --stop-seconds 90
    python -m examples.held_doors 5555
"""

import itertools
import random
import sys
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any

import simpy

from training.remote.client import Client

FLOORS, CARS, CAPACITY, STOREY_M = 6, 4, 8, 4.0
RIDERS_PER_S = 120 / 300
HOLD_CHANCE, MEAN_HOLD_S = 0.1, 4.0

Facts = dict[str, Any]
Process = Generator[simpy.Event, Any, None]


@dataclass
class Person:
    arrival_s: float
    destination: int
    dropoff_s: float = 0.0


class Lift:
    def __init__(self, env: simpy.Environment, rng: random.Random, held: Callable[[float], None]):
        self.env, self.rng, self.held = env, rng, held
        self.floor, self.next_floor, self.doors = 0, 0, "closed"
        self.since_s = self.until_s = self.opened_s = 0.0
        self.waiting: list[Person] = []
        self.aboard: list[Person] = []
        self.called = env.event()
        env.process(self.run())

    def call(self, person: Person) -> None:
        self.waiting.append(person)
        if not self.called.triggered:
            self.called.succeed()

    def run(self) -> Process:
        while True:
            if not self.waiting:
                self.called = self.env.event()
                yield self.called
            yield from self.stop()
            while self.aboard:
                yield from self.fly(min(person.destination for person in self.aboard))
                yield from self.stop()
            yield from self.fly(0)

    def fly(self, floor: int) -> Process:
        self.next_floor = floor
        yield from self.spend("closed", 2.9 + 2.5 * abs(floor - self.floor))
        self.floor = floor

    def stop(self) -> Process:
        self.opened_s = self.env.now
        yield from self.spend("opening", 1.8)
        for person in [person for person in self.aboard if person.destination == self.floor]:
            self.aboard.remove(person)
            person.dropoff_s = self.opened_s
            yield from self.spend("open", 1.2)
        while True:
            while self.can_board():
                self.aboard.append(self.waiting.pop(0))
                yield from self.spend("open", 1.2)
            yield from self.spend("dwelling", 1.0)
            if not self.can_board():
                break
        if self.rng.random() < HOLD_CHANCE:  # the dispatcher is not told for how long
            self.doors, hold_s = "closing", self.rng.expovariate(1 / MEAN_HOLD_S)
            self.held(hold_s * len(self.aboard + self.waiting))
            yield self.env.timeout(hold_s)
        yield from self.spend("closing", 2.9)

    def can_board(self) -> bool:
        return self.floor == 0 and bool(self.waiting) and len(self.aboard) < CAPACITY

    def spend(self, doors: str, duration_s: float) -> Process:
        self.doors, self.since_s, self.until_s = doors, self.env.now, self.env.now + duration_s
        yield self.env.timeout(duration_s)
        self.doors = "closed"

    def facts(self) -> Facts:
        rise = self.next_floor - self.floor
        done = (self.env.now - self.since_s) / (self.until_s - self.since_s) if rise else 0
        return {
            "position_m": STOREY_M * (self.floor + done * rise),
            "direction": (rise > 0) - (rise < 0),  # 0 lets Hoistway work it out from the riders
            "doors": self.doors,
            "floor": self.floor,
            "next_floor": self.next_floor if rise else None,
            "until_s": self.until_s,
            "opened_s": self.opened_s,
            "riders": [
                {
                    "origin": 0,
                    "destination": p.destination,
                    "arrival_s": p.arrival_s,
                    "aboard": aboard,
                }
                for aboard, people in ((True, self.aboard), (False, self.waiting))
                for p in people
            ],
        }


def simulate(
    pick: Callable[[Facts], int],
    seed: str,
    riders: int = 1000,
    held: Callable[[float], None] = lambda rider_seconds: None,
) -> float:
    """One episode's mean time to destination. A seed gives any dispatcher the same riders."""
    env, traffic, people = simpy.Environment(), random.Random(seed), []
    lifts = [Lift(env, random.Random(f"{seed} doors {car}"), held) for car in range(CARS)]

    def arrive() -> Process:
        for _ in range(riders):
            yield env.timeout(traffic.expovariate(RIDERS_PER_S))
            people.append(person := Person(env.now, traffic.randrange(1, FLOORS)))
            rider = {"origin": 0, "destination": person.destination}
            cars = [lift.facts() for lift in lifts]
            lifts[pick({"time_s": env.now, "rider": rider, "cars": cars})].call(person)

    env.process(arrive())
    env.run()
    return sum(person.dropoff_s - person.arrival_s for person in people) / riders


def train(port: int, patience_s: float = 60) -> None:
    """Play until the server has ended."""
    with Client(port, patience_s=patience_s) as client:

        def held(rider_seconds: float) -> None:
            client.reward -= rider_seconds  # a cost that Hoistway's model knows nothing of

        for episode in itertools.count():
            time_s = simulate(client.pick, f"training {episode}", held=held)
            client.end_episode()
            print(f"episode {episode}: {time_s:.1f} s with weights {client.version}", flush=True)


if __name__ == "__main__":
    try:
        train(int(sys.argv[1]))
    except ConnectionError as error:
        sys.exit(str(error))
