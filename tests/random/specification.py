"""docs/randomness.md in scalar Python, written from that page and sharing no code with sdops.

A function named after an op takes that op's inputs and arguments. `real` is the working dtype, as
a NumPy scalar type: arithmetic on it rounds at each step, and rounds a Python number first.
"""

import bisect
import functools
import hashlib
import itertools
import math
import re
from fractions import Fraction
from pathlib import Path

import ml_dtypes
import numpy as np

PAGE = (Path(__file__).parents[2] / "docs" / "randomness.md").read_text(encoding="utf-8")
WORD = 2**32
LN2 = math.log(2)


def _read_coefficients(dtype_name):
    lines = re.search(rf"^{dtype_name}\n((?:  .*\n)+)", PAGE, re.MULTILINE)[1]
    names_and_numbers = re.findall(r"([A-Z][A-Z0-9_]+)([^A-Z]+)", lines)
    return {
        name: [float(number) for number in numbers.replace(",", " ").split()]
        for name, numbers in names_and_numbers
    }


def _read_streams():
    cells = re.findall(r"\| (\d+) \| ([^|]+)", PAGE)
    return {
        op: int(number)
        for number, words in cells
        for op in re.findall(r"`(\w+)`", words) or [words.strip()]
    }


COEFFICIENTS = {real: _read_coefficients(real.__name__) for real in (np.float32, np.float64)}
STREAMS = _read_streams()


# Conventions


def working(dtype):
    return np.float64 if np.dtype(dtype) == np.float64 else np.float32


def parameter(value, dtype):
    if isinstance(value, np.ndarray | np.generic):
        return np.asarray(value)
    wide_output = dtype is not None and np.dtype(dtype).itemsize == 8
    return np.asarray(value, np.float64 if wide_output else np.float32)


def output(draws, shape, dtype):
    dtype = np.dtype(dtype)
    if dtype.kind in "biu":
        return np.array(draws, dtype).reshape(shape)
    return np.array(draws, working(dtype)).astype(dtype).reshape(shape)


def as_shape(shape):
    return tuple(int(size) for size in np.ravel(shape))


def indices(shape, offset):
    return range(offset, offset + math.prod(as_shape(shape)))


def fma(a, b, c):
    real = type(a)
    a, b, c = (float(real(each)) for each in (a, b, c))
    if not (math.isfinite(a) and math.isfinite(b)):
        return real(a * b + c)
    if not math.isfinite(c):  # The exact product is finite, even if a float cannot hold it.
        return real(c)
    (na, da), (nb, db), (nc, dc) = (each.as_integer_ratio() for each in (a, b, c))
    numerator, denominator = na * nb * dc + nc * da * db, da * db * dc
    if numerator == 0:
        return real(a * b + c)
    if real is np.float32 and (extra := numerator.bit_length() - 53) > 0:
        # Rounding to odd on the way through float64 leaves the rounding to float32 a single one.
        kept, lost = divmod(numerator, 1 << extra)
        numerator = (kept | bool(lost)) << extra
    try:
        return real(numerator / denominator)
    except OverflowError:
        return real(math.inf if numerator > 0 else -math.inf)


