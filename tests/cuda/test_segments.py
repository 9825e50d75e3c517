"""The segment kernels over several levels of chunks, on each of their paths."""

import math

import numpy as np
import pytest

import sdops
from sdops.helpers.common.segment import VARIANTS, op_name
from sdops.helpers.cuda import segment
from tests.cuda.support import assert_same_bits, on_cpu, on_cuda
from tests.ops.case import Maker
from tests.ops.test_cases import assert_same

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("cupy")]
each_variant = pytest.mark.parametrize(("reduction", "ordered"), VARIANTS)
ROWS = 2100
PATTERNS = {
    "short runs": lambda rng: rng.integers(0, 900, ROWS),
    "one segment": lambda rng: np.full(ROWS, 3),
    "skewed": lambda rng: np.where(rng.random(ROWS) < 0.5, 20, rng.integers(0, 60, ROWS)),
    "runs as long as a chunk": lambda rng: np.arange(ROWS) // 16,
    "runs as long as a warp": lambda rng: np.arange(ROWS) // 32 * 2,
}


def problem(pattern, width, ordered, dtype="float32"):
    """Small whole numbers, whose sums are exact in any order and whose extremes often tie."""
    rng = np.random.default_rng(0)
    ids = np.sort(PATTERNS[pattern](rng)).astype(np.int32)
    count = int(ids[-1]) + 1
    if not ordered:
        ids = np.where(rng.random(ROWS) < 0.05, -rng.integers(1, 9, ROWS), rng.permutation(ids))
    data = rng.choice([-1, 1, 2, 0], (ROWS, width), p=[0.48, 0.5, 0.019, 0.001]).astype(dtype)
    return data, ids, count


@each_variant
@pytest.mark.parametrize("width", [1, 3, 9, 12], ids=["scalars", "narrow", "elements", "packs"])
@pytest.mark.parametrize("pattern", PATTERNS)
def test_values_and_gradients_match_the_cpu(reduction, ordered, width, pattern):
    data, ids, count = problem(pattern, width, ordered)
    op, rest = op_name(reduction, ordered), [] if ordered else [count]
    assert_same(on_cuda(op, data, ids, *rest), on_cpu(op, data, ids, *rest), tolerance=1)
    grad = Maker("float32")(count, width)
    assert_same(on_cuda(f"{op}_bp", data, ids, grad), on_cpu(f"{op}_bp", data, ids, grad), 1)


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int64", "bfloat16", "float64"])
@pytest.mark.parametrize("reduction", ["sum", "mean", "prod", "max", "min"])
@pytest.mark.parametrize("width", [1, 32])
def test_other_dtypes_through_the_partial_states(dtype, reduction, width):
    data, ids, _ = problem("skewed", width, True, sdops.Spec((), dtype).dtype)
    op = op_name(reduction, True)
    assert_same(on_cuda(op, data, ids), on_cpu(op, data, ids), tolerance=1)


@pytest.mark.parametrize("width", [1, 8])
def test_the_longest_chunks(width, monkeypatch):
    monkeypatch.setattr(segment, "_WANTED_THREADS", 1)
    data, ids, _ = problem("skewed", 1, True)
    data, ids = np.tile(data, (20, width)), ids.repeat(20)
    assert_same(on_cuda("segment_sum", data, ids), on_cpu("segment_sum", data, ids))


@pytest.mark.parametrize("count", [254, 255, 256, 257, 65_535, 65_536])
def test_dropped_rows_stay_apart_whatever_the_width_of_the_sort_keys(count):
    ids = np.array([count - 1, -1, 0, -1, count - 1, 0, -(2**40)] * 9)
    (sums,) = on_cuda("unsorted_segment_sum", np.ones(len(ids), np.float32), ids, count)
    assert (sums[0], sums[-1], sums.sum()) == (18, 18, 36)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("width", [1, 8])
def test_long_sums_are_accurate_and_repeat(dtype, width):
    rng = np.random.default_rng(0)
    data, ids = rng.random((30_000, width)).astype(dtype), rng.integers(0, 3, 30_000)
    # The emulator takes its threads in another order at each launch.
    first, second = (on_cuda("unsorted_segment_sum", data, ids, 3) for _ in range(2))
    assert_same_bits(first, second)
    exact = [[math.fsum(column) for column in data[ids == k].T] for k in range(3)]
    np.testing.assert_array_max_ulp(first[0], np.array(exact, dtype), 1)


@pytest.mark.parametrize("at", [0, 31, 32, 500, ROWS - 2])
@pytest.mark.parametrize("bad", [-5, 10**6])
@pytest.mark.parametrize("width", [1, 12])
def test_a_bad_id_anywhere_is_the_error_of_the_cpu(at, bad, width):
    data, ids, count = problem("short runs", width, True)
    ids[at], grad = bad, np.ones((count, width), np.float32)
    calls = [("segment_mean", data, ids), ("segment_max_bp", data, ids, grad)]
    if bad > 0:
        calls += [("unsorted_segment_sum", data, ids, count)]
        calls += [("unsorted_segment_prod_bp", data, ids, grad)]
    for call in calls:
        with pytest.raises(sdops.SdopsError) as expected:
            on_cpu(*call)
        with pytest.raises(type(expected.value)) as caught:
            on_cuda(*call)
        assert str(caught.value) == str(expected.value)
