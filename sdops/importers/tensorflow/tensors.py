"""Converting TensorFlow's dtypes, shapes and stored tensors to sdops's."""

from functools import cache

import numpy as np

from sdops.core import dtypes, strings
from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.core.errors import GraphError, UnsupportedError
from sdops.core.schemas import Message, message_class
from sdops.core.shapes import MAX_RANK
from sdops.core.spec import Shape, format_shape
from sdops.core.values import array_from_bytes
from sdops.importers.tensorflow.sorted_table import Reader

# Maps TensorFlow's dtype names to NumPy's, where the two differ.
_OTHER_NAMES = {"half": "float16", "float": "float32", "double": "float64"}
# For each dtype, the TensorProto field that lists its elements, and the dtype of that field.
_LISTS = {
    "bool": ("bool_val", "bool"),
    "float16": ("half_val", "int32"),
    "bfloat16": ("half_val", "int32"),
    "float32": ("float_val", "float32"),
    "float64": ("double_val", "float64"),
    "complex64": ("scomplex_val", "float32"),
    "complex128": ("dcomplex_val", "float64"),
    "int64": ("int64_val", "int64"),
    "uint32": ("uint32_val", "uint32"),
    "uint64": ("uint64_val", "uint64"),
    "string": ("string_val", "object"),
} | dict.fromkeys(("int8", "int16", "int32", "uint8", "uint16"), ("int_val", "int32"))


@cache
def read_dtype(code: int, *, quantized: bool = False) -> DType:
    """Returns the dtype for a TensorFlow DataType. Raises UnsupportedError if sdops lacks it.

    With `quantized`, a quantised dtype such as qint8 is read as the integer dtype that stores it.
    """
    enum = message_class("tensorflow.TensorProto").DESCRIPTOR.fields_by_name["dtype"].enum_type
    if code not in enum.values_by_number:
        raise UnsupportedError(f"dtype number {code}")
    name = enum.values_by_number[code].name.removeprefix("DT_").removesuffix("_REF").lower()
    name = _OTHER_NAMES.get(name, name.removeprefix("q") if quantized else name)
    if name not in dtypes.ALL + dtypes.STRINGS:
        raise UnsupportedError(f"dtype {name}")
    return dtypes.as_dtype(name)


def read_shape(message: Message) -> Shape:
    """Returns a shape as a tuple with None for unknown sizes, or None if its rank is unknown."""
    if message.unknown_rank:
        return None
    shape = tuple(None if dim.size == -1 else dim.size for dim in message.dim)
    if any(size is not None and size < 0 for size in shape):
        raise GraphError(f"shape {format_shape(shape)} has a negative size")
    return shape


def read_tensor(message: Message) -> tuple[Array, tuple[int, ...]]:
    """Returns the elements that a TensorProto stores, as a vector, and the tensor's shape.

    The vector may be shorter than the shape requires, in which case its last element repeats. It is
    empty only if the tensor is. The repeats are not filled in here, because a few bytes can
    describe terabytes.
    """
    dtype = read_dtype(message.dtype, quantized=True)
    shape = read_shape(message.tensor_shape)
    if shape is None or None in shape:
        raise GraphError(f"a tensor's shape must be known, got {format_shape(shape)}")
    sizes = tuple(size or 0 for size in shape)
    try:
        count = np.broadcast_to(np.zeros((), dtype), sizes).size
    except ValueError:
        raise GraphError(f"no array can have shape {format_shape(shape[: MAX_RANK + 1])}") from None
    if (content := message.tensor_content) and dtype == dtypes.STRING:
        reader = Reader(content)
        lengths = read_string_lengths(reader, count)
        return strings.from_lengths(lengths, reader.rest()), sizes
    if content:
        return array_from_bytes(content, sizes, dtype).reshape(-1), sizes
    listed = _read_list(message, dtype)
    return (listed if listed.size else dtypes.zeros(np, 1, dtype))[:count], sizes


def read_string_lengths(reader: Reader, count: int) -> Array:
    """Reads the lengths that come before the bytes of `count` stored strings."""
    return np.array([min(reader.varint(), 2**62) for _ in range(count)], np.int64)


def _read_list(message: Message, dtype: DType) -> Array:
    """Returns the elements in a TensorProto's field for `dtype`, such as `float_val`."""
    field, entry_type = _LISTS[dtypes.name_of(dtype)]
    for other, _ in message.ListFields():
        if other.name.endswith("_val") and other.name != field:
            raise GraphError(f"a {dtype} tensor keeps its elements in {field}, not {other.name}")
    entries = np.fromiter(getattr(message, field), entry_type)
    if field == "half_val":
        return entries.astype(np.uint16).view(dtype)
    if dtype.kind != "c":
        return entries.astype(dtype, copy=False)
    if len(entries) % 2:
        raise GraphError(f"{field} holds pairs, but has {len(entries)} entries")
    return entries.view(dtype)
