"""The samplers of counts in docs/randomness.md, in scalar Python, as in specification.py."""

import itertools
import math
import re
import sys

import numpy as np

from tests.random.specification import (
    PAGE,
    Stream,
    as_shape,
    exp,
    first_accepted,
    fma,
    gamma_attempt,
    indices,
    log,
    logparts,
    output,
    parameter,
    poisson_attempt,
    poly,
    remainder,
    split,
    value,
)

Real = np.float64


def elements(shape, first, second, offset):
    """Each element's i and its two parameters; then the result's shape."""
    pairs = np.broadcast(first, second)
    shape = as_shape(shape) + pairs.shape
    numbered = zip(indices(shape, offset), itertools.cycle(pairs))
    return [(i, *pair) for i, pair in numbered], shape


def uniforms(stream, i, d):
    w0, w1, w2, w3 = stream.block(i, d)
    return [value(w, (Real(low) + 0.5) * 2**-32) for w, low in ((w0, w1), (w2, w3))]


# Binomial


def inverted(u, n, p):
    m, e = split(1 - p)
    power, odds = np.ldexp(*exp(n * logparts(-p if e == 0 else m - 1, e))), p / (1 - p)
    for k in range(128):
        u = fma(-power, 1 / math.factorial(k), u)
        if u <= 0:
            return k
        power, n = power * (n * odds), n - 1
    return None


def stirling(k):
    z = 1 / k
    return z * poly(z * z, 1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188)


def surprise(k, rate, t):
    if k == 0:
        return rate
    bend = fma(t * t, fma(t, 1 / 3, -1 / 2), remainder(t))
    return fma(rate, fma(1 + t, bend, t * t), stirling(k))


def btrs_hat(n, p):
    """`deviation`, `a`, `b` and `height`."""
    deviation = np.sqrt(n * p * (1 - p))
    b = fma(deviation, 2.53, 1.15)
    return deviation, fma(b, 0.0248, fma(p, 0.01, -0.0873)), b, fma(b, 1.125, 1.55)


def btrs_squeeze(c, v, b):
    return (abs(c) <= 0.43) & ((0.92 - v) * b >= 3.9)


def btrs(u, v, count, p):
    n = Real(count)
    mean, (deviation, a, b, height) = n * p, btrs_hat(n, p)
    whole = np.floor(mean)
    part = (mean - whole) + fma(Real(count - int(n)), p, fma(n, p, -mean))
    c = u - 0.5
    q = 1 / (0.5 - abs(c))
    step = np.floor(fma(fma(2 * a, q, b), c, part + 0.5))
    if btrs_squeeze(c, v, b):
        return int(whole) + int(step)
    x, wins, losses = step - part, whole + step, (n - whole) - step
    if not (wins >= 0 and losses >= 0 and abs(x) < 16 * deviation):
        return None
    total = surprise(wins, mean, x / mean) + surprise(losses, n - mean, -x / (n - mean))
    scale = 1 if wins * losses == 0 else np.sqrt(wins * losses * (2 * math.pi) / n)
    level = v * height * scale / (b * fma(a, q * q, b))
    return int(whole) + int(step) if log(level) <= -(total - stirling(n)) else None


def binomial_attempt(stream, i, d, count, p):
    u, v = uniforms(stream, i, d)
    return inverted(u, Real(count), p) if Real(count) * p < 32 else btrs(u, v, count, p)


def random_binomial(shape, count, probability, *, dtype="int64", seed, offset=0):
    stream = Stream("random_binomial", seed)
    members, shape = elements(shape, count, parameter(probability, dtype), offset)

    def draw(i, count, probability):
        count, p = int(count), Real(probability)
        rarer = first_accepted(binomial_attempt, stream, i, count, min(p, 1 - p))
        return count - rarer if p > 0.5 else rarer

    return output(list(itertools.starmap(draw, members)), shape, dtype)


# Negative binomial


def inverted_failures(u, n, p):
    term, rise = np.ldexp(*exp(n * log(p))), n * (1 - p)
    for k in range(1024):
        u = u - term
        if u <= 0:
            return k
        term = term * (fma(Real(k), 1 - p, rise) * (1 / (k + 1)))
    return None


def failures_attempt(stream, i, d, n, p):
    return inverted_failures(uniforms(stream, i, d)[0], n, p)


def random_negative_binomial(shape, successes, probability, *, dtype="int64", seed, offset=0):
    counts, rates = (Stream("random_negative_binomial", seed) for _ in range(2))
    rates.number = int(re.search(r"(\d+) for its rate", PAGE)[1])
    given = (parameter(each, dtype) for each in (successes, probability))
    members, shape = elements(shape, *given, offset)
    limit = (np.sqrt(Real(np.iinfo(dtype).max + 5)) - 5) ** 2

    def draw(i, n, p):
        n, p = Real(n), Real(p)
        if n * (1 - p) < 32 * p and p >= 1 / 16:
            return first_accepted(failures_attempt, counts, i, n, p)
        g = max(first_accepted(gamma_attempt, rates, i, n, Real(1)), sys.float_info.min)
        rate = min(g * ((1 - p) / p), limit)
        return first_accepted(poisson_attempt, counts, i, rate)

    return output(list(itertools.starmap(draw, members)), shape, dtype)


# Multinomial counts


def middle(run):
    return 1 << (len(run) - 1).bit_length() - 1


def weight(run):
    return run[0] if len(run) == 1 else weight(run[: middle(run)]) + weight(run[middle(run) :])


def divide(stream, i, count, run):
    """The counts of a run of categories, the first of which is element i."""
    if len(run) == 1 or count == 0:
        return [count] * len(run)
    h = middle(run)
    before, after = weight(run[:h]), weight(run[h:])
    share = min(before, after) / (before + after)
    lighter = first_accepted(binomial_attempt, stream, i + h, count, share)
    later = lighter if after < before else count - lighter
    return divide(stream, i, count - later, run[:h]) + divide(stream, i + h, later, run[h:])


def random_multinomial_counts(shape, count, probabilities, *, dtype="int64", seed, offset=0):
    stream, draws = Stream("random_multinomial_counts", seed), []
    rows = parameter(probabilities, dtype).astype(Real)
    *batch, width = rows.shape
    members, shape = elements(shape, count, np.arange(math.prod(batch)).reshape(batch), 0)
    for number, trials, row in members:
        given = list(rows.reshape(-1, width)[row, :-1])
        weights = [*given, max(1 - weight([*given, Real(0)]), Real(0))]
        draws += divide(stream, offset + number * width, int(trials), weights)
    return output(draws, (*shape, width), dtype)
