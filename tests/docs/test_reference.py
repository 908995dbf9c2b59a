"""What the reference shows exists, and every flag and key is in it. The lists are read from the
manual itself."""

import dataclasses
import importlib
import inspect
import io
import re
import tomllib
from contextlib import redirect_stdout, suppress
from functools import cache, reduce
from operator import attrgetter

import gymnasium
import numpy as np
import pytest

import compare
from controllers.agents import DQNPureJax
from controllers.catalogue.names import factory
from controllers.episodes import read_transitions, stream_transitions
from controllers.heuristics import ETD
from controllers.policy_files import Policy
from controllers.protocol import BatchController
from controllers.rl import FV, split_features, zero_inputs
from evaluation.studies import load_criteria
from simulator import scenario_files
from simulator.evolver import Evolver, EvolverConfig
from simulator.flags import ScenarioFlags
from simulator.kernel.rows.flat import FloorBlock, PlanColumn
from simulator.mixes.ranges import Ranges
from simulator.people import Riders
from simulator.scenario_files import load_scenario, shipped_scenarios
from simulator.statistics import Statistics
from simulator.traffic import Period
from tests.support.helpers import BANKS, FORMAT_2, run
from tests.support.manual import (
    GUIDES,
    README,
    REFERENCE,
    blocks,
    listed,
    public_names,
    quoted,
    rows,
    section,
)
from training.settings import Settings
from utils.errors import InputError
from utils.hyper_params import HyperParams
from utils.settings.flags import flag_values, parse_flags

COMMANDS = ("compare", "learn", "tune")
USERS_PAGES = [README, *sorted(GUIDES.glob("*.md")), *sorted(REFERENCE.glob("*.md"))]
FLAG = r"(?<![\w#-])--[a-z][a-z-]*"
OFFICE, BUTTONS = FORMAT_2 / "office.toml", FORMAT_2 / "buttons.toml"


def fields(kind):
    return {field.name for field in dataclasses.fields(kind) if field.init}


def find(owner, name):
    """A field of a dataclass exists though the class has no value for it."""
    is_field = name in getattr(owner, "__dataclass_fields__", ())
    return None if is_field else getattr(owner, name)


@pytest.mark.parametrize(("module", "name"), public_names())
def test_a_name_is_in_the_module_of_its_row(module, name):
    reduce(find, name.split("."), importlib.import_module(module))


@pytest.mark.parametrize(
    "call", [*listed("python.md", "The Evolver"), *listed("python.md", "A loop of your own")]
)
def test_a_call_takes_the_arguments_that_are_shown(call):
    name, *arguments = re.findall(r"\w[\w.]*", call)
    (module,) = (module for module, each in public_names() if each == name)
    function = attrgetter(name)(importlib.import_module(module))
    assert set(arguments) <= inspect.signature(function).parameters.keys()


@cache
def flags_of(command):
    """Those that `--help` has an entry for. A mention in another flag's help does not count."""
    with redirect_stdout(io.StringIO()) as printed, suppress(SystemExit):
        importlib.import_module(command).main(["--help"])
    entries = re.findall(r"^  (-.*?)(?:  |$)", printed.getvalue(), re.MULTILINE)
    return set(re.findall(FLAG, " ".join(entries)))


@pytest.mark.parametrize("command", COMMANDS)
def test_every_flag_is_in_the_reference(command):
    shown = {flag for p in REFERENCE.glob("*.md") for flag in re.findall(FLAG, p.read_text())}
    assert "--scenario" in flags_of(command)
    assert {flag for flag in flags_of(command) - shown if not flag.startswith("--no-")} == set()


@pytest.mark.parametrize("page", USERS_PAGES, ids=lambda page: page.name)
def test_every_flag_that_a_page_shows_exists(page):
    text = page.read_text().replace("\\\n", " ")
    for command in COMMANDS:
        for line in re.findall(rf"(?:{command}\.py|hoistway-{command}) ([^`#\n]*)", text):
            assert set(re.findall(FLAG, line)) <= flags_of(command), line
    alone = {flag for words in quoted(text) for flag in re.findall(f"^{FLAG}", words)}
    assert alone - set().union(*map(flags_of, COMMANDS)) <= {"--shm-size"}  # which is Docker's


@pytest.mark.parametrize(
    ("flag", "names"),
    [
        ("--calls", "destination buttons"),
        ("--date-order", "day-first month-first year-first"),
        ("--optimiser", "muon adam adamw rmsprop sgd"),
        ("--inference", "local central"),
        ("--placement", "PACK SPREAD"),
    ],
)
def test_a_flag_takes_its_names(flag, names):
    for name in names.split():
        assert name in flag_values(parse_flags(Settings, [flag, name])).values()


