import numpy as np

from tests.ops.case import Call, Case
from tests.ops.elementwise import X, binary_case, binary_samples, unary_case


def equality_samples(make):
    yield from binary_samples(make)
    yield Call(make(2, 3), make(3), require_broadcast=False)
    yield Call(make(2, 3), make(2), require_broadcast=False)
    yield Call(make(2), make(0), require_broadcast=False)


def equality_case(op, compare, mismatch):
    def reference(x, y, require_broadcast=True):
        try:
            return compare(x, y)
        except ValueError:
            return mismatch

    return binary_case(op, reference, samples=equality_samples)


def select_samples(make):
    mask = np.array([[True, False, True], [False, False, True], [True, True, False]])
    yield Call(mask, make(3, 3), make(3, 3))
    yield Call(mask[0], make(2, 1), make())
    yield Call(mask[:0], make(3), make(3))
    for condition in (mask, mask[0], np.array(False)):
        yield Call(condition, make(3, 3), make(3, 3), by_rows=True)


def select(condition, x, y, by_rows=False):
    return np.where(condition.T, x.T, y.T).T if by_rows else np.where(condition, x, y)


def logic_case(name, function):
    x, y = np.array([0, 0, 0.5, 2]), np.array([0, 1, 0, 4])
    numbered = [(Call(x, y, i_args=[]), function(x, y).astype(float))]
    return binary_case(f"boolean_{name}", function, dtype="bool", numbered=numbered)


CASES = [
    Case(
        "check_among",
        lambda x, allowed: x,
        lambda make: [Call(make.array(3), allowed=[1, 3])],
        errors=[
            (Call(2, allowed=[1, 3], message="mode"), r"mode: x must be among \[1, 3\], got 2")
        ],
        takes_empty=False,
    ),
    Case(
        "check_numerics",
        lambda x, message="": x,
        lambda make: [Call(make(2, 3), message="loss"), Call(make()), Call(make(0))],
        numbered=[(Call([1.0], "loss", i_args=[]), Call([1.0]))],
        errors=[
            (Call([np.nan], "loss", i_args=[]), "loss: x must be finite"),
            (Call([1, np.nan], message="loss"), r"loss: x must be finite, got nan at x\[1\]"),
            (Call(-np.inf), "check_numerics: x must be finite, got -inf"),
        ],
    ),
    equality_case("equals", np.equal, False),
    equality_case("not_equals", np.not_equal, True),
    binary_case("less", np.less),
    binary_case("less_equal", np.less_equal),
    binary_case("greater", np.greater),
    binary_case("greater_equal", np.greater_equal),
    *(logic_case(name, getattr(np, f"logical_{name}")) for name in ("and", "or", "xor")),
    unary_case(
        "boolean_not",
        np.logical_not,
        rejects="int32",
        numbered=[(Call([0, 2], X, i_args=[]), np.array([True, False]))],
    ),
    unary_case("is_nan", np.isnan),
    unary_case("is_inf", np.isinf),
    unary_case("is_finite", np.isfinite),
    Case(
        "select",
        reference=select,
        samples=select_samples,
        dtypes=("bool", "uint8", "int64", "bfloat16", "float32", "complex128"),
        errors=[
            (Call(X, X, X), "condition must be bool"),
            (Call([True, False], X, X), "do not broadcast"),
            (Call([True] * 3, X, X, by_rows=True), "x's leading axes must match"),
            (Call(True, X, X[0], by_rows=True), "shapes of x and y must match"),
        ],
        numbered=[
            (Call([[1, 0]], [[1, 2], [3, 4]], [[0, 0]] * 2, i_args=[]), np.array([[1, 2], [0, 0]])),
            (Call(X > 0, X, 0, i_args=[]), Call(X > 0, X, 0)),
        ],
    ),
]
