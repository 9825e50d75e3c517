"""Running a bound call: validate, infer, choose a helper, run."""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from sdops.core.arrays import Array, address, may_overlap
from sdops.core.errors import (
    InternalError,
    InvalidTypeError,
    InvalidValueError,
    SdopsError,
    SuspectInput,
    UnsupportedError,
    as_user_error,
)
from sdops.core.gpu import is_on_gpu, to_host
from sdops.core.limits import has_room, require_room
from sdops.core.spec import Container, Spec, compatible
from sdops.registry.binding import Call, is_shipped
from sdops.registry.op import Helper, Op
from sdops.registry.platforms import CPU, Platform, load_helpers

_VAST = 2**24
_noted: ContextVar[list[tuple[Helper, Platform]] | None] = ContextVar("noted", default=None)


def unpack(values: Any) -> list[Any]:
    """The outputs of a shape function or helper as a list, be there none, one or several."""
    if isinstance(values, tuple | list):
        return list(values)
    return [] if values is None else [values]


def pack(values: Sequence[Any]) -> Any:
    """One output as itself, any other number as a tuple."""
    return values[0] if len(values) == 1 else tuple(values)


def _broken_contract(
    function: Callable[..., Any], message: str, kind: type[SdopsError] = SdopsError
) -> SdopsError:
    """The error for a faulty shape function or helper: a `kind` only if it is a user's."""
    return InternalError(f"a bug in sdops: {message}") if is_shipped(function) else kind(message)


def infer_outputs(op: Op, call: Call) -> list[Spec]:
    """The outputs of a call whose inputs are Specs."""
    op.binder.check_dtypes(call)
    specs = unpack(call.apply(op.shape_function))
    given = set(map(id, call.values()))
    for position, spec in enumerate(specs):
        if not isinstance(spec, Spec):
            message = f"the shape function gave a {type(spec).__name__}, not a Spec"
            raise _broken_contract(op.shape_function, message, InvalidTypeError)
        # Returning an input says "shaped like this one", not "equal to it".
        if spec.value is not None and id(spec) in given:
            specs[position] = spec.without_value()
    if op.output_count not in (None, len(specs)):
        raise _broken_contract(
            op.shape_function,
            f"the shape function gave {len(specs)} Specs, but the op's outputs are declared as "
            f"{list(op.outputs)}",
            InvalidValueError,
        )
    return specs


def place(op: Op, call: Call, take: Callable[[Any], Any]) -> Call:
    """The call with the inputs that the shape function reads on the host, and other arrays taken.

    Lists, variables and whatever the op only passes on stay where they are.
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
    """The outputs of a call whose inputs are arrays, in their places. They may be views of them."""
    specs = infer_outputs(op, call.map(Spec.of))
    for spec in specs if out is None else ():
        if not has_room(spec):
            require_room(spec.shape, spec.dtype)
    return run_inferred(op, call, specs, platform, out)


def run_inferred(
    op: Op, call: Call, specs: list[Spec], platform: Platform, out: list[Array] | None = None
) -> list[Array]:
    if out is not None:
        _check_out(out, specs, platform)
    results = _first_to_accept(op, call, specs, platform, out)
    if results is None and platform is not CPU:
        results = [platform.take(each) for each in run(op, call.map(to_host), CPU)]
        warnings.warn(f"{op.name} ran on the host, through copies", RuntimeWarning, stacklevel=1)
    if results is None:
        inputs = ", ".join(str(Spec.of(each)) for each in call.present())
        raise UnsupportedError(f"no cpu helper takes this call ({inputs})")
    return results if out is None else _deliver(results, out, platform)


def _first_to_accept(
    op: Op, call: Call, specs: list[Spec], platform: Platform, out: list[Array] | None
) -> list[Array] | None:
    load_helpers(platform.name, op.family)
    # With an empty array in the call, a helper may never read the values that it would screen.
    filled = all(isinstance(each, Container) or each.size for each in call.present())
    can_screen = filled and not any(map(_is_empty, specs))
    if not can_screen and is_hollow(op, call, specs):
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
            if op.binder.passes_on and not helper.wants:
                results = _passed_on(helper, call)
            else:
                results = _invoke(helper, call, specs, platform, out)
        except SuspectInput as refusal:
            # On the host, so that the error is the same on every platform.
            call = call.map(to_host)
            check_values(op, call, infer_outputs(op, call.map(Spec.of)), CPU)
            message = "a helper refused inputs that pass the op's check"
            raise _broken_contract(helper.function, message) from refusal
        if results is not None:
            if (noted := _noted.get()) is not None:
                noted.append((helper, platform))
            return results
    return None


@contextmanager
def noting_helpers() -> Iterator[list[tuple[Helper, Platform]]]:
    """Gives a list, to which each helper that takes a call is added as it ends."""
    noted: list[tuple[Helper, Platform]] = []
    token = _noted.set(noted)
    try:
        yield noted
    finally:
        _noted.reset(token)


def _passed_on(helper: Helper, call: Call) -> list[Any] | None:
    """Results that may be the very inputs, wherever those are, and so are left as they are."""
    returned = call.apply(helper.function)
    if returned is NotImplemented:
        return None
    results = unpack(returned)
    for each in results:
        if not (isinstance(each, np.ndarray | np.generic | Container) or is_on_gpu(each)):
            message = f"the helper gave a {type(each).__name__}, not an array"
            raise _broken_contract(helper.function, message)
    return results


def _is_empty(spec: Spec) -> bool:
    return spec.shape is not None and 0 in spec.shape


def is_hollow(op: Op, call: Call, specs: Sequence[Spec]) -> bool:
    """Whether there is nothing to compute, though a body might walk or index a vast axis."""
    if op.stateful or not op.is_shipped or op.binder.passes_on or not specs:
        return False
    if not all(x.kind == "array" and _is_empty(x) and None not in (x.shape or ()) for x in specs):
        return False
    shapes = (getattr(each, "shape", None) or () for each in (*call.present(), *specs))
    return any(math.prod(filter(None, shape)) > _VAST for shape in shapes)


def _offered(helper: Helper, specs: list[Spec], platform: Platform) -> dict[str, Any]:
    offered = {}
    if "xp" in helper.wants:
        offered["xp"] = platform.xp
    if "result" in helper.wants:
        offered["result"] = pack(specs)
    return offered


def check_values(op: Op, call: Call, specs: list[Spec], platform: Platform) -> None:
    if op.value_check is not None:
        call.apply(op.value_check.function, **_offered(op.value_check, specs, platform))


def _invoke(
    helper: Helper, call: Call, specs: list[Spec], platform: Platform, out: list[Array] | None
) -> list[Array] | None:
    """The helper's results, or None if it declines."""
    offered = _offered(helper, specs, platform)
    if "out" in helper.wants:
        buffers = [
            out[position]
            if out is not None and _can_fill(helper, out[position], call)
            else _allocate(helper, spec, platform)
            for position, spec in enumerate(specs)
        ]
        if specs and all(map(_is_empty, specs)):
            return buffers
        returned = call.apply(helper.function, out=pack(buffers), **offered)
        if returned is not None and any(_is_apart(each, buffers) for each in unpack(returned)):
            message = "a helper that takes `out` must fill it, not return another array"
            raise _broken_contract(helper.function, message)
        return None if returned is NotImplemented else buffers
    returned = call.apply(helper.function, **offered)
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
    if len(results) != len(specs) or not all(map(_fits, results, specs)):
        raise _broken_contract(
            helper.function,
            f"the helper gave {_listed([Spec.of(each) for each in results])}, "
            f"but the shape function says {_listed(specs)}",
        )
    return results


