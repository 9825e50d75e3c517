"""Translating an ONNX model into a Dataflow.

Each op is translated by its mapping, a function in `MAPPINGS` that adds the equivalent sdops ops.
Function calls are inlined. Each tensor of the outermost graph becomes a node with the tensor's
name, so that a run can feed or fetch it.
"""

import itertools
from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from onnx import AttributeProto, FunctionProto, GraphProto, ModelProto, NodeProto, TypeProto, helper

from sdops.core import dtypes, strings
from sdops.core.errors import (
    GraphError,
    SdopsError,
    UnsupportedError,
    as_user_error,
    internal_errors,
    raise_within,
    user_errors,
)
from sdops.core.limits import LIMITS, describe_limit
from sdops.core.spec import UNKNOWN, Spec
from sdops.graph.dataflow import KEYS_SUFFIX, UNTYPED_INPUT, Dataflow, Node, Ref
from sdops.importers.common.scopes import Names
from sdops.importers.onnx import definitions, mappings, tensors  # noqa: F401 (fills the table)
from sdops.importers.onnx.definitions import Attributes, Library, Opsets, op_name
from sdops.importers.onnx.ordering import initializers_of, require_utf8, topological_order
from sdops.importers.onnx.storage import Storage
from sdops.importers.onnx.table import MAPPINGS, Row, SourceNode, schema_from_signature
from sdops.importers.onnx.validation import find_violation
from sdops.importers.onnx.values import Emitter, UnknownInputError, Value


class _Context(NamedTuple):
    """The tensors, opsets and attributes that are visible in one graph or function body.

    A None in `tensors` is an optional input or output that was omitted. `declared` has the types
    that the graph states for its tensors.
    """

    tensors: ChainMap[str, Value | None]
    opsets: Opsets
    # Inside a function, the attributes of the node that calls it.
    attributes: Attributes = MappingProxyType({})
    declared: Mapping[str, TypeProto] = MappingProxyType({})
    # The prefix of the names of new nodes. It is empty only in the outermost graph.
    prefix: str = ""


def translate_model(model: ModelProto, storage: Storage | None = None) -> Dataflow:
    """Returns the model's graph as a Dataflow, reading from `storage` what the message lacks."""
    if not model.HasField("graph"):
        raise GraphError("the ONNX model has no graph; it may be cut short")
    with np.errstate(all="ignore"), internal_errors():
        return _Translator(model, storage or Storage()).translate_main_graph()


