"""A local Ray cluster with a node per role. Each line of input adds the node that it names, or
removes it if it is there. Each line of output describes the cluster as it then is."""

import json
import sys

from utils.ray_startup import loopback_settings, without_api_server


def node_options(name):
    """A node has the resource that its name starts with."""
    resources = {name.partition("_")[0]: 1 if name.startswith("sim") else 9, "TPU": 0}
    return {
        "num_cpus": 2,
        "num_gpus": int(name == "learner"),  # in name only
        "resources": resources,
        "node_ip_address": "127.0.0.1",
        "object_store_memory": 100_000_000,
        "include_dashboard": False,
        "include_log_monitor": name == "head",  # the nodes share one folder of logs
    }


def describe(cluster, nodes):
    raylets = {name: node.all_processes["raylet"][0].process.pid for name, node in nodes.items()}
    ports = [node.metrics_export_port for node in nodes.values()]
    print(json.dumps({"address": cluster.address, "raylets": raylets, "ports": ports}), flush=True)


def serve():
    from ray.cluster_utils import Cluster

    config = {"health_check_period_ms": 500, "enable_worker_prestart": False}
    config["worker_register_timeout_seconds"] = 3600  # a minute is too little on a busy machine
    with without_api_server():
        head = node_options("head") | {"no_monitor": True, "_system_config": config}
        cluster = Cluster(initialize_head=True, head_node_args=head)
    try:
        nodes = {"head": cluster.head_node}
        nodes |= {name: cluster.add_node(**node_options(name)) for name in sys.argv[1:]}
        describe(cluster, nodes)
        for name in map(str.strip, sys.stdin):
            if name in nodes:
                cluster.remove_node(nodes.pop(name), allow_graceful=False)
            else:
                nodes[name] = cluster.add_node(**node_options(name))
            describe(cluster, nodes)
    finally:
        cluster.shutdown()


if __name__ == "__main__":
    with loopback_settings():
        serve()
