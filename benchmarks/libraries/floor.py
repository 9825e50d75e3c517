"""The memory traffic of the memory-bound rows with none of their work, on every core."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks import device
from benchmarks.libraries import Idioms
from benchmarks.rows import Array, Shape

VERSION = np.__version__

_THREADS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_POOL = ThreadPoolExecutor(_THREADS)
# Smaller work is bound by the cost of a call, not by memory.
_LEAST_BYTES = 1 << 20


def _traffic(read: Sequence[Array] = (), copied: Sequence[Array] = (), written: int = 0) -> Idioms:
    """Read some arrays, copy others to fresh ones, and fill `written` fresh bytes."""
    moved = sum(array.nbytes for array in (*read, *copied, *copied)) + written
    if moved < _LEAST_BYTES:
        return {}
    if device.IS_GPU:
        return {"copy": device.place(np.empty(moved // 2, np.uint8)).copy}

    def move(thread: int, copies: list[Array], filled: Array) -> None:
        def share(array: Array) -> Array:
            start, stop = (array.size * edge // _THREADS for edge in (thread, thread + 1))
            return array.reshape(-1)[start:stop]

        for array in read:
            share(array).view(np.uint32).max()
        for source, copy in zip(copied, copies, strict=True):
            np.copyto(share(copy), share(source))
        share(filled).fill(1)

    def call() -> None:
        outputs = [np.empty_like(array) for array in copied], np.empty(written, np.uint8)
        others = [_POOL.submit(move, thread, *outputs) for thread in range(1, _THREADS)]
        move(0, *outputs)
        for other in others:
            other.result()

    return {"traffic": call}


def dropout(x: Array, keep_prob: float, noise_shape: Shape | None) -> Idioms:
    return _traffic(copied=[x])


dropout_bp = dropout


def segment(reduction: str, data: Array, ids: Array, count: int, is_sorted: bool) -> Idioms:
    return _traffic(read=[data, ids], written=count * data[0].nbytes)


def segment_bp(
    reduction: str, data: Array, ids: Array, count: int, is_sorted: bool, grad: Array
) -> Idioms:
    if reduction in ("sum", "mean"):
        return _traffic(read=[grad], copied=[ids], written=data.nbytes)
    return _traffic(read=[grad], copied=[data, ids])
