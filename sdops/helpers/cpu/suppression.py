"""The CPU helper for non-maximum suppression.

Boxes are sorted by score a batch at a time, and only until the output is full.
"""

import math

import numpy as np

from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.helpers.common.non_max_suppression import limits
from sdops.helpers.cpu.ranking import STRIDE, Ranking, as_key, no_key
from sdops.helpers.cpu.simd.control import Cell, loop, repeat_while, when
from sdops.helpers.cpu.simd.kernel import Kernel, Work, scratch, source
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    BOOL,
    I32,
    I64,
    LANES,
    Vector,
    ceil_div,
    constant,
    full,
    maximum,
    minimum,
    where,
)
from sdops.registry.catalog import helper

# Kept boxes are stored in groups: this many tops, then as many lefts, bottoms, rights and areas.
_GROUP = 2 * LANES
_FIELDS = 5


def _load_box(boxes: Memory, number: Vector) -> list[Vector]:
    """Returns the top, left, bottom, right and area of box `number`."""
    y1, x1, y2, x2 = (boxes[4 * number + at] for at in range(4))
    # A NaN corner makes the area NaN, and so every overlap too, which exceeds no threshold.
    area = abs(y2 - y1) * abs(x2 - x1)
    return [minimum(y1, y2), minimum(x1, x2), maximum(y1, y2), maximum(x1, x2), area]


def _is_suppressed(box: list[Vector], kept: Memory, count: Vector, limit: Vector) -> Vector:
    """True if the IoU of `box` with any of the `count` kept boxes is above `limit`."""
    first, found = Cell(0), Cell(constant(0, BOOL))
    with repeat_while(lambda: (first.value < count) & ~found.value):
        starts = (first.value * _FIELDS + field * _GROUP for field in range(_FIELDS))
        top, left, bottom, right, area = (kept.load(start, _GROUP) for start in starts)
        height = maximum(minimum(box[2], bottom) - maximum(box[0], top), 0)
        shared = height * maximum(minimum(box[3], right) - maximum(box[1], left), 0)
        found.value = (shared / (box[4] + area - shared) > limit).any()
        first.value += _GROUP
    return found.value


def _keep(box: list[Vector], kept: Memory, count: Vector) -> None:
    """Appends `box` to the `count` boxes that are in `kept`."""
    slot = count % _GROUP
    start = (count - slot) * _FIELDS
    with when(slot == 0):
        kept[start] = full(0, kept.dtype, _GROUP * _FIELDS)
    for field, value in enumerate(box):
        kept[start + field * _GROUP + slot] = value


@Kernel
def _suppress(
    work: Work,
    out: Memory,
    counts: Memory,
    boxes: Memory,
    scores: Memory,
    thresholds: tuple[Vector, Vector],
    ranking: Ranking,
    kept: Memory,
) -> None:
    """Writes the indices of the kept boxes to `out`, best first, and their count to `counts[0]`.

    `thresholds` holds the IoU threshold and the score threshold.
    """
    absent = no_key(ranking.keys.dtype)
    for _ in work:
        for first in loop(0, ceil_div(scores.size, STRIDE) * STRIDE, LANES):
            vector = scores.load_clipped(first, -math.inf)
            ranking.keys[first] = where(vector > thresholds[1], as_key(vector), absent)

        count, wanted, more = Cell(0), Cell(2 * out.size), Cell(constant(1, BOOL))
        with repeat_while(lambda: more.value & (count.value < out.size)):
            picked, at = ranking.pick(scores.size, wanted.value), Cell(0)
            with repeat_while(lambda: (at.value < picked) & (count.value < out.size)):
                number = ranking.order[at.value].astype(I64)
                ranking.keys[number], box = absent, _load_box(boxes, number)
                with when(~_is_suppressed(box, kept, count.value, thresholds[0])):
                    _keep(box, kept, count.value)
                    out[count.value] = number
                    count.value += 1
                at.value += 1
            more.value = picked >= wanted.value
            wanted.value *= 4
        counts[0] = count.value


@helper("non_max_suppression", screens=True)
def _non_max_suppression(boxes: Array, scores: Array, max_output: Array, *given: Array) -> Array:
    thresholds, real = limits(boxes.dtype, *given), dtypes.working_dtype(boxes.dtype)
    out, counts = np.empty(min(int(max_output), len(boxes)), I32), np.zeros(1, I64)
    ranking = Ranking.scratch(len(boxes), real, tie_keys=False)
    kept = scratch((out.size + _GROUP) * _FIELDS, real)
    _suppress(1, 1, out, counts, source(boxes), source(scores), thresholds, ranking, kept)
    return out[: counts[0]].copy()
