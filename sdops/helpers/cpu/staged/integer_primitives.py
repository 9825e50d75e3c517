"""Vector versions of NumPy's integer functions that no single instruction computes.

Results wrap, as NumPy's do. No input traps or gives an undefined value, not even one that the op's
check refuses, since a kernel computes the unused lanes of a vector too.
"""

from collections.abc import Callable

import numpy as np

from sdops.helpers.cpu.simd.control import Cell, repeat_while
from sdops.helpers.cpu.simd.vector import F32, F64, Operand, Vector, constant, unify, where


def _is_signed(x: Vector) -> bool:
    return x.dtype.kind == "i"


def _as_unsigned(x: Vector) -> Vector:
    return x.view(np.dtype(f"u{x.dtype.itemsize}"))


def _absolute(x: Vector) -> Vector:
    return where(x < 0, -x, x)


def _sign(x: Vector) -> Vector:
    return (x > 0).astype(x.dtype) - (x < 0).astype(x.dtype)


def _truncate_divide(x: Operand, y: Operand) -> Vector:
    """Returns `x / y` rounded toward zero, or x where y is 0."""
    x, y = unify(x, y)
    if _is_signed(x):
        # The lowest integer divided by -1 would trap, whereas its negation wraps.
        x, y = where(y == -1, -x, x), where(y == -1, 1, y)
    y = where(y == 0, 1, y)
    if x.dtype.itemsize == 8:
        return x // y
    # Only floats have a vector division. With this much precision to spare, it never rounds a
    # quotient up to a whole number.
    wide = F64 if x.dtype.itemsize == 4 else F32
    return (x.astype(wide) / y.astype(wide)).astype(x.dtype)


def _fmod(x: Operand, y: Operand) -> Vector:
    return x - _truncate_divide(x, y) * y


def _floor_divmod(x: Operand, y: Operand) -> tuple[Vector, Vector]:
    """Returns the quotient rounded down, and the remainder, which has y's sign."""
    x, y = unify(x, y)
    quotient = _truncate_divide(x, y)
    remainder = x - quotient * y
    was_rounded_up = (remainder != 0) & ((remainder < 0) != (y < 0))
    return quotient - was_rounded_up.astype(x.dtype), remainder + where(was_rounded_up, y, 0)


def _power(x: Operand, y: Operand) -> Vector:
    """Returns `x ** y` by repeated squaring. A negative y is read as unsigned."""
    x, y = unify(x, y)
    result, square, bits = Cell(constant(1, x.dtype).splat(x.lanes)), Cell(x), Cell(_as_unsigned(y))
    with repeat_while(lambda: (bits.value != 0).any()):
        result.value *= where((bits.value & 1) != 0, square.value, 1)
        square.value *= square.value
        bits.value >>= 1
    return result.value


def _left_shift(x: Operand, y: Operand) -> Vector:
    x, y = unify(x, y)
    highest = 8 * x.dtype.itemsize - 1
    return where(_as_unsigned(y) > highest, 0, x << (y & highest))


def _right_shift(x: Operand, y: Operand) -> Vector:
    x, y = unify(x, y)
    highest = 8 * x.dtype.itemsize - 1
    return where(_as_unsigned(y) > highest, x >> highest >> 1, x >> (y & highest))


BY_NAME: dict[str, Callable[..., Vector]] = {
    "absolute": _absolute,
    "sign": _sign,
    "truncate_divide": _truncate_divide,
    "fmod": _fmod,
    "floor_divide": lambda x, y: _floor_divmod(x, y)[0],
    "remainder": lambda x, y: _floor_divmod(x, y)[1],
    "power": _power,
    "left_shift": _left_shift,
    "right_shift": _right_shift,
}
