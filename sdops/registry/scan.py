"""Scans: the loops of composite ops and gradient rules, over the first axis of some tensors."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, TypeAlias

import numpy as np

from sdops.core import shapes
from sdops.core.arrays import Array
from sdops.core.errors import InvalidTypeError, UnsupportedError
from sdops.core.spec import Spec
from sdops.core.subgraph import Subgraph
from sdops.registry.annotations import Input
from sdops.registry.binding import Call
from sdops.registry.composite import Trace, pull_back
from sdops.registry.dispatch import unpack
from sdops.registry.numbered import NUMBERED
from sdops.registry.op import Op
from sdops.registry.platforms import CPU, find_platform
from sdops.registry.rules import carries_gradient
from sdops.registry.tracing import Tracer

_Operand: TypeAlias = Annotated[Spec, Input(group=None)]
_MAX_CACHED_TRACES = 64


def scan(
    op: Any,
    step: Callable[..., Any],
    state: Sequence[Any],
    sequences: Sequence[Any],
    *,
    reverse: bool = False,
    **fixed: Any,
) -> tuple[list[Any], list[Any]]:
    """Adds a loop over the rows of `sequences`. Returns the last state and the stacked outputs.

    `step(op, *state, *rows, **fixed)` returns the next state, whose shapes must not change, and
    then any outputs. It is traced once, so the number of rows may be unknown. It must get every
    tensor that it reads as a parameter; those in `fixed` may be None. With `reverse`, the steps go
    from the last row to the first, and output i still belongs to row i.
    """
    given = {name: each for name, each in fixed.items() if each is not None}
    count = len(state) + len(sequences)

    def function(op: Tracer, *inputs: Any) -> Any:
        return step(op, *inputs[:count], **fixed | dict(zip(given, inputs[count:], strict=True)))

    def ordered(tensors: Sequence[Any]) -> list[Any]:
        return [op("reverse", each, [0]) if reverse else each for each in tensors]

    inputs = [*state, *ordered(sequences), *given.values()]
    outputs = op.add(SCAN, Call(inputs, {}, {"step": Step(function, len(state), len(sequences))}))
    return list(outputs[: len(state)]), ordered(outputs[len(state) :])


def gradients(
    op: Any, function: Callable[..., Any], grads: Sequence[Any], **inputs: Any
) -> dict[str, Any]:
    """Returns the gradients of `function(op, **inputs)` by name, given those of its results.

    It serves a `_bp` op that `derive_bp` cannot declare. An input may be None.
    """
    given = {name: each for name, each in inputs.items() if each is not None}

    def positional(op: Tracer, *values: Any) -> Any:
        return function(op, **inputs | dict(zip(given, values, strict=True)))

    tensors = list(given.values())
    trace = Trace(SCAN, Call([each.spec for each in tensors], {}, {}), function=positional)
    return dict(zip(given, pull_back(op, trace, tensors, grads), strict=True))


class Step(Subgraph):
    """The function that a scan repeats, and how many of its inputs are states and rows."""

    nesting = 0

    def __init__(self, function: Callable[..., Any], states: int, rows: int) -> None:
        self._function, self.states, self.rows = function, states, rows
        self._traces: dict[tuple[Spec, ...], Trace] = {}

    def split(self, operands: Sequence[Any]) -> tuple[list[Any], list[Any], list[Any]]:
        """Returns a scan's first state, its sequences and its fixed operands."""
        operands, end = list(operands), self.states + self.rows
        return operands[: self.states], operands[self.states : end], operands[end:]

    def trace(self, inputs: Sequence[Spec]) -> Trace:
        """Returns the calls that one step makes, given the Specs of its inputs."""
        key = tuple(each.without_value() for each in inputs)
        if (trace := self._traces.get(key)) is None:
            if len(self._traces) >= _MAX_CACHED_TRACES:
                self._traces = {}
            trace = Trace(SCAN, Call(list(key), {}, {}), function=self._function)
            self._traces[key] = trace
        return trace

    def trace_of_scan(self, operands: Sequence[Spec]) -> Trace:
        """Returns the calls that one step makes, given the Specs of the scan's operands."""
        state, sequences, fixed = self.split(operands)
        rows = [Spec(each.shape and each.shape[1:], each.dtype) for each in sequences]
        return self.trace([*state, *rows, *fixed])

    def infer(self, operands: Sequence[Spec]) -> list[Spec]:
        state, sequences, _ = self.split(operands)
        length = None
        for each in sequences:
            shapes.require_min_rank("a sequence", each, 1)
            length = shapes.merge("the sequences' lengths", length, each.shape and each.shape[:1])
        results = self.trace_of_scan(operands).outputs
        if [x.dtype for x in results[: self.states]] != [x.dtype for x in state]:
            raise InvalidTypeError("a step must first give the next state, in the same dtypes")
        last = [
            Spec(shapes.merge("the shapes of a state and the next", x.shape, y.shape), x.dtype)
            for x, y in zip(state, results, strict=False)
        ]
        stacked = results[self.states :]
        return last + [Spec(shapes.join(length or (None,), y.shape), y.dtype) for y in stacked]

    def replay(self, tracer: Tracer, inputs: Sequence[Any]) -> list[Any]:
        """Adds the calls of one step to a tracer, and returns the step's results."""
        trace = self.trace([each.spec for each in inputs])
        values = trace.replay(inputs, tracer.constant, tracer.add)
        return [values[slot] for slot in trace.results]


