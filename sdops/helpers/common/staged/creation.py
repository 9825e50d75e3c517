"""Lowerings of the ops whose elements are constant, or follow from their positions."""

from functools import partial
from typing import Any

import numpy as np

from sdops.compiler.views import View
from sdops.core.dtypes import INT64, DType
from sdops.helpers.common.staged.formulas import Formula
from sdops.helpers.common.staged.lowering import lowers
from sdops.helpers.common.staged.stages import Stages, evaluate


def scalar(value: int, dtype: DType) -> View:
    return View.constant(np.array(value).astype(dtype))


def along_axis(vector: View, axis: int, rank: int) -> View:
    """Returns a vector with axes of size 1 around it, so that it lies along `axis` of `rank`."""
    shape, strides = [1] * rank, [0] * rank
    shape[axis], strides[axis] = vector.shape[0], vector.strides[0]
    return vector.restrided(shape, strides)


@lowers("range")
def _range(stages: Stages, start: View, _: View, delta: View | None, *, result: Any) -> View:
    step = 1 if delta is None else delta.ints()[0]
    return stages.arange(result.shape[0], start.ints()[0], step, result.dtype)


@lowers("fill")
def _fill(stages: Stages, _: View, value: View, *, result: Any) -> View:
    """Adds no stage: whatever reads the result reads the one value."""
    return value.restrided((), ()).broadcast(result.shape)


def _fill_as(value: int, stages: Stages, _: View, *, result: Any) -> View:
    return scalar(value, result.dtype).broadcast(result.shape)


lowers("zeros_as")(partial(_fill_as, 0))
lowers("ones_as")(partial(_fill_as, 1))


@lowers("onehot")
def _onehot(
    stages: Stages,
    indices: View,
    _: View,
    on: View | None,
    off: View | None,
    *,
    axis: int,
    dtype: DType | None,
    wrap_negative: bool,
    result: Any,
) -> View:
    rank, formula = len(result.shape), Formula()
    axis, depth = axis % rank, result.shape[axis]
    index = formula.apply("to_int64", indices.with_axis(axis))

    def counts_from(start: int) -> int:
        return formula.apply("equal", index, along_axis(stages.arange(depth, start), axis, rank))

    is_hot = counts_from(0)
    if wrap_negative and indices.dtype.kind == "i":
        is_hot = formula.apply("bitwise_or", is_hot, counts_from(-depth))
    formula.apply("where", is_hot, on or scalar(1, result.dtype), off or scalar(0, result.dtype))
    return stages.evaluate_into(View.new(result.shape, result.dtype), formula)


@lowers("sequence_mask")
def _sequence_mask(
    stages: Stages, lengths: View, _: View | None, *, result: Any, **__: Any
) -> View:
    formula, wide = Formula(), lengths.dtype if lengths.dtype == np.uint64 else INT64
    ends = lengths.with_axis(len(lengths.shape))
    positions = stages.arange(result.shape[-1], dtype=wide)
    formula.apply("less", positions, formula.apply(f"to_{wide.name}", ends))
    return stages.evaluate_into(View.new(result.shape, result.dtype), formula)


@lowers("matrix_band_part")
def _matrix_band_part(stages: Stages, x: View, lower: View, upper: View, *, result: Any) -> View:
    formula = Formula()
    rows = along_axis(stages.arange(x.shape[-2]), 0, 2)
    columns = stages.arange(x.shape[-1])

    def is_within(count: View, first: View, second: View) -> int:
        limit = formula.apply("to_int64", count)
        is_near = formula.apply("less_equal", formula.apply("subtract", first, second), limit)
        return formula.apply("bitwise_or", is_near, formula.apply("less", limit, "0"))

    tests = is_within(lower, rows, columns), is_within(upper, columns, rows)
    formula.apply("where", formula.apply("bitwise_and", *tests), x, scalar(0, x.dtype))
    return evaluate(stages, formula, result.shape, x.dtype)
