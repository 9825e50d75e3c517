"""Inputs, constants and the nodes that only pass things on."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from sdops.core.dtypes import DType
from sdops.core.errors import GraphError
from sdops.core.limits import has_room
from sdops.core.spec import Spec
from sdops.graph.dataflow import Node, Ref
from sdops.importers.tensorflow.source import Definition, SourceNode
from sdops.importers.tensorflow.table import call, maps, rename, same_inputs

# Up to this version of the format, a Placeholder of unknown rank was written as a scalar.
_LAST_VERSION_WITHOUT_SCALARS = 21
_MAX_FILLED_AT_LOAD = 1024

rename("Snapshot", "identity")
rename("StopGradient", "stop_gradient")
rename("NoOp", "noop")


@maps("Identity RefIdentity")
def _identity(node: SourceNode) -> Node:
    node.ignore("T")  # It may be a list's, a variable's or an Assert's message.
    return call("identity", *node.inputs(1))


@maps("IdentityN")
def _identity_n(node: SourceNode) -> Node:
    node.ignore("T")
    return call("identity_n", *node.leading_inputs(1))


@maps("PreventGradient GuaranteeConst DebugGradientIdentity")
def _marker(node: SourceNode) -> Node:
    node.ignore("message")
    return same_inputs(node, "identity")


@maps("EnsureShape")
def _ensure_shape(node: SourceNode) -> Node:
    shape = node.read("shape", "shape")
    if shape is None:
        return same_inputs(node, "identity")
    sizes = tuple(-1 if size is None else size for size in shape)
    return same_inputs(node, "ensure_shape", shape=sizes)


@maps("Assert")
def _assert(node: SourceNode) -> Node:
    """Its strings go into the message. One that is worked out in the run is left out."""
    condition, *data = node.leading_inputs(1)
    node.ignore("T")
    words, shown = [], []
    for position, ref in enumerate(data):
        if (text := node.text(ref)) is not None:
            words.append(text.replace("{}", "{ }"))
        elif node.is_array("T", position):
            words.append("{}")
            shown.append(ref)
    message, summarize = " ".join(filter(None, words)), node.read("summarize", "int", 3)
    return call("Assert", condition, *shown, message=message, summarize=summarize)


@maps("Print")
def _print(node: SourceNode) -> Node:
    node.ignore("T", "U", "message", "first_n", "summarize")
    return call("identity", node.leading_inputs(1)[0])


@maps("PrintV2")
def _print_v2(node: SourceNode) -> Node:
    node.inputs(1)
    node.ignore("output_stream", "end")
    return call("noop")


def to_bool(x: Ref, dtype: DType, add: Callable[[Any], Ref]) -> Node:
    """A scalar is true if it is not zero, and any other tensor if it is not empty."""
    none = add(np.array(0, np.int64))
    is_scalar = add(call("equals", add(call("rank", x)), add(np.array(0, np.int32))))
    nonzero = add(call("not_equals", x, add(np.zeros((), dtype))))
    any_nonzero = add(call("reduce_any", nonzero))
    return call("select", is_scalar, any_nonzero, add(call("greater", add(call("size", x)), none)))


@maps("ToBool")
def _to_bool(node: SourceNode) -> Node:
    return to_bool(node.inputs(1)[0], node.read("T", "dtype"), node.add)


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
    node.ignore("dtype", "shape")
    return same_inputs(node, "identity")


@maps("Const")
def _const(node: SourceNode) -> Definition:
    node.inputs(0)
    declared = node.read("dtype", "storage", None)
    elements, shape = node.read("value", "tensor")
    if declared is not None and declared != elements.dtype:
        raise GraphError(f"its dtype is {declared}, but its value is {elements.dtype}")
    missing = math.prod(shape) - len(elements)
    if missing == 0:
        whole: Definition = elements.reshape(shape)
        return whole
    if len(elements) == 1 and has_room(Spec(shape, elements.dtype)):
        return np.broadcast_to(elements.reshape(()), shape)
    if missing <= _MAX_FILLED_AT_LOAD:
        return np.pad(elements, (0, missing), "edge").reshape(shape)
    # Left to a run, which refuses it if it is needed and too large.
    rest = call("broadcast_to", node.add(elements[-1:]), node.add(np.array([missing], np.int64)))
    joined = node.add(call("concat", node.add(elements), node.add(rest)))
    return call("reshape", joined, node.add(np.array(shape, np.int64)))


@maps("FakeParam")
def _fake_param(node: SourceNode) -> Definition:
    """It pads the outputs of a branch, and is never read."""
    node.ignore("shape")
    return np.zeros((), node.read("dtype", "dtype"))


@maps("DeviceIndex")
def _device_index(node: SourceNode) -> Definition:
    """It chooses among equivalent branches. That for the CPU, or else the last, is portable."""
    names = node.read("device_names", "strings")
    return np.array([*names, "CPU"].index("CPU"), np.int32)
