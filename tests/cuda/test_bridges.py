"""The CuPy side of the bridges. The tests stand in for the libraries, which need a real GPU."""

from types import SimpleNamespace

import numpy as np

from sdops.bridging.derivatives import Pullback
from sdops.bridging.functions import OpCall, Operand
from sdops.bridging.streams import cuda_stream
from sdops.registry.catalog import find_op

X, IDS = np.array([1, 2, 4], np.float32), np.array([1, 0, 1], np.int32)


def segment_mean():
    op = find_op("unsorted_segment_mean")
    return OpCall(op, op.binder.bind([Operand(), Operand(), 2], {}), has_seed=False)


def test_a_call_and_its_gradient_run_on_another_library_s_stream(cupy):
    stream, before = cupy.cuda.Stream(non_blocking=True), cupy.cuda.get_current_stream().ptr
    with cuda_stream(0, stream.ptr) as platform:
        assert cupy.cuda.get_current_stream().ptr == stream.ptr
        operands = [cupy.asarray(X), IDS]
        (y,) = segment_mean().run(operands, platform)
        (gradient,) = Pullback(segment_mean(), 2, (0,), (0,)).run([*operands, y], platform)
        assert (y.get().tolist(), gradient.get().tolist()) == ([2, 2.5], [1.25, 2, 1.25])
    assert cupy.cuda.get_current_stream().ptr == before


def test_xla_s_buffers_are_filled_in_place(cupy, jax):
    from sdops.jax.arrays import fill_buffers

    out = cupy.zeros(3, np.float32)
    inputs = map(cupy.asarray, (X, IDS, X[:2]))
    pullback = Pullback(segment_mean(), 2, (0,), (0,))
    fill_buffers(pullback, False, SimpleNamespace(stream=0), [out], *inputs)
    assert out.get().tolist() == [1, 1, 1]
