"""The code has all that the second release's lists promise. It may have more."""

import csv
import importlib
import io
import json
from contextlib import redirect_stdout
from operator import attrgetter
from types import SimpleNamespace

import gymnasium
import pytest

import compare
from controllers.agents import DQNPureJax
from controllers.episodes import read_transitions, stream_transitions
from controllers.heuristics import ETD
from controllers.policy_files import Policy
from controllers.rl import split_features, zero_inputs
from evaluation.entrants.names import factory
from evaluation.studies import load_criteria
from simulator.evolver import Evolver, EvolverConfig
from simulator.flags import ScenarioFlags
from simulator.scenario_files import load_scenario, shipped_scenarios
from tests.docs.first_release.promises import check_promise, flags_of
from tests.docs.second_release.promises import FORMAT_2, NEW_FLAGS, NEW_NAMES, WORDS
from training.settings import Settings
from utils.errors import InputError
from utils.hyper_params import HyperParams
from utils.settings.flags import flag_values, parse_flags

GIVEN, CHOICES = WORDS["What your code is given"], WORDS["Names that flags take"]
FIGURES = {figure for figures in WORDS["Figures"].values() for figure in figures}
OFFICE, COUNTS = FORMAT_2 / "office.toml", FORMAT_2 / "counts.csv"


def missing(promised, found):
    return sorted(set(promised) - set(found))


@pytest.mark.parametrize(("module", "promise"), NEW_NAMES)
def test_a_name_is_there_and_takes_its_arguments_in_their_order(module, promise):
    check_promise(importlib.import_module(module), promise)


@pytest.mark.parametrize(
    "grown",
    [
        lambda a, b=0, *, c=0: None,
        lambda a, b=0, new=0, *, c=0: None,
        lambda a=0, b=0, *, new=0, c=0, **more: None,
    ],
)
def test_a_new_optional_argument_keeps_a_promise(grown):
    check_promise(SimpleNamespace(f=grown), "f(a b= * c=)")


@pytest.mark.parametrize(
    "broken",
    [
        lambda a, b=0: None,
        lambda a, b, *, c=0: None,
        lambda a, *, b=0, c=0: None,
        lambda a, new=0, b=0, *, c=0: None,
        lambda a, b=0, *, c=0, new: None,
        lambda renamed, b=0, *, c=0: None,
    ],
)
def test_a_change_that_breaks_a_call_breaks_the_promise(broken):
    with pytest.raises(AssertionError, match="f now"):
        check_promise(SimpleNamespace(f=broken), "f(a b= * c=)")


@pytest.mark.parametrize("command", NEW_FLAGS)
def test_a_command_has_its_flags(command):
    assert missing(NEW_FLAGS[command], flags_of(command)) == []


@pytest.mark.parametrize(
    "flag", ["--calls", "--date-order", "--optimiser", "--inference", "--placement"]
)
def test_a_flag_takes_its_names(flag):
    for name in CHOICES[flag]:
        assert name in flag_values(parse_flags(Settings, [flag, name])).values()


def test_the_named_scenarios_and_criteria_are_shipped():
    assert missing(CHOICES["--scenario"], shipped_scenarios()) == ["any"]
    assert ScenarioFlags("any").load_for_training().name == "any"
    (name,) = CHOICES["--criteria"]
    assert [test.name for test in load_criteria(name).tests] == ["up-peak", "lunch"]


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=pytest.mark.slow if name in ("pretrained", "general") else ())
        for name in CHOICES["controllers"]
    ],
)
def test_a_named_controller_can_be_made(name):
    scenario = load_scenario("lunch", calls="buttons" if name in ("collective", "huff") else None)
    assert callable(factory(name, scenario, seed=0)().pick)


READERS = {
    "Keys of a scenario": (load_scenario, ""),
    "Keys of random buildings": (lambda path: ScenarioFlags(path).load_for_training(), "[any]"),
    "Keys of criteria": (load_criteria, "[[test]]"),
}


@pytest.mark.parametrize(("kind", "table"), [(kind, t) for kind in READERS for t in WORDS[kind]])
def test_a_table_knows_its_keys(tmp_path, kind, table):
    """Each key gets a value that fits none, and the complaint must not be about the key."""
    read, needed = READERS[kind]

    def is_known(key):
        line = f"{key} = [[[]]]"
        lines = [line, needed] if table == "the top" else [needed * (needed != table), table, line]
        (tmp_path / "file.toml").write_text("\n".join(lines))
        with pytest.raises(InputError) as refused:
            read(str(tmp_path / "file.toml"))
        return "unknown key" not in str(refused.value) and "belongs" not in str(refused.value)

    assert not is_known("no_such_key")
    assert [key for key in WORDS[kind][table] if not is_known(key)] == []


@pytest.mark.parametrize("scenario", ["office.toml", "buttons.toml"])
def test_a_batch_has_its_parts(scenario):
    has_buttons, seen = scenario == "buttons.toml", {}

    class Reader(ETD):
        def pick_batch(self, batch):
            for part in GIVEN["any batch"] + GIVEN["a batch under buttons"] * has_buttons:
                value = attrgetter(part.removesuffix("()"))(batch)
                seen[part] = value() if part.endswith("()") else value
                assert not callable(seen[part])
            return super().pick_batch(batch)

    Evolver(EvolverConfig(scenario=FORMAT_2 / scenario, controller=Reader(), seed=0)).step()
    assert missing(GIVEN["batch.offers()"], seen["offers()"].dtype.names) == []
    if has_buttons:
        assert missing(GIVEN["batch.cars()"], seen["cars()"].dtype.names) == []
        for part in ("call()", "calls()"):
            assert missing(GIVEN["batch.call() and batch.calls()"], seen[part].dtype.names) == []
    parts = GIVEN["split_features and zero_inputs"]
    hparams = HyperParams(num_floors=8, num_elevators=4)
    for inputs in (split_features(seen["features()"], hparams), zero_inputs(hparams)):
        assert list(inputs._fields[: len(parts)]) == parts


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


