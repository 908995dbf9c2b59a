"""The schema of `config.json`: a run's settings, with its scenario and its agent."""

from dataclasses import asdict, dataclass
from typing import Any

from simulator.scenario import Scenario
from training.settings import PART_FLAGS, Settings, Stop
from utils.errors import InputError
from utils.settings.flags import with_flags
from utils.settings.schema import annotations, build, validate

# The agent holds the user's own parts, and trust is given anew for each command.
_UNSTORED = (*PART_FLAGS.values(), "trust_code", "flags_given")
_STORED = [name for name in annotations(Settings) if name not in _UNSTORED]


@dataclass(frozen=True)
class Header:
    """The keys of `config.json` that are not settings."""

    scenario_name: str
    scenario: dict[str, Any]
    trace: str | None  # its name; the riders are in `trace.npz`
    schedule: Stop  # the run's first budget
    agent: dict[str, Any]
    run_id: str | None = None  # tells this run's checkpoints from another's
    hoistway_version: str | None = None  # that began the run
    notices: tuple[str, ...] = ()  # that were given while it was set up

    def __post_init__(self) -> None:
        validate(self)


def config_document(header: Header, settings: Settings) -> dict[str, Any]:
    sources = [each.scenario for each in settings.building.each()]
    named = tuple(each.name if isinstance(each, Scenario) else str(each) for each in sources)
    settings = with_flags(settings, {"scenario": named})
    values = asdict(settings)
    return asdict(header) | {key: values[key] for key in _STORED}


def parse_config(document: dict[str, Any]) -> tuple[Header, Settings]:
    """Check and read `config.json`. Other keys at its top, such as a user's notes, are ignored."""
    document = _upgraded(document)
    for key in _STORED:
        if key not in document:
            raise InputError(f"the key {key!r} is missing")
    header = build(Header, {key: document[key] for key in annotations(Header) if key in document})
    return header, build(Settings, {key: document[key] for key in _STORED})


def _upgraded(document: dict[str, Any]) -> dict[str, Any]:
    """With the keys that its format may lack. Within a table, such a key takes its default."""
    if document["format_version"] < 2:  # its flat network has no duelling head
        learner = document.get("learner")
        is_flat = isinstance(learner, dict) and learner.get("nn_sizes") is not None
        document = {"agent": {"network": "flat" if is_flat else "default"}} | document
    if document["format_version"] < 3:
        document = {"init_from": None, "eval_riders": 1000, "baselines": ()} | document
    return document
