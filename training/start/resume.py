"""Opening an old run. Whatever state its folder is in, it is refused unchanged, or it goes on and
loses no more than the work since its last checkpoint.

Lines of `metrics.jsonl` from after the checkpoint describe that lost work, so they are written
again. Files that are not the run's own, such as another run's checkpoint, are left alone.
"""

import dataclasses
from contextlib import suppress
from typing import Any

from controllers.episodes import load_episodes
from controllers.parts.spec import AgentSpec, network_of
from controllers.policy_files import Policy
from evaluation.entrants.held_out import inherited_by_run
from simulator.mixes.mix import training_from_dict
from training.run_folder import RunFolder
from training.settings import PART_FLAGS, Cluster, Settings, Stop
from training.setup.agent_setup import given_parts
from training.setup.checks import check_machine
from training.setup.offline import unused_flag_error
from training.setup.run_setup import RunSetup
from training.storage.checkpoint_files import CheckpointFiles, Search
from training.storage.run_config import parse_config
from utils.code.copies import check_copies
from utils.errors import InputError, located
from utils.settings.flags import flag_values, with_flags
from utils.settings.schema import annotations, flag_name

# These say how long and where a run goes on. The rest made it what it is.
_MAY_CHANGE = {
    *annotations(Stop),
    *annotations(Cluster),
    *("resume", "run_dir", "checkpoint_every_s", "test_episodes", "baselines", "trust_code"),
}


def resumed_setup(folder: RunFolder, given: Settings) -> tuple[RunSetup, Cluster]:
    """The setup of an old run, and the cluster settings that it was made with.

    Those stay in its `config.json`, since any new ones hold only until the run stops again.
    """
    document = folder.config()
    with located(folder.config_path):
        header, stored = parse_config(document)
    trace = folder.trace() if header.trace else None
    settings = _with_changes(stored, given.given())
    with located(folder.config_path):
        with located("scenario"):
            scenario = training_from_dict(header.scenario, header.scenario_name, trace)
        agent = AgentSpec.of(stored.learner, header.agent)
    agent = _with_its_code(agent, given, folder)
    source = load_episodes(folder.episodes_path) if stored.collecting.offline else scenario
    # With no checkpoint, it starts from the first weights again.
    first = None if settings.init_from is None else Policy.load(folder.first_policy_path)
    inherited = inherited_by_run(first, folder.path, settings.init_from) if first else ()
    with located(folder.config_path):
        weights, riders = (first.weights, first.riders) if first else (None, 0)
        setup = RunSetup(settings, source, agent, weights, inherited, riders)
    setup.run_id, setup.schedule, setup.notices = header.run_id, header.schedule, header.notices
    check_machine(setup)
    return setup, stored.cluster


def check_saved_work(folder: RunFolder, setup: RunSetup) -> Search:
    """Find what the run goes on from. Nothing is changed yet."""
    search = CheckpointFiles(folder.path, setup.run_id).newest()
    if search.checkpoint is not None:
        shards, count = search.checkpoint.shards, setup.settings.collecting.replay_shards
        if len(shards) != count or not all(map(setup.replay_shape.can_restore, shards)):
            raise InputError(
                f"{folder.config_path}: its replay_megabytes, twins, shards or building do not fit "
                "the buffer in the run's checkpoint: put back the values that the run was made with"
            )
    elif search.damaged:
        raise InputError(f"{folder.path}: every checkpoint is damaged")
    elif search.foreign:
        raise InputError(f"{search.foreign[0]}: was not saved by this run under that name")
    elif folder.policy_path.exists() and not _failed_before_any_checkpoint(_summary(folder)):
        raise InputError(
            f"{folder.path}: has no checkpoint left, and starting again would overwrite its "
            "policy. Put a checkpoint back, or train in a new folder"
        )
    return search


def go_back(folder: RunFolder, search: Search) -> None:
    """Make the folder ready to go on from its checkpoint. Any later results are copied first."""
    folder.remove_partial_files()
    iteration = 0
    if search.checkpoint is not None:
        search.accept()
        iteration = search.checkpoint.about.iteration
    reached = _summary(folder).get("iterations")
    if isinstance(reached, int) and reached > iteration:
        folder.keep_results(f"superseded-{reached}")


def _with_its_code(agent: AgentSpec, given: Settings, folder: RunFolder) -> AgentSpec:
    """The agent with its own code loaded. The user may name a part again if it has not changed, and
    must do so if its source was not stored."""
    own = agent.own_code
    named: dict[str, Any] = {}  # the user has just given these, so they are trusted
    for part, code in given_parts(given).items():
        if isinstance(code, str):
            named[part] = code if code == getattr(agent, part) else None
        else:
            named[part] = own[part].vouched_for_by(code) if part in own else None
        if named[part] is None:
            raise InputError(
                f"--resume keeps the run's own code, so --{PART_FLAGS[part]} cannot change. "
                "To go on with other code, start a run with --init-from"
            )
    if "algorithm" in named and own.keys() >= {"algorithm", "network"}:
        network = own["network"].vouched_for_by(network_of(named["algorithm"]))
        if network is not None:
            named["network"] = network
    agent = dataclasses.replace(agent.trusted_if(given.trust_code), **named)
    check_copies(folder.path, own)
    with located(folder.path):
        for part in own:
            agent.load(part)
    return agent


def _with_changes(stored: Settings, given: dict[str, Any]) -> Settings:
    """The run's own settings, with those of the given flags that may change. Any other flag must
    have the value that it had."""
    own = flag_values(stored)
    changes = {name: value for name, value in given.items() if name in _MAY_CHANGE}
    if own["offline"] and given.get("stop_timesteps"):
        raise unused_flag_error("stop_timesteps")
    if given.get("listen") and own["listen"]:
        changes["listen"] = given["listen"]
    # What the run worked out for itself may be asked for again as it first was.
    worked_out = {"reward_scale": None, "reward_centre": None}
    if own["listen"]:
        worked_out["twins"] = given.get("twins")
    for name, value in given.items():
        is_kept = name not in changes and name not in PART_FLAGS.values()  # those are checked apart
        if is_kept and value not in (own[name], worked_out.get(name, own[name])):
            flag = flag_name(name)
            raise InputError(f"--resume keeps the run's own settings, so {flag} cannot change")
    if changes.keys() & annotations(Stop).keys():  # a new budget replaces the whole of the old one
        changes = flag_values(Stop()) | changes
    if changes.keys() & {"address", "local_mode"}:  # either one replaces the other
        changes = {"address": None, "local_mode": False} | changes
    return with_flags(dataclasses.replace(stored, run_dir=None), changes)


def _summary(folder: RunFolder) -> dict[str, Any]:
    with suppress(InputError):
        return folder.summary()
    return {}


def _failed_before_any_checkpoint(summary: dict[str, Any]) -> bool:
    failed = summary.get("stopped_by") in ("error", "interruption")
    return failed and "checkpoint" not in (summary.get("roles") or ())
