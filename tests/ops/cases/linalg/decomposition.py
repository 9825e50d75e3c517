import numpy as np
from scipy import linalg

from tests.ops.case import Call, Case
from tests.ops.cases.linalg.solvers import EYE, SECOND_SINGULAR, regular
from tests.ops.elementwise import X


def by_member(function, real=()):
    """A reference from SciPy's function of one matrix. The outputs numbered in `real` are so."""

    def reference(x, **arguments):
        def one(matrix):
            if not np.isfinite(matrix).all():
                return [np.full_like(each, np.nan) for each in one(np.eye(*matrix.shape))]
            return list(map(np.asarray, function(matrix, **arguments)))

        wide = x.astype(complex if x.dtype.kind == "c" else float)
        members = [one(wide[member]) for member in np.ndindex(x.shape[:-2])]
        return [
            np.reshape([each[index] for each in members], x.shape[:-2] + model.shape).astype(
                x.real.dtype if index in real else x.dtype
            )
            for index, model in enumerate(one(np.eye(*x.shape[-2:])))
        ]

    return reference


def upright(columns):
    return np.array([np.sign(max(column, key=abs)).conj() for column in columns.T])


def svd(x, full_matrices=False, compute_uv=True):
    u, s, vh = linalg.svd(x, full_matrices, lapack_driver="gesvd")
    return [s, u * upright(u), vh.conj().T * upright(u)[: len(vh)]] if compute_uv else [s]


def eig(x, compute_vectors=True):
    values, vectors = linalg.eigh(x)
    return [values, vectors * upright(vectors)] if compute_vectors else [values]


def signed_log_determinant(x):
    return np.sign(linalg.det(x)), np.log(np.abs(linalg.det(x)))


def square_samples(make):
    yield from (Call(regular(make)), Call(regular(make, 2, 1, size=5)))
    yield from (Call(regular(make, 0)), Call(make(2, 0, 0)))


def determinant_samples(make):
    yield from (*square_samples(make), Call(make(4, 2, 2)), Call(make.array(np.ones((2, 2)))))
    yield Call(make.array(1000 * np.eye(20)))


def qr_samples(make):
    for shape in [(2, 4, 3), (2, 4), (0, 2, 2), (2, 0)]:
        yield from (Call(make(*shape)), Call(make(*shape), full_matrices=True))


def with_nan(make):
    x = make(3, 2, 2)
    x[1, 1, 0] = np.nan
    return x


def svd_samples(make):
    yield from (Call(make(2, 4, 3)), Call(make(2, 4)), Call(make(0, 2, 2)), Call(with_nan(make)))
    yield from (Call(make(4, 3), full_matrices=True), Call(make(2, 3, 4), compute_uv=False))


def eig_samples(make):
    yield from (Call(make(2, 3, 3)), Call(make(0, 2, 2)), Call(with_nan(make)))
    yield Call(make(4, 4), compute_vectors=False)


NOT_SQUARE = (Call(X), r"x must hold square matrices, got shape \[2, 3\]")
NOT_A_MATRIX = (Call(X[0]), "x must have rank 2 or more")


def cholesky(x, check_definite=True):
    try:
        return [linalg.cholesky(x, lower=True)]
    except linalg.LinAlgError:
        return [np.tril(np.full_like(x, np.nan))]


def cholesky_samples(make):
    yield from square_samples(make)
    signs = np.array([4, -1, 9, 0, -1])[:, None, None]
    yield Call(make.array(signs * np.eye(2)), check_definite=False)


def is_reduced(call):
    return not call.arguments.get("full_matrices")


CASES = [
    Case(
        "cholesky",
        by_member(cholesky),
        cholesky_samples,
        errors=[
            NOT_SQUARE,
            (Call(SECOND_SINGULAR), r"x\[1\] is not positive definite"),
            (Call(np.array([[EYE, EYE], [EYE, -EYE]])), r"x\[1, 1\] is not positive definite"),
            (Call(EYE * np.nan), "x is not positive definite"),
        ],
        tolerance=1,
    ),
    Case(
        "signed_log_determinant",
        by_member(signed_log_determinant, real=[1]),
        determinant_samples,
        errors=[NOT_SQUARE, NOT_A_MATRIX],
        tolerance=1,
    ),
    Case(
        "qr",
        by_member(
            lambda x, full_matrices=0: linalg.qr(x, mode=["economic", "full"][full_matrices])
        ),
        qr_samples,
        errors=[NOT_A_MATRIX],
        numbered=[(Call(X.T, b_args=[True]), Call(X.T, full_matrices=True))],
        is_differentiable=is_reduced,
        tolerance=1,
    ),
    Case(
        "svd",
        by_member(svd, real=[0]),
        svd_samples,
        errors=[NOT_A_MATRIX],
        numbered=[(Call(X, i_args=[1, 1]), Call(X, full_matrices=True))],
        is_differentiable=is_reduced,
        tolerance=2,
    ),
    Case("self_adjoint_eig", by_member(eig, real=[0]), eig_samples, [NOT_SQUARE], tolerance=2),
]
