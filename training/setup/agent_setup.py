"""A new run's agent, from its flags: the user's own parts, and the policy that it starts from.

All of it is tried here, so that a mistake costs one line and no start of Ray.
"""

import copy
import dataclasses
import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from controllers.catalogue.policies import find_policy, policy_path
from controllers.observations import OwnFeatures, control_for
from controllers.parts.seen_riders import Learned
from controllers.parts.spec import ALGORITHMS, CALIBRATION, AgentSpec, flat_sizes, network_of
from controllers.parts.statelessness import check_stateless
from controllers.policy_files import Policy, Weights
from evaluation.entrants.held_out import learned_by
from simulator.batch import Batch
from simulator.mixes.mix import Mix, scenario_of
from simulator.scenario import Scenario
from simulator.stepping.own_riders import window_of_calls
from simulator.tables.installation import install
from training.settings import PART_FLAGS, Settings
from utils.code.bundle import Code
from utils.code.gathering import gather
from utils.errors import InputError, located, suggest
from utils.hyper_params import HyperParams
from utils.settings.seeds import Stream, generator

# A policy's weights were made for these, so a run that starts from it takes them by default.
_INHERITED = ("nn_sizes", "hidden_size", "gamma", "history")
_BUILDINGS, _RIDERS = 5, 20  # on which a user's features and reward are tried

Parts = dict[str, Code | str]


class Start(NamedTuple):
    policy: Policy
    spec: AgentSpec
    given: dict[str, Any]  # the flags that the user chose, which the policy does not override
    learned: Learned


def find_start(settings: Settings, scenario: Scenario | Mix) -> Start | None:
    """The policy that --init-from names, if it is given."""
    if settings.init_from is None:
        return None
    fitting = Mix.of(scenario) if settings.learner.any_building else scenario
    with located("--init-from"):
        policy, spec = find_policy(settings.init_from, fitting, settings.trust_code)
        learned = learned_by(policy, policy_path(settings.init_from, fitting))
    return Start(policy, spec, settings.given(), learned)


def is_on_policy(parts: Parts, start: Start | None) -> bool:
    """Whether the run's algorithm is PPO, or one that is derived from it."""
    algorithm = parts.get("algorithm")
    if algorithm is None:
        return start is not None and start.spec.hparams.on_policy
    if not isinstance(algorithm, Code):
        return algorithm == "ppo"
    with located("--agent"):
        return bool(getattr(_algorithm(algorithm), "on_policy", False))


def new_agent(
    settings: Settings,
    given: Parts,
    hparams: HyperParams,
    scenario: Scenario | Mix,
    start: Start | None,
) -> tuple[AgentSpec, Weights | None]:
    """The agent of a new run, and its first weights unless they are to be random."""
    parts: dict[str, Any] = dict(given)
    if isinstance(algorithm := parts.get("algorithm"), Code):
        with located("--agent"):
            network = getattr(_algorithm(algorithm), "network", None)
        if network is not None and "network" not in parts:
            parts["network"] = network_of(algorithm)
    if hparams.is_raw and "reward" in parts:
        raise InputError("--reward gives a known reward, which raw observations do not have")
    # A network of the user's might let its choices depend on the truth, and a race has none.
    has_critic = "network" not in parts and (start is None or start.spec.hparams.critic_inputs)
    hparams = dataclasses.replace(hparams, critic_inputs=hparams.drives and has_critic)
    if start is None:
        if hparams.nn_sizes is not None:
            # The duelling head keeps a bare loop stable, but with replay and twins it learns less.
            parts.setdefault("network", "flat")
        return _tried(AgentSpec.of(hparams, parts), scenario, None), None

    policy, old = start.policy, start.spec
    names = list(_INHERITED)
    if parts.get("reward", old.reward) == old.reward:
        names.append("reward_scale")
    inherited = {name: getattr(old.hparams, name) for name in names if name not in start.given}
    spec = dataclasses.replace(old, hparams=hparams, **parts).with_hparams(**inherited)
    weights = {name: array for name, array in policy.weights.items() if name != CALIBRATION}
    with located(f"--init-from {settings.init_from}"):
        for name in ("control", "observation", "history"):
            if (own := getattr(old.hparams, name)) != getattr(spec.hparams, name):
                raise InputError(f"it was trained with --{name} {own}, which cannot change")
        if hparams.on_policy != old.hparams.on_policy and old.network not in ("raw", "driver"):
            raise InputError("PPO has two copies of its network, and DQN one: leave out --agent")
        if spec.hparams.nn_sizes != old.hparams.nn_sizes and old.network == "default":
            raise InputError("it has the default network, so leave out --nn-sizes")
        if _tried(spec, scenario, None).hparams.extra_features != old.hparams.extra_features:
            raise InputError("it was trained with another number of inputs than --features gives")
        return _tried(spec, scenario, weights), weights


