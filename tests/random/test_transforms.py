"""The samplers that transform uniforms, at ordinary and extreme parameters."""

import numpy as np
import pytest
from scipy import stats

import sdops
from sdops.registry.catalog import find_op
from tests.random import specification_of_transforms
from tests.random.support import (
    assert_fits,
    assert_follows,
    assert_same_bits,
    assert_uniform,
)

N = 2**20
each_working_dtype = pytest.mark.parametrize("dtype", ["float32", "float64"])
FITS = [
    *(
        ("random_lognormal", (m, s), stats.lognorm(s, scale=np.exp(m)))
        for m, s in [(1, 0.5), (0, 12), (-60, 0.1)]
    ),
    *(
        (op, pair, distribution(*pair))
        for op, distribution in [
            ("random_laplace", stats.laplace),
            ("random_gumbel", stats.gumbel_r),
            ("random_logistic", stats.logistic),
        ]
        for pair in [(0, 1), (-3, 2.0**100), (0, 2.0**-100)]
    ),
    *(("random_weibull", (a,), stats.weibull_min(a)) for a in (0.25, 1, 3.5, 500)),
    *(("random_student_t", (df,), stats.t(df)) for df in (0.25, 1, 2.5, 30, 1e6)),
    ("random_student_t", (1e30,), stats.norm()),
]


@pytest.mark.slow
@each_working_dtype
@pytest.mark.parametrize(("op", "parameters", "distribution"), FITS, ids=[str(x[:2]) for x in FITS])
def test_draws_fit(op, parameters, distribution, dtype):
    assert_fits(sdops.execute(op, [N], *parameters, dtype=dtype, seed=1), distribution)


@pytest.mark.slow
def test_tiny_shapes_fit_over_the_whole_range_of_floats():
    edges = 10.0 ** np.arange(-300, 301, 20)
    draws = sdops.execute("random_weibull", [N], 0.002, dtype="float64", seed=1)
    assert_follows(draws, edges, stats.weibull_min.cdf(edges, 0.002))
    # So far out, the tails of Student's t follow a power law, which SciPy fixes at 10^20.
    draws, edges = sdops.execute("random_student_t", [N], 0.01, dtype="f8", seed=1), edges[16:]
    assert_follows(abs(draws), edges, 1 - 2 * stats.t.sf(1e20, 0.01) * (edges / 1e20) ** -0.01)


@pytest.mark.slow
@pytest.mark.parametrize("p", [0.999, 0.5, 0.29, 0.01, 1e-9, 1e-17])
def test_geometric_draws_fit(p):
    edges = np.unique(np.ceil(-np.log(np.geomspace(0.99, 1e-4, 60)) / -np.log1p(-p)))
    draws = sdops.execute("random_geometric", [N], np.float64(p), seed=1)
    assert draws.min() >= 1
    assert_follows(draws, edges, stats.geom.cdf(edges, p))


@pytest.mark.slow
@pytest.mark.parametrize("p", [1, 0.9, 0.1, 0.003])
def test_the_geometric_estimate_changes_no_draw(p):
    """A tiny p among every 16 makes the kernel work all of them out in full."""
    chances = np.array([p] * 15 + [1e-18])
    in_full = sdops.execute("random_geometric", [N // 4], chances, seed=1)
    estimated = sdops.execute("random_geometric", [N // 4, 16], chances[0], seed=1)
    np.testing.assert_array_equal(estimated[:, :-1], in_full[:, :-1])


@pytest.mark.slow
@pytest.mark.parametrize("count", [3, 3 * 2**20, 3 * 2**30, 3 * 2**62])
def test_integers_are_uniform_in_their_high_and_low_digits(count):
    draws = sdops.execute("random_integers", [N], 0, count - 1, dtype="uint64", seed=1)
    assert_uniform((draws // (count // 3)).astype(int), 3)
    assert_uniform((draws % min(count, 48)).astype(int), min(count, 48))


@pytest.mark.slow
def test_the_lower_words_carry_into_a_draw_from_a_narrow_range():
    """About one draw in 16 is this close to the next integer."""
    call = [3000], 0, 2**28 + 12345
    expected = specification_of_transforms.random_integers(*call, seed=1)
    assert_same_bits(sdops.execute("random_integers", *call, seed=1), expected)


@pytest.mark.parametrize("dtype", ["float32", pytest.param("float64", marks=pytest.mark.slow)])
def test_array_parameters_draw_from_the_released_streams(dtype):
    a, b = np.full(3000, 0.3, dtype), np.full(3000, 4, dtype)
    for op, released, arrays in [
        ("randomuniform", {"min": 0.3, "max": 4}, {"low": a, "high": b}),
        ("random_normal", {"mean": 0.3, "stddev": 4}, {"loc": a, "scale": b}),
        ("random_exponential", {"rate": 0.25}, {"scale": b}),
    ]:
        place = {"dtype": dtype, "seed": 1, "offset": 3}
        expected = sdops.execute(op, [3000], **released, **place)
        assert_same_bits(sdops.execute(op, [], **arrays, **place), expected)


def test_a_helper_for_the_released_signature_is_spared_the_added_inputs(monkeypatch):
    op = find_op("random_normal")
    expected = sdops.execute("random_normal", [2], loc=3.0, seed=1)
    monkeypatch.setattr(op, "helpers", op.helpers)

    @sdops.helper("random_normal")
    def only_the_mean(shape, *, mean, stddev, dtype, seed, offset, out):
        out[...] = mean

    assert sdops.execute("random_normal", [2], mean=3).tolist() == [3, 3]
    assert_same_bits(sdops.execute("random_normal", [2], loc=3.0, seed=1), expected)
