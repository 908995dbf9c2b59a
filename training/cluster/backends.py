"""Where the roles run: each in its own Ray actor, or all in this process."""

import math
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from training.cluster.placement import Placement, place_workers, total
from training.cluster.reservation import Reservation, last_line, node_resources, placed
from training.cluster.waiting import Wait
from training.settings import Cluster, Settings
from utils.errors import CodeError, InputError, RunError
from utils.machine.limits import jax_has_gpu_plugin, jax_has_several_threads, users_jax_platforms
from utils.machine.threads import KEEP_MEMORY, ONE_THREAD, XLA_THREADS
from utils.messages.notices import notify
from utils.ray_startup import is_local, joined_ray, local_ray
from utils.terminal.console import console

_JOB_VARIABLE = "RAY_JOB_CONFIG_JSON_ENV_VAR"


class WorkerError(Exception):
    """A call failed. The first line of the message is the real cause."""


class LostError(WorkerError):
    """A call's worker is well, but its argument or its result went with another process."""


class RayBackend:
    """A call returns references at once. A reference that is passed to another call arrives there
    as its value, without coming to this process."""

    def __init__(self, ray: Any, placements: list[Placement], reservation: Reservation) -> None:
        self.placements = placements
        self._ray, self._reservation = ray, reservation

    def start(self, placement: Placement, role: type, *arguments: Any) -> Any:
        resources = dict(placement.resources)
        cpus, gpus = resources.pop("CPU"), resources.pop("GPU", 0)
        environment = KEEP_MEMORY | ONE_THREAD | dict.fromkeys(XLA_THREADS, str(math.ceil(cpus)))
        # Ray does not hide GPUs from an actor without one, and two actors may share one.
        environment["JAX_PLATFORMS"] = users_jax_platforms() if gpus else "cpu"
        environment["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        actor = self._ray.remote(role).options(
            num_cpus=cpus,
            num_gpus=gpus,
            memory=resources.pop("memory", None),
            resources=resources,
            scheduling_strategy=self._reservation.strategy(placement),
            runtime_env={"env_vars": environment},
        )
        return actor.remote(*arguments)

    def call(self, actor: Any, method: str, *arguments: Any, results: int = 1) -> Any:
        """A reference, or for several results one to each."""
        return getattr(actor, method).options(num_returns=results).remote(*arguments)

    def ping(self, actor: Any) -> Any:
        """A reference that is ready once the actor has started, or has failed."""
        return actor.__ray_ready__.remote()

    def has_node(self, placement: Placement) -> bool:
        """False from the loss of its node until another has room."""
        return bool(self._reservation.nodes_of([placement]))

    def admit(self, placement: Placement) -> None:
        """Raises `InputError` if its node has another version of Hoistway."""
        self._reservation.admit([placement])

    def kill(self, actor: Any) -> None:
        self._ray.kill(actor)

    def put(self, value: Any) -> Any:
        return self._ray.put(value)

    def get(self, reference: Any) -> Any:
        """Wait for the value. Raises `WorkerError`, or the call's `InputError` or `CodeError`.

        An error in the actor's constructor is a `RunError`, since a replacement would meet it too.
        """
        errors = self._ray.exceptions
        try:
            return self._ray.get(reference)
        except errors.RayError as error:
            cause = error.cause if isinstance(error, errors.RayTaskError) else error
            if isinstance(cause, InputError):  # a replacement would be given the same input
                raise InputError(str(cause)) from None
            if isinstance(cause, CodeError):  # and would run the same code
                raise CodeError(cause.message, cause.traceback) from None
            if isinstance(cause, errors.RayActorError) and cause.actor_init_failed:
                raise RunError(f"an actor could not start: {last_line(error)}\n{error}") from None
            kind = LostError if isinstance(cause, errors.ObjectLostError) else WorkerError
            has_traceback = cause is not error
            raise kind(f"{last_line(error)}\n{error}" if has_traceback else str(error)) from None

    def ready(self, references: Sequence[Any], timeout_s: float = 0) -> list[int]:
        """The indices of those that are ready, once there is one or the time is up."""
        if not references:
            time.sleep(timeout_s)
            return []
        waited = list(references)
        self._ray.wait(waited, timeout=timeout_s, fetch_local=False)
        done, _ = self._ray.wait(waited, num_returns=len(waited), timeout=0, fetch_local=False)
        return [index for index, reference in enumerate(waited) if reference in done]


class LocalBackend:
    """The same in this process: a call runs at once, and a reference is the value itself."""

    def __init__(self, placements: list[Placement]) -> None:
        self.placements = placements

    def start(self, placement: Placement, role: type, *arguments: Any) -> Any:
        return role(*arguments)

    def call(self, actor: Any, method: str, *arguments: Any, results: int = 1) -> Any:
        return getattr(actor, method)(*arguments)

    def ping(self, actor: Any) -> Any:
        return True

    def has_node(self, placement: Placement) -> bool:
        return True

    def admit(self, placement: Placement) -> None:
        pass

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


Backend = RayBackend | LocalBackend


def ask_actor(actor: Any, method: str, *arguments: Any) -> Any:
    """Call one of Ray's actors and wait. Another actor can be given a `partial` of this."""
    import ray

    return ray.get(getattr(actor, method).remote(*arguments))


def host_of(actor: Any) -> Any:
    """A reference to the address of the node of one of Ray's actors."""
    from ray import util

    return actor.__ray_call__.remote(lambda _: util.get_node_ip_address())  # type: ignore[no-untyped-call]


@contextmanager
def open_backend(
    settings: Settings, object_store_bytes: int, in_trial: bool = False
) -> Iterator[Backend]:
    """A grid search on Tune has made a placement group for each trial already."""
    if settings.cluster.local_mode:
        if jax_has_several_threads():
            notify(
                "JAX was in use with several threads before this run, so the policy may depend on "
                "their number: set NPROC=1 before JAX is first used, or train without local_mode"
            )
        yield LocalBackend(place_workers(settings))
        return
    with ray_session(settings, object_store_bytes) as ray:
        if in_trial:
            group = ray.util.get_current_placement_group()  # its first bundle is the trial's own
            yield RayBackend(ray, place_workers(settings), Reservation(ray, group, first_bundle=1))
            return
        free = ray.available_resources()
        if free.get("GPU", 0) >= 1 and not _jax_can_use_gpus(ray):
            del free["GPU"]
        may_grow = settings.cluster.address is not None or not is_local(ray)
        placements = place_workers(settings, free, node_resources(ray), may_grow)
        with placed(ray, placements, settings.cluster) as reservation:
            yield RayBackend(ray, placements, reservation)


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
        return joined_ray(address, settings.cluster.placement_timeout_s)
    return local_ray(
        runs * (math.ceil(total(place_workers(settings))["CPU"]) + 1), object_store_bytes
    )


def _jax_can_use_gpus(ray: Any) -> bool:
    """Ask a node with a GPU, since it may have JAX's GPU plugin where this machine does not."""
    if users_jax_platforms() == "cpu":
        return False
    answer = ray.remote(jax_has_gpu_plugin).options(num_cpus=0, num_gpus=0.01).remote()
    wait = Wait(console().print)
    while not ray.wait([answer], timeout=1)[0]:
        if not ray.available_resources().get("GPU"):  # another job has taken it
            ray.cancel(answer)
            return False
        wait.mention(lambda: "a node with a GPU to say whether JAX can use it")
    try:
        return bool(ray.get(answer))
    except ray.exceptions.RayTaskError as error:
        cause = last_line(error)
        raise InputError(f"a node with a GPU cannot run this Hoistway: {cause}") from None
