"""The server for outside simulators: connections, their limits, and the answers to messages."""

import asyncio
import hmac
import ipaddress
import os
import socket
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import asdict
from typing import Any

from controllers.parts.spec import AgentSpec
from controllers.policy_files import FORMAT_VERSION
from controllers.protocol import explore
from controllers.rl import chooser_for
from simulator.facts import FactReader, state_from_facts
from simulator.scenario import Scenario
from simulator.scenario_files import scenario_to_dict
from simulator.state import State
from training.remote import wire
from training.remote.fragments import Place, read_client_id, read_fragments
from training.remote.inbox import MAX_CLIENT_IDS, Inbox
from training.remote.wire import PROTOCOL_VERSION, Message, ProtocolError
from utils.errors import CodeError, InputError
from utils.settings.seeds import Stream, generator

MAX_CLIENTS = 64
IDLE_S = 120.0  # for a whole frame to arrive, or an answer to be taken
STRANGER_S, STRANGER_FRAME_BYTES = 10.0, 4096  # until a connection has shown the token
FRAGMENT_STEPS = 128
_POLL_S = 0.01


class Asker:
    """A building that asks for cars, with its count of recent traffic. It is that of a client id,
    or else that of a connection."""

    def __init__(self, scenario: Scenario) -> None:
        self._scenario, self._reader = scenario, FactReader(scenario)
        self._asked: int | None = None

    def state(self, facts: Any) -> State:
        """Facts that come twice in a row are one rider's, as after a lost answer."""
        if (asked := hash(repr(facts))) == self._asked:
            return state_from_facts(self._scenario, {**facts, "recent": self._reader.recent})
        state, self._asked = self._reader.state(facts), asked
        return state


