"""Allocating host arrays for kernels to fill."""

import math
import mmap
import weakref
from collections import deque
from contextlib import suppress

import numpy as np

from sdops.core.arrays import Array
from sdops.core.dtypes import DType

CACHE_LINE = 64
_FEWEST_ALIGNED_BYTES = 2**12
# The C allocator reuses smaller blocks itself. A larger one comes fresh from the operating system
# each time, and faulting its pages in takes longer than filling them.
_REUSED_BYTES = range(2**25, 2**30) if hasattr(mmap, "MADV_FREE") else range(0)
_HUGE_PAGE = 2**21
_released: deque[mmap.mmap] = deque(maxlen=2)


def aligned_empty(shape: tuple[int, ...], dtype: DType) -> Array:
    """`np.empty`, beginning on a cache line unless it is small, so that no vector straddles two."""
    size = math.prod(map(int, shape)) * dtype.itemsize
    if size < _FEWEST_ALIGNED_BYTES:
        return np.empty(shape, dtype)
    if size in _REUSED_BYTES:
        block = _take_block(size + -size % _HUGE_PAGE)
        array: Array = np.ndarray(shape, dtype, block)
        weakref.finalize(array, _release, block).atexit = False
        return array
    padded = np.empty(size + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, padded, offset=-padded.ctypes.data % CACHE_LINE)


def _take_block(size: int) -> mmap.mmap:
    for block in list(_released):
        if len(block) == size:
            with suppress(ValueError, IndexError, RuntimeError):  # Another thread was first.
                _released.remove(block)
                return block
    _released.clear()  # So that keeping blocks never raises the peak.
    try:
        block = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
    except OSError as error:
        raise MemoryError(f"cannot allocate {size} bytes") from error
    with suppress(AttributeError, OSError):
        block.madvise(mmap.MADV_HUGEPAGE)
    return block


def _release(block: mmap.mmap) -> None:
    """Keep a block for reuse, and let the operating system take its pages whenever it wants."""
    with suppress(OSError):
        block.madvise(mmap.MADV_FREE)
        _released.append(block)
