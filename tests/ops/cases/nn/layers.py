import numpy as np

from tests.ops.backward import derived_case
from tests.ops.case import Call, Case, Maker
from tests.ops.elementwise import in_double

DTYPES = ("float16", "float32", "float64")
X, W, B = (Maker("float32")(*shape) for shape in [(2, 3), (3, 3), (3,)])
CUBE = Maker("float32")(2, 3, 2)


def dense(x, w, b, transpose_w=False):
    return x @ (w.T if transpose_w else w) + b


def dense_samples(make):
    return [Call(make(2, 3), make(3, 4), make(4)), Call(make(0, 3), make(3, 2), make(2))]


def crelu(x):
    both = np.concatenate([x, -x], -1)
    return both * (both.real > 0)


def prelu(x, alpha):
    return np.where(x.real < 0, alpha * x, x)


DENSE_ERRORS = [(Call(B, W, B), "x must have rank 2"), (Call(X, W, B[:2]), "must match")]
DENSE = Case(
    "xw_plus_b",
    in_double(dense),
    lambda make: [*dense_samples(make), Call(make(2, 3), make(4, 3), make(4), transpose_w=True)],
    DENSE_ERRORS,
    [(Call(X, W, B, i_args=[1]), Call(X, W, B, transpose_w=True))],
    DTYPES,
    tolerance=4,
)
CRELU = Case(
    "crelu",
    lambda x: abs(crelu(x)),
    lambda make: [Call(make(2, 3)), Call(make(0, 2))],
    [(Call(1.0), "rank 0")],
    dtypes=DTYPES,
)
PRELU = Case(
    "prelu",
    prelu,
    lambda make: [Call(make(2, 3, 2), make(3, 1)), Call(make(0, 2), make())],
    [(Call(B, X), "broadcast"), (Call(X, B, i_args=[2]), "shared_axes must be from 1 to 1")],
    [(Call(CUBE, B, i_args=[2]), Call(CUBE, B[:, None]))],
    DTYPES,
)

CASES = [
    DENSE,
    derived_case(DENSE, dense),
    CRELU,
    derived_case(CRELU, crelu),
    PRELU,
    derived_case(
        PRELU,
        prelu,
        numbered=[(Call(-X * X, B[None], X, i_args=[]), [B * X, (-X * X * X).sum(0)[None]])],
    ),
    Case(
        "relu_layer",
        in_double(lambda *inputs: dense(*inputs).clip(0)),
        dense_samples,
        DENSE_ERRORS,
        [(Call(X, W, B[None], t_args=[-1]), dense(X, W, B).clip(-1))],
        DTYPES,
        tolerance=4,
    ),
    Case(
        "embedding_lookup",
        lambda table, ids: table[ids],
        lambda make: [Call(make(4, 2), np.array([[3, 0, 3]])), Call(make(2), np.int32([]))],
        [(Call(X, [2]), r"must be in \[0, 2\)")],
        [(Call(*W, [2.0, 0.0], i_args=[0]), W[[2, 0]]), (Call(W, [1], i_args=[0]), W[[1]])],
        ("int32", *DTYPES),
    ),
]
