"""The last pass of a segment gradient, which computes each row's gradient from its segment's.

A rule says how. Its `gradient` method takes the segment, the flat position `at` in the per-segment
arrays, and the row's data `x`. Its `sources` method returns the arrays to prefetch.
"""

from typing import Any, NamedTuple

from sdops.core.arrays import Array
from sdops.core.errors import BadValueFound
from sdops.helpers.cpu.segment import accumulators
from sdops.helpers.cpu.segment.accumulators import CHUNK_ELEMENTS, MAX_COLUMNS, Problem, row_spans
from sdops.helpers.cpu.simd.control import Cell, loop
from sdops.helpers.cpu.simd.kernel import Kernel, Work
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    BOOL,
    Vector,
    ceil_div,
    constant,
    maximum,
    minimum,
    where,
)

_PREFETCH_ROWS = 8


class Copy(NamedTuple):
    """The rule for a sum: each row gets its segment's upstream gradient."""

    grad: Any

    def sources(self) -> Any:
        """Returns the arrays that `gradient` reads at the position `at`."""
        return self

    def gradient(self, segment: Vector, at: Vector, x: Vector) -> Any:
        return self.grad.load(at, x.lanes)


class Divide(NamedTuple):
    """The rule for `mean` and `sqrt_n`: the upstream gradient over the segment's divisor."""

    grad: Any
    divisors: Any

    def sources(self) -> Any:
        return Copy(self.grad)

    def gradient(self, segment: Vector, at: Vector, x: Vector) -> Any:
        return self.grad.load(at, x.lanes) / self.divisors[segment]


class FromState(NamedTuple):
    """The rule that calls the `gradient` method of the reduced state of the row's segment."""

    grad: Any
    state: Any

    def sources(self) -> Any:
        return self

    def gradient(self, segment: Vector, at: Vector, x: Vector) -> Any:
        return accumulators.load(self.state, at, x.lanes).gradient(x, self.grad.load(at, x.lanes))


Rule = Copy | Divide | FromState


@Kernel
def _compute_gradient(
    work: Work,
    out: Memory,
    problem: Problem,
    rule: Rule,
    ordered: Vector,
    unit_rows: Vector,
    *,
    width: int | None,
) -> Vector:
    """Writes every row's gradient to `out`, and returns True if an id is invalid.

    A unit of work is `unit_rows` rows by one block of columns.
    """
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
            safe_segment = maximum(segment, 0)
            at, segment_at, later_at = (
                each * problem.width + first_column for each in (row, safe_segment, later)
            )
            streamed = (
                (problem.data, at + _PREFETCH_ROWS * problem.width)
                if isinstance(rule, FromState)
                else None
            )
            for column, lanes in row_spans(columns, (rule.sources(), later_at), streamed=streamed):
                gradient = rule.gradient(
                    safe_segment, segment_at + column, problem.data.load(at + column, lanes)
                )
                out.stream(at + column, where(segment < 0, 0, gradient), problem.should_stream(out))
    return fault.value


def compute(out: Array, problem: Problem, rule: Rule, *, ordered: bool) -> None:
    """Writes every row's gradient to `out` by `rule`, with zeros for rows whose id is negative.

    Raises BadValueFound if an id is invalid.
    """
    unit_rows = problem.ids.size
    units = grain = problem.blocks()
    if problem.data.size > CHUNK_ELEMENTS:
        unit_rows = CHUNK_ELEMENTS // 4 // min(problem.width, MAX_COLUMNS)
        units *= ceil_div(problem.ids.size, unit_rows)
        grain = ceil_div(CHUNK_ELEMENTS * units, problem.data.size)
    if _compute_gradient(
        units, grain, out, problem, rule, ordered, unit_rows, width=problem.fixed_width()
    ):
        raise BadValueFound
