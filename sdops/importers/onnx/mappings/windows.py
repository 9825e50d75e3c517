"""Mappings for ONNX's convolution and pooling ops. Tensors are [batch, channels, spatial...]."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from sdops.core.errors import GraphError
from sdops.importers.onnx.formulas import (
    arange,
    cast,
    expand_dims,
    int_vector,
    look_up_option,
    product,
    rank_of,
    ravel,
    reshape,
    safe_root,
    shape_of,
    size_of,
    slice_axis,
    take,
    widen,
)
from sdops.importers.onnx.table import SourceNode, maps
from sdops.importers.onnx.values import Value

Ints = tuple[int, ...]

# The attributes that convolutions and pools share. Their mappings take them as `**window`.
WINDOW_ATTRIBUTES = ("auto_pad", "dilations", "kernel_shape", "pads", "strides")
_PADDINGS = {"NOTSET": "valid", "VALID": "valid", "SAME_UPPER": "same", "SAME_LOWER": "same_lower"}


def _interleave_pads(pads: Ints) -> Ints:
    """Returns ONNX's `pads` (all the starts, then all the ends) as start, end, start, end, ..."""
    if len(pads) % 2:
        raise GraphError(f"pads must have two entries for each axis, got {list(pads)}")
    half = len(pads) // 2
    return tuple(each for pair in zip(pads[:half], pads[half:], strict=True) for each in pair)


