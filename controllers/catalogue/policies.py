"""Stored policies, by the names that users give them."""

from functools import cache
from pathlib import Path

from controllers.parts.spec import AgentSpec
from controllers.policy_files import (
    GENERAL,
    GENERAL_BUTTONS,
    PRETRAINED,
    Policy,
    general_for,
    policy_file,
)
from simulator.kernel.decision import Decision
from simulator.mixes.mix import Mix, training_from_dict
from simulator.scenario import Scenario
from utils import SOURCE_ROOT
from utils.code.copies import check_copies
from utils.errors import InputError, located

SHIPPED_NAMES = ("pretrained", "general", "pretrained-driver")
_SIZES = {"floors": "floors", "cars": "cars", "capacity": "riders per car", "speed_m_s": "m/s"}
_CALLS = {False: "destination calls, not buttons", True: "buttons, not destination calls"}
_FAR_BELOW, _FAR_ABOVE = 0.5, 1.5  # times the least and the most that a policy has met


def find_policy(text: str, scenario: Scenario | Mix, trust_code: bool) -> tuple[Policy, AgentSpec]:
    """Load a shipped policy, a policy's file or a run folder, and check that it fits the building.
    For a mix, it must be a policy for any building."""
    path = policy_path(text, scenario)
    policy = Policy.load(path)
    with located(text):
        spec = policy.spec.trusted_if(trust_code)
        if isinstance(scenario, Scenario):
            spec.hparams.check_fit(scenario.building.floors, scenario.num_cars)
        elif not spec.hparams.any_building:
            raise InputError("is a policy for one building, and this run needs one for any")
        if spec.own_code and (path.with_name("config.json").exists()):
            check_copies(path.parent, spec.own_code)
    return policy, spec


def policy_path(text: str, scenario: Scenario | Mix) -> Path:
    decisions = Mix.of(scenario).decisions
    if text == "pretrained":
        return _specialist(scenario, "assign") or general_for(decisions)
    if text != "pretrained-driver":
        return policy_file(text, decisions)
    if (path := _specialist(scenario, "drive")) is None:
        names = [path.stem.removesuffix("-driver") for path in PRETRAINED.glob("*-driver.npz")]
        raise InputError(
            f"pretrained-driver is shipped only for {', '.join(sorted(names))}, unchanged and with "
            "--calls buttons. learn.py --control drive trains one for any other scenario"
        )
    return path


def shown(path: Path) -> str:
    """A shipped file is named by its place in Hoistway, which is the same on every machine."""
    return str(path.relative_to(SOURCE_ROOT) if path.parent == PRETRAINED else path)


def differences(policy: Policy, scenario: Scenario) -> list[str]:
    """How the scenario lies outside what the policy was trained on."""
    if policy.hparams.any_building and "mix" in (policy.scenario or {}):
        return _outside(Mix.of(training_from_dict(policy.scenario or {})), scenario)
    changed = policy.differences(scenario, ("building", "cars", "objective", "behaviour", "riders"))
    if not changed:
        return []
    tables = ", ".join(f"[{table}]" for table in changed)
    return [f"was trained with other values in {tables}"]


def _outside(mix: Mix, scenario: Scenario) -> list[str]:
    remarks = []
    if mix.decisions.isdisjoint(scenario.building.decisions):
        remarks.append(f"was trained with {_CALLS[Decision.CALL in mix.decisions]}")
    if all(part.objective != scenario.objective for part in mix.parts):
        remarks.append("was trained for another [objective] than this one")
    for size, unit in _SIZES.items():
        low, high = mix.span(size)
        least, most = _sizes(scenario, size)
        if least < _FAR_BELOW * low or most > _FAR_ABOVE * high:
            value = most if most > high else least
            remarks.append(f"was trained on {low:g} to {high:g} {unit}, far from these {value:g}")
    return remarks


def _sizes(scenario: Scenario, size: str) -> tuple[float, float]:
    """The least and the most. In a tower, a policy for any building meets one bank at a time."""
    if not (scenario.has_routes and size in ("cars", "floors")):
        return Mix.of(scenario).span(size)
    most = max(len(getattr(bank, size)) for bank in scenario.banks)
    return most, most


def _specialist(scenario: Scenario | Mix, control: str) -> Path | None:
    tables = ("building", "cars", "objective", "traffic", "behaviour", "riders")
    if isinstance(scenario, Mix):
        return None
    for path, policy in _specialists().items():
        if policy.hparams.control == control and not policy.differences(scenario, tables):
            return path
    return None


@cache
def _specialists() -> dict[Path, Policy]:
    """A study looks for the specialist of each of its designs."""
    paths = sorted(PRETRAINED.glob("*.npz"))
    return {path: Policy.load(path) for path in paths if path not in (GENERAL, GENERAL_BUTTONS)}
