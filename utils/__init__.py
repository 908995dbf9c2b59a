"""Small parts that every layer uses: settings, errors, seeds, files and Ray's start-up."""

from pathlib import Path

PACKAGES = ("controllers", "evaluation", "simulator", "training", "utils")
SOURCE_ROOT = Path(__file__).resolve().parent.parent  # a checkout, or site-packages
