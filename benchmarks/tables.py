"""Tables in Markdown, as docs/results has them."""

from collections.abc import Sequence

from evaluation.intervals import Estimate

Row = Sequence[str | Estimate]  # an `Estimate` is a lead, as a share of the rival's mean


def as_text(cell: str | Estimate) -> str:
    if isinstance(cell, str):
        return cell
    margin = "" if cell.margin is None else f" ± {100 * cell.margin:.1f}"
    return f"{100 * cell.mean:.1f}{margin}%".replace("-", "−")


def print_table(header: Sequence[str], rows: Sequence[Row]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(as_text, row))} |")
    print(flush=True)
