"""The arithmetic that is the same however the matrices are laid out."""

import math

from sdops.helpers.common.pivoting import Status
from sdops.helpers.cpu.simd import elementary
from sdops.helpers.cpu.simd.control import Cell
from sdops.helpers.cpu.simd.vector import (
    F64,
    I32,
    I64,
    Vector,
    constant,
    full,
    maximum,
    minimum,
    where,
)

# A status that is not a verdict: the member must be scaled some other way, and tried again.
NEEDS_SCALING = max(Status) + 1


def magnitude(x: Vector) -> Vector:
    """|x|, with NaN as inf, so that a running maximum cannot lose it."""
    return minimum(abs(x), math.inf)


def scale_for(largest: Vector) -> Vector:
    """The power of two that brings a row's or column's largest magnitude near 1, exactly."""
    bias = elementary.layout(largest.dtype).bias
    return elementary.power_of_two(
        maximum(bias - elementary.exponent_field(largest), 1 - bias), largest.dtype
    )


def inverse_status(
    finite: Vector, zero_pivot: Vector, condition: Vector, limit: Vector, column_scale: Vector
) -> Vector:
    """`limit` is the highest condition number allowed, or inf to allow anything.

    `column_scale` is the highest of any column. If it is huge, scaling the rows may have made that
    column underflow.
    """
    fine = constant(Status.FINE, I32)
    usable = (condition <= limit) | (limit == math.inf)
    status = where(zero_pivot, Status.ZERO_PIVOT, where(usable, fine, Status.ILL_CONDITIONED))
    huge = 2.0 ** (elementary.layout(column_scale.dtype).bias // 2)
    return where(finite, where(column_scale > huge, NEEDS_SCALING, status), fine)


class Determinant:
    """A product of pivots, with its exponent kept apart so that no partial product overflows."""

    def __init__(self, lanes: int) -> None:
        self._mantissa = Cell(full(1, F64, lanes))
        self._exponent = Cell(full(0, I64, lanes))

    def include(self, pivot: Vector, negated: Vector) -> None:
        factor, shift = elementary.frexp(where(negated, -pivot, pivot).astype(F64))
        self._mantissa.value, carry = elementary.frexp(self._mantissa.value * factor)
        self._exponent.value += shift + carry

    def value(self) -> Vector:
        # Adding 0 turns -0 into 0.
        return elementary.ldexp(self._mantissa.value, self._exponent.value) + 0
