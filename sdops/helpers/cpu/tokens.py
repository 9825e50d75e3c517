"""The CPU helper for `sample_tokens`. docs/randomness.md is its specification.

A row is read twice. The first pass finds the highest logit of each of some groups of tokens. The
k-th highest of those is a floor for the top k, so the second pass copies out few more than k
candidates. Both cuts are then found by selection, and the draw inverts the weights that are left.
The weights are integers, so their sums are exact in any order.
"""

import math
from collections.abc import Iterator
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.core.errors import BadValueFound
from sdops.core.memory import aligned_empty
from sdops.helpers.common.random import StreamId
from sdops.helpers.common.tokens import DEFAULTS, Settings, converted
from sdops.helpers.cpu.philox import Stream
from sdops.helpers.cpu.selection import Selection, append_selected, first_above, indices_from
from sdops.helpers.cpu.simd import elementary
from sdops.helpers.cpu.simd.control import Cell, loop, report_fault, when
from sdops.helpers.cpu.simd.kernel import Kernel, Scratch, Work
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    F64,
    I32,
    I64,
    LANES,
    U64,
    Vector,
    bit_length,
    constant,
    full,
    maximum,
    minimum,
    multiply_wide,
    split,
    where,
)
from sdops.registry.catalog import helper

# The number of logits that are read at a time, which is also the least number of groups.
_STRIDE = 4 * LANES
# With at least this many groups for each of the top k, few of those share a group.
_GROUPS_PER_TOKEN = 4
# The number of logits that is worth waking a thread for.
_LOGITS_PER_THREAD = 2**18


def _strides(row: Memory) -> Iterator[tuple[Vector, Vector]]:
    """Yields the start and the logits of each stride of a row. The last is padded with -inf."""
    whole = row.size & -_STRIDE
    for at in loop(0, whole, _STRIDE):
        yield at, row.load(at, _STRIDE)
    yield whole, row.load_clipped(whole, -math.inf, _STRIDE)


class _Candidates(NamedTuple):
    """A thread's scratch arrays, for the tokens of a row that may be drawn, in their own order."""

    weights: Any
    logits: Any
    tokens: Any
    selection: Selection

    @classmethod
    def make(cls, size: int, real: DType) -> "_Candidates":
        """Allocates the arrays as one block, which the C allocator can reuse in the next call."""
        room = size + -size % _STRIDE + _STRIDE
        block = aligned_empty((room * (16 + 2 * real.itemsize),), np.dtype(np.uint8))
        arrays, start = [], 0
        for dtype in (I64, real, I32, elementary.layout(real).integer, I32):
            arrays.append(np.ndarray(room, dtype, block, start))
            start += room * dtype.itemsize
        weights, logits, tokens, keys, indices = arrays
        return cls(weights, logits, tokens, Selection(keys, indices))

    def find_group_peaks(self, row: Memory, groups: Vector) -> Vector:
        """Writes each group's highest logit to `logits`, and returns the highest of all.

        Token t is in group `t % groups`, where `groups` is a power of two. NaN counts as +inf.
        """
        peaks = self.logits
        for at in loop(0, groups, LANES):
            peaks[at] = full(-math.inf, row.dtype)
        for at, given in _strides(row):
            logits = minimum(given, math.inf)
            peaks[at & (groups - 1)] = maximum(logits, peaks.load(at & (groups - 1), _STRIDE))
        highest = Cell(full(-math.inf, row.dtype))
        for at in loop(0, groups, LANES):
            highest.value = maximum(highest.value, peaks.load(at))
        return highest.value.reduce(maximum)

    def collect(self, row: Memory, floor: Vector) -> Vector:
        """Copies out the tokens whose logits are finite and at least `floor`. Returns how many."""
        count, floor = Cell(0), maximum(floor, float(np.finfo(row.dtype).min))
        for start, logits in _strides(row):
            # This row is in the cache by now, so there is time to fetch the next.
            for line in range(0, _STRIDE, row.per_cache_line):
                row.prefetch(row.size + start + line)
            with when((reduce(maximum, split(logits)) >= floor).any()):
                for at in loop(start, start + _STRIDE, LANES):
                    part = row.load_clipped(at, -math.inf)
                    columns = (self.logits, part), (self.tokens, indices_from(at))
                    append_selected(count, part >= floor, *columns)
        self.logits[count.value] = full(-math.inf, row.dtype)
        return count.value

    def weigh(self, count: Vector, peak: Vector, temperature: Vector, size: Vector) -> Vector:
        """Writes the candidates' weights, for a row of `size` tokens, and returns their total."""
        totals = Cell(full(0, I64))
        for at in loop(0, count, LANES):
            p, n = elementary.exp_parts(maximum((self.logits.load(at) - peak) / temperature, -64))
            unit_bits = (62 - bit_length(size - 1)).astype(n.dtype)
            self.weights[at] = weights = elementary.add_exponent(p, n + unit_bits).astype(I64)
            totals.value += weights
        return totals.value.reduce(Vector.__add__)

    def drop_after(self, count: Vector, last: Vector) -> Vector:
        """Zeroes the weights of the candidates that rank below `last`. Returns the new total."""
        totals, lowest = Cell(full(0, I64)), self.logits[last]
        for at in loop(0, count, LANES):
            logits, is_early = self.logits.load(at), indices_from(at) <= last.astype(I32)
            is_kept = (logits > lowest) | (logits == lowest) & is_early
            self.weights[at] = weights = where(is_kept, self.weights.load(at), 0)
            totals.value += weights
        return totals.value.reduce(Vector.__add__)


