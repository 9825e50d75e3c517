"""CUDA helpers for `histogram` and `histogram_fixed_width`."""

from typing import Any

import numpy as np

from sdops.core.arrays import Array
from sdops.core.dtypes import REALS
from sdops.helpers.common.histogram import Bins
from sdops.helpers.cuda.launch import WARP, Program, contiguous, new_flag, require_clear
from sdops.registry.catalog import helper

_HISTOGRAM = Program("histogram.cu", VALUE=REALS)
# Enough work that clearing and merging a block's table is a small part of it.
_VALUES_PER_THREAD = 64
_MAX_WARPS = 4096


def _count_into(out: Array, x: Array, bins: Bins, xp: Any) -> None:
    """Writes to `out` how many values of the contiguous array `x` fall in each bin."""
    counts, invalid = xp.zeros(out.size, np.uint64), new_flag()
    threads = x.size // _VALUES_PER_THREAD + 1
    module = _HISTOGRAM(VALUE=x.dtype)
    module.launch("count_values", threads, counts, out.size, x, x.size, *bins, invalid)
    require_clear(invalid)
    out[...] = counts


@helper("histogram", "cuda", screens=True)
def _histogram(x: Array, *, bins: int, out: Array, xp: Any) -> None:
    if x.size == 0:
        out.fill(0)
        return
    x, warps = contiguous(x), min(x.size // (WARP * _VALUES_PER_THREAD) + 1, _MAX_WARPS)
    extremes = xp.empty((2, warps), np.float64)
    _HISTOGRAM(VALUE=x.dtype).launch("find_extremes", warps * WARP, extremes, warps, x, x.size)
    lows, highs = extremes.get()
    _count_into(out, x, Bins.spanning(float(lows.min()), float(highs.max()), bins), xp)


@helper("histogram_fixed_width", "cuda", screens=True)
def _histogram_fixed_width(
    x: Array, limits: Array, bins: Array, *, out: Array, xp: Any, **_: Any
) -> None:
    _count_into(out, contiguous(x), Bins.between(limits, out.size), xp)
