"""Each way to train must learn in a short run, which is on `lobby` unless it names a building."""

from typing import Any

from benchmarks.quality.bare_loop import train_bare
from benchmarks.quality.example_agents import PARTS
from benchmarks.quality.method import race
from benchmarks.quality.outside_simulator import gain_over_etd, trained_outside
from benchmarks.quality.published import Check
from benchmarks.tables import as_text
from benchmarks.training_runs import RUNS, trained
from controllers.catalogue.weight_search import search
from controllers.rl import RLAssigner
from evaluation.comparison import compare
from evaluation.intervals import Estimate
from examples.agents import own_loop, ppo
from simulator.scenario_files import load_scenario
from training.run_folder import RunFolder

_NO_RACE = "--test-episodes 0"
_ENDS_ONLY = f"--local-mode --eval-every-iterations 0 {_NO_RACE}"  # of the evaluations


def short_trainings(check: Check) -> None:
    _on_ray(check)
    _on_random_buildings(check)
    _on_stored_episodes(check)
    _on_an_outside_simulator(check)
    _example_parts(check)
    _example_loops(check)
    _search_for_tuned_etd(check)


def _on_ray(check: Check) -> None:
    run = _trained("default", f"--stop-iters 12 {_NO_RACE}")
    _require(check, "the last evaluation of the default agent", _evaluations(run)[-1], 0.1)
    _require(check, "the default agent", _lead(run.policy_path, check), 0.1)
    flags = "--learners 2 --replay-shards 2 --evolvers 32 --replay-megabytes 40 --batch-size 512"
    run = _trained("two-learners", f"{flags} --stop-iters 30 {_NO_RACE}")
    _require(check, "two learners", _lead(run.policy_path, check), 0.1)


def _on_random_buildings(check: Check) -> None:
    run = _trained("any", f"--scenario any --replay-megabytes 300 --stop-iters 15 {_ENDS_ONLY}")
    first, *_, last = _evaluations(run)
    _require_near(check, "the untrained agent's cost in random buildings", 1 - first.mean, 0.01)
    _require(check, "training on random buildings", last, 0.04)


def _on_stored_episodes(check: Check) -> None:
    RUNS.mkdir(parents=True, exist_ok=True)
    compare(["etd"], episodes=200, epsilon=0.1, record=(data := RUNS / "short-stored.npz"))
    run = trained("short-offline", "--offline", data, *_NO_RACE.split())
    truth = race({"etd": "etd", "learned": run.policy_path}, "lobby", check.episodes)
    _require(check, "training on stored episodes", truth.gain("learned"), 0.05)
    estimates = run.summary()["evaluation"]
    for name, key, within in (("learned", "mean_reward", 0.2), ("etd", "etd_mean_reward", 0.1)):
        ratio = -estimates[key] / truth.mean(name, "mean_cost").mean
        _require_near(check, f"the fitted-Q estimate for {name}", ratio, within)


def _on_an_outside_simulator(check: Check) -> None:
    shared = f"--min-replay-decisions 2000 {_ENDS_ONLY}"
    for start, flags in (
        ("scratch", "--stop-iters 12"),
        ("general", "--stop-iters 2 --init-from general --learning-rate 3e-4"),
    ):
        run = trained_outside(f"short-outside-from-{start}", f"{flags} {shared}")
        lead = gain_over_etd(run.policy_path, episodes=5)
        _require(check, f"training on an outside simulator, from {start}", lead, 0)


def _example_parts(check: Check) -> None:
    """The example of a reward is left out, since it does not aim at the time to destination."""
    for name in ("attention", "quantile", "inputs"):
        run = _trained(name, f"{PARTS[name]} --stop-iters 6 --eval-episodes 8 {_ENDS_ONLY}")
        first, *_, last = _evaluations(run)
        _require(check, f"the example {name}.py", last, max(0.05, first.mean + 0.03))


def _example_loops(check: Check) -> None:
    agent = own_loop.train(40)
    _require(check, "the example own_loop.py", _lead(RLAssigner(agent.hparams, agent), check), 0.02)
    *_, policy = ppo.train("lobby", 15)
    _require(check, "the example ppo.py", _lead(policy, check), 0.02)
    agent = train_bare()  # it ends behind ETD, but must not collapse
    _require(check, "the bare loop", _lead(RLAssigner(agent.hparams, agent), check), -0.2)


def _search_for_tuned_etd(check: Check) -> None:
    scenario = load_scenario("interfloor", calls="buttons")
    result = race({"etd": "etd", "tuned": search(scenario, effort=0.1)}, scenario, check.episodes)
    _require(check, "a tenth of the search for tuned ETD, with buttons", result.gain("tuned"))


def _trained(name: str, flags: str) -> RunFolder:
    return trained(f"short-{name}", *flags.split())


def _evaluations(run: RunFolder) -> list[Estimate]:
    scores = (line["evaluation"] for line in run.metrics() if "evaluation" in line)
    return [Estimate(score["gain_over_etd"], None) for score in scores]


def _lead(controller: Any, check: Check) -> Estimate:
    return race({"etd": "etd", "learned": controller}, "lobby", check.episodes).gain("learned")


def _require(check: Check, what: str, lead: Estimate, above: float | None = None) -> None:
    print(f"- {what}: {as_text(lead)} ahead of etd")
    check.require(f"the lead of {what}", lead, above)


def _require_near(check: Check, what: str, ratio: float, within: float) -> None:
    """`ratio` is to the value that it should have."""
    print(f"- {what}: {ratio - 1:+.1%} off")
    if not abs(ratio - 1) < within:
        check.failures.append(f"{what} is {ratio - 1:+.1%} off, but must be within {within:.0%}")
