import functools

import mpmath
import numpy as np
from scipy import special

import sdops
from sdops.core import dtypes
from tests.ops.case import Call, Case
from tests.random import specification, specification_of_transforms

# Odd offsets start inside a block. These also cross into the counter's second word, for every
# number of elements to a block, and cross 2^63.
PLACES = [
    {"seed": 0},
    {"seed": 7, "offset": 5},
    {"seed": -3, "offset": 2**32 - 7},
    {"seed": 2**64 - 1, "offset": 2**33 - 3},
    {"seed": 2**40 + 1, "offset": 2**34 - 9},
    {"seed": -(2**63), "offset": 2**35 - 11},
    {"seed": 2**63 - 1, "offset": 2**63 - 6},
]


def everywhere(*inputs, **arguments):
    return [Call(*inputs, **arguments, **place) for place in PLACES]


def each_shape(*inputs, **arguments):
    for shape in ([], [0], [2, 0, 3], [1], np.array([3, 1, 2], np.int32), [133]):
        yield Call(shape, *inputs, **arguments, seed=11, offset=3)
    yield from everywhere([19], *inputs, **arguments)


def place_errors(*inputs, **arguments):
    return [
        (Call(*inputs, **arguments, seed=1, offset=-1), "offset must not be negative, got -1"),
        (Call(*inputs, **arguments, seed=1, offset=2**63), "'offset'.* does not fit 64 bits"),
        (Call(*inputs, **arguments, seed=2**64), "'seed'.* does not fit 64 bits"),
        (Call(*inputs, **arguments, seed=1.5), "'seed': expected an integer, got 1.5"),
    ]


def sampler(
    op,
    samples,
    errors,
    numbered,
    allowed=dtypes.FLOATS,
    parameters=(),
    module=specification,
    **fields,
):
    """The Case of an op whose first input is a shape, followed by `parameters`."""
    errors = [
        *errors,
        *place_errors([2], *parameters),
        (Call([2, -1], *parameters), "negative size"),
        (Call(np.array([2.0]), *parameters), "shape must be an integer, got float64"),
        (Call([2], *parameters, dtype="complex64"), "dtype must be .*, got complex64"),
    ]
    return Case(op, getattr(module, op), samples, errors, numbered, allowed, **fields)


def at_its_quantiles(op, logarithm=False):
    """A gamma draw is differentiated with its quantile held, not with its random bits."""

    def standard(call):
        alpha, *beta = call.inputs[2 if op == "keyed_gamma" else 1 :]
        return alpha, beta[0] if beta else 1

    def differenced(held):
        draws = sdops.execute(op, *held.inputs, **held.arguments)
        alpha, beta = standard(held)
        drawn = (np.exp(draws) if logarithm else draws) * beta
        if draws.dtype != np.float64 or (drawn < 1e-300).any():
            return None
        lower, upper = special.gammainc(alpha, drawn), special.gammaincc(alpha, drawn)

        def function(call):
            alpha, beta = standard(call)
            tails = special.gammaincinv(alpha, lower), special.gammainccinv(alpha, upper)
            moved = np.where(lower < 0.5, *tails) / beta
            return [np.asarray(np.log(moved) if logarithm else moved)]

        return function

    return differenced


def at_its_beta_quantiles(held):
    """The same for a beta draw, away from the ends, where SciPy's quantiles lose digits."""
    draws = sdops.execute("random_beta", *held.inputs, **held.arguments)
    if draws.dtype != np.float64 or ((draws < 1e-30) | (draws > 1 - 1e-9)).any():
        return None
    levels = special.betainc(*held.inputs[1:], draws)
    return lambda call: [np.asarray(special.betaincinv(*call.inputs[1:], levels))]


def at_its_marginal_quantiles(held):
    """Each concentration moves its own proportion as a beta draw, and rescales the others."""
    draws = sdops.execute("random_dirichlet", *held.inputs, **held.arguments)
    if draws.dtype != np.float64 or ((draws < 1e-30) | (draws > 1 - 1e-6)).any():
        return None
    others = np.sum(held.inputs[1], -1, keepdims=True) - held.inputs[1]
    levels = special.betainc(held.inputs[1], others, draws)

    def function(call):
        rises = (special.betaincinv(call.inputs[1], others, levels) - draws) / (1 - draws)
        return [draws + rises - draws * rises.sum(-1, keepdims=True)]

    return function


