"""Matrix products and convolutions, which share one kernel.

A row of the left matrix is a set of contiguous runs at fixed offsets from the row's start. A window
of a padded image has that form, so a convolution needs no im2col copy. The right matrix is packed
into panels a few vectors wide. Each dot product is summed in order, so its bits depend on neither
the tile size nor the threads.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from sdops.compiler.views import View, merged_axes
from sdops.core.sizes import is_symbolic, larger, resolved, same
from sdops.core.windows import Window
from sdops.helpers.cpu.simd.control import Cell, loop, vectors, when
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import I64, Vector, ceil_div, minimum, where
from sdops.helpers.cpu.staged import tiles, windows
from sdops.helpers.cpu.staged.data_movement import padded
from sdops.helpers.cpu.staged.formulas import Formula, Sink
from sdops.helpers.cpu.staged.lowering import lowers
from sdops.helpers.cpu.staged.packing import pack
from sdops.helpers.cpu.staged.pointwise import (
    add_with_epilogue,
    contiguous,
    copy,
    offset_of,
    unravel,
    with_bias,
)
from sdops.helpers.cpu.staged.primitives import FLOATS
from sdops.helpers.cpu.staged.stages import Stage, Words, call

# A unit's rows take at most this many bytes, so they stay in the L2 cache between panels.
_BLOCK_BYTES = 2**18
# A product's rows are split into enough blocks to give this many units of work, where possible.
_MIN_UNITS = 16
# Longer dot products are left to BLAS, whose blocked sums are quicker and more accurate.
MAX_DEPTH = 2**15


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

    def take(self) -> Vector:
        """Returns the current row's offset, and moves to the next row."""
        offset = self._offset.value
        self._advance(len(self._sizes) - 1)
        return offset

    def _advance(self, axis: int) -> None:
        index, size, stride = self._position[axis], self._sizes[axis], self._strides[axis]
        index.value += 1
        self._offset.value += stride
        if axis:
            with when(index.value == size):
                index.value = 0
                self._offset.value -= size * stride
                self._advance(axis - 1)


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
    most: int,
    width: int,
    lanes: int,
) -> None:
    """Multiplies matrices. A unit of work is a block of one matrix's rows times one panel.

    A tile is at most `most` rows by `width` vectors of `lanes` lanes. For each matrix in the batch,
    the output moves by `row_step` rows and `column_step` columns.
    """
    rows, columns, block_rows, row_step, column_step = sizes
    dtype, span = left.memory.dtype, width * lanes
    sums, record = Memory.local(most * span, dtype), Memory.local(tiles.ROWS + most, I64)
    depth = left.runs.size * left.run_length
    record[tiles.RUNS], record[tiles.RUN_COUNT] = left.runs.address(0), left.runs.size
    record[tiles.RUN_LENGTH], record[tiles.ROW_STRIDE] = left.run_length, right.row_stride
    record[tiles.SUMS] = sums.address(0)
    for unit in loop(first, stop):
        member, block, panel = unravel(unit, [ceil_div(rows, block_rows), ceil_div(columns, span)])
        top = Cell(block * block_rows)
        count = minimum(rows - top.value, block_rows)
        cursor = _RowCursor(top.value, offset_of(member, batch, left.members), *left.rows)
        start = offset_of(member, batch, right.members) + panel * right.panel_stride
        right.memory.check_bounds(start + (depth - 1) * right.row_stride, span)
        record[tiles.PANEL] = right.memory.address(start)
        # The rows are shared out evenly, since a short tile is slow for its size.
        tile_count = ceil_div(count, most)
        shortest, taller = count // tile_count, count % tile_count
        # The next panel may not be in any cache, so each tile prefetches its share of it.
        step = minimum(ceil_div(span, tile_count), right.memory.per_cache_line)
        record[tiles.AHEAD_STEP] = step
        column = member * column_step + panel * span
        filled = minimum(columns - panel * span, span)
        for tile in loop(0, tile_count):
            height = where(tile < taller, shortest + 1, shortest)
            for i in loop(0, height):
                offset = cursor.take()
                for run in (0, left.runs.size - 1):
                    left.memory.check_bounds(offset + left.runs[run], left.run_length)
                record[tiles.ROWS + i] = left.memory.address(offset)
            ahead = start + right.panel_stride + tile * step * depth
            record[tiles.AHEAD] = right.memory.address(ahead)
            call(kernel, record.address(0), height)
            for i in loop(0, height):
                row = sink.row(member * row_step + top.value + i)
                for j, lanes_used in vectors(0, filled, lanes):
                    row.put(column + j, lanes_used, sums.load(i * span + j, lanes))
            top.value += height


def _panel_vectors(columns: int, lanes: int) -> int:
    """Returns a panel's width in vectors, trading unused lanes against extra loads."""
    if is_symbolic(columns):
        return 2
    choices = range(5 if tiles.registers()[0] == 32 else 2, 0, -1)
    return min(
        choices,
        key=lambda n: ceil_div(columns, n * lanes) * n * (1 + 0.1 / min(n, 4) ** 2 + n / 1e3),
    )


