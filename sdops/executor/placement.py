"""Where a graph's tensors live when it runs on a GPU.

Tensors stay on the device, apart from shapes and the small sums that are done on them: reading
those back would stall the device at every reshape.
"""

import weakref
from collections.abc import Iterable
from typing import Any

from sdops.core import dtypes, gpu
from sdops.core.arrays import Array
from sdops.core.containers import ArrayList, Variable, for_caller
from sdops.core.spec import Spec
from sdops.registry import dispatch
from sdops.registry.binding import Call
from sdops.registry.folding import MAX_FOLDED_ELEMENTS, infer_and_fold
from sdops.registry.op import Op
from sdops.registry.platforms import CPU, Platform

# The copy of each constant on each device, by the constant's id, for as long as it lives.
_uploads: dict[tuple[int, int], Any] = {}


def place_feed(array: Any, platform: Platform) -> Any:
    """A fed value as a run holds it. An array that may be a shape stays on the host."""
    if isinstance(array, ArrayList):
        return array.map(platform.take)
    if isinstance(array, Variable):
        return Variable(array.name, array.spec, place_feed(array.value, platform))
    if platform is CPU or gpu.is_on_gpu(array) or not _may_be_shape(array):
        return platform.take(array)
    return array.copy()  # If it were read-only, it would pass for a constant.


def _may_be_shape(array: Array) -> bool:
    return array.size <= MAX_FOLDED_ELEMENTS and not dtypes.is_float(array.dtype)


def run_placed(op: Op, call: Call, platform: Platform) -> list[Array]:
    """A node's outputs. Its inputs, like them, may be on the host or the device."""
    if platform is CPU:
        return dispatch.run(op, call, CPU)
    if not op.stateful:
        values = [spec.value for spec in infer_and_fold(op, call.map(Spec.of))]
        known = [each for each in values if each is not None]
        if values and len(known) == len(values):
            return known
    return dispatch.run(op, dispatch.place(op, call, _uploaded), platform)


def _uploaded(array: Array) -> Any:
    if gpu.is_on_gpu(array) or array.flags.writeable:
        return gpu.to_gpu(array)
    cuda = gpu.load_cupy().cuda
    key = id(array), cuda.runtime.getDevice()
    if key not in _uploads:
        copy = gpu.to_gpu(array)
        cuda.get_current_stream().synchronize()  # A later run may be on another stream.
        _uploads[key] = copy
        weakref.finalize(array, _uploads.pop, key, None).atexit = False
    return _uploads[key]


def hand_over(results: Iterable[Any], fed: list[Array], platform: Platform) -> list[Any]:
    """Fetched tensors on the run's platform, sharing no memory with a feed or a constant."""
    # On the host, constants are read-only, which is enough to have them copied.
    kept = fed if platform is CPU else [*fed, *list(_uploads.values())]
    return for_caller(list(results), kept, platform.take)
