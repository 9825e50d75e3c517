"""Softmax and layer normalisation, computed along contiguous rows."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

from sdops.compiler.views import View
from sdops.core.dtypes import DType
from sdops.core.sizes import larger
from sdops.helpers.common.staged.formulas import Formula
from sdops.helpers.common.staged.normalization import with_scale_and_offset
from sdops.helpers.common.staged.stages import Stages, contiguous
from sdops.helpers.common.staged.tracer import FLOATS
from sdops.helpers.cpu.simd.control import Cell, loop, vectors, when
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    F32,
    F64,
    LANES,
    Vector,
    ceil_div,
    first_lanes,
    full,
    maximum,
    minimum,
    sqrt,
    where,
)
from sdops.helpers.cpu.staged import primitives
from sdops.helpers.cpu.staged.lowering import lowers
from sdops.helpers.cpu.staged.normalization import normalize_columns
from sdops.helpers.cpu.staged.pointwise import UNIT, add_with_epilogue
from sdops.helpers.cpu.staged.sinks import Sink
from sdops.helpers.cpu.staged.stages import Stage
from sdops.helpers.cpu.staged.underflow import scale_factor, scaled_exp, unscale

# This many elements are summed in their own dtype before the sum is added to a float64 total.
_PARTIAL_SUM_LENGTH = 32 * LANES
# The prefetch distance, in elements. Data from further ahead may be evicted before it is read.
_MAX_PREFETCH = 2**11

_Term: TypeAlias = Callable[[Vector, Vector, Any], Vector]


def _masked(value: Vector, count: Vector | None, rest: float) -> Vector:
    """Returns the vector with `rest` in the lanes from `count` on."""
    return value if count is None else where(first_lanes(count), value, rest)


def _row_max(row: Memory, pick: Callable[[Vector, Vector], Vector] = primitives.maximum) -> Vector:
    """Returns the row's maximum, using `pick` to compare."""
    best = Cell(full(-math.inf, row.dtype))
    for at, count in vectors(0, row.size):
        value = _masked(row.load_first(at, count), count, -math.inf)
        best.value = pick(value, best.value)
    return best.value.reduce(pick)


def _row_sum(row: Memory, term: _Term | None = None, partial_dtype: DType | None = None) -> Vector:
    """Returns the float64 sum of the elements, or of `term(elements, index, count)`.

    The partial sums have the row's dtype, unless `partial_dtype` is given.
    """
    total, dtype = Cell(full(0, F64, 1)), row.dtype if partial_dtype is None else partial_dtype
    ahead = minimum(row.size, _MAX_PREFETCH)  # The next row loads during the arithmetic.
    for start in loop(0, row.size, _PARTIAL_SUM_LENGTH):
        part = Cell(full(0, dtype))
        for at, count in vectors(start, minimum(start + _PARTIAL_SUM_LENGTH, row.size)):
            row.prefetch(at + ahead)
            value = row.load_first(at, count)
            value = value if term is None else _masked(term(value, at, count), count, 0)
            part.value += value.astype(dtype)
        total.value += part.value.reduce(operator.add).astype(F64)
    return total.value


def _mean(row: Memory, term: _Term | None = None, partial_dtype: DType | None = None) -> Vector:
    """Returns `_row_sum` divided by the row's length, in the row's dtype."""
    return (_row_sum(row, term, partial_dtype) / row.size.astype(F64)).astype(row.dtype)


def _softmax(row: Memory, sink: Sink, number: Vector) -> None:
    """Stores a row's softmax. The output holds the scaled exponentials between two passes."""
    # The quicker maximum skips NaN, which still reaches every result through the sum.
    highest, out = _row_max(row, maximum), sink.out.memory.part(number * row.size, row.size)

    def weight(value: Vector, at: Vector, count: Vector | None) -> Vector:
        result = scaled_exp(value - highest)
        out.store_first(at, count, result)
        return result

    inverse = (scale_factor(row.dtype) / _row_sum(row, weight)).astype(row.dtype)
    output_row, is_nan = sink.row(number), inverse != inverse
    for at, count in vectors(0, row.size):
        output_row.put(at, count, unscale(out.load_first(at, count) * inverse, is_nan))


