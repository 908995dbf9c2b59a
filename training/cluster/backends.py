"""Where the roles run: each in its own Ray actor, or all in this process."""

import math
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple, Protocol

from training.cluster.placement import Placement, bundles, place_workers, shortage, total
from training.settings import Cluster, Settings
from utils.errors import CodeError, InputError
from utils.machine import jax_has_gpu_plugin, users_jax_platforms
from utils.ray_startup import joined_ray, local_ray
from utils.threads import ONE_THREAD

_JOB_VARIABLE = "RAY_JOB_CONFIG_JSON_ENV_VAR"


class WorkerError(Exception):
    """A call failed. The message is the real cause."""


class LostError(WorkerError):
    """A call's worker is well, but its argument or its result went with another process."""


class Backend(Protocol):
    """A call returns references at once. A reference that is passed to another call arrives there
    as its value, without coming to this process."""

    placements: list[Placement]

    def start(self, placement: Placement, role: type, *arguments: Any) -> Any: ...

    def call(self, actor: Any, method: str, *arguments: Any, results: int = 1) -> Any:
        """A reference, or for several results one to each."""

    def function(self, actor: Any, method: str) -> Any:
        """The method as a plain function, which another worker can be given to call."""

    def ping(self, actor: Any) -> Any:
        """A reference that is ready once the actor has started, or has failed."""

    def host(self, actor: Any) -> Any:
        """A reference to the address of its node."""

    def kill(self, actor: Any) -> None: ...

    def put(self, value: Any) -> Any: ...

    def get(self, reference: Any) -> Any:
        """Wait for the value. Raises `WorkerError`, or the call's `InputError` or `CodeError`."""

    def ready(self, references: Sequence[Any], timeout_s: float = 0) -> list[int]:
        """The indices of those that are ready, once there is one or the time is up."""


class _RemoteFunction(NamedTuple):
    actor: Any
    method: str

    def __call__(self, *arguments: Any) -> Any:
        import ray

        return ray.get(getattr(self.actor, self.method).remote(*arguments))


def _own_host(_: object) -> str:
    import ray

    return str(ray.util.get_node_ip_address())  # type: ignore[no-untyped-call]


