"""Conversion of callers' values to arrays, and checks for shared memory."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np

from sdops.core import dtypes, gpu, narrow, strings
from sdops.core.dlpack import read_dlpack
from sdops.core.dtypes import DType
from sdops.core.errors import (
    InvalidTypeError,
    InvalidValueError,
    SdopsError,
    UnsupportedError,
    as_user_error,
    shown,
    user_errors,
)

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]

# With more pairs of a result and an input than this, `detached` copies every result unchecked.
_MAX_PAIRS_COMPARED = 10_000
_DLPACK_HOST_DEVICES = (1, 3)
_DLPACK_CUDA_DEVICES = (2, 13)
# A "kind" is an index into this tuple. A Python number may take a dtype of its own or a later kind.
_KINDS = (dtypes.BOOL, dtypes.INTEGERS, dtypes.FLOATS, dtypes.COMPLEX)
_KIND_OF_DTYPE = {name: kind for kind, names in enumerate(_KINDS) for name in names}
_KIND_OF_DTYPE |= dict.fromkeys(dtypes.NARROW_INTEGERS, 1) | dict.fromkeys(dtypes.NARROW_FLOATS, 2)
_KIND_OF_TYPE = {bool: 0, int: 1, float: 2, complex: 3}
# The default dtype of each kind.
_DEFAULTS = ("bool", "int64", "float32", "complex64")


class Numbers:
    """A Python number, or nested lists of numbers, whose dtype is not decided yet."""

    __slots__ = ("_given", "_kind")

    def __init__(self, given: Any, kind: int) -> None:
        self._given = given
        self._kind = kind

    def default_dtype(self, allowed: tuple[str, ...] = dtypes.ALL) -> DType:
        """Returns the dtype for these numbers when no array in the call determines one."""
        fitting = [x for x in allowed if x in dtypes.ALL and _KIND_OF_DTYPE[x] >= self._kind]
        if self._kind == _KIND_OF_TYPE[int] and "uint64" in fitting and _exceeds_int64(self._given):
            return dtypes.as_dtype("uint64")
        preferred = [name for name in _DEFAULTS if name in fitting]
        return dtypes.as_dtype((preferred or fitting or [_DEFAULTS[self._kind]])[0])

    def astype(self, dtype: DType) -> Array:
        """Returns the numbers as an array. Raises if they are ragged or do not fit `dtype`."""
        try:
            name = dtypes.name_of(dtype)
            if self._kind > _KIND_OF_DTYPE.get(name, -1) and np.size(self._given):
                raise InvalidTypeError(f"{shown(self._given)} cannot be held as {name}")
            if name == "bfloat16":  # ml_dtypes rejects integers over 64 bits.
                return np.array(self._given, np.float64).astype(dtype)
            if name not in dtypes.NARROW:
                return np.array(self._given, dtype)
            wide = np.array(self._given, np.float64)
        except OverflowError:
            raise InvalidValueError(f"{shown(self._given)} does not fit {dtype}") from None
        except ValueError:
            raise InvalidValueError(f"{shown(self._given)} is ragged") from None
        return _fitted(wide, dtype)


def _fitted(array: Array, dtype: DType) -> Array:
    """Returns real numbers in a narrow dtype, and raises if any is beyond its range."""
    limits, wide = narrow.limits(dtype), array.astype(np.float64)
    with np.errstate(all="ignore"):
        converted: Array = narrow.narrowed(array, dtype)
    back = converted.astype(np.float64)
    is_inside = (wide >= float(limits.min)) & (wide <= float(limits.max))
    lost = ~(is_inside | (back == wide) | (np.isnan(back) & np.isnan(wide)))
    if lost.any():
        raise InvalidValueError(f"{wide[lost][0]:g} does not fit {dtype}")
    return converted


def _exceeds_int64(value: Any) -> bool:
    """True if an integer, or any in nested lists of them, is too large for an int64."""
    try:
        return bool((max(value, default=0) if isinstance(value, Iterable) else value) >= 2**63)
    except TypeError:  # Some items are lists.
        return any(map(_exceeds_int64, {id(each): each for each in value}.values()))


def highest_kind(numbers: list[Numbers]) -> Numbers:
    """Returns the member of the highest kind, in the order bool, integer, float, complex."""
    return max(numbers, key=lambda member: member._kind)


def _python_kind(value: Any) -> int | None:
    """Returns the highest kind of number in nested lists, or None if they hold anything else."""
    kind, level = 0, [value]
    for _ in range(66):  # NumPy allows 64 axes; the bound also stops at a self-containing list.
        found = set(map(type, level))
        if not found <= {list, tuple, range, *_KIND_OF_TYPE}:
            return None
        kind = max([kind, *(_KIND_OF_TYPE.get(each, 0) for each in found)])
        if found <= _KIND_OF_TYPE.keys():
            # An empty list counts as integers, so that it can be a shape or a float vector.
            return kind if found else max(kind, 1)
        nested = {id(each): each for each in level if type(each) not in _KIND_OF_TYPE}
        level = [item for each in nested.values() for item in each]
    return None


def as_array_or_numbers(value: Any) -> Array | Numbers:
    """Returns a caller's value as an array of a supported dtype, or as `Numbers`.

    Python numbers and lists of them become `Numbers`, so that they can take a dtype later.
    """
    if type(value) is not np.ndarray and not gpu.is_on_gpu(value):
        kind = _KIND_OF_TYPE.get(type(value))
        if kind is None:
            kind = _python_kind(value)
        if kind is not None:
            return Numbers(value, kind)
        if strings.starts_with_string(value):
            return strings.as_strings(value)
        value = _foreign_array(value)
    dtype = dtypes.as_dtype(value.dtype)
    if dtype.hasobject:
        return strings.as_strings(value)
    array: Array = value if dtype is value.dtype else value.astype(dtype)
    return array


def _foreign_array(value: Any) -> Array:
    """Converts an array-like object, such as a PyTorch tensor, to a NumPy or CuPy array."""
    if isinstance(value, np.ndarray) and hasattr(value, "mask"):
        raise InvalidTypeError("a masked array would lose its mask; pass its filled() form")
    with user_errors():
        device = value.__dlpack_device__()[0] if hasattr(value, "__dlpack_device__") else 1
    if device not in _DLPACK_HOST_DEVICES + _DLPACK_CUDA_DEVICES:
        raise UnsupportedError("the array is on a device that is neither the cpu nor a CUDA GPU")
    cupy = gpu.load_cupy() if device in _DLPACK_CUDA_DEVICES else None
    try:
        array: Array = _host_array(value) if cupy is None else read_dlpack(value, cupy.from_dlpack)
    except (TypeError, ValueError, RuntimeError, BufferError) as error:
        raise InvalidTypeError(f"cannot read {shown(value)} as an array: {error}") from error
    except SdopsError:
        raise
    except Exception as error:  # From the value's own `__array__` or `__dlpack__`.
        raise as_user_error(error) from error
    if array.dtype.kind in "OSU":
        # NumPy turns the numbers in a mixed list into text, so read the value again.
        array = np.asarray(value, object)
        if array.size and not isinstance(array.flat[0], str | bytes):
            raise InvalidTypeError(f"expected an array of numbers or strings, got {shown(value)}")
    return array


def _host_array(value: Any) -> Any:
    """Returns the value as a NumPy array, through `__array__` or else through DLPack."""
    if hasattr(value, "__dlpack__") and not hasattr(value, "__array__"):
        return read_dlpack(value, np.from_dlpack)
    try:
        return np.asarray(value)
    except TypeError:
        # PyTorch raises this for bfloat16. If DLPack fails too, the first error says more.
        with suppress(AttributeError, TypeError, RuntimeError, BufferError):
            return read_dlpack(value, np.from_dlpack)
        raise


def as_array(value: Any, dtype: DType | None = None) -> Array:
    """Returns a caller's value as an array. Python numbers take `dtype`; arrays keep their own."""
    taken = as_array_or_numbers(value)
    if isinstance(taken, Numbers):
        with np.errstate(over="ignore"):
            return taken.astype(taken.default_dtype() if dtype is None else dtype)
    return taken


