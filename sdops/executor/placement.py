"""Placement of a graph's tensors on the host or the GPU.

In a GPU run, tensors stay on the device, apart from shapes and the arithmetic on them: reading
those back would stall the device at every reshape.
"""

import weakref
from collections.abc import Iterable
from typing import Any

from sdops.core import dtypes, gpu
from sdops.core.arrays import Array
from sdops.core.containers import ArrayList, Variable, export_results
from sdops.core.spec import Spec
from sdops.registry import dispatch
from sdops.registry.binding import Call
from sdops.registry.folding import MAX_FOLDED_ELEMENTS, infer_and_fold
from sdops.registry.op import Op
from sdops.registry.platforms import CPU, Platform

# Device copies of constants, keyed by the host array's id and the device. An entry is removed when
# its host array is freed.
_uploads: dict[tuple[int, int], Any] = {}


def place_feed(array: Any, platform: Platform) -> Any:
    """Returns a fed value moved to the run's platform.

    A small host array that does not hold floats may be a shape, so it stays on the host.
    """
    if isinstance(array, ArrayList):
        return array.map(platform.take)
    if isinstance(array, Variable):
        return Variable(array.name, array.spec, place_feed(array.value, platform))
    if platform is CPU or gpu.is_on_gpu(array) or not _may_be_shape(array):
        return platform.take(array)
    return array.copy()  # A read-only array would be mistaken for a constant.


def _may_be_shape(array: Array) -> bool:
    """True if the array is small and does not hold floats."""
    return array.size <= MAX_FOLDED_ELEMENTS and not dtypes.is_float(array.dtype)


def run_placed(op: Op, call: Call, platform: Platform) -> list[Array]:
    """Runs an op and returns its outputs. Inputs and outputs may be on the host or the device.

    In a GPU run, outputs that can be folded on the host, such as shapes, stay there.
    """
    if platform is CPU:
        return dispatch.run(op, call, CPU)
    if not op.stateful:
        values = [spec.value for spec in infer_and_fold(op, call.map(Spec.of))]
        known = [each for each in values if each is not None]
        if values and len(known) == len(values):
            return known
    return dispatch.run(op, dispatch.place(op, call, _uploaded), platform)


def _uploaded(array: Array) -> Any:
    """Returns the array on the current GPU. A read-only host array is uploaded only once."""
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


def results_for_caller(results: Iterable[Any], fed: list[Array], platform: Platform) -> list[Any]:
    """Returns the results on the run's platform, sharing no memory with a feed or a constant."""
    # Host constants need not be listed, because `export_results` copies every read-only array.
    kept = fed if platform is CPU else [*fed, *list(_uploads.values())]
    return export_results(list(results), kept, platform.take)
