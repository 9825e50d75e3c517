"""The `@Kernel` decorator, which traces a function, compiles it and runs it on the thread pool."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import numba
import numpy as np
import numpy.ma  # Otherwise Numba imports it in a kernel's first call, outside `critical_section`.
from llvmlite.binding import ffi
from numba import types
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import intrinsic
from numba.np.numpy_support import as_dtype

from sdops.core.arrays import Array
from sdops.core.critical import critical_section, hold_during_fork
from sdops.core.dtypes import DType, name_of
from sdops.core.memory import aligned_empty
from sdops.helpers.cpu import pool
from sdops.helpers.cpu.simd.control import Cell, loop, repeat_while, with_reported_faults
from sdops.helpers.cpu.simd.memory import Memory
from sdops.helpers.cpu.simd.numba_cache import enable_disk_cache
from sdops.helpers.cpu.simd.processor import Processor
from sdops.helpers.cpu.simd.vector import I64, U8, U16, Trace, Vector, minimum, traces, tracing

# Numba has no 16-bit floats, so they are passed as records whose one field is named for the dtype.
_STORAGE_DTYPES = {name: np.dtype([(name, U16)]) for name in ("float16", "bfloat16")} | {"bool": U8}

hold_during_fork(global_compiler_lock, ffi.lib._lock)


def target(array: Array) -> Array:
    """Returns a flat view of a contiguous array, to be passed to a kernel that writes to it."""
    flat = array.reshape(-1)
    storage_dtype = _STORAGE_DTYPES.get(name_of(array.dtype))
    return flat if storage_dtype is None else flat.view(storage_dtype)


def source(array: Array) -> Array:
    """Returns any array in flat form, to be passed to a kernel that only reads it.

    A strided or misaligned array is copied. The result is always read-only, so that writable and
    read-only inputs share one compiled kernel.
    """
    flat = target(array if array.flags.c_contiguous and array.flags.aligned else array.copy())
    flat.flags.writeable = False
    return flat


class Scratch(NamedTuple):
    """A kernel argument that each thread creates for itself, by calling `make`."""

    make: Callable[[], Any]


def scratch(size: int, dtype: DType) -> Scratch:
    """Returns a kernel argument that gives each thread its own uninitialised array."""
    return Scratch(lambda: aligned_empty((size,), dtype))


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
    fault, such as a bad input. An array arrives as a Memory, a number as a Vector, and a tuple or
    NamedTuple as the same kind of tuple with its members converted. A keyword argument arrives
    unchanged, as a compile-time constant. Each combination of argument types and keywords is
    compiled when it is first used.
    """

    def __init__(self, function: Callable[..., Vector | None]) -> None:
        self._dispatcher = cache(partial(_specialise, function))

    def __call__(self, units: int, grain: int, *arguments: Any, **fixed: int | None) -> bool:
        """Runs `units` of work, and returns True if any thread reported a fault.

        At most one thread is used for every `grain` units.
        """
        run = partial(_run_on_thread, self._dispatcher(**fixed))
        return any(pool.run_parallel(run, units, grain, *arguments))


def _run_on_thread(dispatcher: Any, *arguments: Any) -> Any:
    """Runs a compiled kernel on the current thread, after creating its `Scratch` arguments."""
    return dispatcher(*[each.make() if type(each) is Scratch else each for each in arguments])


def _specialise(function: Callable[..., Vector | None], **fixed: int | None) -> Any:
    """Returns the Numba function for a kernel, specialised for the keyword arguments `fixed`."""

    def trace(cursor: Memory, *arguments: Any) -> Vector | None:
        return function(Work(cursor), *arguments, **fixed)

    settings = (f"{name}_{value}" for name, value in fixed.items())
    return _traced(trace, ".".join([function.__module__, function.__name__, *settings]))


def _traced(function: Callable[..., Vector | None], name: str) -> Any:
    """Returns a Numba function that runs the code which `function` emits when it is traced.

    `name` must be unique: it identifies the kernel in the disk cache and among the symbols that a
    process has loaded.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        fail = partial(context.call_conv.return_user_exc, builder, IndexError, ("out of bounds",))
        processor = Processor(*context.codegen().magic_tuple())
        with tracing(Trace(builder, processor, fail if numba.config.BOUNDSCHECK else None)):
            fault = function(*_symbolic_argument(context, signature.args[0], values[0]))
            return with_reported_faults(fault).value

    body = intrinsic(lambda typing_context, arguments: (types.int64(arguments), emit))

    def entry(*arguments: Any) -> Any:
        return body(arguments)

    entry.__qualname__ = name
    with critical_section():
        dispatcher = numba.njit(nogil=True, _nrt=False, no_cfunc_wrapper=True)(entry)
        enable_disk_cache(dispatcher)
    # A call with new argument types enters the compiler through this method.
    dispatcher._compile_for_args = critical_section()(dispatcher._compile_for_args)
    return dispatcher


def _symbolic_argument(context: Any, numba_type: Any, value: Any) -> Any:
    """Wraps an LLVM argument for tracing: an array as a Memory, and a number as a Vector."""
    builder = traces[-1].builder
    if isinstance(numba_type, types.NoneType):
        return None
    if isinstance(numba_type, types.BaseTuple):
        members = map(
            partial(_symbolic_argument, context),
            numba_type.types,
            cgutils.unpack_tuple(builder, value),
        )
        named = isinstance(numba_type, types.BaseNamedTuple)
        return numba_type.instance_class(*members) if named else tuple(members)
    if isinstance(numba_type, types.Array):
        assert (numba_type.ndim, numba_type.layout) == (1, "C"), numba_type
        array = context.make_array(numba_type)(context, builder, value)
        size = Vector(array.nitems, I64)
        if isinstance(numba_type.dtype, types.Record):
            return Memory(array.data, size, U16, half=next(iter(numba_type.dtype.fields)))
        return Memory(array.data, size, as_dtype(numba_type.dtype))
    return Vector(value, as_dtype(numba_type))