# The keys of [[riders]] have a section of their own.
TABLES = {name: kind for name, kind in scenario_files.TABLES.items() if kind is not Riders}


def keys_shown():
    """By table, in the reference of scenarios."""
    defaults = tomllib.loads(blocks(REFERENCE / "scenarios.md", "toml")[0])
    keys = {"top level": set()}
    for name in TABLES:
        keys[name] = set(defaults[name][0] if isinstance(defaults[name], list) else defaults[name])
    for names, table, _ in rows("scenarios.md", "Further keys"):
        keys[table].update(quoted(names))
    return keys


def is_known(read, path, text):
    """The key in the text gets a value that fits none. The complaint must not be about the key."""
    path.write_text(text.replace("?", "[[[]]]"))
    with pytest.raises(InputError) as refused:
        read(str(path))
    return "unknown key" not in str(refused.value) and "belongs" not in str(refused.value)


def test_the_keys_of_a_scenario_are_those_that_are_shown(tmp_path):
    shown = keys_shown()
    for table, keys in shown.items():
        prefix = f"{table}." * (table in TABLES)
        tried = keys | {"no_such_key"}
        known = {
            k for k in tried if is_known(load_scenario, tmp_path / "f.toml", f"{prefix}{k} = ?")
        }
        assert known == keys
    for table, kind in TABLES.items():
        assert fields(kind) <= shown[table]
    assert fields(Riders) == set(listed("scenarios.md", "Kinds of rider"))


def test_the_documented_defaults_are_the_defaults(tmp_path):
    (tmp_path / "shown.toml").write_text(blocks(REFERENCE / "scenarios.md", "toml")[0])
    (tmp_path / "empty.toml").write_text("traffic.riders_per_5min = 126")
    shown, empty = (
        compare.compare(["etd"], load_scenario(tmp_path / name, demand=0.1), episodes=1).overall(
            "etd"
        )
        for name in ("shown.toml", "empty.toml")
    )
    assert shown == empty


def test_the_keys_of_random_buildings_are_those_that_are_shown():
    shown = {
        key.strip("`"): default for key, default, _ in rows("scenarios.md", "Random buildings")
    }
    assert shown.keys() == fields(Ranges)
    for field in dataclasses.fields(Ranges):
        assert not isinstance(field.default, float) or shown[field.name] == str(field.default)


def test_the_keys_of_a_test_and_of_its_limits_exist(tmp_path):
    def known(keys, line):
        return {k for k in keys if is_known(load_criteria, tmp_path / "f.toml", line.format(k))}

    own = set(listed("studies.md", "A file of criteria")) - {"[[traffic]]"} | fields(Period)
    assert known(own | {"no_such_key"}, "[[test]]\n{} = ?") == own
    limits = known(fields(Statistics), "[[test]]\nlimits.{} = ?")
    assert "mean_wait_s" in limits <= set(quoted(section("studies.md", "A file of criteria")))


def test_the_named_scenarios_and_criteria_are_shipped():
    assert set(listed("scenarios.md", "Shipped scenarios")) <= set(shipped_scenarios())
    assert set(shipped_scenarios()) <= set(quoted((REFERENCE / "scenarios.md").read_text()))
    assert ScenarioFlags("any").load_for_training().name == "any"
    assert [test.name for test in load_criteria("bco").tests] == listed("studies.md", "Criteria")


@pytest.mark.parametrize(
    ("heading", "calls"), [("Baselines", "destination"), ("Baselines for buttons", "buttons")]
)
def test_each_baseline_can_be_made(heading, calls):
    for name in listed("controllers.md", heading):
        assert callable(factory(name, load_scenario("lunch", calls=calls), seed=0)().pick)


def paths(cell):
    """A cell such as "`batch.time_s`, `.origin`" stands for batch.time_s and batch.origin."""
    first, *others = quoted(cell)
    return [first, *(first.rpartition(".")[0] + other for other in others)]


def test_a_state_has_its_parts():
    rider, state, *_ = Evolver(EvolverConfig(scenario=OFFICE, seed=0)).step()
    call, under_buttons, *_ = Evolver(EvolverConfig(scenario=BUTTONS, seed=0)).step()
    for cell, _ in rows("controllers.md", "The state"):
        for path in paths(cell):
            eval(path, {"rider": rider, "call": call, "state": under_buttons, "i": 0})
            if not path.startswith(("call", "state.calls")):
                eval(path, {"rider": rider, "state": state, "i": 0})


