"""Fourier transforms."""

from functools import partial

import numpy as np

from sdops.importers.tensorflow.source import SourceNode
from sdops.importers.tensorflow.table import maps
from sdops.importers.tensorflow.values import Value


def _transform(node: SourceNode, op: str, inputs: int, rank: int | None = None) -> Value:
    """Transforms the last `rank` axes or, without a rank, those that the third input names."""
    node.ignore("Tcomplex", "Treal")  # One is the input's, and the other follows from it.
    if rank is None:
        return node.emit(op, *node.inputs(inputs))
    return node.emit(op, *node.inputs(inputs), axes=np.arange(-rank, 0))


for _op in ("fft", "ifft", "rfft", "irfft"):
    _name, _is_real = _op.upper(), "r" in _op
    maps(f"{_name}ND")(partial(_transform, op=_op, inputs=3))
    for _rank, _suffix in enumerate(("", "2D", "3D"), start=1):
        _names = f"{_name}{_suffix}" if _is_real else f"{_name}{_suffix} Batch{_name}{_suffix}"
        maps(_names)(partial(_transform, op=_op, inputs=1 + _is_real, rank=_rank))
