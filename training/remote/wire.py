"""RLlink's framing: eight ASCII digits of length, then a plain MessagePack map with a `type`."""

import math
from typing import Any

import msgpack
import numpy as np

from controllers.policy_files import Weights
from utils.errors import InputError

PROTOCOL_VERSION = 1
TOKEN_VARIABLE = "HOISTWAY_TOKEN"
HEADER_BYTES = 8
MAX_FRAME_BYTES = 4_000_000
MAX_NESTING = 12

Message = dict[str, Any]


class ProtocolError(InputError):
    """The peer broke the protocol, or said that we did."""


def encode(message: Message) -> bytes:
    body: bytes = msgpack.Packer(default=_plain).pack(message)
    return b"%08d" % len(body) + body


def body_length(header: bytes, limit: int = MAX_FRAME_BYTES) -> int:
    if len(header) != HEADER_BYTES or not header.isdigit():
        raise ProtocolError(f"a frame must start with eight ASCII digits, not {header!r}")
    if int(header) > limit:
        raise ProtocolError(f"a frame of {int(header):,} bytes is over the limit of {limit:,}")
    return int(header)


def decode(body: bytes) -> Message:
    # RLlib makes `msgpack.unpackb` unpickle. The compiled or the plain original cannot.
    unpack = getattr(msgpack, "_cmsgpack", None) or msgpack.fallback
    try:
        message = unpack.unpackb(body)
    except (ValueError, TypeError, RecursionError, msgpack.UnpackException) as error:
        raise ProtocolError(f"the body is not valid MessagePack: {error!r}"[:200]) from None
    if not (isinstance(message, dict) and isinstance(message.get("type"), str)):
        raise ProtocolError("a message must be a map with a text under `type`")
    _check_plain(message)
    return message


def pack_weights(weights: Weights) -> Message:
    return {n: {"shape": w.shape, "data": w.astype("<f4").tobytes()} for n, w in weights.items()}


def unpack_weights(packed: Message) -> Weights:
    return {n: np.frombuffer(w["data"], "<f4").reshape(w["shape"]) for n, w in packed.items()}


def _check_plain(message: Message) -> None:
    level: list[Any] = [message]
    for _ in range(MAX_NESTING):
        values = [v for each in level for v in (each.values() if type(each) is dict else each)]
        level = []
        for value in values:
            if type(value) in (dict, list):
                level.append(value)
            elif type(value) is float and not math.isfinite(value):
                raise ProtocolError("a number is NaN or infinite")
            elif type(value) not in (int, float, bool, str, bytes, type(None)):
                raise ProtocolError("MessagePack's extension types are not allowed")
    if level:
        raise ProtocolError(f"maps and lists are nested more than {MAX_NESTING} deep")


def _plain(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(f"{type(value).__name__} is not a plain value")
