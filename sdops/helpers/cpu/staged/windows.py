"""Depthwise convolution and pooling, vectorised across the channels."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sdops.compiler.views import View
from sdops.core.sizes import is_symbolic, same
from sdops.core.windows import Slide, Window, channels_last, per_axis
from sdops.helpers.common.staged.formulas import Formula
from sdops.helpers.common.staged.stages import Stages, contiguous
from sdops.helpers.common.staged.tracer import FLOATS
from sdops.helpers.cpu.simd.control import Cell, branch, loop, when
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import LANES, Vector, ceil_div, fma, full, maximum, minimum
from sdops.helpers.cpu.staged import primitives
from sdops.helpers.cpu.staged.lowering import lowers
from sdops.helpers.cpu.staged.pointwise import add_with_epilogue, unravel
from sdops.helpers.cpu.staged.sinks import Sink
from sdops.helpers.cpu.staged.stages import Stage

_MAX_UNROLLED_WIDTH = 7
# The longest side of a window. A longer sequential sum would lose accuracy.
LONGEST_SIDE = 2**12
# An axis of one element, which serves as the vertical axis of a one-dimensional window.
UNIT_AXIS = Slide(1, 1, 1, 1, 0, 0, 1)


def _slide(
    first: Vector,
    stop: Vector,
    sink: Sink,
    x: Memory,
    weights: Memory | None,
    down: Any,
    across: Any,
    channels: Vector,
    *,
    action: str,
    width: int,
    is_short: bool,
    unrolled: int | None,
    weighs_padding: bool,
) -> None:
    """Sums, averages or takes the maximum of each window, with `weights` if they are given.

    A unit of work is one row of windows, for `width` vectors of channels. `down` and `across` are
    the Slides of the vertical and horizontal axes. Taps (kernel positions) that fall on the padding
    are skipped, unless `weighs_padding` is set, in which case their weights multiply a zero.
    `is_short` says that there are fewer channels than lanes. `unrolled` is the window's width if
    the loop over it is to be unrolled.
    """
    lowest_value = -math.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min
    start, zero = lowest_value if action == "max" else 0, full(0, x.dtype)
    blocks = ceil_div(channels, width * LANES)
    for unit in loop(first, stop):
        image, top, block = unravel(unit, [down.windows, blocks])
        # The last block overlaps the one before it, and gives the same values there.
        lowest = maximum(minimum(block * width * LANES, channels - width * LANES), 0)
        columns, count = [lowest + j * LANES for j in range(width)], channels if is_short else None
        for left in loop(0, across.windows):
            totals, taps_used = [Cell(full(start, x.dtype)) for _ in columns], Cell(0)
            for i in loop(0, down.kernel):
                y = top * down.stride + i * down.dilation - down.before
                has_row = (y >= 0) & (y < down.size)
                with when(has_row | weighs_padding):
                    # A long sum is more accurate a row at a time.
                    by_rows = weights is None and action != "max"
                    cells = [Cell(full(0, x.dtype)) for _ in columns] if by_rows else totals
                    for j in range(unrolled) if unrolled else loop(0, across.kernel):
                        at = left * across.stride + j * across.dilation - across.before
                        pixel = ((image * down.size + y) * across.size + at) * channels
                        tap = (i * across.kernel + j) * channels
                        for inside in branch(has_row & (at >= 0) & (at < across.size)):
                            if not (inside or weighs_padding):
                                continue
                            taps_used.value += 1
                            for cell, column in zip(cells, columns, strict=True):
                                value = x.load_first(pixel + column, count) if inside else zero
                                if weights is not None:
                                    weight = weights.load_first(tap + column, count)
                                    cell.value = fma(value, weight, cell.value)
                                elif action == "max":
                                    cell.value = primitives.maximum(cell.value, value)
                                else:
                                    cell.value += value
                    for total, cell in zip(totals, cells, strict=True) if by_rows else ():
                        total.value += cell.value
            divisors = {
                "mean": maximum(taps_used.value, 1),
                "padded mean": down.kernel * across.kernel,
            }
            row = sink.row((image * down.windows + top) * across.windows + left)
            for total, column in zip(totals, columns, strict=True):
                if action in divisors:
                    total.value /= divisors[action].astype(x.dtype)
                row.put(column, count, total.value)


def _padding_matters(weights: View, slides: Sequence[Slide]) -> bool:
    """True if a zero of the padding might meet an infinite or NaN weight, which gives NaN."""
    is_padded = any(not same(each.padded_size, each.size) for each in slides)
    return is_padded and (weights.value is None or not np.isfinite(weights.value).all())


def sliding(x: View, slides: Sequence[Slide], action: View | str) -> Callable[[Sink], Stage]:
    """Returns a function from a Sink to the stage that slides a window over x.

    x is contiguous, with a batch axis, one or two spatial axes, and channels last. `action` is the
    weights of a convolution, or "max", "sum", "mean" or "padded mean", which counts the padding in
    its divisor.
    """
    down, across = (UNIT_AXIS, *slides)[-2:]
    channels, count = x.shape[-1], ceil_div(x.shape[-1], LANES)
    # Each block of channels has an overhead of about one vector's work.
    width = 1
    if not is_symbolic(channels):
        fitting = range(max(min(channels // LANES, 4), 1), 0, -1)
        width = min(fitting, key=lambda each: ceil_div(count, each) * (each + 1))
    is_narrow = not is_symbolic(across.kernel) and across.kernel <= _MAX_UNROLLED_WIDTH
    weights = action if isinstance(action, View) else None
    fixed = {
        "action": "sum" if weights else action,
        "width": width,
        "is_short": channels < LANES,
        "unrolled": int(across.kernel) if is_narrow else None,
        "weighs_padding": weights is not None and _padding_matters(weights, slides),
    }
    units = x.shape[0] * down.windows * ceil_div(count, width)
    return lambda sink: Stage(_slide, units, (sink, x, weights, down, across, channels), fixed)


class PoolingLayout(NamedTuple):
    """The order of a pool's axes with channels last, and the Slide of each spatial axis."""

    order: Sequence[int]
    slides: list[Slide]
    counts_padding: bool


