"""The table that maps each ONNX op to the function that translates it, and how to add to it.

A mapping takes a SourceNode, then the node's inputs as Values, and then the node's attributes by
keyword, with the defaults of the model's own opset. An attribute that later opsets turned into an
input is passed to that input's parameter, as a literal Value.

A node is refused if it has an attribute that the mapping has no parameter for. A model with a
refused node still loads, but a run that needs the node fails.

For an op that the onnx package does not define, such as "com.microsoft.BiasGelu", the mapping's
signature is the schema, and nodes are checked against it:

- An input is optional if its annotation allows None. The last may be variadic, as in `*inputs`.
- An attribute is annotated as int, float, str, a tuple of one of those, or Value for a tensor. It
  is required unless it has a default.
- The outputs are what the mapping returns. It must compute or refuse each one that the node uses.
"""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, NamedTuple, TypeAlias, TypeVar, get_args

from onnx.defs import OpSchema

from sdops.importers.onnx.values import Emitter, Value

# Returns the node's outputs. Raising UnsupportedError refuses the node, with that as the reason.
Mapping: TypeAlias = Callable[..., Value | Sequence[Value | None]]
# A graph attribute. Calling it translates the graph on the given Values, and returns its outputs.
Body: TypeAlias = Callable[..., list[Value]]
_Mapping = TypeVar("_Mapping", bound=Mapping)


@dataclass(frozen=True)
class SourceNode:
    """The ONNX node that a mapping is translating, with the Emitter that adds our ops for it."""

    emit: Emitter
    # The opset in which the op last changed, up to the model's.
    version: int
    # The names of the outputs. An optional output that the model leaves out has an empty name.
    outputs: Sequence[str]
    # Translates the node by inlining ONNX's function body for its op, on the given inputs.
    # For an op that ONNX does not define, that is the body of the standard op of the same name.
    expand: Callable[..., Sequence[Value | None]]

    def uses_output(self, position: int) -> bool:
        """True if the node names an output at `position`, so that the mapping must compute it."""
        return position < len(self.outputs) and bool(self.outputs[position])


class Row(NamedTuple):
    """An entry of the table: a mapping, and the names of the inputs and attributes it takes."""

    mapping: Mapping
    inputs: tuple[str, ...]
    attributes: frozenset[str]


# Keyed by op name. The key of an op outside the default domain is "domain.Op".
MAPPINGS: dict[str, Row] = {}


def maps(*names: str, shared: Sequence[str] = ()) -> Callable[[_Mapping], _Mapping]:
    """Returns a decorator that registers a function as the mapping for the ONNX ops in `names`.

    `shared` lists the attributes that the function accepts through its `**` parameter.
    """

    def register(mapping: _Mapping) -> _Mapping:
        _, *parameters = inspect.signature(mapping).parameters.values()
        row = Row(
            mapping,
            tuple(each.name for each in parameters if each.kind == each.POSITIONAL_OR_KEYWORD),
            frozenset([*shared, *(x.name for x in parameters if x.kind == x.KEYWORD_ONLY)]),
        )
        for name in names:
            if MAPPINGS.setdefault(name, row) is not row:
                raise AssertionError(f"{name} is mapped twice")
        return mapping

    return register


def rename(name: str, op: str, **arguments: Any) -> None:
    """Maps the ONNX op `name` to a call of our `op` on the same inputs, with fixed `arguments`."""
    maps(name)(lambda node, *inputs: node.emit(op, *inputs, **arguments))


# A schema must name a type for each input. Ours are checked by the ops that the mapping adds.
_ANY_TYPE = "tensor(float)"
_ATTRIBUTE_TYPES = {
    int: OpSchema.AttrType.INT,
    float: OpSchema.AttrType.FLOAT,
    str: OpSchema.AttrType.STRING,
    tuple[int, ...]: OpSchema.AttrType.INTS,
    tuple[float, ...]: OpSchema.AttrType.FLOATS,
    tuple[str, ...]: OpSchema.AttrType.STRINGS,
    Value: OpSchema.AttrType.TENSOR,
}


@cache
def schema_from_signature(name: str) -> OpSchema:
    """Returns the schema that the signature of an op's mapping implies."""
    option = OpSchema.FormalParameterOption
    _, *parameters = inspect.signature(MAPPINGS[name].mapping).parameters.values()
    inputs, attributes = [], []
    for each in parameters:
        is_union = isinstance(each.annotation, UnionType)
        types = get_args(each.annotation) if is_union else (each.annotation,)
        if each.kind == each.KEYWORD_ONLY:
            kind, is_required = _ATTRIBUTE_TYPES[types[0]], each.default is each.empty
            attributes.append(OpSchema.Attribute(each.name, kind, required=is_required))
            continue
        arity = option.Optional if NoneType in types else option.Single
        arity = option.Variadic if each.kind == each.VAR_POSITIONAL else arity
        inputs.append(OpSchema.FormalParameter(each.name, _ANY_TYPE, param_option=arity))
    domain, _, op = name.rpartition(".")
    outputs = [OpSchema.FormalParameter("outputs", _ANY_TYPE, param_option=option.Variadic)]
    return OpSchema(op, domain, 1, inputs=inputs, outputs=outputs, attributes=attributes)
