"""Vector versions of NumPy's and SciPy's elementwise functions, which fused kernels are made of.

Each agrees with its original on subnormals, signed zeros, inf and NaN. The float functions are
here, with the tables that list the primitives of every dtype.
"""

import math
import operator
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from sdops.core import dtypes
from sdops.core.dtypes import DType
from sdops.helpers.cpu.simd import elementary
from sdops.helpers.cpu.simd.elementary import layout, polynomial, power_of_two
from sdops.helpers.cpu.simd.vector import (
    BOOL,
    F32,
    F64,
    I32,
    Operand,
    Vector,
    floor,
    fma,
    rint,
    sqrt,
    unify,
    where,
)
from sdops.helpers.cpu.staged import conversions, integer_primitives, trigonometry
from sdops.helpers.cpu.staged.underflow import apply_to_exp

# Below this magnitude, expm1(x) and log1p(x) round to x.
_NEGLIGIBLE = 2.0**-60

# Polynomial coefficients for erf and erfc, lowest power first, from tools/fit_polynomials.py.
_ERF = (1.1283791, -0.37612608, 0.112828314, -0.026757732, 0.0047190827)
# fmt: off
_ERFC = (
    0.28208154, 0.28246716, 0.24239573, 0.20561634, -0.033780713, 0.28869414, -0.49662694,
    0.2891655, -0.060012806,
)
# fmt: on
# The series of `log((1 + s) / (1 - s)) / s` in powers of s**2, as far as a float32 power needs it.
_LOG_OF_RATIO = tuple(2 / odd for odd in range(1, 13, 2))


def _at_least(x: Vector, low: float) -> Vector:
    """Returns `max(x, low)` in one instruction. NaN stays NaN, and a tie gives x."""
    return where(x < low, low, x)


def _at_most(x: Vector, high: float) -> Vector:
    """Returns `min(x, high)` in one instruction. NaN stays NaN, and a tie gives x."""
    return where(x > high, high, x)


def maximum(x: Operand, y: Operand) -> Vector:
    """Returns the larger value, or NaN if either is NaN. Of two zeros it returns y."""
    if isinstance(y, Vector) or math.isnan(y) or not isinstance(x, Vector):
        x, y = unify(x, y)
        return where((x > y) | (x != x), x, y)
    return where(x <= y, y, x) if y == 0 else _at_least(x, y)


def _minimum(x: Operand, y: Operand) -> Vector:
    """Returns the smaller value, or NaN if either is NaN. Of two zeros it returns y."""
    if isinstance(y, Vector) or math.isnan(y) or not isinstance(x, Vector):
        x, y = unify(x, y)
        return where((x < y) | (x != x), x, y)
    return where(x >= y, y, x) if y == 0 else _at_most(x, y)


def _with_sign(magnitude: Vector, x: Vector) -> Vector:
    """Returns `copysign(magnitude, x)`, for a magnitude whose sign bit is clear."""
    integer = layout(x.dtype).integer
    sign = x.view(integer) & int(np.iinfo(integer).min)
    return (magnitude.view(integer) | sign).view(x.dtype)


def _copysign(x: Operand, y: Operand) -> Vector:
    value, sign = unify(x, y)
    return _with_sign(abs(value), sign)


def _sign(x: Vector) -> Vector:
    return where(abs(x) > 0, _copysign(1, x), abs(x))


def _select(condition: Vector, then: Operand, otherwise: Operand) -> Vector:
    return where(conversions.to_bool(condition), then, otherwise)


def _exp(x: Vector) -> Vector:
    """Returns `exp(x)` for any x, including those whose result is subnormal or infinite."""
    bits = layout(x.dtype)
    reach = (bits.bias + bits.mantissa_bits + 2) * math.log(2)
    p, n = elementary.exp_parts(_at_most(_at_least(x, -reach), reach))
    # In two steps, so that the result can be subnormal or overflow.
    return p * power_of_two(n >> 1, x.dtype) * power_of_two(n - (n >> 1), x.dtype)


def _expm1_below_zero(x: Vector) -> Vector:
    """Returns `exp(x) - 1` for x <= 0."""
    q, r, n = elementary.expm1_parts(_at_least(x, -40))
    scale = power_of_two(n, x.dtype)
    return fma(q * r, scale, scale - 1)


def _expm1(x: Vector) -> Vector:
    overflowing = (layout(x.dtype).bias + 1.25) * math.log(2)
    q, r, n = elementary.expm1_parts(_at_most(_at_least(x, -40), overflowing))
    # Half of the result is computed, since 2**n can overflow where the result does not.
    scale = power_of_two(n - 1, x.dtype)
    return where(abs(x) < _NEGLIGIBLE, x, 2 * fma(q * r, scale, scale - 0.5))


def _log(x: Vector) -> Vector:
    """Returns `log(x)` for any x, including subnormals, 0 and negative numbers."""
    bits = layout(x.dtype)
    subnormal = x < 2.0 ** (1 - bits.bias)
    m, e = elementary.split_near_one(where(subnormal, x * 2.0**bits.mantissa_bits, x))
    finite = elementary.log_from_parts(m - 1, where(subnormal, e - bits.mantissa_bits, e))
    return where(x > 0, where(x < math.inf, finite, x), where(x == 0, x - math.inf, math.nan))


def _log1p(x: Vector) -> Vector:
    total = 1 + x
    logarithm = _log(total)
    corrected = logarithm + (x - (total - 1)) / total  # This restores what the sum rounded away.
    return where(abs(x) < _NEGLIGIBLE, x, where(abs(logarithm) < math.inf, corrected, logarithm))


