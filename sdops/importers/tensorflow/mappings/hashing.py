"""Mappings for the ops that hash strings into buckets, and that cross features."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from sdops.core import dtypes
from sdops.core.dtypes import DType
from sdops.core.errors import GraphError
from sdops.importers.tensorflow.source import SourceNode
from sdops.importers.tensorflow.table import maps
from sdops.importers.tensorflow.values import Emitter, Value

_LEGACY_SEED = 0xDECAFCAFFE
_MIXER = np.uint64(0xC6A4A7935BD1E995)
_ZERO, _ONE = np.int64(0), np.int64(1)


def _bucket(op: Emitter, hashes: Value, count: int) -> Value:
    if count < 1:
        raise GraphError(f"num_buckets must be positive, got {count}")
    return op("cast", op("mod", hashes, np.uint64(count)), dtype=dtypes.INT64)


def _hash_bucket(node: SourceNode, method: str, *key: int) -> Value:
    hashes = node.emit("string_hash", *node.inputs(1), method=method, key=key)
    return _bucket(node.emit, hashes, node.read("num_buckets", "int"))


maps("StringToHashBucket")(lambda node: _hash_bucket(node, "murmur2_64", _LEGACY_SEED))
maps("StringToHashBucketFast")(lambda node: _hash_bucket(node, "farmhash64"))
maps("StringToHashBucketStrong")(
    lambda node: _hash_bucket(node, "siphash24", *node.read("key", "ints"))
)


class _Feature(NamedTuple):
    """A ragged array of strings or int64, with a row for each member of the batch."""

    values: Value
    splits: Value
    dtype: DType


def _sparse_feature(op: Emitter, parts: Sequence[Value], dtype: DType) -> _Feature:
    indices, values, shape = parts
    splits = op("ragged_splits", op("gather", indices, _ZERO, _ONE), op("gather", shape, _ZERO))
    return _Feature(values, splits, dtype)


def _dense_feature(op: Emitter, matrix: Value, dtype: DType) -> _Feature:
    rows = op("unstack", op("shape_of", matrix), count=2)
    splits = op("range", _ZERO, rows + _ONE) * rows.output(1)
    return _Feature(op("reshape", matrix, np.array([-1], np.int64)), splits, dtype)


def _features(
    node: SourceNode,
    inputs: Sequence[Value],
    sparse_types: Sequence[DType],
    dense_types: Sequence[DType],
) -> tuple[Iterator[_Feature], Iterator[_Feature]]:
    """Returns the sparse features and the dense ones, given the inputs that hold them."""
    op, count = node.emit, len(sparse_types)
    return (
        (
            _sparse_feature(op, inputs[at : 3 * count : count], x)
            for at, x in enumerate(sparse_types)
        ),
        (_dense_feature(op, *pair) for pair in zip(inputs[3 * count :], dense_types, strict=True)),
    )


def _combined_hash(op: Emitter, first: Any, second: Value) -> Value:
    """Returns one hash for two, as TensorFlow's FingerprintCat64 does."""

    def mixed(x: Value) -> Value:
        x = x * _MIXER
        return op("bitwise_xor", x, op("rshift_bits", x, np.uint64(47)))

    state = op("bitwise_xor", op("bitwise_xor", first, _MIXER), mixed(second) * _MIXER)
    return mixed(mixed(state))


def _crossed(node: SourceNode, features: list[_Feature], separator: Any) -> tuple[Value, Value]:
    """Returns the values and splits of the cross, which are hashes if the node asks for them."""
    op = node.emit
    if not features:
        raise GraphError("it has no features to cross")
    positions = op("ragged_product", *(each.splits for each in features))

    def chosen(columns: Iterator[Value]) -> Iterator[Value]:
        return (
            op("gather", x, op("gather", positions, np.int64(n))) for n, x in enumerate(columns)
        )

    buckets, state = node.read("num_buckets", "int", 0), node.read("hash_key", "int", 0)
    if not node.read("hashed_output", "bool", False):
        texts = chosen(op("as_string", each.values) for each in features)
        return op("string_join", *texts, separator=separator), positions.output(1)
    state = np.uint64(state % 2**64)
    for each in chosen(
        op("string_hash", x.values) if x.dtype.hasobject else op("cast", x.values, dtype="uint64")
        for x in features
    ):
        state = _combined_hash(op, state, each)
    return _bucket(op, state, buckets or 2**63 - 1), positions.output(1)


_SEPARATOR = np.array(b"_X_", dtypes.STRING)


def _sparse_cross(node: SourceNode, takes_separator: bool) -> Value:
    node.ignore("N", "out_type", "internal_type")
    sparse, dense = node.read("sparse_types", "dtypes"), node.read("dense_types", "dtypes")
    inputs = node.inputs(3 * len(sparse) + len(dense) + takes_separator)
    separator = inputs.pop() if takes_separator else _SEPARATOR
    features = [x for each in _features(node, inputs, sparse, dense) for x in each]
    values, splits = _crossed(node, features, separator)
    indices = node.emit("ragged_to_sparse", splits)
    return node.emit("identity_n", indices, values, indices.output(1))


maps("SparseCross")(lambda node: _sparse_cross(node, takes_separator=False))
maps("SparseCrossV2")(lambda node: _sparse_cross(node, takes_separator=True))


@maps("RaggedCross")
def _ragged_cross(node: SourceNode) -> Value:
    node.ignore("Nsparse", "ragged_splits_types", "out_values_type")
    ragged, sparse, dense = (
        node.read(f"{kind}_types", "dtypes") for kind in ("ragged_values", "sparse_values", "dense")
    )
    order, count = node.read("input_order", "string"), len(ragged)
    inputs = node.inputs(2 * count + 3 * len(sparse) + len(dense))
    if sorted(order) != list("D" * len(dense) + "R" * count + "S" * len(sparse)):
        raise GraphError(f"input_order {order!r} does not list the inputs")
    by_kind = dict(zip("SD", _features(node, inputs[2 * count :], sparse, dense), strict=True))
    by_kind["R"] = map(_Feature, inputs, inputs[count:], ragged)
    values, splits = _crossed(node, [next(by_kind[kind]) for kind in order], _SEPARATOR)
    splits = node.emit("cast", splits, dtype=node.read("out_row_splits_type", "dtype"))
    return node.emit("identity_n", values, splits)
