"""The executor's intermediate representation (IR): a list of operations that passes rewrite."""

import itertools
import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from sdops.core.arrays import Array
from sdops.core.errors import IgnoreBadInput
from sdops.core.limits import within_array_limit
from sdops.core.spec import UNKNOWN, Spec, has_static_shape
from sdops.graph.dataflow import Node
from sdops.helpers.cpu import workload
from sdops.registry import dispatch, tracing
from sdops.registry.binding import Call
from sdops.registry.folding import MAX_FOLDED_ELEMENTS
from sdops.registry.op import Op
from sdops.registry.platforms import CPU

# A plan keeps its folded constants, so a folded result may take at most this many bytes, or this
# multiple of its inputs' bytes if that is more.
_FOLDED_BYTES = 2**20
_FOLDED_GROWTH = 4


@dataclass(eq=False, slots=True)
class Tensor(tracing.Tensor):
    """A value in the IR: a feed, a variable, a constant or an operation's output."""

    _tracer: "IRGraph"
    spec: Spec
    name: str = ""
    producer: "Operation | None" = None
    replacement: "Tensor | None" = None

    @property
    def value(self) -> Array | None:
        """The tensor's array if it is a constant, and otherwise None."""
        return self.spec.value if self.spec.kind == "array" else None

    @property
    def shape(self) -> Any:
        return self.spec.shape

    @property
    def has_static_shape(self) -> bool:
        return has_static_shape(self.spec)

    def current(self) -> "Tensor":
        """Returns the tensor that rewrites have replaced this one with, or else this one."""
        tensor = self
        while tensor.replacement is not None:
            tensor = tensor.replacement
        return tensor


@dataclass(eq=False, slots=True)
class Operation:
    """A call of an op in the IR, or several calls that were fused."""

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
    # The original operations, if this one is a fusion. It has the last one's name, op and outputs.
    parts: Sequence["Operation"] = ()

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
        return not (op.stateful or op.random or self.seed_node or op.binder.takes_graphs)

    @property
    def can_rewrite(self) -> bool:
        """True if the shapes are fully inferred and the op is built in, with no user helper.

        Only then may a pass rely on what the op's name means.
        """
        return self.is_fully_inferred and not self.op.is_user_implemented

    @property
    def description(self) -> str:
        """The node's name and op, as error messages give them."""
        return f"node {self.name!r} ({self.op.name})"

    def work(self) -> int:
        """Returns the estimated cost in elements processed, or 0 if it is not fully inferred."""
        parts = [each for each in self.parts or [self] if each.is_fully_inferred]
        return sum(workload.work(each.op, each.inputs, each.outputs) for each in parts)


# A rewrite rule returns the replacements for an operation's outputs, or None to keep it.
Rule: TypeAlias = Callable[["IRGraph", Operation], Tensor | list[Tensor] | None]


