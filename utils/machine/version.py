"""Which Hoistway this is."""

import hashlib
from importlib import metadata

from utils import PACKAGES, SOURCE_ROOT


def version() -> str:
    """The package's version and a digest of its source, which tells one checkout from another."""
    paths = sorted(path for name in PACKAGES for path in (SOURCE_ROOT / name).rglob("*.py"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:12]
    installed = next(iter(metadata.distributions(name="hoistway")), None)
    return f"{installed.version if installed else 'unknown'}+{digest}"
