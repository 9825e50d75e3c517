"""Pooling and its gradients. A window is reduced one axis at a time, which takes fewer passes."""

import math
from typing import Annotated, Any

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Shape, Spec, format_shape
from sdops.core.windows import Padding, Slide, pooling_slides, pooling_window
from sdops.declarable._backward import declare_backward
from sdops.declarable._elementwise import widen, widened
from sdops.declarable._gradients import Emit, Tensor, no_gradient
from sdops.declarable._operands import INDEX_DTYPES, as_vector, distinct_axes
from sdops.declarable.nn._windows import axis_index, full_with_size, reduce_windows, with_window_doc
from sdops.registry.annotations import Float, Input, IntValue, Real
from sdops.registry.catalog import declare, traits
from sdops.registry.traits import Trait


def _pooled_shape(x: Spec, kernel: Spec, strides: Spec | None, *arguments: Any) -> Shape:
    """Checks a pooling call, and returns its output shape as far as that is known.

    `arguments` are `dilations`, `padding`, `pads`, `ceil_mode` and `channels_first`, in that order.
    """
    dilations, padding, pads, ceil_mode, channels_first = arguments
    shapes.require_min_rank("x", x, 3)
    sizes = shapes.vector_value("kernel", as_vector(kernel))
    steps = sizes if strides is None else shapes.vector_value("strides", as_vector(strides))
    if x.shape is None or sizes is None:
        return x.shape and (None,) * len(x.shape)
    axes, window = pooling_window(
        len(x.shape),
        sizes,
        (None,) if steps is None else steps,
        channels_first,
        dilations=dilations,
        padding=padding,
        pads=pads,
        ceil_mode=ceil_mode,
    )
    return (*x.shape[: axes.start], *window.counts(x.shape[axes]), *x.shape[axes.stop :])


def _slides(x: Array, kernel: Array, strides: Array | None, **arguments: Any) -> dict[int, Slide]:
    """Returns the `pooling_slides` of a call on arrays."""
    sizes, steps = (
        tuple(each.ravel().tolist()) for each in (kernel, kernel if strides is None else strides)
    )
    return pooling_slides(x.shape, sizes, steps, **arguments)


def _gradient_spec(x: Spec, grad: Spec, pooled: Shape) -> Spec:
    """Checks that `grad` has the `pooled` shape, and returns the Spec of x's gradient."""
    shapes.merge("the shapes of the pooled x and of grad", pooled, grad.shape)
    return Spec(x.shape, x.dtype)


def _lowest_value(xp: Any, dtype: DType) -> Any:
    return -math.inf if dtypes.is_float(dtype) else xp.iinfo(dtype).min


@traits(Trait.REDUCTION)
@declare(synonyms=["maxpool2d", "maxpool3dnew", "MaxPool", "MaxPool2D", "maxpool"])
@with_window_doc
def max_pool(
    x: Real,
    kernel: IntValue,
    strides: IntValue | None = None,
    *,
    dilations: tuple[int, ...] = (1,),
    padding: Padding = "valid",
    pads: tuple[int, ...] = (0,),
    ceil_mode: bool = False,
    channels_first: bool = False,
) -> Spec:
    """The largest element of each window. NaN propagates, and padding never wins.

    `x` is [batch, spatial..., channels] or, with `channels_first`, [batch, channels, spatial...].
    `kernel` has an entry for each spatial axis, or one for all; with one for every axis of `x`, the
    window slides along them all. `strides` are by default `kernel`. With `ceil_mode`, a last window
    may overhang the end, as long as it starts before the end of `x`.
    """
    arguments = dilations, padding, pads, ceil_mode, channels_first
    return Spec(_pooled_shape(x, kernel, strides, *arguments), x.dtype)


@max_pool.body
@widened
def _max_pool(x: Array, kernel: Array, strides: Array | None, *, xp: Any, **arguments: Any) -> Any:
    for axis, slide in _slides(x, kernel, strides, **arguments).items():
        x = reduce_windows(xp, x, axis, slide, "max", _lowest_value(xp, x.dtype))
    return x


