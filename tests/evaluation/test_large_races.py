"""Races on several cores, and with more episodes than are kept in memory."""

import copy
import gc
import itertools
import resource
import threading
import tracemalloc
import weakref
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from controllers.heuristics import ETD
from evaluation.comparison import compare
from evaluation.playing import episode_store
from evaluation.playing import episodes as playing
from evaluation.studies import study
from simulator.building import Building, Cars
from simulator.scenario import Scenario
from simulator.statistics import wait_quantiles
from simulator.traffic import Period
from utils.errors import InputError, RunError
from utils.machine import parallel
from utils.storage.files import to_json

SHORT = Scenario(Building(floors=6), (Cars(count=3),), (Period(300, 40),))


def figures(result):
    return to_json(result.to_dict(by="floor"))


@pytest.fixture
def no_memory(monkeypatch):
    monkeypatch.setattr(episode_store, "IN_MEMORY_BYTES", -1)


def test_the_results_do_not_depend_on_the_number_of_cores(monkeypatch):
    monkeypatch.setattr(playing, "_BUILDINGS_PER_BATCH", 4)
    results = set()
    for cores, epsilon in itertools.product((1, 2, 5), (0, 0.1)):
        monkeypatch.setattr(parallel, "usable_cores", lambda cores=cores: cores)
        race = compare(["etd", "random", "round-robin"], SHORT, episodes=23, epsilon=epsilon)
        results.add((epsilon, figures(race)))
    assert len(results) == 2


def test_a_users_own_factory_is_called_in_no_other_thread(monkeypatch):
    def make():
        threads.add(threading.get_ident())
        return ETD()

    threads = set()
    monkeypatch.setattr(parallel, "usable_cores", lambda: 2)
    monkeypatch.setattr(playing, "_BUILDINGS_PER_BATCH", 2)
    compare({"mine": make}, SHORT, episodes=6, epsilon=0.1)
    assert threads == {threading.get_ident()}


def test_an_interruption_ends_the_parts_that_other_threads_play(monkeypatch):
    def endless_but_the_first(rule, batch, look):
        while len(batch) == 1:
            look()
        raise KeyboardInterrupt

    monkeypatch.setattr(parallel, "usable_cores", lambda: 2)
    monkeypatch.setattr(playing, "_play_in_kernel", endless_but_the_first)
    with pytest.raises(KeyboardInterrupt):
        compare(["etd"], SHORT, episodes=playing._BUILDINGS_IN_KERNEL + 1)


@pytest.mark.parametrize("calls", ["destination", "buttons"])
def test_episodes_come_back_whole_from_their_files(monkeypatch, calls):
    def race():
        return compare(["etd"], SHORT.with_calls(calls), episodes=7, epsilon=0.1)

    monkeypatch.setattr(episode_store, "IN_MEMORY_BYTES", 10**12)
    held = race()
    monkeypatch.setattr(episode_store, "IN_MEMORY_BYTES", -1)
    mapped = race()
    assert figures(mapped) == figures(held)
    for episodes in (mapped.episodes["etd"], copy.deepcopy(mapped.episodes["etd"])):
        assert len(episodes[1:3] + episodes + episodes) == 16
        for ours, theirs in zip(episodes, held.episodes["etd"], strict=True):
            for name in ("legs", "openings", "presses", "choices"):
                np.testing.assert_array_equal(getattr(ours, name), getattr(theirs, name))
            np.testing.assert_array_equal(ours.riders["exit_s"], theirs.riders["exit_s"])


def test_memory_does_not_grow_with_the_riders_of_more_episodes_or_designs(no_memory, monkeypatch):
    def peak_bytes(episodes, designs):
        tracemalloc.start()
        vary = {"cars.count": range(6, 6 + designs)}
        study(["etd"], "lunch", vary=vary, episodes=episodes).to_dict()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    monkeypatch.setattr(parallel, "usable_cores", lambda: 1)
    peak_bytes(1, 4)  # compiles the kernel
    more_riders = 1300 * (30 * 4 - 10)  # whose records would take over 100 bytes each
    assert peak_bytes(30, 4) - peak_bytes(10, 1) < 10 * more_riders


def test_the_files_go_with_their_results(no_memory):
    result = compare(["etd"], SHORT, episodes=2)
    file = weakref.ref(result.episodes["etd"][0].riders.base)
    del result
    gc.collect()
    assert file() is None


@pytest.mark.skipif(not Path("/proc/self/smaps").exists(), reason="needs Linux")
def test_episodes_that_were_read_from_their_file_do_not_stay_in_memory(no_memory):
    result = compare(["etd"], "lunch", episodes=10)
    assert result.overall("etd").riders > 10_000
    start = np.frombuffer(result.episodes["etd"][0].riders.base, np.uint8).ctypes.data
    of_the_file = Path("/proc/self/smaps").read_text().partition(f"{start:x}-")[2]
    assert int(of_the_file.partition("Rss:")[2].split()[0]) == 0


def test_a_file_that_cannot_be_written_is_named(no_memory):
    compare(["etd"], SHORT, episodes=1)  # the kernel's cache is written without the limit
    gc.collect()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000_000, limits[1]))
    try:
        with pytest.raises(RunError, match=r"File too large.*TMPDIR"):
            compare(["etd"], SHORT, episodes=1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_too_many_riders_are_refused_before_any_is_drawn():
    with pytest.raises(InputError, match="10,000 episodes have over 10,000,000 riders"):
        compare(["etd"], "lunch", episodes=10_000)


@given(st.lists(st.sampled_from([0.0, 1.0, 1.001, 60.0]) | st.floats(0, 1e7), max_size=60))
def test_quantiles_are_numpys(waits):
    expected = np.quantile(waits, [0.5, 0.95, 1]) if waits else [np.nan] * 3
    found = wait_quantiles(np.array(waits))
    np.testing.assert_allclose(list(found.values()), expected, rtol=1e-12, atol=1e-9)
