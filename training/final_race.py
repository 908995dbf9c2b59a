"""The race that ends a run: its policy against the baselines, on riders that it has not met."""

from typing import Any

from controllers.policy_files import Policy
from evaluation.comparison import Comparison, compare, named
from evaluation.entrants import baselines, policy_factory
from evaluation.policies import GENERAL, differences
from simulator.mix import Mix
from training.plan import TEST_BUILDINGS, Plan


def final_races(plan: Plan, policy: Policy) -> list[Comparison]:
    """Race on each scenario of the run, and on a few random buildings if it trained on those."""
    learned = policy_factory(plan.agent, policy.weights)
    general = Policy.load(GENERAL)
    mix = Mix.of(plan.test)
    results = []
    for scenario in mix.examples(TEST_BUILDINGS):
        # Tuning ETD takes half a minute, which is not spent on a building that nobody named.
        rivals = [
            name for name in baselines(scenario) if name != "tuned-etd" or scenario in mix.parts
        ]
        shipped = {} if differences(general, scenario) else {"general": GENERAL}
        results.append(
            compare(
                {"learned": learned, **shipped, **named(rivals)},
                scenario,
                episodes=plan.settings.test_episodes,
                seed=plan.offline.test_seed if plan.offline else 0,
                warmup_s=plan.settings.building.warmup,
            )
        )
    return results


def as_summary(plan: Plan, results: list[Comparison]) -> dict[str, Any]:
    """The results in the form that `compare.py --json` gives to one race, or to several."""
    if isinstance(plan.test, Mix):
        return {"cases": [result.to_dict() | {"vary": {}} for result in results]}
    return results[0].to_dict()
