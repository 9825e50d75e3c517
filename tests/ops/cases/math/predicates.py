import operator

import numpy as np

from tests.ops.case import Call, Case
from tests.ops.elementwise import X

DTYPES = ("int32", "float16", "float32")
MASK = np.array([[True, False, True], [False, False, True]])
TESTS = {
    "close": lambda x, y: abs(x - y) <= 1e-5,
    "not_equals": operator.ne,
    "greater": operator.gt,
    "abs_less_equal": lambda x, y: abs(x) <= y,
    "not_is_finite": lambda x, y: ~np.isfinite(x),
}


def scalar_case(op, compare):
    return Case(
        op,
        lambda x, y: compare(x.item(), y.item()),
        lambda make: [Call(make.array([[2]]), make.array(y)) for y in (1, 2, 3)],
        [(Call(X, 1), r"x must hold one element, got shape \[2, 3\]")],
        dtypes=DTYPES,
        takes_empty=False,
    )


def order_case(op, compare):
    return Case(
        op,
        lambda x: all(map(compare, x.flat[:-1], x.flat[1:])),
        lambda make: [Call(make.array(x)) for x in ([[1, 2], [3, 4]], [1, 1], [2, 1], 5, [])],
        [(Call(1j), "complex64")],
        dtypes=DTYPES,
    )


def choose(x, y, test):
    chosen = x[TESTS[test](x, y)]
    return chosen, np.int64(chosen.size)


def place(condition, x, y):
    x = x.copy()
    np.place(x, condition, y)
    return x


CASES = [
    *(scalar_case(f"{x}_scalar", getattr(operator, x)) for x in ("eq", "lt", "gt")),
    scalar_case("neq_scalar", operator.ne),
    scalar_case("lte_scalar", operator.le),
    scalar_case("gte_scalar", operator.ge),
    order_case("is_non_decreasing", operator.le),
    order_case("is_strictly_increasing", operator.lt),
    Case(
        "is_numeric_tensor",
        lambda x: x.dtype != bool,
        lambda make: [Call(make(2)), Call(make(0))],
        [(Call(X, X), "at most 1")],
        dtypes=("bool", *DTYPES),
    ),
    Case(
        "choose",
        choose,
        lambda make: [
            Call(make.array([[-2, 0], [1, 3]]), make.array([2, 3]), test=x) for x in TESTS
        ],
        [
            (Call(X, 0, i_args=[16]), "mode must be from 0 to 15"),
            (Call(X, X.T, test="less"), "bro"),
        ],
        [(Call([1.0], [0.0, 2.0], i_args=[3]), [np.float32([2]), 1])],
        DTYPES,
    ),
    Case(
        "where_np",
        place,
        lambda make: (
            [Call(mask, make(2, 3), make(2)) for mask in (MASK, MASK & False)]
            + [Call(MASK[:0], make(0, 3), make())]
        ),
        [(Call(MASK, X), "together or not at all"), (Call(MASK, X.T, X), "must match")],
        [
            (Call(MASK, i_args=[]), np.nonzero(MASK)),
            (Call(MASK & False, i_args=[]), np.zeros(0, np.int64)),
            (Call([1, 0], X + 1, X, i_args=[]), np.float32([[1] * 3, [0] * 3])),
        ],
        DTYPES,
    ),
]
