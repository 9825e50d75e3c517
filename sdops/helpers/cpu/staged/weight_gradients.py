"""The gradient of a convolution's weights, which sums a product over all the output's pixels.

The result is a matrix with a row for each tap (kernel position) and channel, and a column for each
filter. It is often too small to share among threads, so the pixels are cut into chunks that each
give a matrix of their own, and those are then added. The chunks depend only on the sizes.
"""

import math
from typing import Any, NamedTuple

from sdops.compiler.views import View
from sdops.core.sizes import larger, same, smaller
from sdops.core.windows import Window, channels_last
from sdops.helpers.common.staged.data_movement import padded
from sdops.helpers.common.staged.stages import Stages, contiguous
from sdops.helpers.common.staged.tracer import FLOATS
from sdops.helpers.cpu.simd.control import Cell, loop, when
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import Vector, ceil_div, fma, full, maximum, minimum, where
from sdops.helpers.cpu.staged import tiles
from sdops.helpers.cpu.staged.lowering import lowers
from sdops.helpers.cpu.staged.packing import pack
from sdops.helpers.cpu.staged.pointwise import offset_of, unravel
from sdops.helpers.cpu.staged.reductions import summed
from sdops.helpers.cpu.staged.stages import Stage

# About this many pixels are summed in registers at a time. Their gradients then stay in the cache
# from one tile to the next, and no sequential sum is long enough to lose accuracy.
_BLOCK_PIXELS = 2**8
# A chunk has at least this many blocks, and the chunks' matrices at most this many elements in all.
_MIN_BLOCKS, _MAX_ELEMENTS = 4, 2**20
# The number of tiles of rows in a unit of work.
_UNIT_TILES = 24
# A depthwise convolution's taps each need a register, and are taken this many at a time.
_DEPTHWISE_TAPS = 9


class _Windows(NamedTuple):
    """The padded input. A *line* is the windows along the last spatial axis."""

    memory: Any
    # The sizes and strides of the axes that number the lines, and of those that number the rows.
    lines: Any
    rows: Any
    # The number of windows in a line, and the distance between them.
    length: Any
    step: Any
    group_stride: Any


class _Split(NamedTuple):
    """How the work is divided."""

    lines: Any
    chunk_lines: Any
    block_lines: Any
    groups: Any
    rows: Any
    columns: Any


def _sum_products(
    first: Vector,
    stop: Vector,
    out: Memory,
    x: _Windows,
    panels: Any,
    split: _Split,
    *,
    tile: tiles.Tile,
    is_depthwise: bool,
) -> None:
    """Sums some rows and one panel of columns over one chunk, for each unit of work.

    `out` is [chunks, rows, groups, columns]. `panels` is the output's gradient, with the strides of
    its groups, panels and pixels. If `is_depthwise`, each column meets its own channel of x.
    """
    (grad, group_stride, panel_stride, pixel_stride), lanes = panels, tile.lanes
    unit_rows, places = _UNIT_TILES * tile.height, range(0, tile.columns, lanes)
    counts = [split.groups, ceil_div(split.columns, tile.columns), ceil_div(split.rows, unit_rows)]
    for unit in loop(first, stop):
        chunk, group, panel, part = unravel(unit, counts)
        begin, left = chunk * split.chunk_lines, panel * tile.columns
        end, origin = minimum(begin + split.chunk_lines, split.lines), group * x.group_stride
        filled = [maximum(minimum(split.columns - left - at, lanes), 0) for at in places]
        for block in loop(begin, end, split.block_lines):
            bottom = minimum((part + 1) * unit_rows, split.rows)
            for top in loop(part * unit_rows, bottom, tile.height):
                # Past the last row, the tile repeats it.
                numbers = [minimum(top + i, split.rows - 1) for i in range(tile.height)]
                starts = [origin + offset_of(number, *x.rows) for number in numbers]
                sums = [[Cell(full(0, grad.dtype, lanes)) for _ in places] for _ in starts]
                at = Cell(group * group_stride + panel * panel_stride)
                at.value += block * x.length * pixel_stride
                for line in loop(block, minimum(block + split.block_lines, end)):
                    corner = offset_of(line, *x.lines)
                    for pixel in loop(corner, corner + x.length * x.step, x.step):
                        factors = [grad.load(at.value + place, lanes) for place in places]
                        for start, cells in zip(starts, sums, strict=True):
                            if is_depthwise:
                                element = x.memory.load_first(start + pixel + left, *filled, lanes)
                            else:
                                element = x.memory[start + pixel]
                            for cell, factor in zip(cells, factors, strict=True):
                                cell.value = fma(element, factor, cell.value)
                        at.value += pixel_stride
                for i, cells in enumerate(sums):
                    with when(top + i < split.rows):
                        row = (chunk * split.rows + top + i) * split.groups + group
                        for place, count, cell in zip(places, filled, cells, strict=True):
                            to = row * split.columns + minimum(left + place, split.columns)
                            earlier = where(block == begin, 0, out.load_first(to, count, lanes))
                            out.store_first(to, count, earlier + cell.value)


