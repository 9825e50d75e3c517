"""Building the table for a scalar Poisson rate inside a kernel, on its stack.

The thresholds have the same bits as those of `common.random.poisson_table`, whose calls into NumPy
take as long as tens of thousands of draws.
"""

from sdops.helpers.common.random import PoissonTable
from sdops.helpers.cpu.simd.control import Cell, loop
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    F64,
    I64,
    LANES,
    U16,
    U64,
    Vector,
    bit_length,
    constant,
    lane_numbers,
    maximum,
    minimum,
    sqrt,
)

# The highest rate whose table fits, and the bits that index its thresholds and its guide.
HIGHEST_RATE_ON_STACK = 2.0**13
_THRESHOLD_BITS, _GUIDE_BITS = 11, 15
# The number of guide cells that one store fills.
_CELLS = 2 * LANES


def build_table(rate: Vector, draws: Vector) -> PoissonTable:
    """Returns the table for a rate, with a guide no larger than so many draws repay."""
    mode, reach = rate.astype(I64), (10 * sqrt(rate) + 20).astype(I64)
    lowest = maximum(mode - reach, 0)
    length = mode + reach + 1 - lowest
    thresholds = _thresholds(rate, lowest, mode - lowest, length)
    guide_bits = bit_length(minimum(length, draws)) + (_GUIDE_BITS - _THRESHOLD_BITS)
    return PoissonTable(lowest, thresholds, _guide(thresholds, guide_bits))


def _thresholds(rate: Vector, lowest: Vector, peak: Vector, length: Vector) -> Memory:
    """Returns the cumulative probabilities from `lowest` on. `peak` is the index of the mode."""
    weights, thresholds = (Memory.local(2**_THRESHOLD_BITS + LANES, each) for each in (F64, U64))
    # Each weight starts as its ratio to its neighbour on the side of the mode.
    for at in loop(0, peak, LANES):
        weights[at] = (lowest + at + 1 + lane_numbers()).astype(F64) / rate
    for at in loop(peak + 1, length, LANES):
        weights[at] = rate / (lowest + at + lane_numbers()).astype(F64)
    weights[peak] = 1
    for start, stop, step in ((peak - 1, -1, -1), (peak + 1, length, 1)):
        product = Cell(constant(1, F64))
        for at in loop(start, stop, step):
            product.value *= weights[at]
            weights[at] = product.value

    total = Cell(constant(0, F64))
    for at in loop(0, length):
        total.value += weights[at]
        weights[at] = total.value
    weights[length] = total.value.splat(LANES)
    for at in loop(0, length, LANES):
        thresholds[at] = (weights.load(at) / total.value * 2.0**63).astype(U64)
    return thresholds.part(0, length)


def _guide(thresholds: Memory, bits: Vector) -> Memory:
    """Returns how many thresholds a word has surely reached, for each value of its top bits."""
    guide, filled = Memory.local(2**_GUIDE_BITS + _CELLS, U16), Cell(0)
    shift = (63 - bits).view(U64)
    for reached in loop(0, thresholds.size):
        stop = ((thresholds[reached] + ((1 << shift) - 1)) >> shift).view(I64)
        # Cells that are filled beyond `stop` are overwritten by later thresholds.
        for cell in loop(filled.value, stop, _CELLS):
            guide[cell] = reached.splat(_CELLS)
        filled.value = stop
    return guide.part(0, 1 << bits)
