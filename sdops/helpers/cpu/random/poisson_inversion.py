"""Poisson draws at rates below 32, by inversion: adding probabilities until they pass a uniform.

A draw is defined by the sum in float64. A sum in float32 is several times quicker, and gives the
same count unless the uniform is very near one of the partial sums.
"""

import numpy as np

from sdops.helpers.common.random import INVERSE_FACTORIALS
from sdops.helpers.cpu.simd import elementary
from sdops.helpers.cpu.simd.control import Cell, repeat_while
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    F32,
    I32,
    U16,
    U32,
    Vector,
    fma,
    full,
    maximum,
    minimum,
    shuffle,
    where,
)

MAX_TERMS = len(INVERSE_FACTORIALS)
_TERMS_PER_STEP = 4
# The estimate takes powers of the rate over this scale, which keeps them in float32's range.
_SCALE = 16.0
SCALED_INVERSE_FACTORIALS = (INVERSE_FACTORIALS[:64] * _SCALE ** np.arange(64)).astype(F32)
# A partial sum less the uniform is off by under 6e-6 in float32: 2e-6 each from the roundings of
# 64 sums and of a typical term's products, and the rest from the inputs and the exponential.
_MARGIN = 2.0**-16
# A lower rate is raised to this one, so that no power is subnormal, which some processors are
# slow at.
_LOWEST_RATE = 2.0**-22


def draw_by_inversion(rate: Vector, uniform: Vector, inverse_factorials: Memory) -> Vector:
    """Returns the number of cumulative probabilities below the uniform, at most MAX_TERMS."""
    power, left = Cell(elementary.add_exponent(*elementary.exp_parts(-rate))), Cell(uniform)
    count, k = Cell(full(0, I32)), Cell(0)
    with repeat_while(lambda: (left.value > 0).any() & (k.value < MAX_TERMS)):
        for step in range(_TERMS_PER_STEP):
            left.value = fma(-power.value, inverse_factorials[k.value + step], left.value)
            count.value = where(left.value > 0, count.value + 1, count.value)
            power.value *= rate
        k.value += _TERMS_PER_STEP
    return count.value


def estimate_inversion(rate: Vector, word: Vector, coefficients: Memory) -> tuple[Vector, Vector]:
    """Returns a count, and whether it is surely the one that `draw_by_inversion` would return.

    `word` is the uniform's high word, and `coefficients` holds SCALED_INVERSE_FACTORIALS.
    """
    rate = maximum(rate.astype(F32), _LOWEST_RATE)
    power = Cell(elementary.add_exponent(*elementary.exp_parts(-rate)))
    # This is the partial sum less the uniform, plus the margin. Where it is negative, the exact sum
    # is below the uniform, and where it exceeds twice the margin, the exact sum is above.
    excess = Cell(fma((word >> 1).view(I32).astype(F32), -(2.0**-31), _MARGIN))
    # This is the lowest excess as an unsigned integer, and so the first that is not negative. Its
    # count replaces its low 16 bits.
    first, k = Cell(full(2**32 - 1, U32, rate.lanes)), Cell(0)
    low_halves = [half + 2 * rate.lanes * (1 - half % 2) for half in range(2 * rate.lanes)]
    with repeat_while(lambda: (first.value.view(I32) < 0).any() & (k.value < coefficients.size)):
        for step in range(_TERMS_PER_STEP):
            excess.value = fma(power.value, coefficients[k.value + step], excess.value)
            counts = k.value.astype(U16).splat(2 * rate.lanes) + step
            marked = shuffle(excess.value.view(U16), counts, low_halves).view(U32)
            first.value = minimum(first.value, marked)
            power.value *= rate * (1 / _SCALE)
        # A finished lane's power would go on shrinking, to subnormal numbers.
        power.value = where(excess.value.view(I32) < 0, power.value, 0)
        k.value += _TERMS_PER_STEP
    return (first.value & 0xFFFF).view(I32), (first.value & 0xFFFF0000).view(F32) > 2 * _MARGIN
