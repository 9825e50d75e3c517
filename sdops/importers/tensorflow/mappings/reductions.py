"""Reductions and scans over axes, and reductions over segments."""

from functools import partial

import numpy as np

from sdops.core import dtypes
from sdops.importers.tensorflow.source import Attribute, SourceNode
from sdops.importers.tensorflow.table import maps, rename, same_inputs
from sdops.importers.tensorflow.values import Value

_KEEP_DIMS = Attribute("keep_dims", "bool", False)
_OUTPUT_TYPE = Attribute("output_type", "dtype", dtypes.INT64)

rename("Sum", "reduce_sum", keep_dims=_KEEP_DIMS)
rename("Prod", "reduce_prod", keep_dims=_KEEP_DIMS)
rename("Mean", "reduce_mean", keep_dims=_KEEP_DIMS)
rename("Max", "reduce_max", keep_dims=_KEEP_DIMS)
rename("Min", "reduce_min", keep_dims=_KEEP_DIMS)
rename("All", "reduce_all", keep_dims=_KEEP_DIMS)
rename("Any", "reduce_any", keep_dims=_KEEP_DIMS)
rename("EuclideanNorm", "reduce_norm2", keep_dims=_KEEP_DIMS)
rename("L2Loss", "l2_loss")
rename("ArgMax", "argmax", dtype=_OUTPUT_TYPE)
rename("ArgMin", "argmin", dtype=_OUTPUT_TYPE)

_DIRECTION = {name: Attribute(name, "bool", False) for name in ("exclusive", "reverse")}
for _name, _op in (
    ("Cumsum", "cumsum"),
    ("Cumprod", "cumprod"),
    ("CumulativeLogsumexp", "cumlogsumexp"),
):
    rename(_name, _op, inputs=2, **_DIRECTION)

rename("SegmentMax", "segment_max")
rename("SegmentMin", "segment_min")


def _segment_sum(node: SourceNode, function: str, inputs: int) -> Value:
    """Sums or averages segments. The real and imaginary parts of complex data go separately."""
    if not node.is_complex():
        return same_inputs(node, function)
    op, (data, *rest) = node.emit, node.inputs(inputs)
    return op("complex", *(op(function, op(part, data), *rest) for part in ("real", "imag")))


def _segment_prod(node: SourceNode, prefix: str, inputs: int) -> Value:
    """Multiplies segments. For complex data, the magnitudes multiply and the angles add up."""
    if not node.is_complex():
        return same_inputs(node, f"{prefix}_prod")
    op, (data, *rest) = node.emit, node.inputs(inputs)
    wide = op("cast", data, dtype=np.dtype("complex128"))
    magnitude = op(f"{prefix}_prod", abs(wide), *rest)
    angle = op(f"{prefix}_sum", op("angle", wide), *rest)
    parts = (op("multiply_no_nan", magnitude, op(part, angle)) for part in ("cos", "sin"))
    return op("cast", op("complex", *parts), dtype=op.dtype)


maps("SegmentSum")(partial(_segment_sum, function="segment_sum", inputs=2))
maps("SegmentMean")(partial(_segment_sum, function="segment_mean", inputs=2))
maps("SegmentProd")(partial(_segment_prod, prefix="segment", inputs=2))
# The V2 forms take a number of segments, and fill empty ones as the unsorted ops do.
maps("UnsortedSegmentSum SegmentSumV2")(
    partial(_segment_sum, function="unsorted_segment_sum", inputs=3)
)
maps("UnsortedSegmentProd SegmentProdV2")(
    partial(_segment_prod, prefix="unsorted_segment", inputs=3)
)


@maps("UnsortedSegmentMax SegmentMaxV2")
def _unsorted_segment_max(node: SourceNode) -> Value:
    return _segment_extreme(node, "unsorted_segment_max", "maximum", sign=-1)


@maps("UnsortedSegmentMin SegmentMinV2")
def _unsorted_segment_min(node: SourceNode) -> Value:
    return _segment_extreme(node, "unsorted_segment_min", "minimum", sign=1)


def _segment_extreme(node: SourceNode, op: str, combine: str, sign: int) -> Value:
    """Returns each segment's maximum or minimum by our `op`, bounded by the dtype's finite limit.

    TensorFlow starts every segment at that limit, which is also the result of an empty segment, so
    a maximum is never -inf. `sign` is the limit's sign, and the op `combine` applies the limit.
    """
    reduced = same_inputs(node, op)
    dtype = node.read("T", "dtype")
    if not dtypes.is_float(dtype):
        return reduced
    start = np.array(sign * float(dtypes.finfo(dtype).max), dtype)
    return node.emit(combine, reduced, start)