def _maxima_and_taps(xp: Any, x: Array, slides: dict[int, Slide]) -> tuple[Array, dict[int, Array]]:
    """Max-pools `x` one axis at a time, and returns the maxima and where they were found.

    The second result maps each axis to the winning tap (position in the window) of each output of
    that axis's pass, or -1 where the window held only padding. The last axis goes first, so that a
    tie goes to the first element in row-major order.
    """
    winning_taps = {}
    for axis, slide in reversed(slides.items()):
        best = full_with_size(xp, x, axis, slide.windows, _lowest_value(xp, x.dtype))
        winning_taps[axis] = xp.full_like(best, -1, dtype="int8" if slide.kernel < 128 else "int64")
        for tap, windows, elements in slide.taps():
            candidate, current = x[axis_index(axis, elements)], best[axis_index(axis, windows)]
            taps = winning_taps[axis][axis_index(axis, windows)]
            wins = (~(candidate <= current) & (current == current)) | (taps < 0)
            taps += wins * (tap - taps)
            xp.maximum(current, candidate, out=current)
        x = best
    return x, winning_taps


@declare(outputs=("output", "indices"))
def max_pool_with_argmax(
    x: Real,
    kernel: IntValue,
    strides: IntValue | None = None,
    *,
    dilations: tuple[int, ...] = (1,),
    padding: Padding = "valid",
    pads: tuple[int, ...] = (0,),
    ceil_mode: bool = False,
    channels_first: bool = False,
    include_batch: bool = False,
    index_dtype: DType = dtypes.INT64,
) -> tuple[Spec, Spec]:
    """`max_pool`, and the row-major index of each maximum within its batch item.

    With `include_batch`, the index is within the whole of `x`. The first wins a tie, and a window
    that holds nothing but padding gives -1.
    """
    dtypes.require("index_dtype", index_dtype, INDEX_DTYPES)
    indexed = x.shape and x.shape[not include_batch :]
    if index_dtype == dtypes.INT32 and (shapes.element_count(indexed) or 0) > 2**31:
        raise InvalidValueError(f"index_dtype int32 cannot index shape {format_shape(indexed)}")
    arguments = dilations, padding, pads, ceil_mode, channels_first
    shape = _pooled_shape(x, kernel, strides, *arguments)
    return Spec(shape, x.dtype), Spec(shape, index_dtype)


@max_pool_with_argmax.body
def _max_pool_with_argmax(
    x: Array,
    kernel: Array,
    strides: Array | None,
    *,
    include_batch: bool,
    index_dtype: DType,
    xp: Any,
    **arguments: Any,
) -> Any:
    slides = _slides(x, kernel, strides, **arguments)
    best, winning_taps = _maxima_and_taps(xp, widen(x), slides)
    if not (x.size and best.size):
        return best.astype(x.dtype, copy=False), xp.full(best.shape, -1, index_dtype)
    # Follow the winning taps back from each output to its element.
    position = list(xp.ix_(*map(xp.arange, best.shape)))
    found = xp.ones(best.shape, bool)
    for axis, slide in slides.items():
        tap = winning_taps[axis][tuple(position)].astype("int64")
        found &= tap >= 0
        at = position[axis] * slide.stride + tap * slide.dilation - slide.before
        position[axis] = xp.where(tap < 0, 0, at)
    axes = range(0 if include_batch else 1, x.ndim)
    index = sum(position[axis] * math.prod(x.shape[axis + 1 :]) for axis in axes)
    return best.astype(x.dtype, copy=False), xp.where(found, index, -1).astype(index_dtype)


@declare(synonyms=["maxpool2d_bp", "maxpool3dnew_bp", "MaxPool_bp", "MaxPool2D_bp"])
def max_pool_bp(
    x: Real,
    grad: Real,
    kernel: IntValue,
    strides: IntValue | None = None,
    *,
    dilations: tuple[int, ...] = (1,),
    padding: Padding = "valid",
    pads: tuple[int, ...] = (0,),
    ceil_mode: bool = False,
    channels_first: bool = False,
) -> Spec:
    """The gradient of `max_pool`. Each window's gradient goes to its first largest element."""
    arguments = dilations, padding, pads, ceil_mode, channels_first
    return _gradient_spec(x, grad, _pooled_shape(x, kernel, strides, *arguments))


