"""The text that format 2 holds of an object from a notebook still runs, and is known again."""

import dataclasses
import importlib

import pytest

from utils.code.bundle import SESSION_FILE, Code
from utils.code.gathering import gather
from utils.hyper_params import HyperParams

# The module that such a text names, the one that the manual gives, and their names.
HOMES = [
    ("simulator.state", "controllers.protocol", "Controller"),
    ("simulator.state", "simulator.state", "State Car Rider Call"),
    ("controllers.button_rules", "controllers.heuristics", "Collective HUFF"),
    ("controllers.observations", "controllers.rl", "split_features zero_inputs"),
    ("controllers.transitions", "controllers.dqn", "Transitions"),
    ("controllers.dqn", "controllers.dqn", "DQN"),
    ("controllers.episodes.files", "controllers.episodes", "StoredEpisodes load_episodes"),
    ("controllers.episodes.outside", "controllers.episodes", "Recorder"),
    (
        "controllers.episodes.replaying",
        "controllers.episodes",
        "read_transitions stream_transitions",
    ),
    ("evaluation.studies.running", "evaluation.studies", "study"),
    ("evaluation.studies.outcome", "evaluation.studies", "Study"),
    ("evaluation.studies.criteria", "evaluation.studies", "load_criteria"),
    ("evaluation.plots.races", "evaluation.plots", "table_figure wait_distribution through_time"),
    ("evaluation.plots.races", "evaluation.plots", "space_time floors_by_car"),
    ("evaluation.plots.studies", "evaluation.plots", "demand_sweep designs trade_off"),
    ("evaluation.plots.learning", "evaluation.plots", "learning_curves"),
    ("evaluation.plots.that_has_gone", "evaluation.plots", "designs"),
]


def stored(name, text):
    return Code.from_table(Code(name, SESSION_FILE, text).to_table())


@pytest.mark.parametrize(("home", "documented", "names"), HOMES)
def test_a_name_is_found_wherever_it_was_defined(home, documented, names):
    for name in names.split():
        text = f"from {home} import {name} as mine\n"
        code = dataclasses.replace(stored("mine", text), trusted=True)
        assert code.load() is getattr(importlib.import_module(documented), name)
        assert code.files == {SESSION_FILE: text}


@pytest.mark.parametrize(
    ("now", "then", "is_same"),
    [
        ("'replay_megabytes': 200.0", "'replay_megabytes': 200", True),
        ("'num_elevators': 4, 'num_floors': 6", "'num_floors': 6, 'num_elevators': 4", True),
        ("'num_elevators': 4, 'num_floors': 6", "'num_floors': 4, 'num_elevators': 6", False),
        ("'num_floors': 6", "'num_floors': print(), 'num_floors': 6", False),
        ("'num_floors': 6", "'num_floors': (", False),
        ("2.0 * hparams", "2 * hparams", False),
    ],
)
def test_settings_in_it_are_compared_by_their_values(now, then, is_same):
    hparams = HyperParams()

    def reward():
        return 2.0 * hparams.num_floors

    given = gather(reward)
    assert now in given.text
    old = stored("reward", given.text.replace(now, then))
    assert (old.vouched_for_by(given) is not None) == is_same
