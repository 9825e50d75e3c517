"""Inputs, constants and the nodes that only pass things on."""

import math

import numpy as np

from sdops.core.errors import GraphError
from sdops.core.spec import Spec
from sdops.graph.dataflow import Node
from sdops.importers.tensorflow.source import Definition, SourceNode
from sdops.importers.tensorflow.table import call, maps, rename, same_inputs

# Up to this version of the format, a Placeholder of unknown rank was written as a scalar.
_LAST_VERSION_WITHOUT_SCALARS = 21
_MAX_FILLED_AT_LOAD = 1024

rename("Identity Snapshot", "identity")
rename("IdentityN", "identity_n")
rename("StopGradient", "stop_gradient")
rename("NoOp", "noop")


@maps("Placeholder")
def _placeholder(node: SourceNode) -> Spec:
    node.inputs(0)
    shape = node.read("shape", "shape", None)
    if shape == () and node.producer <= _LAST_VERSION_WITHOUT_SCALARS:
        shape = None
    return Spec(shape, node.read("dtype", "dtype"))


@maps("PlaceholderV2")
def _placeholder_v2(node: SourceNode) -> Spec:
    node.inputs(0)
    return Spec(node.read("shape", "shape"), node.read("dtype", "dtype"))


@maps("PlaceholderWithDefault")
def _placeholder_with_default(node: SourceNode) -> Node:
    # Any tensor can be fed, so there is nothing to mark.
    node.read("dtype", "dtype", None)
    node.ignore("shape")
    return same_inputs(node, "identity")


@maps("Const")
def _const(node: SourceNode) -> Definition:
    node.inputs(0)
    declared = node.read("dtype", "dtype", None)
    elements, shape = node.read("value", "tensor")
    if declared is not None and declared != elements.dtype:
        raise GraphError(f"its dtype is {declared}, but its value is {elements.dtype}")
    missing = math.prod(shape) - len(elements)
    if missing == 0:
        whole: Definition = elements.reshape(shape)
        return whole
    if len(elements) == 1:
        return np.broadcast_to(elements.reshape(()), shape)
    rest = np.broadcast_to(elements[-1:], missing)
    if missing <= _MAX_FILLED_AT_LOAD:
        return np.concatenate([elements, rest]).reshape(shape)
    joined = node.add(call("concat", node.add(elements), node.add(rest)))
    return call("reshape", joined, node.add(np.array(shape, np.int64)))
