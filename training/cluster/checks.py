"""Whether a run has somewhere to go, as far as that can be told before Ray starts."""

from training.cluster.backends import cluster_address
from training.cluster.placement import place_workers, total
from training.settings import Settings
from utils.errors import InputError
from utils.machine.limits import memory_limit_bytes
from utils.ray_startup import check_address, check_shared_memory, ray_is_running

_WORKER_BYTES = 500e6  # about what a process with JAX and Numba holds


def check_machine(settings: Settings, data_bytes: float, runs: int) -> None:
    """Check that this machine can hold that many runs at once, each with that much data.

    Of a cluster it only checks that it answers. Its resources are asked for once it is joined.
    """
    placements, cluster = place_workers(settings), settings.cluster
    if ray_is_running():
        return
    if (address := cluster_address(cluster)) is not None:
        check_address(address, cluster.placement_timeout_s)
        return
    for resource in total(placements):
        if resource not in ("CPU", "GPU", "memory"):
            raise InputError(f"only a cluster has the resource {resource!r}: give --address")
    processes = 1 if cluster.local_mode else len(placements)
    needed = runs * (data_bytes + processes * _WORKER_BYTES)
    limit = memory_limit_bytes()
    if needed > limit:
        raise InputError(
            f"this run needs about {needed / 1e9:,.0f} GB of memory, of {limit / 1e9:.0f}: "
            "lower --simulators, --evolvers, --batch-size or --replay-megabytes"
        )
    if not cluster.local_mode:  # the buffer's own arrays are not in Ray's store
        check_shared_memory(runs * (data_bytes - 1e6 * settings.learner.replay_megabytes))
