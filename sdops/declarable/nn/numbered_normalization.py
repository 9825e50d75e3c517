"""The numbered forms of the normalisations and of `biasadd`."""

from collections.abc import Callable
from typing import Any

from sdops.core import shapes
from sdops.core.errors import InvalidTypeError, InvalidValueError
from sdops.core.spec import compatible
from sdops.declarable._gradients import Emit, Tensor, cast_like, flat, shaped_like, size_along
from sdops.declarable._operands import distinct_axes
from sdops.declarable.math.arithmetic import biasadd
from sdops.declarable.nn import normalization
from sdops.registry.catalog import numbered_form
from sdops.registry.outputs import unpack

_BATCHNORM_NUMBERS = ["has_scale", "has_offset", "*channel_axes"]


def _known_rank(x: Tensor) -> int:
    if x.shape is None:
        raise InvalidValueError("the rank of x must be known in this numbered call")
    return len(x.shape)


def _scale_and_offset(given: list[Tensor], has_scale: int, has_offset: int) -> list[Tensor]:
    """Returns the scale and the offset, or None. The flags say which of them `given` holds."""
    present = [each for each in given if each is not None]
    if len(present) < bool(has_scale) + bool(has_offset):
        raise InvalidTypeError("an input is missing for the scale or offset that i_args ask for")
    return [present.pop(0) if flag else None for flag in (has_scale, has_offset)]


def _as_rows(
    op: Emit, x: Tensor, axes: tuple[int, ...], parameters: list[Tensor]
) -> tuple[Callable[[Tensor], Tensor], Callable[[Tensor], Tensor], list[Tensor]]:
    """Lets several `axes` of `x` serve as its channels.

    Returns a function that makes a matrix [rows, channels] of an array shaped like `x`, the inverse
    of that function, and the parameters as vectors.
    """
    rank = _known_rank(x)
    channels = sorted(distinct_axes("the axes", list(axes or (-1,)), rank))
    order = [*(axis for axis in range(rank) if axis not in channels), *channels]
    if len(channels) > 1:
        expected = tuple(x.shape[axis] if axis in channels else 1 for axis in range(rank))
        for each in parameters:
            if each is not None:
                shapes.merge("the shapes of the channels and of a parameter", expected, each.shape)
        parameters = [None if each is None else flat(op, each) for each in parameters]
    sizes = op("gather", op("shape_of", x), order)
    parts = sizes[: -len(channels)], sizes[-len(channels) :]
    matrix = op("stack", *(op("reduce_prod", part) for part in parts))
    inverse = list(map(order.index, range(rank)))
    return (
        lambda y: op("reshape", op("transpose", y, order), matrix),
        lambda y: op("transpose", op("reshape", y, sizes), inverse),
        parameters,
    )


@numbered_form(normalization.batchnorm, i_args=_BATCHNORM_NUMBERS, t_args=["epsilon"])
def _batchnorm(
    op: Emit,
    x: Tensor,
    mean: Tensor,
    variance: Tensor,
    scale: Tensor = None,
    offset: Tensor = None,
    *,
    has_scale: int | None = None,
    has_offset: int = 0,
    channel_axes: tuple[int, ...] = (),
) -> Tensor:
    """The flags say which inputs follow `variance`. With several `channel_axes`, the parameters
    have the rank of `x`, and size 1 along its other axes.
    """
    optional = [scale, offset]
    if has_scale is not None:
        optional = _scale_and_offset(optional, has_scale, has_offset)
    if len(channel_axes) < 2:
        axis = {"axis": channel_axes[0]} if channel_axes else {}
        return op("batchnorm", x, mean, variance, *optional, **axis)
    to_rows, from_rows, vectors = _as_rows(op, x, channel_axes, [mean, variance, *optional])
    return from_rows(op("batchnorm", to_rows(x), *vectors))


@numbered_form(normalization.batchnorm_bp, i_args=_BATCHNORM_NUMBERS, t_args=["epsilon"])
def _batchnorm_bp(
    op: Emit,
    x: Tensor,
    mean: Tensor,
    variance: Tensor,
    scale: Tensor = None,
    offset: Tensor = None,
    grad: Tensor = None,
    *,
    has_scale: int,
    has_offset: int,
    channel_axes: tuple[int, ...] = (),
) -> list[Tensor]:
    """The gradient in training, where `mean` and `variance` are the batch's own: their gradients
    are passed on to `x`, and their outputs are zeros. `grad` is the last input.
    """
    present = [each for each in (scale, offset, grad) if each is not None]
    if not present:
        raise InvalidTypeError("missing input 'grad'")
    grad = present.pop()
    shapes.merge("the shapes of x and grad", x.shape, grad.shape)
    parameters = [mean, variance, *_scale_and_offset(present, has_scale, has_offset)]
    to_rows, from_rows, vectors = _as_rows(op, x, channel_axes, parameters)
    rows = to_rows(x)
    by_x, *by_vectors = op("batchnorm_bp", rows, *vectors[:2], to_rows(grad), *vectors[2:])
    # The count may be too large for a 16-bit float.
    count = op("to_double", size_along(op, rows, 0))
    by_mean, by_variance = (cast_like(op, op("to_double", y) / count, x) for y in by_vectors[:2])
    by_x += by_mean + 2 * by_variance * (rows - op("reduce_mean", rows, [0]))
    zeros = [op("zeros_as", each) for each in (mean, variance)]
    return [from_rows(by_x), *zeros, *(shaped_like(op, each, mean) for each in by_vectors[2:])]


