"""Matrix products and factorisations."""

from sdops.core import dtypes
from sdops.graph.dataflow import Node, Ref
from sdops.importers.tensorflow.source import Attribute, SourceNode
from sdops.importers.tensorflow.table import call, maps, rename, require_dtype, same_inputs

rename("Cross", "cross")
rename("Einsum", "einsum", equation=Attribute("equation", "string"))
rename("Lu", "lu", index_dtype=Attribute("output_idx_type", "dtype", dtypes.INT32))
rename("MatrixDeterminant BatchMatrixDeterminant", "matrix_determinant")


def _adjoint_if(node: SourceNode, flag: str, x: Ref) -> Ref:
    if node.read(flag, "bool", False):
        return node.add(call("matrix_transpose", x, conjugate=True))
    return x


@maps("MatrixInverse BatchMatrixInverse")
def _matrix_inverse(node: SourceNode) -> Node:
    require_dtype(node, "matrix_inverse")
    (x,) = node.inputs(1)
    return call("matrix_inverse", _adjoint_if(node, "adjoint", x), check_condition=False)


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
