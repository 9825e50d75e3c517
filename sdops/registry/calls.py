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
from sdops.registry.platforms import find_platform


def execute(
    name: str, /, *inputs: Any, out: Any = None, device: str | None = None, **arguments: Any
) -> Any:
    """Run an op. One output comes back as an array, several as a tuple.

    Inputs go by position or name, arguments by name or through libnd4j's `i_args`, `t_args`,
    `b_args` and `d_args`. `out` is an array, or a tuple of them, to write into; it may be an
    input. Otherwise the results share no memory with the inputs.
    """
    op = find_op(name)
    try:
        with np.errstate(all="ignore"):
            call = op.binder.adopt(op.binder.bind(inputs, arguments))
            if op.random and call.arguments["seed"] is None:
                call.arguments["seed"] = seeds.next_seed()
            platform = find_platform(device)
            if out is not None:
                return dispatch.pack(dispatch.run(op, call, platform, dispatch.unpack(out)))
            return dispatch.pack(detached(dispatch.run(op, call, platform), call.present()))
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
