"""The 8-bit kernels give NumPy's exact sums, at the extremes and on every instruction set."""

import platform

import numpy as np
import pytest

import sdops
from sdops.helpers.cpu import workload
from sdops.registry.dispatch import record_helpers
from tests.executor.support import assert_all_compiled, plans_of
from tests.kernels.support import run_python
from tests.ops.cases.nn.integer_products import integer_conv, integer_matmul
from tests.ops.cases.nn.linear_quantization import dynamic_quantize

REFERENCES = {"integer_matmul": integer_matmul, "integer_conv": integer_conv}


def extreme(rng, shape, dtype, bound=255):
    """Mostly the two ends of the range, where a 16-bit sum would saturate."""
    low, high = max(np.iinfo(dtype).min, -bound), min(np.iinfo(dtype).max, bound)
    anywhere = rng.integers(low, high + 1, shape)
    return np.asarray(np.choose(rng.integers(3, size=shape), [low, high, anywhere])).astype(dtype)


def check(op, left, right, dtypes, zeros=((), ()), *, fed=(0,), bound=255, **arguments):
    """The inputs at the positions `fed` are fed, and the others stored. The batch is open."""
    rng, builder = np.random.default_rng(0), sdops.GraphBuilder()
    arrays = [extreme(rng, left, dtypes[0]), extreme(rng, right, dtypes[1], bound)]
    arrays += [x if x is None else extreme(rng, x, y) for x, y in zip(zeros, dtypes, strict=True)]
    inputs = [x if x is None else x.copy() for x in arrays]
    for at in fed:
        shape = (None, *left[1:]) if at == 0 else arrays[at].shape
        inputs[at] = builder.input(f"x{at}", shape, arrays[at].dtype)
    graph = builder.build({"y": builder.op(op, *inputs, **arguments)})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(workload, "WORTH_COMPILING", 0)
        patch.setattr(workload, "WORTH_STARTING", 0)
        profile = graph.profile({f"x{at}": arrays[at] for at in fed})
    assert_all_compiled(profile.records)
    want = REFERENCES[op](*arrays, **arguments)
    np.testing.assert_array_equal(profile.results["y"], want, strict=True)


U_S, U_U, S_S, S_U = (("uint8", "int8"), ("uint8",) * 2, ("int8",) * 2, ("int8", "uint8"))
MAIN = [
    lambda: check("integer_matmul", (13, 131), (131, 71), U_S, ((), None)),
    lambda: check("integer_matmul", (13, 131), (131, 71), U_S, ((), None), bound=64),
    lambda: check("integer_conv", (2, 5, 6, 65), (3, 2, 65, 71), S_U, ((), (71,)), pads=1),
    lambda: check("integer_conv", (2, 5, 6, 37), (3, 3, 1, 37), S_U, ((), (37,)), pads=1),
]
OTHERS = [
    lambda: check("integer_matmul", (13, 131), (131, 71), U_S, ((), None), bound=65),
    lambda: check("integer_matmul", (1, 1028), (1028, 71), U_U, ((), (71,)), fed=(0, 2)),
    lambda: check("integer_matmul", (2, 3, 9), (9, 1), S_S, ((3, 1), ())),
    lambda: check("integer_matmul", (3, 7, 33), (3, 33, 19), S_U, fed=(0, 1, 2, 3)),
    lambda: check("integer_conv", (2, 9, 64), (3, 64, 5), S_S, ((), None), fed=(0, 2), pads=2),
    lambda: check("integer_conv", (2, 9, 10), (3, 5, 6), U_S, ((), None), strides=2, pads=1),
    lambda: check("integer_conv", (2, 9, 10), (3, 5, 6), U_U, dilations=2),
    lambda: check("integer_conv", (2, 3, 9, 8), (3, 3, 3, 9), U_S, channels_first=True, pads=1),
    lambda: check("integer_conv", (2, 4, 9, 5), (7, 6, 1, 5), U_U, fed=(0, 1), pads=4, strides=2),
]


@pytest.mark.parametrize(
    "case", [*MAIN, *(pytest.param(each, marks=pytest.mark.slow) for each in OTHERS)]
)
def test_sums_are_exact(case):
    case()


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 processors")
@pytest.mark.parametrize(("name", "features"), [("haswell", "+avx2,+fma"), ("generic", "")])
def test_other_processors_are_exact_and_stay_in_bounds(name, features):
    script = f"import {__name__} as tests; [each() for each in tests.MAIN]"
    run_python("-c", script, NUMBA_CPU_NAME=name, NUMBA_CPU_FEATURES=features, NUMBA_BOUNDSCHECK=1)


def test_a_sum_that_int32_cannot_hold_wraps():
    a, b = np.full((24, 70_000), 255, np.uint8), np.full((70_000, 48), -128, np.int8)
    for rows, helper in ((1, "_integer_matmul"), (24, "staged")):
        with record_helpers() as used:
            got = sdops.execute("integer_matmul", a[:rows], b)
        assert used[-1][0].function.__name__ == helper
        assert (got == 2**32 - 255 * 128 * 70_000).all()


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_packed_weights_serve_every_plan_and_replace_the_original(dtype, tmp_path):
    rng, builder = np.random.default_rng(0), sdops.GraphBuilder()
    weights, zeros = extreme(rng, (259, 301), dtype), extreme(rng, (259,), dtype)
    x = builder.input("x", (None, 301), "uint8")
    y = builder.op("integer_matmul", x, builder.op("transpose", weights.copy()), 7, zeros)
    for _ in range(4):  # With these, the graph is worth compiling.
        y = builder.op("negative", y)
    graph, feeds = builder.build({"y": y}), {"x": extreme(rng, (3, 301), "uint8")}
    want = integer_matmul(feeds["x"], weights.T, 7, zeros)
    for rows in (3, 1):
        np.testing.assert_array_equal(graph.run({"x": feeds["x"][:rows]})["y"], want[:rows])
    (held,) = [
        x for x in graph._session.snapshot().stored_constants.values() if hasattr(x, "layouts")
    ]
    assert len(plans_of(graph)) == 2
    assert len(held.layouts) == 1
    assert held._held is None
    np.testing.assert_array_equal(held._rebuild(), weights, strict=True)
    graph.save(tmp_path / "saved.sdg")
    np.testing.assert_array_equal(sdops.load(tmp_path / "saved.sdg").run(feeds)["y"], want)


@pytest.mark.parametrize("odd", [np.nan, -np.nan, np.inf, -np.inf, 1e-42, -3e38])
def test_the_range_of_dynamic_quantisation_sees_every_element(odd):
    builder, x = sdops.GraphBuilder(), np.zeros(4133, np.float32)
    x[-1] = odd
    outputs = builder.op("dynamic_quantize", builder.input("x", [None]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(workload, "WORTH_COMPILING", 0)
        profile = builder.build(outputs).profile({"x": x})
    assert_all_compiled(profile.records)
    with np.errstate(all="ignore"):
        for got, want in zip(profile.results.values(), dynamic_quantize(x), strict=True):
            np.testing.assert_array_equal(got, want, strict=True)
