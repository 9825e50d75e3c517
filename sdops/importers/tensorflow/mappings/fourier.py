"""Fourier transforms."""

from functools import partial

import numpy as np

from sdops.importers.tensorflow.source import SourceNode
from sdops.importers.tensorflow.table import maps
from sdops.importers.tensorflow.values import Value


def _transform(node: SourceNode, op: str, inputs: int, rank: int | None = None) -> Value:
    """Maps a Fourier transform that has `inputs` inputs to our `op`.

    It transforms the last `rank` axes or, if `rank` is None, the axes in the node's third input.
    """
    # One of these is the input's dtype, and the other follows from it.
    node.ignore("Tcomplex", "Treal")
    if rank is None:
        return node.emit(op, *node.inputs(inputs))
    return node.emit(op, *node.inputs(inputs), axes=np.arange(-rank, 0))


for _op in ("fft", "ifft", "rfft", "irfft"):
    _name, _is_real = _op.upper(), "r" in _op
    maps(f"{_name}ND")(partial(_transform, op=_op, inputs=3))
    for _rank, _suffix in enumerate(("", "2D", "3D"), start=1):
        _names = f"{_name}{_suffix}" if _is_real else f"{_name}{_suffix} Batch{_name}{_suffix}"
        maps(_names)(partial(_transform, op=_op, inputs=1 + _is_real, rank=_rank))
