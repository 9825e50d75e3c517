"""Depthwise convolution of 8-bit integers, vectorised across the channels."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from sdops.compiler.views import View
from sdops.core.windows import Slide
from sdops.helpers.common.staged.stages import Stages, contiguous
from sdops.helpers.cpu.simd.control import Cell, branch, loop
from sdops.helpers.cpu.simd.integer_dots import I16, PAIRS, multiply_add
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    I32,
    LANES,
    U16,
    Vector,
    ceil_div,
    full,
    maximum,
    minimum,
    where,
)
from sdops.helpers.cpu.staged import tiles
from sdops.helpers.cpu.staged.hoisting_sink import HoistingSink
from sdops.helpers.cpu.staged.integer_words import centered
from sdops.helpers.cpu.staged.pointwise import unravel
from sdops.helpers.cpu.staged.stages import Stage
from sdops.helpers.cpu.staged.windows import UNIT_AXIS

_MAX_UNROLLED_TAPS = 25


def _slide(
    first: Vector,
    stop: Vector,
    sink: HoistingSink,
    x: Memory,
    zero_point: Memory,
    weights: Memory,
    down: Any,
    across: Any,
    channels: Vector,
    *,
    width: int,
    is_short: bool,
    unrolled: tuple[int, int] | None,
) -> None:
    """Convolves x with int16 weights. A unit of work is one row, for `width` vectors of channels.

    `is_short` says that there are fewer channels than lanes. `unrolled` is the kernel's shape, if
    the loops over it are to be unrolled.
    """
    zero = zero_point[0].astype(I32).splat(LANES)
    blocks, count = ceil_div(channels, width * LANES), channels if is_short else None

    def clamped(at: Vector, axis: Any) -> Vector:
        return maximum(minimum(at, axis.size - 1), 0)

    for unit in loop(first, stop):
        image, top, block = unravel(unit, [down.windows, blocks])
        # The last block overlaps the one before it, and gives the same values there.
        lowest = maximum(minimum(block * width * LANES, channels - width * LANES), 0)
        columns = [lowest + j * LANES for j in range(width)]

        def load_taps() -> Iterator[tuple[Vector, Any, list[Vector]]]:
            """Yields each tap's row of x, its number in the row, and its weights as words.

            The weights are 0 for a row of padding. Their high halves are always 0, so that a word
            of x can be its byte, widened.
            """
            for i in range(unrolled[0]) if unrolled else loop(0, down.kernel):
                y = top * down.stride + i * down.dilation - down.before
                row = (image * down.size + clamped(y, down)) * across.size * channels
                for j in range(unrolled[1]) if unrolled else loop(0, across.kernel):
                    tap = (i * across.kernel + j) * channels
                    loaded = (weights.load_first(tap + each, count).view(U16) for each in columns)
                    yield row, j, [where(y == clamped(y, down), w.astype(I32), 0) for w in loaded]

        held = list(load_taps()) if unrolled else None
        excess = [Cell(full(0, I32)) for _ in columns]
        for _, _, factors in held or load_taps():
            for cell, factor in zip(excess, factors, strict=True):
                cell.value = multiply_add(PAIRS, zero, factor, cell.value)
        sinks = [sink.at_column(column, count, LANES) for column in columns]
        for left in loop(0, across.windows):
            totals, start = [Cell(-x.value) for x in excess], left * across.stride - across.before
            end = start + (across.kernel - 1) * across.dilation
            for is_inside in branch((start >= 0) & (end < across.size)):
                for row, j, factors in held or load_taps():
                    at = start + j * across.dilation
                    read = at if is_inside else clamped(at, across)
                    for cell, column, factor in zip(totals, columns, factors, strict=True):
                        value = x.load_first(row + read * channels + column, count).astype(I32)
                        value = value if is_inside else where(read == at, value, zero)
                        cell.value = multiply_add(PAIRS, value, factor, cell.value)
            number = (image * down.windows + top) * across.windows + left
            for own, column, total in zip(sinks, columns, totals, strict=True):
                own.row(number).put(column, count, total.value)


def sliding(
    stages: Stages, x: View, x_zero: View, weights: View, zero: View, slides: Sequence[Slide]
) -> Callable[[HoistingSink], Stage]:
    """Returns a function from a sink to the stage. x has one or two spatial axes, then channels."""
    if weights.value is not None and zero.value is not None:
        weights = View.constant((weights.value.astype(I16) - zero.value.astype(I16)).copy())
    else:
        weights = stages.evaluate_into(View.new(weights.shape, I16), centered(weights, zero))
    down, across = (UNIT_AXIS, *slides)[-2:]
    channels, kernel = weights.shape[-1], (int(down.kernel), int(across.kernel))
    width = 2 if channels >= 2 * LANES and tiles.registers()[1] == 4 * LANES else 1
    fixed = {
        "width": width,
        "is_short": channels < LANES,
        "unrolled": kernel if kernel[0] * kernel[1] <= _MAX_UNROLLED_TAPS else None,
    }
    units = x.shape[0] * down.windows * ceil_div(channels, width * LANES)
    arguments = contiguous(stages, x), x_zero, contiguous(stages, weights), down, across, channels
    return lambda sink: Stage(_slide, units, (sink, *arguments), fixed)
