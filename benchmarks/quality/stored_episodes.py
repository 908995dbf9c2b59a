"""Learning from 200 stored hours of ETD, and how far the fitted-Q estimates are from the truth."""

from benchmarks.quality.method import AHEAD
from benchmarks.tables import Row, print_table
from benchmarks.training_runs import RUNS, print_cost, trained
from evaluation.comparison import compare

_HOURS, _TEST_SEED = 200, 1000


def row(scenario: str, seed: int) -> Row:
    """Each seed has its own stored riders, exploration and first weights."""
    data = RUNS / f"stored-{scenario}-{seed}.npz"
    compare(["etd"], scenario, episodes=_HOURS, seed=seed, epsilon=0.1, record=data)
    print_cost(run := trained(f"offline-{scenario}-{seed}", "--offline", data, "--seed", seed))
    truth = compare({"learned": run.path, "etd": "etd"}, scenario, episodes=_HOURS, seed=_TEST_SEED)
    score, cells = run.summary()["evaluation"], []
    for name, reward in (("learned", score["mean_reward"]), ("etd", score["etd_mean_reward"])):
        cost = truth.mean(name, "mean_cost").mean
        cells += [f"{cost:.1f}", f"{-reward:.1f}", f"{-reward / cost - 1:+.0%}"]
    return (f"`{scenario}`", str(seed), truth.gain("learned"), *cells)


if __name__ == "__main__":
    RUNS.mkdir(parents=True, exist_ok=True)
    header = ["scenario", "seed", AHEAD[0], "policy (s)", "estimate (s)", "error"]
    header += ["`etd` (s)", "estimate (s)", "error"]
    print_table(header, [*(row("lobby", seed) for seed in range(3)), row("lunch", 0)])
