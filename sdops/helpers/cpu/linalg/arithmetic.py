"""The arithmetic that all matrix kernels share: scale factors, statuses and determinants."""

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

# An internal status: the matrix must be scaled another way, and inverted again.
NEEDS_SCALING = max(Status) + 1


def magnitude(x: Vector) -> Vector:
    """Returns |x|, with NaN as inf so that a running maximum cannot lose it."""
    return minimum(abs(x), math.inf)


def scale_for(largest: Vector) -> Vector:
    """Returns the power of two that brings a row's or column's largest magnitude near 1."""
    bias = elementary.layout(largest.dtype).bias
    return elementary.power_of_two(
        maximum(bias - elementary.exponent_field(largest), 1 - bias), largest.dtype
    )


def inverse_status(
    finite: Vector, zero_pivot: Vector, condition: Vector, limit: Vector, column_scale: Vector
) -> Vector:
    """Returns the Status of an inversion, or NEEDS_SCALING. A non-finite input counts as FINE.

    `limit` is the highest condition number allowed, or inf to allow any. `column_scale` is the
    highest scale of any column. If that scale is huge, scaling the rows may have made the column
    underflow.
    """
    fine = constant(Status.FINE, I32)
    usable = (condition <= limit) | (limit == math.inf)
    status = where(zero_pivot, Status.ZERO_PIVOT, where(usable, fine, Status.ILL_CONDITIONED))
    huge = 2.0 ** (elementary.layout(column_scale.dtype).bias // 2)
    return where(finite, where(column_scale > huge, NEEDS_SCALING, status), fine)


class Determinant:
    """A product of pivots, with a separate exponent so that no partial product overflows."""

    def __init__(self, lanes: int) -> None:
        self._mantissa = Cell(full(1, F64, lanes))
        self._exponent = Cell(full(0, I64, lanes))

    def include(self, pivot: Vector, negated: Vector) -> None:
        """Multiplies the product by `pivot`, and by -1 where `negated` says that rows swapped."""
        factor, shift = elementary.frexp(where(negated, -pivot, pivot).astype(F64))
        self._mantissa.value, carry = elementary.frexp(self._mantissa.value * factor)
        self._exponent.value += shift + carry

    def value(self) -> Vector:
        """Returns the product as a float64."""
        # Adding 0 turns -0 into 0.
        return elementary.ldexp(self._mantissa.value, self._exponent.value) + 0
