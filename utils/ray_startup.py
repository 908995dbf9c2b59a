"""The one way in which Hoistway starts Ray: on loopback only, and leaving no process behind.

A plain `ray.init()` listens on every interface, and its API server queries cloud metadata
services even with the dashboard off.
"""

import logging
import os
import secrets
import shlex
import signal
import socket
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress
from typing import Any

import psutil

from utils import SOURCE_ROOT
from utils.errors import InputError

_ENVIRONMENT = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # despite its name, this pins Linux to loopback
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_AUTH_MODE": "token",
}


def ray_is_running() -> bool:
    return "ray" in sys.modules and bool(sys.modules["ray"].is_initialized())


def import_ray() -> Any:
    """Ray, with the settings that it reads at import. Call this before `import ray`."""
    if ray_is_running():
        return sys.modules["ray"]
    os.environ.update(_ENVIRONMENT)
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    import ray
    from ray._private import ray_constants

    # A notebook may have imported Ray already. Setting a name that has gone would do nothing.
    for name in ("ENABLE_RAY_CLUSTER", "RAY_ENABLE_UV_RUN_RUNTIME_ENV"):
        _require(ray_constants, name)
        setattr(ray_constants, name, False)
    return ray


@contextmanager
def local_ray(cpus: int, object_store_bytes: int = 200_000_000) -> Iterator[Any]:
    """Run Ray for the length of the block, and yield its module. One that runs already is used."""
    ray = import_ray()
    if ray.is_initialized():
        yield ray
        return
    others = set(psutil.Process().children(recursive=True))
    try:
        # Actors ask for their own environment, so workers that start ahead would only idle.
        with without_api_server(), _variable("RAY_enable_worker_prestart", "0"):
            _init(
                ray,
                address="local",
                num_cpus=cpus,
                include_dashboard=False,
                resources={"TPU": 0},  # or Ray asks a metadata service whether there is one
                object_store_memory=object_store_bytes,
                runtime_env=_quoted_python(),
            )
        yield ray
    finally:
        with _undisturbed():
            _shut_down(ray, others)


@contextmanager
def without_api_server() -> Iterator[None]:
    """While a head node starts."""
    from ray._private.node import Node

    _require(Node, "start_api_server")
    original = Node.start_api_server
    Node.start_api_server = lambda *_, **__: None  # type: ignore[method-assign]
    try:
        yield
    finally:
        Node.start_api_server = original  # type: ignore[method-assign]


@contextmanager
def joined_ray(address: str) -> Iterator[Any]:
    """Join the user's own cluster, with their own settings for it. See `check_address`."""
    if ray_is_running():
        yield sys.modules["ray"]
        return
    import ray

    try:
        _init(ray, address=address)
    except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
        raise InputError(f"--address {address}: {error}") from None
    try:
        yield ray
    finally:
        ray.shutdown()


def check_address(address: str, timeout_s: float) -> None:
    """Ray itself would try for many minutes, and for "local" start a Ray that is open to all."""
    if address == "auto":
        return
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 2**16) or "/" in host:
        raise InputError(f"--address must be HOST:PORT or auto, not {address!r}")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout_s).close()
    except OSError as error:
        raise InputError(f"--address {address}: no Ray answers there ({error})") from None


def _init(ray: Any, **options: Any) -> None:
    # Ray puts the working folder first in each worker's import path, where a user's own
    # `utils.py` would hide ours. It reads that folder here, so here it is ours.
    with chdir(SOURCE_ROOT), warnings.catch_warnings():
        # JAX may be in use, and warns at any fork. Ray's children only go on to another program.
        warnings.filterwarnings("ignore", r"os\.fork\(\) was called", RuntimeWarning)
        ray.init(logging_level=logging.ERROR, **options)


@contextmanager
def _variable(name: str, value: str) -> Iterator[None]:
    """Set an environment variable for the length of the block."""
    before, os.environ[name] = os.environ.get(name), value
    try:
        yield
    finally:
        if before is None:
            del os.environ[name]
        else:
            os.environ[name] = before


def _quoted_python() -> dict[str, str] | None:
    """Ray starts workers through a shell, and does not quote a path with spaces itself."""
    quoted = shlex.quote(sys.executable)
    return None if quoted == sys.executable else {"py_executable": quoted}


def _shut_down(ray: Any, others: set[psutil.Process]) -> None:
    ours = []
    for child in set(psutil.Process().children()) - others:
        with suppress(psutil.Error):
            if f"{os.sep}ray{os.sep}" in " ".join(child.cmdline()):
                ours += [child, *child.children(recursive=True)]
    ray.shutdown()
    for process in ours:  # workers outlive the shutdown by a moment, and an aborted start for good
        with suppress(psutil.Error):
            process.kill()
    psutil.wait_procs(ours, timeout=3)


@contextmanager
def _undisturbed() -> Iterator[None]:
    """A second Ctrl-C must not cut the clean-up short."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def _require(owner: object, name: str) -> None:
    if not hasattr(owner, name):
        raise RuntimeError(f"this Ray has no {name}, so it cannot be kept on loopback")
