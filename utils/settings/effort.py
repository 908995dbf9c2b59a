"""A setting for trying things out: the searches that play many episodes do a little of their work.

It is an environment variable so that it reaches a search however that was started: by a race, a
study, a report, the end of a training run, or any of these in another process.
"""

import os

QUICK = "HOISTWAY_QUICK"


def is_quick() -> bool:
    return bool(os.environ.get(QUICK))
