"""Formulas of fused elementwise ops."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sdops.compiler.views import View
from sdops.core.dtypes import DType
from sdops.helpers.common.staged.tracer import Expression, Trace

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
        # The dtype of the result, if the formula is the epilogue of a fused group.
        self.dtype: DType | None = None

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
                function, *given = expression[0], *map(add, expression[1:])
                # Requantising divides by 1, which would take longer than all its other steps.
                if function == "divide" and _is_one(given[1]) and not isinstance(given[0], str):
                    function, given = "positive", given[:1]
                added[expression] = self.apply(function, *given)
            return added[expression]

        add(trace.expression)
        return added[trace.expression]

    def with_operands(self, operands: Iterable[View]) -> "Formula":
        """Returns a copy of this formula that reads other arrays."""
        formula = Formula()
        formula.operands, formula.terms = list(operands), self.terms.copy()
        return formula

    def map(self, function: Callable[[View], View]) -> "Formula":
        """Returns a copy of this formula with a function applied to each operand."""
        return self.with_operands(function(each) for each in self.operands)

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


def _is_one(x: View | int | str) -> bool:
    """True for a constant scalar that is 1."""
    return isinstance(x, View) and not x.shape and x.is_constant and bool(x.value == 1)


def with_bias(bias: View | None, epilogue: Formula) -> Formula:
    """Returns an epilogue that adds `bias`, if there is one, and then applies `epilogue`."""
    first = Formula.of(HEAD)
    if bias is not None:
        first.apply("add", 0, bias)
    return epilogue.with_head(first)
