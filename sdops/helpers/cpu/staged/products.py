"""Matrix products and convolutions, which share one kernel.

A row of the left matrix is a set of contiguous runs at fixed offsets from the row's start. A window
of a padded image has that form, so a convolution needs no im2col copy. The right matrix is packed
into panels a few vectors wide. Each dot product is summed in order, so its bits depend on neither
the tile size nor the threads.
"""

import math
import weakref
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba.core import registry

from sdops.core.arrays import Array
from sdops.core.critical import critical_section
from sdops.core.dtypes import DType
from sdops.core.memory import aligned_empty
from sdops.core.windows import Window
from sdops.helpers.cpu.simd.control import Cell, loop, vectors
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import Vector, ceil_div, fma, full, minimum
from sdops.helpers.cpu.staged import windows
from sdops.helpers.cpu.staged.data_movement import padded
from sdops.helpers.cpu.staged.formulas import Formula, Sink
from sdops.helpers.cpu.staged.lowering import lowers
from sdops.helpers.cpu.staged.pointwise import (
    add_with_epilogue,
    contiguous,
    copy,
    unravel,
    with_bias,
)
from sdops.helpers.cpu.staged.primitives import FLOATS
from sdops.helpers.cpu.staged.stages import Stage
from sdops.helpers.cpu.staged.views import Ints, View

# A unit's rows take at most this many bytes, so they stay in the L2 cache between panels.
_BLOCK_BYTES = 2**18
# A product's rows are split into enough blocks to give this many units of work, where possible.
_MIN_UNITS = 16
# A right matrix of at most this size is read in place, without packing.
_UNPACKED_BYTES = 2**15
# Longer dot products are left to BLAS, whose blocked sums are quicker and more accurate.
_MAX_DEPTH = 2**15

# Packed constants, keyed by the array's id and the layout. An entry dies with its array.
_packed: dict[tuple[Any, ...], Array] = {}


class _Left(NamedTuple):
    """A batch of left matrices, addressed through tables of offsets."""

    memory: Any
    # The offsets of each matrix in the batch, of each row in a matrix, and of each run in a row.
    members: Any
    rows: Any
    runs: Any
    run_length: Any


class _Right(NamedTuple):
    """A batch of right matrices, packed into panels. `members` holds each matrix's offset."""

    memory: Any
    members: Any
    panel_stride: Any
    row_stride: Any


@cache
@critical_section()
def _registers() -> tuple[int, int]:
    """Returns the number of vector registers, and the size of one in bytes."""
    triple, _, features = registry.cpu_target.target_context.codegen().magic_tuple()
    if "+avx512f" in features:
        return 32, 64
    return (16, 32) if triple.startswith("x86") else (32, 16)


def _panel_vectors(columns: int, lanes: int) -> int:
    """Returns a panel's width in vectors, trading unused lanes against extra loads."""
    choices = range(5 if _registers()[0] == 32 else 2, 0, -1)
    return min(
        choices,
        key=lambda n: ceil_div(columns, n * lanes) * n * (1 + 0.1 / min(n, 4) ** 2 + n / 1e3),
    )


