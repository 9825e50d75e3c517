"""Mappings for ONNX Runtime's mixtures of experts, MoE and QMoE.

A loop visits the experts that some token chose, and each computes only for its own tokens.
"""

from collections.abc import Callable
from typing import NamedTuple

from sdops.core.errors import GraphError
from sdops.importers.onnx.control_flow import branch, loop
from sdops.importers.onnx.formulas import (
    add_optional,
    cast,
    expand_dims,
    int_vector,
    look_up_option,
    ravel,
    refuse_any,
    require_positive,
    reshape,
    reshape_like,
    size_of,
    take,
    widen,
)
from sdops.importers.onnx.mappings.block_quantization import unpacked
from sdops.importers.onnx.mappings.fused_activations import swish
from sdops.importers.onnx.table import SourceNode, maps
from sdops.importers.onnx.values import Value

# It stands in for the number of bytes in a row of weights, if only a run shows that.
_LONGEST_ROW = 2**31
_ACTIVATIONS: dict[str, Callable[[Value], Value]] = {
    "gelu": lambda x: x.emit("gelu", x, approximate=True),
    "identity": lambda x: x,
    "relu": lambda x: x.emit("relu", x),
    "relu2": lambda x: x.emit("square", x.emit("relu", x)),
    "silu": swish,
}


class _Layer(NamedTuple):
    """One dense layer of every expert, with weights [experts, outputs, inputs].

    If there are `scales`, the weights and `zeros` are codes of `bits` bits, packed into bytes
    along their last axes. A scale is for a block of a row or, if `block_size` is 0, for a row.
    """

    weights: Value
    bias: Value | None
    scales: Value | None = None
    zeros: Value | None = None
    bits: int = 8
    block_size: int = 0

    def apply(self, expert: Value, x: Value) -> Value:
        emit, weights = x.emit, take(self.weights, 0, expert)
        if self.scales is None:
            # With the weights on the left, they are read where they lie, and are not rearranged.
            matrix = cast(weights, x.dtype)
            (y,) = branch(
                size_of(x, 0) < 2,
                lambda: [expand_dims(emit("matmul", matrix, take(x, 0, 0)), 0)],
                lambda: [emit("transpose", emit("matmul", matrix, x, transpose_b=True))],
            )
        else:
            rows, row_bytes = size_of(weights, 0), weights.known_size(1)
            scales = reshape(cast(take(self.scales, 0, expert), x.dtype), rows, -1)
            zeros = self.zeros and take(self.zeros, 0, expert)
            zeros = zeros and reshape(
                unpacked(zeros, self.bits, size_of(self.scales, -1)), rows, -1
            )
            block_size = self.block_size or (row_bytes or _LONGEST_ROW) * 8 // self.bits
            y = emit(
                "matmul_nbits", x, weights, scales, zeros, bits=self.bits, block_size=block_size
            )
        return add_optional(y, self.bias and take(self.bias, 0, expert))


class _Activation(NamedTuple):
    """The attributes that describe what lies between an expert's layers."""

    kind: str
    alpha: float
    beta: float
    fusion: int
    limit: float | None
    limits_result: int

    def apply(self, first: Value, third: Value | None) -> Value:
        """Returns the second layer's input, from the outputs of the first and the third."""
        if self.kind not in ("swiglu", "geglu"):
            y = look_up_option("activation_type", self.kind, _ACTIVATIONS)(first)
            return y if third is None else y * third
        emit, gate = first.emit, first
        if third is None:
            # Older files interleave the two halves without saying so.
            if look_up_option("swiglu_fusion", self.fusion, {0: True, 1: True, 2: False}):
                gate, third = first[:, 0::2], first[:, 1::2]
            else:
                gate, third = emit.with_outputs(2, "split", first, 1, count=2)
        if self.kind == "geglu":
            return _ACTIVATIONS["gelu"](gate) * third
        if self.limit is None:
            return swish(gate, self.alpha) * (third + self.beta)
        if self.limits_result:
            gate = emit("minimum", swish(gate, self.alpha), self.limit)
        else:
            gate = swish(emit("minimum", gate, self.limit), self.alpha)
        return gate * (emit("clipbyvalue", third, -self.limit, self.limit) + self.beta)


