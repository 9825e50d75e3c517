"""A runnable list of stages, with a memory plan for their arrays."""

import bisect
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sdops.core.arrays import Array, address
from sdops.core.errors import BadValueFound
from sdops.core.memory import CACHE_LINE, aligned_empty
from sdops.helpers.cpu import pool
from sdops.helpers.cpu.simd.vector import I64, U8
from sdops.helpers.cpu.staged import stages
from sdops.helpers.cpu.staged.stages import HEADER_WORDS, Stage
from sdops.helpers.cpu.staged.views import Buffer, View

# A program uses one thread for every so many bytes that its stages touch.
_BYTES_PER_THREAD = 2**19


def _assign_offsets(lifetimes: dict[Buffer, list[int]]) -> tuple[dict[Buffer, int], int]:
    """Returns each buffer's offset in the scratch memory, and the total size.

    `lifetimes` lists the stages that use each buffer. Buffers that are live together do not
    overlap.
    """
    first_used, last_used = defaultdict(list), defaultdict(list)
    for buffer, uses in lifetimes.items():
        first_used[uses[0]].append(buffer)
        last_used[uses[-1]].append(buffer)
    spans: dict[Buffer, tuple[int, int]] = {}
    taken: list[tuple[int, int]] = []
    for stage in sorted(first_used.keys() | last_used.keys()):
        for buffer in first_used[stage]:
            size, start = buffer.nbytes + -buffer.nbytes % CACHE_LINE, 0
            for low, high in taken:
                if low - start >= size:
                    break
                start = high
            spans[buffer] = start, start + size
            bisect.insort(taken, spans[buffer])
        for buffer in last_used[stage]:
            taken.remove(spans[buffer])
    room = max((stop for _, stop in spans.values()), default=0)
    return {buffer: start for buffer, (start, _) in spans.items()}, room


def _readable(array: Array) -> Array:
    """Returns the array, or a copy of it if it is not contiguous and aligned."""
    return array if array.flags.c_contiguous and array.flags.aligned else array.copy()


class Program:
    """Compiled stages that run as one call. Inputs and outputs are whole, contiguous buffers.

    All intermediates share one scratch allocation. Each run makes its own, so several threads can
    run a program at once.
    """

    def __init__(
        self, stage_list: Sequence[Stage], inputs: Sequence[View], outputs: Sequence[View]
    ) -> None:
        self.kernels = [
            each.function.__module__.removeprefix("sdops.helpers.") for each in stage_list
        ]
        self._inputs = [(view.shape, view.dtype) for view in inputs]
        self._outputs = [(view.shape, view.dtype) for view in outputs]
        words = [0] * (HEADER_WORDS * len(stage_list))
        lifetimes: dict[Buffer, list[int]] = defaultdict(list)
        pointers: dict[int, Buffer] = {}
        for number, stage in enumerate(stage_list):
            first = len(words)
            for leaf in stage.leaves():
                if isinstance(leaf, View):
                    lifetimes[leaf.buffer].append(number)
                    pointers[len(words)] = leaf.buffer
                    width = leaf.dtype.itemsize
                    words += [leaf.offset * width, leaf.buffer.nbytes // width - leaf.offset]
                else:
                    words.append(
                        leaf if isinstance(leaf, int) else np.float64(leaf).view(I64).item()
                    )
            header = HEADER_WORDS * number + stages.ADDRESS
            words[header : header + 4] = stage.address(), stage.units, first, len(words) - first
        self._traffic = sum(buffer.nbytes for buffer in pointers.values())

        # Each run adds a base address to every pointer in the table. Base 0 is zero, for constants,
        # whose addresses are known now. Base 1 is the scratch memory, and the rest are the inputs
        # and outputs.
        bases = {view.buffer: 2 + at for at, view in enumerate([*inputs, *outputs])}
        self._constants = {
            each: _readable(each.array) for each in lifetimes if each.array is not None
        }
        own = {x: uses for x, uses in lifetimes.items() if x not in bases and x.array is None}
        assert not any(buffer.is_input for buffer in own)
        offsets, self.scratch_bytes = _assign_offsets(own)
        bases |= dict.fromkeys(own, 1)
        offsets |= {buffer: address(array) for buffer, array in self._constants.items()}
        for word, buffer in pointers.items():
            words[word] += offsets.get(buffer, 0)
        self._table = np.array(words, I64)
        self._pointers = np.array(list(pointers), np.intp)
        self._bases = np.array([bases.get(buffer, 0) for buffer in pointers.values()], np.intp)

    def __call__(
        self,
        inputs: Sequence[Array],
        each: Callable[[Callable[[int, int], None]], Any] | None = None,
    ) -> list[Array]:
        """Runs the stages and returns the outputs. Raises BadValueFound on any fault.

        A profiler passes `each`, which is called with a function that runs a range of the stages.
        """
        # The stages normally check no bounds, so refuse inputs that differ from the inferred shapes
        # and dtypes.
        if [(x.shape, x.dtype) for x in inputs] != self._inputs:
            raise BadValueFound
        outputs = [aligned_empty(*form) for form in self._outputs]
        arrays = [aligned_empty((self.scratch_bytes,), U8), *map(_readable, inputs), *outputs]
        table = aligned_empty(self._table.shape, I64)
        table[:] = self._table
        table[self._pointers] += np.array([0, *map(address, arrays)])[self._bases]
        threads = max(1, min(pool.get_num_threads(), self._traffic // _BYTES_PER_THREAD))

        def run(first: int, stop: int) -> None:
            shared = address(table), (first, stop), threads, stages.yield_address()
            if stages.run_stages(threads, 1, table, *shared):
                raise BadValueFound

        if each is None:
            run(0, len(self.kernels))
        else:
            each(run)
        return outputs
