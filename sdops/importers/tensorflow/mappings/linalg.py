"""Matrix products, solvers and factorisations."""

import numpy as np

from sdops.core import dtypes
from sdops.importers.tensorflow.source import Attribute, SourceNode
from sdops.importers.tensorflow.table import maps, rename, same_inputs
from sdops.importers.tensorflow.values import Value

rename("Cross", "cross")
rename("Einsum", "einsum", equation=Attribute("equation", "string"))
rename("Lu", "lu", index_dtype=Attribute("output_idx_type", "dtype", dtypes.INT32))

_ADJOINT = Attribute("adjoint", "bool", False)
rename("Cholesky BatchCholesky", "cholesky", check_definite=False)
rename("Qr", "qr", full_matrices=Attribute("full_matrices", "bool", False))
rename("MatrixSolve BatchMatrixSolve", "solve", adjoint=_ADJOINT)
rename(
    "MatrixTriangularSolve BatchMatrixTriangularSolve",
    "triangular_solve",
    lower=Attribute("lower", "bool", True),
    adjoint=_ADJOINT,
)


def _adjoint_if(node: SourceNode, flag: str, x: Value) -> Value:
    """Returns the conjugate transpose of x if the attribute `flag` is set, and otherwise x."""
    if node.read(flag, "bool", False):
        return node.emit("matrix_transpose", x, conjugate=True)
    return x


@maps("MatrixInverse BatchMatrixInverse")
def _matrix_inverse(node: SourceNode) -> Value:
    op, x = node.emit, _adjoint_if(node, "adjoint", *node.inputs(1))
    if not node.is_complex():
        return op("matrix_inverse", x, check_condition=False)
    # A + iB multiplies as the real matrix [[A, -B], [B, A]] does, and so inverts as it does.
    rows, columns = np.int64(-2), np.int64(-1)
    a, b = op("real", x), op("imag", x)
    halves = op("concat", a, -b, axis=columns), op("concat", b, a, axis=columns)
    inverse = op("matrix_inverse", op("concat", *halves, axis=rows), check_condition=False)
    parts = op("split", op("split", inverse, columns, count=2), rows, count=2)
    return op("complex", parts, parts.output(1))


@maps("MatrixDeterminant BatchMatrixDeterminant")
def _matrix_determinant(node: SourceNode) -> Value:
    if not node.is_complex():
        return same_inputs(node, "matrix_determinant")
    op = node.emit
    sign = op("signed_log_determinant", *node.inputs(1))
    return sign * op("cast", op("exp", sign.output(1)), dtype=op.dtype)


@maps("LogMatrixDeterminant")
def _log_matrix_determinant(node: SourceNode) -> Value:
    op = node.emit
    sign = op("signed_log_determinant", *node.inputs(1))
    return op("identity_n", sign, op("cast", sign.output(1), dtype=op.dtype))


@maps("MatrixSolveLs BatchMatrixSolveLs")
def _matrix_solve_ls(node: SourceNode) -> Value:
    a, b, penalty = node.inputs(3)
    if node.read("fast", "bool", True):
        return node.emit("lstsq", a, b, penalty, full_rank=True)
    return node.emit("lstsq", a, b)  # If `fast` is false, TensorFlow ignores the penalty.


def _values_and_vectors(node: SourceNode, values: Value, vectors: int, computed: bool) -> Value:
    """Returns the outputs of an SVD or eigendecomposition in TensorFlow's form.

    `values` is the first output of our op, and is cast to the matrix's dtype. `vectors` is the
    number of outputs after it. Unless they were `computed`, TensorFlow gives a scalar for each,
    which here is 0.
    """
    op = node.emit
    rest = [values.output(1 + index) if computed else 0 for index in range(vectors)]
    return op("identity_n", op("cast", values, dtype=op.dtype), *rest)


@maps("Svd BatchSvd")
def _svd(node: SourceNode) -> Value:
    computed, full = (
        node.read("compute_uv", "bool", True),
        node.read("full_matrices", "bool", False),
    )
    factors = same_inputs(node, "svd", compute_uv=computed, full_matrices=full)
    return _values_and_vectors(node, factors, 2, computed)


@maps("SelfAdjointEigV2 BatchSelfAdjointEigV2")
def _self_adjoint_eig_v2(node: SourceNode) -> Value:
    computed = node.read("compute_v", "bool", True)
    factors = same_inputs(node, "self_adjoint_eig", compute_vectors=computed)
    return _values_and_vectors(node, factors, 1, computed)


@maps("SelfAdjointEig BatchSelfAdjointEig")
def _self_adjoint_eig(node: SourceNode) -> Value:
    """Returns one matrix, with the eigenvalues as its first row and the eigenvectors below."""
    op, rows = node.emit, np.int64(-2)
    values = op("self_adjoint_eig", *node.inputs(1))
    return op("concat", op("expand_dims", values, rows), values.output(1), axis=rows)


@maps("SparseMatMul")
def _sparse_mat_mul(node: SourceNode) -> Value:
    """Multiplies two dense matrices. The op's attributes only hint that they are mostly zeros."""
    node.ignore("Ta", "Tb", "a_is_sparse", "b_is_sparse")
    a, b = (node.emit("cast", x, dtype=dtypes.FLOAT32) for x in node.inputs(2))
    flags = {name: node.read(name, "bool", False) for name in ("transpose_a", "transpose_b")}
    return node.emit("matmul", a, b, **flags)


@maps("MatMul")
def _mat_mul(node: SourceNode) -> Value:
    node.ignore("grad_a", "grad_b")  # These attributes are only hints to a compiler.
    return same_inputs(
        node,
        "matmul",
        transpose_a=Attribute("transpose_a", "bool", False),
        transpose_b=Attribute("transpose_b", "bool", False),
    )


@maps("BatchMatMul BatchMatMulV2")
def _batch_mat_mul(node: SourceNode) -> Value:
    return _batch_product(node, *node.inputs(2))


@maps("BatchMatMulV3")
def _batch_mat_mul_v3(node: SourceNode) -> Value:
    dtype = node.read("Tout", "dtype")
    x, y = (
        each if node.read(name, "dtype") == dtype else node.emit("cast", each, dtype=dtype)
        for name, each in zip(("Ta", "Tb"), node.inputs(2), strict=True)
    )
    return _batch_product(node, x, y)


def _batch_product(node: SourceNode, x: Value, y: Value) -> Value:
    """Returns `x @ y`, after taking the adjoints that `adj_x` and `adj_y` ask for."""
    node.ignore("grad_x", "grad_y")
    return node.emit("matmul", _adjoint_if(node, "adj_x", x), _adjoint_if(node, "adj_y", y))
