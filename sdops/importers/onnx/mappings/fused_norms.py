"""Mappings for ONNX Runtime's normalisations, most of which first add up their inputs."""

from collections.abc import Sequence

from sdops.core import dtypes
from sdops.importers.onnx.formulas import (
    add_optional,
    arange,
    cast,
    expand_dims,
    look_up_option,
    product,
    require_positive,
    require_together,
    reshape,
    reshape_like,
    scalar,
    shape_of,
    size_of,
    widen,
)
from sdops.importers.onnx.mappings.fused_activations import swish
from sdops.importers.onnx.mappings.normalization import layer_norm, normalize_groups, rms_norm
from sdops.importers.onnx.table import SourceNode, maps
from sdops.importers.onnx.values import Value


@maps("com.microsoft.SkipLayerNormalization")
def _skip_layer_norm(
    node: SourceNode,
    x: Value,
    skip: Value,
    scale: Value,
    offset: Value | None = None,
    bias: Value | None = None,
    *,
    epsilon: float = 1e-12,
) -> Sequence[Value]:
    total = add_optional(x, bias) + skip
    return [*layer_norm(node, total, scale, offset, epsilon=epsilon), total]


@maps("com.microsoft.SkipSimplifiedLayerNormalization")
def _skip_rms_norm(
    node: SourceNode,
    x: Value,
    skip: Value,
    scale: Value,
    bias: Value | None = None,
    *,
    epsilon: float = 1e-12,
) -> Sequence[Value]:
    total = add_optional(x, bias) + skip
    y, *factor = rms_norm(node, total, scale, epsilon=epsilon)
    return [y, node.emit("zeros_as", factor[0]), factor[0], total] if factor else [y]


def _embed_and_normalize(
    node: SourceNode,
    rows: Sequence[Value],
    scale: Value,
    offset: Value,
    mask: Value | None,
    epsilon: float,
) -> list[Value]:
    """Returns the layer norm of the sum of `rows`, each sequence's length, and that sum."""
    emit, total = node.emit, sum(rows[1:], rows[0])
    if mask is None:
        lengths = emit("fill", shape_of(total, 0, 1), emit.constant(0, dtypes.INT32))
    else:
        lengths = emit("reduce_sum", cast(emit("equals", mask, 1), dtypes.INT32), 1)
    return [emit("layer_norm", total, scale, offset, epsilon=epsilon), lengths, total]


@maps("com.microsoft.EmbedLayerNormalization")
def _embed_layer_norm(
    node: SourceNode,
    ids: Value,
    segment_ids: Value | None,
    word_table: Value,
    position_table: Value,
    segment_table: Value | None,
    scale: Value,
    offset: Value,
    mask: Value | None = None,
    positions: Value | None = None,
    *,
    epsilon: float = 1e-12,
    mask_index_type: int = 1,  # It only says whether the node has its second output.
) -> list[Value]:
    pairs = [(word_table, ids), (position_table, positions or arange(size_of(ids, 1)))]
    rows = [node.emit("gather", *pair) for pair in pairs]
    require_together(segment_ids=segment_ids, segment_embedding=segment_table)
    if segment_table:
        rows.append(node.emit("gather", segment_table, segment_ids))
    return _embed_and_normalize(node, rows, scale, offset, mask, epsilon)


@maps("com.microsoft.QEmbedLayerNormalization")
def _quantized_embed_layer_norm(
    node: SourceNode,
    ids: Value,
    segment_ids: Value | None,
    word_table: Value,
    position_table: Value,
    segment_table: Value | None,
    gamma: Value,
    beta: Value,
    mask: Value | None,
    word_scale: Value,
    position_scale: Value,
    segment_scale: Value | None,
    gamma_scale: Value,
    beta_scale: Value,
    word_zero: Value,
    position_zero: Value,
    segment_zero: Value | None,
    gamma_zero: Value,
    beta_zero: Value,
    *,
    epsilon: float = 1e-12,
) -> list[Value]:
    def real(steps: Value, scale: Value, zero: Value) -> Value:
        return (cast(steps, scale.dtype) - cast(scalar(zero), scale.dtype)) * scalar(scale)

    emit = node.emit
    rows = [
        real(emit("gather", word_table, ids), word_scale, word_zero),
        real(
            emit("gather", position_table, arange(size_of(ids, 1))), position_scale, position_zero
        ),
    ]
    require_together(
        segment_ids=segment_ids, segment_embedding=segment_table,
        segment_embedding_scale=segment_scale, segment_embedding_zero_point=segment_zero,
    )  # fmt: skip
    if segment_scale and segment_zero:
        rows.append(real(emit("gather", segment_table, segment_ids), segment_scale, segment_zero))
    scale, offset = real(gamma, gamma_scale, gamma_zero), real(beta, beta_scale, beta_zero)
    return _embed_and_normalize(node, rows, scale, offset, mask, epsilon)[:2]


@maps("com.microsoft.GroupNorm")
def _group_norm(
    node: SourceNode,
    x: Value,
    scale: Value,
    offset: Value,
    *,
    activation: int,
    groups: int,
    channels_last: int = 1,
    epsilon: float = 1e-5,
) -> Value:
    require_positive(groups=groups)
    emit, wide = node.emit, widen(x.with_rank(4))
    scale, offset = (expand_dims(cast(each, wide.dtype), 1, 2) for each in (scale, offset))
    y = normalize_groups(
        emit("transpose", wide, [0, 3, 1, 2]) if channels_last else wide, groups, epsilon
    )
    y = y * scale + offset
    y = swish(y) if look_up_option("activation", activation, {0: False, 1: True}) else y
    return cast(emit("transpose", y, [0, 2, 3, 1]) if channels_last else y, x.dtype)


@maps("com.microsoft.SkipGroupNorm")
def _skip_group_norm(
    node: SourceNode,
    x: Value,
    scale: Value,
    offset: Value,
    skip: Value,
    bias: Value | None = None,
    *,
    activation: int,
    groups: int,
    channels_last: int = 1,
    epsilon: float = 1e-5,
) -> list[Value]:
    """`skip` has the shape of `x`, or one value for each image and channel."""
    batch, channels = size_of(x, 0), size_of(scale, 0)
    if channels_last:
        flat = [reshape(each, batch, -1, channels) for each in (x, skip)]
    else:
        flat = [reshape(each, batch, channels, -1) for each in (x, skip)]
        bias = bias and expand_dims(bias, 1)
    total = reshape_like(add_optional(flat[0] + flat[1], bias), x)
    settings = {"activation": activation, "groups": groups, "channels_last": channels_last}
    return [_group_norm(node, total, scale, offset, epsilon=epsilon, **settings), total]


@maps("com.microsoft.GatedRMSNorm")
def _gated_rms_norm(
    node: SourceNode,
    x: Value,
    scale: Value,
    gate: Value,
    *,
    activation: str = "silu",
    epsilon: float = 1e-5,
) -> Value:
    """Normalises each run of as many features as `scale` has."""
    is_swish = look_up_option(
        "activation", activation, {"silu": True, "swish": True, "sigmoid": False}
    )
    width = size_of(scale, 0)
    runs = reshape(widen(x), product(shape_of(x)) // width, width)
    y = reshape_like(rms_norm(node, runs, widen(scale), epsilon=epsilon)[0], x)
    return cast(
        y * (swish(widen(gate)) if is_swish else node.emit("sigmoid", widen(gate))), x.dtype
    )
