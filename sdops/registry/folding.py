"""Shape inference with constant folding of small values, such as those of shape arithmetic."""

import numpy as np

from sdops.core.shapes import element_count
from sdops.core.spec import Spec
from sdops.registry import dispatch
from sdops.registry.binding import Call
from sdops.registry.op import Op
from sdops.registry.platforms import CPU

# Large enough for shapes, axes and paddings.
MAX_FOLDED_ELEMENTS = 128


def infer_and_fold(op: Op, call: Call) -> list[Spec]:
    """Returns the output Specs of a call on Specs, with their values if the call can be folded.

    A call is folded if all input values are known, and all inputs and outputs are small.
    """
    specs = dispatch.infer_outputs(op, call)
    if not can_fold(op):
        return specs
    given = call.present()
    if all(spec.value is not None for spec in given) and all(map(is_small, (*given, *specs))):
        with np.errstate(all="ignore"):
            return list(map(Spec.of, dispatch.run(op, call.map(lambda spec: spec.value), CPU)))
    return specs


def can_fold(op: Op) -> bool:
    """True if the op's outputs follow from its inputs, and computing them loads no kernel."""
    return not (op.portable is None or op.random or op.stateful or op.binder.takes_graphs)


def is_small(spec: Spec) -> bool:
    """True if the Spec is of an array known to have at most `MAX_FOLDED_ELEMENTS` elements."""
    count = element_count(spec.shape) if spec.kind == "array" else None
    return count is not None and count <= MAX_FOLDED_ELEMENTS
