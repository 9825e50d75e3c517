"""How much work a call is, and so whether a kernel is worth its compile. It imports no compiler.

Shapes alone decide, never how often something has run, so that every run gives the same bits.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from sdops.registry.op import Op
from sdops.registry.traits import Trait

# In passes over an element: a few milliseconds of NumPy's time.
WORTH_COMPILING = 2**21
# Below this, a call into NumPy is quicker than starting a program.
WORTH_STARTING = 2**13
_MULTIPLY_ADDS_PER_PASS = 32
_LONGEST_STEP = 2**16


def has_modest_geometry(arguments: Mapping[str, Any]) -> bool:
    """A kernel works out a window's offsets in 64 bits, which wilder ones would overflow."""
    sizes = (
        each for name in ("strides", "dilations", "pads") for each in arguments.get(name) or ()
    )
    return all(each <= _LONGEST_STEP for each in sizes)


def work(op: Op, inputs: Sequence[Any], outputs: Sequence[Any]) -> int:
    """Of a call, from arrays or exact Specs."""
    size = sum(math.prod(each.shape) for each in outputs)
    if op.is_shipped and op.name == "matmul":
        left, right = inputs[0].shape, inputs[1].shape
        if len(left) == 1 or len(right) == 1:
            (depth,) = min(left, right, key=len)
        else:
            depth = math.prod(left[-2:]) // max(outputs[0].shape[-2], 1)
        return size + size * int(depth) // _MULTIPLY_ADDS_PER_PASS
    if op.is_shipped and op.name in ("conv", "depthwise_conv"):
        *kernel, channels, _ = inputs[1].shape
        taps = size * math.prod(kernel)
        return taps if op.name != "conv" else taps + taps * channels // _MULTIPLY_ADDS_PER_PASS
    return math.prod(inputs[0].shape) if Trait.REDUCTION in op.traits else size
