"""Shapes, and making, joining and indexing arrays."""

import numpy as np

from sdops.core import dtypes
from sdops.importers.tensorflow.source import Attribute, SourceNode
from sdops.importers.tensorflow.table import maps, rename, require_dtype, same_inputs
from sdops.importers.tensorflow.values import Value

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
    """Returns the five bit masks of a strided slice, as keyword arguments."""
    return {name: node.read(name, "int", 0) for name in _MASKS}


def zeros(node: SourceNode, shape: Value, dtype_attribute: str) -> Value:
    """Returns zeros of this shape, in the dtype that the named attribute holds."""
    return node.emit("fill", shape, dtypes.zeros(np, (), node.read(dtype_attribute, "dtype")))


@maps("ZerosLike")
def _zeros_like(node: SourceNode) -> Value:
    return same_inputs(node, "zeros_as_list" if node.takes_lists() else "zeros_as")


@maps("CompareAndBitpack")
def _compare_and_bitpack(node: SourceNode) -> Value:
    """Packs `x > threshold` into bytes.

    TensorFlow ignores the threshold for booleans and packs them as they are, which is `x > False`.
    """
    require_dtype(node, "compare_and_bitpack")
    x, threshold = node.inputs(2)
    if node.read("T", "dtype", dtypes.FLOAT32).kind == "b":
        threshold = node.emit("zeros_as", threshold)
    return node.emit("compare_and_bitpack", x, threshold)


@maps("StridedSlice")
def _strided_slice(node: SourceNode) -> Value:
    return node.emit("strided_slice", *node.inputs(4), **read_masks(node))


@maps("Gather")
def _gather(node: SourceNode) -> Value:
    node.ignore("validate_indices")  # TensorFlow checks the indices whatever this attribute says.
    return same_inputs(node, "gather", inputs=2)


@maps("Squeeze")
def _squeeze(node: SourceNode) -> Value:
    (x,) = node.inputs(1)
    axes = node.read("squeeze_dims", "ints", ())
    return node.emit("squeeze", x, np.array(axes, np.int64)) if axes else node.emit("squeeze", x)


@maps("Concat")
def _concat(node: SourceNode) -> Value:
    axis, *arrays = node.listed_inputs(others=1)
    return node.emit("concat", *arrays, axis=axis)


@maps("ConcatV2")
def _concat_v2(node: SourceNode) -> Value:
    *arrays, axis = node.listed_inputs(others=1)
    return node.emit("concat", *arrays, axis=axis)


@maps("Split")
def _split(node: SourceNode) -> Value:
    axis, x = node.inputs(2)
    return node.emit("split", x, axis, count=node.read("num_split", "int"))


@maps("ParallelConcat")
def _parallel_concat(node: SourceNode) -> Value:
    node.ignore("shape")  # It only restates the result's shape.
    return same_inputs(node, "concat")


@maps("ConcatOffset")
def _concat_offset(node: SourceNode) -> Value:
    node.ignore("shape_type")
    axis, *parts = node.listed_inputs(others=1)
    return node.emit("concat_offsets", *parts, axis=axis)


@maps("DynamicStitch ParallelDynamicStitch")
def _dynamic_stitch(node: SourceNode) -> Value:
    return node.emit("dynamic_stitch", *node.inputs(2 * node.read("N", "int")))


@maps("Empty")
def _empty(node: SourceNode) -> Value:
    node.ignore("init")  # If `init` is false, any contents will do, so zeros serve either way.
    return zeros(node, node.inputs(1)[0], "dtype")


@maps("OneHot")
def _one_hot(node: SourceNode) -> Value:
    node.ignore("TI")
    return same_inputs(node, "onehot", axis=Attribute("axis", "int", -1))
