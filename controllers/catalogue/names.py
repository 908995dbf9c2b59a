"""From what a user types or passes to a way of making that controller."""

import copy
import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from controllers import heuristics
from controllers.catalogue.policies import (
    SHIPPED_NAMES,
    differences,
    find_policy,
    policy_path,
    shown,
)
from controllers.catalogue.tuning import tuned_etd
from controllers.observations import control_for
from controllers.parts.spec import AgentSpec
from controllers.policy_files import Weights
from controllers.protocol import Controller, Driver
from controllers.rl import RLAssigner, RLDriver, chooser_for
from simulator.kernel.decision import Decision
from simulator.scenario import Scenario
from simulator.stepping.questions import control_of, is_controller
from simulator.tables.installation import install
from utils.code.gathering import gather
from utils.errors import InputError, located, suggest
from utils.messages.notices import notify
from utils.storage.files import StrPath

Factory = Callable[[], Any]  # gives a controller of either kind
Entrant = StrPath | Controller | Driver | Factory

_HEURISTICS: dict[str, Factory] = {
    "round-robin": heuristics.RoundRobin,
    "nearest": heuristics.Nearest,
    "least-loaded": heuristics.LeastLoaded,
    "zoned": heuristics.Zoned,
    "eta": heuristics.ETA,
    "etd": heuristics.ETD,
}
_FOR_BUTTONS: dict[str, Factory] = {"collective": heuristics.Collective, "huff": heuristics.HUFF}
BASELINES = ("random", *_HEURISTICS, "tuned-etd")
BUTTON_BASELINES = ("collective", "nearest", "zoned", "huff", "eta", "etd", "tuned-etd")
_NAMES = (*BASELINES, *_FOR_BUTTONS, *SHIPPED_NAMES)


def baselines(scenario: Scenario) -> tuple[str, ...]:
    if scenario.building.has_mixed_calls:
        return tuple(name for name in BUTTON_BASELINES if name not in _FOR_BUTTONS)
    return BUTTON_BASELINES if Decision.CALL in scenario.building.decisions else BASELINES


def is_baseline(entrant: object) -> bool:
    return isinstance(entrant, str) and entrant in (*BASELINES, *_FOR_BUTTONS)


def entrant_name(entrant: Entrant) -> str:
    if isinstance(entrant, str | os.PathLike):
        return os.fspath(entrant)
    return str(getattr(entrant, "__name__", type(entrant).__name__))


def stored_policy(entrant: Entrant, scenario: Scenario) -> Path | None:
    """The stored policy that an entrant stands for, if it is one."""
    if not isinstance(entrant, str | os.PathLike):
        return None
    text = os.fspath(entrant)
    if text in BASELINES or (text in _FOR_BUTTONS and Decision.CALL in scenario.building.decisions):
        return None
    path = policy_path(text, scenario)
    return path if path.is_file() and path.suffix != ".py" else None


def factory(entrant: Entrant, scenario: Scenario, seed: int, trust_code: bool = False) -> Factory:
    """Each call of the result gives a fresh controller. An instance is copied."""
    if isinstance(entrant, str | os.PathLike):
        return _from_text(os.fspath(entrant), scenario, seed, trust_code)
    if is_controller(entrant):
        install(scenario).check_control(control_of(entrant), entrant_name(entrant))
        return entrant if isinstance(entrant, type) else partial(copy.deepcopy, entrant)
    if not callable(entrant) or isinstance(entrant, type):
        methods = "pick(state, rider), nor drive(state, car)"
        raise InputError(f"{entrant_name(entrant)} has no method {methods}")
    return entrant


def _from_text(text: str, scenario: Scenario, seed: int, trust_code: bool) -> Factory:
    if text in _HEURISTICS:
        return _HEURISTICS[text]
    if text in _FOR_BUTTONS and Decision.CALL in scenario.building.decisions:
        if scenario.building.has_mixed_calls:
            raise InputError(f"{text} knows only buttons, and cannot go with destination_floors")
        return _FOR_BUTTONS[text]
    if text in _FOR_BUTTONS and not Path(text).exists():
        raise InputError(f"{text} works only with up and down buttons: add --calls buttons")
    if text == "random":
        return partial(heuristics.Random, seed)
    if text == "tuned-etd":
        return partial(copy.copy, tuned_etd(scenario))
    if text.rpartition(":")[0].endswith(".py"):
        code = gather(text)
        if code.folder not in sys.path:  # for neighbours that are compiled, or imported by name
            sys.path.append(code.folder)
        return factory(code.load_afresh(), scenario, seed)
    path = Path(text)
    if path.suffix == ".py":
        raise InputError(f"{text}: name the class too, as in {text}:MyController")
    if not (text in SHIPPED_NAMES or path.suffix or path.exists() or len(path.parts) > 1):
        raise InputError(f"no controller {text!r}; {suggest(text, _NAMES)}")
    policy, spec = find_policy(text, scenario, trust_code)
    install(scenario).check_control(control_for(spec.hparams), text)
    with located(text):
        make = policy_factory(spec, policy.weights)
    for difference in differences(policy, scenario):
        notify(f"{shown(path) if path.suffix else text} {difference}")
    return make


def policy_factory(spec: AgentSpec, weights: Weights) -> Factory:
    agent = chooser_for(spec)
    agent.set_weights(weights)
    return (
        partial(RLDriver, agent)
        if spec.hparams.drives
        else partial(RLAssigner, spec.hparams, agent)
    )
