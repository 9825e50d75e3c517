"""The steps of a plan: functions, prepared ahead of any run, that run an operation or program.

Each function reads and writes the run's `values`. That list has the run's seeds, the values of the
plan's symbols, a slot for each tensor, and a slot for whatever else depends on the sizes.
"""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy import ndarray

from sdops.compiler.inference import has_symbols, resolved_spec
from sdops.compiler.ir import Operation, Tensor
from sdops.compiler.partition import CompiledProgram
from sdops.compiler.region import fixed_operands
from sdops.compiler.size_code import SizeTable, evaluate
from sdops.core.errors import BadValueFound, GraphError, raise_within
from sdops.core.spec import Spec
from sdops.executor.placement import bind_placed, run_placed
from sdops.executor.streams import RunSeeds
from sdops.graph.dataflow import map_graphs
from sdops.graph.inference import NestedGraph
from sdops.registry import dispatch
from sdops.registry.binding import Call
from sdops.registry.direct_calls import as_result, bind_portable_body
from sdops.registry.platforms import CPU, Platform
from sdops.registry.traits import Trait

Values: TypeAlias = list[Any]
Run: TypeAlias = Callable[[Values], None]
SEEDS_SLOT, SYMBOLS_SLOT, _ABSENT_SLOT = range(3)


@dataclass(slots=True)
class Step:
    """One step of a plan: the function to call, and the operation or program that it runs."""

    run: Callable[..., None]
    source: Operation | CompiledProgram
    # The slots that nothing reads afterwards.
    frees: Sequence[int] = ()


