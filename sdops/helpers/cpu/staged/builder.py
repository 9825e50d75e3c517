"""Building a program: the CPU's side of the compiler's Backend interface."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from sdops.compiler.size_code import SizeTable
from sdops.compiler.views import View
from sdops.core.dtypes import DType
from sdops.helpers.common.staged.builder import StageBuilder
from sdops.helpers.common.staged.formulas import Formula
from sdops.helpers.common.staged.stages import Index, Policy, Stages
from sdops.helpers.cpu.simd.vector import I64
from sdops.helpers.cpu.staged import copies, loops, pointwise, primitives, ranges
from sdops.helpers.cpu.staged.lowering import LOWERINGS
from sdops.helpers.cpu.staged.program import Program
from sdops.helpers.cpu.staged.stages import Stage

# A loop that only a run can count is taken to have this many iterations, in choosing its threads.
_LIKELY_ITERATIONS = 4


class _CpuStages(Stages):
    def evaluate_into(self, out: View, formula: Formula) -> View:
        return pointwise.evaluate_into(self, out, formula)

    def gather(
        self,
        source: View,
        target: View,
        indices: Sequence[Index],
        policy: Policy,
        epilogue: Formula | None = None,
    ) -> View:
        return copies.copy_indexed(self, source, target, indices, policy, epilogue=epilogue)

    def arange(self, length: int, start: Any = 0, step: Any = 1, dtype: DType = I64) -> View:
        return ranges.arange(self, length, start, step, dtype)

    def copy_part(self, source: View, target: View) -> None:
        copies.copy_part(self, source, target)


class ProgramBuilder(StageBuilder):
    """Collects the CPU's stages for one program."""

    lowerings = LOWERINGS
    has_primitive = staticmethod(primitives.exists)

    def __init__(self) -> None:
        super().__init__(_CpuStages())

    @contextmanager
    def repeat(self, count: int | None, proceed: View | None) -> Iterator[View]:
        stages, counter = self.stages, View.new((), I64)
        stages.append(Stage(loops.start, 1, (counter,)))
        test = len(stages)
        stages.append(Stage(loops.has_ended, 1, (counter, proceed or count)))
        yield counter
        stages.append(Stage(loops.advance, 1, (counter,), jump=test - len(stages)))
        stages[test] = stages[test]._replace(jump=len(stages) - test)
        self.loops.append((range(test, len(stages)), _LIKELY_ITERATIONS if proceed else count or 0))

    def row(self, array: View, counter: View) -> View:
        row = array.moving_row()
        arguments = row.buffer, array, counter, array.strides[0]
        self.stages.append(Stage(loops.point_at_row, 1, arguments))
        return row

    def finish(self, inputs: Sequence[View], outputs: Sequence[View], sizes: SizeTable) -> Program:
        return Program(self.stages, inputs, outputs, sizes, self.loops)
