"""Opening a run: a new one in a folder that it claims, or an old one with its own settings."""

import dataclasses
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from simulator.mixes.mix import Mix
from training.planning.plan import Plan
from training.planning.unused import refuse_unused
from training.remote.server import Server
from training.run_folder import RunFolder, claim_folder, open_run
from training.settings import Cluster, Settings
from training.start.resume import check_saved_work, go_back, resumed_plan
from training.storage.run_config import config_document
from utils.code.copies import write_copies
from utils.machine.version import version
from utils.messages.notices import collected

Opened = tuple[Plan, RunFolder, Server | None]


@contextmanager
def open_folder(settings: Settings) -> Iterator[Opened]:
    """Open a new run or an old one. Bad settings are refused before a folder is made or changed."""
    if settings.resume is None:
        plan = Plan.new(settings)
        plan.check_machine()
        refuse_unused(settings.chosen(), [plan])
        opening = open_new(plan)
    else:
        opening = _open_old(open_run(settings.resume), settings)
    with opening as opened:
        yield opened


@contextmanager
def open_new(plan: Plan) -> Iterator[Opened]:
    with _server(plan) as server:
        folder = RunFolder(claim_folder(plan.settings.run_dir, plan.whole.name, "metrics.jsonl"))
        with folder.locked():
            if plan.whole.trace:  # so that the run does not depend on the user's file
                folder.write_trace(plan.whole.trace)
            if plan.offline:
                plan.offline.stored.save(folder.episodes_path)
            if plan.first_weights is not None:
                plan.first_policy().save(folder.first_policy_path)
            write_copies(folder.path, plan.agent.own_code)
            # Calibrating may compile the kernel. A run that is stopped meanwhile can be resumed.
            folder.write_config(_config(plan, plan.settings.cluster))
            plan = plan.calibrated()
            folder.write_config(_config(plan, plan.settings.cluster))
            yield plan, folder, server


@contextmanager
def _open_old(folder: RunFolder, given: Settings) -> Iterator[Opened]:
    with folder.locked(), collected() as notices:
        plan, own_cluster = resumed_plan(folder, given)
        search = check_saved_work(folder, plan)
        with _server(plan) as server:
            go_back(folder, search)
            del search  # it holds a whole replay buffer
            plan = plan.calibrated().with_notices(notices)
            stored = folder.config()
            kept = {key: stored.get(key) for key in ("hoistway_version", "scenario")}
            folder.write_config(_config(plan, own_cluster) | kept)
            yield plan, folder, server


def _server(plan: Plan) -> AbstractContextManager[Server | None]:
    listen = plan.settings.collecting.listen
    if listen is None or isinstance(plan.training, Mix):  # a plan never has both
        return nullcontext()
    return Server(listen, plan.training)


def _config(plan: Plan, cluster: Cluster) -> dict[str, Any]:
    settings = dataclasses.replace(plan.settings, cluster=cluster)
    config = config_document(
        settings, plan.whole, plan.schedule, plan.run_id, plan.agent, version()
    )
    return config | ({"notices": plan.notices} if plan.notices else {})