def _log_softmax(row: Memory, sink: Sink, number: Vector) -> None:
    """Stores the logarithm of a row's softmax."""
    highest, factor = _row_max(row, maximum), scale_factor(row.dtype)

    def share(value: Vector, *_: Any) -> Vector:
        return where(value == highest, value - highest, scaled_exp(value - highest))

    # Each element that equals the maximum adds exp(0) = 1 to the sum, which would round the small
    # terms away. So those elements are counted separately, and log1p supplies the first 1.
    ties = _row_sum(row, lambda value, *_: (value == highest).astype(row.dtype))
    scaled_shift = primitives.scaled_log1p(_row_sum(row, share) + (ties - 1) * factor, factor)
    shift, output_row = unscale(scaled_shift.astype(row.dtype)), sink.row(number)
    for at, count in vectors(0, row.size):
        output_row.put(at, count, row.load_first(at, count) - highest - shift)


def _normalize(row: Memory, sink: Sink, number: Vector, epsilon: Vector) -> None:
    """Stores a row scaled to a mean of 0 and a variance of 1."""
    # Summed in float32, the mean of a constant row would miss its value by a rounding error, which
    # the division then magnifies.
    mean = _mean(row, partial_dtype=F64)

    def square(value: Vector, *_: Any) -> Vector:
        return (value - mean) * (value - mean)

    variance = Cell(_mean(row, square))
    if row.dtype == F32:
        with when(variance.value == math.inf, rarely=True):  # Perhaps only the sum overflowed.
            variance.value = _mean(row, square, F64)
    scale, output_row = 1 / sqrt(variance.value + epsilon.astype(row.dtype)), sink.row(number)
    for at, count in vectors(0, row.size):
        output_row.put(at, count, (row.load_first(at, count) - mean) * scale)


_ACTIONS: dict[str, Callable[..., None]] = {
    "softmax": _softmax,
    "log_softmax": _log_softmax,
    "normalize": _normalize,
}


def _each_row(
    first: Vector, stop: Vector, sink: Sink, x: Memory, sizes: Any, action: str, *more: Any
) -> None:
    """Applies one of `_ACTIONS` to each row. A unit of work is a group of rows."""
    rows, length, unit_rows = sizes
    for number in loop(first * unit_rows, minimum(stop * unit_rows, rows)):
        _ACTIONS[action](x.part(number * length, length), sink, number, *more)


def _row_stage(x: View, rows: int, length: int, *action: Any) -> Callable[[Sink], Stage]:
    """Returns a function from a Sink to the stage that applies `action` to x's rows."""
    unit_rows = larger(ceil_div(UNIT, larger(length, 1)), 1)
    arguments = x, (rows, length, unit_rows), *action
    return lambda sink: Stage(_each_row, ceil_div(rows, unit_rows), (sink, *arguments))


def lower_along_axes(
    stages: Stages, x: View, axes: Sequence[int], epilogue: Formula, *action: Any
) -> View | None:
    """Applies a row action along `axes`. It first copies x if they are not innermost."""
    if x.dtype not in FLOATS or not axes:
        return None
    inner = {axis % len(x.shape) for axis in axes}
    order = sorted(x.order(), key=inner.__contains__)
    length = math.prod(x.shape[axis] for axis in inner)
    rows = math.prod(x.shape[axis] for axis in order if axis not in inner)
    make = _row_stage(contiguous(stages, x.transposed(order)), rows, length, *action)
    return add_with_epilogue(
        stages, make, epilogue, View.new(x.shape, x.dtype, order), order, -len(inner)
    )


def _lower_softmax(
    action: str, stages: Stages, x: View, *, axis: int, epilogue: Formula, result: Any
) -> View | None:
    return lower_along_axes(stages, x, [axis], epilogue, action)


@lowers("layer_norm", takes_epilogue=True)
def _layer_norm(
    stages: Stages,
    x: View,
    scale: View | None,
    offset: View | None,
    *,
    axes: tuple[int, ...],
    epsilon: float,
    epilogue: Formula,
    result: Any,
) -> View | None:
    """Lowers a layer norm. Its scale and offset become part of the epilogue."""
    epilogue = with_scale_and_offset(scale, offset, epilogue)
    by_columns = normalize_columns(stages, x, axes, float(epsilon), epilogue)
    return by_columns or lower_along_axes(stages, x, axes, epilogue, "normalize", float(epsilon))


for _action in ("softmax", "log_softmax"):
    lowers(_action, takes_epilogue=True)(partial(_lower_softmax, _action))
