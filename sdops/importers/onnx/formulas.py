"""Casts, shape arithmetic, indexing and checks that the ONNX mappings share.

The functions take and return symbolic Values, and work even if shapes are unknown until run time.
"""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from sdops.core import dtypes
from sdops.core.dtypes import DType
from sdops.core.errors import GraphError, UnsupportedError
from sdops.importers.onnx.values import Emitter, Value

_Meaning = TypeVar("_Meaning")


def look_up_option(attribute: str, value: Any, meanings: Mapping[Any, _Meaning]) -> _Meaning:
    """Returns `meanings[value]`, or raises an UnsupportedError that names `attribute`."""
    if value not in meanings:
        raise UnsupportedError(f"{attribute} {value!r}")
    return meanings[value]


def require_positive(**attributes: int) -> None:
    """Raises GraphError unless each of these attributes is at least 1."""
    for name, value in attributes.items():
        if value < 1:
            raise GraphError(f"{name} must be positive, got {value}")


def require_together(**inputs: Value | None) -> None:
    """Raises GraphError if some of these optional inputs are given, but not all."""
    if any(inputs.values()) != all(inputs.values()):
        raise GraphError(f"{' and '.join(inputs)} must be given together")


def refuse_any(**differs: Any) -> None:
    """Refuses the node if any argument is true. Each is named for an attribute or an input."""
    for name, is_set in differs.items():
        if is_set:
            raise UnsupportedError(name)


def add_optional(x: Value, term: Value | None) -> Value:
    """Returns `x + term` in the dtype of `x`, or `x` if there is no term."""
    return x if term is None else x + cast(term, x.dtype)


def cast(x: Value, dtype: Any) -> Value:
    """Returns `x` converted to `dtype`.

    Unlike a model's own Cast, this conversion lets a graph that is optimised for a run keep a
    16-bit float in float32, without rounding it. Use `rounding_cast` where the rounding matters.
    """
    dtype = dtypes.as_dtype(dtype)
    if x.spec.kind != "array":
        return x.emit("cast", x, dtype=dtype)
    if x.dtype == dtype:
        return x
    pair = x.dtype, dtype
    may_stay_wide = all(map(dtypes.is_float, pair)) and any(each.itemsize == 2 for each in pair)
    return x.emit("change_precision" if may_stay_wide else "cast", x, dtype=dtype)


def rounding_cast(x: Value, dtype: DType) -> Value:
    """Returns `x` in `dtype`. Unlike `cast`, this always rounds if `dtype` is a 16-bit float."""
    must_round = dtypes.is_float(dtype) and dtype.itemsize == 2
    return x.emit("cast", x, dtype=dtype) if must_round else cast(x, dtype)


def widen(x: Value) -> Value:
    """Returns `x` in the dtype that float arithmetic on it is done in.

    That is float32 for the 16-bit floats, float64 for integers, and unchanged for other floats.
    """
    return cast(x, dtypes.working_dtype(x.dtype) if dtypes.is_float(x.dtype) else dtypes.FLOAT64)


def safe_root(x: Value, degree: int) -> Value:
    """Returns `x ** (1 / degree)`, with a gradient of 0 rather than infinity where `x` is 0."""
    is_zero = x.emit("equals", x, 0)
    safe = x.emit("select", is_zero, 1, x)
    return x.emit(
        "select", is_zero, 0, x.emit("sqrt", safe) if degree == 2 else safe ** (1 / degree)
    )


def as_index(x: Value) -> Value:
    """Returns an axis, count or shape as int64, and as a literal if its value is known."""
    return cast(x.settled(), dtypes.INT64)


def scalar(x: Value) -> Value:
    """Returns a tensor of one element reshaped to rank 0."""
    return x if x.rank == 0 else x.emit("reshape", x, x.emit.constant([], dtypes.INT64))


def ravel(x: Value) -> Value:
    """Returns `x` reshaped to rank 1."""
    return x if x.rank == 1 else x.emit("reshape", x, [-1])


def int_vector(emit: Emitter, *parts: Value | int | Sequence[int]) -> Value:
    """Returns the concatenation of integers and vectors of integers, as one int64 vector."""
    values = [x if isinstance(x, Value) else emit.constant(x, dtypes.INT64) for x in parts]
    pieces = [ravel(as_index(each)) for each in values]
    return pieces[0] if len(pieces) == 1 else emit("concat", *pieces)


