from dataclasses import replace

import numpy as np

from tests.ops.backward import derived_case
from tests.ops.case import Call, Case
from tests.ops.elementwise import X, in_double


def matmul_samples(make):
    yield Call(make(2, 3), make(3, 4))
    yield Call(make(3, 2), make(3, 4), transpose_a=True)
    yield Call(make(2, 1, 2, 3), make(3, 4, 3), transpose_b=True)
    yield Call(make(3), make(2, 4, 3), transpose_a=True, transpose_b=True)
    yield Call(make(2, 3, 4), make(3), transpose_a=True, transpose_b=True)
    yield Call(make(2, 0), make(0, 4))
    for a, b in [((3,), (3,)), ((3,), (3, 4)), ((2, 3), (3,)), ((3, 3, 3), (3,)), ((0,), (0,))]:
        yield Call(make(*a), make(*b))
    yield Call(make(2, 4, 3), make(2, 3), transpose_b=True)
    yield Call(make(0, 2, 3), make(3, 1))
    yield Call(make.array(np.ones((1, 4096))), make.array(np.ones((4096, 1))))


def matmul(a, b, transpose_a=False, transpose_b=False):
    rows, columns = "i" * (a.ndim > 1), "k" * (b.ndim > 1)
    left = f"j{rows}" if transpose_a else f"{rows}j"
    right = f"{columns}j" if transpose_b else f"j{columns}"
    return np.asarray(np.einsum(f"...{left},...{right}->...{rows}{columns}", a, b))


def matrix_transpose(x, conjugate=False):
    return np.matrix_transpose(np.conj(x) if conjugate and np.iscomplexobj(x) else x)


def cross(a, b):
    return np.roll(a, -1, -1) * np.roll(b, 1, -1) - np.roll(a, 1, -1) * np.roll(b, -1, -1)


CASES = [
    Case(
        "cross",
        reference=in_double(cross),
        samples=lambda make: [Call(make(*a), make(3)) for a in [(3,), (2, 4, 3), (0, 3)]],
        tolerance=1,
        errors=[(Call(X, X.T), r"b must end in an axis of size 3, got shape \[3, 2\]")],
    ),
    Case(
        "matmul",
        reference=in_double(matmul),
        samples=matmul_samples,
        tolerance=1,
        numbered=[
            (Call(X, X, i_args=[0, 1]), Call(X, X, transpose_b=True)),
            (Call([[1], [2]], [[3]], i_args=[0, 0, 1], t_args=[2]), np.array([[6, 12]])),
        ],
        errors=[
            (Call(X, X), r"cannot multiply shapes \[2, 3\] and \[2, 3\]"),
            (Call(X, X.T, transpose_a=True), r"\[3, 2\] and \[3, 2\], as transposed"),
            (Call(X, 1.0), "b must have rank 1 or more"),
            (Call(1.0, X), "a must have rank 1 or more"),
            (Call(X[0], X), r"cannot multiply shapes \[3\] and \[2, 3\]"),
            (Call(X.T, X[0]), r"cannot multiply shapes \[3, 2\] and \[3\]"),
            (Call(np.ones((2, 1, 1)), np.ones((3, 1, 1))), "do not broadcast"),
        ],
    ),
    Case(
        "matrix_transpose",
        reference=matrix_transpose,
        samples=lambda make: [
            Call(make(2, 3)),
            Call(make(2, 3, 4), conjugate=True),
            Call(make(0, 2)),
        ],
        errors=[(Call(X[0]), "x must have rank 2 or more")],
    ),
]
CASES.append(
    derived_case(
        replace(
            next(case for case in CASES if case.op == "matmul"),
            samples=lambda make: [
                Call(make(2, 3, 2), make(3, 4), transpose_a=True),
                Call(make(3), make(3, 0)),
            ],
            dtypes=("float16", "float32", "float64"),
        ),
        matmul,
        numbered=[
            (
                Call([[1.0], [2.0]], [[3.0]], [[1.0, 0.0]], i_args=[0, 0, 1], t_args=[2]),
                [np.float32([[6], [0]]), np.float32([[2]])],
            )
        ],
    )
)
