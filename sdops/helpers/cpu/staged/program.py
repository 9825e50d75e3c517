"""Stages as a runnable program: a table of their arguments, and a plan for their memory."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from operator import call
from typing import Any

import numpy as np
from numpy import ndarray

from sdops.compiler import backend, memory
from sdops.compiler.size_code import SizeTable
from sdops.compiler.views import Buffer, View
from sdops.core.arrays import Array, address
from sdops.core.dtypes import DType
from sdops.core.errors import BadValueFound
from sdops.core.memory import CACHE_LINE, MIN_ALIGNED_BYTES, aligned_empty
from sdops.core.sizes import SymbolicSize
from sdops.helpers.cpu import pool
from sdops.helpers.cpu.simd.processor import checks_bounds
from sdops.helpers.cpu.simd.vector import I64, U8
from sdops.helpers.cpu.staged import runner
from sdops.helpers.cpu.staged.stages import Stage, Words

# A program uses one thread for every so many bytes that its stages touch.
_BYTES_PER_THREAD = 2**19
# The C allocator reuses a block of up to this size by itself.
_PLAIN_SCRATCH_BYTES = 2**24


class Program(backend.Program):
    """Compiled stages that run as one call. Inputs and outputs are whole, contiguous buffers.

    All intermediates share one scratch allocation. Each run makes its own, so several threads can
    run a program at once. `loops` has the stages of each loop, and its likely number of iterations.
    """

    def __init__(
        self,
        stages: Sequence[Stage],
        inputs: Sequence[View],
        outputs: Sequence[View],
        sizes: SizeTable,
        loops: Sequence[tuple[range, int]] = (),
    ) -> None:
        self.kernels = [each.function.__module__.removeprefix("sdops.helpers.") for each in stages]
        leaves = [list(each.leaves()) for each in stages]
        buffers = [[x.buffer for x in each if type(x) is View] for each in leaves]
        arrays = [each.buffer for each in (*inputs, *outputs)]
        layout = memory.lay_out(buffers, arrays, [numbers for numbers, _ in loops], CACHE_LINE)
        # Each buffer that the stages use gets a base, and an offset from it.
        self._bases = {x: at for at, x in enumerate(arrays + layout.rows, runner.FIRST_ARRAY_BASE)}
        self._base_count = runner.FIRST_ARRAY_BASE + len(self._bases) + 1
        self._bases |= dict.fromkeys(layout.offsets, runner.SCRATCH_BASE)
        self._constants = layout.constants
        self._offsets = layout.offsets | {x: address(array) for x, array in self._constants.items()}

        words: list[Any] = [0] * (runner.TABLE_WORDS + runner.HEADER_WORDS * len(stages))
        for number, stage in enumerate(stages):
            header = runner.TABLE_WORDS + runner.HEADER_WORDS * number
            fields = stage.address(), stage.units, stage.cost, len(words), stage.jump
            words[header : header + runner.HEADER_WORDS] = fields
            words += self._words(leaves[number])
        words[runner.BASES_BYTES] = bases_bytes = 8 * self._base_count
        symbolic = [at for at, word in enumerate(words) if type(word) is SymbolicSize]
        self._symbolic = np.array(symbolic, np.intp)
        needed, self._sources = np.unique(
            sizes.positions([words[at] for at in symbolic]), return_inverse=True
        )
        self._needed = needed.tolist()
        self._table = np.array([0 if type(x) is SymbolicSize else x for x in words], I64)

        traffic = [sum(each.nbytes for each in own) for own in buffers]
        for stage_numbers, count in loops:
            traffic[stage_numbers.start] += count * sum(traffic[at] for at in stage_numbers)
        # Many sizes could make a polynomial too large, so the sum is taken for each request.
        self._traffic = sizes.positions(traffic)
        self._scratch = sizes.position(layout.scratch_bytes + bases_bytes + CACHE_LINE)
        self._forms = [
            [(sizes.positions(x.shape), x.dtype) for x in each] for each in (inputs, outputs)
        ]

    def _words(self, leaves: list[Any]) -> list[Any]:
        """Returns the words of one stage's arguments, as `stages._compiled` reads them."""
        words: list[Any] = []
        lists = []
        for leaf in leaves:
            if type(leaf) is View:
                offset = self._offsets.get(leaf.buffer, 0) + leaf.offset * leaf.dtype.itemsize
                words += self._bases.get(leaf.buffer, 0), offset
                words += self._bounds(leaf) if checks_bounds() else ()
            elif type(leaf) is Words:
                lists.append((len(words), leaf.sizes))
                words += 0, len(leaf.sizes)
            elif type(leaf) is Buffer:  # A row that nothing uses gets the spare base.
                words.append(self._bases.get(leaf, self._base_count - 1))
            else:
                words.append(np.float64(leaf).view(I64).item() if type(leaf) is float else leaf)
        for at, sizes in lists:
            words[at] = len(words)
            words += sizes
        return words

    def _bounds(self, view: View) -> tuple[int, int]:
        """Returns the end and the first index of a view's memory, counted from its offset."""
        buffer, width = view.buffer, view.dtype.itemsize
        low, high = 0, buffer.nbytes // width
        if (array := self._constants.get(buffer)) is not None:
            low, high = (
                (x - address(array)) // width for x in np.lib.array_utils.byte_bounds(array)
            )
        elif buffer.parent is not None:
            reaches = [(n - 1) * step for n, step in zip(*_row_axes(buffer.parent), strict=True)]
            low, high = sum(x for x in reaches if x < 0), sum(x for x in reaches if x >= 0) + 1
        return high - view.offset, low - view.offset

    def bind(self, sizes: list[int]) -> "BoundProgram":
        table = self._table
        if len(self._symbolic):
            table = table.copy()
            table[self._symbolic] = np.array([sizes[at] for at in self._needed], I64)[self._sources]
        inputs, outputs = (
            [(tuple([sizes[at] for at in shape]), dtype) for shape, dtype in forms]
            for forms in self._forms
        )
        threads = sum([sizes[at] for at in self._traffic]) // _BYTES_PER_THREAD
        return BoundProgram(self, table, inputs, outputs, sizes[self._scratch], threads)


