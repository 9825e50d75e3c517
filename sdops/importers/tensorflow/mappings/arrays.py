"""Shapes, and making, joining and indexing arrays."""

import numpy as np

from sdops.core import dtypes
from sdops.graph.dataflow import Node
from sdops.importers.tensorflow.source import Attribute, SourceNode
from sdops.importers.tensorflow.table import call, maps, rename, same_inputs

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
rename("Tile", "tile")
rename("BroadcastTo", "broadcast_to")

rename("Fill", "fill")
rename("Range", "range")
rename("ZerosLike", "zeros_as")
rename("OnesLike", "ones_as")

rename("Pack", "stack", axis=_AXIS)
rename("Unpack", "unstack", axis=_AXIS, count=Attribute("num", "int"))
rename("SplitV", "split_v", count=Attribute("num_split", "int"))

rename("Slice", "slice")
rename("GatherV2", "gather", batch_dims=Attribute("batch_dims", "int", 0))
rename("Unique", "unique", index_dtype=Attribute("out_idx", "dtype", dtypes.INT32))


@maps("StridedSlice")
def _strided_slice(node: SourceNode) -> Node:
    return call(
        "strided_slice", *node.inputs(4), **{name: node.read(name, "int", 0) for name in _MASKS}
    )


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
