"""Several learners in step: each takes its share of a batch, and JAX averages their gradients."""

import ipaddress
import os
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax._src import distributed, xla_bridge
from jax.extend.backend import register_backend_factory
from jax.flatten_util import ravel_pytree
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxlib import _jax

from controllers.neural.acting import Params
from controllers.neural.learning import Learner, Learning, updates
from controllers.parts.spec import AgentSpec
from controllers.transitions import Transitions

_AXIS = "learners"
_WHOLE, _SHARED_OUT = PartitionSpec(), PartitionSpec(None, _AXIS)  # a batch is [update, decision]
_DRAWS_APART = 0x9E3779B9  # so that no two learners draw the same dropout mask


def join(coordinator: str, host: str, rank: int, count: int) -> None:
    """Before this process uses JAX. It listens at `host` alone, and learner 0 at `coordinator`.

    Left to itself, JAX would listen on every interface and look for a cloud or a scheduler.
    """
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        del os.environ[name]  # or gRPC would go through a web proxy to reach the coordinator
    if ipaddress.ip_address(host).is_loopback:
        os.environ["NCCL_SOCKET_IFNAME"] = "lo"
    jax.config.update("jax_enable_preemption_service", False)  # it would take over SIGTERM
    jax.distributed.initialize(
        coordinator,
        count,
        rank,
        coordinator_bind_address=coordinator,
        cluster_detection_method="deactivate",
    )
    # JAX has no public way to give Gloo an address. Without one, Gloo takes that of the host name.
    collectives = _jax.make_gloo_tcp_collectives(distributed.global_state.client, hostname=host)
    register_backend_factory(
        "cpu", lambda: xla_bridge.make_cpu_client(collectives), fail_quietly=False
    )


class LockstepLearner(Learner):
    """Each process that has joined makes one. They all call `update` at once, with as many
    decisions each, and end with the same weights."""

    def __init__(self, spec: AgentSpec) -> None:
        super().__init__(spec)
        one_each = {device.process_index: device for device in reversed(jax.devices())}
        self._mesh = Mesh([one_each[rank] for rank in sorted(one_each)], _AXIS)
        self._together = jax.jit(
            jax.shard_map(
                self._own_part,
                mesh=self._mesh,
                in_specs=(_WHOLE, _WHOLE, _SHARED_OUT, _WHOLE),
                out_specs=_WHOLE,
                check_vma=False,
            )
        )

    def _updated(self, batches: Transitions, rate: float, shares: Any) -> tuple[Learning, Any]:
        assert shares is None
        sharding = NamedSharding(self._mesh, _SHARED_OUT)
        whole = jax.make_array_from_process_local_data(sharding, batches)
        results = self._together(self.learning, self.variables.fixed, whole, rate)
        # As plain arrays, so that what one learner does with them alone involves no other.
        learning, figures = jax.tree.map(np.asarray, results)
        return learning, figures

    def _own_part(
        self, learning: Learning, fixed: Params, batches: Transitions, rate: jax.Array
    ) -> tuple[Learning, Any]:
        apart = jax.lax.axis_index(_AXIS).astype(jnp.uint32) * jnp.uint32(_DRAWS_APART)
        learning = learning._replace(draws=jax.tree.map(lambda n: n + apart, learning.draws))
        learning, figures = updates(self.model, learning, fixed, batches, rate, None, _averaged)
        return learning._replace(draws=jax.tree.map(lambda n: n - apart, learning.draws)), figures


def _averaged(tree: Any) -> Any:
    """In one all-reduce, since each has a cost of its own however little it carries."""
    flat, unflatten = ravel_pytree(tree)
    return unflatten(jax.lax.pmean(flat, _AXIS))
