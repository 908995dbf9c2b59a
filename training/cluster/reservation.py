"""The resources that a run holds on a cluster, and the nodes that they are on."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from training.cluster.placement import (
    Amounts,
    Placement,
    bundles,
    describe,
    lacking_nodes,
    shortage,
    total,
)
from training.cluster.waiting import Wait
from training.settings import Cluster
from utils.errors import InputError, RunError
from utils.machine.version import version
from utils.ray_startup import is_local
from utils.terminal.console import console

_POLL_S = 1.0
_NOT_YET_TRIED = ("QUEUED", "SCHEDULING_STARTED", "FINISHED")  # or tried, and just now placed


class Reservation:
    """A placement group. A run's own bundles begin at `first_bundle`."""

    def __init__(self, ray: Any, placement_group: Any, first_bundle: int = 0) -> None:
        self._ray, self._placement_group, self._first_bundle = ray, placement_group, first_bundle
        self._version = version()
        # The workers of a local Ray import this process's own files.
        self._admitted = set(_living(ray)) if is_local(ray) else set()

    def strategy(self, placement: Placement) -> Any:
        return self._ray.util.scheduling_strategies.PlacementGroupSchedulingStrategy(
            self._placement_group, self._first_bundle + placement.bundle
        )

    def nodes_of(self, placements: Iterable[Placement]) -> dict[str, str]:
        """The addresses of their nodes, by id. A bundle whose node is lost has none for a time."""
        ids = self._ray.util.placement_group_table(self._placement_group)["bundles_to_node_id"]
        used = {ids.get(self._first_bundle + placement.bundle) for placement in placements}
        living = _living(self._ray)
        return {node: living[node]["NodeManagerAddress"] for node in living if node in used}

    def admit(self, placements: Iterable[Placement]) -> None:
        """Refuse a node of theirs that has another Hoistway, and so would play by other rules."""

        def ask() -> str | None:  # an inner function travels whole, so any node can run it
            try:
                from utils.machine.version import version

                return version()
            except ImportError:
                return None

        ray, nodes = self._ray, self.nodes_of(placements)
        on_node = ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy
        asked = {
            ray.remote(ask).options(num_cpus=0, scheduling_strategy=on_node(n, False)).remote(): n
            for n in nodes.keys() - self._admitted
        }
        wait = Wait(console().print)
        while asked:
            for answer in ray.wait(list(asked), timeout=_POLL_S)[0]:
                node = asked.pop(answer)
                self._judge(node, nodes[node], answer)
            if asked:
                wait.mention(lambda: "the nodes to say which Hoistway they have")

    def _judge(self, node: str, address: str, answer: Any) -> None:
        try:
            theirs = self._ray.get(answer)
        except self._ray.exceptions.RayError as error:
            if node not in _living(self._ray):  # the node that replaces it is asked in its turn
                return
            cause = last_line(error)
            raise RunError(f"the node {address} cannot tell its Hoistway: {cause}") from None
        # A node may share this process's files, and they may have been edited since it began.
        if theirs != self._version and theirs != version():
            raise _another_version(address, theirs, self._version)
        self._admitted.add(node)


def version_check(ray: Any) -> Callable[[], None]:
    """A function that raises `InputError` on any node whose Hoistway is not this process's."""
    ours, has_one_node = version(), is_local(ray)

    def check() -> None:
        from ray import util

        if not has_one_node and (theirs := version()) != ours:
            address = util.get_node_ip_address()  # type: ignore[no-untyped-call]
            raise _another_version(address, theirs, ours)

    return check


def _another_version(address: str, theirs: str | None, ours: str) -> InputError:
    has = "cannot import Hoistway" if theirs is None else f"has Hoistway {theirs}"
    return InputError(
        f"the node {address} {has}, and the main process has {ours}: "
        "install the same code on every node"
    )


@contextmanager
def placed(ray: Any, placements: list[Placement], cluster: Cluster) -> Iterator[Reservation]:
    """Hold a placement group for these workers, or raise `InputError` to say what is missing."""
    if is_local(ray) and (why := lacking_nodes(placements, node_resources(ray))):
        raise InputError(why)  # only a cluster can gain a node
    placement_group = ray.util.placement_group(bundles(placements), cluster.placement)
    try:
        wait, timeout_s = Wait(console().print), cluster.placement_timeout_s
        while not placement_group.wait(min(_POLL_S, timeout_s)):
            # On a busy machine, Ray may take longer than that to look for room at all.
            state = ray.util.placement_group_table(placement_group)["stats"]["scheduling_state"]
            if wait.so_far_s >= timeout_s and state not in _NOT_YET_TRIED:
                why = shortage(placements, node_resources(ray), ray.available_resources())
                raise InputError(f"{why} (waited {timeout_s:g} s, the --placement-timeout-s)")
            wait.mention(lambda: f"nodes with {describe(total(placements))} in all")
        reservation = Reservation(ray, placement_group)
        reservation.admit(placements)
        yield reservation
    finally:
        ray.util.remove_placement_group(placement_group)


def last_line(error: BaseException) -> str:
    """Ray's message for an error in a task is a traceback, which ends with the cause."""
    return str(error).strip().rpartition("\n")[2]


def node_resources(ray: Any) -> list[Amounts]:
    return [node["Resources"] for node in _living(ray).values()]


def _living(ray: Any) -> dict[str, Any]:
    return {node["NodeID"]: node for node in ray.nodes() if node["Alive"]}
