"""Mappings for the ops on ragged tensors, each of which is its values and vectors of row splits."""

import numpy as np

from sdops.core import dtypes
from sdops.core.errors import GraphError, UnsupportedError
from sdops.importers.tensorflow.source import SourceNode
from sdops.importers.tensorflow.table import maps
from sdops.importers.tensorflow.values import Emitter, Value

_ZERO, _ONE = np.int64(0), np.int64(1)
_FLAT = np.array([-1], np.int64)


def _part(op: Emitter, vector: Value, start: int, stop: int | None) -> Value:
    """Returns `vector[start:stop]`."""
    bounds = np.array([[start], [stop or 0]], np.int64)
    return op("strided_slice", vector, *bounds, end_mask=int(stop is None))


@maps("RaggedTensorToTensor")
def _to_dense(node: SourceNode) -> Value:
    node.ignore("Tindex", "num_row_partition_tensors")
    op, kinds = node.emit, node.read("row_partition_types", "strings")
    shape, values, default, *partitions = node.inputs(3 + len(kinds))
    count = None
    nested: list[Value] = []
    for kind, partition in zip(kinds, partitions, strict=True):
        if kind == "FIRST_DIM_SIZE" and not nested:
            count = partition
        elif kind == "VALUE_ROWIDS" and count is not None:
            nested.append(op("ragged_splits", partition, count))
            count = op("size", partition)
        elif kind == "ROW_SPLITS":
            nested.append(partition)
            count = op("reduce_max", partition)
        else:
            raise UnsupportedError(f"row_partition_types {list(kinds)}")
    return op("ragged_to_dense", values, *nested, default=default, shape=shape)


@maps("RaggedTensorToSparse")
def _to_sparse(node: SourceNode) -> Value:
    node.ignore("Tsplits", "RAGGED_RANK")
    op, (*nested, values) = node.emit, node.leading_inputs(2)
    # Each further axis of the values is one more level of rows, all of one length.
    outer = op("ragged_to_sparse", *nested)
    inner = _part(op, op("shape_of", values), 1, None)
    coordinates = op("Where", op("fill", op("shape_of", values), np.True_))
    rows = op("gather", outer, op("gather", coordinates, _ZERO, _ONE))
    rest = op("slice", coordinates, np.array([0, 1], np.int64), np.array([-1, -1], np.int64))
    indices, shape = op("concat", rows, rest, axis=_ONE), op("concat", outer.output(1), inner)
    return op("identity_n", indices, op("reshape", values, _FLAT), shape)


@maps("RaggedGather")
def _gather(node: SourceNode) -> Value:
    node.ignore("Tvalues", "PARAMS_RAGGED_RANK")
    op, (*nested, values, indices) = node.emit, node.leading_inputs(3)
    dtype = node.read("Tsplits", "dtype", dtypes.INT64)
    dense_levels = node.read("OUTPUT_RAGGED_RANK", "int") - len(nested)
    if not 0 <= dense_levels < 64:
        raise GraphError("OUTPUT_RAGGED_RANK does not fit its inputs")
    sizes, results = op("shape_of", indices), []
    for axis in range(1, dense_levels + 1):
        rows = op("range", _ZERO, op("reduce_prod", _part(op, sizes, 0, axis)) + _ONE)
        results.append(op("cast", rows * op("gather", sizes, np.int64(axis)), dtype=dtype))
    rows = op("reshape", indices, _FLAT)
    for splits in nested:
        bounds = (op("gather", _part(op, splits, *span), rows) for span in ((0, -1), (1, None)))
        results.append(op("ragged_range", *bounds, dtype.type(1), index_dtype=dtype))
        rows = results[-1].output(1)
    return op("identity_n", *results, op("gather", values, rows))


def _count_by_row(node: SourceNode, rows: Value, batch: Value, *inputs: Value) -> Value:
    """Returns a bincount of shape `batch` plus `size`. `rows` has the row that each value is in.

    `inputs` are the values, the size and the weights.
    """
    op, weights = node.emit, inputs[2]
    values, size = (op("cast", each, dtype=dtypes.INT64) for each in inputs[:2])
    total = op("reduce_prod", batch) * size
    # `bincount` drops the bins from `total` on, and refuses the negative ones.
    bins = op("select", values < size, rows * size + values, total)
    bins = op("select", values < _ZERO, values, bins)
    counts = op("bincount", bins, weights, total, binary=node.read("binary_output", "bool", False))
    return op("reshape", counts, op("concat", batch, op("reshape", size, _FLAT)))


@maps("RaggedBincount")
def _bincount(node: SourceNode) -> Value:
    op, (splits, *others) = node.emit, node.inputs(4)
    indices = op("ragged_to_sparse", splits)
    rows, batch = op("gather", indices, _ZERO, _ONE), _part(op, indices.output(1), 0, 1)
    return _count_by_row(node, rows, batch, *others)


@maps("SparseBincount")
def _sparse_bincount(node: SourceNode) -> Value:
    op, (indices, values, shape, *others) = node.emit, node.inputs(5)
    batch = _part(op, shape, 0, -1)  # It is empty for a vector.
    rows = op("gather", indices, _ZERO, _ONE) * op("size", batch)
    return _count_by_row(node, rows, batch, values, *others)
