"""`SlotQueue`, which packs the elements of a tile that need the same work into whole vectors."""

from collections.abc import Iterator

from sdops.helpers.cpu.simd.control import Cell, loop, spans
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import F64, I32, LANES, Vector, full, lane_numbers

TILE = 1024
# The length of a tile's buffers, which leaves room for a vector that overruns the tile.
BUFFER_SIZE = TILE + 2 * LANES


class SlotQueue:
    """A packed list of slots (indices within a tile), each with `values` float64 numbers."""

    def __init__(self, values: int) -> None:
        self._slots = Memory.local(BUFFER_SIZE, I32)
        self._columns = [Memory.local(BUFFER_SIZE, F64) for _ in range(values)]
        self.length = Cell(0)

    def push(self, mask: Vector, slots: Vector, *values: Vector) -> None:
        """Appends the slots that `mask` selects, with their values."""
        for column, value in zip(self._columns, values, strict=True):
            column.store_selected(self.length.value, value, mask)
        self.length.value = self._slots.store_selected(self.length.value, slots, mask)

    def peek(self, length: Vector, lanes: int) -> Iterator[tuple[Vector, ...]]:
        """Yields (position, mask of live lanes, slots, *values) by vectors of up to 2 * LANES."""
        for column in self._columns:
            column[length] = full(0, F64, lanes)
        self._slots[length] = full(0, I32, lanes)
        for at in loop(0, length, lanes):
            columns = (column.load(at, lanes) for column in (self._slots, *self._columns))
            yield at, lane_numbers(I32, lanes) < (length - at).astype(I32), *columns

    def drain(self, lanes: int = LANES) -> Iterator[tuple[Vector, ...]]:
        """Empties the queue, yielding what `peek` does."""
        length, self.length.value = self.length.value, 0
        yield from self.peek(length, lanes)

    def drain_and_scatter(
        self, draws: Memory, answers: Memory, lanes: int = LANES
    ) -> Iterator[tuple[Vector, ...]]:
        """Drains the queue, and then scatters `answers` to `draws`.

        The caller's loop writes `answers` by position in the queue, and `draws` is indexed by slot.
        """
        length = self.length.value
        yield from self.drain(lanes)
        for at, count in spans(length, (4, 1)):
            for each in range(count):
                draws[self._slots[at + each]] = answers[at + each]
