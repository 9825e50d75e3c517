import numpy as np

from tests.ops.backward import by_unit_steps
from tests.ops.case import Call, Case
from tests.ops.cases.array.indexing import slice_, strided_slice, strided_slice_samples

X = np.arange(6, dtype=np.float32).reshape(2, 3)
MISFIT = "the forward result and of grad must match"
LAST_ROW = np.float32([[0, 0, 0], [0, 1, 2]])


def slice_bp_samples(make):
    yield Call(make(3, 4), np.array([1, 2]), np.array([1, -1]), make(1, 2))
    yield Call(make(3), np.array([3]), np.array([0]), make(0))


def strided_bp_samples(make):
    for call in strided_slice_samples(make):
        x, *bounds = call.inputs
        yield Call(x, make(*strided_slice(*call.inputs).shape), *bounds, **call.arguments)


CASES = [
    Case(
        "slice_bp",
        reference=lambda x, begin, size, grad: by_unit_steps(slice_)(x, grad, begin, size),
        samples=slice_bp_samples,
        numbered=[
            (Call(X, X[:1], i_args=[1, 0, 1, -1]), LAST_ROW),
            (Call(X, [1.0, 0], [1.0, 3], X[:1], i_args=[]), LAST_ROW),
        ],
        errors=[(Call(X, [0, 0], [1, 1], X), MISFIT), (Call(X, X, i_args=[0]), "2 equal lists")],
        dtypes=("float32", "float64"),
        gradient_of="slice",
    ),
    Case(
        "strided_slice_bp",
        reference=by_unit_steps(strided_slice),
        samples=strided_bp_samples,
        numbered=[
            (Call(X, X[0], i_args=[0, 0, 0, 0, 0, 1, 2, 1]), LAST_ROW),
            (Call(X, X[0], [1], [0], [1], i_args=[0, 0, 1, 0, 0]), LAST_ROW),
            (Call(X[0], X[0, 2], i_args=[0, 0, 0, 0, 0, 1, 3, 1]), np.float32([0, 2, 2])),
        ],
        errors=[(Call(X, X, [0], [1]), MISFIT)],
        dtypes=("float32", "float64"),
        gradient_of="strided_slice",
    ),
]
