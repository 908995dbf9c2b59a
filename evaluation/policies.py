"""Stored policies, by the names that users give them."""

import warnings
from pathlib import Path

from controllers import heuristics
from controllers.policy_files import Policy
from controllers.spec import AgentSpec
from simulator.scenario import Scenario
from utils.code.copies import check_copies
from utils.errors import InputError, InputWarning, located

PRETRAINED = Path(heuristics.__file__).with_name("pretrained")


def find_policy(text: str, scenario: Scenario, trust_code: bool) -> tuple[Policy, AgentSpec]:
    """`pretrained`, a policy's file or a run folder, if it fits the building."""
    if text == "pretrained":
        policy = _pretrained(scenario)
    else:
        path = Path(text, "policy.npz") if Path(text).is_dir() else Path(text)
        policy = Policy.load(path)
    with located(text):
        spec = policy.spec.trusted() if trust_code else policy.spec
        spec.hparams.check_fit(scenario.building.floors, scenario.num_cars)
        if spec.own_code and (path.with_name("config.json").exists()):
            check_copies(path.parent, spec.own_code)
    return policy, spec


def warn_of_differences(name: str, policy: Policy, scenario: Scenario) -> None:
    if changed := policy.differences(scenario, ("building", "cars", "objective")):
        message = f"{name} was trained with other values in [{'], ['.join(changed)}]"
        warnings.warn(message, InputWarning, stacklevel=2)


def _pretrained(scenario: Scenario) -> Policy:
    paths = sorted(PRETRAINED.glob("*.npz"))
    for policy in map(Policy.load, paths):
        if not policy.differences(scenario, ("building", "cars", "objective", "traffic")):
            return policy
    raise InputError(
        f"no pretrained policy fits scenario {scenario.name!r}; there is one for each of "
        f"{', '.join(path.stem for path in paths)}. Train your own with learn.py"
    )
