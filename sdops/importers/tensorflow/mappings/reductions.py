"""Reductions over axes and over segments."""

import numpy as np

from sdops.core import dtypes
from sdops.graph.dataflow import Node
from sdops.importers.tensorflow.source import Attribute, SourceNode
from sdops.importers.tensorflow.table import call, maps, rename, same_inputs

_KEEP_DIMS = Attribute("keep_dims", "bool", False)
_OUTPUT_TYPE = Attribute("output_type", "dtype", dtypes.INT64)

rename("Sum", "reduce_sum", keep_dims=_KEEP_DIMS)
rename("Prod", "reduce_prod", keep_dims=_KEEP_DIMS)
rename("Mean", "reduce_mean", keep_dims=_KEEP_DIMS)
rename("Max", "reduce_max", keep_dims=_KEEP_DIMS)
rename("Min", "reduce_min", keep_dims=_KEEP_DIMS)
rename("All", "reduce_all", keep_dims=_KEEP_DIMS)
rename("Any", "reduce_any", keep_dims=_KEEP_DIMS)
rename("ArgMax", "argmax", dtype=_OUTPUT_TYPE)
rename("ArgMin", "argmin", dtype=_OUTPUT_TYPE)

rename("SegmentSum", "segment_sum")
rename("SegmentProd", "segment_prod")
rename("SegmentMean", "segment_mean")
rename("SegmentMax", "segment_max")
rename("SegmentMin", "segment_min")
# The V2 forms take a number of segments, and fill empty ones as the unsorted ops do.
rename("UnsortedSegmentSum SegmentSumV2", "unsorted_segment_sum")
rename("UnsortedSegmentProd SegmentProdV2", "unsorted_segment_prod")


@maps("UnsortedSegmentMax SegmentMaxV2")
def _unsorted_segment_max(node: SourceNode) -> Node:
    return _from_finite_start(node, "unsorted_segment_max", "maximum", sign=-1)


@maps("UnsortedSegmentMin SegmentMinV2")
def _unsorted_segment_min(node: SourceNode) -> Node:
    return _from_finite_start(node, "unsorted_segment_min", "minimum", sign=1)


def _from_finite_start(node: SourceNode, op: str, combine: str, sign: int) -> Node:
    """TensorFlow starts every segment at the empty one's value, so a maximum is never -inf."""
    reduced = same_inputs(node, op)
    dtype = node.read("T", "dtype")
    if not dtypes.is_float(dtype):
        return reduced
    start = np.array(sign * float(dtypes.finfo(dtype).max), dtype)
    return call(combine, node.add(reduced), node.add(start))
