"""Where a histogram's bins lie, alike for every platform."""

import math
from typing import Any, NamedTuple

import numpy as np

from sdops.core.arrays import Array
from sdops.core.errors import SuspectInput


class Bins(NamedTuple):
    """A value v is in bin `floor((v * scale - low) / width)`, or else in the nearest."""

    scale: Any
    low: Any
    width: Any

    @classmethod
    def spanning(cls, low: float, high: float, count: int) -> "Bins":
        """From the extremes of the data."""
        if not -math.inf < low <= high < math.inf:
            raise SuspectInput
        # A power of two moves no value to another bin, and keeps the width in range.
        scale = 0.5 if high - low == math.inf else 2.0**200 if 0 < high - low < 1e-250 else 1.0
        width = (high * scale - low * scale) / count
        return cls(*map(np.float64, (scale, low * scale, width or 1)))

    @classmethod
    def between(cls, limits: Array, count: int) -> "Bins":
        low, high = limits.astype(np.float64)
        return cls(np.float64(1), low, high / count - low / count)
