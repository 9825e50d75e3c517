"""A CPU helper for large gathers of whole rows, as from a table of nodes or embeddings.

It is the segment sum's gradient under another name, and uses that kernel.
"""

import math
from typing import Any

from sdops.core.arrays import Array
from sdops.core.critical import critical_section
from sdops.core.dtypes import INT32
from sdops.helpers.cpu.workload import WORTH_COMPILING
from sdops.registry.catalog import helper

# NumPy takes about as long to find a row as to copy this many elements.
_ELEMENTS_PER_LOOKUP = 4


def _is_small(x: Any, indices: Any, axis: Any) -> bool:
    """True if the shapes, of arrays or Specs, show that the kernel is not worth compiling."""
    shapes = x.shape, indices.shape
    if any(shape is None or not all(type(size) is int for size in shape) for shape in shapes):
        return False
    return (
        math.prod(indices.shape) * (math.prod(x.shape[1:]) + _ELEMENTS_PER_LOOKUP) < WORTH_COMPILING
    )


@helper("gather")
def gather_rows(
    x: Array,
    indices: Array,
    axis: Array | None,
    *,
    batch_dims: int,
    wrap_negative: bool,
    out: Array,
) -> Any:
    if out.size + _ELEMENTS_PER_LOOKUP * indices.size < WORTH_COMPILING:
        return NotImplemented
    if batch_dims or wrap_negative or (axis is not None and axis.item() % x.ndim):
        return NotImplemented
    # One kernel moves the bits of every dtype. A strided table would first be copied whole.
    if out.nbytes // indices.size % INT32.itemsize or not x.flags.c_contiguous or x.dtype.hasobject:
        return NotImplemented
    with critical_section():
        from sdops.helpers.cpu.segment import gradients
        from sdops.helpers.cpu.segment.accumulators import Problem

    table, rows = (each.reshape(-1).view(INT32) for each in (x, out))
    problem = Problem.of(rows, indices, len(x), INT32.type(0), 0)
    gradients.compute(rows, problem, gradients.Copy(table), ordered=False)
    return None


gather_rows.__dict__["declines"] = _is_small  # Lets a plan call the portable body directly.