class _Translator:
    """Translates one model, adding its nodes to an Emitter."""

    def __init__(self, model: ModelProto, storage: Storage) -> None:
        self._model, self._storage = model, storage
        graph = model.graph
        given = [*(each.name for each in graph.input), *dict(initializers_of(graph))]
        self._public = [*given, *(name for node in graph.node for name in node.output if name)]
        require_utf8(given)
        self._emit = Emitter(Names(self._public))
        self._library = Library(model.functions)
        # How many more nodes may be translated. A loop body counts each time that it is traced.
        self._node_budget = LIMITS.inlined_nodes + len(graph.node)
        self._top = self._emit.scope
        # PyTorch exports its parameters as initializers, and only computed values as nodes.
        self._has_weights_in_nodes = model.producer_name != "pytorch" or not graph.initializer
        # The float initializers of nested graphs, by the graph's place and their name in it.
        self._lifted: dict[tuple[str, str], Value] = {}

    def translate_main_graph(self) -> Dataflow:
        """Translates the model's main graph, and returns it as a Dataflow."""
        graph, top = self._model.graph, self._emit.scope
        context = _Context(ChainMap(), definitions.read_opsets(self._model.opset_import))
        self._define_initializers(graph, context)
        for each in graph.input:
            context.tensors[each.name] = self._define_input(each, context.tensors.get(each.name))
        results = self._translate_graph(graph, context)
        top.keep_only(self._public)
        outputs = {
            each.name: self._emit.place(value)
            for each, value in zip(graph.output, results, strict=True)
        }
        dataflow = replace(top.dataflow(), outputs=outputs, decodes_strings=True)
        # The other constants were made by the mappings. A scalar was a number in the model's code.
        stored = [*dict(initializers_of(graph)), *self._emit.stored_arrays]
        arrays = dataflow.stored_constants
        possible = [name for name in stored if name in arrays and arrays[name].shape]
        known = tuple(name for name in possible if name in self._emit.weights)
        return replace(dataflow, weights=known, possible_weights=tuple(possible))

    def _define_input(self, declared: Any, default: Value | None) -> Value:
        """Returns the Value of a graph input. `default` is its initializer, if it has one.

        An input of an unsupported type becomes a node that fails only the runs that need it.
        """
        emit, name = self._emit, declared.name
        if default is not None and name in emit.scope.definitions:
            # A run may override the initializer, so its value must not be constant-folded.
            spec = default.spec.without_value()
            with suppress(UnsupportedError):
                if (stated := tensors.read_type(declared.type)).shape is not None:
                    spec = stated
            return replace(default, spec=spec)
        try:
            if declared.type.HasField("map_type"):
                return self._define_map_input(name, declared.type.map_type)
            spec = emit.scope.definitions[name] = tensors.read_type(declared.type)
        except UnsupportedError as error:
            spec, emit.scope.definitions[name] = UNKNOWN, Node("input", refusal=str(error))
        return Value(emit, spec, Ref(name))

    def _define_map_input(self, name: str, declared: Any) -> Value:
        """Defines a vector of keys and one of values as inputs, and returns the values."""
        emit, keys_name = self._emit, name + KEYS_SUFFIX
        if keys_name in self._public or not declared.value_type.HasField("tensor_type"):
            raise UnsupportedError("type map")
        codes = declared.value_type.tensor_type.elem_type, declared.key_type
        values, keys = (Spec([None], tensors.read_dtype(each)) for each in codes)
        emit.scope.definitions.update({name: values, keys_name: keys})
        self._public.append(keys_name)
        emit.map_keys[Ref(name)] = Value(emit, keys, Ref(keys_name))
        return Value(emit, values, Ref(name))

    def _define_initializers(self, graph: GraphProto, context: _Context, place: str = "") -> None:
        """Defines a constant for each initializer. `place` identifies a nested graph."""
        for name, stored in initializers_of(graph):
            require_utf8([name])
            read = partial(self._read_constant, stored)
            try:
                read = partial(self._lift, place, name, read) if place else read
                self._define_tensors([name], context, "initializer", [], read)
            except Exception as error:
                raise_within(f"initializer {name!r}", error)

    def _lift(self, place: str, name: str, read: Callable[[], list[Value]]) -> list[Value]:
        """Reads a nested graph's initializer, and puts it in the main graph if it may be a weight.

        There it can be fed and differentiated. It keeps its name, unless that is taken.
        """
        if (place, name) not in self._lifted:
            (value,) = read()
            if not (value.rank and dtypes.is_float(value.dtype)):
                return [value]
            assert value.spec.value is not None
            own = self._emit.names.new(name)
            self._top.definitions[own] = value.spec.value
            self._emit.stored_arrays.append(own)
            self._lifted[place, name] = value.with_ref(Ref(own))
        return [self._lifted[place, name]]

    def _read_constant(self, stored: Any) -> list[Value]:
        """Returns a stored tensor, dense or sparse, as a list of one constant Value."""
        if stored.DESCRIPTOR.name == "SparseTensorProto":
            return [self._emit.constant(tensors.read_sparse(stored, self._storage))]
        return [self._emit.constant(tensors.read_tensor(stored, self._storage))]

    def _translate_graph(self, graph: GraphProto, context: _Context) -> list[Value]:
        """Translates a graph's nodes, and returns the Values of the graph's outputs."""
        declared = {each.name: each.type for each in (*graph.value_info, *graph.output)}
        self._translate_nodes(graph.node, context._replace(declared=declared))
        results = [_find_tensor(each.name, context) for each in graph.output]
        for each, value in zip(graph.output, results, strict=True):
            if value is None:
                raise UnsupportedError(f"output {each.name!r} is an optional that is empty")
        return [value for value in results if value is not None]

    def _translate_nodes(self, nodes: Sequence[NodeProto], context: _Context) -> None:
        """Translates nodes in topological order, and adds their outputs to `context.tensors`."""
        self._node_budget -= len(nodes)
        if self._node_budget < 0:
            raise GraphError(f"it unfolds to too many nodes; {describe_limit('inlined_nodes')}")
        if self._emit.depth > LIMITS.nesting:
            raise GraphError(f"calls and control flow nest too deep; {describe_limit('nesting')}")
        for node in topological_order(nodes):
            op = op_name(node)
            try:
                inputs = [_find_tensor(name, context) if name else None for name in node.input]
                self._define_tensors(
                    node.output,
                    context,
                    op,
                    inputs,
                    partial(self._translate_node, node, inputs, context),
                )
            except Exception as error:
                raise_within(f"node {next(filter(None, node.output))!r} ({op})", error)

    def _define_tensors(
        self,
        names: Sequence[str],
        context: _Context,
        op: str,
        inputs: Sequence[Value | None],
        translate: Callable[[], Sequence[Value | None]],
    ) -> None:
        """Calls `translate`, and defines the tensors called `names` as its results.

        If `translate` raises UnsupportedError, the tensors come instead from a node that holds the
        reason as its `refusal`, so that only the runs that need them fail. Every Value computed
        from such a node is marked with `follows_refusal`.
        """
        emit = self._emit
        if not any(names):
            raise GraphError("it has no name")
        emit.stem = context.prefix + next(filter(None, names))
        start = len(emit.scope.definitions)
        present = [each for each in inputs if each is not None]
        follows_refusal = any(x.follows_refusal or x.spec.kind == "unknown" for x in present)
        try:
            results = translate()
            if any(names[len(results) :]):
                raise GraphError(f"it gives {len(results)} outputs, not {len(names)}")
        except UnsupportedError as error:
            is_downstream = follows_refusal and isinstance(error, UnknownInputError)
            reason = UNTYPED_INPUT if is_downstream else str(error)
            node = Node(op, tuple(map(emit.place, present)), refusal=reason)
            results, follows_refusal = emit.add_node(node, [UNKNOWN] * len(names)), True
        if follows_refusal:
            results = [each and replace(each, follows_refusal=True) for each in results]
        given = {name: value for name, value in zip(names, results, strict=False) if name}
        if twice := [name for name in given if name in context.tensors.maps[0]]:
            raise GraphError(f"the tensor {twice[0]!r} is defined twice")
        named = self._name_outputs(given, context, len(emit.scope.definitions) - start)
        context.tensors.maps[0].update(named)
        if op == "Constant" and self._has_weights_in_nodes:
            emit.stored_arrays += [x.ref.node for x in named.values() if x and x.ref]

    def _name_outputs(
        self, given: Mapping[str, Value | None], context: _Context, added: int
    ) -> dict[str, Value | None]:
        """Makes each tensor in `given` a constant, or a node's first output, under its name.

        The last `added` definitions of the scope come from the current ONNX node. One of those is
        renamed where possible, and otherwise an `identity` is added. Returns the updated Values.
        """
        emit, defined = self._emit, self._emit.scope.definitions
        fresh = dict(reversed([defined.popitem() for _ in range(added)]))
        renamed: dict[str, str] = {}
        named: dict[str, Value | None] = dict.fromkeys(given)
        for tensor, value in given.items():
            if value is None:
                continue
            name = emit.names.new(context.prefix + tensor) if context.prefix else tensor
            ref, array = value.ref, value.spec.value
            if ref is None:
                assert array is not None
                fresh[name] = array
            elif ref.output == 0 and ref.node in fresh and ref.node not in renamed:
                renamed[ref.node] = name
            else:
                fresh[name] = Node("identity", (ref,))
            named[tensor] = _with_declared_dtype(
                value.with_ref(Ref(name)), context.declared.get(tensor)
            )
        for name, each in fresh.items():
            if isinstance(each, Node) and any(ref.node in renamed for ref in each.needs()):
                each = each.with_sources(
                    lambda ref: Ref(renamed.get(ref.node, ref.node), ref.output)
                )
                each = replace(each, after=tuple(renamed.get(x, x) for x in each.after))
            defined[renamed.get(name, name)] = each
        return named

    def _translate_node(
        self, node: NodeProto, inputs: list[Value | None], context: _Context
    ) -> Sequence[Value | None]:
        """Translates one node, and returns its outputs.

        A call of one of the model's functions is inlined. Any other op goes through its mapping or,
        if no mapping supports the node, through the function by which ONNX defines the op.
        """
        given = _resolve_attributes(node, context.attributes)
        if (function := self._library.find(node)) is not None:
            if self._library.inlined_size(node) > self._node_budget:
                raise GraphError(f"it unfolds to too many nodes; {describe_limit('inlined_nodes')}")
            defaults = {each.name: each for each in function.attribute_proto}
            return self._inline(function, inputs, defaults | given, context)
        op, schema = op_name(node), definitions.find_schema(node, context.opsets)
        if schema is None and op not in MAPPINGS:
            raise UnsupportedError(definitions.explain_unknown(node))
        present = [bool(name) for name in node.input]
        declared = schema or schema_from_signature(op)
        definitions.check_against_schema(declared, given, present, len(node.output))
        attributes = {**definitions.defaults_of(schema), **given} if schema else given

        def expand(*operands: Value | None) -> Sequence[Value | None]:
            """Inlines the function by which ONNX defines the op, applied to `operands`."""
            standard = schema or definitions.first_standard_schema(node.op_type)
            if not definitions.has_function_body(standard):
                raise UnsupportedError("")
            names = [name if x else "" for name, x in zip(node.input, operands, strict=False)]
            call = NodeProto(op_type=node.op_type, domain=standard.domain, input=names)
            call.output.extend(node.output)
            call.attribute.extend(x for name, x in given.items() if name in standard.attributes)
            operands = operands[: len(names)]
            specs = [UNKNOWN if each is None else each.spec for each in operands]
            opset = context.opsets[schema.domain] if schema else standard.since_version
            body = definitions.body_of(standard, call, opset, specs)
            passed = {**definitions.defaults_of(standard), **given}
            return self._inline(body, list(operands), passed, context, node.output)

        if op in MAPPINGS:
            source = SourceNode(self._emit, declared.since_version, node.output, expand)
            try:
                return self._apply_mapping(
                    MAPPINGS[op], schema, source, inputs, attributes, context
                )
            except UnsupportedError:
                if not definitions.has_function_body(schema):
                    raise
        return expand(*inputs)

    def _apply_mapping(
        self,
        row: Row,
        schema: Any,
        source: SourceNode,
        inputs: list[Value | None],
        attributes: Attributes,
        context: _Context,
    ) -> Sequence[Value | None]:
        """Calls the op's mapping with the node's inputs and attributes, and returns its outputs.

        `row` is the op's entry in `MAPPINGS`. If the mapping raises a plain Python error and the
        node breaks ONNX's specification, the error is reported as a fault of the model.
        """
        if unread := sorted(attributes.keys() - row.attributes - set(row.inputs)):
            raise UnsupportedError(f"attribute {unread[0]!r}")
        values = {name: self._attribute_value(each, context) for name, each in attributes.items()}
        for name in values.keys() & row.inputs:
            is_float = attributes[name].type in (AttributeProto.FLOAT, AttributeProto.FLOATS)
            if not isinstance(values[name], Value):
                values[name] = self._emit.constant(values[name], "float32" if is_float else "int64")
        try:
            results = row.mapping(source, *inputs, **values)
        except (TypeError, ValueError, IndexError, ArithmeticError) as error:
            if isinstance(error, SdopsError) or schema is None:
                raise
            specs = [None if each is None else each.spec for each in inputs]
            violation = find_violation(schema, specs, values)
            if violation is None:
                raise
            raise type(as_user_error(error))(violation) from error
        return [results] if isinstance(results, Value) else results

    def _attribute_value(self, attribute: AttributeProto, context: _Context) -> Any:
        """Returns an attribute's value in the form that mappings take.

        A tensor becomes a Value, a list a tuple, and bytes a string. A graph becomes a function
        that translates the graph for the Values that it is called with.
        """
        with user_errors():
            value = helper.get_attribute_value(attribute)
        if attribute.type in (AttributeProto.TENSOR, AttributeProto.SPARSE_TENSOR):
            return self._read_constant(value)[0]
        if attribute.type == AttributeProto.GRAPH:
            return partial(self._translate_subgraph, attribute, context, self._emit.stem)
        if attribute.type == AttributeProto.STRINGS:
            return tuple(map(_decoded, value))
        return tuple(value) if isinstance(value, list) else _decoded(value)

    def _translate_subgraph(
        self, attribute: AttributeProto, outer: _Context, stem: str, *inputs: Value
    ) -> list[Value]:
        """Translates a branch or loop body for the given inputs, and returns its outputs.

        `stem` is the name of the node that holds the graph, and is the prefix of the new nodes'
        names.
        """
        graph = attribute.g
        context = outer._replace(tensors=outer.tensors.new_child(), prefix=f"{stem}/", declared={})
        self._define_initializers(graph, context, f"{stem}/{attribute.name}")
        unfed = {each.name for each in graph.input[len(inputs) :]} - context.tensors.maps[0].keys()
        if unfed or len(inputs) > len(graph.input):
            raise GraphError(f"its graph must take {len(inputs)} inputs, not {len(graph.input)}")
        context.tensors.update(zip((each.name for each in graph.input), inputs, strict=False))
        results = self._translate_graph(graph, context)
        self._emit.stem = stem
        return results

    def _inline(
        self,
        function: FunctionProto,
        inputs: list[Value | None],
        attributes: Attributes,
        outer: _Context,
        wanted: Sequence[str] | None = None,
    ) -> list[Value | None]:
        """Translates a function's body into the current scope, and returns its outputs.

        `wanted` is the calling node's output names, with "" for an omitted output. Such an output
        is returned as None, because a body that ONNX generates for one call need not define it.
        """
        if len(inputs) > len(function.input):
            raise GraphError(f"it takes {len(function.input)} inputs, got {len(inputs)}")
        context = _Context(
            ChainMap(dict(itertools.zip_longest(function.input, inputs))),
            {**outer.opsets, **definitions.read_opsets(function.opset_import)},
            attributes,
            prefix=f"{self._emit.stem}/",
        )
        with self._emit.inside():
            self._translate_nodes(function.node, context)
        uses = function.output if wanted is None else wanted
        pairs = zip(function.output, uses, strict=False)
        return [_find_tensor(name, context) if is_used else None for name, is_used in pairs]


