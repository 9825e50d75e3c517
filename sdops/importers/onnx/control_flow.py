"""Building `if_else` and `while_loop` nodes from Python functions, for the ONNX op mappings.

Each function is traced: it is called with Values, which are symbolic tensors, and the ops that it
adds become a nested graph.
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from sdops.core import dtypes, shapes
from sdops.core.errors import GraphError, InvalidTypeError
from sdops.core.spec import UNKNOWN, ListSpec, Spec
from sdops.graph.dataflow import Node, Ref
from sdops.importers.common.scopes import Scope, close
from sdops.importers.onnx.formulas import scalar
from sdops.importers.onnx.values import Emitter, Value

# A loop body. It takes the iteration number and the loop state, and returns the next state followed
# by the values to collect (ONNX's scan outputs).
Step: TypeAlias = Callable[[Value, list[Value]], Sequence[Value]]


def _common_spec(first: Spec, second: Spec) -> Spec:
    """Returns the most specific Spec that covers both specs. Their types must be the same."""
    try:
        return shapes.covering_spec("values", first, second)
    except InvalidTypeError as error:
        raise GraphError(f"a value may be {first} or {second}, and must have one type") from error


def branch(
    condition: Value, then: Callable[[], list[Value]], otherwise: Callable[[], list[Value]]
) -> list[Value]:
    """Returns the results of `then` if `condition` is true, and otherwise those of `otherwise`.

    If the condition is known at import, only the chosen function is traced. If not, both become the
    graphs of an `if_else` node.
    """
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
    return emit.add_node(
        node, [_common_spec(a.spec, b.spec) for a, b in zip(*results, strict=True)]
    )


def _add_parameters(emit: Emitter, scope: Scope, specs: Sequence[Spec]) -> list[Value]:
    """Adds a parameter to `scope` for each of `specs`, and returns the parameters as Values."""
    names = [emit.names.new(f"{emit.stem}/state") for _ in specs]
    scope.parameters = [*scope.parameters, *names]
    return [Value(emit, spec, Ref(name)) for name, spec in zip(names, specs, strict=True)]


def loop(
    emit: Emitter, count: Value | None, initial: Sequence[Value], step: Step, *, stops: bool = False
) -> tuple[list[Value], list[Value]]:
    """Adds a `while_loop` that repeats `step`, with `initial` as the first state.

    Returns the final state and, for each value that `step` collects, a list with an entry for each
    iteration. The loop runs at most `count` times, unless `count` is None. With `stops`, the first
    value of the state is a bool, and the loop ends when that is false.
    """
    counter = Spec((), dtypes.INT64)
    state = [each.spec.without_value() for each in initial]
    # An outer loop may trace this loop several times. Starting from the specs found last time keeps
    # the number of traces from multiplying with each level of nesting.
    key = emit.stem, *state
    state = emit.loop_states.get(key, state)
    # Trace the body until the state's specs hold for every iteration. Each pass that changes the
    # specs makes them less specific, so this ends.
    while True:
        body = Scope()
        with emit.inside(body):
            iteration, *carried = _add_parameters(emit, body, [counter, *state])
            results = list(step(iteration, carried))
        if len(results) < len(state):
            raise GraphError(f"its body gives {len(results)} values for a state of {len(state)}")
        # An unsupported node's output has an unknown spec, which must not erase a known dtype.
        widened = [
            spec if each.spec.kind == "unknown" else _common_spec(spec, each.spec)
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
            for entries, each in zip(_add_parameters(emit, body, lists), collected, strict=True)
        ]
        body.results = list(map(emit.place, [iteration + 1, *results[: len(state)], *written]))
    condition = Scope()
    with emit.inside(condition):
        iteration, *carried = _add_parameters(emit, condition, [counter, *state, *lists])
        keep_going = emit.constant(True) if count is None else iteration < count
        condition.results = [emit.place(keep_going & carried[0] if stops else keep_going)]

    empty = [emit("create_list", dtype=spec.dtype) for spec in lists]
    operands = map(emit.place, [emit.constant(0, dtypes.INT64), *initial, *empty])
    (test, repeated), captures = close([condition, body])
    graphs = {"condition": test, "body": repeated}
    node = Node("while_loop", (*operands, *captures), arguments=graphs)
    _, *last = emit.add_node(node, [counter, *state, *lists])
    return last[: len(state)], last[len(state) :]


def stacked(entries: Value) -> Value:
    """Stacks a list that a loop collected along a new first axis.

    An empty list gives an empty tensor, with 0 for each size that is unknown at import.
    """
    emit, shape = entries.emit, entries.spec.shape
    empty_shape = [0, *(size or 0 for size in shape or ())]
    (result,) = branch(
        emit("size_list", entries) > 0,
        lambda: [emit("stack_list", entries)],
        lambda: [emit("fill", empty_shape, emit.constant(0, entries.spec.dtype))],
    )
    return result.with_shape(shapes.join((None,), shape))
