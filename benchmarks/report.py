"""Results as Markdown."""

import math
from collections.abc import Iterator, Sequence

from benchmarks.libraries import LABELS, PEERS
from benchmarks.results import Measurement, Results
from benchmarks.rows import ROWS, TABLES, Row

_LEGEND = (
    "Times are median milliseconds of each library's fastest idiom, warm, with allocation "
    "included; float32 unless said. The speed-up is over the fastest peer, which is in bold, "
    "unless the target names another. "
    "Each library uses its own calls and threads; NumPy and mkl_random draw on one. "
    "A dash means that the library has no entry for the work. The floor is a plain threaded read "
    "of the same input and write of a fresh output; on a GPU, a copy that moves as many bytes."
)


def _milliseconds(time: float) -> str:
    return f"{time:,.{max(0, 2 - math.floor(math.log10(time)))}f}"


def format_speed_up(ratio: float) -> str:
    """Rounded down, so that a missed target never reads as met."""
    places = 2 if ratio < 10 else 1
    return f"{math.floor(round(ratio * 10**places, 6)) / 10**places:.{places}f}x"


def _time_cell(results: Results, row: Row, library: str) -> str:
    if results.versions[library] is None:
        return "absent"
    measurement = results.rows[row.name].get(library, Measurement())
    if measurement.best is None:
        return "failed" if measurement.failures else "-"
    text = _milliseconds(measurement.best)
    return f"**{text}**" if results.fastest_peer(row.name) == (measurement.best, library) else text


def _cells(results: Results, row: Row) -> dict[str, str]:
    cells = {"Work": row.title}
    for library in ("sdops", *PEERS):
        if library in results.versions:
            cells[LABELS[library]] = _time_cell(results, row, library)
    ratio = results.speed_up(row.name)
    cells["Speed-up"] = "" if ratio is None else format_speed_up(ratio)
    missed = ratio is not None and row.target is not None and ratio < row.target
    wanted = "" if row.target is None else f"{row.target:g}x {LABELS.get(row.against or '', '')}"
    cells["Target"] = wanted.strip() + ", missed" * missed
    floor = results.time(row.name, "floor")
    cells[LABELS["floor"]] = "" if floor is None else _milliseconds(floor)
    return cells


def _table(results: Results, rows: Sequence[Row]) -> str:
    body = [_cells(results, row) for row in rows]
    columns = [column for column in body[0] if any(cells[column] for cells in body)]
    lines = [columns, ["---", *["---:"] * (len(columns) - 1)]]
    lines += [[cells[column] for column in columns] for cells in body]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _code(text: str) -> str:
    plain = "".join(char if char.isprintable() else " " for char in text)
    return "`" + plain.replace("`", "'") + "`"


def _failures(results: Results) -> Iterator[str]:
    for name, measurements in results.rows.items():
        for library, measurement in measurements.items():
            for idiom, fault in measurement.failures.items():
                yield f"- {ROWS[name].title}: {LABELS[library]}, {_code(idiom)}: {_code(fault)}"


def markdown(results: Results) -> str:
    blocks = [_LEGEND]
    for heading, table in TABLES.items():
        if rows := [row for row in table if row.name in results.rows]:
            blocks += [f"### {heading}", _table(results, rows)]
    if failures := list(_failures(results)):
        blocks += ["### Failures", "\n".join(failures)]
    versions = [f"Python {results.python}"] + [
        f"{LABELS[library]} {version or 'absent'}"
        for library, version in results.versions.items()
        if library != "floor"
    ]
    facts = [
        f"- Hardware: {results.hardware}",
        f"- Versions: {', '.join(versions)}",
        f"- Command: {_code(results.command)}",
    ]
    return "\n\n".join([*blocks, "### This run", "\n".join(facts)])
