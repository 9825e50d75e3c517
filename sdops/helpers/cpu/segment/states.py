"""The accumulator of each segment reduction, called its state, and how two states combine.

A state is a NamedTuple that describes one column of one segment. The same class holds dtypes (in a
`Layout`), arrays on the Python side, Memory in a kernel, and Vectors once loaded. So the state's
class is what selects and specialises a kernel. The methods are:

    identity()          returns the state of no rows, as plain numbers
    lift(x)             returns the state of the single row x, in this state's dtypes
    merge(later)        returns the state of this state's rows followed by those of `later`
    finish(empty)       returns the result; `empty` is the result for a segment with no rows
    gradient(x, grad)   returns row x's gradient, given the segment's upstream gradient

A state that serves only the forward op lacks `gradient`, and one that serves only the gradient may
lack `finish`.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from sdops.helpers.cpu.simd import elementary
from sdops.helpers.cpu.simd.vector import (
    F64,
    I32,
    I64,
    U64,
    Vector,
    full,
    maximum,
    sqrt,
    where,
)

State: TypeAlias = Any


def map_members(function: Callable[..., Any], state: State, *others: State) -> Any:
    """Returns a state of the results of `function` on the matching members of the given states.

    The states must be of one class. Nested states are mapped recursively.
    """
    if not isinstance(state, tuple):
        return function(state, *others)
    return type(state)(*(map_members(function, *each) for each in zip(state, *others, strict=True)))


def members(state: State) -> list[Any]:
    """Returns the members of a state as a flat list, including those of nested states."""
    return (
        [each for part in state for each in members(part)] if isinstance(state, tuple) else [state]
    )


class Sum(NamedTuple):
    """A running sum in the dtype of `total`.

    `forward_layout` chooses float64 for narrower floats, which is enough for any length.
    """

    total: Any

    def identity(self) -> "Sum":
        return Sum(0)

    def lift(self, x: Vector) -> "Sum":
        return Sum(x.astype(self.total.dtype))

    def merge(self, later: Self) -> "Sum":
        return Sum(self.total + later.total)

    def finish(self, empty: Vector) -> Any:
        return self.total


class CompensatedSum(NamedTuple):
    """A float64 sum that also accumulates its rounding errors, as there is no wider dtype."""

    total: Any
    error: Any

    def identity(self) -> "CompensatedSum":
        return CompensatedSum(0, 0)

    def lift(self, x: Vector) -> "CompensatedSum":
        return CompensatedSum(x, full(-0.0, F64, x.lanes))

    def merge(self, later: Self) -> "CompensatedSum":
        total = self.total + later.total
        added = total - self.total
        lost = (self.total - (total - added)) + (later.total - added)
        return CompensatedSum(total, self.error + (later.error + lost))

    def finish(self, empty: Vector) -> Vector:
        # An infinite total makes the error NaN.
        return where(abs(self.error) < math.inf, self.total + self.error, self.total)


class Count(NamedTuple):
    """The number of rows in a segment."""

    rows: Any

    def identity(self) -> Self:
        return type(self)(0)

    def lift(self, x: Vector) -> Self:
        return type(self)(full(1, self.rows.dtype, x.lanes))

    def merge(self, later: Self) -> Self:
        return type(self)(self.rows + later.rows)

    def finish(self, empty: Vector) -> Vector:
        """Returns the divisor of a mean: the count, or 1 for an empty segment."""
        return maximum(self.rows, 1).astype(F64)

    def gradient(self, x: Vector, grad: Vector) -> Vector:
        return grad / self.finish(grad).astype(grad.dtype)


class RootOfCount(Count):
    """A count of rows whose result is its square root, the divisor of `sqrt_n`."""

    def finish(self, empty: Vector) -> Vector:
        return sqrt(super().finish(empty))


class Mean(NamedTuple):
    """A sum and the count that divides it, for `mean` and `sqrt_n` of floats."""

    sum: Any
    divisor: Any

    def identity(self) -> "Mean":
        return Mean(self.sum.identity(), self.divisor.identity())

    def lift(self, x: Vector) -> "Mean":
        return Mean(self.sum.lift(x), self.divisor.lift(x))

    def merge(self, later: Self) -> "Mean":
        return Mean(self.sum.merge(later.sum), self.divisor.merge(later.divisor))

    def finish(self, empty: Vector) -> Any:
        return self.sum.finish(empty) / self.divisor.finish(empty)


class IntegerMean(NamedTuple):
    """A mean of integers, truncated towards zero.

    The high and low 32 bits are summed separately, so that the total cannot wrap.
    """

    high: Any
    low: Any
    rows: Any

    def identity(self) -> "IntegerMean":
        return IntegerMean(0, 0, 0)

    def lift(self, x: Vector) -> "IntegerMean":
        wide = x.astype(I64 if x.dtype.kind == "i" else U64)
        return IntegerMean(
            (wide >> 32).view(I64), (wide & 0xFFFFFFFF).view(I64), full(1, I64, x.lanes)
        )

    def merge(self, later: Self) -> "IntegerMean":
        return IntegerMean(self.high + later.high, self.low + later.low, self.rows + later.rows)

    def finish(self, empty: Vector) -> Any:
        rows = maximum(self.rows, 1)
        top = self.high // rows
        top -= (top * rows > self.high).astype(I64)
        rest, divisor = (((self.high - top * rows) << 32) + self.low).view(U64), rows.view(U64)
        floored = (top << 32) + (rest // divisor).view(I64)
        if empty.dtype.kind == "u":
            return floored
        return floored + ((floored < 0) & (rest % divisor != 0)).astype(I64)


class Product(NamedTuple):
    """A running product."""

    total: Any

    def identity(self) -> "Product":
        return Product(1)

    def lift(self, x: Vector) -> "Product":
        return Product(x.astype(self.total.dtype))

    def merge(self, later: Self) -> "Product":
        return Product(self.total * later.total)

    def finish(self, empty: Vector) -> Any:
        return self.total


class BoundedProduct(NamedTuple):
    """A float64 product of narrower floats, for the fast path of the product's gradient.

    It becomes NaN on leaving the range in which any factor can safely be divided out again.
    """

    total: Any

    def identity(self) -> "BoundedProduct":
        return BoundedProduct(1)

    def lift(self, x: Vector) -> "BoundedProduct":
        return BoundedProduct(x.astype(F64))

    def merge(self, later: Self) -> "BoundedProduct":
        total = self.total * later.total
        return BoundedProduct(where((abs(total) > 1e-150) & (abs(total) < 1e150), total, math.nan))

    def gradient(self, x: Vector, grad: Vector) -> Any:
        return self.total / x.astype(F64) * grad.astype(F64)


class Max(NamedTuple):
    """The maximum of floats, held as an integer key that sorts as the floats do.

    NaN has the highest key, and the lowest key means that there are no rows.
    """

    key: Any

    def _orient(self, x: Vector) -> Vector:
        """Returns x with the sign that makes the wanted extreme a maximum."""
        return x

    def _flip_negatives(self, bits: Vector) -> Vector:
        """Converts a float's bits to a sortable key, or a key back to the bits."""
        return bits ^ (bits >> 8 * bits.dtype.itemsize - 1) & np.iinfo(bits.dtype).max

    def identity(self) -> Self:
        return type(self)(np.iinfo(self.key.dtype).min)

    def lift(self, x: Vector) -> Self:
        key = self._flip_negatives(self._orient(x).view(self.key.dtype))
        return type(self)(where(x != x, np.iinfo(key.dtype).max, key))

    def merge(self, later: Self) -> Self:
        return type(self)(maximum(self.key, later.key))

    def finish(self, empty: Vector) -> Vector:
        extreme = self._orient(self._flip_negatives(self.key).view(empty.dtype))
        return where(self.key == self.identity().key, empty, extreme)


