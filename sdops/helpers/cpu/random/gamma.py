"""CPU helpers for `random_gamma` and `random_log_gamma`, built on `gamma_tiles`."""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.core.errors import BadValueFound
from sdops.helpers.common.random import StreamId, lowest_log_gamma_draw, smallest_gamma_draw
from sdops.helpers.cpu.broadcasting import Broadcast
from sdops.helpers.cpu.philox import Stream
from sdops.helpers.cpu.random.gamma_tiles import GammaSampler, tile_count, underflow_exponent
from sdops.helpers.cpu.simd import elementary
from sdops.helpers.cpu.simd.control import Cell, when
from sdops.helpers.cpu.simd.kernel import Kernel, Work
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import Vector, maximum, where
from sdops.registry.catalog import helper


def finish_gamma(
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


def _draw(
    work: Work,
    out: Memory,
    stream: Stream,
    parameters: tuple[Broadcast, Broadcast],
    finish: Callable[..., list[Vector]],
) -> Vector:
    """Fills `out` with the results of `finish`. Returns True if a parameter is invalid."""
    sampler = GammaSampler(parameters, out.dtype, out.size)
    for tile in work:
        sampler.draw(stream, tile, finish, [out])
    return sampler.invalid.value


@Kernel
def _draw_gamma(
    work: Work, out: Memory, stream: Stream, alpha: Broadcast, beta: Broadcast, lowest: Vector
) -> Vector:
    return _draw(work, out, stream, (alpha, beta), partial(finish_gamma, lowest))


@Kernel
def _draw_log_gamma(
    work: Work, out: Memory, stream: Stream, alpha: Broadcast, beta: Broadcast, lowest: Vector
) -> Vector:
    return _draw(work, out, stream, (alpha, beta), partial(_finish_log_gamma, lowest))


@cache
def _unit_rate(dtype: DType) -> Broadcast:
    return Broadcast.of(np.ones((), dtype), ())


def _register(
    name: str, stream_id: StreamId, kernel: Kernel, lowest_draw: Callable[[DType], Any]
) -> None:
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
        stream, tiles = Stream.of(stream_id, seed, offset), tile_count(out.size, offset)
        alphas = Broadcast.of(alpha, out.shape)
        betas = _unit_rate(alpha.dtype) if beta is None else Broadcast.of(beta, out.shape)
        if kernel(tiles, 32, out, stream, alphas, betas, lowest_draw(out.dtype)):
            raise BadValueFound


_register("random_gamma", StreamId.GAMMA, _draw_gamma, smallest_gamma_draw)
_register("random_log_gamma", StreamId.LOG_GAMMA, _draw_log_gamma, lowest_log_gamma_draw)