def reshape(x: Value, *parts: Value | int | Sequence[int]) -> Value:
    """Returns `x` reshaped to the concatenation of `parts`, each a size or a vector of sizes."""
    return x.emit("reshape", x, int_vector(x.emit, *parts))


def reshape_like(x: Value, like: Value) -> Value:
    """Returns `x` reshaped to the shape of `like`."""
    return reshape(x, shape_of(like)).with_shape(like.spec.shape)


def rank_of(x: Value) -> Value:
    """Returns the rank of `x` as an int64 scalar."""
    return as_index(x.emit("rank", x))


def shape_of(x: Value, start: int = 0, stop: int | None = None) -> Value:
    """Returns `x.shape[start:stop]` as a vector, which is a literal if those sizes are known."""
    if x.spec.shape is not None and None not in (sizes := x.spec.shape[start:stop]):
        return x.emit.constant(sizes, dtypes.INT64)
    return slice_axis(x.emit("shape_of", x), 0, start, stop)


def size_of(x: Value, axis: int) -> Value:
    """Returns `x.shape[axis]` as a scalar, which is a literal if that size is known."""
    if (size := x.known_size(axis)) is not None:
        return x.emit.constant(size, dtypes.INT64)
    return take(x.emit("shape_of", x), 0, axis)


def product(sizes: Value) -> Value:
    """Returns the product of a vector of sizes, as a scalar."""
    return sizes.emit("reduce_prod", sizes)


def arange(count: Value) -> Value:
    """Returns the int64 vector 0, 1, ..., `count` - 1."""
    return count.emit("range", 0, as_index(count))


def _subscript_axis(x: Value, axis: int, entry: Any) -> Value:
    """Returns `x` indexed along one axis by `entry`, which is a slice or a position."""
    if not -62 <= axis < 63:
        raise UnsupportedError(f"axis {axis}")
    whole = (slice(None),) * max(axis, ~axis)
    return x[(*whole, entry) if axis >= 0 else (..., entry, *whole)]


def _as_subscript(x: Value | int | None) -> Value | int | None:
    """Returns a Value as an int64 scalar to index with. An int or None is returned unchanged."""
    return scalar(as_index(x)) if isinstance(x, Value) else x


def slice_axis(x: Value, axis: int, start: Value | int, stop: Value | int | None = None) -> Value:
    """Returns `x[start:stop]` along one axis."""
    is_whole = isinstance(start, int) and start == 0 and stop is None
    return (
        x
        if is_whole
        else _subscript_axis(x, axis, slice(_as_subscript(start), _as_subscript(stop)))
    )


def take(x: Value, axis: int, position: Value | int) -> Value:
    """Returns `x[position]` along one axis, which the result no longer has."""
    picked = _subscript_axis(x, axis, _as_subscript(position))
    if x.spec.shape is None or not -len(x.spec.shape) <= axis < len(x.spec.shape):
        return picked
    axis %= len(x.spec.shape)
    return picked.with_shape(x.spec.shape[:axis] + x.spec.shape[axis + 1 :])


def expand_dims(x: Value, *axes: int) -> Value:
    """Returns `x` with an axis of size 1 inserted at each of `axes`, one after the other."""
    for axis in axes:
        x = x.emit("expand_dims", x, axis)
    return x


def align_to_axis(x: Value, axis: int, like: Value) -> Value:
    """Returns the vector `x` reshaped so that it broadcasts along `axis` of the tensor `like`."""
    trailing = like.emit.constant(-1 - axis) if axis < 0 else rank_of(like) - (axis + 1)
    trailing = x.emit("maximum", trailing, 0)  # `like` may lack the axis if `x` has one element.
    return reshape(x, -1, x.emit("fill", ravel(trailing), x.emit.constant(1, dtypes.INT64)))


def move_axis(x: Value, source: int, target: int) -> Value:
    """Returns `x` with axis `source` moved to position `target`, as `np.moveaxis` does."""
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
    """Returns `x`, made to depend on a run-time assertion that `condition` is true.

    The error is `message` with the values of `shown` in its `{}` fields. The assertion runs only if
    the result is used, so use the result in place of `x`.
    """
    emit = x.emit
    if condition.known is True:
        return x
    (check,) = emit.with_outputs(1, "Assert", condition, *shown, message=message)
    checked = emit("identity", Value(emit, x.spec, emit.place(x)))
    return emit.update_node(checked, after=(emit.place(check).node,))
