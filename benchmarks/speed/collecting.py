"""Each way to collect, for 40 seconds on `lobby`; and Ray on two cores against one process."""

import pickle
from typing import Any

from benchmarks.command_line import run_parts
from benchmarks.tables import print_table
from benchmarks.training_runs import print_cost, trained
from controllers.policy_files import Policy
from simulator.scenario_files import load_scenario
from training.roles.messages import Snapshot
from training.roles.replay import ReplayBuffer, ReplayShape
from training.roles.returns import Returns
from training.roles.simulator import Simulator
from training.run_folder import RunFolder

WAYS = {
    "lockstep": (),
    "free-running": ("--asynchronous",),
    "central-inference": ("--inference", "central", "--simulators", 2, "--evolvers", 128),
    "aggregators": ("--aggregators", 1),
    "shards": ("--replay-shards", 2),
    "learners": ("--learners", 2, "--replay-shards", 2),
}
_START_UP = 3  # iterations, in which the roles compile


def rates(run: RunFolder) -> dict[str, Any]:
    """Decisions a second, and per role its busy share and its microseconds per decision."""
    lines = run.metrics()
    first, last = lines[_START_UP], lines[-1]
    seconds, decisions = (last[key] - first[key] for key in ("elapsed_s", "timesteps"))
    busy_s = {
        role: figures["busy_s"] - first["roles"].get(role, {}).get("busy_s", 0)
        for role, figures in last["roles"].items()
    }
    return {
        "decisions_per_s": decisions / seconds,
        "busy": {role: spent / seconds for role, spent in busy_s.items()},
        "us": {role: 1e6 * spent / decisions for role, spent in busy_s.items()},
    }


def bytes_per_decision(run: RunFolder) -> dict[str, float]:
    """Computed from the sizes of real episodes and batches. Weights and gradients are left out."""
    policy = Policy.load(run.policy_path)
    scenario, hparams = load_scenario(run.config()["scenario_name"]), policy.hparams
    _, episodes = Simulator(scenario, policy.spec, 8, 0).collect(Snapshot(0, policy.weights), 0)
    shape = ReplayShape.within(hparams.replay_megabytes, hparams.twins, policy.spec.row_size)
    replay = ReplayBuffer(shape, Returns(hparams.gamma, hparams.return_steps), hparams.seed)
    decisions = replay.add(episodes)[0].timesteps
    updates = round(decisions * hparams.samples_per_decision / hparams.batch_size)
    return {
        "episodes": len(pickle.dumps(episodes)) / decisions,
        "batches": len(
            pickle.dumps(replay.sample(0, updates, [hparams.batch_size // hparams.twins]))
        )
        / decisions,
        "inference": 4 * shape.features,
    }


def ways() -> None:
    rows = []
    for way, flags in WAYS.items():
        run = trained(f"way-{way}", "--stop-seconds", 40, *flags)
        figures, sizes, test = rates(run), bytes_per_decision(run), run.summary()["test"]
        ours, etds = (
            test["controllers"][n]["mean_time_to_destination_s"] for n in ("learned", "etd")
        )
        moved = sizes["episodes"] * (1 + (way == "aggregators")) + sizes["batches"]
        moved += sizes["inference"] * (way == "central-inference")
        speed = [f"{figures['decisions_per_s']:,.0f}", f"{1 - figures['busy']['trainer']:.0%}"]
        rows.append([way, *speed, f"{moved:,.0f}", f"{1 - ours / etds:.1%}"])
        print(way, {role: round(us, 2) for role, us in figures["us"].items()}, sizes)
    print_table(
        ["way", "decisions a second", "trainer idle", "bytes (computed)", "ahead of `etd`"], rows
    )


def cores() -> None:
    flags = ("--scenario", "lunch", "--stop-seconds")
    runs = {
        "Ray, two cores": trained("cores-ray", *flags, 65),
        "`--local-mode`, one core": trained(
            "cores-local", *flags, 25, "--local-mode", one_core=True
        ),
    }
    rows = []
    for name, run in runs.items():
        print_cost(run)
        figures = rates(run)
        idle = [f"{1 - figures['busy'][role]:.0%}" for role in ("simulator", "trainer")]
        saving = f"{figures['busy']['checkpoint']:.1%}" if "checkpoint" in figures["busy"] else ""
        rows.append([name, f"{figures['decisions_per_s']:,.0f}", *idle, saving])
    print_table(["run", "decisions a second", "simulator idle", "trainer idle", "saving"], rows)


if __name__ == "__main__":
    run_parts(__doc__, ways, cores)