def pooling_layout(
    x: View,
    kernel: View,
    strides: View | None,
    *,
    channels_first: bool,
    count_padding: bool = False,
    **geometry: Any,
) -> PoolingLayout | None:
    """Returns how a pool slides over one or two spatial axes, or None if no kernel takes it."""
    rank, sizes, steps = len(x.shape), kernel.ints(), (strides or kernel).ints()
    # A kernel with a size for every axis can be lowered if it leaves the batch and channels alone.
    if len(sizes) == rank:
        every = Window(sizes, steps, **geometry).slides(x.shape)
        order = channels_last(rank, not every[-1].is_identity)
        batch, *slides, channel = (every[axis] for axis in order)
        if not (batch.is_identity and channel.is_identity):
            return None
    else:
        order = channels_last(rank, channels_first)
        window = Window(per_axis("kernel", sizes, rank - 2), steps, **geometry)
        slides = list(window.slides(x.transposed(order).shape[1:-1]))
    # With no padding to count, a window that overhangs in `ceil_mode` is no special case.
    count_padding &= not all(same(x.before, 0) and same(x.after, 0) for x in slides)
    overhangs = count_padding and geometry["ceil_mode"]
    if rank > 4 or overhangs or any(x > LONGEST_SIDE for x in sizes):
        return None
    return PoolingLayout(order, slides, count_padding)


def _pool(
    action: str, stages: Stages, x: View, *window: Any, result: Any, epilogue: Formula, **rest: Any
) -> View | None:
    """Lowers a max or average pool."""
    has_kernel = x.dtype in FLOATS or (action == "max" and x.dtype.kind in "iu")
    if not has_kernel or (layout := pooling_layout(x, *window, **rest)) is None:
        return None
    order, slides, counts_padding = layout
    x = contiguous(stages, x.transposed(order))
    make = sliding(x, slides, "padded mean" if counts_padding else action)
    return add_with_epilogue(
        stages, make, epilogue, View.new(result.shape, result.dtype, order), order
    )


lowers("max_pool", takes_epilogue=True)(partial(_pool, "max"))
lowers("avg_pool", takes_epilogue=True)(partial(_pool, "mean"))
