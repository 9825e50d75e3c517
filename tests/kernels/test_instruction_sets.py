"""The segment and matrix kernels need no particular processor, and give the same bits on any."""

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
    return list(map(digest, results))


@pytest.mark.slow
def test_a_generic_processor_gives_the_same_bits():
    script = f"import {__name__} as tests; print(*tests.digests())"
    assert run_python("-c", script, NUMBA_CPU_NAME="generic").split() == digests()
