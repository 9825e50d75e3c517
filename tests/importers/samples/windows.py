"""Convolution, pooling and normalisation. test_drawn_windows.py tries many more geometries."""

from functools import partial

import numpy as np

from tests.importers.samples import ints, samples
from tests.ops.case import Call

PLANE = {"strides": [1, 2, 2, 1], "padding": "SAME"}
VOLUME = {"strides": [1, 2, 2, 2, 1], "padding": "SAME"}


def small(make, *shape):
    """Small enough that TensorFlow's sums in 16 bits stay close."""
    return make(*shape, low=-1, high=1)


def convolution(names, order, x, weights, y, **attributes):
    """`order` spells the inputs: x, w and y, or X and W for the shapes of the first two."""

    @samples(names)
    def calls(make):
        arrays = {"x": small(make, *x), "w": small(make, *weights), "y": small(make, *y)}
        arrays |= {"X": ints(*x), "W": ints(*weights)}
        yield Call(*(arrays[letter] for letter in order), **attributes)


dense = partial(convolution, x=(2, 5, 4, 2), weights=(3, 2, 2, 3), y=(2, 3, 2, 3), **PLANE)
dense("Conv2D DepthwiseConv2dNative", "xw")
dense("Conv2DBackpropInput", "Xwy")
dense("Conv2DBackpropFilter", "xWy")
dense("DepthwiseConv2dNativeBackpropInput", "Xwy", y=(2, 3, 2, 6))
dense("DepthwiseConv2dNativeBackpropFilter", "xWy", y=(2, 3, 2, 6))
solid = partial(
    convolution, x=(1, 3, 4, 3, 2), weights=(2, 3, 2, 2, 3), y=(1, 2, 2, 2, 3), **VOLUME
)
solid("Conv3D", "xw")
solid("Conv3DBackpropInputV2", "Xwy")
solid("Conv3DBackpropFilterV2", "xWy")


@samples("Conv")
def conv(make):
    yield Call(small(make, 2, 5, 4, 2), small(make, 3, 2, 2, 3), **PLANE)
    yield Call(small(make, 2, 3, 4, 4, 2), small(make, 2, 2, 2, 3), batch_dims=2, **PLANE)
    yield Call(small(make, 1, 3, 4, 3, 2), small(make, 2, 2, 2, 2, 1), **VOLUME)
    yield Call(small(make, 1, 4, 4, 4), small(make, 2, 2, 2, 6), groups=2, **PLANE)


@samples("ExtractImagePatches")
def image_patches(make):
    yield Call(make(2, 5, 4, 2), ksizes=[1, 2, 3, 1], rates=[1, 2, 1, 1], **PLANE)


@samples("ExtractVolumePatches")
def volume_patches(make):
    yield Call(make(1, 3, 4, 3, 2), ksizes=[1, 2, 3, 2, 1], **VOLUME)


@samples("Dilation2D")
def dilation(make):
    yield Call(make(2, 5, 4, 2), make(2, 3, 2), rates=[1, 2, 1, 1], **PLANE)


@samples("AvgPool")
def pool(make):
    yield Call(make(2, 5, 4, 2), ksize=[1, 2, 3, 1], **PLANE)
    yield Call(make(0, 5, 4, 2), ksize=[1, 2, 3, 1], **PLANE)


@samples("MaxPool")
def max_pool(make):
    yield from pool(make)
    yield Call(make(2, 2, 3, 6), ksize=[1, 1, 1, 3], strides=[1, 1, 1, 3], padding="VALID")


@samples("MaxPoolV2")
def max_pool_v2(make):
    yield Call(make(2, 5, 4, 2), ints(1, 2, 3, 1), ints(1, 2, 1, 1), padding="SAME")


@samples("MaxPoolWithArgmax")
def max_pool_with_argmax(make):
    for batch in (False, True):
        yield Call(make(2, 5, 4, 2), ksize=[1, 2, 3, 1], include_batch_in_index=batch, **PLANE)


@samples("MaxPool3D AvgPool3D")
def pool_3d(make):
    yield Call(make(1, 3, 4, 3, 2), ksize=[1, 2, 3, 2, 1], **VOLUME)


@samples("MaxPoolGrad")
def max_pool_grad(make):
    yield Call(make(2, 5, 4, 2), make(2, 3, 2, 2), make(2, 3, 2, 2), ksize=[1, 2, 3, 1], **PLANE)


@samples("MaxPoolGradV2")
def max_pool_grad_v2(make):
    x, y = make(2, 5, 4, 2), make(2, 3, 2, 2)
    yield Call(x, y, y, ints(1, 2, 3, 1), ints(1, 2, 2, 1), padding="SAME")


@samples("MaxPool3DGrad")
def max_pool_3d_grad(make):
    x = make.array(make.rng.permutation(32).reshape(1, 2, 4, 2, 2))
    y = make.array(x.astype(complex).real.reshape(1, 1, 2, 2, 2, 1, 2, 2).max((2, 4, 6)))
    yield Call(x, y, make(*y.shape), ksize=[1, 2, 2, 2, 1], **VOLUME)


@samples("AvgPoolGrad")
def avg_pool_grad(make):
    yield Call(ints(2, 5, 4, 2), make(2, 3, 2, 2), ksize=[1, 2, 3, 1], **PLANE)


@samples("AvgPool3DGrad")
def avg_pool_3d_grad(make):
    yield Call(ints(1, 3, 4, 3, 2), make(1, 2, 2, 2, 2), ksize=[1, 2, 3, 2, 1], **VOLUME)


@samples("LRN")
def lrn(make):
    yield Call(make(1, 2, 2, 13))
    yield Call(make(1, 2, 2, 6), depth_radius=2, bias=2.0, alpha=0.1, beta=0.75)


@samples("FusedBatchNorm FusedBatchNormV2")
def fused_batch_norm(make):
    """In training only: otherwise TensorFlow leaves its reserve spaces unwritten."""
    vectors = list(make.rng.uniform(0.5, 2, (4, 3)).astype(np.float32))
    none = np.zeros(0, np.float32)
    yield Call(make(2, 4, 2, 3), *vectors[:2], none, none)
    yield Call(make(1, 1, 1, 3), *vectors)
    yield Call(make(2, 3, 4, 2), *vectors, exponential_avg_factor=0.25, data_format="NCHW")


@samples("FusedBatchNormV3")
def fused_batch_norm_v3(make):
    yield from fused_batch_norm(make)
    vectors = make.rng.uniform(0.5, 2, (4, 3)).astype(np.float32)
    yield Call(make(2, 3, 2, 2, 2), *vectors, data_format="NCDHW")


MARGINS = np.int32([[0, 0], [1, 2], [2, 0], [0, 0]])


@samples("FusedPadConv2D")
def padded_conv(make):
    """One image only: TensorFlow's kernel is wrong for those after the first."""
    for mode in ("REFLECT", "SYMMETRIC"):
        yield Call(make(1, 5, 4, 2), MARGINS, make(2, 3, 2, 3, low=-1, high=1), mode=mode, **PLANE)


@samples("FusedResizeAndPadConv2D")
def resized_and_padded_conv(make):
    for align in (False, True):
        inputs = make(1, 5, 4, 2), ints(7, 3), MARGINS, make(2, 3, 2, 3, low=-1, high=1)
        yield Call(*inputs, mode="REFLECT", resize_align_corners=align, **PLANE)
