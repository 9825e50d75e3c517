"""Mappings for ONNX's ops that slice, gather and scatter, and for NonZero and OneHot."""

from sdops.core import dtypes, narrow
from sdops.core.errors import GraphError
from sdops.importers.onnx.formulas import (
    align_to_axis,
    arange,
    as_index,
    cast,
    look_up_option,
    rank_of,
    ravel,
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
from sdops.registry.folding import MAX_FOLDED_ELEMENTS

_COMBINES = {"none": "update", "add": "add", "mul": "mul", "max": "max", "min": "min"}
_TO_THE_END = 2**63 - 1


def _spread_literal(given: Value, axes: Value, count: Value, default: int) -> Value | None:
    """Returns `count` entries, `given` at `axes` and else `default`, if all are known and valid.

    Folding a scatter would give the same, but would make a load wait for the kernel compiler.
    """
    if None in (given.known, axes.known, count.known) or not given.rank == axes.rank == 1:
        return None
    (size,) = count.known
    if size > MAX_FOLDED_ELEMENTS or len(given.known) != len(axes.known):
        return None
    entries = [default] * size
    for axis, entry in zip(axes.known, given.known, strict=True):
        if not -size <= axis < size:
            return None
        entries[axis] = entry
    return given.emit.constant(entries, dtypes.INT64)


@maps("Slice")
def _slice(
    node: SourceNode,
    x: Value,
    starts: Value,
    ends: Value,
    axes: Value | None = None,
    steps: Value | None = None,
) -> Value:
    emit, starts = node.emit, as_index(starts)
    axes = arange(size_of(starts, 0)) if axes is None else as_index(axes)
    known = axes.known
    if known and x.rank and len({axis % x.rank for axis in known}) < len(known):
        raise GraphError(f"axes {known} name an axis twice")
    uses_leading_axes = x.rank is None and known and min(known) >= 0
    count = emit.constant([max(known) + 1]) if uses_leading_axes else ravel(rank_of(x))

    def for_every_axis(given: Value, default: int) -> Value:
        """Returns `given`, which has an entry for each of `axes`, with `default` for others."""
        given = as_index(given)
        if (literal := _spread_literal(given, axes, count, default)) is not None:
            return literal
        defaults = emit("fill", count, emit.constant(default, dtypes.INT64))
        return emit("scatter_elements", defaults, axes, given, wrap_negative=True)

    may_step_back = steps is not None and (steps.known is None or min(steps.known, default=1) < 0)
    if may_step_back and (starts.known is None or min(starts.known, default=0) < -1):
        # With a negative step, ONNX clamps a start before the first element to that element.
        # NumPy would give an empty slice.
        starts = emit("maximum", starts, -emit("gather", shape_of(x), axes, wrap_negative=True))
    bounds = (
        for_every_axis(starts, 0),
        for_every_axis(ends, _TO_THE_END),
        steps and for_every_axis(steps, 1),
    )
    sliced = emit("strided_slice", x, *bounds).with_rank(x.rank)
    if known is None or x.spec.shape is None:
        return sliced
    sizes = enumerate(x.spec.shape)
    return sliced.with_shape(
        [None if {at, at - len(x.spec.shape)} & {*known} else n for at, n in sizes]
    )


@maps("Gather")
def _gather(node: SourceNode, x: Value, indices: Value, *, axis: int) -> Value:
    return node.emit("gather", x, indices, axis, wrap_negative=True)


@maps("GatherElements")
def _gather_elements(node: SourceNode, x: Value, indices: Value, *, axis: int) -> Value:
    return node.emit("gather_elements", x, indices, axis=axis, wrap_negative=True)


@maps("GatherND")
def _gather_nd(node: SourceNode, x: Value, indices: Value, *, batch_dims: int = 0) -> Value:
    return node.emit("gather_nd", x, indices, batch_dims=batch_dims, wrap_negative=True)


def _scatter_with_reduction(
    op: str, x: Value, indices: Value, updates: Value, reduction: str, **arguments: int
) -> Value:
    """Returns `x` with `updates` scattered into it by `op`, combined as ONNX's `reduction` says.

    `op` is "scatter_elements" or "scatter_nd". A mean includes the original element of `x`.
    """

    if x.spec.dtype == dtypes.STRING and reduction == "none":  # Only numbers can be scattered.
        items = x.emit("concat", ravel(x), ravel(updates))
        old = reshape_like(arange(x.emit("size", x)), x)
        new = reshape_like(arange(x.emit("size", updates)), updates) + x.emit("size", x)
        sources = _scatter_with_reduction(op, old, indices, new, reduction, **arguments)
        return x.emit("gather", items, sources)

    def scatter(target: Value, values: Value, combine: str) -> Value:
        if op == "scatter_nd":
            return x.emit(f"{op}_{combine}", target, indices, values, wrap_negative=True)
        return x.emit(op, target, indices, values, combine=combine, wrap_negative=True, **arguments)

    if reduction != "mean":
        combine = look_up_option("reduction", reduction, _COMBINES)
        if x.spec.dtype.kind == "b" and combine != "update":
            combine = "max" if combine in ("add", "max") else "min"
            return cast(scatter(cast(x, "uint8"), cast(updates, "uint8"), combine), x.dtype)
        return scatter(x, updates, combine)
    is_float = dtypes.is_float(x.dtype)
    wide_x, wide_updates = (
        widen(each) if is_float else cast(each, f"{x.dtype.kind}8") for each in (x, updates)
    )
    total = scatter(wide_x, wide_updates, "add")
    count = scatter(x.emit("ones_as", wide_x), x.emit("ones_as", wide_updates), "add")
    return cast(total / count if is_float else total // count, x.dtype)


@maps("Scatter", "ScatterElements")
def _scatter_elements(
    node: SourceNode,
    x: Value,
    indices: Value,
    updates: Value,
    *,
    axis: int,
    reduction: str = "none",
) -> Value:
    return _scatter_with_reduction("scatter_elements", x, indices, updates, reduction, axis=axis)


@maps("ScatterND")
def _scatter_nd(
    node: SourceNode, x: Value, indices: Value, updates: Value, *, reduction: str = "none"
) -> Value:
    return _scatter_with_reduction("scatter_nd", x, indices, updates, reduction)


@maps("TensorScatter")
def _tensor_scatter(
    node: SourceNode,
    cache: Value,
    update: Value,
    starts: Value | None = None,
    *,
    axis: int,
    mode: str,
) -> Value:
    positions = align_to_axis(arange(size_of(update, axis)), axis, update)
    if starts is not None:
        positions = positions + align_to_axis(starts, 0, update)
    if look_up_option("mode", mode, {"linear": False, "circular": True}):
        positions = positions % size_of(cache, axis)
    positions = node.emit("broadcast_to", positions, shape_of(update))
    if not dtypes.is_narrow(cache.spec.dtype):
        return node.emit("scatter_elements", cache, positions, update, axis=axis)
    wide, new = (cast(each, narrow.wide_dtype(cache.dtype)) for each in (cache, update))
    return cast(node.emit("scatter_elements", wide, positions, new, axis=axis), cache.dtype)


@maps("Compress")
def _compress(node: SourceNode, x: Value, condition: Value, *, axis: int | None = None) -> Value:
    x, axis = (ravel(x), 0) if axis is None else (x, axis)
    chosen = ravel(node.emit("Where", slice_axis(ravel(condition), 0, 0, size_of(x, axis))))
    return node.emit("gather", x, chosen, axis)


@maps("NonZero")
def _non_zero(node: SourceNode, x: Value) -> Value:
    return node.emit("transpose", node.emit("Where", x))


@maps("OneHot")
def _one_hot(
    node: SourceNode, indices: Value, depth: Value, off_on_values: Value, *, axis: int
) -> Value:
    if off_on_values.spec.dtype == dtypes.STRING:
        is_on = _one_hot(node, indices, depth, node.emit.constant([0, 1], dtypes.INT64), axis=axis)
        return node.emit("gather", off_on_values, is_on)
    inputs = (
        cast(indices, dtypes.INT64),
        scalar(as_index(depth)),
        take(off_on_values, 0, 1),
        take(off_on_values, 0, 0),
    )
    return node.emit("onehot", *inputs, axis=axis, wrap_negative=node.version >= 11)
