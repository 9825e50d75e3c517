from dataclasses import replace

import numpy as np
from scipy import special

from tests.ops.backward import derived_case
from tests.ops.case import Call, Case, Maker
from tests.ops.cases.math.reduction import position_case
from tests.ops.elementwise import in_double

DTYPES = ("float16", "float32", "float64")
X = Maker("float32")(2, 3)
ERRORS = [(Call(X, 2), "axis 2 is out of range")]


def samples(make, **named):
    yield Call(make(2, 3))
    yield Call(make(2, 3, 4), np.array([-1, 0]), keep_dims=True, **named)
    yield Call(make(0, 3), np.array(1))


def along(function):
    """Makes a function with NumPy's `axis` and `keepdims` take an op's axes."""

    def reduction(x, axes=None, keep_dims=False, **named):
        axis = None if axes is None else tuple(np.ravel(axes))
        return function(x, axis=axis, keepdims=keep_dims, **named)

    return reduction


def widened(function):
    return lambda x, *rest, **named: in_double(lambda x: function(x, *rest, **named))(x)


def case(op, function, errors=ERRORS, numbered=None, **named):
    numbered = numbered or [(Call(X, i_args=[1], t_args=[1]), Call(X, 1, keep_dims=True))]
    reference = widened(along(function))
    return Case(op, reference, lambda x: samples(x, **named), errors, numbered, DTYPES, 4)


def with_bp(op, function, **named):
    """`function` is analytic, for complex steps."""
    forward = case(op, function, **named)
    loose = Call(X, X[:1, :2], i_args=[1, 1], b_args=[False]), Call(X, X[0, :2], 1)
    return forward, derived_case(forward, along(function), numbered=[loose])


def magnitude(x):
    return x * np.sign(x.real)


def variance(x, unbiased=False, *, axis, keepdims):
    squares = ((x - x.mean(axis, keepdims=True)) ** 2).sum(axis, keepdims=keepdims)
    return squares / (np.ones(x.shape).sum(axis, keepdims=keepdims) - unbiased)


def dot(x, y, axes=None, keep_dims=False):
    return along(np.sum)(x * y, axes, keep_dims)


def norm(x, order=2, **where):
    return np.sum(abs(x) ** order, **where) ** (1 / order)


def percentile(x, q, interpolation="nearest", **where):
    if not x.size:
        return x.sum(**where)
    return np.percentile(x, q, method=interpolation, **where)


def percentile_samples(make):
    yield from (Call(*call.inputs, **call.arguments, q=35) for call in samples(make))
    yield from (Call(make(2, 6), np.array(1), q=50, interpolation=x) for x in ("lower", "higher"))


def magnitude_case(op, function):
    plain = position_case(op, lambda x, axis: function(abs(x.astype(float)), axis))
    numbered = [(Call([[1, -3], [-128, 0]], i_args=[0, 1]), function([1, 3, 128, 0]))]
    return replace(plain, dtypes=("int8", "uint8", *DTYPES), numbered=numbered)


DOT = Case(
    "reduce_dot",
    lambda x, y, *rest, **named: in_double(lambda x, y: dot(x, y, *rest, **named))(x, y),
    lambda make: [
        Call(make(*call.inputs[0].shape), *call.inputs, **call.arguments) for call in samples(make)
    ],
    [(Call(X, X[0]), "the shapes of x and y must match")],
    dtypes=DTYPES,
    tolerance=4,
)

CASES = [
    *with_bp("reduce_norm1", lambda x, **where: magnitude(x).sum(**where)),
    *with_bp("reduce_sqnorm", lambda x, **where: (x * x).sum(**where)),
    *with_bp("reduce_norm_max", lambda x, **where: magnitude(x).max(**where, initial=0)),
    *with_bp("reduce_variance", variance, unbiased=True),
    *with_bp("reduce_stdev", lambda *x, **where: np.sqrt(variance(*x, **where)), unbiased=True),
    DOT,
    derived_case(DOT, dot, numbered=[(Call(X, X, [[2]], i_args=[]), [2 * X, 2 * X])]),
    replace(
        case("reduce_logsumexp", special.logsumexp),
        samples=lambda make: [
            *samples(make),
            Call(make.array([[900, 896], [-np.inf, -np.inf], [np.inf, 1]]), np.array(1)),
        ],
    ),
    case(
        "norm",
        norm,
        [(Call(X, order=0), "order must be positive"), (Call(X, t_args=[5]), "needs an order")],
        [(Call(X, t_args=[4], i_args=[0]), abs(X).max(0)), (Call(X, t_args=[2]), abs(X).sum())],
        order=3,
    ),
    replace(
        case("moments", None),
        reference=lambda *x, **named: [widened(along(f))(*x, **named) for f in (np.mean, np.var)],
    ),
    Case(
        "sufficient_statistics",
        lambda x, axes: [
            x.dtype.type(x.shape[axes] if x.size else 0),
            *(widened(along(np.sum))(y, axes) for y in (x, x * x)),
        ],
        lambda make: [Call(make(2, 3), np.array(1)), Call(make(0, 3), np.array(0))],
        ERRORS,
        [(Call([1.0, 2.0], [], t_args=[0.5]), list(np.float32([2, 3, 5, 0.5])))],
        ("int32", *DTYPES),
        tolerance=4,
    ),
    Case(
        "normalize_moments",
        lambda n, s, q, shift=0: [s / n + shift, in_double(lambda s, q: q / 4 - s * s / 16)(s, q)],
        lambda make: [Call(make.array(4), make(n), make(n), shift=2) for n in (3, 0)],
        [(Call(1, X, X[0]), "sum and sum_of_squares must match")],
        [(Call([[4]], X, X, t_args=[2]), Call(4, X, X, shift=2))],
        DTYPES,
        tolerance=4,
    ),
    Case(
        "zero_fraction",
        lambda x: np.float64((x == 0).sum()) / x.size,
        lambda make: [Call(make.array([[0, 1, 0], [2, 1, 0]])), Call(make(0))],
        [(Call(1j), "complex64")],
        dtypes=("bool", "int32", *DTYPES),
    ),
    magnitude_case("argamax", np.nanargmax),
    magnitude_case("argamin", np.nanargmin),
    Case(
        "percentile",
        widened(along(percentile)),
        percentile_samples,
        [(Call(X, q=101), "q must be from 0 to 100"), (Call(X[:0], q=1), "nothing to choose")],
        [(Call([4, 1, 3, 2], t_args=[50]), 2), (Call([4, 1, 3, 2], t_args=[50, 1, 1]), [[3]])],
        ("int32", "bfloat16", *DTYPES),
    ),
]
