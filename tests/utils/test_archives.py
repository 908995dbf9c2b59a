"""A file cannot unpack to far more than its size, and a large one that is honest opens."""

import struct
import tracemalloc
import zipfile

import numpy as np
import pytest

from controllers.episodes import load_episodes
from controllers.policy_files import Policy
from utils.errors import InputError
from utils.storage.archives import DamagedError, read_archive, write_archive

LARGE = np.zeros(101_000_000, np.uint8)


def test_a_file_that_would_unpack_past_the_limit_is_refused_before_it_is_unpacked(tmp_path):
    np.savez_compressed(tmp_path / "a.npz", about='{"format_version": 1}', choices=LARGE)
    for read in (Policy.load, load_episodes, lambda path: read_archive(path, 1, "checkpoint")):
        with pytest.raises(InputError, match="the limit is 100,000,000, or 100 times"):
            read(tmp_path / "a.npz")


@pytest.mark.parametrize("compressed", [False, True])
def test_whatever_is_written_can_be_read(tmp_path, compressed):
    write_archive(tmp_path / "a.npz", 1, {}, {"rows": LARGE}, compressed)
    assert read_archive(tmp_path / "a.npz", 1, "checkpoint")[1]["rows"].shape == LARGE.shape
    (tmp_path / "a.npz").unlink()


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_STORED])
def test_an_entry_whose_stated_size_is_wrong_is_damage_and_is_not_unpacked(tmp_path, method):
    path = tmp_path / "a.npz"
    with zipfile.ZipFile(path, "w", method) as archive, archive.open("about.npy", "w") as member:
        np.save(member, np.zeros((), "V20000000"))
    content = bytearray(path.read_bytes())
    struct.pack_into("<I", content, content.rindex(b"PK\x01\x02") + 24, 10_000)
    path.write_bytes(content)
    tracemalloc.start()
    try:
        with pytest.raises(DamagedError):
            read_archive(path, 1, "policy")
        # NumPy reserves 20 MB without touching them. Unpacking would take as much again.
        assert tracemalloc.get_traced_memory()[1] < 25_000_000
    finally:
        tracemalloc.stop()
