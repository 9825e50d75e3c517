"""Estimates of a call's cost, which decide whether a kernel is worth compiling.

The estimates depend only on shapes, never on how often a call has run, so every run uses the same
kernels and gives the same bits. This module does not import the kernels.
"""

import math
from collections.abc import Sequence
from typing import Any, cast

from sdops.registry.op import Op
from sdops.registry.traits import Trait

# Work is counted in elements processed. This much takes NumPy a few milliseconds.
WORTH_COMPILING = 2**21
# A graph of this many operations is compiled however small its arrays are, since calling them from
# Python would take most of its time.
OPERATIONS_WORTH_COMPILING = 4
# Below this, a call into NumPy is quicker than starting a program.
WORTH_STARTING = 2**13
# This many multiply-adds of a matrix product cost as much as processing one element.
_MULTIPLY_ADDS_PER_UNIT = 32
# The kernels for small matrices take: square matrices of up to this size,
MAX_SMALL_MATRIX = 24
# systems whose right-hand sides have up to this many elements in all,
MAX_RIGHT_SIDE_ELEMENTS = 2**10
# and products with no size above this. It is a multiple of the widest vector.
MAX_SMALL_PRODUCT = 32


def work(op: Op, inputs: Sequence[Any], outputs: Sequence[Any]) -> int:
    """Returns a call's cost in elements processed, from arrays or Specs with known shapes."""
    size: Any = sum(math.prod(each.shape) for each in outputs)
    if op.is_shipped and op.name in ("matmul", "integer_matmul"):
        left, right = inputs[0].shape, inputs[1].shape
        if len(left) == 1 or len(right) == 1:
            (depth,) = min(left, right, key=len)
        else:
            depth = math.prod(left[-2:]) // (outputs[0].shape[-2] or 1)
        size += size * depth // _MULTIPLY_ADDS_PER_UNIT
    elif op.is_shipped and op.name == "matmul_nbits":  # Without a kernel, it decodes every weight.
        depth = inputs[0].shape[-1]
        size += size * depth // _MULTIPLY_ADDS_PER_UNIT + 8 * depth * outputs[0].shape[-1]
    elif op.is_shipped and op.name in ("conv", "depthwise_conv", "integer_conv"):
        *kernel, channels, _ = inputs[1].shape
        size *= math.prod(kernel)
        size += size * channels // _MULTIPLY_ADDS_PER_UNIT if op.name != "depthwise_conv" else 0
    elif op.is_shipped and op.name == "tree_ensemble":
        # NumPy takes a millisecond or more even for one row.
        size += WORTH_COMPILING
    elif Trait.REDUCTION in op.traits:
        size = math.prod(inputs[0].shape)
    return cast(int, size)
