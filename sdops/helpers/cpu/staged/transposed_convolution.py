"""Transposed convolutions, as products that each give some of the output's phases.

The outputs that lie whole strides apart form a *phase*. They all meet the same taps (kernel
positions), so a phase is a convolution with a stride of 1. The phases with equally many taps are
one batch of products, whose rows go straight to their places in the output. A depthwise
convolution instead slides a window for each phase.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from sdops.compiler.views import View
from sdops.core.constant import Constant
from sdops.core.sizes import larger, same
from sdops.core.windows import Slide, Window, channels_last
from sdops.helpers.common.staged.data_movement import padded
from sdops.helpers.common.staged.formulas import Formula, with_bias
from sdops.helpers.common.staged.stages import Stages, contiguous, copy, evaluate
from sdops.helpers.common.staged.tracer import FLOATS, REQUIRE
from sdops.helpers.cpu.simd.control import loop, vectors, when
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import BOOL, I64, Vector, ceil_div, full, minimum, where
from sdops.helpers.cpu.staged.lowering import lowers
from sdops.helpers.cpu.staged.pointwise import add_with_epilogue, unravel
from sdops.helpers.cpu.staged.products import MAX_DEPTH, MAX_RUNS, Left, prepare_product
from sdops.helpers.cpu.staged.sinks import Row, Sink
from sdops.helpers.cpu.staged.stages import Stage, Words
from sdops.helpers.cpu.staged.windows import sliding

# The number of output pixels that one unit of work fills.
_FILLED_PIXELS = 64
# A depthwise convolution has stages for each phase, so it may have only this many.
_MAX_DEPTHWISE_PHASES = 64

_Maker: TypeAlias = Callable[[Sink], Stage]


class _Phases(NamedTuple):
    """Along one axis, `number` phases that each have `taps` taps and `rows` outputs.

    In phase p, tap t is the kernel's `first_tap + p + t * tap_step`. For row r it reads the input
    `first_input + r - t * input_step`, and that row is the output `first_output + r * stride +
    p * dilation`. A row near either end may fall outside the output's `size`.
    """

    number: Any
    taps: Any
    rows: Any
    first_tap: Any
    tap_step: Any
    first_input: Any
    input_step: Any
    first_output: Any
    stride: Any
    dilation: Any
    size: Any

    def only(self, phase: int) -> "_Phases":
        """Returns one of the phases."""
        start = self.first_output + phase * self.dilation
        return self._replace(number=1, first_tap=self.first_tap + phase, first_output=start)

    @property
    def lowest_input(self) -> Any:
        return self.first_input - (self.taps - 1) * self.input_step


def _phases_of(slide: Slide) -> list[_Phases]:
    """Returns the phases that have taps. `slide` places the windows on the output's axis."""
    stride, dilation = slide.stride, slide.dilation
    common = math.gcd(stride, dilation)
    period = stride // common
    fewest, longer = divmod(slide.kernel, period)
    found = []
    for first, number, taps in ((0, longer, fewest + 1), (longer, period - longer, fewest)):
        if number and taps:
            start = first * dilation - slide.before
            low = -((start + (number - 1) * dilation) // stride)
            rows = larger((slide.size - 1 - start) // stride + 1 - low, 1)
            inputs, outputs = (low, dilation // common), (start + low * stride, stride, dilation)
            found.append(_Phases(number, taps, rows, first, period, *inputs, *outputs, slide.size))
    return found


def _list_pixels(first: Vector, stop: Vector, pixels: Memory, images: Vector, axes: Any) -> None:
    """Lists the output pixel of each row of each phase, or -1 if it is outside the output.

    A unit of work is the rows along the last axis.
    """
    *outer, last = axes
    sizes = [*(each.number for each in axes), images, *(each.rows for each in outer)]
    for unit in loop(first, stop):
        position = unravel(unit, sizes[1:])
        phases, (line, *rows) = position[: len(axes)], position[len(axes) :]
        for axis, phase, row in zip(outer, phases, rows, strict=False):
            line = _pixel(line, axis, phase, row)
        for row in loop(0, last.rows):
            pixels[unit * last.rows + row] = _pixel(line, last, phases[-1], row)


def _pixel(outer: Vector, axis: _Phases, phase: Vector, row: Vector) -> Vector:
    """Returns a flat index into the outer axes extended by one more axis, or -1 if outside."""
    at = axis.first_output + row * axis.stride + phase * axis.dilation
    return where((outer >= 0) & (at >= 0) & (at < axis.size), outer * axis.size + at, -1)


class _ListedRow(NamedTuple):
    """A Row that starts at `first_column`, and stores nothing unless it `is_inside`."""

    row: Row
    first_column: Any
    is_inside: Vector

    def put(self, column: Vector, count: Vector | None, head: Vector) -> None:
        with when(self.is_inside):
            self.row.put(column + self.first_column, count, head)


class _ListedSink(NamedTuple):
    """A Sink whose rows go to the listed pixels. Each group of channels repeats the list."""

    sink: Sink
    pixels: Any
    # The number of rows and of columns in a group, or None if there is only one group.
    group_shape: Any

    def row(self, number: Vector) -> _ListedRow:
        first_column: Any = 0
        if self.group_shape is not None:
            group, number = unravel(number, self.group_shape[:1])
            first_column = group * self.group_shape[1]
        pixel = self.pixels[number]
        return _ListedRow(self.sink.row(pixel), first_column, pixel >= 0)


def _put_zeros(first: Vector, stop: Vector, sink: Sink, pixels: Vector, channels: Vector) -> None:
    for pixel in loop(first * _FILLED_PIXELS, minimum(stop * _FILLED_PIXELS, pixels)):
        row = sink.row(pixel)
        for column, count in vectors(0, channels):
            row.put(column, count, full(0, sink.out.memory.dtype))


def _listed_pixels(stages: Stages, images: int, axes: Sequence[_Phases]) -> View:
    """Adds the stage that lists the phases' output pixels, and returns the list."""
    lines = images * math.prod(x.number for x in axes) * math.prod(x.rows for x in axes[:-1])
    pixels = View.new((lines * axes[-1].rows,), I64)
    stages.append(Stage(_list_pixels, lines, (pixels, images, tuple(axes))))
    return pixels


def _prepare_phases(
    stages: Stages, x: View, weights: View, axes: Sequence[_Phases], origin: Sequence[int]
) -> _Maker:
    """Returns a function from a Sink to the stage that computes these phases.

    x is padded, and has its first real element at `origin`. `weights` has the shape [kernel...,
    groups, channels of x in a group, output channels in a group].
    """
    *_, groups, each, share = weights.shape
    numbers, taps = [axis.number for axis in axes], [axis.taps for axis in axes]
    spatial, steps = list(zip(axes, x.strides[1:-1], strict=True)), weights.strides[:-3]
    corner = sum(
        (axis.first_input + at) * step for (axis, step), at in zip(spatial, origin, strict=True)
    )
    offsets = ([-tap * a.input_step * step for tap in range(a.taps)] for a, step in spatial)
    runs = Words(tuple(corner + sum(tap) for tap in itertools.product(*offsets)))
    rows = (x.shape[0], *(axis.rows for axis in axes))
    members = (each * x.strides[-1], *[0] * len(axes))
    left = Left(x, members, (rows, x.strides[:-1]), runs, each)

    tap_steps = [axis.tap_step * step for axis, step in zip(axes, steps, strict=True)]
    matrices = weights.restrided(
        (groups, *numbers, *taps, each, share),
        (weights.strides[-3], *steps, *tap_steps, *weights.strides[-2:]),
        sum(axis.first_tap * step for axis, step in zip(axes, steps, strict=True)),
    )
    pixels = _listed_pixels(stages, x.shape[0], axes)
    # The op is a sum of one product for each tap, and is rounded as the frameworks round it.
    make: Any = prepare_product(
        stages,
        left,
        matrices,
        (groups, *numbers),
        (math.prod(rows), 0),
        -len(axes) - 2,
        sums_runs_apart=True,
    )
    group_shape = (pixels.size, share) if groups > 1 else None
    return lambda sink: make(_ListedSink(sink, pixels, group_shape))


def _require_finite(stages: Stages, weights: View) -> None:
    """Adds a stage that faults on an infinite or NaN weight, so that the op itself then runs."""
    formula = Formula.of("isfinite", weights)
    formula.apply(REQUIRE, 0, 0)
    evaluate(stages, formula, weights.shape, BOOL)


def _is_finite(weights: View) -> bool:
    """True if the weights, which are constant, have no infinity or NaN."""
    owner = weights.buffer.contents
    # The answer is kept, since a later plan would have to unpack the weights to find it again.
    answers = owner.layouts if isinstance(owner, Constant) else {}
    if "is finite" not in answers:
        answers["is finite"] = np.isfinite(np.asarray(weights.buffer.array)).all(keepdims=True)
    return bool(answers["is finite"].item())


def _prepare_products(
    stages: Stages, x: View, weights: View, groups: int, phases: Sequence[list[_Phases]]
) -> list[_Maker]:
    """Returns the makers of the products for all the phases, or none if it declines."""
    widths = [
        (
            reduce(larger, [-some.lowest_input for some in own], 0),
            reduce(larger, [some.first_input + some.rows - size for some in own], 0),
        )
        for own, size in zip(phases, x.shape[1:-1], strict=True)
    ]
    *kernel, share, channels = map(int, weights.shape)
    each, (*steps, down, across) = channels // groups, weights.strides
    if not all(same(width, 0) for pair in widths for width in pair):
        # The op itself multiplies no padding, which an infinite weight would turn into NaN.
        if not weights.is_constant:
            _require_finite(stages, weights)
        elif not _is_finite(weights):
            return []
        x = padded(stages, x, [(0, 0), *widths, (0, 0)], None, range(len(x.shape)))
    elif not same(x.strides[-1], 1) and each > 1:
        x = copy(stages, x)
    grouped = weights.restrided(
        (*kernel, groups, each, share), (*steps, each * across, across, down)
    )
    origin = [before for before, _ in widths]
    return [_prepare_phases(stages, x, grouped, a, origin) for a in itertools.product(*phases)]


def _prepare_window(stages: Stages, x: View, weights: View, axes: Sequence[_Phases]) -> _Maker:
    """Returns the maker of the sliding window for one phase of a depthwise convolution."""
    slides = [
        Slide(size, axis.taps, 1, axis.input_step, -axis.lowest_input, 0, axis.rows)
        for axis, size in zip(axes, x.shape[1:-1], strict=True)
    ]
    # The window meets the taps from last to first.
    pairs = list(zip(axes, weights.strides, strict=False))
    flipped = weights.restrided(
        (*(axis.taps for axis in axes), weights.shape[-1]),
        (*(-axis.tap_step * step for axis, step in pairs), weights.strides[-1]),
        sum((axis.first_tap + (axis.taps - 1) * axis.tap_step) * step for axis, step in pairs),
    )
    pixels = _listed_pixels(stages, x.shape[0], axes)
    make_window: Any = sliding(x, slides, contiguous(stages, flipped))

    def make(sink: Sink) -> Stage:
        stage: Stage = make_window(_ListedSink(sink, pixels, None))
        return stage._replace(fixed=stage.fixed | {"weighs_padding": False})

    return make


def _prepare_windows(
    stages: Stages, x: View, weights: View, phases: Sequence[list[_Phases]]
) -> list[_Maker]:
    """Returns the makers of the windows for all the phases, or none if it declines."""
    if math.prod(sum(some.number for some in own) for own in phases) > _MAX_DEPTHWISE_PHASES:
        return []
    singles = ([some.only(at) for some in own for at in range(some.number)] for own in phases)
    x = contiguous(stages, x)
    return [_prepare_window(stages, x, weights, axes) for axes in itertools.product(*singles)]


@lowers("conv_transpose", takes_epilogue=True)
def _conv_transpose(
    stages: Stages,
    x: View,
    weights: View,
    bias: View | None,
    *,
    channels_first: bool,
    result: Any,
    epilogue: Formula,
    shape: Any,
    output_padding: Any,
    groups: Any,
    **geometry: Any,
) -> View | None:
    """Lowers a transposed convolution, whose output has its channels last in memory."""
    *kernel, share, channels = map(int, weights.shape)
    rank = len(x.shape)
    order = channels_last(rank, channels_first)
    x, out = x.transposed(order), View.new(result.shape, result.dtype, order)
    *pixels, filters = out.transposed(order).shape
    groups = int(filters) // share
    phases = list(map(_phases_of, Window(tuple(kernel), **geometry).slides(pixels[1:])))
    depth = math.prod(own[0].taps for own in phases) * channels // groups
    if x.dtype not in FLOATS or depth > MAX_DEPTH or math.prod(weights.shape[:-2]) > MAX_RUNS:
        return None
    if groups == channels > 1 == share and rank <= 4:
        makers = _prepare_windows(stages, x, weights, phases)
    else:
        makers = _prepare_products(stages, x, weights, groups, phases)
    if not makers:
        return None
    if any(sum(some.number for some in own) < own[0].stride for own in phases):
        # Some phases have no taps, so the whole output first gets the epilogue of 0.
        count = math.prod(pixels)
        units = ceil_div(count, _FILLED_PIXELS)
        makers.insert(0, lambda sink: Stage(_put_zeros, units, (sink, count, filters)))

    def make(sink: Sink) -> Stage:
        stages.extend(each(sink) for each in makers[:-1])
        return makers[-1](sink)

    if bias is not None and channels_first:
        bias = bias.restrided((filters, *[1] * (rank - 2)), bias.strides * (rank - 1))
    return add_with_epilogue(stages, make, with_bias(bias, epilogue), out, order)
