"""Conversion of a graph to and from its protobuf message, defined in proto/sdops/graph.proto."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from sdops.core import strings
from sdops.core.arrays import Array
from sdops.core.dtypes import STRING, name_of
from sdops.core.errors import GraphError, InvalidValueError, raise_within
from sdops.core.limits import require_text_limit
from sdops.core.schemas import Message, message_class
from sdops.core.spec import UNKNOWN, ListSpec, Spec, VariableSpec, compatible
from sdops.core.values import read_array, read_value, write_value
from sdops.graph.dataflow import Dataflow, Node, Ref, StoredVariable

# Makes an Array message refer to an array, whose bytes are kept outside the message.
_Store: TypeAlias = Callable[[Message, Array], None]
# Returns the array that an Array message holds or refers to.
_Load: TypeAlias = Callable[[Message], Array]


def to_message(dataflow: Dataflow) -> tuple[Message, list[Array]]:
    """Returns a GraphFile message, and the arrays that it refers to by position."""
    file = message_class("GraphFile")()
    arrays: list[Array] = []
    positions: dict[int, int] = {}

    def store(message: Message, array: Array) -> None:
        message.holds_strings = array.dtype == STRING
        if id(array) not in positions:
            positions[id(array)] = len(arrays)
            for each in _string_parts(array) if message.holds_strings else [array]:
                arrays.append(each)
                file.arrays.add(dtype=each.dtype.name, shape=each.shape)
        message.stored_at = positions[id(array)]

    _write_graph(file.graph, dataflow, file.nested, store)
    return file, arrays


def _string_parts(array: Array) -> list[Array]:
    """Returns the two arrays that store strings: their lengths, and their bytes end to end."""
    lengths = strings.lengths_of(array)
    require_text_limit(lengths.sum())
    return [lengths, np.frombuffer(b"".join(strings.items_of(array)), np.uint8)]


def _write_graph(graph: Message, dataflow: Dataflow, nested: Any, store: _Store) -> None:
    """Fills in the Graph message `graph`, appending any nested graphs to the file's `nested`."""
    graph.SetInParent()
    for name, spec in dataflow.inputs.items():
        message = graph.inputs.add(name=name, kind=spec.kind.upper())
        if spec.kind != "unknown":
            _write_type(message, spec)
    for name, value in dataflow.constants.items():
        store(graph.constants.add(name=name).value, value)
    for name, variable in dataflow.variables.items():
        message = graph.variables.add(name=name)
        _write_type(message, variable.spec)
        if variable.value is not None:
            store(message.value, variable.value)
    for name, node in dataflow.nodes.items():
        _write_node(graph.nodes.add(name=name), node, nested, store)
    for name, ref in dataflow.outputs.items():
        _write_ref(graph.outputs.add(name=name).source, ref)
    for name, ref in dataflow.named_inputs.items():
        _write_ref(graph.named_inputs.add(name=name).source, ref)
    graph.effects.extend(dataflow.effects)
    graph.frozen_variables.extend(dataflow.frozen_variables)
    graph.decodes_strings = dataflow.decodes_strings
    if dataflow.possible_weights == ():
        graph.weights.SetInParent()
        graph.weights.names.extend(dataflow.weights)


def _write_type(message: Message, spec: Spec) -> None:
    """Writes a Spec's dtype and shape into a message, with -1 for an unknown size."""
    message.dtype = name_of(spec.dtype)
    if spec.shape is not None:
        if any(size is not None and size >= 2**63 for size in spec.shape):
            raise InvalidValueError(f"a size of {spec} does not fit 64 bits")
        message.shape.SetInParent()
        message.shape.sizes.extend(-1 if size is None else size for size in spec.shape)


def _write_nested(dataflow: Dataflow, nested: Any, store: _Store) -> int:
    """Appends a graph to the file's list of nested graphs, and returns its position there."""
    graph = message_class("Graph")()
    _write_graph(graph, dataflow, nested, store)
    nested.append(graph)
    return len(nested) - 1


def _write_node(message: Message, node: Node, nested: Any, store: _Store) -> None:
    message.op = node.op
    for ref in node.inputs:
        _write_ref(message.inputs.add(), ref or Ref(""))
    for name, ref in node.keyword_inputs.items():
        _write_ref(message.keyword_inputs[name], ref)
    for name, value in sorted(node.arguments.items()):
        if isinstance(value, Dataflow):
            message.arguments[name].graph = _write_nested(value, nested, store)
        elif isinstance(value, tuple) and value and isinstance(value[0], Dataflow):
            message.arguments[name].graphs.values.extend(
                _write_nested(x, nested, store) for x in value
            )
        else:
            write_value(message.arguments[name], value)
    message.after.extend(node.after)
    message.stream, message.auxiliary = node.stream, node.auxiliary
    if node.stream_seed is not None:
        message.stream_seed = node.stream_seed


