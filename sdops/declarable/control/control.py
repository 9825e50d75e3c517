"""Ops for branches, loops and assertions.

sdops/graph/pruning.py depends on how the branch and loop ops pass operands to their graphs.
"""

import itertools
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from typing import Annotated, Any, TypeAlias

import numpy as np

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.errors import InvalidTypeError, InvalidValueError, raise_within
from sdops.core.gpu import to_host
from sdops.core.limits import LIMITS, describe_limit
from sdops.core.spec import UNKNOWN, Spec, compatible, format_shape
from sdops.core.subgraph import Subgraph
from sdops.declarable._gradients import passed_on
from sdops.declarable._operands import require_single
from sdops.registry.annotations import Input, IntValue
from sdops.registry.catalog import declare, traits
from sdops.registry.traits import Trait

_Operands: TypeAlias = Annotated[Spec, Input(group=None, kind="any", optional=True)]
_Predicate: TypeAlias = Annotated[Spec, Input(dtypes.BOOL, group=None, by_value=True)]
_MessageData: TypeAlias = Annotated[Spec, Input(group=None, optional=True)]
# Inferring a loop's shapes takes several rounds, and the rounds multiply with each nested loop. So
# if a body has this many levels of graphs inside it, the loop-carried shapes are left unknown.
_SHAPE_INFERENCE_NESTING_LIMIT = 4
# Nested loops share the outermost loop's iteration counter. With a counter each, the limit on
# iterations would multiply with every level of nesting.
_iterations: ContextVar[Iterator[int] | None] = ContextVar("iterations", default=None)


def _require_selector(name: str, spec: Spec, allowed: tuple[str, ...]) -> None:
    """Raises unless a predicate or branch index is a single value of an `allowed` dtype.

    A Spec of unknown kind passes.
    """
    if spec.kind != "unknown":
        if spec.kind != "array":
            raise InvalidTypeError(f"{name} must be an array, got {spec}")
        dtypes.require(name, spec.dtype, allowed)
        require_single(name, spec)


def _read_selector(name: str, value: Any, allowed: tuple[str, ...]) -> int:
    """Checks a predicate or branch index, and returns it as a Python int.

    The check is needed here because the executor skips the shape function of an op with nested
    graphs.
    """
    _require_selector(name, Spec.of(value), allowed)
    return int(value.item())


def _run_subgraph(place: str, graph: Subgraph, operands: Sequence[Any]) -> list[Any]:
    """Runs a nested graph. An error is raised again with `place` added to its message."""
    try:
        return graph(operands)
    except Exception as error:
        raise_within(place, error)


def _infer_branches(branches: Sequence[Subgraph], operands: Sequence[Spec]) -> list[Spec]:
    """Infers the outputs of every branch, and returns Specs that are true of all of them."""
    first, *others = [branch.infer(operands) for branch in branches]
    for other in others:
        if len(other) != len(first):
            raise InvalidValueError(
                f"the branches must have as many outputs, got {len(first)} and {len(other)}"
            )
        first = [
            shapes.covering_spec(f"output {at} of the branches", *pair)
            for at, pair in enumerate(zip(first, other, strict=True))
        ]
    return [each.without_value() for each in first]


@traits(Trait.BRANCH, Trait.STORAGE_DTYPES)
@declare(outputs=("outputs",))
def if_else(
    predicate: _Predicate, *operands: _Operands, then_branch: Subgraph, else_branch: Subgraph
) -> list[Spec]:
    """The outputs of `then_branch` if the scalar `predicate` holds, else those of `else_branch`.

    Both graphs take all the operands, and only one runs. Their outputs must agree in dtype.
    """
    require_single("predicate", predicate)
    return _infer_branches([then_branch, else_branch], operands)


@if_else.body
def _if_else(
    predicate: Array, *operands: Any, then_branch: Subgraph, else_branch: Subgraph
) -> list[Any]:
    if _read_selector("predicate", predicate, dtypes.BOOL):
        return _run_subgraph("then_branch", then_branch, operands)
    return _run_subgraph("else_branch", else_branch, operands)


@traits(Trait.BRANCH, Trait.STORAGE_DTYPES)
@declare(outputs=("outputs",))
def case(index: IntValue, *operands: _Operands, branches: tuple[Subgraph, ...]) -> list[Spec]:
    """The outputs of the graph `branches[index]`, or of the last if `index` is out of range.

    Each graph takes all the operands, and only one runs. Their outputs must agree in dtype.
    """
    require_single("index", index)
    return _infer_branches(branches, operands)


@case.body
def _case(index: Array, *operands: Any, branches: tuple[Subgraph, ...]) -> list[Any]:
    chosen = _read_selector("index", index, dtypes.INTEGERS)
    if not 0 <= chosen < len(branches):
        chosen = len(branches) - 1
    return _run_subgraph(f"branch {chosen}", branches[chosen], operands)


def _carried_count(body: Subgraph, operands: Sequence[Any]) -> int:
    """Returns the number of loop-carried operands, which is the number of outputs of `body`."""
    if body.output_count > len(operands):
        raise InvalidValueError(
            f"body has {body.output_count} outputs for {len(operands)} operands"
        )
    return body.output_count


def _condition_output(results: list[Any]) -> Any:
    """Returns the output of a loop's condition graph, which must have exactly one."""
    if len(results) != 1:
        raise InvalidValueError(f"condition must have one output, got {len(results)}")
    return results[0]


