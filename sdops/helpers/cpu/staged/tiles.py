"""The inner kernel of matrix products, which every product and convolution calls by its address.

It multiplies a few rows by one panel of the right matrix, with all the sums in registers.
"""

from functools import cache, partial
from typing import Any

from sdops.core.dtypes import DType
from sdops.helpers.cpu.simd import machine_code
from sdops.helpers.cpu.simd.control import Cell, loop, when
from sdops.helpers.cpu.simd.processor import target_processor
from sdops.helpers.cpu.simd.vector import I64, Vector, fma, full
from sdops.helpers.cpu.staged.stages import memory_at

# The words that describe a tile: the addresses of the runs' offsets, the panel, the memory to
# prefetch and the results; the number of runs and their length; the panel's row stride and the
# prefetch step, in elements. The addresses of the tile's rows follow.
RUNS, PANEL, AHEAD, SUMS, RUN_COUNT, RUN_LENGTH, ROW_STRIDE, AHEAD_STEP, ROWS = range(9)
MAX_HEIGHT = 8


def registers() -> tuple[int, int]:
    """Returns the number of vector registers, and the size of one in bytes."""
    return target_processor().registers


def tallest(width: int) -> int:
    """Returns the most rows in a tile that is `width` vectors wide."""
    return min((registers()[0] - 1 - width) // width, MAX_HEIGHT)


def _multiply(
    dtype: DType, width: int, lanes: int, most: int, words: Vector, height: Vector
) -> None:
    record = memory_at(words, I64)
    for rows in range(1, most + 1):
        with when(height == rows):
            _multiply_rows(record, dtype, rows, width, lanes)


def _multiply_rows(record: Any, dtype: DType, height: int, width: int, lanes: int) -> None:
    """Sums each dot product in order, so that its bits do not depend on the tile's size."""
    rows = [memory_at(record[ROWS + i], dtype) for i in range(height)]
    runs, length, stride = memory_at(record[RUNS], I64), record[RUN_LENGTH], record[ROW_STRIDE]
    panel, coming, out = (memory_at(record[at], dtype) for at in (PANEL, AHEAD, SUMS))
    sums = [[Cell(full(0, dtype, lanes)) for _ in range(width)] for _ in rows]
    at, ahead, step = Cell(0), Cell(0), record[AHEAD_STEP]
    for run in loop(0, record[RUN_COUNT]):
        offset = runs[run]
        for k in loop(offset, offset + length):
            factors = [panel.load(at.value + j * lanes, lanes) for j in range(width)]
            for row, cells in zip(rows, sums, strict=True):
                element = row[k]
                for cell, factor in zip(cells, factors, strict=True):
                    cell.value = fma(element, factor, cell.value)
            at.value += stride
            coming.prefetch(ahead.value)
            ahead.value += step
    for number, cell in enumerate(cell for cells in sums for cell in cells):
        out[number * lanes] = cell.value


@cache
def tile_kernel(dtype: DType, width: int, lanes: int, most: int) -> int:
    """Returns the address of the kernel, which takes a tile's words and its number of rows."""
    name = f"{__name__}.{dtype.name}_{most}x{width}x{lanes}"
    return machine_code.load(name, 2, partial(_multiply, dtype, width, lanes, most))
