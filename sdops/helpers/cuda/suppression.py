"""The CUDA helper for `non_max_suppression`."""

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
    boxes: Array, scores: Array, max_output: Array, *thresholds: Array, xp: Any
) -> Any:
    """Returns the indices of the kept boxes, by falling score.

    Candidates are processed in batches, and the host waits for the device once per batch.
    """
    (iou_threshold, score_threshold), size = limits(boxes.dtype, *thresholds), len(boxes)
    kept, count = xp.empty(min(int(max_output), size), np.int32), 0
    if kept.size == 0:
        return kept
    boxes, launch = contiguous(boxes), _SUPPRESSION(VALUE=boxes.dtype).launch
    keys, candidates = xp.empty(size, np.uint64), xp.zeros((), np.uint64)
    launch("rank_scores", size, keys, candidates, contiguous(scores), size, score_threshold)
    order = xp.argsort(keys, kind="stable")[: candidates.item()]
    overlap_masks, total = xp.empty((_BATCH, WARP), np.uint32), xp.empty((), np.int64)
    for start in range(0, len(order), _BATCH):
        batch = order[start : start + _BATCH]
        batch_arguments = batch, len(batch)
        launch(
            "find_overlaps",
            len(batch) * WARP,
            overlap_masks,
            boxes,
            *batch_arguments,
            kept,
            count,
            iou_threshold,
        )
        launch("select_boxes", WARP, kept, total, overlap_masks, *batch_arguments, count, kept.size)
        if (count := total.item()) == kept.size:
            break
    return kept[:count].copy()
