"""Dot products of the small integers that are packed in int32 lanes, which are called words.

Every method is exact, so the choice among them never changes a result.
"""

from functools import cache, reduce

import numpy as np

from sdops.helpers.cpu.simd.processor import target_processor
from sdops.helpers.cpu.simd.vector import (
    U8,
    Vector,
    call_intrinsic,
    full,
    llvm_type,
    shuffle,
    split,
)

I16 = np.dtype("int16")

# A word is two int16s.
PAIRS = "pairs"
# A word is four bytes, which are unsigned on the left and signed on the right. It needs VNNI.
BYTES = "bytes"
# As for BYTES, with AVX2. The sum of two neighbouring products must fit an int16.
SMALL_BYTES = "small_bytes"


@cache
def _features() -> frozenset[str]:
    return frozenset(target_processor().features.split(","))


def _has_vnni() -> bool:
    return not _features().isdisjoint(("+avx512vnni", "+avxvnni"))


def best_method(*, is_small: bool) -> str:
    """Returns the quickest method for bytes. `is_small` says whether SMALL_BYTES would be exact."""
    if _has_vnni():
        return BYTES
    return SMALL_BYTES if is_small and "+avx2" in _features() else PAIRS


def spare_registers(method: str) -> int:
    """Returns how many more registers the method needs than a fused multiply-add does."""
    return 0 if _has_vnni() else 1 + (method == SMALL_BYTES)


def multiply_add(method: str, a: Vector, b: Vector, total: Vector) -> Vector:
    """Returns `total` plus, in each lane, the dot product of the words `a` and `b`."""
    a = a.splat(b.lanes)
    if "+avx2" not in _features() and not _has_vnni():
        assert method == PAIRS
        return total + (a << 16 >> 16) * (b << 16 >> 16) + (a >> 16) * (b >> 16)
    is_wide = ("+avx512vnni" if _has_vnni() else "+avx512bw") in _features()
    lanes = 16 if is_wide else 8
    parts = zip(*(split(each, lanes) for each in (a, b, total)), strict=True)
    results = (_multiply_add_register(method, *each) for each in parts)
    return reduce(lambda x, y: shuffle(x, y, range(2 * x.lanes)), results)


def _multiply_add_register(method: str, a: Vector, b: Vector, total: Vector) -> Vector:
    """Does `multiply_add` on one x86 register of 8 or 16 words."""
    bits = 32 * total.lanes

    def call(name: str, result: Vector, *inputs: Vector) -> Vector:
        kind = llvm_type(result.dtype, result.lanes)
        return result.like(call_intrinsic(f"llvm.x86.{name}", kind, *(x.value for x in inputs)))

    if _has_vnni():
        name = "vpdpwssd" if method == PAIRS else "vpdpbusd"
        return call(f"avx512.{name}.{bits}", total, total, a, b)
    left, right = a.view(I16), b.view(I16)
    if method == SMALL_BYTES:
        name = "avx512.pmaddubs.w.512" if bits == 512 else "avx2.pmadd.ub.sw"
        left, right = call(name, left, a.view(U8), b.view(U8)), full(1, I16, left.lanes)
    name = "avx512.pmaddw.d.512" if bits == 512 else "avx2.pmadd.wd"
    return total + call(name, total, left, right)
