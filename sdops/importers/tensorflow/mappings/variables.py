"""Mappings for the ops on TensorFlow's reference variables and resource variables.

Freezing a graph turns its variables into constants, but may leave ops that update them. Such an
update returns the new value and changes nothing.
"""

from collections.abc import Callable

import numpy as np

from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.core.spec import VariableSpec
from sdops.graph.dataflow import StoredVariable
from sdops.importers.tensorflow.mappings.arrays import read_masks
from sdops.importers.tensorflow.mappings.scatter import ignores_bad_indices
from sdops.importers.tensorflow.mappings.stateless import philox_only
from sdops.importers.tensorflow.source import SourceNode
from sdops.importers.tensorflow.table import maps, require_dtype
from sdops.importers.tensorflow.values import Value

_SCATTERS = {
    "Add": "add", "Sub": "sub", "Mul": "mul", "Div": "div", "Max": "max", "Min": "min",
    "Update": "upd",
}  # fmt: skip
_ND_SCATTERS = {"Add": "add", "Sub": "sub", "Max": "max", "Min": "min", "Update": "update"}


@maps("VariableV2 VarHandleOp")
def _variable(node: SourceNode) -> StoredVariable:
    node.inputs(0)
    node.ignore("container", "shared_name", "debug_name", "allowed_devices")
    return StoredVariable(VariableSpec(node.read("shape", "shape"), node.read("dtype", "dtype")))


@maps("Variable")
def _old_variable(node: SourceNode) -> StoredVariable:
    variable = _variable(node)
    assert isinstance(variable, StoredVariable)
    # This old op cannot tell a scalar from an unknown shape.
    return StoredVariable(VariableSpec(variable.spec.shape or None, variable.spec.dtype))


def _inputs(node: SourceNode, count: int) -> list[Value]:
    """Returns the inputs of an op on a variable, and marks their common attributes as read."""
    node.read("dtype", "dtype", None)
    node.ignore("use_locking")  # A run that assigns to variables already has exclusive use of them.
    return node.inputs(count)


def _read_after(node: SourceNode, variable: Value, *others: Value) -> Value:
    """Reads the variable, once the node's `others` inputs have been computed."""
    return node.emit("read_variable", variable).amended(after=others)


@maps("ReadVariableOp")
def _read(node: SourceNode) -> Value:
    return node.emit("read_variable", *_inputs(node, 1))


@maps("IsVariableInitialized VarIsInitializedOp")
def _is_initialized(node: SourceNode) -> Value:
    return node.emit("is_variable_set", *_inputs(node, 1))


@maps("VariableShape")
def _variable_shape(node: SourceNode) -> Value:
    dtype = node.read("out_type", "dtype", dtypes.INT32)
    return node.emit("shape_of", _read_after(node, *_inputs(node, 1)), dtype=dtype)


@maps("ResourceGather")
def _gather(node: SourceNode) -> Value:
    node.ignore("validate_indices")
    variable, indices = _inputs(node, 2)
    batch_dims = node.read("batch_dims", "int", 0)
    return node.emit("gather", _read_after(node, variable, indices), indices, batch_dims=batch_dims)


@maps("ResourceGatherNd")
def _gather_nd(node: SourceNode) -> Value:
    variable, indices = _inputs(node, 2)
    return node.emit("gather_nd", _read_after(node, variable, indices), indices)


@maps("Assign")
def _assign(node: SourceNode) -> Value:
    node.ignore("validate_shape")  # The variable's declared shape decides which values it accepts.
    return node.emit("assign_variable", *_inputs(node, 2))


def _without_outputs(node: SourceNode, update: Value) -> Value:
    """Returns a call that waits for `update` and has no outputs, like a resource update op."""
    return node.emit("noop").amended(after=[update])


@maps("AssignVariableOp")
def _assign_resource(node: SourceNode) -> Value:
    assignment = _assign(node)
    assert isinstance(assignment, Value)
    return _without_outputs(node, assignment)


