"""Where a worker's arrays live, and the clock that times it."""

import os
from collections.abc import Callable
from time import perf_counter
from typing import Any

import numpy as np

from benchmarks.rows import Array

VARIABLE = "BENCHMARK_ON_GPU"
IS_GPU = VARIABLE in os.environ
# For a call that may have no array to show where it should run.
CHOICE = {"device": "cuda"} if IS_GPU else {}


def _cupy() -> Any:
    from sdops.core.gpu import load_cupy

    return load_cupy()


def gpu_name() -> str:
    runtime = _cupy().cuda.runtime
    name: str = runtime.getDeviceProperties(runtime.getDevice())["name"].decode()
    return name


def place(value: Any) -> Any:
    return _cupy().asarray(value) if IS_GPU and isinstance(value, np.ndarray) else value


def to_host(result: Any) -> Array:
    host: Array = _cupy().from_dlpack(result).get() if IS_GPU else np.asarray(result)
    return host


def milliseconds(call: Callable[[], Any]) -> float:
    """On a GPU, between events on the default stream. JAX has its own, so its idioms wait."""
    if not IS_GPU:
        began = perf_counter()
        call()
        return 1000 * (perf_counter() - began)
    cuda = _cupy().cuda
    start, end = cuda.Event(), cuda.Event()
    start.record()
    call()
    end.record()
    end.synchronize()
    return float(cuda.get_elapsed_time(start, end))
