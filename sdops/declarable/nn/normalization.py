"""Batch, layer and local response normalisation."""

import math
from typing import Annotated, Any, TypeAlias

import numpy as np

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Shape, Spec, compatible
from sdops.core.windows import Window
from sdops.declarable._backward import declare_backward
from sdops.declarable._elementwise import widen, widened
from sdops.declarable._gradients import (
    Emit,
    Tensor,
    cast_like,
    channel_sums,
    grads_or_zeros,
    size_along,
)
from sdops.declarable._operands import distinct_axes
from sdops.declarable.nn._windows import reduce_windows
from sdops.registry.annotations import Float, FloatTensor, Input, IntValue
from sdops.registry.backward import derive_bp
from sdops.registry.catalog import declare, fixed_inputs, weight_inputs
from sdops.registry.composite import composite

# Statistics and parameters are often kept in a wider dtype than the data.
_PerChannel: TypeAlias = Annotated[Spec, Input(dtypes.FLOATS, group="U")]


def _channel_shape(x: Spec, axis: int, **vectors: Spec | None) -> Shape:
    """Checks that each vector has an entry for each channel of x, and returns `(channels,)`."""
    shape = (None if x.shape is None else x.shape[shapes.normalize_axis(axis, len(x.shape))],)
    for name, vector in vectors.items():
        if vector is not None:
            length = shapes.with_rank(name, vector, 1)
            if not compatible(length, shape):
                raise InvalidValueError(
                    f"{name} must have an entry for each of {shape[0]} channels, got {length[0]}"
                )
            shape = (length[0],) if shape[0] is None else shape
    return shape


def _along_axis(vector: Array, x: Array, axis: int) -> Any:
    """Returns `vector` in the dtype of `x`, reshaped to broadcast along `axis` of `x`."""
    return vector.astype(x.dtype, copy=False).reshape(len(vector), *[1] * (~axis % x.ndim))


def _scale_and_offset(
    xp: Any, centred: Array, variance: Array, scale: Array | None, offset: Array | None, axis: int
) -> Any:
    """Computes `centred / sqrt(variance) * scale + offset` in place, and returns `centred`.

    The caller has already added epsilon to `variance`.
    """
    factor = 1 / xp.sqrt(_along_axis(variance, centred, axis))
    centred *= factor if scale is None else factor * _along_axis(scale, centred, axis)
    if offset is not None:
        centred += _along_axis(offset, centred, axis)
    return centred


@weight_inputs("scale", "offset")
@fixed_inputs("mean", "variance")
@declare(t_args=["epsilon"])
def batchnorm(
    x: Float,
    mean: _PerChannel,
    variance: _PerChannel,
    scale: _PerChannel | None = None,
    offset: _PerChannel | None = None,
    *,
    epsilon: float = 1e-5,
    axis: int = -1,
) -> Spec:
    """(x - mean) / sqrt(variance + epsilon) * scale + offset, with vectors along `axis`."""
    _channel_shape(x, axis, mean=mean, variance=variance, scale=scale, offset=offset)
    return Spec(x.shape, x.dtype)


@batchnorm.body
@widened
def _batchnorm(
    x: Array,
    mean: Array,
    variance: Array,
    scale: Array | None,
    offset: Array | None,
    *,
    epsilon: float,
    axis: int,
    xp: Any,
) -> Any:
    centred = x - _along_axis(mean, x, axis)
    return _scale_and_offset(xp, centred, variance.astype(x.dtype) + epsilon, scale, offset, axis)


@batchnorm.gradient
def _batchnorm_rule(
    op: Emit,
    grad: Tensor,
    x: Tensor,
    mean: Tensor,
    variance: Tensor,
    scale: Tensor | None,
    offset: Tensor | None,
    **options: Any,
) -> Any:
    normalised = op("batchnorm", x, mean, variance, **options)
    by_scale, by_offset = (
        channel_sums(op, cast_like(op, each, mean), options["axis"])
        for each in (grad * normalised, grad)
    )
    inverse = op("rsqrt", variance + options["epsilon"])
    gain = inverse if scale is None else inverse * scale
    by_x = op("batchnorm", grad, op("zeros_as", mean), variance, scale, **options)
    return by_x, -by_offset * gain, -0.5 * by_scale * gain * inverse, by_scale, by_offset


batchnorm_bp = derive_bp(batchnorm)


