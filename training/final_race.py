"""The race that ends a run: its policy against the baselines, on riders that it has not met."""

from typing import Any

from controllers.policy_files import Policy
from evaluation.comparison import Comparison, compare, named
from evaluation.entrants import baselines, policy_factory
from evaluation.policies import GENERAL, general_applies
from simulator.mix import Mix
from training.plan import TEST_BUILDINGS, Plan


def final_races(plan: Plan, policy: Policy) -> list[Comparison]:
    """One for each scenario of a mix, and a few for random buildings."""
    learned, mix, results = policy_factory(plan.agent, policy.weights), Mix.of(plan.test), []
    for scenario in mix.examples(TEST_BUILDINGS):
        # Tuning ETD takes half a minute, which is not spent on a building that nobody named.
        rivals = [
            name for name in baselines(scenario) if name != "tuned-etd" or scenario in mix.parts
        ]
        general = {"general": GENERAL} if general_applies(scenario) else {}
        results.append(
            compare(
                {"learned": learned, **general, **named(rivals)},
                scenario,
                episodes=plan.settings.test_episodes,
                seed=plan.offline.test_seed if plan.offline else 0,
                warmup_s=plan.settings.building.warmup,
            )
        )
    return results


def as_summary(plan: Plan, results: list[Comparison]) -> dict[str, Any]:
    """As `compare.py --json` gives one race, or several."""
    if isinstance(plan.test, Mix):
        return {"cases": [result.to_dict() | {"vary": {}} for result in results]}
    return results[0].to_dict()
