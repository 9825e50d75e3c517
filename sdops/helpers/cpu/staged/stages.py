"""Stages, and their compilation.

A stage is one kernel launch. Its arguments are 64-bit words in a table, so every stage has the same
signature and can be called by its address. An array is a *base* and an offset: each run lists the
addresses of its inputs, outputs and scratch memory as bases, and the table does not change.
"""

import hashlib
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from sdops.compiler.views import Buffer, View
from sdops.core.dtypes import DType
from sdops.core.sizes import SymbolicSize
from sdops.helpers.cpu.simd import half_floats, machine_code
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.processor import checks_bounds
from sdops.helpers.cpu.simd.vector import BOOL, F64, I64, U8, Vector, builder, constant

# This many multiply-adds take a few microseconds, as does passing a stage between cores.
WORTH_SHARING = 2**18


@dataclass(frozen=True)
class Words:
    """A list of sizes of any length, which a stage receives as a Memory of int64s."""

    sizes: tuple[int, ...]


class Stage(NamedTuple):
    """One kernel launch, which is split into `units` of work.

    `function(start, stop, *arguments, **fixed)` does a range of the units, and may return a fault
    flag, which is true if it found a bad input value, such as an index out of range. A View or
    Words arrives as a Memory, a size or float as a Vector, a Buffer as the Memory that holds its
    base, and a tuple as a tuple of those. Any other argument, and all of `fixed`, arrives unchanged
    and is compiled in, so its repr must identify it.

    If `jump` is not 0, a true result is no fault: the program goes on that many stages from here.
    """

    function: Callable[..., Vector | None]
    units: int
    arguments: tuple[Any, ...]
    fixed: dict[str, Any] = {}  # noqa: RUF012 (never changed)
    jump: int = 0
    # Its time in multiply-adds, if the stage may be too quick to be worth sharing among threads.
    cost: int = WORTH_SHARING

    def leaves(self) -> Iterator[Any]:
        """Returns the run-time arguments in table order."""
        pending = list(reversed(self.arguments))
        while pending:
            if isinstance(each := pending.pop(), tuple):
                pending += reversed(each)
            elif type(each) in _RUN_TIME_TYPES:
                yield each

    def address(self) -> int:
        """Returns the address of the stage's machine code, compiling it if needed."""
        layout = _map_leaves(self.arguments, _type_of)
        return _compiled(self.function, layout, tuple(self.fixed.items()))


_RUN_TIME_TYPES = frozenset((View, Words, Buffer, SymbolicSize, int, float))


def _map_leaves(value: Any, function: Callable[[Any], Any]) -> Any:
    """Applies a function to each leaf of nested tuples, and keeps their structure."""
    if not isinstance(value, tuple):
        return function(value)
    members = [_map_leaves(each, function) for each in value]
    return type(value)(*members) if hasattr(value, "_fields") else tuple(members)


def _type_of(leaf: Any) -> Any:
    """Returns the type of a run-time argument. Any other argument is returned unchanged."""
    kind = type(leaf)
    if kind not in _RUN_TIME_TYPES:
        assert not isinstance(leaf, np.generic), leaf
        return leaf
    return leaf.dtype.type if kind is View else int if kind is SymbolicSize else kind


def memory_at(address: Vector, dtype: DType, size: Vector | None = None, first: Any = 0) -> Memory:
    """Returns the array at an address. A bounds check allows the indices `first` to `size` - 1."""
    pointer = builder().inttoptr(address.value, ir.IntType(8).as_pointer())
    half = dtype.name if dtype.name in half_floats.NAMES else None
    size = constant(2**62, I64) if size is None else size
    return Memory(pointer, size, U8 if dtype == BOOL else dtype, half, first)


def call(address: Vector, *words: Vector) -> Vector:
    """Calls machine code that takes int64s and returns one."""
    pointer = builder().inttoptr(address.value, machine_code.function_type(len(words)).as_pointer())
    return Vector(builder().call(pointer, [each.value for each in words]), I64)


@cache
def _compiled(function: Callable[..., Any], layout: Any, fixed: Any) -> int:
    """Returns the address of a stage's code, which takes its words, the bases and a range of units.

    `layout` is the stage's arguments, with each run-time argument replaced by its type. A View's
    words are its base and byte offset and, for a bounds check, its end and first index. Those of a
    Words are its distance from the stage's first word, and its length.
    """

    def trace(arguments: Vector, bases: Vector, start: Vector, stop: Vector) -> Any:
        record, addresses = memory_at(arguments, I64), memory_at(bases, I64)
        words = map(record.__getitem__, itertools.count())

        def stand_in(kind: Any) -> Any:
            if kind in (int, float):
                return next(words).view(I64 if kind is int else F64)
            if kind is Words:
                return record.part(next(words), next(words))
            if kind is Buffer:
                return addresses.part(next(words), 1)
            if isinstance(kind, type):
                address = addresses[next(words)] + next(words)
                bounds = itertools.islice(words, 2 * checks_bounds())
                return memory_at(address, np.dtype(kind), *bounds)
            return kind

        return function(start, stop, *_map_leaves(layout, stand_in), **dict(fixed))

    digest = hashlib.sha256(repr((layout, fixed)).encode()).hexdigest()[:24]
    return machine_code.load(f"{function.__module__}.{function.__name__}.{digest}", 4, trace)
