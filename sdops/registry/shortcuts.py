"""A fast path that calls an op's portable body directly, once shapes and dtypes are known.

The portable body is the op's implementation for both NumPy and CuPy. The fast path skips the
dispatcher's shape inference and its search for a helper.
"""

import operator
from collections.abc import Callable, Sequence
from contextvars import Context
from functools import cache, partial
from typing import Any

import numpy as np
from numpy import ndarray

from sdops.core import dtypes
from sdops.core.arrays import Array, detached
from sdops.core.dtypes import DType
from sdops.core.errors import raise_within
from sdops.core.spec import Spec
from sdops.registry.binding import Call
from sdops.registry.dispatch import can_skip_empty_call, infer_outputs
from sdops.registry.op import Helper, Op, Revision
from sdops.registry.platforms import CPU, load_helpers

_MAX_PREPARED_CALLS = 4096
# `np.errstate` costs more than adding two small arrays. It is cheaper to run in a context in which
# floating-point errors are ignored already.
_IGNORE_FLOAT_ERRORS = Context()
_IGNORE_FLOAT_ERRORS.run(np.seterr, all="ignore")
# Prepared calls, keyed by op name, shapes and dtypes. None means that there is no fast path.
prepared_calls: dict[Any, Callable[[tuple[Any, ...]], Any] | None] = {}


def bind_portable_body(op: Op, call: Call, specs: Sequence[Spec]) -> Callable[..., Any] | None:
    """Returns a function that computes the call without dispatch, or None if there can be none.

    The function takes `call.values()` as NumPy arrays. Its result may be one of the inputs, and
    must go through `as_result` unless it is an array of the right dtype already.
    """
    load_helpers(CPU.name, op.family)
    body = op.portable
    if body is None or "out" in body.wants or op.helpers.get(CPU.name) or not op.is_shipped:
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
    # `unwidened` is the body without its conversion of 16-bit floats to float32.
    unwidened = getattr(body.function, "unwidened", None)
    if unwidened and all(dtypes.working_dtype(x.dtype) == x.dtype for x in call.present()):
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


def cache_key(name: str, inputs: tuple[Any, ...]) -> Any:
    """Returns the key for a call without arguments, or None unless all inputs are plain ndarrays.

    The key holds everything that shape inference depends on for such a call.
    """
    key: tuple[Any, ...] = name, Revision.number
    for each in inputs:
        if type(each) is not ndarray:
            return None
        key += each.shape, each.dtype
    return key if type(name) is str else None


def prepare(key: Any, op: Op, call: Call, given: tuple[Any, ...]) -> None:
    """Caches a fast path after a successful call, so similar calls skip binding and inference."""
    if key not in prepared_calls:
        if len(prepared_calls) >= _MAX_PREPARED_CALLS:
            prepared_calls.clear()
        prepared_calls[key] = _make_shortcut(op, call, given)


def _make_shortcut(op: Op, call: Call, given: tuple[Any, ...]) -> Callable[..., Any] | None:
    """Returns a function that replaces `execute` for inputs like `given`, or None if none can."""
    # The cache key omits the inputs' contents, so the shape function must not read them. That is
    # known only of ops whose body has the decorator `widened`, which sets `unwidened`: their shape
    # functions read the contents of `by_value` inputs alone.
    if op.portable is None or not hasattr(op.portable.function, "unwidened"):
        return None
    is_as_given = len(given) == len(call.inputs) and all(map(operator.is_, given, call.inputs))
    if not is_as_given or any(op.binder.by_value(call)):
        return None
    specs = infer_outputs(op, call.map(lambda each: Spec(each.shape, each.dtype)))
    function = bind_portable_body(op, call, specs)
    if function is None:
        return None
    dtype = specs[0].dtype

    def run(inputs: tuple[Any, ...]) -> Any:
        try:
            y = _IGNORE_FLOAT_ERRORS.copy().run(function, *inputs)
            if type(y) is ndarray and y.dtype is dtype and y.base is None:
                for each in inputs:
                    if y is each:
                        return y.copy()
                return y
            return detached([as_result(y, dtype)], list(inputs))[0]
        except Exception as error:
            raise_within(op.name, error)

    return run
