"""The `@Kernel` decorator, which traces a function, compiles it and runs it on the thread pool."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.core.memory import aligned_empty
from sdops.helpers.cpu import pool
from sdops.helpers.cpu.simd import entry_point
from sdops.helpers.cpu.simd.arguments import normalise
from sdops.helpers.cpu.simd.control import Cell, loop, repeat_while
from sdops.helpers.cpu.simd.entry_point import OTHER_TYPES, OUT_OF_BOUNDS, EntryPoint
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.vector import Vector, minimum

# Aligning fewer elements of scratch takes longer than it saves.
_MIN_ALIGNED_SCRATCH = 2**12


def target(array: Array) -> Array:
    """Returns a flat view of a contiguous array, for a helper that slices a kernel's output."""
    return array.reshape(-1)


def source(array: Array) -> Array:
    """Returns any array in flat form, for a helper that slices an input or passes it many times.

    A strided or misaligned array is copied, which each kernel call would otherwise do.
    """
    return array.ravel() if array.flags.aligned else array.flatten()


class Scratch(NamedTuple):
    """A kernel argument that each thread creates for itself, by calling `make`."""

    make: Callable[[], Any]


def scratch(size: int, dtype: DType) -> Scratch:
    """Returns a kernel argument that gives each thread its own uninitialised array."""
    return Scratch(lambda: aligned_empty((size,), dtype))


def scratch_allocator(units: int, grain: int, size: int) -> Callable[[int, DType], Any]:
    """Returns `scratch`, or the quicker `np.empty` if one thread will use about `size` elements."""
    return np.empty if units < 2 * grain and size < _MIN_ALIGNED_SCRATCH else scratch


class Work:
    """The units of work in a kernel call. Iterating yields the units that this thread claims.

    Threads claim runs of consecutive units from a shared cursor, which holds the next unit, the
    length of a run and the number of units.
    """

    def __init__(self, cursor: Memory) -> None:
        self._cursor = cursor

    def runs(self) -> Iterator[tuple[Vector, Vector]]:
        """Yields the start and stop of each run of units that this thread claims."""
        cursor, step = self._cursor, self._cursor[1]
        start = Cell(cursor.fetch_add(0, step))
        with repeat_while(lambda: start.value < cursor[2]):
            yield start.value, minimum(start.value + step, cursor[2])
            start.value = cursor.fetch_add(0, step)

    def __iter__(self) -> Iterator[Vector]:
        for start, stop in self.runs():
            yield from loop(start, stop)


class Kernel:
    """A decorator that turns a function into a compiled, multithreaded kernel.

    The function takes a `Work` and then the call's arguments, and may return a flag that reports a
    fault, such as a bad input. An array of any rank arrives as a flat Memory, a number as a Vector,
    and a tuple or NamedTuple as the same kind of tuple with its members converted. A keyword
    argument arrives unchanged, as a compile-time constant. Each combination of argument types and
    keywords is compiled when it is first used.

    An array that the kernel only reads is copied if it is strided or misaligned. One that it writes
    must be contiguous, aligned and writable.
    """

    def __init__(self, function: Callable[..., Vector | None]) -> None:
        self._function = function
        # By the keyword arguments. Each entry point declines arguments of other types than its own.
        self._entry_points: dict[tuple[Any, ...], tuple[EntryPoint, ...]] = {}

    def __call__(self, units: int, grain: int, *arguments: Any, **fixed: Any) -> bool:
        """Runs `units` of work, and returns True if any thread reported a fault.

        At most one thread is used for every `grain` units.
        """
        key = tuple(fixed.items()) if fixed else ()
        if units < 2 * grain or pool.get_num_threads() == 1:
            return self._run(key, units, None, arguments)
        # Any copies are made here, and not by every thread.
        run = partial(self._run, key, units)
        return any(pool.run_parallel(run, units, grain, normalise(arguments)))

    def _run(
        self, key: tuple[Any, ...], units: int, cursor: Array | None, arguments: tuple[Any, ...]
    ) -> bool:
        """Runs the kernel on the current thread, and returns True if it reported a fault."""
        for entry in self._entry_points.get(key, ()):
            if (code := entry(units, cursor, arguments)) != OTHER_TYPES:
                return code != 0 and self._check_fault(code)
        if Scratch in map(type, arguments):
            made = [each.make() if type(each) is Scratch else each for each in arguments]
            return self._run(key, units, cursor, tuple(made))
        arguments = normalise(arguments)
        for entry in self._entry_points.get(key, ()):
            if (code := entry(units, cursor, arguments)) != OTHER_TYPES:
                break
        else:
            code = self._specialise(key, arguments)(units, cursor, arguments)
        return code != 0 and self._check_fault(code)

    def _check_fault(self, code: int) -> bool:
        """Returns True for a fault that the kernel reported itself, and raises for any other."""
        if code == OUT_OF_BOUNDS:
            raise IndexError("out of bounds")
        if code < 0:
            name = self._function.__name__
            raise TypeError(f"the outputs of {name} must be contiguous, aligned and writable")
        return True

    def _specialise(self, key: tuple[Any, ...], examples: tuple[Any, ...]) -> EntryPoint:
        """Compiles or loads the entry point for these keywords and types of arguments."""
        function = self._function

        def body(cursor: Memory, *arguments: Any) -> Vector | None:
            return function(Work(cursor), *arguments, **dict(key))

        settings = (f"{name}_{value}" for name, value in key)
        name = ".".join([function.__module__, function.__name__, *settings])
        entry = entry_point.load(name, body, examples)
        self._entry_points[key] = (*self._entry_points.get(key, ()), entry)
        return entry
