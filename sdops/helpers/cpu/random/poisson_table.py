"""Poisson draws for a scalar rate, by looking uniforms up in a table of its distribution.

Unless the rate is high, the kernel builds the table on its stack. The thresholds have the same bits
as those of `common.random.poisson_table`, whose calls into NumPy take as long as tens of thousands
of draws.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from sdops.core.arrays import Array
from sdops.helpers.common.random import PoissonTable, poisson_table
from sdops.helpers.cpu.philox import BLOCKS_AT_ONCE, LOW_HALVES, Stream
from sdops.helpers.cpu.simd.control import Cell, loop, repeat_while, when
from sdops.helpers.cpu.simd.kernel import Kernel, Work
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    F64,
    I32,
    I64,
    LANES,
    U16,
    U32,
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
_TILE = 1024
_PER_BLOCK = 4
# The slots that one pass of the Philox loop serves.
_RUN = _PER_BLOCK * BLOCKS_AT_ONCE
# A guide ends with this entry, which differs from every other.
_END = 2**16 - 1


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
    guide[1 << bits] = _END
    return guide.part(0, (1 << bits) + 1)


@Kernel
def _draw_from_table(work: Work, out: Memory, stream: Stream, given: PoissonTable | Vector) -> None:
    """Fills `out` with draws. `given` is the table, or the rate from which each thread builds it.

    The guide alone settles a draw if the entry of its word's cell equals that of the next cell.
    """
    table = build_table(given, out.size) if isinstance(given, Vector) else given
    words, cells, entries = (Memory.local(_TILE, U32) for _ in range(3))
    # For each vector that has draws left to search, its first slot and then a bit for each lane.
    unsettled = Memory.local(_TILE // LANES + 1, I64)
    shift = (33 - bit_length(table.guide.size)).astype(U32)
    for unit in work:
        start = unit * _TILE - stream.offset % _PER_BLOCK
        stop = (minimum(out.size - start, _TILE) + LANES - 1) & -LANES
        first_block = stream.offset // _PER_BLOCK + unit * (_TILE // _PER_BLOCK)
        for run in loop(0, stop, _RUN):
            blocks = first_block + (run >> 2) + lane_numbers(I64, BLOCKS_AT_ONCE)
            for at, word in enumerate(stream.words(blocks)):
                words[run + _place(at)], cells[run + _place(at)] = word, word >> shift
            for line in range(0, _RUN, out.per_cache_line):
                out.prefetch(start + run + line)
        for slot in loop(0, stop, LANES):
            place = _place(slot)
            for lane in range(LANES):
                entries[slot + lane] = table.guide.load(cells[place + _place(lane)], 2).view(U32)

        count = Cell(0)
        for slot in loop(0, stop, LANES):
            reached, following = entries.load(slot) & 0xFFFF, entries.load(slot) >> 16
            out.store_clipped(start + slot, reached.view(I32) + table.lowest.astype(I32))
            lanes = (reached != following).bits()
            unsettled[count.value] = slot << LANES | lanes
            count.value += (lanes != 0).astype(I64)
        for slot in _listed_slots(unsettled, count.value):
            with when((start + slot >= 0) & (start + slot < out.size)):
                found = Cell((entries[slot] & 0xFFFF).astype(I64))
                word = words[_place(slot)].astype(U64)
                _search_table(table, found, word, stream, first_block, slot)
                out[start + slot] = (found.value + table.lowest).astype(I32)


def _place(slot: Any) -> Any:
    """Returns where a slot's word is kept. A run holds its blocks' first words, then the second."""
    return (slot & -_RUN) + (slot & _PER_BLOCK - 1) * BLOCKS_AT_ONCE + ((slot & _RUN - 1) >> 2)


def _listed_slots(listed: Memory, count: Vector) -> Iterator[Vector]:
    """Yields the slots of the set lanes, for `count` entries of a first slot and lane bits."""
    for at in loop(0, count):
        lanes = Cell(listed[at] & 2**LANES - 1)
        with repeat_while(lambda: lanes.value != 0):
            lane = bit_length(lanes.value) - 1
            lanes.value ^= 1 << lane
            yield (listed[at] >> LANES) + lane


def _search_table(
    table: PoissonTable,
    reached: Cell,
    word: Vector,
    stream: Stream,
    first_block: Vector,
    slot: Vector,
) -> None:
    """Advances `reached` past every threshold that the uniform with high word `word` reaches.

    The uniform's low word is drawn only if the high word ties with a threshold.
    """
    # Most cells hold one threshold, which is passed without an unpredictable branch.
    reached.value += (table.thresholds[reached.value] >> 31 < word).astype(I64)
    with repeat_while(lambda: table.thresholds[reached.value] >> 31 < word):
        reached.value += 1
    with when(table.thresholds[reached.value] >> 31 == word, rarely=True):
        lows = Memory.local(_PER_BLOCK, U32)
        for at, low in enumerate(stream.words(first_block + slot // _PER_BLOCK, LOW_HALVES)):
            lows[at] = low
        uniform = word << 31 | lows[slot % _PER_BLOCK].astype(U64) >> 1
        with repeat_while(lambda: table.thresholds[reached.value] <= uniform):
            reached.value += 1


@lru_cache(maxsize=32)
def _host_table(rate: float) -> PoissonTable:
    """Returns the table for a rate too high for the stack, with the guide's last entry added."""
    table = poisson_table(rate)
    return table._replace(guide=np.append(table.guide, np.uint16(_END)))


def draw_with_one_rate(out: Array, stream: Stream, rate: float) -> None:
    """Fills `out` with draws for a valid rate of at most HIGHEST_TABULATED_RATE."""
    tiles = -(-(out.size + stream.offset % _PER_BLOCK) // _TILE)
    given = rate if rate <= HIGHEST_RATE_ON_STACK else _host_table(rate)
    _draw_from_table(tiles, 64, out, stream, given)
