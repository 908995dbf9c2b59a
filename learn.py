"""Train an elevator dispatcher: collect, store, update, broadcast, evaluate, save."""

import math
import sys
from collections.abc import Sequence

from evaluation.comparison import compare, named
from evaluation.entrants import BASELINES
from evaluation.tables import comparison_table
from training.evaluations import Evaluations
from training.job import Job
from training.log import Log
from training.run_folder import RunFolder
from training.settings import Settings
from training.team import Team, start_team
from utils.command_line import run_command
from utils.console import console, progress_bar
from utils.errors import RunError


def learn(settings: Settings) -> RunFolder:
    """Train, race the result against the baselines, and return the folder that holds it all."""
    job = Job.prepare(settings)
    folder = RunFolder.create(job)
    title = f"Training on {job.training.name}, into {folder.path}"
    with progress_bar(console(), title) as show:
        job = job.calibrated()
        folder.write_config(job)
        with Log(folder, job, show) as log, start_team(job) as team:
            train(job, team, log)

    result = compare(
        {"learned": folder.policy_path, **named(BASELINES)},
        job.test,
        episodes=settings.test_episodes,
        warmup_s=settings.building.warmup,
    )
    folder.write_summary(folder.summary() | {"test": result.to_dict()})
    console().print(comparison_table(result), f"The policy is {folder.policy_path}")
    return folder


def train(job: Job, team: Team, log: Log) -> None:
    """While the trainer makes version n + 1, the simulators play with version n.

    Each role takes its calls in the order given here, however long each takes, so the same seed
    gives the same policy.
    """
    get, put = team.actors.get, team.actors.put
    evaluations = Evaluations(team, job.settings.eval_every_iterations)
    log.snapshot = get(team.trainer.snapshot.remote())
    weights = put(log.snapshot)
    log.scored(evaluations.offer(0, weights), evaluations.awaited)

    receipt = team.collect(weights)
    while get(receipt).held < job.hparams.min_replay_decisions:
        receipt = team.collect(weights)
    batches = team.replay.sample.remote(0, job.updates_per_iteration)

    while not log.must_stop():
        training = team.trainer.train.remote(batches, log.begin_iteration())
        stored, receipt = receipt, team.collect(weights)
        batches = team.replay.sample.remote(log.iteration + 1, job.updates_per_iteration)

        update = get(training)
        if not math.isfinite(update.loss):
            raise RunError("the loss is not finite; the policy from before that is saved")
        weights = put(update.snapshot)
        log.trained(update, get(stored))
        log.scored(evaluations.offer(log.iteration, weights), evaluations.awaited)

    log.scored(evaluations.finish(log.iteration, weights))


def _command(settings: Settings) -> int:
    reached = learn(settings).summary()["reward_reached"]
    if settings.stop.as_test and not reached:
        raise RunError(f"no evaluation reached a reward of {settings.stop.stop_reward:g}")
    return 0


def main(arguments: Sequence[str] | None = None) -> int:
    return run_command(Settings, _command, arguments)


if __name__ == "__main__":
    sys.exit(main())
