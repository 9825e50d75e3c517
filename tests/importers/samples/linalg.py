"""Products, solvers and decompositions."""

import numpy as np

from tests.importers.samples import samples
from tests.importers.samples.basics import matrices
from tests.ops.case import Call
from tests.ops.cases.linalg.solvers import regular


@samples("Einsum")
def einsum(make):
    yield Call([make(2, 1, 2, 3), make(4, 3, 2)], equation="...ij,...jk->...ik")
    yield from (Call([make(2, 3)], equation=each) for each in ("ij->iji", "ij->", "ii->i"))
    yield Call([make(2, 0), make(0, 3)], equation="ij,jk->ki")
    rng = make.rng
    for _ in range(150 if make.dtype == "float32" else 4):
        sizes = dict(zip("abcde", rng.integers(1, 4, 5), strict=True))
        terms = [
            "".join(rng.choice(list(sizes), rng.integers(5))) for _ in range(rng.integers(1, 3))
        ]
        letters = rng.permutation(sorted(set("".join(terms))))
        output = "".join(letters[: rng.integers(len(letters) + 1)])
        arrays = [make(*(sizes[letter] for letter in term), low=0, high=1) for term in terms]
        yield Call(arrays, equation=f"{','.join(terms)}->{output}")


@samples("Cross")
def cross(make):
    yield from (Call(make(*shape), make(*shape)) for shape in [(3,), (2, 4, 3), (0, 3), (2,)])


samples("LogMatrixDeterminant")(matrices)


@samples("SparseMatMul")
def sparse_mat_mul(make):
    yield Call(make(3, 2), make(3, 4).real.astype("f"), transpose_a=True, a_is_sparse=True)


@samples("Cholesky")
def cholesky(make):
    x = regular(make, 2)
    x[:, range(3), range(3)] = x.diagonal(0, 1, 2).real
    yield from (Call(x), Call(make(0, 2, 2)), Call(make(2, 3)))


@samples("MatrixSolve")
def solve(make):
    yield from (Call(regular(make, 2), make(2, 3, 4), adjoint=each) for each in (False, True))
    yield from (Call(make(0, 0), make(0, 2)), Call(make(2, 2), make(3, 1)))
    yield Call(make.array(np.ones((2, 2))), make(2, 1))


@samples("MatrixTriangularSolve")
def triangular_solve(make):
    for flags in range(4):
        yield Call(regular(make, 2, 1), make(3, 3, 2), lower=flags > 1, adjoint=flags % 2 == 1)
    yield from (Call(make(0, 0), make(0, 2)), Call(make(2, 2), make(3, 1)))


@samples("MatrixSolveLs")
def least_squares(make):
    for rows, columns in [(7, 2), (2, 7), (2, 0)]:  # With no rows, TensorFlow writes nothing.
        for penalty, fast in [(0.0, True), (0.5, True), (0.5, False)]:
            yield Call(make(2, rows, columns), make(2, rows, 3), np.array(penalty), fast=fast)
    for fast in (False, True):
        yield Call(make.array([[1, 0], [2, 0], [2, 0]]), make(3, 1), np.array(0.0), fast=fast)


@samples("Qr")
def qr(make):
    for shape in [(2, 4, 3), (2, 4), (0, 2, 2), (2, 0)]:
        yield from (Call(make(*shape)), Call(make(*shape), full_matrices=True))


# The signs of vectors are each library's own, so test_mathematics.py compares what they span.
@samples("Svd")
def svd(make):
    yield from (Call(make(0, 2), full_matrices=each) for each in (False, True))
    yield from (Call(make.array([[3, 0], [0, 4], [0, 0]])), Call(make(3)))


@samples("SelfAdjointEigV2")
def eig(make):
    yield from (Call(make.array([[3, 9], [0, 1]])), Call(make(0, 2, 2)), Call(make(2, 3)))
