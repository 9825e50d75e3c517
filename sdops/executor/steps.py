"""The steps of a plan: functions, prepared ahead of any run, that run an operation or program.

Each function reads and writes the run's `values`, a list with the run's seeds first and then a slot
for each tensor.
"""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeAlias

from numpy import ndarray

from sdops.core.errors import BadValueFound, GraphError, raise_within
from sdops.core.spec import Spec, has_static_shape
from sdops.executor.ir import Operation, Tensor
from sdops.executor.placement import run_placed
from sdops.executor.streams import RunSeeds
from sdops.graph.dataflow import map_graphs
from sdops.graph.inference import NestedGraph
from sdops.registry import dispatch, shortcuts
from sdops.registry.binding import Call
from sdops.registry.folding import MAX_FOLDED_ELEMENTS
from sdops.registry.platforms import CPU, Platform
from sdops.registry.shortcuts import as_result

if TYPE_CHECKING:
    from sdops.executor.partition import CompiledProgram

Values: TypeAlias = list[Any]
Slots: TypeAlias = Mapping[Tensor | None, int]
Run: TypeAlias = Callable[[Values], None]
SEEDS_SLOT = 0


@dataclass(slots=True)
class Step:
    """One step of a plan: the function to call, and the operation or program that it runs."""

    run: Callable[..., None]
    source: "Operation | CompiledProgram"
    # The slots that nothing reads afterwards.
    frees: Sequence[int] = ()


def bind_operation(
    operation: Operation, slots: Slots, platform: Platform, typed: Call | None = None
) -> Run:
    """Returns the function that runs an operation, skipping the checks that planning has done.

    `typed` is the operation's call on Specs, if those are more precise than its tensors' Specs.
    """
    reads = [slots[each] for each in operation.call.values()]
    writes = [slots[each] for each in operation.outputs]
    skips_inference = (
        operation.is_fully_inferred and platform is CPU and not operation.op.binder.takes_graphs
    )
    specs = operation.specs
    if skips_inference and operation.seed_node is None and writes:
        function = shortcuts.bind_portable_body(operation.op, typed or operation.call, specs)
        if function is not None:
            return _bind_direct_call(function, reads, writes[0], specs[0].dtype)

    def run(values: Values) -> None:
        call = _call_with_seed(operation, [values[slot] for slot in reads], values[SEEDS_SLOT])
        if skips_inference:
            results = dispatch.run_inferred(operation.op, call, specs, CPU)
        else:
            results = _run_checked(operation, call, platform, values[SEEDS_SLOT])
        for slot, result in zip(writes, results, strict=False):
            values[slot] = result

    if (
        skips_inference
        or platform is not CPU
        or not (operation.is_pure and operation.op.is_shipped)
    ):
        return run
    kinds = operation.op.binder.kinds(operation.call)
    return _with_shape_cache(operation, slots, run) if set(kinds) == {"array"} else run


def _with_shape_cache(operation: Operation, slots: Slots, checked: Run) -> Run:
    """Returns a function that runs an operation whose shapes are known only at run time.

    It calls `checked`, which infers shapes on every call. Once the same input shapes come twice in
    a row, it switches to a function specialised for them, until they change.
    """
    tensors = operation.call.values()
    rules = zip(tensors, operation.op.binder.by_value(operation.call), strict=True)
    varying = [(slots[x], by_value) for x, by_value in rules if x is not None and x.value is None]
    # The last inputs' shapes and their specialised function. Threads share it, so it is one tuple.
    last: tuple[Any, Run | None] = None, None

    def run(values: Values) -> None:
        nonlocal last
        signature = []
        for slot, by_value in varying:
            x = values[slot]
            if type(x) is not ndarray or (by_value and x.size > MAX_FOLDED_ELEMENTS):
                return checked(values)
            signature.append((x.shape, x.dtype, by_value and x.tobytes()))
        known, bound = last
        if signature == known and bound is not None:
            return bound(values)
        checked(values)
        last = (
            signature,
            (_bind_to_current_shapes(operation, slots, values) or checked)
            if signature == known
            else None,
        )
        return None

    return run


def _bind_to_current_shapes(operation: Operation, slots: Slots, values: Values) -> Run | None:
    """Returns a function specialised for the inputs that are now in `values`.

    Returns None if the size of an output depends on the data in an input.
    """

    def spec(tensor: Tensor | None, by_value: bool) -> Spec | None:
        x = values[slots[tensor]]
        return None if tensor is None else Spec(x.shape, x.dtype, x.copy() if by_value else None)

    call = operation.call
    call = call.with_values(list(map(spec, call.values(), operation.op.binder.by_value(call))))
    specs = dispatch.infer_outputs(operation.op, call)
    if not all(map(has_static_shape, specs)):
        return None
    return bind_operation(replace(operation, specs=specs, is_fully_inferred=True), slots, CPU, call)


