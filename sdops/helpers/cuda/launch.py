"""Launching kernels on the caller's current device and stream."""

from collections.abc import Collection
from functools import cache
from typing import Any

import numpy as np

from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.core.errors import SuspectInput
from sdops.core.gpu import load_cupy
from sdops.helpers.cuda.compiler import BLOCK_THREADS, machine_code

WARP = 32
# Several waves of resident blocks, so that the last one leaves little of the device idle.
_BLOCKS_PER_MULTIPROCESSOR = 64


class Program:
    """A .cu file, and the values that each of its macros may take. Calling it picks a variant."""

    def __init__(self, file: str, **choices: Collection[str | int]) -> None:
        self.file, self.choices = file, choices

    def __call__(self, **defines: Any) -> "Module":
        cupy = load_cupy()
        return _load(self, cupy, cupy.cuda.runtime.getDevice(), **defines)


@cache
def _load(program: Program, cupy: Any, device: int, **defines: Any) -> "Module":
    named = {k: dtypes.name_of(v) if isinstance(v, np.dtype) else v for k, v in defines.items()}
    for macro, allowed in program.choices.items():
        if len(allowed) == 1:
            named.setdefault(macro, *allowed)
        assert named[macro] in allowed, (program.file, macro, named[macro])
    return Module(cupy, machine_code(cupy, program.file, named))


class Module:
    """A program's variant, loaded on one device."""

    def __init__(self, cupy: Any, code: bytes) -> None:
        module = cupy.cuda.Module()
        module.load(code)
        self._function = cache(module.get_function)
        multiprocessors = cupy.cuda.Device().attributes["MultiProcessorCount"]
        self._max_blocks = multiprocessors * _BLOCKS_PER_MULTIPROCESSOR

    def launch(self, kernel: str, threads: int, *arguments: Any) -> None:
        """Run a kernel whose grid-stride loop has work for this many threads.

        An argument is a contiguous array, None for a null pointer, a NumPy scalar, or a Python int
        or bool for an int64.
        """
        blocks = min(-(-threads // BLOCK_THREADS), self._max_blocks)
        passed = tuple(np.int64(each) if isinstance(each, int) else each for each in arguments)
        self._function(kernel)((blocks,), (BLOCK_THREADS,), passed)


def contiguous(array: Array) -> Array:
    """The array as a kernel must have it, since kernels know nothing of strides."""
    return array if array.flags.c_contiguous else array.copy(order="C")


def new_flag() -> Any:
    """For a kernel to set if it meets a bad value."""
    return load_cupy().zeros((), np.int32)


def require_clear(flag: Any) -> None:
    """This waits for the device."""
    if flag.item():
        raise SuspectInput