class Min(Max):
    """The minimum of floats, held as the maximum of their negations."""

    def _orient(self, x: Vector) -> Vector:
        return -x


class MaxWithTies(NamedTuple):
    """The maximum, and the number of rows that tie for it and so share its gradient."""

    extreme: Any
    ties: Any

    def _beats(self, a: Vector, b: Vector) -> Vector:
        return a > b

    def identity(self) -> Self:
        return type(self)(0, 0)

    def lift(self, x: Vector) -> Self:
        return type(self)(x, full(1, self.ties.dtype, x.lanes))

    def merge(self, later: Self) -> Self:
        mine, theirs = self.extreme, later.extreme
        wins = (self.ties == 0) | self._beats(theirs, mine) | (theirs != theirs)
        wins &= later.ties != 0
        tied = self.ties + where(theirs == mine, later.ties, 0)
        return type(self)(where(wins, theirs, mine), where(wins, later.ties, tied))

    def finish(self, empty: Vector) -> Vector:
        return where(self.ties == 0, empty, self.extreme)

    def gradient(self, x: Vector, grad: Vector) -> Vector:
        return where(x == self.extreme, grad / self.ties.astype(grad.dtype), 0)


class MinWithTies(MaxWithTies):
    """The minimum, and the number of rows that tie for it and so share its gradient."""

    def _beats(self, a: Vector, b: Vector) -> Vector:
        return a < b


class FactoredProduct(NamedTuple):
    """A product from which any one factor can be removed again, as its gradient requires.

    Finite nonzero factors make up a signed mantissa and an integer exponent, which neither overflow
    nor underflow. Zeros, infinities and NaNs are counted in one byte each of `specials`. Those
    counts saturate at "two or more".
    """

    mantissa: Any
    exponent: Any
    specials: Any

    def identity(self) -> "FactoredProduct":
        return FactoredProduct(1, 0, 0)

    def lift(self, x: Vector) -> "FactoredProduct":
        none = full(0, I32, x.lanes)
        specials = where(x == 0, 1, where(abs(x) == math.inf, 1 << 8, where(x != x, 1 << 16, none)))
        mantissa, exponent = elementary.frexp(x)
        sign = where(x < 0, -1, full(1, x.dtype, x.lanes))
        return FactoredProduct(
            where(specials == 0, mantissa, sign).astype(F64), exponent.astype(I64), specials
        )

    def merge(self, later: Self) -> "FactoredProduct":
        mantissa = self.mantissa * later.mantissa
        carry = abs(mantissa) >= 2
        specials = self.specials + later.specials
        return FactoredProduct(
            where(carry, mantissa * 0.5, mantissa),
            self.exponent + later.exponent + carry.astype(I64),
            specials & 0x030303 | (specials & 0x040404) >> 1,
        )

    def finish(self, empty: Vector) -> Vector:
        mantissa = self.mantissa
        for byte, factor in enumerate((0, math.inf, math.nan)):
            mantissa = where((self.specials >> 8 * byte & 0xFF) != 0, mantissa * factor, mantissa)
        return elementary.ldexp(mantissa, self.exponent)

    def gradient(self, x: Vector, grad: Vector) -> Vector:
        """Returns `grad` times the product of the factors other than x."""
        own, (scale, shift) = self.lift(x), elementary.frexp(grad)
        return FactoredProduct(
            self.mantissa / own.mantissa * scale.astype(F64),
            self.exponent - own.exponent + shift.astype(I64),
            self.specials - own.specials,
        ).finish(grad)
