"""Execution of a bound call: infer its outputs, check its values, and choose and run a helper.

A helper is a function that computes an op on one platform. The op's portable body, written for
NumPy and CuPy alike, runs if every helper declines the call.
"""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from sdops.core.arrays import Array, address, may_overlap
from sdops.core.errors import (
    BadValueFound,
    InternalError,
    InvalidTypeError,
    InvalidValueError,
    SdopsError,
    UnsupportedError,
    as_user_error,
)
from sdops.core.gpu import is_on_gpu, to_host
from sdops.core.limits import require_array_limit, within_array_limit
from sdops.core.spec import Container, Spec, compatible
from sdops.registry.binding import Call, is_shipped
from sdops.registry.op import Helper, Op
from sdops.registry.platforms import CPU, Platform, load_helpers

# See `can_skip_empty_call`.
_HUGE_SIZE = 2**24
# The list that `record_helpers` is filling, if any.
_helper_log: ContextVar[list[tuple[Helper, Platform]] | None] = ContextVar(
    "helper_log", default=None
)


def unpack(values: Any) -> list[Any]:
    """Returns a function's outputs as a list, whether it returned None, one value or several."""
    if isinstance(values, tuple | list):
        return list(values)
    return [] if values is None else [values]


def pack(values: Sequence[Any]) -> Any:
    """Returns a single output as itself, and any other number of outputs as a tuple."""
    return values[0] if len(values) == 1 else tuple(values)


def _contract_error(
    function: Callable[..., Any], message: str, kind: type[SdopsError] = SdopsError
) -> SdopsError:
    """Returns the error for a shape function or helper that broke its contract.

    It is an InternalError if the function is part of sdops, and a `kind` if it is a user's.
    """
    return InternalError(f"a bug in sdops: {message}") if is_shipped(function) else kind(message)


def infer_outputs(op: Op, call: Call) -> list[Spec]:
    """Checks a call whose inputs are Specs, and returns the Specs of its outputs."""
    op.binder.check_dtypes(call)
    specs = unpack(call.apply(op.shape_function))
    given = set(map(id, call.values()))
    for position, spec in enumerate(specs):
        if not isinstance(spec, Spec):
            message = f"the shape function gave a {type(spec).__name__}, not a Spec"
            raise _contract_error(op.shape_function, message, InvalidTypeError)
        # A shape function that returns an input's Spec means its shape and dtype, not its value.
        if spec.value is not None and id(spec) in given:
            specs[position] = spec.without_value()
    if op.output_count not in (None, len(specs)):
        raise _contract_error(
            op.shape_function,
            f"the shape function gave {len(specs)} Specs, but the op's outputs are declared as "
            f"{list(op.outputs)}",
            InvalidValueError,
        )
    return specs


def place(op: Op, call: Call, take: Callable[[Any], Any]) -> Call:
    """Returns the call with `take` applied to its array inputs, to move them to the op's device.

    Inputs whose contents the shape function reads go to the host instead. Lists, variables and
    values that the op only forwards stay where they are.
    """
    rules = zip(op.binder.by_value(call), op.binder.kinds(call), strict=True)
    return call.with_values(
        [
            each
            if each is None or kind != "array" or isinstance(each, Container)
            else to_host(each)
            if read
            else take(each)
            for each, (read, kind) in zip(call.values(), rules, strict=True)
        ]
    )


def run(op: Op, call: Call, platform: Platform, out: list[Array] | None = None) -> list[Array]:
    """Runs a call on arrays, and returns its outputs, which may be views of the inputs.

    The inputs must be on the right devices already; see `place`.
    """
    specs = infer_outputs(op, call.map(Spec.of))
    for spec in specs if out is None else ():
        if not within_array_limit(spec):
            require_array_limit(spec.shape, spec.dtype)
    return run_inferred(op, call, specs, platform, out)


def run_inferred(
    op: Op, call: Call, specs: list[Spec], platform: Platform, out: list[Array] | None = None
) -> list[Array]:
    """Runs a call whose output Specs are known, and returns its outputs, in `out` if given.

    If no GPU helper accepts the call, it runs on the host with a warning.
    """
    if out is not None:
        _check_out(out, specs, platform)
    results = _try_helpers(op, call, specs, platform, out)
    if results is None and platform is not CPU:
        results = [platform.take(each) for each in run(op, call.map(to_host), CPU)]
        warnings.warn(f"{op.name} ran on the host, through copies", RuntimeWarning, stacklevel=1)
    if results is None:
        inputs = ", ".join(str(Spec.of(each)) for each in call.present())
        raise UnsupportedError(f"no cpu helper takes this call ({inputs})")
    return results if out is None else _copy_to_out(results, out, platform)


