"""Conversions between float32 and the 16-bit floats, for `Memory`'s loads and stores.

They work on the bits, so they need no half-precision instructions.
"""

from llvmlite import ir

from sdops.helpers.cpu.simd.vector import F32, U16, U32, Vector, builder, llvm_type, traces, where

NAMES = ("float16", "bfloat16")

_INFINITY = 0x7F800000
# The difference between the exponent biases of float32 and float16, shifted to the exponent field.
_REBIAS = (127 - 15) << 23
_SMALLEST_NORMAL_HALF = (127 - 14) << 23


def widen(bits: Vector, name: str) -> Vector:
    """Returns the float32 values of uint16 `bits`. `name` is "float16" or "bfloat16"."""
    wide = bits.astype(U32)
    if name == "bfloat16":
        return (wide << 16).view(F32)
    magnitude = wide & 0x7FFF
    normal = (magnitude << 13) + _REBIAS
    subnormal = ((normal + (1 << 23)).view(F32) - 2.0**-14).view(U32)
    finite = where(magnitude < 0x0400, subnormal, normal)
    return (where(magnitude >= 0x7C00, normal | _INFINITY, finite) | (wide >> 15 << 31)).view(F32)


def widen_quickly(bits: Vector, name: str) -> Vector:
    """Returns what `widen` does, by one instruction if there is one, which may quieten a NaN."""
    triple, _, features = traces[-1].processor
    if name == "bfloat16" or not ("+f16c" in features or triple.startswith(("aarch64", "arm64"))):
        return widen(bits, name)
    halves = builder().bitcast(bits.value, ir.VectorType(ir.HalfType(), bits.lanes))
    return Vector(builder().fpext(halves, llvm_type(F32, bits.lanes)), F32, bits.lanes)


def narrow(x: Vector, name: str) -> Vector:
    """Returns float32 `x` as the uint16 bits of the dtype `name`, "float16" or "bfloat16".

    It rounds to nearest even, overflows to infinity and keeps NaN. It undoes `widen` bit for bit,
    even for a NaN, so that a copy changes nothing.
    """
    bits = x.view(U32)
    if name == "bfloat16":
        rounded = bits + 0x7FFF + (bits >> 16 & 1)
        # A NaN whose payload is all in the dropped bits would turn into inf.
        nan = where((bits & 0x007F0000) == 0, bits | 0x00400000, bits)
        return (where(x != x, nan, rounded) >> 16).astype(U16)
    magnitude = bits & 0x7FFFFFFF
    normal = (magnitude - _REBIAS + 0x0FFF + (magnitude >> 13 & 1)) >> 13
    # Adding 0.5 leaves a subnormal's bits, correctly rounded, at the bottom of the mantissa.
    subnormal = (abs(x) + 0.5).view(U32) - (126 << 23)
    finite = where(magnitude < _SMALLEST_NORMAL_HALF, subnormal, normal)
    payload = magnitude >> 13 & 0x03FF
    nan = where(payload == 0, 0x0200, payload) | 0x7C00
    half = where(x != x, nan, where(abs(x) >= 65536.0, 0x7C00, finite))
    return (half | (bits >> 16 & 0x8000)).astype(U16)
