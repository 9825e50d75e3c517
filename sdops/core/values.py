"""Arrays and argument values to and from their protobuf messages."""

import math
from typing import Any

import numpy as np

from sdops.core.arrays import Array
from sdops.core.dtypes import DType, as_dtype
from sdops.core.errors import GraphError
from sdops.core.schemas import Message


def write_value(message: Message, value: Any) -> None:
    message.SetInParent()
    if isinstance(value, np.dtype):
        message.dtype = value.name
    elif isinstance(value, tuple):
        field = message.floats if value and isinstance(value[0], float) else message.ints
        field.SetInParent()
        field.values.extend(value)
    elif value is not None:
        fields = {bool: "bool", int: "int", float: "float", str: "string"}
        setattr(message, fields[type(value)], value)


def read_value(message: Message) -> Any:
    kind = message.WhichOneof("kind")
    if kind is None:
        return None
    value = getattr(message, kind)
    if kind == "dtype":
        return as_dtype(value)
    return tuple(value.values) if kind in ("ints", "floats") else value


def read_array(message: Message) -> Array:
    return array_from_bytes(message.data, tuple(message.shape), as_dtype(message.dtype))


def array_from_bytes(data: bytes, shape: tuple[int, ...], dtype: DType) -> Array:
    """A read-only array over row-major bytes, which must be exactly as many as it needs."""
    if any(size < 0 for size in shape) or math.prod(shape) * dtype.itemsize != len(data):
        raise GraphError(f"{len(data)} bytes do not make a {dtype} array of shape {list(shape)}")
    return np.frombuffer(data, dtype).reshape(shape)