@weight_inputs("scale", "offset")
@fixed_inputs("running_mean", "running_variance")
@declare(
    outputs=("output", "running_mean", "running_variance", "mean", "variance"), t_args=["epsilon"]
)
def fused_batch_norm(
    x: Float,
    scale: _PerChannel,
    offset: _PerChannel,
    running_mean: _PerChannel | None = None,
    running_variance: _PerChannel | None = None,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.0,
    unbiased: bool = True,
    axis: int = -1,
) -> tuple[Spec, Spec, Spec, Spec, Spec]:
    """A training step of `batchnorm`: `x` is normalised by its own mean and variance.

    A running statistic becomes momentum * itself + (1 - momentum) * the batch's, and is needed only
    if `momentum` is not 0. With `unbiased`, the running variance is updated with the batch's
    variance times n / (n - 1).
    """
    if momentum and (running_mean is None or running_variance is None):
        raise InvalidValueError(f"momentum {momentum} needs running_mean and running_variance")
    running = {"running_mean": running_mean, "running_variance": running_variance}
    each = Spec(_channel_shape(x, axis, scale=scale, offset=offset, **running), scale.dtype)
    return Spec(x.shape, x.dtype), each, each, each, each


@fused_batch_norm.body
def _fused_batch_norm(
    x: Array,
    scale: Array,
    offset: Array,
    running_mean: Array,
    running_variance: Array,
    *,
    epsilon: float,
    momentum: float,
    unbiased: bool,
    axis: int,
    xp: Any,
) -> Any:
    wide = widen(x)
    others = tuple(each for each in range(x.ndim) if each != axis % x.ndim)
    count = math.prod(x.shape[each] for each in others)
    # NumPy adds along outer axes one row at a time, so a long float32 sum would lose accuracy.
    mean = wide.sum(axis=others, dtype="float64") / count
    centred = wide - _along_axis(mean, wide, axis)
    variance = xp.square(centred).sum(axis=others, dtype="float64") / count
    y = _scale_and_offset(xp, centred, variance + epsilon, scale, offset, axis)
    running = [mean, variance * (count / max(count - 1, 1) if unbiased else 1)]
    if momentum:
        running = [
            momentum * old.astype("float64") + (1 - momentum) * new
            for old, new in zip((running_mean, running_variance), running, strict=True)
        ]
    statistics = (each.astype(scale.dtype) for each in (*running, mean, variance))
    return y.astype(x.dtype, copy=False), *statistics


@fused_batch_norm.gradient
def _fused_batch_norm_rule(
    op: Emit,
    grads: Any,
    x: Tensor,
    scale: Tensor,
    *others: Tensor,
    momentum: float,
    unbiased: bool,
    result: Any,
    **options: Any,
) -> Any:
    *_, mean, variance = result
    grad, *grad_running, grad_mean, grad_variance = grads_or_zeros(op, grads, result)
    by_x, by_mean, by_variance, by_scale, by_offset = _batchnorm_rule(
        op, grad, x, mean, variance, scale, None, **options
    )
    # The count may be too large for a 16-bit float.
    count = op("to_double", op("size", x)) / op("to_double", size_along(op, x, options["axis"]))
    correction = cast_like(op, count / op("maximum", count - 1, 1), scale) if unbiased else 1
    by_mean += grad_mean + (1 - momentum) * grad_running[0]
    by_variance += grad_variance + (1 - momentum) * correction * grad_running[1]
    # Through the statistics, each element gets (by_mean + 2 * (x - mean) * by_variance) / count.
    slope, shift = (
        cast_like(op, op("to_double", each) / count, scale) for each in (2 * by_variance, by_mean)
    )
    ones = op("ones_as", mean)
    by_x += op("batchnorm", x, mean, ones, slope, shift, epsilon=0, axis=options["axis"])
    return by_x, by_scale, by_offset, *(momentum * each for each in grad_running)


@weight_inputs("scale", "offset")
@declare(i_args=["*axes"], t_args=["epsilon"])
def layer_norm(
    x: Float,
    scale: Float | None = None,
    offset: Float | None = None,
    *,
    axes: tuple[int, ...] = (-1,),
    epsilon: float = 1e-5,
) -> Spec:
    """(x - mean) / sqrt(variance + epsilon) * scale + offset, by the statistics over `axes`.

    `scale` and `offset` broadcast to the shape of `x`.
    """
    if x.shape is not None:
        distinct_axes("axes", list(axes), len(x.shape))
    for name, each in (("scale", scale), ("offset", offset)):
        if each is not None and not compatible(shapes.broadcast(x.shape, each.shape), x.shape):
            raise InvalidValueError(f"{name}, {each}, does not broadcast to x, {x}")
    return Spec(x.shape, x.dtype)


