"""Convolution, pooling and normalisation."""

from functools import partial
from typing import Any

import numpy as np

from sdops.core import dtypes
from sdops.core.errors import GraphError, UnsupportedError
from sdops.graph.dataflow import Node, Ref
from sdops.importers.tensorflow.mappings._composing import Composer
from sdops.importers.tensorflow.mappings.rearranging import is_symmetric
from sdops.importers.tensorflow.source import REQUIRED, Attribute, SourceNode
from sdops.importers.tensorflow.table import call, maps, rename

_CHANNELS_FIRST = {
    "NHWC": False, "NDHWC": False, "CHANNELS_LAST": False,
    "NCHW": True, "NCDHW": True, "CHANNELS_FIRST": True,
}  # fmt: skip


def _channels_first(node: SourceNode) -> bool:
    return _CHANNELS_FIRST[node.choice("data_format", _CHANNELS_FIRST, "NHWC")]


def _spatial(
    node: SourceNode, name: str, default: Any = REQUIRED, *, width: int = 1, neutral: int = 1
) -> tuple[int, ...]:
    """Of an attribute with `width` entries for each axis, those of the spatial axes."""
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
    return "same" if node.choice("padding", ("SAME", "VALID", "EXPLICIT")) == "SAME" else "valid"


def _window(node: SourceNode, dilations: str = "dilations") -> dict[str, Any]:
    node.ignore("use_cudnn_on_gpu")
    return {
        "strides": _spatial(node, "strides"),
        "dilations": _spatial(node, dilations, ()),
        "padding": _padding(node),
        "pads": _spatial(node, "explicit_paddings", (), width=2, neutral=0),
        "channels_first": _channels_first(node),
    }


def _ints(node: SourceNode, values: Any, dtype: str = "int64") -> Ref:
    return node.add(np.array(values, dtype))


def _part(node: SourceNode, vector: Ref, start: int, size: int) -> Ref:
    return node.add(call("slice", vector, _ints(node, [start]), _ints(node, [size])))


def _shape(node: SourceNode, x: Ref) -> Ref:
    return node.add(call("shape_of", x, dtype=dtypes.INT32))


@maps("Conv2D Conv3D")
def _conv(node: SourceNode) -> Node:
    return call("conv", *node.inputs(2), **_window(node))


@maps("Conv")
def _conv_with_batch_dims(node: SourceNode) -> Node:
    x, weights = node.inputs(2)
    arguments = _window(node) | {"groups": node.read("groups", "int", 1)}
    batch_dims = node.read("batch_dims", "int", 1)
    if batch_dims == 1:
        return call("conv", x, weights, **arguments)
    shape = _shape(node, x)
    batch, rest = _part(node, shape, 0, batch_dims), _part(node, shape, batch_dims, -1)
    flat = node.add(call("concat", node.add(call("reduce_prod", batch, keep_dims=True)), rest))
    y = node.add(call("conv", node.add(call("reshape", x, flat)), weights, **arguments))
    return call("reshape", y, node.add(call("concat", batch, _part(node, _shape(node, y), 1, -1))))


@maps("DepthwiseConv2dNative")
def _depthwise_conv(node: SourceNode) -> Node:
    return call("depthwise_conv", *node.inputs(2), **_window(node))


@maps("Conv2DBackpropInput Conv3DBackpropInputV2")
def _conv_backprop_input(node: SourceNode) -> Node:
    shape, weights, grad = node.inputs(3)
    return call("conv_transpose", grad, weights, shape=shape, **_window(node))


@maps("Conv2DBackpropFilter Conv3DBackpropFilterV2")
def _conv_backprop_filter(node: SourceNode) -> Node:
    x, shape, grad = node.inputs(3)
    return call("conv_weights_grad", x, grad, shape, **_window(node))


def _as_grouped(node: SourceNode, shape: Ref) -> Ref:
    """The shape of depthwise weights as those of a convolution with a group for each channel."""
    filters = node.add(call("reduce_prod", _part(node, shape, 2, -1), keep_dims=True))
    return node.add(call("concat", _part(node, shape, 0, 2), _ints(node, [1], "int32"), filters))


