"""Calling a portable body with nothing in between, once its shapes and dtypes are known."""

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
from sdops.registry.dispatch import infer_outputs, is_hollow
from sdops.registry.op import Helper, Op, Revision
from sdops.registry.platforms import CPU, load_helpers

_MOST_REMEMBERED = 4096
# `np.errstate` costs more than a small sum. A context with errors already ignored is cheaper.
_QUIET = Context()
_QUIET.run(np.seterr, all="ignore")
# By `key_of`, what stands for `execute`, or None if nothing can.
remembered: dict[Any, Callable[[tuple[Any, ...]], Any] | None] = {}


def direct(op: Op, call: Call, specs: Sequence[Spec]) -> Callable[..., Any] | None:
    """A function of `call.values()`, as NumPy arrays, if the op can do without dispatch.

    Its result may be an input. Unless it is an array of the right dtype, it needs `as_result`.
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
        or op.binder.passes_on
    ):
        return None
    if specs[0].kind != "array" or is_hollow(op, call, specs):
        return None
    unwidened = getattr(body.function, "unwidened", None)
    if unwidened and all(dtypes.working_dtype(x.dtype) == x.dtype for x in call.present()):
        compute = _with_namespace(unwidened, call)
    else:
        compute = _bound(body, call, specs[0])
    if op.value_check is None:
        return compute
    check = _bound(op.value_check, call, specs[0])

    def checked(*inputs: Any) -> Any:
        check(*inputs)
        return compute(*inputs)

    return checked


def _with_namespace(function: Callable[..., Any], call: Call) -> Callable[..., Any]:
    """`xp` goes by position where it can, since a keyword costs as much as a small sum."""
    if call.arguments or len(call.inputs) != function.__code__.co_argcount - 1:
        return partial(function, xp=np, **call.arguments)
    return _ending_in_namespace(function)


@cache
def _ending_in_namespace(function: Callable[..., Any]) -> Callable[..., Any]:
    """Shared, so that a long graph's steps stay in cache. Python inlines a call without a star."""
    spelled_out: dict[int, Callable[..., Any]] = {
        2: lambda x: function(x, np),
        3: lambda x, y: function(x, y, np),
    }
    return spelled_out.get(function.__code__.co_argcount, lambda *inputs: function(*inputs, np))


def as_result(returned: Any, dtype: DType) -> Array:
    return np.asarray(returned[0] if isinstance(returned, tuple | list) else returned, dtype)


def _bound(helper: Helper, call: Call, result: Spec) -> "partial[Any]":
    offered = {"xp": np, "result": result}
    return partial(helper.function, **call.arguments, **{x: offered[x] for x in helper.wants})


def key_of(name: str, inputs: tuple[Any, ...]) -> Any:
    """All that a call without arguments is inferred from, if its inputs are plain arrays."""
    key: tuple[Any, ...] = name, Revision.number
    for each in inputs:
        if type(each) is not ndarray:
            return None
        key += each.shape, each.dtype
    return key if type(name) is str else None


def remember(key: Any, op: Op, call: Call, given: tuple[Any, ...]) -> None:
    """After a call has gone well, let the next one like it skip the binding and the inference."""
    if key not in remembered:
        if len(remembered) >= _MOST_REMEMBERED:
            remembered.clear()
        remembered[key] = _shortcut(op, call, given)


def _shortcut(op: Op, call: Call, given: tuple[Any, ...]) -> Callable[..., Any] | None:
    # The shape function of such a body reads no values but those that it says it does.
    if op.portable is None or not hasattr(op.portable.function, "unwidened"):
        return None
    is_as_given = len(given) == len(call.inputs) and all(map(operator.is_, given, call.inputs))
    if not is_as_given or any(op.binder.by_value(call)):
        return None
    specs = infer_outputs(op, call.map(lambda each: Spec(each.shape, each.dtype)))
    function = direct(op, call, specs)
    if function is None:
        return None
    dtype = specs[0].dtype

    def run(inputs: tuple[Any, ...]) -> Any:
        try:
            y = _QUIET.copy().run(function, *inputs)
            if type(y) is ndarray and y.dtype is dtype and y.base is None:
                for each in inputs:
                    if y is each:
                        return y.copy()
                return y
            return detached([as_result(y, dtype)], list(inputs))[0]
        except Exception as error:
            raise_within(op.name, error)

    return run
