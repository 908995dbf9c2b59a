"""A run under way: its parts, and how they are saved and brought back together."""

import shlex
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from training.cluster.backends import ActorError, fetch
from training.loop.checkpoints import Checkpoint, Checkpoints
from training.loop.feeds import Feed
from training.loop.workers import Team, start_team
from training.metrics.counters import Monitor
from training.metrics.writer import Log
from training.plan import Job
from training.remote.inbox import Inbox
from training.remote.server import Server
from training.roles.messages import Snapshot
from training.run_folder import RunFolder
from utils.console import console, progress_bar
from utils.interrupts import Interrupts, interrupt


@dataclass
class Run:
    job: Job
    team: Team
    log: Log
    checkpoints: Checkpoints
    inbox: Inbox | None  # of episodes from outside simulators
    _interrupts: Interrupts
    _checkpoint: Checkpoint | None  # to restore from

    @property
    def interrupted(self) -> bool:
        return self._interrupts.received is not None

    def must_stop(self, feed: Feed) -> bool:
        # Outside simulators may leave with the budget reached, but the next iteration not.
        return self.interrupted or self.log.must_stop(feed.receipt.timesteps if self.inbox else 0)

    def broadcast(self, snapshot: Snapshot) -> None:
        self.team.broadcast(snapshot)
        if self.inbox:
            self.inbox.snapshot = snapshot

    def save(self, feed: Feed) -> None:
        feed.settle()
        clients = self.inbox.taken if self.inbox else {}
        self.checkpoints.save(self.team, {"log": self.log.state(), "clients": dict(clients)})

    def restore(self) -> None:
        """Bring new actors to the checkpoint, or leave them at the start if there is none."""
        team, checkpoint = self.team, self._checkpoint
        team.wait_for(team.core)
        if checkpoint:
            fetch(team.trainer.actor.restore.remote(checkpoint.part("trainer")))
            fetch(team.replay.actor.restore.remote(checkpoint.part("replay")))
        about, self._checkpoint = checkpoint.about if checkpoint else {}, None
        team.requests = about.get("requests", 0)
        if self.inbox:
            self.inbox.remember(about.get("clients", {}))
        self.broadcast(fetch(team.trainer.actor.snapshot.remote()))
        self.log.begin(team.snapshot, about.get("log"))

    def recover(self, error: ActorError) -> None:
        if self._interrupts.received is not None:  # the signal has ended Ray's processes too
            interrupt(self._interrupts.received)
        self.team.restart_core(error)
        self._checkpoint = self.checkpoints.latest()
        self.team.monitor.say(
            f"going back to {'the last checkpoint' if self._checkpoint else 'the start'}"
        )


@contextmanager
def start_run(job: Job, folder: RunFolder, server: Server | None) -> Iterator[Run]:
    checkpoints, screen = Checkpoints(folder, job), console()
    checkpoint, monitor = checkpoints.latest(), Monitor(screen.print)
    title = f"{'Resuming' if checkpoint else 'Training'} on {job.training.name}, in {folder.path}"
    with (
        progress_bar(screen, title) as show,
        Log(folder, job, monitor, show) as log,
        closing(checkpoints),  # after the team, so that it never waits for a stuck actor
        start_team(job, monitor) as team,
        Interrupts() as interrupts,
    ):
        inbox = server.serve(job.hparams, monitor.say) if server else None
        run = Run(job, team, log, checkpoints, inbox, interrupts, checkpoint)
        del checkpoint  # it holds a whole replay buffer
        try:
            yield run
            if run.interrupted:
                screen.print(f"Saved. To carry on: --resume {shlex.quote(str(folder.path))}")
        finally:
            if server:
                server.close()
