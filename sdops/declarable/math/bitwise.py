"""Ops on the bits of integers, which are in two's complement."""

from typing import Annotated, Any, TypeAlias

from sdops.core import shapes
from sdops.core.arrays import Array
from sdops.core.dtypes import INTEGERS
from sdops.core.spec import Spec
from sdops.declarable._checks import require_all
from sdops.declarable._elementwise import elementwise
from sdops.declarable._gradients import Emit, Tensor, flat, shaped_like
from sdops.registry.annotations import Input
from sdops.registry.catalog import batched, declare
from sdops.registry.composite import composite

_IntegerTensor: TypeAlias = Annotated[Any, Input(INTEGERS)]


@elementwise("bitwise_and", INTEGERS)
def bitwise_and(x: Array, y: Array, xp: Any) -> Any:
    """The bits that are set in both x and y."""
    return x & y


@elementwise("bitwise_or", INTEGERS)
def bitwise_or(x: Array, y: Array, xp: Any) -> Any:
    """The bits that are set in x or in y."""
    return x | y


@elementwise("bitwise_xor", INTEGERS)
def bitwise_xor(x: Array, y: Array, xp: Any) -> Any:
    """The bits in which x and y differ."""
    return x ^ y


@declare
def toggle_bits(*arrays: Annotated[Spec, Input(INTEGERS, group=None)]) -> list[Spec]:
    """Each array with all its bits flipped."""
    return list(arrays)


@toggle_bits.body
def _toggle_bits(*arrays: Array) -> list[Any]:
    return [~x for x in arrays]


# C, and so CUDA, leaves a shift by the dtype's width or more undefined. Both shift ops therefore
# clamp the count, and handle larger counts separately.
@elementwise("shift_bits", INTEGERS)
def shift_bits(x: Array, y: Array, xp: Any) -> Any:
    """`x << y`, for y >= 0. Bits that leave the dtype are lost."""
    max_shift = 8 * x.dtype.itemsize - 1
    return xp.where(y > max_shift, 0, x << xp.minimum(y, max_shift))


@elementwise("rshift_bits", INTEGERS)
def rshift_bits(x: Array, y: Array, xp: Any) -> Any:
    """`x >> y`, for y >= 0. A negative x stays negative."""
    max_shift = 8 * x.dtype.itemsize - 1
    shifted = x >> xp.minimum(y, max_shift)
    return xp.where(y > max_shift, shifted >> 1, shifted)


@shift_bits.check
@rshift_bits.check
def _check_shift_count(x: Array, y: Array, *, xp: Any) -> None:
    require_all(xp, "y", y, y >= 0, "0 or more in a shift")


@elementwise("population_count", INTEGERS, gives="uint8")
def population_count(x: Array, xp: Any) -> Any:
    """The number of bits that are set in x, as a uint8."""
    width = 8 * x.dtype.itemsize
    one_per_byte = (2**width - 1) // 0xFF
    # Count within each pair of bits, then each four, then each byte; a product adds the bytes.
    bits = x.astype(f"uint{width}")
    bits = bits - (bits >> 1 & 0x55 * one_per_byte)
    bits = (bits & 0x33 * one_per_byte) + (bits >> 2 & 0x33 * one_per_byte)
    return ((bits + (bits >> 4)) & 0x0F * one_per_byte) * one_per_byte >> (width - 8)


@composite
def bits_hamming_distance(op: Emit, x: _IntegerTensor, y: _IntegerTensor) -> Tensor:
    """The number of bits in which two arrays of one size differ, as an int64."""
    shapes.merge("the sizes of x and y", *((shapes.element_count(each.shape),) for each in (x, y)))
    differing = op("population_count", flat(op, x) ^ shaped_like(op, y, flat(op, x)))
    return op("reduce_sum", op("to_int64", differing))


def _declare_rotation(name: str, side: str) -> None:
    @batched()
    @composite(name, doc=f"The bits of x, rotated {side} by y places, or back if y is negative.")
    def rotate(op: Emit, x: _IntegerTensor, y: _IntegerTensor) -> Tensor:
        width = 8 * x.dtype.itemsize
        bits, places = (op("cast", each, dtype=f"uint{width}") for each in (x, y))
        places &= width - 1
        up = places if side == "left" else width - places
        return op("cast", (bits << up) | (bits >> (width - up)), dtype=x.dtype)


_declare_rotation("cyclic_shift_bits", "left")
_declare_rotation("cyclic_rshift_bits", "right")
