"""Reading the manual, so that tests check what it really says."""

import re

from tests.support.helpers import ROOT

README, GUIDES, REFERENCE = ROOT / "README.md", ROOT / "docs/guides", ROOT / "docs/reference"
PAGES = [README, *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def example(page, name):
    """The block of Python that defines this class or function."""
    (code,) = (c for c in blocks(page, "python") if re.search(rf"(class|def) {name}\b", c))
    return code


def section(page, heading):
    """The text under a heading of a page of the reference, up to the next heading of any level."""
    text = (REFERENCE / page).read_text()
    (found,) = re.findall(rf"^#+ {heading}\n(.*?)(?=^#+ |\Z)", text, re.DOTALL | re.MULTILINE)
    return found


def rows(page, heading):
    """The cells of each row of the tables in that section."""
    lines = re.findall(r"^\| (.*) \|\n(?!\|-)", section(page, heading), re.MULTILINE)
    assert lines, f"{page} has no table under {heading}"
    return [line.split(" | ") for line in lines]


def quoted(text):
    return re.findall("`(.+?)`", text)


def listed(page, heading):
    """What is quoted in the first column of the tables in that section."""
    return [word for first, *_ in rows(page, heading) for word in quoted(first)]


def public_names():
    """Each module with each of its names."""
    table = rows("python.md", "Modules")
    return [(module.strip("`"), name) for module, _, names in table for name in quoted(names)]
