"""A part that keeps state is refused, since training would silently give it no memory."""

import numpy as np
import pytest

from controllers.neural.acting import QFunction
from controllers.neural.checks import check_network
from controllers.parts.spec import AgentSpec
from controllers.parts.statelessness import check_stateless
from simulator.batch import Batch
from simulator.scenario_files import load_scenario
from simulator.tables.installation import install
from utils.code.gathering import gather
from utils.errors import InputError
from utils.hyper_params import HyperParams

NETWORKS = """
import jax.numpy as jnp
from flax import linen, nnx

class Plain(nnx.Module):
    def __init__(self, hparams, rngs):
        self.layer = nnx.Linear(300, 4, rngs=rngs)
        self.memory = nnx.Variable(jnp.zeros(4))
        self.mean = nnx.BatchStat(jnp.zeros(4))
        self.dropout = nnx.Dropout(0.1, rngs=rngs)
        self.norm = nnx.BatchNorm(4, rngs=rngs)
    def __call__(self, fvs):
        values = self.dropout(self.norm(self.layer(fvs))) + self.memory[...] + self.mean[...]
        self.keep(values.mean(axis=0))
        return values
    def keep(self, mean): ...

class InVariable(Plain):
    def keep(self, mean): self.memory[...] += 1e-9 * mean

class InStatistic(Plain):
    def keep(self, mean): self.mean[...] = mean

class InWeight(Plain):
    def keep(self, mean): self.layer.bias[...] += mean

class InTraining(Plain):
    def keep(self, mean):
        if not self.dropout.deterministic:
            self.memory[...] = mean

class InAttribute(Plain):
    calls = 0
    def __call__(self, fvs):
        self.calls += 1
        return self.layer(fvs) * self.calls

class InLinen(linen.Module):
    hparams: object
    @linen.compact
    def __call__(self, fvs):
        memory = self.variable("memory", "last", jnp.zeros, 4)
        values = linen.Dense(4)(fvs) + memory.value
        if self.is_mutable_collection("memory"):
            memory.value = values.mean(axis=0)
        return values

class Sowing(linen.Module):
    hparams: object
    @linen.compact
    def __call__(self, fvs):
        self.sow("intermediates", "inputs", fvs)
        return linen.Dense(4)(linen.BatchNorm(use_running_average=True)(fvs))

class Normalised(Plain):
    def __init__(self, hparams, rngs):
        self.first = nnx.WeightNorm(nnx.Linear(300, 8, rngs=rngs), rngs=rngs)
        self.cells = nnx.RNN(nnx.GRUCell(2, 1, rngs=rngs))
    def __call__(self, fvs):
        cars = self.first(fvs).reshape(-1, 4, 2)
        return self.cells(cars, initial_carry=jnp.zeros((len(fvs), 1)))[..., 0]
"""
FUNCTIONS = """
import collections
import numpy as np
import pandas as pd

recent, seen, table, calls = collections.deque(maxlen=3), {}, {}, 0

def smoothed(batch):
    recent.append(batch.assigned)
    return np.mean(recent, axis=0)

def since_the_first(batch):
    return batch.assigned + (batch.time_s - seen.setdefault("start", batch.time_s))[:, None]

def much_later(batch):
    global calls
    calls += 1
    return batch.assigned * (calls < 10_000)

def noisy(batch):
    return batch.assigned + np.random.default_rng().random()

def remembering_results(batch):
    return np.array([[table.setdefault(n, n**2) for n in row] for row in batch.assigned.tolist()])

floors = pd.DataFrame({"name": list("abcdef") * 50, "weight": np.linspace(1, 2, 300)})

def looking_up(batch):
    return floors["weight"].to_numpy()[batch.origin]
"""


def code(tmp_path, text, name):
    (tmp_path / "mine.py").write_text(text)
    return gather(f"{tmp_path}/mine.py:{name}")


def try_network(tmp_path, name):
    check_network(QFunction(AgentSpec(HyperParams(), network=code(tmp_path, NETWORKS, name))))


def try_function(tmp_path, part, name, calls="destination"):
    scenario, rng = load_scenario("lobby", calls=calls), np.random.default_rng(0)
    batch = Batch(install(scenario), [scenario.source.window(rng, 20) for _ in range(3)])
    check_stateless(AgentSpec(HyperParams(), **{part: code(tmp_path, FUNCTIONS, name)}), batch)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("InVariable", "in its variable memory"),
        ("InStatistic", "in its variable mean"),
        ("InTraining", "in its variable memory"),
        ("InWeight", "from one call to the next"),
        ("InAttribute", "from one call to the next"),
        ("InLinen", "in its variable last"),
    ],
)
def test_a_network_that_keeps_state_is_refused(tmp_path, name, cause):
    with pytest.raises(InputError, match=f"keeps state {cause}"):
        try_network(tmp_path, name)


@pytest.mark.parametrize("name", ["Plain", "Sowing", "Normalised"])
def test_flaxs_own_layers_are_not_taken_for_memory(tmp_path, name):
    try_network(tmp_path, name)


@pytest.mark.parametrize("part", ["features", "reward"])
@pytest.mark.parametrize("name", ["smoothed", "since_the_first", "much_later", "noisy"])
def test_a_function_that_keeps_state_is_refused(tmp_path, part, name):
    with pytest.raises(InputError, match=f"mine.py:{name} keeps state"):
        try_function(tmp_path, part, name)


@pytest.mark.parametrize(("part", "calls"), [("features", "destination"), ("reward", "buttons")])
def test_a_table_of_results_is_not_state(tmp_path, part, calls):
    try_function(tmp_path, part, "remembering_results", calls)


def test_a_constant_table_is_not_state(tmp_path):
    try_function(tmp_path, "features", "looking_up")
