"""Sliding windows as plain loops, and geometries to try."""

import math

import numpy as np

from sdops.core import dtypes

# Spatial sizes, a kernel and the rest of a window's arguments.
GEOMETRIES = [
    ((5, 6), (3, 2), {}),
    ((5, 6), (1, 1), {}),
    ((4, 5), (1, 1), {"strides": 2, "channels_first": True}),
    ((7,), (3,), {"strides": 2, "dilations": 2, "pads": (3, 1)}),
    ((6, 5), (3, 4), {"strides": (2, 1), "padding": "same"}),
    ((4, 5), (3, 2), {"strides": (2, 3), "padding": "same_lower", "channels_first": True}),
    ((3, 4, 3), (2, 2, 2), {"strides": (1, 2, 1), "dilations": (2, 1, 1), "pads": (1, 0, 1)}),
    ((3,), (2,), {"strides": 1, "pads": 3}),
    ((4, 3), (4, 5), {"strides": 3, "padding": "same"}),
    ((2, 3), (3, 2), {"strides": 1}),
]


def image(make, spatial, channels, arguments, batch=2):
    x = make(batch, *spatial, channels, low=-2, high=2)
    return np.moveaxis(x, -1, 1).copy() if arguments.get("channels_first") else x


def wide(x):
    return x.astype("float64") if dtypes.is_float(x.dtype) else x


def on_channels_last(*images, gives_image=True):
    """Decorator for a reference in double precision whose inputs at these positions are images."""

    def decorate(function):
        def reference(*arrays, channels_first=False, **arguments):
            inputs = [
                np.moveaxis(wide(x), 1, -1) if channels_first and at in images else wide(x)
                for at, x in enumerate(arrays)
            ]
            y = function(*inputs, **arguments).astype(arrays[0].dtype)
            return np.moveaxis(y, -1, 1) if channels_first and gives_image else y

        return reference

    return decorate


def place(sizes, kernel, strides=1, dilations=1, padding="valid", pads=0, ceil_mode=False):
    """The number of windows on each axis, and (window, tap, element, inside) for each tap.

    Taps beyond the padding are left out.
    """
    rank = len(sizes)
    pads = np.reshape(pads, (rank, 2)) if np.size(pads) == 2 * rank else np.reshape(pads, (-1, 1))
    pads = np.broadcast_to(pads, (rank, 2))
    kernel, strides, dilations = (np.broadcast_to(x, rank) for x in (kernel, strides, dilations))
    starts, bounds = [], []
    for size, k, stride, dilation, (before, after) in zip(
        sizes, kernel, strides, dilations, pads, strict=True
    ):
        extent = (k - 1) * dilation + 1
        if padding != "valid":
            total = max((math.ceil(size / stride) - 1) * stride + extent - size, 0)
            before, after = sorted((total // 2, total - total // 2), reverse=padding != "same")
        line = list(range(-before, size + after - extent + 1, stride))
        if ceil_mode and line and line[-1] + extent < size + after and line[-1] + stride < size:
            line.append(line[-1] + stride)
        starts.append(line)
        bounds.append(size + after)
    counts = tuple(map(len, starts))
    taps = []
    for window in np.ndindex(counts):
        for tap in np.ndindex(*kernel):
            at = tuple(starts[i][window[i]] + tap[i] * dilations[i] for i in range(rank))
            if all(at[i] < bounds[i] for i in range(rank)):
                taps.append((window, tap, at, all(0 <= at[i] < sizes[i] for i in range(rank))))
    return counts, taps
