"""The figures of docs/results that come from training the default agent again, in other ways."""

from matplotlib.figure import Figure

from benchmarks.command_line import run_parts
from benchmarks.quality import crites_barto as their_terms
from benchmarks.quality.method import AHEAD, PAGES, leads, race
from benchmarks.tables import Row, print_table
from benchmarks.training_runs import default_run, print_cost, trained
from controllers.policy_files import PRETRAINED, Policy
from evaluation.comparison import Comparison
from simulator.scenario_files import load_scenario
from training.roles.evaluator import Evaluator
from training.roles.messages import Snapshot
from training.run_folder import RunFolder
from training.settings import Settings

_SEEDS = (("lobby", 1), ("lobby", 2), ("up-peak", 1), ("up-peak", 2), ("office-day", 0))
_VARIANTS = {
    "the defaults": "",
    "one-step returns": "--return-steps 1",
    "no twins": "--twins 1",
    "a flat 100-100 network": "--nn-sizes 100 100",
}
_MINUTE = ("--stop-seconds", 60, "--eval-every-iterations", 8, "--test-episodes", 1)


def seeds() -> None:
    rows: list[Row] = []
    for name, seed in _SEEDS:
        print_cost(run := default_run(name, seed))
        result = _race(run, name)
        print(result, end="\n\n")
        ours = result.overall("learned")
        waits = f"{ours.p95_wait_s:.0f}", f"{ours.share_over_60s:.1%}"
        time = f"{ours.mean_time_to_destination_s:.1f}"
        rows.append((f"`{name}`", str(seed), time, *leads(result, "learned"), *waits))
    header = ["scenario", "seed", "time to destination (s)", *AHEAD]
    print_table([*header, "95th-percentile wait (s)", "over 60 s"], rows)


def crites_barto() -> None:
    rows: list[Row] = []
    for end, traffic in their_terms.TRAFFIC.items():
        name = f"crites-barto{end}"
        rows.append(their_terms.row(traffic, _race(default_run(name), name), "learned"))
    print_table(their_terms.HEADER, rows)


def ablation() -> None:
    rows: list[Row] = []
    for variant, flags in _VARIANTS.items():
        words = f"--scenario up-peak --stop-iters 100 {flags}".split()
        result = _race(trained(f"ablation-{variant.replace(' ', '-')}", *words), "up-peak")
        rows.append((variant, result.gain("learned"), str(result.saturated_episodes("learned"))))
    print_table(["variant", AHEAD[0], "saturated episodes"], rows)


def fine_tuning() -> None:
    rows: list[Row] = []
    figure = Figure(figsize=(9, 3.6), dpi=110, layout="constrained")
    for name, axes in zip(("up-peak", "lunch"), figure.subplots(1, 2), strict=True):
        flags = ("--scenario", name, *_MINUTE)
        runs = {
            "from general": trained(f"{name}-fine-tuned", *flags, "--init-from", "general"),
            "from scratch": trained(f"{name}-one-minute", *flags),
        }
        rows.append((f"`{name}`", *(_race(run, name).gain("learned") for run in runs.values())))
        for (label, run), colour in zip(runs.items(), ("#d55e00", "#0072b2"), strict=True):
            lines = [line for line in run.metrics() if "evaluation" in line]
            gains = [100 * line["evaluation"]["gain_over_etd"] for line in lines]
            axes.plot([line["elapsed_s"] for line in lines], gains, color=colour, label=label)
        best = 100 * _evaluation_of_the_specialist(name)
        axes.axhline(best, color="0.3", linestyle="--", label="the full specialist")
        axes.set(title=name, xlabel="seconds of training", ylim=(best - 5, best + 1))
        axes.set_ylabel("cost saved against ETD (%)")
        axes.legend(loc="lower right")
    print_table(["scenario", "from `general`", "from scratch"], rows)
    figure.savefig(PAGES / "general_fine_tuning.png")


def _evaluation_of_the_specialist(name: str) -> float:
    """Its gain over ETD on the riders of a run's evaluations, which the curves show."""
    policy = Policy.load(PRETRAINED / f"{name}.npz")
    evaluator = Evaluator(
        load_scenario(name), policy.spec, Settings.eval_episodes, Settings.eval_riders
    )
    return evaluator.evaluate(Snapshot(0, policy.weights)).gain_over_etd


def _race(run: RunFolder, scenario: str) -> Comparison:
    return race({"etd": "etd", "tuned-etd": "tuned-etd", "learned": run.policy_path}, scenario)


if __name__ == "__main__":
    run_parts(__doc__, seeds, crites_barto, ablation, fine_tuning)
