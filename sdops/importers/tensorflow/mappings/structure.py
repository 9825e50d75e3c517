"""Mappings for placeholders, constants, assertions, and ops that return their inputs unchanged."""

import math

import numpy as np

from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.core.errors import GraphError
from sdops.core.limits import within_array_limit
from sdops.core.spec import Spec
from sdops.importers.tensorflow.source import SourceNode
from sdops.importers.tensorflow.table import maps, rename, same_inputs
from sdops.importers.tensorflow.values import Emitter, Value

# Up to this version of the format, a Placeholder of unknown rank was written as a scalar.
_LAST_VERSION_WITHOUT_SCALARS = 21
# A Const may list fewer elements than its shape has, and its last element then stands for the rest.
# Up to this many missing elements are filled in when the model loads.
_MAX_FILLED_AT_LOAD = 1024

rename("Snapshot", "identity")
rename("StopGradient", "stop_gradient")
rename("NoOp", "noop")


@maps("Identity RefIdentity")
def _identity(node: SourceNode) -> Value:
    # T may be a dtype that we lack: that of a list or of a variable's handle.
    node.ignore("T")
    return node.emit("identity", *node.inputs(1))


@maps("IdentityN")
def _identity_n(node: SourceNode) -> Value:
    node.ignore("T")
    return node.emit("identity_n", *node.leading_inputs(1))


@maps("PreventGradient GuaranteeConst DebugGradientIdentity")
def _annotated_identity(node: SourceNode) -> Value:
    node.ignore("message")
    return same_inputs(node, "identity")


@maps("EnsureShape")
def _ensure_shape(node: SourceNode) -> Value:
    shape = node.read("shape", "shape")
    if shape is None:
        return same_inputs(node, "identity")
    sizes = tuple(-1 if size is None else size for size in shape)
    return same_inputs(node, "ensure_shape", shape=sizes)


@maps("Assert")
def _assert(node: SourceNode) -> Value:
    """Checks a condition. The message has the constant and formatted strings, but no others."""
    condition, *data = node.leading_inputs(1)
    node.ignore("T")
    words, shown = [], []
    for position, x in enumerate(data):
        if (text := node.constant_string(x)) is not None:
            words.append(text.replace("{}", "{ }"))
        elif node.is_array("T", position) or node.producer_op(x) == "sdops.string_format":
            words.append("{}")
            shown.append(x)
    message, summarize = " ".join(filter(None, words)), node.read("summarize", "int", 3)
    return node.emit("Assert", condition, *shown, message=message, summarize=summarize)


@maps("Print")
def _print(node: SourceNode) -> Value:
    node.ignore("T", "U", "message", "first_n", "summarize")
    return node.emit("identity", node.leading_inputs(1)[0])


@maps("PrintV2")
def _print_v2(node: SourceNode) -> Value:
    node.inputs(1)
    node.ignore("output_stream", "end")
    return node.emit("noop")


def to_bool(op: Emitter, x: Value) -> Value:
    """Returns x as a condition: a scalar is true if not zero, and any other tensor if not empty."""
    is_scalar = op("equals", op("rank", x), np.int32(0))
    any_nonzero = op("reduce_any", op("not_equals", x, dtypes.zeros(np, (), op.dtype)))
    return op("select", is_scalar, any_nonzero, op("size", x) > np.int64(0))


@maps("ToBool")
def _to_bool(node: SourceNode) -> Value:
    (x,) = node.inputs(1)
    # Reading T raises if it is missing, since this op has no default for it.
    node.read("T", "dtype")
    return to_bool(node.emit, x)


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
def _placeholder_with_default(node: SourceNode) -> Value:
    # A run can feed any tensor, so an `identity` of the default is enough.
    node.ignore("dtype", "shape")
    return same_inputs(node, "identity")


@maps("Const")
def _const(node: SourceNode) -> Array | Value:
    node.inputs(0)
    declared = node.read("dtype", "storage", None)
    elements, shape = node.read("value", "tensor")
    if declared is not None and declared != elements.dtype:
        raise GraphError(f"its dtype is {declared}, but its value is {elements.dtype}")
    missing = math.prod(shape) - len(elements)
    if missing == 0:
        whole: Array = elements.reshape(shape)
        return whole
    if len(elements) == 1 and within_array_limit(Spec(shape, elements.dtype)):
        return np.broadcast_to(elements.reshape(()), shape)
    if missing <= _MAX_FILLED_AT_LOAD:
        return np.pad(elements, (0, missing), "edge").reshape(shape)
    # The missing elements are filled in at run time, so a constant that is too large fails only the
    # runs that need it.
    rest = node.emit("broadcast_to", elements[-1:], np.array([missing], np.int64))
    joined = node.emit("concat", elements, rest)
    return node.emit("reshape", joined, np.array(shape, np.int64))


@maps("FakeParam")
def _fake_param(node: SourceNode) -> Array:
    """Returns a zero. The op only pads the outputs of a branch, and is never read."""
    node.ignore("shape")
    return dtypes.zeros(np, (), node.read("dtype", "dtype"))


@maps("DeviceIndex")
def _device_index(node: SourceNode) -> Array:
    """Returns the index of the portable branch, among branches written for different devices.

    That is the CPU's branch if there is one, and otherwise the default branch, which comes last.
    """
    names = node.read("device_names", "strings")
    return np.array([*names, "CPU"].index("CPU"), np.int32)
