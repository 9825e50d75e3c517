"""Writing a TensorFlow op as a formula in several of ours."""

from typing import Any

import numpy as np

from sdops.core import dtypes
from sdops.core.dtypes import DType
from sdops.graph.dataflow import Node, Ref
from sdops.importers.tensorflow.source import SourceNode
from sdops.importers.tensorflow.table import call


def is_complex(node: SourceNode) -> bool:
    return bool(node.read("T", "dtype", dtypes.FLOAT32).kind == "c")


class Composer:
    """Adds calls to a node. A number among their inputs is a constant of the node's dtype, T."""

    def __init__(self, node: SourceNode) -> None:
        self._node = node
        self.dtype: DType = node.read("T", "dtype", dtypes.FLOAT32)

    def __call__(self, op: str, *inputs: Ref | float, **named: Any) -> Ref:
        return self._node.add(self.last(op, *inputs, **named))

    def last(self, op: str, *inputs: Ref | float, **named: Any) -> Node:
        """The call for the mapping to return."""
        refs = [
            x if isinstance(x, Ref) else self._node.add(np.array(x, self.dtype)) for x in inputs
        ]
        return call(op, *refs, **named)

    def conjugate(self, x: Ref) -> Ref:
        return self("conj", x) if self.dtype.kind == "c" else x
