"""Ops that create arrays: constants, ranges, one-hot encodings and masks."""

import math
from typing import Annotated, Any, TypeAlias

import numpy as np

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.core.errors import InvalidTypeError, InvalidValueError
from sdops.core.limits import require_array_limit
from sdops.core.spec import Spec
from sdops.declarable._checks import require_all
from sdops.declarable._elementwise import widen
from sdops.declarable._gradients import Emit, Tensor, cast_like, no_gradient, shaped_like
from sdops.declarable._indices import as_int64, positions, require_index_dtype
from sdops.declarable._numbered import as_scalar, converted, first_element, flattened
from sdops.declarable._operands import INDEX_DTYPES, as_vector, require_single, single_value
from sdops.registry.annotations import Float, Indices, Input, IntValue, Real
from sdops.registry.catalog import batched, declare, numbered_form, traits
from sdops.registry.op import Op
from sdops.registry.traits import Trait

_Bound: TypeAlias = Annotated[Spec, Input(dtypes.REALS, by_value=True)]
_OneHotValue: TypeAlias = Annotated[Spec, Input(alone="output_dtype")]


@traits(Trait.SHAPE_FROM_INPUT, Trait.STORAGE_DTYPES)
@declare(t_args=["value"])
def fill(shape: IntValue, value: Spec) -> Spec:
    """An array of `shape` that holds the scalar `value` everywhere, in value's dtype."""
    require_single("value", value)
    return Spec(shapes.shape_value("shape", as_vector(shape)), value.dtype)


@fill.body
def _fill(shape: Array, value: Array, *, xp: Any, result: Spec) -> Any:
    return xp.broadcast_to(value.reshape(()), result.shape).copy()


@fill.gradient
def _fill_rule(op: Emit, grad: Tensor, shape: Tensor, value: Tensor) -> Any:
    return None, shaped_like(op, op("reduce_sum", grad), value)


@traits(Trait.READS_ONLY_SHAPES, Trait.STORAGE_DTYPES)
@batched()
@declare
def zeros_as(x: Spec) -> Spec:
    """Zeros, in the shape and dtype of `x`."""
    return x


@zeros_as.body
def _zeros_as(x: Array, *, xp: Any) -> Any:
    return dtypes.zeros(xp, x.shape, x.dtype)


@traits(Trait.READS_ONLY_SHAPES)
@batched()
@declare
def ones_as(x: Spec) -> Spec:
    """Ones, in the shape and dtype of `x`."""
    return x


@ones_as.body
def _ones_as(x: Array, *, xp: Any) -> Any:
    return xp.ones(x.shape, x.dtype)


zeros_as.gradient(no_gradient)
ones_as.gradient(no_gradient)