@lowers("conv_weights_grad")
def _conv_weights_grad(
    stages: Stages,
    x: View,
    grad: View,
    _: View,
    *,
    channels_first: bool,
    result: Any,
    **geometry: Any,
) -> View | None:
    """Lowers the gradient of the weights of any convolution on floats."""
    if x.dtype not in FLOATS:
        return None
    *kernel, each, filters = map(int, result.shape)
    order = channels_last(len(x.shape), channels_first)
    x, grad = x.transposed(order), grad.transposed(order)
    groups = int(x.shape[-1]) // each
    slides = Window(tuple(kernel), **geometry).slides(x.shape[1:-1])
    widths = [(slide.before, slide.padded_size - slide.before - slide.size) for slide in slides]
    if not all(same(width, 0) for pair in widths for width in pair):
        x = padded(stages, x, [(0, 0), *widths, (0, 0)], None, range(len(x.shape)))
    x = contiguous(stages, x)
    x = x.restrided(x.shape, View.new(x.shape, x.dtype).strides)

    rows, is_depthwise = math.prod(kernel) * each, groups == filters > 1 and each == 1
    groups = 1 if is_depthwise else groups
    columns = filters // groups
    tile = tiles.choose_tile(2, 1 if is_depthwise else columns, x.dtype)
    most = _DEPTHWISE_TAPS if is_depthwise else tile.height
    tile = tiles.Tile(ceil_div(rows, ceil_div(rows, most)), 1, tile.width, tile.lanes)
    shape = (groups, *grad.shape[:-1], columns)
    matrices = grad.restrided(shape, (columns * grad.strides[-1], *grad.strides))
    panels = pack(stages, matrices, tile.columns, 1 - len(shape))

    spatial = list(zip(slides, x.strides[1:-1], strict=True))
    *outer, (length, step) = [(x.shape[0], x.strides[0])] + [
        (slide.windows, slide.stride * stride) for slide, stride in spatial
    ]
    taps = [(slide.kernel, slide.dilation * stride) for slide, stride in spatial]
    axes = (tuple(zip(*pairs, strict=True)) for pairs in (outer, [*taps, (each, 1)]))
    windows = _Windows(x, *axes, length, step, each)  # type: ignore[call-arg]

    lines, block_lines = math.prod(windows.lines[0]), ceil_div(_BLOCK_PIXELS, larger(length, 1))
    most_chunks = max(_MAX_ELEMENTS // (rows * filters), 1)
    chunks = smaller(ceil_div(lines * length, _MIN_BLOCKS * _BLOCK_PIXELS), most_chunks)
    chunk_lines = larger(ceil_div(lines, larger(chunks, 1)), 1)
    chunks = ceil_div(lines, chunk_lines)
    parts = View.new((chunks, *result.shape), x.dtype)
    split = _Split(lines, chunk_lines, block_lines, groups, rows, columns)
    units = groups * ceil_div(columns, tile.columns) * ceil_div(rows, _UNIT_TILES * tile.height)
    arguments = parts, windows, (panels, *panels.strides[:3]), split
    fixed = {"tile": tile, "is_depthwise": is_depthwise}
    stages.append(Stage(_sum_products, chunks * units, arguments, fixed))
    return summed(stages, parts, [0]).at(0, 0)
