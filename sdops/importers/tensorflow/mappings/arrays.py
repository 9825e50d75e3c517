"""Shapes, and making, joining and indexing arrays."""

import numpy as np

from sdops.core import dtypes
from sdops.graph.dataflow import Node, Ref
from sdops.importers.tensorflow.source import Attribute, SourceNode
from sdops.importers.tensorflow.table import call, maps, rename, require_dtype, same_inputs

_OUT_TYPE = Attribute("out_type", "dtype", dtypes.INT32)
_AXIS = Attribute("axis", "int", 0)
_MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")

rename("Shape", "shape_of", dtype=_OUT_TYPE)
rename("ShapeN", "shapes_of", dtype=_OUT_TYPE)
rename("Size", "size", dtype=_OUT_TYPE)
rename("Rank", "rank")
rename("BroadcastArgs", "broadcast_dynamic_shape")
rename("Reshape", "reshape")
rename("ExpandDims", "expand_dims")
rename("Transpose", "transpose")
rename("ConjugateTranspose", "transpose", conjugate=True)
rename("Tile", "tile")
rename("BroadcastTo", "broadcast_to")

rename("Fill", "fill")
rename("Range", "range")
rename("LinSpace", "lin_space")
rename("RaggedRange", "ragged_range", index_dtype=Attribute("Tsplits", "dtype", dtypes.INT64))
rename("OnesLike", "ones_as")

rename("Pack", "stack", axis=_AXIS)
rename("Unpack", "unstack", axis=_AXIS, count=Attribute("num", "int"))
rename("SplitV", "split_v", count=Attribute("num_split", "int"))

rename("Slice", "slice")
rename("GatherV2", "gather", batch_dims=Attribute("batch_dims", "int", 0))
rename("DynamicPartition", "dynamic_partition", count=Attribute("num_partitions", "int"))

rename("DeepCopy", "identity")
rename("Bitcast", "bitcast", dtype=Attribute("type", "dtype"))


def read_masks(node: SourceNode) -> dict[str, int]:
    return {name: node.read(name, "int", 0) for name in _MASKS}


def zeros(node: SourceNode, shape: Ref, dtype_attribute: str) -> Node:
    return call("fill", shape, node.add(np.zeros((), node.read(dtype_attribute, "dtype"))))


@maps("ZerosLike")
def _zeros_like(node: SourceNode) -> Node:
    return same_inputs(node, "zeros_as_list" if node.takes_lists() else "zeros_as")


@maps("CompareAndBitpack")
def _compare_and_bitpack(node: SourceNode) -> Node:
    """TensorFlow packs booleans as they are, which is to compare them with False."""
    require_dtype(node, "compare_and_bitpack")
    x, threshold = node.inputs(2)
    if node.read("T", "dtype", dtypes.FLOAT32).kind == "b":
        threshold = node.add(call("zeros_as", threshold))
    return call("compare_and_bitpack", x, threshold)


@maps("StridedSlice")
def _strided_slice(node: SourceNode) -> Node:
    return call("strided_slice", *node.inputs(4), **read_masks(node))


@maps("Gather")
def _gather(node: SourceNode) -> Node:
    node.ignore("validate_indices")  # TensorFlow checks them either way.
    return same_inputs(node, "gather", inputs=2)


@maps("Squeeze")
def _squeeze(node: SourceNode) -> Node:
    (x,) = node.inputs(1)
    axes = node.read("squeeze_dims", "ints", ())
    return call("squeeze", x, node.add(np.array(axes, np.int64))) if axes else call("squeeze", x)


@maps("Concat")
def _concat(node: SourceNode) -> Node:
    axis, *arrays = node.listed_inputs(others=1)
    return call("concat", *arrays, axis=axis)


@maps("ConcatV2")
def _concat_v2(node: SourceNode) -> Node:
    *arrays, axis = node.listed_inputs(others=1)
    return call("concat", *arrays, axis=axis)


@maps("Split")
def _split(node: SourceNode) -> Node:
    axis, x = node.inputs(2)
    return call("split", x, axis, count=node.read("num_split", "int"))


@maps("ParallelConcat")
def _parallel_concat(node: SourceNode) -> Node:
    node.ignore("shape")  # That of the result.
    return same_inputs(node, "concat")


@maps("ConcatOffset")
def _concat_offset(node: SourceNode) -> Node:
    node.ignore("shape_type")
    axis, *parts = node.listed_inputs(others=1)
    return call("concat_offsets", *parts, axis=axis)


@maps("DynamicStitch ParallelDynamicStitch")
def _dynamic_stitch(node: SourceNode) -> Node:
    return call("dynamic_stitch", *node.inputs(2 * node.read("N", "int")))


@maps("Empty")
def _empty(node: SourceNode) -> Node:
    node.ignore("init")  # Without it, any contents are right.
    return zeros(node, node.inputs(1)[0], "dtype")


@maps("OneHot")
def _one_hot(node: SourceNode) -> Node:
    node.ignore("TI")
    return same_inputs(node, "onehot", axis=Attribute("axis", "int", -1))
