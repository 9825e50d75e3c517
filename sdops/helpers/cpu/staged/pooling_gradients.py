"""The gradients of max and average pooling, vectorised across the channels.

Each element of the result sums over the windows that hold it, so no two threads write one place.
"""

import math
from functools import partial
from typing import Any

from sdops.compiler.views import View
from sdops.helpers.common.staged.formulas import Formula
from sdops.helpers.common.staged.stages import Stages, contiguous
from sdops.helpers.cpu.simd.control import Cell, loop, vectors
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import I32, Vector, full, maximum, minimum, where
from sdops.helpers.cpu.staged.lowering import lowers
from sdops.helpers.cpu.staged.pointwise import add_with_epilogue, unravel
from sdops.helpers.cpu.staged.sinks import Sink
from sdops.helpers.cpu.staged.stages import Stage
from sdops.helpers.cpu.staged.windows import UNIT_AXIS, pooling_layout


def _elements_of(slide: Any, window: Vector) -> tuple[Vector, Vector]:
    """Returns the range of the elements in a window, along one axis."""
    start = window * slide.stride - slide.before
    return maximum(start, 0), minimum(start + slide.kernel, slide.size)


def _windows_of(slide: Any, element: Vector) -> tuple[Vector, Vector]:
    """Returns the range of the windows that hold an element, along one axis."""
    at = element + slide.before
    first = maximum(at - slide.kernel + slide.stride, 0) // slide.stride
    return first, minimum(at // slide.stride + 1, slide.windows)


def _find_maxima(
    first: Vector, stop: Vector, winners: Memory, x: Memory, down: Any, across: Any, channels: Any
) -> None:
    """Finds the pixel of each window's first largest element. A unit is one row of windows."""
    for unit in loop(first, stop):
        image, top = unravel(unit, [down.windows])
        rows, start = _elements_of(down, top), image * down.size * across.size
        for left in loop(0, across.windows):
            columns = _elements_of(across, left)
            corner = (rows[0] * across.size + columns[0]).astype(I32)
            for column, count in vectors(0, channels):
                best = Cell(full(-math.inf, x.dtype))
                winner = Cell(corner.splat(best.value.lanes))
                for y in loop(*rows):
                    for pixel in loop(y * across.size + columns[0], y * across.size + columns[1]):
                        value = x.load_first((start + pixel) * channels + column, count)
                        wins = ~(value <= best.value) & (best.value == best.value)
                        best.value = where(wins, value, best.value)
                        winner.value = where(wins, pixel.astype(I32), winner.value)
                at = (unit * across.windows + left) * channels + column
                winners.store_first(at, count, winner.value)


def _spread(
    first: Vector,
    stop: Vector,
    sink: Sink,
    grad: Memory,
    winners: Memory | None,
    down: Any,
    across: Any,
    channels: Vector,
    *,
    counts_padding: bool,
) -> None:
    """Sums each element's shares of its windows' gradients. A unit is one row of elements."""

    def length(slide: Any, window: Vector) -> Any:
        low, high = _elements_of(slide, window)
        return slide.kernel if counts_padding else high - low

    for unit in loop(first, stop):
        image, y = unravel(unit, [down.size])
        tops = _windows_of(down, y)
        for at in loop(0, across.size):
            lefts, row = _windows_of(across, at), sink.row(unit * across.size + at)
            pixel = (y * across.size + at).astype(I32)
            for column, count in vectors(0, channels):
                total = Cell(full(0, grad.dtype))
                for top in loop(*tops):
                    for left in loop(*lefts):
                        window = (image * down.windows + top) * across.windows + left
                        share = grad.load_first(window * channels + column, count)
                        if winners is None:
                            share /= (length(down, top) * length(across, left)).astype(grad.dtype)
                        else:
                            winner = winners.load_first(window * channels + column, count)
                            share = where(winner == pixel, share, 0)
                        total.value += share
                row.put(column, count, total.value)


def _pool_bp(
    is_max: bool,
    stages: Stages,
    x: View,
    grad: View,
    kernel: View,
    strides: View | None,
    *,
    result: Any,
    epilogue: Formula,
    **arguments: Any,
) -> View | None:
    """Lowers the gradient of a pool over one or two spatial axes, unless it is dilated."""
    layout = pooling_layout(x, kernel, strides, **arguments)
    if layout is None or any(each.dilation != 1 for each in layout.slides):
        return None
    order, slides, counts_padding = layout
    down, across = (UNIT_AXIS, *slides)[-2:]
    if down.size * across.size >= 2**31:  # A pixel's number is an int32.
        return None
    grad, winners = contiguous(stages, grad.transposed(order)), None
    images, sizes = grad.shape[0], (down, across, grad.shape[-1])
    if is_max:
        winners, dense = View.new(grad.shape, I32), contiguous(stages, x.transposed(order))
        stages.append(Stage(_find_maxima, images * down.windows, (winners, dense, *sizes)))

    def make(sink: Sink) -> Stage:
        fixed = {"counts_padding": counts_padding}
        return Stage(_spread, images * down.size, (sink, grad, winners, *sizes), fixed)

    return add_with_epilogue(stages, make, epilogue, View.new(x.shape, x.dtype, order), order)


lowers("max_pool_bp", takes_epilogue=True)(partial(_pool_bp, True))
lowers("avg_pool_bp", takes_epilogue=True)(partial(_pool_bp, False))
