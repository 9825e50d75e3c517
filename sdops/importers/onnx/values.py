"""Value and Emitter, with which mappings add our ops to the graph that is being imported.

A mapping writes its formula once, for sizes and operands that may be unknown until run time. Any
part of the formula that depends only on literals is constant-folded here, and never reaches the
graph.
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
from sdops.core.strings import as_strings
from sdops.graph.dataflow import Node, Ref
from sdops.graph.support import make_node
from sdops.importers.common.scopes import Definition, Names, Scope
from sdops.registry.binding import Call
from sdops.registry.folding import infer_and_fold
from sdops.registry.names import shipped_key
from sdops.registry.op import Op
from sdops.registry.tracing import Tensor, Tracer

_RESHAPES = tuple(map(shipped_key, ("expand_dims", "identity", "reshape", "squeeze")))


class UnknownInputError(UnsupportedError):
    """A node cannot be translated without knowing more about the dtype or rank of an input."""


@dataclass(frozen=True, eq=False)
class Value(Tensor):
    """A symbolic tensor or list, with what is known at import of its dtype, shape and elements.

    `ref` names the node output that holds it. A Value with no `ref` is a literal: a constant that
    has not been added to the graph yet.
    """

    _tracer: "Emitter"
    spec: Spec
    ref: Ref | None = None
    # True if the value depends, however indirectly, on a node that could not be translated.
    follows_refusal: bool = False

    @property
    def emit(self) -> "Emitter":
        """The Emitter of the graph that this value belongs to. Call it to add an op."""
        return self._tracer

    @property
    def dtype(self) -> DType:
        """The dtype of the elements. Raises UnknownInputError if it is not known."""
        if self.spec.kind == "unknown":
            raise UnknownInputError("the dtype of an input is unknown")
        return self.spec.dtype

    @property
    def rank(self) -> int | None:
        return self.spec.rank

    @property
    def known(self) -> Any:
        """The elements as a Python number or nested lists, or None if unknown until run time."""
        return None if self.spec.value is None else self.spec.value.tolist()

    def known_size(self, axis: int) -> Size:
        """Returns the size of `axis`, or None if the size is unknown or there is no such axis."""
        shape = self.spec.shape
        return shape[axis] if shape is not None and -len(shape) <= axis < len(shape) else None

    def settled(self) -> "Value":
        """Returns this value as a literal if its elements are known, and otherwise unchanged.

        Arithmetic on literals is constant-folded, and so adds no nodes.
        """
        return self if self.spec.value is None or self.ref is None else self.with_ref(None)

    def with_ref(self, ref: Ref | None) -> "Value":
        """Returns the same tensor as held by `ref`. This is much quicker than `replace`."""
        return Value(self._tracer, self.spec, ref, self.follows_refusal)

    def with_shape(self, shape: Sequence[Size] | None) -> "Value":
        """Returns the same tensor with the unknown parts of its shape filled in from `shape`.

        A mapping uses this when it knows more than the op's shape function can infer.
        """
        if shape is None or self.spec.kind != "array" or self.spec.value is not None:
            return self
        if self.spec.shape is not None and len(shape) == len(self.spec.shape):
            shape = [b if a is None else a for a, b in zip(self.spec.shape, shape, strict=True)]
        return replace(self, spec=Spec(shape, self.dtype))

    def with_rank(self, rank: int | None) -> "Value":
        """Returns the same tensor with its rank set to `rank`, if the rank was unknown."""
        return self if rank is None or self.rank is not None else self.with_shape([None] * rank)


class Emitter(Tracer):
    """Adds nodes to the current scope, inferring their outputs and folding constants.

    The names of new nodes begin with `stem`. `depth` counts the functions and nested graphs that
    enclose them.
    """

    def __init__(self, names: Names) -> None:
        self.names = names
        self.scope = Scope()
        self.stem = ""
        self.depth = 0
        # The specs that hold for a loop's state in every iteration, keyed by the loop's stem and
        # the specs of its initial state.
        self.loop_states: dict[tuple[Any, ...], list[Spec]] = {}
        # The keys of each input that is a map. The input itself holds the values.
        self.map_keys: dict[Ref | None, Value] = {}
        # The constants that hold the file's own arrays, apart from the main graph's initializers.
        self.stored_arrays: list[str] = []
        # The tensors that are weights, though the ops that they are mapped to do not show it.
        self.weights: set[str] = set()

    def __call__(self, op: str, /, *inputs: Any, **arguments: Any) -> Value:
        """Adds a call of the op named `op`, and returns its first output."""
        return self.with_outputs(1, op, *inputs, **arguments)[0]

    def with_outputs(self, count: int, op: str, /, *inputs: Any, **arguments: Any) -> list[Value]:
        """Adds a call of `op`, and returns its first `count` outputs.

        An output that cannot be inferred is returned with an unknown spec.
        """
        declared = self.find_op(op)
        return self.add(declared, self.bind(declared, inputs, arguments), count)

    def add(self, op: Op, call: Call, count: int = 1) -> list[Value]:
        """Adds a bound call, and returns its first `count` outputs.

        If all the inputs are literals and the results can be folded, no node is added.
        """
        specs = [*_infer_outputs(op, call.map(lambda each: each.spec)), *[UNKNOWN] * count][:count]
        is_literal = all(each.ref is None for each in call.present())
        if is_literal and specs and all(spec.value is not None for spec in specs):
            return [Value(self, spec) for spec in specs]
        return self.add_node(make_node(op, call.map(self.place)), specs)

    def constant(self, array: Any, dtype: Any = None) -> Value:
        """Returns a literal, which is added to the graph only if a node reads it."""
        return Value(self, Spec.of(np.asarray(array, dtype)))

    def strings(self, texts: Any) -> Value:
        """Returns a literal that holds a `str` or `bytes`, or a sequence of them."""
        return Value(self, Spec.of(as_strings(texts)))

    def add_node(self, node: Node, specs: Sequence[Spec]) -> list[Value]:
        """Adds a node whose outputs are already inferred, such as one that holds nested graphs."""
        name = self.define(node.op, node)
        return [Value(self, spec, Ref(name, index)) for index, spec in enumerate(specs)]

    def place(self, value: Value) -> Ref:
        """Returns the graph's reference to `value`, first adding a constant if it is a literal."""
        if value.ref is not None:
            return value.ref
        array: Array | None = value.spec.value
        assert array is not None
        return Ref(self.define("constant", array))

    def define(self, label: str, definition: Definition) -> str:
        """Adds `definition` to the current scope under a new unique name, and returns the name."""
        name = self.names.new(f"{self.stem}/{label}")
        self.scope.definitions[name] = definition
        return name

    def mark_weight(self, value: Value) -> None:
        """Records that `value` is a weight, or else the tensor that it is a reshaping of."""
        ref = value.ref
        while ref is not None and isinstance(node := self.scope.definitions.get(ref.node), Node):
            ref = node.inputs[0] if node.op in _RESHAPES else None
        if ref is not None:
            self.weights.add(ref.node)

    def update_node(self, value: Value, **fields: Any) -> Value:
        """Sets `fields` on the node that produces `value`, and returns `value`."""
        name = self.place(value).node
        node = self.scope.definitions[name]
        assert isinstance(node, Node)
        self.scope.definitions[name] = replace(node, **fields)
        return value

    @contextmanager
    def inside(self, scope: Scope | None = None) -> Iterator[None]:
        """Enters an inlined function or a nested graph, and restores the outer state on exit.

        New nodes go to `scope` if one is given, and otherwise stay in the current scope.
        """
        outer = self.scope, self.stem, self.depth
        self.scope, self.depth = scope or self.scope, self.depth + 1
        try:
            yield
        finally:
            self.scope, self.stem, self.depth = outer


def _infer_outputs(op: Op, call: Call) -> list[Spec]:
    """Returns the specs of a call's outputs, or an empty list if they cannot be inferred.

    An invalid call is not an error until a run needs it, because it may be in a branch that is not
    taken. For such a call, inference is tried again on the dtypes alone.
    """
    if any(spec.kind == "unknown" for spec in call.present()):
        return []
    with IgnoreBadInput():
        return infer_and_fold(op, call)
    with IgnoreBadInput():
        return infer_and_fold(op, call.map(lambda spec: type(spec)(None, spec.dtype)))
    return []
