"""The CPU helper for `hashcode`, which hashes blocks of 32 values, then their hashes, and so on.

A block's hash is the fold `h = 31 * h + value` from h = 1. For a full block, the fold is computed
as a dot product with the powers of 31.
"""

import numpy as np

from sdops.core.arrays import Array
from sdops.helpers.cpu.simd.control import Cell, branch, loop
from sdops.helpers.cpu.simd.kernel import Kernel, Work, source
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import F32, F64, I32, I64, Vector, ceil_div, constant
from sdops.registry.catalog import helper

_BLOCK = 32
# 31**32 down to 31**0, wrapped to int64.
_POWERS = [(31**power + 2**63) % 2**64 - 2**63 for power in range(_BLOCK, -1, -1)]


def _as_integer(x: Vector) -> Vector:
    """Returns an integer's value, or a float's bits, as int64."""
    return (x.view(I32) if x.dtype == F32 else x.view(I64) if x.dtype == F64 else x).astype(I64)


@Kernel
def _hash_blocks(work: Work, out: Memory, x: Memory) -> None:
    """Writes the hash of each block of `x` to `out`."""
    for block in work:
        start = block * _BLOCK
        for whole in branch(start + _BLOCK <= x.size):
            if whole:
                terms = _as_integer(x.load(start, _BLOCK)) * constant(_POWERS[1:], I64)
                out[block] = terms.reduce(Vector.__add__) + _POWERS[0]
            else:
                folded = Cell(1)
                for at in loop(start, x.size):
                    folded.value = folded.value * 31 + _as_integer(x[at])
                out[block] = folded.value


@helper("hashcode")
def _hashcode(x: Array, *, out: Array) -> None:
    while True:
        level = np.empty(max(ceil_div(x.size, _BLOCK), 1), I64)
        _hash_blocks(level.size, 2**12, level, source(x))
        if level.size == 1:
            out[...] = level[0]
            return
        x = level
