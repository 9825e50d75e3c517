"""The kernels of a Generator's `permutation`, `shuffle` and `choice`.

docs/randomness.md is the specification. No edit here may change a bit of any result.
"""

from collections.abc import Callable, Iterator

from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.core.memory import aligned_empty, temporary_empty
from sdops.helpers.common.random import StreamId
from sdops.helpers.cpu.philox import Stream
from sdops.helpers.cpu.simd.control import Cell, branch, loop, repeat_while
from sdops.helpers.cpu.simd.kernel import Kernel, Work
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    F64,
    I32,
    I64,
    LANES,
    Vector,
    constant,
    floor,
    lane_numbers,
    maximum,
    minimum,
    where,
)
from sdops.helpers.cpu.transforms import GROUP, PER_BLOCK, Integers

# The steps whose targets are drawn at a time, and how many steps ahead a target is prefetched.
_TILE, _AHEAD = 2048, 48
# A sample of less than one member in this many keeps the members that it moves in a hash table.
_SPARSE = 16
_SLOTS_PER_STEP = 3
# With this many cells of a guide table for each member, few cells hold more than one bound.
_CELLS_PER_MEMBER = 4
_SEARCHES_PER_THREAD = 2**14


def _steps(
    stream: Stream, count: Vector, highest: Vector, prefetch: Callable[[Vector], None]
) -> Iterator[tuple[Vector, Vector]]:
    """Yields the first `count` steps of a Fisher-Yates shuffle, each with the position it takes.

    `highest` is the last position. `prefetch` is called with each position some steps earlier.
    """
    targets, last = Memory.local(_TILE + GROUP, I64), highest.splat(GROUP)
    for start in loop(0, count, _TILE):
        length = minimum(count - start, _TILE)
        for slot in loop(0, length + _AHEAD, GROUP):
            steps = minimum(start + slot + lane_numbers(I64, GROUP), last)
            blocks = (stream.offset + start + slot) // PER_BLOCK + lane_numbers()
            targets[slot] = Integers(steps, last).draw(stream, blocks, I64).view(I64)
        for at in loop(0, length):
            prefetch(targets[at + _AHEAD])
            yield start + at, targets[at]


def _fill_with_positions(array: Memory) -> None:
    for at in loop(0, array.size, LANES):
        array.store_clipped(at, at + lane_numbers())


@Kernel
def _swap(work: Work, members: Memory, stream: Stream) -> None:
    for _ in work:
        for step, target in _steps(stream, members.size, members.size - 1, members.prefetch):
            members[step], members[target] = members[target], members[step]


@Kernel
def _take_from_array(work: Work, out: Memory, members: Memory, stream: Stream) -> None:
    for _ in work:
        _fill_with_positions(members)
        for step, target in _steps(stream, out.size, members.size - 1, members.prefetch):
            out[step], members[target] = members[target], members[step]


@Kernel
def _take_from_table(
    work: Work, out: Memory, table: Memory, stream: Stream, highest: Vector
) -> None:
    """Shuffles with the first members in `out`, and those that move further on in a hash table.

    A slot of `table` is a position, or 0 if the slot is free, followed by the member that is there.
    Positions are uniform already, so their low bits are the hash.
    """
    mask = table.size - 2

    def prefetch(target: Vector) -> None:
        table.prefetch(target << 1 & mask)

    for _ in work:
        table.clear()
        _fill_with_positions(out)
        for step, target in _steps(stream, out.size, highest, prefetch):
            for is_near in branch(target < out.size):
                if is_near:
                    out[step], out[target] = out[target], out[step]
                    continue
                slot, key = Cell(target << 1 & mask), target.astype(table.dtype)
                with repeat_while(lambda: (table[slot.value] != 0) & (table[slot.value] != key)):
                    slot.value = slot.value + 2 & mask
                at = slot.value
                taken = where(table[at] == 0, key, table[at + 1])
                table[at], table[at + 1], out[step] = key, out[step], taken


def _index_dtype(count: int) -> DType:
    """Returns the narrower dtype that holds `count`, so that more of a table stays in cache."""
    return I32 if count < 2**31 else I64


def shuffle_in_place(vector: Array, seed: int, offset: int) -> None:
    """Shuffles a contiguous vector of unsigned integers. `offset` is a multiple of 4."""
    _swap(1, 1, vector, Stream.of(StreamId.INTEGERS, seed, offset))


def start_of_permutation(population: int, count: int, seed: int, offset: int) -> Array:
    """Returns the first `count` members of `arange(population)` after `shuffle_in_place`."""
    out, stream = aligned_empty((count,), I64), Stream.of(StreamId.INTEGERS, seed, offset)
    dtype = _index_dtype(population)
    if population <= _SPARSE * count:
        _take_from_array(1, 1, out, temporary_empty(population, dtype), stream)
    else:
        table = temporary_empty(2 << (_SLOTS_PER_STEP * count).bit_length(), dtype)
        _take_from_table(1, 1, out, table, stream, population - 1)
    return out


@Kernel
def _build_guide(work: Work, bounds: Memory, guide: Memory, p: Memory) -> None:
    """Fills `bounds` with the running sums of `p` over their total, and `guide` with an index.

    [0, 1] is cut into equal cells, and `guide` counts the bounds up to the start of each.
    """
    for _ in work:
        total, highest = Cell(constant(0, F64)), Cell(constant(0, guide.dtype))
        for at in loop(0, p.size):
            total.value += p[at]
            bounds[at] = total.value
        for at in loop(0, p.size, LANES):
            bounds.store_clipped(at, bounds.load_clipped(at) / total.value)
        guide.clear()
        cells = (guide.size - 1).astype(F64)
        for at in loop(0, p.size):
            edge = bounds[at] * cells
            # Another thread may have changed `p` since it was checked.
            edge = where((edge >= 0) & (edge <= cells), edge, cells)
            guide[(-floor(-edge)).astype(I64)] = at + 1
        for cell in loop(0, guide.size):
            highest.value = maximum(highest.value, guide[cell])
            guide[cell] = highest.value


@Kernel
def _search(work: Work, out: Memory, points: Memory, bounds: Memory, guide: Memory) -> None:
    """Finds how many `bounds` each point has reached, by a binary search within its cell."""
    cells, last = (guide.size - 1).astype(F64), (bounds.size - 1).astype(guide.dtype)
    for unit in work:
        point = points.load_clipped(unit * LANES)
        cell = (point * cells).astype(guide.dtype)
        low, high = (Cell(minimum(guide.gather(cell + each), last)) for each in (0, 1))
        with repeat_while(lambda: (low.value < high.value).any()):
            middle = low.value + (high.value - low.value >> 1)
            is_reached = bounds.gather(middle) <= point
            low.value = where(is_reached, minimum(middle + 1, high.value), low.value)
            high.value = where(is_reached, high.value, middle)
        out.store_clipped(unit * LANES, low.value)


def invert_running_sums(p: Array, points: Array) -> Array:
    """Returns, for each point in [0, 1), the first member whose running share of `p` exceeds it."""
    cells = 1 << min(len(p) * _CELLS_PER_MEMBER, len(points)).bit_length()
    bounds = temporary_empty(len(p), F64)
    guide = temporary_empty(cells + 1, _index_dtype(max(cells, len(p))))
    _build_guide(1, 1, bounds, guide, p)
    out = aligned_empty(points.shape, I64)
    _search(-(-len(out) // LANES), _SEARCHES_PER_THREAD // LANES, out, points, bounds, guide)
    return out
