"""Giving variables their values from a checkpoint.

A model's own restore op says which saved tensor belongs to which variable, in TensorFlow 1 and 2
alike. It is read here, and never run.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from sdops.core.arrays import Array
from sdops.core.errors import GraphError, UnsupportedError
from sdops.core.limits import LIMITS, past
from sdops.core.schemas import Message
from sdops.core.spec import Spec, compatible
from sdops.graph.dataflow import Dataflow, Node, Ref, StoredVariable, map_graphs
from sdops.importers.tensorflow.checkpoint import Checkpoint, as_index
from sdops.importers.tensorflow.functions import Library
from sdops.importers.tensorflow.graph import VARIABLES
from sdops.importers.tensorflow.operations import (
    IDENTITIES,
    Operation,
    attribute,
    in_order,
    parse_ref,
    read_operations,
)

_ASSIGNMENTS = ("Assign", "AssignVariableOp")


class Saved(NamedTuple):
    name: bytes
    # Empty for all of it; else its shape and then the part, as in "10 4 0,5:-".
    part: bytes = b""


def saved_names(meta_graph: Message) -> dict[str, Saved]:
    """What each variable is restored from, by the name of its node."""
    operations = read_operations(meta_graph.graph_def.node)
    restore = parse_ref(meta_graph.saver_def.restore_op_name).node
    if restore not in operations:
        return {name: Saved(name.encode()) for name, x in operations.items() if x.op in VARIABLES}
    return dict(_trace(in_order(operations, [restore]), {}, Library(meta_graph.graph_def)))


def _trace(
    operations: list[Operation], known: dict[Ref, Any], library: Library
) -> Iterator[tuple[str, Saved]]:
    """`known` holds variables as their names, vectors of strings as lists, and Saved tensors."""
    for each in operations:
        inputs = [known.get(ref) for ref in each.inputs]
        outputs: list[Any] = []
        if each.op in VARIABLES:
            outputs = [each.name]
        elif each.op == "Const":
            outputs = [list(attribute(each, "value").tensor.string_val)]
        elif each.op in (*IDENTITIES, "IdentityN"):
            outputs = inputs
        elif each.op == "RestoreV2" and list(map(type, inputs[1:])) == [list, list]:
            # A tensor's last string stands for any that are missing, and none means "".
            names, parts = inputs[1] or [], inputs[2] or [b""]
            outputs = [Saved(name, parts[min(at, len(parts) - 1)]) for at, name in enumerate(names)]
        elif each.op in ("Restore", "RestoreSlice"):
            raise UnsupportedError("its checkpoint is in the format from before TensorFlow 0.12")
        elif each.op in _ASSIGNMENTS and list(map(type, inputs)) == [str, Saved]:
            yield tuple(inputs)  # type: ignore[misc]
        elif (callee := library.callee(each)) is not None:
            if library.inlined_size(callee.name) > LIMITS.inlined_nodes:
                raise UnsupportedError(
                    f"function {callee.name!r} is too large; {past('inlined_nodes')}"
                )
            body = library.body(callee)
            inner = dict(zip(map(Ref, body.parameters), inputs, strict=False))
            yield from _trace(list(body.operations.values()), inner, library)
            outputs = [inner.get(ref) for ref in body.results]
        known.update((Ref(each.name, at), value) for at, value in enumerate(outputs))


def restored(dataflow: Dataflow, names: Mapping[str, Saved], checkpoint: Checkpoint) -> Dataflow:
    read = cache(checkpoint.read)
    variables = dict(dataflow.variables)
    for name, saved in names.items():
        if (node := dataflow.nodes.get(name)) is not None and node.op == "identity":
            name = next(node.sources()).node  # It shares an earlier node's variable.
        if name in variables:
            spec, value = variables[name].spec, _part(read(saved.name), saved.part)
            if value.dtype != spec.dtype or not compatible(value.shape, spec.shape):
                raise GraphError(f"{name!r} is a {spec}, but the checkpoint has {Spec.of(value)}")
            variables[name] = StoredVariable(spec, value)
    return replace(dataflow, variables=variables)


def _part(whole: Array, text: bytes) -> Array:
    if not text:
        return whole
    try:
        *sizes, part = text.split()
        pairs = [(b"0,-1" if axis == b"-" else axis).split(b",") for axis in part.split(b":")]
        extents = tuple((int(start), int(length)) for start, length in pairs)
        if tuple(map(int, sizes)) == whole.shape and len(extents) == whole.ndim:
            return whole[as_index(extents)].copy()
    except ValueError:
        pass
    raise GraphError(f"{text!r} is no slice of a saved tensor of shape {list(whole.shape)}")


def frozen_if_never_assigned(dataflow: Dataflow) -> Dataflow:
    """The graph with constants for variables, if nothing assigns any. Constants optimise better."""
    values = {name: x.value for name, x in dataflow.variables.items() if x.value is not None}
    ops = {node.op for graph in dataflow.walk() for node in graph.nodes.values()}
    if "assign_variable" in ops or len(values) < len(dataflow.variables):
        return dataflow
    constants = {**dataflow.constants, **values}
    plain = _without_reads(dataflow)
    return replace(plain, constants=constants, variables={}, frozen_variables=tuple(values))


def _without_reads(dataflow: Dataflow) -> Dataflow:
    def plain(node: Node) -> Node:
        if node.op == "read_variable" and node.refusal is None:
            return replace(node, op="identity")
        if any(node.graphs()):
            return replace(node, arguments=map_graphs(node.arguments, Dataflow, _without_reads))
        return node

    return replace(dataflow, nodes={name: plain(node) for name, node in dataflow.nodes.items()})
