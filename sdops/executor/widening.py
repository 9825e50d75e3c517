"""Holding a graph's 16-bit float intermediates in float32, as ONNX Runtime does on a CPU.

A layer norm that is spelled out in float16 nodes overflows if each node rounds its result. So a
node runs on float32 inputs instead, and its result is rounded only where something needs the
16-bit value: a fetch, a `cast`, or an op that is not pure arithmetic.
"""

from collections.abc import Sequence
from typing import Any

from sdops.core import dtypes
from sdops.core.spec import Spec
from sdops.executor.ir import Operation, infer_quietly
from sdops.registry.binding import Call
from sdops.registry.traits import Trait


def is_16_bit(spec: Spec) -> bool:
    """True for an array of float16 or bfloat16."""
    return spec.kind == "array" and dtypes.working_dtype(spec.dtype) != spec.dtype


def _widened(spec: Spec) -> Spec:
    return Spec(spec.shape, dtypes.FLOAT32) if is_16_bit(spec) else spec


def run_wide(
    operation: Operation, written: Call, *, has_wide_input: bool, is_read: bool
) -> tuple[dict[str, Any], Sequence[Spec]] | None:
    """The arguments with which to run a node on float32, and its outputs' Specs as written.

    It is None if the node should run as it is written. `written` is its call on Specs. `is_read`
    says whether another node reads an output.
    """
    op, arguments = operation.op, written.arguments
    if Trait.CHANGES_PRECISION in op.traits:
        arguments = {**arguments, "dtype": dtypes.working_dtype(arguments["dtype"])}
    elif not any(map(is_16_bit, written.present())):
        return None
    if not operation.is_pure or op.has_own_helper or Trait.DTYPE_SENSITIVE in op.traits:
        return None
    if any(spec.kind != "array" for spec in written.present()):
        return None
    # Nothing is gained by widening what is only copied, or is rounded again at once.
    is_exact = Trait.MOVES in op.traits or Trait.READS_ONLY_SHAPES in op.traits
    if not has_wide_input and (is_exact or not is_read):
        return None
    narrow = infer_quietly(op, written)
    wide = infer_quietly(op, written.map(_widened)._replace(arguments=arguments))
    if (
        narrow is None
        or wide is None
        or [_widened(x).dtype for x in narrow] != [x.dtype for x in wide]
    ):
        return None
    return arguments, narrow
