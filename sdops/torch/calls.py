"""Holds `sdops.torch.execute`, which binds a call on tensors."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.fx.immutable_collections import immutable_list

from sdops.bridging import binding
from sdops.bridging.functions import OpCall
from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.core.errors import InvalidValueError, shown, user_errors
from sdops.torch.tensors import HOST, as_dtype, to_tensor
from sdops.torch.transforms import apply, is_plain, is_tracing


class _Torch(binding.Library):
    array_type = torch.Tensor

    def dtype_of(self, array: Any) -> DType:
        return as_dtype(array.dtype)

    def from_array(self, array: Array) -> Any:
        # A copy, since autograd would not notice a write to the array before the backward pass.
        return array.copy() if is_tracing() else to_tensor(array.copy())

    def seed_array(self, seed: Any) -> Any:
        if seed is None:
            # PyTorch's compiler, `vmap` and checkpointing all know how to treat its own draws.
            with user_errors():  # `vmap` refuses it unless it is told how to treat randomness.
                return torch.randint(2**63 - 1, (), device=HOST)
        if isinstance(seed, torch.Tensor):
            return seed
        if isinstance(seed, np.ndarray):
            return torch.tensor(seed, device=HOST)
        return torch.full((), seed, dtype=torch.int64, device=HOST)

    def contents(self, array: Any) -> Any:
        is_constant = is_plain(array) and not (array.requires_grad or is_tracing())
        return array.tolist() if is_constant else None

    def is_symbolic(self, value: Any) -> bool:
        return isinstance(value, torch.SymInt)

    def as_plain(self, value: Any) -> Any:
        if isinstance(value, torch.dtype):
            return as_dtype(value)
        convert = _PLAIN_FORMS.get(type(value))
        return value if convert is None else convert(value)


# Converting a symbolic number adds a guard on its value.
_PLAIN_FORMS: dict[type, Any] = {
    torch.SymInt: int,
    torch.SymFloat: float,
    torch.SymBool: bool,
    torch.Size: list,
    immutable_list: list,
}
_TORCH = _Torch()


def execute(name: str, /, *inputs: Any, device: Any = None, **arguments: Any) -> Any:
    """Runs an op like `sdops.execute`, but on tensors, and so that PyTorch can differentiate it.

    It works under `torch.compile` and `torch.func`. The op runs on `device`, which by default is
    the GPU of any input that is on one. `seed` may be a tensor of one integer. A random op without
    a seed takes one from PyTorch's generator.
    """
    return _execute(name, inputs, arguments, device)


# Dynamo leaves this function alone, and the next stage of the compiler traces through it.
@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def _execute(name: str, inputs: Sequence[Any], arguments: Mapping[str, Any], device: Any) -> Any:
    def call(function: OpCall, tensors: list[Any]) -> Sequence[Any]:
        return apply(
            function, _choose_device(device, tensors, len(tensors) - function.has_seed), tensors
        )

    return binding.execute(_TORCH, name, inputs, arguments, call)


def _choose_device(given: Any, tensors: Sequence[Any], input_count: int) -> Any:
    """Returns the device that a call runs on, and that holds its results."""
    if given is None:
        for each in tensors:
            if not each.is_cpu:
                return each.device
        return HOST if input_count else torch.get_default_device()
    try:
        device = torch.device(given)
    except (RuntimeError, TypeError):
        raise InvalidValueError(f"{shown(given)} is not a device") from None
    if device.type == "cuda" and not torch.cuda.is_available():
        raise InvalidValueError("PyTorch has no CUDA device")
    return device
