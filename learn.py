"""Train an elevator dispatcher: collect, store, update, broadcast, evaluate, save."""

import math
import sys
from collections.abc import Sequence

from evaluation.comparison import compare, named
from evaluation.entrants import BASELINES
from evaluation.tables import comparison_table
from training.cluster.backends import ActorError, fetch
from training.loop.evaluations import Evaluations
from training.loop.feeds import make_feed
from training.loop.run import Run, start_run
from training.opening import open_job
from training.run_folder import RunFolder
from training.settings import Settings
from utils.command_line import run_command
from utils.console import console
from utils.errors import RunError


def learn(settings: Settings) -> RunFolder:
    """Train, race the result against the baselines, and return the folder that holds it all."""
    with open_job(settings) as (job, folder, server):
        with start_run(job, folder, server) as run:
            train(run)
        result = compare(
            {"learned": folder.policy_path, **named(BASELINES)},
            job.test,
            episodes=job.settings.test_episodes,
            warmup_s=job.settings.building.warmup,
        )
        folder.write_summary(folder.summary() | {"test": result.to_dict()})
    console().print(comparison_table(result), f"The policy is {folder.policy_path}")
    return folder


def train(run: Run) -> None:
    """Iterate to the end. If the trainer or the buffer is lost, go back to the last checkpoint."""
    while True:
        try:
            run.restore()
            return iterate(run)
        except ActorError as error:
            run.recover(error)


def iterate(run: Run) -> None:
    job, team, log = run.job, run.team, run.log
    feed = make_feed(job, team, run.inbox)
    evaluations = Evaluations(team, job.settings.eval_every_iterations, log.last_scored)
    log.scored(evaluations.offer(), evaluations.awaited)

    while not run.must_stop(feed):
        if (batches := feed.next_batches()) is not None:
            training = team.trainer.actor.train.remote(batches, log.begin_iteration())
            feed.collect_during(training)
            update = fetch(training)
            if not math.isfinite(update.loss):
                raise RunError("the loss is not finite; the policy from before that is saved")
            run.broadcast(update.snapshot)
            log.trained(update, feed.receipt)
        log.scored(evaluations.offer(), evaluations.awaited)
        if run.checkpoints.is_due(team):
            run.save(feed)

    if not run.interrupted:
        log.scored(evaluations.finish())
    run.save(feed)
    run.checkpoints.wait(team)


def _command(settings: Settings) -> int:
    folder = learn(settings)
    stop = folder.config()["stop"]
    if stop["as_test"] and not folder.summary()["reward_reached"]:
        raise RunError(f"no evaluation reached a reward of {stop['stop_reward']:g}")
    return 0


def main(arguments: Sequence[str] | None = None) -> int:
    return run_command(Settings, _command, arguments)


if __name__ == "__main__":
    sys.exit(main())