def _map_update(
    name: str, by_resource: str, count: int, op: str, new_value: Callable[..., Value]
) -> None:
    """Maps the op `name` on a reference variable, and the op `by_resource` on a resource one.

    Both take `count` inputs, and assign `new_value(op, node, old_value, *other_inputs)` to the
    variable.
    """

    def update(node: SourceNode) -> Value:
        variable, *others = _inputs(node, count)
        value = new_value(op, node, _read_after(node, variable, *others), *others)
        require_dtype(node, op)
        return node.emit("assign_variable", variable, value)

    maps(name)(update)
    maps(by_resource)(lambda node: _without_outputs(node, update(node)))


def _combined(op: str, node: SourceNode, value: Value, operand: Value) -> Value:
    """Returns the new value for AssignAdd or AssignSub, which is `op(value, operand)`."""
    return node.emit(op, value, operand)


def _scattered(name: str, node: SourceNode, value: Value, indices: Value, updates: Value) -> Value:
    """Returns `value` with `updates` scattered into its rows by our op `name`.

    A scalar `updates` is broadcast to every updated element. Its rank may be unknown until run
    time, so the graph computes the shape to broadcast to.
    """
    op, one = node.emit, np.ones(1, np.int64)
    row = op("slice", op("shape_of", value), one, -one)
    needed = op("concat", op("shape_of", indices), row)
    is_scalar = op("equals", op("rank", updates), np.zeros(1, np.int32))
    missing = op("tile", needed, op("cast", is_scalar, dtype=dtypes.INT64))
    shape = op("concat", missing, op("shape_of", updates))
    return op(name, value, indices, op("broadcast_to", updates, shape))


def _scattered_nd(op: str, node: SourceNode, *inputs: Value) -> Value:
    """Returns the new value for a ScatterNd op, from the old value, indices and updates."""
    return node.emit(op, *inputs, ignore_bad_indices=ignores_bad_indices(node))


def _sliced(op: str, node: SourceNode, value: Value, *others: Value) -> Value:
    """Returns `value` with a strided slice replaced. `others` is the bounds, then the updates."""
    *bounds, updates = others
    return node.emit(op, value, updates, *bounds, **read_masks(node))


_map_update("StridedSliceAssign", "ResourceStridedSliceAssign", 5, "strided_slice_update", _sliced)
_map_update("AssignAdd", "AssignAddVariableOp", 2, "add", _combined)
_map_update("AssignSub", "AssignSubVariableOp", 2, "subtract", _combined)
for _theirs, _ours in _SCATTERS.items():
    _name = f"Scatter{_theirs}"
    _map_update(_name, f"Resource{_name}", 3, f"scatter_{_ours}", _scattered)
for _theirs, _ours in _ND_SCATTERS.items():
    _name = f"ScatterNd{_theirs}"
    _map_update(_name, f"Resource{_name}", 3, f"scatter_nd_{_ours}", _scattered_nd)


@maps("DisableCopyOnRead")
def _disable_copy_on_read(node: SourceNode) -> Value:
    node.inputs(1)
    return node.emit("noop")


@maps("RngReadAndSkip")
def _read_and_skip(node: SourceNode) -> Value:
    """Returns a random generator's state, and advances the counter that the state holds.

    The state is three 64-bit words: the low and high halves of the counter, and the key. The
    counter advances by 256 for each draw, since a draw may use that many blocks of random bits.
    """
    op, (variable, algorithm, draws) = node.emit, node.inputs(3)

    def words(*values: int) -> Array:
        return np.array(values, np.uint64)

    state = _read_after(node, variable, draws)
    old = op("bitcast", philox_only(node, state, algorithm), dtype="uint64")
    new = old + op("cast", draws, dtype="uint64") * words(256, 0, 0)
    wrapped = op("gather", new < old, np.int64(0))
    new = new + op("select", wrapped, words(0, 1, 0), words(0, 0, 0))
    assigned = op("assign_variable", variable, op("bitcast", new, dtype="int64"))
    return op("identity", state).amended(after=[assigned])
