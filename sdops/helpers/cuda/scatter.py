"""The CUDA helper for row-wise scatters, which sorts the indices stably and needs no atomics."""

from typing import Any

import numpy as np

from sdops.core.arrays import Array
from sdops.core.dtypes import REALS
from sdops.core.errors import BadValueFound
from sdops.helpers.common import scatter
from sdops.helpers.common.scatter import Step
from sdops.helpers.common.segment import signed_ids
from sdops.helpers.cuda.launch import Program

_SCATTER = Program("scatter.cu", VALUE=REALS)
# The most updates that one thread applies to a row. More would be slow, and their sum would lose
# accuracy.
_MAX_UPDATES_PER_ROW = 255


def _combine(
    out: Array, ref: Array | None, indices: Array, updates: Array, step: Step, xp: Any
) -> Any:
    """Applies the updates to the rows of `out`, as `Combine` in common/scatter.py describes."""
    indices = signed_ids(indices, len(out))
    order = xp.argsort(indices, kind="stable")
    indices, count = indices[order].astype(np.int64, copy=False), indices.size
    launch, flags = _SCATTER(VALUE=out.dtype).launch, xp.zeros(2, np.int32)
    launch("check_indices", count, flags, indices, count, len(out), _MAX_UPDATES_PER_ROW)
    out_of_range, has_long_run = flags.tolist()
    if out_of_range:
        raise BadValueFound
    if has_long_run and step not in (Step.UPD, Step.RSUB, Step.RDIV):
        # The op's portable implementation reduces a row's many updates with the segment kernels.
        return NotImplemented
    if ref is not None:
        out[...] = ref
    launch("apply_runs", updates.size, out, updates, indices, order, count, out.shape[1], step)
    return None


scatter.register("cuda", _combine)
