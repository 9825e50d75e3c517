"""The sine and cosine of any float, to a few roundings even beside their zeros."""

import math

from sdops.helpers.cpu.simd.control import Cell, loop, when
from sdops.helpers.cpu.simd.elementary import cos_sin, layout
from sdops.helpers.cpu.simd.vector import F32, F64, I64, Vector, constant, fma, full, rint, where

_PIECES, _PIECE_BITS = 24, 53
# The first `_PIECES * _PIECE_BITS` bits of 2 / pi, which are enough for the largest float64.
_TWO_OVER_PI = int(
    "a2f9836e4e441529fc2757d1f534ddc0db6295993c439041fe5163abdebbc561b7246e3a424dd2e0"
    "06492eea09d1921cfe1deb1cb129a73ee88235f52ebb4484e99c7026b45f7e413991d639835339f4"
    "9c845f8bbdf9283b1ff897ffde05980fef2f118b5a0a6d1f6d367ecf27cb09b74f463f669e5fea2d"
    "7527bac7ebe5f17b3d0739f78a5292ea6bfb5fb11f8d5d0856033046fc7b6babf0cfbc209af436",
    16,
)
# Angles from this magnitude on take the slow path.
_HUGE = 2.0**40
# The slow path scales the pieces up by 2 to this power, or the last ones would underflow.
_SCALE_BITS = 300
# Adding this rounds a float64 to an integer, which lands in the low mantissa bits.
_SHIFTER = 1.5 * 2.0**52
# Below this magnitude, sin(x) rounds to x.
_NEGLIGIBLE = 2.0**-30


def _piece(number: int, scale_bits: int = 0) -> float:
    """Returns one of the floats whose sum is `2 / pi * 2**scale_bits`. The largest is number 0."""
    bits = (_TWO_OVER_PI >> (_PIECES - 1 - number) * _PIECE_BITS) % 2**_PIECE_BITS
    return math.ldexp(bits, scale_bits - (number + 1) * _PIECE_BITS)


def _two_sum(a: Vector, b: Vector) -> tuple[Vector, Vector]:
    """Returns `a + b`, and what rounding took from that sum."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


def _reduce_huge(x: Vector) -> tuple[Vector, Vector]:
    """Returns a huge float64 angle as a small whole number of quarter turns and a fraction of one.

    This is Payne and Hanek's reduction: x is multiplied exactly by each piece of 2 / pi, and whole
    turns are dropped before the products are summed.
    """
    pieces = constant([_piece(number, _SCALE_BITS) for number in range(_PIECES)], F64)
    scaled = x * 2.0**-_SCALE_BITS
    whole, high, low = (Cell(full(0, F64, x.lanes)) for _ in range(3))
    for number in loop(0, _PIECES):
        piece = pieces[number]
        product = scaled * piece
        for part in (product, fma(scaled, piece, -product)):
            total, error = _two_sum(high.value, fma(rint(part * 0.25), -4, part))
            nearest = rint(total)
            whole.value += nearest
            high.value, low.value = _two_sum(total - nearest, low.value + error)
    return whole.value, high.value


def _reduce(x: Vector) -> tuple[Vector, Vector]:
    """Returns an angle as a count of quarter turns, right modulo 4, and the rest in turns."""
    wide = x.astype(F64)
    shifted = Cell(fma(wide, _piece(0), _SHIFTER))
    fraction = Cell(_SHIFTER - shifted.value)
    for number in range(2 if x.dtype == F32 else 3):
        fraction.value = fma(wide, _piece(number), fraction.value)
    with when((abs(x) >= _HUGE).any(), rarely=True):
        is_huge = abs(wide) >= _HUGE
        whole, rest = _reduce_huge(where(is_huge, wide, 0))
        shifted.value = where(is_huge, whole + _SHIFTER, shifted.value)
        fraction.value = where(is_huge, rest, fraction.value)
    quarters = shifted.value.view(I64).astype(layout(x.dtype).integer)
    return quarters, fraction.value.astype(x.dtype) * 0.25


def _sine_of(quarters: Vector, turns: Vector) -> Vector:
    cosine, sine = cos_sin(turns)
    value = where((quarters & 1) != 0, cosine, sine)
    return where((quarters & 2) != 0, -value, value)


def sin(x: Vector) -> Vector:
    return where(abs(x) < _NEGLIGIBLE, x, _sine_of(*_reduce(x)))


def cos(x: Vector) -> Vector:
    quarters, turns = _reduce(x)
    return _sine_of(quarters + 1, turns)
