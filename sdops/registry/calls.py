"""The public functions that run, infer, describe and list ops by name."""

from typing import Any

import numpy as np

from sdops.core import seeds
from sdops.core.containers import ArrayList, arrays_in, export_results
from sdops.core.errors import raise_within
from sdops.core.schemas import Message
from sdops.core.spec import Spec
from sdops.registry import dispatch, shortcuts
from sdops.registry.binding import Call
from sdops.registry.catalog import find_op, op_names
from sdops.registry.op import Op
from sdops.registry.platforms import CPU, Platform, find_platform


def execute(
    name: str, /, *inputs: Any, out: Any = None, device: str | None = None, **arguments: Any
) -> Any:
    """Runs an op, and returns one output as an array or several as a tuple.

    Inputs go by position or name, arguments by name or through libnd4j's `i_args`, `t_args`,
    `b_args` and `d_args`. `out` is an array, or a tuple of them, to write into; it may be an
    input. Otherwise the results share no memory with the inputs.

    The op runs on `device`, "cpu" or "cuda", and its results are that platform's arrays. By
    default it runs on cuda if any array is there.
    """
    key = None
    if out is None and device is None and not arguments:
        key = shortcuts.cache_key(name, inputs)
        shortcut = shortcuts.prepared_calls.get(key)
        if shortcut is not None:
            return shortcut(inputs)
    op = find_op(name)
    try:
        with np.errstate(all="ignore"):
            call = op.binder.convert_inputs(op.binder.bind(inputs, arguments))
            if op.random and call.arguments["seed"] is None:
                call.arguments["seed"] = seeds.next_seed()
            given = list(arrays_in(call.present()))
            out = None if out is None else dispatch.unpack(out)
            platform = find_platform(device, given if out is None else [*given, *out])
            if device is not None or platform is not CPU:
                call = _move_inputs(op, call, platform)
            results = dispatch.run(op, call, platform, out)
            if key is not None:
                shortcuts.prepare(key, op, call, inputs)
            if out is None:
                results = export_results(results, given, platform.take)
            return dispatch.pack(results)
    except Exception as error:
        raise_within(op.name, error)


def _move_inputs(op: Op, call: Call, platform: Platform) -> Call:
    """Returns the call with each input moved to the device where the op needs it.

    Unlike `dispatch.place`, it also moves lists and the arrays that the op only forwards.
    """

    def take(value: Any, kind: str) -> Any:
        if isinstance(value, ArrayList):
            return value.map(platform.take)
        return value if value is None or kind == "array" else platform.take(value)

    call = call.with_values(list(map(take, call.values(), op.binder.kinds(call))))
    return dispatch.place(op, call, platform.take)


def infer(name: str, /, *inputs: Any, **arguments: Any) -> Any:
    """Returns the Spec of an op's output, or a tuple of Specs, without running the op.

    An input is a Spec, or anything that `execute` takes.
    """
    op = find_op(name)
    try:
        with np.errstate(all="ignore"):
            call = op.binder.convert_inputs(op.binder.bind(inputs, arguments), keep=Spec)
            specs = call.map(lambda each: each if isinstance(each, Spec) else Spec.of(each))
            return dispatch.pack(dispatch.infer_outputs(op, specs))
    except Exception as error:
        raise_within(op.name, error)


def describe(name: str) -> Message:
    """Returns an op's signature, as an `sdops.OpDef` protobuf message."""
    op_def = find_op(name).op_def
    copy = type(op_def)()
    copy.CopyFrom(op_def)
    return copy


def list_ops() -> list[str]:
    """Returns the sorted names of all ops, without synonyms."""
    return op_names()
