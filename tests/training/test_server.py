"""The server and the client on real loopback sockets, with no trainer behind them."""

import asyncio
import json
import pickle
import select
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from itertools import pairwise

import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from controllers.parts.spec import AgentSpec
from controllers.policy_files import FORMAT_VERSION
from controllers.rl import FV
from examples.agents.stops import STOP_COST_S
from simulator.evolver import Evolver, EvolverConfig
from simulator.facts import facts_of
from tests.support.helpers import ALL_OWN_PARTS, BANKS, ROOT, run
from training.remote import inbox, server, wire
from training.remote.client import Client, receive
from training.remote.server import Server, read_message
from training.remote.wire import ProtocolError
from training.roles.returns import Returns, n_step_returns
from training.roles.trainer import Trainer
from utils.code.gathering import gather
from utils.errors import InputError
from utils.hyper_params import HyperParams

HPARAMS = HyperParams(gamma=0, return_steps=4, twins=1, epsilon=0)  # so its policy is ETD


@pytest.fixture(scope="module")
def played():
    return run(Evolver(EvolverConfig(scenario=BANKS, horizon=1500, seed=0)))


@pytest.fixture
def steps(played):
    return [{"facts": facts_of(state), "action": car} for _, state, car, _ in played[:40]]


@pytest.fixture
def stack(monkeypatch):
    monkeypatch.delenv(wire.TOKEN_VARIABLE, raising=False)
    with ExitStack() as stack:
        yield stack


def start(stack, port=0, agent=None):
    agent = agent or AgentSpec(HPARAMS)
    started = stack.enter_context(Server(str(port), BANKS))
    started.serve(agent, print).snapshot = Trainer(agent).snapshot()
    started.connect = lambda: stack.enter_context(socket.create_connection(started.address, 30))
    return started


@pytest.fixture
def served(stack):
    return start(stack)


def frame(body):
    return b"%08d" % len(body) + body


def ask(connection, kind, **fields):
    connection.sendall(wire.encode({"type": kind, **fields}))
    return receive(connection)


def fragment(steps, sequence=0, ends=True, client="a"):
    return {"client_id": client, "sequence": sequence, "ends_episode": ends, "steps": steps}


def send(connection, *fragments):
    """Returns the last number stored."""
    connection.sendall(wire.encode({"type": "EPISODES", "episodes": list(fragments)}))
    return ask(connection, "GET_STATE", client_id=fragments[-1]["client_id"])["last_sequence"]


def transitions(taken, hparams):
    found = []
    for rows in map(Returns(hparams.gamma, hparams.return_steps).rows, taken[1]):
        for i in np.flatnonzero(rows.steps):
            ends = rows.fvs[i].tobytes(), rows.fvs[i + rows.steps[i]].tobytes()
            found.append((*ends, rows.actions[i, 0], rows.returns[i, 0], rows.steps[i]))
    return found


def is_silent(connection):
    return not select.select([connection], [], [], 0.3)[0]


def test_the_handshake_and_an_action(served, played):
    connection = served.connect()
    assert served.address[0] == "127.0.0.1"
    assert ask(connection, "PING") == {"type": "PONG"}
    config, state = ask(connection, "GET_CONFIG"), ask(connection, "GET_STATE", client_id="a")
    assert (config["scenario"]["building"]["floors"], config["protocol_version"]) == (6, 1)
    assert (state["type"], state["version"], state["last_sequence"]) == ("SET_STATE", 0, -1)
    np.testing.assert_equal(wire.unpack_weights(state["weights"]), served.inbox.snapshot.weights)
    for _, own, car, _ in played[:30]:
        assert ask(connection, "GET_ACTION", facts=facts_of(own))["action"] == car


