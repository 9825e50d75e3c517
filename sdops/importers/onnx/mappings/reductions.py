"""Mappings for ONNX's reductions and cumulative ops, and ArgMax, ArgMin, TopK and Unique."""

import math
from collections.abc import Callable
from functools import partial

from sdops.core import dtypes
from sdops.importers.onnx.control_flow import loop
from sdops.importers.onnx.formulas import (
    arange,
    cast,
    expand_dims,
    int_vector,
    look_up_option,
    move_axis,
    rank_of,
    ravel,
    reshape,
    scalar,
    size_of,
    take,
    widen,
)
from sdops.importers.onnx.table import SourceNode, maps
from sdops.importers.onnx.values import Value

# Takes the name of one of our reductions and a tensor, and reduces over the node's axes.
_Reduce = Callable[..., Value]


def _reduction(
    formula: Callable[[_Reduce, Value], Value],
    node: SourceNode,
    x: Value,
    axes: Value | None = None,
    *,
    keepdims: int,
    noop_with_empty_axes: int = 0,
) -> Value:
    """Maps a Reduce op, by calling `formula` with a function that reduces over the node's axes.

    Absent or empty `axes` mean all axes, or no axes with `noop_with_empty_axes`.
    """
    emit = node.emit
    count = 0 if axes is None else ravel(axes).known_size(0)
    if count == 0:
        axes = emit.constant([], dtypes.INT64) if noop_with_empty_axes else None
    elif axes is not None and count is None and not noop_with_empty_axes:
        is_empty = cast(emit("equals", size_of(ravel(axes), 0), 0), dtypes.INT64)
        axes = int_vector(emit, axes, arange(rank_of(x) * is_empty))

    def reduce(op: str, each: Value, keep_dims: bool = bool(keepdims)) -> Value:
        reduced = emit(op, each, axes, keep_dims=keep_dims)
        if keep_dims or count is None or x.rank is None or reduced.rank is not None:
            return reduced
        return reduced.with_rank(max(x.rank - count, 0))

    return formula(reduce, x)


def _log_sum_exp(reduce: _Reduce, x: Value) -> Value:
    """Returns `log(sum(exp(x)))`, with the maximum subtracted first to avoid overflow."""
    emit, wide = x.emit, widen(x)
    top = reduce("reduce_max", emit("stop_gradient", wide), True)
    top = emit("select", emit("is_finite", top), top, 0)
    total = reduce("reduce_sum", emit("exp", wide - top))
    # A row that is all -inf gets gradient 0. The logarithm of its sum would give a NaN gradient.
    is_masked = emit("equals", total, 0)
    logarithm = emit("log", emit("select", is_masked, 1, total)) + reduce("reduce_max", top)
    return cast(emit("select", is_masked, -math.inf, logarithm), x.dtype)


def _sum_of_squares(reduce: _Reduce, x: Value) -> Value:
    """Returns `sum(x * x)`, computed in float32 for the 16-bit floats."""
    wide = widen(x) if dtypes.is_float(x.dtype) else x
    return cast(reduce("reduce_sum", wide * wide), x.dtype)


def _is_bool(x: Value) -> bool:
    return x.spec.kind == "array" and x.dtype.kind == "b"


_FORMULAS: dict[str, Callable[[_Reduce, Value], Value]] = {
    "ReduceL1": lambda reduce, x: reduce("reduce_sum", x.emit("abs", x)),
    "ReduceL2": lambda reduce, x: reduce("reduce_norm2", x),
    "ReduceLogSum": lambda reduce, x: cast(x.emit("log", reduce("reduce_sum", widen(x))), x.dtype),
    "ReduceLogSumExp": _log_sum_exp,
    "ReduceMax": lambda reduce, x: reduce("reduce_any" if _is_bool(x) else "reduce_max", x),
    "ReduceMean": lambda reduce, x: reduce("reduce_mean", x),
    "ReduceMin": lambda reduce, x: reduce("reduce_all" if _is_bool(x) else "reduce_min", x),
    "ReduceProd": lambda reduce, x: reduce("reduce_prod", x),
    "ReduceSum": lambda reduce, x: reduce("reduce_sum", x),
    "ReduceSumSquare": _sum_of_squares,
}
for _name, _formula in _FORMULAS.items():
    maps(_name)(partial(_reduction, _formula))


