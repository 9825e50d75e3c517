"""Calling an op by name."""

from typing import Any

import numpy as np

from sdops.core import seeds
from sdops.core.arrays import detached
from sdops.core.errors import raise_within
from sdops.core.schemas import Message
from sdops.core.spec import Spec
from sdops.registry import dispatch
from sdops.registry.catalog import find_op, op_names
from sdops.registry.platforms import CPU, find_platform


def execute(
    name: str, /, *inputs: Any, out: Any = None, device: str | None = None, **arguments: Any
) -> Any:
    """Run an op. One output comes back as an array, several as a tuple.

    Inputs go by position or name, arguments by name or through libnd4j's `i_args`, `t_args`,
    `b_args` and `d_args`. `out` is an array, or a tuple of them, to write into; it may be an
    input. Otherwise the results share no memory with the inputs.

    The op runs on `device`, "cpu" or "cuda", and its results are that platform's arrays. By
    default it runs on cuda if any array is there.
    """
    op = find_op(name)
    try:
        with np.errstate(all="ignore"):
            call = op.binder.adopt(op.binder.bind(inputs, arguments))
            if op.random and call.arguments["seed"] is None:
                call.arguments["seed"] = seeds.next_seed()
            given, out = call.present(), None if out is None else dispatch.unpack(out)
            platform = find_platform(device, given if out is None else [*given, *out])
            if device is not None or platform is not CPU:
                call = dispatch.place(op, call, platform.take)
            results = dispatch.run(op, call, platform, out)
            return dispatch.pack(detached(results, given) if out is None else results)
    except Exception as error:
        raise_within(op.name, error)


def infer(name: str, /, *inputs: Any, **arguments: Any) -> Any:
    """The Spec of an op's output, or a tuple of them, without running it.

    An input is a Spec, or anything that `execute` takes.
    """
    op = find_op(name)
    try:
        with np.errstate(all="ignore"):
            call = op.binder.adopt(op.binder.bind(inputs, arguments), keep=Spec)
            specs = call.map(lambda each: each if isinstance(each, Spec) else Spec.of(each))
            return dispatch.pack(dispatch.infer_outputs(op, specs))
    except Exception as error:
        raise_within(op.name, error)


def describe(name: str) -> Message:
    """An op's signature, as an `sdops.OpDef` protobuf message."""
    op_def = find_op(name).op_def
    copy = type(op_def)()
    copy.CopyFrom(op_def)
    return copy


def list_ops() -> list[str]:
    """The names of all ops, sorted, without synonyms."""
    return op_names()
