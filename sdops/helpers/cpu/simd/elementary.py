"""Elementary functions for kernels: log, exp, sine, cosine and exponent manipulation.

They use only operations whose results IEEE 754 fixes, so they give the same bits everywhere. The
random streams depend on every operation here, and on the order of the operations.
"""

import math
from typing import NamedTuple

import numpy as np

from sdops.core.dtypes import DType
from sdops.helpers.cpu.simd.vector import (
    F32,
    F64,
    I32,
    I64,
    Vector,
    constant,
    fma,
    maximum,
    minimum,
    where,
)

# Polynomial coefficients, lowest power first, from tools/fit_polynomials.py.
# fmt: off
_LOG = {
    F32: (
        -0.24999997, 0.2000028, -0.16667627, 0.14262463, -0.124346, 0.11567039, -0.11387193,
        0.07180266,
    ),
    F64: (
        -0.25000000000000006, 0.19999999999999932, -0.16666666666660174, 0.1428571428574363,
        -0.12500000001798986, 0.11111111108344318, -0.09999999807144237, 0.09090909087054072,
        -0.08333343667142443, 0.07692318942309061, -0.07142550967872108, 0.06666067226594763,
        -0.0625509503819005, 0.058967635439755355, -0.055121473645358826, 0.050836679066545626,
        -0.05103831319077419, 0.05844104884074114, -0.05413855756764283, 0.023967397898165033,
    ),
}
_EXP = {
    F32: (
        0.5, 0.16666578, 0.041666556, 0.008363173, 0.0013926176,
    ),
    F64: (
        0.5000000000000001, 0.16666666666666669, 0.041666666666624164, 0.008333333333330065,
        0.0013888888917196719, 0.00019841269863040545, 2.4801521322368692e-05,
        2.7557268480310024e-06, 2.7620075879983367e-07, 2.5100375832561234e-08,
    ),
}
_SIN = {
    F32: (
        6.2831855, -41.341663, 81.592545, -75.40161,
    ),
    F64: (
        6.283185307179586, -41.341702240399634, 81.60524927594804, -76.70585970427454,
        42.058685020160894, -15.093804209987114, 3.7808689593022957,
    ),
}
_COS = {
    F32: (
        -19.739208, 64.93937, -85.44882, 59.424107,
    ),
    F64: (
        -19.739208802178716, 64.93939402266824, -85.4568172066438, 60.24464135270201,
        -26.426253275854723, 7.903206911569678, -1.6990343940660637,
    ),
}
# fmt: on

# ln 2 in two parts; a product of the first and a small integer is exact.
_LN2_PARTS = {F32: (0.693359375, -2.1219444e-4), F64: (0.6931471803691238, 1.9082149292705877e-10)}


class Layout(NamedTuple):
    """The bit layout of a float dtype, and the signed integer dtype of the same size."""

    integer: DType
    mantissa_bits: int
    bias: int


def layout(dtype: DType) -> Layout:
    """Returns the bit layout of float32 or float64."""
    return Layout(I32, 23, 127) if dtype == F32 else Layout(I64, 52, 1023)


def polynomial(x: Vector, coefficients: tuple[float, ...]) -> Vector:
    """Evaluates a polynomial by Horner's rule. The coefficients come lowest power first."""
    total = constant(coefficients[-1], x.dtype)
    for coefficient in reversed(coefficients[:-1]):
        total = fma(total, x, coefficient)
    return total


def exponent_field(x: Vector) -> Vector:
    """Returns the biased exponent of a positive number."""
    bits = layout(x.dtype)
    return x.view(bits.integer) >> bits.mantissa_bits


def add_exponent(x: Vector, n: Vector) -> Vector:
    """Returns `x * 2**n`. Both x and the result must be normal numbers."""
    bits = layout(x.dtype)
    return (x.view(bits.integer) + (n << bits.mantissa_bits)).view(x.dtype)


def scale_down(x: Vector, n: Vector) -> Vector:
    """Returns `x * 2**n` for a positive x, or 0 if the result is below the normal range."""
    return where(exponent_field(x) + n > 0, add_exponent(x, n), 0)


def power_of_two(n: Vector, dtype: DType) -> Vector:
    """Returns `2**n` as a float of `dtype`. The result must be a normal number."""
    return add_exponent(constant(1, dtype), n)


def split_near_one(x: Vector) -> tuple[Vector, Vector]:
    """Returns (m, e) with `x = m * 2**e` and m in [sqrt(1/2), sqrt(2)), for positive normal x."""
    bits = layout(x.dtype)
    boundary = int(np.array(math.sqrt(0.5), x.dtype).view(bits.integer))
    e = (x.view(bits.integer) - boundary) >> bits.mantissa_bits
    return add_exponent(x, -e), e


