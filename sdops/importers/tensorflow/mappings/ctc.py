"""Mappings for the CTC loss and decoders, whose labels TensorFlow holds as sparse tensors."""

import numpy as np

from sdops.core import dtypes
from sdops.core.errors import GraphError
from sdops.importers.tensorflow.source import SourceNode
from sdops.importers.tensorflow.table import maps
from sdops.importers.tensorflow.values import Emitter, Value

_MAX_PATHS = 10_000


def _loss(node: SourceNode, blank: int) -> Value:
    op, (logits, indices, labels, lengths) = node.emit, node.inputs(4)
    options = {
        "blank": blank,
        "collapse_labels": node.read("preprocess_collapse_repeated", "bool", False),
        "merge_repeated": node.read("ctc_merge_repeated", "bool", True),
        "skip_long_labels": node.read("ignore_longer_outputs_than_inputs", "bool", False),
    }
    batch = op("size", lengths)
    ordered = op("sparse_reorder", indices, labels, op("stack", batch, np.int64(2**31)))
    members = indices[:, 0]
    counts = op("unsorted_segment_sum", op("ones_as", members), members, batch)
    inputs = logits, lengths, ordered.output(1), counts
    loss = op("ctc_loss", *inputs, **options)
    ones = op("ones_as", op("cast", lengths, dtype=op.dtype))
    return op("identity_n", loss, op("ctc_loss_bp", *inputs, ones, **options))


maps("CTCLoss")(lambda node: _loss(node, blank=-1))
maps("CTCLossV2")(lambda node: _loss(node, blank=0))


def _sparse(op: Emitter, labels: Value) -> tuple[Value, Value, Value]:
    """Returns the indices, values and shape of labels [B, T] that are padded with -1."""
    is_label = labels >= np.int64(0)
    indices = op("Where", is_label)
    longest = op("cast", op("reduce_any", is_label, np.array([0])), dtype=dtypes.INT64)
    shape = op("stack", op("shape_of", labels)[0], op("reduce_sum", longest))
    return indices, op("gather_nd", labels, indices), shape


@maps("CTCGreedyDecoder")
def _greedy(node: SourceNode) -> Value:
    op = node.emit
    labels = op(
        "ctc_greedy_decode",
        *node.inputs(2),
        blank=node.read("blank_index", "int", -1),
        merge_repeated=node.read("merge_repeated", "bool", False),
    )
    return op("identity_n", *_sparse(op, labels), -labels.output(1)[:, None])


@maps("CTCBeamSearchDecoder")
def _beam_search(node: SourceNode) -> Value:
    op, paths = node.emit, node.read("top_paths", "int")
    if not 0 < paths <= _MAX_PATHS:
        raise GraphError(f"top_paths must be from 1 to {_MAX_PATHS}, got {paths}")
    labels = op(
        "ctc_beam_search",
        *node.inputs(2),
        beam_width=node.read("beam_width", "int"),
        paths=paths,
        merge_repeated=node.read("merge_repeated", "bool", True),
    )
    by_output = zip(*(_sparse(op, labels[:, at]) for at in range(paths)), strict=True)
    return op("identity_n", *(each for parts in by_output for each in parts), labels.output(1))
