"""Non-maximum suppression. It waits for the device once for each batch of candidates."""

from typing import Any

import numpy as np

from sdops.core.arrays import Array
from sdops.core.dtypes import FLOATS
from sdops.helpers.common.non_max_suppression import limits
from sdops.helpers.cuda.launch import WARP, Program, contiguous
from sdops.registry.catalog import helper

_BATCH = WARP * WARP
_SUPPRESSION = Program("suppression.cu", VALUE=FLOATS, BATCH=[_BATCH])


@helper("non_max_suppression", "cuda", screens=True)
def _non_max_suppression(
    boxes: Array, scores: Array, max_output: Array, *given: Array, xp: Any
) -> Any:
    (overlap, lowest), size = limits(boxes.dtype, *given), len(boxes)
    kept, count = xp.empty(min(int(max_output), size), np.int32), 0
    if kept.size == 0:
        return kept
    boxes, launch = contiguous(boxes), _SUPPRESSION(VALUE=boxes.dtype).launch
    keys, candidates = xp.empty(size, np.uint64), xp.zeros((), np.uint64)
    launch("rank_scores", size, keys, candidates, contiguous(scores), size, lowest)
    order = xp.argsort(keys, kind="stable")[: candidates.item()]
    victims, total = xp.empty((_BATCH, WARP), np.uint32), xp.empty((), np.int64)
    for start in range(0, len(order), _BATCH):
        batch = order[start : start + _BATCH]
        some = batch, len(batch)
        launch("find_overlaps", len(batch) * WARP, victims, boxes, *some, kept, count, overlap)
        launch("choose", WARP, kept, total, victims, *some, count, kept.size)
        if (count := total.item()) == kept.size:
            break
    return kept[:count].copy()
