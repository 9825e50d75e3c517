"""Prints messages and tables, escaping any control characters that came from a file."""

import sys
from collections.abc import Iterable, Sequence

_UNLIMITED_WIDTH = 100_000


def escape_unprintable(text: str) -> str:
    """Returns `text` with unprintable characters, including newlines, written as escapes."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def report(kind: str, message: str) -> None:
    """Prints "sdops: KIND: MESSAGE" to stderr, where `kind` is a word such as "error" or "note"."""
    lines = map(escape_unprintable, message.split("\n"))
    print(f"sdops: {kind}:", "\n".join(lines), file=sys.stderr)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints rows in aligned columns, wrapping cells only if stdout is a terminal."""
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = [Column(heading, overflow="fold") for heading in headings]
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(escape_unprintable(str(cell))) for cell in row))
    # In a pipe, a row stays on one line, for grep.
    console = Console(width=None if sys.stdout.isatty() else _UNLIMITED_WIDTH)
    with console.capture() as captured:
        console.print(table)
    for line in captured.get().splitlines():
        print(line.rstrip())
