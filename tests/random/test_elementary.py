"""The accuracy of the functions that samplers are built from, and of the 16-bit conversions."""

import mpmath
import numpy as np
import pytest

from sdops.helpers.cpu.simd import elementary
from sdops.helpers.cpu.simd.kernel import Kernel, source, target
from sdops.helpers.cpu.simd.vector import LANES
from tests.random.support import FLOATS, WORKING, assert_same_bits

FUNCTIONS = {
    "copy": lambda x: x,
    "log": elementary.log,
    "remainder": elementary.log1p_remainder,
    "exp": lambda x: elementary.ldexp(*elementary.exp_parts(x)),
    "cos": lambda x: elementary.cos_sin(x)[0],
    "sin": lambda x: elementary.cos_sin(x)[1],
    "mantissa": lambda x: elementary.frexp(x)[0],
    "rebuilt": lambda x: elementary.ldexp(*elementary.frexp(x)),
}
each_working_dtype = pytest.mark.parametrize("dtype", WORKING, ids=str)
each_half = pytest.mark.parametrize(
    "half", [each for each in FLOATS if each not in WORKING], ids=str
)


@Kernel
def _map(work, out, x, *, name):
    for unit in work:
        out.store_clipped(unit * LANES, FUNCTIONS[name](x.load_clipped(unit * LANES)))


def apply(name, x, dtype=None):
    out = np.empty(x.shape, dtype or x.dtype)
    _map(-(-x.size // LANES), x.size, target(out), source(x), name=name)
    return out


def ulps(name, exact, x, dtype):
    """The worst error, in units of the last place."""
    x = np.asarray(x).astype(dtype)
    with mpmath.workprec(400):
        wanted = [exact(mpmath.mpf(each)) for each in x.tolist()]
        errors = [
            abs(got - want) for got, want in zip(apply(name, x).tolist(), wanted, strict=True)
        ]
        places = np.spacing(np.abs(np.array(wanted, dtype))).tolist()
        return float(max(error / place for error, place in zip(errors, places, strict=True)))


def uniform(low, high):
    return np.random.default_rng(0).uniform(low, high, 1500)


def small(highest):
    return highest * np.outer([-1, 1], np.geomspace(1e-8, 1, 300)).ravel()


def remainder(t):
    return mpmath.log1p(t) - t + t**2 / 2 - t**3 / 3


@each_working_dtype
def test_log(dtype):
    info = np.finfo(dtype)
    x = [*2 ** uniform(info.minexp, info.maxexp - 1), *uniform(0.5, 2), *1 + small(0.3)]
    assert ulps("log", mpmath.log, [*x, info.smallest_normal, info.max, 0.5**0.5], dtype) < 1.5


@each_working_dtype
def test_exp(dtype):
    reach = -np.log(float(np.finfo(dtype).smallest_normal))
    assert ulps("exp", mpmath.exp, [*uniform(-reach, reach), *uniform(-1, 1), 0], dtype) < 1.5


@each_working_dtype
def test_cos_and_sin(dtype):
    turns = [*uniform(-1 / 8, 1 / 8), *small(1 / 8), 0]
    assert ulps("cos", lambda x: mpmath.cospi(2 * x), turns, dtype) < 1.5
    assert ulps("sin", lambda x: mpmath.sinpi(2 * x), turns, dtype) < 2.5


@each_working_dtype
def test_the_remainder_of_log1p_does_not_cancel_near_zero(dtype):
    # The polynomial is fitted for the whole logarithm, of which this is a small part.
    assert ulps("remainder", remainder, [*uniform(-0.29, 0.41), *small(0.29)], dtype) < 12


@each_working_dtype
def test_the_remainder_of_log1p_is_as_accurate_as_its_terms_elsewhere(dtype):
    t = np.array([*uniform(-1, 1), *uniform(1, 5), np.finfo(dtype).epsneg - 1], dtype)
    with mpmath.workprec(200):
        exact = np.array([remainder(mpmath.mpf(each)) for each in t.tolist()], float)
    terms = np.abs(np.log1p(t)) + np.abs(t) + np.abs(t) ** 3 / 3
    assert (np.abs(apply("remainder", t) - exact) < 2 * np.finfo(dtype).eps * terms).all()


@each_working_dtype
def test_frexp_and_ldexp_are_exact(dtype):
    info = np.finfo(dtype)
    x = 2 ** uniform(info.minexp - info.nmant, info.maxexp - 1)
    x = np.array(
        [*x, *-x, info.smallest_subnormal, info.smallest_normal, info.max, 0, np.inf], dtype
    )
    assert_same_bits(apply("mantissa", x), 2 * np.frexp(x)[0])
    assert_same_bits(apply("rebuilt", x), x)


def assert_converts(x, dtype):
    with np.errstate(all="ignore"):
        got, want, nan = apply("copy", x, dtype), x.astype(dtype), np.isnan(x)
        assert np.isnan(got[nan]).all()
    assert_same_bits(got[~nan], want[~nan])


@each_half
def test_every_half_widens_exactly(half):
    assert_converts(np.arange(2**16, dtype=np.uint16).view(half), np.dtype(np.float32))


@each_half
def test_narrowing_rounds_to_nearest_even(half):
    """A tie of either dtype has 12 low bits of 0, so these hold all ties and their neighbours."""
    bits = (np.arange(2**20, dtype=np.uint32) << 12)[:, None] + np.array([0, 1, 0xFFF], np.uint32)
    assert_converts(bits.ravel().view(np.float32), half)
