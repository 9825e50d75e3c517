"""Variables, by reference and by resource.

Freezing leaves some updates aimed at constants. Those give the new value and change nothing.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.core.spec import VariableSpec
from sdops.graph.dataflow import Node, Ref, StoredVariable
from sdops.importers.tensorflow.mappings._composing import Composer
from sdops.importers.tensorflow.mappings.arrays import read_masks
from sdops.importers.tensorflow.mappings.scatter import ignores_bad_indices
from sdops.importers.tensorflow.mappings.stateless import philox_only
from sdops.importers.tensorflow.source import SourceNode
from sdops.importers.tensorflow.table import call, maps, require_dtype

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
    # It could not tell a scalar from an unknown shape.
    return StoredVariable(VariableSpec(variable.spec.shape or None, variable.spec.dtype))


def _inputs(node: SourceNode, count: int) -> list[Ref]:
    node.read("dtype", "dtype", None)
    node.ignore("use_locking")  # A run that assigns has the variables to itself.
    return node.inputs(count)


def _value(node: SourceNode, variable: Ref, *others: Ref) -> Ref:
    """What the variable holds once the node's other inputs are ready."""
    after = tuple(ref.node for ref in others)
    return node.add(replace(call("read_variable", variable), after=after))


@maps("ReadVariableOp")
def _read(node: SourceNode) -> Node:
    return call("read_variable", *_inputs(node, 1))


@maps("IsVariableInitialized VarIsInitializedOp")
def _is_initialized(node: SourceNode) -> Node:
    return call("is_variable_set", *_inputs(node, 1))


@maps("VariableShape")
def _variable_shape(node: SourceNode) -> Node:
    dtype = node.read("out_type", "dtype", dtypes.INT32)
    return call("shape_of", _value(node, *_inputs(node, 1)), dtype=dtype)


@maps("ResourceGather")
def _gather(node: SourceNode) -> Node:
    node.ignore("validate_indices")
    variable, indices = _inputs(node, 2)
    batch_dims = node.read("batch_dims", "int", 0)
    return call("gather", _value(node, variable, indices), indices, batch_dims=batch_dims)


@maps("ResourceGatherNd")
def _gather_nd(node: SourceNode) -> Node:
    variable, indices = _inputs(node, 2)
    return call("gather_nd", _value(node, variable, indices), indices)


@maps("Assign")
def _assign(node: SourceNode) -> Node:
    node.ignore("validate_shape")  # The variable's own shape says what it takes.
    return call("assign_variable", *_inputs(node, 2))


def _without_outputs(node: SourceNode, update: Node) -> Node:
    return Node("noop", after=(node.add(update).node,))


@maps("AssignVariableOp")
def _assign_resource(node: SourceNode) -> Node:
    assignment = _assign(node)
    assert isinstance(assignment, Node)
    return _without_outputs(node, assignment)


def _updates(name: str, by_resource: str, count: int, new_value: Callable[..., Node]) -> None:
    """Table rows: these assign a function of the node, the variable's value and other inputs."""

    def update(node: SourceNode) -> Node:
        variable, *others = _inputs(node, count)
        value = new_value(node, _value(node, variable, *others), *others)
        require_dtype(node, value.op)
        return call("assign_variable", variable, node.add(value))

    maps(name)(update)
    maps(by_resource)(lambda node: _without_outputs(node, update(node)))


def _scattered(op: str, node: SourceNode, value: Ref, indices: Ref, updates: Ref) -> Node:
    """A scalar serves as every update. Only the run may tell whether it is one."""

    def add(op: str, *inputs: Ref | Array, **arguments: Any) -> Ref:
        refs = (each if isinstance(each, Ref) else node.add(each) for each in inputs)
        return node.add(call(op, *refs, **arguments))

    one = np.ones(1, np.int64)
    row = add("slice", add("shape_of", value), one, -one)
    needed = add("concat", add("shape_of", indices), row)
    is_scalar = add("equals", add("rank", updates), np.zeros(1, np.int32))
    missing = add("tile", needed, add("cast", is_scalar, dtype=dtypes.INT64))
    shape = add("concat", missing, add("shape_of", updates))
    return call(op, value, indices, add("broadcast_to", updates, shape))


def _scattered_nd(op: str, node: SourceNode, *inputs: Ref) -> Node:
    return call(op, *inputs, ignore_bad_indices=ignores_bad_indices(node))


def _sliced(node: SourceNode, value: Ref, *others: Ref) -> Node:
    *bounds, updates = others
    return call("strided_slice_update", value, updates, *bounds, **read_masks(node))


_updates("StridedSliceAssign", "ResourceStridedSliceAssign", 5, _sliced)
_updates("AssignAdd", "AssignAddVariableOp", 2, lambda _, *inputs: call("add", *inputs))
_updates("AssignSub", "AssignSubVariableOp", 2, lambda _, *inputs: call("subtract", *inputs))
for _theirs, _ours in _SCATTERS.items():
    _name = f"Scatter{_theirs}"
    _updates(_name, f"Resource{_name}", 3, partial(_scattered, f"scatter_{_ours}"))
for _theirs, _ours in _ND_SCATTERS.items():
    _name = f"ScatterNd{_theirs}"
    _updates(_name, f"Resource{_name}", 3, partial(_scattered_nd, f"scatter_nd_{_ours}"))


@maps("DisableCopyOnRead")
def _disable_copy_on_read(node: SourceNode) -> Node:
    node.inputs(1)
    return call("noop")


@maps("RngReadAndSkip")
def _read_and_skip(node: SourceNode) -> Node:
    """A generator's state, which is a 128-bit counter and a key. Each draw may use 256 blocks."""
    op, (variable, algorithm, draws) = Composer(node), node.inputs(3)

    def words(*values: int) -> Ref:
        return node.add(np.array(values, np.uint64))

    state = _value(node, variable, draws)
    old = op("bitcast", philox_only(node, state, algorithm), dtype="uint64")
    new = op("add", old, op("multiply", op("cast", draws, dtype="uint64"), words(256, 0, 0)))
    wrapped = op("gather", op("less", new, old), node.add(np.array(0)))
    new = op("add", new, op("select", wrapped, words(0, 1, 0), words(0, 0, 0)))
    assigned = op("assign_variable", variable, op("bitcast", new, dtype="int64"))
    return replace(call("identity", state), after=(assigned.node,))
