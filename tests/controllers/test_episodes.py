"""Stored episodes: recording them, their file, and the transitions that they give."""

import json
import zipfile

import numpy as np
import pytest

import compare as command
from controllers.episodes import (
    Recorder,
    files,
    load_episodes,
    read_transitions,
    stream_transitions,
)
from controllers.episodes.files import FORMAT_VERSION
from controllers.episodes.replaying import Replayer, in_chunks, whole_spans
from controllers.heuristics import ETD
from controllers.parts.spec import AgentSpec
from controllers.policy_files import PRETRAINED, Policy
from controllers.rl import FV
from evaluation.comparison import compare
from simulator.evolver import Evolver, EvolverConfig
from simulator.facts import facts_of
from simulator.scenario_files import load_scenario
from tests.support.helpers import BANKS, ROOT, Rule, refusal, run, scripted
from utils.errors import InputError
from utils.hyper_params import HyperParams
from utils.storage.archives import read_archive, write_archive


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data.npz"


def test_recording_changes_no_figure_and_the_file_is_compact(path, capsys):
    words = ["etd", "nearest", "--episodes", "3", "--json"]
    assert command.main(words) == command.main([*words, "--record", str(path)]) == 0
    plain, recorded = capsys.readouterr().out.split("\n}\n")[:2]
    stored = load_episodes(path)
    assert plain == recorded
    assert stored.episodes["controller"].tolist() == [0, 1] * 3
    assert (stored.choices["probability"] == 1).all()
    assert path.stat().st_size < 10 * len(stored.choices)


def test_transitions_are_those_that_an_evolver_gives(path):
    compare(["etd"], BANKS, episodes=2, seed=7, record=path)
    arrays = read_transitions(path)
    steps = run(Evolver(EvolverConfig(scenario=BANKS, controller=ETD(), seed=7, race=True)))
    own = {name: array[arrays["episodes"] == 0] for name, array in arrays.items()}
    rows = np.array([FV(state, rider, 6) for rider, state, *_ in steps])
    np.testing.assert_allclose(own["observations"], rows[:-1], atol=1e-5)
    np.testing.assert_allclose(own["next_observations"], rows[1:], atol=1e-5)
    np.testing.assert_allclose(own["rewards"], [step[3] for step in steps[:-1]])
    assert own["actions"].tolist() == [step[2] for step in steps[:-1]]
    assert np.flatnonzero(own["truncations"]).tolist() == [len(steps) - 2]
    assert (own["eligible"].sum(axis=1) == 2).all()


@pytest.mark.parametrize("calls", ["destination", "buttons"])
@pytest.mark.parametrize("name", ["etd", "random"])
def test_choices_are_as_likely_as_they_say_and_play_back_to_the_races_cost(path, name, calls):
    result = compare([name], BANKS.with_calls(calls), episodes=4, epsilon=0.3, record=path)
    arrays, overall = read_transitions(path), result.overall(name)
    assert arrays["eligible"][np.arange(len(arrays["steps"])), arrays["actions"]].all()
    # Only each episode's last reward is missing.
    assert -arrays["rewards"].sum() / overall.riders == pytest.approx(overall.mean_cost, rel=0.01)
    # Weighed by 1 / probability, the choices count each eligible car once.
    options = arrays["eligible"].sum(axis=1).mean()
    assert np.mean(1 / arrays["probabilities"]) == pytest.approx(options, rel=0.07)


def test_exploration_is_the_same_however_a_controller_is_called(path):
    one_by_one = Rule(lambda state, rider: ETD().pick(state, rider))
    compare({"a": "etd", "b": one_by_one}, BANKS, episodes=2, epsilon=0.2, record=path)
    stored = load_episodes(path)
    a0, b0, a1, b1 = np.split(stored.choices, stored.starts[1:-1])
    assert (a0.tolist(), a1.tolist()) == (b0.tolist(), b1.tolist())
    assert set(stored.choices["probability"].tolist()) == {np.float32(0.1), np.float32(0.9)}


@pytest.mark.parametrize("calls", ["destination", "buttons"])
def test_a_chunk_is_the_same_whichever_was_read_before_it(path, calls):
    listed = scripted(BANKS.with_calls(calls), [(3 * n, 0, 1 + n % 5) for n in range(300)])
    compare(["eta", "etd"], listed.scaled(1.5), epsilon=0.1, record=path)
    stored, observer = load_episodes(path), AgentSpec.of(HyperParams()).observer()
    chunks, replayer = in_chunks(whole_spans(stored), 100), Replayer(stored, observer)
    forwards = [replayer.pieces(chunk) for chunk in chunks]
    np.testing.assert_equal([replayer.pieces(chunk) for chunk in chunks[::-1]], forwards[::-1])
    sizes = [len(arrays["steps"]) for arrays in stream_transitions(stored, size=100)]
    assert (max(sizes), sum(sizes)) == (100, len(stored.choices) - 2)


