"""Cutting a body's work into blocks, which bounds the size of its temporary arrays."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

# On a GPU, each array call on a block launches a kernel. With this many elements, the kernel takes
# far longer than its launch, and a temporary array still has at most a few hundred megabytes.
_GPU_ELEMENTS = 2**24


def items_per_block(xp: Any, item_size: int, cpu_elements: int) -> int:
    """Returns how many items of `item_size` elements to work on at a time, which is at least one.

    A block has at most `cpu_elements` elements on the CPU, and far more on a GPU.
    """
    return max((cpu_elements if xp is np else _GPU_ELEMENTS) // max(item_size, 1), 1)


def blocks(
    xp: Any, shape: Sequence[int], item_size: int, cpu_elements: int
) -> Iterator[tuple[slice, ...]]:
    """Yields index tuples that cut a `shape` of items into blocks of at most `items_per_block`.

    The blocks are contiguous in row-major order, and of nearly equal size.
    """
    limit = items_per_block(xp, item_size, cpu_elements)
    axis, inner = len(shape) - 1, 1
    while axis > 0 and inner * shape[axis] <= limit:
        inner *= shape[axis]
        axis -= 1
    if inner * shape[axis] == 0:
        return
    pieces = -(-shape[axis] // max(limit // inner, 1))
    step = -(-shape[axis] // pieces)
    for outer in itertools.product(*map(range, shape[:axis])):
        for start in range(0, shape[axis], step):
            yield (*(slice(at, at + 1) for at in outer), slice(start, start + step))
