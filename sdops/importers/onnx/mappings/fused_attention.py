"""Mappings for ONNX Runtime's Attention, QAttention and MultiHeadAttention, and their helpers.

In shapes, B is the batch size, H the number of heads and D their width. S is the number of queries
and T the number of keys, with those of earlier runs. Split into heads, a tensor is [B, H, S, D].
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sdops.core import dtypes
from sdops.core.errors import GraphError
from sdops.importers.onnx.control_flow import branch
from sdops.importers.onnx.formulas import (
    add_optional,
    arange,
    as_index,
    cast,
    expand_dims,
    product,
    rank_of,
    ravel,
    refuse_any,
    require_positive,
    require_together,
    reshape,
    scalar,
    shape_of,
    size_of,
    slice_axis,
    take,
    widen,
)
from sdops.importers.onnx.mappings.quantization import integer_matmul
from sdops.importers.onnx.mappings.rotary import rotate
from sdops.importers.onnx.table import SourceNode, maps
from sdops.importers.onnx.values import Value

# The score of a key that a query must not see. Unlike -inf, it leaves no row without a maximum.
HIDDEN = float(np.finfo(np.float32).min)
_ROTARY_BASE = 10000.0


def split_heads(x: Value, heads: int, width: Value | None = None) -> Value:
    """Returns [B, S, H * D] as [B, H, S, D], in the dtype that arithmetic is done in."""
    split = reshape(widen(x), shape_of(x, 0, 2), heads, width or size_of(x, 2) // heads)
    return x.emit("transpose", split, [0, 2, 1, 3])


def merge_heads(x: Value) -> Value:
    """Returns [B, H, S, D] as [B, S, H * D]."""
    shape = size_of(x, 0), size_of(x, 2), size_of(x, 1) * size_of(x, 3)
    return reshape(x.emit("transpose", x, [0, 2, 1, 3]), *shape)


def scaled_scores(query: Value, key: Value, scale: float) -> Value:
    """Returns the products of queries and keys times `scale`, for which 0 means 1 / sqrt(D)."""
    emit = query.emit
    factor = scale or emit("rsqrt", cast(size_of(query, -1), query.dtype))
    return emit("matmul", query, key, transpose_b=True) * factor


class _Scoring(NamedTuple):
    """The inputs and attributes that decide how much a query attends to each key."""

    mask: Value | None
    bias: Value | None
    mask_filter_value: float
    scale: float
    unidirectional: int

    def attend(self, query: Value, key: Value, value: Value, past: Value) -> tuple[Value, Value]:
        """Returns the result as [B, S, H * D], and the scores. `past` keys precede the queries."""
        emit, count, total = query.emit, size_of(query, 2), size_of(key, 2)
        scores = add_optional(scaled_scores(query, key, self.scale), self.bias)
        if self.mask is not None:
            kept = _kept_keys(self.mask, size_of(query, 0), past, count, total)
            scores += emit("select", kept, emit.constant(0, scores.dtype), self.mask_filter_value)
        if self.unidirectional:
            # As in ONNX Runtime, the last query sees every key, even if there are more keys.
            last = emit("select", arange(count) < count - 1, arange(count) + past, total)
            scores = emit("select", arange(total) <= expand_dims(last, 1), scores, HIDDEN)
        return merge_heads(emit("matmul", emit("softmax", scores), value)), scores


def _kept_keys(mask: Value, batch: Value, past: Value, count: Value, total: Value) -> Value:
    """Returns a padding mask of any form as bools that broadcast to [B, H, S, T]."""

    def from_bounds() -> list[Value]:
        """The mask has the ends of the sequences and, if it has 2 * B entries, then the starts."""
        bounds, keys = as_index(mask), arange(total)
        ends, starts = (
            reshape(each, batch, 1, 1, 1)
            for each in (slice_axis(bounds, 0, 0, batch), slice_axis(bounds, 0, -batch))
        )
        has_starts = mask.emit("equals", size_of(mask, 0), batch * 2)
        return [(keys < ends) & (keys >= starts * cast(has_starts, dtypes.INT64))]

    def from_square() -> list[Value]:
        """The mask is [B, 1, M, M], for sequences of up to M tokens."""
        return [slice_axis(slice_axis(mask, 2, past, past + count), 3, 0, total) > 0]

    def from_flags() -> list[Value]:
        """The mask is [B, T] or [B, S, T]."""
        rows = product(shape_of(mask, 1, -1))
        return [reshape(mask, size_of(mask, 0), 1, rows, size_of(mask, -1)) > 0]

    rank = rank_of(mask)
    return branch(rank < 2, from_bounds, lambda: branch(rank > 3, from_square, from_flags))[0]


def _append(past: Value | None, new: Value, filled: Value | None) -> tuple[Value, Value]:
    """Returns the keys or values of all tokens so far, and the cache for the next run.

    If `filled` is given, `past` is a buffer with that many tokens, which keeps its size.
    """
    if past is None:
        return new, new
    emit, past = new.emit, cast(past, new.dtype)
    if filled is None:
        whole = emit("concat", past, new, axis=2)
        return whole, whole
    whole = emit("concat", slice_axis(past, 2, 0, filled), new, axis=2)
    return whole, emit("concat", whole, slice_axis(past, 2, size_of(whole, 2)), axis=2)


def _rotate_by_position(x: Value, first: Value, width: int) -> Value:
    """Applies GPT-NeoX's rotary embedding to tokens from position `first` on."""
    emit = x.emit
    half = (emit.constant(width) if width else size_of(x, 3)) // 2
    fractions = cast(arange(half), x.dtype) / cast(half, x.dtype)
    positions = cast(arange(size_of(x, 2)) + first, x.dtype)
    angles = expand_dims(positions, 1) * emit("exp", fractions * -math.log(_ROTARY_BASE))
    return rotate(x, emit("cos", angles), emit("sin", angles), interleaved=0, is_whole=not width)