def poly(x, *coefficients):
    t = type(x)(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        t = fma(t, x, coefficient)
    return t


def philox(counter, key):
    """Philox4x32-10 of Salmon, Moraes, Dror and Shaw."""
    (c0, c1, c2, c3), (k0, k1) = counter, key
    for _ in range(10):
        high0, low0 = divmod(0xD2511F53 * c0, WORD)
        high1, low1 = divmod(0xCD9E8D57 * c2, WORD)
        c0, c1, c2, c3 = high1 ^ c1 ^ k0, low1, high0 ^ c3 ^ k1, low0
        k0, k1 = (k0 + 0x9E3779B9) % WORD, (k1 + 0xBB67AE85) % WORD
    return c0, c1, c2, c3


class Stream:
    def __init__(self, op, seed):
        self.number = STREAMS[op]
        self.key = (seed % WORD, seed % 2**64 >> 32)

    def block(self, j, d):
        return philox((j % WORD, j >> 32, d, self.number), self.key)

    def wide(self, j, d):
        w0, w1, _, _ = self.block(j, d)
        return w0 << 32 | w1

    def words(self, j, d, k):
        """`w` and `low`."""
        return self.block(j, d)[k], self.block(j, d + 2**31)[k]

    def uniform(self, j, d, k, real):
        w, low = self.words(j, d, k)
        return w, real(0.5) if real is np.float32 and w >= 2**16 else (real(low) + 0.5) * 2**-32


# Elementary functions


def table(name, x):
    return COEFFICIENTS[type(x)][name]


def split(x):
    m, e = np.frexp(x)
    return (m * 2, int(e) - 1) if m < type(x)(math.sqrt(0.5)) else (m, int(e))


def logparts(f, e):
    return fma(type(f)(e), LN2, fma(f * f, poly(f, -1 / 2, 1 / 3, *table("LOG", f)), f))


def log(x):
    m, e = split(x)
    return logparts(m - 1, e)


def cubic(x):
    return fma(x * x, fma(x, 1 / 3, -1 / 2), x)


def remainder(t):
    m, e = split(1 + t)
    f = t if e == 0 else m - 1
    s = f * f
    return s * s * poly(f, *table("LOG", t)) + (fma(type(t)(e), LN2, cubic(f)) - cubic(t))


def exp(x):
    real = type(x)
    n = round(Fraction(float(x)) * Fraction(float(real(1 / LN2))))
    r = fma(real(n), -table("LN2_LOW", x)[0], fma(real(n), -table("LN2_HIGH", x)[0], x))
    return poly(r, 1, 1, *table("EXP", x)), n


# Uniforms


def value(w, f):
    return (type(f)(w) + f) * 2**-32


def exponential(w, f):
    m, e = split(value(w, f))
    return -logparts(-value(WORD - 1 - w, 1 - f) if e == 0 else m - 1, e)


def normals(radial, angular):
    w, f = angular
    r = np.sqrt(2 * exponential(*radial)) * (-1 if w >> 31 else 1)
    x = value((w + 2**29) % 2**30 - 2**29, f)
    c, s = poly(x * x, 1, *table("COS", x)), x * poly(x * x, *table("SIN", x))
    return (r * s, r * c) if w >> 30 & 1 else (r * c, r * s)


# Uniform, normal and exponential


def randomuniform(shape, min=None, max=None, *, dtype=None, seed, offset=0):
    stream = Stream("randomuniform", seed)
    typed = [each.dtype for each in (min, max) if hasattr(each, "dtype")]
    dtype = np.dtype(dtype or (typed[0] if typed else np.float32))
    low, high = (
        np.asarray(default if bound is None else bound, dtype)[()]
        for bound, default in ((min, 0), (max, 1))
    )
    draw = _uniform_integer if dtype.kind in "iu" else _uniform_float
    draws = [draw(stream, i, low, high) for i in indices(shape, offset)]
    return output(draws, as_shape(shape), dtype)


def _uniform_integer(stream, i, low, high):
    bits = functools.reduce(lambda top, word: top << 32 | word, stream.block(i, 0))
    return int(low) + (bits * (int(high) - int(low)) >> 128)


def _uniform_float(stream, i, low, high):
    real = working(low.dtype)
    cap, low, high = real(np.nextafter(high, low)), real(low), real(high)
    w, more = stream.words(i // 4, 0, i % 4)
    u = real(w >> 8) * 2**-24 if real is np.float32 else real((w << 21) + (more >> 11)) * 2**-53
    if np.isinf(high - low):
        return min(fma(u, high / 2 - low / 2, low / 2) * 2, cap)
    return min(fma(u, high - low, low), cap)


def random_normal(shape, *, mean=0.0, stddev=1.0, dtype="float32", seed, offset=0):
    stream, real = Stream("random_normal", seed), working(dtype)

    def draw(i):
        pair = (stream.uniform(i // 4, 0, i % 4 // 2 * 2 + k, real) for k in (0, 1))
        return fma(normals(*pair)[i % 2], stddev, mean)

    return output([draw(i) for i in indices(shape, offset)], as_shape(shape), dtype)


def random_exponential(shape, *, rate=1.0, dtype="float32", seed, offset=0):
    stream, real = Stream("random_exponential", seed), working(dtype)
    largest = real(ml_dtypes.finfo(dtype).max)
    draws = [
        min(exponential(*stream.uniform(i // 4, 0, i % 4, real)) / real(rate), largest)
        for i in indices(shape, offset)
    ]
    return output(draws, as_shape(shape), dtype)


# Masks


def mask_bits(stream, i):
    """The 80 bits that are compared with the probability."""
    k = i % 8
    h = stream.block(i // 8, 0)[k // 2] >> 16 * (k % 2) & 0xFFFF
    return h << 64 | stream.wide(i, 1)


def mask(op, shape, p, seed, offset):
    stream, threshold = Stream(op, seed), math.floor(Fraction(float(p)) * 2**80)
    draws = [mask_bits(stream, i) < threshold for i in indices(shape, offset)]
    return output(draws, as_shape(shape), bool)


def random_bernoulli(shape, *, p=0.5, dtype="float32", seed, offset=0):
    return mask("random_bernoulli", shape, p, seed, offset).astype(dtype)


def _masked(op, x, noise_shape, kept, dropped, *, keep_prob, training=True, seed=None, offset=0):
    if not training:
        return x
    real = working(x.dtype)
    keep = mask(op, x.shape if noise_shape is None else noise_shape, keep_prob, seed, offset)
    draws = [kept(real(each)) if on else real(dropped) for each, on in np.broadcast(x, keep)]
    return output(draws, x.shape, x.dtype)


def dropout(x, noise_shape=None, **options):
    keep_prob = float(options["keep_prob"])
    return _masked("dropout", x, noise_shape, lambda x: x / keep_prob, 0, **options)


def dropout_bp(x, grad, noise_shape=None, **options):
    keep_prob = float(options["keep_prob"])
    return _masked("dropout_bp", grad, noise_shape, lambda g: g / keep_prob, 0, **options)


def alpha_dropout(x, noise_shape=None, *, a, b, s, **options):
    return _masked("alpha_dropout", x, noise_shape, lambda x: x * a + b, a * s + b, **options)


def alpha_dropout_bp(x, grad, noise_shape=None, *, a, b, s, **options):
    return _masked("alpha_dropout_bp", grad, noise_shape, lambda g: g * a, 0, **options)


# Gamma


def gamma_candidate(stream, i, d, alpha):
    """`g` and `slack`, or None for a rejection."""
    real, k = type(alpha), i % 2
    x = normals(stream.uniform(i // 2, d, 0, real), stream.uniform(i // 2, d, 1, real))[k]
    threshold = exponential(*stream.uniform(i // 2, d, 2 + k, real))
    mode = (alpha + 1 if alpha < 1 else alpha) - 1 / 3
    t = x / (3 * np.sqrt(mode))
    if not (t > -1 and (slack := fma(remainder(t) * mode, 3, threshold)) > 0):
        return None
    if abs(t) < 1 / 4:
        return fma(mode, t * fma(t, t + 3, 3), mode), slack
    return mode * ((1 + t) * (1 + t) * (1 + t)), slack


def bounded_exp(x):
    return exp(max(x, type(x)(-200 if type(x) is np.float32 else -1500)))


def gamma_attempt(stream, i, d, alpha, beta):
    """The draw before it is raised to the smallest normal number, or None for a rejection."""
    if (candidate := gamma_candidate(stream, i, d, alpha)) is None:
        return None
    g, slack = candidate
    if alpha >= 1:
        return g / beta
    p, n = bounded_exp(-slack / alpha)
    half_m, e = np.frexp(beta)
    return np.ldexp(g / (2 * half_m) * p, n - (e - 1))


def first_accepted(attempt, stream, i, *parameters):
    attempts = (attempt(stream, i, d, *parameters) for d in itertools.count())
    return next(draw for draw in attempts if draw is not None)


def gamma_elements(shape, alpha, beta, dtype, offset):
    """Each element's i, alpha and beta; then the result's shape and dtype."""
    typed = [each.dtype for each in (alpha, beta) if hasattr(each, "dtype")]
    alpha, beta = (
        np.asarray(each, typed[0]) if typed else parameter(each, dtype)
        for each in (alpha, 1 if beta is None else beta)
    )
    dtype, pairs = dtype or alpha.dtype, np.broadcast(alpha, beta)
    real, shape = working(dtype), as_shape(shape) + pairs.shape
    numbered = zip(indices(shape, offset), itertools.cycle(pairs))
    return [(i, *map(real, pair)) for i, pair in numbered], shape, dtype


def random_gamma(shape, alpha, beta=None, *, dtype=None, seed, offset=0):
    stream = Stream("random_gamma", seed)
    elements, shape, dtype = gamma_elements(shape, alpha, beta, dtype, offset)
    smallest = working(dtype)(ml_dtypes.finfo(dtype).smallest_normal)
    draws = [max(first_accepted(gamma_attempt, stream, *each), smallest) for each in elements]
    return output(draws, shape, dtype)


# Log gamma, beta and Dirichlet


def random_log_gamma(shape, alpha, beta=None, *, dtype=None, seed, offset=0):
    stream = Stream("random_log_gamma", seed)
    elements, shape, dtype = gamma_elements(shape, alpha, beta, dtype, offset)

    def draw(i, alpha, beta):
        g, slack = first_accepted(gamma_candidate, stream, i, alpha)
        result = log(g) - log(beta) - (slack / alpha if alpha < 1 else 0)
        return max(result, working(dtype)(ml_dtypes.finfo(dtype).min))

    return output(list(itertools.starmap(draw, elements)), shape, dtype)


def group_weights(members):
    """A member is a stream, i and alpha."""
    parts = []
    for stream, i, alpha in members:
        g, slack = first_accepted(gamma_candidate, stream, i, alpha)
        parts.append((g, slack / (alpha * 2.0**64) if alpha < 1 else alpha * 0))
    least = min(depth for _, depth in parts)
    for g, depth in parts:
        p, n = bounded_exp((least - depth) * 2.0**64)
        normal = np.frexp(g * p)[1] + n + 24 > np.finfo(g).minexp
        yield np.ldexp(g * p, n + 24) if normal else g * 0


def proportion(weight, total, dtype):
    return max(weight / total, min(float(ml_dtypes.finfo(dtype).smallest_normal), 2.0**-24))


def random_beta(shape, alpha, beta, *, dtype=None, seed, offset=0):
    first, second = Stream("random_beta", seed), Stream("random_beta", seed)
    second.number = int(re.search(r"(\d+) for beta", PAGE)[1])
    elements, shape, dtype = gamma_elements(shape, alpha, beta, dtype, offset)
    cap = float(np.nextafter(np.array(1, dtype), np.array(0, dtype)))
    pairs = (group_weights([(first, i, a), (second, i, b)]) for i, a, b in elements)
    return output([min(proportion(a, a + b, dtype), cap) for a, b in pairs], shape, dtype)


def random_dirichlet(shape, alpha, *, dtype=None, seed, offset=0):
    stream, draws = Stream("random_dirichlet", seed), []
    elements, shape, dtype = gamma_elements(shape, alpha, None, dtype, offset)
    while row := elements[len(draws) : len(draws) + shape[-1]]:
        weights, s = list(group_weights((stream, i, alpha) for i, alpha, _ in row)), [0.0] * 16
        for k, weight in enumerate(weights):
            s[k % 16] += float(weight)
        for h in (8, 4, 2, 1):
            s = [s[j] + s[j + h] for j in range(h)]
        draws += [proportion(weight, working(dtype)(s[0]), dtype) for weight in weights]
    return output(draws, shape, dtype)


# Poisson


@functools.cache
def poisson_table(rate):
    """The lowest count, and T from there on."""
    mode, reach = math.floor(rate), math.floor(10 * math.sqrt(rate) + 20)
    lowest = max(mode - reach, 0)
    below, above = [1.0], [1.0]
    for k in range(mode, lowest, -1):
        below.append(below[-1] * (k / rate))
    for k in range(mode + 1, mode + reach + 1):
        above.append(above[-1] * (rate / k))
    sums = list(itertools.accumulate(below[::-1] + above[1:]))
    return lowest, [math.floor(each / sums[-1] * 2**63) for each in sums]


def _looked_up(stream, i, rate):
    lowest, thresholds = poisson_table(rate)
    w, low = stream.words(i // 4, 0, i % 4)
    return lowest + bisect.bisect_right(thresholds, w << 31 | low >> 1)


def poisson_attempt(stream, i, d, rate):
    w0, w1, w2, w3 = stream.block(i, d)
    u, v = (value(w, (np.float64(low) + 0.5) * 2**-32) for w, low in ((w0, w1), (w2, w3)))
    return _inverted(u, rate) if rate < 32 else ptrs(u, v, rate)


def _inverted(u, rate):
    power = np.ldexp(*exp(-rate))
    for k in range(128):
        u = fma(-power, 1 / math.factorial(k), u)
        if u <= 0:
            return k
        power = power * rate
    return None


def ptrs_hat(rate):
    """`a`, `b` and `height`."""
    b = fma(np.sqrt(rate), 2.53, 0.931)
    return fma(b, 0.02483, -0.059), b, 1.13 + 1.16 / (b - 3.4)


def ptrs_squeeze(c, v, b):
    return (abs(c) <= 0.43) & ((0.92 - v) * (b - 2) >= 3.7)


def ptrs(u, v, rate):
    (a, b, height), part = ptrs_hat(rate), rate - np.floor(rate)
    c = u - 0.5
    q = 1 / (0.5 - abs(c))
    step = np.floor(fma(fma(2 * a, q, b), c, part + 0.43))
    k = np.floor(rate) + step
    if ptrs_squeeze(c, v, b):
        return int(rate) + int(step)
    t = (step - part) / rate
    if not (k >= 0 and t < 8):
        return None
    if k == 0:
        surprise, scale = rate, 1
    else:
        z, scale = 1 / k, np.sqrt(k) * math.sqrt(2 * math.pi)
        bend = fma(t * t, fma(t, 1 / 3, -1 / 2), remainder(t))
        stirling = z * poly(z * z, 1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188)
        surprise = fma(rate, fma(1 + t, bend, t * t), stirling)
    level = v * height * scale / fma(a, q * q, b)
    return int(rate) + int(step) if level > 0 and log(level) <= -surprise else None


def random_poisson(shape, rate, *, dtype=None, seed, offset=0):
    stream, rate = Stream("random_poisson", seed), parameter(rate, dtype)
    dtype, shape = np.dtype(dtype or rate.dtype), as_shape(shape) + rate.shape
    draws = [
        _looked_up(stream, i, each)
        if rate.ndim == 0 and each <= 2**20
        else first_accepted(poisson_attempt, stream, i, each)
        for i, each in zip(indices(shape, offset), itertools.cycle(rate.astype(np.float64).flat))
    ]
    return output(draws if dtype.kind in "iu" else list(map(float, draws)), shape, dtype)


# Multinomial, shuffle and derived seeds


def class_weights(logits):
    real = working(logits.dtype)
    logits = [real(each) for each in logits]
    peak, bits = max(logits), (len(logits) - 1).bit_length()
    powers = (exp(max(logit - peak, real(-64))) for logit in logits)
    return [math.floor(math.ldexp(p, n + 62 - bits)) for p, n in powers]


def perturbed_order(logits, i, seed):
    stream, real = Stream("Multinomial without replacement", seed), working(logits.dtype)

    def exact_sum(c):
        w, f = stream.uniform(i, c // 4, c % 4, real)
        m, e = split(value(WORD - 1 - w, 1 - f))
        noise = -log(-logparts(-value(w, f) if e == 0 else m - 1, e))
        return Fraction(float(logits[c])) + Fraction(float(noise))

    return sorted(np.flatnonzero(np.isfinite(logits)).tolist(), key=lambda c: -exact_sum(c))


def random_multinomial(
    logits, num_samples, *, batch_axis=0, replacement=True, dtype="int64", seed, offset=0
):
    stream, by_column = Stream("random_multinomial", seed), batch_axis % 2
    rows = logits.T if by_column else logits
    shape = (len(rows), np.asarray(num_samples).item())[:: -1 if by_column else 1]
    if not replacement:
        places = np.arange(math.prod(shape)).reshape(shape)
        draws = np.empty(shape, dtype)
        for row, own in zip(rows, places.T if by_column else places, strict=True):
            if own.size:
                draws.flat[own] = perturbed_order(row, offset + int(own[0]), seed)[: own.size]
        return draws
    sums = functools.cache(lambda row: list(itertools.accumulate(class_weights(rows[row]))))
    draws = []
    for i, position in zip(indices(shape, offset), np.ndindex(shape), strict=True):
        running = sums(position[by_column])
        draws.append(bisect.bisect_right(running, stream.wide(i, 0) * running[-1] >> 64))
    return output(draws, shape, dtype)


def random_shuffle(x, *, seed, offset=0):
    if x.ndim == 0:
        return x
    stream = Stream("random_shuffle", seed)
    return x[sorted(range(len(x)), key=lambda r: stream.wide(offset + r, 0))]


def derive(seed, label):
    message = (seed % 2**64).to_bytes(8, "little") + label.encode()
    return int.from_bytes(hashlib.blake2b(message, digest_size=8).digest(), "little")