def _row_axes(array: View) -> tuple[Any, Any]:
    return array.shape[1:], array.strides[1:]


class BoundProgram(backend.BoundProgram):
    """A Program with its table filled in, which is worth running on up to `threads` threads."""

    def __init__(
        self, program: Program, table: Array, inputs: Any, outputs: Any, scratch: int, threads: int
    ) -> None:
        self._program = program  # It keeps the constants alive.
        self._table, self._threads = table, threads
        self._inputs = [(at, *form) for at, form in enumerate(inputs)]
        self.scratch_bytes, self._stop, self._lead = scratch, len(program.kernels), runner.leader()
        self._make_scratch = _allocator((scratch,), U8, _PLAIN_SCRATCH_BYTES)
        self._make_outputs = [_allocator(shape, kind, MIN_ALIGNED_BYTES) for shape, kind in outputs]

    def run(self, inputs: list[Any], each: Any = None) -> list[Any]:
        for at, shape, dtype in self._inputs:
            x = inputs[at]
            # The stages normally check no bounds, so refuse what differs from the inferred Spec.
            if x.shape != shape or (x.dtype is not dtype and x.dtype != dtype):
                raise BadValueFound
            if not (isinstance(x, ndarray) and (flags := x.flags).c_contiguous and flags.aligned):
                inputs[at] = np.array(x, order="C")
        outputs = list(map(call, self._make_outputs))
        arrays = self._table, self._make_scratch(), *inputs, *outputs
        if each is not None:
            each(partial(self._run, arrays))
        elif self._threads > 1:
            self._run(arrays, 0, self._stop)
        elif (reached := self._lead(arrays, 0, 0, self._stop)) != self._stop:
            self._run(arrays, reached, self._stop)
        return outputs

    def _run(self, arrays: tuple[Any, ...], first: int, stop: int) -> None:
        threads = min(self._threads, pool.get_num_threads())
        while runner.FAULT < first < stop:
            if threads > 1:
                first = runner.Team.take(threads).run(arrays, first, stop)
            else:
                first = self._lead(arrays, 0, first, stop)
        if first == runner.FAULT:
            raise BadValueFound


def _allocator(shape: tuple[int, ...], dtype: DType, plain_bytes: int) -> Callable[[], Array]:
    """Returns a function that makes an array, by plain `np.empty` if it is under so many bytes."""
    is_plain = math.prod(shape) * dtype.itemsize < plain_bytes
    return partial(np.empty if is_plain else aligned_empty, shape, dtype)
