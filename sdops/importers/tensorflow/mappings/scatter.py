"""Gathering and scattering by coordinates, and writing into parts of an array."""

import numpy as np

from sdops.importers.tensorflow.mappings.arrays import read_masks, zeros
from sdops.importers.tensorflow.mappings.rearranging import is_symmetric
from sdops.importers.tensorflow.source import SourceNode
from sdops.importers.tensorflow.table import maps, same_inputs
from sdops.importers.tensorflow.values import Value


def ignores_bad_indices(node: SourceNode) -> bool:
    """True if the node skips indices that are out of range, where it would otherwise fail."""
    return node.choice("bad_indices_policy", ("", "DEFAULT", "ERROR", "IGNORE"), "") == "IGNORE"


def _map_nd_op(names: str, op: str) -> None:
    """Map gather or scatter ops that take coordinates and a `bad_indices_policy`."""
    maps(names)(lambda node: same_inputs(node, op, ignore_bad_indices=ignores_bad_indices(node)))


_map_nd_op("GatherNd", "gather_nd")
_map_nd_op("ScatterNd", "scatter_nd")
_map_nd_op("TensorScatterUpdate", "scatter_nd_update")
_map_nd_op("TensorScatterAdd ScatterNdNonAliasingAdd", "scatter_nd_add")
_map_nd_op("TensorScatterSub", "scatter_nd_sub")
_map_nd_op("TensorScatterMax", "scatter_nd_max")
_map_nd_op("TensorScatterMin", "scatter_nd_min")


def _map_inplace_op(name: str, op: str) -> None:
    """Map an op that updates rows, whose indices TensorFlow takes modulo the number of rows."""

    @maps(name)
    def mapping(node: SourceNode) -> Value:
        x, indices, updates = node.inputs(3)
        shape = node.emit("shape_of", x, dtype="int32")
        rows = node.emit("gather", shape, np.int64(0))
        return node.emit(op, x, indices % rows, updates)


_map_inplace_op("InplaceUpdate", "scatter_upd")
_map_inplace_op("InplaceAdd", "scatter_add")
_map_inplace_op("InplaceSub", "scatter_sub")


@maps("TensorStridedSliceUpdate")
def _strided_slice_update(node: SourceNode) -> Value:
    x, *bounds, updates = node.inputs(5)
    return node.emit("strided_slice_update", x, updates, *bounds, **read_masks(node))


@maps("StridedSliceGrad")
def _strided_slice_grad(node: SourceNode) -> Value:
    shape, *bounds, grad = node.inputs(5)
    blank = zeros(node, shape, "T")
    return node.emit("strided_slice_update", blank, grad, *bounds, **read_masks(node))


@maps("MirrorPadGrad")
def _mirror_pad_grad(node: SourceNode) -> Value:
    """Returns the gradient of MirrorPad, which sums the gradients of each element's copies.

    Padding an array of the input's flat indices shows which element each output was copied from.
    """
    op, (grad, paddings) = node.emit, node.inputs(2)
    margins = op("cast", op("reduce_sum", paddings, np.int64(1)), dtype="int64")
    shape = op("shape_of", grad) - margins
    count = op("reduce_prod", shape)
    places = op("reshape", op("range", np.int64(0), count), shape)
    sources = op("mirror_pad", places, paddings, symmetric=is_symmetric(node))
    return op("reshape", op("scatter_add", zeros(node, count, "T"), sources, grad), shape)
