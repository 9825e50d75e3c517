"""Looking up floats in a table that is small enough to stay in registers."""

from sdops.helpers.cpu.simd.vector import (
    F32,
    Vector,
    builder,
    call_intrinsic,
    constant,
    llvm_type,
    shuffle,
    split,
    traces,
    where,
)


def has_wide_permutes() -> bool:
    """True if one instruction picks 16 floats from a table of 16."""
    return "+avx512f" in traces[-1].processor.features


def look_up(table: Vector, indices: Vector) -> Vector:
    """Returns `table[indices % table.lanes]`, for int32 indices and 2, 4, 8 or 16 float32s."""
    table = shuffle(table, table, [lane % table.lanes for lane in range(16)])
    kind = llvm_type(F32, indices.lanes)
    if indices.lanes == 16 and has_wide_permutes():
        name = "llvm.x86.avx512.permvar.sf.512"
        return table.like(call_intrinsic(name, kind, table.value, indices.value))
    if indices.lanes == 8 and "+avx2" in traces[-1].processor.features:
        low, high = (
            half.like(call_intrinsic("llvm.x86.avx2.permps", kind, half.value, indices.value))
            for half in split(table, 8)
        )
        return where(indices << 28 < 0, high, low)
    picked = kind(None)
    for lane in range(indices.lanes):
        element = table[indices[lane] & 15].value
        picked = builder().insert_element(picked, element, constant(lane, indices.dtype).value)
    return Vector(picked, F32, indices.lanes)
