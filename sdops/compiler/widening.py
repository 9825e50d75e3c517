"""Holding a graph's 16-bit float intermediates in float32, as ONNX Runtime does on a CPU.

A layer norm that is spelled out in float16 nodes overflows if each node rounds its result. So a
node runs on float32 inputs instead, and its result is rounded only where something needs the
16-bit value: a fetch, a `cast`, or an op that is not pure arithmetic.
"""

from collections.abc import Sequence
from typing import Any

from sdops.compiler.inference import try_infer
from sdops.compiler.ir import Operation
from sdops.core import dtypes
from sdops.core.spec import Spec
from sdops.registry.binding import Call
from sdops.registry.traits import Trait


def is_16_bit(spec: Spec) -> bool:
    """True for an array of float16 or bfloat16."""
    return spec.kind == "array" and dtypes.working_dtype(spec.dtype) != spec.dtype


def _widened(spec: Spec) -> Spec:
    return Spec(spec.shape, dtypes.FLOAT32) if is_16_bit(spec) else spec


def may_widen(operation: Operation) -> bool:
    """False if an operation is sure to run as written, given that no input is held in float32."""
    has_narrow_floats = any(each.dtype.itemsize == 2 for each in operation.call.present())
    return has_narrow_floats or Trait.CHANGES_PRECISION in operation.op.traits


def plan_widening(
    operation: Operation, written: Call, *, has_wide_input: bool, is_read: bool
) -> tuple[dict[str, Any], Sequence[Spec]] | None:
    """Decides whether a node should run in float32 instead of a 16-bit float.

    Returns the arguments for the float32 call and the original call's output Specs, or None if the
    node should run as written. `written` is the original call on Specs. `has_wide_input` says
    whether an input is already held in float32, and `is_read` whether another node reads an output.
    """
    op, arguments = operation.op, written.arguments
    if Trait.CHANGES_PRECISION in op.traits:
        arguments = {**arguments, "dtype": dtypes.working_dtype(arguments["dtype"])}
    elif not any(map(is_16_bit, written.present())):
        return None
    if not operation.is_pure or op.is_user_implemented or Trait.DTYPE_SENSITIVE in op.traits:
        return None
    if any(spec.kind != "array" for spec in written.present()):
        return None
    # Widening gains nothing if the op does no arithmetic, or if its result is rounded at once.
    does_no_arithmetic = Trait.MOVES in op.traits or Trait.READS_ONLY_SHAPES in op.traits
    if not has_wide_input and (does_no_arithmetic or not is_read):
        return None
    narrow = try_infer(op, written)
    wide = try_infer(op, written.map(_widened)._replace(arguments=arguments))
    if (
        narrow is None
        or wide is None
        or [_widened(x).dtype for x in narrow] != [x.dtype for x in wide]
    ):
        return None
    return arguments, narrow