@traits(Trait.CONTROL_FLOW, Trait.STORAGE_DTYPES)
@declare(outputs=("outputs",))
def while_loop(*operands: _Operands, condition: Subgraph, body: Subgraph) -> list[Spec]:
    """Runs the graph `body` for as long as the graph `condition` gives true.

    Both graphs take all the operands. The n outputs of `body` replace the first n operands for the
    next iteration, and their last values are the loop's outputs. Their shapes may change, but not
    their dtypes. The other operands stay as they are.
    """
    count = _carried_count(body, operands)
    state = [*(each.without_value() for each in operands[:count]), *operands[count:]]
    is_deep = body.nesting >= _SHAPE_INFERENCE_NESTING_LIMIT
    if is_deep:
        state[:count] = (
            type(each)(None, each.dtype) if each is not UNKNOWN else each for each in state[:count]
        )
    # Iterate to a fixed point. A round can only make the Specs less specific, so the loop ends.
    while True:
        carried = [
            shapes.covering_spec(f"operand {at} and what body makes of it", state[at], each)
            for at, each in enumerate(body.infer(state))
        ]
        if is_deep or carried == state[:count]:
            break
        state = [*carried, *operands[count:]]
    _require_selector(
        "the output of condition", _condition_output(condition.infer(state)), dtypes.BOOL
    )
    return carried


@traits(Trait.CONTROL_FLOW)
@declare(outputs=("outputs",))
def replay_loop(*operands: _Operands, condition: Subgraph, body: Subgraph) -> list[Spec]:
    """A `while_loop` that repeats the random draws of another loop, in any order.

    The first operand is an integer i, and `body` draws what iteration i, counted from 0, of a
    `while_loop` in the same stream draws. The gradient of a loop with random ops uses it.
    """
    _require_selector("the first operand", _first_operand(operands), dtypes.INTEGERS)
    specs: list[Spec] = while_loop.shape_function(*operands, condition=condition, body=body)
    return specs


def _first_operand(operands: Sequence[Any]) -> Any:
    if not operands:
        raise InvalidValueError("the first operand must number the iteration, got no operands")
    return operands[0]


@while_loop.body
def _while_loop(*operands: Any, condition: Subgraph, body: Subgraph) -> list[Any]:
    return _run_loop(operands, condition, body, replays=False)


@replay_loop.body
def _replay_loop(*operands: Any, condition: Subgraph, body: Subgraph) -> list[Any]:
    return _run_loop(operands, condition, body, replays=True)


def _run_loop(
    operands: Sequence[Any], condition: Subgraph, body: Subgraph, *, replays: bool
) -> list[Any]:
    """Runs a `while_loop` or, with `replays`, a `replay_loop`."""
    count, state = _carried_count(body, operands), list(operands)
    total = _iterations.get() or itertools.count(1)
    token = _iterations.set(total)
    try:
        for iteration in itertools.count():
            keep_going = _condition_output(_run_subgraph("condition", condition, state))
            if not _read_selector("the output of condition", keep_going, dtypes.BOOL):
                break
            if next(total) > LIMITS.loop_iterations:
                raise InvalidValueError(
                    f"the loop has not ended; {describe_limit('loop_iterations')}"
                )
            if replays:
                first = _first_operand(state)
                body.seek(_read_selector("the first operand", first, dtypes.INTEGERS))
            state[:count] = _run_subgraph(f"iteration {iteration}", body, state)
    finally:
        _iterations.reset(token)
    return state[:count]


@traits(Trait.STORAGE_DTYPES)
@declare("Assert", outputs=(), stateful=True)
def assertion(
    condition: _Predicate, *data: _MessageData, message: str = "", summarize: int = 3
) -> None:
    """Raises an error unless every element of `condition` is true.

    The error shows `message`, with the next array of `data` in place of each "{}", and then the
    rest of `data`. Only the first `summarize` elements of an array are shown, or all if `summarize`
    is negative.
    """


@assertion.body
def _assertion(condition: Array, *data: Array, message: str, summarize: int) -> None:
    if condition.all():
        return
    first, *pieces = message.split("{}", len(data))
    shown = [_format_first_elements(each, summarize) for each in data]
    text = first + "".join(map("".join, zip(shown, pieces, strict=False)))
    text = " ".join([text, *shown[len(pieces) :]]).strip()
    raise InvalidValueError(f"assertion failed: {text}" if text else "assertion failed")


def _format_first_elements(array: Array, count: int) -> str:
    """Formats the first `count` elements of an array, or all of them if `count` is negative."""
    first = np.asarray(to_host(array)).ravel()[: None if count < 0 else count]
    return f"[{' '.join([*map(str, first), *['...'] * (first.size < array.size)])}]"


@traits(Trait.MOVES, Trait.NO_OP_IF_SAME_SPEC)
@declare
def ensure_shape(x: Spec, *, shape: tuple[int, ...]) -> Spec:
    """`x` itself, which must have this shape. A size of -1 matches any size."""
    wanted = tuple(None if size == -1 else size for size in shape)
    if not compatible(x.shape, wanted):
        raise InvalidValueError(
            f"x must have shape {format_shape(wanted)}, got {format_shape(x.shape)}"
        )
    return Spec(shapes.merge("shapes", x.shape, wanted), x.dtype, x.value)


@ensure_shape.body
def _ensure_shape(x: Array, **_: Any) -> Array:
    return x


ensure_shape.gradient(passed_on)
