"""Looking up the definition of a node's op: an ONNX schema, or a function in the model."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, TypeAlias

import onnx
from onnx import AttributeProto, FunctionProto, NodeProto, defs

from sdops.core.errors import GraphError, UnsupportedError, user_errors
from sdops.core.spec import Spec
from sdops.graph.dataflow import dependency_order
from sdops.importers.onnx.tensors import write_type
from sdops.importers.onnx.values import UnknownInputError

OLDEST_OPSET = 7
# ONNX Runtime has its own versions of these ops for the opsets before ONNX defined them.
_EARLY_OPS = ("LayerNormalization", "MeanVarianceNormalization", "ThresholdedRelu")
# The domains of ops that ONNX Runtime writes for the memory layout of one kind of processor.
_LAYOUT_DOMAINS = ("com.microsoft.nchwc", "com.ms.internal.nhwc")

Opsets: TypeAlias = Mapping[str, int]
Attributes: TypeAlias = Mapping[str, AttributeProto]
_FunctionKey: TypeAlias = tuple[str, str, str]


def domain_of(name: str) -> str:
    """Returns a domain's canonical name, which is "" for the default domain, "ai.onnx"."""
    return "" if name == "ai.onnx" else name


def op_name(node: NodeProto) -> str:
    """Returns the node's op type, prefixed with its domain unless that is the default domain."""
    return f"{node.domain}.{node.op_type}" if domain_of(node.domain) else node.op_type


def read_opsets(imports: Iterable[onnx.OperatorSetIdProto]) -> dict[str, int]:
    """Returns the opset version of each domain in a model's or function's `opset_import`."""
    return {domain_of(each.domain): each.version for each in imports}


def find_schema(node: NodeProto, opsets: Opsets) -> Any:
    """Returns the schema of the node's op in the opset that its domain is imported at.

    Returns None if the onnx package does not define the op, or if its domain is a custom one that
    is not in `opsets`.
    """
    domain = domain_of(node.domain)
    if domain not in opsets:
        if not domain:
            raise GraphError("the model does not say which opset it uses")
        return None
    return _schema(domain, node.op_type, opsets[domain])


@cache
def _schema(domain: str, op: str, opset: int) -> Any:
    """Returns the schema of `op` in `opset`, or None if the op is not one of ONNX's.

    An opset before `OLDEST_OPSET` is accepted only for ops that are the same in `OLDEST_OPSET`.
    """
    if not domain and opset > defs.onnx_opset_version():
        raise UnsupportedError(f"opset {opset} is newer than onnx {onnx.__version__}; upgrade onnx")
    if not defs.has(op, domain):
        return None
    if op in _EARLY_OPS and opset > 0 and not defs.has(op, opset, domain):
        return None
    if not 0 < opset < 2**31 or not defs.has(op, opset, domain):
        raise UnsupportedError(f"it is not in opset {opset}")
    schema = defs.get_schema(op, opset, domain)
    is_old = not domain and opset < OLDEST_OPSET
    if is_old and schema.since_version != defs.get_schema(op, OLDEST_OPSET).since_version:
        raise UnsupportedError(f"opset {opset}; onnx.version_converter can raise it")
    return schema


def first_standard_schema(op: str) -> Any:
    """Returns the oldest schema of an op in the default domain, or None if there is no such op."""
    opsets = range(1, defs.onnx_opset_version() + 1)
    return next((defs.get_schema(op, each) for each in opsets if defs.has(op, each, "")), None)


def explain_unknown(node: NodeProto) -> str:
    """Returns advice for a node whose op has no definition here, or "" if there is none."""
    if node.domain not in _LAYOUT_DOMAINS:
        return ""
    return (
        "ONNX Runtime saved this model in a layout for one processor; export it again with "
        "graph_optimization_level set to ORT_ENABLE_EXTENDED or lower"
    )


@cache
def defaults_of(schema: Any) -> Attributes:
    """Returns the default values of a schema's attributes, for those that have one."""
    declared = schema.attributes.items()
    return {name: each.default_value for name, each in declared if each.default_value.type}


@cache
def _declared_attributes(schema: Any) -> Mapping[str, tuple[int, bool]]:
    """Returns each attribute's type and whether it is required. The schema is slow to ask."""
    return {name: (int(each.type), each.required) for name, each in schema.attributes.items()}


