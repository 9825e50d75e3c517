"""A kernel's arguments: their types, and the machine code that checks and unpacks them."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from sdops.core.dtypes import name_of
from sdops.helpers.cpu.simd import cpython
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import BOOL, F64, U8, U16, Vector, constant

_HALF_FLOATS = ("float16", "bfloat16")
# NumPy's codes for bool, the integers, float32 and float64.
_NUMBER_CODES = "?bBhHiIlLqQfd"


def normalise(argument: Any) -> Any:
    """Returns an argument in a form that machine code can read.

    A strided, misaligned or byte-swapped array is copied. The copy is read-only, so that a kernel
    refuses it as an output. An int that is too large for an int64 becomes a uint64.
    """
    if isinstance(argument, np.ndarray):
        flags, dtype = argument.flags, argument.dtype
        if not (flags.c_contiguous and flags.aligned and dtype.isnative):
            argument = np.array(argument, dtype.newbyteorder("="), order="C")
            argument.flags.writeable = False
    elif isinstance(argument, tuple):
        return tuple.__new__(type(argument), map(normalise, argument))
    elif isinstance(argument, int) and not -(2**63) <= argument < 2**63:
        return np.uint64(argument)
    return argument


def describe(argument: Any) -> str:
    """Returns the text that tells an argument's type from all those that need other code."""
    kind = type(argument)
    if isinstance(argument, tuple):
        return f"{kind.__module__}.{kind.__qualname__}({', '.join(map(describe, argument))})"
    if isinstance(argument, np.ndarray):
        name = name_of(argument.dtype)
        if name in _HALF_FLOATS or argument.dtype.char in _NUMBER_CODES:
            return f"{name}[]"
    elif isinstance(argument, np.generic):
        if argument.dtype.char in _NUMBER_CODES:
            return f"numpy.{name_of(argument.dtype)}"
    elif argument is None or isinstance(argument, int | float):
        return f"{kind.__module__}.{kind.__qualname__}"
    raise TypeError(f"a kernel cannot take {argument!r}")


def expected_types(argument: Any) -> Iterator[type]:
    """Yields the Python types that `Unpacker` compares an argument with, in its order."""
    yield type(argument)
    if isinstance(argument, np.ndarray):
        yield argument.dtype.type
    elif isinstance(argument, tuple):
        for member in argument:
            yield from expected_types(member)


class Unpacker:
    """Emits the code that converts Python objects to the values that a kernel is traced on.

    `types` is a Python tuple of the `expected_types`, whose addresses differ between processes.
    `require` emits the code that gives up on the call unless a condition holds.
    """

    def __init__(self, types: Vector, require: Callable[[Vector], None]) -> None:
        self._types, self._require, self._types_used = types, require, 0
        # Each array that was unpacked: the Python object, and the kernel's view of it.
        self.arrays: list[tuple[Vector, Memory]] = []

    def _next_type(self) -> Vector:
        self._types_used += 1
        return cpython.tuple_item(self._types, self._types_used - 1)

    def unpack(self, instance: Vector, example: Any) -> Any:
        """Returns the traced form of the object `instance`, which must be typed like `example`."""
        self._require(cpython.type_of(instance) == self._next_type())
        if example is None:
            return None
        if isinstance(example, tuple):
            self._require(cpython.tuple_length(instance) == len(example))
            members = [
                self.unpack(cpython.tuple_item(instance, index), member)
                for index, member in enumerate(example)
            ]
            return tuple.__new__(type(example), members)
        if isinstance(example, np.ndarray):
            return self._unpack_array(instance, example.dtype)
        if isinstance(example, np.bool_):
            return cpython.scalar_value(instance, U8) != 0
        if isinstance(example, np.generic):
            return cpython.scalar_value(instance, example.dtype)
        if isinstance(example, float):
            return cpython.scalar_value(instance, F64)
        value, overflows = cpython.int_value(instance)
        self._require(~overflows)
        return value != 0 if isinstance(example, bool) else value

    def _unpack_array(self, array: Vector, dtype: np.dtype[Any]) -> Memory:
        self._require(cpython.array_holds(array, self._next_type()))
        self._require(cpython.array_has_flags(array, cpython.CONTIGUOUS | cpython.ALIGNED))
        half = name_of(dtype) if name_of(dtype) in _HALF_FLOATS else None
        stored = U16 if half else U8 if dtype == BOOL else np.dtype(name_of(dtype))
        pointer = cpython.pointer_to(cpython.array_address(array), stored)
        memory = Memory(pointer, cpython.array_size(array), stored, half)
        self.arrays.append((array, memory))
        return memory

    def outputs_are_writable(self) -> Vector:
        """True if every array that the traced kernel stores to may be written."""
        writable = constant(1, BOOL)
        for array, memory in self.arrays:
            if memory.is_written:
                writable &= cpython.array_has_flags(array, cpython.WRITEABLE)
        return writable
