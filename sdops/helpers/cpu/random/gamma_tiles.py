"""The gamma sampler behind the gamma, beta and Dirichlet ops, which works a tile at a time.

A tile is up to 1024 consecutive elements, and a slot is an index within a tile. The first attempts
of a tile are made in order, and a squeeze test accepts nearly all of them without a logarithm. The
other slots are packed together for the full test, and the few that fail it are tried again.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from sdops.core.dtypes import DType
from sdops.helpers.cpu.broadcasting import Broadcast
from sdops.helpers.cpu.philox import Stream
from sdops.helpers.cpu.random.gamma_attempt import Candidate, Noise
from sdops.helpers.cpu.random.gamma_noise import SLOTS_AT_ONCE, FirstNoise, retry_noise
from sdops.helpers.cpu.simd.control import Cell, branch, loop, repeat_while, when
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    BOOL,
    F32,
    I32,
    I64,
    LANES,
    U32,
    U64,
    Operand,
    Vector,
    constant,
    full,
    lane_numbers,
    maximum,
    minimum,
    where,
)

TILE = 1024
# The slots that are tested at once.
GROUP = 2 * LANES
# The length of a tile's buffers, which leaves room for vectors that overrun the tile.
BUFFER_SIZE = TILE + 2 * GROUP
# An alpha below 1 needs the full test's slack, so the squeeze pays only if fewer than one alpha in
# this many is below 1.
_SQUEEZE_RATIO = 6

# Turns an accepted draw into the values to store, as `GammaSampler.draw` describes.
_Finish = Callable[..., Sequence[Vector]]


def underflow_exponent(dtype: DType) -> int:
    """Returns an exponent so low that any draw times `exp(exponent)` underflows."""
    return -200 if dtype == F32 else -1500


def tile_count(size: int, offset: int) -> int:
    """Returns the number of tiles that cover `size` elements from stream index `offset` on."""
    return -(-(size + offset % 2) // TILE)


class _Parameter(NamedTuple):
    """A distribution parameter, and a buffer that holds its values for the current tile."""

    given: Broadcast
    tile: Memory

    @classmethod
    def of(cls, given: Broadcast, dtype: DType, size: Vector) -> "_Parameter":
        """Returns the parameter with its first value in every slot of its buffer.

        A scalar parameter's buffer then never needs to be filled again.
        """
        tile = Memory.local(BUFFER_SIZE, dtype)
        for slot in loop(0, minimum(size + 2 * GROUP, BUFFER_SIZE), LANES):
            tile[slot] = given.values[0].splat(LANES)
        return cls(given, tile)

    def read(self, start: Vector, first: Vector, stop: Vector, limit: float) -> Vector:
        """Fills the slots from `first` to `stop`. Returns True if a value is not in (0, limit)."""
        varies = self.given.values.size > 1
        with when(varies):
            self.given.read(self.tile, first, start + first, stop - first)
        # Less one and as unsigned integers, the bits of positive floats are below all others.
        unsigned = U32 if self.tile.dtype == F32 else U64
        highest = Cell(full(0, unsigned))
        for slot in loop(0, where(varies, stop, 1), LANES):
            highest.value = maximum(self.tile.load(slot).view(unsigned) - 1, highest.value)
        return (highest.value >= constant(limit, self.tile.dtype).view(unsigned) - 1).any()

    def count_below_one(self, stop: Vector) -> Vector:
        """Returns about how many of the values up to `stop` are below 1."""
        counts, varies = Cell(full(0, I32)), self.given.values.size > 1
        for slot in loop(0, where(varies, stop, 1), LANES):
            counts.value += (self.tile.load(slot) < 1).astype(I32)
        return counts.value.reduce(Vector.__add__).astype(I64) * where(varies, 1, stop)

    def groups(self, stop: Vector) -> Iterator[tuple[Vector, Vector]]:
        """Yields (slot, values) for each GROUP of slots up to `stop`.

        A scalar parameter gets a loop of its own, so that LLVM can hoist whatever depends only on
        the scalar.
        """
        for varies in branch(self.given.values.size > 1):
            scalar = self.tile[0].splat(GROUP)
            for slot in loop(0, stop, GROUP):
                yield slot, self.tile.load(slot, GROUP) if varies else scalar


class _Tile:
    """One tile while it is drawn.

    `bounds` is (start, first, stop): the slots from `first` to `stop` are in use, and slot i goes
    to index `start + i` of the outputs. `noise` holds the noise of the first attempts, and
    `retry_noise(slots, attempt)` returns that of later ones. Slots without an accepted draw wait in
    a pending list.
    """

    def __init__(
        self,
        parameters: Sequence[_Parameter],
        finish: _Finish,
        outputs: Sequence[Memory],
        bounds: tuple[Vector, Vector, Vector],
        noise: Noise,
        retry_noise: Callable[[Vector, Vector], Noise],
    ) -> None:
        self._alpha, *self._others = parameters
        self._finish, self._outputs = finish, outputs
        self._noise, self._retry_noise = noise, retry_noise
        self._start, self._first, self._stop = bounds
        self._dtype = self._alpha.tile.dtype
        self._pending, self._pending_count = Memory.local(BUFFER_SIZE, I32), Cell(0)
        self._pending[0] = 0

    def draw(self) -> None:
        """Draws every slot."""
        squeezes = self._alpha.count_below_one(self._stop) * _SQUEEZE_RATIO < self._stop
        for squeezing in branch(squeezes):
            (self._squeeze if squeezing else self._test_all)()
        self._drop_unused_slots()
        attempt = Cell((~squeezes).astype(I64))
        with repeat_while(lambda: self._pending_count.value > 0):
            self._test_pending(attempt.value)
            attempt.value += 1

    def _squeeze(self) -> None:
        """Writes every slot's first candidate, and queues the slots that need the full test."""
        for slot, alpha in self._alpha.groups(self._stop):
            raised = maximum(alpha, 1)
            candidate = Candidate(self._noise.normal.load(slot, GROUP), raised)
            is_sure = candidate.is_surely_accepted(self._noise.word.load(slot, GROUP))
            self._queue_unsettled(slot, is_sure & (alpha >= 1))
            self._write_group(slot, candidate.draw(), full(0, self._dtype, GROUP), raised)

    def _test_all(self) -> None:
        """Writes and fully tests every slot's first candidate, and queues the rejected slots.

        The work is split into short loops, which lets the processor overlap their iterations.
        """
        gammas, slacks = self._noise.normal, Memory.local(TILE, self._dtype)
        for slot in loop(0, self._stop, GROUP):
            slacks[slot] = Noise(*(each.load(slot, GROUP) for each in self._noise)).exponential()
        for slot, alpha in self._alpha.groups(self._stop):
            candidate = Candidate(self._noise.normal.load(slot, GROUP), alpha)
            slacks[slot], accepted = candidate.test(slacks.load(slot, GROUP))
            gammas[slot] = candidate.draw()
            self._queue_unsettled(slot, accepted)
        for slot in loop(0, self._stop, GROUP):
            parts = (gammas, slacks, self._alpha.tile)
            self._write_group(slot, *(each.load(slot, GROUP) for each in parts))

    def _queue_unsettled(self, slot: Vector, settled: Vector) -> None:
        """Queues those slots of the group at `slot` that are not `settled`."""
        self._push(slot.astype(I32) + lane_numbers(I32, GROUP), ~settled)

    def _drop_unused_slots(self) -> None:
        """Takes the unused slots off both ends of the pending list, which is still sorted."""
        pending, count = self._pending, self._pending_count

        def last() -> Vector:
            return pending[maximum(count.value - 1, 0)].astype(I64)

        with repeat_while(lambda: (count.value > 0) & (last() >= self._stop)):
            count.value -= 1
        with when((count.value > 0) & (pending[0].astype(I64) < self._first)):
            pending[0] = last()
            count.value -= 1

    def _push(self, slots: Vector, chosen: Vector) -> None:
        """Appends the `chosen` slots to the pending list."""
        count = self._pending_count
        count.value = self._pending.store_selected(count.value, slots, chosen)

    def _write_group(self, slot: Vector, *parts: Vector) -> None:
        """Passes a group's draws, slacks and alphas through `finish`, and stores the results."""
        finished = self._finish(*parts, *(each.tile.load(slot, GROUP) for each in self._others))
        for out, draws in zip(self._outputs, finished, strict=True):
            out.store_clipped(self._start + slot, draws)

    def _test_pending(self, attempt: Vector) -> None:
        """Writes and fully tests this attempt for the pending slots. Rejected ones stay pending."""
        count, self._pending_count.value = self._pending_count.value, 0
        lanes = Memory.local(LANES, self._dtype)
        for at in loop(0, count, LANES):
            live = lane_numbers() < count - at
            slots = where(live, self._pending.load(at), 0)
            noise = self._noise_at(slots, attempt)
            values = [each.tile.gather(slots) for each in (self._alpha, *self._others)]
            candidate = Candidate(noise.normal, values[0])
            slack, accepted = candidate.test(noise.exponential())
            finished = self._finish(candidate.draw(), slack, *values)
            for out, draws in zip(self._outputs, finished, strict=True):
                lanes[0] = draws
                for lane in loop(0, minimum(count - at, LANES)):
                    out[self._start + self._pending[at + lane].astype(I64)] = lanes[lane]
            self._push(slots, live & ~accepted)

    def _noise_at(self, slots: Vector, attempt: Vector) -> Noise:
        """Returns the noise of an attempt for the given slots. Attempt 0's is already stored."""
        cells = [Cell(full(0, each.dtype)) for each in self._noise]
        for is_stored in branch(attempt == 0):
            if is_stored:
                members = [each.gather(slots) for each in self._noise]
            else:
                members = list(self._retry_noise(slots, attempt))
            for cell, member in zip(cells, members, strict=True):
                cell.value = member
        return Noise(*(cell.value for cell in cells))


