"""Emitting calls of our ops, with what is known of each result.

A mapping writes its formula once, for sizes and operands that only a run may know. Whatever part of
it rests on literals alone is worked out here, and never reaches the graph.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.core.errors import IgnoreBadInput, UnsupportedError
from sdops.core.spec import UNKNOWN, Size, Spec
from sdops.graph.dataflow import Node, Ref
from sdops.graph.support import make_node
from sdops.importers.common.scopes import Definition, Names, Scope
from sdops.registry.binding import Call
from sdops.registry.folding import infer_and_fold
from sdops.registry.op import Op
from sdops.registry.tracing import Tensor, Tracer


class UnknownInputError(UnsupportedError):
    """A node cannot be translated without knowing more about the dtype or rank of an input."""


@dataclass(frozen=True, eq=False)
class Value(Tensor):
    """A tensor or list in the graph or, if it has no `ref`, a literal that is not in it yet."""

    _tracer: "Emitter"
    spec: Spec
    ref: Ref | None = None
    # The dtype that the file has it in, if that had to be widened.
    narrow_dtype: str | None = None
    # Whether it comes, however indirectly, from a node that could not be translated.
    follows_refusal: bool = False

    @property
    def emit(self) -> "Emitter":
        """Adds calls to the graph that this value belongs to."""
        return self._tracer

    @property
    def dtype(self) -> DType:
        if self.spec.kind == "unknown":
            raise UnknownInputError("the dtype of an input is unknown")
        return self.spec.dtype

    @property
    def rank(self) -> int | None:
        return self.spec.rank

    @property
    def known(self) -> Any:
        """Its elements as Python numbers, or None if only a run can tell."""
        return None if self.spec.value is None else self.spec.value.tolist()

    def known_size(self, axis: int) -> Size:
        shape = self.spec.shape
        return shape[axis] if shape is not None and -len(shape) <= axis < len(shape) else None

    def settled(self) -> "Value":
        """A literal, if its elements are known, so that arithmetic on it leaves no nodes."""
        return self if self.spec.value is None else replace(self, ref=None)

    def with_shape(self, shape: Sequence[Size] | None) -> "Value":
        """The same tensor, of which more is known than its op's shape function can tell."""
        if shape is None or self.spec.kind != "array" or self.spec.value is not None:
            return self
        if self.spec.shape is not None and len(shape) == len(self.spec.shape):
            shape = [b if a is None else a for a, b in zip(self.spec.shape, shape, strict=True)]
        return replace(self, spec=Spec(shape, self.dtype))

    def with_rank(self, rank: int | None) -> "Value":
        return self if rank is None or self.rank is not None else self.with_shape([None] * rank)


class Emitter(Tracer):
    """Adds nodes to the scope that is open, under names that begin with `stem`."""

    def __init__(self, names: Names) -> None:
        self.names = names
        self.scope = Scope()
        self.stem = ""
        self.depth = 0
        # By a loop's stem and first state, what holds in all its iterations.
        self.loop_states: dict[tuple[Any, ...], list[Spec]] = {}

    def __call__(self, op: str, /, *inputs: Any, **arguments: Any) -> Value:
        """Add a call, and return its first output."""
        return self.with_outputs(1, op, *inputs, **arguments)[0]

    def with_outputs(self, count: int, op: str, /, *inputs: Any, **arguments: Any) -> list[Value]:
        """Add a call, and return its first `count` outputs, even if they cannot be inferred."""
        declared = self.find_op(op)
        return self.add(declared, self.bind(declared, inputs, arguments), count)

    def add(self, op: Op, call: Call, count: int = 1) -> list[Value]:
        specs = [*_infer_outputs(op, call.map(lambda each: each.spec)), *[UNKNOWN] * count][:count]
        is_literal = all(each.ref is None for each in call.present())
        if is_literal and specs and all(spec.value is not None for spec in specs):
            return [Value(self, spec) for spec in specs]
        return self.add_node(make_node(op, call.map(self.place)), specs)

    def constant(self, array: Any, dtype: Any = None) -> Value:
        """Returns a literal, which joins the graph only if a node comes to read it."""
        return Value(self, Spec.of(np.asarray(array, dtype)))

    def add_node(self, node: Node, specs: Sequence[Spec]) -> list[Value]:
        """Add a node whose outputs are already inferred, such as one that holds nested graphs."""
        name = self.define(node.op, node)
        return [Value(self, spec, Ref(name, index)) for index, spec in enumerate(specs)]

    def place(self, value: Value) -> Ref:
        """Its name in the graph. A literal becomes a constant."""
        if value.ref is not None:
            return value.ref
        array: Array | None = value.spec.value
        assert array is not None
        return Ref(self.define("constant", array))

    def define(self, label: str, definition: Definition) -> str:
        name = self.names.new(f"{self.stem}/{label}")
        self.scope.definitions[name] = definition
        return name

    def update_node(self, value: Value, **fields: Any) -> Value:
        """Set fields of the node that gives `value`."""
        name = self.place(value).node
        node = self.scope.definitions[name]
        assert isinstance(node, Node)
        self.scope.definitions[name] = replace(node, **fields)
        return value

    @contextmanager
    def inside(self, scope: Scope | None = None) -> Iterator[None]:
        """Go one level down, into a function or into the scope of a nested graph."""
        outer = self.scope, self.stem, self.depth
        self.scope, self.depth = scope or self.scope, self.depth + 1
        try:
            yield
        finally:
            self.scope, self.stem, self.depth = outer


def _infer_outputs(op: Op, call: Call) -> list[Spec]:
    """A call that is wrong is no error until a run needs it: it may be in a branch not taken."""
    if any(spec.kind == "unknown" for spec in call.present()):
        return []
    with IgnoreBadInput():
        return infer_and_fold(op, call)
    with IgnoreBadInput():
        return infer_and_fold(op, call.map(lambda spec: type(spec)(None, spec.dtype)))
    return []
