"""Products of small matrices, one at a time, with SIMD along the rows of the result.

Each dot product is summed in order, as in `staged.tiles`, so the two give the same bits.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from sdops.compiler.views import Ints
from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.core.memory import aligned_empty
from sdops.helpers.common.random import broadcast_axes
from sdops.helpers.cpu.linalg.batches import Batch
from sdops.helpers.cpu.linalg.matrix_group import GRAIN
from sdops.helpers.cpu.simd.control import Cell, loop, when
from sdops.helpers.cpu.simd.kernel import Kernel, Work
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.processor import target_processor
from sdops.helpers.cpu.simd.vector import I64, Vector, ceil_div, fma, full, lane_numbers, minimum
from sdops.helpers.cpu.workload import MAX_SMALL_PRODUCT

# A tile has at most this many rows, and its sums take at most this many registers.
_HEIGHT, _REGISTERS = 4, 8
# A result of this size bypasses the caches, unless its tiles overlap.
_MIN_BYTES_TO_STREAM = 2**24

# A tile's rows, the vectors in a row and their lanes, and whether each right matrix is first copied
# to contiguous rows.
Tile: TypeAlias = tuple[int, int, int, bool]


class Layout(NamedTuple):
    """The sizes of one product, and each operand's strides between rows and between columns."""

    rows: Any
    depth: Any
    columns: Any
    left_strides: Any
    right_strides: Any

    def tile(self, dtype: DType, is_contiguous: bool) -> Tile:
        """Returns the tile to use. `is_contiguous` tells if the right matrices' rows are."""
        height = ceil_div(self.rows, ceil_div(self.rows, _HEIGHT))
        widest = _REGISTERS // height * target_processor().registers[1] // dtype.itemsize
        lanes = min(1 << (self.columns.bit_length() - 1), widest)
        vectors = 2 if lanes < self.columns and lanes < widest else 1
        return height, vectors, lanes, not is_contiguous and self.columns > 1

    @property
    def cost(self) -> int:
        """The time of one product, in multiply-adds."""
        cost: int = (self.rows + 4) * (self.depth + 4) * (self.columns + 4)
        return cost


def multiply(
    first: Vector,
    stop: Vector,
    put: Callable[[Vector, Vector, Vector], None],
    left: Batch,
    right: Batch,
    layout: Layout,
    tile: Tile,
) -> None:
    """Multiplies a range of a batch's members.

    `put(row, column, values)` stores results, with the rows of all members numbered in turn. The
    last tile along each axis overlaps the one before it, so that no access needs a mask.
    """
    rows, depth, columns, (a_down, a_across), (b_down, b_across) = layout
    a, b, (height, vectors, lanes, packs) = left.values, right.values, tile
    packed, packed_start = Memory.local(MAX_SMALL_PRODUCT**2 * packs, b.dtype), Cell(-(2**63))
    for member in loop(first, stop):
        a_start, b_start = left.start(member), right.start(member)
        if packs:
            with when(b_start != packed_start.value):
                for at in loop(0, columns, lanes):
                    j = minimum(at, columns - lanes)
                    for k in loop(0, depth):
                        start = b_start + k * b_down + j * b_across
                        places = lane_numbers(I64, lanes) * b_across + start
                        packed[at * depth + k * lanes] = b.gather(places)
            packed_start.value = b_start
        for top in loop(0, rows, height):
            i = minimum(top, rows - height)
            for at in loop(0, columns, vectors * lanes):
                parts = [at + part * lanes for part in range(vectors)]
                starts = [minimum(part, columns - lanes) for part in parts]
                sums = [[Cell(full(0, a.dtype, lanes)) for _ in parts] for _ in range(height)]
                for k in loop(0, depth):
                    if packs:
                        factors = [packed.load(part * depth + k * lanes, lanes) for part in parts]
                    else:
                        factors = [b.load(b_start + k * b_down + j, lanes) for j in starts]
                    for step, row in enumerate(sums):
                        element = a[a_start + (i + step) * a_down + k * a_across]
                        for total, factor in zip(row, factors, strict=True):
                            total.value = fma(element, factor, total.value)
                for step, row in enumerate(sums):
                    for j, total in zip(starts, row, strict=True):
                        put(member * rows + i + step, j, total.value)


@Kernel
def _multiply_arrays(
    work: Work, out: Memory, a: Memory, b: Memory, walks: Any, layout: Layout, *, tile: Tile
) -> None:
    """Writes the products. A unit of work is one member of the batch.

    `walks` has the axes and the pitch of each operand's Batch.
    """

    streams = out.size * out.dtype.itemsize >= _MIN_BYTES_TO_STREAM
    streams &= out.can_stream(layout.columns) & (layout.columns % tile[2] == 0)

    def put(row: Vector, column: Vector, values: Vector) -> None:
        out.stream(row * layout.columns + column, values, streams)

    for first, stop in work.runs():
        multiply(first, stop, put, Batch(a, *walks[0]), Batch(b, *walks[1]), layout, tile)


def _matrix_axes(shape: tuple[int, ...], is_transposed: bool) -> tuple[Any, ...]:
    """Returns the rows, columns and strides of the matrices in a contiguous array."""
    rows, columns = shape[-2:]
    return (columns, rows, (1, columns)) if is_transposed else (rows, columns, (columns, 1))


def prepare(
    a: Ints, b: Ints, transpose_a: bool, transpose_b: bool, shape: Ints, dtype: DType
) -> Callable[[Array, Array], Array]:
    """Returns a function that multiplies arrays of shapes `a` and `b`, giving one of `shape`."""
    batch = shape[: -2 if len(a) > 1 and len(b) > 1 else -1]
    rows, depth, a_strides = _matrix_axes((1, *a), transpose_a and len(a) > 1)
    _, columns, b_strides = _matrix_axes((1, *b), transpose_b or len(b) == 1)
    layout = Layout(rows, depth, columns, a_strides, b_strides)
    walks = tuple((broadcast_axes(x[:-2], batch), math.prod(x[-2:])) for x in (a, b))
    tile = layout.tile(dtypes.working_dtype(dtype), b_strides[1] == 1)
    count, grain = math.prod(batch), 4 * GRAIN // layout.cost
    # A small product takes so little time that the alignment of its result would show.
    empty: Any = np.empty if count < 2 * grain else aligned_empty

    def matmul(left: Array, right: Array) -> Array:
        out: Array = empty(shape, dtype)
        _multiply_arrays(count, grain, out, left, right, walks, layout, tile=tile)
        return out

    return matmul
