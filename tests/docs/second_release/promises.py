"""All that the second release promises, with what it keeps from the first."""

import tomllib
from pathlib import Path

from tests.docs.first_release import promises as first
from tests.support.helpers import ROOT

FORMAT_2 = ROOT / "tests/fixtures/format-2"
NEW_NAMES = list(first.promised_names(Path(__file__).with_name("names.txt")))
NAMES = [*first.promised_names(first.NAMES), *NEW_NAMES]
WORDS = {
    heading: {row: words.split() for row, words in rows.items()}
    for heading, rows in tomllib.loads(Path(__file__).with_name("words.toml").read_text()).items()
}
NEW_FLAGS = WORDS.pop("flags")
NEW_FLAGS["tune"] = NEW_FLAGS["learn"]
FLAGS = {
    command: {flag for flag in [*first.FLAGS[command].split(), *flags] if flag.startswith("--")}
    for command, flags in NEW_FLAGS.items()
}
