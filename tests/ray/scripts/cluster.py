"""A local Ray cluster with a node per role. Each line of input names a node to remove."""

import json
import sys

from utils.ray_startup import import_ray, without_api_server

# With their CPUs. A node has the resource that its name starts with.
NODES = {"head": 2, "learner": 2, "store": 1, "sim_a": 1, "sim_b": 1}


def node_options(name):
    resources = {name.partition("_")[0]: 1 if name.startswith("sim") else 9, "TPU": 0}
    return {
        "num_cpus": NODES[name],
        "num_gpus": int(name == "learner"),  # in name only
        "resources": resources,
        "node_ip_address": "127.0.0.1",
        "object_store_memory": 100_000_000,
        "include_dashboard": False,
        "include_log_monitor": name == "head",  # the nodes share one folder of logs
    }


if __name__ == "__main__":
    import_ray()
    from ray.cluster_utils import Cluster

    config = {"health_check_period_ms": 500, "enable_worker_prestart": False}
    with without_api_server():
        head = node_options("head") | {"no_monitor": True, "_system_config": config}
        cluster = Cluster(initialize_head=True, head_node_args=head)
    try:
        nodes = {"head": cluster.head_node}
        nodes |= {name: cluster.add_node(**node_options(name)) for name in list(NODES)[1:]}
        raylets = {name: n.all_processes["raylet"][0].process.pid for name, n in nodes.items()}
        ports = [node.metrics_export_port for node in nodes.values()]
        print(
            json.dumps({"address": cluster.address, "raylets": raylets, "ports": ports}), flush=True
        )
        for line in sys.stdin:
            cluster.remove_node(nodes[line.strip()], allow_graceful=False)
    finally:
        cluster.shutdown()
