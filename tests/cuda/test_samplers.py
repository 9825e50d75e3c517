"""Samplers and masks give the cpu's bits, on every path of their kernels."""

import itertools

import numpy as np
import pytest

import sdops
from sdops.core import dtypes
from tests.cuda.support import assert_platforms_agree, on_cuda
from tests.kernels.support import digest
from tests.random import pinned, specification

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("cupy")]
each_working_dtype = pytest.mark.parametrize("dtype", ["float32", "float64"])


@pytest.mark.parametrize("dtype", pinned.DTYPES)
def test_the_pinned_digests(dtype):
    """A million draws each, which is enough to meet refined uniforms, ties and many retries."""
    for label, op, inputs, arguments in pinned.calls(dtypes.as_dtype(dtype)):
        (result,) = on_cuda(op, *inputs, **arguments, **pinned.PLACE)
        assert digest(result)[:16] == pinned.pinned()[f"{label} {dtype}"], label


@pytest.mark.parametrize("offset", [0, 1, 2, 3, 7, 2**63 - 20])
@pytest.mark.parametrize("size", [1, 2, 5, 8, 37])
def test_any_offset_and_size(offset, size):
    place = {"seed": -3, "offset": offset}
    for op in ("randomuniform", "random_normal", "random_exponential", "random_bernoulli"):
        assert_platforms_agree(op, [size], **place)
    for op in ("random_gamma", "random_poisson"):
        assert_platforms_agree(op, [size], 2.5, **place)
        assert_platforms_agree(op, [], np.linspace(0.5, 50, size, dtype=np.float32), **place)
    assert_platforms_agree("dropout", np.ones(size, np.float32), keep_prob=0.5, **place)


@each_working_dtype
def test_gamma_at_the_ends_of_its_parameters(dtype):
    limits = np.finfo(dtype)
    ends = np.array([limits.smallest_subnormal, limits.tiny, 1e-3, 0.5, 1, 1e9, limits.max], dtype)
    assert_platforms_agree("random_gamma", [300], ends[:, None], ends, seed=1)


@each_working_dtype
def test_poisson_at_every_rate(dtype):
    rates = [0, 1e-30, 0.5, 31.999, 32, 1e3, 2.0**20, 2.0**20 + 1, 2e10, 1e30]
    assert_platforms_agree("random_poisson", [2000], np.array(rates, dtype), seed=2)
    for rate in rates:
        assert_platforms_agree("random_poisson", [2000], np.array(rate, dtype), seed=2)


@pytest.mark.parametrize("index", [4_229_948, 31_285_034, 126_647_052])
def test_poisson_rejects_a_candidate_in_the_millions(index):
    assert_platforms_agree("random_poisson", [1], np.array([32.0]), seed=1, offset=index)


def test_ties_with_the_poisson_table():
    assert_platforms_agree("random_poisson", [2**22], 2.0**20, dtype="int64", seed=4)


@pytest.mark.parametrize("at", [0, 3, 7, 8])
def test_a_mask_tie_is_settled_by_more_bits(at):
    nearest = specification.mask_bits(specification.Stream("random_bernoulli", 6), 5 + at) / 2**80
    for p, kept in [(np.nextafter(nearest, 0), 0), (np.nextafter(nearest, 1), 1)]:
        assert on_cuda("random_bernoulli", [9], p=p, seed=6, offset=5)[0][at] == kept


@pytest.mark.parametrize("shape", [(3, 2, 5, 7, 11), (2, 16), (100, 2)])
def test_every_noise_shape(shape):
    x = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    for noise in itertools.product(*[(1, size) for size in shape]):
        assert_platforms_agree("dropout", x, noise, keep_prob=0.6, seed=7, offset=3)


@pytest.mark.parametrize("dtype", dtypes.FLOATS)
def test_dropout_keeps_subnormal_numbers(dtype):
    dtype = dtypes.as_dtype(dtype)
    x = np.full(50, dtypes.finfo(dtype).smallest_subnormal, dtype)
    assert_platforms_agree("dropout", x, keep_prob=0.5, seed=8)


@each_working_dtype
@pytest.mark.parametrize("classes", [1, 8, 9, 255, 256, 257, 8500])
@pytest.mark.parametrize("draws", [1, 3, 200])
def test_each_multinomial_search(dtype, classes, draws):
    logits = np.random.default_rng(0).normal(0, 3, (5, classes)).astype(dtype)
    logits[0, 2:-1] = logits[1, 1:] = logits[2, :-1] = -np.inf
    assert_platforms_agree("random_multinomial", logits, draws, seed=9, offset=2**32 - 3)
    assert_platforms_agree("random_multinomial", logits.T, draws, batch_axis=1, seed=9)


@pytest.mark.parametrize("classes", [4, 700])
@pytest.mark.parametrize("draws", [1, 50])
@pytest.mark.parametrize(
    ("fault", "words"), [(np.nan, "NaN"), (np.inf, r"\+inf"), (-np.inf, "nothing but -inf")]
)
def test_a_bad_row_of_logits(classes, draws, fault, words):
    logits = np.zeros((3, classes), np.float32)
    logits[1, -1 if fault != -np.inf else slice(None)] = fault
    with pytest.raises(sdops.SdopsError, match=f"row 1 of logits has {words}"):
        on_cuda("random_multinomial", logits, draws)


@pytest.mark.parametrize("bad", [0, -1, np.nan, np.inf])
@pytest.mark.parametrize("at", [0, 20_000])
def test_a_bad_gamma_parameter_anywhere(bad, at):
    alpha = np.ones(20_001, np.float32)
    alpha[at] = bad
    with pytest.raises(sdops.SdopsError, match=rf"at alpha\[{at}\]"):
        on_cuda("random_gamma", [], alpha)


@pytest.mark.parametrize("shape", [(20_001,), (300, 7)])
def test_shuffle(shape):
    x = np.arange(np.prod(shape)).reshape(shape)
    assert_platforms_agree("random_shuffle", x, seed=11, offset=2**32 - 99)
