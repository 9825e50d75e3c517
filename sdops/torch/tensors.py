"""Passing tensors to sdops and back without a copy, and running a function on them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from sdops.bridging.functions import ArrayFunction
from sdops.bridging.streams import cuda_stream
from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.core.errors import InvalidTypeError, UnsupportedError
from sdops.core.gpu import is_on_gpu, load_cupy
from sdops.registry.platforms import CPU

HOST = torch.device("cpu")
TORCH_DTYPES = {dtypes.as_dtype(name): getattr(torch, name) for name in dtypes.ALL}
_DTYPES = {theirs: ours for ours, theirs in TORCH_DTYPES.items()}
_BFLOAT16 = dtypes.as_dtype("bfloat16")
# Compiled code relies on this alignment of an operator's results.
_ALIGNMENT = 16


def as_dtype(dtype: Any) -> DType:
    """Returns the dtype for one of PyTorch's. Raises if there is none."""
    if dtype not in _DTYPES:
        raise InvalidTypeError(f"dtype {dtype} is not supported")
    return _DTYPES[dtype]


def to_array(tensor: Any) -> Array:
    """Returns a NumPy or CuPy view of a tensor."""
    if tensor.layout is not torch.strided or tensor.is_nested:
        raise InvalidTypeError("a tensor must be dense, and not sparse or nested")
    if as_dtype(tensor.dtype) is _BFLOAT16:
        return to_array(tensor.detach().resolve_neg().view(torch.int16)).view(_BFLOAT16)
    if tensor.is_cpu:
        array: Array = tensor.numpy(force=True)
    else:
        array = load_cupy().from_dlpack(tensor.detach().resolve_conj().resolve_neg())
    return array


def to_tensor(array: Array) -> Any:
    """Returns a contiguous tensor of an array, which is a view if the array's layout allows."""
    is_on_host = type(array) is np.ndarray
    if not is_on_host and not is_on_gpu(array):
        raise UnsupportedError("it gives a list, and only ops on arrays can be called")
    if not array.flags.c_contiguous or (is_on_host and not array.flags.writeable):
        array = array.copy()
    if array.dtype == _BFLOAT16:
        return to_tensor(array.view(np.int16)).view(torch.bfloat16)
    # NumPy ignores the stride of an axis of size 1, which PyTorch refuses if it is negative.
    if 1 in array.shape or not array.size:
        array = array.reshape(-1).reshape(array.shape) if array.size > 1 else array.copy()
    tensor = torch.from_numpy(array) if is_on_host else torch.from_dlpack(array)
    return tensor.clone() if tensor.data_ptr() % _ALIGNMENT else tensor


def run(function: ArrayFunction, device: Any, tensors: Sequence[Any]) -> list[Any]:
    """Returns the function's results on `device`. On a GPU it uses PyTorch's current stream."""
    if device.type == "cpu":
        arrays = [to_array(x if x.is_cpu else x.cpu()) for x in tensors]
        return list(map(to_tensor, function.run(arrays, CPU)))
    if device.type != "cuda":
        raise UnsupportedError(f"ops run on the cpu or a CUDA GPU, got the device {device}")
    with (
        torch.cuda.device(device),
        cuda_stream(torch.cuda.current_device(), torch.cuda.current_stream().cuda_stream) as cuda,
    ):
        return list(map(to_tensor, function.run(list(map(to_array, tensors)), cuda)))
