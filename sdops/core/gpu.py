"""Loading of CuPy, and copying of arrays between the host and the GPU."""

import sys
from functools import cache
from typing import Any

import numpy as np

from sdops.core.dtypes import is_storage
from sdops.core.errors import InvalidValueError, UnsupportedError
from sdops.core.gpu_diagnosis import try_cupy


@cache
def load_cupy() -> Any:
    """Returns the cupy module. Raises UnsupportedError if CuPy, a GPU or its driver is unusable."""
    cupy, problems = try_cupy()
    if problems:
        raise UnsupportedError(". Also, ".join(problems))
    return cupy


def is_on_gpu(value: Any) -> bool:
    """True if the value is a CuPy array."""
    # No import is needed: a CuPy array can exist only if CuPy is imported already.
    return isinstance(value, getattr(sys.modules.get("cupy"), "ndarray", ()))


def to_host(array: Any) -> Any:
    """Returns a NumPy copy of a CuPy array, and any other value unchanged."""
    return array.get() if is_on_gpu(array) else array


def to_gpu(array: Any) -> Any:
    """Returns the array on the current GPU, unless its dtype stays on the host, as strings do.

    Raises if the array is on a different GPU.
    """
    cupy = load_cupy()
    if isinstance(array, np.ndarray):
        if is_storage(array.dtype):
            return array
        # A broadcast view may be far larger than its data, so copy the data and broadcast again.
        kept = (slice(None if stride or not array.size else 1) for stride in array.strides)
        held = array[(..., *kept)]
        # Copy a vector, because CuPy uploads a 0-d array as a number, and -0.0 then loses its sign.
        vector = np.require(held, requirements=["C", "A"]).reshape(-1)
        copy = cupy.asarray(vector).reshape(held.shape)
        return copy if held.shape == array.shape else cupy.broadcast_to(copy, array.shape)
    if array.device.id != (current := cupy.cuda.runtime.getDevice()):
        raise InvalidValueError(
            f"an array is on GPU {array.device.id}, but the current device is GPU {current}"
        )
    return array