def gamma_samples(make):
    info, place = dtypes.finfo(make.dtype), {"seed": 5, "offset": 1}
    yield from each_shape(make.array(2.5))
    yield from everywhere([7], make.array([0.3, 1, 40]), make.array(2))
    for alpha in (0.001, 0.3, 1 - info.epsneg, 1, 1000):
        yield Call([21], make.array(alpha), make.array(0.3), **place)
    yield Call([2], make(3, 1, low=0.1, high=3), make(5, low=0.1, high=9), **place)
    yield Call([3], make.array(0.7), make(2, 3, low=0.1, high=9), **place)
    yield Call([], make(70, low=0.1, high=3), make(70, low=0.1, high=9), **place)
    yield Call([4], make(0), **place)
    yield Call([9], 0.3, 1.7, dtype=make.dtype, **place)
    yield Call([9], make.array([0.3, 3]), 1.7, **place)
    for dtype in dtypes.FLOATS:
        yield Call([5], make.array([0.01, 3]), dtype=dtypes.as_dtype(dtype), **place)
    extremes = make.array([info.smallest_subnormal, info.smallest_normal, 0.01, 2, info.max])
    yield Call([3], extremes[:, None], extremes, **place)
    yield Call([30], make.array([[0.05], [0.9]]), extremes, **place)


def concentrations(make):
    info = dtypes.finfo(make.dtype)
    return make.array(
        [info.smallest_subnormal, info.smallest_normal, 0.001, 1, min(float(info.max), 1e19)]
    )


def beta_samples(make):
    place = {"seed": 5, "offset": 1}
    yield from each_shape(make.array(2.5), make.array(0.5))
    yield Call([60], make.array(0.001), make.array(0.001), **place)
    yield Call([2], make(3, 1, low=0.1, high=3), make(5, low=0.1, high=9), **place)
    yield Call([3], concentrations(make)[:, None], concentrations(make), **place)
    yield Call([9], 0.3, 1.7, dtype=make.dtype, **place)
    yield Call([5], np.float32([0.01, 3]), 0.2, dtype=make.dtype, **place)


def dirichlet_samples(make):
    place = {"seed": 5, "offset": 1}
    yield from everywhere([3], make.array([0.3, 1, 40]))
    yield Call([20], make.array([0.001] * 3), **place)
    for shape in [(1,), (2, 3, 2), (3, 17), (70,), (0, 3), (3, 0)]:
        yield Call([2], make(*shape, low=0.01, high=3), **place)
    yield Call([4], concentrations(make), **place)
    yield Call([4], concentrations(make)[:, None].repeat(2, axis=1), **place)
    yield Call([5], [0.3, 1.7], dtype=make.dtype, **place)


def concentration_errors(*others):
    return [
        (Call(shape, [1.0] * 70 + [bad], *others), r"alpha must be .* below 2\^64.* at alpha\[70\]")
        for bad in (0.0, -1.0, 2.0**64, np.nan)
        for shape in ([2], [0])
    ]


def gamma_grad_samples(make):
    # On either side of each change of method.
    alphas = make.array([[0.001], [0.4], [1], [7.9], [8], [11.9], [12], [300]])
    yield Call(alphas, make.array([1e-4, 0.99, 1, 2.9, 3, 9, 40]))
    yield Call(alphas[3:], make.array(alphas[3:] * np.array([0.36, 0.37, 1, 2.7, 2.73])))
    yield Call(make.array(2.5), make.array(1.5))
    yield Call(
        make.array([[1], [0], [-1], [np.inf], [np.nan]]), make.array([0, -1, np.inf, np.nan])
    )
    yield Call(make(0, 1), make(3))


@functools.cache
def gamma_derivative(a, x):
    """The derivative by `a` of the tail beyond x, over the density."""
    if not (0 < a < np.inf and 0 < x < np.inf):
        return 0 if x == 0 and 0 < a < np.inf else np.nan
    with mpmath.workdps(30):
        a, x = mpmath.mpf(a), mpmath.mpf(x)
        ends, sign = ((0, x), -1) if x < a else ((x, mpmath.inf), 1)
        slope = mpmath.diff(lambda a: mpmath.gammainc(a, *ends, regularized=True), a, h=a * 1e-12)
        return float(sign * slope / mpmath.exp((a - 1) * mpmath.log(x) - x - mpmath.loggamma(a)))


def gamma_grad(alpha, sample):
    pairs = np.broadcast(alpha.astype(float), sample.astype(float))
    return np.reshape([gamma_derivative(*each) for each in pairs], pairs.shape).astype(alpha.dtype)


