"""Matrix products, and the kernel that convolutions share with them.

A row of the left matrix is a set of contiguous runs at fixed offsets from the row's start. A window
of an image has that form, so a convolution needs no im2col copy. The right matrix is packed
into panels a few vectors wide. Each dot product is summed in order, so its bits depend on neither
the tile size nor the threads.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from sdops.compiler.views import View, merged_axes
from sdops.core.dtypes import working_dtype
from sdops.core.sizes import is_symbolic, larger, resolved, same
from sdops.helpers.common.staged.formulas import Formula
from sdops.helpers.common.staged.stages import Stages, copy
from sdops.helpers.common.staged.tracer import FLOATS
from sdops.helpers.cpu.linalg import small_products
from sdops.helpers.cpu.linalg.batches import Batch
from sdops.helpers.cpu.simd.control import Cell, loop, when
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.processor import checks_bounds
from sdops.helpers.cpu.simd.vector import I64, Vector, ceil_div, full, lane_numbers, minimum, where
from sdops.helpers.cpu.staged import tiles
from sdops.helpers.cpu.staged.hoisting_sink import put_block
from sdops.helpers.cpu.staged.lowering import lowers
from sdops.helpers.cpu.staged.packing import as_stored, pack
from sdops.helpers.cpu.staged.pointwise import add_with_epilogue, offset_of, unravel
from sdops.helpers.cpu.staged.sinks import Sink
from sdops.helpers.cpu.staged.stages import Stage, Words, call
from sdops.helpers.cpu.workload import MAX_SMALL_PRODUCT

# A unit's rows take at most this many bytes, so they stay in the L2 cache between panels.
_BLOCK_BYTES = 2**18
# A product's rows are split into enough blocks to give this many units of work, where possible.
_MIN_UNITS = 16
# Loading the right matrix takes as long as multiplying it by this many rows.
_ROWS_PER_LOAD = 4
# Longer dot products are left to BLAS, whose blocked sums are quicker and more accurate.
MAX_DEPTH = 2**15
# The table of runs is on the stack, in one of two sizes.
_FEW_RUNS, MAX_RUNS = 2**6, 2**12


class Left(NamedTuple):
    """A batch of left matrices in `memory`."""

    memory: Any
    # The stride of each axis of the batch.
    members: Any
    # The sizes and the strides of the axes that number a matrix's rows.
    rows: Any
    # The offset of each run in a row.
    runs: Any
    run_length: Any
    # None, or an Edge for each axis of the rows but the first, and a run of zeros.
    edges: Any = None
    zeros: Any = None


class Edge(NamedTuple):
    """Along one axis, a run is real only if `0 <= row * stride + starts[run] < size`."""

    stride: Any
    starts: Any
    size: Any


class _Right(NamedTuple):
    """A batch of right matrices, packed into panels."""

    memory: Any
    members: Any
    panel_stride: Any
    row_stride: Any


class _RowCursor:
    """Steps through the offsets of a matrix's rows, without a division for each."""

    def __init__(self, first: Vector, start: Vector, sizes: Any, strides: Any) -> None:
        self._sizes, self._strides = sizes, strides
        self._position = list(map(Cell, unravel(first, sizes[1:])))
        self._offset = Cell(start + offset_of(first, sizes, strides))

    def take(self) -> list[Vector]:
        """Returns the row's offset and its position after the first axis, and moves to the next."""
        taken = [each.value for each in (self._offset, *self._position[1:])]
        self._advance(len(self._sizes) - 1)
        return taken

    def _advance(self, axis: int) -> None:
        index, size, stride = self._position[axis], self._sizes[axis], self._strides[axis]
        index.value += 1
        self._offset.value += stride
        if axis:
            with when(index.value == size):
                index.value = 0
                self._offset.value -= size * stride
                self._advance(axis - 1)


def _list_runs(table: Memory, left: Left, cursor: _RowCursor, height: Vector) -> None:
    """Writes the address of each run in the next `height` rows to the table."""
    edges, lanes = left.edges or (), tiles.MAX_HEIGHT
    lane = lane_numbers(I64, lanes)
    offsets, *places = cells = [Cell(full(0, I64, lanes)) for _ in range(1 + len(edges))]
    for i in loop(0, height):
        for cell, value in zip(cells, cursor.take(), strict=False):
            cell.value = where(lane == i, value, cell.value)
    for run in loop(0, left.runs.size):
        starts, is_real = offsets.value + left.runs[run], lane < height
        for place, edge in zip(places, edges, strict=True):
            at = place.value * edge.stride + edge.starts[run]
            is_real &= (at >= 0) & (at < edge.size)
        for row in range(lanes) if checks_bounds() else ():
            with when(is_real[row]):
                left.memory.check_bounds(starts[row], left.run_length)
        addresses = left.memory.address(0) + starts * left.memory.dtype.itemsize
        table[run * lanes] = (
            where(is_real, addresses, left.zeros.address(0)) if edges else addresses
        )


