"""Opening a run: a new one in a folder that it claims, or an old one with its own settings."""

import dataclasses
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from simulator.mixes.mix import Mix, training_to_dict
from training.remote.server import Server
from training.run_folder import RunFolder, claim_folder, open_run
from training.settings import Cluster, Settings
from training.setup.checks import check_machine, refuse_unused
from training.setup.run_setup import RunSetup
from training.start.resume import check_saved_work, go_back, resumed_setup
from training.storage.run_config import Header, config_document
from utils.code.copies import write_copies
from utils.machine.version import version
from utils.messages.notices import collected

Opened = tuple[RunSetup, RunFolder, Server | None]


def open_folder(settings: Settings) -> AbstractContextManager[Opened]:
    """Open a new run or an old one. Bad settings are refused before a folder is made or changed."""
    if settings.resume is not None:
        return _open_old(open_run(settings.resume), settings)
    setup = RunSetup.new(settings)
    check_machine(setup)
    refuse_unused(settings.chosen(), [setup])
    return open_new(setup)


@contextmanager
def open_new(setup: RunSetup) -> Iterator[Opened]:
    with _server(setup) as server:
        folder = RunFolder(claim_folder(setup.settings.run_dir, setup.whole.name, "metrics.jsonl"))
        with folder.locked():
            if setup.whole.trace:  # so that the run does not depend on the user's file
                folder.write_trace(setup.whole.trace)
            if setup.offline:
                setup.offline.stored.save(folder.episodes_path)
            if setup.first_weights is not None:
                first = setup.policy(setup.first_weights, setup.inherited_riders)
                # It has met none of this run's riders.
                first = dataclasses.replace(first, stored_seed=None, learned=setup.inherited)
                first.save(folder.first_policy_path)
            write_copies(folder.path, setup.agent.own_code)
            # Calibrating may compile the kernel. A run that is stopped meanwhile can be resumed.
            _write_config(folder, setup, setup.settings.cluster, version())
            setup = setup.calibrated()
            _write_config(folder, setup, setup.settings.cluster, version())
            yield setup, folder, server


@contextmanager
def _open_old(folder: RunFolder, given: Settings) -> Iterator[Opened]:
    with folder.locked(), collected() as notices:
        setup, own_cluster = resumed_setup(folder, given)
        search = check_saved_work(folder, setup)
        with _server(setup) as server:
            go_back(folder, search)
            del search  # it holds a whole replay buffer
            setup = setup.calibrated()
            setup.add_notices(notices)
            _write_config(folder, setup, own_cluster, folder.config().get("hoistway_version"))
            yield setup, folder, server


def _server(setup: RunSetup) -> AbstractContextManager[Server | None]:
    listen = setup.settings.collecting.listen
    if listen is None or isinstance(setup.training, Mix):  # a run never has both
        return nullcontext()
    return Server(listen, setup.training)


def _write_config(
    folder: RunFolder, setup: RunSetup, cluster: Cluster, first_version: str | None
) -> None:
    header = Header(
        scenario_name=setup.whole.name,
        scenario=training_to_dict(setup.whole),
        trace=setup.whole.trace.name if setup.whole.trace else None,
        schedule=setup.schedule,
        agent=setup.agent.parts_table(),
        run_id=setup.run_id,
        hoistway_version=first_version,
        notices=tuple(setup.notices),
    )
    settings = dataclasses.replace(setup.settings, learner=setup.hparams, cluster=cluster)
    folder.write_config(config_document(header, settings))
