"""What a node's op is: a schema in the model's opset, a function of the model's, or neither."""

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

Opsets: TypeAlias = Mapping[str, int]
Attributes: TypeAlias = Mapping[str, AttributeProto]
_Key: TypeAlias = tuple[str, str, str]


def domain_of(name: str) -> str:
    return "" if name == "ai.onnx" else name


def op_name(node: NodeProto) -> str:
    return f"{node.domain}.{node.op_type}" if domain_of(node.domain) else node.op_type


def read_opsets(imports: Iterable[onnx.OperatorSetIdProto]) -> dict[str, int]:
    return {domain_of(each.domain): each.version for each in imports}


def find_schema(node: NodeProto, opsets: Opsets) -> Any:
    """None for an op of a domain that onnx does not define."""
    domain = domain_of(node.domain)
    if domain not in opsets:
        if not domain:
            raise GraphError("the model does not say which opset it uses")
        return None
    return _schema(domain, node.op_type, opsets[domain])


@cache
def _schema(domain: str, op: str, opset: int) -> Any:
    if not domain and opset > defs.onnx_opset_version():
        raise UnsupportedError(f"opset {opset} is newer than onnx {onnx.__version__}; upgrade onnx")
    if not defs.has(op, domain):
        return None
    if not 0 < opset < 2**31 or not defs.has(op, opset, domain):
        raise UnsupportedError(f"it is not in opset {opset}")
    schema = defs.get_schema(op, opset, domain)
    is_old = not domain and opset < OLDEST_OPSET
    if is_old and schema.since_version != defs.get_schema(op, OLDEST_OPSET).since_version:
        raise UnsupportedError(f"opset {opset}; onnx.version_converter can raise it")
    return schema


@cache
def defaults_of(schema: Any) -> Attributes:
    declared = schema.attributes.items()
    return {name: each.default_value for name, each in declared if each.default_value.type}


def require_fitting(schema: Any, given: Attributes, present: Sequence[bool], outputs: int) -> None:
    """Check a node's attributes, which inputs it has, and the number of its outputs."""
    declared = schema.attributes
    if unknown := sorted(given.keys() - declared.keys(), key=str):
        raise UnsupportedError(f"attribute {unknown[0]!r}")
    for name, each in declared.items():
        if name not in given:
            if each.required:
                raise GraphError(f"attribute {name!r} is missing")
        elif given[name].type != int(each.type):
            found = AttributeProto.AttributeType.Name(given[name].type)
            raise GraphError(f"attribute {name!r} must be {each.type.name}, got {found}")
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


def has_body(schema: Any) -> bool:
    return schema is not None and (schema.has_function or schema.has_context_dependent_function)


def body_of(schema: Any, node: NodeProto, opset: int, inputs: Sequence[Spec]) -> FunctionProto:
    """The function that ONNX defines an op by. It names the opset that it is written in."""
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
    for each in node.attribute:
        yield from [each.g] if each.HasField("g") else each.graphs


def with_nested(nodes: Iterable[NodeProto]) -> Iterator[NodeProto]:
    for node in nodes:
        yield node
        for graph in graphs_in(node):
            yield from with_nested(graph.node)


class Library:
    """A model's own functions."""

    def __init__(self, functions: Iterable[FunctionProto]) -> None:
        self._functions = {(domain_of(x.domain), x.name, x.overload): x for x in functions}
        self._sizes: dict[_Key, int] = {}

    def find(self, node: NodeProto) -> FunctionProto | None:
        return self._functions.get(_key(node))

    def inlined_size(self, node: NodeProto) -> int:
        """How many nodes a call stands for. A small file can make that astronomical."""

        def calls(key: _Key) -> list[Any]:
            return list(map(_key, with_nested(self._functions[key].node)))

        among: Any = self._functions.keys() - self._sizes.keys()
        wanted: Any = [_key(node)]
        try:
            order: Any = dependency_order(wanted, among, calls)  # type: ignore[arg-type]
        except GraphError:
            raise GraphError(f"function {op_name(node)!r} leads to recursion") from None
        for key in order:
            self._sizes[key] = 1 + sum(self._sizes.get(each, 1) for each in calls(key))
        return self._sizes[_key(node)]


def _key(node: NodeProto) -> _Key:
    return domain_of(node.domain), node.op_type, node.overload
