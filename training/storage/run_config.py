"""The schema of `config.json`: a run's settings, with its scenario and its agent."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from controllers.parts.spec import AgentSpec
from simulator.mixes.mix import Mix, training_to_dict
from simulator.scenario import Scenario
from training.settings import Settings, Stop
from utils.errors import InputError
from utils.settings.schema import annotations, build, to_table, validate

_STOP_KEYS = "stop_iters stop_timesteps stop_seconds stop_reward as_test"
_FORMAT_1_KEYS = {
    "building": "scenario trace columns date_order demand warmup",
    "stop": _STOP_KEYS,
    "collecting": "simulators evolvers asynchronous inference aggregators listen",
    "cluster": """local_mode address placement trainer_resources simulator_resources
        replay_resources aggregator_resources evaluator_resources placement_timeout_s""",
}
_TOP_KEYS = "run_dir resume checkpoint_every_s eval_every_iterations eval_episodes test_episodes"


@dataclass(frozen=True)
class Header:
    """The keys of `config.json` that are not settings."""

    scenario_name: str
    scenario: dict[str, Any]
    trace: str | None  # its name; the riders are in `trace.npz`
    schedule: Stop  # the run's first budget
    run_id: str | None = None  # tells this run's checkpoints from another's
    agent: dict[str, Any] | None = None
    hoistway_version: str | None = None  # that began the run
    notices: tuple[str, ...] = ()  # that were given while it was set up

    def __post_init__(self) -> None:
        validate(self)


def config_document(
    settings: Settings,
    scenario: Scenario | Mix,
    schedule: Stop,
    run_id: str | None,
    agent: AgentSpec,
    version: str | None,
) -> dict[str, Any]:
    document = {
        "format_version": 2 if _needs_format_2(settings, scenario) else agent.format_version,
        "hoistway_version": version,
        "scenario_name": scenario.name,
        "scenario": training_to_dict(scenario),
        "trace": scenario.trace and scenario.trace.name,
        "schedule": to_table(schedule, _STOP_KEYS),
        "run_id": run_id,
        "agent": agent.parts_table(),
        "init_from": settings.init_from,
        "learner": agent.hparams.to_table(),
    }
    sources = [each.scenario for each in settings.building.each()]
    named = tuple(each.name if isinstance(each, Scenario) else str(each) for each in sources)
    building = dataclasses.replace(settings.building, scenario=named)
    for group, keys in _FORMAT_1_KEYS.items():
        flags = building if group == "building" else getattr(settings, group)
        document[group] = to_table(flags, keys)
    return document | {key: getattr(settings, key) for key in _TOP_KEYS.split()}


def _needs_format_2(settings: Settings, scenario: Scenario | Mix) -> bool:
    """Whether the run, apart from its agent, uses something that format 1 cannot describe."""
    return bool(
        settings.init_from
        or settings.collecting.offline
        or settings.collecting.replay_shards > 1
        or settings.cluster.learners > 1
        or Mix.of(scenario).has_buttons
    )


def parse_config(document: dict[str, Any]) -> tuple[Header, Settings]:
    """Check and read `config.json`. Other keys at its top, such as a user's notes, are ignored."""
    settings_keys = ["learner", *_FORMAT_1_KEYS, *_TOP_KEYS.split()]
    for key in settings_keys:
        if key not in document:
            raise InputError(f"the key {key!r} is missing")
    header = build(Header, {key: document[key] for key in annotations(Header) if key in document})
    table = {key: document.get(key) for key in [*settings_keys, "init_from"]}
    return header, build(Settings, table)
