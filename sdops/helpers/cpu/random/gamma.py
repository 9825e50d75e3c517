"""CPU helpers for `random_gamma` and `random_log_gamma`, built on `gamma_tiles`."""

import math
from functools import partial
from typing import Any

import numpy as np

from sdops.core.arrays import Array
from sdops.core.errors import BadValueFound
from sdops.helpers.common.random import StreamId, lowest_log_gamma_draw, smallest_gamma_draw
from sdops.helpers.cpu.broadcasting import Broadcast
from sdops.helpers.cpu.philox import Stream
from sdops.helpers.cpu.random.gamma_tiles import GammaSampler, tile_count, underflow_exponent
from sdops.helpers.cpu.simd import elementary
from sdops.helpers.cpu.simd.control import Cell, when
from sdops.helpers.cpu.simd.kernel import Kernel, Work, target
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import Vector, maximum, where
from sdops.registry.catalog import helper


def _finish_gamma(
    tiny: Vector, gamma: Vector, slack: Vector, alpha: Vector, beta: Vector
) -> list[Vector]:
    """Returns the draw for shape `alpha` and rate `beta`, raised to at least `tiny`.

    `gamma` is an accepted draw of rate 1, and `slack` is an independent exponential draw. Where
    alpha is below 1, `gamma` was drawn for alpha + 1, and is multiplied by `exp(-slack / alpha)`.
    """
    boosted, draw = alpha < 1, Cell(gamma / beta)
    with when(boosted.any()):
        p, n = elementary.exp_parts(maximum(-slack / alpha, underflow_exponent(alpha.dtype)))
        scaled = draw.value * p
        draw.value = where(boosted, elementary.scale_down(scaled, n), draw.value)
        with when((scaled == math.inf).any(), rarely=True):
            # A tiny beta overflowed the quotient, which 2**n may bring back into range.
            m, e = elementary.frexp(beta)
            rescued = elementary.ldexp(gamma / m * p, n - e)
            draw.value = where(boosted & (scaled == math.inf), rescued, draw.value)
    return [maximum(draw.value, tiny)]


def _finish_log_gamma(
    lowest: Vector, gamma: Vector, slack: Vector, alpha: Vector, beta: Vector
) -> list[Vector]:
    """Returns the logarithm of the draw for `alpha` and `beta`, raised to at least `lowest`.

    The draw itself is never formed, so it cannot underflow.
    """
    draw = Cell(elementary.log(gamma))
    with when((beta != 1).any()):
        draw.value -= elementary.log_from_mantissa(*elementary.frexp(beta))
    with when((alpha < 1).any()):
        draw.value -= where(alpha < 1, slack / alpha, 0)
    return [maximum(draw.value, lowest)]


@Kernel
def _draw(
    work: Work,
    out: Memory,
    stream: Stream,
    parameters: tuple[Broadcast, Broadcast],
    lowest: Vector,
    *,
    logarithm: bool,
) -> Vector:
    """Fills `out` with gamma draws or their logarithms. Returns True if a parameter is invalid."""
    sampler = GammaSampler(parameters, out.dtype, out.size)
    for tile in work:
        sampler.draw(
            stream, tile, partial(_finish_log_gamma if logarithm else _finish_gamma, lowest), [out]
        )
    return sampler.invalid.value


def _register(name: str, stream_id: StreamId, *, logarithm: bool) -> None:
    """Registers the helper for `random_gamma` or `random_log_gamma`."""

    @helper(name, screens=True)
    def sample(
        shape: Array,
        alpha: Array,
        beta: Array | None,
        *,
        seed: int,
        offset: int,
        out: Array,
        **_: Any,
    ) -> None:
        given = (alpha, np.ones((), alpha.dtype) if beta is None else beta)
        parameters = tuple(Broadcast.of(each, out.shape) for each in given)
        lowest = (lowest_log_gamma_draw if logarithm else smallest_gamma_draw)(out.dtype)
        stream, tiles = Stream.of(stream_id, seed, offset), tile_count(out.size, offset)
        if _draw(tiles, 32, target(out), stream, parameters, lowest, logarithm=logarithm):
            raise BadValueFound


_register("random_gamma", StreamId.GAMMA, logarithm=False)
_register("random_log_gamma", StreamId.LOG_GAMMA, logarithm=True)
