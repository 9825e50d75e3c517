"""Mappings for the rotary position embedding (RoPE) of transformers."""

from sdops.core.errors import GraphError, UnsupportedError
from sdops.importers.onnx.control_flow import branch
from sdops.importers.onnx.formulas import (
    arange,
    cast,
    expand_dims,
    look_up_option,
    product,
    rank_of,
    require,
    reshape,
    reshape_like,
    scalar,
    shape_of,
    size_of,
    slice_axis,
    take,
    widen,
)
from sdops.importers.onnx.table import SourceNode, maps
from sdops.importers.onnx.values import Value


def rotate(x: Value, cosine: Value, sine: Value, *, interleaved: int, is_whole: bool) -> Value:
    """Rotates pairs of the first features of `x`, by one angle for each entry of `cosine`.

    `cosine` and `sine` broadcast against `x` on all axes but the last. `is_whole` says that every
    feature is in a pair.
    """
    emit, leading, half = x.emit, shape_of(x, 0, -1), size_of(cosine, -1)
    pair_axis, pair_shape = (-1, (half, 2)) if interleaved else (-2, (2, half))
    pairs = reshape(x if is_whole else slice_axis(x, -1, 0, half * 2), leading, *pair_shape)
    first, second = take(pairs, pair_axis, 0), take(pairs, pair_axis, 1)
    parts = cosine * first - sine * second, sine * first + cosine * second
    y = reshape(emit("stack", *parts, axis=pair_axis), leading, half * 2)
    y = y if is_whole else emit("concat", y, slice_axis(x, -1, half * 2), axis=-1)
    return y.with_shape(x.spec.shape)


def _rotate_heads(x: Value, heads: Value, rows: list[Value], interleaved: int, width: int) -> Value:
    """Rotates the first `width` features of each head, or all of them if that is 0.

    `x` is [batch, heads, time, features] or [batch, time, heads * features]. `rows` has the
    cosines and the sines, as [batch, time, angles].
    """
    emit, rank = x.emit, rank_of(x)
    is_packed = emit("equals", rank, 3)
    fits = emit("equals", rank, 4) | (is_packed & (heads > 0))
    message = "X must have rank 4, or rank 3 if there is num_heads, got rank {}"
    packed_heads = require(fits, emit("select", is_packed, heads, 1), message, rank)
    # Both layouts become [batch, heads, time, heads, features], with size 1 for one head axis.
    leading = size_of(x, 0), product(shape_of(x, 1, -2)), size_of(x, -2), packed_heads
    features = size_of(x, -1) // packed_heads
    half = (emit.constant(width) if width else features) // 2
    cosine, sine = (expand_dims(widen(slice_axis(each, 2, 0, half)), 1, 3) for each in rows)
    split = reshape(widen(x), *leading, features)
    y = rotate(split, cosine, sine, interleaved=interleaved, is_whole=not width)
    return cast(reshape_like(y, x), x.dtype)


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
    emit, rows = node.emit, [cosines, sines]
    if positions is not None:
        rows = [emit("gather", table, positions, wrap_negative=True) for table in rows]
    return _rotate_heads(x, emit.constant(num_heads), rows, interleaved, rotary_embedding_dim)


def _count_heads(x: Value, cosines: Value, num_heads: int, width: int, is_ragged: int) -> Value:
    """Returns `num_heads`, or if that is 0, the number that the size of the table implies."""
    if is_ragged:
        raise UnsupportedError("is_packed_batching")
    if width and not num_heads:
        raise GraphError("rotary_embedding_dim needs num_heads")
    return x.emit.constant(num_heads) if num_heads else size_of(x, -1) // (size_of(cosines, 1) * 2)


@maps("com.microsoft.RotaryEmbedding")
def _rotary_embedding_from_offset(
    node: SourceNode,
    x: Value,
    positions: Value,
    cosines: Value,
    sines: Value,
    *,
    interleaved: int = 0,
    is_packed_batching: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
    scale: float = 1.0,  # ONNX Runtime does not use it.
) -> Value:
    """`positions` is [batch, time], or holds only the position of the first token."""
    heads = _count_heads(x, cosines, num_heads, rotary_embedding_dim, is_packed_batching)
    (each_token,) = branch(
        rank_of(positions) < 2,
        lambda: [expand_dims(scalar(positions) + arange(size_of(x, -2)), 0)],
        lambda: [positions],
    )
    rows = [node.emit("gather", table, each_token) for table in (cosines, sines)]
    return _rotate_heads(x, heads, rows, interleaved, rotary_embedding_dim)


@maps("com.microsoft.MRotaryEmbedding")
def _multimodal_rotary_embedding(
    node: SourceNode,
    x: Value,
    positions: Value,
    cosines: Value,
    sines: Value,
    *,
    mrope_section: tuple[int, ...],
    mrope_layout: int = 0,
    interleaved: int = 0,
    is_packed_batching: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
    scale: float = 1.0,
) -> Value:
    """Each token has a position in time, height and width, and each angle follows one of them."""
    if len(mrope_section) != 3:
        raise GraphError(f"mrope_section must have 3 entries, got {list(mrope_section)}")
    emit, angle = node.emit, arange(size_of(cosines, 1))
    heads = _count_heads(x, cosines, num_heads, rotary_embedding_dim, is_packed_batching)
    first, second, third = map(emit.constant, mrope_section)
    if look_up_option("mrope_layout", mrope_layout, {0: False, 1: True}):
        uses_height = emit("equals", emit("floormod", angle, 3), 1) & (angle < second * 3)
        uses_width = emit("equals", emit("floormod", angle, 3), 2) & (angle < third * 3)
    else:
        uses_height, uses_width = angle >= first, angle >= first + second

    def merged(table: Value) -> Value:
        time, height, width = (emit("gather", table, take(positions, 0, at)) for at in range(3))
        return widen(emit("select", uses_width, width, emit("select", uses_height, height, time)))

    rows = [merged(table) * scale for table in (cosines, sines)]
    return _rotate_heads(x, heads, rows, interleaved, rotary_embedding_dim)
