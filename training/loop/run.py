"""A run under way: its parts, and how they are saved and brought back together."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from training.cluster.backends import WorkerError, open_backend
from training.cluster.supervisor import Call, Supervisor
from training.loop.checkpoints import Checkpoints, Policies
from training.loop.collector import Collector, Sampled
from training.loop.evaluations import Evaluations, Scored
from training.loop.feeds import make_feed
from training.loop.progress import Progress
from training.loop.workers import Workers
from training.metrics.writer import MetricsWriter
from training.remote.inbox import Inbox
from training.remote.server import Server
from training.roles.messages import AnyScore, Report, Snapshot, Update
from training.run_folder import RunFolder
from training.setup.run_setup import RunSetup
from training.storage.checkpoint_files import About, SavedLog
from utils.errors import located
from utils.messages.notices import collected
from utils.terminal.console import console, progress_bar
from utils.terminal.interrupts import Interrupts, interrupt

_START_S = 120  # for a lost node to be noticed and replaced, beyond --placement-timeout-s
_START = About(
    SavedLog([{"iteration": 0, "elapsed_s": 0.0, "timesteps": 0}], None, None, {}), {}, 0, riders=0
)


class Run:
    """`restore` must come first: it makes the parts that go on from a checkpoint."""

    def __init__(
        self, folder: RunFolder, workers: Workers, metrics: MetricsWriter, inbox: Inbox | None
    ) -> None:
        self.setup, self.workers, self.supervisor = workers.setup, workers, workers.supervisor
        self._folder, self.metrics, self._inbox = folder, metrics, inbox
        self.checkpoints, self.interrupts = Checkpoints(folder.path, workers), Interrupts()
        self.on_score: Callable[[AnyScore], None] = lambda score: None
        self._has_begun = self._is_counted = False

    @property
    def interrupted(self) -> bool:
        return self.interrupts.received is not None

    def restore(self) -> None:
        """Bring new workers to the last checkpoint, or leave them at the start if there is none."""
        setup, workers, supervisor = self.setup, self.workers, self.supervisor
        checkpoint = self.checkpoints.latest(warn=self._has_begun)
        if self._has_begun:
            self.metrics.say(f"going back to the {'last checkpoint' if checkpoint else 'start'}")
        supervisor.wait_until_up(supervisor.essential)
        workers.join_learners()
        about = checkpoint.about if checkpoint else _START
        if checkpoint:
            with located(f"{self._folder.config_path} does not fit the run's checkpoint"):
                supervisor.ask_all(workers.learners, "restore", checkpoint.trainer)
            for shard, state in zip(workers.shards, checkpoint.shards, strict=True):
                supervisor.ask(shard, "restore", state)
        if not self._has_begun:
            self.metrics.use_devices(supervisor.ask_all(workers.learners, "device"))
        if self._inbox:
            self._inbox.remember(about.clients)
        self.broadcast(supervisor.ask(workers.trainer, "snapshot"))

        log, iterations = about.log, setup.hparams.training_iterations
        budget = None if setup.riders_left is None else self._budget_used
        self.progress = Progress(
            setup.settings.stop, setup.schedule, iterations, log, budget_used=budget
        )
        self._best: Snapshot | None = None  # if it is newer than the checkpoint
        self.metrics.begin(log.unwritten, log.roles)
        self._has_begun = True
        self.collector, self._is_counted = (
            Collector(workers, about.requests, about.riders or 0),
            about.riders is not None,
        )
        self.feed = make_feed(workers, self.collector, self._inbox)
        every, scored = setup.settings.eval_every_iterations, (log.score or {}).get("version")
        self.evaluations = Evaluations(workers, every, scored)

    def recover(self, error: WorkerError) -> None:
        if self.interrupts.received is not None:  # the signal has ended Ray's processes too
            interrupt(self.interrupts.received)
        self.supervisor.restart_essential(error)

    def must_stop(self) -> bool:
        if self._inbox and self._inbox.error:
            raise self._inbox.error
        # Outside simulators may leave with the budget reached, but the next iteration not.
        stored_now = self.collector.buffer.timesteps if self._inbox else 0
        return self.interrupted or self.progress.must_stop(stored_now)

    def start_update(self, batches: Sampled) -> list[Call]:
        share, learners = self.progress.begin_iteration(), self.workers.learners
        return [
            self.supervisor.call(learner, "train", share, *parts)
            for learner, parts in zip(learners, batches.parts, strict=True)
        ]

    def finish_update(self, batches: Sampled, training: list[Call]) -> Update:
        supervisor, counters = self.supervisor, self.metrics.counters
        for call in batches.calls:
            counters.worked("replay", supervisor.result(call))
        update: Update = supervisor.results(training)[0]
        counters.worked("trainer", Report(update.busy_s))
        return update

    def broadcast(self, snapshot: Snapshot) -> None:
        self.workers.broadcast(snapshot)
        if self._inbox:
            self._inbox.snapshot = snapshot

    def record_update(self, update: Update) -> None:
        progress, buffer = self.progress, self.collector.buffer
        progress.end_iteration(buffer.timesteps)
        samples = progress.iteration * self.setup.samples_per_iteration
        self.metrics.trained(
            update, buffer, self.collector.riders, progress.elapsed_s, samples, progress.share_done
        )

    def record_scores(self, scores: Scored) -> None:
        for score, snapshot in scores:
            if self.progress.scored(score):
                self._best = snapshot
            self.metrics.scored(score)
            self.on_score(score)
        self.metrics.write_lines(self.evaluations.awaited)

    def save(self) -> None:
        self.feed.settle()
        unwritten, roles = self.metrics.state()
        progress = self.progress
        log = SavedLog(unwritten, progress.score, progress.best_reward, roles, progress.best_score)
        clients = dict(self._inbox.taken) if self._inbox else {}
        riders = self.collector.riders if self._is_counted else None
        about = About(log, clients, self.collector.requests, self.setup.run_id, riders)
        self.checkpoints.save(about, self._policies())

    def close(self, error: BaseException | None, notices: list[str]) -> None:
        """Leave the last good policy and a summary, however the run has ended."""
        if not self._has_begun:
            return
        if error is not None:
            self.progress.stopped_by = "error" if isinstance(error, Exception) else "interruption"
        # If the disk is full these writes fail too, and must not hide the first error.
        try:
            for path, policy in self._policies().items():
                policy.save(path)
            self.metrics.finish(self.progress.summary(), [*self.setup.notices, *notices])
        except OSError:
            if error is None:
                raise

    def _policies(self) -> Policies:
        folder = self._folder
        snapshots = {folder.policy_path: self.workers.snapshot, folder.best_policy_path: self._best}
        return {
            path: self.setup.policy(each.policy, self._riders(path == folder.best_policy_path))
            for path, each in snapshots.items()
            if each
        }

    def _riders(self, is_best: bool) -> int | None:
        """All that are behind a policy. Those of evaluations are, if they have chosen it."""
        settings, before = self.setup.settings, self.setup.riders_before
        if before is None or not self._is_counted:
            return None
        is_chosen = (is_best or settings.stop.stop_reward is not None) and not self.setup.offline
        evaluations = self.metrics.counters.roles.get("evaluator", {}).get("batches_out", 0)
        chosen_by = is_chosen * evaluations * settings.eval_episodes * settings.eval_riders
        return int(before + self.collector.riders + chosen_by)

    def _budget_used(self) -> float:
        """With the rounds that will still come in if the run stops now."""
        collector, setup = self.collector, self.setup
        per_round = collector.riders / max(1, collector.requests)
        return (collector.riders + setup.rounds_to_spare * per_round) / (setup.riders_left or 1)


@contextmanager
def start_run(
    setup: RunSetup, folder: RunFolder, server: Server | None, in_trial: bool = False
) -> Iterator[Run]:
    """`in_trial` says that Tune runs it, as a trial of a grid search."""
    screen, settings = console(), setup.settings
    title = f"{'Resuming' if settings.resume else 'Training'} on {setup.training.name}"
    with collected() as notices, ExitStack() as files:
        show = files.enter_context(progress_bar(screen, f"{title}, in {folder.path}"))
        metrics = MetricsWriter(folder, screen.print, show)
        # The workers end before the files are closed, so that nothing waits for a stuck one.
        with ExitStack() as processes:
            backend = processes.enter_context(
                open_backend(settings, setup.bytes_in_flight, in_trial)
            )
            patience_s = settings.cluster.placement_timeout_s + _START_S
            supervisor = Supervisor(backend, patience_s, metrics.counters, metrics.say)
            after_workers = processes.enter_context(ExitStack())
            processes.callback(supervisor.stop)
            workers = Workers(setup, supervisor)
            supervisor.wait_until_up(supervisor.workers)
            inbox = server.serve(setup.agent, metrics.say) if server else None
            run = Run(folder, workers, metrics, inbox)
            files.push(lambda _, error, __: run.close(error, notices))
            files.callback(run.checkpoints.close)
            after_workers.callback(run.checkpoints.leave_ray)
            processes.enter_context(run.interrupts)
            if server:
                processes.callback(server.close)
            yield run
            if run.interrupted:
                trust = " --trust-code" if setup.agent.own_code else ""
                screen.print(f"Saved. To carry on: --resume {shlex.quote(str(folder.path))}{trust}")
