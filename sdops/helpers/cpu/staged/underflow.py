"""Exponentials whose results may be subnormal, computed without any subnormal arithmetic.

A multiplication or division that takes or gives a subnormal number, or that underflows to 0, costs
about 150 cycles on Intel processors, and an attention mask would cause one in most vectors. So the
callers work on values that are scaled up by a power of two, and remove that factor last.
"""

import math
from collections.abc import Callable

from sdops.core.dtypes import DType
from sdops.helpers.cpu.simd.control import Cell, branch
from sdops.helpers.cpu.simd.elementary import add_exponent, exp_parts, layout, power_of_two
from sdops.helpers.cpu.simd.vector import Vector, constant, maximum, where

# Exponentials are clamped this many powers of two below the smallest subnormal number, so that
# even the sum of a whole row of clamped values rounds to 0.
_CLAMP_BITS = 41
# The smallest scaled exponential stays a normal number when it is divided by 2 to this power.
_SPARE_BITS = 36
# An exponential this many powers of two above the smallest normal number needs no scaling.
_MARGIN_BITS = 10


def _scale_bits(dtype: DType) -> int:
    return layout(dtype).mantissa_bits + _CLAMP_BITS + _SPARE_BITS


def scale_factor(dtype: DType) -> float:
    """Returns the power of two that scaled values of this dtype are multiplied by."""
    return 2.0 ** _scale_bits(dtype)


def scaled_exp(x: Vector) -> Vector:
    """Returns `exp(x) * scale_factor(x.dtype)` for x <= 0, as a normal number. NaN stays NaN."""
    bits = layout(x.dtype)
    lowest = (1 - bits.bias - bits.mantissa_bits - _CLAMP_BITS) * math.log(2)
    p, n = exp_parts(maximum(constant(lowest, x.dtype), x))
    return p * power_of_two(n + _scale_bits(x.dtype), x.dtype)


def unscale(x: Vector, is_nan: Vector | None = None) -> Vector:
    """Returns `x / scale_factor(x.dtype)`, correctly rounded, for NaN or a finite x >= 0.

    A caller that already knows where x is NaN saves a comparison by passing `is_nan`.
    """
    bits, shift = layout(x.dtype), _scale_bits(x.dtype)
    smallest_normal = 2.0 ** (shift + 1 - bits.bias)
    # If the result will be a normal number, this sum doubles x. Otherwise it rounds x to the
    # spacing of the subnormal numbers, and leaves the result's bits in the mantissa. Either way,
    # only the exponent field remains to be lowered.
    total = x + maximum(x, smallest_normal)
    is_nan = x != x if is_nan is None else is_nan
    return add_exponent(total, where(is_nan, 0, constant(-shift - 1, bits.integer)))


def apply_to_exp(function: Callable[[Vector, float], Vector], x: Vector) -> Vector:
    """Returns `function(exp(x) * factor, factor) / factor` for x <= 0 and a suitable factor.

    The function's result must be proportional to the factor, and at least 1/1024 of its first
    argument. The factor is 1 unless some lane is close to underflow. Scaling does not change the
    results in the other lanes.
    """
    lowest_unscaled = (1 - layout(x.dtype).bias + _MARGIN_BITS) * math.log(2)
    result = Cell(x)
    for needs_scaling in branch((x < lowest_unscaled).any()):
        if needs_scaling:
            result.value = unscale(function(scaled_exp(x), scale_factor(x.dtype)))
        else:
            p, n = exp_parts(x)
            result.value = function(p * power_of_two(n, x.dtype), 1)
    return result.value