def convert(value: Any, dtype: DType) -> Array:
    """Returns a caller's value as an array of `dtype`.

    Floats may be rounded. Overflow raises, as does a conversion to a lower kind, such as from float
    to integer.
    """
    is_objects = isinstance(value, np.ndarray) and value.dtype.hasobject and value.size
    if is_objects and dtype != dtypes.STRING:  # A column of numbers from a mixed table.
        value = value.tolist()
    array = as_array(value, dtype)
    if dtypes.STRING in (dtype, array.dtype):
        if array.dtype != dtype and array.size:
            names = dtypes.name_of(dtype), dtypes.name_of(array.dtype)
            raise InvalidTypeError("expected {}, got {}".format(*names))
        return array.astype(dtype, copy=False)
    if not hasattr(value, "dtype") and not np.isfinite(array).all():
        # Read the Python numbers again in double precision, to tell overflow from a real infinity.
        array = as_array(value, np.dtype("complex128" if dtype.kind == "c" else "float64"))
    if array.dtype == dtype:
        return array
    if _KIND_OF_DTYPE[dtypes.name_of(array.dtype)] > _KIND_OF_DTYPE[dtypes.name_of(dtype)]:
        raise InvalidTypeError(f"expected {dtype}, got {array.dtype}")
    array = narrow.widened(array)
    if dtypes.is_narrow(dtype):
        return _fitted(array, dtype)
    with np.errstate(all="ignore"):
        converted: Array = array.astype(dtype)
        if dtypes.is_integer(dtype):
            lost = converted != array
        else:
            lost = np.isinf(converted) & np.isfinite(array)
    if lost.any():
        raise InvalidValueError(f"{array[lost][0]} does not fit {dtype}")
    return converted


