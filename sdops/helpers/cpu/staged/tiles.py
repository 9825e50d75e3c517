"""The inner kernel of matrix products, which every product and convolution calls by its address.

It multiplies a few rows by a panel or two of the right matrix, with all the sums in registers.
"""

import itertools
from dataclasses import astuple, dataclass
from functools import cache, partial

from sdops.core.dtypes import DType
from sdops.core.sizes import is_symbolic, same
from sdops.helpers.cpu.simd import integer_dots, machine_code
from sdops.helpers.cpu.simd.control import Cell, loop, when
from sdops.helpers.cpu.simd.half_floats import widen_quickly
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.processor import target_processor
from sdops.helpers.cpu.simd.vector import I64, U16, Vector, ceil_div, fma, full, minimum
from sdops.helpers.cpu.staged.stages import memory_at

# The words that describe a tile: the addresses of a table of runs, of the memory to prefetch and of
# the results; the number of runs and their length; a panel's row stride and the prefetch step, in
# elements; and then the address of each panel. For each run, the table has MAX_HEIGHT addresses,
# one for each row.
RUNS, AHEAD, SUMS, RUN_COUNT, RUN_LENGTH, ROW_STRIDE, AHEAD_STEP, PANELS = range(8)
MAX_HEIGHT = 8
# With fewer sums than this, each multiply-add waits for the one before it.
_SUMS_IN_FLIGHT = 8
_PREFETCHED = 2**9


@dataclass(frozen=True)
class Tile:
    """At most `height` rows by `panels` panels, each of `width` vectors of `lanes` lanes."""

    height: int
    panels: int
    width: int
    lanes: int
    # Whether each run is summed alone, and then added to the total.
    sums_runs_apart: bool = False
    # For words of small integers, the method of `integer_dots` that multiplies them.
    dot: str = ""
    # The name of the panels' dtype if they hold 16-bit floats, which are widened in registers.
    half: str | None = None

    @property
    def panel_columns(self) -> int:
        return self.width * self.lanes

    @property
    def columns(self) -> int:
        return self.panels * self.panel_columns


def registers() -> tuple[int, int]:
    """Returns the number of vector registers, and the size of one in bytes."""
    return target_processor().registers


def choose_tile(rows: int, columns: int, dtype: DType, dot: str = "") -> Tile:
    """Returns the tile for a product. The panels do not depend on the rows, so plans share them."""
    count, lanes = registers()[0], registers()[1] // dtype.itemsize
    free = count - 1 - (integer_dots.spare_registers(dot) if dot else 0)
    if is_symbolic(columns):
        return Tile(min((free - 2) // 2, MAX_HEIGHT), 1, 2, lanes)
    # A wide panel saves loads, but may leave more lanes unused.
    width = min(
        range(5 if count == 32 else 2, 0, -1),
        key=lambda n: ceil_div(columns, n * lanes) * n * (1 + 0.1 / min(n, 4) ** 2 + n / 1e3),
    )
    if same(rows, 1):
        panels = min(ceil_div(_SUMS_IN_FLIGHT, width), ceil_div(columns, width * lanes))
        return Tile(1, panels, width, lanes)
    return Tile(min((free - width) // width, MAX_HEIGHT), 1, width, lanes)


def _multiply(dtype: DType, tile: Tile, words: Vector, height: Vector) -> None:
    record = memory_at(words, I64)
    for rows in range(1, tile.height + 1):
        with when(height == rows):
            _multiply_rows(record, dtype, tile, rows)


def _multiply_rows(record: Memory, dtype: DType, tile: Tile, height: int) -> None:
    """Sums each dot product in order, so that its bits do not depend on the tile's size."""
    runs, length, stride = memory_at(record[RUNS], I64), record[RUN_LENGTH], record[ROW_STRIDE]
    stored, lanes = U16 if tile.half else dtype, tile.lanes
    panels = [memory_at(record[PANELS + at], stored) for at in range(tile.panels)]
    coming, out = memory_at(record[AHEAD], stored), memory_at(record[SUMS], dtype)
    sums = [
        [Cell(full(0, dtype, lanes)) for _ in range(0, tile.columns, lanes)] for _ in range(height)
    ]
    multiply_add = partial(integer_dots.multiply_add, tile.dot) if tile.dot else fma
    at, ahead, step = Cell(0), Cell(0), record[AHEAD_STEP]
    places = [(number * lanes, cell) for number, cell in enumerate(itertools.chain(*sums))]
    for place, cell in places if tile.sums_runs_apart else ():
        out[place] = cell.value
    for run in loop(0, record[RUN_COUNT]):
        rows = [memory_at(runs[run * MAX_HEIGHT + i], dtype) for i in range(height)]
        if tile.height == 1:  # Another core may have just written the row.
            for k in loop(0, minimum(length, _PREFETCHED), rows[0].per_cache_line):
                rows[0].prefetch(k)
        for k in loop(0, length):
            factors = [
                x.load(at.value + j * lanes, lanes) for x in panels for j in range(tile.width)
            ]
            factors = [widen_quickly(x, tile.half) for x in factors] if tile.half else factors
            for row, cells in zip(rows, sums, strict=True):
                element = row[k]
                for cell, factor in zip(cells, factors, strict=True):
                    cell.value = multiply_add(element, factor, cell.value)
            at.value += stride
            if tile.height > 1:  # A single row reads its panels as fast as memory gives them.
                coming.prefetch(ahead.value)
                ahead.value += step
        for place, cell in places if tile.sums_runs_apart else ():
            out[place], cell.value = out.load(place, lanes) + cell.value, 0
    for place, cell in () if tile.sums_runs_apart else places:
        out[place] = cell.value


@cache
def tile_kernel(dtype: DType, tile: Tile) -> int:
    """Returns the address of the kernel, which takes a tile's words and its number of rows."""
    name = f"{__name__}.{dtype.name}_{'x'.join(map(str, astuple(tile)))}"
    return machine_code.load(name, 2, partial(_multiply, dtype, tile))
