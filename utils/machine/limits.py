"""What this computer lets a process have: memory, cores and a GPU."""

import math
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path

import psutil

from utils.machine.threads import ONE_THREAD, XLA_THREADS

_OUR_CHOICE = "HOISTWAY_JAX_ON_THE_CPU"  # tells child processes that the user did not ask for it
_threads_at_jaxs_start: str | None = None  # as `jax_on_the_cpu` has set it, or found it


def memory_limit_bytes(root: Path = Path("/")) -> int:
    """The computer's memory, or less in a control group, such as Docker's and SLURM's."""
    limits = [psutil.virtual_memory().total]
    for folder in _control_groups("memory", root):
        for name in ("memory.limit_in_bytes", "memory.max"):  # version 1, or 2
            with suppress(OSError, ValueError):
                limits.append(int((folder / name).read_text()))
    return int(min(limits))


def usable_cores(root: Path = Path("/")) -> int:
    """Fewer than the computer has under `taskset`, in a job of a cluster, or under a control
    group's quota, such as that of `docker run --cpus`. A part of a core counts as one."""
    has_affinity = hasattr(os, "sched_getaffinity")
    limits = [len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1]
    for folder in _control_groups("cpu", root):
        for names in (("cpu.cfs_quota_us", "cpu.cfs_period_us"), ("cpu.max",)):  # version 1, or 2
            with suppress(OSError, ValueError):
                quota, period = map(int, " ".join((folder / n).read_text() for n in names).split())
                if quota > 0:  # with no quota, version 1 has -1, and version 2 has "max"
                    limits.append(math.ceil(quota / period))
    return min(limits)


def _control_groups(controller: str, root: Path) -> list[Path]:
    """The folders of this process's group and of those above it, whose limits all hold."""
    folders = []
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if not controllers or controller in controllers.split(","):  # version 2 names none
                own = Path(group.lstrip("/"))
                for mount in {controllers, controllers and controller}:
                    folders += [root / "sys/fs/cgroup" / mount / f for f in (own, *own.parents)]
    return folders


def jax_has_gpu_plugin() -> bool:
    """The `cuda` extra installs one. This looks where JAX would, and does not load JAX."""
    return find_spec("jax_plugins") is not None or bool(entry_points(group="jax_plugins"))


def users_jax_platforms() -> str:
    """JAX_PLATFORMS as the user has it. A learner with a GPU gets this."""
    return "" if _OUR_CHOICE in os.environ else os.environ.get("JAX_PLATFORMS", "")


@contextmanager
def jax_on_the_cpu(one_thread: bool = False) -> Iterator[None]:
    """If JAX is first imported in this block, it leaves the GPU to the trainer. A program that has
    imported JAX already, or set JAX_PLATFORMS, keeps the GPU, but takes only the memory it uses.

    XLA gets a thread for each usable core, or with `one_thread` a single one, as an actor does.
    Neither the memory nor the threads can be changed once JAX has computed something.
    """
    global _threads_at_jaxs_start
    variables = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}  # or JAX takes 75% of the GPU at once
    variables |= dict.fromkeys(XLA_THREADS, _xla_threads() or str(usable_cores()))
    variables = {name: os.environ.get(name, value) for name, value in variables.items()}
    if one_thread:
        variables |= ONE_THREAD
    if "jax" not in sys.modules and "JAX_PLATFORMS" not in os.environ:
        variables |= {"JAX_PLATFORMS": "cpu", _OUR_CHOICE: "1"}
    if not _jax_has_started():
        _threads_at_jaxs_start = variables[XLA_THREADS[0]]
    elif _threads_at_jaxs_start is None:
        _threads_at_jaxs_start = _xla_threads() or str(usable_cores())
    try:
        with environment(variables):
            yield
            if jax := sys.modules.get("jax"):
                jax.devices()  # it starts now, while the variables are set
    finally:
        if not _jax_has_started():
            _threads_at_jaxs_start = None


def jax_has_several_threads() -> bool:
    """Whether JAX started too early for `jax_on_the_cpu` to give it one thread."""
    return _threads_at_jaxs_start not in (None, "1")


def _jax_has_started() -> bool:
    bridge = sys.modules.get("jax._src.xla_bridge")  # JAX has no public way to ask
    return bridge is not None and bool(bridge.backends_are_initialized())


def _xla_threads() -> str | None:
    return next(filter(None, map(os.environ.get, XLA_THREADS)), None)


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Set environment variables for the length of the block."""
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
