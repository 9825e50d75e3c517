"""The mapping for RotaryEmbedding, the rotary position embedding (RoPE) of transformers."""

from sdops.importers.onnx.formulas import (
    cast,
    expand_dims,
    product,
    rank_of,
    require,
    reshape,
    reshape_like,
    shape_of,
    size_of,
    slice_axis,
    take,
    widen,
)
from sdops.importers.onnx.table import SourceNode, maps
from sdops.importers.onnx.values import Value


@maps("RotaryEmbedding")
def _rotary_embedding(
    node: SourceNode,
    x: Value,
    cosines: Value,
    sines: Value,
    positions: Value | None = None,
    *,
    interleaved: int,
    rotary_embedding_dim: int,
    num_heads: int = 0,
) -> Value:
    """Rotates pairs of features of `x` by an angle that depends on each token's position.

    `x` is [batch, heads, time, width] or [batch, time, heads * width].
    """
    emit, rank = node.emit, rank_of(x)
    is_packed = emit("equals", rank, 3)
    fits = emit("equals", rank, 4) | (is_packed & emit.constant(num_heads > 0))
    message = "X must have rank 4, or rank 3 if there is num_heads, got rank {}"
    packed_heads = require(
        fits, emit("select", is_packed, emit.constant(num_heads), 1), message, rank
    )
    # Both layouts become [batch, heads, time, heads, width], with size 1 for one of the head axes.
    leading = size_of(x, 0), product(shape_of(x, 1, -2)), size_of(x, -2), packed_heads
    width = size_of(x, -1) // packed_heads
    heads = reshape(widen(x), *leading, width)
    half = (emit.constant(rotary_embedding_dim) if rotary_embedding_dim else width) // 2

    def per_token(table: Value) -> Value:
        """Returns each token's row of a cosine or sine table, shaped to broadcast over heads."""
        rows = table if positions is None else emit("gather", table, positions, wrap_negative=True)
        return expand_dims(widen(slice_axis(rows, 2, 0, half)), 1, 3)

    cosine, sine = per_token(cosines), per_token(sines)
    pair_axis, pair_shape = (5, (half, 2)) if interleaved else (4, (2, half))
    rotated_part = slice_axis(heads, 4, 0, half * 2) if rotary_embedding_dim else heads
    pairs = reshape(rotated_part, *leading, *pair_shape)
    first, second = take(pairs, pair_axis, 0), take(pairs, pair_axis, 1)
    parts = cosine * first - sine * second, sine * first + cosine * second
    y = reshape(emit("stack", *parts, axis=pair_axis), *leading, half * 2)
    if rotary_embedding_dim:
        y = emit("concat", y, slice_axis(heads, 4, half * 2), axis=4)
    return cast(reshape_like(y, x), x.dtype)
