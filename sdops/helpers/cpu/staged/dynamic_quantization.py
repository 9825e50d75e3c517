"""Quantising an array to the range of its own elements."""

from typing import Any

from sdops.compiler.views import View
from sdops.helpers.common.staged.formulas import Formula
from sdops.helpers.common.staged.stages import Stages, copy
from sdops.helpers.common.staged.tracer import trace
from sdops.helpers.cpu.simd.control import Cell, loop, vectors
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    F32,
    I32,
    U8,
    U32,
    Vector,
    ceil_div,
    full,
    maximum,
    minimum,
    rint,
    where,
)
from sdops.helpers.cpu.staged import primitives
from sdops.helpers.cpu.staged.lowering import lowers
from sdops.helpers.cpu.staged.pointwise import UNIT
from sdops.helpers.cpu.staged.stages import Stage
from sdops.registry.catalog import find_shipped_op

# The time to look at one element, in multiply-adds.
_ELEMENT_COST = 4


def _extremes(x: Memory, start: Any, stop: Vector) -> tuple[Vector, Vector]:
    """Returns the least and the greatest of 0 and a range of x. One is NaN if an element is.

    As signed integers, the bits of positive floats are in order, with NaN last. As unsigned ones,
    so are those of negative floats. Integers are quicker to compare.
    """
    low, high = Cell(full(2**31, U32)), Cell(full(0, I32))
    for at, count in vectors(start, stop):
        value = x.load_first(at, count)
        for cell in (low, high):
            cell.value = maximum(cell.value, value.view(cell.value.dtype))
    return low.value.reduce(maximum).view(F32), high.value.reduce(maximum).view(F32)


def _find_ranges(first: Vector, stop: Vector, ranges: Memory, x: Memory, size: Vector) -> None:
    """Writes the two extremes of each unit of x."""
    for unit in loop(first, stop):
        found = _extremes(x, unit * UNIT, minimum((unit + 1) * UNIT, size))
        ranges[2 * unit], ranges[2 * unit + 1] = found


def _choose_parameters(
    _: Vector, __: Vector, scale: Memory, zero_point: Memory, ranges: Memory, size: Vector
) -> None:
    low, high = _extremes(ranges, 0, size)
    scale[0] = step = where(high == low, 255, high - low) / 255
    zero_point[0] = minimum(maximum(rint(-low / step), 0), 255)


@lowers("dynamic_quantize")
def _dynamic_quantize(stages: Stages, x: View, *, result: Any) -> list[View] | None:
    if x.dtype != F32:
        return None
    if not x.transposed(x.order()).is_contiguous:
        x = copy(stages, x)
    units = ceil_div(x.size, UNIT)
    ranges, scale, zero_point = View.new((2 * units,), F32), View.new((), F32), View.new((), U8)
    stages.append(Stage(_find_ranges, units, (ranges, x, x.size), cost=x.size * _ELEMENT_COST))
    stages.append(Stage(_choose_parameters, 1, (scale, zero_point, ranges, 2 * units)))
    traced = trace(find_shipped_op("quantize"), (F32, F32, U8), U8, {}, primitives.exists)
    assert traced is not None
    formula = Formula()
    formula.apply_trace(traced, x, scale, zero_point)
    return [stages.evaluate_into(View.new(x.shape, U8, x.order()), formula), scale, zero_point]
