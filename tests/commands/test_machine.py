"""Limits of memory and cores, XLA's threads, and who may use a GPU."""

import importlib
import json
import os
import shutil
import subprocess
import sys

import psutil
import pytest

from tests.support.helpers import EXAMPLES, ROOT
from tests.support.runs import TINY_RUN
from utils.errors import InputError
from utils.machine.limits import jax_has_gpu_plugin, memory_limit_bytes, usable_cores
from utils.machine.threads import ONE_THREAD
from utils.ray_startup import check_shared_memory, local_ray


def write_groups(root, groups, limits):
    files = {f"sys/fs/cgroup/{name}": limit for name, limit in limits.items()}
    for name, content in (files | {"proc/self/cgroup": groups}).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{content}\n")


def last_printed(code, *arguments, **variables):
    """By a process that has none of the tests' settings for JAX's devices and threads."""
    ours = ("JAX_PLATFORMS", "XLA_PYTHON_CLIENT_PREALLOCATE", *ONE_THREAD)
    variables |= {name: value for name, value in os.environ.items() if name not in ours}
    words = [sys.executable, "-c", code, *map(str, arguments)]
    return json.loads(subprocess.check_output(words, cwd=ROOT, env=variables).splitlines()[-1])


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
    write_groups(tmp_path, groups, limits)
    assert memory_limit_bytes(tmp_path) == expected


def version_1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": 100_000}


@pytest.mark.parametrize(
    ("groups", "limits", "expected"),
    [
        ("0::/", {"cpu.max": "200000 100000"}, 2),
        ("0::/", {"cpu.max": "10000 100000"}, 1),
        ("0::/pod/box", {"pod/cpu.max": "125000 50000", "pod/box/cpu.max": "max 100000"}, 3),
        ("0::/", {"cpu.max": "9900000 100000"}, 64),
        ("3:cpu,cpuacct:/docker/abc", version_1("cpu,cpuacct", 400_000), 4),
        ("3:cpuacct,cpu:/job", version_1("cpu/job", 400_000), 4),
        ("3:cpu:/", version_1("cpu", -1), 64),
    ],
)
def test_cores_follow_a_control_groups_quota(tmp_path, monkeypatch, groups, limits, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    write_groups(tmp_path, groups, limits)
    assert usable_cores(tmp_path) == expected


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has /dev/shm")
def test_too_little_shared_memory_is_named(monkeypatch):
    too_much = shutil.disk_usage("/dev/shm").total + 10**10 + 1
    monkeypatch.delenv("RAY_OBJECT_STORE_ALLOW_SLOW_STORAGE", raising=False)
    with pytest.raises(InputError, match=r"/dev/shm has .* MB free.*--shm-size"):
        local_ray(1, too_much).__enter__()
    assert check_shared_memory(1000) is None
    monkeypatch.setenv("RAY_OBJECT_STORE_ALLOW_SLOW_STORAGE", "1")
    assert "uses the disk" in check_shared_memory(too_much)


# Its last digits tell one thread from several.
LONG_SUM = "jax.numpy.sin(jax.numpy.arange(2.0**19).reshape(-1, 64)).sum(0).tolist()"
NOTEBOOK = """
import json, os, warnings
import jax
from jax.extend.backend import register_backend_factory
from jaxlib.xla_client import generate_pjrt_gpu_plugin_options
from training.cluster.backends import open_backend
from training.settings import Cluster, Settings
from utils.machine.limits import jax_on_the_cpu

seen = {}

def gpu():  # it reads its options as JAX starts, as the real plugin does
    seen.update(generate_pjrt_gpu_plugin_options(), threads=os.environ["PJRT_NPROC"])

register_backend_factory("no_real_gpu", gpu)
before = dict(os.environ)
with jax_on_the_cpu():  # as for a race
    pass
assert dict(os.environ) == before
with warnings.catch_warnings(record=True) as notices, jax_on_the_cpu(one_thread=True):
    with open_backend(Settings(cluster=Cluster(local_mode=True)), 0):
        print(json.dumps(seen | {"notices": [str(notice.message) for notice in notices]}))
"""


def test_a_program_with_jax_reserves_no_gpu_memory_and_is_told_if_its_threads_are_fixed():
    seen = last_printed(NOTEBOOK, NPROC="3")
    assert (seen["preallocate"], seen["threads"]) == (False, "3")
    (notice,) = seen["notices"]
    assert "several threads" in notice


@pytest.mark.slow
@pytest.mark.parametrize(
    ("program", "flags"),
    [
        ("learn", ["--init-from", "general"]),
        ("tune", ["--network", f"{EXAMPLES}/attention.py:Attention", "--vary", "seed=0"]),
    ],
)
def test_local_mode_has_one_thread_though_jax_starts_while_planning(tmp_path, program, flags):
    import jax  # which has one thread in the tests

    code = f"import json, {program}; assert not {program}.main()"
    flags = [*TINY_RUN, *flags, "--local-mode", "--stop-iters", 0, "--run-dir", tmp_path]
    theirs = last_printed(f"{code}; import jax; print(json.dumps({LONG_SUM}))", *flags, NPROC="4")
    assert theirs == eval(LONG_SUM, {"jax": jax})


def test_jaxs_gpu_plugin_is_found_as_its_wheel_installs_it(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [str(tmp_path)])
    monkeypatch.delitem(sys.modules, "jax_plugins", raising=False)
    assert not jax_has_gpu_plugin()
    (tmp_path / "jax_plugins/xla_cuda12").mkdir(parents=True)
    importlib.invalidate_caches()
    assert jax_has_gpu_plugin()


RACE = "compare.compare(['tests/fixtures/format-2/own-run'], episodes=1, trust_code=True)"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "platforms"),
    [(f"import compare; {RACE}", "cpu"), (f"import jax, compare; {RACE}", None)],
)
def test_racing_keeps_off_the_gpu_unless_the_program_uses_jax_itself(code, platforms):
    shown = "import jax, json, os; print(json.dumps([jax.config.jax_platforms, [*os.environ]]))"
    variables = {name: value for name, value in os.environ.items() if name != "JAX_PLATFORMS"}
    output = subprocess.check_output(
        [sys.executable, "-c", f"{code}\n{shown}"], cwd=ROOT, env=variables
    )
    chosen, left = json.loads(output)
    assert (chosen, "JAX_PLATFORMS" in left) == (platforms, False)
