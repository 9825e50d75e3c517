"""Convolution and its transpose, each in at most three launches.

A dense convolution copies its windows into a matrix (im2col), multiplies that by cuBLAS, and
applies the bias and epilogue. Its transpose multiplies first, and then sums what each tap gives
(col2im). A depthwise or integer convolution, or one whose matrix would be too large, is one kernel
with a thread for each output. Here every image has its channels last, however it lies in memory.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

from sdops.compiler.views import View
from sdops.core.dtypes import is_float, working_dtype
from sdops.core.limits import LIMITS
from sdops.core.sizes import same
from sdops.core.windows import Slide, Window, channels_last
from sdops.helpers.common.staged.formulas import Formula, with_bias
from sdops.helpers.common.staged.stages import Stages, contiguous
from sdops.helpers.cuda.staged.lowering import lowers
from sdops.helpers.cuda.staged.pointwise import each_element
from sdops.helpers.cuda.staged.products import MAX_SIZE, multiply
from sdops.helpers.cuda.staged.source import Source, Value
from sdops.helpers.cuda.staged.windows import tap_position, window_of_tap

# A batch whose matrix would be larger than this is convolved in parts.
_MAX_MATRIX_BYTES = 2**31


@dataclass(frozen=True)
class _Convolution:
    """One call. `weights` is [taps..., channels of a group, groups, filters of a group]."""

    x: View
    weights: View
    out: View
    slides: Sequence[Slide]
    epilogue: Formula
    channels_first: bool
    is_transposed: bool

    @property
    def groups(self) -> int:
        return self.weights.shape[-2]

    @property
    def windows(self) -> tuple[int, ...]:
        return tuple(each.windows for each in self.slides)

    def part(self, start: int, count: int) -> "_Convolution":
        """Returns the call for a range of the batch."""
        epilogue = self.epilogue.map(lambda x: x.broadcast(self.out.shape).part(0, start, count))
        x, out = (each.part(0, start, count) for each in (self.x, self.out))
        return replace(self, x=x, out=out, epilogue=epilogue)


@contextmanager
def _taps(code: Source, call: _Convolution, at: list[str]) -> Iterator[tuple[Any, Any, str]]:
    """Loops over the taps for an output. Yields a tap, its pixel of x, and whether x has that."""
    locate = window_of_tap if call.is_transposed else tap_position
    with ExitStack() as loops:
        taps, found = [], []
        for slide, position in zip(call.slides, at[1:], strict=False):
            taps.append(loops.enter_context(code.loop(code.word(slide.kernel))))
            found.append(locate(code, slide, position, taps[-1]))
        pixel, conditions = zip(*found, strict=True)
        yield taps, [at[0], *pixel], " && ".join(conditions)


def _directly(stages: Stages, call: _Convolution) -> None:
    *_, channels, groups, filters = call.weights.shape
    inputs, outputs = (filters, channels) if call.is_transposed else (channels, filters)

    def summed(code: Source, at: list[str]) -> Value:
        group, own = code.coordinates(at[-1], (groups, outputs))
        total = code.let(0, working_dtype(call.x.dtype))
        with _taps(code, call, at) as (taps, pixel, is_inside), ExitStack() as blocks:
            # Padding is zeros, which still make NaN of an infinite weight. A transpose has none.
            blocks.enter_context(code.block(f"if ({is_inside if call.is_transposed else 'true'})"))
            other = "0" if same(inputs, 1) else blocks.enter_context(code.loop(code.word(inputs)))
            element = code.let(0, total.dtype)
            with code.block(f"if ({is_inside})"):
                channel = code.offset([group, other], [inputs, 1])
                code.add(f"{element} = {code.load(call.x, [*pixel, channel])};")
            pair = (own, group, other) if call.is_transposed else (other, group, own)
            term = code.apply("multiply", element, code.load(call.weights, [*taps, *pair]))
            code.add(f"{total} = {code.apply('add', total, term)};")
        return total

    each_element(stages, "convolve", call.out, summed, call.epilogue)


def _weight_matrices(stages: Stages, weights: View) -> tuple[View, list[int]]:
    """Returns the weights as [groups, 1, depth, filters], and the order of the axes in the depth.

    That order is the one in memory, so that the weights seldom need a copy.
    """
    *inner, groups, filters = weights.shape
    order = [axis for axis in weights.order() if axis < len(inner)]
    moved = weights.transposed([len(inner), *order, len(inner) + 1])
    shape = groups, 1, math.prod(inner), filters
    return _reshaped(stages, moved, shape), order


def _reshaped(stages: Stages, view: View, shape: Sequence[int]) -> View:
    reshaped = view.reshaped(shape) or contiguous(stages, view).reshaped(shape)
    assert reshaped is not None
    return reshaped


def _by_groups(stages: Stages, image: View, groups: int) -> View:
    """Returns an image as [groups, batch, pixels, channels of a group]."""
    shape = image.shape[0], math.prod(image.shape[1:-1]), groups, image.shape[-1] // groups
    return _reshaped(stages, image, shape).transposed([2, 0, 1, 3])


def _new_columns(call: _Convolution, order: Sequence[int], dtype: Any) -> tuple[View, View]:
    """Returns a new array [batch, windows..., groups, taps..., channels], also as matrices."""
    rank, batch = len(call.slides), call.x.shape[0]
    shape = batch, *call.windows, call.groups, *call.weights.shape[:-2]
    pixels, group, depth = range(1, rank + 1), rank + 1, [rank + 2 + axis for axis in order]
    layout = [0, *pixels, group, *depth]
    if call.channels_first:  # Neighbouring threads then read neighbouring pixels.
        layout = (
            [group, 0, *depth, *pixels] if same(call.groups, 1) else [group, *depth, 0, *pixels]
        )
    columns = View.new(shape, dtype, layout)
    sizes = call.groups, batch, math.prod(call.windows), math.prod(call.weights.shape[:-2])
    matrices = columns.transposed([group, 0, *pixels, *depth]).reshaped(sizes)
    assert matrices is not None
    return columns, matrices


def _im2col(stages: Stages, call: _Convolution, order: Sequence[int]) -> View:
    """Returns the windows of x as [groups, batch, windows, depth]."""
    x, rank = call.x, len(call.slides)
    if same(call.groups, 1) and all(each.is_identity for each in call.slides):
        return _by_groups(stages, x, 1)

    def element(code: Source, at: list[str]) -> Value:
        places = zip(call.slides, at[1:], at[rank + 2 :], strict=False)
        pixel, conditions = zip(*(tap_position(code, *each) for each in places), strict=True)
        channel = code.offset([at[rank + 1], at[-1]], [call.weights.shape[-3], 1])
        value = code.let(0, working_dtype(x.dtype))
        with code.block(f"if ({' && '.join(conditions)})"):
            code.add(f"{value} = {code.load(x, [at[0], *pixel, channel])};")
        return value

    columns, matrices = _new_columns(call, order, x.dtype)
    each_element(stages, "im2col", columns, element)
    return matrices


def _by_product(stages: Stages, call: _Convolution) -> None:
    weights, order = _weight_matrices(stages, call.weights)
    out = product = call.out
    has_epilogue, last = len(call.epilogue.terms) > 1, len(out.shape) - 1
    # A 16-bit sum is rounded after the bias is added, and groups and images cannot both be a batch.
    dtype = working_dtype(out.dtype) if has_epilogue else out.dtype
    is_split = call.channels_first and not (same(call.groups, 1) or same(out.shape[0], 1))
    if is_split or dtype != out.dtype:
        product = View.new(out.shape, dtype, [last, *range(last)] if is_split else out.order())
    multiply(
        stages, _im2col(stages, call, order), weights, _by_groups(stages, product, call.groups)
    )
    if has_epilogue or is_split:
        stages.evaluate_into(out, call.epilogue.with_head(Formula.of("positive", product)))


def _transposed_by_product(stages: Stages, call: _Convolution) -> None:
    weights, order = _weight_matrices(stages, call.weights)
    columns, matrices = _new_columns(call, order, working_dtype(call.x.dtype))
    x = call.x if same(call.groups, 1) else contiguous(stages, call.x)
    multiply(stages, _by_groups(stages, x, call.groups), weights.swapped(), matrices)

    def summed(code: Source, at: list[str]) -> Value:
        group, channel = code.coordinates(at[-1], (call.groups, call.weights.shape[-3]))
        total = code.let(0, columns.dtype)
        with _taps(code, call, at) as (taps, pixel, exists), code.block(f"if ({exists})"):
            code.add(f"{total} += {code.load(columns, [*pixel, group, *taps, channel])};")
        return total

    each_element(stages, "col2im", call.out, summed, call.epilogue)


def _convolve(stages: Stages, call: _Convolution) -> None:
    """Adds the stages of whichever method suits the call."""
    (*depth, _, filters), batch = call.weights.shape, call.x.shape[0]
    is_depthwise = same(depth[-1], 1) and not same(call.groups, 1)
    if is_depthwise or not is_float(call.x.dtype) or call.groups * filters > MAX_SIZE:
        return _directly(stages, call)
    width = working_dtype(call.x.dtype).itemsize
    image_bytes = math.prod((*call.windows, call.groups, *depth)) * width
    most = int(min(_MAX_MATRIX_BYTES, LIMITS.array_bytes))
    if image_bytes > most:
        return _directly(stages, call)
    if batch * image_bytes > most:
        _convolve(stages, call.part(0, batch // 2))
        return _convolve(stages, call.part(batch // 2, batch - batch // 2))
    method: Callable[..., None] = _transposed_by_product if call.is_transposed else _by_product
    return method(stages, call)


@lowers("conv", "depthwise_conv", "conv_transpose", takes_epilogue=True)
def _lower(
    stages: Stages,
    x: View,
    weights: View,
    bias: View | None,
    *,
    channels_first: bool,
    result: Any,
    epilogue: Formula,
    output_padding: Any = None,
    groups: Any = None,
    shape: Any = None,
    **geometry: Any,
) -> View:
    """Lowers any of the convolutions. The shapes tell the number of groups."""
    order, out = channels_last(len(x.shape), channels_first), View.new(result.shape, x.dtype)
    x, target = x.transposed(order), out.transposed(order)
    is_transposed = output_padding is not None
    image, filtered = (target, x) if is_transposed else (x, target)
    *kernel, _, _ = weights.shape
    channels = int(math.prod(weights.shape[-2:]) // filtered.shape[-1])
    count = int(image.shape[-1]) // channels
    split = _reshaped(stages, weights, (*kernel, channels, count, filtered.shape[-1] // count))
    fitted = Window(tuple(kernel), **geometry).slides(image.shape[1:-1])
    # With a large `output_padding`, x has fewer pixels than there are windows.
    slides = [y._replace(windows=n) for y, n in zip(fitted, filtered.shape[1:], strict=False)]
    epilogue = with_bias(bias, epilogue.map(lambda x: x.broadcast(out.shape).transposed(order)))
    _convolve(
        stages, _Convolution(x, split, target, slides, epilogue, channels_first, is_transposed)
    )
    return out
