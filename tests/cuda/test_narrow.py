"""The narrow dtypes in a run on the GPU."""

import numpy as np

import sdops


def test_narrow_arrays_stay_on_the_host_in_a_gpu_run(cupy):
    builder = sdops.GraphBuilder()
    zero = np.zeros((), sdops.Spec((), "int4").dtype)
    levels = builder.op("quantize", builder.input("x", (None,)) * 2, 0.5, zero)[::-1]
    graph = builder.build({"levels": levels, "y": builder.op("dequantize", levels, 0.5, zero) + 1})
    results = graph.run({"x": cupy.asarray([0.3, -9, 1.5], "float32")})
    assert isinstance(results["levels"], np.ndarray)
    assert results["levels"].tolist() == [6, -8, 1]
    assert results["y"].get().tolist() == [4, -3, 1.5]
