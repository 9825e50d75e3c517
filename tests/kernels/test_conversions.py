"""Vectors convert between floats and 64-bit integers as NumPy does. AVX2 has no instruction."""

import numpy as np
import pytest

from sdops.helpers.cpu.simd.kernel import Kernel
from sdops.helpers.cpu.simd.processor import target_processor
from sdops.helpers.cpu.simd.vector import LANES
from tests.kernels.support import run_python

SIZE = 2**14


@Kernel
def _convert(work, outputs, inputs):
    for unit in work:
        for out, values in zip(outputs, inputs, strict=True):
            out[unit * LANES] = values.load(unit * LANES)


def check_conversions():
    rng = np.random.default_rng(0)
    signs = rng.choice([-1, 1], SIZE)
    integers = signs * (rng.integers(2**63, size=SIZE) >> rng.integers(64, size=SIZE))
    integers[:7] = -(2**63), 2**63 - 1, 2**53 + 1, 2**53 + 3, -(2**53) - 1, 2**31, -(2**32)
    floats = 2 ** rng.uniform(-3, 62.99, SIZE)
    floats[:7] = 0, 1e-40, 0.99999, 2**31, 2**32 - 0.5, 3 * 2**31, 2**52 - 0.5
    signed = np.append(-(2.0**63), (signs * floats)[1:])
    cases = [(integers, np.float64)]
    for dtype in (np.float32, np.float64):
        cases += [(signed.astype(dtype), np.int64), (2 * floats.astype(dtype), np.uint64)]
    outputs = tuple(np.empty(SIZE, dtype) for _, dtype in cases)
    _convert(SIZE // LANES, SIZE, outputs, tuple(values for values, _ in cases))
    for out, (values, dtype) in zip(outputs, cases, strict=True):
        assert out.tobytes() == values.astype(dtype).tobytes(), (values.dtype, dtype)
    return len(cases)


@pytest.mark.slow
@pytest.mark.skipif("+avx2" not in target_processor().features, reason="needs AVX2")
def test_with_avx2():
    script = f"import {__name__} as tests; print(tests.check_conversions())"
    processor = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma"}
    assert run_python("-c", script, **processor).split() == ["5"]