def prepare_product(
    stages: list[Stage],
    left: Left,
    matrices: View,
    batch: Sequence[int],
    batch_steps: tuple[int, int],
    split: int = -2,
) -> Callable[[Sink], Stage]:
    """Packs the right matrices, and returns a function from a Sink to the stage.

    `split` is as for `packing.pack`. For each matrix in the batch, the output moves by
    `batch_steps` rows and columns.
    """
    dtype, columns = matrices.dtype, resolved(matrices.shape[-1])
    lanes = tiles.registers()[1] // dtype.itemsize
    width = _panel_vectors(columns, lanes)
    most, span = tiles.tallest(width), width * lanes
    panels = pack(stages, matrices, span, split)
    panels = panels.broadcast((*batch, *panels.shape[-3:]))
    batch, members, panel_members = merged_axes(batch, left.members, panels.strides[:-3])
    left = left._replace(members=members, rows=merged_axes(*left.rows))
    right = _Right(panels, panel_members, *panels.strides[-3:-1])

    rows, depth = math.prod(left.rows[0]), panels.shape[-2]
    across = math.prod(batch) * panels.shape[-3]
    blocks = larger(
        ceil_div(rows * depth * dtype.itemsize, _BLOCK_BYTES),
        ceil_div(_MIN_UNITS, larger(across, 1)),
    )
    # The fewest tiles of rows in a block. Each block reads all the panels again, so if the panels
    # outgrow the cache, a block needs many rows to repay that cost.
    panel_bytes = across * depth * span * dtype.itemsize
    fewest = 4 if is_symbolic(panel_bytes) else 9 if panel_bytes > 2 * _BLOCK_BYTES else 2
    block_rows = most * larger(ceil_div(rows, larger(blocks, 1) * most), fewest)
    units = across * ceil_div(rows, block_rows)
    fixed = {"most": most, "width": width, "lanes": lanes}
    kernel = tiles.tile_kernel(dtype, width, lanes, most)
    arguments = left, right, batch, (rows, columns, block_rows, *batch_steps), kernel
    return lambda sink: Stage(_multiply, units, (sink, *arguments), fixed)


def _swapped(view: View) -> View:
    """Returns the view with its last two axes swapped."""
    rank = len(view.shape)
    return view.transposed([*range(rank - 2), rank - 1, rank - 2])


@lowers("matmul", takes_epilogue=True)
def _matmul(
    stages: list[Stage],
    a: View,
    b: View,
    *,
    transpose_a: bool,
    transpose_b: bool,
    result: Any,
    epilogue: Formula,
) -> View | None:
    """Lowers a batched matrix product, unless the right operand is a vector."""
    if len(b.shape) == 1:  # One column would fill a single lane of each register.
        return None
    batch = result.shape[:-2]
    if len(a.shape) == 1:  # It is one row, and the result has no axis for that.
        a, batch, transpose_a = a.broadcast((1, *a.shape)), result.shape[:-1], False
    a, b = _swapped(a) if transpose_a else a, _swapped(b) if transpose_b else b
    depth = b.shape[-2]
    if a.dtype not in FLOATS or depth > MAX_DEPTH:
        return None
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
    make = prepare_product(stages, left, b, batch[:split], (math.prod(rows[0]), 0))
    return add_with_epilogue(stages, make, epilogue, View.new(result.shape, result.dtype))


def _is_shared(matrices: View, axis: int) -> bool:
    """True if the matrices are the same all along a batch axis, which is counted from the end."""
    if -axis > len(matrices.shape):
        return True
    return same(matrices.shape[axis], 1) or same(matrices.strides[axis], 0)


@lowers("conv", "depthwise_conv", takes_epilogue=True)
def _conv(
    stages: list[Stage],
    x: View,
    weights: View,
    bias: View | None,
    *,
    channels_first: bool,
    result: Any,
    epilogue: Formula,
    groups: int | None = None,
    **geometry: Any,
) -> View | None:
    """Lowers a convolution to a matrix product or, if it is depthwise, to a sliding window."""
    rank, kernel = len(x.shape), tuple(map(int, weights.shape[:-2]))
    order = windows.channels_last(rank, channels_first)
    x, out = x.transposed(order), View.new(result.shape, result.dtype, order)
    channels, filters = int(x.shape[-1]), int(result.shape[order[-1]])
    # The number of input channels in each group.
    each = math.prod(weights.shape[-2:]) // filters
    groups, depth = channels // each, math.prod(kernel) * each
    slides = Window(kernel, **geometry).slides(x.shape[1:-1])
    is_depthwise = groups == channels == filters and rank <= 4
    if x.dtype not in FLOATS or depth > MAX_DEPTH:
        return None
    if bias is not None and channels_first:
        bias = bias.restrided((filters, *[1] * (rank - 2)), bias.strides * (rank - 1))
    epilogue = with_bias(bias, epilogue)
    if is_depthwise:
        make = windows.sliding(contiguous(stages, x), slides, contiguous(stages, weights))
        return add_with_epilogue(stages, make, epilogue, out, order)

    widths = [(each.before, each.padded_size - each.before - each.size) for each in slides]
    if not all(same(width, 0) for pair in widths for width in pair):
        x = padded(stages, x, [(0, 0), *widths, (0, 0)], None, range(rank))
    elif not same(x.strides[-1], 1) and each > 1:
        x = copy(stages, x)
    inner = list(zip(slides, x.strides[1:-1], strict=True))
    corners = (
        (x.shape[0], *(slide.windows for slide in slides)),
        (x.strides[0], *(slide.stride * stride for slide, stride in inner)),
    )
    steps = [slide.dilation * stride for slide, stride in inner]
    # If the taps of the window's last axis follow each other in memory, they are one run.
    taps = itertools.product(*map(range, kernel[: rank - 2 - same(steps[-1], each)]))
    runs = tuple(sum(at * step for at, step in zip(tap, steps, strict=False)) for tap in taps)
    left = Left(x, (each * x.strides[-1],), corners, Words(runs), depth // len(runs))

    # The number of filters in each group.
    share, shape = filters // groups, (*kernel, each, groups, filters // groups)
    split = weights.reshaped(shape) or contiguous(stages, weights).reshaped(shape)
    assert split is not None
    matrices = split.transposed([rank - 1, *range(rank - 1), rank])
    make = prepare_product(stages, left, matrices, (groups,), (0, share), -rank)
    return add_with_epilogue(stages, make, epilogue, out, order)
