"""What this computer lets a process have: memory, and a GPU."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path

import psutil

_OUR_CHOICE = "HOISTWAY_JAX_ON_THE_CPU"  # tells child processes that the user did not ask for it


def memory_limit_bytes(root: Path = Path("/")) -> int:
    """The computer's memory, or less in a control group, such as Docker's and SLURM's."""
    limits = [psutil.virtual_memory().total]
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            name = "memory.limit_in_bytes" if controllers else "memory.max"  # version 1, or 2
            for folder in (own := Path(group.lstrip("/")), *own.parents):
                with suppress(OSError, ValueError):
                    limits.append(
                        int((root / "sys/fs/cgroup" / controllers / folder / name).read_text())
                    )
    return int(min(limits))


def jax_has_gpu_plugin() -> bool:
    """The `cuda` extra installs one. This looks where JAX would, and does not load JAX."""
    return find_spec("jax_plugins") is not None or bool(entry_points(group="jax_plugins"))


def users_jax_platforms() -> str:
    """JAX_PLATFORMS as the user has it. A learner with a GPU gets this."""
    return "" if _OUR_CHOICE in os.environ else os.environ.get("JAX_PLATFORMS", "")


@contextmanager
def jax_on_the_cpu() -> Iterator[None]:
    """If JAX is first imported in this block, it leaves the GPU to the trainer. A program that has
    imported JAX already, or set JAX_PLATFORMS, has made its own choice."""
    is_open = "jax" not in sys.modules and "JAX_PLATFORMS" not in os.environ
    with environment({"JAX_PLATFORMS": "cpu", _OUR_CHOICE: "1"} if is_open else {}):
        yield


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