def _try_helpers(
    op: Op, call: Call, specs: list[Spec], platform: Platform, out: list[Array] | None
) -> list[Array] | None:
    """Returns the results of the first helper that accepts the call, or None if all decline.

    The op's value check runs first, unless the helper checks the values as it computes.
    """
    load_helpers(platform.name, op.family)
    # If an input or output is empty, a helper may skip the values that it is meant to check.
    no_empty_inputs = all(isinstance(each, Container) or each.size for each in call.present())
    # A helper that "screens" checks the values itself as it computes; see `catalog.helper`.
    can_screen = no_empty_inputs and not any(map(_is_empty, specs))
    if not can_screen and can_skip_empty_call(op, call, specs):
        check_values(op, call, specs, platform)
        return [platform.empty(spec.shape, spec.dtype) for spec in specs]
    checked = False
    for helper in (*op.helpers.get(platform.name, ()), op.portable):
        if helper is None or (helper.on_host and platform is not CPU):
            break
        if not (checked or (helper.screens and can_screen)):
            check_values(op, call, specs, platform)
            checked = True
        try:
            if op.binder.forwards_inputs and not helper.wants:
                results = _invoke_forwarding(helper, call)
            else:
                results = _invoke(helper, call, specs, platform, out)
        except BadValueFound as refusal:
            # Check on the host, so that the error is the same on every platform.
            call = call.map(to_host)
            check_values(op, call, infer_outputs(op, call.map(Spec.of)), CPU)
            message = "a helper refused inputs that pass the op's check"
            raise _contract_error(helper.function, message) from refusal
        if results is not None:
            if (log := _helper_log.get()) is not None:
                log.append((helper, platform))
            return results
    return None


@contextmanager
def record_helpers() -> Iterator[list[tuple[Helper, Platform]]]:
    """Yields a list that receives `(helper, platform)` for each call completed in the block."""
    log: list[tuple[Helper, Platform]] = []
    token = _helper_log.set(log)
    try:
        yield log
    finally:
        _helper_log.reset(token)


def _invoke_forwarding(helper: Helper, call: Call) -> list[Any] | None:
    """Runs the helper of an op that forwards its inputs, and returns None if it declines.

    The results may be the inputs themselves, on any device, so they are not converted or moved.
    """
    returned = call.apply(helper.function)
    if returned is NotImplemented:
        return None
    results = unpack(returned)
    for each in results:
        if not (isinstance(each, np.ndarray | np.generic | Container) or is_on_gpu(each)):
            message = f"the helper gave a {type(each).__name__}, not an array"
            raise _contract_error(helper.function, message)
    return results


def _is_empty(spec: Spec) -> bool:
    return spec.shape is not None and 0 in spec.shape


def can_skip_empty_call(op: Op, call: Call, specs: Sequence[Spec]) -> bool:
    """True if all outputs are empty but some shape is huge, so running would only waste time.

    A shape is huge if the product of its non-zero sizes exceeds `_HUGE_SIZE`. The body might loop
    over such axes, or build indices for them. Only a shipped, stateless op is ever skipped.
    """
    if op.stateful or not op.is_shipped or op.binder.forwards_inputs or not specs:
        return False
    if not all(x.kind == "array" and _is_empty(x) and None not in (x.shape or ()) for x in specs):
        return False
    shapes = (getattr(each, "shape", None) or () for each in (*call.present(), *specs))
    return any(math.prod(filter(None, shape)) > _HUGE_SIZE for shape in shapes)


def _extra_arguments(helper: Helper, specs: list[Spec], platform: Platform) -> dict[str, Any]:
    """Returns the keyword arguments `xp` and `result`, each only if the helper asks for it."""
    extra = {}
    if "xp" in helper.wants:
        extra["xp"] = platform.xp
    if "result" in helper.wants:
        extra["result"] = pack(specs)
    return extra


def check_values(op: Op, call: Call, specs: list[Spec], platform: Platform) -> None:
    """Runs the op's check of its inputs' contents, if it has one."""
    if op.value_check is not None:
        call.apply(op.value_check.function, **_extra_arguments(op.value_check, specs, platform))


