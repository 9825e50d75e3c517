"""A run as a list of operations on tensors, which the passes rewrite."""

import itertools
import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from sdops.core.arrays import Array
from sdops.core.errors import IgnoreBadInput
from sdops.core.limits import has_room
from sdops.core.spec import UNKNOWN, Spec
from sdops.graph.dataflow import Node
from sdops.helpers.cpu import workload
from sdops.registry import dispatch, tracing
from sdops.registry.binding import Call
from sdops.registry.folding import MAX_FOLDED_ELEMENTS
from sdops.registry.op import Op
from sdops.registry.platforms import CPU

# Folding may not make constants larger than both of these allow, since the plan keeps them.
_FOLDED_BYTES = 2**20
_FOLDED_GROWTH = 4


@dataclass(eq=False, slots=True)
class Tensor(tracing.Tensor):
    """A value in a draft: a feed, a constant or an operation's output."""

    _tracer: "Draft"
    spec: Spec
    name: str = ""
    producer: "Operation | None" = None
    replacement: "Tensor | None" = None

    @property
    def value(self) -> Array | None:
        """The array, if it is a constant."""
        return self.spec.value if self.spec.kind == "array" else None

    @property
    def shape(self) -> Any:
        return self.spec.shape

    @property
    def is_exact(self) -> bool:
        return is_exact(self.spec)

    def current(self) -> "Tensor":
        tensor = self
        while tensor.replacement is not None:
            tensor = tensor.replacement
        return tensor


@dataclass(eq=False, slots=True)
class Operation:
    name: str
    op: Op
    # Its inputs are Tensors.
    call: Call
    outputs: list[Tensor] = field(default_factory=list)
    # As its shape function gave them, with any values.
    specs: list[Spec] = field(default_factory=list)
    # The name that its nested graphs' streams go under.
    stream: str = ""
    # If it takes its seed from a stream.
    seeded_as: Node | None = None
    # It runs though nothing reads it.
    is_pinned: bool = False
    # Its shape function has passed all that it will be given, and has said all that it will give.
    # That is within the limit on an array's size.
    is_settled: bool = False
    # If it is several fused, those. It then has the name, op and outputs of the last.
    parts: Sequence["Operation"] = ()

    @property
    def inputs(self) -> list[Any]:
        return self.call.inputs

    @property
    def arguments(self) -> dict[str, Any]:
        return self.call.arguments

    @property
    def is_pure(self) -> bool:
        op = self.op
        return not (op.stateful or op.random or self.seeded_as or op.binder.takes_graphs)

    @property
    def is_understood(self) -> bool:
        """Whether a pass may rely on what the op's name means."""
        return self.is_settled and not self.op.has_own_helper

    @property
    def place(self) -> str:
        return f"node {self.name!r} ({self.op.name})"

    def work(self) -> int:
        parts = [each for each in self.parts or [self] if each.is_settled]
        return sum(workload.work(each.op, each.inputs, each.outputs) for each in parts)


# It gives what is to stand for the outputs, or None to leave the operation as it is.
Rule: TypeAlias = Callable[["Draft", Operation], Tensor | list[Tensor] | None]


