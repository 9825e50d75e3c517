"""The public functions that run, infer, describe and list ops by name."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from sdops.core.errors import raise_within
from sdops.core.float_errors import ERROR_STATE, ignoring_all
from sdops.core.schemas import Message
from sdops.core.spec import Spec
from sdops.registry import dispatch
from sdops.registry.catalog import find_op, op_names
from sdops.registry.examples import with_example
from sdops.registry.folding import infer_and_fold
from sdops.registry.kinds import kinds_of
from sdops.registry.numbered import is_numbered
from sdops.registry.op import Op
from sdops.registry.prepared import prepare
from sdops.registry.translation import run_numbered


def execute(
    name: str, /, *inputs: Any, out: Any = None, device: str | None = None, **arguments: Any
) -> Any:
    """Runs an op, and returns one output as an array or several as a tuple.

    Inputs go by position or name, and arguments by name. A call that gives any of `i_args`,
    `t_args`, `b_args` and `d_args` is read as libnd4j reads it. `out` is an array, or a tuple of
    them, to write into; it may be an input. Otherwise the results share no memory with the inputs.

    The op runs on `device`, "cpu" or "cuda", and its results are that platform's arrays. By
    default it runs on cuda if any array is there.
    """
    op = find_op(name)
    float_errors = ERROR_STATE.set(ignoring_all(ERROR_STATE.get()))
    try:
        kinds = kinds_of(op.binder, inputs, arguments, out, device)
        prepared = op.prepared.get(kinds) or prepare(op, name, kinds, inputs, arguments)
        return prepared(inputs, arguments, out, device)
    except Exception as error:
        raise_within(op.name, error)
    finally:
        ERROR_STATE.reset(float_errors)


def infer(name: str, /, *inputs: Any, **arguments: Any) -> Any:
    """Returns the Spec of an op's output, or a tuple of Specs, without running the op.

    An input is a Spec, or anything that `execute` takes.
    """
    op = find_op(name)
    try:
        with np.errstate(all="ignore"):
            if op.is_shipped and is_numbered(arguments):
                folded = partial(_infer, infer_outputs=infer_and_fold)
                return run_numbered(op, name, inputs, arguments, folded)
            return _infer(op, inputs, arguments, dispatch.infer_outputs)
    except Exception as error:
        raise_within(op.name, error)


def _infer(op: Op, inputs: Any, arguments: Any, infer_outputs: Callable[..., list[Spec]]) -> Any:
    call = op.binder.convert_inputs(op.binder.bind(inputs, arguments), keep=Spec)
    specs = call.map(lambda each: each if isinstance(each, Spec) else Spec.of(each))
    return dispatch.pack(infer_outputs(op, specs))


def describe(name: str) -> Message:
    """Returns an op's signature, as an `sdops.OpDef` protobuf message."""
    return with_example(find_op(name))


def list_ops() -> list[str]:
    """Returns the sorted names of all ops, without synonyms."""
    return op_names()