class IRGraph(tracing.Tracer):
    """The operations of a run in execution order, and the tensors that the run returns.

    With `folds`, operations on constants are evaluated as they are added.
    """

    def __init__(self, *, folds: bool) -> None:
        self.operations: list[Operation] = []
        self.results: list[Tensor] = []
        self._folds = folds
        self._small_constants: dict[Any, Tensor] = {}
        # The name for the operations that a pass adds.
        self.node_name = ""

    def constant(self, array: Array) -> Tensor:
        """Returns a constant tensor for the array, which becomes read-only.

        Equal small constants share one tensor, so that duplicate operations on them can be merged.
        """
        array.flags.writeable = False
        tensor = Tensor(self, Spec.of(array))
        if array.size > MAX_FOLDED_ELEMENTS:
            return tensor
        return self._small_constants.setdefault((array.dtype, array.shape, array.tobytes()), tensor)

    def append(self, operation: Operation, infers: bool = True) -> list[Tensor] | None:
        """Infers the operation, folds or appends it, and returns its output tensors.

        Returns None if `infers` is false or inference fails. The operation is still appended, so
        that the run raises any error when it gets there.
        """
        specs = _infer_operation(operation) if infers else None
        folded = _try_fold(operation, specs) if self._folds and specs is not None else None
        if folded is not None:
            return list(map(self.constant, folded))
        self.operations.append(operation)
        if specs is None:
            return None
        operation.specs = specs
        operation.outputs = [
            Tensor(self, each.without_value() if each.kind == "array" else each, "", operation)
            for each in specs
        ]
        given = zip(
            operation.call.values(), operation.op.binder.by_value(operation.call), strict=True
        )
        operation.is_fully_inferred = all(
            x.has_static_shape and within_array_limit(x.spec) for x in operation.outputs
        ) and all(
            each is None or (each.has_static_shape and (each.value is not None or not by_value))
            for each, by_value in given
        )
        return operation.outputs

    def add(self, op: Op, call: Call) -> list[Tensor]:
        """Adds a call for a pass and returns its outputs. Inference must succeed."""
        outputs = self.append(Operation(self.node_name, op, call))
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
            self.node_name = operation.name
            applies = ops is None or (operation.op.name in ops and operation.can_rewrite)
            given = rule(self, operation) if applies else None
            replacements = dispatch.unpack(given)
            # Later operations were inferred from the old outputs' Specs, so the new ones must
            # match.
            if given is None or _specs(replacements) != _specs(operation.outputs):
                self.operations.append(operation)
                continue
            has_changed = True
            for old, new in zip(operation.outputs, replacements, strict=True):
                old.replacement = new
                if operation.is_pinned and new.producer is not None:
                    new.producer.is_pinned = True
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

    def is_worth_compiling(self) -> bool:
        """True if the large pure operations add up to enough work to justify compiling."""
        works = (each.work() for each in self.operations if each.is_pure)
        return (
            sum(each for each in works if each >= workload.WORTH_STARTING)
            >= workload.WORTH_COMPILING
        )


def _specs(tensors: list[Tensor]) -> list[Spec]:
    return [each.spec for each in tensors]


def _infer_operation(operation: Operation) -> list[Spec] | None:
    """Returns the operation's output Specs, or None if they cannot be inferred."""
    call = operation.call.map(lambda tensor: tensor.spec)
    if operation.seed_node is not None:
        call = call._replace(arguments={**call.arguments, "seed": 0})
    return try_infer(operation.op, call)


def try_infer(op: Op, call: Call) -> list[Spec] | None:
    """Returns the output Specs of a call, or None if it is invalid or an input is UNKNOWN."""
    if not op.binder.takes_graphs and any(each is UNKNOWN for each in call.present()):
        return None
    with IgnoreBadInput():
        return dispatch.infer_outputs(op, call)
    return None


def _try_fold(operation: Operation, specs: list[Spec]) -> list[Array] | None:
    """Returns the operation's outputs as constants, or None if they may vary or are too large."""
    # A variable that cannot change has a value in its Spec.
    is_read = operation.op.name == "read_variable"
    if not (specs and (operation.is_pure or is_read) and all(x.kind == "array" for x in specs)):
        return None
    known = [each.value for each in specs if each.value is not None]
    if len(known) == len(specs) and operation.op.value_check is None:
        return known
    given: list[Any] = [each.value for each in operation.call.present()]
    if any(each is None for each in given):
        return None
    max_bytes = max(_FOLDED_BYTES, _FOLDED_GROWTH * sum(map(_stored_bytes, given)))
    if sum(map(_least_bytes, specs)) > max_bytes:
        return None
    with IgnoreBadInput():
        results = dispatch.run(operation.op, operation.call.map(lambda each: each.value), CPU)
        return results if sum(each.nbytes for each in results) <= max_bytes else None
    return None


def _stored_bytes(array: Array) -> int:
    """Returns the bytes that an array really occupies, not counting its broadcast axes."""
    return array.itemsize * math.prod(itertools.compress(array.shape, array.strides))


def _least_bytes(spec: Spec) -> int:
    """Returns the bytes in an array of this Spec, counting each unknown size as 1."""
    return math.prod(1 if size is None else size for size in spec.shape or ()) * spec.dtype.itemsize
