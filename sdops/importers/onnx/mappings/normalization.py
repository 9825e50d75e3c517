"""Mappings for ONNX's normalisation ops. Channels are on axis 1."""

from collections.abc import Sequence

from sdops.core import dtypes
from sdops.core.errors import GraphError
from sdops.core.shapes import MAX_RANK
from sdops.importers.onnx.formulas import (
    align_to_axis,
    cast,
    expand_dims,
    look_up_option,
    product,
    rank_of,
    require,
    reshape,
    reshape_like,
    safe_root,
    shape_of,
    size_of,
    widen,
)
from sdops.importers.onnx.table import SourceNode, maps
from sdops.importers.onnx.tensors import read_dtype
from sdops.importers.onnx.values import Value


@maps("BatchNormalization")
def _batch_norm(
    node: SourceNode,
    x: Value,
    scale: Value,
    offset: Value,
    mean: Value,
    variance: Value,
    *,
    epsilon: float,
    momentum: float,
    spatial: int = 1,
    training_mode: int = 0,
) -> list[Value]:
    emit, given, dtype = node.emit, [scale, offset, mean, variance], mean.spec.dtype
    if len({each.spec.dtype for each in given}) > 1:
        given = [cast(each, dtypes.FLOAT64) for each in given]
    # With `spatial` 0, every position of every channel has its own statistics.
    rows = x if spatial else reshape(x, size_of(x, 0), product(shape_of(x, 1)))
    if rows.rank in (None, 1):  # A vector is a batch with one channel.
        rows = expand_dims(rows, -1)
    vectors = given if spatial else [reshape(each, -1) for each in given]
    statistics: list[Value] = []
    if training_mode or (node.version < 14 and any(node.outputs[1:])):
        y, *statistics = emit.with_outputs(
            5, "fused_batch_norm", rows, *vectors,
            epsilon=epsilon, momentum=momentum, unbiased=False, axis=1,
        )  # fmt: skip
    else:
        y = emit("batchnorm", rows, *vectors[2:], *vectors[:2], epsilon=epsilon, axis=1)
    if not spatial:
        statistics = [reshape_like(each, mean) for each in statistics]
    return [y if rows is x else reshape_like(y, x), *(cast(each, dtype) for each in statistics)]


def _axes_from(axis: int, x: Value) -> Value:
    """Returns the axes of `x` from `axis` to the last, as a vector of negative numbers.

    The vector's length may be unknown until run time.
    """
    if axis < -MAX_RANK:
        raise GraphError(f"axis {axis} is out of range for any array")
    if axis < 0 or (x.rank is not None and axis >= x.rank):
        return x.emit.constant(range(axis, 0) or [axis], dtypes.INT64)
    rank = rank_of(x)
    rank = require(rank > axis, rank, f"axis {axis} is out of range for rank {{}}", rank)
    return x.emit("range", axis - rank, 0)


def _moments(x: Value, axes: Value | None) -> tuple[Value, Value]:
    """Returns the mean and the variance along `axes`, which are kept with size 1."""
    mean = x.emit("reduce_mean", x, axes, keep_dims=True)
    return mean, x.emit("reduce_mean", x.emit("squaredsubtract", x, mean), axes, keep_dims=True)


@maps("LayerNormalization")
def layer_norm(
    node: SourceNode,
    x: Value,
    scale: Value,
    offset: Value | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> Sequence[Value]:
    emit, axes = node.emit, _axes_from(axis, x)
    if axes.known is not None:
        y = emit("layer_norm", x, scale, offset, axes=tuple(axes.known), epsilon=epsilon)
    else:
        columns = product(emit("gather", shape_of(x), axes, wrap_negative=True))
        rows = reshape(widen(x), product(shape_of(x, 0, axis)), columns)
        y = reshape_like(emit("layer_norm", rows, epsilon=epsilon), x) * widen(scale)
        y = cast(y if offset is None else y + widen(offset), x.dtype)
    if not any(node.outputs[1:]):
        return [y]
    mean, variance = _moments(widen(x), axes)
    statistics = mean, emit("rsqrt", variance + epsilon)
    return [y, *(cast(each, read_dtype(stash_type)) for each in statistics)]


@maps("RMSNormalization", "SimplifiedLayerNormalization")
def rms_norm(
    node: SourceNode,
    x: Value,
    scale: Value,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> list[Value]:
    """Returns the normalised `x`, and the factor by which each row was multiplied."""
    emit, wide = node.emit, widen(x)
    squares = emit("reduce_mean", emit("square", wide), _axes_from(axis, x), keep_dims=True)
    factor = emit("rsqrt", squares + epsilon)
    y = cast(wide * factor, scale.dtype) * scale
    return [y, cast(factor, read_dtype(stash_type))] if any(node.outputs[1:]) else [y]


@maps("MeanVarianceNormalization")
def _mean_variance_norm(
    node: SourceNode,
    x: Value,
    *,
    axes: tuple[int, ...] = (),
    epsilon: float = 1e-9,
    across_channels: int = 0,
    normalize_variance: int = 1,
) -> Value:
    if node.version < 9:
        axes = (0, 1, 2, 3) if across_channels else (0, 2, 3)
    # This needs float64. If all the values are equal, a float32 mean may differ from them by a
    # rounding error, and epsilon is too small to keep the result near 0.
    wide = cast(x, dtypes.FLOAT64)
    mean, variance = _moments(wide, node.emit.constant(axes, dtypes.INT64) if axes else None)
    y = wide - mean
    return cast(y / (safe_root(variance, 2) + epsilon) if normalize_variance else y, x.dtype)


def normalize_groups(x: Value, groups: Value | int, epsilon: float, *affine: Value) -> Value:
    """Returns `x` normalised within each of `groups` groups of channels.

    `affine` is empty, or a scale and an offset that each have one entry for each group.
    """
    grouped = reshape(x, size_of(x, 0), groups, product(shape_of(x, 1)) // groups)
    columns = [reshape(each, -1, 1) for each in affine]
    return reshape_like(x.emit("layer_norm", grouped, *columns, epsilon=epsilon), x)


@maps("InstanceNormalization")
def _instance_norm(
    node: SourceNode, x: Value, scale: Value, offset: Value, *, epsilon: float
) -> Value:
    return normalize_groups(x, size_of(scale, 0), epsilon, scale, offset)


@maps("GroupNormalization")
def _group_norm(
    node: SourceNode,
    x: Value,
    scale: Value,
    offset: Value,
    *,
    epsilon: float,
    num_groups: int,
    stash_type: int = 1,
) -> Value:
    if node.version < 21:
        return normalize_groups(x, num_groups, epsilon, scale, offset)
    y = normalize_groups(widen(x), num_groups, epsilon)
    return cast(y * align_to_axis(widen(scale), 1, x) + align_to_axis(widen(offset), 1, x), x.dtype)


@maps("LRN")
def _lrn(node: SourceNode, x: Value, *, alpha: float, beta: float, bias: float, size: int) -> Value:
    return node.emit("lrn", x, size=size, bias=bias, alpha=alpha / max(size, 1), beta=beta, axis=1)


@maps("LpNormalization")
def _lp_norm(node: SourceNode, x: Value, *, axis: int, p: int) -> Value:
    emit, wide = node.emit, widen(x)
    op = look_up_option("p", p, {1: "reduce_sum", 2: "reduce_norm2"})
    norm = emit(op, emit("abs", wide) if p == 1 else wide, axis, keep_dims=True)
    return cast(emit("divide_no_nan", wide, norm), x.dtype)
