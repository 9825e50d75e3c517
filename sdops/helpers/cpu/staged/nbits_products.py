"""Products with weights of 2, 4 or 8 bits, which stay packed in memory."""

import math
from typing import Any

import numpy as np

from sdops.compiler.views import View
from sdops.core.dtypes import name_of
from sdops.core.sizes import is_symbolic, larger, resolved, same
from sdops.helpers.common.staged.formulas import Formula
from sdops.helpers.common.staged.stages import Stages, contiguous, copy
from sdops.helpers.cpu.simd.control import Cell, loop, vectors
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    F32,
    F64,
    I32,
    I64,
    LANES,
    U8,
    U32,
    Vector,
    ceil_div,
    full,
    maximum,
    minimum,
    rint,
    shuffle,
    where,
)
from sdops.helpers.cpu.staged import nbits_tiles as tiles
from sdops.helpers.cpu.staged.lowering import lowers
from sdops.helpers.cpu.staged.packing import as_stored, pack
from sdops.helpers.cpu.staged.pointwise import UNIT, add_with_epilogue, unravel
from sdops.helpers.cpu.staged.sinks import Sink
from sdops.helpers.cpu.staged.stages import Stage, call

# A unit of work has at most this many rows, whose sums stay in the cache.
_MAX_ROWS = 96
# The rows are split into enough blocks to give this many units of work, if each gets enough.
_MIN_UNITS, _MIN_ROWS = 12, 24
# Decoding a weight takes as long as multiplying it by this many rows.
_ROWS_PER_DECODING = 3
# Longer dot products are left to BLAS, whose blocked sums are more accurate.
_MAX_DEPTH = 2**16
# The block sizes for which the rows can be multiplied as integers.
_INTEGER_BLOCKS = tuple(2**n for n in range(4, 13))