class Draft(tracing.Tracer):
    def __init__(self, *, folds: bool) -> None:
        self.operations: list[Operation] = []
        self.results: list[Tensor] = []
        self._folds = folds
        self._small_constants: dict[Any, Tensor] = {}
        # The name for the operations that a pass adds.
        self.node_name = ""

    def constant(self, array: Array) -> Tensor:
        """Small ones that are equal are one tensor, so that their readers can be merged."""
        array.flags.writeable = False
        tensor = Tensor(self, Spec.of(array))
        if array.size > MAX_FOLDED_ELEMENTS:
            return tensor
        return self._small_constants.setdefault((array.dtype, array.shape, array.tobytes()), tensor)

    def append(self, operation: Operation, infers: bool = True) -> list[Tensor] | None:
        """Infer the operation, and fold it or append it. None if it is not known what it gives.

        A mistake is left for the run to raise, in its turn.
        """
        specs = _inferred(operation) if infers else None
        folded = _folded(operation, specs) if self._folds and specs is not None else None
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
        operation.is_settled = all(
            x.is_exact and has_room(x.spec) for x in operation.outputs
        ) and all(
            each is None or (each.is_exact and (each.value is not None or not by_value))
            for each, by_value in given
        )
        return operation.outputs

    def add(self, op: Op, call: Call) -> list[Tensor]:
        outputs = self.append(Operation(self.node_name, op, call))
        assert outputs is not None, (op.name, call)
        return outputs

    def __call__(self, op: str, /, *inputs: Any, **arguments: Any) -> Tensor:
        """In a pass, add a call of an op that has one output."""
        output: Tensor = super().__call__(op, *inputs, **arguments)
        return output

    def rewrite(self, rule: Rule, ops: Collection[str] | None = None) -> None:
        """Apply a rule to each operation in turn, or to those of these ops that are understood."""
        if ops is not None and not any(each.op.name in ops for each in self.operations):
            return
        before, self.operations = self.operations, []
        has_changed = False
        for operation in before:
            if has_changed:
                operation.call = operation.call.map(Tensor.current)
            self.node_name = operation.name
            applies = ops is None or (operation.op.name in ops and operation.is_understood)
            given = rule(self, operation) if applies else None
            replacements = dispatch.unpack(given)
            # Its readers were inferred from what is known of its outputs, so no less will do.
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
            self.drop_unread()

    def drop_unread(self) -> None:
        needed, kept = set(self.results), []
        for operation in reversed(self.operations):
            if operation.is_pinned or not needed.isdisjoint(operation.outputs):
                needed.update(operation.call.present())
                kept.append(operation)
        self.operations = kept[::-1]

    def reads(self) -> Iterator[Tensor]:
        """Each tensor, once for every time that it is read or fetched."""
        yield from self.results
        for operation in self.operations:
            yield from operation.call.present()

    def is_worth_compiling(self) -> bool:
        works = (each.work() for each in self.operations if each.is_pure)
        return (
            sum(each for each in works if each >= workload.WORTH_STARTING)
            >= workload.WORTH_COMPILING
        )


def is_exact(spec: Spec) -> bool:
    """True for an array whose whole shape is known."""
    return spec.kind == "array" and spec.shape is not None and None not in spec.shape


def _specs(tensors: list[Tensor]) -> list[Spec]:
    return [each.spec for each in tensors]


def _inferred(operation: Operation) -> list[Spec] | None:
    call = operation.call.map(lambda tensor: tensor.spec)
    if operation.seeded_as is not None:
        call = call._replace(arguments={**call.arguments, "seed": 0})
    return infer_quietly(operation.op, call)


def infer_quietly(op: Op, call: Call) -> list[Spec] | None:
    """The outputs of a call on Specs, or None if the call is wrong or an input is unknown."""
    if not op.binder.takes_graphs and any(each is UNKNOWN for each in call.present()):
        return None
    with IgnoreBadInput():
        return dispatch.infer_outputs(op, call)
    return None


def _folded(operation: Operation, specs: list[Spec]) -> list[Array] | None:
    """The outputs, if they are the same in every run."""
    is_read = operation.op.name == "read_variable"  # Its Spec has a value if it cannot change.
    if not (specs and (operation.is_pure or is_read) and all(x.kind == "array" for x in specs)):
        return None
    known = [each.value for each in specs if each.value is not None]
    if len(known) == len(specs) and operation.op.value_check is None:
        return known
    given: list[Any] = [each.value for each in operation.call.present()]
    if any(each is None for each in given):
        return None
    room = max(_FOLDED_BYTES, _FOLDED_GROWTH * sum(map(_stored_bytes, given)))
    if sum(map(_least_bytes, specs)) > room:
        return None
    with IgnoreBadInput():
        results = dispatch.run(operation.op, operation.call.map(lambda each: each.value), CPU)
        return results if sum(each.nbytes for each in results) <= room else None
    return None


def _stored_bytes(array: Array) -> int:
    """A broadcast array stores less than it shows."""
    return array.itemsize * math.prod(itertools.compress(array.shape, array.strides))


def _least_bytes(spec: Spec) -> int:
    return math.prod(1 if size is None else size for size in spec.shape or ()) * spec.dtype.itemsize
