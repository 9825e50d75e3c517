"""Conversion of arrays and argument values to and from protobuf messages."""

import math
from typing import Any

import numpy as np

from sdops.core.arrays import Array
from sdops.core.dtypes import STRING, DType, as_dtype, name_of
from sdops.core.errors import GraphError
from sdops.core.schemas import Message


def write_value(message: Message, value: Any) -> None:
    """Stores an argument's value in `message`. None leaves the message present but empty."""
    message.SetInParent()
    if isinstance(value, np.dtype):
        message.dtype = name_of(value)
    elif isinstance(value, tuple):
        field = message.floats if value and isinstance(value[0], float) else message.ints
        field.SetInParent()
        field.values.extend(value)
    elif value is not None:
        fields = {bool: "bool", int: "int", float: "float", str: "string"}
        setattr(message, fields[type(value)], value)


def read_value(message: Message) -> Any:
    """Returns the argument value that `write_value` stored in `message`."""
    kind = message.WhichOneof("kind")
    if kind is None:
        return None
    value = getattr(message, kind)
    if kind == "dtype":
        return as_dtype(value)
    return tuple(value.values) if kind in ("ints", "floats") else value


def read_array(message: Message) -> Array:
    """Returns the read-only array in a message that has `data`, `shape` and `dtype`."""
    return array_from_bytes(message.data, tuple(message.shape), as_dtype(message.dtype))


def array_from_bytes(data: bytes, shape: tuple[int, ...], dtype: DType) -> Array:
    """Returns a read-only array over row-major bytes. Raises unless their count fits the shape."""
    if dtype == STRING:
        raise GraphError("dtype object is not supported in this version of the format")
    if any(size < 0 for size in shape) or math.prod(shape) * dtype.itemsize != len(data):
        raise GraphError(f"{len(data)} bytes do not make a {dtype} array of shape {list(shape)}")
    return np.frombuffer(data, dtype).reshape(shape)
