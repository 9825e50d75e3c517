"""Mappings for ONNX Runtime's GroupQueryAttention and SparseAttention, whose heads share keys.

Shapes are named as in `fused_attention`. Each sequence in the batch has its own length, so the new
tokens go to a different place in each one's cache.
"""

from typing import NamedTuple

from sdops.core.errors import GraphError
from sdops.importers.onnx.formulas import (
    add_optional,
    arange,
    as_index,
    cast,
    expand_dims,
    int_vector,
    look_up_option,
    ravel,
    refuse_any,
    require,
    require_positive,
    require_together,
    reshape,
    scalar,
    shape_of,
    size_of,
    slice_axis,
    widen,
)
from sdops.importers.onnx.mappings.fused_attention import (
    HIDDEN,
    merge_heads,
    scaled_scores,
    split_heads,
)
from sdops.importers.onnx.mappings.normalization import rms_norm
from sdops.importers.onnx.mappings.rotary import rotate
from sdops.importers.onnx.table import SourceNode, maps
from sdops.importers.onnx.values import Value


class _Keys(NamedTuple):
    """The keys and values that the queries are compared with, and the caches for the next run.

    `positions` broadcasts to [B, T], and is negative for a row that holds no token.
    """

    keys: Value
    values: Value
    positions: Value
    caches: list[Value]


def _rearranged(whole: Value, rows: Value, is_used: Value) -> Value:
    """Returns each sequence's `rows` of [B, H, T, D], with zeros where a row is not used."""
    emit = whole.emit
    picked = emit("gather", whole, emit("select", is_used, rows, 0), 2, batch_dims=1)
    return emit("select", expand_dims(is_used, 1, 3), picked, 0)


def _growing_cache(
    joined: list[Value], held: Value, starts: Value, ends: Value, total: Value
) -> _Keys:
    """Puts the new tokens at positions `starts` to `ends` of caches that have every position.

    `joined` has the keys and the values, each as `held` rows of the old cache and then the new.
    """
    emit = held.emit
    # The cache keeps its size if it has room.
    capacity = emit("maximum", held, total)
    slots = arange(capacity)
    # Lengths that do not fit the cache give the row -1, which is an error.
    old = emit("select", (slots < held) & (ends <= capacity), slots, -1)
    rows = emit("select", slots < starts, old, slots - starts + held)
    caches = [_rearranged(each, rows, slots < ends) for each in joined]
    keys, values = (slice_axis(each, 2, 0, total) for each in caches)
    return _Keys(keys, values, expand_dims(arange(total), 0), caches)