def poisson_samples(make):
    place = {"seed": 5, "offset": 1}
    if make.is_float:
        highest = float(dtypes.finfo(make.dtype).max)
    else:
        highest = 0.999 * (np.sqrt(np.iinfo(make.dtype).max + 5.0) - 5) ** 2
    yield from each_shape(make.array(4))
    yield from everywhere([7], make.array([3, 33, 0]))
    edges = [np.nextafter(32, 0), 32, 2**20, np.nextafter(2**20, np.inf)]
    rates = [0, 5e-324, 1e-9, 0.1, 10.5, *edges, 40.7, 1000.3, 2e10, 1e18, 1e30, highest]
    rates = [rate for rate in rates if rate <= highest]
    for rate in rates:
        yield Call([9], np.array(float(rate)), dtype=make.dtype, **place)
    yield Call([5], np.array(rates), dtype=make.dtype, **place)
    yield Call([17], make.array([4]), **place)
    yield Call([], make(7, 11, low=0, high=40), **place)
    yield Call([3], make(2, 2, low=0, high=40), dtype="int64", **place)
    yield Call([4], make(0), **place)
    yield Call([9], 40.1, dtype=make.dtype, **place)


def multinomial_samples(make):
    info, place = dtypes.finfo(make.dtype), {"seed": 5, "offset": 1}
    yield from everywhere(make(2, 5), 9)
    for batch, classes, draws in [(2, 700, 1), (1, 257, 3), (2, 3, 150), (3, 1, 4), (19, 2, 1)]:
        yield Call(make(batch, classes), draws, **place)
        yield Call(make(classes, batch), np.array(draws), batch_axis=1, dtype="int32", **place)
    yield Call(make(2, 64, low=-60, high=0), 70, **place)
    yield Call(make(4, 3), 2, batch_axis=-1, **place)
    extremes = [[-np.inf, 0, -np.inf, 1, -np.inf], [info.min, info.max, 0, info.max, -np.inf]]
    for draws in (1, 40):
        yield Call(make.array(extremes), draws, **place)
    for shape, draws in [((0, 3), 2), ((2, 3), 0), ((2, 0), 0), ((0, 0), 2)]:
        yield Call(make(*shape), draws, **place)
        yield Call(make(*shape), draws, replacement=False, **place)

    place["replacement"] = False
    yield from everywhere(make(2, 5), 3, replacement=False)
    for batch, classes, draws in [(2, 300, 1), (1, 300, 40), (1, 257, 150), (3, 1, 1), (5, 9, 9)]:
        yield Call(make(batch, classes), draws, **place)
    yield Call(make(7, 3), np.array(4), batch_axis=1, dtype="int32", **place)
    yield Call(make.array(extremes), 2, **place)
    for draws in (5, 199):
        yield Call(make.array([[0, -np.inf] + [info.min] * 198]), draws, **place)


def extreme_scales(make):
    info = dtypes.finfo(make.dtype)
    return make.array([0, info.smallest_subnormal, 1, info.max, np.inf, np.nan])


def uniform_array_samples(make):
    info, place = dtypes.finfo(make.dtype), {"seed": 5, "offset": 1}
    yield from everywhere([2], low=make(3, 1, high=0), high=make(5, low=1))
    yield Call([9], low=0.25, dtype=make.dtype, **place)
    yield Call([2], high=make(70, low=0.1), **place)
    tiny = info.smallest_subnormal
    lows, highs = [0, 2, 1, -2, -tiny, 0, info.min], [0, 2, 1 + 2 * info.eps, -1, 0, 3 * tiny, 0]
    yield Call([9], low=make.array(lows), high=make.array(highs), **place)


def uniform_samples(make):
    place = {"seed": 5, "offset": 1}
    yield from each_shape(make.array(3), make.array(100))
    yield Call([9], max=7, dtype=make.dtype, **place)
    if make.is_float and make.dtype.itemsize > 2:
        yield from uniform_array_samples(make)
    if make.is_float:
        info = dtypes.finfo(make.dtype)
        yield Call([9], dtype=make.dtype, **place)
        yield Call([9], -0.3, dtype=make.dtype, **place)
        tiny = float(info.smallest_subnormal)
        bounds = [(1, 1 + 2 * float(info.eps)), (-2, -1), (-1, 0), (-tiny, 0), (0, 3 * tiny)]
    else:
        info = np.iinfo(make.dtype)
        bounds = [(info.max - 1, info.max), (info.min, info.min + 3)]
    for low, high in [*bounds, (info.min, info.max), (0, info.max)]:
        yield Call([21], np.array(low, make.dtype), np.array(high, make.dtype), **place)