def window_arguments(
    auto_pad: str = "NOTSET",
    dilations: Ints = (),
    kernel_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> dict[str, Any]:
    """Returns the arguments of our convolution and pooling ops for ONNX's window attributes.

    `kernel_shape` is accepted and ignored: a convolution takes it from its weights, and a pool
    passes it separately.
    """
    is_explicit = auto_pad in ("NOTSET", "")
    return {
        "strides": strides or (1,),
        "dilations": dilations or (1,),
        "padding": "valid" if is_explicit else look_up_option("auto_pad", auto_pad, _PADDINGS),
        "pads": _interleave_pads(pads) if is_explicit and pads else (0,),
        "channels_first": True,
    }


def kernel_first(weights: Value) -> Value:
    """Returns `weights` transposed from ONNX's [a, b, kernel...] to our [kernel..., b, a]."""
    if weights.rank is not None and weights.rank >= 2:  # This saves folding seven ops.
        return weights.emit("transpose", weights, [*range(2, weights.rank), 1, 0])
    order = int_vector(weights.emit, arange(rank_of(weights) - 2) + 2, 1, 0)
    return weights.emit("transpose", weights, order)


@maps("Conv", shared=WINDOW_ATTRIBUTES)
def conv(
    node: SourceNode,
    x: Value,
    weights: Value,
    bias: Value | None = None,
    *,
    group: int,
    **window: Any,
) -> Value:
    return node.emit(
        "conv", x, kernel_first(weights), bias, groups=group, **window_arguments(**window)
    )


@maps("CausalConvWithState")
def _causal_conv(
    node: SourceNode,
    x: Value,
    weights: Value,
    bias: Value | None = None,
    past: Value | None = None,
    *,
    activation: str,
    dilation: int = 1,
) -> list[Value]:
    emit, wide, length = node.emit, widen(x.with_rank(3)), size_of(x, 2)
    is_swish = look_up_option(
        "activation", activation, {"none": False, "silu": True, "swish": True}
    )
    if past is None:
        history = int_vector(emit, shape_of(x, 0, 2), (size_of(weights, 2) - 1) * dilation)
        past = emit("fill", history, emit.constant(0, wide.dtype))
    whole = emit("concat", widen(past), wide, axis=2)
    if channels := weights.known_size(0) or x.known_size(1):
        # One more position keeps the input as long as the kernel, even if `x` turns out empty.
        padded = emit("pad", whole, [[0, 1]], None, [2])
        y = slice_axis(
            conv(node, padded, widen(weights), group=channels, dilations=(dilation,)), 2, 0, -1
        )
    else:  # `conv` needs its number of groups at import, and the channel count is unknown.
        taps = expand_dims(arange(length), 1) + arange(size_of(weights, 2)) * dilation
        kernels = emit("transpose", widen(weights), [0, 2, 1])
        y = emit("squeeze", emit("matmul", emit("gather", whole, taps, 2), kernels), [3])
    y = y if bias is None else y + expand_dims(widen(bias), 1)
    y = y * emit("sigmoid", y) if is_swish else y
    return [cast(y, x.dtype), cast(slice_axis(whole, 2, length), x.dtype)]


@maps("ConvTranspose", shared=WINDOW_ATTRIBUTES)
def _conv_transpose(
    node: SourceNode,
    x: Value,
    weights: Value,
    bias: Value | None = None,
    *,
    group: int,
    output_padding: Ints = (),
    output_shape: Ints = (),
    **window: Any,
) -> Value:
    emit, geometry, kernel = node.emit, window_arguments(**window), kernel_first(weights)
    arguments = {**geometry, "groups": group, "output_padding": output_padding or (0,)}
    if not output_shape and (geometry["padding"] == "valid" or not any(output_padding)):
        return emit("conv_transpose", x, kernel, bias, **arguments)
    # The pads follow from the wanted output size. Positions that no window reaches go at the end.
    whole = emit("conv_transpose", x, kernel, **arguments | {"padding": "valid", "pads": (0,)})
    if output_shape:
        wanted = slice_axis(emit.constant(output_shape), 0, 2 - rank_of(kernel))
    else:
        wanted = shape_of(x, 2) * emit.constant(geometry["strides"])
    excess = shape_of(whole, 2) - wanted
    before = (emit("maximum", excess, 0) + int(geometry["padding"] != "same")) // 2
    rows, axes = emit("stack", -before, before - excess, axis=1), arange(size_of(excess, 0)) + 2
    y = emit("pad", whole, rows, None, axes, allow_cropping=True)
    return y if bias is None else emit("biasadd", y, bias, channels_first=True)


def _pool(op: str, x: Value, window: dict[str, Any], count: int = 1, **more: Any) -> list[Value]:
    """Returns the first `count` outputs of our pooling op `op`, for ONNX's `window` attributes.

    `more` holds further arguments of the op. `ceil_mode` is turned off if `auto_pad` is set.
    """
    geometry = window_arguments(**window) | more
    if window.get("auto_pad", "NOTSET") not in ("NOTSET", ""):
        geometry["ceil_mode"] = False
    strides = geometry.pop("strides")
    return x.emit.with_outputs(count, op, x, window["kernel_shape"], strides, **geometry)


@maps("MaxPool", shared=WINDOW_ATTRIBUTES)
def max_pool(
    node: SourceNode, x: Value, *, ceil_mode: int = 0, storage_order: int = 0, **window: Any
) -> Sequence[Value]:
    if not node.uses_output(1):
        return _pool("max_pool", x, window, ceil_mode=bool(ceil_mode))
    y, positions = _pool(
        "max_pool_with_argmax", x, window, 2, ceil_mode=bool(ceil_mode), include_batch=True
    )
    if not storage_order:
        return y, positions
    # `storage_order` 1 numbers the positions within each channel in column-major order.
    sizes = shape_of(x, 2)
    within = positions % product(sizes)
    result, later, earlier = positions - within, product(sizes), node.emit.constant(1)
    for axis in range(len(window["kernel_shape"])):
        size = take(sizes, 0, axis)
        later = later // size
        result, earlier = result + within // later % size * earlier, earlier * size
    return y, result


def _mean_of_whole_windows(x: Value, window: dict[str, Any], ceil_mode: int) -> Value:
    """Returns an average pool that always divides by the full size of the kernel.

    Both the padding and, with `ceil_mode`, the overhang of the last windows count as zeros.
    """
    (mean,) = _pool("avg_pool", x, window, ceil_mode=bool(ceil_mode), count_padding=True)
    if not ceil_mode or window.get("auto_pad", "NOTSET") not in ("NOTSET", ""):
        return mean
    # One more stride of padding at each axis's end covers the overhang. The extra windows that it
    # may add are sliced off.
    rank = len(window["kernel_shape"])
    extra_pads = [0] * rank + list(window.get("strides") or [1] * rank)
    given_pads = window.get("pads") or [0] * len(extra_pads)
    if len(given_pads) != len(extra_pads):
        raise GraphError(
            f"pads must have two entries and strides one for each of the kernel's {rank} axes, "
            f"got pads {list(given_pads)} and strides {extra_pads[rank:]}"
        )
    pads = tuple(map(sum, zip(given_pads, extra_pads, strict=True)))
    (longer,) = _pool("avg_pool", x, window | {"pads": pads}, count_padding=True)
    return x.emit("slice", longer, [0] * (rank + 2), shape_of(mean))


@maps("AveragePool", shared=WINDOW_ATTRIBUTES)
def average_pool(
    node: SourceNode, x: Value, *, count_include_pad: int, ceil_mode: int = 0, **window: Any
) -> Value:
    counts_padding = bool(count_include_pad)
    # With `ceil_mode`, the last windows may overhang the padding. ONNX's test cases count the
    # overhang of dilated windows. For other windows, PyTorch's exports expect it not to count.
    if counts_padding and max(window.get("dilations", ()), default=1) > 1:
        return _mean_of_whole_windows(x, window, ceil_mode)
    return _pool("avg_pool", x, window, ceil_mode=bool(ceil_mode), count_padding=counts_padding)[0]


@maps("LpPool", shared=WINDOW_ATTRIBUTES)
def _lp_pool(node: SourceNode, x: Value, *, p: int, ceil_mode: int = 0, **window: Any) -> Value:
    mean = _mean_of_whole_windows(node.emit("abs", widen(x)) ** p, window, ceil_mode)
    return cast(safe_root(mean * math.prod(window["kernel_shape"]), _require_positive(p)), x.dtype)


def _require_positive(p: int) -> int:
    """Returns the attribute `p` of an Lp pool, or raises GraphError if it is not positive."""
    if p < 1:
        raise GraphError(f"p must be positive, got {p}")
    return p


def global_pool(op: str, node: SourceNode, x: Value) -> Value:
    """Returns `x` reduced by `op` over all its spatial axes, which are kept with size 1."""
    return node.emit(op, x, arange(rank_of(x) - 2) + 2, keep_dims=True)


maps("GlobalAveragePool")(partial(global_pool, "reduce_mean"))
maps("GlobalMaxPool")(partial(global_pool, "reduce_max"))


@maps("GlobalLpPool")
def _global_lp_pool(node: SourceNode, x: Value, *, p: int) -> Value:
    if p == 2:
        return global_pool("reduce_norm2", node, x)
    total = global_pool("reduce_sum", node, node.emit("abs", widen(x)) ** p)
    return cast(safe_root(total, _require_positive(p)), x.dtype)


@maps("MaxUnpool")
def _max_unpool(
    node: SourceNode,
    x: Value,
    positions: Value,
    shape: Value | None = None,
    *,
    kernel_shape: Ints,
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    emit, rank = node.emit, len(kernel_shape)
    if shape is None:
        cropped = emit("reduce_sum", reshape(emit.constant(pads or [0] * 2 * rank), 2, rank), 0)
        reach = (shape_of(x, 2) - 1) * emit.constant(strides or [1]) + emit.constant(kernel_shape)
        shape = int_vector(emit, shape_of(x, 0, 2), reach - cropped)
    zeros = emit("fill", ravel(product(shape)), emit.constant(0, x.dtype))
    return reshape(emit("scatter_upd", zeros, ravel(positions), ravel(x)), shape)
