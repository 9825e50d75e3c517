"""Reads the thresholds of `non_max_suppression` for the CPU and CUDA kernels."""

import math
from typing import Any

from sdops.core.arrays import Array
from sdops.core.dtypes import DType, working_dtype
from sdops.core.errors import BadValueFound


def limits(dtype: DType, iou_threshold: Array | None, score_threshold: Array | None) -> Any:
    """Returns the IoU and score thresholds as host scalars of the working dtype.

    They default to 0.5 and -inf. Raises BadValueFound if the IoU threshold is outside [0, 1].
    """
    overlap = 0.5 if iou_threshold is None else float(iou_threshold)
    score = -math.inf if score_threshold is None else float(score_threshold)
    if not 0 <= overlap <= 1:
        raise BadValueFound
    real = working_dtype(dtype).type
    return real(overlap), real(score)
