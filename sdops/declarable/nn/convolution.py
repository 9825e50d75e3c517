"""Convolution in any number of axes, and its gradients for the input and for the weights.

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
from sdops.declarable._blocks import blocks
from sdops.declarable._elementwise import widen, widened
from sdops.declarable._gradients import Emit, Tensor, channel_sums, shaped_like
from sdops.declarable.nn._windows import (
    from_channels_last,
    interior_index,
    join_shape,
    padded_zeros,
    split_shape,
    to_channels_last,
    window_view,
    with_window_doc,
    zero_padded,
)
from sdops.registry.annotations import IntValue, Real
from sdops.registry.backward import derive_bp
from sdops.registry.catalog import declare, traits, weight_inputs
from sdops.registry.traits import Trait

# The most window elements that the CPU copies into a matrix at a time, to bound scratch memory.
_IM2COL_ELEMENTS = 2**20
# How many outputs a depthwise convolution computes at a time on the CPU, to stay in its cache.
_DEPTHWISE_BLOCK = 2**15


def _same_rank_shapes(**named: Sizes | None) -> list[Sizes] | None:
    """Checks that the shapes share a rank of 3 or more, and returns them in order.

    A shape of unknown rank is given that rank. The result is None if no shape's rank is known.
    """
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


def _infer_groups(channels: Size, weights: Sizes, groups: int | None) -> Size:
    """Returns the number of groups, after checking it against the channels and the weights.

    If `groups` is None, it is the ratio of `channels` to the channels that each filter reads.
    """
    group_channels, filters = weights[-2:]
    if groups is not None and groups < 1:
        raise InvalidValueError(f"groups must be at least 1, got {groups}")
    if channels is not None and group_channels is not None:
        found = groups or max(channels // max(group_channels, 1), 1)
        if found * group_channels != channels:
            raise InvalidValueError(
                f"weights {format_shape(weights)} take {group_channels} channels a group, which "
                f"does not fit {channels} channels" + (f" in {groups} groups" if groups else "")
            )
        groups = found
    if groups is not None and filters is not None and filters % groups:
        raise InvalidValueError(
            f"the {filters} filters of weights {format_shape(weights)} do not divide into "
            f"{groups} groups"
        )
    return groups


def _merge_bias(channels: Size, bias: Spec | None) -> Size:
    """Checks that `bias` has an entry for each channel, and returns the number of channels."""
    if bias is None:
        return channels
    length = shapes.with_rank("bias", bias, 1)
    if not compatible(length, (channels,)):
        raise InvalidValueError(f"bias must have {channels} entries, got {length[0]}")
    return length[0] if channels is None else channels


def merge_sizes(what: str, first: Size, second: Size) -> Size:
    """Checks that two sizes agree, and returns whichever is known. `what` names them in errors."""
    shapes.merge(what, (first,), (second,))
    return second if first is None else first


def _product(first: Size, second: Size) -> Size:
    """Returns the product of two sizes, either of which may be unknown."""
    return shapes.element_count((first, second))


@weight_inputs("weights", "bias")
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
    known = _same_rank_shapes(x=x.shape, weights=weights.shape)
    if known is None:
        return Spec(None, x.dtype)
    batch, spatial, channels = split_shape(known[0], channels_first)
    _infer_groups(channels, known[1], groups)
    counts = Window(known[1][:-2], strides, dilations, padding, pads).counts(spatial)
    return Spec(join_shape(batch, counts, _merge_bias(known[1][-1], bias), channels_first), x.dtype)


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
            _correlate_depthwise(xp, windows, weights[..., 0, :], y)
        else:
            _correlate_groups(xp, windows, _split_groups(weights, groups), y)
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


def _split_groups(matrix: Array, groups: int) -> Any:
    """Reshapes [..., groups * n] to [groups, rows, n], with the leading axes flattened to rows."""
    return matrix.reshape(-1, groups, matrix.shape[-1] // groups).swapaxes(0, 1)


def _im2col(windows: Array, groups: int) -> Any:
    """Returns a `window_view` as matrices [groups, windows, taps * channels of the group]."""
    rows = math.prod(windows.shape[: windows.ndim // 2])
    split = windows.reshape(*windows.shape[:-1], groups, -1)
    last = split.ndim - 1
    return split.transpose(last - 1, *range(last - 1), last).reshape(groups, rows, -1)


def _im2col_blocks(xp: Any, windows: Array) -> Any:
    """Returns indices that cut `windows` into blocks small enough to copy into a matrix."""
    outer = windows.ndim // 2
    if windows.flags.c_contiguous:  # As with a 1x1 kernel, where `_im2col` copies nothing.
        return [(slice(None),)]
    return blocks(xp, windows.shape[:outer], math.prod(windows.shape[outer:]), _IM2COL_ELEMENTS)


def _correlate_groups(xp: Any, windows: Array, matrices: Array, y: Array) -> None:
    """Fills `y` with the product of each group's windows and that group's weight matrix."""
    groups = len(matrices)
    matrices = xp.ascontiguousarray(matrices)
    for block in _im2col_blocks(xp, windows):
        unrolled = _im2col(windows[block], groups)
        if groups == 1:
            xp.matmul(unrolled[0], matrices[0], out=_split_groups(y[block], 1)[0])
        else:
            y[block] = xp.matmul(unrolled, matrices).swapaxes(0, 1).reshape(y[block].shape)


def _correlate_depthwise(xp: Any, windows: Array, weights: Array, y: Array) -> None:
    """Fills `y` with a convolution that has one filter for each channel.

    It uses `einsum`, since each channel is too little work for a matrix product.
    """
    rank = weights.ndim - 1
    outer, taps, channel = range(rank + 1), range(rank + 1, 2 * rank + 1), 2 * rank + 1
    tiled = None
    for block in blocks(xp, y.shape[:-1], y.shape[-1], _DEPTHWISE_BLOCK):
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


@weight_inputs("weights", "bias")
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

    Input channel c gives `multiplier` output channels, starting at c * multiplier.
    """
    known = _same_rank_shapes(x=x.shape, weights=weights.shape)
    if known is None:
        return Spec(None, x.dtype)
    batch, spatial, channels = split_shape(known[0], channels_first)
    channels = merge_sizes("the channels of x and weights", channels, known[1][-2])
    counts = Window(known[1][:-2], strides, dilations, padding, pads).counts(spatial)
    filters = _merge_bias(_product(channels, known[1][-1]), bias)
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


