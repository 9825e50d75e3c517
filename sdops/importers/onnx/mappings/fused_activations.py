"""Mappings for ONNX Runtime's activations and gates, some of which add a bias first."""

from sdops.core import dtypes
from sdops.importers.onnx.formulas import (
    add_optional,
    cast,
    product,
    refuse_any,
    reshape,
    reshape_like,
    shape_of,
    widen,
)
from sdops.importers.onnx.table import SourceNode, maps
from sdops.importers.onnx.values import Value


def swish(x: Value, alpha: float = 1.0) -> Value:
    """Returns `x * sigmoid(alpha * x)`."""
    return x * x.emit("sigmoid", x if alpha == 1 else x * alpha)


@maps("com.microsoft.Gelu")
def _gelu(node: SourceNode, x: Value) -> Value:
    return node.emit("gelu", x, approximate=False)


@maps("com.microsoft.BiasGelu")
def _bias_gelu(node: SourceNode, x: Value, bias: Value) -> Value:
    return _gelu(node, x + bias)


@maps("com.microsoft.FastGelu")
def fast_gelu(node: SourceNode, x: Value, bias: Value | None = None) -> Value:
    return node.emit("gelu", add_optional(x, bias), approximate=True)


@maps("com.microsoft.QuickGelu")
def _quick_gelu(node: SourceNode, x: Value, *, alpha: float = 1.702) -> Value:
    return cast(swish(widen(x), alpha), x.dtype)


@maps("com.microsoft.BiasSplitGelu")
def _bias_split_gelu(node: SourceNode, x: Value, bias: Value) -> Value:
    values, gates = node.emit.with_outputs(2, "split", x + bias, -1, count=2)
    return values * _gelu(node, gates)


@maps("com.microsoft.BiasAdd")
def _bias_add(node: SourceNode, x: Value, bias: Value, skip: Value) -> Value:
    return x + bias + skip


@maps("com.microsoft.GatedAdd")
def _gated_add(
    node: SourceNode, x: Value, y: Value, gate: Value, gate_weight: Value | None = None
) -> Value:
    refuse_any(gate_weight=gate_weight)
    return x + y * gate


@maps("com.microsoft.LinearAttentionGate")
def _linear_attention_gate(
    node: SourceNode, a: Value, bias: Value, scale: Value, b: Value | None = None
) -> list[Value]:
    decay = scale * node.emit("softplus", cast(a, dtypes.FLOAT32) + bias)
    return [cast(decay, a.dtype), *([] if b is None else [node.emit("sigmoid", b)])]


@maps("com.microsoft.BiasSoftmax")
def _bias_softmax(
    node: SourceNode, x: Value, bias: Value, *, is_inner_broadcast: int, axis: int = 1
) -> Value:
    """The axes from `axis` on form rows. Each row of `bias` serves adjacent rows, or recurs."""
    columns = product(shape_of(x, axis))
    count = product(shape_of(bias)) // columns
    grouped, spread = ((count, -1), (count, 1)) if is_inner_broadcast else ((-1, count), (count,))
    total = reshape(x, *grouped, columns) + reshape(bias, *spread, columns)
    return reshape_like(node.emit("softmax", total), x)
