"""Separable resampling: arrays are resized one axis at a time, by tables of filter taps.

A tap is one input element that an output element reads, with its weight. The tables are small, so
they are computed on the host with NumPy, whatever the device.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from sdops.core.arrays import Array
from sdops.declarable._cupy_workarounds import choose, scalar
from sdops.registry.calls import execute

Filter: TypeAlias = Literal[
    "linear", "cubic", "mitchell", "lanczos1", "lanczos3", "lanczos5", "gaussian", "box"
]
Rounding: TypeAlias = Literal["half_up", "half_down", "floor", "ceil"]


class Taps(NamedTuple):
    """The input elements that each output element reads along one axis, and their weights.

    `indices` and `weights` have shape [outputs, taps]. `weights` is None if each output is a copy
    of one input element.
    """

    indices: Array
    weights: Array | None = None
    # A mask of the outputs that get the fill value instead of a sample.
    outside: Array | None = None


def _cubic(distance: Array, b: float, c: float) -> Any:
    """Evaluate the Mitchell-Netravali cubic filter with parameters `b` and `c`.

    With b = 0 the filter interpolates, and is Keys's cubic with the coefficient a = -c.
    """
    near = [12 - 9 * b - 6 * c, 12 * b + 6 * c - 18, 0, 6 - 2 * b]
    far = [-b - 6 * c, 6 * b + 30 * c, -12 * b - 48 * c, 8 * b + 24 * c]
    pieces = np.where(distance < 1, np.polyval(near, distance), np.polyval(far, distance))
    return pieces / 6 * (distance < 2)


def _lanczos(distance: Array, radius: int) -> Any:
    """Evaluate the Lanczos filter of this radius."""
    return np.sinc(distance) * np.sinc(distance / radius) * (distance < radius)


def _filter_kernel(
    method: Filter, cubic_coefficient: float
) -> tuple[float, Callable[[Array], Any]]:
    """Returns a filter's radius, and the function that gives its weight at a distance."""
    profiles: dict[Filter, tuple[float, Callable[[Array], Any]]] = {
        "linear": (1, lambda distance: np.maximum(1 - distance, 0)),
        "cubic": (2, partial(_cubic, b=0, c=-cubic_coefficient)),
        "mitchell": (2, partial(_cubic, b=1 / 3, c=1 / 3)),
        "lanczos1": (1, partial(_lanczos, radius=1)),
        "lanczos3": (3, partial(_lanczos, radius=3)),
        "lanczos5": (5, partial(_lanczos, radius=5)),
        "gaussian": (1.5, lambda distance: np.exp(-2 * distance**2) * (distance < 1.5)),
        "box": (0.5, lambda distance: (1 + np.sign(0.5 - distance)) / 2),
    }
    return profiles[method]


def nearest_taps(positions: Array, size: int, rounding: Rounding) -> Taps:
    """Returns one tap for each position: the index it rounds to, clipped to an axis of `size`."""
    whole = np.floor(positions)
    part = positions - whole
    up = {"half_up": part >= 0.5, "half_down": part > 0.5, "floor": 0, "ceil": part > 0}[rounding]
    return Taps(np.clip(whole + up, 0, size - 1).astype(np.int64)[:, None])


def filter_taps(
    positions: Array,
    size: int,
    method: Filter,
    *,
    stretch: float = 1.0,
    cubic_coefficient: float = -0.5,
    exclude_outside: bool = False,
) -> Taps:
    """Returns the taps of a filter centred on each position, along an axis of `size` elements.

    Element i is at position i, and the filter is widened by the factor `stretch`. Taps beyond the
    ends of the axis read the end element or, with `exclude_outside`, are left out.
    """
    radius, profile = _filter_kernel(method, cubic_coefficient)
    reach = radius * stretch
    first, count = np.ceil(positions.astype(np.float64) - reach), math.floor(2 * reach) + 1
    if exclude_outside:
        count = min(count, size)
        first = np.clip(first, 0, size - count)
    indices = first[:, None] + np.arange(count)
    distances = np.abs(indices.astype(positions.dtype) - positions[:, None]) * (1 / stretch)
    return _normalized_taps(indices, profile(distances.astype(np.float64)), size)