def test_any_agents_features_can_be_made(path):
    compare(["etd"], BANKS, episodes=1, record=path)
    general = Policy.load(PRETRAINED / "general.npz")
    width = general.spec.with_hparams(num_elevators=4).row_size
    assert read_transitions(path, general)["observations"].shape[1] == width


def test_an_outside_simulators_episodes_keep_their_facts_and_their_rewards(path):
    steps = run(Evolver(EvolverConfig(scenario=BANKS, controller=ETD(), seed=1, horizon=300)))
    with pytest.raises(InputError, match="time runs backwards"), Recorder(path, BANKS) as recorder:
        for reward in (None, -7):
            for _, state, car, _ in steps:
                recorder.add(facts_of(state) | {"recent": None}, np.int64(car), 0.5, reward)
            recorder.end_episode()
        for _, state, car, _ in (steps[1], steps[0]):
            recorder.add(facts_of(state), car)
    arrays, count = read_transitions(path), len(steps) - 1
    rows = [FV(state, rider, 6) for rider, state, *_ in steps[:-1]]
    np.testing.assert_allclose(arrays["observations"], rows * 2, atol=1e-4)
    np.testing.assert_allclose(arrays["rewards"], [s[3] for s in steps[:-1]] + [-7] * count)
    assert (arrays["probabilities"] == 0.5).all()


def changed(array, field, index, value):
    def change(about, arrays):
        arrays[array][field][index] = value

    return change


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (changed("riders", "origin", 3, 6), "a rider"),
        (changed("riders", "destination", 3, -1), "a rider"),
        (changed("riders", "arrival_s", 3, np.nan), "a rider"),
        (changed("riders", "arrival_s", 3, 3000), "a rider"),
        (changed("riders", ["origin", "destination"], 3, (1, 5)), "a trip"),
        (changed("choices", "car", 3, 4), "a chosen car"),
        (changed("choices", "car", slice(None), 0), "does not serve both"),
        (changed("choices", "probability", 3, 2), "a probability"),
        (changed("episodes", "decisions", 0, 2**62), "the count of its choices"),
        (changed("episodes", "riders", 0, -1), "the count of its riders"),
        (lambda about, arrays: arrays.pop("riders"), "does not have the arrays"),
        (lambda about, arrays: arrays.update(riders=np.zeros(3)), "the type of its riders"),
        (lambda about, arrays: about.update(format_version=FORMAT_VERSION + 1), "upgrade"),
        (lambda about, arrays: about.update(scenario={"cars": 3}), "damaged settings"),
    ],
)
def test_a_file_that_cannot_be_right_never_reaches_the_kernel(path, damage, cause):
    compare(["etd"], BANKS, episodes=2, record=path)
    about, arrays = read_archive(path, FORMAT_VERSION, "")
    damage(about, arrays)
    write_archive(path, FORMAT_VERSION, about, arrays)
    with pytest.raises(InputError, match=cause):
        read_transitions(path)


def test_a_damaged_a_pickled_or_an_oversized_file_is_refused(path, monkeypatch):
    compare(["etd"], BANKS, episodes=1, record=path)
    whole = path.read_bytes()
    for content in (b"", whole[:-50], whole[:3000] + bytes([whole[3000] ^ 1]) + whole[3001:]):
        path.write_bytes(content)
        with pytest.raises(InputError, match="is damaged"):
            load_episodes(path)
    np.savez(path, about=json.dumps({"format_version": 1}), choices=np.array([print], object))
    with pytest.raises(InputError, match="is damaged"):
        load_episodes(path)
    with pytest.raises(InputError, match="not a Hoistway file of episodes"):
        load_episodes(PRETRAINED / "general.npz")
    monkeypatch.setattr(files, "MOST_BYTES", 1_000_000)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as bomb:
        bomb.writestr("choices.npy", bytes(2_000_000))
    with pytest.raises(InputError, match="holds 2,000,000 bytes; the limit is 1,000,000"):
        load_episodes(path)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--epsilon 2", "--epsilon must be a number from 0 to 1"),
        ("--record d.npz --vary cars.count=3,4", "--record stores one race"),
        ("--record nowhere/d.npz", "its folder does not exist"),
        ("--epsilon 0.1 --sweep", "cannot go with --epsilon"),
    ],
)
def test_a_bad_request_is_refused(words, cause, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cause in refusal(command.main, capsys, "etd", *words.split())
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("name", "count"), [("episodes", 2), ("outside-episodes", 1)])
def test_files_of_format_1_still_open(name, count):
    stored = load_episodes(ROOT / f"tests/fixtures/format-2/{name}.npz")
    assert stored.scenario.building == load_scenario("lobby").building
    assert len(read_transitions(stored)["rewards"]) == len(stored.choices) - count > 0
