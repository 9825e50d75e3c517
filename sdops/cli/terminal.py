"""Writing for people. Whatever a file holds, it reaches the terminal as plain text."""

import sys
from collections.abc import Iterable, Sequence

_UNLIMITED_WIDTH = 100_000


def plain(text: str) -> str:
    """`text` with control characters, newlines too, written as escapes."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def report(kind: str, message: str) -> None:
    lines = map(plain, message.split("\n"))
    print(f"sdops: {kind}:", "\n".join(lines), file=sys.stderr)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = [Column(heading, overflow="fold") for heading in headings]
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(plain(str(cell))) for cell in row))
    # In a pipe, a row stays on one line, for grep.
    console = Console(width=None if sys.stdout.isatty() else _UNLIMITED_WIDTH)
    with console.capture() as captured:
        console.print(table)
    for line in captured.get().splitlines():
        print(line.rstrip())
