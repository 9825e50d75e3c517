"""Formulas that many mappings share. Each holds for shapes that only a run knows."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from sdops.core import dtypes
from sdops.core.dtypes import DType
from sdops.core.errors import UnsupportedError
from sdops.importers.onnx.values import Emitter, Value

_Meaning = TypeVar("_Meaning")


def look_up_option(attribute: str, value: Any, meanings: Mapping[Any, _Meaning]) -> _Meaning:
    if value not in meanings:
        raise UnsupportedError(f"{attribute} {value!r}")
    return meanings[value]


def cast(x: Value, dtype: Any) -> Value:
    """`x` in `dtype`. Unlike a model's own Cast, this need not round to a 16-bit float."""
    dtype = dtypes.as_dtype(dtype)
    if x.spec.kind != "array":
        return x.emit("cast", x, dtype=dtype)
    if x.dtype == dtype:
        return x
    pair = x.dtype, dtype
    may_stay_wide = all(map(dtypes.is_float, pair)) and any(each.itemsize == 2 for each in pair)
    return x.emit("change_precision" if may_stay_wide else "cast", x, dtype=dtype)


def rounding_cast(x: Value, dtype: DType) -> Value:
    """Cast `x`, and round to a 16-bit float even where a plan would hold the value wider."""
    must_round = dtypes.is_float(dtype) and dtype.itemsize == 2
    return x.emit("cast", x, dtype=dtype) if must_round else cast(x, dtype)


def widen(x: Value) -> Value:
    """`x` in the dtype that float arithmetic is done in. For integers, that is float64."""
    return cast(x, dtypes.working_dtype(x.dtype) if dtypes.is_float(x.dtype) else dtypes.FLOAT64)


def safe_root(x: Value, degree: int) -> Value:
    """`x ** (1 / degree)`. Where `x` is 0, the gradient is 0 rather than infinite."""
    is_zero = x.emit("equals", x, 0)
    safe = x.emit("select", is_zero, 1, x)
    return x.emit(
        "select", is_zero, 0, x.emit("sqrt", safe) if degree == 2 else safe ** (1 / degree)
    )


def as_index(x: Value) -> Value:
    """An axis, a count or a shape, ready for arithmetic."""
    return cast(x.settled(), dtypes.INT64)


def scalar(x: Value) -> Value:
    return x if x.rank == 0 else x.emit("reshape", x, x.emit.constant([], dtypes.INT64))


def ravel(x: Value) -> Value:
    return x if x.rank == 1 else x.emit("reshape", x, [-1])


def int_vector(emit: Emitter, *parts: Value | int | Sequence[int]) -> Value:
    """Integers and vectors of them, end to end."""
    values = [x if isinstance(x, Value) else emit.constant(x, dtypes.INT64) for x in parts]
    pieces = [ravel(as_index(each)) for each in values]
    return pieces[0] if len(pieces) == 1 else emit("concat", *pieces)


def reshape(x: Value, *parts: Value | int | Sequence[int]) -> Value:
    return x.emit("reshape", x, int_vector(x.emit, *parts))


def reshape_like(x: Value, like: Value) -> Value:
    return reshape(x, shape_of(like)).with_shape(like.spec.shape)


def rank_of(x: Value) -> Value:
    return as_index(x.emit("rank", x))


def shape_of(x: Value, start: int = 0, stop: int | None = None) -> Value:
    """`x.shape[start:stop]`."""
    if x.spec.shape is not None and None not in (sizes := x.spec.shape[start:stop]):
        return x.emit.constant(sizes, dtypes.INT64)
    return slice_axis(x.emit("shape_of", x), 0, start, stop)


def size_of(x: Value, axis: int) -> Value:
    if (size := x.known_size(axis)) is not None:
        return x.emit.constant(size, dtypes.INT64)
    return take(x.emit("shape_of", x), 0, axis)


def product(sizes: Value) -> Value:
    return sizes.emit("reduce_prod", sizes)


def arange(count: Value) -> Value:
    return count.emit("range", 0, as_index(count))


def _subscript_axis(x: Value, axis: int, entry: Any) -> Value:
    """`x` indexed by `entry` along one axis."""
    if not -62 <= axis < 63:
        raise UnsupportedError(f"axis {axis}")
    whole = (slice(None),) * max(axis, ~axis)
    return x[(*whole, entry) if axis >= 0 else (..., entry, *whole)]


def _as_subscript(x: Value | int | None) -> Value | int | None:
    return scalar(as_index(x)) if isinstance(x, Value) else x


def slice_axis(x: Value, axis: int, start: Value | int, stop: Value | int | None = None) -> Value:
    """`x[start:stop]` along one axis."""
    is_whole = isinstance(start, int) and start == 0 and stop is None
    return (
        x
        if is_whole
        else _subscript_axis(x, axis, slice(_as_subscript(start), _as_subscript(stop)))
    )


def take(x: Value, axis: int, position: Value | int) -> Value:
    """`x[position]` along one axis."""
    picked = _subscript_axis(x, axis, _as_subscript(position))
    if x.spec.shape is None or not -len(x.spec.shape) <= axis < len(x.spec.shape):
        return picked
    axis %= len(x.spec.shape)
    return picked.with_shape(x.spec.shape[:axis] + x.spec.shape[axis + 1 :])


def expand_dims(x: Value, *axes: int) -> Value:
    """`x` with new axes, added in turn."""
    for axis in axes:
        x = x.emit("expand_dims", x, axis)
    return x


def align_to_axis(x: Value, axis: int, like: Value) -> Value:
    """A vector, shaped to broadcast along one axis of `model`."""
    trailing = like.emit.constant(-1 - axis) if axis < 0 else rank_of(like) - (axis + 1)
    trailing = x.emit("maximum", trailing, 0)  # A single element needs no axis.
    return reshape(x, -1, x.emit("fill", ravel(trailing), x.emit.constant(1, dtypes.INT64)))


def move_axis(x: Value, source: int, target: int) -> Value:
    if source == target:
        return x
    emit, rank = x.emit, rank_of(x)
    start, end = (rank + axis if axis < 0 else emit.constant(axis) for axis in (source, target))
    others = arange(rank - 1)
    others = others + cast(others >= start, dtypes.INT64)
    return emit(
        "transpose",
        x,
        int_vector(emit, slice_axis(others, 0, 0, end), start, slice_axis(others, 0, end)),
    )


def require(condition: Value, x: Value, message: str, *shown: Value) -> Value:
    """`x`, once a run has found that `condition` holds."""
    emit = x.emit
    if condition.known is True:
        return x
    (check,) = emit.with_outputs(1, "Assert", condition, *shown, message=message)
    checked = emit("identity", Value(emit, x.spec, emit.place(x)))
    return emit.update_node(checked, after=(emit.place(check).node,))
