"""Convolution in any number of axes, and its two adjoints.

Arrays are [batch, spatial..., channels] or, with `channels_first`, [batch, channels, spatial...].
"""

import itertools
import math
from typing import Any

from sdops.core import shapes
from sdops.core.arrays import Array
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Size, Spec, compatible, format_shape
from sdops.core.windows import Padding, Sizes, Window, per_axis
from sdops.declarable._elementwise import widen, widened
from sdops.declarable._gradients import Emit, Tensor, channel_sums, shaped_like
from sdops.declarable.nn._windows import (
    blocks,
    from_channels_last,
    interior,
    join_shape,
    padded_zeros,
    split_shape,
    to_channels_last,
    window_view,
    with_window_doc,
    zero_padded,
)
from sdops.registry.annotations import IntValue, Real
from sdops.registry.catalog import declare, traits
from sdops.registry.traits import Trait

# The most elements unrolled into a matrix at a time.
_SCRATCH = 2**20
# The outputs that a depthwise sum works on at a time, so that they stay in cache from tap to tap.
_DEPTHWISE_BLOCK = 2**15


def _one_rank(**named: Sizes | None) -> list[Sizes] | None:
    """Shapes that must have one rank, if any of them shows it."""
    known = {name: shape for name, shape in named.items() if shape is not None}
    if not known:
        return None
    ranks = {len(shape) for shape in known.values()}
    if len(ranks) > 1 or min(ranks) < 3:
        got = " and ".join(f"{name} {format_shape(shape)}" for name, shape in known.items())
        raise InvalidValueError(
            f"{' and '.join(named)} must have one rank, of 3 or more, got {got}"
        )
    return [known.get(name, (None,) * min(ranks)) for name in named]


