"""Branches and loops, written as Python functions of Values, as nested graphs."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from sdops.core import dtypes, shapes
from sdops.core.errors import GraphError, InvalidTypeError
from sdops.core.spec import UNKNOWN, ListSpec, Spec
from sdops.graph.dataflow import Node, Ref
from sdops.importers.common.scopes import Scope, close
from sdops.importers.onnx.formulas import scalar
from sdops.importers.onnx.values import Emitter, Value

# From the iteration's number and the state, the next state and then the values to collect.
Step: TypeAlias = Callable[[Value, list[Value]], Sequence[Value]]


def _either(first: Spec, second: Spec) -> Spec:
    try:
        return shapes.either("values", first, second)
    except InvalidTypeError as error:
        raise GraphError(f"a value may be {first} or {second}, and must have one type") from error


def branch(
    condition: Value, then: Callable[[], list[Value]], otherwise: Callable[[], list[Value]]
) -> list[Value]:
    emit, condition = condition.emit, scalar(condition.settled())
    if condition.known is not None:
        with emit.inside():
            return then() if condition.known else otherwise()
    scopes, results = [Scope(), Scope()], []
    for scope, body in zip(scopes, (then, otherwise), strict=True):
        with emit.inside(scope):
            results.append(body())
            scope.results = list(map(emit.place, results[-1]))
    if len(results[0]) != len(results[1]):
        raise GraphError("its branches do not have as many outputs as each other")
    (first, second), captures = close(scopes)
    graphs = {"then_branch": first, "else_branch": second}
    node = Node("if_else", (emit.place(condition), *captures), arguments=graphs)
    return emit.add_node(node, [_either(a.spec, b.spec) for a, b in zip(*results, strict=True)])


def _parameters(emit: Emitter, scope: Scope, specs: Sequence[Spec]) -> list[Value]:
    names = [emit.names.new(f"{emit.stem}/state") for _ in specs]
    scope.parameters = [*scope.parameters, *names]
    return [Value(emit, spec, Ref(name)) for name, spec in zip(names, specs, strict=True)]


def loop(
    emit: Emitter, count: Value | None, initial: Sequence[Value], step: Step, *, stops: bool = False
) -> tuple[list[Value], list[Value]]:
    """The last state, and a list of each collected value.

    It takes at most `count` steps. If it `stops`, the state begins with whether to go on.
    """
    counter = Spec((), dtypes.INT64)
    state = [each.spec.without_value() for each in initial]
    # An outer loop translates this one again, and the rounds of the two must not multiply.
    key = emit.stem, *state
    state = emit.loop_states.get(key, state)
    # The body is translated for what holds in every iteration. Each round forgets something.
    while True:
        body = Scope()
        with emit.inside(body):
            iteration, *carried = _parameters(emit, body, [counter, *state])
            results = list(step(iteration, carried))
        if len(results) < len(state):
            raise GraphError(f"its body gives {len(results)} values for a state of {len(state)}")
        # What an unsupported node gives is no reason to forget a dtype.
        widened = [
            spec if each.spec.kind == "unknown" else _either(spec, each.spec)
            for spec, each in zip(state, results, strict=False)
        ]
        if widened == state:
            break
        state = emit.loop_states[key] = widened

    collected = results[len(state) :]
    lists = [
        UNKNOWN if each.spec.kind == "unknown" else ListSpec(each.spec.shape, each.dtype)
        for each in collected
    ]
    with emit.inside(body):
        written = [
            emit("write_list", entries, each, iteration)
            for entries, each in zip(_parameters(emit, body, lists), collected, strict=True)
        ]
        body.results = list(map(emit.place, [iteration + 1, *results[: len(state)], *written]))
    condition = Scope()
    with emit.inside(condition):
        iteration, *carried = _parameters(emit, condition, [counter, *state, *lists])
        goes_on = emit.constant(True) if count is None else iteration < count
        condition.results = [emit.place(goes_on & carried[0] if stops else goes_on)]

    empty = [emit("create_list", dtype=spec.dtype) for spec in lists]
    operands = map(emit.place, [emit.constant(0, dtypes.INT64), *initial, *empty])
    (test, repeated), captures = close([condition, body])
    graphs = {"condition": test, "body": repeated}
    node = Node("while_loop", (*operands, *captures), arguments=graphs)
    _, *last = emit.add_node(node, [counter, *state, *lists])
    return last[: len(state)], last[len(state) :]


def stacked(entries: Value) -> Value:
    """What a loop collected, along a new first axis. Of no entries, unknown sizes are 0."""
    emit, shape = entries.emit, entries.spec.shape
    nothing = [0, *(size or 0 for size in shape or ())]
    (result,) = branch(
        emit("size_list", entries) > 0,
        lambda: [emit("stack_list", entries)],
        lambda: [emit("fill", nothing, emit.constant(0, entries.spec.dtype))],
    )
    return result.with_shape(shapes.join((None,), shape))
