"""The variations that the sweep leaves out, though an oracle would run them."""

import numpy as np

from sdops.importers.onnx.table import MAPPINGS


def _stft(sample):
    """ONNX Runtime aborts the process if the signal is shorter than a frame."""
    signal, _, window, length = (*sample.inputs, None, None)[:4]
    if signal.ndim < 2 or (window is not None and not window.ndim):
        return True
    return signal.shape[1] < (length if window is None else window.size)


def _conv_transpose(sample):
    """With a kernel shorter than the stride, ONNX Runtime gives less than the specified size."""
    kernel, strides = sample.inputs[1].shape[2:], sample.attributes.get("strides", ())
    return "SAME" in str(sample.attributes.get("auto_pad")) and any(map(np.less, kernel, strides))


def _center_crop_pad(sample):
    """The specification wants a size for each axis, but the oracles take any number."""
    x, shape = sample.inputs
    return shape.shape != (len(sample.attributes.get("axes", x.shape)),)


def _gather_nd(sample):
    """The specification wants equal batch sizes, but ONNX Runtime broadcasts them."""
    batch = slice(sample.attributes.get("batch_dims", 0))
    return sample.inputs[0].shape[batch] != sample.inputs[1].shape[batch]


def _mean_variance_normalization(sample):
    """ONNX Runtime ignores axes that are out of range."""
    return max(sample.attributes.get("axes", [3]), default=0) >= sample.inputs[0].ndim


def _resize(sample):
    """Scales and sizes must be vectors. No oracle interpolates bools or complex numbers."""
    x, *operands = sample.feeds().values()
    is_nearest = "nearest" in str(sample.attributes.get("mode", "nearest"))
    return any(each.ndim != 1 for each in operands) or (x.dtype.kind in "bc" and not is_nearest)


def _scatter(sample):
    """Complex numbers have no maximum or minimum."""
    reduction = str(sample.attributes.get("reduction"))
    return sample.inputs[0].dtype.kind == "c" and ("max" in reduction or "min" in reduction)


def _pool(sample):
    """ONNX Runtime finds a window in an axis that is shorter than the kernel."""
    kernel = sample.attributes.get("kernel_shape", ())
    return any(map(np.less, sample.inputs[0].shape[2:], kernel)) and "strides" in sample.attributes


def _reduction(sample):
    """ONNX Runtime reduces a scalar along axis 0, which it does not have."""
    return not sample.inputs[0].ndim and (sample.op[:3] == "Arg" or "axes" in sample.attributes)


_RULES = {
    **dict.fromkeys(["AveragePool", "LpPool", "MaxPool"], _pool),
    **{op: _reduction for op in MAPPINGS if op.startswith(("Arg", "Reduce"))},
    "CenterCropPad": _center_crop_pad,
    "ConvTranspose": _conv_transpose,
    "GatherND": _gather_nd,
    "MeanVarianceNormalization": _mean_variance_normalization,
    "Resize": _resize,
    "ScatterElements": _scatter,
    "ScatterND": _scatter,
    "STFT": _stft,
    "Upsample": _resize,
}


def is_left_out(sample):
    return sample.op in _RULES and _RULES[sample.op](sample)
