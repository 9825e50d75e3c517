"""A parallel check for inf and NaN, which shows whether a fast reduction may have overflowed."""

import math

from sdops.core.arrays import Array
from sdops.helpers.cpu.segment.accumulators import CHUNK_ELEMENTS
from sdops.helpers.cpu.simd.control import Cell
from sdops.helpers.cpu.simd.kernel import Kernel, Work, source
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import BOOL, LANES, Vector, ceil_div, full


@Kernel
def _find_inf_or_nan(work: Work, values: Memory) -> Vector:
    found = Cell(full(0, BOOL))
    for unit in work:
        found.value |= ~(abs(values.load_clipped(unit * LANES)) < math.inf)
    return found.value.any()


def all_finite(values: Array) -> bool:
    """True if `values` holds no inf or NaN."""
    grain = 4 * CHUNK_ELEMENTS // LANES
    return not _find_inf_or_nan(ceil_div(values.size, LANES), grain, source(values))
