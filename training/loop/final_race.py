"""The race that ends a run: its policy against the baselines, on riders that it has not met."""

from controllers.catalogue.names import baselines, policy_factory
from controllers.catalogue.policies import differences
from controllers.policy_files import Policy, general_for
from evaluation.comparison import Comparison, compare, named
from evaluation.entrants.held_out import first_unseen_s, first_unseen_seed
from simulator.mixes.mix import Mix
from training.run_folder import RunFolder
from training.setup.run_setup import TEST_BUILDINGS, RunSetup
from utils.messages.notices import collected


def race_and_record(setup: RunSetup, folder: RunFolder) -> list[Comparison]:
    """Hold the run's final races, if it has any, and add them to its summary."""
    if not setup.settings.test_episodes:
        return []
    with collected() as notices:
        results = final_races(setup, Policy.load(folder.policy_path))
    test = results[0].to_dict()  # in the form that `compare.py --json` gives one race, or several
    if isinstance(setup.whole, Mix):
        test = {"cases": [result.to_dict() | {"vary": {}} for result in results]}
    summary = folder.summary()
    notices = list(dict.fromkeys([*summary["notices"], *notices]))
    folder.write_summary(summary | {"test": test, "notices": notices})
    return results


def final_races(setup: RunSetup, policy: Policy) -> list[Comparison]:
    """Race on each scenario of the run, and on a few random buildings if it trained on those.

    A passenger list is played whole, and only the riders after those of the run count.
    """
    learned = policy_factory(setup.agent, policy.weights)
    mix = Mix.of(setup.whole)
    general = general_for(mix.decisions)
    results = []
    for scenario in mix.examples(TEST_BUILDINGS):
        # Tuning ETD takes half a minute, which is not spent on a building that nobody named.
        rivals = setup.settings.baselines or [
            name for name in baselines(scenario) if name != "tuned-etd" or scenario in mix.parts
        ]
        shipped = {} if differences(Policy.load(general), scenario) else {"general": general}
        results.append(
            compare(
                {"learned": learned, **shipped, **named(rivals)},
                scenario,
                episodes=setup.settings.test_episodes,
                seed=first_unseen_seed(setup.learned, [scenario]),
                between=(first_unseen_s(setup.learned, scenario), None),
                warmup_s=setup.settings.building.warmup,
            )
        )
    return results
