"""Ops that build complex numbers and take them apart. A real input has an imaginary part of 0."""

from typing import Any

from sdops.core.arrays import Array
from sdops.core.dtypes import NUMBERS
from sdops.declarable._elementwise import INEXACT, complex_dtype, elementwise, real_dtype


@elementwise("complex", ("float32", "float64"), gives=complex_dtype)
def from_parts(real: Array, imag: Array, xp: Any) -> Any:
    """The complex number with these parts."""
    # `real + 1j * imag` would have a NaN real part where `imag` is infinite.
    numbers = xp.empty(xp.broadcast(real, imag).shape, complex_dtype(real.dtype))
    numbers.real[...] = real
    numbers.imag[...] = imag
    return numbers


@elementwise("real", NUMBERS, gives=real_dtype)
def real(x: Array, xp: Any) -> Any:
    """The real part of x."""
    return x.real


@elementwise("imag", NUMBERS, gives=real_dtype)
def imag(x: Array, xp: Any) -> Any:
    """The imaginary part of x."""
    return x.imag if x.dtype.kind == "c" else xp.zeros_like(x)


@elementwise("conj", NUMBERS)
def conj(x: Array, xp: Any) -> Any:
    """The complex conjugate of x."""
    return x.conj() if x.dtype.kind == "c" else x


@elementwise("angle", INEXACT, gives=real_dtype)
def angle(x: Array, xp: Any) -> Any:
    """The angle of x from the positive real axis, from -pi to pi."""
    return xp.arctan2(x.imag, x.real)
