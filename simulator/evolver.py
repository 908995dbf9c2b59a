"""One building, stepped one decision at a time."""

import copy
import dataclasses
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Any

from simulator.batch import Batch
from simulator.building import MAX_DURATION_S
from simulator.episode import Episode
from simulator.kernel.decision import Control, Decision
from simulator.scenario import Scenario
from simulator.scenario_files import load_scenario
from simulator.state import Controller, Driver, State
from simulator.statistics import Statistics, measure
from simulator.stepping.imagining import imagined_riders, usual_horizon_s
from simulator.stepping.own_riders import other_traffic
from simulator.stepping.questions import ControlName, control_of, question
from simulator.stepping.view import View
from simulator.tables.installation import install
from utils.errors import InputError
from utils.hyper_params import HyperParams
from utils.settings.schema import Between, validate
from utils.settings.seeds import Seed, Stream, generator
from utils.storage.files import StrPath


@dataclass
class EvolverConfig:
    """Not frozen: an Evolver asks whichever `controller` its config holds at each step."""

    hparams: HyperParams | None = None  # sizes the `lobby` building when there is no scenario
    # In seconds. None is the scenario's duration.
    horizon: Annotated[float | None, Between(0, MAX_DURATION_S)] = None
    controller: Controller | Driver | None = None  # None is ETD, or the collective rule's moves
    scenario: Scenario | StrPath | None = None
    seed: Seed | None = None  # None draws new traffic for each Evolver
    # Numbers the episodes of a loop, each with riders of its own. None has those of episode 0.
    # On a passenger list, None plays the list itself, and a number draws riders anew from it.
    episode: Seed | None = None
    # Whether to meet the riders of that episode of a comparison with that seed.
    race: bool = field(default=False, kw_only=True)
    # "drive" makes each step a car's move, as a controller that drives does.
    control: ControlName | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        validate(self)


