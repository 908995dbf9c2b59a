"""The one way in which Hoistway starts Ray: on loopback only, and leaving no process behind.

A plain `ray.init()` listens on every interface, and its API server queries cloud metadata
services even with the dashboard off.
"""

import logging
import os
import secrets
import shlex
import shutil
import signal
import socket
import sys
import tempfile
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from utils import SOURCE_ROOT
from utils.errors import InputError
from utils.machine.limits import environment
from utils.messages.notices import notify

_ENVIRONMENT = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # despite its name, this pins Linux to loopback
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_AUTH_MODE": "token",
}
_STARTING = {
    # Actors ask for their own environment, so workers that start ahead would only idle.
    "RAY_enable_worker_prestart": "0",
    # By default Ray gives up on a process after a minute or less, too soon for a busy machine.
    "RAY_worker_register_timeout_seconds": "3600",
    "RAY_agent_register_timeout_ms": "300000",
    "RAY_gcs_server_port_wait_time_s": "120",
}
_LOCAL_LABEL = "hoistway-local"
_LONGEST_FOLDER = 39  # in bytes: a socket's path holds 103 on macOS, and Ray adds up to 64
_MOST_STORED_ON_DISK = 10**10  # Ray refuses more in place of shared memory
_MOST_STORED_ON_MACOS = 2 * 2**30  # Ray refuses more there


def ray_is_running() -> bool:
    return "ray" in sys.modules and bool(sys.modules["ray"].is_initialized())


@contextmanager
def loopback_settings() -> Iterator[Any]:
    """Yields Ray, set up so that what it starts or joins in the block stays on loopback, behind a
    token. Afterwards its settings are the user's again."""
    token = {"RAY_AUTH_TOKEN": os.environ.get("RAY_AUTH_TOKEN") or secrets.token_hex(32)}
    with _settings(_ENVIRONMENT | token, ENABLE_RAY_CLUSTER=False) as ray:
        yield ray


@contextmanager
def local_ray(cpus: int, object_store_bytes: int = 200_000_000) -> Iterator[Any]:
    """Run Ray for the length of the block, and yield its module. One that runs already is used.

    Tasks keep the caller's working folder and imports, and the caller's own settings for Ray are
    restored afterwards.
    """
    if ray_is_running():
        yield sys.modules["ray"]
        return
    if sys.platform == "darwin":  # what does not fit is spilled to the disk
        object_store_bytes = min(object_store_bytes, _MOST_STORED_ON_MACOS)
    if notice := check_shared_memory(object_store_bytes):
        notify(notice)
    others = set(psutil.Process().children(recursive=True))
    starting = {name: os.environ.get(name, value) for name, value in _STARTING.items()}
    with _private_folder() as folder, loopback_settings() as ray:
        try:
            with without_api_server(), environment(starting):
                _init(
                    ray,
                    address="local",
                    num_cpus=cpus,
                    include_dashboard=False,
                    resources={"TPU": 0},  # or Ray asks a metadata service whether there is one
                    labels={_LOCAL_LABEL: "true"},
                    object_store_memory=object_store_bytes,
                    runtime_env=_quoted_python(),
                    _temp_dir=str(folder),
                )
            yield ray
        finally:
            with _undisturbed():
                _shut_down(ray, others)


def is_local(ray: Any) -> bool:
    """Whether `local_ray` started this Ray, which then has one node and will get no other."""
    return all(_LOCAL_LABEL in node["Labels"] for node in ray.nodes())


def check_shared_memory(object_store_bytes: float) -> str | None:
    """On Linux, Ray keeps its objects in /dev/shm. If that is too small it uses the disk, and
    this returns a notice. It raises `InputError` for more than Ray will put on the disk.

    RAY_OBJECT_STORE_ALLOW_SLOW_STORAGE=1 lifts that limit.
    """
    if sys.platform != "linux":
        return None
    free = shutil.disk_usage("/dev/shm").free
    if free >= object_store_bytes:
        return None
    lack = (
        f"Ray needs {object_store_bytes / 1e6:,.0f} MB of shared memory, and /dev/shm has "
        f"{free / 1e6:,.0f} MB free"
    )
    mend = "make it larger, in Docker with --shm-size"
    is_allowed = os.environ.get("RAY_OBJECT_STORE_ALLOW_SLOW_STORAGE")
    if object_store_bytes > _MOST_STORED_ON_DISK and not is_allowed:
        raise InputError(f"{lack}: {mend}, or lower --replay-megabytes or --simulators")
    return f"{lack}, so it uses the disk, which is slower: {mend}"