def _tile_rows(rows: int, width: int) -> int:
    """Returns the number of rows in a tile whose sums all fit in registers."""
    most = min((_registers()[0] - 1 - width) // width, 8)
    choices = (most, most - 1, 1)
    return min(choices, key=lambda n: ceil_div(rows, n) * max(n + 0.2, 2))


def _multiply(
    first: Vector,
    stop: Vector,
    sink: Sink,
    left: _Left,
    right: _Right,
    sizes: Any,
    batch_steps: Any,
    *,
    height: int,
    width: int,
    lanes: int,
) -> None:
    """Multiplies matrices. A unit of work is a block of one matrix's rows times one panel.

    The sums of a tile, which is `height` rows by `width` vectors of `lanes` lanes, stay in
    registers. `batch_steps` says by how many rows and columns the output moves for each matrix in
    the batch.
    """
    columns, block_rows = sizes
    rows, dtype, span = left.rows.size, left.memory.dtype, width * lanes
    tile = Memory.local(height * span, dtype)
    depth = left.runs.size * left.run_length
    for unit in loop(first, stop):
        member, block, panel = unravel(unit, [ceil_div(rows, block_rows), ceil_div(columns, span)])
        end = minimum((block + 1) * block_rows, rows)
        panel_start = right.members[member] + panel * right.panel_stride
        # The next panel may not be in any cache, so each step prefetches one line of it.
        ahead = Cell(panel_start + right.panel_stride)
        for top in loop(block * block_rows, end, height):
            starts = [
                left.members[member] + left.rows[minimum(top + i, end - 1)] for i in range(height)
            ]
            sums = [[Cell(full(0, dtype, lanes)) for _ in range(width)] for _ in starts]
            at = Cell(panel_start)
            for run in loop(0, left.runs.size):
                offset = left.runs[run]
                for k in loop(offset, offset + left.run_length):
                    factors = [right.memory.load(at.value + j * lanes, lanes) for j in range(width)]
                    for start, cells in zip(starts, sums, strict=True):
                        element = left.memory[start + k]
                        for cell, factor in zip(cells, factors, strict=True):
                            cell.value = fma(element, factor, cell.value)
                    at.value += right.row_stride
                    right.memory.prefetch(ahead.value)
                    ahead.value += right.memory.per_cache_line
            ahead.value = minimum(ahead.value, panel_start + 2 * right.panel_stride - 16 * depth)
            for number, cell in enumerate(cell for cells in sums for cell in cells):
                tile[number * lanes] = cell.value
            column = member * batch_steps[1] + panel * span
            filled = minimum(columns - panel * span, span)
            for i in loop(0, minimum(end - top, height)):
                row = sink.row(member * batch_steps[0] + top + i)
                for j, count in vectors(0, filled, lanes):
                    row.put(column + j, count, tile.load(i * span + j, lanes))


def _pack_constant(owner: Array, matrices: Array, span: int) -> Array:
    """Returns constant matrices packed as by `_pack`, cached while `owner` lives."""
    key = id(owner), matrices.shape, matrices.strides, span
    if key not in _packed:
        *batch, depth, columns = matrices.shape
        panels = aligned_empty((*batch, ceil_div(columns, span), depth, span), matrices.dtype)
        panels[..., -1, :, :] = 0
        for number, start in enumerate(range(0, columns, span)):
            panels[..., number, :, : columns - start] = matrices[..., start : start + span]
        _packed[key] = panels
        weakref.finalize(owner, _packed.pop, key, None).atexit = False
    return _packed[key]


def _pack(stages: list[Stage], matrices: View, span: int) -> View:
    """Returns matrices [..., depth, columns] as panels [..., panels, depth, span].

    It adds stages to copy them if needed. The last panel's spare columns are undefined.
    """
    *batch, depth, columns = matrices.shape
    *outer, down, across = matrices.strides
    whole, rest = divmod(columns, span)
    source = matrices.restrided((*batch, whole, depth, span), (*outer, span * across, down, across))
    if across == 1 and not rest and depth * down * source.dtype.itemsize <= _UNPACKED_BYTES:
        return source
    panels, axis = View.new((*batch, whole + bool(rest), depth, span), source.dtype), len(batch)
    for start, count, length in ((0, whole, span), (whole, 1, rest)):
        if count and length:
            copy(
                stages,
                *(x.part(axis, start, count).part(axis + 2, 0, length) for x in (source, panels)),
            )
    return panels


def _prepare_product(
    stages: list[Stage],
    left: _Left,
    matrices: View,
    constant: tuple[Array, Array] | None,
    batch: Ints,
    batch_steps: tuple[int, int],
) -> Any:
    """Packs the right matrices, and returns a function from a Sink to the stage.

    If the matrices are constant, `constant` is the array that owns them and their NumPy view.
    """
    dtype: DType = matrices.dtype
    (rows,), (depth, columns) = left.rows.shape, matrices.shape[-2:]
    lanes = _registers()[1] // dtype.itemsize
    width = _panel_vectors(columns, lanes)
    height, span = _tile_rows(rows, width), width * lanes
    if constant is None:
        panels = _pack(stages, matrices, span)
    else:
        panels = View.constant(_pack_constant(*constant, span))
    members = panels.broadcast((*batch, *panels.shape[-3:])).offsets(-3)
    right = _Right(panels, View.constant(members), *panels.strides[-3:-1])

    across = len(members) * panels.shape[-3]
    blocks = max(
        ceil_div(rows * depth * dtype.itemsize, _BLOCK_BYTES), ceil_div(_MIN_UNITS, across)
    )
    # The fewest tiles of rows in a block. Each block reads all the panels again, so if the panels
    # outgrow the cache, a block needs many rows to repay that cost.
    fewest = 9 if across * depth * span * dtype.itemsize > 2 * _BLOCK_BYTES else 2
    block_rows = height * max(ceil_div(rows, blocks * height), fewest)
    units = across * ceil_div(rows, block_rows)
    arguments = left, right, (columns, block_rows), batch_steps
    fixed = {"height": height, "width": width, "lanes": lanes}
    return lambda sink: Stage(_multiply, units, (sink, *arguments), fixed)


def _left(view: View, members: Array, rows: Array, runs: Array, run_length: int) -> _Left:
    """Returns a _Left for the view, with the tables of offsets as constants."""
    return _Left(view, *map(View.constant, (members, rows, runs)), run_length)  # type: ignore[call-arg]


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
    owner, batch = b.value, result.shape[:-2]
    if len(a.shape) == 1:  # It is one row, and the result has no axis for that.
        a, batch, transpose_a = a.broadcast((1, *a.shape)), result.shape[:-1], False
    a, b = _swapped(a) if transpose_a else a, _swapped(b) if transpose_b else b
    depth = a.shape[-1]
    if a.dtype not in FLOATS or depth > _MAX_DEPTH:
        return None
    if a.strides[-1] != 1 and depth > 1:
        a = copy(stages, a)
    a = a.broadcast((*batch, *a.shape[-2:]))
    if math.prod(b.shape[:-2]) == 1:  # The whole batch can be one tall matrix.
        batch = (1,) * (len(b.shape) - 2)
        members, rows = a.offsets(0), a.offsets(-1)
    else:
        members, rows = a.offsets(-2), a.strides[-2] * np.arange(a.shape[-2])
    constant = None if owner is None else (owner, owner.mT if transpose_b else owner)
    left = _left(a, members, rows, a.offsets(0), depth)
    make = _prepare_product(stages, left, b, constant, batch, (len(rows), 0))
    return add_with_epilogue(stages, make, epilogue, View.new(result.shape, result.dtype))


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
    rank, kernel = len(x.shape), weights.shape[:-2]
    order = windows.channels_last(rank, channels_first)
    x, out = x.transposed(order), View.new(result.shape, result.dtype, order)
    channels, filters = x.shape[-1], result.shape[order[-1]]
    # The number of input channels in each group.
    each = math.prod(weights.shape[-2:]) // filters
    groups, depth = channels // each, math.prod(kernel) * each
    slides = Window(kernel, **geometry).slides(x.shape[1:-1])
    is_depthwise = groups == channels == filters and rank <= 4
    if x.dtype not in FLOATS or depth > _MAX_DEPTH:
        return None
    if bias is not None and channels_first:
        bias = bias.restrided((filters, *[1] * (rank - 2)), bias.strides * (rank - 1))
    owner, epilogue = weights.value, with_bias(bias, epilogue)
    if is_depthwise:
        make = windows.sliding(contiguous(stages, x), slides, contiguous(stages, weights))
        return add_with_epilogue(stages, make, epilogue, out, order)

    widths = [(each.before, each.padded_size - each.before - each.size) for each in slides]
    if any(map(any, widths)):
        x = padded(stages, x, [(0, 0), *widths, (0, 0)], None, range(rank))
    elif x.strides[-1] != 1 and each > 1:
        x = copy(stages, x)
    inner = list(zip(slides, x.strides[1:-1], strict=True))
    corners = x.restrided(
        (x.shape[0], *(slide.windows for slide in slides)),
        (x.strides[0], *(slide.stride * stride for slide, stride in inner)),
    )
    taps = x.restrided(kernel, [slide.dilation * stride for slide, stride in inner])
    joined = taps.strides[-1] == each  # A row of the window is then one run.
    runs = taps.offsets(rank - 2 - joined)
    members = each * x.strides[-1] * np.arange(groups)
    left = _left(x, members, corners.offsets(rank - 1), runs, depth // len(runs))

    # The number of filters in each group.
    share = filters // groups
    if owner is None:
        weights, constant = contiguous(stages, weights), None
    else:
        constant = owner, owner.reshape(depth, groups, share).swapaxes(0, 1)
    matrices = weights.restrided((groups, depth, share), (share, filters, 1))
    make = _prepare_product(stages, left, matrices, constant, (groups,), (0, share))
    return add_with_epilogue(stages, make, epilogue, out, order)
