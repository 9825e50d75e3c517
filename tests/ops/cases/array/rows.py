import numpy as np

from tests.ops.case import Call, Case
from tests.ops.elementwise import X, in_double


def mask_samples(make):
    yield Call(make(4, 3), np.array([1, 0, 2, 0]), make())
    yield Call(make(2, 2), np.array([[False], [True]]), make(1))
    yield Call(make(0, 3), np.float32([]), make())
    if make.is_float:
        yield Call(make.array([[np.nan, np.inf], [1, 2]]), np.float32([[0], [1]]), make.array(0))


def set_values_by_mask(a, mask, value):
    result = a.copy()
    result[mask.ravel() == 0] = value
    return result


def update_case(op, shaped):
    def samples(make):
        rows = np.array([2, 0, 2, 2])
        yield Call(make(3, 2), make(4, 2), shaped(rows), make(), make())
        yield Call(make(3, 2), make(4, 2), rows.astype(np.uint8), make(1), make(1))
        yield Call(make(3, 2), make(0, 2), shaped(rows[:0]), make(), make())

    def reference(c, a, idx, alpha, beta):
        def updated(c, a, alpha, beta):
            result = c.copy()
            for row, terms in zip(idx.ravel(), a, strict=True):
                result[row] += alpha * (terms - beta * c[row])
            return result

        return in_double(updated)(c, a, alpha, beta)

    rows = shaped(np.array([0, 1]))
    return Case(
        op,
        reference,
        samples,
        tolerance=2,
        numbered=[(Call(X + 1, X, rows, t_args=[2, 3]), Call(X + 1, X, rows, 2, 3))],
        errors=[
            (Call(X, X, rows + 1, 1, 1), r"idx must be in \[0, 2\), got 2"),
            (Call(X, X, rows - 1, 1, 1), "got -1"),
            (Call(X, X, rows.T, 1, 1), "idx must have shape"),
            (Call(X.T, X, rows, 1, 1), "the widths of c and a must match"),
            (Call(X, X, rows, X, 1), "alpha must be a scalar"),
        ],
    )


CASES = [
    Case(
        "set_values_by_mask",
        set_values_by_mask,
        mask_samples,
        numbered=[(Call(X, [0, 1], t_args=[5]), Call(X, [0, 1], 5))],
        errors=[
            (Call(X, [[0, 1]], 0), r"mask must have shape \[2, 1\] or \[2\], got \[1, 2\]"),
            (Call(X, [0, 1], X), "value must be a scalar"),
        ],
    ),
    Case(
        "scale_rows_by_col",
        in_double(lambda a, s: (a.T * s.ravel()).T),
        lambda make: [
            Call(make(3, 3), make(3, 1)),
            Call(make(2, 4), make(2)),
            Call(make(0, 2), make(0, 1)),
        ],
        tolerance=1,
        errors=[(Call(X, X), "s must have shape"), (Call(X[0], X[0]), "a must have rank 2")],
    ),
    Case(
        "prefixsum_row",
        in_double(lambda a: a @ np.tri(a.shape[1], dtype=a.dtype).T),
        lambda make: [Call(make(3, 5)), Call(make(0, 2)), Call(make(2, 0))],
        tolerance=1,
        errors=[(Call(X[0]), "a must have rank 2")],
    ),
    Case(
        "diagonalize",
        lambda a: np.diag(np.diag(a)),
        lambda make: [Call(make(3, 3)), Call(make(1, 1)), Call(make(0, 0))],
        errors=[(Call(X), r"a must be square, got shape \[2, 3\]")],
    ),
    update_case("update_select_rows_by_rowidx", lambda rows: rows[None]),
    update_case("update_select_rows_by_colidx", lambda rows: rows[:, None]),
]
