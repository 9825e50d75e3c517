"""Lowerings of the ops whose elements are constant, or follow from their positions."""

from functools import partial
from typing import Any

import numpy as np

from sdops.compiler.views import View
from sdops.core import dtypes
from sdops.core.dtypes import DType
from sdops.core.sizes import is_symbolic
from sdops.helpers.cpu.simd.control import vectors
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import I64, U64, Vector, ceil_div, lane_numbers, minimum
from sdops.helpers.cpu.staged.formulas import Formula
from sdops.helpers.cpu.staged.lowering import lowers
from sdops.helpers.cpu.staged.pointwise import UNIT, evaluate, evaluate_into
from sdops.helpers.cpu.staged.stages import Stage


def scalar(value: int, dtype: DType) -> View:
    return View.constant(np.array(value).astype(dtype))


def along_axis(vector: View, axis: int, rank: int) -> View:
    """Returns a vector with axes of size 1 around it, so that it lies along `axis` of `rank`."""
    shape, strides = [1] * rank, [0] * rank
    shape[axis], strides[axis] = vector.shape[0], vector.strides[0]
    return vector.restrided(shape, strides)


def _count(
    first: Vector, stop: Vector, out: Memory, length: Vector, start: Vector, step: Vector
) -> None:
    """Stores `position * step + start`, rounded after each operation as in the portable body."""
    for at, count in vectors(first * UNIT, minimum(stop * UNIT, length)):
        positions = (at + lane_numbers()).astype(out.dtype)
        out.store_first(at, count, positions * step.astype(out.dtype) + start.astype(out.dtype))


def arange(
    stages: list[Stage], length: int, start: Any = 0, step: Any = 1, dtype: DType = I64
) -> View:
    """Adds a stage that makes a vector of evenly spaced numbers, and returns the vector."""

    def word(number: Any) -> Any:
        if not dtypes.is_integer(dtype):
            return float(number)
        return number if is_symbolic(number) else (int(number) + 2**63) % 2**64 - 2**63

    out = View.new((length,), dtype)
    stages.append(Stage(_count, ceil_div(length, UNIT), (out, length, word(start), word(step))))
    return out


@lowers("range")
def _range(stages: list[Stage], start: View, _: View, delta: View | None, *, result: Any) -> View:
    step = 1 if delta is None else delta.ints()[0]
    return arange(stages, result.shape[0], start.ints()[0], step, result.dtype)


@lowers("fill")
def _fill(stages: list[Stage], _: View, value: View, *, result: Any) -> View:
    """Adds no stage: whatever reads the result reads the one value."""
    return value.restrided((), ()).broadcast(result.shape)


def _fill_as(value: int, stages: list[Stage], _: View, *, result: Any) -> View:
    return scalar(value, result.dtype).broadcast(result.shape)


lowers("zeros_as")(partial(_fill_as, 0))
lowers("ones_as")(partial(_fill_as, 1))


@lowers("onehot")
def _onehot(
    stages: list[Stage],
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
    shape, strides = list(indices.shape), list(indices.strides)
    shape.insert(axis, 1)
    strides.insert(axis, 0)
    index = formula.apply("to_int64", indices.restrided(shape, strides))

    def counts_from(start: int) -> int:
        return formula.apply("equal", index, along_axis(arange(stages, depth, start), axis, rank))

    is_hot = counts_from(0)
    if wrap_negative and indices.dtype.kind == "i":
        is_hot = formula.apply("bitwise_or", is_hot, counts_from(-depth))
    formula.apply("where", is_hot, on or scalar(1, result.dtype), off or scalar(0, result.dtype))
    return evaluate_into(stages, View.new(result.shape, result.dtype), formula)


@lowers("sequence_mask")
def _sequence_mask(
    stages: list[Stage], lengths: View, _: View | None, *, result: Any, **__: Any
) -> View:
    formula, wide = Formula(), U64 if lengths.dtype == U64 else I64
    ends = lengths.restrided((*lengths.shape, 1), (*lengths.strides, 0))
    positions = arange(stages, result.shape[-1], dtype=wide)
    formula.apply("less", positions, formula.apply(f"to_{wide.name}", ends))
    return evaluate_into(stages, View.new(result.shape, result.dtype), formula)


@lowers("matrix_band_part")
def _matrix_band_part(
    stages: list[Stage], x: View, lower: View, upper: View, *, result: Any
) -> View:
    formula = Formula()
    rows = along_axis(arange(stages, x.shape[-2]), 0, 2)
    columns = arange(stages, x.shape[-1])

    def is_within(count: View, first: View, second: View) -> int:
        limit = formula.apply("to_int64", count)
        is_near = formula.apply("less_equal", formula.apply("subtract", first, second), limit)
        return formula.apply("bitwise_or", is_near, formula.apply("less", limit, "0"))

    tests = is_within(lower, rows, columns), is_within(upper, columns, rows)
    formula.apply("where", formula.apply("bitwise_and", *tests), x, scalar(0, x.dtype))
    return evaluate(stages, formula, result.shape, x.dtype)
