"""The outputs of a call: their allocation, the caller's `out`, and checks of a helper's results."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sdops.core.arrays import Array, address, may_overlap, overlaps
from sdops.core.dtypes import is_storage
from sdops.core.errors import (
    InternalError,
    InvalidTypeError,
    InvalidValueError,
    SdopsError,
    as_user_error,
)
from sdops.core.gpu import is_on_gpu
from sdops.core.spec import Container, Spec, compatible
from sdops.registry.binding import Call, is_shipped
from sdops.registry.op import Helper
from sdops.registry.platforms import CPU, Platform


def unpack(values: Any) -> list[Any]:
    """Returns a function's outputs as a list, whether it returned None, one value or several."""
    if isinstance(values, tuple | list):
        return list(values)
    return [] if values is None else [values]


def pack(values: Sequence[Any]) -> Any:
    """Returns a single output as itself, and any other number of outputs as a tuple."""
    return values[0] if len(values) == 1 else tuple(values)


def contract_error(
    function: Callable[..., Any], message: str, kind: type[SdopsError] = SdopsError
) -> SdopsError:
    """Returns the error for a shape function or helper that broke its contract.

    It is an InternalError if the function is part of sdops, and a `kind` if it is a user's.
    """
    return InternalError(f"a bug in sdops: {message}") if is_shipped(function) else kind(message)


def is_empty(spec: Spec) -> bool:
    return spec.shape is not None and 0 in spec.shape


def buffers_for(
    helper: Helper, call: Call, specs: list[Spec], platform: Platform, out: list[Array] | None
) -> list[Array]:
    """Returns the arrays for a helper to fill: those of `out` that it can, and otherwise new."""
    return [
        out[position]
        if out is not None and _can_fill(helper, out[position], call)
        else _allocate(helper, spec, platform)
        for position, spec in enumerate(specs)
    ]


def _allocate(helper: Helper, spec: Spec, platform: Platform) -> Any:
    """Returns an uninitialised output for a helper to fill. Raises if the shape is not known."""
    if spec.shape is None or None in spec.shape:
        message = f"a helper cannot take `out` when the output is only known as {spec}"
        raise contract_error(helper.function, message)
    return platform.empty(spec.shape, spec.dtype)


def filled_results(helper: Helper, returned: Any, buffers: list[Array]) -> list[Array] | None:
    """Returns the buffers of a helper that takes `out`, or None if it declined the call."""
    if any(_is_separate_array(each, buffers) for each in unpack(returned)):
        message = "a helper that takes `out` must fill it, not return another array"
        raise contract_error(helper.function, message)
    return None if returned is NotImplemented else buffers


def _is_separate_array(value: Any, buffers: list[Array]) -> bool:
    """True if the value is a non-empty array that shares no memory with any of the buffers."""
    return (
        (isinstance(value, np.ndarray) or is_on_gpu(value))
        and value.size > 0
        and not any(may_overlap(value, buffer) for buffer in buffers)
    )


def forwarded_results(helper: Helper, returned: Any) -> list[Any]:
    """Returns what the helper of an op that forwards its inputs gave, as a list.

    The results may be the inputs themselves, on any device, so they are not converted or moved.
    """
    results = unpack(returned)
    for each in results:
        if not (isinstance(each, np.ndarray | np.generic | Container) or is_on_gpu(each)):
            message = f"the helper gave a {type(each).__name__}, not an array"
            raise contract_error(helper.function, message)
    return results


def returned_results(
    helper: Helper, returned: Any, specs: list[Spec], platform: Platform
) -> list[Array]:
    """Returns what a helper gave as a list of arrays. Raises unless they match `specs`."""
    try:
        results: list[Any] = [
            each if isinstance(each, Container) else _as_array(each, platform)
            for each in unpack(returned)
        ]
    except Exception as error:
        if helper.is_shipped or isinstance(error, SdopsError):
            raise
        raise as_user_error(error) from error
    if len(results) != len(specs) or not all(map(_matches_spec, results, specs)):
        raise contract_error(
            helper.function,
            f"the helper gave {_format_specs([Spec.of(each) for each in results])}, "
            f"but the shape function says {_format_specs(specs)}",
        )
    return results


def _as_array(value: Any, platform: Platform) -> Any:
    """Returns a helper's result as an array. Indexing strings may have given plain `bytes`."""
    return np.array(value, object) if type(value) is bytes else platform.xp.asarray(value)


def _matches_spec(array: Array, spec: Spec) -> bool:
    """True if the value has the Spec's kind and dtype and, for an array, a compatible shape."""
    if spec.kind != "array" or isinstance(array, Container):
        return Spec.of(array).kind == spec.kind and array.dtype == spec.dtype
    return array.dtype == spec.dtype and compatible(array.shape, spec.shape)


def _format_specs(specs: list[Spec]) -> str:
    return ", ".join(map(str, specs)) or "nothing"


def check_out(out: list[Array], specs: list[Spec], platform: Platform) -> None:
    """Raises unless the caller's `out` arrays can hold these outputs on this platform."""
    if len(out) != len(specs):
        raise InvalidValueError(f"out has {len(out)} arrays, but there are {len(specs)} outputs")
    for position, (array, spec) in enumerate(zip(out, specs, strict=True)):
        if not (isinstance(array, np.ndarray) or is_on_gpu(array)):
            raise InvalidTypeError(f"out must be an array, got {type(array).__name__}")
        place = CPU if is_storage(array.dtype) else platform
        if not isinstance(array, place.xp.ndarray) or place.take(array) is not array:
            raise InvalidTypeError(f"out must be on the device that runs the op, {platform.name}")
        if not _matches_spec(array, spec):
            kind = InvalidValueError if array.dtype == spec.dtype else InvalidTypeError
            raise kind(f"out must be {spec}, got {Spec.of(array)}")
        if not (array.flags.writeable if place is CPU else _is_writable_on_gpu(array)):
            raise InvalidValueError("out is read-only")
        if any(overlaps(array, other) for other in out[:position]):
            raise InvalidValueError("the arrays in out overlap")


def _is_writable_on_gpu(array: Array) -> bool:
    """False for a broadcast view. CuPy does not mark one as read-only, and writes to it race."""
    axes = zip(array.shape, array.strides, strict=True)
    return not array.size or all(stride or size == 1 for size, stride in axes)


def _can_fill(helper: Helper, array: Array, call: Call) -> bool:
    """True if the helper can write directly into this array of the caller's `out`."""
    plain = is_on_gpu(array) or (type(array) is np.ndarray and array.flags.aligned)
    if not (plain and array.flags.c_contiguous):
        return False
    return all(
        not may_overlap(array, each) or (helper.in_place and _same_memory(array, each))
        for each in call.present()
    )


def _same_memory(first: Array, second: Array) -> bool:
    """True if two arrays have the same address, shape, strides and dtype."""
    return (address(first), first.shape, first.strides, first.dtype) == (
        address(second),
        second.shape,
        second.strides,
        second.dtype,
    )


def copy_to_out(results: list[Array], out: list[Array], platform: Platform) -> list[Array]:
    """Copies the results into the caller's `out` arrays, and returns those arrays."""
    check_out(out, [Spec.of(each) for each in results], platform)
    # A result may be a view of an input that an earlier array of `out` is about to overwrite.
    results = [
        result.copy() if any(may_overlap(result, each) for each in out[:at]) else result
        for at, result in enumerate(results)
    ]
    for result, array in zip(results, out, strict=True):
        if result is not array:
            (np if is_storage(array.dtype) else platform.xp).copyto(array, result)
    return out
