"""`sample_tokens`, `sort` and `argsort` give the CPU's bits on cuda."""

import pytest

from sdops.core import dtypes
from tests.cuda.support import assert_platforms_agree, on_cuda
from tests.kernels.test_sorting import DTYPES, assert_sorts
from tests.ops.test_cases import slow_except
from tests.random.token_calls import mixed_call


@pytest.mark.parametrize("dtype", slow_except("float32", dtypes.FLOATS))
def test_tokens(cupy, dtype):
    # There are more rows than the emulated device has thread blocks.
    assert_platforms_agree("sample_tokens", *mixed_call(700, dtype, 13))


@pytest.mark.slow
@pytest.mark.parametrize(("size", "step"), [(1, 41), (256, 3), (13_100, 17)])
def test_tokens_from_one_tile_and_from_many(cupy, size, step):
    assert_platforms_agree("sample_tokens", *mixed_call(size, "float32", step))


@pytest.mark.parametrize("name", slow_except("bfloat16", DTYPES))
def test_sorting(cupy, name):
    assert_sorts(lambda *call, **options: on_cuda(*call, **options)[0], name, (3, 40, 2), 1)
