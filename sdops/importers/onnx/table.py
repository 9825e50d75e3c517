"""The table of mappings, by ONNX's op names, and the means to write one.

A mapping takes a SourceNode, then the node's inputs as Values, and then its attributes by keyword,
with the defaults of the model's own opset. An attribute that it does not name refuses the node. One
that later opsets made an input reaches that input's parameter, as a literal.
"""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias, TypeVar

from sdops.importers.onnx.values import Emitter, Value

# Gives one Value or several. UnsupportedError refuses the node; its message is the reason.
Mapping: TypeAlias = Callable[..., Value | Sequence[Value | None]]
# A graph as an attribute. Calling it translates it, on the Values that it is given.
Body: TypeAlias = Callable[..., list[Value]]
_Mapping = TypeVar("_Mapping", bound=Mapping)


@dataclass(frozen=True)
class SourceNode:
    emit: Emitter
    # The opset in which the op last changed, up to the model's.
    version: int
    # Empty for an output that the model does not use.
    outputs: Sequence[str]
    # Translates the node by ONNX's own definition of its op, on the inputs that it is given.
    expand: Callable[..., Sequence[Value | None]]

    def uses_output(self, position: int) -> bool:
        return position < len(self.outputs) and bool(self.outputs[position])


class Row(NamedTuple):
    mapping: Mapping
    inputs: tuple[str, ...]
    attributes: frozenset[str]


# An op outside the default domain goes by "domain.Op".
MAPPINGS: dict[str, Row] = {}


def maps(*names: str, shared: Sequence[str] = ()) -> Callable[[_Mapping], _Mapping]:
    """Decorator: the mapping for these ONNX ops. Its `**` takes the `shared` attributes."""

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
    """A table row: this ONNX op is `op`, on the same inputs."""
    maps(name)(lambda node, *inputs: node.emit(op, *inputs, **arguments))
