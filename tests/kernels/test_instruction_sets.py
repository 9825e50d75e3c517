"""The segment and matrix kernels need no particular processor, and give the same bits on any."""

import platform

import numpy as np
import pytest

import sdops
from tests.kernels.segments import FEW_ROWS, FEW_SCALARS, MANY_ROWS, make_ids, reduce
from tests.kernels.support import digest, run_python


def digests():
    rng, results = np.random.default_rng(0), []
    for shape, ordered in ((FEW_SCALARS, True), (FEW_ROWS, False), (MANY_ROWS, False)):
        data, ids = rng.random((shape.rows, shape.width), np.float32), make_ids(rng, shape, ordered)
        results.append(reduce("sum", ordered, data, ids, shape.segments))
    results.append(sdops.execute("unsorted_segment_prod_bp", data + 0.5, ids, results[-1]))
    for n in (5, 29):
        results.append(sdops.execute("matrix_inverse", rng.random((19, n, n), np.float32) - 0.5))
    a, b = rng.random((2, 19, 17, 17), np.float32)
    results += [sdops.execute("solve", a, b), sdops.execute("matmul", a, b, transpose_b=True)]
    results.append(sdops.execute("cholesky", a + 17 * np.eye(17, dtype=np.float32)))
    return list(map(digest, results))


@pytest.mark.slow
def test_a_generic_processor_gives_the_same_bits():
    script = f"import {__name__} as tests; print(*tests.digests())"
    assert run_python("-c", script, NUMBA_CPU_NAME="generic").split() == digests()


def digests_of_large_calls():
    rng = np.random.default_rng(0)
    data, ids = rng.random((2**18, 72), np.float32), np.sort(rng.integers(9999, size=2**18))
    sums = sdops.execute("segment_sum", data, ids)
    return [digest(sums), digest(sdops.execute("segment_sum_bp", data, ids, sums))]


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 processors")
@pytest.mark.parametrize("processor", ["znver1", "x86-64"])
def test_bypassing_the_caches_changes_no_bit(processor):
    script = f"import {__name__} as tests; print(*tests.digests_of_large_calls())"
    assert run_python("-c", script, NUMBA_CPU_NAME=processor).split() == digests_of_large_calls()
