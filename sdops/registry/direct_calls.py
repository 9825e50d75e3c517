"""Direct calls of an op's portable body, for the steps of plans and of composite ops.

Such a step has been inferred and checked ahead of time, so it can skip dispatch if no helper could
take it.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.core.spec import Spec
from sdops.registry.binding import Call
from sdops.registry.dispatch import can_skip_empty_call
from sdops.registry.op import Helper, Op
from sdops.registry.platforms import CPU, load_helpers


def bind_portable_body(op: Op, call: Call, specs: Sequence[Spec]) -> Callable[..., Any] | None:
    """Returns a function that computes the call without dispatch, or None if there can be none.

    The function takes `call.values()` as NumPy arrays. Its result may be one of the inputs, and
    must go through `as_result` unless it is an array of the right dtype already.
    """
    load_helpers(CPU.name, op.family)
    body = op.portable
    if body is None or "out" in body.wants or not op.is_shipped:
        return None
    if not all(_always_declines(each, call) for each in op.helpers.get(CPU.name, ())):
        return None
    if (
        len(specs) != 1
        or op.output_count != 1
        or not call.inputs
        or call.keyword_inputs
        or op.binder.forwards_inputs
    ):
        return None
    if specs[0].kind != "array" or can_skip_empty_call(op, call, specs):
        return None
    if unwidened := _unwidened(body, call):
        compute = _bind_numpy(unwidened, call)
    else:
        compute = _bind_helper(body, call, specs[0])
    if op.value_check is None:
        return compute
    check = _bind_helper(op.value_check, call, specs[0])

    def checked(*inputs: Any) -> Any:
        check(*inputs)
        return compute(*inputs)

    return checked


def needs_result(op: Op, call: Call) -> bool:
    """True if what `bind_portable_body` gives holds the output's Spec, and so suits one shape."""
    body, check = op.portable, op.value_check
    if body is not None and "result" in body.wants and not _unwidened(body, call):
        return True
    return check is not None and "result" in check.wants


def _always_declines(helper: Helper, call: Call) -> bool:
    """True if the helper has a test named `declines`, and that holds for the inputs' shapes."""
    declines = getattr(helper.function, "declines", None) if helper.is_shipped else None
    return declines is not None and declines(*call.inputs)


def _unwidened(body: Helper, call: Call) -> Callable[..., Any] | None:
    """Returns the body without its conversion of 16-bit floats, if it has one and needs none."""
    is_wide = all(dtypes.working_dtype(x.dtype) == x.dtype for x in call.present())
    return getattr(body.function, "unwidened", None) if is_wide else None


def _bind_numpy(function: Callable[..., Any], call: Call) -> Callable[..., Any]:
    """Returns `function` with the call's arguments bound, and with NumPy bound as `xp`.

    `xp` is passed by position where possible, because a keyword costs as much as a small addition.
    """
    if call.arguments or len(call.inputs) != function.__code__.co_argcount - 1:
        return partial(function, xp=np, **call.arguments)
    return _with_numpy_last(function)


@cache
def _with_numpy_last(function: Callable[..., Any]) -> Callable[..., Any]:
    """Returns a wrapper that calls `function` with NumPy as its last positional argument.

    Wrappers are shared so that a long graph's steps stay in the CPU's cache. The one- and two-input
    forms avoid `*inputs`, because Python inlines only calls without a star.
    """
    spelled_out: dict[int, Callable[..., Any]] = {
        2: lambda x: function(x, np),
        3: lambda x, y: function(x, y, np),
    }
    return spelled_out.get(function.__code__.co_argcount, lambda *inputs: function(*inputs, np))


def as_result(returned: Any, dtype: DType) -> Array:
    """Returns the single output of a portable body as an array of `dtype`."""
    return np.asarray(returned[0] if isinstance(returned, tuple | list) else returned, dtype)


def _bind_helper(helper: Helper, call: Call, result: Spec) -> "partial[Any]":
    """Returns the helper's function with all but its inputs bound, including `xp` and `result`."""
    extra = {"xp": np, "result": result}
    return partial(helper.function, **call.arguments, **{x: extra[x] for x in helper.wants})