def normal_samples(make):
    yield from each_shape(dtype=make.dtype)
    for mean, stddev in [(0.1, 2.3), (-5, 0), (0, 1e-40), (0, 6e4), (1e38, 3e38)]:
        yield Call([21], mean=mean, stddev=stddev, dtype=make.dtype, seed=5, offset=1)
    yield from everywhere([2], loc=make(3, 1), scale=make(5, low=0.1), dtype=make.dtype)
    yield Call([], loc=make(70), stddev=0.3, dtype=make.dtype, seed=5)
    yield Call([3], mean=0.1, scale=extreme_scales(make), dtype=make.dtype, seed=5)


def exponential_samples(make):
    info = dtypes.finfo(make.dtype)
    yield from each_shape(dtype=make.dtype)
    for rate in (0.3, float(info.smallest_subnormal), 1 / float(info.max), float(info.max)):
        yield Call([21], rate=rate, dtype=make.dtype, seed=5, offset=1)
    yield from everywhere([2], scale=make(3, 5, low=0.1), dtype=make.dtype)
    yield Call([3], scale=extreme_scales(make), dtype=make.dtype, seed=5)


def bernoulli_samples(make):
    yield from each_shape(dtype=make.dtype)
    for p in (0, 5e-324, 0.1, 0.9, 1 - 2**-53, 1):
        yield Call([41], p=p, dtype=make.dtype, seed=5, offset=1)


def shuffle_samples(make):
    yield from everywhere(make(19, low=0, high=100))
    for shape in [(), (0,), (1,), (2,), (4, 0), (0, 4), (9, 3), (7, 2, 4), (300,)]:
        yield Call(make(*shape, low=0, high=100), seed=5, offset=1)


def get_seed_samples(make):
    sdops.execute("set_seed", 2**64 - 2)
    return [Call()]


def seeded(numbered, named):
    return tuple(Call(*call.inputs, **call.arguments, seed=7) for call in (numbered, named))


LOGITS = np.arange(6, dtype=np.float32).reshape(2, 3)


def logits_with(row):
    return np.array([[0, 1], [0, 1], row], np.float32)