def test_transitions_have_their_arrays():
    path = FORMAT_2 / "list-episodes.npz"
    for arrays in (read_transitions(path), next(stream_transitions(path, size=4))):
        assert missing(GIVEN["read_transitions and stream_transitions"], arrays) == []


def test_the_environments_take_their_options_and_give_their_info():
    values = [
        OFFICE,
        120,
        "rgb_array",
        100,
        COUNTS,
        "1,2,3,4",
        "year-first",
        2,
        "destination",
        None,
    ]
    options = dict(zip(WORDS["Gymnasium"]["options"], values, strict=True))
    one = gymnasium.make("simulator.env:Hoistway-v0", **options)
    many = gymnasium.make_vec("simulator.env:Hoistway-v0", num_envs=2, **options)
    for env, action in ((one, 0), (many, [0, 0])):
        env.reset(seed=0, options={"episode": 0})
        keys = set()
        while "statistics" not in keys:
            *_, truncated, info = env.step(action)
            keys |= set(info)
            assert ("statistics" in info) == all([truncated] if env is one else truncated)
        assert missing(WORDS["Gymnasium"]["info"], keys) == []


def test_statistics_have_their_figures():
    evolver = Evolver(EvolverConfig(scenario=OFFICE, seed=0))
    evolver.step()
    assert missing(FIGURES, dir(evolver.stats())) == []


def printed_json(*arguments):
    with redirect_stdout(io.StringIO()) as printed:
        assert compare.main([*map(str, arguments), "--episodes", "2", "--json"]) == 0
    return json.loads(printed.getvalue())


def test_a_race_has_its_keys():
    race = printed_json(
        *("etd", "--scenario", FORMAT_2 / "buttons.toml", "--trace", COUNTS),
        *("--from", "08:00", "--epsilon", 0.1),
        *(word for by in CHOICES["--by"] for word in ("--by", by)),
    )
    entry, keys = race["controllers"]["etd"], WORDS["JSON"]
    assert (
        missing(keys["a race"] + keys["a race or a study"] + keys["a race with options"], race)
        == []
    )
    assert (
        missing(
            [*FIGURES, *keys["an entry"], *keys["any entry"], *keys["an entry with --by"]], entry
        )
        == []
    )
    assert missing(FIGURES, entry["banks"]["High"]) == []
    assert missing(CHOICES["--by"], entry["by"]) == []
    for part in ("intervals", "differences"):
        assert missing(WORDS["Figures"]["means with intervals"], entry[part]) == []
    assert missing(keys["a difference"], entry["differences"]["mean_wait_s"]) == []


@pytest.mark.slow
def test_a_sweep_has_its_keys():
    race = printed_json("etd", "--scenario", OFFICE, "--sweep")
    assert missing(WORDS["JSON"]["a race with --sweep"], race) == []
    assert missing(WORDS["JSON"]["a sweep"], race["sweep"]["etd"]) == []


@pytest.mark.slow
def test_a_group_has_its_keys():
    group = f"group={FORMAT_2}/buttons-run/*t-policy.npz"
    race = printed_json(group, "--scenario", FORMAT_2 / "buttons.toml")
    assert missing(WORDS["JSON"]["the entry of a group"], race["controllers"]["group"]) == []


@pytest.mark.filterwarnings("ignore:cars.Low.count=0 is left out")
def test_a_study_has_its_keys_and_its_files_have_their_columns(tmp_path):
    study = printed_json(
        *("etd", "--scenario", OFFICE, "--criteria", FORMAT_2 / "criteria.toml"),
        *("--vary", "cars.Low.count=2,3,0", "--by", "floor", "--by", "hour", "--by", "day"),
        *(word for flag in WORDS["CSV"] for word in (flag, tmp_path / flag)),
    )
    keys, case = WORDS["JSON"], study["cases"][0]
    assert (
        missing(keys["a study"] + keys["a race or a study"] + keys["a study with criteria"], study)
        == []
    )
    assert missing(keys["a race"] + keys["a case"] + keys["a case with criteria"], case) == []
    assert missing(keys["a calculation"], case["calculation"]["Low"]) == []
    assert missing(keys["an impossible case"], study["cases"][-1]) == []
    for entry in (case["controllers"]["etd"], case["controllers"]["etd"]["banks"]["Low"]):
        assert missing(keys["an entry in a study"] + keys["an entry with criteria"], entry) == []

    headers = {}
    for flag, first in WORDS["CSV"].items():
        headers[flag] = next(csv.reader((tmp_path / flag).read_text("utf-8-sig").splitlines()))
        assert headers[flag][: len(first)] == first
        assert missing(["scenario", "test", "cars.Low.count"], headers[flag]) == []
    means = WORDS["Figures"]["means with intervals"]
    differences = [f"{mean}{kind}_difference" for mean in means for kind in ("", "_design")]
    margins = [f"{column}_margin" for column in means + differences]
    further = ["from", "to", "error", *CHOICES["--by"], *keys["an entry with criteria"]]
    columns = means + WORDS["Figures"]["other figures"] + differences + margins + further
    assert missing(columns, headers["--csv"]) == []
