"""Converting ONNX's dtypes, types and stored tensors to sdops's dtypes, Specs and arrays."""

import math

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from sdops.core import dtypes, narrow, strings
from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.core.errors import (
    GraphError,
    InvalidValueError,
    UnsupportedError,
    as_user_error,
    user_errors,
)
from sdops.core.limits import require_array_limit
from sdops.core.spec import ListSpec, Spec
from sdops.importers.onnx.storage import Storage

# Maps ONNX's dtype names to NumPy's, where the two differ.
_RENAMED = {
    "float": "float32", "double": "float64", "float4e2m1": "float4_e2m1fn",
    "float6e2m3": "float6_e2m3fn", "float6e3m2": "float6_e3m2fn", "float8e4m3fn": "float8_e4m3fn",
    "float8e4m3fnuz": "float8_e4m3fnuz", "float8e5m2": "float8_e5m2",
    "float8e5m2fnuz": "float8_e5m2fnuz", "float8e8m0": "float8_e8m0fnu",
}  # fmt: skip
_DTYPE_NAMES = {
    code: _RENAMED.get(name.lower(), name.lower()) for name, code in TensorProto.DataType.items()
}


def dtype_name(code: int) -> str:
    """Returns the NumPy-style name of an ONNX dtype code, whether or not sdops has that dtype."""
    return _DTYPE_NAMES.get(code) or f"number {code}"


def tensor_type_name(dtype: DType) -> str:
    """Returns the name in ONNX's schemas for a tensor of this dtype, such as "tensor(float)"."""
    names = {ours: theirs for theirs, ours in _RENAMED.items()}
    return f"tensor({names.get(dtype.name, dtypes.name_of(dtype))})"


def read_dtype(code: int) -> DType:
    """Returns the dtype for an ONNX dtype code. Raises UnsupportedError if sdops lacks it."""
    if (name := dtype_name(code)) not in dtypes.SUPPORTED:
        raise UnsupportedError(f"dtype {name}")
    return dtypes.as_dtype(name)


def read_type(declared: onnx.TypeProto) -> Spec:
    """Returns the Spec for an ONNX type. An optional type is read as the type that it holds."""
    kind = declared.WhichOneof("value")
    if kind == "optional_type":
        return read_type(declared.optional_type.elem_type)
    if kind == "sequence_type" and declared.sequence_type.elem_type.HasField("tensor_type"):
        # The shape that a sequence declares need not be that of the entries added later.
        return ListSpec(None, read_dtype(declared.sequence_type.elem_type.tensor_type.elem_type))
    if kind != "tensor_type":
        raise UnsupportedError(f"type {(kind or 'undeclared').removesuffix('_type')}")
    tensor = declared.tensor_type
    sizes = [
        each.dim_value if each.HasField("dim_value") and each.dim_value >= 0 else None
        for each in tensor.shape.dim
    ]
    return Spec(sizes if tensor.HasField("shape") else None, read_dtype(tensor.elem_type))


def write_type(spec: Spec) -> onnx.TypeProto:
    """Returns the ONNX type for a Spec. An unknown Spec gives an empty TypeProto."""
    if spec.kind == "unknown":
        return onnx.TypeProto()
    tensor = helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(spec.dtype), spec.shape)
    return helper.make_sequence_type_proto(tensor) if spec.kind == "list" else tensor


def read_tensor(tensor: TensorProto, storage: Storage) -> Array:
    """Returns a stored tensor as an array, reading its raw or external data from `storage`."""
    shape = tuple(tensor.dims)
    if min(shape, default=0) < 0:
        raise GraphError(f"shape {list(shape)} has a negative size")
    is_raw = tensor.data_location == TensorProto.EXTERNAL or tensor.HasField("raw_data")
    dtype = read_dtype(tensor.data_type)
    if dtype == dtypes.STRING:  # ONNX's own reader decodes them, and drops trailing NULs.
        if len(tensor.string_data) != math.prod(shape):
            raise GraphError(f"its values do not make shape {list(shape)}")
        return strings.from_items(tensor.string_data, shape)
    if is_raw and dtypes.is_narrow(dtype) and (bits := narrow.limits(dtype).bits) < 8:
        return _read_packed(tensor, storage, dtype, bits)
    return storage.read_array(tensor, shape, dtype) if is_raw else _decode_with_onnx(tensor)


def _read_packed(tensor: TensorProto, storage: Storage, dtype: DType, bits: int) -> Array:
    """Returns raw data whose elements have fewer than 8 bits, with a byte for each element."""
    shape = tuple(tensor.dims)
    size = -(-math.prod(shape) * bits // 8)
    data = storage.read_bytes(tensor, size)
    if len(data) != size:
        raise GraphError(f"{len(data)} bytes do not make a {dtype} array of shape {list(shape)}")
    if not narrow.packed_width(dtype):
        return _decode_with_onnx(TensorProto(dims=shape, data_type=tensor.data_type, raw_data=data))
    with user_errors():  # NumPy limits the rank, and the sizes of an empty array.
        array: Array = narrow.from_stored(np.frombuffer(data, np.uint8), shape, dtype)
    return array


def _decode_with_onnx(tensor: TensorProto) -> Array:
    """Decodes a tensor with `onnx.numpy_helper`, and converts its errors to sdops's."""
    try:
        return numpy_helper.to_array(tensor)
    except ValueError as error:
        raise GraphError(f"its values do not make shape {list(tensor.dims)}") from error
    except Exception as error:
        raise as_user_error(error) from error


def read_sparse(sparse: onnx.SparseTensorProto, storage: Storage) -> Array:
    """Returns a stored sparse tensor as a dense array."""
    read_dtype(sparse.values.data_type)  # This raises if sdops lacks the dtype.
    values, indices = read_tensor(sparse.values, storage), read_tensor(sparse.indices, storage)
    require_array_limit(sparse.dims, values.dtype)
    if min(sparse.dims, default=0) < 0:
        raise InvalidValueError(f"shape {list(sparse.dims)} has a negative size")
    dense = dtypes.zeros(np, tuple(sparse.dims), values.dtype)
    if indices.ndim == 2:
        with user_errors():  # NumPy checks the coordinates' dtype, count and range.
            indices = np.asarray(np.ravel_multi_index(tuple(indices.T), dense.shape))
    if indices.shape != values.shape or ((indices < 0) | (indices >= dense.size)).any():
        raise GraphError(f"its indices do not fit its values, or shape {list(dense.shape)}")
    with user_errors():  # NumPy checks that the indices are integers.
        dense.flat[indices] = values
    return dense