@contextmanager
def _private_folder() -> Iterator[Path]:
    """A folder for Ray's sockets, logs and spilled objects. After an error it stays, for the logs.

    Ray opens its folder to every user, so it lies within one that is closed to them.
    """
    root = Path(os.environ.get("RAY_TMPDIR") or tempfile.gettempdir()).absolute()
    root.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="hoistway-", dir=root), "ray")
    folder.mkdir()
    if len(bytes(folder)) <= _LONGEST_FOLDER or sys.platform == "win32":
        yield folder
    else:  # the files stay where the user wants them, and Ray reaches them by a shorter path
        with tempfile.TemporaryDirectory(prefix="hoistway-", dir="/tmp") as short:
            link = Path(short, "ray")
            link.symlink_to(folder)
            yield link
    shutil.rmtree(folder.parent, ignore_errors=True)


@contextmanager
def without_api_server() -> Iterator[None]:
    """A head node that starts within this block starts no API server."""
    from ray._private.node import Node

    _require(Node, "start_api_server")
    original = Node.start_api_server
    Node.start_api_server = lambda *_, **__: None  # type: ignore[method-assign]
    try:
        yield
    finally:
        Node.start_api_server = original  # type: ignore[method-assign]


@contextmanager
def joined_ray(address: str, timeout_s: float = 60) -> Iterator[Any]:
    """Join the user's own cluster, with their own settings for it. See `check_address`."""
    if ray_is_running():
        yield sys.modules["ray"]
        return
    check_address(address, timeout_s)
    with _settings({}) as ray:
        try:
            _init(ray, address=address)
        except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
            raise InputError(f"--address {address}: {error}") from None
        try:
            yield ray
        finally:
            ray.shutdown()


def check_address(address: str, timeout_s: float) -> None:
    """Ray itself would try for many minutes, and for "local" start a Ray that is open to all.

    For "auto" Ray takes RAY_ADDRESS if that is set, and otherwise only joins a Ray on this machine.
    """
    source = "--address"
    if address == "auto":
        source, address = "RAY_ADDRESS", os.environ.get("RAY_ADDRESS") or "auto"
    if address == "auto":
        return
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 2**16) or "/" in host:
        raise InputError(f"{source} must be HOST:PORT or auto, not {address!r}")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout_s).close()
    except OSError as error:
        raise InputError(f"{source} {address}: no Ray answers there ({error})") from None


@contextmanager
def _settings(variables: dict[str, str], **constants: bool) -> Iterator[Any]:
    """Ray reads some settings once, as it is imported or first used, so those are set in place."""
    import ray
    from ray._private import ray_constants

    # Under `uv run`, Ray would have each worker build the project anew, which fails unless the
    # working folder is the project's. Each node has Hoistway already.
    constants["RAY_ENABLE_UV_RUN_RUNTIME_ENV"] = False
    for name in constants:
        _require(ray_constants, name)  # setting a name that has gone would do nothing
    before = {name: getattr(ray_constants, name) for name in constants}
    vars(ray_constants).update(constants)
    try:
        with environment(variables):
            _read_token_anew(ray)
            yield ray
    finally:
        vars(ray_constants).update(before)
        _read_token_anew(ray)


def _read_token_anew(ray: Any) -> None:
    ray._raylet.Config.initialize("")
    ray._raylet.AuthenticationTokenLoader.instance().reset_cache()


def _init(ray: Any, **options: Any) -> None:
    # JAX may be in use, and warns at any fork. Ray's children only go on to another program.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        ray.init(logging_level=logging.ERROR, job_config=_job_config(ray), **options)


def _job_config(ray: Any) -> Any:
    """Ray puts the script's folder and the working folder first in each worker's import path.
    Here a worker gets those that this process imports from, behind Hoistway's own, so that a
    user's `utils.py` hides nothing of ours."""
    config = ray.job_config.JobConfig()
    _require(config, "_py_driver_sys_path")
    serialize = config._serialize

    def with_our_order() -> bytes:
        imported_from = set(map(os.path.realpath, sys.path))
        folders = [f for f in config._py_driver_sys_path if os.path.realpath(f) in imported_from]
        config._py_driver_sys_path = [*folders, str(SOURCE_ROOT)]  # the last comes first
        return bytes(serialize())

    config._serialize = with_our_order
    return config


def _quoted_python() -> dict[str, str] | None:
    """Ray starts workers through a shell, and does not quote a path with spaces itself."""
    quoted = shlex.quote(sys.executable)
    if quoted == sys.executable or sys.platform == "win32":
        return None
    return {"py_executable": quoted}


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