@pytest.mark.parametrize("cuts", [(0, 40), (0, 1, 2, 3, 20, 20, 39, 40, 40), tuple(range(41))])
@pytest.mark.slow
def test_fragments_give_the_returns_of_the_whole_episode(served, steps, played, cuts):
    connection, hparams = served.connect(), HyperParams(gamma=0.9, return_steps=4)
    steps[5]["reward"] = 123.0
    parts = [steps[a:b] for a, b in pairwise(cuts)]
    for number, part in enumerate(parts):
        piece = fragment(part, number, ends=number == len(parts) - 1)
        assert send(connection, piece, piece) == send(connection, piece) == number  # counts once
    rewards = np.array([123 if i == 5 else step[3] for i, step in enumerate(played[:39])])
    returns, counts = n_step_returns(rewards, 0.9, hparams.return_steps)
    fvs = np.array([FV(state, rider, 6) for rider, state, _, _ in played[:40]])
    first, after, actions, ours, lengths = zip(
        *transitions(served.inbox.take(), hparams), strict=True
    )
    assert (list(actions), list(lengths)) == ([step[2] for step in played[:39]], counts.tolist())
    np.testing.assert_allclose(ours, returns, rtol=1e-5)
    for rows, expected in ((first, fvs[:39]), (after, fvs[np.arange(39) + counts])):
        np.testing.assert_allclose(np.frombuffer(b"".join(rows), "f2"), expected.ravel(), atol=5e-3)


def test_no_return_runs_over_a_gap_or_into_another_clients_steps(served, steps):
    connection = served.connect()
    send(connection, fragment(steps[:10], ends=False), fragment(steps[20:25], client="b"))
    send(connection, fragment(steps[30:36], sequence=2))
    lengths = [t[4] for t in transitions(served.inbox.take(), HPARAMS)]
    assert sorted(lengths) == sorted([*[4] * (6 + 1 + 2), *[3, 2, 1] * 3])


def spoiled(steps, **changes):
    return wire.encode(
        {"type": "EPISODES", "episodes": [fragment(steps[:9]), fragment([steps[9] | changes], 1)]}
    )


