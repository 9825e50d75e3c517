"""`Call`, one call of a Generator's method, which runs ops on that call's stream."""

from typing import Any, NamedTuple

import numpy as np

from sdops.core import gpu, shapes
from sdops.core.dtypes import FLOAT64, INT64, DType
from sdops.core.errors import InvalidValueError
from sdops.generator.arguments import Size, as_float_dtype, as_real, size_of_out
from sdops.registry.calls import execute
from sdops.registry.names import shipped_key

# An empty `shape`, which as an array needs no conversion.
_NO_AXES = np.empty(0, INT64)


class Call(NamedTuple):
    """The seed and offset that a call gives its ops, and the device that its arrays belong on."""

    seed: int
    offset: int
    device: str

    def on_host(self, skipped: int = 0) -> "Call":
        """Returns the call for drawing on the CPU, from `skipped` elements further on."""
        return Call(self.seed, self.offset + skipped, "cpu")

    def place(self, array: Any) -> Any:
        """Returns an array on the call's device. One of strings or objects stays on the host."""
        if self.device == "cpu":
            return gpu.to_host(array)
        return gpu.to_gpu(array) if array.dtype.kind in "biufc" else array

    def result(self, array: Any, size: Size) -> Any:
        """Returns draws that were made on the host in the form in which `sample` returns them."""
        return array.item() if size is None and not array.ndim else self.place(np.asarray(array))

    def run(self, op: str, *inputs: Any, **arguments: Any) -> Any:
        """Runs a shipped random op on the call's stream and device."""
        seed, offset, device = self
        return execute(
            shipped_key(op), *inputs, seed=seed, offset=offset, device=device, **arguments
        )

    def sample(self, op: str, size: Size, parameters: dict[str, Any], **arguments: Any) -> Any:
        """Returns an op's draws, with its parameters broadcast to `size`.

        The parameters are Python numbers and arrays of rank 1 or more. With no
        `size` and no array, the result is a Python number.
        """
        seed, offset, device = self
        op, arrays = shipped_key(op), []
        for name, value in parameters.items():
            arguments[name] = value
            if type(value) is not float and type(value) is not int and value.ndim:
                arrays.append(name)
        if size is None and not arrays:
            # Every device draws the same bits, so a number is not worth a trip to a GPU.
            return execute(op, _NO_AXES, seed=seed, offset=offset, **arguments).item()
        if size is not None and arrays:
            size, trailing = split_size(size, *(parameters[name].shape for name in arrays))
            if trailing is not None:
                arguments[arrays[0]] = broadcast_to(parameters[arrays[0]], trailing)
        return execute(op, size or _NO_AXES, seed=seed, offset=offset, device=device, **arguments)


def split_size(size: tuple[int, ...], *given: tuple[int, ...]) -> tuple[tuple[int, ...], Size]:
    """Returns the sizes that precede the parameters' axes, which an op takes as its `shape`.

    It also returns the other sizes, or None if parameters of the `given` shapes fill them already.
    """
    common: Any = given[0]
    for each in given[1:]:
        common = shapes.broadcast(common, each)
    cut = len(size) - len(common)
    if cut >= 0 and size[cut:] == common:
        return size[:cut], None
    if cut < 0 or any(own not in (1, each) for own, each in zip(common, size[cut:], strict=True)):
        raise InvalidValueError(f"parameters of shape {common} do not broadcast to size {size}")
    return size[:cut], size[cut:]


def broadcast_to(array: Any, shape: tuple[int, ...]) -> Any:
    """Returns a NumPy or CuPy array as a view of this shape."""
    return (gpu.load_cupy() if gpu.is_on_gpu(array) else np).broadcast_to(array, shape)


def sample_reals(
    call: Call, size: Size, op: str, given: dict[str, Any], dtype: DType = FLOAT64
) -> Any:
    """Returns an op's draws, given its parameters as the caller passed them."""
    for name, value in given.items():
        if type(value) is not float:
            given[name] = as_real(name, value)
    return call.sample(op, size, given, dtype=dtype)


def sample_standard(call: Call, size: Size, op: str, dtype: Any, out: Any) -> Any:
    """Returns the draws of an op with its default parameters, in `out` if that is given."""
    dtype = as_float_dtype(dtype)
    if out is None:
        return call.sample(op, size, {}, dtype=dtype)
    return call.sample(op, size_of_out(out, size, dtype, call.device), {}, dtype=dtype, out=out)
