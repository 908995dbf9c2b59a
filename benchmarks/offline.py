"""Learning from 200 stored hours of ETD, and how far the fitted-Q estimates are from the truth."""

from benchmarks.runs import RUNS, print_table, trained, wall_s
from evaluation.comparison import compare

_TEST_SEED, _TEST_EPISODES = 1000, 200


def row(scenario: str, seed: int) -> list[str]:
    """Each seed has its own stored riders, exploration and first weights."""
    data = RUNS / f"stored-{scenario}-{seed}.npz"
    compare(["etd"], scenario, episodes=200, seed=seed, epsilon=0.1, record=data)
    run = trained(f"offline-{scenario}-{seed}", "--offline", data, "--seed", seed)
    truth = compare(
        {"learned": run.path, "etd": "etd"}, scenario, episodes=_TEST_EPISODES, seed=_TEST_SEED
    )
    score, gain = run.summary()["evaluation"], truth.gain("learned")
    cells = [f"`{scenario}`, {seed}", f"{100 * gain.mean:.1f} ± {gain.margin:.1%}"]
    for name, estimate in (("learned", score["mean_reward"]), ("etd", score["etd_mean_reward"])):
        cost = truth.mean(name, "mean_cost").mean
        cells += [f"{cost:.1f}", f"{-estimate:.1f} ({-estimate / cost - 1:+.0%})"]
    print(data.stat().st_size, "bytes;", round(wall_s(run)), "s")
    return cells


if __name__ == "__main__":
    RUNS.mkdir(parents=True, exist_ok=True)
    header = [
        "scenario, seed",
        "ahead of `etd`",
        "its cost",
        "estimated",
        "ETD's cost",
        "estimated",
    ]
    print_table(header, [*(row("lobby", seed) for seed in range(3)), row("lunch", 0)])