def frexp(x: Vector) -> tuple[Vector, Vector]:
    """Returns (m, e) with `x = m * 2**e` and |m| in [1, 2). Zero, inf and NaN give (x, 0)."""
    bits = layout(x.dtype)
    subnormal = abs(x) < 2.0 ** (1 - bits.bias)
    normal = where(subnormal, x * 2.0**bits.mantissa_bits, x)
    ordinary = (x != 0) & (abs(x) < math.inf)
    e = where(ordinary, exponent_field(abs(normal)) - bits.bias, 0)
    return add_exponent(normal, -e), where(subnormal & ordinary, e - bits.mantissa_bits, e)


def ldexp(m: Vector, e: Vector) -> Vector:
    """Returns `m * 2**e` for any integer e. |m| must be near 1, or else zero, inf or NaN."""
    bits = layout(m.dtype)
    limit = 2 * (bits.bias - 1)
    e = minimum(maximum(e, -limit), limit).astype(bits.integer)
    return m * power_of_two(e >> 1, m.dtype) * power_of_two(e - (e >> 1), m.dtype)


def log_from_parts(f: Vector, e: Vector) -> Vector:
    """Returns `log((1 + f) * 2**e)`, where 1 + f is a mantissa from `split_near_one`."""
    log1p = fma(f * f, polynomial(f, (-1 / 2, 1 / 3, *_LOG[f.dtype])), f)
    return fma(e.astype(f.dtype), math.log(2), log1p)


def log(x: Vector) -> Vector:
    """Returns the natural logarithm of a positive normal number."""
    m, e = split_near_one(x)
    return log_from_parts(m - 1, e)


def log_from_mantissa(mantissa: Vector, exponent: Vector) -> Vector:
    """Returns `log(mantissa * 2**exponent)`, even if that product is not a normal number."""
    m, e = split_near_one(mantissa)
    return log_from_parts(m - 1, e + exponent)


def log1p_remainder(t: Vector) -> Vector:
    """Returns `log(1 + t) - t + t**2 / 2 - t**3 / 3` for t > -1, without cancellation near 0."""

    def cubic(x: Vector) -> Vector:
        return fma(x * x, fma(x, 1 / 3, -1 / 2), x)

    m, e = split_near_one(1 + t)
    f = where(e == 0, t, m - 1)
    square = f * f
    remainder = square * square * polynomial(f, _LOG[t.dtype])
    # When e is 0, the two cubics cancel exactly and only the remainder is left.
    return remainder + (fma(e.astype(t.dtype), math.log(2), cubic(f)) - cubic(t))


def expm1_parts(x: Vector) -> tuple[Vector, Vector, Vector]:
    """Returns (q, r, n) with `exp(x) = (q * r + 1) * 2**n`, for |x| up to a few thousand."""
    bits = layout(x.dtype)
    # Adding this constant rounds a float to an integer, which lands in the low mantissa bits.
    shifter = constant(1.5 * 2.0**bits.mantissa_bits, x.dtype)
    shifted = fma(x, 1 / math.log(2), shifter)
    n = shifted - shifter
    high, low = _LN2_PARTS[x.dtype]
    r = fma(n, -low, fma(n, -high, x))
    q = polynomial(r, (1, *_EXP[x.dtype]))
    return q, r, shifted.view(bits.integer) - shifter.view(bits.integer)


def exp_parts(x: Vector) -> tuple[Vector, Vector]:
    """Returns (p, n) with `exp(x) = p * 2**n` and p near 1."""
    q, r, n = expm1_parts(x)
    return fma(q, r, 1), n


def _overflow_bound(dtype: DType) -> int:
    """Returns a number x so large that exp(x) overflows, and exp(-x) underflows to 0."""
    return 200 if dtype == F32 else 1500


def exp(x: Vector) -> Vector:
    """Returns `exp(x)` for any x. The result may be subnormal, 0, inf or NaN."""
    bound = _overflow_bound(x.dtype)
    return where(x != x, x, ldexp(*exp_parts(minimum(maximum(x, -bound), bound))))


def expm1(x: Vector) -> Vector:
    """Returns `exp(x) - 1`, without cancellation near 0. x must not be negative."""
    q, r, n = expm1_parts(minimum(x, _overflow_bound(x.dtype)))
    return where(x != x, x, where(n == 0, q * r, ldexp(fma(q, r, 1), n) - 1))


def log1p(t: Vector) -> Vector:
    """Returns `log(1 + t)` for a finite t > -1, without cancellation near 0."""
    m, e = split_near_one(1 + t)
    return log_from_parts(where(e == 0, t, m - 1), e)


def next_below(x: Vector) -> Vector:
    """Returns the highest float that is below a finite x."""
    integer = layout(x.dtype).integer
    return where(x > 0, x.view(integer) - 1, (-abs(x)).view(integer) + 1).view(x.dtype)


def cos_sin(turns: Vector) -> tuple[Vector, Vector]:
    """Returns the cosine and sine of `2 * pi * turns`, for |turns| up to 1/8."""
    square = turns * turns
    return polynomial(square, (1, *_COS[turns.dtype])), turns * polynomial(
        square, _SIN[turns.dtype]
    )
