"""The race that ends a run: its policy against the baselines, on riders that it has not met."""

from itertools import count
from typing import Any

from controllers.policy_files import GENERAL, Policy
from evaluation.comparison import Comparison, compare, named
from evaluation.entrants.held_out import first_unseen_s, seeds_met
from evaluation.entrants.names import baselines, policy_factory
from evaluation.entrants.policies import differences
from simulator.mixes.mix import Mix
from simulator.scenario import Scenario
from training.planning.plan import TEST_BUILDINGS, Plan
from training.run_folder import RunFolder
from utils.messages.notices import collected


def race_and_record(plan: Plan, folder: RunFolder) -> list[Comparison]:
    """Hold the run's final races, if it has any, and add them to its summary."""
    if not plan.settings.test_episodes:
        return []
    with collected() as notices:
        results = final_races(plan, Policy.load(folder.policy_path))
    summary = folder.summary()
    notices = list(dict.fromkeys([*summary["notices"], *notices]))
    folder.write_summary(summary | {"test": as_summary(plan, results), "notices": notices})
    return results


def final_races(plan: Plan, policy: Policy) -> list[Comparison]:
    """Race on each scenario of the run, and on a few random buildings if it trained on those.

    A passenger list is played whole, and only the riders after those of the run count.
    """
    learned = policy_factory(plan.agent, policy.weights)
    general = Policy.load(GENERAL)
    mix = Mix.of(plan.whole)
    results = []
    for scenario in mix.examples(TEST_BUILDINGS):
        # Tuning ETD takes half a minute, which is not spent on a building that nobody named.
        rivals = plan.settings.baselines or [
            name for name in baselines(scenario) if name != "tuned-etd" or scenario in mix.parts
        ]
        shipped = {} if differences(general, scenario) else {"general": GENERAL}
        from_s = first_unseen_s(plan.learned, scenario) if scenario.trace else None
        results.append(
            compare(
                {"learned": learned, **shipped, **named(rivals)},
                scenario,
                episodes=plan.settings.test_episodes,
                seed=_unlearned_seed(plan, scenario),
                between=(from_s, None),
                warmup_s=plan.settings.building.warmup,
            )
        )
    return results


def _unlearned_seed(plan: Plan, scenario: Scenario) -> int:
    met = frozenset() if scenario.trace else seeds_met(plan.learned, scenario)
    return next(seed for seed in count() if seed not in met)


def as_summary(plan: Plan, results: list[Comparison]) -> dict[str, Any]:
    """The results in the form that `compare.py --json` gives to one race, or to several."""
    if isinstance(plan.whole, Mix):
        return {"cases": [result.to_dict() | {"vary": {}} for result in results]}
    return results[0].to_dict()
