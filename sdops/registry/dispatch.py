"""Running a bound call: validate, infer, choose a helper, run."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sdops.core.arrays import Array
from sdops.core.errors import InvalidTypeError, InvalidValueError, SdopsError, UnsupportedError
from sdops.core.spec import Spec, compatible
from sdops.registry.binding import Call
from sdops.registry.op import Helper, Op, SuspectInput
from sdops.registry.platforms import Platform, load_helpers


def unpack(values: Any) -> list[Any]:
    """The outputs of a shape function or helper as a list, be there none, one or several."""
    if isinstance(values, tuple | list):
        return list(values)
    return [] if values is None else [values]


def pack(values: Sequence[Any]) -> Any:
    """One output as itself, any other number as a tuple."""
    return values[0] if len(values) == 1 else tuple(values)


def infer_outputs(op: Op, call: Call) -> list[Spec]:
    """The outputs of a call whose inputs are Specs."""
    op.binder.check_dtypes(call)
    specs = unpack(call.apply(op.shape_function))
    given = call.present()
    for position, spec in enumerate(specs):
        if not isinstance(spec, Spec):
            raise InvalidTypeError(f"the shape function gave a {type(spec).__name__}, not a Spec")
        # Returning an input says "shaped like this one", not "equal to it".
        if spec.value is not None and any(spec is each for each in given):
            specs[position] = spec.without_value()
    if op.output_count not in (None, len(specs)):
        raise InvalidValueError(
            f"the shape function gave {len(specs)} Specs, but the op's outputs are declared as "
            f"{list(op.outputs)}"
        )
    return specs


def run(op: Op, call: Call, platform: Platform, out: list[Array] | None = None) -> list[Array]:
    """The outputs of a call whose inputs are arrays. They may be views of the inputs."""
    specs = infer_outputs(op, call.map(Spec.of))
    if out is not None:
        _check_out(out, specs)
    load_helpers(platform, op.family)
    # With an empty array in the call, a helper may never read the values that it would screen.
    can_screen = all(each.size for each in call.present()) and not any(map(_is_empty, specs))
    checked = False
    for helper in (*op.helpers.get(platform.name, ()), op.portable):
        if helper is None:
            break
        if not (checked or (helper.screens and can_screen)):
            _check_values(op, call, specs, platform)
            checked = True
        try:
            results = _invoke(helper, call, specs, platform, out)
        except SuspectInput:
            _check_values(op, call, specs, platform)
            raise SdopsError("a helper refused inputs that pass the op's check") from None
        if results is not None:
            return results if out is None else _deliver(results, out)
    inputs = ", ".join(str(Spec.of(each)) for each in call.present())
    raise UnsupportedError(f"no {platform.name} helper takes this call ({inputs})")


def _is_empty(spec: Spec) -> bool:
    return spec.shape is not None and 0 in spec.shape


def _offered(helper: Helper, specs: list[Spec], platform: Platform) -> dict[str, Any]:
    offered = {}
    if "xp" in helper.wants:
        offered["xp"] = platform.xp
    if "result" in helper.wants:
        offered["result"] = pack(specs)
    return offered


def _check_values(op: Op, call: Call, specs: list[Spec], platform: Platform) -> None:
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
            else _allocate(spec, platform)
            for position, spec in enumerate(specs)
        ]
        if specs and all(map(_is_empty, specs)):
            return buffers
        returned = call.apply(helper.function, out=pack(buffers), **offered)
        if returned is not None and any(_is_apart(each, buffers) for each in unpack(returned)):
            raise SdopsError("a helper that takes `out` must fill it, not return another array")
        return None if returned is NotImplemented else buffers
    returned = call.apply(helper.function, **offered)
    if returned is NotImplemented:
        return None
    results = [platform.xp.asarray(each) for each in unpack(returned)]
    if len(results) != len(specs) or not all(map(_fits, results, specs)):
        raise SdopsError(
            f"the helper gave {_listed([Spec.of(each) for each in results])}, "
            f"but the shape function says {_listed(specs)}"
        )
    return results


def _is_apart(value: Any, buffers: list[Array]) -> bool:
    return (
        isinstance(value, np.ndarray)
        and value.size > 0
        and not any(np.may_share_memory(value, buffer) for buffer in buffers)
    )


def _allocate(spec: Spec, platform: Platform) -> Any:
    if spec.shape is None or None in spec.shape:
        raise SdopsError(f"a helper cannot take `out` when the output is only known as {spec}")
    return platform.empty(spec.shape, spec.dtype)


def _fits(array: Array, spec: Spec) -> bool:
    return array.dtype == spec.dtype and compatible(array.shape, spec.shape)


def _listed(specs: list[Spec]) -> str:
    return ", ".join(map(str, specs)) or "nothing"


def _check_out(out: list[Array], specs: list[Spec]) -> None:
    if len(out) != len(specs):
        raise InvalidValueError(f"out has {len(out)} arrays, but there are {len(specs)} outputs")
    for position, (array, spec) in enumerate(zip(out, specs, strict=True)):
        if not isinstance(array, np.ndarray):
            raise InvalidTypeError(f"out must be an array, got {type(array).__name__}")
        if not _fits(array, spec):
            kind = InvalidValueError if array.dtype == spec.dtype else InvalidTypeError
            raise kind(f"out must be {spec}, got {Spec.of(array)}")
        if not array.flags.writeable:
            raise InvalidValueError("out is read-only")
        if any(np.shares_memory(array, other) for other in out[:position]):
            raise InvalidValueError("the arrays in out overlap")


def _can_fill(helper: Helper, array: Array, call: Call) -> bool:
    """Whether a helper can write straight into the caller's array."""
    if not (array.flags.c_contiguous and array.flags.aligned and type(array) is np.ndarray):
        return False
    return all(
        not np.may_share_memory(array, each) or (helper.in_place and _same_memory(array, each))
        for each in call.present()
    )


def _same_memory(first: Array, second: Array) -> bool:
    return (first.ctypes.data, first.shape, first.strides, first.dtype) == (
        second.ctypes.data,
        second.shape,
        second.strides,
        second.dtype,
    )


def _deliver(results: list[Array], out: list[Array]) -> list[Array]:
    _check_out(out, [Spec.of(each) for each in results])
    # A result may be a view of an input that an earlier array of `out` is about to overwrite.
    results = [
        result.copy() if any(np.may_share_memory(result, each) for each in out[:at]) else result
        for at, result in enumerate(results)
    ]
    for result, array in zip(results, out, strict=True):
        if result is not array:
            np.copyto(array, result)
    return out
