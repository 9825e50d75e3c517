"""Packing the selected lanes of one register together, on the x86 processors that can.

LLVM's portable intrinsic is far slower on them. With AVX-512 it becomes a compressing store, which
is very slow on AMD, and with AVX2 it becomes a branch for each lane.
"""

from typing import Any

from llvmlite import ir

from sdops.core.dtypes import DType
from sdops.helpers.cpu.simd.vector import (
    I32,
    I64,
    Vector,
    builder,
    call_intrinsic,
    lane_numbers,
    llvm_type,
    traces,
    type_suffix,
)

# An AVX2 register holds this many 32-bit words, and the index of one takes this many bits.
_WORDS, _INDEX_BITS = 8, 3


def lanes_at_once(dtype: DType) -> int:
    """Returns the lanes of this dtype that `pack_selected` takes, or 0 if it cannot be used."""
    features = traces[-1].processor.features
    if "+avx512f" in features:
        return 64 // dtype.itemsize
    return 32 // dtype.itemsize if "+avx2" in features and dtype.itemsize >= 4 else 0


def pack_selected(part: Vector, picked: Vector) -> Vector:
    """Returns a vector that begins with the lanes of `part` that `picked` selects."""
    if "+avx512f" in traces[-1].processor.features:
        name = f"llvm.x86.avx512.mask.compress.{type_suffix(part.dtype, part.lanes)}"
        return part.like(
            call_intrinsic(name, part.value.type, part.value, part.value, picked.value)
        )
    emit, words = builder(), part.view(I32)
    bits = emit.zext(emit.bitcast(picked.value, ir.IntType(part.lanes)), llvm_type(I64))
    entry = emit.load(emit.gep(_permutations(part.lanes), [llvm_type(I64)(0), bits]))
    # The instruction reads only the low bits of each index.
    order = Vector(entry, I32) >> lane_numbers(I32, _WORDS) * _INDEX_BITS
    packed = call_intrinsic("llvm.x86.avx2.permd", words.value.type, words.value, order.value)
    return words.like(packed).view(part.dtype)


def _permutations(lanes: int) -> Any:
    """Returns a constant table: for each mask, the indices of its lanes' words, in one integer."""
    module, name = builder().module, f"permutations.{lanes}"
    if name not in module.globals:
        entries = []
        for mask in range(2**lanes):
            words = [word for word in range(_WORDS) if mask >> (word * lanes // _WORDS) & 1]
            entries.append(sum(word << at * _INDEX_BITS for at, word in enumerate(words)))
        table_type = ir.ArrayType(llvm_type(I32), len(entries))
        table = ir.GlobalVariable(module, table_type, name)
        table.initializer, table.global_constant, table.linkage = (
            table_type(entries),
            True,
            "private",
        )
    return module.globals[name]