def _is_apart(value: Any, buffers: list[Array]) -> bool:
    return (
        (isinstance(value, np.ndarray) or is_on_gpu(value))
        and value.size > 0
        and not any(may_overlap(value, buffer) for buffer in buffers)
    )


def _allocate(helper: Helper, spec: Spec, platform: Platform) -> Any:
    if spec.shape is None or None in spec.shape:
        message = f"a helper cannot take `out` when the output is only known as {spec}"
        raise _broken_contract(helper.function, message)
    return platform.empty(spec.shape, spec.dtype)


def _fits(array: Array, spec: Spec) -> bool:
    if spec.kind != "array" or isinstance(array, Container):
        return Spec.of(array).kind == spec.kind and array.dtype == spec.dtype
    return array.dtype == spec.dtype and compatible(array.shape, spec.shape)


def _listed(specs: list[Spec]) -> str:
    return ", ".join(map(str, specs)) or "nothing"


def _check_out(out: list[Array], specs: list[Spec], platform: Platform) -> None:
    if len(out) != len(specs):
        raise InvalidValueError(f"out has {len(out)} arrays, but there are {len(specs)} outputs")
    for position, (array, spec) in enumerate(zip(out, specs, strict=True)):
        if not (isinstance(array, np.ndarray) or is_on_gpu(array)):
            raise InvalidTypeError(f"out must be an array, got {type(array).__name__}")
        if not isinstance(array, platform.xp.ndarray) or platform.take(array) is not array:
            raise InvalidTypeError(f"out must be on the device that runs the op, {platform.name}")
        if not _fits(array, spec):
            kind = InvalidValueError if array.dtype == spec.dtype else InvalidTypeError
            raise kind(f"out must be {spec}, got {Spec.of(array)}")
        if platform is CPU and not array.flags.writeable:
            raise InvalidValueError("out is read-only")
        if any(np.shares_memory(array, other) for other in out[:position]):
            raise InvalidValueError("the arrays in out overlap")


def _can_fill(helper: Helper, array: Array, call: Call) -> bool:
    """Whether a helper can write straight into the caller's array."""
    plain = is_on_gpu(array) or (type(array) is np.ndarray and array.flags.aligned)
    if not (plain and array.flags.c_contiguous):
        return False
    return all(
        not may_overlap(array, each) or (helper.in_place and _same_memory(array, each))
        for each in call.present()
    )


def _same_memory(first: Array, second: Array) -> bool:
    return (address(first), first.shape, first.strides, first.dtype) == (
        address(second),
        second.shape,
        second.strides,
        second.dtype,
    )


def _deliver(results: list[Array], out: list[Array], platform: Platform) -> list[Array]:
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
