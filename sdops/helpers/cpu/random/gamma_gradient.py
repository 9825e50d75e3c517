"""The CPU helper for `random_gamma_grad`: the derivative of a gamma draw x by its shape a.

`common/gamma_gradient.py` describes the three methods. Here a "slope" is a derivative by a, and
`excess` is `log(x) - digamma(a + 1)`.
"""

import math
from collections.abc import Iterator

from sdops.core.arrays import Array
from sdops.helpers.common.beta_gradient import DIGAMMA_SERIES
from sdops.helpers.common.gamma_gradient import PLANS, Plan, expansion
from sdops.helpers.cpu.broadcasting import Broadcast
from sdops.helpers.cpu.simd import elementary
from sdops.helpers.cpu.simd.control import Cell, loop, when
from sdops.helpers.cpu.simd.kernel import Kernel, Work
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    F64,
    LANES,
    Vector,
    ceil_div,
    constant,
    fma,
    full,
    maximum,
    minimum,
    where,
)
from sdops.registry.catalog import helper

TILE = 512


def _by_expansion(plan: Plan, ratio: Vector, u: Vector, inverse: Vector) -> Vector:
    """Returns the derivative by the asymptotic expansion, given x / a, log(x / a) and 1 / a."""
    total = constant(0, F64)
    for row in expansion(plan)[::-1]:
        total = fma(total, inverse, elementary.polynomial(u, tuple(row)))
    return ratio * total


def _by_series(plan: Plan, a: Vector, x: Vector, excess: Vector) -> Vector:
    """Returns the derivative by the power series of the incomplete gamma function.

    The series `1 + x / (a + 1) * (1 + x / (a + 2) * ...)` is kept as `top / bottom`, so that no
    step divides.
    """
    scale = 1 / (a + plan.series_terms)
    step = x * scale
    top, bottom, top_slope, bottom_slope = (Cell(full(each, F64)) for each in (1, 1, 0, 0))
    for k in loop(plan.series_terms, 0, -1):
        factor = (a + k.astype(F64)) * scale
        bottom_slope.value = fma(bottom_slope.value, factor, bottom.value * scale)
        bottom.value *= factor
        top_slope.value = fma(top_slope.value, step, bottom_slope.value)
        top.value = fma(top.value, step, bottom.value)
    inverse = 1 / bottom.value
    total = top.value * inverse
    slope = fma(-total, bottom_slope.value, top_slope.value) * inverse
    return -(x / a) * fma(excess, total, slope)


def _by_continued_fraction(plan: Plan, a: Vector, x: Vector, excess: Vector) -> Vector:
    """Returns the derivative by the continued fraction of the incomplete gamma function.

    The fraction `x / (x + 1 - a + 1 * (a - 1) / (x + 3 - a + 2 * (a - 2) / ...))` is kept as
    `q / p`.
    """
    scale = 1 / x
    p, p_slope = Cell((x - a + (2 * plan.fraction_terms + 1)) * scale), Cell(-scale)
    q, q_slope = Cell(full(1, F64)), Cell(full(0, F64))
    for term in loop(plan.fraction_terms, 0, -1):
        k = term.astype(F64)
        b, c, c_slope = (x - a + (2 * k - 1)) * scale, (a - k) * scale, k * scale
        rest = fma(c, q_slope.value, scale * q.value)
        q_slope.value = p_slope.value
        p_slope.value = fma(b, p_slope.value, fma(c_slope, rest, -scale * p.value))
        p.value, q.value = fma(b, p.value, c_slope * c * q.value), p.value
    total = q.value / p.value
    return fma(excess + 1 / a, total, fma(-total, p_slope.value, q_slope.value) / p.value)


def _excess(plan: Plan, a: Vector, u: Vector, inverse: Vector) -> Vector:
    """Returns `log(x) - digamma(a + 1)`, given `u = log(x / w)` and `inverse = 1 / w`.

    Here w is a, shifted up if a is too small for the digamma function's asymptotic series.
    """
    top, bottom = constant(0, F64), constant(1, F64)
    for k in range(1, plan.large_shape):
        top, bottom = fma(top, a + k, bottom), bottom * (a + k)
    series = fma(elementary.polynomial(inverse * inverse, DIGAMMA_SERIES), inverse, 0.5)
    return fma(series, inverse, u) + where(a < plan.large_shape, top / bottom, -inverse)


def _derivative(plan: Plan, a: Vector, x: Vector) -> Vector:
    """Returns dx/da, using the method that suits each lane.

    The result is NaN for an invalid a or x, and 0 where x is 0.
    """
    shape_valid = (a > 0) & (a < math.inf)
    valid, zero = shape_valid & (x > 0) & (x < math.inf), shape_valid & (x == 0)
    a, x = where(valid, a, 1), where(valid, x, 1)
    large = a >= plan.large_shape
    w = where(large, a, a + plan.large_shape)
    (x_mantissa, x_exponent), (w_mantissa, w_exponent) = map(elementary.frexp, (x, w))
    u = elementary.log_from_mantissa(x_mantissa / w_mantissa, x_exponent - w_exponent)
    central, high = large & (abs(u) <= 1), x >= maximum(a, plan.high_draw)

    result, inverse = Cell(full(0, F64)), 1 / w
    with when(central.any()):
        result.value = _by_expansion(plan, x * inverse, u, inverse)
    with when((~central).any()):
        excess = _excess(plan, a, u, inverse)
        for method, chosen in (
            (_by_series, ~central & ~high),
            (_by_continued_fraction, ~central & high),
        ):
            with when(chosen.any()):
                result.value = where(chosen, method(plan, a, x, excess), result.value)
    return where(valid, result.value, where(zero, 0, constant(math.nan, F64)))


def read_in_tiles(
    work: Work, out: Memory, inputs: tuple[Broadcast, ...]
) -> Iterator[tuple[Vector, list[Vector]]]:
    """Yields each vector's position in `out`, and the broadcast `inputs` there as float64."""
    tiles = [Memory.local(TILE + 2 * LANES, F64) for _ in inputs]
    for unit in work:
        start = unit * TILE
        size = minimum(out.size - start, TILE)
        for given, tile in zip(inputs, tiles, strict=True):
            given.read(tile, start * 0, start, size)
        for at in loop(0, size, LANES):
            yield start + at, [tile.load(at) for tile in tiles]


@Kernel
def _differentiate(work: Work, out: Memory, inputs: tuple[Broadcast, Broadcast]) -> None:
    """Writes dx/da to `out`, for the broadcast `inputs` a and x."""
    for at, (a, x) in read_in_tiles(work, out, inputs):
        out.store_clipped(at, _derivative(PLANS[out.dtype == F64], a, x))


@helper("random_gamma_grad")
def _gamma_grad(alpha: Array, sample: Array, *, out: Array) -> None:
    inputs = tuple(Broadcast.of(each, out.shape) for each in (alpha, sample))
    _differentiate(ceil_div(out.size, TILE), 16, out, inputs)
