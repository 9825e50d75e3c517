"""Categorical draws without replacement, for `random_multinomial`.

This is the Gumbel top-k method: the classes are drawn in order of their logits plus Gumbel noise.
"""

import math

from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.core.errors import BadValueFound
from sdops.helpers.common.random import StreamId
from sdops.helpers.cpu.philox import Stream
from sdops.helpers.cpu.ranking import STRIDE, Ranking, as_key, no_key
from sdops.helpers.cpu.simd import elementary
from sdops.helpers.cpu.simd.control import Cell, loop
from sdops.helpers.cpu.simd.kernel import Kernel, Work
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    BOOL,
    LANES,
    Vector,
    constant,
    interleave,
    lane_numbers,
    where,
)


@Kernel
def _draw(
    work: Work,
    out: Memory,
    logits: Memory,
    stream: Stream,
    rows: Vector,
    strides: tuple[Vector, Vector],
    ranking: Ranking,
) -> Vector:
    """Writes each row's draws to `out`, and returns True if a row is invalid.

    A row is invalid if it holds NaN or +inf, or has fewer finite logits than draws.
    """
    classes, draws = logits.size // rows, out.size // rows
    invalid, noise = Cell(constant(0, BOOL)), Memory.local(STRIDE, logits.dtype)
    for number in work:
        row, first = logits.part(number * classes, classes), number * strides[0]
        index = (stream.offset + first).splat(LANES)
        for start in loop(0, classes, STRIDE):
            uniforms = stream.uniforms(index, (start >> 2) + lane_numbers(), logits.dtype)
            a, b, c, d = (each.exponential_of_complement() for each in uniforms)
            noise[0] = -elementary.log(interleave(interleave(a, c), interleave(b, d)))
            for at in loop(0, STRIDE, LANES):
                logit, gumbel = row.load_clipped(start + at, -math.inf), noise.load(at)
                invalid.value |= (~(logit < math.inf)).any()
                # The sum's rounding error is the second sort key. Without it, equal logits so large
                # that the noise is rounded away would all tie.
                total = logit + gumbel
                added = total - logit
                ranking.tie_keys[start + at] = as_key(logit - (total - added) + (gumbel - added))
                absent = no_key(ranking.keys.dtype)
                ranking.keys[start + at] = where(abs(logit) < math.inf, as_key(total), absent)
        invalid.value |= ranking.pick(classes, draws) < draws
        for draw in loop(0, where(invalid.value, 0, draws)):
            out[first + draw * strides[1]] = ranking.order[draw]
    return invalid.value


def draw(out: Array, by_row: Array, strides: tuple[int, int], seed: int, offset: int) -> None:
    """Fills `out` with distinct classes for each row of the logits `by_row`.

    `strides` holds the steps in `out` between rows and between draws. Raises BadValueFound if a row
    is invalid.
    """
    rows, classes = by_row.shape
    stream = Stream.of(StreamId.WITHOUT_REPLACEMENT, seed, offset)
    ranking = Ranking.scratch(classes, dtypes.working_dtype(by_row.dtype), tie_keys=True)
    grain = 2**15 // (classes + STRIDE + 8 * out.size // rows)
    if _draw(rows, grain, out, by_row, stream, rows, strides, ranking):
        raise BadValueFound
