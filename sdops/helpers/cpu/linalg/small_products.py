"""Products of small matrices, one at a time, with SIMD along the rows of the result.

Each dot product is summed in order, as in `staged.tiles`, so the two give the same bits.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.helpers.common.random import broadcast_axes
from sdops.helpers.cpu.linalg.batches import Batch, as_stored
from sdops.helpers.cpu.linalg.matrix_group import GRAIN
from sdops.helpers.cpu.simd.control import Cell, loop, when
from sdops.helpers.cpu.simd.kernel import Kernel, Work
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.processor import target_processor
from sdops.helpers.cpu.simd.vector import I64, LANES, Vector, fma, full, lane_numbers, minimum
from sdops.helpers.cpu.workload import MAX_SMALL_PRODUCT

# The most rows in a tile. With two registers for each, they keep the multiply-add units busy.
_HEIGHT = 4


class Layout(NamedTuple):
    """The sizes of one product, and each operand's strides between rows and between columns."""

    rows: Any
    depth: Any
    columns: Any
    left_strides: Any
    right_strides: Any

    def tile(self, dtype: DType, is_contiguous: bool) -> dict[str, Any]:
        """Returns the compile-time arguments of `multiply`.

        `is_contiguous` tells whether the rows of the right matrices are.
        """
        widest = min(2 * target_processor().registers[1] // dtype.itemsize, LANES)
        return {
            "height": _HEIGHT if self.rows >= _HEIGHT else min(self.rows, 2),
            "lanes": min(1 << (self.columns.bit_length() - 1), widest),
            "packs": not is_contiguous and self.columns > 1,
        }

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
    *,
    height: int,
    lanes: int,
    packs: bool,
) -> None:
    """Multiplies a range of a batch's members, in tiles of `height` rows by `lanes` columns.

    `put(row, column, values)` stores results, with the rows of all members numbered in turn. The
    last tile along each axis overlaps the one before it, so that no access needs a mask. With
    `packs`, each right matrix is first copied to contiguous rows.
    """
    rows, depth, columns, (a_down, a_across), (b_down, b_across) = layout
    a, b = left.values, right.values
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
            for at in loop(0, columns, lanes):
                j = minimum(at, columns - lanes)
                sums = [Cell(full(0, a.dtype, lanes)) for _ in range(height)]
                for k in loop(0, depth):
                    if packs:
                        factors = packed.load(at * depth + k * lanes, lanes)
                    else:
                        factors = b.load(b_start + k * b_down + j, lanes)
                    for step, total in enumerate(sums):
                        element = a[a_start + (i + step) * a_down + k * a_across]
                        total.value = fma(element, factors, total.value)
                for step, total in enumerate(sums):
                    put(member * rows + i + step, j, total.value)


@Kernel
def _multiply_arrays(
    work: Work, out: Memory, left: Any, right: Any, layout: Layout, **tile: Any
) -> None:
    """Writes the products. A unit of work is one member of the batch."""

    def put(row: Vector, column: Vector, values: Vector) -> None:
        out[row * layout.columns + column] = values

    batches = (Batch(values, *rest) for values, rest in (left, right))
    for first, stop in work.runs():
        multiply(first, stop, put, *batches, layout, **tile)


def _matrix_axes(shape: tuple[int, ...], is_transposed: bool) -> tuple[Any, ...]:
    """Returns the rows, columns and strides of the matrices in a contiguous array."""
    rows, columns = shape[-2:]
    return (columns, rows, (1, columns)) if is_transposed else (rows, columns, (columns, 1))


@lru_cache(maxsize=256)
def _plan(a: Any, b: Any, transpose_a: bool, transpose_b: bool, shape: Any, dtype: DType) -> Any:
    """Returns the kernel's arguments for operands of shapes `a` and `b`, apart from the arrays."""
    batch = shape[: -2 if len(a) > 1 and len(b) > 1 else -1]
    rows, depth, a_strides = _matrix_axes((1, *a), transpose_a and len(a) > 1)
    _, columns, b_strides = _matrix_axes((1, *b), transpose_b or len(b) == 1)
    layout = Layout(rows, depth, columns, a_strides, b_strides)
    left, right = ((broadcast_axes(x[:-2], batch), math.prod(x[-2:])) for x in (a, b))
    tile = layout.tile(dtypes.working_dtype(dtype), b_strides[1] == 1)
    return math.prod(batch), 4 * GRAIN // layout.cost, left, right, layout, tile


def matmul(out: Array, a: Array, b: Array, transpose_a: bool, transpose_b: bool) -> None:
    """Writes the products of a batch of small matrices to `out`."""
    (a, a_is_flipped), (b, b_is_flipped) = as_stored(a), as_stored(b)
    transposes = transpose_a != a_is_flipped, transpose_b != b_is_flipped
    count, grain, left, right, layout, tile = _plan(
        a.shape, b.shape, *transposes, out.shape, out.dtype
    )
    _multiply_arrays(count, grain, out, (a, left), (b, right), layout, **tile)