def _self_attention(
    node: SourceNode,
    projections: Sequence[Value],
    heads: int,
    scoring: _Scoring,
    past: Value | None,
    filled: Value | None,
    rotary_width: int | None,
) -> list[Value]:
    """Returns the outputs of Attention from its queries, keys and values, each [B, S, H * D]."""
    require_positive(num_heads=heads)
    emit, dtype = node.emit, projections[0].dtype
    query, key, value = (split_heads(each, heads) for each in projections)
    before = emit.constant(0) if past is None else filled or size_of(past, 3)
    if rotary_width is not None:
        query, key = (_rotate_by_position(each, before, rotary_width) for each in (query, key))
    (key, value), caches = zip(
        *(_append(past and take(past, 0, at), new, filled) for at, new in enumerate((key, value))),
        strict=True,
    )
    y, _ = scoring.attend(query, key, value, before)
    results = [y, emit("stack", *caches)] if node.uses_output(1) else [y]
    return [cast(each, dtype) for each in results]


def _split_projections(x: Value, sizes: tuple[int, ...] = ()) -> list[Value]:
    """Cuts the last axis into queries, keys and values, by default of equal widths."""
    if not sizes:
        return x.emit.with_outputs(3, "split", x, -1, count=3)
    if len(sizes) != 3:
        raise GraphError(f"qkv_hidden_sizes must have 3 entries, got {list(sizes)}")
    return x.emit.with_outputs(3, "split_v", x, list(sizes), -1)


@maps("com.microsoft.Attention")
def _attention(
    node: SourceNode,
    x: Value,
    weights: Value,
    bias: Value | None = None,
    mask: Value | None = None,
    past: Value | None = None,
    attention_bias: Value | None = None,
    past_length: Value | None = None,
    *,
    num_heads: int,
    do_rotary: int = 0,
    mask_filter_value: float = -10000.0,
    past_present_share_buffer: int = 0,
    qkv_hidden_sizes: tuple[int, ...] = (),
    rotary_embedding_dim: int = 0,
    scale: float = 0.0,
    unidirectional: int = 0,
) -> list[Value]:
    filled = None
    if past_present_share_buffer and past is not None:
        if past_length is None:
            raise GraphError("past_present_share_buffer needs the input past_sequence_length")
        filled = scalar(as_index(past_length))
    projected = add_optional(node.emit("matmul", x.with_rank(3), weights.with_rank(2)), bias)
    scoring = _Scoring(mask, attention_bias, mask_filter_value, scale, unidirectional)
    projections = _split_projections(projected, qkv_hidden_sizes)
    rotary_width = rotary_embedding_dim if do_rotary else None
    return _self_attention(node, projections, num_heads, scoring, past, filled, rotary_width)


@maps("com.microsoft.QAttention")
def _quantized_attention(
    node: SourceNode,
    x: Value,
    weights: Value,
    bias: Value,
    x_scale: Value,
    weight_scale: Value,
    mask: Value | None = None,
    x_zero: Value | None = None,
    weight_zero: Value | None = None,
    past: Value | None = None,
    *,
    num_heads: int,
    do_rotary: int = 0,
    mask_filter_value: float = -10000.0,
    past_present_share_buffer: int = 0,
    scale: float = 0.0,
    unidirectional: int = 0,
) -> list[Value]:
    refuse_any(past_present_share_buffer=past_present_share_buffer)
    total = integer_matmul(node, x.with_rank(3), weights.with_rank(2), x_zero, weight_zero)
    factor = widen(scalar(x_scale)) * widen(ravel(weight_scale))
    projections = _split_projections(cast(cast(total, factor.dtype) * factor, bias.dtype) + bias)
    scoring = _Scoring(mask, None, mask_filter_value, scale, unidirectional)
    rotary_width = 0 if do_rotary else None
    return _self_attention(node, projections, num_heads, scoring, past, None, rotary_width)


