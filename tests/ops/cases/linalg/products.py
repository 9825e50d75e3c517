import numpy as np

from tests.ops.backward import by_complex_steps
from tests.ops.case import Call, Case, Maker
from tests.ops.elementwise import in_double

DTYPES = ("float16", "float32", "float64")
A, B = Maker("float32")(2, 3), Maker("float32")(3, 4)
# The shapes of a and b, and their axes.
CONTRACTIONS = [((2, 3, 4), (4, 1, 2), [-1, 0], [0, 2]), ((2,), (3,), [], []), ((2, 0), (0,), 1, 0)]


def tensordot(a, b, a_axes, b_axes):
    return np.tensordot(a, b, (np.ravel(a_axes).tolist(), np.ravel(b_axes).tolist()))


def contractions(make):
    for a, b, *axes in CONTRACTIONS:
        yield Call(make(*a), make(*b), *(np.array(each, np.int64) for each in axes))


def contractions_with_grad(make):
    for call in contractions(make):
        yield Call(*call.inputs[:2], make(*tensordot(*call.inputs).shape), *call.inputs[2:])


def products(*matrices, alpha=(1, 1), transpose_a=False):
    pairs = zip(alpha, matrices[:2], matrices[2:], strict=True)
    return [
        in_double(lambda a, b, by=by: float(by) * (a.T if transpose_a else a) @ b)(a, b)
        for by, a, b in pairs
    ]


CASES = [
    Case(
        "axpy",
        in_double(lambda x, y, alpha=1: alpha * x + y),
        lambda make: [Call(make(2, 3), make(2, 3), make()), Call(make(0), make(0))],
        [(Call(A, B), "the shapes of x and y must match")],
        [(Call(A, A, t_args=[2]), 3 * A)],
        DTYPES,
        tolerance=2,
    ),
    Case(
        "tensormmul",
        lambda a, b, *axes: in_double(lambda a, b: tensordot(a, b, *axes))(a, b),
        contractions,
        [
            (Call(A, B, 0, 0), "the sizes along a_axes and b_axes must match"),
            (Call(A, B, [1, 1], [0, 0]), "an axis twice"),
            (Call(A, B, i_args=[2, 1]), "i_args must be n, a's n axes"),
        ],
        [(Call(A, B, i_args=[1, 1, 1, 0]), A @ B)],
        ("int32", "complex64", "bfloat16", *DTYPES),
        tolerance=8,
    ),
    Case(
        "tensormmul_bp",
        lambda a, b, grad, *axes: by_complex_steps(
            lambda *x: [tensordot(*x, *axes)], [a, b], [grad]
        ),
        contractions_with_grad,
        [(Call(A, B, A, 1, 0), "the forward result and of grad must match")],
        [(Call(A, B, np.ones(8), i_args=[1, 1, 1, 0]), Call(A, B, np.ones((2, 4), "f"), 1, 0))],
        DTYPES,
        tolerance=8,
        gradient_of="tensormmul",
    ),
    Case(
        "batched_gemm",
        products,
        lambda make: [
            Call(make(2, 3), make(0, 2), make(3, 1), make(2, 2)),
            Call(make(3, 2), make(1, 2), make(3, 1), make(1, 2), alpha=make(2), transpose_a=True),
        ],
        [(Call(A, B, A), "must come in pairs")],
        [
            (Call([2], [0], A, B, i_args=[1, 112, 2, 4, 3, 3, 4, 2, 1]), 2 * A @ B),
            (
                Call([1], [0], *map(np.asfortranarray, (A, B)), i_args=[0, 111, 2, 4, 3, 2, 3]),
                A @ B,
            ),
        ],
        DTYPES,
        tolerance=8,
    ),
]
