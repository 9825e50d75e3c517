"""Allocation of aligned host arrays for the outputs and temporary arrays of kernels."""

import ctypes
import mmap
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

from sdops.core.arrays import Array
from sdops.core.dtypes import DType

CACHE_LINE = 64
MIN_ALIGNED_BYTES = 2**12
# Blocks of these sizes are kept for reuse. The C allocator reuses smaller blocks itself, but gets
# these from the operating system each time, and their page faults take longer than filling them.
_REUSED_BYTES = range(2**25, 2**30) if hasattr(mmap, "MADV_FREE") else range(0)
# The C allocator also gives its memory back when a call's output and temporary arrays are freed
# together. So temporary arrays are kept from this size up.
_MIN_REUSED_TEMPORARY_BYTES = 2**20
_HUGE_PAGE = 2**21
_released: deque[mmap.mmap] = deque(maxlen=2)
_released_temporaries: deque[mmap.mmap] = deque(maxlen=6)
_first_byte: Callable[[Any], ctypes.c_char] = ctypes.c_char.from_buffer


def aligned_empty(shape: tuple[int, ...], dtype: DType) -> Array:
    """Returns an uninitialised array that starts on a cache line, unless the array is small.

    The alignment keeps a SIMD load or store from straddling two cache lines.
    """
    size = dtype.itemsize
    for length in shape:
        size *= int(length)
    if size < MIN_ALIGNED_BYTES or dtype.hasobject:
        return np.empty(shape, dtype)
    if size in _REUSED_BYTES:
        size += -size % _HUGE_PAGE
        return _in_block(shape, dtype, _released, range(size, size + 1))
    padded = np.empty(size + CACHE_LINE, np.uint8)
    address = ctypes.addressof(_first_byte(padded))  # Far quicker than `padded.ctypes.data`.
    return np.ndarray(shape, dtype, padded, -address % CACHE_LINE)


def temporary_empty(length: int, dtype: DType) -> Array:
    """Returns a flat array like `aligned_empty`'s, which the caller will soon free.

    It may therefore lie in a kept block that is larger than it needs.
    """
    size = int(length) * dtype.itemsize
    if not _MIN_REUSED_TEMPORARY_BYTES <= size < _REUSED_BYTES.start:
        return aligned_empty((length,), dtype)
    sizes = range(size + -size % _HUGE_PAGE, _REUSED_BYTES.stop)
    return _in_block((length,), dtype, _released_temporaries, sizes)


def _in_block(shape: tuple[int, ...], dtype: DType, kept: deque[mmap.mmap], sizes: range) -> Array:
    """Returns an array in a block of one of `sizes`. Freeing it puts the block in `kept`."""
    block = _take_block(kept, sizes)
    array: Array = np.ndarray(shape, dtype, block)
    weakref.finalize(array, _release, kept, block).atexit = False
    return array


def _take_block(kept: deque[mmap.mmap], sizes: range) -> mmap.mmap:
    """Returns the smallest kept block of one of `sizes`, or else maps one of the first size."""
    for block in sorted(kept, key=len):
        if len(block) in sizes:
            with suppress(ValueError, IndexError, RuntimeError):  # Another thread took the block.
                kept.remove(block)
                return block
    kept.clear()  # Free the kept blocks first, so that they never raise peak memory.
    size = sizes.start
    try:
        block = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
    except OSError as error:
        raise MemoryError(f"cannot allocate {size} bytes") from error
    with suppress(AttributeError, OSError):
        block.madvise(mmap.MADV_HUGEPAGE)
    return block


def _release(kept: deque[mmap.mmap], block: mmap.mmap) -> None:
    """Keeps a block for reuse, and lets the operating system reclaim its pages at any time."""
    with suppress(OSError):
        block.madvise(mmap.MADV_FREE)
        kept.append(block)


def advise_huge_pages(array: Array) -> None:
    """Asks for huge pages under a large array that another library has allocated for us to fill.

    NumPy does so for its own arrays. Faults on small pages can take longer than a kernel does.
    """
    if array.nbytes >= 2 * _HUGE_PAGE and hasattr(mmap, "MADV_HUGEPAGE"):
        skipped = (start := array.ctypes.data) % mmap.PAGESIZE
        _madvise()(start - skipped, array.nbytes + skipped, mmap.MADV_HUGEPAGE)


@cache
def _madvise() -> Callable[[int, int, int], int]:
    prototype = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)
    return prototype(("madvise", ctypes.CDLL(None)))