@max_pool_bp.body
@widened
def _max_pool_bp(
    x: Array, grad: Array, kernel: Array, strides: Array | None, *, xp: Any, **arguments: Any
) -> Any:
    slides = _slides(x, kernel, strides, **arguments)
    _, winners = _maxima_and_taps(xp, x, slides)
    for axis, slide in slides.items():
        spread = full_with_size(xp, grad, axis, slide.size, 0)
        for tap, windows, elements in slide.taps():
            at = axis_index(axis, windows)
            spread[axis_index(axis, elements)] += xp.where(winners[axis][at] == tap, grad[at], 0)
        grad = spread
    return grad


@traits(Trait.REDUCTION)
@declare(synonyms=["avgpool2d", "avgpool3dnew", "AvgPool", "AvgPool2D", "avgpool"])
def avg_pool(
    x: Float,
    kernel: IntValue,
    strides: IntValue | None = None,
    *,
    dilations: tuple[int, ...] = (1,),
    padding: Padding = "valid",
    pads: tuple[int, ...] = (0,),
    ceil_mode: bool = False,
    channels_first: bool = False,
    count_padding: bool = False,
) -> Spec:
    """The mean of each window, which is placed as in `max_pool`.

    Padding counts, as zeros, only with `count_padding`, and the overhang of `ceil_mode` never does.
    A window that holds nothing but padding gives 0.
    """
    arguments = dilations, padding, pads, ceil_mode, channels_first
    return Spec(_pooled_shape(x, kernel, strides, *arguments), x.dtype)


