"""`MatrixGroup`, a few small matrices with one in each SIMD lane, and its row operations.

No lane's arithmetic depends on another's, so the number of lanes never changes a result.
"""

from collections.abc import Callable, Iterator
from copy import copy

from sdops.core.dtypes import DType
from sdops.core.memory import CACHE_LINE
from sdops.helpers.cpu.linalg.arithmetic import magnitude
from sdops.helpers.cpu.simd.control import Cell, branch, loop, spans, when
from sdops.helpers.cpu.simd.kernel import Work
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.processor import target_processor
from sdops.helpers.cpu.simd.vector import (
    F32,
    I32,
    I64,
    LANES,
    Operand,
    Vector,
    constant,
    fma,
    maximum,
    minimum,
    shuffle,
    split,
    where,
)

# The number of multiply-adds that is worth a thread.
GRAIN = 2**20
# Matrices move between memory and lanes in blocks of this many elements by this many lanes.
_BLOCK = 4
# A row operation keeps this many elements of a row in registers.
_WIDTHS = (4, 2, 1)
# A larger group would not fit the first-level cache beside its input, its output and the next ones.
_MAX_CACHED_BYTES = 6400


def share_out(count: int, cost: int) -> tuple[int, int]:
    """Returns the units of work and the grain, for matrices that take `cost` multiply-adds each."""
    return -(-count // LANES), GRAIN // (LANES * cost) + 1


def groups(work: Work, count: Vector, lanes: int) -> Iterator[Vector]:
    """Yields the number of each group's first matrix. A unit of work is LANES of the `count`."""
    for start, stop in work.runs():
        yield from loop(start * LANES, minimum(stop * LANES, count), lanes)


def _index_dtype(dtype: DType) -> DType:
    """Returns the integer dtype that is as wide as a float dtype, so that one mask suits both."""
    return I32 if dtype == F32 else I64


def _joined(parts: list[Vector]) -> Vector:
    """Returns the vectors end to end. Their number must be a power of two."""
    if len(parts) == 1:
        return parts[0]
    a, b = _joined(parts[: len(parts) // 2]), _joined(parts[len(parts) // 2 :])
    if a.lanes == 1:
        return shuffle(a.splat(2), b.splat(2), (0, 2))
    return shuffle(a, b, range(2 * a.lanes))


def _transposed_blocks(rows: list[Vector]) -> list[Vector]:
    """Transposes each 4 by 4 block of four vectors, by shuffles that are cheap on any processor."""
    lanes = rows[0].lanes

    def mixed(a: Vector, b: Vector, order: tuple[int, ...]) -> Vector:
        own = [at if at < _BLOCK else at - _BLOCK + lanes for at in order]
        return shuffle(a, b, [start + at for start in range(0, lanes, _BLOCK) for at in own])

    # A shuffle is cheapest within 128 bits, which hold four float32s or two float64s.
    orders = ((0, 4, 1, 5), (2, 6, 3, 7)) if rows[0].dtype == F32 else ((0, 4, 2, 6), (1, 5, 3, 7))
    pairs = [[mixed(rows[at], rows[at + 1], order) for at in (0, 2)] for order in orders]
    columns = [mixed(a, b, order) for a, b in pairs for order in ((0, 1, 4, 5), (2, 3, 6, 7))]
    return columns if rows[0].dtype == F32 else [columns[at] for at in (0, 2, 1, 3)]


def _swapped(mask: Vector, a: Vector, b: Vector) -> tuple[Vector, Vector]:
    """Returns `a` and `b`, exchanged in the lanes that `mask` selects.

    Given a second `where`, LLVM stores `b` under the mask. That is best with AVX-512, but on AMD
    processors a masked store of AVX2 takes about ten times as long as a plain one.
    """
    first, bits = where(mask, b, a), _index_dtype(a.dtype)
    if "+avx512f" in target_processor().features:
        return first, where(mask, a, b)
    return first, (a.view(bits) ^ b.view(bits) ^ first.view(bits)).view(a.dtype)


class VectorArray:
    """An uninitialised array on the stack, which holds a whole vector at each index."""

    def __init__(self, size: int, dtype: DType, lanes: int) -> None:
        self.memory, self.lanes = Memory.local(size * lanes, dtype), lanes

    def __getitem__(self, at: Operand) -> Vector:
        return self.memory.load(at * self.lanes, self.lanes)

    def __setitem__(self, at: Operand, value: Operand) -> None:
        self.memory[at * self.lanes] = constant(value, self.memory.dtype).splat(self.lanes)

    def shifted(self, start: Vector) -> "VectorArray":
        """Returns the view from `start` on, whose vectors LLVM addresses from one register."""
        view, skipped = copy(self), start * self.lanes
        view.memory = self.memory.part(skipped, self.memory.size - skipped)
        return view


class MatrixGroup:
    """Matrices of at most `capacity` elements, whose (i, j) elements form the vector `self[i, j]`.

    A view, such as `transposed` gives, shares their memory. `read` and `write` ignore its order.
    By default a vector fills a cache line. With more lanes, a group would outgrow the first-level
    cache, and with fewer, each step of an elimination would wait for the division before it.
    """

    def __init__(
        self, rows: Vector, columns: Operand, capacity: int, dtype: DType, lanes: int = 0
    ) -> None:
        self.rows, self.columns, self.dtype = rows, constant(columns, I64), dtype
        self.lanes = lanes or CACHE_LINE // dtype.itemsize
        self.index_dtype = _index_dtype(dtype)
        self._vectors = VectorArray(capacity, dtype, self.lanes)
        self._origin, self._steps = constant(0, I64), (self.columns, constant(1, I64))

    def _index(self, place: tuple[Operand, Operand]) -> Vector:
        return self._origin + self._steps[0] * place[0] + self._steps[1] * place[1]

    def __getitem__(self, place: tuple[Operand, Operand]) -> Vector:
        return self._vectors[self._index(place)]

    def __setitem__(self, place: tuple[Operand, Operand], value: Operand) -> None:
        self._vectors[self._index(place)] = value

    def transposed(self, condition: Vector | None = None) -> "MatrixGroup":
        """Returns a transposed view of square matrices, or a plain one if `condition` is false."""
        view, (down, across) = copy(self), self._steps
        view._steps = across, down
        if condition is not None:
            view._steps = where(condition, across, down), where(condition, down, across)
        return view

    def upside_down(self, condition: Vector) -> "MatrixGroup":
        """Returns a view with the rows in reverse order, or a plain one if `condition` is false."""
        view, (down, across) = copy(self), self._steps
        view._origin = where(condition, self._index((self.rows - 1, 0)), self._origin)
        view._steps = where(condition, -down, down), across
        return view

    def read(
        self,
        x: Memory,
        first: Vector,
        count: Vector,
        offset_of: Callable[[Vector], Vector] | None = None,
    ) -> None:
        """Loads the row-major matrices from number `first` on, of a batch of `count`.

        `offset_of` gives a matrix's start in `x`, if the matrices do not simply follow each other.
        Lanes past the end of the batch repeat its last matrix, so no access needs a mask.
        """
        area = self.rows * self.columns
        places = Memory.local(self.lanes, I64)
        for lane in loop(0, self.lanes):
            member = minimum(first + lane, count - 1)
            places[lane] = offset_of(member) if offset_of else member * area
        starts = [places[lane] for lane in range(self.lanes)]
        for at, width in spans(area, (_BLOCK, 1)):
            runs = [x.load(start + at, width) for start in starts]
            if width == 1:
                self._vectors[at] = _joined(runs)
                continue
            rows = [_joined(runs[row::_BLOCK]) for row in range(_BLOCK)]
            for step, elements in enumerate(_transposed_blocks(rows)):
                self._vectors[at + step] = elements

    def write(self, out: Memory, first: Vector, count: Vector) -> None:
        """Stores the matrices in row-major layout, from number `first` on in a batch of `count`."""
        area = self.rows * self.columns
        starts = [minimum(first + lane, count - 1) * area for lane in range(self.lanes)]
        for at, width in spans(area, (_BLOCK, 1)):
            vectors = [self._vectors[at + step].astype(out.dtype) for step in range(width)]
            rows = _transposed_blocks(vectors) if width > 1 else vectors
            for row, elements in enumerate(rows):
                for start, run in zip(starts[row::width], split(elements, width), strict=True):
                    out[start + at] = run

    def prefetch_row(self, x: Memory, start: Vector, k: Vector) -> None:
        """Prefetches part k of a group's worth of `x` from `start` on, with a part for each row.

        Called at each step of an elimination, this lets memory work while the arithmetic does.
        """
        size = self.columns * self.lanes
        for far in branch(self.rows * size * self.dtype.itemsize > _MAX_CACHED_BYTES):
            for at in loop(start + k * size, start + (k + 1) * size, x.per_cache_line):
                x.prefetch(at, far=far)

    def choose_pivots(self, k: Vector) -> Vector:
        """Returns the first row, from k down, with the largest magnitude in column k."""
        largest = Cell(magnitude(self[k, k]))
        chosen = Cell(k.astype(self.index_dtype).splat(self.lanes))
        for i in loop(k + 1, self.rows):
            size = magnitude(self[i, k])
            chosen.value = where(size > largest.value, i.astype(self.index_dtype), chosen.value)
            largest.value = maximum(size, largest.value)
        return chosen.value

    def swap_rows(self, k: Vector, chosen: Vector, start: Operand = 0) -> None:
        """Swaps row k with each lane's `chosen` row, not above it, in the columns from `start` on.

        Every later row is visited under a mask, as a branch for each would be mispredicted.
        """
        with when((chosen != k.astype(chosen.dtype)).any()):
            for at, width in spans(self.columns - start, _WIDTHS):
                columns = [start + at + step for step in range(width)]
                held = [Cell(self[k, j]) for j in columns]
                for i in loop(k + 1, self.rows):
                    mask = chosen == i.astype(chosen.dtype)
                    for j, cell in zip(columns, held, strict=True):
                        cell.value, self[i, j] = _swapped(mask, cell.value, self[i, j])
                for j, cell in zip(columns, held, strict=True):
                    self[k, j] = cell.value

    def subtract_multiples(
        self,
        k: Vector,
        rows: Callable[[], Iterator[Vector]],
        factor: Callable[[Vector], Vector],
        start: Operand = 0,
    ) -> None:
        """Subtracts `factor(i)` times row k from each row i of `rows()`, from column `start` on."""
        for at, width in spans(self.columns - start, _WIDTHS):
            held = [self[k, start + at + step] for step in range(width)]
            for i in rows():
                negated, row = -factor(i), self._vectors.shifted(self._index((i, start + at)))
                for step, element in enumerate(held):
                    place = self._steps[1] * step
                    row[place] = fma(negated, element, row[place])

    def reduced_row(
        self, i: Vector, factors: "MatrixGroup", start: Operand, count: Vector | int
    ) -> Iterator[tuple[Vector, Vector]]:
        """Yields `count` columns from `start` on, each with an element of a reduced row i.

        That is row i minus `factors[i, k]` times row k, for each earlier row k.
        """
        for at, width in spans(count, _WIDTHS):
            sums = [(j, Cell(self[i, j])) for j in (start + at + step for step in range(width))]
            for k in loop(0, i):
                negated = -factors[i, k]
                for j, total in sums:
                    total.value = fma(negated, self[k, j], total.value)
            yield from ((j, total.value) for j, total in sums)

    def eliminate_below(self, k: Vector) -> Vector:
        """Does step k of an LU factorisation, whose rows are already swapped. Returns the pivot."""
        pivot = self[k, k]
        # Below a zero pivot, the column is already zero.
        divisor = where(pivot == 0, 1, pivot)
        for i in loop(k + 1, self.rows):
            self[i, k] /= divisor
        self.subtract_multiples(k, lambda: loop(k + 1, self.rows), lambda i: self[i, k], k + 1)
        return pivot
