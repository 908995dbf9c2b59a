"""A local Ray's folders, and faults that need a hand in Ray itself."""

import json
from pathlib import Path

import pytest

from tests.support.helpers import command, importing_root

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    """What came of `scripts/actors.py`, whose Ray has a long TMPDIR."""
    temporary = tmp_path_factory.mktemp("actors") / ("a long name " * 10).strip()
    temporary.mkdir()
    variables = importing_root(TMPDIR=str(temporary))
    variables.pop("RAY_TMPDIR", None)
    done = command("tests/ray/scripts/actors.py", temporary.parent / "gate", env=variables)
    assert done.returncode == 0, done.stderr
    printed = next(line for line in done.stdout.splitlines() if line.startswith("{"))
    return json.loads(printed) | {"TMPDIR": temporary}


def test_ray_starts_in_a_long_tmpdir_in_private_folders_that_are_then_removed(outcome):
    short, real = map(Path, outcome["folders"])
    assert real.parent == outcome["TMPDIR"].resolve()
    assert list(outcome["folders"].values()) == [0o700, 0o700]
    assert not short.exists() and not real.exists()


def test_a_slow_start_is_waited_for_but_a_missing_node_is_not(outcome):
    assert all(line.startswith("waiting for the trainer to start") for line in outcome["slow"])
    assert outcome["slow"]
    waiting, error = outcome["homeless"]
    assert waiting.startswith("waiting for a node with CPU=1 for the trainer")
    assert "it needs a node with CPU=1" in error


def test_a_local_ray_shares_its_cpus_and_refuses_at_once_what_it_lacks(outcome):
    assert outcome["shares"] == [0.25]
    assert outcome["impossible"] == "no node has CPU=64 for the trainer"


def test_a_reference_without_an_owner_and_an_actor_that_cannot_start(outcome):
    assert (outcome["rows"], outcome["roles"]["simulator"]["references_lost"]) == (2 * 501, 1)
    assert "aggregator" not in outcome["roles"]  # it was not to blame, and was not replaced
    assert outcome["error"].startswith("an actor could not start: ValueError: the real cause\n")
    assert "Broken.__init__" in outcome["error"]
    assert not outcome["roles"]["simulator"].get("restarts")
