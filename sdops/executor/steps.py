"""Binding each operation or program, ahead of any run, to a function of the run's values.

Those are a list, with the run's seeds first and then a slot for each tensor.
"""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeAlias

from numpy import ndarray

from sdops.core.errors import GraphError, SuspectInput, raise_within
from sdops.core.spec import Spec
from sdops.executor.ir import Operation, Tensor, is_exact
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
    from sdops.executor.partition import Compiled

Values: TypeAlias = list[Any]
Slots: TypeAlias = Mapping[Tensor | None, int]
Run: TypeAlias = Callable[[Values], None]
SEEDS = 0


@dataclass(slots=True)
class Step:
    run: Callable[..., None]
    source: "Operation | Compiled"
    # The slots that nothing reads afterwards.
    frees: Sequence[int] = ()


def bind_operation(
    operation: Operation, slots: Slots, platform: Platform, typed: Call | None = None
) -> Run:
    """`typed` is its call on Specs, if those say more than its tensors do."""
    reads = [slots[each] for each in operation.call.values()]
    writes = [slots[each] for each in operation.outputs]
    is_bound = operation.is_settled and platform is CPU and not operation.op.binder.takes_graphs
    specs = operation.specs
    if is_bound and operation.seeded_as is None and writes:
        function = shortcuts.direct(operation.op, typed or operation.call, specs)
        if function is not None:
            return _direct(function, reads, writes[0], specs[0].dtype)

    def run(values: Values) -> None:
        call = _seeded(operation, [values[slot] for slot in reads], values[SEEDS])
        if is_bound:
            results = dispatch.run_inferred(operation.op, call, specs, CPU)
        else:
            results = _run_unbound(operation, call, platform, values[SEEDS])
        for slot, result in zip(writes, results, strict=False):
            values[slot] = result

    if is_bound or platform is not CPU or not (operation.is_pure and operation.op.is_shipped):
        return run
    kinds = operation.op.binder.kinds(operation.call)
    return _recalling(operation, slots, run) if set(kinds) == {"array"} else run


def _recalling(operation: Operation, slots: Slots, checked: Run) -> Run:
    """For shapes that only a run shows. Once the same have come twice, it binds itself to them."""
    tensors = operation.call.values()
    rules = zip(tensors, operation.op.binder.by_value(operation.call), strict=True)
    varying = [(slots[x], by_value) for x, by_value in rules if x is not None and x.value is None]
    # Replaced whole, since threads share it.
    last: tuple[Any, Run | None] = None, None

    def run(values: Values) -> None:
        nonlocal last
        forms = []
        for slot, by_value in varying:
            x = values[slot]
            if type(x) is not ndarray or (by_value and x.size > MAX_FOLDED_ELEMENTS):
                return checked(values)
            forms.append((x.shape, x.dtype, by_value and x.tobytes()))
        known, bound = last
        if forms == known and bound is not None:
            return bound(values)
        checked(values)
        last = forms, (_settled_on(operation, slots, values) or checked) if forms == known else None
        return None

    return run


def _settled_on(operation: Operation, slots: Slots, values: Values) -> Run | None:
    """None if the size of an output rests on the contents of an input."""

    def spec(tensor: Tensor | None, by_value: bool) -> Spec | None:
        x = values[slots[tensor]]
        return None if tensor is None else Spec(x.shape, x.dtype, x.copy() if by_value else None)

    call = operation.call
    call = call.with_values(list(map(spec, call.values(), operation.op.binder.by_value(call))))
    specs = dispatch.infer_outputs(operation.op, call)
    if not all(map(is_exact, specs)):
        return None
    return bind_operation(replace(operation, specs=specs, is_settled=True), slots, CPU, call)


def _direct(function: Any, reads: list[int], write: int, dtype: Any) -> Run:
    """Spelled out for one input and for two, which is most of a long graph."""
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


def _seeded(operation: Operation, inputs: list[Any], seeds: RunSeeds) -> Call:
    call = operation.call.with_values(inputs)
    if operation.seeded_as is None:
        return call
    seed = seeds.for_node(operation.name, operation.seeded_as)
    return call._replace(arguments={**call.arguments, "seed": seed})


def _run_unbound(
    operation: Operation, call: Call, platform: Platform, seeds: RunSeeds
) -> list[Any]:
    """With all the checks of a call by name."""
    for tensor, value in zip(operation.call.values(), call.values(), strict=True):
        if value is None and tensor is not None:
            raise GraphError(f"it reads {tensor.name!r}, which has no output")
    if operation.op.binder.takes_graphs:
        results = _run_graphs(operation, call, platform, seeds)
    else:
        results = run_placed(operation.op, call, platform)
    if len(operation.outputs) > max(len(results), 1):
        missing = operation.outputs[-1].name
        raise GraphError(f"it has {len(results)} outputs, so there is no {missing!r}")
    return results


class _RunningGraph(NestedGraph):
    """A nested graph for one execution of its node. Each call draws from streams of its own."""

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


def _run_graphs(operation: Operation, call: Call, platform: Platform, seeds: RunSeeds) -> list[Any]:
    """Straight to the body: the shape function would infer every branch, on every run."""
    positions = itertools.count()

    def running(graph: NestedGraph) -> _RunningGraph:
        return _RunningGraph(graph, platform, seeds.within(f"{operation.stream} {next(positions)}"))

    arguments = map_graphs(dict(sorted(call.arguments.items())), NestedGraph, running)
    assert operation.op.portable is not None
    return dispatch.unpack(call._replace(arguments=arguments).apply(operation.op.portable.function))


def bind_program(compiled: "Compiled", slots: Slots) -> Callable[..., None]:
    reads, writes = ([slots[each] for each in x] for x in (compiled.inputs, compiled.outputs))

    def run(values: Values, each: Any = None) -> None:
        inputs = [values[slot] for slot in reads]
        try:
            results = compiled.program(inputs, each)
        except SuspectInput:
            results = None
        for slot, result in zip(
            writes, _replayed(compiled, inputs) if results is None else results, strict=True
        ):
            values[slot] = result

    return run


def _replayed(compiled: "Compiled", inputs: list[Any]) -> list[Any]:
    """One op at a time, so that the one at fault raises its own error."""
    known: dict[Tensor, Any] = dict(zip(compiled.inputs, inputs, strict=True))
    for operation, _ in compiled.operations:
        for part in operation.parts or [operation]:
            try:
                results = dispatch.run(part.op, part.call.map(lambda x: known.get(x, x.value)), CPU)
            except Exception as error:
                raise_within(part.place, error)
            known.update(zip(part.outputs, results, strict=True))
    return [known[each] for each in compiled.outputs]