@layer_norm.body
@widened
def _layer_norm(
    x: Array,
    scale: Array | None,
    offset: Array | None,
    *,
    axes: tuple[int, ...],
    epsilon: float,
    xp: Any,
) -> Any:
    def mean(values: Array) -> Any:
        total = values.sum(axes, "float64", keepdims=True)
        return (total / math.prod(x.shape[axis] for axis in axes)).astype(x.dtype)

    centred = x - mean(x)
    y = centred / xp.sqrt(mean(centred * centred) + epsilon)
    y = y if scale is None else y * scale
    return y if offset is None else y + offset


@layer_norm.gradient
def _layer_norm_rule(
    op: Emit, grad: Tensor, x: Tensor, scale: Any, offset: Any, *, axes: Any, epsilon: float
) -> Any:
    def mean(values: Tensor) -> Tensor:
        return op("reduce_mean", values, np.array(axes, np.int64), keep_dims=True)

    # 16-bit floats are cast to float32, because their squares easily overflow.
    wide, upstream = (op("cast", each, dtype=dtypes.working_dtype(x.dtype)) for each in (x, grad))
    centred = wide - mean(wide)
    inverse = op("rsqrt", mean(centred * centred) + epsilon)
    normalised = centred * inverse
    inner = upstream if scale is None else upstream * cast_like(op, scale, wide)
    by_x = inverse * (inner - mean(inner) - normalised * mean(inner * normalised))
    return cast_like(op, by_x, x), *(
        None if each is None else op("sum_as", cast_like(op, share, x), each)
        for each, share in ((scale, upstream * normalised), (offset, grad))
    )


layer_norm_bp = derive_bp(layer_norm)


@composite(i_args=["*axes"])
def standardize(op: Emit, x: FloatTensor, axes: IntValue) -> Tensor:
    """(x - mean) / standard deviation, by the statistics over `axes`.

    Where the deviation is 0, so are the result and its gradient.
    """

    def mean(values: Tensor) -> Tensor:
        return op("reduce_mean", values, axes, keep_dims=True)

    # A rounded mean would leave equal elements a little off 0, which the division would magnify.
    shifted = x - op("stop_gradient", op("reduce_max", x, axes, keep_dims=True))
    centred = shifted - mean(shifted)
    variance = mean(centred * centred)
    is_constant = variance == 0
    return centred * op(
        "select", is_constant, 0, op("rsqrt", op("select", is_constant, 1, variance))
    )


standardize_bp = derive_bp(standardize)


@declare(
    synonyms=["local_response_normalization"], t_args=["bias", "alpha", "beta"], i_args=["radius"]
)
def lrn(
    x: Float,
    *,
    radius: int = 5,
    size: int | None = None,
    bias: float = 1.0,
    alpha: float = 1.0,
    beta: float = 0.5,
    axis: int = -1,
) -> Spec:
    """x / (bias + alpha * s) ** beta, where s sums the squares within `radius` along `axis`.

    `size` sets the window's length in place of 2 * radius + 1. A window of even length has one more
    element after its centre than before.
    """
    if radius < 0:
        raise InvalidValueError(f"radius must not be negative, got {radius}")
    if size is not None and size < 1:
        raise InvalidValueError(f"size must be at least 1, got {size}")
    _channel_shape(x, axis)
    return Spec(x.shape, x.dtype)


def _window_sums(
    x: Array, xp: Any, *, radius: int, size: int | None, axis: int, mirrored: bool = False
) -> Any:
    """Returns the sum of the `lrn` window around each element of `x`.

    `mirrored` swaps how far the window reaches before and after an element, as the gradient needs.
    """
    (slide,) = Window((size or 2 * radius + 1,), (1,), (1,), "same", (0,)).slides([x.shape[axis]])
    if mirrored:
        slide = slide._replace(before=slide.after, after=slide.before)
    return reduce_windows(xp, x, axis % x.ndim, slide, "sum", 0)


@lrn.body
@widened
def _lrn(x: Array, *, bias: float, alpha: float, beta: float, xp: Any, **window: Any) -> Any:
    return x * (bias + alpha * _window_sums(xp.square(x), xp, **window)) ** -beta


lrn_bp = declare_backward(lrn, "The gradient of `lrn`.")


@lrn_bp.body
@widened
def _lrn_bp(
    x: Array, grad: Array, *, bias: float, alpha: float, beta: float, xp: Any, **window: Any
) -> Any:
    base = bias + alpha * _window_sums(xp.square(x), xp, **window)
    direct = grad * base**-beta
    through_sums = _window_sums(direct * x / base, xp, mirrored=True, **window)
    return direct - 2 * alpha * beta * x * through_sums