class GammaSampler:
    """One thread's gamma sampler.

    Alpha is the first of the parameters `given`. `invalid` is set if any parameter is not positive
    and below `limit`.
    """

    def __init__(
        self, given: Sequence[Broadcast], dtype: DType, size: Vector, limit: float = math.inf
    ) -> None:
        self._parameters = [_Parameter.of(each, dtype, size) for each in given]
        self._dtype, self._limit = dtype, limit
        self._noise = FirstNoise(TILE, dtype)
        self.invalid = Cell(constant(0, BOOL))

    def draw(
        self,
        stream: Stream,
        tile: Vector,
        finish: _Finish,
        outputs: Sequence[Memory],
        origin: Operand = 0,
    ) -> None:
        """Fills one tile of `outputs`, which begin at element `origin` of the op's result.

        `finish` takes a draw, its slack (see `Candidate.test`) and its parameters, and returns a
        value for each output. It may use the slack only where alpha is below 1.
        """
        index = stream.offset + origin
        # A tile starts on a Philox block, so at an odd index its first slot precedes the outputs.
        start = tile * TILE - (index & 1)
        first, stop = maximum(-start, 0), minimum(outputs[0].size - start, TILE)
        first_block = (index.view(U64) >> 1).view(I64) + tile * (TILE // 2)
        for parameter in self._parameters:
            self.invalid.value |= parameter.read(start + origin, first, stop, self._limit)

        alphas, out = self._parameters[0].given.values, outputs[0]

        def prefetch(slot: Vector) -> None:
            """Prefetches some of this tile's output, and of the next tile's alphas."""
            next_alphas = minimum(start + origin + TILE + slot, alphas.size)
            for line in range(0, SLOTS_AT_ONCE, out.per_cache_line):
                out.prefetch(start + slot + line)
                alphas.prefetch(next_alphas + line)

        stop = where(self.invalid.value, 0, stop)
        self._noise.draw(stream, first_block, stop, prefetch)
        retry = partial(retry_noise, stream, first_block, dtype=self._dtype)
        bounds = start, first, stop
        _Tile(self._parameters, finish, outputs, bounds, self._noise.by_slot, retry).draw()
