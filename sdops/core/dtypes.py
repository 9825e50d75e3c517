"""The supported dtypes. A dtype is a NumPy dtype, and a set of dtypes is a tuple of names."""

import reprlib
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from sdops.core.critical import lazy_import
from sdops.core.errors import InvalidTypeError, suggestion

DType: TypeAlias = np.dtype[Any]

BOOL = ("bool",)
SIGNED = ("int8", "int16", "int32", "int64")
UNSIGNED = ("uint8", "uint16", "uint32", "uint64")
INTEGERS = SIGNED + UNSIGNED
FLOATS = ("float16", "bfloat16", "float32", "float64")
COMPLEX = ("complex64", "complex128")
REALS = INTEGERS + FLOATS
NUMBERS = REALS + COMPLEX
ALL = BOOL + NUMBERS
STRINGS = ("string",)
# The dtypes of 8 bits or fewer, under the names that ml_dtypes gives them. See core/narrow.py.
NARROW_INTEGERS = ("int2", "uint2", "int4", "uint4")
NARROW_FLOATS = (
    "float4_e2m1fn", "float6_e2m3fn", "float6_e3m2fn", "float8_e4m3fn", "float8_e4m3fnuz",
    "float8_e5m2", "float8_e5m2fnuz", "float8_e8m0fnu",
)  # fmt: skip
NARROW = NARROW_INTEGERS + NARROW_FLOATS
PACKED_BITS = {"int2": 2, "uint2": 2, "int4": 4, "uint4": 4, "float4_e2m1fn": 4}
# These have no arithmetic. An op takes one only if it names it, or has the trait STORAGE_DTYPES.
STORAGE = STRINGS + NARROW
SUPPORTED = ALL + STORAGE

FLOAT32: DType = np.dtype("float32")
FLOAT64: DType = np.dtype("float64")
INT32: DType = np.dtype("int32")
INT64: DType = np.dtype("int64")
# See core/strings.py.
STRING: DType = np.dtype(object)

# The classes of the supported dtypes that are NumPy's own. Testing a class is the quickest check.
BUILTIN_CLASSES = frozenset(type(np.dtype(name)) for name in ALL if name != "bfloat16")

_LIBND4J_CODES = {
    1: "bool", 3: "float16", 5: "float32", 6: "float64", 7: "int8", 8: "int16", 9: "int32",
    10: "int64", 11: "uint8", 12: "uint16", 13: "uint32", 14: "uint64", 17: "bfloat16",
}  # fmt: skip


@cache
def name_of(dtype: DType) -> str:
    """Returns the dtype's name, cached because NumPy recomputes it on every read."""
    return "string" if dtype == STRING else dtype.name


def as_dtype(value: Any) -> DType:
    """Returns the dtype for a name, type or dtype, in native byte order. Raises if unsupported."""
    if isinstance(value, str) and (value == "bfloat16" or value in NARROW):
        value = getattr(lazy_import("ml_dtypes"), value)
    elif isinstance(value, str) and value == "string":
        return STRING
    try:
        # NumPy reads None as float64, and an array or scalar as its dtype.
        dtype = np.dtype(value) if isinstance(value, str | type | np.dtype) else None
    except (TypeError, ValueError, SyntaxError):
        dtype = None
    if dtype is None:
        raise InvalidTypeError(f"{reprlib.repr(value)} is not a dtype{suggestion(value, ALL)}")
    if name_of(dtype) not in SUPPORTED:
        if dtype.kind in "SUT":
            return STRING
        raise InvalidTypeError(f"dtype {dtype} is not supported")
    return dtype if dtype.isnative else dtype.newbyteorder("=")


def from_code(code: int) -> DType | None:
    """Returns the dtype with this libnd4j code, or None (the op's default) if `code` <= 0."""
    if code <= 0:
        return None
    if code not in _LIBND4J_CODES:
        raise InvalidTypeError(f"dtype code {code} is not supported")
    return as_dtype(_LIBND4J_CODES[code])


def is_float(dtype: DType) -> bool:
    """True for the real floating-point dtypes, including bfloat16."""
    return name_of(dtype) in FLOATS


def is_integer(dtype: DType) -> bool:
    return dtype.kind in "iu"


def is_narrow(dtype: DType) -> bool:
    return name_of(dtype) in NARROW


def is_storage(dtype: DType) -> bool:
    """True for a dtype that has no arithmetic. Its arrays stay on the host in a GPU run."""
    return name_of(dtype) in STORAGE


def zero(dtype: DType) -> Any:
    """Returns what fills an element that is given no value: 0, or the empty string."""
    return b"" if dtype == STRING else 0


def zeros(xp: Any, shape: Any, dtype: DType) -> np.ndarray[Any, DType]:
    """Returns `xp.zeros(shape, dtype)`, or an array of empty strings."""
    return np.full(shape, b"", STRING) if dtype == STRING else xp.zeros(shape, dtype)


def working_dtype(dtype: DType) -> DType:
    """Returns the dtype to compute in: float32 for a 16-bit float, and otherwise `dtype`."""
    return FLOAT32 if dtype.itemsize == 2 and is_float(dtype) else dtype


def finfo(dtype: DType) -> Any:
    """Returns `np.finfo(dtype)`, or its equivalent for bfloat16."""
    if name_of(dtype) == "bfloat16":
        return lazy_import("ml_dtypes").finfo(dtype)
    return np.finfo(dtype)


def describe_set(names: tuple[str, ...]) -> str:
    """Describes a set of dtype names for a message, as in "a float or int32"."""
    families = {"an integer": INTEGERS, "a float": FLOATS, "complex": COMPLEX}
    families |= {"a narrow integer": NARROW_INTEGERS, "a narrow float": NARROW_FLOATS}
    whole = {word: members for word, members in families.items() if set(members) <= set(names)}
    covered = {name for members in whole.values() for name in members}
    return " or ".join([*whole, *(name for name in names if name not in covered)])


def require(what: str, dtype: DType, allowed: tuple[str, ...]) -> DType:
    """Returns `dtype` if it is in `allowed`, and otherwise raises an error that names `what`."""
    if name_of(dtype) not in allowed:
        raise InvalidTypeError(f"{what} must be {describe_set(allowed)}, got {name_of(dtype)}")
    return dtype
