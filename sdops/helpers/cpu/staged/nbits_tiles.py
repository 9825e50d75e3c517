"""The inner kernels of products with weights of a few bits, which stages call by their address.

Each multiplies a block of rows by one panel of weights. A panel holds the codes as 32-bit words,
one word for each column and each few steps along the depth, and they stay packed until they are in
the first-level cache or in registers. Every dot product is summed in order, so its bits do not
depend on the number of rows.
"""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from sdops.helpers.cpu.simd import half_floats, integer_dots, machine_code
from sdops.helpers.cpu.simd.control import Cell, branch, loop, when
from sdops.helpers.cpu.simd.look_up import has_wide_permutes, look_up
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    F32,
    I32,
    I64,
    U16,
    U32,
    Vector,
    ceil_div,
    constant,
    fma,
    full,
    minimum,
    where,
)
from sdops.helpers.cpu.staged import tiles
from sdops.helpers.cpu.staged.stages import memory_at

# The words that describe a call. The first three are each followed by a row stride, in elements.
CODES, SCALES, ZEROS = range(0, 6, 2)
LEVELS, GROUPS, LEFT, LEFT_STRIDE, DEPTH, SUMS, WORDS = range(6, 13)
# A quantised row has a record for each block: its int8s, and then these three 32-bit words.
STEP, TOTAL, DEFAULT_TERM, HEADER_WORDS = range(4)
# Float weights are decoded this many steps of the depth at a time, to stay in the L1 cache.
_CHUNK = 64
# A single row prefetches the codes this many rows of words ahead.
_PREFETCHED_WORDS = 12


def panel_shape() -> tuple[int, int]:
    """Returns the number of vectors across a panel, and the number of lanes in each."""
    count, size = tiles.registers()
    return 4 if count == 32 else 2, size // 4


@dataclass(frozen=True)
class Encoding:
    """How weights are stored: the arguments of `matmul_nbits`, and its inputs' dtypes by name."""

    bits: int
    block_size: int
    bit_order: str
    scales: str
    zeros: str | None
    has_levels: bool
    has_groups: bool

    @property
    def per_word(self) -> int:
        return 32 // self.bits

    @property
    def default_zero(self) -> int:
        return 1 << self.bits - 1

    @property
    def record_words(self) -> int:
        """The size of one block's record in a quantised row."""
        return self.block_size // 4 + HEADER_WORDS

    def shift(self, place: int) -> int:
        """Returns the position in a word of the lowest bit of its code number `place`."""
        flipped = 0 if self.bit_order == "little" else 8 - self.bits
        return place * self.bits ^ flipped


