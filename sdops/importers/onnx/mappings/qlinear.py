"""Mappings for the 8-bit ops that ONNX Runtime's quantisers and graph optimiser write."""

from collections.abc import Callable
from functools import partial
from typing import Any

from sdops.core import dtypes
from sdops.core.errors import GraphError
from sdops.importers.onnx.formulas import (
    cast,
    move_axis,
    product,
    reshape,
    reshape_like,
    scalar,
    shape_of,
)
from sdops.importers.onnx.mappings.activations import leaky_relu
from sdops.importers.onnx.mappings.quantization import (
    align_for_matmul,
    dequantize_linear,
    integer_matmul,
    qlinear_conv,
    quantize_linear,
    requantize,
)
from sdops.importers.onnx.mappings.windows import Ints, average_pool, global_pool, max_pool
from sdops.importers.onnx.table import SourceNode, maps
from sdops.importers.onnx.values import Value


def _floats(x: Value, scale: Value, zero: Value | None) -> Value:
    """Returns `x` dequantised with one scale and zero point."""
    return x.emit("dequantize", x, scalar(scale), scalar(zero) if zero else 0)


def _like(x: Value, y: Value, scale: Value, zero: Value | None) -> Value:
    """Returns `y` quantised with one scale and zero point, which by default has the dtype of x."""
    return x.emit("quantize", y, scalar(scale), scalar(zero or x.emit.constant(0, x.dtype)))


def _in_layout(channels_last: int, function: Callable[[Value], Value], x: Value) -> Value:
    """Applies a function of channels-first images to images in either layout."""
    return move_axis(function(move_axis(x, -1, 1)), 1, -1) if channels_last else function(x)


@maps("com.microsoft.QuantizeLinear")
def _quantize(
    node: SourceNode, x: Value, scale: Value, zero: Value | None = None, *, axis: int = 1
) -> Value:
    return quantize_linear(node, x, scale, zero, axis=axis)


@maps("com.microsoft.DequantizeLinear")
def _dequantize(
    node: SourceNode, x: Value, scale: Value, zero: Value | None = None, *, axis: int = 1
) -> Value:
    return dequantize_linear(node, x, scale, zero, axis=axis)


@maps("com.microsoft.MatMulIntegerToFloat")
def _matmul_to_float(
    node: SourceNode,
    a: Value,
    b: Value,
    a_scale: Value,
    b_scale: Value,
    a_zero: Value | None = None,
    b_zero: Value | None = None,
    bias: Value | None = None,
) -> Value:
    sums = cast(integer_matmul(node, a, b, a_zero, b_zero), dtypes.FLOAT32)
    left, right = (
        cast(align_for_matmul(each, by_row=False), dtypes.FLOAT32) for each in (a_scale, b_scale)
    )
    y = cast(sums * (left * right), a_scale.dtype).with_rank(sums.rank)
    return y if bias is None else y + bias


@maps("com.microsoft.DynamicQuantizeMatMul")
def dynamic_matmul(
    node: SourceNode,
    a: Value,
    b: Value,
    b_scale: Value,
    b_zero: Value | None = None,
    bias: Value | None = None,
) -> Value:
    """Returns `a @ b + bias` in floats, for a float `a` that is quantised to its own range."""
    quantized, a_scale, a_zero = node.emit.with_outputs(3, "dynamic_quantize", a)
    return _matmul_to_float(node, quantized, b, a_scale, b_scale, a_zero, b_zero, bias)


