"""The CUDA helpers for `sort` and `argsort`, which give CuPy integer keys to sort."""

from typing import Any

from sdops.core.arrays import Array
from sdops.helpers.common.sorting import as_bits, sort_keys
from sdops.helpers.cuda.launch import contiguous
from sdops.registry.catalog import helper


@helper("argsort", "cuda")
def _argsort(x: Array, *, axis: int, descending: bool, xp: Any, out: Array) -> None:
    out[...] = xp.argsort(sort_keys(contiguous(x), descending, xp), axis, kind="stable")


@helper("sort", "cuda")
def _sort(x: Array, *, axis: int, descending: bool, xp: Any, out: Array) -> None:
    x = contiguous(x)
    order = xp.argsort(sort_keys(x, descending, xp), axis, kind="stable")
    as_bits(out)[...] = xp.take_along_axis(as_bits(x), order, axis)
