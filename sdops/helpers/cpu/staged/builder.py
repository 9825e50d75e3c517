"""Building a program: the CPU's side of the compiler's Backend interface."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from sdops.compiler import backend
from sdops.compiler.ir import Operation, Tensor
from sdops.compiler.size_code import SizeTable
from sdops.compiler.views import Buffer, View
from sdops.helpers.cpu import workload
from sdops.helpers.cpu.simd.vector import I64
from sdops.helpers.cpu.staged import loops, pointwise
from sdops.helpers.cpu.staged.formulas import HEAD, Formula
from sdops.helpers.cpu.staged.lowering import LOWERINGS
from sdops.helpers.cpu.staged.program import Program
from sdops.helpers.cpu.staged.stages import Stage
from sdops.helpers.cpu.staged.tracer import Trace, trace
from sdops.registry.dispatch import pack, unpack
from sdops.registry.traits import Trait

# A loop that only a run can count is taken to have this many iterations, in choosing its threads.
_LIKELY_ITERATIONS = 4


def trace_of(operation: Operation) -> Trace | None:
    """Returns an elementwise operation's traced formula, or None if a kernel cannot compute it."""
    if Trait.ELEMENTWISE not in operation.op.traits or not operation.can_rewrite:
        return None
    inputs, (y,) = operation.inputs, operation.outputs
    # `equals` can give a single False for shapes that do not broadcast.
    if any(x is None or len(x.shape) > len(y.shape) for x in inputs):
        return None
    return trace(operation.op, [x.dtype for x in inputs], y.dtype, operation.arguments)


class ProgramBuilder(backend.ProgramBuilder):
    """A list of stages, which the lowerings append to."""

    def __init__(self) -> None:
        self._stages: list[Stage] = []
        self._loops: list[tuple[range, int]] = []

    @property
    def stage_count(self) -> int:
        return len(self._stages)

    def truncate(self, count: int) -> None:
        del self._stages[count:]
        self._loops = [each for each in self._loops if each[0].start < count]

    def lower(
        self, parts: Sequence[Operation], view_of: Callable[[Tensor], View]
    ) -> list[View] | None:
        """Adds the stages for a fused group.

        The head is the group's first operation if that is not elementwise, such as a matmul. The
        elementwise operations become one formula, which the head's kernel applies to its results.
        """
        traces = list(map(trace_of, parts))
        head = None if traces[0] else parts[0]
        if head and not (
            head.op.name in LOWERINGS and workload.has_modest_geometry(head.arguments)
        ):
            return None
        formula = Formula()
        terms: dict[Tensor, int] = {}
        for part, traced in zip(parts, traces, strict=True):
            inputs = (terms[x] if x in terms else view_of(x) for x in part.inputs)
            term = formula.apply_trace(traced, *inputs) if traced else formula.apply(HEAD)
            terms[part.outputs[0]] = term
        if head is None:
            (result,) = parts[-1].outputs
            return [pointwise.evaluate(self._stages, formula, result.shape, result.dtype)]
        lowering = LOWERINGS[head.op.name]
        offered: dict[str, Any] = {"result": pack(head.specs)}
        if lowering.takes_epilogue:
            offered["epilogue"] = formula
        call = head.call.map(view_of)
        views = call._replace(inputs=[self._stages, *call.inputs]).apply(
            lowering.function, **offered
        )
        return None if views is None else unpack(views)

    def copy(self, source: View, target: View | None = None) -> View:
        return pointwise.copy(self._stages, source, target)

    @contextmanager
    def repeat(self, count: int | None, proceed: View | None) -> Iterator[View]:
        stages, counter = self._stages, View.new((), I64)
        stages.append(Stage(loops.start, 1, (counter,)))
        test = len(stages)
        stages.append(Stage(loops.has_ended, 1, (counter, proceed or count)))
        yield counter
        stages.append(Stage(loops.advance, 1, (counter,), jump=test - len(stages)))
        stages[test] = stages[test]._replace(jump=len(stages) - test)
        self._loops.append(
            (range(test, len(stages)), _LIKELY_ITERATIONS if proceed else count or 0)
        )

    def row(self, array: View, counter: View) -> View:
        first = array.at(0, 0)
        buffer = Buffer(first.size * first.dtype.itemsize, parent=array)
        self._stages.append(
            Stage(loops.point_at_row, 1, (buffer, array, counter, array.strides[0]))
        )
        return View(buffer, first.dtype, first.shape, first.strides)

    def used_buffers(self) -> set[Buffer]:
        return {x.buffer for stage in self._stages for x in stage.leaves() if type(x) is View}

    def finish(self, inputs: Sequence[View], outputs: Sequence[View], sizes: SizeTable) -> Program:
        return Program(self._stages, inputs, outputs, sizes, self._loops)
