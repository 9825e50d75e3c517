"""Ops that count values into bins."""

import math
from typing import Annotated, Any, TypeAlias

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.core.errors import InvalidValueError
from sdops.core.limits import require_array_limit
from sdops.core.spec import Spec, compatible, format_shape
from sdops.declarable._checks import require_all
from sdops.declarable._elementwise import widen
from sdops.declarable._gradients import Emit, Tensor
from sdops.declarable._indices import (
    as_int64,
    as_rows,
    positions,
    require_in_range,
    require_index_dtype,
    tally,
)
from sdops.declarable._numbered import converted, first_element, flattened
from sdops.registry.annotations import Indices, Input, IntValue, Real
from sdops.registry.calls import execute
from sdops.registry.catalog import declare, numbered_form

_Range: TypeAlias = Annotated[Spec, Input(dtypes.REALS, by_value=True)]


@declare(data_dependent=True)
def bincount(
    values: Indices,
    weights: Real | None = None,
    size: IntValue | None = None,
    *,
    per_row: bool = False,
    binary: bool = False,
) -> Spec:
    """How often each number below `size` appears in `values`, which must not be negative.

    `size` is by default one more than the largest value. With `weights` in the shape of `values`,
    each bin holds the sum of its weights in place of a count. Empty `weights` only set the output
    dtype, which is otherwise int64. `binary` gives 1 for a number that appears at all. With
    `per_row`, only the last axis is counted, and the others are a batch.
    """
    has_weights = weights is not None and shapes.element_count(weights.shape)
    if weights is not None and has_weights and not compatible(weights.shape, values.shape):
        raise InvalidValueError(
            f"weights must be empty or have the shape of values, {format_shape(values.shape)}, "
            f"got {format_shape(weights.shape)}"
        )
    batch = values.shape and values.shape[:-1] if per_row else ()
    count = None if size is None else shapes.size_value("size", size)
    return Spec(shapes.join(batch, (count,)), dtypes.INT64 if weights is None else weights.dtype)


@bincount.check
def _check_bincount(values: Array, *rest: Array | None, xp: Any, **_: bool) -> None:
    require_all(xp, "values", values, values >= 0, "0 or more")


@bincount.body
def _bincount(
    values: Array,
    weights: Array | None,
    size: Array | None,
    *,
    per_row: bool,
    binary: bool,
    xp: Any,
    result: Spec,
) -> Any:
    count = int(size) if size is not None else int(values.max()) + 1 if values.size else 0
    batch = values.shape[:-1] if per_row else ()
    require_array_limit((*batch, count), result.dtype)
    rows = as_rows(as_int64(values, xp), len(batch))
    coordinates, total = [xp.arange(len(rows))[:, None], rows], len(rows) * count
    bins = positions(xp, coordinates, (len(rows), count), rows.shape, ignore_bad_indices=True)
    if binary or weights is None or weights.size == 0:
        # Values of `size` or more have bin -1. The shift counts them in an extra bin to drop.
        sums = tally(bins + 1, total + 1, xp)[1:]
    else:
        sums = execute("unsorted_segment_sum", weights.reshape(-1), bins, total)
    return (sums > 0 if binary else sums).astype(result.dtype, copy=False).reshape(*batch, count)


def _require_bins(bins: int | None) -> None:
    if bins is not None and bins < 1:
        raise InvalidValueError(f"bins must be 1 or more, got {bins}")


@declare(i_args=["bins"])
def histogram(x: Real, *, bins: int) -> Spec:
    """The int64 counts of `x` in `bins` of equal width, from its minimum to its maximum.

    The last bin includes its upper edge. A constant x falls in the first bin. x must be finite.
    """
    _require_bins(bins)
    return Spec((bins,), dtypes.INT64)


@histogram.check
def _check_finite(x: Array, *, bins: int, xp: Any) -> None:
    require_all(xp, "x", x, xp.isfinite(x), "finite")


@declare(i_args=["bins"], d_args=["dtype"])
def histogram_fixed_width(
    x: Real, limits: _Range, bins: IntValue, *, dtype: DType = dtypes.INT64
) -> Spec:
    """The counts of `x` in `bins` of equal width, from `limits[0]` to `limits[1]`.

    A value beyond the limits counts in the nearest bin. NaN is an error.
    """
    shapes.merge("the shape of limits and a pair's", limits.shape, (2,))
    if limits.value is not None:
        low, high = widen(limits.value).tolist()
        if not -math.inf < low < high < math.inf:
            raise InvalidValueError(f"limits must be finite and rise, got {[low, high]}")
    count = shapes.scalar_value("bins", bins)
    _require_bins(count)
    return Spec((count,), require_index_dtype("dtype", dtype, shapes.element_count(x.shape)))