@numbered_form(
    normalization.fused_batch_norm, i_args=["channels_first", "training"], t_args=["epsilon"]
)
def _fused_batch_norm(
    op: Emit,
    x: Tensor,
    scale: Tensor,
    offset: Tensor,
    running_mean: Tensor = None,
    running_variance: Tensor = None,
    *,
    channels_first: int | None = None,
    training: int = 1,
    epsilon: float | None = None,
) -> Any:
    """With `i_args`, the outputs are the result and the batch's mean and unbiased variance. Unless
    it is `training`, the running statistics normalise `x`, and the last two outputs are zeros.
    `epsilon` is then 0.001 by default, and at least 1.001e-5.
    """
    inputs = x, scale, offset, running_mean, running_variance
    if channels_first is None:
        return op("fused_batch_norm", *inputs, **({} if epsilon is None else {"epsilon": epsilon}))
    epsilon = 0.001 if epsilon is None else max(epsilon, 1.001e-5)
    options = {"epsilon": epsilon, "axis": 1 if channels_first else -1}
    if training:
        return op("fused_batch_norm", *inputs, **options)[:3]
    if running_mean is None or running_variance is None:
        raise InvalidTypeError("running_mean and running_variance are needed unless it is training")
    y = op("batchnorm", x, running_mean, running_variance, scale, offset, **options)
    return y, op("zeros_as", scale), op("zeros_as", scale)


def _is_per_channel(x: Tensor, scale: Tensor, offset: Tensor, channels_first: bool | None) -> bool:
    """True if a call of `layer_norm` can be libnd4j's, whose parameters are vectors."""
    if scale is None or any(
        y is not None and y.spec.rank not in (1, None) for y in (scale, offset)
    ):
        return False
    if channels_first is not None:
        return True
    if _known_rank(x) < 2:
        return False
    # A sequence of unknown length is not taken for the channels if the last axis is known to fit.
    fits_last = x.shape[-1] is not None and scale.shape == x.shape[-1:]
    return (
        not fits_last
        if x.shape[1] is None and x.shape[2:]
        else compatible(scale.shape, x.shape[1:2])
    )


def _along_channels(op: Emit, x: Tensor, channels_first: bool | None, *vectors: Tensor) -> Any:
    """Returns the vectors, or None, reshaped to broadcast along the channel axis of `x`."""
    if channels_first is False and x.shape is None:
        return vectors
    rank = _known_rank(x)
    axis = shapes.normalize_axis(-1 if channels_first is False else 1, rank)
    for each in vectors:
        if each is not None:
            what = "the shapes of the channels and of scale or offset"
            shapes.merge(what, (x.shape[axis],), each.shape)
    index = (slice(None), *[None] * (rank - 1 - axis))
    return [None if each is None else each[index] for each in vectors]


_LAYER_NUMBERS = {"i_args": ["*axes"], "t_args": ["epsilon"], "b_args": ["channels_first"]}


@numbered_form(normalization.layer_norm, **_LAYER_NUMBERS)
def _layer_norm(
    op: Emit,
    x: Tensor,
    scale: Tensor = None,
    offset: Tensor = None,
    *,
    axes: tuple[int, ...] | None = None,
    epsilon: float | None = None,
    channels_first: bool | None = None,
) -> Tensor:
    """With `axes`, a vector `scale` and its `offset` lie along axis 1, or along the last if
    `channels_first` is false. Unless `epsilon` is given, they then apply to `standardize` of `x`.
    """
    if axes is not None and _is_per_channel(x, scale, offset, channels_first):
        scale, offset = _along_channels(op, x, channels_first, scale, offset)
        if epsilon is None:
            y = op("standardize", x, list(axes)) * scale
            return y if offset is None else y + offset
    named = {"axes": axes, "epsilon": epsilon}
    return op("layer_norm", x, scale, offset, **{k: v for k, v in named.items() if v is not None})


@numbered_form(normalization.layer_norm_bp, **_LAYER_NUMBERS)
def _layer_norm_bp(
    op: Emit,
    x: Tensor,
    scale: Tensor,
    offset: Tensor = None,
    grad: Tensor = None,
    *,
    axes: tuple[int, ...],
    epsilon: float | None = None,
    channels_first: bool = True,
) -> list[Tensor]:
    """The numbers are those of `layer_norm`. `grad` is the last input, with an offset or not."""
    if grad is None:
        offset, grad = None, offset
    if grad is None:
        raise InvalidTypeError("missing input 'grad'")
    scale, offset = _along_channels(op, x, channels_first, scale, offset)
    if epsilon is not None:
        found = unpack(op("layer_norm_bp", x, grad, scale, offset, axes=axes, epsilon=epsilon))
    else:
        shapes.merge("the shapes of x and grad", x.shape, grad.shape)
        found = [
            op("standardize_bp", x, list(axes), grad * scale),
            op("sum_as", op("standardize", x, list(axes)) * grad, scale),
            *([] if offset is None else [op("sum_as", grad, offset)]),
        ]
    return [found[0], *(flat(op, each) for each in found[1:])]


@numbered_form(normalization.standardize_bp, i_args=["*numbered_axes"])
def _standardize_bp(
    op: Emit, x: Tensor, axes: Tensor = None, grad: Tensor = None, *, numbered_axes: Any = ()
) -> Tensor:
    """With two inputs, the second is `grad`, and the axes are the numbers."""
    if grad is None:
        axes, grad = None, axes
    return op("standardize_bp", x, list(numbered_axes) or None if axes is None else axes, grad)


@numbered_form(biasadd, b_args=["channels_first"])
def _biasadd(op: Emit, x: Tensor, bias: Tensor) -> Tensor:
    """`x` may be a vector."""
    return op("biasadd", x[None], bias)[0] if x.spec.rank == 1 else op("biasadd", x, bias)
