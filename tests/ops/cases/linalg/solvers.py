import numpy as np
from scipy import linalg

from tests.ops.case import Call, Case
from tests.ops.elementwise import X, in_double

EYE, B = np.eye(2, dtype="f"), X + 1
A = np.float32([[1, 2], [3, 5]])
SECOND_SINGULAR = np.stack([EYE, 0 * EYE, EYE])


def regular(make, *batch, size=3):
    return make.array(make(*batch, size, size, low=-1, high=1) + 2 * size * np.eye(size))


def by_member(function):
    def reference(a, b, **arguments):
        batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
        x = np.zeros((*batch, a.shape[-1], *b.shape[-2:][1:]), a.dtype)
        a, b = (np.broadcast_to(each, batch + each.shape[-2:]) for each in (a, b))
        for member in np.ndindex(batch) if a.size and b.size else ():
            x[member] = function(a[member], b[member], **arguments)
        return x

    return in_double(reference)


def solve(a, b, adjoint=False):
    return linalg.lu_solve(linalg.lu_factor(a), b, trans=2 * adjoint)


def triangular_solve(a, b, lower=True, adjoint=False):
    return linalg.solve_triangular(a, b, trans=2 * adjoint, lower=lower)


def lstsq(a, b, penalty=0, full_rank=False):
    def stacked(a, b):
        a = np.vstack([a, np.sqrt(penalty) * np.eye(a.shape[1])])
        return linalg.lstsq(a, np.pad(b, [(0, a.shape[1]), (0, 0)][: b.ndim]), cond=1e-9)[0]

    return by_member(stacked)(a, b)


def square_samples(make):
    yield Call(regular(make), make(3, 3))
    yield Call(regular(make, 2, 1, size=7), make(3, 7, 2), adjoint=True)
    yield from (Call(regular(make), make(3)), Call(regular(make, 3), make(3), adjoint=True))
    yield from (Call(regular(make, 0), make(3, 1)), Call(make(0, 0), make(0, 2)))
    yield Call(make(2, 0, 0), make(0))


def triangular_samples(make):
    for call in square_samples(make):
        yield from (call, Call(*call.inputs, **call.arguments, lower=False))


def lstsq_samples(make):
    yield from (Call(make(2, 6, 3), make(6, 2), full_rank=True), Call(make(2, 5), make(2, 1)))
    yield from (Call(make(2, 6, 3), make(6)), Call(make(2, 5), make(2)), Call(make(0, 2), make(0)))
    deficient = make.array([[1, 2], [2, 4], [3, 6]])
    yield from (Call(deficient, make(3, 1)), Call(deficient, make(3, 1), np.array(0.5)))
    yield from (Call(make(0, 2), make(0, 3)), Call(make.array(np.zeros((2, 2))), make(2, 1)))


SHAPE_ERRORS = [
    (Call(EYE, X.T), r"rows of a and b must match, got \[2\] and \[3\]"),
    (Call(EYE, X[0]), r"rows of a and b must match, got \[2\] and \[3\]"),
    (Call(EYE, 1.0), "b must have rank 1 or more"),
    (Call(SECOND_SINGULAR, np.stack([X, X])), "do not broadcast"),
]
SQUARE_ERRORS = [
    *SHAPE_ERRORS,
    (Call(X, X), "a must hold square matrices"),
    (Call(SECOND_SINGULAR, X), r"a\[1\] is singular"),
    (Call(0 * EYE, B), "a is singular"),
]

CASES = [
    Case(
        "solve",
        by_member(solve),
        square_samples,
        SQUARE_ERRORS,
        numbered=[(Call(A, B, b_args=[True]), Call(A, B, adjoint=True))],
        tolerance=1,
    ),
    Case(
        "triangular_solve",
        by_member(triangular_solve),
        triangular_samples,
        SQUARE_ERRORS,
        numbered=[(Call(A, B, b_args=[False, True]), Call(A, B, lower=False, adjoint=True))],
        tolerance=1,
    ),
    Case(
        "lstsq",
        lstsq,
        lstsq_samples,
        errors=[
            *SHAPE_ERRORS,
            (Call(A, B, -1.0), "penalty must be 0 or more, got -1"),
            (Call(SECOND_SINGULAR, B, full_rank=True), r"a\[1\] does not have full rank"),
        ],
        numbered=[(Call(A, B, t_args=[2], b_args=[True]), Call(A, B, 2.0, full_rank=True))],
        tolerance=2,
    ),
]
