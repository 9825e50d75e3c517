"""Passing JAX's arrays and XLA's buffers to sdops and back, and running a function on them."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from sdops.bridging.functions import ArrayFunction
from sdops.bridging.streams import cuda_stream
from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.core.dlpack import read_dlpack
from sdops.core.dtypes import DType
from sdops.core.errors import InvalidValueError, UnsupportedError
from sdops.core.gpu import is_on_gpu
from sdops.core.memory import advise_huge_pages
from sdops.jax.subnormals import keeping_subnormals
from sdops.registry.platforms import CPU, Platform, find_platform

_DLPACK_CPU = 1


def held_as(dtype: DType) -> DType:
    """Returns the dtype in which JAX holds this one: 32 bits for 64, unless x64 is enabled."""
    held: DType = jax.dtypes.canonicalize_dtype(dtype)
    return held


def fits(array: Array, dtype: DType) -> bool:
    """False if the array holds an integer that `dtype` cannot."""
    if dtype == array.dtype or not dtypes.is_integer(dtype) or not array.size:
        return True
    return bool(np.iinfo(dtype).min <= array.min() and array.max() <= np.iinfo(dtype).max)


def _narrowed(function: ArrayFunction, result: Array, dtype: DType) -> Array:
    """Returns a result in the dtype that JAX holds it in. Floats round, and integers must fit."""
    if not fits(result, dtype):
        raise InvalidValueError(
            f"{function!r}: the {result.dtype} result does not fit {dtype}; enable jax_enable_x64"
        )
    with np.errstate(all="ignore"):
        return result.astype(dtype, copy=False)


def run_eagerly(function: ArrayFunction, operands: Sequence[Any]) -> list[Any]:
    """Returns the function's results as JAX's arrays, on the devices of its operands."""
    # A transformation passes on the Python numbers that it was called with.
    operands = [
        x if isinstance(x, jax.Array) else np.asarray(x, jax.typeof(x).dtype) for x in operands
    ]
    placed = next((x for x in operands if isinstance(x, jax.Array) and x.committed), None)
    device = _default_device() if placed is None else min(placed.devices(), key=lambda x: x.id)
    target = None if placed is None else device
    if placed is not None and isinstance(placed.sharding, jax.NamedSharding):
        target = jax.NamedSharding(placed.sharding.mesh, jax.P())
    if device.platform == "cpu":
        results = _run(function, list(map(np.asarray, operands)), CPU)
    elif device.platform == "gpu":
        results = _run_on_gpu(function, operands, device)
    else:
        raise UnsupportedError(f"ops run on the cpu or a CUDA GPU, got the device {device}")
    return [jax.device_put(y, target, may_alias=True) for y in results]


def _run_on_gpu(function: ArrayFunction, operands: Sequence[Any], device: Any) -> list[Any]:
    """Runs the function on CuPy's stream. DLPack orders that after JAX's, and JAX's after it."""
    platform = find_platform("cuda")
    with platform.xp.cuda.Device(device.local_hardware_id):
        arrays = [read_dlpack(jax.device_put(x, device), platform.xp.from_dlpack) for x in operands]
        results = _run(function, arrays, platform)
        return [jax.dlpack.from_dlpack(y if y.flags.c_contiguous else y.copy()) for y in results]


def _default_device() -> Any:
    chosen = jax.config.jax_default_device
    return jax.local_devices(backend=chosen)[0] if isinstance(chosen, str | None) else chosen


def _run(function: ArrayFunction, arrays: Sequence[Array], platform: Platform) -> list[Array]:
    results = function.run(arrays, platform)
    if not all(isinstance(y, np.ndarray) or is_on_gpu(y) for y in results):
        raise UnsupportedError(
            f"{function!r}: it gives a list, and only ops on arrays can be called"
        )
    return [_narrowed(function, y, held_as(y.dtype)) for y in results]


@keeping_subnormals()
def fill_buffers(
    function: ArrayFunction, narrows: bool, context: Any, outputs: Sequence[Any], *inputs: Any
) -> None:
    """Runs the function on XLA's own buffers. With `narrows`, a result must be converted first."""

    def fill(platform: Platform, view: Any) -> None:
        arrays, out = list(map(view, inputs)), list(map(view, outputs))
        if not narrows:
            function.run(arrays, platform, out)
            return
        for target, y in zip(out, function.run(arrays, platform), strict=True):
            target[...] = _narrowed(function, y, target.dtype)

    kind, device = outputs[0].__dlpack_device__()
    if kind == _DLPACK_CPU:
        for each in outputs:
            advise_huge_pages(np.asarray(each))
        fill(CPU, np.asarray)
        return
    with cuda_stream(device, context.stream) as cuda:
        fill(cuda, lambda buffer: read_dlpack(buffer, cuda.xp.from_dlpack))
