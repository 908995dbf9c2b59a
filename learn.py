"""Train an elevator dispatcher: collect, store, update, broadcast, evaluate, save."""

import math
import sys
from collections.abc import Callable, Sequence

from controllers.catalogue.names import baselines
from evaluation.results.tables import comparison_table
from training.cluster.backends import WorkerError
from training.loop.final_race import race_and_record
from training.loop.run import Run, start_run
from training.run_folder import Line, RunFolder
from training.settings import Settings
from training.start.runs import open_folder
from utils.errors import RunError
from utils.machine.limits import jax_on_the_cpu
from utils.terminal.command_line import run_command
from utils.terminal.console import console


def learn(settings: Settings, on_iteration: Callable[[Line], object] | None = None) -> RunFolder:
    """Train, race the result against the baselines, and return the folder that holds it all.

    `on_iteration` gets each iteration's metrics, once any evaluation of it is among them.
    """
    with jax_on_the_cpu(one_thread=True), open_folder(settings) as (setup, folder, server):
        with start_run(setup, folder, server) as run:
            run.metrics.on_iteration = on_iteration
            train(run)
        results = race_and_record(setup, folder)
    for result in results:
        console().print(comparison_table(result, fold=baselines(result.scenario)))
    console().print(f"The policy is {folder.policy_path}")
    return folder


def train(run: Run) -> None:
    """Iterate to the end. If a learner or a shard is lost, go back to the last checkpoint."""
    while True:
        try:
            run.restore()
            return iterate(run)
        except WorkerError as error:
            run.recover(error)


def iterate(run: Run) -> None:
    feed, evaluations = run.feed, run.evaluations
    run.record_scores(evaluations.offer())

    while not run.must_stop():
        if batches := feed.next_batches():  # collect episodes, store them, and sample
            training = run.start_update(batches)
            feed.collect_during(training)
            update = run.finish_update(batches, training)
            if not math.isfinite(update.loss):
                raise RunError("the loss is not finite; the policy from before that is saved")
            run.broadcast(update.snapshot)
            run.record_update(update)
        run.record_scores(evaluations.offer())
        if run.checkpoints.is_due():
            run.save()

    if not run.interrupted:
        run.record_scores(evaluations.finish())
        if not evaluations.latest_is_scored:
            run.metrics.say("there is no evaluator, so the final weights have no evaluation")
    run.save()
    run.checkpoints.wait()
    run.metrics.pass_on_the_rest()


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
