"""Aligning scratch memory inside a kernel, which is far quicker than doing so in Python."""

from sdops.core.memory import CACHE_LINE
from sdops.helpers.cpu.simd.memory import Memory

# The elements to allocate beyond those needed: a cache line of float32, the narrowest scratch.
SLACK = CACHE_LINE // 4


def aligned_part(scratch: Memory) -> Memory:
    """Returns a view of all but SLACK elements of `scratch` that starts on a cache line."""
    skipped_bytes = -scratch.address(0) & (CACHE_LINE - 1)
    return scratch.part(skipped_bytes // scratch.dtype.itemsize, scratch.size - SLACK)