@histogram_fixed_width.check
def _check_not_nan(x: Array, limits: Array, bins: Array, *, dtype: DType, xp: Any) -> None:
    require_all(xp, "x", x, x == x, "a number")


@numbered_form(histogram_fixed_width, i_args=["bins"], d_args=["dtype"])
def _fixed_width_by_number(op: Emit, x: Tensor, limits: Tensor, bins: Tensor = None) -> Any:
    """There are 100 bins by default, and the limits may be a row or a column."""
    count = 100 if bins is None else first_element(op, bins)
    return op("histogram_fixed_width", x, flattened(op, limits), count)


@numbered_form(bincount, i_args=["least", "most", "dtype"])
def _bincount_by_number(
    op: Emit,
    values: Tensor,
    *inputs: Tensor,
    least: Any = None,
    most: Any = None,
    dtype: int = 0,
) -> Any:
    """The inputs after `values` are the weights, the least and most bins, or all three."""
    first_size = shapes.element_count(inputs[0].shape) if inputs and inputs[0] is not None else None
    if len(inputs) == 3 or (len(inputs) == 2 and first_size == 1):
        least, most = (op("to_int64", first_element(op, each)) for each in inputs[-2:])
        inputs = inputs[:-2]
    limited = {}
    if least is not None:
        needed = op("maximum", op("reduce_max", op("to_int64", values)), -1) + 1
        size = op("maximum", needed, least)
        limited["size"] = size if most is None else op("minimum", size, most)
    counts = op("bincount", values, *inputs, **limited)
    return counts if inputs else converted(op, counts, dtypes.from_code(dtype))


@declare(data_dependent=True)
def confusion_matrix(
    labels: Indices,
    predictions: Indices,
    weights: Real | None = None,
    *,
    classes: int | None = None,
) -> Spec:
    """How often each label, a row, meets each prediction, a column, in arrays of one shape.

    `classes` is by default one more than the largest of them, and none may be negative. With
    `weights`, each cell holds the sum of its weights, in their dtype, in place of an int64 count.
    """
    shape = shapes.merge("the shapes of labels and predictions", labels.shape, predictions.shape)
    if weights is not None:
        shapes.merge("the shapes of labels and weights", shape, weights.shape)
    if classes is not None and classes < 0:
        raise InvalidValueError(f"classes must not be negative, got {classes}")
    return Spec((classes, classes), dtypes.INT64 if weights is None else weights.dtype)


@confusion_matrix.check
def _check_classes(
    labels: Array, predictions: Array, weights: Array | None, *, classes: int | None, xp: Any
) -> None:
    for name, each in (("labels", labels), ("predictions", predictions)):
        if classes is None:
            require_all(xp, name, each, each >= 0, "0 or more")
        else:
            require_in_range(xp, name, each, classes)


@confusion_matrix.body
def _confusion_matrix(
    labels: Array,
    predictions: Array,
    weights: Array | None,
    *,
    classes: int | None,
    xp: Any,
    result: Spec,
) -> Any:
    if classes is None:
        classes = max(int(labels.max()), int(predictions.max())) + 1 if labels.size else 0
        require_array_limit((classes, classes), result.dtype)
    cells = positions(xp, [labels, predictions], (classes, classes), labels.shape)
    if weights is None:
        return tally(cells, classes**2, xp).reshape(classes, classes)
    sums: Any = execute("unsorted_segment_sum", weights.reshape(-1), cells, classes**2)
    return sums.reshape(classes, classes)


@confusion_matrix.gradient
def _confusion_rule(
    op: Emit, grad: Tensor, labels: Tensor, predictions: Tensor, weights: Tensor, **_: Any
) -> Any:
    cells = op("stack", op("to_int64", labels), op("to_int64", predictions), axis=-1)
    return None, None, op("gather_nd", grad, cells)


@numbered_form(confusion_matrix, i_args=["classes"], d_args=["dtype"])
def _confusion_by_number(
    op: Emit,
    labels: Tensor,
    predictions: Tensor,
    weights: Tensor = None,
    *,
    dtype: DType | None = None,
) -> Any:
    """The result is int64 unless `dtype` is given, even with weights."""
    cells = op("confusion_matrix", labels, predictions, weights)
    return converted(op, cells, dtypes.INT64 if dtype is None else dtype)
