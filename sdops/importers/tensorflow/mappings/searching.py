"""Sets, ranking, searching and counting."""

import numpy as np

from sdops.core import dtypes
from sdops.core.errors import GraphError
from sdops.importers.tensorflow.source import Attribute, SourceNode
from sdops.importers.tensorflow.table import maps, rename, same_inputs
from sdops.importers.tensorflow.values import Value

_OUT_IDX = Attribute("out_idx", "dtype", dtypes.INT32)
_OUT_TYPE = Attribute("out_type", "dtype", dtypes.INT32)

rename("Unique", "unique", inputs=1, index_dtype=_OUT_IDX)
rename("UniqueV2", "unique", index_dtype=_OUT_IDX)
rename("UniqueWithCounts", "unique_with_counts", inputs=1, index_dtype=_OUT_IDX)
rename("UniqueWithCountsV2", "unique_with_counts", index_dtype=_OUT_IDX)
rename("ListDiff", "listdiff", index_dtype=_OUT_IDX)

rename("Where", "Where")
rename("UnravelIndex", "unravel_index")
rename("NthElement", "nth_element", reverse=Attribute("reverse", "bool", False))
rename("LowerBound", "searchsorted", side="left", dtype=_OUT_TYPE)
rename("UpperBound", "searchsorted", side="right", dtype=_OUT_TYPE)
rename(
    "HistogramFixedWidth", "histogram_fixed_width", dtype=Attribute("dtype", "dtype", dtypes.INT32)
)


@maps("TopK")
def _top_k(node: SourceNode) -> Value:
    node.ignore("sorted")  # If `sorted` is false, any order will do, so sorting serves either way.
    k = np.array(node.read("k", "int"))
    return node.emit("top_k", *node.inputs(1), k, index_dtype=dtypes.INT32)


@maps("TopKV2")
def _top_k_v2(node: SourceNode) -> Value:
    node.ignore("sorted", "Tk")
    return same_inputs(node, "top_k", index_dtype=Attribute("index_type", "dtype", dtypes.INT32))


@maps("InTopK")
def _in_top_k(node: SourceNode) -> Value:
    return node.emit("in_top_k", *node.inputs(2), np.array(node.read("k", "int")))


@maps("InTopKV2")
def _in_top_k_v2(node: SourceNode) -> Value:
    # T is the dtype of the targets here, so `same_inputs` would check it against the wrong input.
    return node.emit("in_top_k", *node.inputs(3))


@maps("Bucketize")
def _bucketize(node: SourceNode) -> Value:
    (x,) = node.inputs(1)
    # The boundaries are float32, and TensorFlow's C++ converts an integer to float32 to compare it
    # with them.
    dtype = dtypes.FLOAT64 if node.read("T", "dtype") == dtypes.FLOAT64 else dtypes.FLOAT32
    boundaries = np.array(node.read("boundaries", "floats"), dtype)
    if (boundaries[1:] < boundaries[:-1]).any():
        raise GraphError(f"boundaries must not decrease, got {boundaries}")
    values = node.emit("cast", x, dtype=dtype)
    return node.emit("searchsorted", boundaries, values, side="right", dtype=dtypes.INT32)


@maps("Bincount")
def _bincount(node: SourceNode) -> Value:
    values, size, weights = node.inputs(3)
    return node.emit("bincount", values, weights, size)


@maps("DenseBincount")
def _dense_bincount(node: SourceNode) -> Value:
    values, size, weights = node.inputs(3)
    binary = node.read("binary_output", "bool", False)
    return node.emit("bincount", values, weights, size, per_row=True, binary=binary)
