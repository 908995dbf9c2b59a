"""Tables and progress bars that also read well in a log file."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console, RenderableType
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Column

from utils.terminal.streams import discard

_WIDE = 200  # where there is no terminal to fit


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Rich would end the program, and with it work that has files still to write."""
        discard(self.file)


def console(stderr: bool = False) -> Console:
    """Markup is off, so that a name such as `[red]` stays text."""
    made = _Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not is_live(made):
        made.width = _WIDE
    return made


def is_live(screen: Console) -> bool:
    """Whether what it shows can be drawn over, as a log cannot."""
    return screen.is_terminal or screen.is_jupyter


def printable(text: str) -> str:
    """On one line, and with no control character from a user's file reaching the terminal."""
    return "".join(c if c.isprintable() else " " for c in text)


def as_text(renderable: RenderableType) -> str:
    plain = Console(width=_WIDE, markup=False, emoji=False, color_system=None, force_jupyter=False)
    with plain.capture() as captured:
        plain.print(renderable)
    return "\n".join(line.rstrip() for line in captured.get().splitlines())


@contextmanager
def progress_bar(on: Console, title: str | None) -> Iterator[Callable[[float, str], None]]:
    """Yields a function that takes the share that is done and a status. Without a terminal, each
    status is a line of its own."""
    if title:
        on.print(title)
    if not is_live(on):
        yield lambda _, status: on.print(status)
        return
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=None),
        TimeElapsedColumn(table_column=Column(no_wrap=True)),
    )
    with Progress(*columns, console=on, transient=True, refresh_per_second=4) as progress:
        task = progress.add_task("", total=1)
        yield lambda done, status: progress.update(task, completed=done, description=status)
