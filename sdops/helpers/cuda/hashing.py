"""The CUDA helper for `hashcode`."""

from typing import Any

import numpy as np

from sdops.core.arrays import Array
from sdops.core.dtypes import REALS
from sdops.helpers.cuda.launch import WARP, Program, contiguous
from sdops.registry.catalog import helper

_HASHCODE = Program("hashcode.cu", VALUE=REALS)


@helper("hashcode", "cuda")
def _hashcode(x: Array, *, xp: Any) -> Any:
    """Hashes each block of 32 values, then each block of 32 hashes, until one hash is left."""
    while True:
        level = xp.empty(max(-(-x.size // WARP), 1), np.int64)
        module = _HASHCODE(VALUE=x.dtype)
        module.launch("fold_blocks", level.size * WARP, level, level.size, contiguous(x), x.size)
        if level.size == 1:
            return level.reshape(())
        x = level
