"""The compiler's intermediate representation (IR): a list of operations that passes rewrite."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from sdops.compiler import folding, inference
from sdops.compiler.views import View
from sdops.core.arrays import Array
from sdops.core.constant import Constant, hold
from sdops.core.dtypes import DType
from sdops.core.limits import LIMITS
from sdops.core.sizes import SymbolicSize, all_same, key_of, size_array
from sdops.core.spec import Spec, has_static_shape
from sdops.graph.dataflow import Node
from sdops.registry import dispatch, tracing
from sdops.registry.binding import Call
from sdops.registry.folding import MAX_FOLDED_ELEMENTS
from sdops.registry.op import Op

_MAX_BYTES = 2**56


@dataclass(eq=False, slots=True)
class Tensor(tracing.Tensor):
    """A value in the IR: a feed, a variable, a constant or an operation's output.

    Its sizes may be symbolic. So may the value in its Spec, which is then an array of objects.
    """

    _tracer: "IRGraph"
    spec: Spec
    name: str = ""
    producer: "Operation | None" = None
    replacement: "Tensor | None" = None
    # A large constant is here and not in the Spec, so that its array can be released.
    stored: View | None = None

    @property
    def is_known(self) -> bool:
        """True if the elements are constants or symbolic sizes, so that nothing computes them."""
        return self.stored is not None or (
            self.spec.value is not None and self.spec.kind == "array"
        )

    @property
    def holds_sizes(self) -> bool:
        """True if some element is a symbolic size."""
        return self.spec.holds_sizes

    @property
    def is_constant(self) -> bool:
        return self.is_known and not self.holds_sizes

    @property
    def value(self) -> Array | None:
        """The tensor's array if it is a constant, and otherwise None."""
        if self.stored is not None:
            return self.stored.value
        return self.spec.value if self.is_constant else None

    @property
    def shape(self) -> Any:
        return self.spec.shape

    @property
    def has_static_shape(self) -> bool:
        """True for an array whose sizes are all numbers or symbolic sizes."""
        return has_static_shape(self.spec)

    def is_like(self, other: "Tensor") -> bool:
        """True if the two tensors have the same kind, dtype and shape in every run."""
        a, b = self.spec, other.spec
        return a.kind == b.kind and a.dtype == b.dtype and all_same(a.shape, b.shape)

    def current(self) -> "Tensor":
        """Returns the tensor that rewrites have replaced this one with, or else this one."""
        tensor = self
        while tensor.replacement is not None:
            tensor = tensor.replacement
        return tensor


@dataclass(eq=False, slots=True)
class Loop:
    """A loop whose arrays keep their shapes, so that it can run inside a program.

    The body's results are the next values of `carried`, and then the rows that it collects. The
    loop's outputs are the last values of the first few of `carried`, and then the stacked rows. The
    body reads outer tensors directly.
    """

    body: "IRGraph"
    # The body's int64 scalar that counts the iterations from 0.
    counter: Tensor
    # Maps each tensor of the body that changes with the iteration to its outer first value.
    carried: dict[Tensor, Tensor]
    # Maps each tensor of the body that is `array[counter]` to that outer array.
    rows: dict[Tensor, Tensor]
    # The number of iterations. If it is None, the loop runs while the last carried value is true.
    count: int | None


