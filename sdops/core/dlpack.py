"""Reading other libraries' arrays through DLPack, including bfloat16 ones."""

import ctypes
from collections.abc import Callable
from typing import Any

from sdops.core.dtypes import as_dtype

# DLPack's codes for the kinds of dtype.
_UINT, _BFLOAT = 1, 4
_KNOWN_MAJOR_VERSION = 1


class _Tensor(ctypes.Structure):
    """The start of DLPack's DLTensor, as far as its dtype."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("dtype_code", ctypes.c_uint8),
        ("dtype_bits", ctypes.c_uint8),
    )


class _VersionedTensor(ctypes.Structure):
    """The start of DLPack's DLManagedTensorVersioned."""

    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("manager_ctx", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    )


def _capsule_address(capsule: Any, name: bytes) -> int | None:
    """Returns the pointer in a capsule of this name, or None for any other object."""
    # Use private prototypes, because other libraries share the functions of `ctypes.pythonapi`.
    is_valid, get_pointer = (
        ctypes.PYFUNCTYPE(returns, ctypes.py_object, ctypes.c_char_p)((symbol, ctypes.pythonapi))
        for symbol, returns in (
            ("PyCapsule_IsValid", ctypes.c_int),
            ("PyCapsule_GetPointer", ctypes.c_void_p),
        )
    )
    return get_pointer(capsule, name) if is_valid(capsule, name) else None


def _tensor_in(capsule: Any) -> _Tensor | None:
    """Returns the DLTensor in a capsule, or None if the capsule's layout is unknown."""
    if address := _capsule_address(capsule, b"dltensor"):
        return _Tensor.from_address(address)
    if address := _capsule_address(capsule, b"dltensor_versioned"):
        versioned = _VersionedTensor.from_address(address)
        return versioned.tensor if versioned.major == _KNOWN_MAJOR_VERSION else None
    return None


class _Uint16Exporter:
    """Wraps a DLPack producer, and relabels its bfloat16 arrays as uint16."""

    def __init__(self, producer: Any) -> None:
        self._producer = producer
        self.relabelled: _Tensor | None = None

    def __dlpack_device__(self) -> Any:
        return self._producer.__dlpack_device__()

    def __dlpack__(self, **options: Any) -> Any:
        capsule = self._producer.__dlpack__(**options)
        tensor = _tensor_in(capsule)
        if tensor is not None and (tensor.dtype_code, tensor.dtype_bits) == (_BFLOAT, 16):
            tensor.dtype_code = _UINT
            self.relabelled = tensor
        return capsule


def read_dlpack(producer: Any, from_dlpack: Callable[[Any], Any]) -> Any:
    """Returns a view of the producer's memory, made by NumPy's or CuPy's `from_dlpack`.

    NumPy refuses bfloat16, so such an array is imported as uint16 and then viewed as bfloat16.
    """
    exporter = _Uint16Exporter(producer)
    array = from_dlpack(exporter)
    if exporter.relabelled is None:
        return array
    exporter.relabelled.dtype_code = _BFLOAT  # A producer may export the same DLTensor again.
    return array.view(as_dtype("bfloat16"))
