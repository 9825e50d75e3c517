"""Matrix products, solvers and factorisations."""

import numpy as np

from sdops.core import dtypes
from sdops.graph.dataflow import Node, Ref
from sdops.importers.tensorflow.mappings._composing import Composer, is_complex
from sdops.importers.tensorflow.source import Attribute, SourceNode
from sdops.importers.tensorflow.table import call, maps, rename, same_inputs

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


def _adjoint_if(node: SourceNode, flag: str, x: Ref) -> Ref:
    if node.read(flag, "bool", False):
        return node.add(call("matrix_transpose", x, conjugate=True))
    return x


@maps("MatrixInverse BatchMatrixInverse")
def _matrix_inverse(node: SourceNode) -> Node:
    op, x = Composer(node), _adjoint_if(node, "adjoint", *node.inputs(1))
    if not is_complex(node):
        return call("matrix_inverse", x, check_condition=False)
    # A + iB multiplies as the real matrix [[A, -B], [B, A]] does, and so inverts as it does.
    rows, columns = node.add(np.array(-2)), node.add(np.array(-1))
    a, b = op("real", x), op("imag", x)
    halves = op("concat", a, op("negative", b), axis=columns), op("concat", b, a, axis=columns)
    inverse = op("matrix_inverse", op("concat", *halves, axis=rows), check_condition=False)
    parts = op("split", op("split", inverse, columns, count=2), rows, count=2)
    return call("complex", parts, Ref(parts.node, 1))


@maps("MatrixDeterminant BatchMatrixDeterminant")
def _matrix_determinant(node: SourceNode) -> Node:
    if not is_complex(node):
        return same_inputs(node, "matrix_determinant")
    op = Composer(node)
    sign = op("signed_log_determinant", *node.inputs(1))
    return call("multiply", sign, op("cast", op("exp", Ref(sign.node, 1)), dtype=op.dtype))


@maps("LogMatrixDeterminant")
def _log_matrix_determinant(node: SourceNode) -> Node:
    op = Composer(node)
    sign = op("signed_log_determinant", *node.inputs(1))
    return call("identity_n", sign, op("cast", Ref(sign.node, 1), dtype=op.dtype))


@maps("MatrixSolveLs BatchMatrixSolveLs")
def _matrix_solve_ls(node: SourceNode) -> Node:
    a, b, penalty = node.inputs(3)
    if node.read("fast", "bool", True):
        return call("lstsq", a, b, penalty, full_rank=True)
    return call("lstsq", a, b)  # TensorFlow's careful method takes no notice of the penalty.


def _values_and_vectors(node: SourceNode, factors: Node, vectors: int, computed: bool) -> Node:
    """The values take the matrix's dtype. Vectors that are not computed are scalars, here 0."""
    op, values = Composer(node), node.add(factors)
    rest = [Ref(values.node, 1 + index) if computed else 0 for index in range(vectors)]
    return op.last("identity_n", op("cast", values, dtype=op.dtype), *rest)


@maps("Svd BatchSvd")
def _svd(node: SourceNode) -> Node:
    computed, full = (
        node.read("compute_uv", "bool", True),
        node.read("full_matrices", "bool", False),
    )
    factors = same_inputs(node, "svd", compute_uv=computed, full_matrices=full)
    return _values_and_vectors(node, factors, 2, computed)


@maps("SelfAdjointEigV2 BatchSelfAdjointEigV2")
def _self_adjoint_eig_v2(node: SourceNode) -> Node:
    computed = node.read("compute_v", "bool", True)
    factors = same_inputs(node, "self_adjoint_eig", compute_vectors=computed)
    return _values_and_vectors(node, factors, 1, computed)


@maps("SelfAdjointEig BatchSelfAdjointEig")
def _self_adjoint_eig(node: SourceNode) -> Node:
    """One matrix: the values as its first row, with the vectors below."""
    op, rows = Composer(node), node.add(np.array(-2))
    values = op("self_adjoint_eig", *node.inputs(1))
    return call("concat", op("expand_dims", values, rows), Ref(values.node, 1), axis=rows)


@maps("SparseMatMul")
def _sparse_mat_mul(node: SourceNode) -> Node:
    """A product of dense matrices, with hints that they are mostly zeros."""
    node.ignore("Ta", "Tb", "a_is_sparse", "b_is_sparse")
    a, b = (node.add(call("cast", x, dtype=dtypes.FLOAT32)) for x in node.inputs(2))
    flags = {name: node.read(name, "bool", False) for name in ("transpose_a", "transpose_b")}
    return call("matmul", a, b, **flags)


@maps("MatMul")
def _mat_mul(node: SourceNode) -> Node:
    node.ignore("grad_a", "grad_b")  # Hints to a compiler.
    return same_inputs(
        node,
        "matmul",
        transpose_a=Attribute("transpose_a", "bool", False),
        transpose_b=Attribute("transpose_b", "bool", False),
    )


@maps("BatchMatMul BatchMatMulV2")
def _batch_mat_mul(node: SourceNode) -> Node:
    return _batch_product(node, *node.inputs(2))


@maps("BatchMatMulV3")
def _batch_mat_mul_v3(node: SourceNode) -> Node:
    dtype = node.read("Tout", "dtype")
    x, y = (
        each if node.read(name, "dtype") == dtype else node.add(call("cast", each, dtype=dtype))
        for name, each in zip(("Ta", "Tb"), node.inputs(2), strict=True)
    )
    return _batch_product(node, x, y)


def _batch_product(node: SourceNode, x: Ref, y: Ref) -> Node:
    node.ignore("grad_x", "grad_y")
    return call("matmul", _adjoint_if(node, "adj_x", x), _adjoint_if(node, "adj_y", y))
