"""Convolution, as a matrix product whose rows are the windows of an image."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sdops.compiler.views import View
from sdops.core.sizes import same
from sdops.core.windows import Slide, Window, channels_last
from sdops.helpers.common.staged.data_movement import padded
from sdops.helpers.common.staged.formulas import Formula, with_bias
from sdops.helpers.common.staged.stages import Stages, contiguous, copy
from sdops.helpers.common.staged.tracer import FLOATS
from sdops.helpers.cpu.staged import windows
from sdops.helpers.cpu.staged.lowering import lowers
from sdops.helpers.cpu.staged.pointwise import add_with_epilogue
from sdops.helpers.cpu.staged.products import MAX_DEPTH, MAX_RUNS, Edge, Left, prepare_product
from sdops.helpers.cpu.staged.sinks import Sink
from sdops.helpers.cpu.staged.stages import Stage, Words

# With fewer channels than this, a tap is too short a run, and the image is copied with its padding.
_MIN_RUN_LENGTH = 16


def windows_of(
    stages: Stages, x: View, slides: Sequence[Slide], channels: int, fill: View | None = None
) -> Left:
    """Returns the windows of x, with channels last, as a matrix for each group of `channels`.

    The padding holds the scalar `fill`, or else 0.
    """
    widths = [(each.before, each.padded_size - each.before - each.size) for each in slides]
    has_edges = not all(same(width, 0) for pair in widths for width in pair)
    is_strided = channels > 1 and not same(x.strides[-1], 1)
    if has_edges and (is_strided or channels < _MIN_RUN_LENGTH):
        x = padded(stages, x, [(0, 0), *widths, (0, 0)], fill, range(len(x.shape)))
        has_edges = False
    elif is_strided:
        x = copy(stages, x)
    inner = list(zip(slides, x.strides[1:-1], strict=True))
    corners = (
        (x.shape[0], *(slide.windows for slide in slides)),
        (x.strides[0], *(slide.stride * stride for slide, stride in inner)),
    )
    # Where each tap is along each axis, counted from the window's row.
    places = [
        [tap * each.dilation - each.before * has_edges for tap in range(each.kernel)]
        for each in slides
    ]
    length = channels
    if not has_edges and same(slides[-1].dilation * x.strides[-2], channels):
        # The taps of the window's last axis follow each other in memory, and are one run.
        length, places[-1] = channels * len(places[-1]), [0]
    taps = list(itertools.product(*places))
    runs = (sum(at * step for at, step in zip(tap, x.strides[1:], strict=False)) for tap in taps)
    left = Left(x, (channels * x.strides[-1],), corners, Words(tuple(runs)), length)
    if not has_edges:
        return left
    starts = zip(slides, zip(*taps, strict=True), strict=True)
    edges = tuple(Edge(slide.stride, Words(own), slide.size) for slide, own in starts)
    if fill is None or fill.value is not None:
        zeros = View.constant(np.full(length, fill.value if fill else 0, x.dtype))
    else:
        zeros = copy(stages, fill.broadcast((length,)))
    return left._replace(edges=edges, zeros=zeros)


def prepare_groups(
    stages: Stages, left: Left, weights: View, groups: int, filters: int, dot: str = ""
) -> Callable[[Sink], Stage]:
    """Does `prepare_product` for the windows and the filters of each group."""
    # The number of filters in each group.
    share, rank = filters // groups, len(weights.shape)
    *kernel, rows, columns = map(int, weights.shape)
    shape = (*kernel, rows * columns // filters, groups, share)
    split = weights.reshaped(shape) or contiguous(stages, weights).reshaped(shape)
    assert split is not None
    matrices = split.transposed([rank - 1, *range(rank - 1), rank])
    return prepare_product(stages, left, matrices, (groups,), (0, share), -rank, dot=dot)


@lowers("conv", "depthwise_conv", takes_epilogue=True)
def _conv(
    stages: Stages,
    x: View,
    weights: View,
    bias: View | None,
    *,
    channels_first: bool,
    result: Any,
    epilogue: Formula,
    groups: int | None = None,
    **geometry: Any,
) -> View | None:
    """Lowers a convolution to a matrix product or, if it is depthwise, to a sliding window."""
    rank, kernel = len(x.shape), tuple(map(int, weights.shape[:-2]))
    order = channels_last(rank, channels_first)
    x, out = x.transposed(order), View.new(result.shape, result.dtype, order)
    channels, filters = int(x.shape[-1]), int(result.shape[order[-1]])
    # The number of input channels in each group.
    each = math.prod(weights.shape[-2:]) // filters
    groups, depth = channels // each, math.prod(kernel) * each
    slides = Window(kernel, **geometry).slides(x.shape[1:-1])
    is_depthwise = groups == channels == filters and rank <= 4
    if x.dtype not in FLOATS or depth > MAX_DEPTH or math.prod(kernel) > MAX_RUNS:
        return None
    if bias is not None and channels_first:
        bias = bias.restrided((filters, *[1] * (rank - 2)), bias.strides * (rank - 1))
    epilogue = with_bias(bias, epilogue)
    if is_depthwise:
        make = windows.sliding(contiguous(stages, x), slides, contiguous(stages, weights))
        return add_with_epilogue(stages, make, epilogue, out, order)

    left = windows_of(stages, x, slides, each)
    make = prepare_groups(stages, left, weights, groups, filters)
    return add_with_epilogue(stages, make, epilogue, out, order)
