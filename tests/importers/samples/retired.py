"""Ops that TensorFlow no longer runs. The op that took over from each gives its results."""

import numpy as np

from tests.importers.samples import SAMPLES, arrays, fourier, linalg, samples  # noqa: F401 (fill SAMPLES)
from tests.ops.case import Call

_RENAMED = (
    "Cholesky MatrixSolve MatrixSolveLs MatrixTriangularSolve Svd SelfAdjointEigV2 "
    "MatrixBandPart MatrixDiag MatrixDiagPart MatrixSetDiag FFT FFT2D FFT3D IFFT IFFT2D IFFT3D"
)
RETIRED = {f"Batch{name}": name for name in _RENAMED.split()}


def _in_single_precision(calls):
    return lambda make: calls(make) if make.dtype.name in ("float32", "complex64") else ()


for _old, _new in RETIRED.items():
    samples(_old)(_in_single_precision(SAMPLES[_new]))


@samples("SelfAdjointEig BatchSelfAdjointEig")
def packed_eig(make):
    if make.dtype == "float32":
        yield Call(make.array([[3, 9], [0, 1]]))


packed_eig.definition = lambda x: [np.float32([[1, 3], [0, 1], [1, 0]])]
# No successor has their one output, so any op of the same signature serves to write the node.
RETIRED |= {"SelfAdjointEig": "Cholesky", "BatchSelfAdjointEig": "Cholesky"}
