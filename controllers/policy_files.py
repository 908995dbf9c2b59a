"""`policy.npz`: an agent's description and its weights, as plain arrays and JSON."""

from collections.abc import Collection
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from controllers.parts.seen_riders import Learned, Marks
from controllers.parts.spec import AgentSpec
from simulator.kernel.decision import Decision
from simulator.scenario import Scenario, as_dispatched
from simulator.scenario_files import parse_stored
from utils.errors import InputError, located
from utils.hyper_params import HyperParams
from utils.settings.schema import Between, build, validate
from utils.storage.archives import read_archive, write_archive
from utils.storage.files import StrPath

FORMAT_VERSION = 3  # it has every key. Formats 1 and 2 may lack any that has a default
PRETRAINED = Path(__file__).with_name("pretrained")
GENERAL, GENERAL_BUTTONS = PRETRAINED / "general.npz", PRETRAINED / "general-buttons.npz"

Weights = dict[str, NDArray[np.float32]]


def general_for(decisions: Collection[Decision]) -> Path:
    """`general` is a file for each kind of call. With mixed calls, that for panels does better."""
    return GENERAL_BUTTONS if set(decisions) == {Decision.CALL} else GENERAL


def policy_file(name: StrPath, decisions: Collection[Decision] = ()) -> Path:
    """A file or a run of the user's own comes before a shipped policy of the same name."""
    path = Path(name)
    is_own = path.is_file() or (path / "config.json").exists() or (path / "policy.npz").exists()
    if name == "general" and not is_own:
        return general_for(decisions)
    if name in ("pretrained", "pretrained-driver") and not is_own:
        raise InputError(
            f"{name} is another policy for each scenario: load general, or one of the files "
            f"in {PRETRAINED}"
        )
    return path / "policy.npz" if path.is_dir() else path


@dataclass(frozen=True)
class _AboutPolicy:
    """The JSON in a policy's file. The defaults here and in `HyperParams` upgrade an older format,
    with `_unnamed`."""

    format_version: int
    hparams: HyperParams
    scenario: dict[str, Any] | None = None
    agent: dict[str, Any] | None = None
    stored_seed: int | None = None
    learned: tuple[dict[str, Any], ...] = ()
    riders: Annotated[int | None, Between(0, 10**18)] = None

    def __post_init__(self) -> None:
        validate(self)


@dataclass(frozen=True)
class Policy:
    hparams: HyperParams
    weights: Weights
    scenario: dict[str, Any] | None = None  # what it was trained on, as `scenario_to_dict` gives
    parts: dict[str, Any] | None = None  # as `AgentSpec.parts_table` gives
    stored_seed: int | None = None  # the seed of the stored riders that it has learned from
    learned: Learned = ()  # the riders that it must not be tested on, with those of --init-from
    riders: int | None = None  # how many were simulated to make it, if that is known

    @property
    def spec(self) -> AgentSpec:
        return AgentSpec.of(self.hparams, self.parts or _unnamed(self)).calibrated_by(self.weights)

    def save(self, path: StrPath) -> None:
        spec = self.spec
        about = {
            "hparams": asdict(spec.hparams),
            "scenario": self.scenario,
            "agent": spec.parts_table(),
            "stored_seed": self.stored_seed,
            "learned": [asdict(marks) for marks in self.learned],
            "riders": self.riders,
        }
        write_archive(path, FORMAT_VERSION, about, self.weights)

    @classmethod
    def load(cls, path: StrPath) -> "Policy":
        """A policy's file, a run folder, or `general` for the shipped one of destination calls."""
        path = policy_file(path)
        with located(path):
            document, weights = read_archive(path, FORMAT_VERSION, "policy")
            with located("is not a policy, or has damaged settings"):
                about = build(_AboutPolicy, document)
                learned = tuple(build(Marks, table) for table in about.learned)
            if not all(w.dtype == np.float32 and np.isfinite(w).all() for w in weights.values()):
                raise InputError("has weights that are not finite 32-bit numbers")
            scenario = about.scenario or {}
            met = about.stored_seed, learned, about.riders
            return cls(about.hparams, weights, scenario, about.agent, *met)

    def differences(self, scenario: Scenario, tables: tuple[str, ...]) -> list[str]:
        """Which of these tables had other values when the policy was trained.

        They are compared after parsing, so a key that is left out equals one at its default.
        """
        if not self.scenario:
            return []
        try:
            trained_on = parse_stored(self.scenario)
        except InputError:  # a program may have stored its own notes there
            return list(tables)
        given: dict[str, Any] = vars(scenario) | {"cars": scenario.timed_cars}
        for parts in (trained_on, given):
            parts["cars"] = as_dispatched(parts["cars"], parts["objective"], parts["riders"])
        return [table for table in tables if trained_on[table] != given[table]]


def _unnamed(policy: Policy) -> dict[str, Any]:
    """The parts of a policy that names none, as in format 1 or from `Policy(hparams, weights)`.

    The settings tell all but which of the two flat networks it has.
    """
    return {"network": _flat_network_of(policy.weights)} if policy.hparams.nn_sizes else {}


def _flat_network_of(weights: Weights) -> str:
    return "duelling" if "known_weight" in weights else "flat"
