"""Computes histogram bin edges on the host, so that every platform bins values alike."""

import math
from typing import Any, NamedTuple

import numpy as np

from sdops.core.arrays import Array
from sdops.core.errors import BadValueFound


class Bins(NamedTuple):
    """Equal-width bins. A value v falls in bin `floor((v * scale - low) / width)`.

    A value outside every bin is counted in the nearest one.
    """

    scale: Any
    low: Any
    width: Any

    @classmethod
    def spanning(cls, low: float, high: float, count: int) -> "Bins":
        """Returns `count` bins from the data's minimum to its maximum, which must be finite."""
        if not -math.inf < low <= high < math.inf:
            raise BadValueFound
        # Scaling by a power of two moves no value to another bin, and keeps the width from
        # overflowing or underflowing.
        scale = 0.5 if high - low == math.inf else 2.0**200 if 0 < high - low < 1e-250 else 1.0
        width = (high * scale - low * scale) / count
        return cls(*map(np.float64, (scale, low * scale, width or 1)))

    @classmethod
    def between(cls, limits: Array, count: int) -> "Bins":
        """Returns `count` bins that cover the range `limits`, an array [low, high]."""
        low, high = limits.astype(np.float64)
        return cls(np.float64(1), low, high / count - low / count)
