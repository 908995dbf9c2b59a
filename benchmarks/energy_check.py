"""The old path, until its last importer has moved."""

from benchmarks.validation.iso_energy import *  # noqa: F403