def _divisors(xp: Any, x: Array, slides: dict[int, Slide], count_padding: bool) -> Any:
    """Returns how many elements each window averages, shaped to broadcast against the output."""
    divisors = xp.ones((), x.dtype)
    for axis, slide in slides.items():
        low, high = (-slide.before, slide.size + slide.after) if count_padding else (0, slide.size)
        starts = xp.arange(slide.windows) * slide.stride - slide.before
        first = xp.maximum(-((starts - low) // slide.dilation), 0)
        last = xp.minimum((high - 1 - starts) // slide.dilation, slide.kernel - 1)
        counts = xp.maximum(last - first + 1, 1).astype(x.dtype)
        divisors = divisors * counts.reshape(slide.windows, *[1] * (x.ndim - 1 - axis))
    return divisors


def _window_sums(xp: Any, x: Array, slides: dict[int, Slide]) -> Any:
    for axis, slide in slides.items():
        x = reduce_windows(xp, x, axis, slide, "sum", 0)
    return x


@avg_pool.body
@widened
def _avg_pool(
    x: Array, kernel: Array, strides: Array | None, *, count_padding: bool, xp: Any, **rest: Any
) -> Any:
    slides = _slides(x, kernel, strides, **rest)
    sums = _window_sums(xp, x, slides)
    return sums / _divisors(xp, sums, slides, count_padding)


@declare(synonyms=["avgpool2d_bp", "avgpool3dnew_bp"])
def avg_pool_bp(
    x: Float,
    grad: Float,
    kernel: IntValue,
    strides: IntValue | None = None,
    *,
    dilations: tuple[int, ...] = (1,),
    padding: Padding = "valid",
    pads: tuple[int, ...] = (0,),
    ceil_mode: bool = False,
    channels_first: bool = False,
    count_padding: bool = False,
) -> Spec:
    """The gradient of `avg_pool`. Only the shape of `x` matters."""
    arguments = dilations, padding, pads, ceil_mode, channels_first
    return _gradient_spec(x, grad, _pooled_shape(x, kernel, strides, *arguments))


@avg_pool_bp.body
def _avg_pool_bp(
    x: Array,
    grad: Array,
    kernel: Array,
    strides: Array | None,
    *,
    count_padding: bool,
    xp: Any,
    **arguments: Any,
) -> Any:
    slides = _slides(x, kernel, strides, **arguments)
    grad = widen(grad)
    grad = grad / _divisors(xp, grad, slides, count_padding)
    return _spread_over_windows(xp, grad, slides).astype(x.dtype, copy=False)


def _spread_over_windows(xp: Any, grad: Array, slides: dict[int, Slide]) -> Any:
    """Returns the gradient of `_window_sums`: each window's `grad` is added to its elements."""
    for axis, slide in reversed(slides.items()):
        spread = full_with_size(xp, grad, axis, slide.size, 0)
        if slide.windows < slide.kernel:
            for window, _, elements in slide.spans():
                spread[axis_index(axis, elements)] += grad[
                    axis_index(axis, slice(window, window + 1))
                ]
        else:
            for _, windows, elements in slide.taps():
                spread[axis_index(axis, elements)] += grad[axis_index(axis, windows)]
        grad = spread
    return grad


@max_pool.gradient
def _max_pool_rule(op: Emit, grad: Tensor, x: Tensor, *window: Tensor, **arguments: Any) -> Tensor:
    return op("max_pool_bp", x, grad, *window, **arguments)


@max_pool_with_argmax.gradient
def _argmax_pool_rule(
    op: Emit, grads: Any, *inputs: Tensor, include_batch: bool, index_dtype: DType, **rest: Any
) -> Tensor:
    return _max_pool_rule(op, grads[0], *inputs, **rest)


@avg_pool.gradient
def _avg_pool_rule(op: Emit, grad: Tensor, x: Tensor, *window: Tensor, **arguments: Any) -> Tensor:
    return op("avg_pool_bp", x, grad, *window, **arguments)


@declare(synonyms=["pnormpool2d", "PnormPool", "PnormPool2D", "pnormpool"])
def pnorm_pool(
    x: Float,
    kernel: IntValue,
    strides: IntValue | None = None,
    *,
    p: float = 2.0,
    dilations: tuple[int, ...] = (1,),
    padding: Padding = "valid",
    pads: tuple[int, ...] = (0,),
    ceil_mode: bool = False,
    channels_first: bool = False,
) -> Spec:
    """The p-norm of each window, sum(|x| ** p) ** (1 / p). Windows are placed as in `max_pool`."""
    if not 1 <= p < math.inf:
        raise InvalidValueError(f"p must be finite and at least 1, got {p}")
    arguments = dilations, padding, pads, ceil_mode, channels_first
    return Spec(_pooled_shape(x, kernel, strides, *arguments), x.dtype)


@pnorm_pool.body
@widened
def _pnorm_pool(
    x: Array, kernel: Array, strides: Array | None, *, p: float, xp: Any, **arguments: Any
) -> Any:
    # The powers are in float64, since they may overflow float32 where the norm does not.
    powers = abs(x.astype("float64")) ** p
    return _window_sums(xp, powers, _slides(x, kernel, strides, **arguments)) ** (1 / p)


pnorm_pool_bp = declare_backward(
    pnorm_pool,
    "The gradient of `pnorm_pool`. A window of zeros passes none back.",
    synonyms=["pnormpool2d_bp"],
)


@pnorm_pool_bp.body
@widened
def _pnorm_pool_bp(
    x: Array, grad: Array, kernel: Array, strides: Array | None, *, p: float, xp: Any, **rest: Any
) -> Any:
    slides, x = _slides(x, kernel, strides, **rest), x.astype("float64")
    sums = _window_sums(xp, abs(x) ** p, slides)
    shares = xp.where(sums == 0, 0, grad * sums ** (1 / p - 1))
    return _spread_over_windows(xp, shares, slides) * xp.sign(x) * abs(x) ** (p - 1)


@declare(synonyms=["IsMax"])
def ismax(
    x: Annotated[Spec, Input(dtypes.REALS + dtypes.BOOL)], *, axes: tuple[int, ...] | None = None
) -> Spec:
    """1 at the largest element along `axes`, by default all, and 0 elsewhere, in the dtype of `x`.

    The first in row-major order wins a tie, and NaN is the largest.
    """
    if axes is not None and x.shape is not None:
        distinct_axes("axes", list(axes), len(x.shape))
    return Spec(x.shape, x.dtype)


@ismax.body
@widened
def _ismax(x: Array, *, axes: tuple[int, ...] | None, xp: Any) -> Any:
    if not x.size:
        return xp.zeros(x.shape, bool)
    searched = tuple(range(x.ndim) if axes is None else sorted(axis % x.ndim for axis in axes))
    first = tuple(range(len(searched)))
    moved = xp.moveaxis(x, searched, first)
    columns = moved.reshape(math.prod(moved.shape[: len(searched)]), -1)
    marks = xp.arange(len(columns))[:, None] == columns.argmax(axis=0)
    return xp.moveaxis(marks.reshape(moved.shape), first, searched)


ismax.gradient(no_gradient)