def area_taps(edges: Array, size: int) -> Taps:
    """Returns taps that average the input between consecutive `edges`.

    Element i covers the interval from i to i + 1.
    """
    low, high = edges[:-1, None].astype(np.float64), edges[1:, None].astype(np.float64)
    indices = np.floor(low) + np.arange(math.ceil(np.max(high - low)) + 1)
    overlaps = np.maximum(np.minimum(high, indices + 1) - np.maximum(low, indices), 0)
    return _normalized_taps(indices, np.where(high > low, overlaps, indices <= low), size)


def _normalized_taps(indices: Array, weights: Array, size: int) -> Taps:
    """Build `Taps` whose weights sum to 1 for each output and whose indices are in range.

    Columns in which every weight is 0 are dropped, and so are the weights of a plain copy.
    """
    totals = weights.sum(axis=1, keepdims=True)
    weights = weights / np.where(totals == 0, 1, totals)
    # 0 * NaN is NaN, so a tap of weight 0 reads the same element as the heaviest tap. A NaN then
    # spreads no further than the filter reaches.
    main = np.take_along_axis(indices, np.argmax(weights, axis=1, keepdims=True), axis=1)
    indices = np.clip(np.where(weights == 0, main, indices), 0, size - 1).astype(np.int64)
    used: Any = weights.any(axis=0)
    used[0] |= not used.any()
    indices, weights = indices[:, used], weights[:, used]
    return Taps(indices, None if used.sum() == 1 and (weights == 1).all() else weights)


def resample(xp: Any, x: Array, taps: Mapping[int, Taps], dtype: Any, fill: float = 0) -> Any:
    """Resample `x` along each axis that is a key of `taps`, computing in `dtype`.

    The outputs that the taps mark as `outside` are set to `fill`.
    """

    # Shrink first and grow last, to keep intermediate arrays small. Outer axes are resampled while
    # the array is largest, because they are read in long contiguous runs.
    def order(axis: int) -> tuple[bool, int]:
        grows = len(taps[axis].indices) > x.shape[axis]
        return grows, -axis if grows else axis

    for axis in sorted(taps, key=order):
        x = _resample_axis(xp, x, axis, taps[axis], dtype)
    for axis, each in taps.items():
        if each.outside is not None and each.outside.any():
            outside = _reshape_along_axis(xp, each.outside, x, axis)
            x = choose(xp, outside, scalar(xp, fill, dtype), x)
    return x


def resample_gradient(xp: Any, grad: Array, taps: Mapping[int, Taps], shape: Sequence[int]) -> Any:
    """Returns the gradient of `resample` with respect to its input, which has this `shape`."""
    for axis, each in taps.items():
        rows = xp.moveaxis(grad, axis, 0)
        weights = np.ones(each.indices.shape) if each.weights is None else each.weights
        kept = np.where(False if each.outside is None else each.outside[:, None], -1, each.indices)
        total: Any = 0
        for indices, shares in zip(kept.T, weights.T.astype(grad.dtype), strict=True):
            terms = rows * _reshape_along_axis(xp, shares, rows, 0)
            total += execute("unsorted_segment_sum", terms, xp.asarray(indices), shape[axis])
        grad = xp.moveaxis(total, 0, axis)
    return grad


def _reshape_along_axis(xp: Any, vector: Array, x: Array, axis: int) -> Any:
    """Reshape `vector` so that it broadcasts along `axis` of `x`."""
    return xp.asarray(vector).reshape(-1, *[1] * (x.ndim - 1 - axis))


def _resample_axis(xp: Any, x: Array, axis: int, taps: Taps, dtype: Any) -> Any:
    """Resample one axis of `x`, by gathering each tap's elements and summing them by weight."""
    if taps.weights is None:
        if not np.array_equal(taps.indices[:, 0], np.arange(x.shape[axis])):
            x = xp.take(x, xp.asarray(taps.indices[:, 0]), axis=axis)
        return x.astype(dtype, copy=False)
    x = xp.ascontiguousarray(x)
    total = None
    for indices, weights in zip(taps.indices.T, taps.weights.T.astype(dtype), strict=True):
        term = xp.take(x, xp.asarray(indices), axis=axis).astype(dtype, copy=False)
        # A few channels would make a short inner loop, so the weights are repeated over them.
        inner = math.prod(x.shape[axis + 1 :])
        if inner < 16:
            rows = term.reshape(-1, len(indices) * inner)
            rows *= xp.asarray(np.repeat(weights, inner))
        else:
            term *= _reshape_along_axis(xp, weights, x, axis)
        total = term if total is None else xp.add(total, term, out=total)
    return total
