import numpy as np

from tests.ops.backward import derived_case
from tests.ops.case import Call, Case
from tests.ops.elementwise import X

DTYPES = ("int32", "float16", "float32", "float64")
NEGATIVE = [(Call(-1), "rows must")]


def eye(rows, columns=None, batch=(), dtype="float32"):
    matrix = np.eye(rows, columns, dtype=dtype)
    return np.broadcast_to(matrix, (*batch, *matrix.shape))


def triu_case(dtypes):
    return Case(
        "triu",
        np.triu,
        lambda make: [Call(make(2, 3, 4), k=-1), Call(make(3), k=1), Call(make(0, 2))],
        [(Call(1.0), "x must have rank 1 or more")],
        [(Call(X + 1, i_args=[1]), Call(X + 1, k=1))],
        dtypes,
    )


CASES = [
    Case(
        "eye",
        eye,
        lambda make: [Call(make.array(0)), Call(*map(make.array, (2, 3, [2, 1])), dtype="bool")],
        NEGATIVE,
        [
            (Call(i_args=[-102, 2, 3, 4], t_args=[9]), Call(2, 3, [4], dtype="int32")),
            (Call([2], [3], i_args=[]), Call(2, 3)),
        ],
        ("int32", "int64"),
    ),
    Case(
        "tri",
        lambda rows, columns=None, k=0, dtype="float32": np.tri(rows, columns, k, dtype),
        lambda make: [Call(make.array(0)), Call(make.array(3), make.array(4), k=-1, dtype="int8")],
        NEGATIVE,
        [(Call(i_args=[2, 3, 1]), Call(2, 3, k=1))],
        ("int32", "int64"),
    ),
    triu_case(("bool", *DTYPES)),
    derived_case(triu_case(DTYPES[1:]), np.triu),
    Case(
        "meshgrid",
        np.meshgrid,
        lambda make: [
            Call(make(2), make(3), make(2, 2)),
            Call(make(0), make(), indexing="ij"),
            Call(make(2)),
        ],
        [(Call(X, indexing="yx"), "expected 'xy' or 'ij'")],
        [(Call([1, 2], [3], i_args=[0]), Call([1, 2], [3], indexing="ij"))],
        DTYPES,
    ),
]
