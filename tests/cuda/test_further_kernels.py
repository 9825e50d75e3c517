"""Kernels beyond the headline ones, on calls that take several blocks, chunks or batches."""

import numpy as np
import pytest

from sdops.helpers.common.segment import op_name
from tests.cuda.support import assert_platforms_agree, on_cpu, on_cuda
from tests.cuda.test_segments import problem
from tests.kernels.test_large_inputs import crowded_boxes
from tests.ops.case import Maker
from tests.ops.cases.text import word2vec
from tests.ops.test_cases import assert_same

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("cupy")]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("width", [1, 9, 12], ids=["narrow", "elements", "packs"])
@pytest.mark.parametrize("ordered", [True, False])
def test_segment_peaks_through_the_partial_states(dtype, width, ordered):
    data, ids, count = problem("skewed", width, ordered, dtype)
    data, grad = data * 63 + Maker(dtype)(*data.shape).round(), Maker(dtype)(*data.shape)
    rest = {"softmax_bp": [grad], "logsumexp_bp": [grad[:count]]}
    for name in ("softmax", "logsumexp", "argmax", "argmin", *rest):
        call = op_name(name, ordered), data, ids, *rest.get(name, []), *[count] * (not ordered)
        assert_same(on_cuda(*call), on_cpu(*call), tolerance=1)


@pytest.mark.parametrize("how", ["add", "mul", "max", "upd"])
@pytest.mark.parametrize("rows", [3, 100], ids=["long runs", "short runs"])
def test_scatter(how, rows):
    make = Maker("float32")
    call = f"scatter_{how}", make(rows, 3), make.rng.integers(rows, size=1500)
    updates = make(1500, 3, low=0.9, high=1.1)
    assert_same(on_cuda(*call, updates), on_cpu(*call, updates), tolerance=2 if rows == 3 else 0)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_long_product_may_overflow_on_the_way(dtype):
    factors = np.repeat([2.0**100, 2.0**-100], 300).astype(dtype)
    indices, updates = np.arange(2).repeat(600), np.tile(factors, 2)
    (got,) = on_cuda("scatter_mul", np.array([0, 3], dtype), indices, updates)
    assert got.tolist() == [0, 3]


@pytest.mark.parametrize("bins", [7, 5000], ids=["shared memory", "global memory"])
def test_histogram(bins):
    assert_platforms_agree("histogram", Maker("float32")(20_001), bins=bins)


@pytest.mark.parametrize("most", [30, 2100])
def test_suppression(most):
    assert_platforms_agree("non_max_suppression", *crowded_boxes(2100, 30), most)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_word2vec_gives_the_bits_of_the_cpu(dtype):
    for name, make_call in (("skipgram", word2vec.call), ("cbow", word2vec.bag_call)):
        call = make_call(Maker(dtype), (40,), width=100)
        assert_platforms_agree(name, *call.inputs, **call.arguments)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_samplers_give_the_bits_of_the_cpu(dtype):
    alpha, place = np.geomspace(0.001, 50, 301).astype(dtype), {"seed": 3, "offset": 5}
    assert_platforms_agree("random_log_gamma", [9], alpha, alpha[::-1], **place)
    assert_platforms_agree("random_beta", [9], alpha, alpha[::-1], **place)
    assert_platforms_agree("random_dirichlet", [9], alpha, **place)
    assert_platforms_agree("random_gamma_grad", alpha[:, None], alpha[::9])
    assert_platforms_agree("random_multinomial", alpha[None], 200, replacement=False, **place)
