"""What the platforms' lowerings of reductions share."""

from collections.abc import Collection

from sdops.compiler.views import View
from sdops.core.sizes import same

# The primitive that combines the elements. `any` and `all` are the largest and the smallest bool.
COMBINATIONS = {
    "reduce_sum": "add",
    "reduce_prod": "multiply",
    "reduce_max": "maximum",
    "reduce_min": "minimum",
    "reduce_any": "maximum",
    "reduce_all": "minimum",
}


def reduced_axes(x: View, axes: View | None) -> Collection[int]:
    """Returns the axes that a reduction's input `axes` names, counted from 0."""
    every = range(len(x.shape))
    return every if axes is None else {every[axis] for axis in axes.ints()}


def summed_axes(x: View, like: View) -> set[int]:
    """Returns the axes along which `like` broadcasts to the shape of x."""
    extra = len(x.shape) - len(like.shape)
    pairs = enumerate(zip(x.shape, (1,) * extra + like.shape, strict=True))
    return {axis for axis, (size, kept) in pairs if not same(size, kept) and kept == 1}


def without_axes(x: View, axes: Collection[int]) -> View:
    """Returns x without some of its axes of size 1."""
    return x.transposed([axis for axis in range(len(x.shape)) if axis not in axes])