def _part_of(total: Vector, fraction: Vector) -> Vector:
    """Returns `total * fraction / 2**64`, rounded down, for a uint64 `fraction`."""
    return multiply_wide(fraction, total.view(U64))[0].view(I64)


def _draw_token(row: Memory, settings: Settings, candidates: _Candidates, token: Memory) -> None:
    """Writes one row's token to `token[0]`, or reports a fault. `settings` holds scalars."""
    seed, position, temperature, top_k, top_p = settings
    is_greedy = temperature < 2.0**-126
    k = where(is_greedy, 1, where(top_k > 0, minimum(top_k, row.size), row.size))
    has_floor = 2 * _GROUPS_PER_TOKEN * k <= row.size
    groups = 1 << bit_length(where(has_floor, _GROUPS_PER_TOKEN * k - 1, 0) | _STRIDE - 1)
    peak = candidates.find_group_peaks(row, groups)

    is_valid = (abs(peak) < math.inf) & (position >= 0) & (top_k >= -1)
    is_valid &= (temperature >= 0) & (temperature < math.inf) & (top_p >= 0) & (top_p <= 1)
    report_fault(~is_valid)
    with when(is_valid):
        cut = partial(candidates.selection.cut, candidates.logits)
        floor = Cell(where(k == 1, peak, -math.inf))
        with when(has_floor & (k > 1)):
            floor.value = candidates.logits[cut(groups, None, k - 1)]
        count = candidates.collect(row, floor.value)

        divisor = where(is_greedy, 1, temperature).astype(row.dtype)
        total = Cell(candidates.weigh(count, peak, divisor, row.size))
        with when(k < count):
            total.value = candidates.drop_after(count, cut(count, None, k - 1))
        with when(top_p < 1):
            share = (top_p.astype(F64) * (2.0**64 - 2.0**44)).astype(U64)
            last = cut(count, candidates.weights, _part_of(total.value, share))
            total.value = candidates.drop_after(count, last)

        stream = Stream(seed, constant(StreamId.TOKENS, I64), 0)
        point = Cell(_part_of(total.value, stream.wide_words(position)[0]))
        token[0] = candidates.tokens[first_above(candidates.weights, point)]


@Kernel
def _draw(
    work: Work, out: Memory, logits: Memory, settings: Settings, candidates: _Candidates
) -> None:
    size = logits.size // out.size
    for row in work:
        own = Settings(*(each[minimum(row, each.size - 1)] for each in settings))
        _draw_token(logits.part(row * size, size), own, candidates, out.part(row, 1))


@helper("sample_tokens", screens=True)
def _sample_tokens(logits: Array, *inputs: Array | None, out: Array) -> None:
    pairs = zip(converted(Settings(*inputs), out.shape, np), DEFAULTS, strict=True)
    settings = Settings(*[default if given is None else given for given, default in pairs])
    size = logits.shape[-1]
    candidates = Scratch(partial(_Candidates.make, size, dtypes.working_dtype(logits.dtype)))
    if _draw(out.size, _LOGITS_PER_THREAD // (size + 1024), out, logits, settings, candidates):
        raise BadValueFound