class _Panel:
    """One panel of weights, as a kernel reads it. Each method gives a vector for each column."""

    def __init__(self, record: Memory, encoding: Encoding) -> None:
        self.encoding, self._record = encoding, record
        self.width, self.lanes = panel_shape()
        self.span = self.width * self.lanes
        self._fields = [record[at] for at in range(LEVELS)]
        self._levels = memory_at(record[LEVELS], F32)

    def _row(self, field: int, name: str, row: Vector) -> list[Vector]:
        address, stride = self._fields[field : field + 2]
        is_half = name in half_floats.NAMES
        memory = memory_at(address, U16 if is_half else np.dtype(name))
        loaded = [memory.load(row * stride + at, self.lanes) for at in self.columns()]
        return [half_floats.widen_quickly(x, name) for x in loaded] if is_half else loaded

    def columns(self) -> range:
        return range(0, self.span, self.lanes)

    def words(self, row: Vector) -> list[Vector]:
        return self._row(CODES, "uint32", row)

    def prefetch(self, row: Vector) -> None:
        codes = memory_at(self._fields[CODES], U32)
        for at in range(0, self.span, codes.per_cache_line):
            codes.prefetch((row + _PREFETCHED_WORDS) * self._fields[CODES + 1] + at)

    def scales(self, block: Vector) -> list[Vector]:
        return self._row(SCALES, self.encoding.scales, block)

    def zeros(self, block: Vector) -> list[Any]:
        if self.encoding.zeros is None:
            return [None] * self.width
        return [x.astype(F32) for x in self._row(ZEROS, self.encoding.zeros, block)]

    def decode(self, word: Vector, shift: Vector | int, scale: Vector, zero: Any) -> Vector:
        """Returns the weights for the codes that start at bit `shift` of the words."""
        encoding = self.encoding
        shifted, count = (word >> shift).view(I32), 1 << encoding.bits
        offset = encoding.default_zero if zero is None else 0
        if encoding.has_levels and count > 16:
            level = self._levels.gather(shifted & count - 1)
        elif encoding.has_levels:
            table = self._levels.load(0, count)
            level = look_up(table, shifted)
        elif count <= 16 and has_wide_permutes():  # One instruction masks, converts and subtracts.
            level = look_up(constant([code - offset for code in range(count)], F32), shifted)
        else:
            level = ((shifted & count - 1) - offset).astype(F32)
        return (level if zero is None else level - zero) * scale

    def word_weights(self, row: Vector) -> Iterator[list[Vector]]:
        """Yields the weights for each code in a row of words, which must lie in one block."""
        block = row // (self.encoding.block_size // self.encoding.per_word)
        parts = list(zip(self.words(row), self.scales(block), self.zeros(block), strict=True))
        for shift in map(self.encoding.shift, range(self.encoding.per_word)):
            yield [self.decode(word, shift, scale, zero) for word, scale, zero in parts]

    def step_weights(self, step: Vector) -> list[Vector]:
        """Returns the weights at one step along the depth, however the blocks lie."""
        encoding = self.encoding
        if encoding.has_groups:
            block = memory_at(self._record[GROUPS], I32)[step].astype(I64)
        else:
            block = step // encoding.block_size
        shift = constant(encoding.shift(step % encoding.per_word), I64).astype(U32)  # type: ignore[arg-type]
        words = self.words(step // encoding.per_word)
        parts = zip(words, self.scales(block), self.zeros(block), strict=True)
        return [self.decode(word, shift, scale, zero) for word, scale, zero in parts]

    @property
    def has_whole_words(self) -> bool:
        """True if the codes in a word are always in one block."""
        return not (self.encoding.has_groups or self.encoding.block_size % self.encoding.per_word)


def _row_tiles(rows: Vector, most: int) -> Iterator[tuple[Vector, int]]:
    """Loops over tiles of nearly equal height, and yields the first row and the height of each."""
    count, top = ceil_div(rows, most), Cell(0)
    shortest, taller = rows // count, rows % count
    for number in loop(0, count):
        height = where(number < taller, shortest + 1, shortest)
        for each in range(1, most + 1):
            with when(height == each):
                yield top.value, each
        top.value += height


def _multiply_one_row(record: Memory, panel: _Panel) -> None:
    """Multiplies by weights that are decoded in registers."""
    left, out = memory_at(record[LEFT], F32), memory_at(record[SUMS], F32)
    depth, per_word = record[DEPTH], panel.encoding.per_word
    sums = [Cell(full(0, F32, panel.lanes)) for _ in panel.columns()]

    def add(step: Vector, weights: list[Vector]) -> None:
        for cell, weight in zip(sums, weights, strict=True):
            cell.value = fma(left[step], weight, cell.value)

    words = depth // per_word if panel.has_whole_words else constant(0, I64)
    for row in loop(0, words) if panel.has_whole_words else ():
        panel.prefetch(row)
        for place, weights in enumerate(panel.word_weights(row)):
            add(row * per_word + place, weights)
    for step in loop(words * per_word, depth):
        add(step, panel.step_weights(step))
    for at, cell in zip(panel.columns(), sums, strict=True):
        out[at] = cell.value


def _decode_chunk(chunk: Memory, panel: _Panel, first: Vector, stop: Vector) -> None:
    """Stores the weights for a range of the depth, which starts at a whole word."""
    per_word = panel.encoding.per_word

    def store(step: Vector, weights: list[Vector]) -> None:
        for at, weight in zip(panel.columns(), weights, strict=True):
            chunk[(step - first) * panel.span + at] = weight

    words = (stop if panel.has_whole_words else first) // per_word
    for row in loop(first // per_word, words) if panel.has_whole_words else ():
        panel.prefetch(row)
        for place, weights in enumerate(panel.word_weights(row)):
            store(row * per_word + place, weights)
    for step in loop(words * per_word, stop):
        store(step, panel.step_weights(step))


def _multiply_many_rows(record: Memory, panel: _Panel, rows: Vector) -> None:
    """Multiplies by weights that are decoded a chunk at a time, once for all the rows."""
    left, out = memory_at(record[LEFT], F32), memory_at(record[SUMS], F32)
    depth, stride, span, lanes = record[DEPTH], record[LEFT_STRIDE], panel.span, panel.lanes
    chunk = Memory.local(_CHUNK * span, F32)
    out.part(0, rows * span).clear()
    for first in loop(0, depth, _CHUNK):
        length = minimum(depth - first, _CHUNK)
        _decode_chunk(chunk, panel, first, first + length)
        for top, height in _row_tiles(rows, 6):
            places = [[(top + i) * span + at for at in panel.columns()] for i in range(height)]
            sums = [[Cell(out.load(at, lanes)) for at in row] for row in places]
            starts = [left.part((top + i) * stride + first, length) for i in range(height)]
            for step in loop(0, length):
                weights = [chunk.load(step * span + at, lanes) for at in panel.columns()]
                for start, cells in zip(starts, sums, strict=True):
                    element = start[step]
                    for cell, weight in zip(cells, weights, strict=True):
                        cell.value = fma(element, weight, cell.value)
            for row, cells in zip(places, sums, strict=True):
                for at, cell in zip(row, cells, strict=True):
                    out[at] = cell.value


def _multiply_floats(encoding: Encoding, words: Vector, rows: Vector) -> None:
    record = memory_at(words, I64)
    panel = _Panel(record, encoding)
    for is_one in branch(rows == 1):
        if is_one:
            _multiply_one_row(record, panel)
        else:
            _multiply_many_rows(record, panel, rows)


def _add_products(method: str, codes: Vector, factors: Vector, total: Vector) -> Vector:
    """Adds to each lane the dot product of its four unsigned codes and four int8 factors."""
    if method != integer_dots.PAIRS:
        return integer_dots.multiply_add(method, codes, factors, total)
    halves = factors.view(integer_dots.I16)
    for shift, signed in ((0, halves << 8 >> 8), (8, halves >> 8)):
        pairs = codes >> shift & 0x00FF00FF
        total = integer_dots.multiply_add(method, pairs, signed.view(I32), total)
    return total


def _block_sums(panel: _Panel, block: Vector, records: list[Memory]) -> list[list[Vector]]:
    """Returns the int32 dot products of one block of codes with that block of each row."""
    encoding, lanes = panel.encoding, panel.lanes
    count, largest = encoding.block_size // encoding.per_word, (1 << encoding.bits) - 1
    per_byte, term = 8 // encoding.bits, encoding.block_size // 4 + DEFAULT_TERM
    firsts = [constant(0, I32) if encoding.zeros else each[term] for each in records]
    sums = [[Cell(x.splat(lanes)) for _ in panel.columns()] for x in firsts]
    method = integer_dots.best_method(is_small=encoding.bits < 8)
    for row in loop(0, count):
        panel.prefetch(block * count + row)
        words = panel.words(block * count + row)
        for place in range(per_byte):
            codes = [(x >> encoding.shift(place)) & largest * 0x01010101 for x in words]
            for each, cells in zip(records, sums, strict=True):
                factors = each[row * per_byte + place].splat(lanes)
                for cell, code in zip(cells, codes, strict=True):
                    cell.value = _add_products(method, code.view(I32), factors, cell.value)
    return [[cell.value for cell in cells] for cells in sums]


def _multiply_integers(encoding: Encoding, words: Vector, rows: Vector) -> None:
    """Multiplies quantised rows. Each block's sums are exact, and are then scaled as floats."""
    record = memory_at(words, I64)
    panel, size, header = _Panel(record, encoding), encoding.record_words, encoding.block_size // 4
    left, out = memory_at(record[LEFT], I32), memory_at(record[SUMS], F32)
    blocks, stride = ceil_div(record[DEPTH], encoding.block_size), record[LEFT_STRIDE]
    out.part(0, rows * panel.span).clear()
    for top, height in _row_tiles(rows, 4):
        for block in loop(0, blocks):
            records = [left.part((top + i) * stride + block * size, size) for i in range(height)]
            sums = _block_sums(panel, block, records)
            parts = list(zip(panel.columns(), panel.scales(block), panel.zeros(block), strict=True))
            for i, (each, own) in enumerate(zip(records, sums, strict=True)):
                step, total = (each[header + field].view(F32) for field in (STEP, TOTAL))
                for (at, scale, zero), exact in zip(parts, own, strict=True):
                    value, place = exact.astype(F32), (top + i) * panel.span + at
                    value = value if zero is None else fma(-total, zero, value)
                    out[place] = fma(value, step * scale, out.load(place, panel.lanes))


@cache
def panel_kernel(encoding: Encoding, *, is_quantized: bool) -> int:
    """Returns the address of the kernel, which takes a call's words and its number of rows."""
    function: Callable[..., None] = _multiply_integers if is_quantized else _multiply_floats
    digest = hashlib.sha256(repr(encoding).encode()).hexdigest()[:24]
    name = f"{__name__}.{function.__name__}.{digest}"
    return machine_code.load(name, 2, partial(function, encoding))
