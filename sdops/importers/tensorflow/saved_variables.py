"""Loading the values of a graph's variables from a checkpoint.

In both TensorFlow 1 and 2, the model's restore op says which saved tensor belongs to which
variable. That op is analysed here, and never run.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from sdops.core.arrays import Array
from sdops.core.errors import GraphError, UnsupportedError
from sdops.core.limits import LIMITS, describe_limit
from sdops.core.schemas import Message
from sdops.core.spec import Spec, compatible
from sdops.graph.dataflow import Dataflow, Node, Ref, StoredVariable, map_graphs
from sdops.importers.tensorflow.checkpoint import Checkpoint, extents_to_slices
from sdops.importers.tensorflow.functions import Library
from sdops.importers.tensorflow.graph import VARIABLES
from sdops.importers.tensorflow.operations import (
    IDENTITIES,
    Operation,
    attribute,
    parse_ref,
    read_operations,
    topological_order,
)
from sdops.importers.tensorflow.tables import TABLE_IMPORTS, Table, Tables, without_free_slots

_ASSIGNMENTS = ("Assign", "AssignVariableOp")


class SavedTensor(NamedTuple):
    """A tensor in a checkpoint, or a slice of one, that a variable is restored from."""

    name: bytes
    # TensorFlow's `shape_and_slice`: the full shape and then the slice, as in "10 4 0,5:-". It is
    # empty for the whole tensor.
    part: bytes = b""


def find_saved_tensors(meta_graph: Message, tables: Tables) -> dict[str, SavedTensor]:
    """Returns the saved tensor that each variable is restored from, by the variable's node name.

    If the graph has no restore op, each variable is taken to be saved under its own name.
    """
    operations = read_operations(meta_graph.graph_def.node)
    restore = parse_ref(meta_graph.saver_def.restore_op_name).node
    if restore not in operations:
        return {
            name: SavedTensor(name.encode()) for name, x in operations.items() if x.op in VARIABLES
        }
    return dict(
        _trace_restore_op(
            topological_order(operations, [restore]), {}, Library(meta_graph.graph_def), tables
        )
    )


def _trace_restore_op(
    operations: list[Operation], known: dict[Ref, Any], library: Library, tables: Tables
) -> Iterator[tuple[str, SavedTensor]]:
    """Follows the restore op's operations, and yields each (variable name, saved tensor) pair.

    `known` is updated with what each tensor holds: a name for a variable, a Table, a list for a
    vector of strings, or a SavedTensor for an output of RestoreV2. Function calls are followed too.
    """
    for each in operations:
        inputs = [known.get(ref) for ref in each.inputs]
        outputs: list[Any] = []
        if each.op in VARIABLES:
            outputs = [each.name]
        elif each.name in tables.by_handle and "HashTable" in each.op:
            outputs = [tables.by_handle[each.name]]
        elif each.op == "Const":
            outputs = [list(attribute(each, "value").tensor.string_val)]
        elif each.op in (*IDENTITIES, "IdentityN"):
            outputs = inputs
        elif each.op == "RestoreV2" and list(map(type, inputs[1:])) == [list, list]:
            # A stored tensor may omit trailing repeats of its last string, and may list no strings
            # if they are all empty.
            names, parts = inputs[1] or [], inputs[2] or [b""]
            outputs = [
                SavedTensor(name, parts[min(at, len(parts) - 1)]) for at, name in enumerate(names)
            ]
        elif each.op in ("Restore", "RestoreSlice"):
            raise UnsupportedError("its checkpoint is in the format from before TensorFlow 0.12")
        elif each.op in _ASSIGNMENTS and list(map(type, inputs)) == [str, SavedTensor]:
            yield tuple(inputs)  # type: ignore[misc]
        elif each.op in TABLE_IMPORTS and list(map(type, inputs)) == [Table, *[SavedTensor] * 2]:
            table: Any = inputs[0]
            yield from zip(table[:2], inputs[1:], strict=True)
        elif (callee := library.callee(each)) is not None:
            if library.inlined_size(callee.name) > LIMITS.inlined_nodes:
                raise UnsupportedError(
                    f"function {callee.name!r} is too large; {describe_limit('inlined_nodes')}"
                )
            body = library.body(callee)
            inner = dict(zip(map(Ref, body.parameters), inputs, strict=False))
            yield from _trace_restore_op(list(body.operations.values()), inner, library, tables)
            outputs = [inner.get(ref) for ref in body.results]
        known.update((Ref(each.name, at), value) for at, value in enumerate(outputs))


def restore_variables(
    dataflow: Dataflow, names: Mapping[str, SavedTensor], checkpoint: Checkpoint, tables: Tables
) -> Dataflow:
    """Returns the graph with each variable in `names` set to its value in the checkpoint."""
    read = cache(checkpoint.read)
    variables = dict(dataflow.variables)
    entries: dict[str, Array] = {}
    for table in tables.by_handle.values():
        if table.keys in names and table.values in names:
            saved_entries = (read(names[name].name) for name in (table.keys, table.values))
            entries.update(
                zip(table[:2], without_free_slots(table.declared, *saved_entries), strict=True)
            )
    for name, saved in names.items():
        name = variable_named(dataflow, name)
        if name in variables:
            spec = variables[name].spec
            value = entries[name] if name in entries else _slice_of(read(saved.name), saved.part)
            if value.dtype != spec.dtype or not compatible(value.shape, spec.shape):
                raise GraphError(f"{name!r} is a {spec}, but the checkpoint has {Spec.of(value)}")
            variables[name] = StoredVariable(spec, value)
    return replace(dataflow, variables=variables)


def variable_named(dataflow: Dataflow, name: str) -> str:
    """Returns the name in the graph of a TensorFlow variable, which may share an earlier one's."""
    node = dataflow.nodes.get(name)
    return next(node.sources()).node if node is not None and node.op == "identity" else name


def _slice_of(whole: Array, text: bytes) -> Array:
    """Returns the slice of a saved tensor that the `shape_and_slice` string `text` selects."""
    if not text:
        return whole
    try:
        *sizes, part = text.split()
        pairs = [(b"0,-1" if axis == b"-" else axis).split(b",") for axis in part.split(b":")]
        extents = tuple((int(start), int(length)) for start, length in pairs)
        if tuple(map(int, sizes)) == whole.shape and len(extents) == whole.ndim:
            return whole[extents_to_slices(extents)].copy()
    except ValueError:
        pass
    raise GraphError(f"{text!r} is no slice of a saved tensor of shape {list(whole.shape)}")


def freeze_if_never_assigned(dataflow: Dataflow) -> Dataflow:
    """Returns the graph with its variables made constants, which can be optimised further.

    The graph is returned unchanged if any variable is assigned or has no value.
    """
    values = {name: x.value for name, x in dataflow.variables.items() if x.value is not None}
    ops = {node.op for graph in dataflow.walk() for node in graph.nodes.values()}
    if "assign_variable" in ops or len(values) < len(dataflow.variables):
        return dataflow
    constants = {**dataflow.constants, **values}
    plain = _without_reads(dataflow)
    return replace(plain, constants=constants, variables={}, frozen_variables=tuple(values))


def _without_reads(dataflow: Dataflow) -> Dataflow:
    """Returns the graph with `identity` in place of `read_variable`, in nested graphs too."""

    def plain(node: Node) -> Node:
        if node.op == "read_variable" and node.refusal is None:
            return replace(node, op="identity")
        if any(node.graphs()):
            return replace(node, arguments=map_graphs(node.arguments, Dataflow, _without_reads))
        return node

    return replace(dataflow, nodes={name: plain(node) for name, node in dataflow.nodes.items()})
