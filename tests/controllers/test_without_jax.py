"""The built-in networks choose in NumPy as they do in JAX."""

import json
import subprocess
import sys

import numpy as np
import pytest

from controllers.networks.choosing import NumPyChooser
from controllers.neural.acting import QFunction
from controllers.parts.spec import AgentSpec
from controllers.policy_files import GENERAL, PRETRAINED, Policy
from controllers.rl import RLAssigner, RLDriver
from evaluation.comparison import compare
from simulator.scenario_files import load_scenario
from tests.support.helpers import ROOT
from utils.errors import InputError
from utils.hyper_params import HyperParams

pytestmark = pytest.mark.slow
RAW, PPO = {"observation": "raw"}, {"on_policy": True}


class Both(NumPyChooser):
    """Chooses in NumPy, and holds each value against JAX's."""

    def __init__(self, spec, weights):
        super().__init__(spec)
        self.other, self.checked = QFunction(spec), 0
        self.set_weights(weights)
        self.other.set_weights(weights)

    def preferences(self, fvs):
        own = super().preferences(fvs)
        np.testing.assert_allclose(own, self.other.preferences(fvs), rtol=1e-3, atol=1e-3)
        self.checked += len(fvs)
        return own


def check(spec, weights, scenario):
    both = Both(spec, weights)
    controller = RLDriver(both) if spec.hparams.drives else RLAssigner(spec.hparams, both)
    compare({"both": lambda: controller}, scenario, episodes=1)
    assert both.checked > 100


@pytest.mark.parametrize(
    ("path", "scenario"),
    [
        (GENERAL, "up-peak"),
        (PRETRAINED / "lobby.npz", "lobby"),
        (PRETRAINED / "crites-barto-buttons-driver.npz", "crites-barto-buttons"),
    ],
)
def test_a_shipped_policy_has_the_same_values(path, scenario):
    policy = Policy.load(path)
    check(policy.spec, policy.weights, scenario)


@pytest.mark.parametrize(
    ("settings", "parts"),
    [
        ({"nn_sizes": (16, 8)}, {}),
        ({"nn_sizes": (16, 8)}, {"network": "flat"}),
        (PPO, {"algorithm": "ppo"}),
        (RAW, {}),
        (RAW | PPO, {"algorithm": "ppo"}),
    ],
)
def test_so_has_each_other_network_with_random_weights(settings, parts):
    scenario = load_scenario("lobby", demand=0.2)
    shape = {"num_floors": scenario.building.floors, "num_elevators": scenario.num_cars}
    spec, rng = AgentSpec.of(HyperParams(**shape, **settings), parts), np.random.default_rng(0)
    shapes = {name: array.shape for name, array in QFunction(spec).weights().items()}
    weights = {name: rng.normal(0, 0.1, shape).astype(np.float32) for name, shape in shapes.items()}
    check(spec, weights, scenario)


def test_weights_of_another_network_are_refused():
    with pytest.raises(InputError, match="shapes of its network"):
        NumPyChooser(Policy.load(GENERAL).spec).set_weights(
            Policy.load(PRETRAINED / "lobby.npz").weights
        )


@pytest.mark.parametrize(
    "code",
    [
        "import compare; compare.main(['general', 'pretrained', '--episodes', '1'])",
        "from compare import *; compare(['pretrained-driver'], 'crites-barto-buttons', episodes=1)",
        "import training.remote.client",
    ],
)
def test_racing_and_serving_load_neither_jax_nor_ray(code):
    shown = "import json, sys; print(json.dumps([*sys.modules]))"
    output = subprocess.check_output([sys.executable, "-c", f"{code}; {shown}"], cwd=ROOT)
    assert not {"jax", "flax", "ray"} & {*json.loads(output.splitlines()[-1])}
