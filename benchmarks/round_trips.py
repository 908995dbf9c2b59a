"""The old path, until its last importer has moved."""

from benchmarks.validation.round_trips import *  # noqa: F403