class Evolver:
    def __init__(self, cfg: EvolverConfig) -> None:
        self.cfg = cfg
        self.scenario = _scenario(cfg)
        if cfg.race and cfg.seed is None and self.scenario.is_random:
            raise InputError("race=True needs the race's seed, which for compare.py is usually 0")
        rng = generator(Stream.TEST if cfg.race else Stream.OWN_LOOP, cfg.seed, cfg.episode or 0)
        is_training = cfg.episode is not None and not cfg.race
        source = other_traffic(self.scenario, rng) if is_training else self.scenario.source
        self.horizon = source.duration_s if cfg.horizon is None else cfg.horizon
        arrivals = source.episode(rng, cfg.horizon)
        control = Control.DRIVE if cfg.control == "drive" else control_of(cfg.controller)
        if cfg.control == "assign" and control == Control.DRIVE:
            raise InputError(f'{self._chooser} drives the cars, but control is "assign"')
        self._batch = Batch(install(self.scenario), [arrivals], control=control)
        self._park(Batch.assign)  # which leaves its cost to the first step's reward

    @classmethod
    def imagined(cls, snapshot: Batch, scenario: Scenario | StrPath, seed: int) -> "Evolver":
        """What `State.imagine` gives."""
        self = cls.__new__(cls)
        self.cfg = EvolverConfig(scenario=scenario)
        self.scenario, own = _scenario(self.cfg), snapshot.installation
        if (self.scenario.building, self.scenario.timed_cars, self.scenario.rider_kinds) != (
            own.building,
            own.kinds,
            own.riders,
        ):
            raise InputError(f"the state is not of the building and cars of {self.scenario.name!r}")
        self.horizon = usual_horizon_s(self.scenario, float(snapshot.time_s[0]))
        self._batch = self._with_new_future(snapshot, seed)
        return self

    @property
    def done(self) -> bool:
        return not self._batch.active[0]

    def time(self) -> float:
        """The time of the next decision, or the horizon when none is left.

        Under buttons, calls are still offered after the horizon, until the halls are empty."""
        now_s = float(self._batch.time_s[0])
        return max(self.horizon, now_s) if self.done else now_s

    def state(self) -> State:
        """What the controller will see at the next step."""
        if self.done:
            raise RuntimeError("no rider is left: step only while time() is below the horizon")
        return state_of(self._batch, 0)

    def step(self, car: int | None = None) -> tuple[Any, State, Any, float]:
        """Give the next rider or call to the controller's choice, or to `car` if one is given.

        Under buttons, a `car` of -1 leaves the call with no car yet. Where the cars are driven, the
        choice is a move, and the step's subject is the number of the car that makes it."""
        state, controller, chooser = self.state(), self.cfg.controller, "the caller"
        if car is None and controller is not None:
            self._check_controller()
            car, chooser = question(controller, state)(), self._chooser
            choices = self._batch.picked(car, chooser)
        elif self._is_parking:  # only in a copy that was made by `park`
            choices = self._batch.picked(car, chooser)
        else:
            car = int(state.as_batch().usual_choices()[0]) if car is None else car
            choices = [car]
        reward = float(self._batch.step(choices, chooser)[0]) + self._park()
        subject = state.car if state.rider is None else state.rider
        return subject, state, car if car is None or isinstance(car, str) else int(car), reward

    def record(self) -> Episode:
        """The riders assigned so far, delivered in a copy of the building."""
        return Episode.of(self._batch, 0)

    def stats(self, warmup_s: float = 0.0) -> Statistics:
        return measure(self.record(), warmup_s)

    def copy(self, seed: int | None = None) -> "Evolver":
        """An independent Evolver, with a copy of the controller.

        With a seed, the riders after the next one are drawn anew, and under buttons those who wait
        are the expected ones. Without, they are the real ones, so a controller that looks ahead
        with such a copy is an oracle.
        """
        other = copy.copy(self)
        if seed is None or self.done:
            other._batch = copy.copy(self._batch)
        else:
            other._batch = self._with_new_future(self._batch, seed)
        other.cfg = copy.copy(self.cfg)
        # A controller that looks ahead holds this Evolver. Its copy is to hold the other one.
        copies = {id(self): other, id(self.cfg): other.cfg}
        other.cfg.controller = copy.deepcopy(self.cfg.controller, copies)
        return other

    @property
    def _chooser(self) -> str:
        return f"controller {type(self.cfg.controller).__name__}"

    @property
    def _is_parking(self) -> bool:
        return bool(self._batch.worlds.status["decision"][0] == Decision.PARK.value)

    def _check_controller(self) -> None:
        """It may have been replaced since the episode began."""
        wanted, control = control_of(self.cfg.controller), self._batch.control
        if wanted != control and (wanted, control) != (Control.ASSIGN, Control.PARK):
            raise InputError(
                f"{self._chooser} is one to {wanted.name.lower()}, but this episode began with one "
                f"to {control.name.lower()}: put it in the config before you make the Evolver"
            )

    def _park(self, move_on: Callable[..., Any] = Batch.step) -> float:
        """Parking is no step of its own. Returns its rewards."""
        batch, controller, reward = self._batch, self.cfg.controller, 0.0
        while self._is_parking:
            floor = question(controller, state_of(batch, 0))()
            move_on(batch, batch.picked(floor, self._chooser), self._chooser)
            reward += float(batch.worlds.status["reward"][0])
        return reward

    def _with_new_future(self, batch: Batch, seed: int) -> Batch:
        return batch.with_later_riders(imagined_riders(self.scenario, batch, self.horizon, seed))


def state_of(batch: Batch | View, building: int) -> State:
    """What a controller sees of the decision that is due in one building."""
    return State.around(batch.snapshot(building), Evolver.imagined)


def _scenario(cfg: EvolverConfig) -> Scenario:
    if isinstance(cfg.scenario, Scenario):
        return cfg.scenario
    if cfg.scenario is not None:
        scenario = load_scenario(cfg.scenario)
        scenario.check_playable(cfg.horizon)
        return scenario
    lobby = load_scenario("lobby")
    if cfg.hparams is None:
        return lobby
    building = dataclasses.replace(lobby.building, floors=cfg.hparams.num_floors)
    cars = dataclasses.replace(lobby.cars[0], count=cfg.hparams.num_elevators)
    return dataclasses.replace(lobby, building=building, cars=(cars,))