@maps("DepthwiseConv2dNativeBackpropInput")
def _depthwise_backprop_input(node: SourceNode) -> Node:
    shape, weights, grad = node.inputs(3)
    grouped = node.add(call("reshape", weights, _as_grouped(node, _shape(node, weights))))
    return call("conv_transpose", grad, grouped, shape=shape, **_window(node))


@maps("DepthwiseConv2dNativeBackpropFilter")
def _depthwise_backprop_filter(node: SourceNode) -> Node:
    x, shape, grad = node.inputs(3)
    grouped = call("conv_weights_grad", x, grad, _as_grouped(node, shape), **_window(node))
    return call("reshape", node.add(grouped), shape)


@maps("ExtractImagePatches ExtractVolumePatches")
def _extract_patches(node: SourceNode) -> Node:
    kernel = _spatial(node, "ksizes")
    return call("extract_image_patches", *node.inputs(1), kernel=kernel, **_window(node, "rates"))


@maps("Dilation2D")
def _dilation(node: SourceNode) -> Node:
    return call("dilation2d", *node.inputs(2), **_window(node, "rates"))


def _pool(node: SourceNode, op: str, *inputs: Ref, **arguments: Any) -> Node:
    """TensorFlow's windows have an entry for every axis, so the layout makes no difference."""
    _channels_first(node)
    pads = node.read("explicit_paddings", "ints", ()) or (0,)
    return call(op, *inputs, padding=_padding(node), pads=pads, **arguments)


def _kernel_and_strides(node: SourceNode) -> list[Ref]:
    return [_ints(node, node.read(name, "ints")) for name in ("ksize", "strides")]


@maps("MaxPool MaxPool3D")
def _max_pool(node: SourceNode) -> Node:
    return _pool(node, "max_pool", *node.inputs(1), *_kernel_and_strides(node))


@maps("MaxPoolV2")
def _max_pool_v2(node: SourceNode) -> Node:
    return _pool(node, "max_pool", *node.inputs(3))


@maps("MaxPoolWithArgmax")
def _max_pool_with_argmax(node: SourceNode) -> Node:
    return _pool(
        node,
        "max_pool_with_argmax",
        *node.inputs(1),
        *_kernel_and_strides(node),
        include_batch=node.read("include_batch_in_index", "bool", False),
        index_dtype=node.read("Targmax", "dtype", dtypes.INT64),
    )


@maps("MaxPoolGrad MaxPool3DGrad")
def _max_pool_grad(node: SourceNode) -> Node:
    x, _, grad = node.inputs(3)
    dtype = node.read("T", "dtype", dtypes.FLOAT32)
    if node.read("TInput", "dtype", None) not in (None, dtype):
        raise UnsupportedError("TInput other than T")
    return _pool(node, "max_pool_bp", x, grad, *_kernel_and_strides(node))


@maps("MaxPoolGradV2")
def _max_pool_grad_v2(node: SourceNode) -> Node:
    x, _, grad, kernel, strides = node.inputs(5)
    return _pool(node, "max_pool_bp", x, grad, kernel, strides)


@maps("AvgPool AvgPool3D")
def _avg_pool(node: SourceNode) -> Node:
    return _pool(node, "avg_pool", *node.inputs(1), *_kernel_and_strides(node))


@maps("AvgPoolGrad AvgPool3DGrad")
def _avg_pool_grad(node: SourceNode) -> Node:
    shape, grad = node.inputs(2)
    x = node.add(call("broadcast_to", node.add(np.zeros((), node.read("T", "dtype"))), shape))
    return _pool(node, "avg_pool_bp", x, grad, *_kernel_and_strides(node))


rename(
    "LRN",
    "lrn",
    radius=Attribute("depth_radius", "int", 5),
    bias=Attribute("bias", "float", 1.0),
    alpha=Attribute("alpha", "float", 1.0),
    beta=Attribute("beta", "float", 0.5),
)