def _unpack(packed: Value, count: int) -> list[Value]:
    """Returns [B, S, H, count, D] as `count` tensors of shape [B, S, H * D]."""
    packed = packed.with_rank(5)
    shape = shape_of(packed, 0, 2), size_of(packed, 2) * size_of(packed, 4)
    return [reshape(take(packed, 3, at), *shape) for at in range(count)]


@maps("com.microsoft.MultiHeadAttention")
def _multi_head_attention(
    node: SourceNode,
    query: Value,
    key: Value | None = None,
    value: Value | None = None,
    bias: Value | None = None,
    mask: Value | None = None,
    attention_bias: Value | None = None,
    past_key: Value | None = None,
    past_value: Value | None = None,
    past_length: Value | None = None,
    cache_indirection: Value | None = None,
    *,
    num_heads: int,
    mask_filter_value: float = -10000.0,
    scale: float = 0.0,
    unidirectional: int = 0,
) -> list[Value]:
    refuse_any(cache_indirection=cache_indirection)
    require_positive(num_heads=num_heads)
    require_together(past_key=past_key, past_value=past_value)
    if key is None:
        query, key, value = _unpack(query, 3)
    elif value is None:
        key, value = _unpack(key, 2)
    width = size_of(query, 2)

    def heads_of(x: Value, start: Value | int, stop: Value | None) -> Value:
        return split_heads(add_optional(x, bias and slice_axis(bias, 0, start, stop)), num_heads)

    # Keys and values that are already split are those of an earlier run, and have their bias.
    new_key, new_value = branch(
        rank_of(key) > 3,
        lambda: [widen(key), widen(value)],
        lambda: [heads_of(key, width, width * 2), heads_of(value, width * 2, None)],
    )
    filled = past_length and scalar(as_index(past_length))
    keys, key_cache = _append(past_key, new_key, filled)
    values, value_cache = _append(past_value, new_value, filled)
    before = node.emit.constant(0) if past_key is None else filled or size_of(past_key, 2)
    scoring = _Scoring(mask, attention_bias, mask_filter_value, scale, unidirectional)
    y, scores = scoring.attend(heads_of(query, 0, width), keys, values, before)
    results = [y, key_cache, value_cache, scores][: len(node.outputs)]
    return [cast(each, query.dtype) for each in results]


@maps("com.microsoft.RelativePositionBias")
def _relative_position_bias(
    node: SourceNode,
    table: Value,
    query_length: Value,
    key_length: Value,
    *,
    max_distance: int,
    is_bidirectional: int = 0,
) -> Value:
    """Returns T5's bias as [1, H, S, T]. `table` has shape [buckets, H], but is column-major."""
    emit, buckets = node.emit, size_of(table, 0)
    ahead = arange(scalar(key_length)) - expand_dims(arange(scalar(query_length)), 1)
    count = buckets // 2 if is_bidirectional else buckets
    distance = abs(ahead) if is_bidirectional else emit("maximum", -ahead, 0)
    # Half of the buckets hold one distance each, and the others grow geometrically.
    exact = count // 2
    start = cast(exact, dtypes.FLOAT32)
    growth = emit("log", cast(emit("maximum", distance, exact), dtypes.FLOAT32) / start)
    steps = growth / emit("log", max_distance / start) * cast(count - exact, dtypes.FLOAT32)
    far = emit("minimum", exact + cast(steps, dtypes.INT64), count - 1)
    bucket = emit("select", distance < exact, distance, far)
    if is_bidirectional:
        bucket += cast(ahead > 0, dtypes.INT64) * count
    return emit("gather", reshape(table, 1, size_of(table, 1), buckets), bucket, 2)


@maps("com.microsoft.LinearAttention")
def _linear_attention(
    node: SourceNode,
    query: Value,
    key: Value,
    value: Value,
    past: Value | None = None,
    decay: Value | None = None,
    beta: Value | None = None,
    *,
    kv_num_heads: int,
    q_num_heads: int,
    chunk_size: int = 64,
    scale: float = 0.0,
    state_window: int = 0,
    update_rule: str = "gated_delta",
) -> Sequence[Value | None]:
    refuse_any(state_window=state_window)
    return node.expand(query, key, value, past, decay, beta)
