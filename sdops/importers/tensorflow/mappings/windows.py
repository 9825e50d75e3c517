"""Convolution, pooling and normalisation."""

from functools import partial
from typing import Any

import numpy as np

from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.core.errors import GraphError, UnsupportedError
from sdops.importers.tensorflow.mappings.rearranging import is_symmetric
from sdops.importers.tensorflow.source import REQUIRED, Attribute, SourceNode
from sdops.importers.tensorflow.table import maps, rename
from sdops.importers.tensorflow.values import Value

_CHANNELS_FIRST = {
    "NHWC": False, "NDHWC": False, "CHANNELS_LAST": False,
    "NCHW": True, "NCDHW": True, "CHANNELS_FIRST": True,
}  # fmt: skip


def _channels_first(node: SourceNode) -> bool:
    return _CHANNELS_FIRST[node.choice("data_format", _CHANNELS_FIRST, "NHWC")]


def _spatial_entries(
    node: SourceNode, name: str, default: Any = REQUIRED, *, width: int = 1, neutral: int = 1
) -> tuple[int, ...]:
    """Returns the spatial axes' entries of the list attribute `name`.

    The attribute has `width` entries for each axis. The node is refused unless the entries for the
    batch and channel axes equal `neutral`.
    """
    values: tuple[int, ...] = node.read(name, "ints", default)
    if not values and default is not REQUIRED:
        return (neutral,)
    if len(values) < 3 * width or len(values) % width:
        raise GraphError(f"attribute {name!r} must cover every axis, got {list(values)}")
    start, stop = (2 * width, len(values)) if _channels_first(node) else (width, -width)
    if any(each != neutral for each in values[:start] + values[stop:]):
        raise UnsupportedError(f"{name} {list(values)} along the batch or the channels")
    return values[start:stop]


def _padding(node: SourceNode) -> str:
    """Returns our `padding` argument. EXPLICIT becomes "valid", with the pads passed separately."""
    return "same" if node.choice("padding", ("SAME", "VALID", "EXPLICIT")) == "SAME" else "valid"


def _window_arguments(node: SourceNode, dilations: str = "dilations") -> dict[str, Any]:
    """Returns the strides, dilations, padding and layout of a convolution, as keyword arguments."""
    node.ignore("use_cudnn_on_gpu")
    return {
        "strides": _spatial_entries(node, "strides"),
        "dilations": _spatial_entries(node, dilations, ()),
        "padding": _padding(node),
        "pads": _spatial_entries(node, "explicit_paddings", (), width=2, neutral=0),
        "channels_first": _channels_first(node),
    }


def _slice_vector(node: SourceNode, vector: Value, start: int, size: int) -> Value:
    """Returns `size` entries of a vector from `start` on, or all the rest if `size` is -1."""
    return node.emit("slice", vector, np.array([start]), np.array([size]))


def _shape(node: SourceNode, x: Value) -> Value:
    return node.emit("shape_of", x, dtype=dtypes.INT32)


@maps("Conv2D Conv3D")
def _conv(node: SourceNode) -> Value:
    return node.emit("conv", *node.inputs(2), **_window_arguments(node))


@maps("Conv")
def _conv_with_batch_dims(node: SourceNode) -> Value:
    x, weights = node.inputs(2)
    arguments = _window_arguments(node) | {"groups": node.read("groups", "int", 1)}
    batch_dims = node.read("batch_dims", "int", 1)
    if batch_dims == 1:
        return node.emit("conv", x, weights, **arguments)
    op, shape = node.emit, _shape(node, x)
    batch, rest = (
        _slice_vector(node, shape, 0, batch_dims),
        _slice_vector(node, shape, batch_dims, -1),
    )
    flat = op("concat", op("reduce_prod", batch, keep_dims=True), rest)
    y = op("conv", op("reshape", x, flat), weights, **arguments)
    return op("reshape", y, op("concat", batch, _slice_vector(node, _shape(node, y), 1, -1)))


@maps("DepthwiseConv2dNative")
def _depthwise_conv(node: SourceNode) -> Value:
    return node.emit("depthwise_conv", *node.inputs(2), **_window_arguments(node))


@maps("Conv2DBackpropInput Conv3DBackpropInputV2")
def _conv_backprop_input(node: SourceNode) -> Value:
    shape, weights, grad = node.inputs(3)
    return node.emit("conv_transpose", grad, weights, shape=shape, **_window_arguments(node))


