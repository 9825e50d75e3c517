"""The elementwise ops that can be fused, as functions of vectors, by the op's name."""

import math
import operator
from collections.abc import Callable

import numpy as np

from sdops.helpers.cpu.simd import elementary
from sdops.helpers.cpu.simd.elementary import layout, polynomial, power_of_two
from sdops.helpers.cpu.simd.vector import F32, F64, Vector, floor, fma, sqrt, where
from sdops.helpers.cpu.staged.underflow import apply_to_exp

# Lowest power first, from tools/fit_polynomials.py.
_ERF = (1.1283791, -0.37612608, 0.112828314, -0.026757732, 0.0047190827)
# fmt: off
_ERFC = (
    0.28208154, 0.28246716, 0.24239573, 0.20561634, -0.033780713, 0.28869414, -0.49662694,
    0.2891655, -0.060012806,
)
# fmt: on


def at_least(x: Vector, low: float) -> Vector:
    """NaN stays NaN."""
    return where(x < low, low, x)


def at_most(x: Vector, high: float) -> Vector:
    """NaN stays NaN."""
    return where(x > high, high, x)


def maximum(x: Vector, y: Vector) -> Vector:
    return where((x > y) | (x != x), x, y)


def minimum(x: Vector, y: Vector) -> Vector:
    return where((x < y) | (x != x), x, y)


def _with_sign(magnitude: Vector, x: Vector) -> Vector:
    integer = layout(x.dtype).integer
    sign = x.view(integer) & int(np.iinfo(integer).min)
    return (magnitude.view(integer) | sign).view(x.dtype)


def exp(x: Vector) -> Vector:
    bits = layout(x.dtype)
    reach = (bits.bias + bits.mantissa_bits + 2) * math.log(2)
    p, n = elementary.exp_parts(at_most(at_least(x, -reach), reach))
    # In two steps, so that the result can be subnormal or overflow.
    return p * power_of_two(n >> 1, x.dtype) * power_of_two(n - (n >> 1), x.dtype)


def _expm1_below_zero(x: Vector) -> Vector:
    q, r, n = elementary.expm1_parts(at_least(x, -40))
    scale = power_of_two(n, x.dtype)
    return fma(q * r, scale, scale - 1)


def _log(x: Vector) -> Vector:
    bits = layout(x.dtype)
    subnormal = x < 2.0 ** (1 - bits.bias)
    m, e = elementary.split_near_one(where(subnormal, x * 2.0**bits.mantissa_bits, x))
    finite = elementary.log_from_parts(m - 1, where(subnormal, e - bits.mantissa_bits, e))
    return where(x > 0, where(x < math.inf, finite, x), where(x == 0, x - math.inf, math.nan))


def _sigmoid(x: Vector) -> Vector:
    """Returns `1 / (1 + exp(-x))`. As in the portable body, that is 0 once `exp` overflows."""
    overflowing = (layout(x.dtype).bias + 1.25) * math.log(2)
    p, n = elementary.exp_parts(at_most(at_least(-x, -40), overflowing))
    return 1 / fma(p + p, power_of_two(n - 1, x.dtype), 1)


def _tanh(x: Vector) -> Vector:
    less = _expm1_below_zero(-2 * abs(x))
    return _with_sign(abs(less / (less + 2)), x)


def _erfc_of_magnitude(x: Vector, highest: float) -> Vector:
    """Returns `erfc(min(abs(x), highest))`."""
    z = at_most(abs(x), highest)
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
    """Returns `log1p(x / factor) * factor` for NaN or a finite x >= 0, and a power of two."""
    total = fma(x, 1 / factor, 1)
    return fma(elementary.log(total), factor, fma(total - 1, -factor, x) / total)


def _softplus(x: Vector) -> Vector:
    return at_least(x, 0) + apply_to_exp(scaled_log1p, -abs(x))


def _relu(x: Vector) -> Vector:
    """Returns `max(x, 0)`, which is 0 for -0 and NaN for NaN."""
    return where(x <= 0, 0, x)


def _elu(x: Vector, alpha: Vector | float) -> Vector:
    return where(x >= 0, x, alpha * _expm1_below_zero(x))  # A zero keeps its sign.


FUNCTIONS: dict[str, Callable[..., Vector]] = {
    "identity": lambda x: x,
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "realdiv": operator.truediv,
    "squaredsubtract": lambda x, y: (x - y) * (x - y),
    "maximum": maximum,
    "minimum": minimum,
    "clipbyvalue": lambda x, low, high: maximum(minimum(x, high), low),
    "negative": operator.neg,
    "abs": abs,
    "square": lambda x: x * x,
    "reciprocal": lambda x: 1 / x,
    "sqrt": sqrt,
    "rsqrt": lambda x: 1 / sqrt(x),
    "Floor": floor,
    "exp": exp,
    "log": _log,
    "relu": _relu,
    "relu6": lambda x: at_most(_relu(x), 6),
    "lrelu": lambda x, alpha: where(x > 0, x, alpha * x),
    "elu": _elu,
    "selu": lambda x: 1.0507009873554805 * _elu(x, 1.6732632423543772),
    "relu_bp": lambda x, grad: where(x > 0, grad, 0),
    "hardsigmoid": lambda x: at_most(at_least(0.2 * x + 0.5, 0), 1),
    "hardtanh": lambda x: at_most(at_least(x, -1), 1),
    "softplus": _softplus,
    "softsign": lambda x: x / (1 + abs(x)),
    "sigmoid": _sigmoid,
    "tanh": _tanh,
    "erf": _erf,
    "erfc": _erfc,
    "gelu": lambda x: x * (_erfc(x * -math.sqrt(0.5)) * 0.5),
    "gelu approximate": lambda x: (
        x * _sigmoid(math.sqrt(8 / math.pi) * fma(0.044715 * x * x, x, x))
    ),
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "equals": operator.eq,
    "not_equals": operator.ne,
    "select": where,
    "cast float32": lambda x: x.astype(F32),
    "cast float64": lambda x: x.astype(F64),
}
FLOAT32_ONLY = frozenset({"erf", "erfc", "gelu"})