def _arg_extremum(
    op: str, node: SourceNode, x: Value, *, axis: int, keepdims: int, select_last_index: int = 0
) -> Value:
    """Maps ArgMax or ArgMin, where `op` is "argmax" or "argmin"."""
    if select_last_index:
        found = size_of(x, axis) - 1 - node.emit(op, node.emit("reverse", x, [axis]), axis)
    else:
        found = node.emit(op, x, axis)
    return expand_dims(found, axis) if keepdims else found


maps("ArgMax")(partial(_arg_extremum, "argmax"))
maps("ArgMin")(partial(_arg_extremum, "argmin"))


def _cumulative(
    op: str, node: SourceNode, x: Value, axis: Value, *, exclusive: int = 0, reverse: int = 0
) -> Value:
    """Maps CumSum, CumProd or LogCumSumExp to our cumulative op `op`."""
    return node.emit(op, x, scalar(axis), exclusive=bool(exclusive), reverse=bool(reverse))


maps("CumSum")(partial(_cumulative, "cumsum"))
maps("CumProd")(partial(_cumulative, "cumprod"))
maps("LogCumSumExp")(partial(_cumulative, "cumlogsumexp"))


@maps("TopK")
def _top_k(
    node: SourceNode, x: Value, k: Value, *, axis: int, largest: int = 1, sorted: int = 1
) -> list[Value]:
    return node.emit.with_outputs(2, "top_k", x, scalar(k), axis=axis, largest=bool(largest))


def _argsort(keys: Value) -> Value:
    """Returns the indices that sort the vector `keys` in ascending order. The sort is stable."""
    if keys.dtype == dtypes.STRING:
        return keys.emit("string_argsort", keys)
    if keys.dtype.kind == "c":  # Complex numbers sort by real part, then by imaginary part.
        emit, order = keys.emit, _argsort(keys.emit("imag", keys))
        return emit("gather", order, _argsort(emit("gather", emit("real", keys), order)))
    keys = cast(keys, "uint8") if keys.dtype.kind == "b" else keys
    return keys.emit.with_outputs(2, "top_k", keys, size_of(keys, 0), largest=False)[1]


def _lexicographic_argsort(slices: Value) -> Value:
    """Returns the indices that sort `slices` along the first axis in lexicographic order.

    The slices are flattened to rows, and sorted stably by each column from the last to the first.
    """
    emit = slices.emit
    rows = reshape(slices, size_of(slices, 0), -1)

    def step(iteration: Value, state: list[Value]) -> list[Value]:
        keys = emit("gather", take(rows, 1, -1 - iteration), *state)
        return [emit("gather", *state, _argsort(keys))]

    return loop(emit, size_of(rows, 1), [arange(size_of(rows, 0))], step)[0][0]


@maps("Unique")
def _unique(node: SourceNode, x: Value, *, sorted: int, axis: int | None = None) -> list[Value]:
    emit = node.emit
    inputs = (ravel(x),) if axis is None else (x, [axis])
    values, inverse, counts = emit.with_outputs(3, "unique_with_counts", *inputs)
    first = emit("unsorted_segment_min", arange(size_of(inverse, 0)), inverse, size_of(counts, 0))
    if not look_up_option("sorted", sorted, {0: False, 1: True}):
        return [values, first, inverse, counts]
    order = _argsort(values) if axis is None else _lexicographic_argsort(move_axis(values, axis, 0))
    return [
        emit("gather", values, order, axis or 0),
        emit("gather", first, order),
        emit("gather", emit("invert_permutation", order), inverse),
        emit("gather", counts, order),
    ]
