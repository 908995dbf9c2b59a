"""Memory limits, and who may use a GPU."""

import importlib
import json
import os
import subprocess
import sys

import psutil
import pytest

from tests.helpers import ROOT
from utils.machine import jax_has_gpu_plugin, memory_limit_bytes


@pytest.mark.parametrize(
    ("groups", "limits", "expected"),
    [
        ("0::/", {"memory.max": 5000}, 5000),
        (
            "0::/slurm/job/step",
            {"slurm/job/memory.max": 700, "slurm/job/step/memory.max": "max"},
            700,
        ),
        ("5:cpu:/a\n4:memory:/docker/abc", {"memory/memory.limit_in_bytes": 900}, 900),
        ("0::/", {"memory.max": "max"}, psutil.virtual_memory().total),
    ],
)
def test_memory_is_the_least_that_any_control_group_allows(tmp_path, groups, limits, expected):
    files = {f"sys/fs/cgroup/{name}": limit for name, limit in limits.items()}
    for name, content in (files | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    assert memory_limit_bytes(tmp_path) == expected


def test_jaxs_gpu_plugin_is_found_as_its_wheel_installs_it(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [str(tmp_path)])
    monkeypatch.delitem(sys.modules, "jax_plugins", raising=False)
    assert not jax_has_gpu_plugin()
    (tmp_path / "jax_plugins/xla_cuda12").mkdir(parents=True)
    importlib.invalidate_caches()
    assert jax_has_gpu_plugin()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "platforms"),
    [
        ("import compare; compare.compare(['pretrained'], episodes=1)", "cpu"),
        ("import jax, compare; compare.compare(['pretrained'], episodes=1)", None),
        ("from tests.test_machine import lone_client; lone_client()", "cpu"),
    ],
)
def test_racing_and_clients_keep_off_the_gpu_unless_the_program_uses_jax_itself(code, platforms):
    shown = "import jax, json, os; print(json.dumps([jax.config.jax_platforms, [*os.environ]]))"
    variables = {name: value for name, value in os.environ.items() if name != "JAX_PLATFORMS"}
    output = subprocess.check_output(
        [sys.executable, "-c", f"{code}; {shown}"], cwd=ROOT, env=variables
    )
    chosen, left = json.loads(output)
    assert (chosen, "JAX_PLATFORMS" in left) == (platforms, False)


def lone_client():
    import socket

    from training.remote.client import Client

    with socket.socket() as unanswered, pytest.raises(ConnectionError):
        unanswered.bind(("127.0.0.1", 0))
        Client(unanswered.getsockname()[1], patience_s=0.1)
