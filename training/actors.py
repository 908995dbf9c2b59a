"""Where the roles run: each in its own Ray actor, or all in this process."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any, Protocol

from utils.ray_startup import local_ray

# XLA reads NPROC for the size of its thread pool. With one thread per role, the roles do not
# fight over cores, and results do not depend on how many there are.
ONE_THREAD = {"NPROC": "1", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


class Actors(Protocol):
    """A started role is called as `role.method.remote(...)`, which returns a reference."""

    def start(self, role: type, *arguments: Any, wants_gpu: bool = False) -> Any: ...

    def put(self, value: Any) -> Any: ...

    def get(self, reference: Any) -> Any: ...

    def is_ready(self, reference: Any) -> bool: ...


class RayActors:
    def __init__(self, ray: Any, count: int) -> None:
        self._ray, self._started = ray, list[Any]()
        # On a Ray that was already running, actors share what is free rather than wait for ever.
        self._free = ray.available_resources()
        self._cpus = min(1, int(100 * self._free.get("CPU", 0) / count) / 100)

    def start(self, role: type, *arguments: Any, wants_gpu: bool = False) -> Any:
        gpus = int(wants_gpu and self._free.get("GPU", 0) >= 1)
        environment = ONE_THREAD | ({} if gpus else {"JAX_PLATFORMS": "cpu"})
        actor = self._ray.remote(role).options(
            num_cpus=self._cpus, num_gpus=gpus, runtime_env={"env_vars": environment}
        )
        self._started.append(actor.remote(*arguments))
        return self._started[-1]

    def put(self, value: Any) -> Any:
        return self._ray.put(value)

    def get(self, reference: Any) -> Any:
        return self._ray.get(reference)

    def is_ready(self, reference: Any) -> bool:
        return bool(self._ray.wait([reference], timeout=0)[0])

    def stop(self) -> None:
        for actor in self._started:
            self._ray.kill(actor)


class LocalActors:
    """A call runs at once, and a reference is the value itself."""

    def start(self, role: type, *arguments: Any, wants_gpu: bool = False) -> Any:
        instance = role(*arguments)
        methods = (name for name in dir(role) if not name.startswith("_"))
        return SimpleNamespace(**{m: SimpleNamespace(remote=getattr(instance, m)) for m in methods})

    def put(self, value: Any) -> Any:
        return value

    def get(self, reference: Any) -> Any:
        return reference

    def is_ready(self, reference: Any) -> bool:
        return True


@contextmanager
def open_actors(local_mode: bool, count: int, object_store_bytes: int) -> Iterator[Actors]:
    if local_mode:
        os.environ.setdefault("NPROC", ONE_THREAD["NPROC"])
        yield LocalActors()
        return
    with local_ray(count, object_store_bytes) as ray:
        actors = RayActors(ray, count)
        try:
            yield actors
        finally:
            actors.stop()