def _power(x: Operand, y: Operand) -> Vector:
    """Returns `x ** y` for float32, with the special cases of C's `pow`."""
    x, y = unify(x, y)
    # The exponential magnifies the error of the logarithm, so both are taken in float64. There,
    # no float32 is subnormal, and the clamped exponential neither overflows nor underflows.
    base = abs(x).astype(F64)
    m, e = elementary.split_near_one(base)
    s = (m - 1) / (m + 1)
    finite = fma(e.astype(I32).astype(F64), math.log(2), s * polynomial(s * s, _LOG_OF_RATIO))
    logarithm = where(base == 0, -math.inf, where(base < math.inf, finite, base))
    p, n = elementary.exp_parts(_at_most(_at_least(logarithm * y.astype(F64), -110), 110))
    magnitude = (p * power_of_two(n, F64)).astype(F32)
    is_one = (y == 0) | (x == 1) | ((x == -1) & (y == y))
    magnitude = where(is_one, 1, magnitude)
    is_whole = floor(y) == y
    signed = where(is_whole & (floor(y * 0.5) != y * 0.5), _with_sign(magnitude, x), magnitude)
    return where((x < 0) & (x > -math.inf) & ~is_whole, math.nan, signed)


def _logistic(x: Vector) -> Vector:
    """Returns `1 / (1 + exp(-x))`. As in the portable body, that is 0 once `exp` overflows."""
    overflowing = (layout(x.dtype).bias + 1.25) * math.log(2)
    p, n = elementary.exp_parts(_at_most(_at_least(-x, -40), overflowing))
    return 1 / fma(p + p, power_of_two(n - 1, x.dtype), 1)


def _tanh(x: Vector) -> Vector:
    less = _expm1_below_zero(-2 * abs(x))
    return _with_sign(abs(less / (less + 2)), x)


def _erfc_of_magnitude(x: Vector, highest: float) -> Vector:
    """Returns `erfc(min(abs(x), highest))`."""
    z = _at_most(abs(x), highest)
    t, square = 2 / (2 + z), z * z
    ratio, rounding_of_square = t * polynomial(t, _ERFC), fma(-z, z, square)

    def tail(gaussian: Vector, _: float) -> Vector:
        product = gaussian * ratio
        return fma(product, rounding_of_square, product)

    return apply_to_exp(tail, -square)


def _erfc(x: Vector) -> Vector:
    tail = _erfc_of_magnitude(x, 10.5)
    return where(x < 0, 2 - tail, tail)


def _erf(x: Vector) -> Vector:
    near_zero = x * polynomial(x * x, _ERF)
    return where(abs(x) < 0.5, near_zero, _with_sign(1 - _erfc_of_magnitude(x, 5), x))


def scaled_log1p(x: Vector, factor: float) -> Vector:
    """Returns `log1p(x / factor) * factor`.

    x must be NaN, or finite and not negative. `factor` must be a power of two.
    """
    total = fma(x, 1 / factor, 1)
    return fma(elementary.log(total), factor, fma(total - 1, -factor, x) / total)


def _softplus(x: Vector) -> Vector:
    return _at_least(x, 0) + apply_to_exp(scaled_log1p, -abs(x))


def _elu(x: Vector, alpha: Operand) -> Vector:
    return where(x >= 0, x, alpha * _expm1_below_zero(x))  # A zero keeps its sign.


# The tables list each primitive by the name of its ufunc, if it has one. An input may be a Python
# number, as long as another is a Vector.
_Table: TypeAlias = dict[str, Callable[..., Vector]]

_COMPARISONS: _Table = {
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "equal": operator.eq,
    "not_equal": operator.ne,
}
_FLOAT_TESTS: _Table = {
    "isnan": lambda x: x != x,
    "isinf": lambda x: abs(x) == math.inf,
    "isfinite": lambda x: abs(x) < math.inf,
}
_BITWISE: _Table = {
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "invert": operator.invert,
}
_FOR_ANY: _Table = {
    **_COMPARISONS,
    **conversions.BY_NAME,
    "positive": lambda x: x,
    "where": _select,
}
_FOR_NUMBERS: _Table = {
    **_FOR_ANY,
    "negative": operator.neg,
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "square": lambda x: x * x,
    "maximum": maximum,
    "minimum": _minimum,
}
_FOR_FLOATS: _Table = {
    **_FOR_NUMBERS,
    **_FLOAT_TESTS,
    "absolute": abs,
    "sign": _sign,
    "copysign": _copysign,
    "divide": operator.truediv,
    "sqrt": sqrt,
    "floor": floor,
    "ceil": lambda x: -floor(-x),
    "trunc": lambda x: _with_sign(floor(abs(x)), x),
    "rint": rint,
    "exp": _exp,
    "expm1": _expm1,
    "log": _log,
    "log1p": _log1p,
    "sin": trigonometry.sin,
    "cos": trigonometry.cos,
    "tanh": _tanh,
    "logistic": _logistic,
    "softplus": _softplus,
    "elu": _elu,
}
FLOAT32_ONLY: _Table = {"erf": _erf, "erfc": _erfc, "power": _power}
_BY_DTYPE: dict[DType, _Table] = {
    BOOL: _FOR_ANY | _BITWISE,
    **dict.fromkeys(
        map(np.dtype, dtypes.INTEGERS), _FOR_NUMBERS | _BITWISE | integer_primitives.BY_NAME
    ),
    F32: _FOR_FLOATS | FLOAT32_ONLY,
    F64: _FOR_FLOATS,
}


def exists(name: str, dtype: DType) -> bool:
    """True if there is a primitive of this name for values of this dtype."""
    return name in _BY_DTYPE[dtype]


def apply(name: str, *inputs: Operand) -> Vector:
    """Emits a primitive. The last Vector picks its version, since a condition comes first."""
    dtype = next(each.dtype for each in reversed(inputs) if isinstance(each, Vector))
    return _BY_DTYPE[dtype][name](*inputs)
