"""Races on several cores, and with more episodes than are kept in memory."""

import copy
import errno
import gc
import itertools
import threading
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from controllers.heuristics import ETD
from evaluation.comparison import compare
from evaluation.playing import episode_store as shelf
from evaluation.playing import episodes as playing
from evaluation.studies import study
from simulator.batch import Batch
from simulator.building import Building, Cars
from simulator.quantiles import pooled_wait_quantiles, wait_quantiles
from simulator.scenario import Scenario
from simulator.traffic import Period
from utils.errors import InputError, RunError
from utils.machine import parallel
from utils.storage.files import to_json

SHORT = Scenario(Building(floors=6), (Cars(count=3),), (Period(300, 40),))


def figures(result):
    return to_json(result.to_dict(by="floor"))


@pytest.fixture
def no_memory(monkeypatch):
    monkeypatch.setattr(shelf, "IN_MEMORY_BYTES", -1)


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
    def endless_but_the_first(installation, arrivals, watch, part):
        while part:
            watch.look(part, Batch(installation, [arrivals]))
        raise KeyboardInterrupt

    monkeypatch.setattr(parallel, "usable_cores", lambda: 2)
    monkeypatch.setattr(playing, "_play_in_kernel", endless_but_the_first)
    with pytest.raises(KeyboardInterrupt):
        compare(["etd"], SHORT, episodes=playing._BUILDINGS_IN_KERNEL + 1)


@pytest.mark.parametrize("calls", ["destination", "buttons"])
def test_episodes_come_back_whole_from_their_files(monkeypatch, calls):
    def race():
        return compare(["etd"], SHORT.with_calls(calls), episodes=7, epsilon=0.1)

    monkeypatch.setattr(shelf, "IN_MEMORY_BYTES", 10**12)
    held = race()
    monkeypatch.setattr(shelf, "IN_MEMORY_BYTES", -1)
    monkeypatch.setattr(shelf, "_FILE_BYTES", 10_000)
    shelved = race()
    assert figures(shelved) == figures(held)
    for episodes in (shelved.episodes["etd"], copy.deepcopy(shelved.episodes["etd"])):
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
    shelf._SHELF._files.clear()
    result = compare(["etd"], SHORT, episodes=2)
    assert len(shelf._SHELF._files) == 1
    del result
    gc.collect()
    assert not shelf._SHELF._files


def test_a_full_disk_is_named(no_memory, monkeypatch):
    def full():
        raise OSError(errno.ENOSPC, "No space left on device")

    shelf._SHELF._files.clear()
    monkeypatch.setattr(shelf.tempfile, "TemporaryFile", full)
    with pytest.raises(RunError, match=r"No space left on device.*TMPDIR"):
        compare(["etd"], SHORT, episodes=1)


def test_too_many_riders_are_refused_before_any_is_drawn():
    with pytest.raises(InputError, match="10,000 episodes have over 10,000,000 riders"):
        compare(["etd"], "lunch", episodes=10_000)


waits = st.lists(st.sampled_from([0.0, 1.0, 1.001, 60.0]) | st.floats(0, 1e7), max_size=30)


@given(st.lists(waits, max_size=5))
def test_quantiles_are_numpys_whether_the_waits_come_whole_or_in_parts(parts):
    whole = np.array([wait for part in parts for wait in part])
    expected = np.quantile(whole, [0.5, 0.95, 1]) if len(whole) else [np.nan] * 3
    for found in (wait_quantiles(whole), pooled_wait_quantiles(lambda: map(np.array, parts))):
        np.testing.assert_allclose(list(found.values()), expected, rtol=1e-12, atol=1e-9)
