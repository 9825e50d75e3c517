import numpy as np
import scipy.linalg

from tests.ops.case import Call, Case

EXAMPLE = np.float32([[1, 2, 3], [4, 5, 6], [7, 8, 10]])
EYE = np.eye(2, dtype=np.float32)

SHAPE_ERRORS = [
    (Call(EXAMPLE[:2]), r"square matrices, got shape \[2, 3\]"),
    (Call(np.ones((0, 2, 3))), r"square matrices, got shape \[0, 2, 3\]"),
    (Call(EXAMPLE[0]), "x must have rank 2 or more"),
    (Call(EYE.astype(np.int32)), "x .*int32"),
]
SINGULAR = [
    (Call(0 * EYE), "x is singular: it has a zero pivot"),
    (Call(np.float32([[1, 2], [2, 4]])), "x is singular: it has a zero pivot"),
    (Call(np.array([[EYE, EYE], [0 * EYE, EYE]])), r"x\[1, 0\] is singular"),
]


def matrices(make):
    """Well conditioned, with a determinant of modest size, and in need of pivoting."""
    for *batch, n in ((1,), (2,), (2, 3, 4), (17, 5), (2, 27), (0, 3), (0,), (2, 0)):
        x = np.eye(n) + make.rng.uniform(-1, 1, (*batch, n, n)) / (2 * n + 1)
        yield make.array(x[..., make.rng.permutation(n), :])
    yield make.array([[0, 2], [-4, 0]])
    yield make.array([[1, 1], [-1, 1]])


def inverse_samples(make):
    yield from map(Call, matrices(make))
    yield Call(make.array(0.001 * np.eye(3)))
    yield Call(make.array([[2, 1], [1, 1]]), check_condition=False)
    yield Call(make.array([[[1, 0], [0, value]] for value in (np.nan, 2, np.inf)]))


def inverse(x, check_condition=True):
    result = np.full(x.shape, np.nan)
    finite = np.isfinite(x).all(axis=(-2, -1))
    result[finite] = np.linalg.inv(x[finite].astype(np.float64))
    return result.astype(x.dtype)


def status_samples(make):
    yield from inverse_samples(make)
    yield Call(make.array([[1, 2], [2, 4]]))
    for n in (2, 20, 40):
        members = np.tile(2 * np.eye(n), (2, 3, 1, 1))
        members[0, 1, -1], members[1, 0, 0, 0], members[1, 2, 1] = 0, np.inf, np.nan
        yield Call(make.array(members))
    if make.dtype.itemsize > 2:
        nearly = make.array([EYE, [[1, 1], [1, 1 + np.finfo(make.dtype).eps]]])
        yield from (Call(nearly), Call(nearly, check_condition=False))


def inverse_with_status(x, check_condition=True):
    result, status = np.full_like(x, np.nan), np.zeros(x.shape[:-2], np.int32)
    limit = 1 / np.finfo(x.dtype if x.itemsize > 2 else np.float32).eps
    for member in np.ndindex(status.shape) if x.size else ():
        matrix = x[member].astype(np.float64)
        if not np.isfinite(matrix).all():
            status[member] = 3
        elif np.linalg.det(matrix) == 0:
            status[member] = 1
        elif check_condition and np.linalg.cond(matrix, 1) > limit:
            status[member] = 2
        else:
            result[member] = inverse(x[member])
    return result, status


def lu_samples(make):
    yield from map(Call, matrices(make))
    yield Call(make.array(EXAMPLE), index_dtype="int64")


def lu(x, index_dtype="int32"):
    packed, permutation = np.empty_like(x), np.empty(x.shape[:-1], index_dtype)
    for member in np.ndindex(x.shape[:-2]) if x.size else ():
        places, lower, upper = scipy.linalg.lu(x[member].astype(np.float64), p_indices=True)
        packed[member], permutation[member] = np.tril(lower, -1) + upper, np.argsort(places)
    return packed, permutation


def determinant_samples(make):
    yield from map(Call, matrices(make))
    yield Call(make.array([[[1, 2], [2, 4]], [[0, 0], [0, 0]], [[0, 1], [0, 1]]]))
    yield Call(make.array([[[1, 0], [0, value]] for value in (np.nan, 2, -np.inf)]))


CASES = [
    Case(
        "matrix_inverse",
        reference=inverse,
        samples=inverse_samples,
        tolerance=1,
        errors=[
            *SHAPE_ERRORS,
            *SINGULAR,
            (Call(0 * EYE, check_condition=False), "zero pivot"),
            (Call(np.float32([[1, 1], [1, 1 + 2**-23]])), "condition number"),
        ],
    ),
    Case(
        "matrix_inverse_with_status", inverse_with_status, status_samples, SHAPE_ERRORS, tolerance=1
    ),
    Case(
        "lu",
        reference=lu,
        samples=lu_samples,
        tolerance=1,
        numbered=[
            (Call(EXAMPLE, i_args=[9]), Call(EXAMPLE)),
            (Call(EXAMPLE, i_args=[10]), Call(EXAMPLE, index_dtype="int64")),
        ],
        errors=[*SHAPE_ERRORS, *SINGULAR, (Call(EYE, index_dtype="int8"), "index_dtype .*int8")],
    ),
    Case(
        "matrix_determinant",
        reference=lambda x: np.asarray(np.linalg.det(x.astype(np.float64))).astype(x.dtype),
        samples=determinant_samples,
        tolerance=1,
        errors=SHAPE_ERRORS,
    ),
]
