"""What the segment kernels share: the description of a call, and a window of accumulators.

The rows are cut into chunks in a way that depends only on the shapes. Each chunk is reduced in row
order, and the chunks' partial results are merged in order. So the result has the same bits for any
number of threads.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from sdops.core.arrays import Array
from sdops.helpers.common.segment import signed_ids
from sdops.helpers.cpu.segment.states import State, map_members, members
from sdops.helpers.cpu.simd.control import Cell, branch, loop, spans, when
from sdops.helpers.cpu.simd.kernel import source
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    I32,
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
# The fewest elements that are worth a chunk. A reduction needs twice as many to be worth a thread.
CHUNK_ELEMENTS = 2**16
# Fewer elements than this are always one chunk, for one thread.
MIN_ELEMENTS_TO_SPLIT = 2 * CHUNK_ELEMENTS
_MAX_CHUNKS = 256
# A call with this many elements, in rows up to this wide, gets a kernel compiled for its width.
_MIN_SIZE_TO_SPECIALISE = 2**20
_MAX_UNROLLED_WIDTH = 128
# With this many elements of data and output together, the output bypasses the caches.
_MIN_SIZE_TO_STREAM = 2**24
# So does the clearing of a table of this many bytes. A smaller one is better left in the caches.
_MIN_BYTES_TO_CLEAR = 2**24
# The elements between a state's arrays on the stack. Were they a multiple of 4 KiB apart, the
# processor could mistake a store to one for a store to the other, and delay the next load.
_STACK_GAP = 64


def _is_narrow(columns: Any) -> bool:
    """True if the number of columns is known at compile time and is below 8."""
    return isinstance(columns, int) and columns < 8


class Problem(NamedTuple):
    """The inputs and sizes of one segment reduction, in a form that a kernel can take.

    `data` is a flat matrix with one row of `width` elements for each of `ids`.
    """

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
        """Returns the Problem for a call. Its memory budget is `room` bytes plus 4 for each id."""
        # Each id adds 4 bytes whatever its dtype, so that the dtype cannot change the chunks.
        budget = room + 4 * (rows := ids.size)
        ids = source(signed_ids(ids, segments))
        # This is twice as quick as calling the class.
        return tuple.__new__(cls, (source(data), ids, data.size // rows, segments, empty, budget))

    def drops_rows(self) -> bool:
        """True if a negative unsorted id drops its row, and False if such an id is an error."""
        return True

    def chunk_count(self, affordable: int) -> int:
        """Returns how many chunks to cut the rows into: at least 1, and up to `affordable`.

        `affordable` is the most chunks whose partial results the caller can hold. The count is a
        power of two, which most thread counts share out evenly.
        """
        count = min(affordable, self.data.size // CHUNK_ELEMENTS, self.ids.size, _MAX_CHUNKS)
        return 1 << max(int(count).bit_length() - 1, 0)

    def fixed_width(self) -> int | None:
        """Returns the width if it is worth compiling a kernel for that width, or else None."""
        large = self.data.size >= _MIN_SIZE_TO_SPECIALISE and self.width <= _MAX_UNROLLED_WIDTH
        return self.width if large or self.width == 1 else None

    def with_width(self, width: int | None) -> "Problem":
        """Returns this Problem with `width` as a compile-time constant, unless it is None."""
        return self if width is None else self._replace(width=width)

    def is_narrow(self) -> bool:
        """True if, in a kernel, the width is a constant so small that rows share cache lines."""
        return _is_narrow(self.width)

    def blocks(self) -> Any:
        """Returns the number of blocks of columns that a row is cut into."""
        return ceil_div(self.width, MAX_COLUMNS)

    def columns(self, block: Vector) -> tuple[Any, Any]:
        """Returns the first column of a block, and the number of columns in the block."""
        if isinstance(self.width, int):
            return 0, self.width
        return block * MAX_COLUMNS, minimum(self.width - block * MAX_COLUMNS, MAX_COLUMNS)

    def first_row(self, chunk: Any, chunks: Any) -> Any:
        """Returns the first row of chunk number `chunk`, out of `chunks`."""
        return chunk * self.ids.size // chunks

    def should_stream(self, out: Memory) -> Vector:
        """True if `out` should be written with non-temporal stores.

        They need aligned rows, and a call so large that it would flush the caches anyway.
        """
        is_large: Vector = self.data.size + out.size >= _MIN_SIZE_TO_STREAM
        return is_large & out.can_stream(self.width)

    def id_of(self, row: Vector) -> Vector:
        """Returns the segment id of a row, as int64."""
        segment: Vector = self.ids[row].astype(I64)
        return segment

    def valid_ids(self, first: Vector) -> Iterator[Vector]:
        """Yields the ids of LANES rows from `first` on, as int64. None of them may be negative."""
        for row in range(0, LANES, 2):
            if self.ids.dtype == I32:  # Two ids take one load, and loads are what limits scalars.
                pair = self.ids.load(first + row, 2).view(I64)
                yield from (pair & 0xFFFFFFFF, pair >> 32)
            else:
                yield from (self.id_of(first + row), self.id_of(first + row + 1))

    def has_bad_id(self, start: Vector, stop: Vector, ordered: Vector) -> Vector:
        """True if any id from row `start - 1` up to `stop` is invalid.

        An id is invalid if it is too high or, when `ordered`, negative or out of order.
        """
        ids, start = self.ids, maximum(start - 1, 0)
        fault = Cell((ordered & (ids[start] < 0)) | (self.id_of(start) >= self.segments))
        for at, lanes in spans(stop - start - 1, (LANES, 1)):
            vector = ids.load(start + at + 1, lanes)
            decreases = ordered & (vector < ids.load(start + at, lanes))
            fault.value |= (decreases | (vector >= self.segments.astype(ids.dtype))).any()
        return fault.value


def on_stack(like: State, size: int) -> State:
    """Returns a state of uninitialised stack arrays, with the class and dtypes of `like`."""
    return map_members(lambda memory: Memory.local(size + _STACK_GAP, memory.dtype), like)


def load(store: State, at: Vector, lanes: int) -> State:
    """Returns the state at position `at` of `store`, as vectors of `lanes` lanes."""
    return map_members(lambda memory: memory.load(at, lanes), store)


def save(store: State, at: Vector, state: State) -> None:
    """Stores a state of vectors at position `at` of `store`."""
    map_members(lambda memory, value: memory.__setitem__(at, value), store, state)


def write_out(out: Memory | State, at: Vector, state: State, empty: Vector) -> None:
    """Writes a state's result to `out`, or the state itself if `out` is an array of states."""
    if isinstance(out, Memory):
        out[at] = state.finish(empty)
    else:
        save(out, at, state)