def given_parts(settings: Settings) -> Parts:
    """The user's own code, or the name of an algorithm, by the part of the agent that it is."""
    parts: Parts = {}
    for part, flag in PART_FLAGS.items():
        given = getattr(settings, flag)
        if part == "algorithm" and isinstance(given, str) and given.isalnum():
            if given not in ALGORITHMS:
                hint = suggest(given, (*ALGORITHMS, "FILE.py:Name"))
                raise InputError(f"--agent: there is no algorithm {given!r}; {hint}")
            parts[part] = given
        elif given is not None:
            with located(f"--{flag}"):
                if _is_flax_instance(given):
                    raise InputError("give the network's class, since each worker makes its own")
                parts[part] = gather(given)
    return parts


def _is_flax_instance(given: Any) -> bool:
    is_from_flax = any(kind.__module__.startswith("flax.") for kind in type(given).__mro__)
    return is_from_flax and not isinstance(given, type)


def _tried(spec: AgentSpec, scenario: Scenario | Mix, weights: Weights | None) -> AgentSpec:
    """Try the user's parts and the weights. Returns the spec with the size of its rows set."""
    for part, code in spec.own_code.items():
        with located(f"--{PART_FLAGS[part]}"):
            if part == "algorithm":
                _algorithm(code)
            else:
                _check_part(part, code)
    spec = _with_row_size(spec, scenario)
    if spec.network in ("flat", "duelling"):
        flat_sizes(spec.hparams)
    if weights is not None or spec.own_code.keys() & {"network", "algorithm"}:
        # Imported here, since other runs need no JAX until their workers start.
        from controllers.neural.acting import QFunction
        from controllers.neural.checks import check_loss, check_network

        own = spec.own_code
        with located(own.get("network") or own.get("algorithm") or "the policy"), _in_one_line():
            agent = QFunction(spec)
            check_network(agent)
            if weights is not None:
                with located("with these settings"):
                    agent.set_weights(weights)
        with located(own.get("algorithm") or own.get("network") or "the policy"), _in_one_line():
            check_loss(agent)
    return spec


def _with_row_size(spec: AgentSpec, source: Scenario | Mix) -> AgentSpec:
    spec = spec.with_hparams(extra_features=0, own_reward=isinstance(spec.reward, Code))
    if not spec.own_code.keys() & {"features", "reward"}:
        return spec
    rng = generator(Stream.TRAINING, spec.hparams.seed)
    # The parts of a mix are tried several times, since its random buildings differ in size.
    parts = source.parts * _BUILDINGS if isinstance(source, Mix) else (source,)
    for part in parts:
        scenario = scenario_of(part, rng)
        # With as many buildings as cars, a result whose axes are swapped would pass.
        buildings = _BUILDINGS + 1 if scenario.num_cars == _BUILDINGS else _BUILDINGS
        windows = [window_of_calls(scenario.source, rng, _RIDERS) for _ in range(buildings)]
        batch = Batch(install(scenario), windows, control=control_for(spec.hparams))
        spec = _observed(spec, copy.copy(batch))
    check_stateless(spec, batch)
    return spec


def _observed(spec: AgentSpec, batch: Batch) -> AgentSpec:
    """Run the agent's features and reward on some decisions, and note how many inputs it adds."""
    if isinstance(spec.features, Code) and not spec.hparams.extra_features:
        inputs = OwnFeatures(spec.load("features"), str(spec.features), None, spec.sight)(batch)
        spec = spec.with_hparams(extra_features=inputs.shape[1])
    observer = spec.observer()
    for _ in range(_RIDERS):
        observer.rows(batch)
        batch.step(batch.usual_choices())
    return spec


def _algorithm(code: Code) -> Any:
    """Load a user's algorithm, and check that it has the methods of one."""
    kind = code.load()
    if not (isinstance(kind, type) and hasattr(kind, "values") and hasattr(kind, "loss")):
        raise InputError(f"{code} must be a subclass of controllers.dqn.DQN or controllers.ppo.PPO")
    _check_call(f"{code}", inspect.getattr_static(kind, "__init__"), ("self", "hparams"))
    _check_call(f"{code}.values", kind.values, ("self", "network", "fvs"))
    _check_call(f"{code}.loss", kind.loss, ("self", "trained", "averaged", "batch"))
    return kind


def _check_part(part: str, code: Code) -> None:
    """Check that a part can be called. A network's arguments are checked later, when it is made."""
    given = code.load()
    if part == "network":
        if not callable(given):
            raise InputError(f"{code} must be a class that takes (hparams, rngs)")
    elif not callable(given) or isinstance(given, type):
        raise InputError(f"{code} must be a function that takes (batch)")
    else:
        _check_call(str(code), given, ("batch",))


@contextmanager
def _in_one_line() -> Iterator[None]:
    """An error that did not pass through the user's code arose from how their part was called, so
    it needs no traceback."""
    try:
        yield
    except (TypeError, AttributeError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"does not follow docs/reference/own-code.md: {cause}") from None


def _check_call(label: str, function: Any, arguments: tuple[str, ...]) -> None:
    try:
        inspect.signature(function).bind(*arguments)
    except TypeError as error:
        raise InputError(f"{label} must take ({', '.join(arguments)}): {error}") from None