class Frame:
    """Lays out a run's `values`, and makes the step functions that use them."""

    def __init__(
        self, tensors: Iterable[Tensor], sizes: SizeTable, platform: Platform, wrap_graph: Any
    ) -> None:
        self._sizes, self._platform, self._wrap_graph = sizes, platform, wrap_graph
        self.values: Values = [None] * (_ABSENT_SLOT + 1)
        # The slots that are filled for each new shape, by a function of the table of sizes.
        self.prepared: list[tuple[int, Callable[[list[int]], Any]]] = []
        # The slot of each Tensor, of each bound Program, and of None for an input that is left out.
        self.slots: dict[Any, int] = {None: _ABSENT_SLOT}
        for tensor in tensors:
            if tensor.holds_sizes:
                self.slots[tensor] = self._prepare(self._array_of_sizes(tensor.spec))
            else:
                self.slots[tensor] = len(self.values)
                self.values.append(tensor.value)

    def _prepare(self, function: Callable[[list[int]], Any]) -> int:
        """Returns a new slot for the function's result."""
        self.prepared.append((len(self.values), function))
        self.values.append(None)
        return len(self.values) - 1

    def _array_of_sizes(self, spec: Any) -> Callable[[list[int]], Any]:
        positions = self._sizes.positions(spec.value.ravel().tolist())

        def make(sizes: list[int]) -> Any:
            array = np.array([sizes[at] for at in positions], spec.dtype).reshape(spec.shape)
            # A GPU run keeps a copy of each read-only array, and waits for its upload.
            array.flags.writeable = self._platform is not CPU
            return array

        return make

    def _specs(self, specs: Sequence[Any]) -> Callable[[list[int]], list[Spec]]:
        """Returns a function that gives these Specs with numbers for their sizes."""
        shapes = [(self._sizes.positions(each.shape), each.dtype) for each in specs]
        return lambda sizes: [Spec([sizes[at] for at in shape], dtype) for shape, dtype in shapes]

    def bind(self, source: Operation | CompiledProgram) -> Callable[..., None]:
        """Returns the function that runs a step."""
        if isinstance(source, CompiledProgram):
            return self._bind_program(source)
        reads = [self.slots[each] for each in source.call.values()]
        writes = [self.slots[each] for each in source.outputs]
        specs = source.specs
        # A symbolic value in a Spec would have to be evaluated for a body that returns it.
        skips_inference = (
            source.is_fully_inferred
            and not source.op.binder.takes_graphs
            and not any(x.holds_sizes for x in specs)
        )
        if skips_inference:
            return self._bind_inferred(source, reads, writes)
        operation, platform = self._with_runnable_graphs(source), self._platform

        def run(values: Values) -> None:
            call = _call_with_seed(operation, [values[slot] for slot in reads], values[SEEDS_SLOT])
            results = _run_checked(operation, call, platform, values[SEEDS_SLOT])
            for slot, result in zip(writes, results, strict=False):
                values[slot] = result

        return run

    def _bind_inferred(self, operation: Operation, reads: list[int], writes: list[int]) -> Run:
        """Returns the function for an operation, without the checks that planning has done."""
        op, specs = operation.op, list(map(resolved_spec, operation.specs))
        is_symbolic = any(map(has_symbols, specs))
        wants_specs = any(x and "result" in x.wants for x in (op.portable, op.value_check))
        is_plain = self._platform is CPU and operation.seed_node is None
        if is_plain and writes and not (is_symbolic and wants_specs):
            function = bind_portable_body(op, operation.call, specs)
            if function is not None:
                return _bind_direct_call(function, reads, writes[0], specs[0].dtype)
        own = self._prepare(self._specs(specs)) if is_symbolic else None
        run_op = bind_placed(op, operation.call, self._platform)

        def run(values: Values) -> None:
            call = _call_with_seed(operation, [values[slot] for slot in reads], values[SEEDS_SLOT])
            results = run_op(call, values[own] if own else specs)
            for slot, result in zip(writes, results, strict=False):
                values[slot] = result

        return run

    def _with_runnable_graphs(self, operation: Operation) -> Operation:
        op, call = operation.op, operation.call
        if not op.binder.takes_graphs:
            return operation
        fixed = fixed_operands(op, call) if Trait.CONTROL_FLOW in op.traits else ()
        arguments = map_graphs(
            call.arguments, NestedGraph, lambda graph: self._wrap_graph(graph.dataflow, fixed)
        )
        return replace(operation, call=call._replace(arguments=arguments))

    def _bind_program(self, compiled: CompiledProgram) -> Callable[..., None]:
        """Returns the function that runs a compiled program.

        If the program raises BadValueFound, the function runs its ops again one by one, so that the
        op at fault raises its own error. Its optional `each` is the hook of `BoundProgram`.
        """
        reads, writes = (
            [self.slots[each] for each in x] for x in (compiled.inputs, compiled.outputs)
        )
        own = self.slots[compiled.program] = self._prepare(compiled.program.bind)

        def run(values: Values, each: Any = None) -> None:
            try:
                results = values[own].run(list(map(values.__getitem__, reads)), each)
            except BadValueFound:
                results = None
            if results is None:
                results = _replay_op_by_op(self, compiled, values)
            for slot, result in zip(writes, results):  # noqa: B905 (the check takes time)
                values[slot] = result

        return run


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

    def seek(self, call: int) -> None:
        self._calls = call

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


@np.errstate(all="ignore")
def _replay_op_by_op(frame: Frame, compiled: CompiledProgram, values: Values) -> list[Any]:
    """Runs a program's ops one at a time, so that the op at fault raises its own error."""
    known = {x: values[frame.slots[x]] for x in compiled.sources if not x.is_known}

    def value_of(tensor: Tensor) -> Any:
        tensor = tensor.current()
        if tensor.holds_sizes:
            sizes: Any = tensor.spec.value
            entries = evaluate(sizes.ravel().tolist(), values[SYMBOLS_SLOT])
            return np.array(entries, tensor.dtype).reshape(sizes.shape)
        return tensor.value if tensor.is_known else known.get(tensor)

    for operation, _ in compiled.operations:
        for part in map(frame._with_runnable_graphs, operation.parts or [operation]):
            try:
                call = part.call.map(value_of)
                results = _run_checked(part, call, frame._platform, values[SEEDS_SLOT])
            except Exception as error:
                raise_within(part.description, error)
            known.update(zip(part.outputs, results, strict=True))
    return [known[each] for each in compiled.outputs]
