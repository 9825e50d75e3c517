"""Mappings for ONNX's signal ops: DFT, STFT, the window functions and MelWeightMatrix.

A signal's last axis holds each number's real part and, if it has size 2, its imaginary part.
"""

import math

from sdops.core import dtypes
from sdops.importers.onnx.formulas import (
    arange,
    as_index,
    cast,
    expand_dims,
    product,
    ravel,
    require,
    reshape,
    scalar,
    shape_of,
    size_of,
    slice_axis,
    take,
    widen,
)
from sdops.importers.onnx.table import SourceNode, maps
from sdops.importers.onnx.tensors import read_dtype
from sdops.importers.onnx.values import Value

_WINDOW_ATTRIBUTES = ("output_datatype", "periodic")


def _to_complex(x: Value) -> Value:
    """Returns a signal as complex numbers, without its last axis."""
    real = take(x, -1, 0)
    imaginary = x.emit("reduce_sum", slice_axis(x, -1, 1), -1)
    return x.emit("complex", real, imaginary)


def _fourier_transform(
    x: Value, length: Value | None, axis: Value, inverse: int, onesided: int
) -> Value:
    """Returns the DFT or inverse DFT of the signal `x` along `axis`, in ONNX's signal layout.

    `axis` is an axis of the complex signal, which lacks the last axis of `x`.
    """
    emit, wide = x.emit, widen(x)
    length_and_axis = length and ravel(as_index(length)), ravel(axis)
    if inverse and onesided:
        return cast(expand_dims(emit("irfft", _to_complex(wide), *length_and_axis), -1), x.dtype)
    if onesided:
        is_real = emit("equals", size_of(x, -1), 1)
        signal = require(is_real, take(wide, -1, 0), "a one-sided transform needs a real signal")
        y = emit("rfft", signal, *length_and_axis)
    else:
        y = emit("ifft" if inverse else "fft", _to_complex(wide), *length_and_axis)
    return cast(emit("stack", emit("real", y), emit("imag", y), axis=-1), x.dtype).with_rank(x.rank)


@maps("DFT")
def _dft(
    node: SourceNode,
    x: Value,
    length: Value | None = None,
    axis: Value | None = None,
    *,
    inverse: int,
    onesided: int,
) -> Value:
    axis = node.emit.constant(-2) if axis is None else scalar(as_index(axis))
    axis = require(
        node.emit("not_equals", axis, -1),
        axis,
        "axis must not be the last axis, which holds the real and imaginary parts",
    )
    # The complex signal lacks the last axis, which shifts a negative axis by one.
    axis = axis + cast(axis < 0, dtypes.INT64)
    # The forward transform is unscaled, so it uses float64: in float32, terms that should cancel
    # end further from 0 than ONNX's test cases allow.
    wide = x if inverse else cast(x, dtypes.FLOAT64)
    return cast(_fourier_transform(wide, length, axis, inverse, onesided), x.dtype)


@maps("STFT")
def _stft(
    node: SourceNode,
    x: Value,
    step: Value,
    window: Value | None = None,
    length: Value | None = None,
    *,
    onesided: int,
) -> Value:
    emit, step = node.emit, scalar(as_index(step))
    # A real signal may lack the last axis.
    signal = x if x.rank == 3 else reshape(x, shape_of(x, 0, 2), product(shape_of(x, 2)))
    length = scalar(as_index(length)) if length else size_of(window, 0) if window else size_of(x, 1)
    starts = arange((size_of(x, 1) - length) // step + 1) * step
    # Uses float64: models divide a term's real and imaginary parts by one another, and in float32
    # both may round to exactly 0.
    frames = emit(
        "gather", cast(signal, dtypes.FLOAT64), expand_dims(starts, 1) + arange(length), 1
    )
    if window is not None:
        frames = frames * expand_dims(cast(window, dtypes.FLOAT64), 1)
    return cast(_fourier_transform(frames, None, emit.constant(2), 0, onesided), x.dtype)


def _cosine_window(
    weights: tuple[float, float, float], size: Value, periodic: int, output_datatype: int
) -> Value:
    """Returns the window `a - b * cos(angle) + c * cos(2 * angle)`, where `weights` is (a, b, c).

    The angle goes once around the circle over the length of the window.
    """
    emit, (a, b, c), size = size.emit, weights, scalar(as_index(size))
    period = cast(size if periodic else size - 1, dtypes.FLOAT64)
    angles = cast(arange(size), dtypes.FLOAT64) * math.tau / period
    # Summed in this order, the peak is exactly 1, which matters to an integer dtype.
    window = (a + c * emit("cos", angles * 2)) - b * emit("cos", angles)
    return cast(window, read_dtype(output_datatype))


@maps("HannWindow", shared=_WINDOW_ATTRIBUTES)
def _hann_window(node: SourceNode, size: Value, **shared: int) -> Value:
    return _cosine_window((0.5, 0.5, 0), size, **shared)


@maps("HammingWindow", shared=_WINDOW_ATTRIBUTES)
def _hamming_window(
    node: SourceNode, size: Value, *, alpha: float = 25 / 46, beta: float = 21 / 46, **shared: int
) -> Value:
    return _cosine_window((alpha, beta, 0), size, **shared)


@maps("BlackmanWindow", shared=_WINDOW_ATTRIBUTES)
def _blackman_window(node: SourceNode, size: Value, **shared: int) -> Value:
    return _cosine_window((0.42, 0.5, 0.08), size, **shared)


@maps("MelWeightMatrix")
def _mel_weights(
    node: SourceNode,
    bands: Value,
    length: Value,
    rate: Value,
    lowest: Value,
    highest: Value,
    *,
    output_datatype: int,
) -> Value:
    """Returns triangular filters, with corners evenly spaced in mels and rounded down to bins."""
    emit, bands, length = node.emit, scalar(as_index(bands)), scalar(as_index(length))

    def to_float64(x: Value) -> Value:
        return cast(x, dtypes.FLOAT64)

    low, high = (emit("Log1p", to_float64(scalar(each)) / 700) for each in (lowest, highest))
    hertz = (
        emit("expm1", to_float64(arange(bands + 2)) * ((high - low) / to_float64(bands + 2)) + low)
        * 700
    )
    corners = emit("Floor", hertz * to_float64(length + 1) / to_float64(scalar(rate)))
    left, centre, right = (
        slice_axis(corners, 0, 0, -2),
        slice_axis(corners, 0, 1, -1),
        slice_axis(corners, 0, 2),
    )
    bins = expand_dims(to_float64(arange(length // 2 + 1)), 1)
    rising = emit("divide_no_nan", bins - left, centre - left)
    falling = emit("divide_no_nan", right - bins, right - centre)
    weights = emit("maximum", emit("select", bins < centre, rising, falling), 0)
    return cast(
        emit("select", emit("equals", bins, centre), 1, weights), read_dtype(output_datatype)
    )
