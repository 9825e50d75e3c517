"""The code that evaluates a formula as a stage stores a vector."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sdops.compiler.views import View
from sdops.core.sizes import same
from sdops.helpers.common.staged.formulas import HEAD, Term
from sdops.helpers.common.staged.tracer import REQUIRE, parse_constant
from sdops.helpers.cpu.simd.control import report_fault
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import F32, I64, Vector, first_lanes, lane_numbers, where
from sdops.helpers.cpu.staged import primitives


class Operand(NamedTuple):
    """An array that a stage reads or writes row by row, with its strides."""

    memory: Any
    row_strides: Any
    # The stride along a row. The strings "broadcast" and "contiguous" replace strides of 0 and 1,
    # so that those cases are compiled into the kernel.
    step: Any

    @classmethod
    def of(cls, view: View, row_strides: Sequence[int], step: int) -> "Operand":
        named = "broadcast" if same(step, 0) else "contiguous" if same(step, 1) else step
        return cls(view, tuple(row_strides), named)

    def start(self, row: Sequence[Vector]) -> Vector:
        """Returns the offset of the row at this position."""
        first, *others = (at * stride for at, stride in zip(row, self.row_strides, strict=True))
        start: Vector = sum(others, first)
        return start

    def load(self, start: Vector, column: Vector, count: Vector | None, lanes: int) -> Vector:
        """Loads a vector from a row, or only its first `count` lanes.

        A bool loads as its byte, and a 16-bit float as a float32.
        """
        memory: Memory = self.memory
        if isinstance(self.step, Vector):
            lane = lane_numbers(I64, lanes)
            lane = lane if count is None else where(lane < count, lane, 0)
            return memory.gather(start + column * self.step + lane * self.step)
        if self.step == "contiguous":
            return memory.load_first(start + column, count, lanes)
        return memory[start].splat(lanes)


class Sink(NamedTuple):
    """A stage's output array, with the formula that is applied before each store."""

    out: Operand
    operands: tuple[Operand, ...]
    terms: tuple[Term, ...]

    def row(self, *position: Vector) -> "Row":
        """Returns the row of the output at this position."""
        return Row(self, [each.start(position) for each in (self.out, *self.operands)])


class Row(NamedTuple):
    """One row of a Sink, with the offset of that row in the output and in each operand."""

    sink: Sink
    starts: list[Vector]

    def put(self, column: Vector, count: Vector | None, head: Vector | int) -> None:
        """Evaluates the formula on `head` and stores the result, or its first `count` lanes.

        For a formula without a HEAD term, `head` is the number of lanes to compute.
        """
        (out, *starts), sink = self.starts, self.sink
        lanes = head if isinstance(head, int) else head.lanes
        operands = [
            operand.load(start, column, count, lanes)
            for operand, start in zip(sink.operands, starts, strict=True)
        ]
        values: list[Any] = []
        for term in sink.terms:
            inputs = term.look_up(values, operands, parse_constant)
            if term.function == HEAD:
                values.append(head)
            elif term.function == REQUIRE:
                value, holds = inputs
                report_fault(~holds if count is None else ~holds & first_lanes(count, lanes))
                values.append(value)
            elif len(values) == len(sink.terms) - 1 and _is_left_to_store(term, inputs, sink):
                values.append(inputs[0])
            else:
                values.append(primitives.apply(term.function, *inputs))
        sink.out.memory.store_first(out + column, count, values[-1])


def _is_left_to_store(term: Term, inputs: Sequence[Any], sink: Sink) -> bool:
    """True if the term rounds a float32 to the sink's 16-bit float, as the store itself does."""
    return term.function == f"to_{sink.out.memory.half}" and inputs[0].dtype == F32