def row_spans(
    columns: Any, *upcoming: tuple[State, Vector], streamed: tuple[Memory, Vector] | None = None
) -> Iterator[tuple[Any, int]]:
    """Yields (column, lanes) over a row, as `spans` does, while prefetching later rows.

    Each row to prefetch is given as an array or state, and the position where the row starts. The
    `streamed` row belongs to data that is read in order and only once, and so should not evict
    anything else from the cache.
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
    """The accumulators for a range of segments, over one block of columns.

    A slot is a segment's number within the window. Each slot's accumulators begin `stride` elements
    after the previous slot's.

    `store` holds the accumulators, as a state (see `states`) whose members are arrays.
    """

    def __init__(
        self, store: State, problem: Problem, block: Vector, stride: Vector | None = None
    ) -> None:
        self.store, self.problem = store, problem
        self.first_column, self.columns = problem.columns(block)
        self.stride = self.columns if stride is None else stride

    def _spans(self, slots: Operand) -> Iterator[tuple[Vector, Vector, int]]:
        """Yields (run, position in the run, lanes) to cover the accumulators of `slots` slots.

        Each slot is a run, except that full-width rows are contiguous and form a single run.
        """
        whole, slots = constant(self.columns, I64) == self.problem.width, constant(slots, I64)
        for run in loop(0, where(whole, 1, slots)):
            for at, lanes in spans(where(whole, slots, 1) * self.columns, (LANES, 1)):
                yield run, at, lanes

    def reset(self, slot: Operand, slots: Operand) -> None:
        """Sets the accumulators of `slots` slots, from `slot` on, to the identity."""
        for run, at, lanes in self._spans(slots):
            identities = map_members(
                lambda memory, value: full(value, memory.dtype, lanes),
                self.store,
                self.store.identity(),
            )
            save(self.store, (run + slot) * self.stride + at, identities)

    def reset_table(self, slots: Vector) -> None:
        """Resets the first `slots` slots, which may be far more than the caches hold."""
        if any(members(self.store.identity())):
            self.reset(0, slots)
            return
        arrays, size = members(self.store), slots * self.columns
        is_huge = size * sum(each.dtype.itemsize for each in arrays) >= _MIN_BYTES_TO_CLEAR
        for clears in branch(is_huge & (constant(self.columns, I64) == self.stride)):
            if clears:
                for memory in arrays:
                    memory.part(0, size).clear()
            else:
                self.reset(0, slots)

    def write_out(
        self, out: Memory | State, out_row: Vector, slot: Operand, slots: Operand
    ) -> None:
        """Writes `slots` slots, from `slot` on, to the rows of `out` from `out_row` on.

        `out` gets the results, or the states themselves if it is an array of states.
        """
        for run, at, lanes in self._spans(slots):
            state = load(self.store, (run + slot) * self.stride + at, lanes)
            position = (out_row + run) * self.problem.width + self.first_column + at
            if lanes == LANES and isinstance(out, Memory):
                streams = self.problem.should_stream(out)
                out.stream(position, state.finish(self.problem.empty), streams)
                with when(~streams):
                    out.prefetch(position + MAX_COLUMNS)
            else:
                write_out(out, position, state, self.problem.empty)

    def merge(self, at: Vector, state: State, lanes: int) -> None:
        """Merges `state` into the accumulators at position `at`."""
        save(self.store, at, load(self.store, at, lanes).merge(state))

    def accumulate_scalars(self, first: Vector, lowest: Operand = 0) -> None:
        """Accumulates LANES one-element rows from `first` on, loading and widening them at once.

        `lowest` is the window's first segment.
        """
        states = self.store.lift(self.problem.data.load(first))
        for lane, segment in enumerate(self.problem.valid_ids(first)):
            self.merge(segment - lowest, map_members(lambda member: member[lane], states), 1)

    def accumulate_row(
        self,
        slot: Vector,
        row: Vector,
        next_row: Vector,
        next_slot: Vector | None,
        *,
        in_order: bool,
    ) -> None:
        """Accumulates one row into `slot`, and prefetches `next_row` and `next_slot`.

        `in_order` says that the data is being read sequentially, and only once.
        """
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
