"""Scatters by rows, in the order of a stable sort of the indices."""

from typing import Any

import numpy as np

from sdops.core.arrays import Array
from sdops.core.dtypes import REALS
from sdops.core.errors import SuspectInput
from sdops.helpers.common import scatter as scattering
from sdops.helpers.common.scatter import Step
from sdops.helpers.common.segment import signed_ids
from sdops.helpers.cuda.launch import Program

_SCATTER = Program("scatter.cu", VALUE=REALS)
# One thread would be slow over more updates of a row, and their sum would lose accuracy.
_LONGEST_RUN = 255


def _combine(
    out: Array, ref: Array | None, indices: Array, updates: Array, step: Step, xp: Any
) -> Any:
    indices = signed_ids(indices, len(out))
    order = xp.argsort(indices, kind="stable")
    indices, count = indices[order].astype(np.int64, copy=False), indices.size
    launch, verdicts = _SCATTER(VALUE=out.dtype).launch, xp.zeros(2, np.int32)
    launch("survey_runs", count, verdicts, indices, count, len(out), _LONGEST_RUN)
    out_of_range, crowded = verdicts.tolist()
    if out_of_range:
        raise SuspectInput
    if crowded and step not in (Step.UPD, Step.RSUB, Step.RDIV):
        return NotImplemented  # The op's body reduces such runs with the segment kernels.
    if ref is not None:
        out[...] = ref
    launch("apply_runs", updates.size, out, updates, indices, order, count, out.shape[1], step)
    return None


scattering.register("cuda", _combine)
