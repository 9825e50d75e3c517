"""Mappings for ONNX's activation functions, and for Softmax, LogSoftmax and Hardmax."""

from collections.abc import Callable
from functools import partial

from sdops.importers.onnx.formulas import (
    cast,
    look_up_option,
    product,
    reshape,
    reshape_like,
    shape_of,
    size_of,
    widen,
)
from sdops.importers.onnx.table import SourceNode, maps, rename
from sdops.importers.onnx.values import Value

rename("Relu", "relu")
rename("Sigmoid", "sigmoid")
rename("Softplus", "softplus")
rename("Softsign", "softsign")
rename("Tanh", "tanh")


@maps("Elu")
def elu(node: SourceNode, x: Value, *, alpha: float = 1.0) -> Value:
    return node.emit("elu", x, alpha=alpha)


@maps("Celu")
def _celu(node: SourceNode, x: Value, *, alpha: float) -> Value:
    return cast(elu(node, widen(x) / alpha) * alpha, x.dtype)


@maps("LeakyRelu")
def leaky_relu(node: SourceNode, x: Value, *, alpha: float = 0.01) -> Value:
    return node.emit("lrelu", x, alpha=alpha)


@maps("ThresholdedRelu")
def thresholded_relu(node: SourceNode, x: Value, *, alpha: float = 1.0) -> Value:
    return node.emit("select", x > alpha, x, 0)


@maps("HardSigmoid")
def hard_sigmoid(node: SourceNode, x: Value, *, alpha: float = 0.2, beta: float = 0.5) -> Value:
    return cast(node.emit("clipbyvalue", widen(x) * alpha + beta, 0, 1), x.dtype)


@maps("HardSwish")
def _hard_swish(node: SourceNode, x: Value) -> Value:
    wide = widen(x)
    return cast(wide * hard_sigmoid(node, wide, alpha=1 / 6), x.dtype)


@maps("Affine")
def affine(node: SourceNode, x: Value, *, alpha: float = 1.0, beta: float = 0.0) -> Value:
    return x * alpha + beta


@maps("ScaledTanh")
def scaled_tanh(node: SourceNode, x: Value, *, alpha: float = 1.0, beta: float = 1.0) -> Value:
    return node.emit("tanh", x * beta) * alpha


@maps("ParametricSoftplus")
def _parametric_softplus(node: SourceNode, x: Value, *, alpha: float, beta: float) -> Value:
    return node.emit("softplus", x * beta) * alpha


@maps("Selu")
def _selu(
    node: SourceNode, x: Value, *, alpha: float = 1.6732632, gamma: float = 1.050701
) -> Value:
    return cast(elu(node, widen(x), alpha=alpha) * gamma, x.dtype)


@maps("Gelu")
def _gelu(node: SourceNode, x: Value, *, approximate: str) -> Value:
    uses_tanh = look_up_option("approximate", approximate, {"none": False, "tanh": True})
    return node.emit("gelu", x, approximate=uses_tanh)


@maps("PRelu")
def _prelu(node: SourceNode, x: Value, slope: Value) -> Value:
    node.emit.mark_weight(slope)  # A single slope would otherwise pass for a fixed scale.
    return node.emit("select", x < 0, x * slope, x)


@maps("Shrink")
def _shrink(node: SourceNode, x: Value, *, bias: float, lambd: float) -> Value:
    wide = widen(x)
    above = node.emit("select", wide > lambd, wide - bias, 0)
    return cast(node.emit("select", wide < -lambd, wide + bias, above), x.dtype)


def _hardmax(x: Value, axis: int) -> Value:
    """Returns 1 at the first maximum along `axis`, and 0 elsewhere."""
    first = x.emit("argmax", x, axis)
    return x.emit("onehot", first, size_of(x, axis), axis=axis, dtype=x.dtype)


def _softmax_family(
    function: Callable[[Value, int], Value], node: SourceNode, x: Value, *, axis: int
) -> Value:
    """Maps Softmax, LogSoftmax or Hardmax, where `function` computes the op along one axis.

    Before opset 13, all the axes from `axis` on are flattened into one.
    """
    if node.version >= 13 or axis == -1 or axis + 1 == x.rank:
        return function(x, axis)
    rows = reshape(x, product(shape_of(x, 0, axis)), product(shape_of(x, axis)))
    return reshape_like(function(rows, -1), x)


maps("Softmax")(partial(_softmax_family, lambda x, axis: x.emit("softmax", x, axis=axis)))
maps("LogSoftmax")(partial(_softmax_family, lambda x, axis: x.emit("log_softmax", x, axis=axis)))
maps("Hardmax")(partial(_softmax_family, _hardmax))
