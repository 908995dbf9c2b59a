"""The client for an outside simulator in Python. It imports no Ray."""

import os
import socket
import time
import uuid
from contextlib import AbstractContextManager
from typing import Any

from controllers.networks.choosing import NumPyChooser
from controllers.parts.spec import AgentSpec
from controllers.policy_files import FORMAT_VERSION
from controllers.protocol import explore
from simulator.facts import FactReader
from simulator.facts.cars import Facts
from simulator.scenario_files import scenario_from_dict
from simulator.state import State
from training.remote import wire
from training.remote.wire import Message, ProtocolError
from utils.hyper_params import HyperParams
from utils.settings.schema import build
from utils.settings.seeds import Stream, generator
from utils.storage.files import check_format_version

_RETRY_S = 0.25
_ANY_LENGTH = 10**wire.HEADER_BYTES


class Client(AbstractContextManager["Client"]):
    """Call `pick` for each rider, and `end_episode` after the last.

    After a `pick`, `reward` is that choice's reward in Hoistway's model. Set it, or
    add to it, before the next one to report your own. If the server cannot be reached for
    `patience_s`, at the start or later, a call raises `ConnectionError`.
    """

    def __init__(
        self,
        port: int,
        host: str = "127.0.0.1",
        *,
        patience_s: float = 120,
        seed: int | None = None,
    ) -> None:
        self._address, self._patience_s = (host, port), patience_s
        self._rng, self._id = generator(Stream.EXPLORATION, seed), uuid.uuid4().hex
        self._socket: socket.socket | None = None
        self._sequence, self.reward = 0, 0.0
        self._steps: list[Message] = []
        self._config = self._ask({"type": "GET_CONFIG"})
        check_format_version(self._config["policy_format_version"], FORMAT_VERSION)
        self.scenario = scenario_from_dict(self._config["scenario"])
        hparams = build(HyperParams, self._config["network"])
        # A user's code never crosses the socket, so an agent that has any acts on the server.
        self._q: NumPyChooser | None = None
        if not self._config.get("own_code"):
            self._q = NumPyChooser(AgentSpec.of(hparams, self._config.get("agent")))
        self._reader = FactReader(self.scenario)
        self._take(self._ask({"type": "GET_STATE"}))

    def pick(self, facts: Facts) -> int:
        """The facts are kept until they are sent, so make new ones for each call."""
        state = self._reader.state(facts)
        facts = {**facts, "recent": self._reader.recent}  # so it outlasts a restart of the server
        if self._steps:
            self._steps[-1]["reward"] = self.reward
        if len(self._steps) >= self._config["fragment_length"]:
            self._send(ends_episode=False)
        car, self.reward = self._choose(state, facts)
        self._steps.append({"facts": facts, "action": car})
        return car

    def end_episode(self) -> None:
        if self._steps:
            self._send(ends_episode=True)
        self._reader.end_episode()

    def close(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket = None

    def __exit__(self, *_: object) -> None:
        self.close()

    def _choose(self, state: State, facts: Facts) -> tuple[int, float]:
        if self._q is None:
            answer = self._ask({"type": "GET_ACTION", "facts": facts})
            return answer["action"], answer["reward"]
        batch = state.as_batch(state.rider)
        greedy = self._q.greedy(self._q.observer.rows(batch))
        (car,) = explore(self._rng, greedy, batch.eligible, self._config["epsilon"]).tolist()
        return car, float(self._q.observer.rewards(batch)[0, car])

    def _send(self, ends_episode: bool) -> None:
        """In several fragments, if long queues make the steps too large for one frame."""
        while self._steps:
            count = len(self._steps)
            while (
                len(frame := self._frame(count, ends_episode)) > wire.MAX_FRAME_BYTES and count > 1
            ):
                count //= 2
            self._take(self._ask(frame))
            self._sequence += 1
            del self._steps[:count]

    def _frame(self, count: int, ends_episode: bool) -> bytes:
        fragment = {
            "client_id": self._id,
            "sequence": self._sequence,
            "ends_episode": ends_episode and count == len(self._steps),
            "version": self.version,
            "steps": self._steps[:count],
        }
        return wire.encode({"type": "EPISODES_AND_GET_STATE", "episodes": [fragment]})

    def _take(self, state: Message) -> None:
        if self._q:
            self._q.set_weights(wire.unpack_weights(state["weights"]))
        self.version: int = state["version"]

    def _ask(self, message: Message | bytes) -> Message:
        """Asking twice is harmless, since the server passes over a fragment that it has."""
        frame = message if isinstance(message, bytes) else wire.encode(message)
        deadline = None
        while True:
            is_new = self._socket is None
            try:
                if is_new:
                    self._connect()
                return self._exchange(frame)
            except ProtocolError:
                self.close()
                if is_new:  # on an old connection, it may only have been closed for idling
                    raise
            except OSError as error:
                self.close()
                waited_s = self._patience_s * isinstance(error, TimeoutError)
                deadline = deadline or time.monotonic() + self._patience_s - waited_s
                if time.monotonic() >= deadline:
                    where = "{}:{}".format(*self._address)
                    raise ConnectionError(
                        f"no Hoistway server answers at {where}: {error}"
                    ) from None
                time.sleep(_RETRY_S)

    def _connect(self) -> None:
        self._socket = socket.create_connection(self._address, self._patience_s)
        hello = {"protocol_version": wire.PROTOCOL_VERSION, "token": os.getenv(wire.TOKEN_VARIABLE)}
        self._exchange(wire.encode({"type": "PING", **hello}))

    def _exchange(self, frame: bytes) -> Message:
        assert self._socket is not None
        self._socket.sendall(frame)
        answer = receive(self._socket)
        if answer["type"] == "ERROR":
            raise ProtocolError(f"the server refused: {answer.get('cause')}")
        return answer


def receive(connection: Any) -> Message:
    def exactly(count: int) -> bytes:
        data = bytearray()
        while len(data) < count:
            if not (part := connection.recv(count - len(data))):
                raise ConnectionResetError("the connection was closed")
            data += part
        return bytes(data)

    return wire.decode(exactly(wire.body_length(exactly(wire.HEADER_BYTES), _ANY_LENGTH)))
