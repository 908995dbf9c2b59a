"""Whoever receives facts without `recent` keeps that count."""

import socket

import numpy as np
import pytest

from controllers.episodes.outside import Recorder
from controllers.episodes.replaying import read_transitions
from controllers.heuristics import ETD
from controllers.parts.spec import AgentSpec
from controllers.rl import FV
from simulator.building import Building
from simulator.evolver import Evolver, EvolverConfig
from simulator.facts import FactReader, RecentTraffic, facts_of, state_from_facts
from simulator.scenario_files import load_scenario
from tests.support.helpers import run
from training.remote import wire
from training.remote.client import receive
from training.remote.server import Server
from training.roles.trainer import Trainer
from utils.code.gathering import gather
from utils.errors import InputError
from utils.hyper_params import HyperParams

LOBBY = load_scenario("lobby")
RATE = 2 * 4 + 2 * 6  # the column of riders a second from the lobby


@pytest.fixture(scope="module")
def states():
    return [step[1] for step in run(Evolver(EvolverConfig(horizon=120, seed=0)))][:30]


@pytest.fixture
def served(tmp_path, monkeypatch):
    """Its agent's reward is that column, so an answer shows what the server has counted."""
    monkeypatch.delenv(wire.TOKEN_VARIABLE, raising=False)
    path = tmp_path / "rate.py"
    path.write_text(f"def rate(batch): return batch.features()[:, [{RATE}] * 4]")
    agent = AgentSpec(HyperParams(), reward=gather(f"{path}:rate")).with_hparams(own_reward=True)
    with Server("0", LOBBY) as server:
        server.serve(agent, print).snapshot = Trainer(agent).snapshot()
        yield server


def bare(state):
    return {key: value for key, value in facts_of(state).items() if key != "recent"}


def row(state):
    return FV(state, state.rider, 6)


def ask(connection, kind, **fields):
    connection.sendall(wire.encode({"type": kind, **fields}))
    return receive(connection)


def test_facts_alone_serve_the_rules_but_no_agent(states):
    state = state_from_facts(LOBBY, bare(states[20]))
    assert ETD().pick(state, state.rider) == states[20].marginal_cost.argmin()
    assert "recent" not in facts_of(state)
    for rows in (
        state.as_batch(state.rider).features,
        state.as_batch(state.rider).relative_features,
    ):
        with pytest.raises(InputError, match=r"lack `recent`.*FactReader"):
            rows()


def test_a_reader_gives_the_inputs_of_our_own_simulator_in_each_episode(states):
    reader = FactReader(LOBBY)
    for index, state in enumerate(states * 2):
        with pytest.raises(InputError, match="differs from time_s"):
            reader.state(bare(state) | {"rider": state.rider._asdict() | {"arrival_s": 1e4}})
        facts = facts_of(state) if index == 10 else bare(state)
        np.testing.assert_allclose(row(reader.state(facts)), row(state), atol=1e-5)
    with pytest.raises(InputError, match="time runs backwards with riders under way"):
        reader.state(bare(states[5]))


def test_a_reader_that_joins_late_counts_the_riders_under_way(states):
    assert sum(len(car.riders) for car in states[3].cars) == 3
    late = FactReader(LOBBY).state(bare(states[3]))
    np.testing.assert_allclose(row(late), row(states[3]), atol=1e-5)


def test_floors_are_counted_by_their_names_too():
    building = Building(floors=3, floor_names=("G", "M", "T"))
    assert RecentTraffic(building).add(0, "T", "G") == [[0, 1, 0]] * 2


def test_a_recorder_counts_only_the_decisions_that_it_takes(states, tmp_path):
    with Recorder(tmp_path / "own.npz", LOBBY) as recorder:
        for state in states:
            with pytest.raises(InputError, match="action"):
                recorder.add(bare(state), 9)
            recorder.add(bare(state), 0)
    seen = read_transitions(tmp_path / "own.npz")["observations"]
    np.testing.assert_allclose(seen, [row(state) for state in states[:-1]], atol=1e-5)


def test_a_recorder_replaces_no_other_kind_of_file(tmp_path):
    (tmp_path / "survey.csv").write_text("time,origin,destination\n")
    with pytest.raises(InputError, match="not an earlier file of episodes"):
        Recorder(tmp_path / "survey.csv", LOBBY)


def test_the_server_counts_for_each_building_that_asks(served, states):
    def rate(connection, state, **fields):
        return ask(connection, "GET_ACTION", facts=bare(state), **fields)["reward"]

    with socket.create_connection(served.address, 30) as lasting:
        for state in states[:20] * 2:
            expected = pytest.approx(row(state)[RATE])
            assert rate(lasting, state) == rate(lasting, state) == expected  # it counts once
            with socket.create_connection(served.address, 30) as brief:
                assert rate(brief, state, client_id="a") == expected


def test_the_server_counts_on_through_the_fragments_of_an_episode(served, states):
    steps = [{"facts": bare(state), "action": 0} for state in states]
    first, second, third, again = (
        {"client_id": "a", "sequence": number, "ends_episode": number > 1, "steps": part}
        for number, part in enumerate([steps[:20], steps[20:25], steps[25:], steps])
    )
    with socket.create_connection(served.address, 30) as connection:
        for episodes in ([first], [first, second, second], [third, again]):
            connection.sendall(wire.encode({"type": "EPISODES", "episodes": episodes}))
        assert ask(connection, "GET_STATE", client_id="a")["last_sequence"] == 3
    *pieces, whole = (episode.fvs[:, 0, RATE] for episode in served.inbox.take()[1])
    np.testing.assert_allclose(whole, [row(state)[RATE] for state in states], rtol=1e-3)
    assert set(np.concatenate(pieces)) == set(whole)
