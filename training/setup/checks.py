"""Refusing a run that is set up: a chosen setting has no effect, or the machine has no room."""

from collections.abc import Iterable, Sequence

from training.cluster.backends import cluster_address
from training.cluster.placement import place_workers, total
from training.settings import Cluster
from training.setup.run_setup import RunSetup
from utils.code.bundle import Code
from utils.errors import InputError
from utils.machine.limits import memory_limit_bytes
from utils.ray_startup import check_address, check_shared_memory, ray_is_running
from utils.settings.schema import annotations, flag_name

PLACING = [name for name in annotations(Cluster) if "placement" in name or "resources" in name]
_WORKER_BYTES = 500e6  # about what a process with JAX and Numba holds


def refuse_unused(chosen: Iterable[str], setups: Sequence[RunSetup]) -> None:
    """A setting is of use if it has an effect on any of these runs."""
    reasons = [_unused(setup) for setup in setups]
    for name in chosen:
        if all(name in each for each in reasons):
            raise InputError(f"{flag_name(name)} has no effect {reasons[0][name]}: leave it out")


def _unused(setup: RunSetup) -> dict[str, str]:
    """By the setting's name, why it has no effect. A user's own code may read any of `hparams`."""
    agent, collecting, reasons = setup.agent, setup.settings.collecting, {}
    if not agent.own_code.keys() & {"network", "algorithm"}:
        if agent.network in ("flat", "duelling"):
            reasons["hidden_size"] = "on a flat network, whose layers --nn-sizes gives"
        if setup.hparams.twins == 1:
            reasons["shared_error"] = "without twins"
    if not isinstance(agent.algorithm, Code):
        if agent.algorithm == "ppo":
            reasons["double_dqn"] = "on PPO"
        else:
            reasons |= dict.fromkeys(("clip_ratio", "entropy_weight"), "on DQN")
    if setup.hparams.on_policy:
        reasons["epsilon"] = "on PPO, which draws its choices by their chances"
    if setup.hparams.drives:
        reasons["return_steps"] = "on a driver, whose returns --return-s measures"
    else:
        reasons |= dict.fromkeys(("return_s", "arrival_credit"), "without --control drive")
    if not collecting.aggregators:
        reasons["aggregator_resources"] = "without --aggregators"
    if not collecting.simulators and not setup.offline:
        own = ("evolvers", "queue_limit", "simulator_resources")
        reasons |= dict.fromkeys(own, "with --simulators 0")
    if not setup.settings.test_episodes:
        reasons |= dict.fromkeys(("warmup", "baselines"), "without a final race")
    if setup.settings.cluster.local_mode:
        reasons |= dict.fromkeys(PLACING, "with --local-mode")
    return reasons


def check_machine(setup: RunSetup, runs: int = 1) -> None:
    """Check that this machine can hold that many such runs at once, before Ray starts.

    Of a cluster it only checks that it answers. Its resources are asked for once it is joined.
    """
    placements, cluster = place_workers(setup.settings), setup.settings.cluster
    if ray_is_running():
        return
    if (address := cluster_address(cluster)) is not None:
        check_address(address, cluster.placement_timeout_s)
        return
    for resource in total(placements):
        if resource not in ("CPU", "GPU", "memory"):
            raise InputError(f"only a cluster has the resource {resource!r}: give --address")
    processes = 1 if cluster.local_mode else len(placements)
    buffer_bytes = 1e6 * setup.hparams.replay_megabytes  # these are not in Ray's store
    needed = runs * (setup.bytes_in_flight + buffer_bytes + processes * _WORKER_BYTES)
    limit = memory_limit_bytes()
    if needed > limit:
        raise InputError(
            f"this run needs about {needed / 1e9:,.0f} GB of memory, of {limit / 1e9:.0f}: "
            "lower --simulators, --evolvers, --batch-size or --replay-megabytes"
        )
    if not cluster.local_mode:
        check_shared_memory(runs * setup.bytes_in_flight)