@weight_inputs("weights", "bias")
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
    """The adjoint of `conv`: the gradient of a conv's input, if `x` is the gradient of its output.

    `weights` [kernel..., output channels / groups, channels of x], the strides, the dilations and
    the padding are that conv's. `shape` is the output's whole shape, or only its spatial sizes.
    Without `shape`, the spatial sizes are size * stride for "same" padding, and otherwise the least
    that fit, plus `output_padding`. `groups` is by default what a whole `shape` implies, or else 1.
    """
    known = _same_rank_shapes(x=x.shape, weights=weights.shape)
    if known is None:
        return Spec(None, x.dtype)
    rank = len(known[0]) - 2
    batch, counts, filters = split_shape(known[0], channels_first)
    merge_sizes("the channels of x and the last size of weights", filters, known[1][-1])
    window = Window(known[1][:-2], strides, dilations, padding, pads)
    extra = per_axis("output_padding", output_padding, rank, least=0)
    if any(extra) and (shape is not None or padding != "valid"):
        raise InvalidValueError(
            f"output_padding needs padding 'valid' and no shape, got {list(output_padding)}"
        )
    channels = _product(known[1][-2], groups or 1)
    if shape is None:
        spatial = window.transposed_sizes(counts, extra)
    else:
        given = shapes.shape_value("shape", shape)
        if given is None:
            spatial, channels = (None,) * rank, channels if groups else None
        elif len(given) == rank:
            spatial = given
        elif len(given) == rank + 2:
            other_batch, spatial, channels = split_shape(given, channels_first)
            batch = merge_sizes("the batches of x and shape", batch, other_batch)
        else:
            raise InvalidValueError(
                f"shape must have {rank} or {rank + 2} entries, got {format_shape(given)}"
            )
        require_window_counts("x", counts, window, spatial)
    _infer_groups(channels, known[1], groups)
    return Spec(join_shape(batch, spatial, _merge_bias(channels, bias), channels_first), x.dtype)


