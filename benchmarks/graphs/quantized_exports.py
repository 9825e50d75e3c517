"""The image models that ONNX Runtime's tools quantise, from the float ones of `exports`.

`python -m benchmarks.graphs.quantized_exports NAME FILE` writes one. A name is the float model's,
the format, the activations' dtype and what a weight's scale serves: `resnet-qdq-int8-channel`.
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from onnxruntime import quantization

from benchmarks.graphs import exports

_FORMATS = {"qdq": quantization.QuantFormat.QDQ, "qoperator": quantization.QuantFormat.QOperator}
_DTYPES = {"int8": quantization.QuantType.QInt8, "uint8": quantization.QuantType.QUInt8}


class _Calibration:
    """A few images like those that the streams send."""

    def __init__(self) -> None:
        self._images = iter(np.random.default_rng(0).standard_normal((4, 1, 3, 224, 224), "f"))

    def get_next(self) -> Any:
        return next(({"x": image} for image in self._images), None)


def export(name: str, path: Path) -> None:
    model, form, dtype, scales = name.split("-")
    with tempfile.TemporaryDirectory() as folder:
        floats = Path(folder, "floats.onnx")
        getattr(exports, model)(floats)
        quantization.quant_pre_process(floats, floats, skip_symbolic_shape=True)
        quantization.quantize_static(
            floats,
            path,
            _Calibration(),
            _FORMATS[form],
            per_channel=scales == "channel",
            activation_type=_DTYPES[dtype],
        )


if __name__ == "__main__":
    torch.manual_seed(0)
    export(sys.argv[1], Path(sys.argv[2]))