@maps("Conv2DBackpropFilter Conv3DBackpropFilterV2")
def _conv_backprop_filter(node: SourceNode) -> Value:
    x, shape, grad = node.inputs(3)
    return node.emit("conv_weights_grad", x, grad, shape, **_window_arguments(node))


def _as_grouped(node: SourceNode, shape: Value) -> Value:
    """Converts the shape of depthwise weights to that of weights with one group per channel."""
    filters = node.emit("reduce_prod", _slice_vector(node, shape, 2, -1), keep_dims=True)
    return node.emit("concat", _slice_vector(node, shape, 0, 2), np.ones(1, np.int32), filters)


@maps("DepthwiseConv2dNativeBackpropInput")
def _depthwise_backprop_input(node: SourceNode) -> Value:
    shape, weights, grad = node.inputs(3)
    grouped = node.emit("reshape", weights, _as_grouped(node, _shape(node, weights)))
    return node.emit("conv_transpose", grad, grouped, shape=shape, **_window_arguments(node))


@maps("DepthwiseConv2dNativeBackpropFilter")
def _depthwise_backprop_filter(node: SourceNode) -> Value:
    x, shape, grad = node.inputs(3)
    grouped = node.emit(
        "conv_weights_grad", x, grad, _as_grouped(node, shape), **_window_arguments(node)
    )
    return node.emit("reshape", grouped, shape)


@maps("ExtractImagePatches ExtractVolumePatches")
def _extract_patches(node: SourceNode) -> Value:
    kernel = _spatial_entries(node, "ksizes")
    return node.emit(
        "extract_image_patches", *node.inputs(1), kernel=kernel, **_window_arguments(node, "rates")
    )


@maps("Dilation2D")
def _dilation(node: SourceNode) -> Value:
    return node.emit("dilation2d", *node.inputs(2), **_window_arguments(node, "rates"))


def _pool(node: SourceNode, op: str, *inputs: Value | Array, **arguments: Any) -> Value:
    """Adds a call of our pooling `op` with the node's padding, and returns its first output.

    TensorFlow's kernels and strides have an entry for every axis, including the batch and the
    channels. Our op therefore needs no layout, and `data_format` is only validated.
    """
    _channels_first(node)
    pads = node.read("explicit_paddings", "ints", ()) or (0,)
    return node.emit(op, *inputs, padding=_padding(node), pads=pads, **arguments)


def _kernel_and_strides(node: SourceNode) -> list[Array]:
    return [np.array(node.read(name, "ints"), np.int64) for name in ("ksize", "strides")]


@maps("MaxPool MaxPool3D")
def _max_pool(node: SourceNode) -> Value:
    return _pool(node, "max_pool", *node.inputs(1), *_kernel_and_strides(node))


@maps("MaxPoolV2")
def _max_pool_v2(node: SourceNode) -> Value:
    return _pool(node, "max_pool", *node.inputs(3))


@maps("MaxPoolWithArgmax")
def _max_pool_with_argmax(node: SourceNode) -> Value:
    return _pool(
        node,
        "max_pool_with_argmax",
        *node.inputs(1),
        *_kernel_and_strides(node),
        include_batch=node.read("include_batch_in_index", "bool", False),
        index_dtype=node.read("Targmax", "dtype", dtypes.INT64),
    )


@maps("MaxPoolGrad MaxPool3DGrad")
def _max_pool_grad(node: SourceNode) -> Value:
    x, _, grad = node.inputs(3)
    dtype = node.read("T", "dtype", dtypes.FLOAT32)
    if node.read("TInput", "dtype", None) not in (None, dtype):
        raise UnsupportedError("TInput other than T")
    return _pool(node, "max_pool_bp", x, grad, *_kernel_and_strides(node))


@maps("MaxPoolGradV2")
def _max_pool_grad_v2(node: SourceNode) -> Value:
    x, _, grad, kernel, strides = node.inputs(5)
    return _pool(node, "max_pool_bp", x, grad, kernel, strides)


@maps("AvgPool AvgPool3D")
def _avg_pool(node: SourceNode) -> Value:
    return _pool(node, "avg_pool", *node.inputs(1), *_kernel_and_strides(node))


@maps("AvgPoolGrad AvgPool3DGrad")
def _avg_pool_grad(node: SourceNode) -> Value:
    shape, grad = node.inputs(2)
    x = node.emit("broadcast_to", np.zeros((), node.read("T", "dtype")), shape)
    return _pool(node, "avg_pool_bp", x, grad, *_kernel_and_strides(node))