def _invoke(
    helper: Helper, call: Call, specs: list[Spec], platform: Platform, out: list[Array] | None
) -> list[Array] | None:
    """Runs a helper and returns its results, checked against `specs`, or None if it declines."""
    extra = _extra_arguments(helper, specs, platform)
    if "out" in helper.wants:
        buffers = [
            out[position]
            if out is not None and _can_fill(helper, out[position], call)
            else _allocate(helper, spec, platform)
            for position, spec in enumerate(specs)
        ]
        if specs and all(map(_is_empty, specs)):
            return buffers
        returned = call.apply(helper.function, out=pack(buffers), **extra)
        if returned is not None and any(
            _is_separate_array(each, buffers) for each in unpack(returned)
        ):
            message = "a helper that takes `out` must fill it, not return another array"
            raise _contract_error(helper.function, message)
        return None if returned is NotImplemented else buffers
    returned = call.apply(helper.function, **extra)
    if returned is NotImplemented:
        return None
    try:
        results: list[Any] = [
            each if isinstance(each, Container) else platform.xp.asarray(each)
            for each in unpack(returned)
        ]
    except Exception as error:
        if helper.is_shipped or isinstance(error, SdopsError):
            raise
        raise as_user_error(error) from error
    if len(results) != len(specs) or not all(map(_matches_spec, results, specs)):
        raise _contract_error(
            helper.function,
            f"the helper gave {_format_specs([Spec.of(each) for each in results])}, "
            f"but the shape function says {_format_specs(specs)}",
        )
    return results


def _is_separate_array(value: Any, buffers: list[Array]) -> bool:
    """True if the value is a non-empty array that shares no memory with any of the buffers."""
    return (
        (isinstance(value, np.ndarray) or is_on_gpu(value))
        and value.size > 0
        and not any(may_overlap(value, buffer) for buffer in buffers)
    )


def _allocate(helper: Helper, spec: Spec, platform: Platform) -> Any:
    """Returns an uninitialised output for a helper to fill. Raises if the shape is not known."""
    if spec.shape is None or None in spec.shape:
        message = f"a helper cannot take `out` when the output is only known as {spec}"
        raise _contract_error(helper.function, message)
    return platform.empty(spec.shape, spec.dtype)


def _matches_spec(array: Array, spec: Spec) -> bool:
    """True if the value has the Spec's kind and dtype and, for an array, a compatible shape."""
    if spec.kind != "array" or isinstance(array, Container):
        return Spec.of(array).kind == spec.kind and array.dtype == spec.dtype
    return array.dtype == spec.dtype and compatible(array.shape, spec.shape)


def _format_specs(specs: list[Spec]) -> str:
    return ", ".join(map(str, specs)) or "nothing"


def _check_out(out: list[Array], specs: list[Spec], platform: Platform) -> None:
    """Raises unless the caller's `out` arrays can hold these outputs on this platform."""
    if len(out) != len(specs):
        raise InvalidValueError(f"out has {len(out)} arrays, but there are {len(specs)} outputs")
    for position, (array, spec) in enumerate(zip(out, specs, strict=True)):
        if not (isinstance(array, np.ndarray) or is_on_gpu(array)):
            raise InvalidTypeError(f"out must be an array, got {type(array).__name__}")
        if not isinstance(array, platform.xp.ndarray) or platform.take(array) is not array:
            raise InvalidTypeError(f"out must be on the device that runs the op, {platform.name}")
        if not _matches_spec(array, spec):
            kind = InvalidValueError if array.dtype == spec.dtype else InvalidTypeError
            raise kind(f"out must be {spec}, got {Spec.of(array)}")
        if platform is CPU and not array.flags.writeable:
            raise InvalidValueError("out is read-only")
        if any(np.shares_memory(array, other) for other in out[:position]):
            raise InvalidValueError("the arrays in out overlap")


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


def _copy_to_out(results: list[Array], out: list[Array], platform: Platform) -> list[Array]:
    """Copies the results into the caller's `out` arrays, and returns those arrays."""
    _check_out(out, [Spec.of(each) for each in results], platform)
    # A result may be a view of an input that an earlier array of `out` is about to overwrite.
    results = [
        result.copy() if any(may_overlap(result, each) for each in out[:at]) else result
        for at, result in enumerate(results)
    ]
    for result, array in zip(results, out, strict=True):
        if result is not array:
            platform.xp.copyto(array, result)
    return out
