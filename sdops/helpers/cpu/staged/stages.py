"""Compiling stages, and the kernel that runs a table of them on all threads.

A stage is one kernel launch. Its arguments are 64-bit words in the table, so every stage has the
same signature and can be called by its address. Threads claim a stage's units of work, and wait
until all are done before they start the next stage.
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
from sdops.helpers.cpu.simd import half_floats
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

# The table starts with a header of one cache line for each stage. Its words are the counts of units
# claimed and done, the address of the stage's code, its number of units, the index in the table of
# its first argument word, and the number of its argument words.
HEADER_WORDS = 8
_CLAIMED, _DONE, ADDRESS, UNITS, ARGUMENTS, WORDS = range(6)
_SPINS_BEFORE_YIELDING = 2**12
_SIGNATURE = (types.int64,) * 4


class Stage(NamedTuple):
    """One kernel launch, which is split into `units` of work.

    `function(start, stop, *arguments, **fixed)` does a range of the units, and may return a fault
    flag, which is true if it found a bad input value, such as an index out of range. A View arrives
    as a Memory, an int or float as a Vector, and a tuple as a tuple of those. Any other argument,
    and all of `fixed`, arrives unchanged and is compiled in, so its repr must identify it.
    """

    function: Callable[..., Vector | None]
    units: int
    arguments: tuple[Any, ...]
    fixed: dict[str, Any] = {}  # noqa: RUF012 (never changed)

    def leaves(self) -> Iterator[View | int | float]:
        """Returns the run-time arguments in table order. A View takes two words."""
        found: list[Any] = []
        _map_leaves(self.arguments, found.append)
        return (each for each in found if type(each) in (View, int, float))

    def address(self) -> int:
        """Returns the address of the stage's machine code, compiling it if needed."""
        layout = _map_leaves(self.arguments, _type_of)
        return _compiled(self.function, layout, tuple(self.fixed.items()))[0]


def _map_leaves(value: Any, function: Callable[[Any], Any]) -> Any:
    """Applies a function to each leaf of nested tuples, and keeps their structure."""
    if not isinstance(value, tuple):
        return function(value)
    members = [_map_leaves(each, function) for each in value]
    return type(value)(*members) if hasattr(value, "_fields") else tuple(members)


def _type_of(leaf: Any) -> Any:
    """Returns the type of a run-time argument. Any other argument is returned unchanged."""
    assert not isinstance(leaf, np.generic), leaf
    return leaf.dtype.type if type(leaf) is View else {int: int, float: float}.get(type(leaf), leaf)


def _memory_at(address: Vector, size: Vector, dtype: Any) -> Memory:
    pointer = builder().inttoptr(address.value, ir.IntType(8).as_pointer())
    return Memory(pointer, size, dtype, dtype.name if dtype.name in half_floats.NAMES else None)


@cache
@critical_section()
def _compiled(function: Callable[..., Any], layout: Any, fixed: Any) -> tuple[int, Any]:
    """Compiles a stage. Returns the code's address, and the object that keeps it loaded.

    `layout` is the stage's arguments, with each run-time argument replaced by its type.
    """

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

        return function(start, stop, *_map_leaves(layout, stand_in), **dict(fixed))

    digest = hashlib.sha256(repr((layout, fixed)).encode()).hexdigest()[:24]
    dispatcher = traced(trace, f"{function.__module__}.{function.__name__}.{digest}")
    signature = (types.StarArgTuple.from_types(_SIGNATURE),)
    dispatcher.compile(signature)
    result = dispatcher.overloads[signature]
    return result.library.get_pointer_to_function(result.fndesc.llvm_func_name), dispatcher


def _call_stage(address: Vector, *arguments: Vector) -> Vector:
    """Calls a stage. Returns true if it had a fault or raised, as a bounds check can."""
    emit, context = builder(), traces[-1].context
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
    """Returns the address of the system function that yields the processor."""
    if sys.platform == "win32":
        function = ctypes.windll.kernel32.SwitchToThread
    else:
        function = ctypes.CDLL(None).sched_yield
    return ctypes.cast(function, ctypes.c_void_p).value or 0


@Kernel
def run_stages(
    work: Work, table: Memory, base: Vector, bounds: Any, threads: Vector, yield_function: Vector
) -> Vector:
    """Runs the stages in the range `bounds`, and returns true if any had a fault.

    Every thread takes part in every stage. `base` is the address of `table`.
    """
    fault = Cell(constant(0, BOOL))
    for number in loop(*bounds):
        header = table.part(number * HEADER_WORDS, HEADER_WORDS)
        units = header[UNITS]
        left = Cell(units - header.acquire(_CLAIMED))
        with repeat_while(lambda: left.value > 0):
            # A thread claims fewer units as fewer are left, so that all threads end together.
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
                builder().call(builder().inttoptr(yield_function.value, kind), [])
    return fault.value
