"""Fourier transforms."""

from functools import partial

import numpy as np

from sdops.graph.dataflow import Node
from sdops.importers.tensorflow.source import SourceNode
from sdops.importers.tensorflow.table import call, maps


def _transform(node: SourceNode, op: str, inputs: int, rank: int | None = None) -> Node:
    """A transform of the last `rank` axes, or of those that the third input names."""
    node.ignore("Tcomplex", "Treal")  # One is the input's, and the other follows from it.
    if rank is None:
        return call(op, *node.inputs(inputs))
    return call(op, *node.inputs(inputs), axes=node.add(np.arange(-rank, 0)))


for _op in ("fft", "ifft", "rfft", "irfft"):
    _name, _is_real = _op.upper(), "r" in _op
    maps(f"{_name}ND")(partial(_transform, op=_op, inputs=3))
    for _rank, _suffix in enumerate(("", "2D", "3D"), start=1):
        _names = f"{_name}{_suffix}" if _is_real else f"{_name}{_suffix} Batch{_name}{_suffix}"
        maps(_names)(partial(_transform, op=_op, inputs=1 + _is_real, rank=_rank))
