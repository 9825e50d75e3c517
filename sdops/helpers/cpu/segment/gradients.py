"""Gradients: each row takes its segment's upstream gradient, through a rule."""

from typing import Any, NamedTuple

from sdops.core.arrays import Array
from sdops.core.errors import SuspectInput
from sdops.helpers.cpu.segment import accumulators
from sdops.helpers.cpu.segment.accumulators import CHUNK_ELEMENTS, MAX_COLUMNS, Problem, row_spans
from sdops.helpers.cpu.simd.control import Cell, loop
from sdops.helpers.cpu.simd.kernel import Kernel, Work
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    BOOL,
    Vector,
    constant,
    maximum,
    minimum,
    where,
)

_PREFETCH_ROWS = 8


class Copy(NamedTuple):
    grad: Any

    def sources(self) -> Any:
        """What is read at the segment's own position."""
        return self

    def gradient(self, segment: Vector, at: Vector, x: Vector) -> Any:
        return self.grad.load(at, x.lanes)


class Divide(NamedTuple):
    grad: Any
    divisors: Any

    def sources(self) -> Any:
        return Copy(self.grad)

    def gradient(self, segment: Vector, at: Vector, x: Vector) -> Any:
        return self.grad.load(at, x.lanes) / self.divisors[segment]


class FromState(NamedTuple):
    grad: Any
    state: Any

    def sources(self) -> Any:
        return self

    def gradient(self, segment: Vector, at: Vector, x: Vector) -> Any:
        return accumulators.load(self.state, at, x.lanes).gradient(x, self.grad.load(at, x.lanes))


Rule = Copy | Divide | FromState


@Kernel
def _spread(
    work: Work,
    out: Memory,
    problem: Problem,
    rule: Rule,
    ordered: Vector,
    unit_rows: Vector,
    *,
    width: int | None,
) -> Vector:
    problem, fault = problem.with_width(width), Cell(constant(0, BOOL))
    for unit in work:
        first_column, columns = problem.columns(unit % problem.blocks())
        start = unit // problem.blocks() * unit_rows
        stop = minimum(start + unit_rows, problem.ids.size)
        fault.value |= problem.has_bad_id(start, stop, ordered)
        for row in loop(start, where(fault.value, start, stop)):
            segment, later = (
                problem.id_of(row),
                problem.id_of(minimum(row + _PREFETCH_ROWS, stop - 1)),
            )
            own = maximum(segment, 0)
            at, own_at, later_at = (
                each * problem.width + first_column for each in (row, own, later)
            )
            streamed = (
                (problem.data, at + _PREFETCH_ROWS * problem.width)
                if isinstance(rule, FromState)
                else None
            )
            for column, lanes in row_spans(columns, (rule.sources(), later_at), streamed=streamed):
                gradient = rule.gradient(
                    own, own_at + column, problem.data.load(at + column, lanes)
                )
                out.stream(at + column, where(segment < 0, 0, gradient), problem.streams_to(out))
    return fault.value


def spread(out: Array, problem: Problem, rule: Rule, *, ordered: bool) -> None:
    unit_rows = max(CHUNK_ELEMENTS // 4 // min(problem.width, MAX_COLUMNS), 1)
    units = -(-problem.ids.size // unit_rows) * -(-problem.width // MAX_COLUMNS)
    grain = -(-CHUNK_ELEMENTS * units // problem.data.size)
    if _spread(units, grain, out, problem, rule, ordered, unit_rows, width=problem.fixed_width()):
        raise SuspectInput
