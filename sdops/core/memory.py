"""Allocation of aligned host arrays for the outputs of kernels."""

import ctypes
import mmap
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from sdops.core.arrays import Array
from sdops.core.dtypes import DType

CACHE_LINE = 64
MIN_ALIGNED_BYTES = 2**12
# Blocks of these sizes are kept for reuse. The C allocator reuses smaller blocks itself, but gets
# these from the operating system each time, and their page faults take longer than filling them.
_REUSED_BYTES = range(2**25, 2**30) if hasattr(mmap, "MADV_FREE") else range(0)
_HUGE_PAGE = 2**21
_released: deque[mmap.mmap] = deque(maxlen=2)
_first_byte: Callable[[Any], ctypes.c_char] = ctypes.c_char.from_buffer


def aligned_empty(shape: tuple[int, ...], dtype: DType) -> Array:
    """Returns an uninitialised array that starts on a cache line, unless the array is small.

    The alignment keeps a SIMD load or store from straddling two cache lines.
    """
    size = dtype.itemsize
    for length in shape:
        size *= int(length)
    if size < MIN_ALIGNED_BYTES:
        return np.empty(shape, dtype)
    if size in _REUSED_BYTES:
        block = _take_block(size + -size % _HUGE_PAGE)
        array: Array = np.ndarray(shape, dtype, block)
        weakref.finalize(array, _release, block).atexit = False
        return array
    padded = np.empty(size + CACHE_LINE, np.uint8)
    address = ctypes.addressof(_first_byte(padded))  # Far quicker than `padded.ctypes.data`.
    return np.ndarray(shape, dtype, padded, -address % CACHE_LINE)


def _take_block(size: int) -> mmap.mmap:
    """Returns a released memory block of exactly `size` bytes, or else maps a new one."""
    for block in list(_released):
        if len(block) == size:
            with suppress(ValueError, IndexError, RuntimeError):  # Another thread took the block.
                _released.remove(block)
                return block
    _released.clear()  # Free the kept blocks first, so that they never raise peak memory.
    try:
        block = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
    except OSError as error:
        raise MemoryError(f"cannot allocate {size} bytes") from error
    with suppress(AttributeError, OSError):
        block.madvise(mmap.MADV_HUGEPAGE)
    return block


def _release(block: mmap.mmap) -> None:
    """Keeps a block for reuse, and lets the operating system reclaim its pages at any time."""
    with suppress(OSError):
        block.madvise(mmap.MADV_FREE)
        _released.append(block)