def _fused_batch_norm_outputs(node: SourceNode) -> list[Ref]:
    """The result, the running statistics and those that the gradient needs."""
    x, scale, offset, mean, variance = node.inputs(5)
    node.ignore("U")
    momentum = 1 - node.read("exponential_avg_factor", "float", 1.0)
    arguments = {
        "epsilon": node.read("epsilon", "float", float(np.float32(1e-4))),
        "axis": 1 if _channels_first(node) else -1,
    }
    if not node.read("is_training", "bool", True):
        y = node.add(call("batchnorm", x, mean, variance, scale, offset, **arguments))
        return [y, mean, variance, mean, variance]
    # Running statistics that play no part may be empty.
    inputs = [x, scale, offset, *([mean, variance] if momentum else [])]
    step = node.add(call("fused_batch_norm", *inputs, momentum=momentum, **arguments))
    return [Ref(step.node, output) for output in range(5)]


@maps("FusedBatchNorm FusedBatchNormV2")
def _fused_batch_norm(node: SourceNode) -> Node:
    return call("identity_n", *_fused_batch_norm_outputs(node))


@maps("FusedBatchNormV3")
def _fused_batch_norm_v3(node: SourceNode) -> Node:
    workspace = node.add(np.zeros((), node.read("U", "dtype")))
    return call("identity_n", *_fused_batch_norm_outputs(node), workspace)


def _fused_batch_norm_grad(node: SourceNode, inputs: int) -> Node:
    """The reserve spaces hold the mean and variance that were used."""
    op, (grad, x, scale, mean, variance, *_) = Composer(node), node.inputs(inputs)
    wide = node.read("U", "dtype", dtypes.FLOAT32)
    epsilon = node.read("epsilon", "float", float(np.float32(1e-4)))
    first = _channels_first(node)
    grad, x = (op("cast", each, dtype=wide) for each in (grad, x))
    if first:
        grad, x = (op("einsum", each, equation="nc...->n...c") for each in (grad, x))
    others = op(
        "range", _ints(node, 0, "int32"), op("add", op("rank", x), _ints(node, -1, "int32"))
    )
    normalised = op("batchnorm", x, mean, variance, epsilon=epsilon)
    weighted, centred = op("multiply", grad, normalised), grad
    if node.read("is_training", "bool", True):
        along = op("multiply", normalised, op("reduce_mean", weighted, others))
        centred = op("subtract", op("subtract", grad, op("reduce_mean", grad, others)), along)
    dx = op("batchnorm", centred, op("zeros_as", mean), variance, scale, epsilon=epsilon)
    dx = op("cast", op("einsum", dx, equation="n...c->nc...") if first else dx, dtype=op.dtype)
    sums, unused = (op("reduce_sum", each, others) for each in (weighted, grad)), np.zeros(0, wide)
    return call("identity_n", dx, *sums, *[node.add(unused)] * 2)


maps("FusedBatchNormGrad FusedBatchNormGradV2")(partial(_fused_batch_norm_grad, inputs=5))
maps("FusedBatchNormGradV3")(partial(_fused_batch_norm_grad, inputs=6))


@maps("BatchNormWithGlobalNormalization")
def _global_batch_norm(node: SourceNode) -> Node:
    x, mean, variance, offset, scale = node.inputs(5)
    scaled = {"scale": scale} if node.read("scale_after_normalization", "bool") else {}
    epsilon = node.read("variance_epsilon", "float")
    return call("batchnorm", x, mean, variance, offset=offset, epsilon=epsilon, **scaled)


def _padded_conv(node: SourceNode, x: Ref, paddings: Ref, weights: Ref) -> Node:
    padded = node.add(call("mirror_pad", x, paddings, symmetric=is_symmetric(node)))
    return call("conv", padded, weights, **_window(node))


maps("FusedPadConv2D")(lambda node: _padded_conv(node, *node.inputs(3)))


@maps("FusedResizeAndPadConv2D")
def _resized_and_padded_conv(node: SourceNode) -> Node:
    x, size, *rest = node.inputs(4)
    align = node.read("resize_align_corners", "bool", False)
    return _padded_conv(
        node, node.add(call("resize_bilinear", x, size, align_corners=align)), *rest
    )
