"""The CPU helper for `random_binomial`, built on `binomial_tiles`."""

from functools import partial

from sdops.core.arrays import Array
from sdops.core.count_limits import highest_count
from sdops.core.dtypes import DType
from sdops.core.errors import BadValueFound
from sdops.helpers.common.random import INVERSE_FACTORIALS, StreamId
from sdops.helpers.cpu.broadcasting import Broadcast
from sdops.helpers.cpu.counts.binomial_tiles import (
    MIN_REJECTION_MEAN,
    BinomialSampler,
    chance_of_none,
    draw_by_inversion,
)
from sdops.helpers.cpu.philox import Stream
from sdops.helpers.cpu.random.poisson import uniform_pair
from sdops.helpers.cpu.random.slot_queue import BUFFER_SIZE, TILE
from sdops.helpers.cpu.simd.control import loop, report_fault
from sdops.helpers.cpu.simd.kernel import Kernel, Work
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    F64,
    I64,
    LANES,
    Vector,
    constant,
    first_lanes,
    lane_numbers,
    minimum,
    where,
)
from sdops.registry.catalog import helper


@Kernel
def _draw_with_one_low_mean(
    work: Work, out: Memory, stream: Stream, count: Vector, p: Vector, inverse_factorials: Memory
) -> None:
    """Fills `out` with draws that share their parameters, and so need no sorting into queues."""
    n, lesser = count.astype(F64), minimum(p, 1 - p)
    first_term = chance_of_none(n, lesser)
    for unit in work:
        uniforms = partial(uniform_pair, stream, stream.offset + unit * LANES + lane_numbers())
        rarer = draw_by_inversion(n, lesser, first_term, uniforms, inverse_factorials)
        out.store_clipped(unit * LANES, where(p > 0.5, count - rarer, rarer))


@Kernel
def _draw_binomial(
    work: Work,
    out: Memory,
    stream: Stream,
    count: Broadcast,
    probability: Broadcast,
    inverse_factorials: Memory,
) -> None:
    """Fills `out` with draws, and reports a fault if a parameter is invalid."""
    counts, probabilities = Memory.local(BUFFER_SIZE, I64), Memory.local(BUFFER_SIZE, F64)
    sampler = BinomialSampler(inverse_factorials)
    for unit in work:
        start = unit * TILE
        stop, first_index = minimum(out.size - start, TILE), stream.offset + start
        count.read(counts, constant(0, I64), start, stop)
        probability.read(probabilities, constant(0, I64), start, stop)
        for slot in loop(0, stop, LANES):
            n, p, live = counts.load(slot), probabilities.load(slot), first_lanes(stop - slot)
            valid = (n >= 0) & (n <= highest_count(out.dtype)) & (p >= 0) & (p <= 1)
            report_fault(live & ~valid)
            # Above 1/2, it is the failures that are drawn.
            sampler.add(slot, live & valid, n, minimum(p, 1 - p))

        sampler.draw(lambda slots, d: uniform_pair(stream, first_index + slots.astype(I64), d))
        for slot in loop(0, stop, LANES):
            rarer, is_likely = sampler.drawn(slot), probabilities.load(slot) > 0.5
            out.store_clipped(start + slot, where(is_likely, counts.load(slot) - rarer, rarer))


@helper("random_binomial", screens=True)
def _binomial(
    shape: Array,
    count: Array,
    probability: Array,
    *,
    dtype: DType,
    seed: int,
    offset: int,
    out: Array,
) -> None:
    stream, tiles = Stream.of(StreamId.BINOMIAL, seed, offset), -(-out.size // TILE)
    if count.size == probability.size == 1:
        n, p = count.item(), float(probability.item())
        if not (0 <= n <= highest_count(dtype) and 0 <= p <= 1):
            raise BadValueFound
        if n * min(p, 1 - p) < MIN_REJECTION_MEAN:
            vectors = -(-out.size // LANES)
            _draw_with_one_low_mean(vectors, 1024, out, stream, n, p, INVERSE_FACTORIALS)
            return
    counts, probabilities = Broadcast.of(count, out.shape), Broadcast.of(probability, out.shape)
    if _draw_binomial(tiles, 8, out, stream, counts, probabilities, INVERSE_FACTORIALS):
        raise BadValueFound
