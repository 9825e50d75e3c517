"""Mappings for the CudnnRNN ops, which Keras writes for an LSTM or GRU that is traced on a GPU.

Their weights are one vector, laid out as `packed_rnn` takes it.
"""

from functools import reduce
from typing import Any

import numpy as np

from sdops.core import dtypes
from sdops.core.errors import GraphError, UnsupportedError
from sdops.declarable.nn.packed_rnn import GATES, matrix_shapes
from sdops.importers.tensorflow.source import SourceNode
from sdops.importers.tensorflow.table import maps
from sdops.importers.tensorflow.values import Value

_CELLS = {"lstm": "lstm", "gru": "gru", "rnn_tanh": "tanh", "rnn_relu": "relu"}
_MAX_BIASES = 10_000


def _read_layers(node: SourceNode) -> tuple[str, int, int]:
    """Returns the cell, the number of directions, and the projection's width or 0."""
    node.choice("input_mode", ["linear_input"], "linear_input")
    node.ignore("dropout", "seed", "seed2")
    cell = _CELLS[node.choice("rnn_mode", _CELLS, "lstm")]
    direction = node.choice("direction", ["unidirectional", "bidirectional"], "unidirectional")
    return cell, 1 + (direction == "bidirectional"), node.read("num_proj", "int", 0)


def _layers(node: SourceNode, inputs: list[Value], extra_outputs: int) -> Value:
    """Maps a CudnnRNN op. Its `extra_outputs` are for its gradient op, and are left empty."""
    op, (x, h, c, weights, *lengths) = node.emit, inputs
    cell, directions, projection = _read_layers(node)
    if node.read("is_training", "bool", True) and node.read("dropout", "float", 0.0):
        raise UnsupportedError("dropout between its layers")
    time_major = node.read("time_major", "bool", True)

    def swapped(each: Value) -> Value:
        return each if time_major else op("transpose", each, np.array([1, 0, 2]))

    first_c = swapped(c) if cell == "lstm" else None
    options = {"cell": cell, "bidirectional": directions == 2, "projection": projection > 0}
    optional: dict[str, Any] = {"c0": first_c, "lengths": lengths[0] if lengths else None}
    given = {name: each for name, each in optional.items() if each is not None}
    y = op("packed_rnn", swapped(x), weights, swapped(h), **given, **options)
    empty = [np.zeros(0, op.dtype), np.zeros(0, np.int8)]
    last_c = swapped(y.output(2)) if cell == "lstm" else empty[0]
    return op("identity_n", swapped(y), swapped(y.output(1)), last_c, *empty[:extra_outputs])


maps("CudnnRNN")(lambda node: _layers(node, node.inputs(4), 1))
maps("CudnnRNNV2")(lambda node: _layers(node, node.inputs(4), 2))
maps("CudnnRNNV3")(lambda node: _layers(node, node.inputs(5), 2))


class _Sizes:
    """The sizes of the weights, from a node's first inputs: the layers, the units and the width."""

    def __init__(self, node: SourceNode, inputs: list[Value]) -> None:
        self.op = node.emit
        self.cell, self.directions, self.projection = _read_layers(node)
        self.layers, self.units, self.width = (
            self.op("cast", self.op("reshape", each, np.zeros(0, np.int64)), dtype=dtypes.INT64)
            for each in inputs[:3]
        )

    def matrices(self, is_first_layer: bool) -> list[tuple[Any, Any]]:
        """Returns the shape of each gate's matrices for one direction, and of the projection."""
        outputs = self.op.constant(np.array(self.projection)) if self.projection else self.units
        width = self.width if is_first_layer else outputs * np.int64(self.directions)
        shapes = matrix_shapes(self.units, width, outputs, self.units if self.projection else None)
        return [shapes[0]] * GATES[self.cell] + [shapes[1]] * GATES[self.cell] + shapes[2:]


@maps("CudnnRNNParamsSize")
def _size(node: SourceNode) -> Value:
    sizes = _Sizes(node, node.inputs(3))
    first, later = (
        reduce(Value.__add__, (rows * columns for rows, columns in sizes.matrices(is_first)))
        for is_first in (True, False)
    )
    biases = sizes.units * np.int64(2 * GATES[sizes.cell])
    total = first + later * (sizes.layers - np.int64(1)) + biases * sizes.layers
    vector = node.emit("stack", total * np.int64(sizes.directions))
    return node.emit("cast", vector, dtype=node.read("S", "dtype"))


def _counts(node: SourceNode) -> tuple[int, int]:
    """Returns the numbers of matrices and of biases in the canonical form of the weights."""
    both = node.read("num_params", "int", 0)
    return node.read("num_params_weights", "int", both), node.read("num_params_biases", "int", both)


@maps("CudnnRNNCanonicalToParams CudnnRNNCanonicalToParamsV2")
def _pack(node: SourceNode) -> Value:
    _read_layers(node)
    parts = node.inputs(3 + max(sum(_counts(node)), 1))[3:]
    return node.emit("concat", *(node.emit("reshape", each, np.array([-1])) for each in parts))


@maps("CudnnRNNParamsToCanonical CudnnRNNParamsToCanonicalV2")
def _unpack(node: SourceNode) -> Value:
    op, inputs, (matrices, biases) = node.emit, node.inputs(4), _counts(node)
    sizes = _Sizes(node, inputs)
    if not 0 < biases <= _MAX_BIASES:
        raise GraphError(f"it must give from 1 to {_MAX_BIASES} biases, got {biases}")
    layers = biases // (2 * GATES[sizes.cell] * sizes.directions)
    shapes = (sizes.matrices(True) * sizes.directions) + (
        sizes.matrices(False) * sizes.directions * (layers - 1)
    )
    if len(shapes) != matrices:
        raise GraphError(f"{biases} biases go with {len(shapes)} matrices, got {matrices}")
    lengths = op("stack", *(rows * columns for rows, columns in shapes), *[sizes.units] * biases)
    parts = op("split_v", inputs[3], lengths, count=matrices + biases)
    weights = [op("reshape", parts.output(at), op("stack", *x)) for at, x in enumerate(shapes)]
    return op("identity_n", *weights, *map(parts.output, range(matrices, matrices + biases)))
