"""Compiling a stage, and the kernel that takes the threads through a table of them.

A stage's arguments are words in that table, so that every stage has one signature and can be
called through its address. Threads claim its units, and wait until all are done before going on.
"""

import ctypes
import hashlib
import sys
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types

from sdops.core.critical import critical_section
from sdops.helpers.cpu.simd.control import Cell, loop, repeat_while, when
from sdops.helpers.cpu.simd.kernel import Kernel, Work, traced
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import (
    BOOL,
    F64,
    I64,
    U8,
    Vector,
    builder,
    constant,
    maximum,
    minimum,
    traces,
)
from sdops.helpers.cpu.staged.views import View

# A stage's header is a cache line. Its first two words count the units claimed and done.
HEADER_WORDS = 8
_CLAIMED, _DONE, ADDRESS, UNITS, ARGUMENTS, WORDS = range(6)
_SPINS_BEFORE_YIELDING = 2**12
_SIGNATURE = (types.int64,) * 4


class Stage(NamedTuple):
    """`function(start, stop, *arguments, **fixed)` does some units, and may return a fault flag.

    A View arrives as a Memory, an int or float as a Vector, a tuple as a tuple of those, and
    anything else as it is. Like `fixed`, that is part of the code, and so is named by its repr.
    """

    function: Callable[..., Vector | None]
    units: int
    arguments: tuple[Any, ...]
    fixed: dict[str, Any] = {}  # noqa: RUF012 (never changed)

    def leaves(self) -> Iterator[View | int | float]:
        """The arguments that are data, in the order of their words. A View has two."""
        found: list[Any] = []
        _mapped(self.arguments, found.append)
        return (each for each in found if type(each) in (View, int, float))

    def address(self) -> int:
        layout = _mapped(self.arguments, _type_of)
        return _compiled(self.function, layout, tuple(self.fixed.items()))[0]


def _mapped(value: Any, function: Callable[[Any], Any]) -> Any:
    if not isinstance(value, tuple):
        return function(value)
    members = [_mapped(each, function) for each in value]
    return type(value)(*members) if hasattr(value, "_fields") else tuple(members)


def _type_of(leaf: Any) -> Any:
    assert not isinstance(leaf, np.generic), leaf
    return leaf.dtype.type if type(leaf) is View else {int: int, float: float}.get(type(leaf), leaf)


def _memory_at(address: Vector, size: Vector, dtype: Any) -> Memory:
    return Memory(builder().inttoptr(address.value, ir.IntType(8).as_pointer()), size, dtype)


@cache
@critical_section()
def _compiled(function: Callable[..., Any], layout: Any, fixed: Any) -> tuple[int, Any]:
    """The code's address, and what keeps it alive."""

    def trace(address: Vector, count: Vector, start: Vector, stop: Vector) -> Any:
        record = _memory_at(address, count, I64)
        words = map(record.__getitem__, range(sys.maxsize))

        def stand_in(kind: Any) -> Any:
            if kind in (int, float):
                return next(words).view(I64 if kind is int else F64)
            if isinstance(kind, type):
                return _memory_at(
                    next(words), next(words), U8 if kind is np.bool_ else np.dtype(kind)
                )
            return kind

        return function(start, stop, *_mapped(layout, stand_in), **dict(fixed))

    digest = hashlib.sha256(repr((layout, fixed)).encode()).hexdigest()[:24]
    dispatcher = traced(trace, f"{function.__module__}.{function.__name__}.{digest}")
    signature = (types.StarArgTuple.from_types(_SIGNATURE),)
    dispatcher.compile(signature)
    result = dispatcher.overloads[signature]
    return result.library.get_pointer_to_function(result.fndesc.llvm_func_name), dispatcher


def _call_stage(address: Vector, *arguments: Vector) -> Vector:
    """Whether it had a fault, or raised, as a failed bounds check does."""
    emit, context = traces[-1]
    packed = types.StarArgTuple.from_types(_SIGNATURE)
    kind = context.call_conv.get_function_type(types.int64, [packed])
    status, result = context.call_conv.call_function(
        emit,
        emit.inttoptr(address.value, kind.as_pointer()),
        types.int64,
        [packed],
        [context.make_tuple(emit, packed, [each.value for each in arguments])],
    )
    return Vector(status.is_error, BOOL) | (Vector(result, I64) != 0)


@cache
def yield_address() -> int:
    """Of the system's call that gives up the core."""
    if sys.platform == "win32":
        function = ctypes.windll.kernel32.SwitchToThread
    else:
        function = ctypes.CDLL(None).sched_yield
    return ctypes.cast(function, ctypes.c_void_p).value or 0


@Kernel
def run_stages(
    work: Work, table: Memory, base: Vector, bounds: Any, threads: Vector, give_way: Vector
) -> Vector:
    """Every thread takes part in each stage within `bounds`. `base` is the address of `table`."""
    fault = Cell(constant(0, BOOL))
    for number in loop(*bounds):
        header = table.part(number * HEADER_WORDS, HEADER_WORDS)
        units = header[UNITS]
        left = Cell(units - header.acquire(_CLAIMED))
        with repeat_while(lambda: left.value > 0):
            # Long runs first and short ones last, so that all threads end together.
            step = maximum(left.value // (2 * threads), 1)
            start = header.fetch_add(_CLAIMED, step)
            stop = minimum(start + step, units)
            with when(start < stop):
                record = base + 8 * header[ARGUMENTS], header[WORDS]
                fault.value |= _call_stage(header[ADDRESS], *record, start, stop)
                header.fetch_add(_DONE, stop - start)
            left.value = units - header.acquire(_CLAIMED)
        spins = Cell(0)
        with repeat_while(lambda: header.acquire(_DONE) < units):
            spins.value += 1
            with when(spins.value > _SPINS_BEFORE_YIELDING):
                kind = ir.FunctionType(ir.IntType(32), []).as_pointer()
                builder().call(builder().inttoptr(give_way.value, kind), [])
    return fault.value