def _infer(*operands: _Operand, step: Subgraph) -> list[Spec]:
    return step.infer(operands)


# No graph holds this op, so it is in no catalog: graph/scans.py turns it into a `while_loop`.
_FIELDS = {"random": False, "stateful": False, **dict.fromkeys(NUMBERED, ())}
SCAN = Op(_infer, "scan", "scan", ("outputs",), _FIELDS)


@SCAN.body
def _run(*operands: Array, step: Step, result: Any, xp: Any) -> list[Any]:
    trace = step.trace_of_scan(list(map(Spec.of, operands)))
    platform = CPU if xp is np else find_platform("cuda")
    state, sequences, fixed = step.split(operands)
    specs = unpack(result)[step.states :]
    stacked = [xp.empty([size or 0 for size in y.shape or [0]], y.dtype) for y in specs]
    for at in range(len(sequences[0])):
        results = trace.run([*state, *(each[at, ...] for each in sequences), *fixed], platform)
        state = results[: step.states]
        for position, row in enumerate(results[step.states :]):
            if at == 0 and stacked[position].shape[1:] != row.shape:
                stacked[position] = xp.empty((len(sequences[0]), *row.shape), row.dtype)
            shapes.merge("the shapes of a step's outputs", stacked[position].shape[1:], row.shape)
            stacked[position][at] = row
    return [*state, *stacked]


@SCAN.gradient
def _rule(op: Any, grads: Sequence[Any], *operands: Any, step: Step) -> list[Any]:
    """Scans again to collect the state before each step, and then backpropagates in reverse."""
    state, sequences, fixed = step.split(operands)
    count, end = step.states, step.states + step.rows
    named = {f"fixed_{at}": each for at, each in enumerate(fixed)}

    def forward(op: Tracer, *inputs: Any, **named: Any) -> list[Any]:
        return [*step.replay(op, [*inputs, *named.values()])[:count], *inputs[:count]]

    floats = [at for at, each in enumerate(operands) if carries_gradient(each)]
    # The gradients of the state are passed on, those of the fixed operands summed, and those of the
    # rows stacked.
    passed, summed = [at for at in floats if at < count], [at for at in floats if at >= end]
    carried, stacked = passed + summed, [at for at in floats if count <= at < end]
    given = [at for at in range(count, len(grads)) if grads[at] is not None]

    def backward(op: Any, *inputs: Any, **named: Any) -> list[Any]:
        totals, rows = dict(zip(carried, inputs, strict=False)), inputs[len(carried) :]
        upstream = {at: totals[at] for at in passed} | dict(zip(given, rows[end:], strict=True))
        own = [*rows[:end], *named.values()]
        trace = step.trace([each.spec for each in own])
        found = pull_back(op, trace, own, list(map(upstream.get, range(len(grads)))))
        if any(found[at] is NotImplemented for at in floats):
            raise UnsupportedError("there is no gradient rule for an op in the step of a scan")
        shares = {at: op("zeros_as", own[at]) if found[at] is None else found[at] for at in floats}
        return [totals[at] + shares[at] if at >= end else shares[at] for at in carried + stacked]

    _, before = scan(op, forward, state, sequences, **named)
    first = [
        op("zeros_as", operands[at]) if at >= end or grads[at] is None else grads[at]
        for at in carried
    ]
    rows = [*before, *sequences, *(grads[at] for at in given)]
    last, by_row = scan(op, backward, first, rows, reverse=True, **named)
    gradients = dict(zip(carried + stacked, last + by_row, strict=True))
    return list(map(gradients.get, range(len(operands))))
