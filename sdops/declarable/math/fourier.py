"""Discrete Fourier transforms over any number of axes."""

import math
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

import numpy as np

from sdops.core import dtypes, shapes
from sdops.core.arrays import Array
from sdops.core.critical import lazy_import
from sdops.core.dtypes import DType
from sdops.core.errors import InvalidValueError
from sdops.core.spec import Shape, Size, Spec
from sdops.declarable._elementwise import INEXACT, complex_dtype, real_dtype, widen
from sdops.declarable._operands import as_vector, distinct_axes
from sdops.registry.annotations import Input, IntValue
from sdops.registry.catalog import declare

_SHARED_DOC = (
    "`axes` defaults to the last axes, as many as there are `lengths`, or else to the last alone. "
    "`lengths` are the signal's lengths along those axes; x is cut, or padded with zeros, to suit."
)


def _output_shape(name: str, x: Spec, lengths: Spec | None, axes: Spec | None) -> Shape:
    """Checks `lengths` and `axes`, and returns the output shape of the transform `name`."""
    sizes = None if lengths is None else shapes.shape_value("lengths", as_vector(lengths))
    along: Any = None if axes is None else shapes.vector_value("axes", as_vector(axes))
    if axes is None and (lengths is None or sizes is not None):
        along = range(-1 if sizes is None else -len(sizes), 0)
    if along is not None and not along:
        raise InvalidValueError("there must be an axis to transform")
    if along is not None and sizes is not None and len(sizes) != len(along):
        raise InvalidValueError(f"there are {len(sizes)} lengths for {len(along)} axes")
    if x.shape is None or along is None or None in along:
        return x.shape and (None,) * len(x.shape)
    along = distinct_axes("axes", list(along), len(x.shape))
    shape: list[Size] = list(x.shape)
    last = along[-1]
    if lengths is not None:
        for axis, size in zip(along, sizes or [None] * len(along), strict=True):
            shape[axis] = size
    length = shape[last]
    if name == "rfft":
        shape[last] = length and length // 2 + 1
    elif name == "irfft" and lengths is None:
        shape[last] = length and 2 * (length - 1)
    return tuple(shape)


def _declare_transform(
    name: str, allowed: tuple[str, ...], output_dtype: Callable[[DType], DType], doc: str
) -> None:
    """Declares the op `name`, whose body calls the n-dimensional FFT function of that name."""
    rules = Input(allowed)

    @declare(name, doc=f"{doc}\n\n{_SHARED_DOC}")
    def op(
        x: Annotated[Spec, rules], lengths: IntValue | None = None, axes: IntValue | None = None
    ) -> Spec:
        return Spec(_output_shape(name, x, lengths, axes), output_dtype(x.dtype))

    @op.body
    def body(x: Array, lengths: Array | None, axes: Array | None, *, xp: Any, result: Any) -> Any:
        if not (x.size and math.prod(result.shape)):
            return xp.zeros(result.shape, result.dtype)
        sizes = None if lengths is None else lengths.ravel().tolist()
        along = range(-len(sizes or [0]), 0) if axes is None else axes.ravel().tolist()
        return _transform(name, xp)(widen(x), sizes, tuple(along)).astype(result.dtype, copy=False)


def _transform(name: str, xp: Any) -> Any:
    """Returns the platform's n-dimensional function for the transform `name`."""
    if xp is np:
        # SciPy transforms several signals at once in vector registers, and keeps float32.
        return getattr(lazy_import("scipy.fft"), f"{name}n")
    return partial(_cuda_irfftn, xp) if name == "irfft" else getattr(xp.fft, f"{name}n")


def _cuda_irfftn(xp: Any, x: Array, sizes: list[int] | None, axes: tuple[int, ...]) -> Any:
    """Computes SciPy's `irfftn` of any `x`, though cuFFT needs the spectrum of a real signal.

    In such a spectrum the first term along the last axis is real, and so is the middle one of an
    even length. SciPy ignores their imaginary parts, while cuFFT's result would be undefined.
    """
    *others, last = axes
    length = sizes[-1] if sizes else 2 * (x.shape[last] - 1)
    spectrum = xp.fft.ifftn(x, sizes and sizes[:-1], others) if others else x.copy()
    imaginary = spectrum.imag.swapaxes(0, last)
    imaginary[0] = 0
    if length % 2 == 0:
        imaginary[length // 2 :] = 0
    return xp.fft.irfft(spectrum, length, last)


_declare_transform("fft", INEXACT, complex_dtype, "The discrete Fourier transform, unscaled.")
_declare_transform("ifft", INEXACT, complex_dtype, "The inverse of `fft`.")
_declare_transform(
    "rfft",
    dtypes.FLOATS,
    complex_dtype,
    "The `fft` of real signals. Along the last of `axes`, it keeps the first n // 2 + 1 terms.",
)
_declare_transform(
    "irfft",
    dtypes.COMPLEX,
    real_dtype,
    "The inverse of `rfft`. Along the last of `axes`, m terms give a signal of length "
    "2 * (m - 1) by default.",
)
