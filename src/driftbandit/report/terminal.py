"""Prints text and tables. Nothing that passes through here is read as Rich's markup."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from driftbandit.display.text import Table, is_warning, printable

_PIPED_WIDTH = 1000  # a file or a pipe gets whole lines


def say(*lines: str, style: str = "") -> None:
    console = _console()
    for line in lines:
        console.print(Text(printable(line), style))


def say_verdict(sentences: Sequence[str]) -> None:
    say("", sentences[0], style="bold")
    say(*sentences[1:], "")


def say_notes(*notes: str) -> None:
    say(*filter(is_warning, notes), style="bold")
    say(*(note for note in notes if not is_warning(note)), style="dim")


def print_table(table: Table) -> None:
    drawn = RichTable(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for column, name in enumerate(table.header):
        is_words = column < table.words
        drawn.add_column(
            Text(printable(name)), justify="left" if is_words else "right", overflow="fold"
        )
    for row in table.rows:
        drawn.add_row(*(Text(printable(cell)) for cell in row))
    _console().print(drawn)


def _console() -> Console:
    console = Console()
    return console if console.is_terminal else Console(width=_PIPED_WIDTH)
