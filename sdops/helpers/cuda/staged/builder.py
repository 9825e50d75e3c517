"""Building a program: CUDA's side of the compiler's Backend interface."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from sdops.compiler.ir import Operation, Tensor
from sdops.compiler.size_code import SizeTable
from sdops.compiler.views import Buffer, View
from sdops.core.dtypes import INT64
from sdops.helpers.common.staged.builder import StageBuilder
from sdops.helpers.common.staged.creation import scalar
from sdops.helpers.common.staged.formulas import Formula
from sdops.helpers.cuda.staged import primitives
from sdops.helpers.cuda.staged.lowering import LOWERINGS
from sdops.helpers.cuda.staged.pointwise import CudaStages
from sdops.helpers.cuda.staged.program import Program
from sdops.helpers.cuda.staged.stages import MAX_WORDS, Repeat


class ProgramBuilder(StageBuilder):
    """Collects the CUDA stages for one program."""

    lowerings = LOWERINGS
    has_primitive = staticmethod(primitives.exists)

    def __init__(self) -> None:
        super().__init__(CudaStages())
        # The rows that each loop moves, by its counter.
        self._rows: dict[Buffer, list[Buffer]] = {}

    def lower(
        self, parts: Sequence[Operation], view_of: Callable[[Tensor], View]
    ) -> list[View] | None:
        first = self.stage_count
        views = super().lower(parts, view_of)
        return views if all(len(x.leaves()) <= MAX_WORDS for x in self.stages[first:]) else None

    @contextmanager
    def repeat(self, count: int | None, proceed: View | None) -> Iterator[View]:
        stages, counter = self.stages, self.copy(scalar(0, INT64))
        rows, start = self._rows.setdefault(counter.buffer, []), len(stages)
        stages.append(Repeat(0, count, proceed, rows))
        yield counter
        if counter.buffer in self.used_buffers(start):
            stages.evaluate_into(counter, Formula.of("add", counter, scalar(1, INT64)))
        stages[start] = Repeat(len(stages) - start - 1, count, proceed, rows)
        self.loops.append((range(start, len(stages)), count or 0))

    def row(self, array: View, counter: View) -> View:
        row = array.moving_row()
        self._rows[counter.buffer].append(row.buffer)
        return row

    def finish(self, inputs: Sequence[View], outputs: Sequence[View], sizes: SizeTable) -> Program:
        return Program(self.stages, inputs, outputs, sizes, [each for each, _ in self.loops])
