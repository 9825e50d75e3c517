"""What the suppression kernels of every platform share."""

import math
from typing import Any

from sdops.core.arrays import Array
from sdops.core.dtypes import DType, working_dtype
from sdops.core.errors import SuspectInput


def limits(dtype: DType, iou_threshold: Array | None, score_threshold: Array | None) -> Any:
    """Both thresholds, on the host and in the working dtype."""
    overlap = 0.5 if iou_threshold is None else float(iou_threshold)
    score = -math.inf if score_threshold is None else float(score_threshold)
    if not 0 <= overlap <= 1:
        raise SuspectInput
    real = working_dtype(dtype).type
    return real(overlap), real(score)
