"""Gradients: each row takes its segment's upstream gradient, through a rule."""

from typing import Any, NamedTuple

from sdops.core.arrays import Array
from sdops.helpers.cpu.segment import accumulate
from sdops.helpers.cpu.segment.accumulate import CHUNK_ELEMENTS, MAX_COLUMNS, Problem
from sdops.helpers.cpu.segment.states import map_members
from sdops.helpers.cpu.simd.control import Cell, branch, loop, spans
from sdops.helpers.cpu.simd.kernel import Kernel, Work
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    BOOL,
    I64,
    LANES,
    Vector,
    constant,
    maximum,
    minimum,
    where,
)
from sdops.registry.op import SuspectInput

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
        return accumulate.load(self.state, at, x.lanes).gradient(x, self.grad.load(at, x.lanes))


Rule = Copy | Divide | FromState


@Kernel
def _spread(
    work: Work, out: Memory, problem: Problem, rule: Rule, ordered: Vector, unit_rows: Vector
) -> Vector:
    ids, width, fault = problem.ids, problem.width, Cell(constant(0, BOOL))
    for unit in work:
        first_column, columns = problem.columns(unit % problem.blocks())
        start = unit // problem.blocks() * unit_rows
        stop = minimum(start + unit_rows, ids.size)
        fault.value |= problem.has_bad_id(start, stop, ordered)
        for scalars in branch(width == 1):
            for row in loop(start, where(fault.value, start, stop)):
                segment = ids[row].astype(I64)
                upcoming = ids[minimum(row + _PREFETCH_ROWS, stop - 1)].astype(I64)
                pieces = [(0, 1)] if scalars else spans(first_column, first_column + columns)
                for column, lanes in pieces:
                    step = 1 if scalars else width
                    if lanes == LANES:
                        map_members(
                            lambda each: each.prefetch(upcoming * step + column), rule.sources()
                        )
                    x, own = problem.data.load(row * step + column, lanes), maximum(segment, 0)
                    gradient = rule.gradient(own, own * step + column, x)
                    out[row * step + column] = where(segment < 0, 0, gradient)
    return fault.value


def spread(out: Array, problem: Problem, rule: Rule, *, ordered: bool) -> None:
    unit_rows = max(CHUNK_ELEMENTS // 4 // min(problem.width, MAX_COLUMNS), 1)
    units = -(-problem.ids.size // unit_rows) * -(-problem.width // MAX_COLUMNS)
    grain = -(-CHUNK_ELEMENTS * units // problem.data.size)
    if _spread(units, grain, out, problem, rule, ordered, unit_rows):
        raise SuspectInput
