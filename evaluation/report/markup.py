"""Text, tables and pictures as HTML. Whatever a user wrote is escaped here."""

import base64
import io
import re
import warnings
from collections.abc import Iterable, Mapping
from html import escape

import matplotlib
from matplotlib.figure import Figure

from evaluation.results.tables import Table

_PHONE_WIDTH = 4.2  # inches
_LONGEST_UNBROKEN = 20  # characters in a cell
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def heading(text: str, level: int = 2) -> str:
    return f"<h{level}>{escape(text)}</h{level}>"


def paragraph(text: str, kind: str = "") -> str:
    return f'<p class="{kind}">{escape(text)}</p>'


def definitions(terms: Iterable[tuple[str, str]]) -> str:
    items = (f"<dt>{escape(term)}</dt><dd>{escape(text)}</dd>" for term, text in terms)
    return f"<dl>{''.join(items)}</dl>"


def table(content: Table, colours: Mapping[str, str] | None = None) -> str:
    """A row that starts with a controller's name gets its colour. A table that is wider than the
    screen scrolls by itself, also from the keyboard."""
    header = "".join(f'<th scope="col">{_header(name)}</th>' for name in content.header)
    rows = []
    for first, *cells in content.rows:
        style = _row_style(first, colours or {})
        shown = "".join(f'<td class="{_css_class(cell)}">{escape(cell)}</td>' for cell in cells)
        rows.append(f'<tr><th scope="row"{style}>{escape(first)}</th>{shown}</tr>')
    title = escape(content.title)
    notes = paragraph(" ".join(content.notes), "notes") if content.notes else ""
    return (
        f'<div class="block"><p class="caption">{title}</p>'
        f'<div class="scroll" role="region" tabindex="0" aria-label="{title}">'
        f"<table><thead><tr>{header}</tr></thead><tbody>{''.join(rows)}</tbody></table></div>"
        f"{notes}</div>"
    )


def picture(title: str, figure: Figure) -> str:
    """A figure, drawn once for wide screens and again for narrow ones, on which the first would be
    too small to read."""
    wide = _as_data_url(figure)
    figure.set_figwidth(_PHONE_WIDTH)
    figure.set_layout_engine("constrained", w_pad=0.12)  # its ticks may grow as it narrows
    return (
        f'<figure class="block"><figcaption class="caption">{escape(title)}</figcaption><picture>'
        f'<source media="screen and (max-width: 600px)" srcset="{_as_data_url(figure)}">'
        f'<img alt="{escape(title)}" src="{wide}"></picture></figure>'
    )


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


def _row_style(first_cell: str, colours: Mapping[str, str]) -> str:
    """The colour is that of the longest controller's name with which the cell starts."""
    names = [name for name in colours if re.match(f"{re.escape(name)}($|[ ,])", first_cell)]
    return f' style="border-left-color: {colours[max(names, key=len)]}"' if names else ""


def _header(name: str) -> str:
    return escape(name.replace("-\n", "")).replace("\n", " <br>")


def _css_class(cell: str) -> str:
    if cell.startswith(("FAIL", "NOT TESTED")):
        return "fails"
    return "words" if len(cell) > _LONGEST_UNBROKEN else ""