def _groups(channels: Size, weights: Sizes, groups: int | None) -> Size:
    """The number of groups, which the ratio of channels gives if the caller does not."""
    each, filters = weights[-2:]
    if groups is not None and groups < 1:
        raise InvalidValueError(f"groups must be at least 1, got {groups}")
    if channels is not None and each is not None:
        found = groups or max(channels // max(each, 1), 1)
        if found * each != channels:
            raise InvalidValueError(
                f"weights {format_shape(weights)} take {each} channels a group, which does not "
                f"fit {channels} channels" + (f" in {groups} groups" if groups else "")
            )
        groups = found
    if groups is not None and filters is not None and filters % groups:
        raise InvalidValueError(
            f"the {filters} filters of weights {format_shape(weights)} do not divide into "
            f"{groups} groups"
        )
    return groups


def _with_bias(channels: Size, bias: Spec | None) -> Size:
    if bias is None:
        return channels
    length = shapes.with_rank("bias", bias, 1)
    if not compatible(length, (channels,)):
        raise InvalidValueError(f"bias must have {channels} entries, got {length[0]}")
    return length[0] if channels is None else channels


def same_size(what: str, first: Size, second: Size) -> Size:
    shapes.merge(what, (first,), (second,))
    return second if first is None else first


def _product(first: Size, second: Size) -> Size:
    return shapes.element_count((first, second))


@declare(synonyms=["conv1d", "conv2d", "conv3dnew", "pointwise_conv2d"])
@with_window_doc
def conv(
    x: Real,
    weights: Real,
    bias: Real | None = None,
    *,
    strides: tuple[int, ...] = (1,),
    dilations: tuple[int, ...] = (1,),
    padding: Padding = "valid",
    pads: tuple[int, ...] = (0,),
    groups: int | None = None,
    channels_first: bool = False,
) -> Spec:
    """The cross-correlation of `x` with `weights` [kernel..., channels / groups, filters].

    `x` is [batch, spatial..., channels] or, with `channels_first`, [batch, channels, spatial...].
    Each group of filters sees its own group of channels; by default the shapes give `groups`.
    """
    known = _one_rank(x=x.shape, weights=weights.shape)
    if known is None:
        return Spec(None, x.dtype)
    batch, spatial, channels = split_shape(known[0], channels_first)
    _groups(channels, known[1], groups)
    counts = Window(known[1][:-2], strides, dilations, padding, pads).counts(spatial)
    return Spec(join_shape(batch, counts, _with_bias(known[1][-1], bias), channels_first), x.dtype)


@conv.body
@widened
def _conv(
    x: Array,
    weights: Array,
    bias: Array | None,
    *,
    channels_first: bool,
    xp: Any,
    groups: int | None = None,
    **geometry: Any,
) -> Any:
    x = to_channels_last(xp, x, channels_first)
    slides = Window(weights.shape[:-2], **geometry).slides(x.shape[1:-1])
    y = xp.empty((len(x), *(each.windows for each in slides), weights.shape[-1]), x.dtype)
    if y.size and weights.size:
        windows = window_view(xp, zero_padded(xp, x, slides), slides)
        groups = x.shape[-1] // weights.shape[-2]
        if groups == x.shape[-1] == weights.shape[-1]:
            _correlate_channels(xp, windows, weights[..., 0, :], y)
        else:
            _correlate_groups(xp, windows, _by_group(weights, groups), y)
    else:
        y.fill(0)
    if bias is not None:
        y += bias
    return from_channels_last(xp, y, channels_first)


def _bias_gradient(op: Emit, grad: Tensor, channels_first: bool) -> Tensor:
    return channel_sums(op, grad, 1 if channels_first else -1)


@conv.gradient
def _conv_rule(
    op: Emit, grad: Tensor, x: Tensor, weights: Tensor, bias: Any, *, groups: Any, **window: Any
) -> Any:
    return (
        op("conv_transpose", grad, weights, shape=op("shape_of", x), groups=groups, **window),
        op("conv_weights_grad", x, grad, op("shape_of", weights), **window),
        _bias_gradient(op, grad, window["channels_first"]),
    )


def _by_group(matrix: Array, groups: int) -> Any:
    """[..., groups * n] as [groups, rows, n]."""
    return matrix.reshape(-1, groups, matrix.shape[-1] // groups).swapaxes(0, 1)


def _unrolled(windows: Array, groups: int) -> Any:
    """Windows as matrices [groups, windows, taps * channels of the group]."""
    rows = math.prod(windows.shape[: windows.ndim // 2])
    split = windows.reshape(*windows.shape[:-1], groups, -1)
    last = split.ndim - 1
    return split.transpose(last - 1, *range(last - 1), last).reshape(groups, rows, -1)


def _row_blocks(windows: Array) -> Any:
    """Blocks of windows that can each be unrolled within the scratch."""
    outer = windows.ndim // 2
    if windows.flags.c_contiguous:  # As for a 1x1 kernel: unrolling copies nothing.
        return [(slice(None),)]
    return blocks(windows.shape[:outer], _SCRATCH // math.prod(windows.shape[outer:]))


def _correlate_groups(xp: Any, windows: Array, matrices: Array, y: Array) -> None:
    groups = len(matrices)
    matrices = xp.ascontiguousarray(matrices)
    for block in _row_blocks(windows):
        unrolled = _unrolled(windows[block], groups)
        if groups == 1:
            xp.matmul(unrolled[0], matrices[0], out=_by_group(y[block], 1)[0])
        else:
            y[block] = xp.matmul(unrolled, matrices).swapaxes(0, 1).reshape(y[block].shape)


def _correlate_channels(xp: Any, windows: Array, weights: Array, y: Array) -> None:
    """One filter for each channel, which is too little work for a matrix product."""
    rank = weights.ndim - 1
    outer, taps, channel = range(rank + 1), range(rank + 1, 2 * rank + 1), 2 * rank + 1
    tiled = None
    for block in blocks(y.shape[:-1], _DEPTHWISE_BLOCK // y.shape[-1]):
        part = windows[block]
        width = part.shape[rank]
        if tiled is None:
            # Repeated along a row, the weights let the innermost loop run the row's whole length.
            tiled = xp.repeat(weights[..., None, :], width, axis=-2)
        y[block] = xp.einsum(
            part,
            [*outer, *taps, channel],
            tiled[..., :width, :],
            [*taps, rank, channel],
            [*outer, channel],
        )


@declare(synonyms=["depthwise_conv2d"])
@with_window_doc
def depthwise_conv(
    x: Real,
    weights: Real,
    bias: Real | None = None,
    *,
    strides: tuple[int, ...] = (1,),
    dilations: tuple[int, ...] = (1,),
    padding: Padding = "valid",
    pads: tuple[int, ...] = (0,),
    channels_first: bool = False,
) -> Spec:
    """`conv` of each channel by itself, with `weights` [kernel..., channels, multiplier].

    Channel c gives the output channels from c * multiplier on.
    """
    known = _one_rank(x=x.shape, weights=weights.shape)
    if known is None:
        return Spec(None, x.dtype)
    batch, spatial, channels = split_shape(known[0], channels_first)
    channels = same_size("the channels of x and weights", channels, known[1][-2])
    counts = Window(known[1][:-2], strides, dilations, padding, pads).counts(spatial)
    filters = _with_bias(_product(channels, known[1][-1]), bias)
    return Spec(join_shape(batch, counts, filters, channels_first), x.dtype)


@depthwise_conv.body
def _depthwise_conv(
    x: Array, weights: Array, bias: Array | None, *, xp: Any, result: Spec, **arguments: Any
) -> Any:
    grouped = weights.reshape(*weights.shape[:-2], 1, math.prod(weights.shape[-2:]))
    return _conv(x, grouped, bias, xp=xp, result=result, **arguments)


@depthwise_conv.gradient
def _depthwise_rule(
    op: Emit, grad: Tensor, x: Tensor, weights: Tensor, bias: Any, **window: Any
) -> Any:
    kernel = op("strided_slice", op("shape_of", weights), [0], [-2])
    grouped = op("reshape", weights, op("concat", kernel, [1, -1]))
    by_x, by_grouped, by_bias = _conv_rule(op, grad, x, grouped, bias, groups=None, **window)
    return by_x, shaped_like(op, by_grouped, weights), by_bias


@traits(Trait.SHAPE_FROM_INPUT)
@declare(synonyms=["deconv2d", "deconv3d"])
@with_window_doc
def conv_transpose(
    x: Real,
    weights: Real,
    bias: Real | None = None,
    *,
    shape: IntValue | None = None,
    strides: tuple[int, ...] = (1,),
    dilations: tuple[int, ...] = (1,),
    padding: Padding = "valid",
    pads: tuple[int, ...] = (0,),
    output_padding: tuple[int, ...] = (0,),
    groups: int | None = None,
    channels_first: bool = False,
) -> Spec:
    """The adjoint of `conv`, and so the gradient of its input when `x` is that of its output.

    `weights` [kernel..., output channels / groups, channels of x] and the window are that conv's.
    `shape` is the output's, whole or only its spatial sizes. Without it, those are size * stride
    for "same" padding, and otherwise the least that fit, plus `output_padding`. `groups` is by
    default what a whole `shape` implies, or else 1.
    """
    known = _one_rank(x=x.shape, weights=weights.shape)
    if known is None:
        return Spec(None, x.dtype)
    rank = len(known[0]) - 2
    batch, counts, filters = split_shape(known[0], channels_first)
    same_size("the channels of x and the last size of weights", filters, known[1][-1])
    window = Window(known[1][:-2], strides, dilations, padding, pads)
    extra = per_axis("output_padding", output_padding, rank, least=0)
    if any(extra) and (shape is not None or padding != "valid"):
        raise InvalidValueError(
            f"output_padding needs padding 'valid' and no shape, got {list(output_padding)}"
        )
    channels = _product(known[1][-2], groups or 1)
    if shape is None:
        spatial = window.covered(counts, extra)
    else:
        given = shapes.shape_value("shape", shape)
        if given is None:
            spatial, channels = (None,) * rank, channels if groups else None
        elif len(given) == rank:
            spatial = given
        elif len(given) == rank + 2:
            members, spatial, channels = split_shape(given, channels_first)
            batch = same_size("the batches of x and shape", batch, members)
        else:
            raise InvalidValueError(
                f"shape must have {rank} or {rank + 2} entries, got {format_shape(given)}"
            )
        _require_counts("x", counts, window, spatial)
    _groups(channels, known[1], groups)
    return Spec(join_shape(batch, spatial, _with_bias(channels, bias), channels_first), x.dtype)


def _require_counts(name: str, counts: Sizes, window: Window, spatial: Sizes) -> None:
    expected = window.counts(spatial)
    if not compatible(counts, expected):
        raise InvalidValueError(
            f"spatial sizes {format_shape(spatial)} have {format_shape(expected)} windows, but "
            f"{name} has {format_shape(counts)}"
        )


@conv_transpose.body
def _conv_transpose(
    x: Array,
    weights: Array,
    bias: Array | None,
    *,
    shape: Array | None,
    output_padding: tuple[int, ...],
    groups: int | None,
    channels_first: bool,
    xp: Any,
    result: Any,
    **geometry: Any,
) -> Any:
    x, weights = widen(to_channels_last(xp, x, channels_first)), widen(weights)
    whole: Any = split_shape(result.shape, channels_first)
    batch, spatial, channels = whole
    slides = [
        slide._replace(windows=count)  # There are fewer if `output_padding` reaches a stride.
        for slide, count in zip(
            Window(weights.shape[:-2], **geometry).slides(spatial), x.shape[1:-1], strict=True
        )
    ]
    padded = padded_zeros(xp, batch, slides, channels, x.dtype)
    if x.size and weights.size:
        _spread(xp, x, weights, window_view(xp, padded, slides))
    y = padded[interior(slides)]
    y = xp.ascontiguousarray(y if bias is None else y + widen(bias), dtype=result.dtype)
    return from_channels_last(xp, y, channels_first)


@conv_transpose.gradient
def _conv_transpose_rule(
    op: Emit,
    grad: Tensor,
    x: Tensor,
    weights: Tensor,
    bias: Any,
    *,
    shape: Any,
    output_padding: tuple[int, ...],
    groups: int | None,
    **window: Any,
) -> Any:
    by_x = op("conv", grad, weights, groups=groups, **window)
    if any(output_padding):  # It may make room for windows that no element of x stands for.
        sizes = op("shape_of", x)
        origin, extra = op("zeros_as", sizes), op("shape_of", by_x) - sizes
        x = op("pad", x, op("stack", origin, extra, axis=1))
        by_x = op("slice", by_x, origin, sizes)
    by_weights = op("conv_weights_grad", grad, x, op("shape_of", weights), **window)
    return by_x, by_weights, _bias_gradient(op, grad, window["channels_first"])


def _spread(xp: Any, x: Array, weights: Array, windows: Array) -> None:
    """Add each element's share to its window. One tap of all the windows has no overlaps."""
    *kernel, each, _ = weights.shape
    groups = windows.shape[-1] // each
    depthwise = groups == windows.shape[-1] == x.shape[-1]
    matrices = _by_group(weights, groups).swapaxes(1, 2)
    for block in blocks(x.shape[:-1], _SCRATCH // math.prod(windows.shape[x.ndim - 1 :])):
        part, target = x[block], windows[block]
        if not depthwise:
            shares = xp.matmul(_by_group(part, groups), matrices)
            shares = xp.moveaxis(shares.reshape(groups, *part.shape[:-1], *kernel, each), 0, -2)
            shares = shares.reshape(target.shape)
        for tap in itertools.product(*map(range, kernel)):
            at: Any = (..., *tap, slice(None))
            reached = target[at]
            reached += part * weights[tap][0] if depthwise else shares[at]


@declare
@with_window_doc
def conv_weights_grad(
    x: Real,
    grad: Real,
    shape: IntValue,
    *,
    strides: tuple[int, ...] = (1,),
    dilations: tuple[int, ...] = (1,),
    padding: Padding = "valid",
    pads: tuple[int, ...] = (0,),
    channels_first: bool = False,
) -> Spec:
    """The gradient of the weights, of this `shape`, of a `conv` of `x` whose output's is `grad`."""
    known = _one_rank(x=x.shape, grad=grad.shape, shape=shapes.shape_value("shape", shape))
    if known is None:
        return Spec(None, x.dtype)
    batch, spatial, channels = split_shape(known[0], channels_first)
    members, counts, filters = split_shape(known[1], channels_first)
    weights = known[2]
    same_size("the batches of x and grad", batch, members)
    filters = same_size("the channels of grad and the last of shape", filters, weights[-1])
    _groups(channels, weights, None)
    window = Window(weights[:-2], strides, dilations, padding, pads)
    _require_counts("grad", counts, window, spatial)
    return Spec((*weights[:-1], filters), x.dtype)


@conv_weights_grad.body
@widened
def _conv_weights_grad(
    x: Array, grad: Array, shape: Array, *, channels_first: bool, xp: Any, **geometry: Any
) -> Any:
    sizes = shape.tolist()
    x, grad = (to_channels_last(xp, each, channels_first) for each in (x, grad))
    total = xp.zeros(sizes, x.dtype)
    if not (total.size and grad.size):
        return total
    slides = Window(sizes[:-2], **geometry).slides(x.shape[1:-1])
    windows = window_view(xp, zero_padded(xp, x, slides), slides)
    groups = x.shape[-1] // sizes[-2]
    matrices = _by_group(total, groups)
    for block in _row_blocks(windows):
        if groups == x.shape[-1] == sizes[-1]:
            axes = list(range(windows.ndim))
            outer, inner = axes[: x.ndim - 1], axes[x.ndim - 1 :]
            summed = xp.einsum(windows[block], axes, grad[block], [*outer, axes[-1]], inner)
            total += summed[..., None, :]
        else:
            unrolled = _unrolled(windows[block], groups).swapaxes(1, 2)
            matrices += xp.matmul(unrolled, _by_group(grad[block], groups))
    return total