def _find_tensor(name: str, context: _Context) -> Value | None:
    """Returns the Value of the tensor called `name`, or None if it is an omitted optional."""
    try:
        return context.tensors[name]
    except KeyError:
        raise GraphError(f"nothing gives the tensor {name!r}") from None


def _decoded(value: Any) -> Any:
    return strings.decode(value) if isinstance(value, bytes) else value


def _resolve_attributes(node: NodeProto, passed: Attributes) -> dict[str, AttributeProto]:
    """Returns a node's attributes by name, with references to function attributes resolved.

    `passed` has the attributes of the enclosing function's call. An attribute that refers to one
    that was not passed is left out.
    """
    found = {}
    for each in node.attribute:
        if not each.ref_attr_name:
            found[each.name] = each
        elif each.ref_attr_name in passed:
            found[each.name] = AttributeProto()
            found[each.name].CopyFrom(passed[each.ref_attr_name])
            with user_errors():  # The name may not be UTF-8.
                found[each.name].name = each.name
    return found


def _with_declared_dtype(value: Value, declared: TypeProto | None) -> Value:
    """Returns `value` with the dtype that the file declares for it, if its dtype was unknown.

    The declared shape and rank are ignored, because they often hold only for the one run that the
    exporter traced.
    """
    if declared is not None and value.spec.kind == "unknown":
        with suppress(UnsupportedError):
            stated = tensors.read_type(declared)
            return replace(value, spec=type(stated)(None, stated.dtype))
    return value