@dataclass(eq=False, slots=True)
class Operation:
    """A call of an op in the IR, or several calls that were fused or made into a Loop."""

    name: str
    op: Op
    # The bound call, whose inputs are Tensors.
    call: Call
    outputs: list[Tensor] = field(default_factory=list)
    # The output Specs from the shape function, including any values that it worked out.
    specs: list[Spec] = field(default_factory=list)
    # The prefix for the names of the random streams in its nested graphs.
    stream: str = ""
    # The graph's node, if the operation gets its seed from that node's random stream.
    seed_node: Node | None = None
    # True if the operation must run even if nothing reads its outputs.
    is_pinned: bool = False
    # True if a run need not call the shape function again: all input and output shapes are known,
    # so are the input values that it reads, and no output exceeds the limit on an array's size.
    is_fully_inferred: bool = False
    # The original operations, if this one is a fusion or a loop. They compute the same outputs.
    parts: Sequence["Operation"] = ()
    loop: Loop | None = None
    # For a node of an inlined branch, the start of its error messages.
    context: str = ""

    @property
    def inputs(self) -> list[Any]:
        return self.call.inputs

    @property
    def arguments(self) -> dict[str, Any]:
        return self.call.arguments

    @property
    def is_pure(self) -> bool:
        """True if the operation uses no state, random numbers or nested graphs."""
        op = self.op
        return not (
            op.stateful or op.random or self.seed_node or op.binder.takes_graphs or self.loop
        )

    @property
    def can_rewrite(self) -> bool:
        """True if the shapes are fully inferred and the op is built in, with no user helper.

        Only then may a pass rely on what the op's name means.
        """
        return self.is_fully_inferred and not self.op.is_user_implemented

    @property
    def description(self) -> str:
        """The node's name and op, as error messages give them."""
        return f"{self.context}node {self.name!r} ({self.op.name})"


def can_allocate(spec: Spec) -> bool:
    """True unless an array of this Spec exceeds the limit on arrays, or a kernel's 64-bit words."""
    if not has_static_shape(spec):
        return True
    size = math.prod(spec.shape) * spec.dtype.itemsize  # type: ignore[arg-type]
    return bool(size <= int(min(LIMITS.array_bytes, _MAX_BYTES)))


# A rewrite rule returns the replacements for an operation's outputs, or None to keep it.
Rule: TypeAlias = Callable[["IRGraph", Operation], Tensor | list[Tensor] | None]


