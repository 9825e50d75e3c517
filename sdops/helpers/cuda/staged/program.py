"""Stages as a runnable program, which queues them on the caller's current device and stream."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from sdops.compiler import backend, memory
from sdops.compiler.size_code import SizeTable
from sdops.compiler.views import View
from sdops.core import gpu, uploads
from sdops.core.errors import BadValueFound
from sdops.helpers.cuda.launch import contiguous, new_flag, require_clear
from sdops.helpers.cuda.staged.stages import FAULT_FLAG, Repeat

# cuBLAS picks its kernels by alignment up to this, and so the order of its sums.
_ALIGNMENT = 256
# A run's list of addresses, its *bases*, starts with 0, the scratch memory and the fault flag.
_NONE, _SCRATCH, _FLAG = range(3)


class Program(backend.Program):
    """Stages that run as one call. Each number that a stage takes is a base plus a size.

    All intermediates share one scratch allocation. Each run makes its own, so several threads can
    run a program at once. `loops` has the stages of each loop.
    """

    def __init__(
        self,
        stages: Sequence[Any],
        inputs: Sequence[View],
        outputs: Sequence[View],
        sizes: SizeTable,
        loops: Sequence[range] = (),
    ) -> None:
        self.stages, self.kernels = list(stages), [f"cuda.staged.{each.name}" for each in stages]
        leaves = [each.leaves() for each in stages]
        buffers = [[x.buffer for x in each if type(x) is View] for each in leaves]
        arrays = [each.buffer for each in (FAULT_FLAG, *inputs, *outputs)]
        layout = memory.lay_out(buffers, arrays, loops, _ALIGNMENT)
        self.can_fault = any(FAULT_FLAG.buffer in each for each in buffers)
        self.rows = [row for each in stages if type(each) is Repeat for row in each.rows]
        self.bases = {x: at for at, x in enumerate([*arrays, *layout.constants, *self.rows], _FLAG)}
        self._constants = list(layout.constants.values())

        def place(leaf: Any) -> tuple[int, int]:
            if type(leaf) is not View:
                return _NONE, sizes.position(leaf)
            offset = layout.offsets.get(leaf.buffer, 0) + leaf.offset * leaf.dtype.itemsize
            return self.bases.get(leaf.buffer, _SCRATCH), sizes.position(offset)

        places = [list(map(place, each)) for each in leaves]
        self._sizes = [[size for _, size in each] for each in places]
        self.addresses = [[(at, x) for at, (x, _) in enumerate(each) if x] for each in places]
        self._scratch = sizes.position(layout.scratch_bytes)
        self._forms = [
            [(sizes.positions(x.shape), x.dtype) for x in each] for each in (inputs, outputs)
        ]
        self._loaded: dict[int, tuple[list[Any], list[int]]] = {}

    def load(self, cupy: Any) -> tuple[list[Any], list[int]]:
        """Returns the stages' functions and the constants' addresses on the current device."""
        device = cupy.cuda.runtime.getDevice()
        if device not in self._loaded:
            starters = [None if type(x) is Repeat else x.load(cupy, device) for x in self.stages]
            self._loaded[device] = starters, uploads.addresses(self._constants)
        return self._loaded[device]

    def bind(self, sizes: list[int]) -> "BoundProgram":
        numbers = [list(map(sizes.__getitem__, each)) for each in self._sizes]
        inputs, outputs = (
            [(tuple([sizes[at] for at in shape]), dtype) for shape, dtype in forms]
            for forms in self._forms
        )
        return BoundProgram(self, numbers, inputs, outputs, sizes[self._scratch])


class BoundProgram(backend.BoundProgram):
    """A Program with numbers for its sizes."""

    def __init__(
        self, program: Program, numbers: list[list[int]], inputs: Any, outputs: Any, scratch: int
    ) -> None:
        self._program, self._numbers, self._inputs, self._outputs = (
            program,
            numbers,
            inputs,
            outputs,
        )
        self.scratch_bytes = scratch

    def run(self, inputs: list[Any], each: Any = None) -> list[Any]:
        for at, (x, form) in enumerate(zip(inputs, self._inputs, strict=True)):
            # The stages check no bounds, so refuse what differs from the inferred Spec.
            if (x.shape, x.dtype) != form:
                raise BadValueFound
            array: Any = contiguous(uploads.uploaded(x))
            inputs[at] = array.copy() if array.data.ptr % _ALIGNMENT else array
        return self.start(inputs, each)

    def start(self, inputs: Sequence[Any], each: Any = None) -> list[Any]:
        """Runs on device arrays that are laid out as the program's Views say.

        It waits for the device only if some stage can find a bad value, and then once, at the end.
        """
        cupy, program = gpu.load_cupy(), self._program
        starters, constants = program.load(cupy)
        outputs = [cupy.empty(shape, dtype) for shape, dtype in self._outputs]
        scratch = cupy.cuda.alloc(self.scratch_bytes)
        flag = new_flag() if program.can_fault else None
        bases = [0, scratch.ptr, 0 if flag is None else flag.data.ptr]
        bases += [x.data.ptr for x in (*inputs, *outputs)] + constants + [0] * len(program.rows)
        run = partial(self._run, starters, bases, flag)
        each(run) if each else run(0, len(starters))
        if flag is not None:
            require_clear(flag)
        return outputs

    def _run(self, starters: list[Any], bases: list[int], flag: Any, at: int, stop: int) -> None:
        """Runs a range of the stages."""
        program = self._program
        while at < stop:
            numbers = self._numbers[at].copy()
            for position, base in program.addresses[at]:
                numbers[position] += bases[base]
            if (start := starters[at]) is not None:
                start(numbers)
            else:
                loop = program.stages[at]
                body = partial(self._run, starters, bases, flag, at + 1, at + 1 + loop.length)
                self._repeat(loop, numbers, body, bases, flag)
                at += loop.length
            at += 1

    def _repeat(
        self, loop: Repeat, numbers: list[int], body: Any, bases: list[int], flag: Any
    ) -> None:
        """Runs a loop. One with a condition waits for the device in each iteration."""
        bound, *places = numbers
        slots = [self._program.bases[row] for row in loop.rows]
        rows = list(zip(slots, places, places[len(slots) :], strict=False))
        iteration = 0
        while iteration < bound if loop.proceed is None else _read_bool(bound):
            if loop.proceed is not None and flag is not None:
                require_clear(flag)  # After a fault, the condition might never turn false.
            for slot, first, step in rows:
                bases[slot] = first + iteration * step
            body()
            iteration += 1


def _read_bool(address: int) -> bool:
    """Waits for the device, and returns the bool at an address on it."""
    cupy = gpu.load_cupy()
    pointer = cupy.cuda.MemoryPointer(cupy.cuda.UnownedMemory(address, 1, None), 0)
    return bool(cupy.ndarray((), np.bool_, pointer).item())
