"""The section "Transforms" of docs/randomness.md in scalar Python, sharing no code with sdops."""

import math

import numpy as np

from tests.random import specification as base
from tests.random.specification import WORD, exponential, fma, log, logparts, split, value


def log1p(t):
    m, e = split(1 + t)
    return logparts(t if e == 0 else m - 1, e)


def _clamped_exp(x):
    bound = type(x)(200 if type(x) is np.float32 else 1500)
    return base.exp(min(max(x, -bound), bound))


def exponent(x):
    return x if np.isnan(x) else np.ldexp(*_clamped_exp(x))


def expm1(x):
    if not np.isnan(x) and _clamped_exp(x)[1] == 0:
        return base.poly(x, 1, *base.table("EXP", x)) * x
    return exponent(x) - 1


class Element:
    """The random inputs of element i."""

    def __init__(self, stream, i, real):
        self.stream, self.j, self.k, self.real = stream, i // 4, i % 4, real

    def uniform(self, d=0, k=None):
        return self.stream.uniform(self.j, d, self.k if k is None else k, self.real)

    def word(self, d):
        return self.stream.block(self.j, d)[self.k]

    def normal(self):
        return base.normals(*(self.uniform(0, self.k // 2 * 2 + k) for k in (0, 1)))[self.k % 2]

    def exponential(self):
        return exponential(*self.uniform())

    def signed(self, magnitude):
        return -magnitude if self.word(1) >> 31 else magnitude


def _draws(op, draw, shape, given, dtype, seed, offset):
    """`given` holds the parameters, with the tuple (default,) in place of one that is absent."""
    present = [each for each in given if not isinstance(each, tuple)]
    typed = [each.dtype for each in present if hasattr(each, "dtype")]
    dtype = np.dtype(dtype or (typed[0] if typed else np.float32))
    real = base.working(dtype) if dtype.kind not in "iu" else np.float64

    def as_array(each):
        if isinstance(each, tuple):
            return np.asarray(each[0])
        return np.asarray(each, typed[0]) if typed else base.parameter(each, dtype)

    arrays = np.broadcast_arrays(*map(as_array, given))
    shape, stream = base.as_shape(shape) + arrays[0].shape, base.Stream(op, seed)
    columns = (np.broadcast_to(each, shape).flat for each in arrays)
    rows = zip(base.indices(shape, offset), *columns, strict=True)
    draws = [draw(Element(stream, i, real), *map(real, row)) for i, *row in rows]
    return base.output(draws, shape, dtype)


def _or(parameter, default):
    return (default,) if parameter is None else parameter


def _uniform(element, low, high):
    if low == high:
        return low
    return base._uniform_float(element.stream, 4 * element.j + element.k, low, high)


def randomuniform(shape, *bounds, low=None, high=None, seed, offset=0, **named):
    if low is None and high is None:
        return base.randomuniform(shape, *bounds, seed=seed, offset=offset, **named)
    given = _or(low, 0), _or(high, 1)
    return _draws("randomuniform", _uniform, shape, given, named.get("dtype"), seed, offset)


def random_normal(
    shape, *, loc=None, scale=None, mean=0.0, stddev=1.0, dtype="float32", seed, offset=0
):
    def draw(element, loc, scale):
        return fma(element.normal(), scale, loc)

    given = _or(loc, mean), _or(scale, stddev)
    return _draws("random_normal", draw, shape, given, dtype, seed, offset)


def random_exponential(shape, *, scale=None, dtype="float32", seed, offset=0, **named):
    if scale is None:
        return base.random_exponential(shape, dtype=dtype, seed=seed, offset=offset, **named)

    def draw(element, scale):
        return element.exponential() * scale

    return _draws("random_exponential", draw, shape, [scale], dtype, seed, offset)


def random_lognormal(shape, mean=None, sigma=None, *, dtype=None, seed, offset=0):
    def draw(element, mean, sigma):
        return exponent(fma(element.normal(), sigma, mean))

    given = _or(mean, 0), _or(sigma, 1)
    return _draws("random_lognormal", draw, shape, given, dtype, seed, offset)


def _location_and_scale(op, standard):
    def draw(element, loc, scale):
        return fma(standard(element), scale, loc)

    def sampler(shape, loc=None, scale=None, *, dtype=None, seed, offset=0):
        return _draws(op, draw, shape, (_or(loc, 0), _or(scale, 1)), dtype, seed, offset)

    return sampler


def _gumbel(element):
    w, f = element.uniform()
    m, e = split(value(WORD - 1 - w, 1 - f))
    return -log(-logparts(-value(w, f) if e == 0 else m - 1, e))


def _logistic(element):
    w, f = element.uniform()
    return element.signed(log1p(2 * (value(WORD - 1 - w, 1 - f) / value(w, f))))


random_laplace = _location_and_scale("random_laplace", lambda x: x.signed(x.exponential()))
random_gumbel = _location_and_scale("random_gumbel", _gumbel)
random_logistic = _location_and_scale("random_logistic", _logistic)


def random_weibull(shape, a, *, dtype=None, seed, offset=0):
    def draw(element, a):
        return 0 if a == 0 else exponent(log(element.exponential()) / a)

    return _draws("random_weibull", draw, shape, [a], dtype, seed, offset)


def _student_t(element, df):
    h = expm1(element.exponential() / df)
    radius = np.sqrt(df) * h if h > 2.0**60 else np.sqrt(df * h * (h + 2))
    w, f = element.uniform(1)
    x = value((w + 2**29) % 2**30 - 2**29, f)
    cosine = base.poly(x * x, 1, *base.table("COS", x))
    sine = x * base.poly(x * x, *base.table("SIN", x))
    return radius * ((-1 if w >> 31 else 1) * (sine if w >> 30 & 1 else cosine))


def random_student_t(shape, df, *, dtype=None, seed, offset=0):
    return _draws("random_student_t", _student_t, shape, [df], dtype, seed, offset)


def random_geometric(shape, p, *, dtype="int64", seed, offset=0):
    def draw(element, p):
        failures = 0 if p == 1 else element.exponential() / -log1p(-p)
        return min(math.floor(min(failures, 2.0**63)) + 1, np.iinfo(dtype).max)

    return _draws("random_geometric", draw, shape, [p], dtype, seed, offset)


def random_integers(shape, low, high, *, dtype="int64", seed, offset=0):
    lows, highs = np.broadcast_arrays(np.asarray(low, dtype), np.asarray(high, dtype))
    shape, stream = base.as_shape(shape) + lows.shape, base.Stream("random_integers", seed)

    def draw(i, low, high):
        bits = sum(Element(stream, i, None).word(d) << 96 - 32 * d for d in range(4))
        return int(low) + (bits * (int(high) - int(low) + 1) >> 128)

    columns = (np.broadcast_to(each, shape).flat for each in (lows, highs))
    return base.output(list(map(draw, base.indices(shape, offset), *columns)), shape, dtype)
