"""The kernels that multiply by weights of 2, 4, 8 and 16 bits, as those are stored."""

import gc
import hashlib
import platform
import tracemalloc
from unittest.mock import patch

import numpy as np
import pytest

import sdops
from sdops.core import dtypes
from sdops.helpers.cpu import workload
from sdops.helpers.cpu.simd.processor import target_processor
from tests.executor.support import assert_all_compiled, assert_close
from tests.kernels.support import run_python
from tests.ops.cases.linalg import nbits

COLUMNS = 83
# By name: the depth, the input after the scales, and the arguments.
ENCODINGS = {
    "floats": (203, "bytes", {}),
    "integers": (203, None, {"quantize_input": True}),
    "2 bits": (150, None, {"bits": 2, "block_size": 16}),
    "8 bits": (70, "floats", {"bits": 8, "block_size": 64}),
    "levels": (90, "levels", {"block_size": 6, "bit_order": "big"}),
    "groups": (75, "groups", {}),
    "2-bit integers": (150, "bytes", {"bits": 2, "block_size": 16, "quantize_input": True}),
    "8-bit integers": (300, "bytes", {"bits": 8, "block_size": 128, "quantize_input": True}),
}


def weights_for(name, rng):
    depth, extra, arguments = ENCODINGS[name]
    bits, size = arguments.get("bits", 4), arguments.get("block_size", 32)
    blocks = -(-depth // size)
    codes = rng.integers(256, size=(COLUMNS, blocks * size * bits // 8), dtype=np.uint8)
    codes[0] = 255  # With the row of ones, these give the largest sums.
    extras = {
        None: [],
        "bytes": [rng.integers(2**bits, size=(COLUMNS, blocks), dtype=np.uint8)],
        "floats": [rng.uniform(0, 2**bits, (COLUMNS, blocks)).astype(np.float16)],
        "levels": [None, rng.normal(size=16).astype(np.float32)],
        "groups": [None, None, rng.integers(blocks, size=depth)],
    }
    scales = rng.normal(size=(COLUMNS, blocks)).astype(np.float32)
    return [codes, scales, *extras[extra]], {**arguments, "depth": depth}


def compiled_run(graph, feeds):
    with patch.multiple(workload, WORTH_COMPILING=0, WORTH_STARTING=0):
        profile = graph.profile(feeds)
    assert_all_compiled(profile.records)
    return profile.results["y"]


def checked_digest(name):
    """Compares products of several heights with NumPy's, and returns a digest of their bits."""
    rng, builder = np.random.default_rng(0), sdops.GraphBuilder()
    weights, arguments = weights_for(name, rng)
    x = rng.normal(size=(203, arguments["depth"])).astype(np.float32)
    x[1], x[2] = 1, 0
    rows = builder.input("x", (None, x.shape[1]))
    graph = builder.build({"y": builder.op("matmul_nbits", rows, *weights, **arguments)})
    whole = compiled_run(graph, {"x": x})
    assert_close(whole, nbits.matmul_nbits(x, *weights, **arguments))
    for count in (1, 2, 3, 4, 5, 6, 7, 25):
        np.testing.assert_array_equal(compiled_run(graph, {"x": x[:count]}), whole[:count])
    x[0, -1], x[1, 0] = np.nan, np.inf
    assert np.isfinite(compiled_run(graph, {"x": x[:3]})).all(1).tolist() == [False, False, True]
    return hashlib.sha256(whole.tobytes()).hexdigest()


@pytest.mark.parametrize(
    "name",
    [pytest.param(x, marks=[pytest.mark.slow] * (at > 1)) for at, x in enumerate(ENCODINGS)],
)
def test_packed_weights_give_numpys_product_with_the_same_bits_at_any_height(name):
    checked_digest(name)


@pytest.mark.slow
@pytest.mark.skipif(
    platform.machine() != "x86_64" or "+avx2" not in target_processor().features,
    reason="needs AVX2",
)
@pytest.mark.parametrize(
    ("processor", "features", "checks_bounds", "names"),
    [
        ("haswell", "+avx2,+fma,+f16c", 0, ["floats", "integers", "levels", "8-bit integers"]),
        ("haswell", "+avx2,+fma", 1, ["integers"]),
        ("generic", "", 0, ["levels", "integers"]),
    ],
)
def test_other_processors_give_the_same_bits(processor, features, checks_bounds, names):
    script = f"import {__name__} as tests; print(*map(tests.checked_digest, {names}))"
    settings = {"NUMBA_CPU_NAME": processor, "NUMBA_CPU_FEATURES": features}
    settings["NUMBA_BOUNDSCHECK"] = checks_bounds
    assert run_python("-c", script, **settings).split() == list(map(checked_digest, names))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["floats", "levels"])
def test_weights_that_are_fed(name):
    rng, builder = np.random.default_rng(0), sdops.GraphBuilder()
    weights, arguments = weights_for(name, rng)
    x = rng.normal(size=(2, 3, arguments["depth"])).astype(np.float32)
    feeds = {f"x{at}": each for at, each in enumerate([x, *weights]) if each is not None}
    inputs = [builder.input(name, each.shape, each.dtype) for name, each in feeds.items()]
    inputs[3:3] = [None] * (weights[2] is None)
    graph = builder.build({"y": builder.op("matmul_nbits", *inputs, **arguments)})
    assert_close(compiled_run(graph, feeds), nbits.matmul_nbits(x, *weights, **arguments))


def test_groups_out_of_range_never_reach_the_kernel():
    builder, codes = sdops.GraphBuilder(), np.zeros((2**10, 2**10), np.uint8)
    parts = codes, np.ones((2**10, 2), np.float32), None, None, np.arange(2**11)
    graph = builder.build(builder.op("matmul_nbits", builder.input("x", (1, 2**11)), *parts))
    with pytest.raises(sdops.SdopsError, match=r"groups must be in \[0, 2\), got 2"):
        graph.run({"x": np.ones((1, 2**11), np.float32)})


def held_bytes(build, x):
    """Returns a graph that has run at two sizes, and the bytes that it then holds."""
    compiled_run(build(), {"x": x})  # Kernels are compiled outside the measurement.
    tracemalloc.start()
    try:
        graph = build()
        for count in (1, len(x)):
            compiled_run(graph, {"x": x[:count]})
        gc.collect()
        return graph, tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()


def test_packed_weights_are_held_once_and_can_still_be_read():
    rng = np.random.default_rng(0)
    codes = rng.integers(256, size=(1000, 1024), dtype=np.uint8)
    scales, x = rng.random((1000, 64), np.float32), rng.random((3, 2048), np.float32)

    def build():
        builder = sdops.GraphBuilder()
        parts = builder.constant(codes.copy(), name="codes"), scales.copy()
        rows = builder.input("x", (None, 2048))
        return builder.build({"y": builder.op("matmul_nbits", rows, *parts, quantize_input=True)})

    graph, held = held_bytes(build, x)
    assert held < 1.2 * (codes.nbytes + scales.nbytes)
    np.testing.assert_array_equal(graph.run({}, "codes")["codes"], codes)


@pytest.mark.parametrize("dtype", ["float16", pytest.param("bfloat16", marks=pytest.mark.slow)])
def test_16_bit_weights_are_held_once_and_give_the_bits_of_their_float32_copy(dtype):
    rng, dtype = np.random.default_rng(0), dtypes.as_dtype(dtype)
    weights, x = rng.normal(size=(1000, 700)).astype(dtype), rng.random((9, 700), np.float32)
    weights[0, :4] = 6e-8, -0.0, 65504, 1e-5
    weights[1, 0], weights[2, 0] = np.inf, np.nan

    def build(stored=weights):
        builder = sdops.GraphBuilder()
        wide = builder.op("cast", builder.constant(stored.copy(), name="w"), dtype="float32")
        y = builder.op("matmul", builder.input("x", (None, 700)), wide, transpose_b=True)
        return builder.build({"y": y})

    graph, held = held_bytes(build, x)
    assert held < 1.2 * weights.nbytes
    want = compiled_run(build(weights.astype(np.float32)), {"x": x})
    assert_close(want[:, 3:], x @ weights[3:].astype(np.float32).T)
    np.testing.assert_array_equal(compiled_run(graph, {"x": x}), want)
    assert graph.run({}, "w")["w"].tobytes() == weights.tobytes()


def test_a_lone_16_bit_product_has_a_kernel():
    rng, builder = np.random.default_rng(0), sdops.GraphBuilder()
    x, weights = (rng.normal(size=shape).astype(np.float16) for shape in ((5, 70), (70, 90)))
    y = builder.op("matmul", builder.input("x", (None, 70), "float16"), weights)
    got = compiled_run(builder.build({"y": y}), {"x": x})
    assert got.dtype == np.float16
    np.testing.assert_allclose(got, x.astype(float) @ weights, rtol=2**-11, atol=1e-5)
