"""Reading the functions in a GraphDef's library as Regions, ready to be inlined."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from sdops.core.errors import GraphError, UnsupportedError, raise_within
from sdops.core.schemas import Message, message_class
from sdops.graph.dataflow import Ref, dependency_order
from sdops.importers.tensorflow.control_flow import structure_control_flow
from sdops.importers.tensorflow.operations import (
    Operation,
    Region,
    attribute,
    output_name,
    read_operations,
)
from sdops.importers.tensorflow.output_names import OUTPUT_NAMES

CALLS = ("PartitionedCall", "StatefulPartitionedCall")
# Prefixes of ops with side effects. Older functions list no control outputs, but TensorFlow still
# runs these ops.
_EFFECTS = (
    "Assert", "Assign", "ResourceScatter", "ResourceStridedSliceAssign",
    "InitializeTable", "LookupTableImport", "LookupTableInsert", "LookupTableRemove",
)  # fmt: skip
_MAX_LIST_LENGTH = 100_000
_MAX_ATTRIBUTE_BYTES = 2**20


class Callee(NamedTuple):
    """The name of a called function, and the attribute values that the call passes to it."""

    name: str
    attr: Mapping[str, Message]

    @classmethod
    def of(cls, message: Message) -> "Callee":
        """Returns the Callee that a function-valued attribute (a NameAttrList) refers to."""
        return cls(message.name, message.attr)


def substitute_placeholders(
    attr: Mapping[str, Message], values: Mapping[str, Message]
) -> dict[str, Message]:
    """Returns a node's attributes, with each placeholder replaced by its entry in `values`.

    `values` has the attributes of the function that contains the node.
    """

    def substitute(value: Message) -> Message:
        if value.HasField("placeholder"):
            if value.placeholder not in values:
                raise GraphError(f"its function has no attribute {value.placeholder!r}")
            return values[value.placeholder]
        if not (value.HasField("func") or value.list.func):
            return value
        copy = message_class("tensorflow.AttrValue")()
        copy.CopyFrom(value)
        for function in copy.list.func or [copy.func]:
            for name in list(function.attr):
                function.attr[name].CopyFrom(substitute(function.attr[name]))
        if copy.ByteSize() > _MAX_ATTRIBUTE_BYTES:  # The size can double with each call.
            raise GraphError(f"a function's attributes grow past {_MAX_ATTRIBUTE_BYTES:,} bytes")
        return copy

    return {name: substitute(value) for name, value in attr.items()}


class Library:
    """The functions of a GraphDef. `producer` is the GraphDef version that wrote the graph."""

    def __init__(self, graph_def: Message) -> None:
        self.producer: int = graph_def.versions.producer
        self._functions = {each.signature.name: each for each in graph_def.library.function}
        self._sizes: dict[str, int] = {}
        self._bodies: dict[tuple[str, tuple[int, ...]], Region] = {}

    def callee(self, operation: Operation) -> Callee | None:
        """Returns the function that an operation calls, or None if the operation is not a call."""
        if operation.op in CALLS:
            return Callee.of(attribute(operation, "f").func)
        return Callee(operation.op, operation.attr) if operation.op in self._functions else None

    def attributes(self, callee: Callee) -> dict[str, Message]:
        """Returns the call's value, or else the default, of each attribute of the function."""
        return {
            each.name: callee.attr.get(each.name, each.default_value)
            for each in self._function(callee.name).signature.attr
            if each.name in callee.attr or each.HasField("default_value")
        }

    def inlined_size(self, name: str) -> int:
        """Returns an upper bound on the number of nodes that inlining the function would give.

        Raises UnsupportedError if the function is recursive, or calls one that is.
        """
        self._function(name)

        def unsized(names: Iterable[str]) -> list[str]:
            return [each for each in names if each not in self._sizes]

        try:
            order = dependency_order(
                unsized([name]), self._functions, lambda each: unsized(self._callees(each))
            )
        except GraphError:
            raise UnsupportedError(
                f"function {name!r} is recursive, or calls one that is"
            ) from None
        for each in order:
            inner = sum(self._sizes.get(other, 0) for other in self._callees(each))
            self._sizes[each] = len(self._functions[each].node_def) + inner + 1
        return self._sizes[name]

    def body(self, callee: Callee) -> Region:
        """Returns the function's body in topological order, with its control flow nested.

        Bodies are cached by the lengths of their list arguments, and their attribute placeholders
        are left for the caller to substitute.
        """
        signature = self._function(callee.name).signature
        values = self.attributes(callee)
        counts = tuple(
            _tensor_count(each, values) for each in (*signature.input_arg, *signature.output_arg)
        )
        if (callee.name, counts) not in self._bodies:
            try:
                self._bodies[callee.name, counts] = structure_control_flow(
                    self._read(callee.name, values)
                )
            except Exception as error:
                raise_within(f"function {callee.name!r}", error)
        return self._bodies[callee.name, counts]

    def _function(self, name: str) -> Message:
        if name not in self._functions:
            raise UnsupportedError(f"function {name!r} is not in the graph's library")
        return self._functions[name]

    def _callees(self, name: str) -> Iterator[str]:
        """Yields every name in a function's nodes that may be the name of another function."""
        for node_def in self._functions[name].node_def:
            yield node_def.op
            for key, value in node_def.attr.items():
                if not key.startswith("_"):
                    yield from (each.name for each in value.list.func or [value.func])

    def _read(self, name: str, values: Mapping[str, Message]) -> Region:
        """Returns a function's nodes as a Region, given the `values` of its attributes."""
        function = self._functions[name]
        signature = function.signature
        node_defs = {node_def.name: node_def for node_def in function.node_def}
        arguments = {
            each.name: [output_name(each.name, at) for at in range(_tensor_count(each, values))]
            for each in signature.input_arg
        }

        def find(text: str, offset: int = 0) -> Ref:
            """Returns the Ref for a tensor name in the function, `offset` outputs further on.

            The name has the form "argument", "argument:0", "node:output" or "node:output:0".
            """
            node, *rest = text.split(":")
            index = offset + (int(rest.pop()) if rest and rest[-1].isdecimal() else 0)
            if node in arguments and not rest:
                return Ref(output_name(node, index))
            if rest and node in node_defs:
                index += self._first_output(node_defs[node], rest[0], values)
            return Ref(node, index)

        def expanded(text: str) -> list[str]:
            return arguments.get(text, [text])

        node_list = [_expand_list_inputs(each, expanded) for each in function.node_def]
        parameters = tuple(each for names in arguments.values() for each in names)
        operations = read_operations(node_list, find, parameters)
        if missing := [each.name for each in signature.output_arg if each.name not in function.ret]:
            raise GraphError(f"it does not say what its output {missing[0]!r} is")
        results = tuple(
            find(function.ret[each.name], at)
            for each in signature.output_arg
            for at in range(_tensor_count(each, values))
        )
        effects = sorted(function.control_ret.values()) or [
            each.name
            for each in operations.values()
            if each.op.startswith(_EFFECTS) or each.op in self._functions
        ]
        return Region(operations, results, parameters, tuple(effects))

    def _first_output(self, node_def: Message, output: str, values: Mapping[str, Message]) -> int:
        """Returns the index, among a node's outputs, of the first tensor of the named output."""
        if node_def.op in self._functions:
            declared = self._functions[node_def.op].signature.output_arg
            inner = self.attributes(
                Callee(node_def.op, substitute_placeholders(node_def.attr, values))
            )
            names, counts = [x.name for x in declared], [_tensor_count(x, inner) for x in declared]
        elif node_def.op in OUTPUT_NAMES:
            parts = [each.partition("*") for each in OUTPUT_NAMES[node_def.op].split()]
            attr = substitute_placeholders(node_def.attr, values)
            names = [name for name, _, _ in parts]
            counts = [_list_length(key, attr) if key else 1 for _, _, key in parts]
        else:
            return 0
        if output not in names:
            raise GraphError(f"{node_def.op} has no output {output!r}")
        return sum(counts[: names.index(output)])


class _NodeDef(NamedTuple):
    """The fields of a NodeDef that `read_operations` reads."""

    name: str
    op: str
    input: list[str]
    attr: Mapping[str, Message]


def _expand_list_inputs(node_def: Message, expand: Callable[[str], list[str]]) -> _NodeDef:
    """Returns the node with each input that names a list argument expanded to its tensors."""
    inputs = [each for text in node_def.input for each in expand(text)]
    return _NodeDef(node_def.name, node_def.op, inputs, node_def.attr)


def _tensor_count(argument: Message, values: Mapping[str, Message]) -> int:
    """Returns the number of tensors in a function's input or output: 1, unless it is a list."""
    name = argument.number_attr or argument.type_list_attr
    return _list_length(name, values) if name else 1


def _list_length(name: str, values: Mapping[str, Message]) -> int:
    """Returns the length of a list of tensors, from an attribute with that or their dtypes."""
    if name not in values:
        raise GraphError(f"attribute {name!r} is missing")
    count: int = values[name].i or len(values[name].list.type)
    if not 0 <= count <= _MAX_LIST_LENGTH:
        raise GraphError(f"attribute {name!r} must be from 0 to {_MAX_LIST_LENGTH}, got {count}")
    return count