rename(
    "LRN",
    "lrn",
    radius=Attribute("depth_radius", "int", 5),
    bias=Attribute("bias", "float", 1.0),
    alpha=Attribute("alpha", "float", 1.0),
    beta=Attribute("beta", "float", 0.5),
)


def _fused_batch_norm_outputs(node: SourceNode) -> list[Value]:
    """Returns the five outputs of FusedBatchNorm.

    They are the result, the running mean and variance, and the mean and variance that were used to
    normalise, which the gradient needs.
    """
    x, scale, offset, mean, variance = node.inputs(5)
    node.ignore("U")
    momentum = 1 - node.read("exponential_avg_factor", "float", 1.0)
    arguments = {
        "epsilon": node.read("epsilon", "float", float(np.float32(1e-4))),
        "axis": 1 if _channels_first(node) else -1,
    }
    if not node.read("is_training", "bool", True):
        y = node.emit("batchnorm", x, mean, variance, scale, offset, **arguments)
        return [y, mean, variance, mean, variance]
    # With a momentum of 0 the running statistics are unused and may be empty, so they are left out.
    inputs = [x, scale, offset, *([mean, variance] if momentum else [])]
    step = node.emit("fused_batch_norm", *inputs, momentum=momentum, **arguments)
    return [step.output(output) for output in range(5)]


@maps("FusedBatchNorm FusedBatchNormV2")
def _fused_batch_norm(node: SourceNode) -> Value:
    return node.emit("identity_n", *_fused_batch_norm_outputs(node))


@maps("FusedBatchNormV3")
def _fused_batch_norm_v3(node: SourceNode) -> Value:
    workspace = np.zeros((), node.read("U", "dtype"))
    return node.emit("identity_n", *_fused_batch_norm_outputs(node), workspace)


def _fused_batch_norm_grad(node: SourceNode, inputs: int) -> Value:
    """Returns the gradients for x, the scale and the offset, and two empty placeholders.

    The inputs that TensorFlow calls reserve spaces hold the mean and variance that were used.
    """
    op, (grad, x, scale, mean, variance, *_) = node.emit, node.inputs(inputs)
    wide = node.read("U", "dtype", dtypes.FLOAT32)
    epsilon = node.read("epsilon", "float", float(np.float32(1e-4)))
    first = _channels_first(node)
    grad, x = (op("cast", each, dtype=wide) for each in (grad, x))
    if first:
        grad, x = (op("einsum", each, equation="nc...->n...c") for each in (grad, x))
    others = op("range", np.int32(0), op("rank", x) + np.int32(-1))
    normalised = op("batchnorm", x, mean, variance, epsilon=epsilon)
    weighted, centred = grad * normalised, grad
    if node.read("is_training", "bool", True):
        along = normalised * op("reduce_mean", weighted, others)
        centred = grad - op("reduce_mean", grad, others) - along
    dx = op("batchnorm", centred, op("zeros_as", mean), variance, scale, epsilon=epsilon)
    dx = op("cast", op("einsum", dx, equation="n...c->nc...") if first else dx, dtype=op.dtype)
    sums, unused = (op("reduce_sum", each, others) for each in (weighted, grad)), np.zeros(0, wide)
    return op("identity_n", dx, *sums, unused, unused)


maps("FusedBatchNormGrad FusedBatchNormGradV2")(partial(_fused_batch_norm_grad, inputs=5))
maps("FusedBatchNormGradV3")(partial(_fused_batch_norm_grad, inputs=6))


@maps("BatchNormWithGlobalNormalization")
def _global_batch_norm(node: SourceNode) -> Value:
    x, mean, variance, offset, scale = node.inputs(5)
    scaled = {"scale": scale} if node.read("scale_after_normalization", "bool") else {}
    epsilon = node.read("variance_epsilon", "float")
    return node.emit("batchnorm", x, mean, variance, offset=offset, epsilon=epsilon, **scaled)


def _padded_conv(node: SourceNode, x: Value, paddings: Value, weights: Value) -> Value:
    padded = node.emit("mirror_pad", x, paddings, symmetric=is_symmetric(node))
    return node.emit("conv", padded, weights, **_window_arguments(node))


maps("FusedPadConv2D")(lambda node: _padded_conv(node, *node.inputs(3)))


@maps("FusedResizeAndPadConv2D")
def _resized_and_padded_conv(node: SourceNode) -> Value:
    x, size, *rest = node.inputs(4)
    align = node.read("resize_align_corners", "bool", False)
    return _padded_conv(node, node.emit("resize_bilinear", x, size, align_corners=align), *rest)
