import math
from fractions import Fraction

import numpy as np

from sdops.core import dtypes
from tests.ops.case import Call, Case
from tests.ops.elementwise import X, binary_case, binary_samples, in_double, real_valued, unary_case

BY_ZERO = [(Call([4, 5], [2, 0]), r"nonzero in an integer division, got 0 at y\[1\]")]


def division_samples(make):
    if not dtypes.is_integer(make.dtype):
        yield Call(make.array([[-7], [7.5], [0], [6], [np.inf]]), make.array([2, -2, 0.5, 0]))
        yield Call(make(), make(low=1))
    else:
        limits = np.iinfo(make.dtype)
        x = np.array([limits.min, limits.max, limits.max - 1, 7, 0], make.dtype)
        divisors = [1, 2, 3, limits.max] + [-1, -2, limits.min] * (limits.min < 0)
        yield Call(x[:, None], np.array(divisors, make.dtype))
        yield Call(make(3, 4, low=-9, high=9), make(low=2))
    yield Call(make(0, 2), make.array([1, 0]))


def division(whole, inexact):
    """A reference that does integers as exact fractions, and wraps the one that overflows."""

    def reference(x, y):
        if not dtypes.is_integer(x.dtype):
            return in_double(inexact)(x, y)
        pairs = np.broadcast(x, y)
        exact = [whole(int(a), int(b)) % 2**64 for a, b in pairs]
        return np.array(exact, np.uint64).astype(x.dtype).reshape(pairs.shape)

    return reference


def truncated(a, b):
    return math.trunc(Fraction(a, b))


def division_case(op, whole, inexact):
    reference = division(whole, inexact)
    return binary_case(op, reference, samples=division_samples, errors=BY_ZERO, tolerance=1)


def power_samples(make):
    yield Call(make(3, 4, low=1), make(4, low=0))
    yield Call(make.array([0, 1, 2]), make.array(0))
    yield Call(make(0), make())
    if make.is_float:
        yield from binary_samples(make)


def clip_samples(make):
    yield Call(make(3, 4), make.array(1), make.array(2))
    yield Call(make(3, 4), make(4, high=0), make(3, 1, low=1))
    yield Call(make(0), make.array(1), make.array(2))
    if make.is_float:
        yield Call(make.array([np.nan, np.inf, -np.inf]), make.array(-1), make.array(1))


def mergeadd_samples(make):
    yield from (Call(make(2, 3)), Call(make(2), make(2), make(2)), Call(make(0), make(0)))
    if make.is_float:  # Lost, were the sum kept in 16 bits.
        yield Call(make.array(2048), *[make.array(1)] * 64)


def biasadd_samples(make):
    yield Call(make(2, 3), make(3))
    yield Call(make(2, 3, 4), make(4))
    yield Call(make(2, 3), make(3), channels_first=True)
    yield Call(make(2, 3, 3, 3), make(3), channels_first=True)
    yield Call(make(2, 0, 3), make(0), channels_first=True)


def biasadd(x, bias, channels_first=False):
    axis = 1 if channels_first else -1
    return np.moveaxis(np.moveaxis(x, axis, -1) + bias, -1, axis)


def no_nan(function):
    def reference(x, y):
        result = np.array(function(x, y))
        result[np.broadcast_to(y == 0, result.shape)] = 0
        return result

    return in_double(reference)


def division_bp_case(op, slopes, errors=()):
    def samples(make):
        for left, right in [
            ((3, 4), (3, 4)),
            ((2, 1, 3), (4, 1)),
            ((5,), ()),
            ((), (2,)),
            ((0, 2), (2,)),
        ]:
            x, y = make(*left, low=-9, high=9), make(*right, low=1)
            yield Call(x, y, make(*np.broadcast_shapes(left, right)))

    def reference(x, y, grad):
        wide = [each.astype("float64") for each in np.broadcast_arrays(x, y, grad)]
        for each, slope in zip((x, y), slopes(*wide[:2]), strict=True):
            total = np.zeros(each.size)
            owners = np.broadcast_to(np.arange(each.size).reshape(each.shape), grad.shape)
            np.add.at(total, owners, wide[2] * slope)
            yield (
                total.astype("float64" if dtypes.is_float(x.dtype) else "int64")
                .astype(x.dtype)
                .reshape(each.shape)
            )

    return Case(
        f"{op}_bp",
        lambda *inputs: list(reference(*inputs)),
        samples,
        tolerance=2,
        gradient_of=op,
        errors=[(Call(X, X, X[0]), "and of grad must match"), *errors],
    )


def winner_samples(make):
    yield from (Call(make(2, 9), make(2, 9), make(2, 9)), Call(make()), Call(make(0), make(0)))
    yield Call(make(4), make(4), dtype="int64")
    if make.is_float:
        rows = [[np.nan, np.nan, 1, np.nan], [-np.inf, np.nan, np.nan, 1], [np.nan, np.nan, 1, 2]]
        yield Call(*make.array(rows))


