"""Exact sums of small unsigned codes times int8s, with four products in each 32-bit lane."""

import numpy as np

from sdops.helpers.cpu.simd.control import Cell
from sdops.helpers.cpu.simd.vector import (
    I32,
    Vector,
    call_intrinsic,
    full,
    llvm_type,
    traces,
)

_I8, _I16 = np.dtype("int8"), np.dtype("int16")


def _has(*features: str) -> bool:
    return all(f"+{each}" in traces[-1].processor.features.split(",") for each in features)


def _x86(name: str, dtype: np.dtype, *operands: Vector) -> Vector:
    """Emits an x86 intrinsic whose result fills a register like its operands'."""
    lanes = operands[0].lanes * operands[0].dtype.itemsize // dtype.itemsize
    values = (each.value for each in operands)
    return Vector(call_intrinsic(name, llvm_type(dtype, lanes), *values), dtype, lanes)


class ByteSums:
    """A vector of int32 sums, of codes up to `largest` times int8s from -127 to 127.

    Without VNNI, several products are first summed in 16 bits. `settle` adds those to the total,
    and must be called before the end of the run-time loop or branch that called `add`.
    """

    def __init__(self, first: Vector, largest: int) -> None:
        self._total, self._largest, self._lanes = Cell(first), largest, first.lanes
        self._pairs: Vector | None = None
        self._reach = 0

    @property
    def value(self) -> Vector:
        self.settle()
        return self._total.value

    def add(self, codes: Vector, factors: Vector) -> None:
        """Adds to each lane the dot product of the four bytes in that lane of each operand."""
        lanes, total = self._lanes, self._total
        if (lanes == 16 and _has("avx512vnni")) or (lanes == 8 and _has("avxvnni")):
            name = f"llvm.x86.avx512.vpdpbusd.{32 * lanes}"
            total.value = _x86(name, I32, total.value, codes.view(_I8), factors.view(_I8))
        elif not ((lanes == 16 and _has("avx512bw")) or (lanes == 8 and _has("avx2"))):
            for shift in range(0, 32, 8):
                total.value += (codes.view(I32) >> shift & 255) * (factors << 24 - shift >> 24)
        elif self._largest < 128:
            self._add_pairs(codes, factors, self._largest)
        else:  # A pair of products could overflow 16 bits, so the highest bit goes apart.
            self._add_pairs(codes & 0x7F7F7F7F, factors, 127)
            self._add_pairs(codes & 0x80808080, factors, 128)

    def _add_pairs(self, codes: Vector, factors: Vector, largest: int) -> None:
        if self._reach + 2 * 127 * largest >= 2**15:
            self.settle()
        name = "avx512.pmaddubs.w.512" if self._lanes == 16 else "avx2.pmadd.ub.sw"
        pairs = _x86(f"llvm.x86.{name}", _I16, codes.view(_I8), factors.view(_I8))
        self._pairs = pairs if self._pairs is None else self._pairs + pairs
        self._reach += 2 * 127 * largest

    def settle(self) -> None:
        if self._pairs is not None:
            name = "avx512.pmaddw.d.512" if self._lanes == 16 else "avx2.pmadd.wd"
            ones = full(1, _I16, self._pairs.lanes)
            self._total.value += _x86(f"llvm.x86.{name}", I32, self._pairs, ones)
        self._pairs, self._reach = None, 0
