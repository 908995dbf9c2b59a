"""Where the roles run: each in its own Ray actor, or all in this process."""

import math
import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from types import SimpleNamespace
from typing import Any, Protocol

from training.cluster.placement import Seat, bundles, plan_seats, shortage, total
from training.settings import Cluster, Settings
from utils.errors import InputError
from utils.ray_startup import joined_ray, local_ray

# XLA reads NPROC for the size of its thread pool. With one thread per CPU that a role has, roles
# do not fight over cores, and results do not depend on how many the machine has.
ONE_THREAD = {"NPROC": "1", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


class ActorError(Exception):
    """A call failed, or its result is lost. The message is the real cause."""


def fetch(reference: Any) -> Any:
    """The value of one of Ray's references. Anything else is its own value."""
    ray = sys.modules.get("ray")
    if ray is None or not isinstance(reference, ray.ObjectRef):
        return reference
    try:
        return ray.get(reference)
    except ray.exceptions.RayError as error:
        raise ActorError(str(error)) from None


class Actors(Protocol):
    """A started role is called as `role.method.remote(...)`, which returns a reference."""

    seats: list[Seat]

    def start(self, seat: Seat, role: type, *arguments: Any) -> Any: ...

    def ping(self, actor: Any) -> Any:
        """A reference that is ready once the actor has started, or has failed."""

    def kill(self, actor: Any) -> None: ...

    def put(self, value: Any) -> Any: ...

    def ready(self, references: Sequence[Any], timeout_s: float = 0) -> list[int]:
        """The indices of those that are ready, once there is one or the time is up."""


class RayActors:
    def __init__(self, ray: Any, seats: list[Seat], group: Any, first_bundle: int = 0) -> None:
        self._ray, self.seats, self._group, self._first_bundle = ray, seats, group, first_bundle

    def start(self, seat: Seat, role: type, *arguments: Any) -> Any:
        resources = dict(seat.resources)
        cpus, gpus = resources.pop("CPU"), resources.pop("GPU", 0)
        environment = ONE_THREAD | {"NPROC": str(math.ceil(cpus))}
        # Ray does not hide GPUs from an actor without one, and two actors may share one.
        environment |= (
            {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"} if gpus else {"JAX_PLATFORMS": "cpu"}
        )
        place = self._ray.util.scheduling_strategies.PlacementGroupSchedulingStrategy(
            self._group, self._first_bundle + seat.bundle
        )
        actor = self._ray.remote(role).options(
            num_cpus=cpus,
            num_gpus=gpus,
            memory=resources.pop("memory", None),
            resources=resources,
            scheduling_strategy=place,
            runtime_env={"env_vars": environment},
        )
        return actor.remote(*arguments)

    def ping(self, actor: Any) -> Any:
        return actor.__ray_ready__.remote()

    def kill(self, actor: Any) -> None:
        self._ray.kill(actor)

    def put(self, value: Any) -> Any:
        return self._ray.put(value)

    def ready(self, references: Sequence[Any], timeout_s: float = 0) -> list[int]:
        if not references:
            time.sleep(timeout_s)
            return []
        waited = list(references)  # not fetched, or every episode would come to the driver
        self._ray.wait(waited, timeout=timeout_s, fetch_local=False)
        done, _ = self._ray.wait(waited, num_returns=len(waited), timeout=0, fetch_local=False)
        return [index for index, reference in enumerate(waited) if reference in done]


class LocalActors:
    """A call runs at once, and a reference is the value itself."""

    def __init__(self, seats: list[Seat]) -> None:
        self.seats = seats

    def start(self, seat: Seat, role: type, *arguments: Any) -> Any:
        instance = role(*arguments)
        methods = (name for name in dir(role) if not name.startswith("_"))
        return SimpleNamespace(**{m: SimpleNamespace(remote=getattr(instance, m)) for m in methods})

    def ping(self, actor: Any) -> Any:
        return True

    def kill(self, actor: Any) -> None:
        vars(actor).clear()

    def put(self, value: Any) -> Any:
        return value

    def ready(self, references: Sequence[Any], timeout_s: float = 0) -> list[int]:
        time.sleep(0 if references else timeout_s)
        return list(range(len(references)))


@contextmanager
def open_actors(settings: Settings, object_store_bytes: int) -> Iterator[Actors]:
    if settings.cluster.local_mode:
        os.environ.setdefault("NPROC", ONE_THREAD["NPROC"])
        yield LocalActors(plan_seats(settings))
        return
    with ray_session(settings, object_store_bytes) as ray:
        if (group := ray.util.get_current_placement_group()) is not None:
            # The first bundle is the Tune trial's own.
            yield RayActors(ray, plan_seats(settings), group, first_bundle=1)
            return
        seats = plan_seats(settings, ray.available_resources())
        with placed(ray, seats, settings.cluster) as group:
            yield RayActors(ray, seats, group)


def ray_session(
    settings: Settings, object_store_bytes: int, runs: int = 1
) -> AbstractContextManager[Any]:
    """The user's cluster, or a Ray on this machine that is sized for that many runs at once."""
    cluster = settings.cluster
    if cluster.address is not None:
        return joined_ray(cluster.address)
    return local_ray(runs * (math.ceil(total(plan_seats(settings))["CPU"]) + 1), object_store_bytes)


@contextmanager
def placed(ray: Any, seats: list[Seat], cluster: Cluster) -> Iterator[Any]:
    group = ray.util.placement_group(bundles(seats), cluster.placement)
    try:
        if not group.wait(cluster.placement_timeout_s):
            nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
            why = shortage(seats, nodes, ray.available_resources())
            raise InputError(f"{why} (waited {cluster.placement_timeout_s:g} s)")
        yield group
    finally:
        ray.util.remove_placement_group(group)
