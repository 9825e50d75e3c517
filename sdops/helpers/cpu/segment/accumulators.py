"""What the sorted and unsorted kernels share: the problem, and a window of accumulators.

Rows are cut into chunks by the shape alone, each chunk is reduced in row order, and the chunks'
partial results are merged in order. So no thread count changes a bit of the result.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from sdops.core.arrays import Array
from sdops.helpers.common.segment import signed_ids
from sdops.helpers.cpu.segment.states import State, map_members, members
from sdops.helpers.cpu.simd.control import Cell, loop, spans, when
from sdops.helpers.cpu.simd.kernel import source
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    I64,
    LANES,
    Operand,
    Vector,
    ceil_div,
    constant,
    full,
    maximum,
    minimum,
    where,
)

# Wider rows are cut into blocks of columns, so that a row of accumulators stays in cache.
MAX_COLUMNS = 1024
# The elements that make a chunk, or half a thread, worth having.
CHUNK_ELEMENTS = 2**16
_MAX_CHUNKS = 256
_FEWEST_FOR_OWN_KERNEL = 2**20
_WIDEST_UNROLLED = 128
_FEWEST_STREAMED = 2**24


def _is_narrow(columns: Any) -> bool:
    return isinstance(columns, int) and columns < 8


class Problem(NamedTuple):
    data: Any
    ids: Any
    width: Any
    segments: Any
    # The result for a segment with no rows.
    empty: Any
    # The bytes that partial results may take.
    budget: Any

    @classmethod
    def of(cls, data: Array, ids: Array, segments: int, empty: Any, room: int) -> "Problem":
        """Partial results may take `room` bytes, and as many as the ids do."""
        # The ids count as int32, so that their dtype cannot change how the rows are cut.
        budget = room + 4 * ids.size
        ids = source(signed_ids(ids, segments))
        return cls(source(data), ids, data.size // ids.size, segments, empty, budget)

    def drops_rows(self) -> bool:
        """Whether a negative unsorted id drops its row. Otherwise it is a bad one."""
        return True

    def chunk_count(self, affordable: int) -> int:
        """A power of two, which most thread counts share out evenly."""
        count = min(affordable, self.data.size // CHUNK_ELEMENTS, self.ids.size, _MAX_CHUNKS)
        return 1 << max(int(count).bit_length() - 1, 0)

    def fixed_width(self) -> int | None:
        """The width, if a kernel of its own is worth compiling for it."""
        large = self.data.size >= _FEWEST_FOR_OWN_KERNEL and self.width <= _WIDEST_UNROLLED
        return self.width if large or self.width == 1 else None

    def with_width(self, width: int | None) -> "Problem":
        return self if width is None else self._replace(width=width)

    def is_narrow(self) -> bool:
        """In a kernel, whether the width is fixed and rows are many to a cache line."""
        return _is_narrow(self.width)

    def blocks(self) -> Any:
        return ceil_div(self.width, MAX_COLUMNS)

    def columns(self, block: Vector) -> tuple[Any, Any]:
        """The first column of a block, and how many it has."""
        if isinstance(self.width, int):
            return 0, self.width
        return block * MAX_COLUMNS, minimum(self.width - block * MAX_COLUMNS, MAX_COLUMNS)

    def first_row(self, chunk: Any, chunks: Any) -> Any:
        return chunk * self.ids.size // chunks

    def streams_to(self, out: Memory) -> Vector:
        """Whether to write past the caches, which a call this large would flush anyway."""
        is_large: Vector = self.data.size + out.size >= _FEWEST_STREAMED
        return is_large & out.can_stream(self.width)

    def id_of(self, row: Vector) -> Vector:
        segment: Vector = self.ids[row].astype(I64)
        return segment

    def has_bad_id(self, start: Vector, stop: Vector, ordered: Vector) -> Vector:
        """Whether an id of these rows, or of the one before, is too high or breaks the order."""
        ids, start = self.ids, maximum(start - 1, 0)
        fault = Cell((ordered & (ids[start] < 0)) | (self.id_of(start) >= self.segments))
        for at, lanes in spans(stop - start - 1, (LANES, 1)):
            some = ids.load(start + at + 1, lanes)
            falls = ordered & (some < ids.load(start + at, lanes))
            fault.value |= (falls | (some >= self.segments.astype(ids.dtype))).any()
        return fault.value


def load(store: State, at: Vector, lanes: int) -> State:
    return map_members(lambda memory: memory.load(at, lanes), store)


def save(store: State, at: Vector, state: State) -> None:
    map_members(lambda memory, value: memory.__setitem__(at, value), store, state)


def deliver(out: Memory | State, at: Vector, state: State, empty: Vector) -> None:
    """Write the result, or the state itself if that is what `out` holds."""
    if isinstance(out, Memory):
        out[at] = state.finish(empty)
    else:
        save(out, at, state)


def row_spans(
    columns: Any, *upcoming: tuple[State, Vector], streamed: tuple[Memory, Vector] | None = None
) -> Iterator[tuple[Any, int]]:
    """`spans` over a row, prefetching rows that are to come, each given by where it starts.

    A `streamed` row is one of a run that is read in order and only once, and so must not push
    anything else out of the cache.
    """

    def prefetch(column: Any, lanes: int) -> None:
        for once, (store, start) in [
            *((False, each) for each in upcoming),
            (True, streamed or ((), 0)),
        ]:
            for memory in members(store):
                for line in range(0, lanes, memory.per_cache_line):
                    memory.prefetch(start + column + line, once=once)

    for column, lanes in spans(columns):
        if lanes == LANES:
            prefetch(column, lanes)
        yield column, lanes
    # Over narrow rows, the processor looks far enough ahead by itself.
    if not _is_narrow(columns):
        prefetch(columns - 1, 1)


class Window:
    """Accumulators for a run of segments over one block of columns, `stride` to a segment."""

    def __init__(
        self, store: State, problem: Problem, block: Vector, stride: Vector | None = None
    ) -> None:
        self.store, self.problem = store, problem
        self.first_column, self.columns = problem.columns(block)
        self.stride = self.columns if stride is None else stride

    def _spans(self, slots: Operand) -> Iterator[tuple[Vector, Vector, int]]:
        """Cover some rows of accumulators. Whole rows lie end to end, and go as one run."""
        whole, slots = constant(self.columns, I64) == self.problem.width, constant(slots, I64)
        for run in loop(0, where(whole, 1, slots)):
            for at, lanes in spans(where(whole, slots, 1) * self.columns, (LANES, 1)):
                yield run, at, lanes

    def reset(self, slot: Operand, slots: Operand) -> None:
        for run, at, lanes in self._spans(slots):
            blank = map_members(
                lambda memory, value: full(value, memory.dtype, lanes),
                self.store,
                self.store.identity(),
            )
            save(self.store, (run + slot) * self.stride + at, blank)

    def deliver(self, out: Memory | State, out_row: Vector, slot: Operand, slots: Operand) -> None:
        for run, at, lanes in self._spans(slots):
            state = load(self.store, (run + slot) * self.stride + at, lanes)
            position = (out_row + run) * self.problem.width + self.first_column + at
            if lanes == LANES and isinstance(out, Memory):
                streams = self.problem.streams_to(out)
                out.stream(position, state.finish(self.problem.empty), streams)
                with when(~streams):
                    out.prefetch(position + MAX_COLUMNS)
            else:
                deliver(out, position, state, self.problem.empty)

    def merge(self, at: Vector, state: State, lanes: int) -> None:
        save(self.store, at, load(self.store, at, lanes).merge(state))

    def absorb_scalars(self, first: Vector) -> None:
        """Take in a vector of rows of one element, widened together."""
        states = self.store.lift(self.problem.data.load(first))
        for lane in range(LANES):
            state = map_members(lambda member: member[lane], states)
            self.merge(self.problem.id_of(first + lane), state, 1)

    def absorb_row(
        self,
        slot: Vector,
        row: Vector,
        next_row: Vector,
        next_slot: Vector | None,
        *,
        in_order: bool,
    ) -> None:
        """Take in one row, and prefetch for one that is to come."""
        data, width = self.problem.data, self.problem.width
        start, later = (each * width + self.first_column for each in (row, next_row))
        upcoming = [] if next_slot is None else [(self.store, next_slot * self.stride)]
        if in_order:
            pieces = row_spans(self.columns, *upcoming, streamed=(data, later))
        else:
            pieces = row_spans(self.columns, *upcoming, (data, later))
        for column, lanes in pieces:
            state = self.store.lift(data.load(start + column, lanes))
            self.merge(slot * self.stride + column, state, lanes)