class RayBackend:
    def __init__(
        self, ray: Any, placements: list[Placement], group: Any, first_bundle: int = 0
    ) -> None:
        self.placements = placements
        self._ray, self._group, self._first_bundle = ray, group, first_bundle

    def start(self, placement: Placement, role: type, *arguments: Any) -> Any:
        resources = dict(placement.resources)
        cpus, gpus = resources.pop("CPU"), resources.pop("GPU", 0)
        environment = ONE_THREAD | {"NPROC": str(math.ceil(cpus))}
        # Ray does not hide GPUs from an actor without one, and two actors may share one.
        environment["JAX_PLATFORMS"] = users_jax_platforms() if gpus else "cpu"
        environment["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        place = self._ray.util.scheduling_strategies.PlacementGroupSchedulingStrategy(
            self._group, self._first_bundle + placement.bundle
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

    def call(self, actor: Any, method: str, *arguments: Any, results: int = 1) -> Any:
        return getattr(actor, method).options(num_returns=results).remote(*arguments)

    def function(self, actor: Any, method: str) -> Any:
        return _RemoteFunction(actor, method)

    def ping(self, actor: Any) -> Any:
        return actor.__ray_ready__.remote()

    def host(self, actor: Any) -> Any:
        return actor.__ray_call__.remote(_own_host)

    def kill(self, actor: Any) -> None:
        self._ray.kill(actor)

    def put(self, value: Any) -> Any:
        return self._ray.put(value)

    def get(self, reference: Any) -> Any:
        errors = self._ray.exceptions
        try:
            return self._ray.get(reference)
        except errors.RayError as error:
            cause = error.cause if isinstance(error, errors.RayTaskError) else error
            if isinstance(cause, InputError):  # a replacement would be given the same input
                raise InputError(str(cause)) from None
            if isinstance(cause, CodeError):  # and would run the same code
                raise CodeError(cause.message, cause.traceback) from None
            kind = LostError if isinstance(cause, errors.ObjectLostError) else WorkerError
            raise kind(str(error)) from None

    def ready(self, references: Sequence[Any], timeout_s: float = 0) -> list[int]:
        if not references:
            time.sleep(timeout_s)
            return []
        waited = list(references)
        self._ray.wait(waited, timeout=timeout_s, fetch_local=False)
        done, _ = self._ray.wait(waited, num_returns=len(waited), timeout=0, fetch_local=False)
        return [index for index, reference in enumerate(waited) if reference in done]


class LocalBackend:
    """A call runs at once, and a reference is the value itself."""

    def __init__(self, placements: list[Placement]) -> None:
        self.placements = placements

    def start(self, placement: Placement, role: type, *arguments: Any) -> Any:
        return role(*arguments)

    def call(self, actor: Any, method: str, *arguments: Any, results: int = 1) -> Any:
        return getattr(actor, method)(*arguments)

    def function(self, actor: Any, method: str) -> Any:
        return getattr(actor, method)

    def ping(self, actor: Any) -> Any:
        return True

    def host(self, actor: Any) -> Any:
        return "127.0.0.1"

    def kill(self, actor: Any) -> None:
        vars(actor).clear()  # frees its arrays

    def put(self, value: Any) -> Any:
        return value

    def get(self, reference: Any) -> Any:
        return reference

    def ready(self, references: Sequence[Any], timeout_s: float = 0) -> list[int]:
        if not references:
            time.sleep(timeout_s)
        return list(range(len(references)))


@contextmanager
def open_backend(
    settings: Settings, object_store_bytes: int, group: Any = None
) -> Iterator[Backend]:
    """`group` is the placement group that a grid search made for this run."""
    if settings.cluster.local_mode:
        os.environ.setdefault("NPROC", ONE_THREAD["NPROC"])
        yield LocalBackend(place_workers(settings))
        return
    with ray_session(settings, object_store_bytes) as ray:
        if group is not None:
            # The first bundle is the Tune trial's own.
            yield RayBackend(ray, place_workers(settings), group, first_bundle=1)
            return
        free = ray.available_resources()
        if free.get("GPU", 0) >= 1 and not _jax_can_use_gpus(ray, settings.cluster):
            del free["GPU"]
        placements = place_workers(settings, free, _nodes(ray))
        with placed(ray, placements, settings.cluster) as group:
            yield RayBackend(ray, placements, group)


def cluster_address(cluster: Cluster) -> str | None:
    """The address that was given or, in a job of `ray job submit`, that of the job's cluster."""
    if cluster.address is None and not cluster.local_mode and _JOB_VARIABLE in os.environ:
        return "auto"  # for which Ray reads the job's own RAY_ADDRESS
    return cluster.address


def ray_session(
    settings: Settings, object_store_bytes: int, runs: int = 1
) -> AbstractContextManager[Any]:
    """The user's cluster, or a Ray on this machine that is sized for that many runs at once."""
    if (address := cluster_address(settings.cluster)) is not None:
        return joined_ray(address)
    return local_ray(
        runs * (math.ceil(total(place_workers(settings))["CPU"]) + 1), object_store_bytes
    )


@contextmanager
def placed(ray: Any, placements: list[Placement], cluster: Cluster) -> Iterator[Any]:
    """Hold a placement group for these workers, or raise `InputError` to say what is missing."""
    group = ray.util.placement_group(bundles(placements), cluster.placement)
    try:
        if not group.wait(cluster.placement_timeout_s):
            why = shortage(placements, _nodes(ray), ray.available_resources())
            raise InputError(f"{why} (waited {cluster.placement_timeout_s:g} s)")
        yield group
    finally:
        ray.util.remove_placement_group(group)


def _jax_can_use_gpus(ray: Any, cluster: Cluster) -> bool:
    """Ask a node with a GPU, since it may have JAX's GPU plugin where this machine does not."""
    if users_jax_platforms() == "cpu":
        return False
    answer = ray.remote(jax_has_gpu_plugin).options(num_cpus=0, num_gpus=0.01).remote()
    if not ray.wait([answer], timeout=cluster.placement_timeout_s)[0]:  # another job has taken it
        ray.cancel(answer)
        return False
    return bool(ray.get(answer))


def _nodes(ray: Any) -> list[dict[str, float]]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]
