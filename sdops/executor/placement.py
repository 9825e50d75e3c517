"""Placement of a graph's tensors on the host or the GPU.

In a GPU run, tensors stay on the device, apart from shapes and the arithmetic on them: reading
those back would stall the device at every reshape. Strings and narrow dtypes stay on the host,
with the ops on them.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from numpy import ndarray

from sdops.core import dtypes, gpu, uploads
from sdops.core.arrays import Array
from sdops.core.containers import ArrayList, Variable, export_results
from sdops.core.spec import Spec
from sdops.registry import dispatch
from sdops.registry.binding import Call
from sdops.registry.folding import MAX_FOLDED_ELEMENTS, can_fold, infer_and_fold, is_small
from sdops.registry.op import Op
from sdops.registry.platforms import CPU, Platform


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
    if dispatch.needs_host(call, ()):
        return dispatch.run(op, dispatch.place(op, call, gpu.to_host), CPU)
    if not op.stateful:
        values = [spec.value for spec in infer_and_fold(op, call.map(Spec.of))]
        known = [each for each in values if each is not None]
        if values and len(known) == len(values):
            return known
    return dispatch.run(op, dispatch.place(op, call, uploads.uploaded), platform)


def bind_placed(
    op: Op, planned: Call, platform: Platform
) -> Callable[[Call, list[Spec]], list[Array]]:
    """Returns a function that does what `run_placed` does, given a call's output Specs.

    `planned` is the call on the plan's tensors, from which it is decided where each input goes.
    """
    if platform is CPU:
        return lambda call, specs: dispatch.run_inferred(op, call, specs, CPU)
    if dispatch.needs_host(planned, ()):
        return partial(dispatch.run_on_host, op)
    moves, folds = dispatch.moves_for(op, planned, uploads.uploaded), can_fold(op)

    def run(call: Call, specs: list[Spec]) -> list[Array]:
        if folds and all(map(_is_small_on_host, call.present())) and all(map(is_small, specs)):
            return dispatch.run_inferred(op, call, specs, CPU)
        return dispatch.run_inferred(op, dispatch.moved(call, moves), specs, platform)

    return run


def _is_small_on_host(value: Any) -> bool:
    return isinstance(value, ndarray) and value.size <= MAX_FOLDED_ELEMENTS


def results_for_caller(results: Iterable[Any], fed: list[Array], platform: Platform) -> list[Any]:
    """Returns the results on the run's platform, sharing no memory with a feed or a constant."""
    # Host constants need not be listed, because `export_results` copies every read-only array.
    kept = fed if platform is CPU else [*fed, *uploads.all_copies()]
    return export_results(list(results), kept, platform.take)
