"""Ops on sparse tensors, each of which is three dense ones: indices, values and shape."""

import numpy as np

from sdops.importers.tensorflow.source import Attribute, SourceNode
from sdops.importers.tensorflow.table import maps, rename, same_inputs
from sdops.importers.tensorflow.values import Value

rename(
    "SparseToDense",
    "compat_sparse_to_dense",
    require_sorted=Attribute("validate_indices", "bool", True),
)
rename("SparseTensorDenseAdd", "sparse_dense_add")
rename(
    "SparseTensorDenseMatMul",
    "sparse_dense_matmul",
    adjoint_sparse=Attribute("adjoint_a", "bool", False),
    adjoint_dense=Attribute("adjoint_b", "bool", False),
)
rename("SparseReshape", "sparse_reshape")
rename("SparseReorder", "sparse_reorder")
rename("SparseFillEmptyRows", "sparse_fill_empty_rows")


@maps("SparseSlice")
def _slice(node: SourceNode) -> Value:
    op, (indices, values, shape, start, size) = node.emit, node.inputs(5)
    zero, moved = np.int64(0), indices - start
    is_inside = op("reduce_all", op("boolean_and", moved >= zero, moved < size), np.int64(1))
    kept = op("Where", is_inside)
    sizes = op("maximum", op("minimum", size, shape - start), zero)
    return op("identity_n", op("gather_nd", moved, kept), op("gather_nd", values, kept), sizes)


def _map_segment_op(name: str, reduction: str, inputs: int) -> None:
    """Maps the SparseSegment op `name`, which has `inputs` inputs, to the named reduction."""

    @maps(name)
    def mapping(node: SourceNode) -> Value:
        node.ignore("Tsegmentids", "sparse_gradient")
        return same_inputs(node, "sparse_segment_reduce", inputs=inputs, reduction=reduction)


for _name, _reduction in {"Sum": "sum", "Mean": "mean", "SqrtN": "sqrt_n"}.items():
    _map_segment_op(f"SparseSegment{_name}", _reduction, inputs=3)
    _map_segment_op(f"SparseSegment{_name}WithNumSegments", _reduction, inputs=4)
