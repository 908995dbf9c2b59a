"""Opening a run: a new one in a folder that it claims, or an old one with its own settings."""

import dataclasses
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, get_type_hints

from simulator.scenario import Scenario
from simulator.scenario_files import scenario_from_dict
from training.plan import Job
from training.remote.server import Server
from training.run_folder import RunFolder, claim_folder
from training.settings import Cluster, Settings, Stop
from utils.errors import InputError, located

# These say how long and where a run goes on. The rest made it what it is.
_MAY_CHANGE = ("stop", "cluster", "resume", "checkpoint_every_s")


@contextmanager
def open_job(
    settings: Settings, scenario: Scenario | None = None
) -> Iterator[tuple[Job, RunFolder, Server | None]]:
    """All that can be refused is refused before a folder is made or changed."""
    with ExitStack() as stack:
        if settings.resume is None:
            job, cluster = Job.prepare(settings, scenario), settings.cluster
        else:
            folder = RunFolder(Path(settings.resume))
            config = folder.config()
            stack.enter_context(folder.locked())
            job, cluster = _resumed(folder, config, settings)
        listen = job.settings.collecting.listen
        server = None if listen is None else stack.enter_context(Server(listen, job.training))
        if settings.resume is None:
            folder = RunFolder(claim_folder(settings.run_dir, job.whole.name, "metrics.jsonl"))
            stack.enter_context(folder.locked())
            folder.write_config(job)
        job = job.calibrated()
        kept = dataclasses.replace(job.settings, cluster=cluster)
        folder.write_config(dataclasses.replace(job, settings=kept))
        yield job, folder, server


def _resumed(folder: RunFolder, config: dict[str, Any], given: Settings) -> tuple[Job, Cluster]:
    """Also gives the run's own cluster settings, since new ones hold for this once only."""
    with located(folder.path / "config.json"):
        try:
            stored, schedule = _rebuilt(Settings, config), Stop(**config["schedule"])
            trace = folder.trace() if config["trace"] else None
            scenario = scenario_from_dict(config["scenario"], config["scenario_name"], trace)
        except (KeyError, TypeError) as error:
            raise InputError(f"is damaged: {error!r}") from None
    listen = given.collecting.listen
    if listen and stored.collecting.listen:
        collecting = dataclasses.replace(stored.collecting, listen=listen)
        stored = dataclasses.replace(stored, collecting=collecting)
    usual, own = _flags(Settings()), _flags(stored)
    for flag, value in _flags(given).items():
        if value not in (usual[flag], own[flag]):
            raise InputError(f"--resume keeps the run's own settings, so --{flag} cannot change")
    cluster = _changes(given.cluster)
    if cluster.keys() & {"address", "local_mode"}:  # either one replaces the other
        cluster = {"address": None, "local_mode": False} | cluster
    changes = {name: value for name, value in _changes(given).items() if name in _MAY_CHANGE}
    changes["cluster"] = dataclasses.replace(stored.cluster, **cluster)
    job = Job.prepare(dataclasses.replace(stored, run_dir=None, **changes), scenario, schedule)
    return job, stored.cluster


def _changes(settings: Any) -> dict[str, Any]:
    """The fields that do not have their default."""
    usual = vars(type(settings)())
    return {name: value for name, value in vars(settings).items() if value != usual[name]}


def _rebuilt(kind: Any, values: dict[str, Any]) -> Any:
    kinds = get_type_hints(kind)
    return kind(
        **{
            name: _rebuilt(kinds[name], value) if dataclasses.is_dataclass(kinds[name]) else value
            for name, value in values.items()
            if name in kinds
        }
    )


def _flags(settings: Any) -> dict[str, Any]:
    flags: dict[str, Any] = {}
    for name, value in vars(settings).items():
        if name not in _MAY_CHANGE:
            nested = dataclasses.is_dataclass(value)
            flags |= _flags(value) if nested else {name.replace("_", "-"): value}
    return flags
