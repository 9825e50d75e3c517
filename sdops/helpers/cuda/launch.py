"""Loads CUDA kernels and launches them on the caller's current device and stream."""

from collections.abc import Collection
from functools import cache
from typing import Any

import numpy as np

from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.core.errors import BadValueFound
from sdops.core.gpu import load_cupy
from sdops.helpers.cuda.compiler import BLOCK_THREADS, machine_code

WARP = 32
# This gives several waves of resident blocks, so that the device is partly idle only during a short
# last wave.
_BLOCKS_PER_MULTIPROCESSOR = 64


class Program:
    """A .cu file, and the values that each of its macros may take.

    Calling a Program with values for the macros returns that variant as a Module, compiling it on
    first use. A macro with only one allowed value may be left out.
    """

    def __init__(self, file: str, **choices: Collection[str | int]) -> None:
        self.file, self.choices = file, choices

    def __call__(self, **defines: Any) -> "Module":
        cupy = load_cupy()
        return _load(self, cupy, cupy.cuda.runtime.getDevice(), **defines)


@cache
def _load(program: Program, cupy: Any, device: int, **defines: Any) -> "Module":
    """Compiles and loads one variant of a program. `device` is only part of the cache key."""
    named = {k: dtypes.name_of(v) if isinstance(v, np.dtype) else v for k, v in defines.items()}
    for macro, allowed in program.choices.items():
        if len(allowed) == 1:
            named.setdefault(macro, *allowed)
        assert named[macro] in allowed, (program.file, macro, named[macro])
    return Module(cupy, machine_code(cupy, program.file, named))


class Module:
    """One compiled variant of a Program, loaded on one device."""

    def __init__(self, cupy: Any, code: bytes) -> None:
        module = cupy.cuda.Module()
        module.load(code)
        self._function = cache(module.get_function)
        multiprocessors = cupy.cuda.Device().attributes["MultiProcessorCount"]
        self._max_blocks = multiprocessors * _BLOCKS_PER_MULTIPROCESSOR

    def launch(self, kernel: str, threads: int, *arguments: Any) -> None:
        """Launches the named kernel, whose grid-stride loop has work for `threads` threads.

        Each argument is a contiguous array, None for a null pointer, a NumPy scalar, a NumPy array
        that holds one struct, or a Python int or bool, which is passed as an int64.
        """
        blocks = min(-(-threads // BLOCK_THREADS), self._max_blocks)
        passed = tuple(np.int64(each) if isinstance(each, int) else each for each in arguments)
        self._function(kernel)((blocks,), (BLOCK_THREADS,), passed)


def contiguous(array: Array) -> Array:
    """Returns the array, or a C-contiguous copy if it is strided, since kernels ignore strides."""
    return array if array.flags.c_contiguous else array.copy(order="C")


def new_flag() -> Any:
    """Returns a zeroed int32 on the device, which a kernel sets if it finds a bad input value."""
    return load_cupy().zeros((), np.int32)


def require_clear(flag: Any) -> None:
    """Raises BadValueFound if a kernel has set the flag. Reading the flag waits for the device."""
    if flag.item():
        raise BadValueFound
