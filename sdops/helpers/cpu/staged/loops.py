"""The stages that steer a loop. Each is done by the leading thread alone."""

from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import BOOL, Vector, constant


def start(_: Vector, __: Vector, counter: Memory) -> None:
    counter[0] = 0


def has_ended(_: Vector, __: Vector, counter: Memory, limit: Vector | Memory) -> Vector:
    """True if the counter has reached a count, or if a flag to proceed is false."""
    return limit[0] == 0 if isinstance(limit, Memory) else counter[0] >= limit


def advance(_: Vector, __: Vector, counter: Memory) -> Vector:
    """Counts an iteration. It is always true, so that the program jumps back to the test."""
    counter[0] = counter[0] + 1
    return constant(1, BOOL)


def point_at_row(
    _: Vector, __: Vector, base: Memory, array: Memory, counter: Memory, stride: Vector
) -> None:
    """Sets a base to the address of `array[counter]`."""
    base[0] = array.address(counter[0] * stride)