class Server(AbstractContextManager["Server"]):
    """It takes its port when it is made, and answers from a thread of its own after `serve`."""

    def __init__(self, listen: str, scenario: Scenario) -> None:
        self._scenario, self._token = scenario, os.environ.get(wire.TOKEN_VARIABLE, "")
        self._socket = _listening_socket(listen, has_token=bool(self._token))
        self.address: tuple[str, int] = self._socket.getsockname()[:2]
        self._thread: threading.Thread | None = None
        self._closing, self._clients = threading.Event(), 0
        self._q: Any = None
        self._q_lock, self._q_version = threading.Lock(), -1
        self._askers: dict[str, Asker] = {}

    def serve(self, agent: AgentSpec, say: Callable[[str], None]) -> Inbox:
        self._agent, self._hparams, self._observer = agent, agent.hparams, agent.observer()
        self.inbox = Inbox(agent.hparams.return_steps)
        self._rng = generator(Stream.EXPLORATION, agent.hparams.seed)
        self._thread = threading.Thread(target=asyncio.run, args=[self._run()], daemon=True)
        self._thread.start()
        say("listening on {}:{}, without encryption".format(*self.address))
        return self.inbox

    def close(self) -> None:
        self._closing.set()
        if self._thread:
            self._thread.join()
        self._socket.close()

    def __exit__(self, *_: object) -> None:
        self.close()

    async def _run(self) -> None:
        await _until(lambda: self.inbox.snapshot is not None or self._closing.is_set())
        server = await asyncio.start_server(self._attend, sock=self._socket)
        await _until(self._closing.is_set)
        server.close()

    async def _attend(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._clients += 1
        try:
            if self._clients > MAX_CLIENTS:
                raise ProtocolError(f"the server has its limit of {MAX_CLIENTS} connections")
            await self._converse(reader, writer)
        except InputError as error:
            await _refuse(reader, writer, str(error)[:500])
        except CodeError as error:
            self.inbox.error = error
            await _refuse(reader, writer, error.message)
        except (OSError, asyncio.CancelledError):  # the client has gone, or the run has ended
            pass
        finally:
            self._clients -= 1
            writer.transport.abort()

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        trusted, unnamed = not self._token, Asker(self._scenario)
        while True:
            size = wire.MAX_FRAME_BYTES if trusted else STRANGER_FRAME_BYTES
            message = await read_message(reader, size, IDLE_S if trusted else STRANGER_S)
            if message is None:
                return
            token = str(message.get("token")).encode()
            if not (trusted or hmac.compare_digest(token, self._token.encode())):
                raise ProtocolError("the first message must have the server's `token`")
            trusted = True
            if (answer := await self._answer(message, unnamed)) is not None:
                writer.transport.set_write_buffer_limits(0)  # so that `drain` means sent
                writer.write(wire.encode(answer))
                async with asyncio.timeout(IDLE_S):
                    await writer.drain()

    async def _answer(self, message: Message, unnamed: Asker) -> Message | None:
        if (version := message.get("protocol_version", PROTOCOL_VERSION)) != PROTOCOL_VERSION:
            raise ProtocolError(f"protocol_version is {PROTOCOL_VERSION} here, not {version!r}")
        client = message.get("client_id")
        client = None if client is None else read_client_id(client)
        match message["type"]:
            case "PING":
                return {"type": "PONG"}
            case "GET_CONFIG":
                return self._config()
            case "GET_STATE":
                return self._state(client)
            case "GET_ACTION":
                asker = unnamed if client is None else self._asker(client)
                return await asyncio.to_thread(self._action, message, asker)
            case "EPISODES":
                await self._store(message)
                return None
            case "EPISODES_AND_GET_STATE":
                before, sender = self.inbox.snapshot, await self._store(message)
                await _until(lambda: self.inbox.snapshot is not before or self.inbox.is_drained)
                return self._state(client or sender)
        raise ProtocolError(f"unknown type {message['type']!r}")

    async def _store(self, message: Message) -> str | None:
        """Returns the client id of the last fragment."""
        episodes = message.get("episodes")
        fragments = await asyncio.to_thread(
            read_fragments, self._scenario, self._observer, episodes, self.inbox.places
        )
        await _until(lambda: not self.inbox.is_full)  # meanwhile TCP holds this client back
        self.inbox.add(fragments)
        return fragments[-1].client_id if fragments else None

    def _config(self) -> Message:
        own = {part: str(code) for part, code in self._agent.own_code.items()}  # no code is sent
        return {
            "type": "SET_CONFIG",
            "protocol_version": PROTOCOL_VERSION,
            "policy_format_version": FORMAT_VERSION,
            "scenario": scenario_to_dict(self._scenario),
            "network": asdict(self._hparams),
            "agent": self._agent.parts_table() | own,
            "own_code": bool(own),
            "fragment_length": FRAGMENT_STEPS,
            "epsilon": self._hparams.epsilon,
        }

    def _state(self, client: str | None) -> Message:
        assert self.inbox.snapshot is not None
        version, weights = self.inbox.snapshot.version, self.inbox.snapshot.weights
        return {
            "type": "SET_STATE",
            "version": version,
            "weights": wire.pack_weights(weights),
            "last_sequence": self.inbox.places.get(client or "", Place()).sequence,
        }

    def _asker(self, client: str) -> Asker:
        if client not in self._askers:
            if len(self._askers) >= MAX_CLIENT_IDS:
                raise InputError(f"a run takes at most {MAX_CLIENT_IDS:,} client ids")
            self._askers[client] = Asker(self._scenario)
        return self._askers[client]

    def _action(self, message: Message, asker: Asker) -> Message:
        state = asker.state(message.get("facts", {}))
        batch, snapshot = state.as_batch(state.rider), self.inbox.snapshot
        epsilon = self._hparams.epsilon if message.get("explore", True) else 0
        assert snapshot is not None
        with self._q_lock:
            self._q = self._q or chooser_for(self._agent)
            if self._q_version != snapshot.version:
                self._q.set_weights(snapshot.weights)
                self._q_version = snapshot.version
            greedy = self._q.greedy(self._observer.rows(batch))
            (car,) = explore(self._rng, greedy, batch.eligible, epsilon).tolist()
        reward = float(self._observer.rewards(batch)[0, car])
        return {"type": "SET_ACTION", "action": car, "reward": reward, "version": snapshot.version}


async def read_message(reader: asyncio.StreamReader, limit: int, idle_s: float) -> Message | None:
    """None if the peer has closed the connection between frames."""
    header = b""
    try:
        async with asyncio.timeout(idle_s):
            header = await reader.readexactly(wire.HEADER_BYTES)
            body = await reader.readexactly(wire.body_length(header, limit))
    except TimeoutError:
        raise ProtocolError(f"no whole frame came within {idle_s:g} s") from None
    except asyncio.IncompleteReadError as error:
        if header or error.partial:
            raise ProtocolError("the connection ended in the middle of a frame") from None
        return None
    if len(body) <= STRANGER_FRAME_BYTES:
        return wire.decode(body)
    return await asyncio.to_thread(wire.decode, body)


async def _refuse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, cause: str) -> None:
    with suppress(OSError, asyncio.CancelledError):
        async with asyncio.timeout(2):
            writer.write(wire.encode({"type": "ERROR", "cause": cause}))
            writer.write_eof()
            while await reader.read(65536):  # closing on unread bytes would destroy the answer
                pass


async def _until(condition: Callable[[], bool]) -> None:
    """For what another thread changes."""
    while not condition():
        await asyncio.sleep(_POLL_S)


def _listening_socket(listen: str, has_token: bool) -> socket.socket:
    host, _, port = listen.rpartition(":")
    if not port.isdecimal() or int(port) >= 2**16:
        raise InputError(f"--listen must be PORT or HOST:PORT, not {listen!r}")
    try:
        family, *_, address = socket.getaddrinfo(host.strip("[]") or "127.0.0.1", int(port))[0]
        if not (has_token or ipaddress.ip_address(address[0]).is_loopback):
            raise InputError(
                f"--listen {listen} is open to other machines, so it needs a shared secret in "
                f"{wire.TOKEN_VARIABLE}. Even then the link is not encrypted"
            )
        return socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        raise InputError(f"--listen {listen}: {error}") from None
