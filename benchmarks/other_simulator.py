"""The old path, until its last importer has moved."""

from benchmarks.validation.liftsim import *  # noqa: F403