@maps("com.microsoft.QGemm")
def _qgemm(
    node: SourceNode,
    a: Value,
    a_scale: Value,
    a_zero: Value,
    b: Value,
    b_scale: Value,
    b_zero: Value,
    c: Value | None = None,
    scale: Value | None = None,
    zero: Value | None = None,
    *,
    alpha: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Value:
    a, b = (node.emit("transpose", x) if flips else x for x, flips in ((a, transA), (b, transB)))
    sums = integer_matmul(node, a, b, a_zero, b_zero)
    sums, a_scale = sums if c is None else sums + c, scalar(a_scale) * alpha
    if scale is None:
        return cast(sums, dtypes.FLOAT32) * (a_scale * b_scale)
    zero = zero or node.emit.constant(0, a.dtype)
    return requantize(sums, a_scale, b_scale, scalar(scale), scalar(zero))


@maps("com.microsoft.QLinearConv")
def _qlinear_conv(
    node: SourceNode,
    x: Value,
    x_scale: Value,
    x_zero: Value,
    w: Value,
    w_scale: Value,
    w_zero: Value,
    scale: Value,
    zero: Value,
    bias: Value | None = None,
    *,
    auto_pad: str = "NOTSET",
    channels_last: int = 0,
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    others = x_scale, x_zero, w, w_scale, w_zero, scale, zero, bias
    window = {"auto_pad": auto_pad, "dilations": dilations, "pads": pads, "strides": strides}
    return _in_layout(
        channels_last, lambda x: qlinear_conv(node, x, *others, group=group, **window), x
    )


def _arithmetic(
    op: str,
    node: SourceNode,
    a: Value,
    a_scale: Value,
    a_zero: Value | None,
    b: Value,
    b_scale: Value,
    b_zero: Value | None,
    scale: Value,
    zero: Value | None = None,
) -> Value:
    y = node.emit(op, _floats(a, a_scale, a_zero), _floats(b, b_scale, b_zero))
    return _like(a, y, scale, zero)


maps("com.microsoft.QLinearAdd")(partial(_arithmetic, "add"))
maps("com.microsoft.QLinearMul")(partial(_arithmetic, "multiply"))


@maps("com.microsoft.QLinearWhere")
def _where(
    node: SourceNode,
    condition: Value,
    a: Value,
    a_scale: Value,
    a_zero: Value,
    b: Value,
    b_scale: Value,
    b_zero: Value,
    scale: Value,
    zero: Value,
) -> Value:
    y = node.emit("select", condition, _floats(a, a_scale, a_zero), _floats(b, b_scale, b_zero))
    return _like(a, y, scale, zero)


@maps("com.microsoft.QLinearConcat")
def _concat(node: SourceNode, scale: Value, zero: Value, *inputs: Value, axis: int) -> Value:
    if len(inputs) % 3:
        raise GraphError(
            f"each tensor needs a scale and a zero point, but there are {len(inputs)} such inputs"
        )
    parts = (_floats(*inputs[at : at + 3]) for at in range(0, len(inputs), 3))
    return _like(zero, node.emit("concat", *parts, axis=axis), scale, zero)


@maps("com.microsoft.QLinearSigmoid")
def _sigmoid(
    node: SourceNode,
    x: Value,
    x_scale: Value,
    x_zero: Value | None,
    scale: Value,
    zero: Value | None = None,
) -> Value:
    return _like(x, node.emit("sigmoid", _floats(x, x_scale, x_zero)), scale, zero)


@maps("com.microsoft.QLinearLeakyRelu")
def _leaky_relu(
    node: SourceNode,
    x: Value,
    x_scale: Value,
    x_zero: Value | None,
    scale: Value,
    zero: Value | None = None,
    *,
    alpha: float = 0.01,
) -> Value:
    return _like(x, leaky_relu(node, _floats(x, x_scale, x_zero), alpha=alpha), scale, zero)


@maps("com.microsoft.QLinearSoftmax")
def _softmax(
    node: SourceNode,
    x: Value,
    x_scale: Value,
    x_zero: Value | None,
    scale: Value,
    zero: Value,
    *,
    axis: int = -1,
    opset: int,
) -> Value:
    logits = _floats(x, x_scale, x_zero)
    if opset >= 13 or axis == -1:
        return _like(x, node.emit("softmax", logits, axis=axis), scale, zero)
    # The older Softmax takes all the axes from `axis` on as one.
    rows = reshape(logits, product(shape_of(x, 0, axis)), product(shape_of(x, axis)))
    return _like(x, reshape_like(node.emit("softmax", rows), x), scale, zero)


@maps("com.microsoft.QLinearReduceMean")
def _reduce_mean(
    node: SourceNode,
    x: Value,
    x_scale: Value,
    x_zero: Value | None,
    scale: Value,
    zero: Value | None = None,
    *,
    axes: Ints,
    keepdims: int,
) -> Value:
    y = node.emit("reduce_mean", _floats(x, x_scale, x_zero), axes, keep_dims=bool(keepdims))
    return _like(x, y, scale, zero)


@maps("com.microsoft.QLinearGlobalAveragePool")
def _global_average_pool(
    node: SourceNode,
    x: Value,
    x_scale: Value,
    x_zero: Value,
    scale: Value,
    zero: Value,
    *,
    channels_last: int = 0,
) -> Value:
    pool = partial(global_pool, "reduce_mean", node)
    return _like(x, _in_layout(channels_last, pool, _floats(x, x_scale, x_zero)), scale, zero)


@maps("com.microsoft.QLinearAveragePool")
def _average_pool(
    node: SourceNode,
    x: Value,
    x_scale: Value,
    x_zero: Value | None,
    scale: Value,
    zero: Value | None = None,
    *,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    channels_last: int = 0,
    count_include_pad: int = 0,
    kernel_shape: Ints,
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    def pool(images: Value) -> Value:
        window: dict[str, Any] = {"auto_pad": auto_pad, "kernel_shape": kernel_shape, "pads": pads}
        options = {"ceil_mode": ceil_mode, "count_include_pad": count_include_pad}
        y = average_pool(
            node, _floats(images, x_scale, x_zero), strides=strides, **window, **options
        )
        return _like(x, y, scale, zero)

    return _in_layout(channels_last, pool, x)


@maps("com.microsoft.NhwcMaxPool")
def _max_pool(
    node: SourceNode,
    x: Value,
    *,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    dilations: Ints = (),
    kernel_shape: Ints,
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    window = {"auto_pad": auto_pad, "dilations": dilations, "pads": pads, "strides": strides}
    every: dict[str, Any] = window | {"ceil_mode": ceil_mode, "kernel_shape": kernel_shape}
    return _in_layout(True, lambda images: max_pool(node, images, **every)[0], x)
