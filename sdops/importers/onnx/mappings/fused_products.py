"""Mappings for ONNX Runtime's convolutions and matrix products with an op fused in."""

from collections.abc import Mapping

from sdops.core.errors import GraphError
from sdops.importers.onnx.control_flow import branch
from sdops.importers.onnx.formulas import (
    add_optional,
    cast,
    expand_dims,
    look_up_option,
    move_axis,
    rank_of,
    widen,
)
from sdops.importers.onnx.mappings.fused_activations import fast_gelu
from sdops.importers.onnx.mappings.linalg import gemm, matmul
from sdops.importers.onnx.mappings.windows import Ints, conv
from sdops.importers.onnx.table import MAPPINGS, SourceNode, maps
from sdops.importers.onnx.values import Value

# The ops that may be fused in, with their attributes in the order of `activation_params`.
_ACTIVATIONS = {
    **dict.fromkeys(("HardSwish", "Relu", "Sigmoid", "Softplus", "Softsign", "Tanh"), ()),
    **dict.fromkeys(("Elu", "LeakyRelu", "ThresholdedRelu"), ("alpha",)),
    **dict.fromkeys(("HardSigmoid", "ParametricSoftplus", "ScaledTanh"), ("alpha", "beta")),
    "Selu": ("alpha", "gamma"),
    "Clip": ("min", "max"),
    "": (),
}


def _activate(node: SourceNode, x: Value, op: str, given: Mapping[str, float | None]) -> Value:
    """Returns the result of the ONNX activation `op`, which is "" for none."""
    wanted = look_up_option("activation", op, _ACTIVATIONS)
    attributes = {name: each for name, each in given.items() if each is not None}
    is_complete = op not in ("Clip", "ParametricSoftplus") or len(attributes) == len(wanted)
    if attributes.keys() - wanted or not is_complete:
        raise GraphError(f"activation {op!r} takes {list(wanted)}, got {list(attributes)}")
    if op == "Clip":
        y = MAPPINGS[op].mapping(node, x, *map(node.emit.constant, attributes.values()))
    else:
        y = MAPPINGS[op].mapping(node, x, **attributes) if op else x
    assert isinstance(y, Value)
    return y


@maps("com.microsoft.FusedConv")
def _fused_conv(
    node: SourceNode,
    x: Value,
    weights: Value,
    bias: Value | None = None,
    addend: Value | None = None,
    *,
    activation: str = "",
    activation_params: tuple[float, ...] = (),
    auto_pad: str = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    y = conv(
        node, x, weights, bias,
        group=group, auto_pad=auto_pad, dilations=dilations, pads=pads, strides=strides,
    )  # fmt: skip
    names = look_up_option("activation", activation, _ACTIVATIONS)
    if len(activation_params) != len(names):
        raise GraphError(f"{activation!r} takes {list(names)}, got {list(activation_params)}")
    given = dict(zip(names, activation_params, strict=True))
    return _activate(node, add_optional(y, addend), activation, given)


@maps("com.microsoft.NhwcConv")
def _channels_last_conv(
    node: SourceNode,
    x: Value,
    weights: Value,
    bias: Value | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    y = conv(
        node, move_axis(x, -1, 1), move_axis(weights, -1, 1), bias,
        group=group, auto_pad=auto_pad, dilations=dilations, pads=pads, strides=strides,
    )  # fmt: skip
    return move_axis(y, 1, -1)


@maps("com.microsoft.FusedGemm")
def _fused_gemm(
    node: SourceNode,
    a: Value,
    b: Value,
    c: Value | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    activation: str = "",
    activation_alpha: float | None = None,
    activation_beta: float | None = None,
    activation_gamma: float | None = None,
) -> Value:
    y = gemm(node, a, b, c, alpha=alpha, beta=beta, transA=transA, transB=transB)
    given = {"alpha": activation_alpha, "beta": activation_beta, "gamma": activation_gamma}
    return _activate(node, y, activation, given)


def _as_operand(x: Value, transposes: int, moves_first_axis: int) -> Value:
    """Returns an operand of FusedMatMul with its axes in MatMul's order."""
    matrices = move_axis(x, 0, -2) if moves_first_axis else x
    if not transposes:
        return matrices
    return branch(rank_of(x) > 1, lambda: [move_axis(matrices, -1, -2)], lambda: [matrices])[0]


@maps("com.microsoft.FusedMatMul", "com.microsoft.TransposeMatMul")
def _fused_matmul(
    node: SourceNode,
    a: Value,
    b: Value,
    *,
    alpha: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    transBatchA: int = 0,
    transBatchB: int = 0,
) -> Value:
    y = matmul(node, _as_operand(a, transA, transBatchA), _as_operand(b, transB, transBatchB))
    return y if alpha == 1 else cast(widen(y) * alpha, a.dtype)


@maps("com.microsoft.GemmFastGelu")
def _gemm_fast_gelu(node: SourceNode, x: Value, weights: Value, bias: Value | None = None) -> Value:
    return fast_gelu(node, matmul(node, x, weights), bias)


def squared_distances(a: Value, b: Value) -> Value:
    """Returns the squared distance from each row of `a` to each row of `b`, in their dtype."""
    # The three terms cancel for points that are close, which float32 could not bear.
    emit, left, right = a.emit, cast(a, "float64"), cast(b, "float64")
    first, second = (emit("reduce_sum", emit("square", each), 1) for each in (left, right))
    total = emit("matmul", left, right * -2, transpose_b=True) + second + expand_dims(first, 1)
    return cast(emit("maximum", total, 0), a.dtype)


@maps("com.microsoft.CDist")
def _distances(node: SourceNode, a: Value, b: Value, *, metric: str = "sqeuclidean") -> Value:
    takes_root = look_up_option("metric", metric, {"sqeuclidean": False, "euclidean": True})
    squares = squared_distances(a, b)
    return node.emit("sqrt", squares) if takes_root else squares