def _sliding_cache(
    joined: list[Value], held: Value, starts: Value, ends: Value, window: int
) -> _Keys:
    """Does the same for caches of `held` rows, which drop a block of old tokens when full."""
    emit, block = held.emit, held - (window - 1)
    block = require(block > 0, block, "the cache has {} rows, fewer than local_window_size", held)
    old, new = (emit("maximum", (x - held + block - 1) // block, 0) * block for x in (starts, ends))
    wanted = arange(held) + new
    rows = emit("select", wanted < starts, wanted - old, wanted - starts + held)
    caches = [_rearranged(each, rows, wanted < ends) for each in joined]
    kept = arange(held) + old
    added = arange(size_of(joined[0], 2) - held) + starts
    positions = emit("concat", emit("select", kept < starts, kept, -1), added, axis=1)
    # An unused row may hold anything, and a weight of 0 would not cancel a NaN.
    values = emit("select", expand_dims(positions >= 0, 1, 3), joined[1], 0)
    return _Keys(joined[0], values, positions, caches)


def _softmax_with_sink(scores: Value, sink: Value) -> Value:
    """Returns the softmax of [B, H, S, T], where each head has one more score that is dropped."""
    emit = scores.emit
    shape = int_vector(emit, shape_of(scores, 0, 3), 1)
    column = emit("broadcast_to", reshape(cast(sink, scores.dtype), -1, 1, 1), shape)
    return slice_axis(emit("softmax", emit("concat", scores, column, axis=3)), 3, 0, -1)


@maps("com.microsoft.GroupQueryAttention")
def _group_query_attention(
    node: SourceNode,
    query: Value,
    key: Value | None,
    value: Value | None,
    past_key: Value | None,
    past_value: Value | None,
    last_positions: Value,
    total_length: Value,
    cosines: Value | None = None,
    sines: Value | None = None,
    position_ids: Value | None = None,
    attention_bias: Value | None = None,
    sink: Value | None = None,
    k_scale: Value | None = None,
    v_scale: Value | None = None,
    q_norm_weight: Value | None = None,
    k_norm_weight: Value | None = None,
    query_lengths: Value | None = None,
    *,
    num_heads: int,
    kv_num_heads: int,
    causal: int = 1,
    do_rotary: int = 0,
    k_norm_epsilon: float | None = None,
    k_quant_type: str = "NONE",
    kv_cache_bit_width: int = 0,
    local_window_size: int = -1,
    q_norm_epsilon: float | None = None,
    qk_norm_epsilon: float = 1e-6,
    qk_output: int = 0,
    rotary_interleaved: int = 0,
    scale: float = 0.0,
    sliding_window_cache: int = 0,
    smooth_softmax: int = 0,
    softcap: float = 0.0,
    v_quant_type: str = "NONE",
) -> list[Value]:
    refuse_any(
        k_quant_type=k_quant_type != "NONE",
        v_quant_type=v_quant_type != "NONE",
        kv_cache_bit_width=kv_cache_bit_width,
        k_scale=k_scale,
        v_scale=v_scale,
        sliding_window_cache=sliding_window_cache and (attention_bias or qk_output),
    )
    require_positive(num_heads=num_heads, kv_num_heads=kv_num_heads)
    require_together(key=key, value=value)
    require_together(past_key=past_key, past_value=past_value)
    if num_heads % kv_num_heads:
        raise GraphError(f"num_heads, {num_heads}, is no multiple of kv_num_heads, {kv_num_heads}")
    emit, dtype = node.emit, query.dtype
    q, k, v = _heads(query, key, value, num_heads, kv_num_heads)
    if q_norm_weight and k_norm_weight:
        q = rms_norm(node, q, widen(q_norm_weight), epsilon=q_norm_epsilon or qk_norm_epsilon)[0]
        k = rms_norm(node, k, widen(k_norm_weight), epsilon=k_norm_epsilon or qk_norm_epsilon)[0]

    # These are [B, 1]. A prompt that is shorter than S is padded on the right.
    count, total = size_of(q, 2), scalar(as_index(total_length))
    lengths = expand_dims(ravel(as_index(last_positions)), 1) + 1
    given = expand_dims(as_index(query_lengths), 1) if query_lengths else count
    starts = emit("maximum", lengths - given, 0)
    positions = starts + arange(count)
    if do_rotary:
        if cosines is None or sines is None:
            raise GraphError("do_rotary needs the inputs cos_cache and sin_cache")
        at = emit("select", arange(count) < given, positions, 0) if query_lengths else positions
        if position_ids is not None:  # For a prompt, only the first id counts.
            is_prompt = emit("equals", count, total) & emit.constant(query_lengths is None)
            at = emit("select", is_prompt, ravel(position_ids)[0] + arange(count), position_ids)
        q, k = _rotated(q, k, cosines, sines, at, rotary_interleaved)

    held = emit.constant(0) if past_key is None else size_of(past_key, 2)
    joined = [
        emit("concat", widen(old), new, axis=2) if old else new
        for old, new in ((past_key, k), (past_value, v))
    ]
    if sliding_window_cache:
        require_positive(local_window_size=local_window_size)
        seen = _sliding_cache(joined, held, starts, lengths, local_window_size)
    else:
        # A node with no new keys reads a cache that another layer has already filled.
        first = lengths if k.known_size(2) == 0 else starts
        seen = _growing_cache(joined, held, first, first + size_of(k, 2), total)

    # The heads that share keys take part in one product, so that the keys are not repeated.
    batch, columns = size_of(q, 0), size_of(seen.keys, 2)
    grouped, apart = (batch, kv_num_heads, count * (num_heads // kv_num_heads)), shape_of(q, 0, 3)
    scores = scaled_scores(reshape(q, *grouped, size_of(q, 3)), seen.keys, scale)
    scores = reshape(
        emit("tanh", scores / softcap) * softcap if softcap > 0 else scores, apart, columns
    )
    bias = attention_bias and slice_axis(attention_bias, 3, 0, columns)
    scores = add_optional(scores, bias)
    is_seen = _visible(positions, seen.positions, lengths, causal, local_window_size)
    masked = emit("select", is_seen, scores, HIDDEN)
    sink = sink or (emit.constant(0.0) if smooth_softmax == 1 else None)
    weights = _softmax_with_sink(masked, sink) if sink else emit("softmax", masked)
    y = emit("matmul", reshape(weights, *grouped, columns), seen.values)
    results = [merge_heads(reshape(y, apart, size_of(y, 3))), *seen.caches]
    results += look_up_option("qk_output", qk_output, {0: [], 1: [masked], 2: [weights]})
    return [cast(each, dtype) for each in results]


def _heads(
    query: Value, key: Value | None, value: Value | None, heads: int, shared: int
) -> list[Value]:
    """Returns the queries, keys and values split into heads. `query` may hold all three."""
    if key is None or value is None:
        packed = split_heads(query, heads + 2 * shared)
        return query.emit.with_outputs(3, "split_v", packed, [heads, shared, shared], 1)
    width = size_of(query, 2) // heads
    return [split_heads(query, heads), *(split_heads(x, shared, width) for x in (key, value))]


def _rotated(
    query: Value, key: Value, cosines: Value, sines: Value, positions: Value, interleaved: int
) -> list[Value]:
    """Returns the queries and keys with the rotary embedding of `positions`, which is [B, S]."""
    tables = cosines, sines
    rows = [expand_dims(widen(query.emit("gather", x, positions)), 1) for x in tables]
    half = cosines.known_size(1)
    is_whole = half is not None and half * 2 == query.known_size(3)
    return [
        x if x.known_size(2) == 0 else rotate(x, *rows, interleaved=interleaved, is_whole=is_whole)
        for x in (query, key)
    ]


def _visible(queries: Value, keys: Value, lengths: Value, causal: int, window: int) -> Value:
    """Returns whether each query sees each key, as [B, 1, S, T], from their positions."""
    emit, keys = keys.emit, expand_dims(keys, 1, 1)
    latest = emit("minimum", queries, lengths - 1) if causal else lengths - 1
    latest = expand_dims(latest, 1, 3)
    earliest = emit("maximum", latest - (window - 1), 0) if window > 0 else 0
    return (keys >= earliest) & (keys <= latest)


@maps("com.microsoft.SparseAttention")
def _sparse_attention(
    node: SourceNode,
    query: Value,
    key: Value | None,
    value: Value | None,
    past_key: Value,
    past_value: Value,
    row_bounds: Value,
    column_blocks: Value,
    total_length: Value,
    lengths: Value,
    cosines: Value | None = None,
    sines: Value | None = None,
    *,
    kv_num_heads: int,
    num_heads: int,
    sparse_block_size: int,
    do_rotary: int = 0,
    rotary_interleaved: int = 0,
    scale: float = 0.0,
) -> list[Value]:
    """Heads take the layouts in turn. Each lists, by compressed rows, the blocks that are seen."""
    require_positive(num_heads=num_heads, sparse_block_size=sparse_block_size)
    emit, bounds, columns = node.emit, as_index(row_bounds), as_index(column_blocks)
    # The entries of a layout's row, and the blocks of their columns, give [layouts, rows, blocks].
    entries, blocks = arange(size_of(columns, 1)), arange(size_of(bounds, 1) - 1)
    bounds = expand_dims(bounds, 2)
    in_row = (entries >= bounds[:, :-1]) & (entries < bounds[:, 1:])
    in_column = emit("equals", expand_dims(columns, 2), blocks)
    counts = emit("matmul", cast(in_row, "float32"), cast(in_column, "float32"))
    layouts = emit("gather", counts, arange(emit.constant(num_heads)) % size_of(bounds, 0))

    count = size_of(query, 1)
    positions = emit("maximum", expand_dims(as_index(lengths), 1) - count, 0) + arange(count)
    keys = arange(scalar(total_length)) // sparse_block_size
    seen = emit("gather", emit("gather", layouts, positions // sparse_block_size, 1), keys, 3)
    bias = emit("select", emit("transpose", seen, [1, 0, 2, 3]) > 0, 0.0, HIDDEN)
    return _group_query_attention(
        node, query, key, value, past_key, past_value, lengths - 1, total_length, cosines, sines,
        attention_bias=bias, num_heads=num_heads, kv_num_heads=kv_num_heads, do_rotary=do_rotary,
        rotary_interleaved=rotary_interleaved, scale=scale,
    )  # fmt: skip
