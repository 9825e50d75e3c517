"""Mappings for the ops that parse `tf.train.Example` records and lines of CSV."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from sdops.core import strings
from sdops.core.dtypes import DType
from sdops.core.errors import GraphError
from sdops.core.spec import Shape, format_shape
from sdops.importers.tensorflow.source import SourceNode
from sdops.importers.tensorflow.table import maps
from sdops.importers.tensorflow.values import Emitter, Value

_FLAT = np.array([-1], np.int64)


@maps("DecodeCSV")
def _decode_csv(node: SourceNode) -> Value:
    return node.emit(
        "decode_csv",
        *node.inputs(1 + len(node.read("OUT_TYPE", "dtypes"))),
        delimiter=node.read("field_delim", "string", ","),
        quotes=node.read("use_quote_delim", "bool", True),
        missing=node.read("na_value", "string", ""),
        columns=node.read("select_cols", "ints", ()),
    )


def _length_of(shape: Shape) -> int:
    """Returns a dense feature's entry in `lengths`, which is negative if its first size varies."""
    if shape is not None and None not in shape[1:]:
        length = math.prod(-1 if size is None else size for size in shape)
        if abs(length) < 2**63 and (length or None not in shape):
            return length
    raise GraphError(f"a dense feature cannot have shape {format_shape(shape)}")


def _dense(
    op: Emitter, batch: Value, values: Value, splits: Value, default: Value, shape: Any
) -> Value:
    """Returns a dense feature, given its ragged form. `batch` is the shape of the records."""
    if None not in shape:
        return op("reshape", values, op("concat", batch, np.array(shape, np.int64)))
    rows = op("reshape", values, np.array([-1, *shape[1:]], np.int64))
    splits = op("floordiv", splits, np.int64(math.prod(shape[1:])))
    padding = op("reshape", default, np.zeros(0, np.int64))
    dense = op("ragged_to_dense", rows, splits, default=padding)
    return op(
        "reshape", dense, op("concat", batch, op("slice", op("shape_of", dense), -_FLAT, _FLAT))
    )


def _parse(
    node: SourceNode,
    records: Value,
    names: Any,
    defaults: list[Value],
    ragged: Sequence[DType] = (),
) -> list[Value]:
    """Returns the outputs of a parsing op, with int64 splits.

    `names` lists the sparse features, then the dense ones and then the ragged ones.
    """
    node.ignore("Tdense", "Nsparse", "Ndense", "num_sparse")
    op, sparse, shapes = (
        node.emit,
        node.read("sparse_types", "dtypes"),
        node.read("dense_shapes", "shapes"),
    )
    if len(shapes) != len(defaults):
        raise GraphError(f"it has {len(shapes)} dense shapes, but {len(defaults)} defaults")
    empties = [[np.empty(0, dtype) for dtype in each] for each in (sparse, ragged)]
    lengths = (*[-1] * len(sparse), *map(_length_of, shapes), *[-1] * len(ragged))
    parsed = op(
        "parse_example", records, names, *empties[0], *defaults, *empties[1], lengths=lengths
    )
    features = [(parsed.output(2 * at), parsed.output(2 * at + 1)) for at in range(len(lengths))]
    ends = len(sparse), len(sparse) + len(shapes)

    batch = op("shape_of", records)
    # The outputs for a scalar record have no batch axis.
    axes = op("range", np.int64(1) - op("size", batch), np.int64(2))
    indices = [op("ragged_to_sparse", splits) for _, splits in features[: ends[0]]]
    dense = zip(features[ends[0] : ends[1]], defaults, shapes, strict=True)
    return [
        *(op("gather", each, axes, np.int64(1)) for each in indices),
        *(values for values, _ in features[: ends[0]]),
        *(op("gather", each.output(1), axes) for each in indices),
        *(_dense(op, batch, *feature, default, shape) for feature, default, shape in dense),
        *(feature[part] for part in (0, 1) for feature in features[ends[1] :]),
    ]


@maps("ParseExample")
def _parse_example(node: SourceNode) -> Value:
    count = max(node.read("Nsparse", "int") + node.read("Ndense", "int"), 1)
    records, _, *others = node.leading_inputs(2 + count)
    names = node.emit("stack", *others[:count])
    return node.emit("identity_n", *_parse(node, records, names, others[count:]))


@maps("ParseSingleExample")
def _parse_single_example(node: SourceNode) -> Value:
    records, *defaults = node.leading_inputs(1)
    names = [name for kind in ("sparse", "dense") for name in node.read(f"{kind}_keys", "strings")]
    array = strings.from_items(map(strings.encode, names))
    return node.emit("identity_n", *_parse(node, records, array, defaults))


@maps("ParseExampleV2")
def _parse_example_v2(node: SourceNode) -> Value:
    op, (records, _, *others) = node.emit, node.leading_inputs(5)
    ragged, split_types = (node.read(f"ragged_{x}_types", "dtypes") for x in ("value", "split"))
    if len(ragged) != len(split_types):
        raise GraphError("it must have a type of splits for each ragged feature")
    names = op("concat", *(op("reshape", each, _FLAT) for each in others[:3]))
    outputs = _parse(node, records, names, others[3:], ragged)
    for at, dtype in enumerate(split_types, len(outputs) - len(ragged)):
        # A scalar record has no splits.
        count = op("size", outputs[at]) * op("size", op("shape_of", records))
        splits = op("slice", outputs[at], np.zeros(1, np.int64), op("reshape", count, _FLAT))
        outputs[at] = op("cast", splits, dtype=dtype)
    return op("identity_n", *outputs)
