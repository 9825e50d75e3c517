"""Device copies of read-only host arrays, such as weights. Each is uploaded once for each GPU."""

import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.lib.stride_tricks import as_strided

from sdops.core import gpu
from sdops.core.arrays import Array, address
from sdops.core.dtypes import is_storage

# The copies, by the host array's id, the device and the function that gave what was copied. An
# entry is removed when its host array is freed.
_copies: dict[tuple[int, int, Any], Any] = {}


def _copies_of(arrays: Sequence[Array], forms: Sequence[Callable[[Array], Array]]) -> list[Any]:
    """Returns the device copy of each `form(array)`. It waits once if any had to be uploaded."""
    cuda = gpu.load_cupy().cuda
    device = cuda.runtime.getDevice()
    keys = [(id(array), device, form) for array, form in zip(arrays, forms, strict=True)]
    missing = {key: array for key, array in zip(keys, arrays, strict=True) if key not in _copies}
    made = {key: gpu.to_gpu(key[2](array)) for key, array in missing.items()}
    if made:
        cuda.get_current_stream().synchronize()  # A later run may be on another stream.
    for key, copy in made.items():
        # If another thread was quicker, its copy may be in use already.
        if _copies.setdefault(key, copy) is copy:
            weakref.finalize(missing[key], _copies.pop, key, None).atexit = False
    return [_copies[key] for key in keys]


def uploaded(array: Array) -> Any:
    """Returns the array on the current GPU. A read-only host array is uploaded only once."""
    if gpu.is_on_gpu(array) or array.flags.writeable or is_storage(array.dtype):
        return gpu.to_gpu(array)
    return _copies_of([array], [np.asarray])[0]


def _memory(array: Array) -> Array:
    """Returns the memory from an array's lowest element to its highest, as a vector of bytes."""
    low, high = byte_bounds(array)
    lowest = array[tuple(slice(-1, None) if step < 0 else slice(1) for step in array.strides)]
    return as_strided(lowest.reshape(1).view(np.uint8), (high - low,), (1,))


def addresses(arrays: Sequence[Array]) -> list[int]:
    """Returns the device addresses of copies that have the arrays' strides, and last as long."""
    forms: list[Any] = [np.asarray if each.flags.c_contiguous else _memory for each in arrays]
    copies = zip(_copies_of(arrays, forms), arrays, strict=True)
    return [copy.data.ptr + address(array) - byte_bounds(array)[0] for copy, array in copies]


def all_copies() -> list[Any]:
    """Returns every device copy that is kept."""
    return list(_copies.values())
