"""Reading Python objects from traced code, and making that code a built-in function.

A call through ctypes takes longer than a small kernel runs, whereas a built-in function is called
as cheaply as `len`. The fields that are read here are part of the ABIs of CPython and NumPy.
"""

import ctypes
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import binding, ir

from sdops.core.dtypes import DType
from sdops.helpers.cpu.simd.control import Cell, loop, stack_slot, when
from sdops.helpers.cpu.simd.vector import I32, I64, U8, Vector, builder, call_intrinsic, llvm_type

# NumPy's array flags.
CONTIGUOUS, ALIGNED, WRITEABLE = 0x1, 0x100, 0x400

_WORD = 8
_HEADER = object.__basicsize__
_SWAPPED_ORDER = ord(">" if sys.byteorder == "little" else "<")
_METH_FASTCALL = 0x80
_FUNCTIONS = (
    "PyEval_RestoreThread",
    "PyEval_SaveThread",
    "PyLong_AsLongLongAndOverflow",
    "PyLong_FromLongLong",
)


def pointer_to(address: Vector, dtype: DType) -> Any:
    """Returns an address as an LLVM pointer."""
    return builder().inttoptr(address.value, llvm_type(dtype).as_pointer())


def read(address: Vector, dtype: DType = I64) -> Vector:
    """Returns the value at an address."""
    return Vector(builder().load(pointer_to(address, dtype)), dtype)


def type_of(instance: Vector) -> Vector:
    return read(instance + (_HEADER - _WORD))


def tuple_length(instance: Vector) -> Vector:
    return read(instance + _HEADER)


def tuple_item(instance: Vector, index: int) -> Vector:
    return read(instance + (tuple.__basicsize__ + _WORD * index))


def scalar_value(instance: Vector, dtype: DType) -> Vector:
    """Returns the value of a Python float or of a NumPy scalar."""
    return read(instance + _HEADER, dtype)


def int_value(instance: Vector) -> tuple[Vector, Vector]:
    """Returns the value of a Python int, and whether it is too large for an int64."""
    flag = stack_slot(llvm_type(I32))
    value = call_intrinsic("PyLong_AsLongLongAndOverflow", llvm_type(I64), instance.value, flag)
    return Vector(value, I64), Vector(builder().load(flag), I32) != 0


def new_int(value: Vector) -> Vector:
    """Returns a new reference to a Python int."""
    return value.like(call_intrinsic("PyLong_FromLongLong", llvm_type(I64), value.value))


def array_address(array: Vector) -> Vector:
    """Returns the address of a NumPy array's first element."""
    return read(array + _HEADER)


def array_size(array: Vector) -> Vector:
    size, shape = Cell(1), read(array + (_HEADER + 2 * _WORD))
    for axis in loop(0, read(array + (_HEADER + _WORD), I32).astype(I64)):
        size.value *= read(shape + axis * _WORD)
    return size.value


def array_has_flags(array: Vector, flags: int) -> Vector:
    return read(array + (_HEADER + 6 * _WORD), I32) & flags == flags


def array_holds(array: Vector, scalar_type: Vector) -> Vector:
    """True if an array's elements are of this scalar type, in native byte order."""
    dtype = read(array + (_HEADER + 5 * _WORD))
    is_native = read(dtype + (_HEADER + _WORD + 2), U8) != _SWAPPED_ORDER
    return (read(dtype + _HEADER) == scalar_type) & is_native


@contextmanager
def gil_released(condition: Vector) -> Iterator[None]:
    """Emits the `with` block so that it runs without the GIL, if `condition` holds at run time."""
    thread = Cell(0)
    with when(condition):
        thread.value = Vector(call_intrinsic("PyEval_SaveThread", llvm_type(I64)), I64)
    yield
    with when(condition):
        call_intrinsic("PyEval_RestoreThread", ir.VoidType(), thread.value.value)


class _MethodDef(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("code", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


_new_function = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
)(("PyCFunction_NewEx", ctypes.pythonapi))


def builtin_function(name: str, address: int, objects: tuple[Any, ...]) -> Callable[..., Any]:
    """Returns the code at `address` as a Python function.

    The code takes a tuple that begins with `objects`, the address of the call's arguments and
    their number. It returns a new reference.
    """
    definition = _MethodDef(name.encode(), address, _METH_FASTCALL, None)
    # The function does not own its definition, so the tuple keeps that alive.
    function: Callable[..., Any] = _new_function(
        ctypes.addressof(definition), (*objects, definition), None
    )
    return function


# LLVM cannot find the interpreter's symbols by itself on every system.
for _name in _FUNCTIONS:
    binding.add_symbol(_name, ctypes.cast(getattr(ctypes.pythonapi, _name), ctypes.c_void_p).value)