def require_window_counts(name: str, counts: Sizes, window: Window, spatial: Sizes) -> None:
    """Raises unless the spatial sizes `counts` are the numbers of windows that fit `spatial`."""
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
        # x has fewer elements than there are windows if `output_padding` is a stride or more.
        slide._replace(windows=count)
        for slide, count in zip(
            Window(weights.shape[:-2], **geometry).slides(spatial), x.shape[1:-1], strict=True
        )
    ]
    padded = padded_zeros(xp, batch, slides, channels, x.dtype)
    if x.size and weights.size:
        _add_to_windows(xp, x, weights, window_view(xp, padded, slides))
    y = padded[interior_index(slides)]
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
    if any(output_padding):  # The extra output may hold windows that match no element of x.
        sizes = op("shape_of", x)
        origin, extra = op("zeros_as", sizes), op("shape_of", by_x) - sizes
        x = op("pad", x, op("stack", origin, extra, axis=1))
        by_x = op("slice", by_x, origin, sizes)
    by_weights = op("conv_weights_grad", grad, x, op("shape_of", weights), **window)
    return by_x, by_weights, _bias_gradient(op, grad, window["channels_first"])


def _add_to_windows(xp: Any, x: Array, weights: Array, windows: Array) -> None:
    """Adds each element of `x`, times the weights, into its window of the output (col2im).

    Windows may overlap, so it adds one tap at a time, which writes no element twice.
    """
    *kernel, per_group, _ = weights.shape
    groups = windows.shape[-1] // per_group
    depthwise = groups == windows.shape[-1] == x.shape[-1]
    matrices = _split_groups(weights, groups).swapaxes(1, 2)
    for block in blocks(xp, x.shape[:-1], math.prod(windows.shape[x.ndim - 1 :]), _IM2COL_ELEMENTS):
        part, target = x[block], windows[block]
        if not depthwise:
            products = xp.matmul(_split_groups(part, groups), matrices)
            products = xp.moveaxis(
                products.reshape(groups, *part.shape[:-1], *kernel, per_group), 0, -2
            )
            products = products.reshape(target.shape)
        for tap in itertools.product(*map(range, kernel)):
            at: Any = (..., *tap, slice(None))
            tap_view = target[at]
            tap_view += part * weights[tap][0] if depthwise else products[at]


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
    """The gradient of a `conv`'s weights, from its input `x` and its output's gradient `grad`.

    `shape` is the shape of the weights.
    """
    known = _same_rank_shapes(x=x.shape, grad=grad.shape, shape=shapes.shape_value("shape", shape))
    if known is None:
        return Spec(None, x.dtype)
    batch, spatial, channels = split_shape(known[0], channels_first)
    other_batch, counts, filters = split_shape(known[1], channels_first)
    weights = known[2]
    merge_sizes("the batches of x and grad", batch, other_batch)
    filters = merge_sizes("the channels of grad and the last of shape", filters, weights[-1])
    _infer_groups(channels, weights, None)
    window = Window(weights[:-2], strides, dilations, padding, pads)
    require_window_counts("grad", counts, window, spatial)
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
    matrices = _split_groups(total, groups)
    for block in _im2col_blocks(xp, windows):
        if groups == x.shape[-1] == sizes[-1]:
            axes = list(range(windows.ndim))
            outer, inner = axes[: x.ndim - 1], axes[x.ndim - 1 :]
            summed = xp.einsum(windows[block], axes, grad[block], [*outer, axes[-1]], inner)
            total += summed[..., None, :]
        else:
            unrolled = _im2col(windows[block], groups).swapaxes(1, 2)
            matrices += xp.matmul(unrolled, _split_groups(grad[block], groups))
    return total


conv_bp = derive_bp(conv, synonyms=["conv1d_bp", "conv2d_bp", "conv3dnew_bp"])
depthwise_conv_bp = derive_bp(depthwise_conv, synonyms=["depthwise_conv2d_bp"])
conv_transpose_bp = derive_bp(conv_transpose, synonyms=["deconv2d_bp", "deconv3d_bp"])