@declare("range", i_args=["start", "limit", "delta"])
def range_(start: _Bound, limit: _Bound, delta: _Bound | None = None) -> Spec:
    """The vector `start, start + delta, ...`, which stops short of `limit`.

    `delta` is 1 by default. It is an error for it to be 0, or to lead away from `limit`.
    """
    first, last = single_value("start", start), single_value("limit", limit)
    step = 1 if delta is None else single_value("delta", delta)
    if None in (first, last, step):
        return Spec((None,), start.dtype)
    is_finite = dtypes.is_integer(start.dtype) or all(map(math.isfinite, (first, last, step)))
    if not is_finite or step == 0 or (last - first) * step < 0:
        raise InvalidValueError(f"steps of {step} do not lead from {first} to {last}")
    if dtypes.is_integer(start.dtype):
        return Spec((-((first - last) // step),), start.dtype)
    # Divide in the elements' dtype. In float64, float32's 0.3 / 0.1 is just above 3, which would
    # add a fourth element.
    number = start.dtype.type
    length = float((number(last) - number(first)) / number(step))
    return Spec((math.ceil(length if length < math.inf else (last - first) / step),), start.dtype)


@range_.body
def _range(start: Array, limit: Array, delta: Array | None, *, xp: Any, result: Spec) -> Any:
    first = widen(start).reshape(())[()]  # A scalar combines with NumPy and CuPy arrays alike.
    steps = xp.arange(shapes.element_count(result.shape)).astype(first.dtype, copy=False)
    if delta is not None:
        steps *= widen(delta).reshape(())[()]
    return (steps + first).astype(result.dtype, copy=False)


def _steps(op: Emit, vector: Tensor) -> Tensor:
    """Returns 0, 1, 2, ... with the length and the dtype of `vector`."""
    return cast_like(op, op("range", 0, op("size", vector)), vector)


@range_.gradient
def _range_rule(op: Emit, grad: Tensor, start: Tensor, limit: Tensor, delta: Tensor | None) -> Any:
    by_start = shaped_like(op, op("reduce_sum", grad), start)
    if delta is None:
        return by_start
    return by_start, None, shaped_like(op, op("reduce_sum", grad * _steps(op, grad)), delta)


@declare(i_args=["axis", "depth"], t_args=["on", "off"], d_args=["dtype"])
def onehot(
    indices: Indices,
    depth: IntValue,
    on: _OneHotValue | None = None,
    off: _OneHotValue | None = None,
    *,
    axis: int = -1,
    dtype: DType | None = None,
    wrap_negative: bool = False,
) -> Spec:
    """For each index, `depth` values along a new `axis`: `on` at the index, and `off` elsewhere.

    The scalars `on` and `off` are 1 and 0 by default. The output has their dtype, or else `dtype`,
    or else float32. An index that is out of range gives only `off` values. Negative indices are out
    of range, unless `wrap_negative` counts them from the end.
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


@onehot.gradient
def _onehot_rule(
    op: Emit, grad: Tensor, indices: Tensor, depth: Tensor, *_: Any, **rest: Any
) -> Any:
    hot = op("onehot", indices, depth, **rest | {"dtype": "bool"})
    by_on, by_off = (op("reduce_sum", op("select", hot, *pair)) for pair in ((grad, 0), (0, grad)))
    return None, None, by_on, by_off


@declare(i_args=["count"], t_args=["start", "stop"])
def lin_space(start: Float, stop: Float, count: IntValue) -> Spec:
    """`count` evenly spaced numbers, of which the first is `start` and the last is `stop`."""
    shapes.with_rank("start", start, 0)
    shapes.with_rank("stop", stop, 0)
    return Spec((shapes.size_value("count", count),), start.dtype)


@lin_space.body
def _lin_space(start: Array, stop: Array, count: Array, *, xp: Any, out: Array) -> None:
    first, last = widen(start), widen(stop)
    step = (last - first) / max(len(out) - 1, 1)
    out[...] = first + xp.arange(len(out)).astype(first.dtype) * step
    out[-1], out[0] = stop, start


@lin_space.gradient
def _lin_space_rule(op: Emit, grad: Tensor, start: Tensor, stop: Tensor, count: Tensor) -> Any:
    rising = op("lin_space", op("zeros_as", start), op("ones_as", stop), count)
    return op("reduce_sum", grad * (1 - rising)), op("reduce_sum", grad * rising)


@declare(outputs=("splits", "values"), data_dependent=True)
def ragged_range(
    starts: Real, limits: Real, deltas: Real, *, index_dtype: DType = dtypes.INT64
) -> tuple[Spec, Spec]:
    """Several ranges, end to end. Range i is `values[splits[i] : splits[i + 1]]`.

    Each input is a vector, or a scalar that applies to all ranges. A range whose delta leads away
    from its limit is empty. A delta of 0 is an error.
    """
    dtypes.require("index_dtype", index_dtype, INDEX_DTYPES)
    given = {"starts": starts, "limits": limits, "deltas": deltas}
    vectors = {name: each for name, each in given.items() if each.shape != ()}
    count: Any = (None,) if vectors else (1,)
    for name, each in vectors.items():
        count = shapes.merge("the lengths of the inputs", count, shapes.with_rank(name, each, 1))
    return Spec((None if count[0] is None else count[0] + 1,), index_dtype), Spec(
        (None,), starts.dtype
    )


@ragged_range.check
def _check_ranges(starts: Array, limits: Array, deltas: Array, *, xp: Any, **_: DType) -> None:
    for name, each in (("starts", starts), ("limits", limits), ("deltas", deltas)):
        require_all(xp, name, each, xp.isfinite(each), "finite")
    require_all(xp, "deltas", deltas, deltas != 0, "nonzero")


def _range_lengths(starts: Array, limits: Array, deltas: Array, xp: Any) -> Any:
    """Returns the number of elements in each range.

    The lengths are uint64 or floats, because they may be too large for any other dtype.
    """
    if dtypes.is_float(starts.dtype):
        return xp.maximum(xp.ceil((limits - starts) / deltas), 0)
    rising, is_nonempty = deltas > 0, xp.where(deltas > 0, starts < limits, starts > limits)
    first, last, step = (each.astype("uint64") for each in (starts, limits, deltas))
    span, step = xp.where(rising, last - first, first - last), xp.where(rising, step, -step)
    return xp.where(is_nonempty, (span - 1) // step + 1, 0)


@ragged_range.body
def _ragged_range(*bounds: Array, index_dtype: DType, xp: Any) -> Any:
    starts, limits, deltas = xp.broadcast_arrays(*(xp.atleast_1d(widen(each)) for each in bounds))
    lengths = _range_lengths(starts, limits, deltas, xp)
    total = int(min(float(lengths.sum(dtype=dtypes.FLOAT64)), 2.0**64))
    require_index_dtype("index_dtype", index_dtype, total)
    require_array_limit((total,), bounds[0].dtype)
    splits = xp.zeros(len(starts) + 1, index_dtype)
    splits[1:] = xp.cumsum(lengths.astype(dtypes.INT64))
    places = xp.arange(total)
    owners = xp.searchsorted(splits, places, "right") - 1
    values = starts[owners] + (places - splits[owners]).astype(starts.dtype) * deltas[owners]
    return splits, values.astype(bounds[0].dtype, copy=False)


@declare(i_args=["*numbered"], d_args=["dtype"], data_dependent=True)
def sequence_mask(
    lengths: Indices,
    maxlen: IntValue | None = None,
    *,
    dtype: DType | None = None,
    numbered: tuple[int, ...] = (),
) -> Spec:
    """The mask `output[..., j] = j < lengths[...]`, for each j below `maxlen`.

    `maxlen` is by default the largest of `lengths`, and the dtype is by default bool. `numbered`
    holds the integer arguments of libnd4j's numbered form, `i_args`: maxlen, unless that input is
    given, and then a dtype code, which overrides `dtype`.
    """
    given = [] if maxlen is None else [shapes.size_value("maxlen", maxlen)]
    width, code = [*given, *numbered, None, None][:2]
    if len(given) + len(numbered) > 2:
        raise InvalidValueError(f"numbered holds at most maxlen and a code, got {list(numbered)}")
    if (width or 0) < 0:
        raise InvalidValueError(f"maxlen must not be negative, got {width}")
    if not (given or numbered) and lengths.value is not None:
        width = max(int(lengths.value.max()), 0) if lengths.value.size else 0
    chosen = [each for each in (dtypes.from_code(code or 0), dtype) if each is not None]
    return Spec(shapes.join(lengths.shape, (width,)), chosen[0] if chosen else "bool")


@sequence_mask.body
def _sequence_mask(lengths: Array, maxlen: Array | None, *, xp: Any, result: Any, **_: Any) -> Any:
    width = result.shape[-1]
    if width is None:  # The lengths are on a GPU, where the shape function cannot read them.
        width = max(int(lengths.max()), 0) if lengths.size else 0
        require_array_limit((*lengths.shape, width), result.dtype)
    return (xp.arange(width) < as_int64(lengths, xp)[..., None]).astype(result.dtype)


@declare(i_args=["_", "dtype"], d_args=["dtype"])
def create(shape: IntValue, *, dtype: DType = dtypes.FLOAT32) -> Spec:
    """Zeros of this `shape` and `dtype`."""
    return Spec(shapes.shape_value("shape", as_vector(shape)), dtype)


@create.body
def _create(shape: Array, *, dtype: DType, xp: Any, result: Spec) -> Any:
    return xp.zeros(result.shape, dtype)


@traits(Trait.STORAGE_DTYPES)
@declare
def fill_as(x: Spec, value: Spec) -> Spec:
    """The scalar `value` everywhere, in the shape and dtype of `x`."""
    require_single("value", value)
    return Spec(x.shape, x.dtype)


fill_as.body(_fill)
fill_as.gradient(_fill_rule)


@numbered_form(fill_as, i_args=["value"], t_args=["value"])
def _fill_as_by_number(op: Emit, x: Tensor, value: Tensor) -> Any:
    """The value is cast to the dtype of `x`."""
    return op("fill_as", x, converted(op, as_scalar(op, value), x.dtype))


@numbered_form(fill, i_args=["integer"], t_args=["real"])
def _fill_by_number(
    op: Emit,
    shape: Tensor,
    value: Tensor = None,
    *,
    integer: int | None = None,
    real: float | None = None,
) -> Any:
    """Without `value`, it is `real` as float32, or else `integer` as int32."""
    if value is None and real is None and integer is not None:
        return op("fill", flattened(op, shape), op("to_int32", integer))
    return op("fill", flattened(op, shape), real if value is None else as_scalar(op, value))


def _add_numbered_dtype(constant: Op) -> None:
    @numbered_form(constant, d_args=["dtype"])
    def by_number(op: Emit, x: Tensor, *, dtype: DType | None = None) -> Any:
        """The result may have another dtype than `x`."""
        return converted(op, op(constant.name, x), dtype)


_add_numbered_dtype(zeros_as)
_add_numbered_dtype(ones_as)


@numbered_form(range_, i_args=["start", "limit", "delta"], t_args=["*reals"], d_args=["dtype"])
def _range_by_number(
    op: Emit,
    start: Tensor = None,
    limit: Tensor = None,
    delta: Tensor = None,
    *,
    reals: tuple[float, ...] = (),
    dtype: DType | None = None,
) -> Any:
    """A single bound is the limit. Only the first element of each input is read."""
    bounds = [first_element(op, each) for each in (start, limit, delta)]
    if start is None and limit is None:
        is_double = dtype is not None and dtype == dtypes.FLOAT64
        bounds = [*(map(np.float64, reals) if is_double else reals), None, None, None][:3]
    if bounds[1] is None and bounds[0] is not None:
        bounds[:2] = 0, bounds[0]
    return converted(op, op("range", *bounds), dtype)


@numbered_form(onehot, i_args=["axis", "depth"], t_args=["on", "off"], d_args=["dtype"])
def _onehot_by_number(
    op: Emit,
    indices: Tensor,
    depth: Tensor,
    on: Tensor = None,
    off: Tensor = None,
    *,
    dtype: DType | None = None,
) -> Any:
    """`on` and `off` are cast to `dtype`. Of them and `depth`, only one element is read."""
    levels = [converted(op, first_element(op, each), dtype) for each in (on, off)]
    return op("onehot", indices, first_element(op, depth), *levels, dtype=dtype)


@numbered_form(lin_space, i_args=["count"], t_args=["start", "stop"], d_args=["dtype"])
def _lin_space_by_number(
    op: Emit, start: Tensor, stop: Tensor, count: Tensor, *, dtype: DType | None = None
) -> Any:
    """Only the first element of each input is read."""
    working = dtype if dtype is None or dtypes.is_float(dtype) else dtypes.FLOAT64
    ends = [converted(op, first_element(op, each), working) for each in (start, stop)]
    return converted(op, op("lin_space", *ends, first_element(op, count)), dtype)