def _mix(
    x: Value,
    logits: Value,
    shares: Value | None,
    layers: tuple[_Layer, _Layer, _Layer | None],
    activation: _Activation,
    k: int,
    normalizes: int,
) -> Value:
    """Returns the sum over each token's `k` best experts, weighted by `shares` or a softmax."""
    require_positive(k=k)
    emit, (first, second, third) = x.emit, layers
    tokens = reshape(widen(x), size_of(logits, 0), size_of(x, -1))
    _, chosen = emit.with_outputs(2, "top_k", logits, k)
    shares = emit("softmax", widen(logits)) if shares is None else widen(shares)
    shares = emit("gather_elements", shares, chosen, axis=1)
    if normalizes:
        shares = emit("divide_no_nan", shares, emit("reduce_sum", shares, 1, keep_dims=True))
    chosen, shares = ravel(chosen), reshape(shares, -1, 1)
    count = size_of(logits, 1)

    def lowest_above(expert: Value | int) -> Value:
        """Returns the next expert that has tokens, or the number of experts if there is none."""
        later = emit("select", chosen > expert, chosen, count)
        return emit("reduce_min", int_vector(emit, later, count))

    def step(_: Value, state: list[Value]) -> list[Value]:
        _goes_on, expert, total = state
        picks = ravel(emit("Where", emit("equals", chosen, expert)))
        rows = emit("gather", tokens, picks // k)
        hidden = activation.apply(first.apply(expert, rows), third and third.apply(expert, rows))
        y = second.apply(expert, hidden) * emit("gather", shares, picks)
        following = lowest_above(expert)
        return [following < count, following, emit("scatter_add", total, picks // k, y)]

    start = lowest_above(-1)
    initial = [start < count, start, emit("zeros_as", tokens)]
    total = loop(emit, None, initial, step, stops=True)[0][2]
    return cast(reshape_like(total, x), x.dtype)


@maps("com.microsoft.MoE")
def _mixture(
    node: SourceNode,
    x: Value,
    logits: Value,
    weights1: Value,
    bias1: Value | None,
    weights2: Value,
    bias2: Value | None = None,
    weights3: Value | None = None,
    bias3: Value | None = None,
    *,
    activation_alpha: float = 1.0,
    activation_beta: float = 0.0,
    activation_type: str = "relu",
    k: int = 1,
    normalize_routing_weights: int = 0,
    swiglu_fusion: int = 0,
    swiglu_limit: float | None = None,
    swiglu_limit_after_activation: int = 0,
    use_sparse_mixer: int = 0,
) -> Value:
    refuse_any(use_sparse_mixer=use_sparse_mixer)
    layers = (
        _Layer(weights1, bias1),
        _Layer(weights2, bias2),
        _Layer(weights3, bias3) if weights3 else None,
    )
    activation = _Activation(
        activation_type, activation_alpha, activation_beta,
        swiglu_fusion, swiglu_limit, swiglu_limit_after_activation,
    )  # fmt: skip
    return _mix(x, logits, None, layers, activation, k, normalize_routing_weights)


@maps("com.microsoft.QMoE")
def _quantized_mixture(
    node: SourceNode,
    x: Value,
    logits: Value,
    weights1: Value,
    scales1: Value | None,
    bias1: Value | None,
    weights2: Value,
    scales2: Value | None = None,
    bias2: Value | None = None,
    weights3: Value | None = None,
    scales3: Value | None = None,
    bias3: Value | None = None,
    zeros1: Value | None = None,
    zeros2: Value | None = None,
    zeros3: Value | None = None,
    shares: Value | None = None,
    global_scale1: Value | None = None,
    global_scale2: Value | None = None,
    *,
    accuracy_level: int = 0,  # It allows less accurate arithmetic, but does not ask for it.
    activation_alpha: float = 1.0,
    activation_beta: float = 0.0,
    activation_type: str = "relu",
    block_size: int = 0,
    expert_weight_bits: int = 4,
    fc1_expert_weight_bits: int = 0,
    fc2_expert_weight_bits: int = 0,
    fc3_expert_weight_bits: int = 0,
    k: int = 1,
    normalize_routing_weights: int = 0,
    quant_type: str = "int",
    swiglu_fusion: int = 0,
    swiglu_limit: float | None = None,
    swiglu_limit_after_activation: int = 0,
    use_sparse_mixer: int = 0,
    weights_prepacked: int = -1,
) -> Value:
    refuse_any(
        quant_type=quant_type != "int",
        global_scale=global_scale1 or global_scale2,
        use_sparse_mixer=use_sparse_mixer,
        weights_prepacked=weights_prepacked == 1,
    )

    def layer(
        weights: Value, bias: Value | None, scales: Value | None, zeros: Value | None, bits: int
    ) -> _Layer:
        if scales is None:
            raise GraphError("the scales of a layer's weights are missing")
        bits = look_up_option("expert_weight_bits", bits or expert_weight_bits, {2: 2, 4: 4, 8: 8})
        return _Layer(weights, bias, scales, zeros, bits, block_size)

    layers = (
        layer(weights1, bias1, scales1, zeros1, fc1_expert_weight_bits),
        layer(weights2, bias2, scales2, zeros2, fc2_expert_weight_bits),
        layer(weights3, bias3, scales3, zeros3, fc3_expert_weight_bits) if weights3 else None,
    )
    activation = _Activation(
        activation_type, activation_alpha, activation_beta,
        swiglu_fusion, swiglu_limit, swiglu_limit_after_activation,
    )  # fmt: skip
    return _mix(x, logits, shares, layers, activation, k, normalize_routing_weights)
