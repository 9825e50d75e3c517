"""The CPU helpers for `sort` and `argsort`, which run NumPy's SIMD sort on the thread pool.

That sort is many times as fast as NumPy's stable one. `sort` makes it stable by restoring the only
equal elements that can differ, zeros and NaNs. `argsort` sorts keys with the indices packed in.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.helpers.common.sorting import as_bits, sort_keys
from sdops.helpers.cpu import pool
from sdops.registry.catalog import helper

# Rows are sorted in blocks of about this many elements, which stay in the cache.
_BLOCK = 2**16
# Up to this many elements, preparing for the SIMD sort takes longer than a stable sort does.
_FEW = 256
# NumPy's stable sort of 8-bit integers is a radix sort, which is the fastest from this length on.
_MIN_RADIX_LENGTH = 16


def _in_parallel(function: Callable[[Any], Any], items: Sequence[Any]) -> None:
    """Calls the function on each item. If there are several, each call gets one thread."""
    if len(items) == 1:
        function(items[0])
        return
    unclaimed = iter(items)

    def claim(cursor: Array) -> None:
        with pool.single_threaded(), np.errstate(all="ignore"):
            for item in unclaimed:
                function(item)

    pool.run_parallel(claim, len(items), 1)


def _sort_in_place(rows: Array) -> None:
    """Sorts each row, in no certain order of ties. One long row is partitioned among threads."""
    pieces = [rows]
    while len(pieces) < pool.get_num_threads() and pieces[0].shape[1] >= 2 * _BLOCK:
        _in_parallel(lambda piece: piece.partition(piece.shape[1] // 2), pieces)
        pieces = [half for each in pieces for half in np.hsplit(each, [each.shape[1] // 2])]
    _in_parallel(np.ndarray.sort, pieces)


def _sort_rows(rows: Array, out: Array, descending: bool) -> None:
    """Writes each row to `out` in stable order."""
    is_float = dtypes.is_float(rows.dtype)
    is_half = is_float and rows.itemsize == 2
    if is_half:
        ordered = sort_keys(rows, False, np)
    else:
        ordered = np.empty_like(out) if descending else out
        ordered[...] = rows
    if rows.itemsize == 1 and rows.shape[1] >= _MIN_RADIX_LENGTH:
        ordered.sort(kind="stable")
    else:
        _sort_in_place(ordered)
    if is_half:  # The highest key turns into a NaN.
        ordered = (np.abs(ordered) | ordered & -0x8000).view(rows.dtype)
    if ordered is not out:
        out[...] = ordered[:, ::-1] if descending else ordered
    if is_float:
        if as_bits(rows).min() == -1 << 8 * rows.itemsize - 1:  # There is a -0.
            out[out == 0] = rows[rows == 0]
        if np.isnan(ordered[:, -1]).any():
            out[np.isnan(out)] = rows[np.isnan(rows)]


def _argsort_rows(rows: Array, out: Array, descending: bool) -> None:
    """Writes each row's stable argsort to `out`."""
    keys = sort_keys(rows, descending, np)
    if keys.size <= _FEW or keys.itemsize == 1:
        out[...] = keys.argsort(kind="stable")
        return
    length = keys.shape[1]
    index_bits, lost_bits = (length - 1).bit_length(), 0
    packed = out.view(np.uint64)
    if 8 * keys.itemsize + index_bits < 64:
        np.left_shift(keys, index_bits, out=out, dtype=out.dtype)
        packed = out
    else:
        low = keys.min()
        lost_bits = max((int(keys.max()) - int(low)).bit_length() + index_bits - 64, 0)
        np.subtract(keys, low, out=packed, dtype=packed.dtype, casting="unsafe")
        packed >>= lost_bits
        packed <<= index_bits
    packed |= np.arange(length, dtype=packed.dtype)
    _sort_in_place(packed)
    # Keys that differ only in their lost bits may be out of order.
    may_be_wrong = lost_bits and (packed[:, 1:] ^ packed[:, :-1]).min() < 1 << index_bits
    packed &= (1 << index_bits) - 1
    if may_be_wrong:
        # A stable sort takes about one pass over keys that are nearly in order.
        fixes = np.take_along_axis(keys, out, 1).argsort(kind="stable")
        out[...] = np.take_along_axis(out, fixes, 1)


def _along_axis(
    sort_rows: Callable[[Array, Array, bool], None],
    x: Array,
    axis: int,
    descending: bool,
    out: Array,
) -> None:
    """Calls `sort_rows` on blocks of the lines of `x` along `axis`, and puts them in `out`."""
    length, lines = x.shape[axis], out.swapaxes(axis, -1)
    rows = x.swapaxes(axis, -1).reshape(-1, length)
    is_direct = lines.flags.c_contiguous or lines.ndim == 2
    results = lines.reshape(rows.shape) if is_direct else np.empty(rows.shape, out.dtype)
    step = max(_BLOCK // length, 1)

    def sort_block(at: int) -> None:
        target = results[at : at + step]
        block = target if target.flags.c_contiguous else np.empty(target.shape, out.dtype)
        sort_rows(np.ascontiguousarray(rows[at : at + step]), block, descending)
        if block is not target:
            target[...] = block

    _in_parallel(sort_block, range(0, len(rows), step))
    if not is_direct:
        lines[...] = results.reshape(lines.shape)


@helper("sort")
def _sort(x: Array, *, axis: int, descending: bool, out: Array) -> None:
    if x.size <= _FEW and not descending and x.dtype.kind != "V":  # That kind is bfloat16's.
        out[...] = x
        out.sort(axis, kind="stable")
    else:
        _along_axis(_sort_rows, x, axis, descending, out)


@helper("argsort")
def _argsort(x: Array, *, axis: int, descending: bool, out: Array) -> None:
    if x.size <= _FEW and not descending and x.dtype.kind != "V":
        out[...] = x.argsort(axis, kind="stable")
    else:
        _along_axis(_argsort_rows, x, axis, descending, out)