CASES = [
    sampler(
        "random_gamma",
        gamma_samples,
        differenced=at_its_quantiles("random_gamma"),
        parameters=[2.0],
        numbered=[
            (Call([5], 2.5, 2.0, i_args=[7]), Call([5], 2.5, beta=2.0, seed=7)),
            (Call([5], 0.3, i_args=[7], d_args=[6]), Call([5], 0.3, dtype="float64", seed=7)),
        ],
        errors=[
            *(
                (call, f"{name} must be positive and finite, got {bad}{where}$")
                for bad in (0.0, -1.0, np.inf, np.nan)
                for call, name, where in [
                    (Call([2], bad), "alpha", ""),
                    (Call([0], bad), "alpha", ""),
                    (Call([2], 1.0, bad), "beta", ""),
                    (Call([2], [1.0] * 70 + [bad]), "alpha", r" at alpha\[70\]"),
                    (Call([2], [1.0, 2.0], [[1.0], [bad]]), "beta", r" at beta\[1, 0\]"),
                ]
            ),
            (Call([2], np.array(1e-60), dtype="float32"), "finite in float32, got 1e-60"),
            (Call([2], np.array([1, 1e60]), dtype="float32"), r"finite in float32, got 1e\+60"),
            (Call([2], [1.0, 2.0], [1.0, 2.0, 3.0]), "broadcast"),
            (Call([2], np.float32(1), np.float64(1)), "alpha and beta must have one dtype"),
            (Call([2], 1.0, dtype="int32"), "dtype must be a float, got int32"),
        ],
    ),
    sampler(
        "random_log_gamma",
        gamma_samples,
        differenced=at_its_quantiles("random_log_gamma", logarithm=True),
        parameters=[2.0],
        numbered=[(Call([5], 2.5, i_args=[7], d_args=[6]), Call([5], 2.5, dtype="f8", seed=7))],
        errors=[
            (Call([2], 0.0), "alpha must be positive and finite, got 0.0"),
            (Call([2], 1.0, [1.0, np.inf]), r"beta must be .* got inf at beta\[1\]"),
        ],
    ),
    sampler(
        "random_beta",
        beta_samples,
        differenced=at_its_beta_quantiles,
        parameters=[2.0, 3.0],
        numbered=[(Call([5], 2, 3, i_args=[7], d_args=[6]), Call([5], 2, 3, dtype="f8", seed=7))],
        errors=[
            *concentration_errors(1.0),
            (Call([2], 1.0, [1.0, 0.0]), r"beta must be .* got 0.0 at beta\[1\]"),
            (Call([2], 1.0), "missing input 'beta'"),
        ],
    ),
    sampler(
        "random_dirichlet",
        dirichlet_samples,
        differenced=at_its_marginal_quantiles,
        parameters=[[2.0, 3.0]],
        numbered=[(Call([5], [2, 3], i_args=[7]), Call([5], [2, 3], seed=7))],
        errors=[*concentration_errors(), (Call([2], 1.0), "alpha must have rank 1 or more")],
    ),
    Case(
        "random_gamma_grad",
        gamma_grad,
        gamma_grad_samples,
        errors=[(Call(LOGITS, LOGITS.T), "broadcast"), (Call(np.int32(1), 1), "alpha .*int32")],
        tolerance=2,
    ),
    sampler(
        "random_poisson",
        poisson_samples,
        allowed=dtypes.REALS,
        parameters=[2.0],
        numbered=[
            (Call([[5], [2]], 4.0, i_args=[7]), Call([5, 2], 4.0, seed=7)),
            (Call([5], 4.0, i_args=[7]), Call([5], rate=4.0, seed=7)),
            (Call([5], 4.0, i_args=[7], d_args=[10]), Call([5], 4.0, dtype="int64", seed=7)),
        ],
        errors=[
            *(
                (Call(shape, rate, dtype=dtype), f"finite and not negative, got {bad}{where}$")
                for bad in (-2.0, np.inf, np.nan)
                for rate, where in [(bad, ""), ([1.0] * 70 + [bad], r" at rate\[70\]")]
                for shape, dtype in [([2], "float32"), ([2], "int64"), ([0], "float32")]
            ),
            (Call([2], np.array([1, -2])), r"not negative, got -2 at rate\[1\]"),
            (Call([2], 100.0, dtype="int8"), "at most 42.1.* for int8 draws, got 100.0"),
            (Call([2], [1.0, 1e19], dtype="int64"), r"for int64 draws, got 1e\+19 at rate\[1\]"),
        ],
    ),
    Case(
        "random_multinomial",
        specification.random_multinomial,
        multinomial_samples,
        numbered=[
            seeded(Call(LOGITS, 9, i_args=[1, 9]), Call(LOGITS, 9, batch_axis=1, dtype="int32")),
            seeded(Call(LOGITS, 9, i_args=[0, -1]), Call(LOGITS, 9, dtype="int64")),
            seeded(Call(LOGITS, np.array([9]), i_args=[0]), Call(LOGITS, 9)),
            seeded(Call(LOGITS, 9, d_args=[9]), Call(LOGITS, 9, dtype="int32")),
        ],
        errors=[
            *(
                (call, f"{line} 2 of logits has {fault}")
                for row, fault in [
                    ([0, np.nan], "NaN"),
                    ([-np.nan, 0], "NaN"),
                    ([np.inf, 0], r"\+inf"),
                    ([-np.inf, -np.inf], "nothing but -inf"),
                ]
                for draws in (0, 1, 100)
                for call, line in [
                    (Call(logits_with(row), draws), "row"),
                    (Call(logits_with(row), min(draws, 1), replacement=False), "row"),
                    (Call(logits_with(row).T, draws, batch_axis=1), "column"),
                ]
            ),
            *place_errors(LOGITS, 1),
            (Call(LOGITS, 4, replacement=False), "cannot draw 4 of 3 classes without replacement"),
            (Call(logits_with([-np.inf, 0]), 2, replacement=False), "row 2 of logits has only 1"),
            (Call(LOGITS[0], 1), "logits must"),
            (Call(LOGITS[:, :0], 1), "no classes to draw from"),
            (Call(LOGITS, -1), "num_samples.*-1"),
            (Call(LOGITS, 1, batch_axis=2), "batch_axis.*2"),
            (Call(LOGITS, 1, dtype="float32"), "dtype must be int32 or int64, got float32"),
        ],
    ),
    sampler(
        "randomuniform",
        uniform_samples,
        module=specification_of_transforms,
        allowed=dtypes.REALS,
        numbered=[
            seeded(Call([5], i_args=[9], t_args=[1.5, 7.5]), Call([5], 1, 7, dtype="int32")),
            seeded(Call([[5, 2]], [3], [9], i_args=[10]), Call([5, 2], 3, 9, dtype="int64")),
            seeded(Call([5], t_args=[-1.5, 2]), Call([5], -1.5, 2.0)),
            seeded(Call([5], i_args=[9], t_args=[3, 90]), Call([5], 3, 90, dtype="int32")),
            seeded(Call([5], 3, 4, t_args=[0, 1], d_args=[6]), Call([5], 3, 4, dtype="float64")),
        ],
        errors=[
            (Call([2], 1.0, 1.0), "min < max, got 1.0 and 1.0"),
            (Call([2], 2.0), "min < max, got 2.0 and 1"),
            (Call([2], 5, 3, dtype="int32"), "min < max, got 5 and 3"),
            (Call([2], 0.0, np.inf), "must be finite.* and inf"),
            (Call([2], np.nan, 1.0), "must be finite.* nan and"),
            (Call([2], dtype="int32"), "int32 draws need max"),
            (Call([2], 0, 300, dtype="uint8"), "'max'.*300"),
            (Call([2], [0.0, 0.5]), "min must have rank 0"),
            (Call([2], np.float64(0), dtype="float32"), "min must be float32, got float64"),
            (Call([2], low=[0.0] * 70 + [2.0]), r"got -1.0 at \(high - low\)\[70\]"),
            (Call([2], low=-3e38, high=3e38), "must be finite and not negative, got inf"),
            (Call([0], high=np.nan), "must be finite and not negative, got nan"),
            (Call([2], 0.0, high=1.0), "min and max, or low and high, but not a mix"),
            (Call([2], high=1.0, dtype="float16"), "dtype must be float32 or float64"),
        ],
    ),
    sampler(
        "random_normal",
        normal_samples,
        module=specification_of_transforms,
        numbered=[
            seeded(
                Call([5], t_args=[1, 2], d_args=[6]), Call([5], mean=1, stddev=2, dtype="float64")
            )
        ],
        errors=[
            (Call([2], stddev=-1), "stddev must not be negative, got -1"),
            (Call([2], stddev=np.inf), "stddev must be finite in float32, got inf"),
            (Call([2], mean=np.nan), "mean must be finite in float32, got nan"),
            (Call([2], mean=1e60), r"mean must be finite in float32, got 1e\+60"),
            (Call([2], scale=[1.0] * 70 + [-1.0]), r"at least 0, got -1.0 at scale\[70\]"),
            (Call([2], loc=[1.0], mean=2), "loc takes the place of mean"),
            (Call([2], scale=[1.0], stddev=2), "scale takes the place of stddev"),
        ],
    ),
    sampler(
        "random_exponential",
        exponential_samples,
        module=specification_of_transforms,
        numbered=[seeded(Call([5], t_args=[2], d_args=[6]), Call([5], rate=2, dtype="float64"))],
        errors=[
            *(
                (Call([2], rate=rate), f"rate must be positive and finite in float32, got {rate}")
                for rate in (0.0, -1.0, 1e-60, np.inf, np.nan)
            ),
            (Call([2], scale=-1.0), "scale must be at least 0, got -1.0"),
            (Call([2], scale=[1.0], rate=2), "scale takes the place of rate"),
        ],
    ),
    sampler(
        "random_bernoulli",
        bernoulli_samples,
        allowed=dtypes.BOOL + dtypes.REALS,
        numbered=[seeded(Call([50], t_args=[0.2], d_args=[1]), Call([50], p=0.2, dtype="bool"))],
        errors=[(Call([2], p=p), rf"p must be in \[0, 1\], got {p}") for p in (-0.1, 1.5, np.nan)],
    ),
    Case("random_shuffle", specification.random_shuffle, shuffle_samples, place_errors([1, 2])),
    Case(
        "set_seed",
        reference=lambda *value, seed=None: np.float32(0),
        samples=lambda make: [Call(make()), Call(seed=2**64 - 1), Call(make(), seed=-1)],
        numbered=[(Call(i_args=[7]), Call(seed=7))],
        errors=[
            (Call(), "a seed is needed"),
            (Call([1, 2]), "value must have rank 0"),
            (Call(np.float32(1)), "value must be an integer, got float32"),
            (Call(seed=2**64), "does not fit 64 bits"),
        ],
        takes_empty=False,
    ),
    Case(
        "get_seed",
        reference=lambda: np.int64(-2),
        samples=get_seed_samples,
        dtypes=["int64"],
        errors=[(Call(1), "takes at most 0 inputs")],
        takes_empty=False,
    ),
]
