"""Reductions over whole axes. The order of a sum depends only on the array's shape and layout."""

import math
from collections.abc import Collection
from functools import partial
from typing import Any

import numpy as np

from sdops.compiler.views import View
from sdops.core.dtypes import FLOAT64, DType, is_float, working_dtype
from sdops.core.sizes import same, smaller
from sdops.helpers.common.staged.lowering import is_known
from sdops.helpers.common.staged.reductions import (
    COMBINATIONS,
    reduced_axes,
    summed_axes,
    without_axes,
)
from sdops.helpers.common.staged.stages import Stages
from sdops.helpers.cuda.staged.lowering import lowers
from sdops.helpers.cuda.staged.rows import Rows
from sdops.helpers.cuda.staged.source import Source, Value

# A row of more elements than this is cut into parts, so that many blocks can share it.
_LONGEST_ROW = 2**12
_PART_ELEMENTS, _MAX_PARTS = 2**10, 2**12


def _total_dtype(action: str, dtype: DType) -> DType:
    """Returns the dtype in which the reduction combines the elements."""
    if action == "reduce_norm2" or (is_float(dtype) and action in ("reduce_sum", "reduce_mean")):
        return FLOAT64
    return np.dtype(f"{dtype.kind}8") if action == "reduce_mean" else working_dtype(dtype)


def _identity(combine: str, dtype: DType) -> float:
    if combine in ("add", "multiply") or dtype.kind == "b":
        return combine in ("multiply", "minimum")
    if dtype.kind == "f":
        return -math.inf if combine == "maximum" else math.inf
    return np.iinfo(dtype).min if combine == "maximum" else np.iinfo(dtype).max


def _finish(code: Source, action: str, total: Value, length: int, dtype: DType) -> Value:
    """Returns the reduction's result, from the total of a row of this length."""
    if action == "reduce_mean":
        total = code.let(f"{total} / {code.number(length, total.dtype)}", total.dtype)
    elif action == "reduce_norm2":
        total = code.cast(total, working_dtype(dtype)) if is_float(dtype) else total
        total = code.apply("sqrt", total)
    return code.cast(total, working_dtype(dtype))


def _reduced(action: str, stages: Stages, x: View, axes: Collection[int]) -> View:
    """Adds the stages of a reduction, and returns its result with the reduced axes kept."""
    length = math.prod(x.shape[axis] for axis in axes)
    if same(length, 1) and action != "reduce_norm2":
        return x
    combine, dtype = COMBINATIONS.get(action, "add"), _total_dtype(action, x.dtype)
    out = View.new([1 if at in axes else size for at, size in enumerate(x.shape)], x.dtype)

    def fold(rows: Rows, *, is_first: bool) -> Value:
        def term(element: Value) -> Value:
            if not (is_first and action == "reduce_norm2"):
                return element
            real = element if is_float(x.dtype) else rows.code.cast(element, FLOAT64)
            return rows.code.apply("square", real)

        return rows.fold(combine, _identity(combine, dtype), dtype, term)

    rows = Rows(x, axes, [out])
    is_cut = length > _LONGEST_ROW
    if is_cut:
        parts = smaller(length // _PART_ELEMENTS, _MAX_PARTS)
        totals = View.new((parts, *out.shape), dtype)
        rows = Rows(x, axes, [totals.at(0, 0)], parts)
        with rows.kernel(stages, "reduce"):
            rows.store(fold(rows, is_first=True), totals.strides[0])
        rows = Rows(totals, [0], [out])
    with rows.kernel(stages, "reduce"):
        rows.store(_finish(rows.code, action, fold(rows, is_first=not is_cut), length, x.dtype))
    return out


def _lower_reduction(
    action: str, stages: Stages, x: View, axes: View | None, *, keep_dims: bool, result: Any
) -> View | None:
    if not is_known(axes):
        return None
    reduced = reduced_axes(x, axes)
    out = _reduced(action, stages, x, reduced)
    return out if keep_dims else without_axes(out, reduced)


@lowers("sum_as")
def _sum_as(stages: Stages, x: View, like: View, *, result: Any) -> View:
    out = _reduced("reduce_sum", stages, x, summed_axes(x, like))
    return without_axes(out, range(len(x.shape) - len(like.shape)))


for _action in (*COMBINATIONS, "reduce_mean", "reduce_norm2"):
    lowers(_action)(partial(_lower_reduction, _action))