def _quantize_rows(
    first: Vector, stop: Vector, out: Memory, x: Memory, sizes: Any, *, encoding: tiles.Encoding
) -> None:
    """Writes the record of each block of some rows. A unit of work is `unit_rows` rows.

    The int8s are ordered so that each four meet the codes at one place in the bytes of a word.
    """
    (rows, depth, stride, unit_rows), size = sizes, encoding.block_size
    blocks, per_byte = ceil_div(depth, size), 8 // encoding.bits
    order = np.arange(LANES).reshape(-1, 4, per_byte).swapaxes(1, 2).ravel().tolist()
    for row in loop(first * unit_rows, minimum(stop * unit_rows, rows)):
        for block in loop(0, blocks):

            def load(at: Vector) -> Vector:
                start = minimum(block * size + at, depth)
                return x.load_first(row * stride + start, minimum(depth - start, LANES))

            # Compared as integers, a NaN is the largest magnitude, and so reaches the result.
            peaks, totals = Cell(full(0, I32)), Cell(full(0, I32))
            for at in loop(0, size, LANES):
                peaks.value = maximum(peaks.value, abs(load(at)).view(I32))
            peak = peaks.value.reduce(maximum).view(F32)
            factor = where(peak < 2.0**-120, 0, 127 / peak)
            record = out.part((row * blocks + block) * encoding.record_words, encoding.record_words)
            for at in loop(0, size, LANES):
                steps = rint(load(at) * factor)
                whole = where(steps == steps, steps, 0).astype(I32)
                totals.value += whole
                narrow = whole.astype(U8)
                record[at // 4] = shuffle(narrow, narrow, order).view(I32)
            total, header = totals.value.reduce(Vector.__add__), size // 4
            record[header + tiles.STEP] = (peak / 127).view(I32)
            record[header + tiles.TOTAL] = total.astype(F32).view(I32)
            record[header + tiles.DEFAULT_TERM] = total * -encoding.default_zero


def _quantized(stages: Stages, x: View, encoding: tiles.Encoding) -> View:
    """Adds the stage that quantises a matrix, and returns its rows of records."""
    rows, depth = x.shape
    out = View.new((rows, ceil_div(depth, encoding.block_size) * encoding.record_words), I32)
    unit_rows = ceil_div(UNIT, depth)
    arguments = out, x, (rows, depth, x.strides[0], unit_rows)
    units, fixed = ceil_div(rows, unit_rows), {"encoding": encoding}
    stages.append(Stage(_quantize_rows, units, arguments, fixed, cost=x.size * 64))
    return out


def _multiply(
    first: Vector,
    stop: Vector,
    sink: Sink,
    left: Any,
    panels: Any,
    tables: Any,
    sizes: Any,
    kernel: Vector,
) -> None:
    """Multiplies. A unit of work is a block of rows times one panel."""
    (memory, stride, row_length), (rows, depth, columns, block_rows) = left, sizes
    width, lanes = tiles.panel_shape()
    span = width * lanes
    sums, record = Memory.local(_MAX_ROWS * span, F32), Memory.local(tiles.WORDS, I64)
    record[tiles.LEFT_STRIDE], record[tiles.DEPTH] = stride, depth
    record[tiles.SUMS] = sums.address(0)
    for field, table in zip((tiles.LEVELS, tiles.GROUPS), tables, strict=True):
        record[field] = 0 if table is None else table.address(0)
    for unit in loop(first, stop):
        block, panel = unravel(unit, [ceil_div(columns, span)])
        top = block * block_rows
        count = minimum(rows - top, block_rows)
        memory.check_bounds((top + count - 1) * stride, row_length)
        record[tiles.LEFT] = memory.address(top * stride)
        for field, part in zip((tiles.CODES, tiles.SCALES, tiles.ZEROS), panels, strict=False):
            array, length, panel_stride, row_stride = part
            array.check_bounds(panel * panel_stride + (length - 1) * row_stride, span)
            record[field], record[field + 1] = array.address(panel * panel_stride), row_stride
        call(kernel, record.address(0), count)
        for i in loop(0, count):
            row = sink.row(top + i)
            for j, used in vectors(0, minimum(columns - panel * span, span), lanes):
                row.put(panel * span + j, used, sums.load(i * span + j, lanes))


def _as_words(stages: Stages, codes: View) -> View:
    """Returns a matrix of bytes as 32-bit words, with each row padded to whole words."""
    (columns, length), words = codes.shape, ceil_div(codes.shape[1], 4)
    if length % 4 or not (codes.is_contiguous and same(codes.size, codes.buffer.nbytes)):
        padded = View.new((columns, 4 * words), U8)
        if (value := codes.value) is None:
            copy(stages, codes, padded.part(1, 0, length))
        else:
            padded = View.constant(np.pad(np.ascontiguousarray(value), [(0, 0), (0, -length % 4)]))
        codes = padded
    return View(codes.buffer, U32, (columns, words), (words, 1))


def _as_rows(stages: Stages, x: View) -> View:
    """Returns `x` as a matrix of float32 with contiguous rows."""
    shape = math.prod(x.shape[:-1]), x.shape[-1]
    rows = x.reshaped(shape)
    if rows is None or x.dtype != F32 or not same(rows.strides[1], 1):
        rows = copy(stages, x, View.new(x.shape, F32)).reshaped(shape)
    assert rows is not None
    return rows


@lowers("matmul_nbits", takes_epilogue=True)
def _matmul_nbits(
    stages: Stages,
    x: View,
    codes: View,
    scales: View,
    zeros: View | None,
    levels: View | None,
    groups: View | None,
    *,
    bits: int,
    block_size: int,
    bit_order: str,
    depth: int | None,
    quantize_input: bool,
    result: Any,
    epilogue: Formula,
) -> View | None:
    """Lowers a product whose weights have fixed sizes. Any groups must be valid constants."""
    columns, length = map(resolved, codes.shape)
    depth = depth or (resolved(groups.shape[0]) if groups else length * 8 // bits)
    if any(map(is_symbolic, (columns, length, depth))) or x.dtype == F64:
        return None
    if depth > _MAX_DEPTH or block_size > _MAX_DEPTH:
        return None
    if groups is not None:
        if (order := groups.value) is None or order.min() < 0 or order.max() >= scales.shape[1]:
            return None
        groups = View.constant(order.astype(I32))
    has_whole_blocks = block_size in _INTEGER_BLOCKS and length * 8 % (bits * block_size) == 0
    if quantize_input and (levels or groups or not has_whole_blocks):
        return None
    parts = [_as_words(stages, codes), *(as_stored(each) for each in (scales, zeros) if each)]
    names = name_of(parts[1].dtype), name_of(parts[2].dtype) if zeros else None
    encoding = tiles.Encoding(bits, block_size, bit_order, *names, bool(levels), bool(groups))
    left = _as_rows(stages, x)
    left = left.restrided((left.shape[0], depth), left.strides)
    left = _quantized(stages, left, encoding) if quantize_input else left
    rows, span = left.shape[0], math.prod(tiles.panel_shape())
    packed = (pack(stages, each.swapped(), span) for each in parts)
    panels = tuple((each, each.shape[1], *each.strides[:2]) for each in packed)

    across = ceil_div(columns, span)
    blocks = larger(ceil_div(rows, _MAX_ROWS), ceil_div(_MIN_UNITS, across))
    block_rows = larger(ceil_div(rows, blocks), _MIN_ROWS)
    arguments = (
        (left, left.strides[0], left.shape[1]),
        panels,
        (levels and contiguous(stages, levels), groups),
        (rows, depth, columns, block_rows),
        tiles.panel_kernel(encoding, is_quantized=quantize_input),
    )
    units = across * ceil_div(rows, block_rows)
    cost = (rows + _ROWS_PER_DECODING) * depth * across * span

    def make(sink: Sink) -> Stage:
        return Stage(_multiply, units, (sink, *arguments), cost=cost)

    return add_with_epilogue(stages, make, epilogue, View.new(result.shape, result.dtype))
