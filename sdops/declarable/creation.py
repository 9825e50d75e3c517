"""Ops that make an array from a description of it."""

import math
from typing import Annotated, Any, TypeAlias

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.core.errors import InvalidTypeError, InvalidValueError
from sdops.core.spec import Spec
from sdops.declarable._elementwise import widen
from sdops.declarable._indices import positions
from sdops.declarable._operands import as_vector, require_single, single_value
from sdops.registry.annotations import Indices, Input, IntValue
from sdops.registry.catalog import declare

_Bound: TypeAlias = Annotated[Spec, Input(dtypes.REALS, by_value=True)]
_Level: TypeAlias = Annotated[Spec, Input(alone="output_dtype")]


@declare(t_args=["value"])
def fill(shape: IntValue, value: Spec) -> Spec:
    """An array of `shape` that holds the scalar `value` everywhere, in value's dtype."""
    require_single("value", value)
    return Spec(shapes.shape_value("shape", as_vector(shape)), value.dtype)


@fill.body
def _fill(shape: Array, value: Array, *, xp: Any, result: Spec) -> Any:
    return xp.broadcast_to(value.reshape(()), result.shape).copy()


@declare
def zeros_as(x: Spec) -> Spec:
    """Zeros, in the shape and dtype of `x`."""
    return x


@zeros_as.body
def _zeros_as(x: Array, *, xp: Any) -> Any:
    return xp.zeros(x.shape, x.dtype)


@declare
def ones_as(x: Spec) -> Spec:
    """Ones, in the shape and dtype of `x`."""
    return x


@ones_as.body
def _ones_as(x: Array, *, xp: Any) -> Any:
    return xp.ones(x.shape, x.dtype)


@declare("range", i_args=["start", "limit", "delta"])
def range_(start: _Bound, limit: _Bound, delta: _Bound | None = None) -> Spec:
    """The vector `start, start + delta, ...`, which stops short of `limit`.

    `delta` is 1 by default. It is an error for it to be 0, or to lead away from `limit`.
    """
    first, last = single_value("start", start), single_value("limit", limit)
    step = 1 if delta is None else single_value("delta", delta)
    if None in (first, last, step):
        return Spec((None,), start.dtype)
    if not all(map(math.isfinite, (first, last, step))) or step == 0 or (last - first) * step < 0:
        raise InvalidValueError(f"steps of {step} do not lead from {first} to {last}")
    if dtypes.is_integer(start.dtype):
        return Spec((-((first - last) // step),), start.dtype)
    # Rounded as the elements are, or float32's 0.3 / 0.1 would make room for a fourth.
    number = start.dtype.type
    length = float((number(last) - number(first)) / number(step))
    return Spec((math.ceil(length if length < math.inf else (last - first) / step),), start.dtype)


@range_.body
def _range(start: Array, limit: Array, delta: Array | None, *, xp: Any, result: Spec) -> Any:
    first = widen(start).reshape(())
    steps = xp.arange(shapes.element_count(result.shape)).astype(first.dtype, copy=False)
    if delta is not None:
        steps *= widen(delta).reshape(())
    return (first + steps).astype(result.dtype, copy=False)


@declare(i_args=["axis", "depth"], t_args=["on", "off"], d_args=["dtype"])
def onehot(
    indices: Indices,
    depth: IntValue,
    on: _Level | None = None,
    off: _Level | None = None,
    *,
    axis: int = -1,
    dtype: DType | None = None,
    wrap_negative: bool = False,
) -> Spec:
    """For each index, `depth` values along a new `axis`: `on` at the index, and `off` elsewhere.

    The scalars `on` and `off` are 1 and 0 by default. The dtype is theirs, or else `dtype`, or else
    float32. An index outside the axis gives nothing but `off`. Negative ones are outside, unless
    `wrap_negative` counts them from the end.
    """
    for name, level in (("on", on), ("off", off)):
        if level is not None:
            shapes.with_rank(name, level, 0)
            if dtype is not None and dtype != level.dtype:
                raise InvalidTypeError(f"dtype is {dtype}, but {name} is {level.dtype}")
            dtype = level.dtype
    dtype = dtypes.FLOAT32 if dtype is None else dtype
    size = shapes.size_value("depth", depth)
    if indices.shape is None:
        return Spec(None, dtype)
    axis = shapes.normalize_axis(axis, len(indices.shape) + 1)
    return Spec((*indices.shape[:axis], size, *indices.shape[axis:]), dtype)


@onehot.body
def _onehot(
    indices: Array,
    depth: Array,
    on: Array | None,
    off: Array | None,
    *,
    axis: int,
    dtype: DType | None,
    wrap_negative: bool,
    xp: Any,
    out: Array,
) -> None:
    size, inner = int(depth), math.prod(indices.shape[axis % out.ndim :])
    hot = positions(xp, [indices], [size], indices.shape, wrap_negative, ignore_bad_indices=True)
    found = xp.flatnonzero(hot >= 0)
    out[...] = 0 if off is None else off
    out.reshape(-1, size, inner)[found // inner, hot[found], found % inner] = (
        1 if on is None else on
    )
