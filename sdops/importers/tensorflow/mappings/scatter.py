"""Gathering and scattering by coordinates, and writing into parts of an array."""

import numpy as np

from sdops.graph.dataflow import Node, Ref
from sdops.importers.tensorflow.mappings.arrays import read_masks, zeros
from sdops.importers.tensorflow.mappings.rearranging import is_symmetric
from sdops.importers.tensorflow.source import SourceNode
from sdops.importers.tensorflow.table import call, maps, same_inputs


def ignores_bad_indices(node: SourceNode) -> bool:
    return node.choice("bad_indices_policy", ("", "DEFAULT", "ERROR", "IGNORE"), "") == "IGNORE"


def _by_coordinates(names: str, op: str) -> None:
    maps(names)(lambda node: same_inputs(node, op, ignore_bad_indices=ignores_bad_indices(node)))


_by_coordinates("GatherNd", "gather_nd")
_by_coordinates("ScatterNd", "scatter_nd")
_by_coordinates("TensorScatterUpdate", "scatter_nd_update")
_by_coordinates("TensorScatterAdd ScatterNdNonAliasingAdd", "scatter_nd_add")
_by_coordinates("TensorScatterSub", "scatter_nd_sub")
_by_coordinates("TensorScatterMax", "scatter_nd_max")
_by_coordinates("TensorScatterMin", "scatter_nd_min")


def _by_wrapped_rows(name: str, op: str) -> None:
    """TensorFlow takes these ops' indices modulo the number of rows."""

    @maps(name)
    def mapping(node: SourceNode) -> Node:
        x, indices, updates = node.inputs(3)
        shape = node.add(call("shape_of", x, dtype="int32"))
        rows = node.add(call("gather", shape, node.add(np.array(0))))
        return call(op, x, node.add(call("mod", indices, rows)), updates)


_by_wrapped_rows("InplaceUpdate", "scatter_upd")
_by_wrapped_rows("InplaceAdd", "scatter_add")
_by_wrapped_rows("InplaceSub", "scatter_sub")


@maps("TensorStridedSliceUpdate")
def _strided_slice_update(node: SourceNode) -> Node:
    x, *bounds, updates = node.inputs(5)
    return call("strided_slice_update", x, updates, *bounds, **read_masks(node))


@maps("StridedSliceGrad")
def _strided_slice_grad(node: SourceNode) -> Node:
    shape, *bounds, grad = node.inputs(5)
    blank = node.add(zeros(node, shape, "T"))
    return call("strided_slice_update", blank, grad, *bounds, **read_masks(node))


@maps("MirrorPadGrad")
def _mirror_pad_grad(node: SourceNode) -> Node:
    """Pad the positions of the input's elements, and add each gradient to its position."""
    grad, paddings = node.inputs(2)

    def add(op: str, *inputs: Ref, **arguments: object) -> Ref:
        return node.add(call(op, *inputs, **arguments))

    margins = add("cast", add("reduce_sum", paddings, node.add(np.array(1))), dtype="int64")
    shape = add("subtract", add("shape_of", grad), margins)
    count = add("reduce_prod", shape)
    places = add("reshape", add("range", node.add(np.array(0, np.int64)), count), shape)
    sources = add("mirror_pad", places, paddings, symmetric=is_symmetric(node))
    sums = add("scatter_add", node.add(zeros(node, count, "T")), sources, grad)
    return call("reshape", sums, shape)