def mergemaxindex(*arrays, dtype="int32"):
    def winner(values):
        return max(
            range(len(values)), key=lambda at: (not np.isnan(values[at]), np.nan_to_num(values[at]))
        )

    columns = np.stack(arrays, -1).astype("float64").reshape(-1, len(arrays))
    return np.array(list(map(winner, columns)), dtype).reshape(arrays[0].shape)


BP_BY_ZERO = [(Call([4, 5], [2, 0], [1, 1]), "nonzero in an integer division")]


CASES = [
    division_bp_case("realdiv", lambda x, y: (1 / y, -x / y**2)),
    division_bp_case("floordiv", lambda x, y: (0, 0), BP_BY_ZERO),
    division_bp_case("mod", lambda x, y: (1, -np.floor(x / y)), BP_BY_ZERO),
    Case(
        "mergemaxindex",
        mergemaxindex,
        winner_samples,
        numbered=[(Call(X, X, i_args=[10]), Call(X, X, dtype="int64"))],
        errors=[
            (Call(X, X[0]), "must match"),
            (Call(X, i_args=[5]), "dtype must be int32 or int64"),
        ],
    ),
    binary_case("add", in_double(np.add), tolerance=1),
    binary_case("subtract", in_double(np.subtract), tolerance=1),
    binary_case("multiply", in_double(np.multiply), tolerance=1),
    binary_case("multiply_no_nan", no_nan(np.multiply), tolerance=1),
    binary_case("squaredsubtract", in_double(lambda x, y: np.abs(x - y) ** 2), tolerance=1),
    binary_case("realdiv", in_double(np.divide), tolerance=1, errors=[(Call(X > 0, X), "float")]),
    binary_case("divide_no_nan", no_nan(np.divide), tolerance=1),
    division_case("divide", truncated, np.divide),
    division_case("floordiv", lambda a, b: a // b, lambda x, y: np.floor(x / y)),
    division_case("truncatediv", truncated, lambda x, y: np.trunc(x / y)),
    division_case("mod", lambda a, b: a % b, lambda x, y: x - np.floor(x / y) * y),
    division_case(
        "truncatemod", lambda a, b: a - truncated(a, b) * b, lambda x, y: x - np.trunc(x / y) * y
    ),
    binary_case(
        "Pow",
        in_double(np.power),
        samples=power_samples,
        tolerance=1,
        errors=[(Call(2, [1, -1]), r"0 or more in an integer power, got -1 at y\[1\]")],
    ),
    binary_case("maximum", in_double(np.maximum)),
    binary_case("minimum", in_double(np.minimum)),
    unary_case("negative", in_double(np.negative), rejects="uint8"),
    unary_case("abs", real_valued(np.abs), tolerance=1),
    binary_case("xdivy", in_double(lambda x, y: np.where(x == 0, 0, x / y)), tolerance=1),
    unary_case("sign", in_double(np.sign), tolerance=1),
    unary_case("square", in_double(np.square), tolerance=1),
    unary_case("reciprocal", in_double(np.reciprocal), rejects="int32", tolerance=1),
    Case(
        "clipbyvalue",
        reference=in_double(np.clip),
        samples=clip_samples,
        numbered=[(Call(X, t_args=[1, 2]), Call(X, 1, 2))],
        errors=[(Call(X, 1), "missing input 'high'"), (Call(X, X.T, 1), "do not broadcast")],
    ),
    Case(
        "mergeadd",
        reference=in_double(lambda *arrays: np.sum(arrays, 0)),
        samples=mergeadd_samples,
        tolerance=1,
        errors=[(Call(X, X[0]), r"must match, got \[2, 3\] and \[3\]")],
    ),
    Case(
        "biasadd_bp",
        reference=lambda x, bias, grad: (grad, grad.sum(0)),
        samples=lambda make: [Call(make(rows, 3), make(3), make(rows, 3)) for rows in (2, 0)],
        dtypes=("float32", "float64"),
        tolerance=1,
        gradient_of="biasadd",
        numbered=[(Call(X[None], [1, 2], X[None], b_args=[1]), (X[None], X.sum(1)), "BiasAddGrad")],
        errors=[(Call(X, X[0], X[0]), "the forward result and of grad must match")],
    ),
    Case(
        "biasadd",
        reference=in_double(biasadd),
        samples=biasadd_samples,
        tolerance=1,
        numbered=[
            (Call(X[None], [1, 2], b_args=[1]), Call(X[None], [1, 2], channels_first=True)),
            (Call(X[0], X[1], i_args=[]), X[0] + X[1], "bias_add"),
        ],
        errors=[
            (Call(X, [1]), r"axis 1 and of bias must match, got \[3\] and \[1\]"),
            (Call(X, X), "bias must have rank 1"),
            (Call(X[0], X[0]), "x must have rank 2 or more"),
        ],
    ),
]