def check_against_schema(
    schema: Any, given: Attributes, present: Sequence[bool], outputs: int
) -> None:
    """Raises an error unless a node's attributes, inputs and output count match its schema.

    `present` says for each input whether it is given, and `outputs` is the number of outputs.
    """
    declared = _declared_attributes(schema)
    if unknown := sorted(given.keys() - declared.keys(), key=str):
        raise UnsupportedError(f"attribute {unknown[0]!r}")
    for name, (kind, is_required) in declared.items():
        if name not in given:
            if is_required:
                raise GraphError(f"attribute {name!r} is missing")
        elif given[name].type != kind:
            found = AttributeProto.AttributeType.Name(given[name].type)
            wanted = schema.attributes[name].type.name
            raise GraphError(f"attribute {name!r} must be {wanted}, got {found}")
    for what, count, least, most in (
        ("inputs", len(present), schema.min_input, schema.max_input),
        ("outputs", outputs, schema.min_output, schema.max_output),
    ):
        if not least <= count <= most:
            bound = f"at least {least}" if count < least else f"at most {most}"
            raise GraphError(f"the number of its {what} must be {bound}, got {count}")
    for position in (at for at, is_present in enumerate(present) if not is_present):
        each = schema.inputs[min(position, len(schema.inputs) - 1)]  # The last may be variadic.
        if each.option.name != "Optional":
            raise GraphError(f"input {each.name!r} is missing")


def has_function_body(schema: Any) -> bool:
    """True if ONNX defines the op as a function of other ops. `schema` may be None."""
    return schema is not None and (schema.has_function or schema.has_context_dependent_function)


def body_of(schema: Any, node: NodeProto, opset: int, inputs: Sequence[Spec]) -> FunctionProto:
    """Returns the function by which ONNX defines the node's op in terms of other ops.

    Some functions depend on the node's attributes and on the types in `inputs`. The function has
    its own `opset_import`, which may differ from `opset`.
    """
    versions = schema.all_function_opset_versions
    version = max((each for each in versions if each <= opset), default=min(versions))
    if version in schema.function_opset_versions:
        return FunctionProto.FromString(schema.get_function_with_opset_version(version))
    types = [write_type(spec).SerializeToString() for spec in inputs]
    with user_errors():  # ONNX checks the node as it writes the function.
        data = schema.get_context_dependent_function_with_opset_version(
            version, node.SerializeToString(), types
        )
    if not data and any(
        spec.rank is None for spec, name in zip(inputs, node.input, strict=True) if name
    ):
        raise UnknownInputError("ONNX gives no definition unless the inputs' ranks are known")
    if not data:
        raise UnsupportedError("ONNX gives no definition for these inputs and attributes")
    return FunctionProto.FromString(data)


def graphs_in(node: NodeProto) -> Iterator[onnx.GraphProto]:
    """Yields the graphs in a node's attributes, such as the branches of an If."""
    for each in node.attribute:
        yield from [each.g] if each.HasField("g") else each.graphs


def with_nested(nodes: Iterable[NodeProto]) -> Iterator[NodeProto]:
    """Yields the nodes, and the nodes of their nested graphs at any depth."""
    for node in nodes:
        yield node
        for graph in graphs_in(node):
            yield from with_nested(graph.node)


class Library:
    """The functions that a model defines for itself."""

    def __init__(self, functions: Iterable[FunctionProto]) -> None:
        self._functions = {(domain_of(x.domain), x.name, x.overload): x for x in functions}
        self._sizes: dict[_FunctionKey, int] = {}

    def find(self, node: NodeProto) -> FunctionProto | None:
        """Returns the function that the node calls, or None if it calls none of the model's."""
        return self._functions.get(_key(node))

    def inlined_size(self, node: NodeProto) -> int:
        """Returns the number of nodes that inlining this call would give. Recursion is an error.

        The nodes are counted without inlining, because nested calls in a small file can expand
        exponentially.
        """

        def calls(key: _FunctionKey) -> list[Any]:
            return list(map(_key, with_nested(self._functions[key].node)))

        among: Any = self._functions.keys() - self._sizes.keys()
        wanted: Any = [_key(node)]
        try:
            order: Any = dependency_order(wanted, among, calls)
        except GraphError:
            raise GraphError(f"function {op_name(node)!r} leads to recursion") from None
        for key in order:
            self._sizes[key] = 1 + sum(self._sizes.get(each, 1) for each in calls(key))
        return self._sizes[_key(node)]


def _key(node: NodeProto) -> _FunctionKey:
    """Returns the domain, name and overload that identify the function that a node calls."""
    return domain_of(node.domain), node.op_type, node.overload
