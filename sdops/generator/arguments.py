"""Reads the arguments of a Generator's methods as NumPy does."""

import operator
from collections.abc import Sized
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from sdops.core import dtypes, gpu
from sdops.core.arrays import as_array
from sdops.core.dtypes import FLOAT32, FLOAT64, DType
from sdops.core.errors import InvalidTypeError, InvalidValueError, SdopsError, shown, user_errors
from sdops.generator.errors import AxisError, RangeError

# A `size`: the shape of a result, or None for the shape of its parameters.
Size: TypeAlias = tuple[int, ...] | None


def as_size(size: Any) -> Size:
    """Returns None, an integer or a sequence of integers as a Size."""
    if size is None:
        return None
    try:
        is_sequence = type(size) is not int and isinstance(size, Sized) and np.iterable(size)
        sizes = tuple(map(operator.index, size)) if is_sequence else (operator.index(size),)
    except TypeError:
        sizes = None
    if sizes is None or isinstance(size, bool):
        raise InvalidTypeError(f"size must be an integer or a sequence of them, got {shown(size)}")
    for each in sizes:
        if not 0 <= each < 2**63:
            raise InvalidValueError(f"size must be from 0 to 2^63 - 1, got {shown(size)}")
    return sizes


def as_real(name: str, value: Any) -> Any:
    """Returns a parameter as a Python float if it is a scalar, and otherwise as a float64 array."""
    if isinstance(value, float | int):
        try:
            return float(value)
        except OverflowError:
            raise RangeError(f"{name} does not fit float64, got {shown(value)}") from None
    if type(value) is not np.ndarray or value.dtype is not FLOAT64:
        if isinstance(value, Real):
            return float(value)
        value = _real_array(name, value).astype(FLOAT64, copy=False)
    return value if value.ndim else float(value)


def _from_other_reals(value: Any) -> Any:
    """Returns Fractions, Decimals and other real numbers as a float64 array, or else None."""
    with suppress(TypeError, ValueError, OverflowError):
        if isinstance(value, Decimal | list | tuple):
            members = np.array(value, object)
            if all(isinstance(each, Real | Decimal) for each in members.ravel()):
                return members.astype(FLOAT64)
    return None


def _real_array(name: str, value: Any) -> Any:
    try:
        array: Any = as_array(
            np.asarray(value) if isinstance(value, np.ndarray) else value, FLOAT64
        )
    except SdopsError as error:
        if (array := _from_other_reals(value)) is None:
            raise error.within(name) from None
    if array.dtype.kind in "cO":
        raise InvalidTypeError(f"{name} must be real, got {dtypes.name_of(array.dtype)}")
    return array


def as_host_array(name: str, value: Any) -> Any:
    """Returns a parameter as a float64 NumPy array, even if it is a scalar."""
    return np.asarray(gpu.to_host(as_real(name, value)))


def as_integers(name: str, value: Any) -> Any:
    """Returns a scalar as a Python int, and anything else as a NumPy array. Floats are truncated.

    The array has dtype object if it had no integer dtype, so that no digit is lost.
    """
    if type(value) is int:
        return value
    try:
        with user_errors(OverflowError):
            array = np.asarray(value := gpu.to_host(value))
            if array.ndim == 0:
                return int(array.item())
            if array.dtype.kind in "biu":
                return array
            return np.frompyfunc(int, 1, 1)(np.array(value, object))
    except OverflowError:
        raise RangeError(f"{name} must be finite, got {shown(value)}") from None
    except SdopsError as error:
        raise error.within(name) from None


def extremes(integers: Any) -> tuple[int, int]:
    """Returns the lowest and the highest of what `as_integers` gave, which must not be empty."""
    if type(integers) is int:
        return integers, integers
    return int(integers.min()), int(integers.max())


def as_dtype(dtype: Any, allowed: tuple[str, ...]) -> DType:
    """Returns the dtype for anything that NumPy takes as one. Raises unless it is `allowed`."""
    with user_errors():
        found: DType = np.dtype(dtype)
    if not found.isnative:
        raise InvalidTypeError(f"dtype must have the machine's byte order, got {found}")
    return dtypes.require("dtype", found, allowed)


def as_float_dtype(dtype: Any) -> DType:
    """Returns a `dtype` argument as float32 or float64."""
    if dtype is np.float64:
        return FLOAT64
    return FLOAT32 if dtype is np.float32 else as_dtype(dtype, ("float32", "float64"))


def as_flag(value: Any) -> bool:
    """Returns whether a value is true."""
    if type(value) is bool:
        return value
    with user_errors():
        return bool(value)


def as_axis(axis: Any, rank: int) -> int:
    """Returns an axis of an array of this rank, counted from 0."""
    try:
        number = operator.index(axis)
    except TypeError:
        raise InvalidTypeError(f"axis must be an integer, got {shown(axis)}") from None
    if not -rank <= number < rank:
        raise AxisError(f"axis {shown(number)} is out of bounds for an array of rank {rank}")
    return number % rank


def size_of_out(out: Any, size: Size, dtype: DType, device: str) -> tuple[int, ...]:
    """Checks an `out` argument against a call's size, dtype and device, and returns its shape."""
    if isinstance(out, np.ndarray):
        is_usable = out.flags.forc and out.flags.behaved and out.dtype.isnative
    else:
        is_usable = gpu.is_on_gpu(out) and out.flags.forc
    if not is_usable:
        raise InvalidValueError("out must be a contiguous, aligned and writable array")
    if gpu.is_on_gpu(out) != (device == "cuda"):
        raise InvalidTypeError(f"out must be on the Generator's device, {device!r}")
    if out.dtype != dtype:
        raise InvalidTypeError(f"out must be {dtype}, got {out.dtype}")
    if size not in (None, out.shape):
        raise InvalidValueError(f"size must be the shape of out, got {size} and {out.shape}")
    return tuple(out.shape)


def require(name: str, values: Any, is_bad: Any, rule: str) -> None:
    """Raises if `is_bad` is true anywhere, saying that `name` must be `rule`.

    `values` is a number or an array, and `is_bad` has its shape.
    """
    if is_bad is not False and (is_bad is True or is_bad.any()):
        first = np.asarray(gpu.to_host(values))[gpu.to_host(is_bad)].flat[0]
        raise InvalidValueError(f"{name} must be {rule}, got {first}")