def _bind_direct_call(function: Any, reads: list[int], write: int, dtype: Any) -> Run:
    """Returns a step function that calls `function` without dispatch, and stores its one result.

    One and two inputs have their own faster versions, since they make up most of a long graph.
    """
    first, second = reads[0], reads[-1]

    def unary(values: Values) -> None:
        y = function(values[first])
        values[write] = y if type(y) is ndarray and y.dtype is dtype else as_result(y, dtype)

    def binary(values: Values) -> None:
        y = function(values[first], values[second])
        values[write] = y if type(y) is ndarray and y.dtype is dtype else as_result(y, dtype)

    def general(values: Values) -> None:
        values[write] = as_result(function(*[values[slot] for slot in reads]), dtype)

    return {1: unary, 2: binary}.get(len(reads), general)


def _call_with_seed(operation: Operation, inputs: list[Any], seeds: RunSeeds) -> Call:
    """Returns the operation's call on these inputs, with this run's seed if it takes one."""
    call = operation.call.with_values(inputs)
    if operation.seed_node is None:
        return call
    seed = seeds.for_node(operation.name, operation.seed_node)
    return call._replace(arguments={**call.arguments, "seed": seed})


def _run_checked(
    operation: Operation, call: Call, platform: Platform, seeds: RunSeeds
) -> list[Any]:
    """Runs an operation that was not fully prepared in planning, with all the run-time checks."""
    for tensor, value in zip(operation.call.values(), call.values(), strict=True):
        if value is None and tensor is not None:
            raise GraphError(f"it reads {tensor.name!r}, which has no output")
    if operation.op.binder.takes_graphs:
        results = _run_with_nested_graphs(operation, call, platform, seeds)
    else:
        results = run_placed(operation.op, call, platform)
    if len(operation.outputs) > max(len(results), 1):
        missing = operation.outputs[-1].name
        raise GraphError(f"it has {len(results)} outputs, so there is no {missing!r}")
    return results


class _RunningGraph(NestedGraph):
    """A nested graph during one execution of its node. Each call gets its own random streams."""

    def __init__(self, graph: Any, platform: Platform, seeds: RunSeeds) -> None:
        super().__init__(graph.dataflow)
        self._graph, self._platform, self._seeds = graph, platform, seeds
        self._calls = 0

    def __call__(self, operands: Sequence[Any]) -> list[Any]:
        self._calls += 1
        results: list[Any] = self._graph.run(
            operands, self._platform, self._seeds.within(f"call {self._calls}")
        )
        return results


def _run_with_nested_graphs(
    operation: Operation, call: Call, platform: Platform, seeds: RunSeeds
) -> list[Any]:
    """Runs an op that takes nested graphs, by calling its portable body directly.

    Going through dispatch would call the shape function, which infers every branch on every run.
    """
    positions = itertools.count()

    def running(graph: NestedGraph) -> _RunningGraph:
        return _RunningGraph(graph, platform, seeds.within(f"{operation.stream} {next(positions)}"))

    arguments = map_graphs(dict(sorted(call.arguments.items())), NestedGraph, running)
    assert operation.op.portable is not None
    return dispatch.unpack(call._replace(arguments=arguments).apply(operation.op.portable.function))


def bind_program(compiled: "CompiledProgram", slots: Slots) -> Callable[..., None]:
    """Returns the function that runs a compiled program.

    If the program raises BadValueFound, the function runs its ops again one by one, so that the op
    at fault raises its own error. The function's optional `each` is the profiler's hook; see
    `Program.__call__`.
    """
    reads, writes = ([slots[each] for each in x] for x in (compiled.inputs, compiled.outputs))

    def run(values: Values, each: Any = None) -> None:
        inputs = [values[slot] for slot in reads]
        try:
            results = compiled.program(inputs, each)
        except BadValueFound:
            results = None
        for slot, result in zip(
            writes, _replay_op_by_op(compiled, inputs) if results is None else results, strict=True
        ):
            values[slot] = result

    return run


def _replay_op_by_op(compiled: "CompiledProgram", inputs: list[Any]) -> list[Any]:
    """Runs a program's ops one at a time, so that the op at fault raises its own error."""
    known: dict[Tensor, Any] = dict(zip(compiled.inputs, inputs, strict=True))
    for operation, _ in compiled.operations:
        for part in operation.parts or [operation]:
            try:
                results = dispatch.run(part.op, part.call.map(lambda x: known.get(x, x.value)), CPU)
            except Exception as error:
                raise_within(part.description, error)
            known.update(zip(part.outputs, results, strict=True))
    return [known[each] for each in compiled.outputs]
