"""Mappings for ONNX's matrix products, Einsum, determinants and inverses."""

from sdops.core import dtypes
from sdops.importers.onnx.formulas import (
    cast,
    expand_dims,
    int_vector,
    rank_of,
    ravel,
    reshape,
    shape_of,
    widen,
)
from sdops.importers.onnx.table import SourceNode, maps, rename
from sdops.importers.onnx.values import Value

rename("Det", "matrix_determinant")
rename("com.microsoft.Inverse", "matrix_inverse", check_condition=False)


@maps("MatMul")
def matmul(node: SourceNode, a: Value, b: Value) -> Value:
    """Returns `a @ b` as NumPy defines it: a vector is a row on the left, a column on the right."""
    emit = node.emit
    if a.rank is not None and b.rank is not None:
        added = [axis for axis, each in ((-2, a), (-1, b)) if each.rank == 1]
        y = emit(
            "matmul", expand_dims(a, *[0] * (a.rank == 1)), expand_dims(b, *[1] * (b.rank == 1))
        )
        return emit("squeeze", y, added) if added else y
    # A rank is unknown until run time, so the graph adds an axis of size 1 to each operand that
    # turns out to be a vector, and removes those axes from the product.
    is_row, is_column = (cast(emit("equals", rank_of(x), 1), dtypes.INT64) for x in (a, b))
    row, column = (emit("tile", emit.constant([1]), ravel(each)) for each in (is_row, is_column))
    y = emit("matmul", reshape(a, row, shape_of(a)), reshape(b, shape_of(b), column))
    return emit("squeeze", y, ravel(emit("Where", int_vector(emit, is_row, is_column))) - 2)


@maps("Gemm")
def gemm(
    node: SourceNode,
    a: Value,
    b: Value,
    c: Value | None = None,
    *,
    alpha: float,
    beta: float,
    transA: int,
    transB: int,
) -> Value:
    emit = node.emit
    if a.rank == 1 or (a.rank is None and node.version >= 29 and not transA):
        y = matmul(node, a, emit("transpose", b) if transB else b)
    else:
        y = emit("matmul", a, b, transpose_a=bool(transA), transpose_b=bool(transB))
    c = None if beta == 0 else c
    if alpha == 1 and (c is None or beta == 1):
        return y if c is None else y + c
    scaled = widen(y) * alpha
    return cast(scaled if c is None else scaled + widen(c) * beta, a.dtype)


@maps("Einsum")
def _einsum(node: SourceNode, *inputs: Value, equation: str) -> Value:
    return node.emit("einsum", *inputs, equation=equation.replace(" ", ""))