def _write_ref(message: Message, ref: Ref) -> None:
    message.node, message.index = ref


def from_message(file: Message, arrays: Sequence[Array]) -> Dataflow:
    """Returns the graph in a GraphFile message, given the arrays that it refers to by position."""

    @cache  # Constants may share an array, which must then be in memory only once.
    def load_strings(position: int) -> Array:
        parts = arrays[position : position + 2]
        if [each.dtype.name for each in parts] != ["int64", "uint8"]:
            raise GraphError(f"array {position} does not hold strings")
        return strings.from_lengths(parts[0], parts[1].tobytes())

    def load(message: Message) -> Array:
        if not message.HasField("stored_at"):  # Version 1 has the bytes in the message.
            return read_array(message)
        if message.stored_at >= len(arrays):
            raise GraphError(f"array {message.stored_at} is missing")
        position = int(message.stored_at)
        return load_strings(position) if message.holds_strings else arrays[position]

    # Each nested graph is removed from this dict by the node that uses it. If nodes could share a
    # graph, a small file could describe an exponentially large one.
    nested: dict[int, Dataflow] = {}
    for position, graph in enumerate(file.nested):
        nested[position] = _read_graph(graph, nested, load)
    dataflow = _read_graph(file.graph, nested, load)
    if UNKNOWN in dataflow.inputs.values():
        raise GraphError("only a nested graph can have an input of unknown type")
    return dataflow


def _read_graph(graph: Message, nested: dict[int, Dataflow], load: _Load) -> Dataflow:
    """Returns the Dataflow for a Graph message, removing the graphs that it uses from `nested`."""
    return Dataflow(
        _by_name(graph.inputs, _read_input),
        _by_name(graph.constants, lambda constant: load(constant.value)),
        _by_name(graph.nodes, lambda node: _read_node(node, nested)),
        _by_name(graph.outputs, lambda alias: _read_ref(alias.source)),
        _by_name(graph.variables, lambda variable: _read_variable(variable, load)),
        tuple(graph.effects),
        _by_name(graph.named_inputs, lambda alias: _read_ref(alias.source)),
        tuple(graph.frozen_variables),
        tuple(graph.weights.names),
        () if graph.HasField("weights") else None,
        decodes_strings=graph.decodes_strings,
    )


def _by_name(messages: Iterable[Message], read: Callable[[Message], Any]) -> dict[str, Any]:
    """Returns `read(message)` for each message, keyed by name. A repeated name is an error."""
    named = {}
    for message in messages:
        if message.name in named:
            raise GraphError(f"the name {message.name!r} is used twice")
        try:
            named[message.name] = read(message)
        except Exception as error:
            raise_within(repr(message.name), error)
    return named


def _read_shape(message: Message) -> list[int | None] | None:
    sizes = [None if size == -1 else size for size in message.shape.sizes]
    return sizes if message.HasField("shape") else None


def _read_input(message: Message) -> Spec:
    kinds = {"ARRAY": Spec, "LIST": ListSpec, "VARIABLE": VariableSpec}
    if message.kind not in message.Kind.values():
        raise InvalidValueError(f"an input cannot be of kind {message.kind}")
    kind = kinds.get(message.Kind.Name(message.kind))
    return UNKNOWN if kind is None else kind(_read_shape(message), message.dtype)


def _read_variable(message: Message, load: _Load) -> StoredVariable:
    spec = VariableSpec(_read_shape(message), message.dtype)
    value = load(message.value) if message.HasField("value") else None
    if value is not None and not (
        value.dtype == spec.dtype and compatible(value.shape, spec.shape)
    ):
        raise GraphError(f"it is a {spec}, but its value is {Spec.of(value)}")
    return StoredVariable(spec, value)


def _read_argument(message: Message, nested: dict[int, Dataflow]) -> Any:
    """Returns an argument's value. A nested graph is removed from `nested` as it is used."""

    def take(position: int) -> Dataflow:
        if position not in nested:
            raise GraphError(f"nested graph {position} is missing, or is used twice")
        return nested.pop(position)

    if message.HasField("graphs"):
        return tuple(map(take, message.graphs.values))
    return take(message.graph) if message.HasField("graph") else read_value(message)


def _read_node(message: Message, nested: dict[int, Dataflow]) -> Node:
    return Node(
        message.op,
        tuple(_read_ref(ref) if ref.node else None for ref in message.inputs),
        {name: _read_ref(ref) for name, ref in message.keyword_inputs.items()},
        {name: _read_argument(value, nested) for name, value in message.arguments.items()},
        tuple(message.after),
        message.stream,
        message.stream_seed if message.HasField("stream_seed") else None,
        auxiliary=message.auxiliary,
    )


def _read_ref(message: Message) -> Ref:
    return Ref(message.node, message.index)