FAULTS = {
    "eight ASCII digits": lambda steps: b"GET / HTTP/1.1\r\n\r\n",
    "must start with eight": lambda steps: b"-0000001",
    "middle of a frame": lambda steps: spoiled(steps)[:-5],
    "over the limit": lambda steps: b"99999999",
    "not valid MessagePack": lambda steps: frame(pickle.dumps(steps[:1])),
    "must be a map": lambda steps: frame(msgpack.packb([1])),
    "nested more than": lambda steps: frame(b"\x82\xa4type\xa4PING\xa1x" + b"\x91" * 20 + b"\x01"),
    "extension types": lambda steps: wire.encode({"type": "PING", "x": msgpack.ExtType(1, b"")}),
    "unknown type": lambda steps: wire.encode({"type": "SHUT_DOWN"}),
    "protocol_version is 1": lambda steps: wire.encode({"type": "PING", "protocol_version": 2}),
    "must be a list of maps": lambda steps: wire.encode({"type": "EPISODES", "episodes": 3}),
    "cars must be a list of 4": lambda steps: spoiled(
        steps, facts=steps[9]["facts"] | {"cars": []}
    ),
    "NaN": lambda steps: spoiled(steps, reward=float("nan")),
    "action must be": lambda steps: spoiled(steps, action=4),
    "cannot make the trip": lambda steps: spoiled(steps, action=steps[9]["action"] ^ 1),
    "time runs backwards": lambda steps: wire.encode(
        {"type": "EPISODES", "episodes": [fragment(steps[9:], ends=False), fragment(steps[:9], 1)]}
    ),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_fault_gets_error_and_closes_only_its_own_connection(served, steps, cause):
    faulty, other = served.connect(), served.connect()
    faulty.sendall(FAULTS[cause](steps))
    faulty.shutdown(socket.SHUT_WR)
    answer = receive(faulty)
    assert answer["type"] == "ERROR" and cause in answer["cause"]
    assert faulty.recv(1) == b""
    assert (served.inbox.take(), served.inbox.places) == (None, {})
    assert send(other, fragment(steps)) == 0


def test_a_client_that_stalls_or_vanishes_holds_up_no_one(served, steps):
    stalled, deaf, gone = (served.connect() for _ in range(3))
    stalled.sendall(b"00001000half")
    deaf.sendall(wire.encode({"type": "GET_STATE"}) * 500)  # and never reads the answers
    gone.sendall(wire.encode({"type": "GET_STATE"}))
    gone.close()
    assert send(served.connect(), fragment(steps)) == 0


def test_the_limits_on_idle_time_and_clients(served, monkeypatch):
    monkeypatch.setattr(server, "MAX_CLIENTS", 1)
    first = served.connect()
    ask(first, "PING")
    assert "limit of 1 connections" in receive(served.connect())["cause"]
    monkeypatch.setattr(server, "IDLE_S", 0.2)
    ask(first, "PING")
    assert "no whole frame came" in receive(first)["cause"]


def test_a_client_is_held_back_while_the_trainer_is_behind(served, steps, monkeypatch):
    monkeypatch.setattr(inbox, "MAX_WAITING_DECISIONS", 10)
    connection = served.connect()
    send(connection, fragment(steps))
    waiting = {"type": "EPISODES_AND_GET_STATE", "episodes": [fragment(steps, 1)]}
    connection.sendall(wire.encode(waiting))
    assert is_silent(connection) and served.inbox.places["a"].sequence == 0
    served.inbox.take()
    assert is_silent(connection)  # for fresh weights
    served.inbox.snapshot = served.inbox.snapshot._replace(version=5)
    answer = receive(connection)
    assert (answer["version"], answer["last_sequence"]) == (5, 1)


def test_a_token_is_needed_off_loopback_and_is_checked(stack, monkeypatch):
    with pytest.raises(InputError, match=r"HOISTWAY_TOKEN.*not encrypted"):
        Server("0.0.0.0:0", BANKS)  # refused before any socket is made
    monkeypatch.setenv(wire.TOKEN_VARIABLE, "sésame")
    served = start(stack)
    assert "token" in ask(served.connect(), "GET_STATE")["cause"]
    assert "over the limit" in ask(served.connect(), "PING", token="x" * 5000)["cause"]
    assert stack.enter_context(Client(served.address[1])).version == 0
    monkeypatch.setenv(wire.TOKEN_VARIABLE, "barley")
    with pytest.raises(ProtocolError, match="token"):
        Client(served.address[1])


def test_a_port_in_use_is_a_clear_error(served):
    with pytest.raises(InputError, match="already in use"):
        Server(str(served.address[1]), BANKS)


@pytest.mark.slow
def test_the_client_waits_for_the_server_picks_locally_and_reconnects(stack, played, monkeypatch):
    monkeypatch.setattr(inbox.Inbox, "is_drained", property(lambda _: True, lambda *_: None), False)
    port = (first := start(stack)).address[1]
    first.close()
    with pytest.raises(ConnectionError, match="no Hoistway server answers"):
        Client(port, patience_s=0.3)
    servers = []
    threading.Timer(0.5, lambda: servers.append(start(stack, port))).start()
    client = stack.enter_context(Client(port))
    for index, (_, state, car, reward) in enumerate(played):
        assert client.pick(facts_of(state) | {"recent": None}) == car
        assert client.reward == pytest.approx(reward)
        client.reward = -index
        if index == 200:
            servers[0].close()
            servers.append(start(stack, port))
    client.end_episode()
    stored = [t for each in servers for t in transitions(each.inbox.take(), HPARAMS)]
    # The four decisions whose returns the first server had not completed went with it.
    assert [-t[3] for t in stored] == [*range(124), *range(128, len(played) - 1)]
    expected = FV(played[50][1], played[50][0], 6)
    np.testing.assert_allclose(np.frombuffer(stored[50][0], "f2"), expected, atol=5e-3)


RLLIB = """
import json, socket, sys
import training.remote.client
assert "ray" not in sys.modules
from ray.rllib.env.external.rllink import get_rllink_message, send_rllink_message

with socket.create_connection(("127.0.0.1", int(sys.argv[1]))) as connection:
    for message in json.load(sys.stdin):
        send_rllink_message(connection, message)
        if message["type"] != "EPISODES":
            kind, body = get_rllink_message(connection)
            print(kind, body.get("last_sequence"))

# RLlib has now made msgpack unpickle arrays of objects. Ours must leave this a plain map.
import msgpack, numpy
body = msgpack.packb({"type": "PING", "x": numpy.array([None], dtype=object)})
assert isinstance(msgpack.unpackb(body)["x"], numpy.ndarray)
assert isinstance(training.remote.wire.decode(body)["x"], dict)
"""


@pytest.mark.slow
def test_rllibs_own_functions_shake_hands_and_deliver_episodes(served, steps, monkeypatch):
    monkeypatch.setattr(inbox.Inbox, "is_drained", property(lambda _: True, lambda *_: None), False)
    messages = [{"type": kind} for kind in ("PING", "GET_CONFIG", "GET_STATE")]
    messages += [
        {"type": "EPISODES", "episodes": [fragment(steps[:20], ends=False)]},
        {"type": "EPISODES_AND_GET_STATE", "episodes": [fragment(steps[20:], 1)]},
    ]
    words = [sys.executable, "-c", RLLIB, str(served.address[1])]
    done = subprocess.run(
        words, input=json.dumps(messages), cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines() == [
        "PONG None",
        "SET_CONFIG None",
        "SET_STATE -1",
        "SET_STATE 1",
    ]
    assert len(transitions(served.inbox.take(), HPARAMS)) == 39


PLAIN = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.text() | st.binary(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)


@given(
    st.lists(PLAIN.map(lambda value: {"type": "PING", "x": value}), max_size=3),
    st.binary(max_size=40) | st.binary(max_size=40).map(frame),
    st.integers(1, 50),
)
def test_the_frame_reader_gives_what_was_sent_however_it_is_cut_and_then_refuses_junk(
    messages, junk, size
):
    async def read():
        reader, stream = asyncio.StreamReader(), b"".join(map(wire.encode, messages)) + junk

        async def trickle():
            for start_at in range(0, len(stream), size):
                reader.feed_data(stream[start_at : start_at + size])
                await asyncio.sleep(0)
            reader.feed_eof()

        feeding = asyncio.create_task(trickle())
        assert [await read_message(reader, 10**6, 30) for _ in messages] == messages
        if junk:
            with pytest.raises(ProtocolError):
                await read_message(reader, 10**6, 30)
        else:
            assert await read_message(reader, 10**6, 30) is None
        await feeding

    asyncio.run(read())


def test_an_agent_with_own_code_acts_on_the_server_and_no_code_is_sent(stack, played):
    parts = {"features": gather(ALL_OWN_PARTS[3]), "reward": gather(ALL_OWN_PARTS[5])}
    agent = AgentSpec(HPARAMS, **parts).with_hparams(extra_features=5, own_reward=True)
    served = start(stack, agent=agent)
    config = ask(served.connect(), "GET_CONFIG")
    assert config["policy_format_version"] == FORMAT_VERSION and "import" not in str(config)
    client, rewards = stack.enter_context(Client(served.address[1])), []
    for _, state, _, _ in played[:10]:
        costs = state.marginal_cost + STOP_COST_S * state.added_stops
        assert costs[client.pick(facts_of(state))] == pytest.approx(costs.min())
        rewards.append(-costs.min())
    sending = threading.Thread(target=client.end_episode)
    sending.start()
    while not (taken := served.inbox.take()):
        time.sleep(0.01)
    served.inbox.trainer_waits()
    sending.join()
    assert taken[1][0].fvs.shape == (10, 1, agent.row_size)
    np.testing.assert_allclose(taken[1][0].rewards[:, 0], rewards[:-1], rtol=1e-5)


def test_an_error_in_the_agents_code_reaches_the_client_and_the_run(stack, steps, tmp_path):
    (tmp_path / "mine.py").write_text("def f(batch): return 1 / 0")
    agent = AgentSpec(HPARAMS, reward=gather(f"{tmp_path}/mine.py:f")).with_hparams(own_reward=True)
    served = start(stack, agent=agent)
    answer = ask(served.connect(), "GET_ACTION", facts=steps[0]["facts"])
    assert answer["cause"] == "mine.py:f raised an error"
    assert "ZeroDivisionError" in served.inbox.error.traceback
