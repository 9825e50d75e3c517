import numpy as np

from tests.ops.case import Call, Case
from tests.ops.cases.linalg.decomposition import NOT_A_MATRIX, NOT_SQUARE, by_member, square_samples
from tests.ops.cases.linalg.solvers import EYE
from tests.ops.elementwise import in_double

DTYPES = ("float16", "float32", "float64")


def cofactors(x):
    minors = [
        (-1) ** (i + j) * np.linalg.det(np.delete(np.delete(x, i, 0), j, 1))
        for i, j in np.ndindex(x.shape)
    ]
    return [np.reshape(minors, x.shape)]


def cofactor_samples(make):
    yield from (Call(make(2, 3, 3)), Call(make(0, 2, 2)))
    yield Call(make.array([[[1, 3], [2, 6]], [[0, 0], [0, 0]], [[1, 2], [3, 4]]]))


def root(x):
    values, vectors = np.linalg.eig(x)
    return [(vectors * np.sqrt(values.astype(complex)) @ np.linalg.inv(vectors)).real]


def lower_logdet(x):
    return [np.linalg.slogdet(np.tril(x) + np.tril(x, -1).T)[1]]


CASES = [
    Case(
        "trace",
        in_double(lambda x: np.trace(x, axis1=-2, axis2=-1)),
        lambda make: [Call(make(2, 3, 4)), Call(make(0, 0))],
        [NOT_A_MATRIX],
        dtypes=("int32", *DTYPES),
        tolerance=2,
    ),
    *(
        Case(op, by_member(function), square_samples, [NOT_SQUARE], dtypes=DTYPES, tolerance=4)
        for op, function in (
            ("log_matrix_determinant", lambda x: [np.linalg.slogdet(x)[1]]),
            ("logdet", lower_logdet),
        )
    ),
    Case("matrix_cofactor", by_member(cofactors), cofactor_samples, [NOT_SQUARE], (), DTYPES, 16),
    Case(
        "sqrtm",
        by_member(root),
        square_samples,
        [
            NOT_SQUARE,
            (Call(np.array([EYE, -EYE])), r"x\[1\] has no real principal square root"),
            (Call([[0.0, 1.0], [0.0, 0.0]]), "has no real principal square root"),
        ],
        tolerance=8,
    ),
]