def detached(results: list[Array], given: list[Array]) -> list[Array]:
    """Returns `results`, with a copy in place of each one that is read-only or shares memory.

    The returned arrays overlap neither each other nor the arrays in `given`.
    """
    # Compare base arrays instead of every pair of results, since a run may return thousands.
    owners = {owner_id(array) for array in given if not isinstance(array, np.ndarray)}
    if len(results) * len(given) > _MAX_PAIRS_COMPARED:
        return [array.copy() for array in results]
    separate = []
    for array in results:
        owner = owner_id(array)
        if isinstance(array, np.ndarray):
            shared = not array.flags.writeable or any(may_overlap(array, each) for each in given)
        else:  # CuPy does not mark a broadcast view as read-only.
            shared = 0 in array.strides
        separate.append(array.copy() if shared or owner in owners else array)
        owners.add(owner)
    return separate


def is_separate(array: Any, others: list[Any]) -> bool:
    """True if `array` is a writable NumPy array, and none of `others` has its memory's owner.

    It is much quicker than `detached`, but false in doubt: if any owner is not a NumPy array.
    """
    if type(array) is not np.ndarray or not array.flags.writeable:
        return False
    while (base := array.base) is not None:
        if type(array := base) is not np.ndarray:
            return False
    for other in others:
        while other is not None:
            if other is array or type(other) is not np.ndarray:
                return False
            other = other.base
    return True


def may_overlap(first: Array, second: Array) -> bool:
    """True if the arrays' memory bounds overlap. A host array never overlaps a GPU array."""
    if isinstance(first, np.ndarray) and isinstance(second, np.ndarray):
        return first is second or bool(np.may_share_memory(first, second))
    return first is second or _compare_on_host(np.may_share_memory, first, second)


def overlaps(first: Array, second: Array) -> bool:
    """True if the arrays have a byte in common. Two interleaved views of one array have none."""
    if isinstance(first, np.ndarray) and isinstance(second, np.ndarray):
        return bool(np.shares_memory(first, second))
    return _compare_on_host(np.shares_memory, first, second)


def _compare_on_host(compare: Callable[[Any, Any], Any], first: Any, second: Any) -> bool:
    """Applies one of NumPy's tests of overlap to the addresses, shapes and strides of GPU arrays.

    CuPy's exact test launches kernels, waits for them, and is true of any two 0-d arrays. Its quick
    test misses the overlap of arrays that came separately through DLPack.
    """
    if not all(gpu.is_on_gpu(each) and each.size for each in (first, second)):
        return False
    return bool(compare(_Layout(first), _Layout(second)))


class _Layout:
    """Describes a GPU array's memory to NumPy, which must never be asked to read it."""

    def __init__(self, array: Any) -> None:
        self.__array_interface__ = {
            "version": 3,
            "data": (array.data.ptr, True),
            "shape": array.shape,
            "strides": array.strides,
            "typestr": f"|V{array.itemsize}",
        }


def address(array: Any) -> int:
    """Returns the address of the first element of a NumPy or CuPy array."""
    return int(array.ctypes.data if isinstance(array, np.ndarray) else array.data.ptr)


def owner_id(array: Any) -> int:
    """Returns the `id` of the object that owns the array's memory, which all its views share."""
    while getattr(array, "base", None) is not None:
        array = array.base
    return id(array)
