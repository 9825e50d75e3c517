"""Formulas of fused elementwise ops, and the code that evaluates one as a stage stores a vector."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sdops.compiler.views import View
from sdops.core.sizes import same
from sdops.helpers.cpu.simd.control import report_fault
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import F32, I64, Vector, first_lanes, lane_numbers, where
from sdops.helpers.cpu.staged import primitives
from sdops.helpers.cpu.staged.tracer import REQUIRE, Expression, Trace, parse_constant

# In an epilogue, the term that stands for the stage's own result, such as a matrix product.
HEAD = "head"


@dataclass(frozen=True)
class Term:
    """One primitive applied to its inputs. It is part of the kernel's code.

    An input is the number of an earlier term, `~n` for operand n, or a constant that
    `parse_constant` reads. Names and constants come from sdops' own sources, never from a model
    file.
    """

    function: str
    inputs: tuple[int | str, ...] = ()

    def look_up(
        self, terms: Sequence[Any], operands: Sequence[Any], constant: Callable[[str], Any]
    ) -> list[Any]:
        """Returns each input as an item of `terms` or `operands`, or as `constant(text)`."""
        return [
            constant(at) if isinstance(at, str) else terms[at] if at >= 0 else operands[~at]
            for at in self.inputs
        ]


class Formula:
    """A list of terms and the arrays that they read. Its value is that of its last term."""

    def __init__(self) -> None:
        self.operands: list[View] = []
        self.terms: list[Term] = []

    @classmethod
    def of(cls, function: str, *operands: View) -> "Formula":
        """Returns the formula that applies one primitive to these operands."""
        formula = cls()
        formula.apply(function, *operands)
        return formula

    def apply(self, function: str, *inputs: View | int | str) -> int:
        """Adds a term whose inputs are Views, earlier terms or constants. Returns its number."""
        for each in inputs:
            if isinstance(each, View) and each not in self.operands:
                self.operands.append(each)
        numbers = (~self.operands.index(x) if isinstance(x, View) else x for x in inputs)
        self.terms.append(Term(function, tuple(numbers)))
        return len(self.terms) - 1

    def apply_trace(self, trace: Trace, *inputs: View | int) -> int:
        """Adds the terms of a traced call on these inputs, and returns the number of the last."""
        operands = [*inputs, *(View.constant(np.array(each)) for each in trace.scalars)]
        added: dict[Expression, int] = {}

        def add(expression: Expression) -> View | int | str:
            if not isinstance(expression, tuple):
                return operands[expression] if isinstance(expression, int) else expression
            if expression not in added:
                added[expression] = self.apply(expression[0], *map(add, expression[1:]))
            return added[expression]

        add(trace.expression)
        return added[trace.expression]

    def with_head(self, first: "Formula") -> "Formula":
        """Returns a copy of this formula in which the value of `first` replaces HEAD."""
        joined = Formula()
        joined._extend(self, joined._extend(first, None))
        return joined

    def _extend(self, other: "Formula", head: int | None) -> int:
        """Appends another formula's terms, and returns the number of the last.

        If `head` is given, that term replaces the other formula's HEAD.
        """
        numbers: list[int] = []
        for term in other.terms:
            inputs = term.look_up(numbers, other.operands, str)
            is_replaced = head is not None and term.function == HEAD
            numbers.append(head or 0 if is_replaced else self.apply(term.function, *inputs))
        return numbers[-1]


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
