import numpy as np

from tests.ops.backward import derived_case
from tests.ops.case import Call, Case

X = np.float32([[3, 4], [0, 0.5]])
DTYPES = ("float32", "float64")
ERRORS = [(Call(X, max_norm=-1), "max_norm must not be negative")]


def samples(make):
    yield Call(make(2, 3), max_norm=0.25)
    yield Call(make.array([[3, -4], [0.1, 0.2], [0, 0]]), np.array([-1]), max_norm=1.5)
    yield Call(make(0, 2), np.array([0]), max_norm=1)


def scale(norm, max_norm):
    """It is analytic, so that complex steps differentiate it."""
    return max_norm / np.where(norm.real > max_norm, norm, max_norm)


def norm_cases(name, is_average):
    def clipped(x, axes=None, *, max_norm):
        along = tuple(range(x.ndim) if axes is None else axes)
        count = max(np.prod([x.shape[axis] for axis in along]), 1) if is_average else 1
        norm = np.sqrt((x * x).sum(along, keepdims=True)) / count
        return (x * scale(norm, max_norm)).astype(x.dtype)

    numbered = [(Call(X, i_args=[1], t_args=[2]), Call(X, [1], max_norm=2))]
    forward = Case(name, clipped, samples, ERRORS, numbered, DTYPES, tolerance=2)
    by_number = [(Call(X, X, i_args=[1], t_args=[2]), Call(X, X, [1], max_norm=2))]
    return forward, derived_case(forward, clipped, numbered=by_number)


def clip_by_global_norm(*arrays, max_norm):
    norm = np.linalg.norm(np.concatenate([x.ravel() for x in arrays]))
    return [*((x * scale(norm, max_norm)).astype(x.dtype) for x in arrays), norm]


CASES = [
    *norm_cases("clipbynorm", is_average=False),
    *norm_cases("clipbyavgnorm", is_average=True),
    Case(
        "clip_by_global_norm",
        reference=clip_by_global_norm,
        samples=lambda make: [
            Call(make(2, 3), make(0), make(2), max_norm=0.5),
            Call(make(3), max_norm=100),
        ],
        numbered=[(Call(X[0], t_args=[2.5]), (np.float32([1.5, 2]), np.float32(5)))],
        errors=ERRORS,
        dtypes=DTYPES,
        tolerance=2,
    ),
]
