"""The one way in which Hoistway starts Ray: on loopback only, and leaving no process behind.

A plain `ray.init()` listens on every interface, and its API server queries cloud metadata
services even with the dashboard off.
"""

import logging
import os
import secrets
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from unittest import mock

import psutil

_ENVIRONMENT = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # despite its name, this pins Linux to loopback
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_AUTH_MODE": "token",
}


def import_ray() -> Any:
    """Ray, with the settings that it reads at import. Call this before `import ray`."""
    if "ray" in sys.modules and sys.modules["ray"].is_initialized():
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
    from ray._private.node import Node

    _require(Node, "start_api_server")
    others = set(psutil.Process().children(recursive=True))
    try:
        # Actors ask for their own environment, so workers that start ahead would only idle.
        with (
            mock.patch.object(Node, "start_api_server"),
            mock.patch.dict(os.environ, RAY_enable_worker_prestart="0"),
        ):
            ray.init(
                address="local",
                num_cpus=cpus,
                include_dashboard=False,
                resources={"TPU": 0},  # or Ray asks a metadata service whether there is one
                object_store_memory=object_store_bytes,
                logging_level=logging.ERROR,
            )
        yield ray
    finally:
        with _undisturbed():
            _shut_down(ray, others)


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