def _multiply(
    first: Vector,
    stop: Vector,
    sink: Sink,
    left: Left,
    right: _Right,
    batch: Any,
    sizes: Any,
    kernel: Vector,
    *,
    tile: tiles.Tile,
    max_runs: int,
) -> None:
    """Multiplies matrices. A unit of work is a block of one matrix's rows times a tile's columns.

    For each matrix in the batch, the output moves by `row_step` rows and `column_step` columns.
    """
    rows, columns, block_rows, row_step, column_step = sizes
    dtype, most, span = left.memory.dtype, tile.height, tile.columns
    sums, record = Memory.local(most * span, dtype), Memory.local(tiles.PANELS + tile.panels, I64)
    runs = Memory.local(max_runs * tiles.MAX_HEIGHT, I64)
    depth = left.runs.size * left.run_length
    record[tiles.RUNS], record[tiles.RUN_COUNT] = runs.address(0), left.runs.size
    record[tiles.RUN_LENGTH], record[tiles.ROW_STRIDE] = left.run_length, right.row_stride
    record[tiles.SUMS] = sums.address(0)
    for unit in loop(first, stop):
        member, block, group = unravel(unit, [ceil_div(rows, block_rows), ceil_div(columns, span)])
        top = Cell(block * block_rows)
        count = minimum(rows - top.value, block_rows)
        cursor = _RowCursor(top.value, offset_of(member, batch, left.members), *left.rows)
        for at in range(tile.panels):  # Past the last panel, the tile repeats it.
            panel = minimum(group * tile.panels + at, (columns - 1) // tile.panel_columns)
            start = offset_of(member, batch, right.members) + panel * right.panel_stride
            right.memory.check_bounds(start + (depth - 1) * right.row_stride, tile.panel_columns)
            record[tiles.PANELS + at] = right.memory.address(start)
        # The rows are shared out evenly, since a short tile is slow for its size.
        tile_count = ceil_div(count, most)
        shortest, taller = count // tile_count, count % tile_count
        # The next panel may not be in any cache, so each tile prefetches its share of it.
        step = minimum(ceil_div(span, tile_count), right.memory.per_cache_line)
        record[tiles.AHEAD_STEP] = step
        column = member * column_step + group * span
        filled = minimum(columns - group * span, span)
        for number in loop(0, tile_count):
            height = where(number < taller, shortest + 1, shortest)
            _list_runs(runs, left, cursor, height)
            ahead = start + right.panel_stride + number * step * depth
            record[tiles.AHEAD] = right.memory.address(ahead)
            call(kernel, record.address(0), height)
            corner = member * row_step + top.value, column
            put_block(sink, corner, (height, filled), sums, tile)
            top.value += height


def prepare_product(
    stages: Stages,
    left: Left,
    matrices: View,
    batch: Sequence[int],
    batch_steps: tuple[int, int],
    split: int = -2,
    *,
    sums_runs_apart: bool = False,
    dot: str = "",
) -> Callable[[Sink], Stage]:
    """Packs the right matrices, and returns a function from a Sink to the stage.

    `split` is as for `packing.pack`. For each matrix in the batch, the output moves by
    `batch_steps` rows and columns. `dot` is as for a Tile.
    """
    dtype, columns = working_dtype(matrices.dtype), resolved(matrices.shape[-1])
    matrices = as_stored(matrices)
    rows = math.prod(left.rows[0])
    tile = tiles.choose_tile(rows, columns, dtype, dot)
    tile = replace(tile, sums_runs_apart=sums_runs_apart, dot=dot)
    tile = tile if matrices.dtype == dtype else replace(tile, half=matrices.dtype.name)
    most, span = tile.height, tile.columns
    panels = pack(stages, matrices, tile.panel_columns, split)
    panels = panels.broadcast((*batch, *panels.shape[-3:]))
    batch, members, panel_members = merged_axes(batch, left.members, panels.strides[:-3])
    left = left._replace(members=members, rows=left.rows if left.edges else merged_axes(*left.rows))
    right = _Right(panels, panel_members, *panels.strides[-3:-1])

    depth, across = panels.shape[-2], math.prod(batch) * ceil_div(columns, span)
    blocks = larger(
        ceil_div(rows * depth * dtype.itemsize, _BLOCK_BYTES),
        ceil_div(_MIN_UNITS, larger(across, 1)),
    )
    # The fewest tiles of rows in a block. Each block reads all the panels again, so if the panels
    # outgrow the cache, a block needs many rows to repay that cost.
    panel_bytes = across * depth * span * dtype.itemsize
    fewest = 4 if is_symbolic(panel_bytes) else 9 if panel_bytes > 2 * _BLOCK_BYTES else 2
    block_rows = most * larger(ceil_div(rows, larger(blocks, 1) * most), fewest)
    cost = (rows + _ROWS_PER_LOAD) * depth * across * span
    units = across * ceil_div(rows, block_rows)
    fixed = {"tile": tile, "max_runs": _FEW_RUNS if len(left.runs.sizes) <= _FEW_RUNS else MAX_RUNS}
    kernel = tiles.tile_kernel(dtype, tile)
    arguments = left, right, batch, (rows, columns, block_rows, *batch_steps), kernel
    return lambda sink: Stage(_multiply, units, (sink, *arguments), fixed, cost=cost)


def _is_small_batch(a: View, b: View) -> bool:
    """True for a batch of matrices so small that packing them would outlast multiplying them."""
    sizes = map(resolved, (*a.shape[-2:], *b.shape[-2:]))
    is_small = all(not is_symbolic(size) and size <= MAX_SMALL_PRODUCT for size in sizes)
    return is_small and a.dtype in FLOATS and max(len(a.shape), len(b.shape)) > 2


def _multiply_small(
    first: Vector, stop: Vector, sink: Sink, left: Batch, right: Batch, layout: Any, *, tile: Any
) -> None:
    """Multiplies small matrices. A unit of work is one member of the batch."""

    def put(row: Vector, column: Vector, values: Vector) -> None:
        sink.row(row).put(column, None, values)

    small_products.multiply(first, stop, put, left, right, layout, tile)


def _as_batch(matrices: View, batch: Sequence[int]) -> Batch:
    """Returns the matrices as a Batch, broadcast to this shape."""
    strides = matrices.broadcast((*batch, *matrices.shape[-2:])).strides[:-2]
    axes = reversed(list(zip(*merged_axes(batch, strides), strict=True)))
    return Batch(matrices, Words(tuple(itertools.chain(*axes))), 1)


def _lower_small(
    stages: Stages,
    a: View,
    b: View,
    transpose_a: bool,
    transpose_b: bool,
    shape: Sequence[int],
    epilogue: Formula,
) -> View:
    """Lowers a batch of small products, either of whose operands may be a vector."""
    a_is_vector, b_is_vector = len(a.shape) == 1, len(b.shape) == 1
    batch = shape[: -1 if a_is_vector or b_is_vector else -2]
    a = a.broadcast((1, *a.shape)) if a_is_vector else a.swapped() if transpose_a else a
    b = b.broadcast((1, *b.shape)) if b_is_vector else b
    b = b.swapped() if transpose_b or b_is_vector else b
    rows, depth, columns = map(resolved, (*a.shape[-2:], b.shape[-1]))
    layout = small_products.Layout(rows, depth, columns, a.strides[-2:], b.strides[-2:])
    fixed, count = {"tile": layout.tile(a.dtype, same(b.strides[-1], 1))}, math.prod(batch)
    arguments = _as_batch(a, batch), _as_batch(b, batch), layout

    def make(sink: Sink) -> Stage:
        return Stage(_multiply_small, count, (sink, *arguments), fixed, cost=count * layout.cost)

    split = len(shape) if b_is_vector else -1
    return add_with_epilogue(stages, make, epilogue, View.new(shape, a.dtype), split=split)


@lowers("matmul", takes_epilogue=True)
def _matmul(
    stages: Stages,
    a: View,
    b: View,
    *,
    transpose_a: bool,
    transpose_b: bool,
    result: Any,
    epilogue: Formula,
) -> View | None:
    """Lowers a batched matrix product, unless it is a large matrix times a vector."""
    if _is_small_batch(a, b):
        return _lower_small(stages, a, b, transpose_a, transpose_b, result.shape, epilogue)
    if len(b.shape) == 1:  # One column would fill a single lane of each register.
        return None
    batch = result.shape[:-2]
    if len(a.shape) == 1:  # It is one row, and the result has no axis for that.
        a, batch, transpose_a = a.broadcast((1, *a.shape)), result.shape[:-1], False
    a, b = a.swapped() if transpose_a else a, b.swapped() if transpose_b else b
    dtype = working_dtype(a.dtype) if b.is_constant else a.dtype
    if dtype not in FLOATS or b.shape[-2] > MAX_DEPTH:
        return None
    a = a if a.dtype == dtype else copy(stages, a, View.new(a.shape, dtype))
    make = prepare_matmul(stages, a, b, batch)
    return add_with_epilogue(stages, make, epilogue, View.new(result.shape, result.dtype))


def prepare_matmul(
    stages: Stages, a: View, b: View, batch: Sequence[int], dot: str = ""
) -> Callable[[Sink], Stage]:
    """Does `prepare_product` for matrices whose leading axes broadcast to `batch`."""
    depth = b.shape[-2]
    if not (same(a.strides[-1], 1) or same(depth, 1)):
        a = copy(stages, a)
    a = a.broadcast((*batch, *a.shape[-2:]))
    # The batch axes on which the right matrix stays the same can number rows instead.
    split = len(batch)
    while split and _is_shared(b, split - len(batch) - 3):
        split -= 1
    b = b.transposed([*range(max(len(b.shape) - 2 - len(batch) + split, 0)), -2, -1])
    rows = a.shape[split:-1], a.strides[split:-1]
    left = Left(a, a.strides[:split], rows, Words((0,)), depth)
    return prepare_product(stages, left, b, batch[:split], (math.prod(rows[0]), 0), dot=dot)


def _is_shared(matrices: View, axis: int) -> bool:
    """True if the matrices are the same all along a batch axis, which is counted from the end."""
    if -axis > len(matrices.shape):
        return True
    return same(matrices.shape[axis], 1) or same(matrices.strides[axis], 0)
