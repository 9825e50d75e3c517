"""CuPy, and moving arrays between the host and the GPU."""

import sys
from functools import cache
from typing import Any

import numpy as np

from sdops.core.critical import critical_section
from sdops.core.errors import InvalidValueError, UnsupportedError


@cache
def load_cupy() -> Any:
    """The cupy module, if it has a GPU to work on. Otherwise the error says what is missing."""
    try:
        with critical_section():
            import cupy
    except ImportError as error:
        cause = "is not installed" if error.name == "cupy" else f"does not load ({error})"
        raise UnsupportedError(
            f"device 'cuda' needs CuPy, which {cause}; sdops has the extras 'cuda' for CUDA 12 "
            "and 'cuda13' for CUDA 13"
        ) from error
    try:
        cupy.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        raise UnsupportedError(
            f"device 'cuda' needs an NVIDIA GPU and a driver for this CuPy's CUDA: {error}"
        ) from error
    return cupy


def is_on_gpu(value: Any) -> bool:
    # Nobody can hold a CuPy array without having imported CuPy.
    return isinstance(value, getattr(sys.modules.get("cupy"), "ndarray", ()))


def to_host(array: Any) -> Any:
    return array.get() if is_on_gpu(array) else array


def to_gpu(array: Any) -> Any:
    """The array on the current device."""
    cupy = load_cupy()
    if isinstance(array, np.ndarray):
        # A broadcast array may stand for far more than it holds.
        kept = (slice(None if stride or not array.size else 1) for stride in array.strides)
        held = array[(..., *kept)]
        copy = cupy.asarray(np.require(held, requirements=["C", "A"]))
        return copy if held.shape == array.shape else cupy.broadcast_to(copy, array.shape)
    if array.device.id != (current := cupy.cuda.runtime.getDevice()):
        raise InvalidValueError(
            f"an array is on GPU {array.device.id}, but the current device is GPU {current}"
        )
    return array