@pytest.mark.parametrize("scenario", [OFFICE, BUTTONS], ids=lambda path: path.stem)
def test_a_batch_has_its_parts_and_they_have_their_fields(scenario):
    seen = {}

    class Reader(ETD):
        def pick_batch(self, batch):
            for cell, meaning in rows("controllers.md", "The batch"):
                for path in paths(cell):
                    if scenario == BUTTONS or not path.startswith(("batch.call", "batch.cars")):
                        seen[path] = eval(path, {"batch": batch}), meaning
            return super().pick_batch(batch)

    Evolver(EvolverConfig(scenario=scenario, controller=Reader(), seed=0)).step()
    assert "batch.offers()" in seen
    for value, meaning in seen.values():
        assert not callable(value)
        if names := quoted(meaning.partition("with the fields")[2].partition(". ")[0]):
            assert set(names) <= set(value.dtype.names)


def test_a_batch_controller_reads_what_the_built_in_ones_read():
    steps = iter(run(Evolver(EvolverConfig(scenario=BANKS, seed=0, race=True))))

    class Reader(BatchController):
        def pick_batch(self, batch):
            rider, state, _, _ = next(steps)
            assert len(batch) == 1 and batch.active.tolist() == [True]
            assert (batch.origin[0], batch.destination[0], batch.time_s[0]) == rider
            assert batch.eligible[0].tolist() == state.eligible.tolist()
            assert batch.assigned[0].tolist() == [len(car.riders) for car in state.cars]
            assert batch.positions_m()[0].tolist() == [car.position_m for car in state.cars]
            assert batch.installation.building == state.building
            assert batch.installation.levels_m.tolist() == list(state.levels_m.values())
            for name in ("marginal_cost", "pickup_s", "added_return_s", "added_stops"):
                np.testing.assert_allclose(batch.offers()[name][0], getattr(state, name), atol=1e-6)
            np.testing.assert_allclose(batch.features()[0], FV(state, rider, 6), atol=1e-6)
            return ETD().pick_batch(batch)

    compare.compare([Reader], BANKS, episodes=1)
    assert next(steps, None) is None


@pytest.mark.slow
def test_an_agent_has_an_observer_that_makes_its_rows():
    agent = DQNPureJax.from_policy(Policy.load(FORMAT_2 / "any-building-policy.npz"))
    shapes = []

    class Reader(ETD):
        def pick_batch(self, batch):
            shapes.append(agent.q_values(agent.observer.rows(batch)).shape)
            return super().pick_batch(batch)

    Evolver(EvolverConfig(scenario=OFFICE, controller=Reader(), seed=0)).step()
    assert shapes == [(1, 4)]


def test_the_page_of_inputs_has_every_part_and_every_column_in_its_place():
    hparams = HyperParams()
    rider, state, *_ = Evolver(EvolverConfig(seed=0)).step()
    for inputs in (split_features(FV(state, rider, 6)[None], hparams), zero_inputs(hparams)):
        assert list(inputs._fields) == listed("inputs.md", "The agent's inputs")
    page = (REFERENCE / "inputs.md").read_text()
    for column in (*PlanColumn, *FloorBlock):
        assert f"| {column.value} | {column.name.lower().replace('_', ' ')} |" in page


def test_transitions_have_their_arrays():
    path = FORMAT_2 / "list-episodes.npz"
    for arrays in (read_transitions(path), next(stream_transitions(path, size=4))):
        assert set(listed("python.md", "Transitions")) == arrays.keys()


def test_the_environments_take_their_options_and_give_their_info():
    options = {"scenario": OFFICE, "horizon": 120, "render_mode": "rgb_array", "demand": 2}
    options |= {"trace": FORMAT_2 / "counts.csv", "columns": "1,2,3,4", "date_order": "year-first"}
    options |= {"max_episode_steps": 100, "calls": "destination", "counts": None}
    assert options.keys() <= set(quoted(section("environments.md", "Environments")))
    one = gymnasium.make("simulator.env:Hoistway-v0", **options)
    many = gymnasium.make_vec("simulator.env:Hoistway-v0", num_envs=2, **options)
    for env, action in ((one, 0), (many, [0, 0])):
        env.reset(seed=0, options={"episode": 0})
        keys = set()
        while "statistics" not in keys:
            *_, truncated, info = env.step(action)
            keys |= set(info)
            assert ("statistics" in info) == all([truncated] if env is one else truncated)
        assert keys >= {"action_mask", "masked_action", "statistics"}
