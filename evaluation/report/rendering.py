"""Filling the templates in page/. Jinja2 escapes every value, so what a user wrote stays text."""

import base64
import io
import re
import warnings
from collections.abc import Mapping
from itertools import count
from typing import Any

import jinja2
import matplotlib
from matplotlib.figure import Figure

from utils.terminal.progress import LongWork

_PHONE_WIDTH = 4.2  # inches
_IN_FULL = {
    "mean\nwait (s)": "mean waiting\ntime (s)",
    "longest\nwait (s)": "longest waiting\ntime (s)",
    "time to\ndest. (s)": "mean time to\ndestination (s)",
    "inter-\nval (s)": "interval (s)",
    "95th\npct (s)": "95th-percentile\nwait (s)",
    "over\n60 s (%)": "waits over\n60 s (%)",
    "Wh per\nrider": "energy per\nrider (Wh)",
    "shafts\n(m²)": "shaft\narea (m²)",
    "calc.\nstops": "calculated\nstops",
    "calc. round\ntrip (s)": "calculated\nround trip (s)",
    "calc.\ninterval (s)": "calculated\ninterval (s)",
    "calc.\ncapacity": "calculated\ncapacity",
    "sim. round\ntrip (s)": "simulated\nround trip (s)",
    "sim.\ninterval (s)": "simulated\ninterval (s)",
    "sim.\ncapacity": "simulated\ncapacity",
}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def render(values: Mapping[str, Any], work: LongWork) -> str:
    pictures = count()

    def drawn(figure: Figure) -> tuple[str, str]:
        """For wide screens, and again for narrow ones, on which the first would be too small."""
        work.advance(None, next(pictures))
        wide = _as_data_url(figure)
        figure.set_figwidth(_PHONE_WIDTH)
        figure.set_layout_engine("constrained", w_pad=0.12)  # its ticks may grow as it narrows
        return wide, _as_data_url(figure)

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("evaluation.report", "page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(drawn=drawn, row_colour=_row_colour, heading=_heading)
    return templates.get_template("report.html").render(values)


def _as_data_url(figure: Figure) -> str:
    """Text stays text, so the reader's own fonts show names in any script."""
    image = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", "Glyph .* missing from font|Matplotlib currently does not"
        )
        figure.savefig(image, format="svg", metadata={"Date": None})
    drawn = _NOT_XML.sub(" ", image.getvalue())
    return "data:image/svg+xml;base64," + base64.b64encode(drawn.encode()).decode()


def _heading(name: str) -> list[str]:
    """The lines of a column's heading, without the terminal's abbreviations."""
    return _IN_FULL.get(name, name).split("\n")


def _row_colour(first_cell: str, colours: Mapping[str, str]) -> str | None:
    """That of the longest controller's name with which the cell starts."""
    names = [name for name in colours if re.match(f"{re.escape(name)}($|[ ,])", first_cell)]
    return colours[max(names, key=len)] if names else None