class IRGraph(tracing.Tracer):
    """The operations of a run in execution order, and the tensors that the run returns.

    With `folds`, operations on constants and sizes are evaluated as they are added.
    """

    def __init__(self, *, folds: bool) -> None:
        self.operations: list[Operation] = []
        self.results: list[Tensor] = []
        self.folds = folds
        self._small_constants: dict[Any, Tensor] = {}
        # The name and context for the operations that a pass adds.
        self.node_name = self.context = ""

    def constant(self, array: Array | Constant | View) -> Tensor:
        """Returns a constant tensor for the array, which becomes read-only.

        Equal small constants share one tensor, so that duplicate operations on them can be merged.
        """
        held = array if isinstance(array, View) else hold(array)
        if isinstance(held, Constant | View):
            view = held if isinstance(held, View) else View.constant(held)
            return Tensor(self, Spec(view.shape, view.dtype), stored=view)
        tensor = Tensor(self, Spec.of(held))
        if held.size > MAX_FOLDED_ELEMENTS:
            return tensor
        return self._small_constants.setdefault((held.dtype, held.shape, held.tobytes()), tensor)

    def sizes(self, entries: Sequence[Any], dtype: Any = "int64", shape: Any = None) -> Tensor:
        """Returns a tensor of integers that may be symbolic. By default it is a vector."""
        array = size_array(entries, (len(entries),) if shape is None else shape, dtype)
        if not array.dtype.hasobject:
            return self.constant(array)
        spec = Spec(array.shape, dtype, array)
        key = spec.dtype, array.shape, *map(key_of, entries)
        return self._small_constants.setdefault(key, Tensor(self, spec))

    def bind(self, op: Op, inputs: Sequence[Any], arguments: Any) -> Call:
        """Binds a call as any Tracer does, and also accepts lists that hold symbolic sizes."""
        inputs = [
            self.sizes(x) if type(x) is list and SymbolicSize in map(type, x) else x for x in inputs
        ]
        return super().bind(op, inputs, arguments)

    def append(
        self, operation: Operation, infers: bool = True, *, folds: bool = True
    ) -> list[Tensor] | None:
        """Infers the operation, folds or appends it, and returns its output tensors.

        Returns None if `infers` is false or inference fails. The operation is still appended, so
        that the run raises any error when it gets there.
        """
        specs, is_exact = inference.infer(operation) if infers else (None, False)
        if specs is not None and self.folds and folds:
            folded = folding.fold(operation, specs) if is_exact else None
            if folded is not None:
                return [self.known(x, spec.dtype) for x, spec in zip(folded, specs, strict=True)]
        self.operations.append(operation)
        if specs is None:
            return None
        if not all(map(can_allocate, specs)):
            # The run raises the error, and nothing may be planned for such sizes.
            specs = [Spec(None, x.dtype) if x.kind == "array" else x for x in specs]
        operation.specs = specs
        operation.outputs = [
            Tensor(self, each.without_value() if each.kind == "array" else each, "", operation)
            for each in specs
        ]
        given = zip(
            operation.call.values(), operation.op.binder.by_value(operation.call), strict=True
        )
        operation.is_fully_inferred = (
            is_exact
            and all(x.has_static_shape for x in operation.outputs)
            and all(
                x is None or (x.has_static_shape and (x.is_known or not by_value))
                for x, by_value in given
            )
        )
        return operation.outputs

    def known(self, value: Array | View, dtype: DType) -> Tensor:
        """Returns the tensor for a constant, or for an array of objects that holds sizes."""
        if isinstance(value, View) or not value.dtype.hasobject or dtype.hasobject:
            return self.constant(value)
        return self.sizes(value.ravel().tolist(), dtype, value.shape)

    def add(self, op: Op, call: Call) -> list[Tensor]:
        """Adds a call for a pass and returns its outputs. Inference must succeed."""
        outputs = self.append(Operation(self.node_name, op, call, context=self.context))
        assert outputs is not None, (op.name, call)
        return outputs

    def __call__(self, op: str, /, *inputs: Any, **arguments: Any) -> Tensor:
        """Adds a call of the named op, which must have one output, and returns that output."""
        output: Tensor = super().__call__(op, *inputs, **arguments)
        return output

    def rewrite(self, rule: Rule, ops: Collection[str] | None = None) -> None:
        """Applies a rule to each operation in turn, and removes any that are no longer needed.

        With `ops`, the rule sees only the operations that call those ops and satisfy `can_rewrite`.
        """
        if ops is not None and not any(each.op.name in ops for each in self.operations):
            return
        before, self.operations = self.operations, []
        has_changed = False
        for operation in before:
            if has_changed:
                operation.call = operation.call.map(Tensor.current)
            self.node_name, self.context = operation.name, operation.context
            applies = ops is None or (operation.op.name in ops and operation.can_rewrite)
            given = rule(self, operation) if applies and not operation.loop else None
            new = dispatch.unpack(given)
            # Later operations were inferred from the old outputs' Specs, so the new ones must
            # match.
            old = operation.outputs
            if given is None or len(new) != len(old) or not all(map(Tensor.is_like, new, old)):
                self.operations.append(operation)
                continue
            has_changed = True
            for tensor, replacement in zip(old, new, strict=True):
                tensor.replacement = replacement
                if operation.is_pinned and replacement.producer is not None:
                    replacement.producer.is_pinned = True
        if has_changed:
            self.results = [each.current() for each in self.results]
            self.remove_dead_operations()

    def remove_dead_operations(self) -> None:
        """Removes the operations that no result or pinned operation depends on."""
        needed, kept = set(self.results), []
        for operation in reversed(self.operations):
            if operation.is_pinned or not needed.isdisjoint(operation.outputs):
                needed.update(operation.call.present())
                kept.append(operation)
        self.operations = kept[::-1]

    def reads(self) -> Iterator[Tensor]:
        """Yields each tensor once for every time that it is read or fetched."""
        yield from self.results
        for operation in self.operations:
            yield from operation.call.present()
