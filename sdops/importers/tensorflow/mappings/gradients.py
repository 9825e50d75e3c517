"""Mappings for the gradient ops that `tf.GradientTape` leaves in a graph.

The gradients of convolution, pooling and normalisation are in windows.py. The gradient ops of Relu
and its relatives take the upstream gradient first. The other elementwise ones take the forward
result first.
"""

from functools import partial

import numpy as np

from sdops.core import dtypes
from sdops.declarable.nn.activation import SELU_ALPHA, SELU_SCALE
from sdops.importers.tensorflow.source import SourceNode
from sdops.importers.tensorflow.table import maps, rename
from sdops.importers.tensorflow.values import Value

rename("BroadcastGradientArgs", "broadcastgradientargs")


@maps("ReluGrad")
def _relu(node: SourceNode) -> Value:
    op, (grad, x) = node.emit, node.inputs(2)
    return op("select", x > 0, grad, 0)


@maps("Relu6Grad")
def _relu6(node: SourceNode) -> Value:
    op, (grad, x) = node.emit, node.inputs(2)
    return op("select", (x > 0) & (x < 6), grad, 0)


@maps("LeakyReluGrad")
def _leaky_relu(node: SourceNode) -> Value:
    op, (grad, x) = node.emit, node.inputs(2)
    alpha = node.read("alpha", "float", float(np.float32(0.2)))
    return op("select", x > 0, grad, grad * alpha)


@maps("EluGrad")
def _elu(node: SourceNode) -> Value:
    op, (grad, y) = node.emit, node.inputs(2)
    return grad * op("select", y < 0, y + 1, 1)


@maps("SeluGrad")
def _selu(node: SourceNode) -> Value:
    op, (grad, y) = node.emit, node.inputs(2)
    return grad * op("select", y < 0, y + SELU_SCALE * SELU_ALPHA, SELU_SCALE)


@maps("SoftplusGrad")
def _softplus(node: SourceNode) -> Value:
    op, (grad, x) = node.emit, node.inputs(2)
    return grad * op("sigmoid", x)


@maps("SoftsignGrad")
def _softsign(node: SourceNode) -> Value:
    op, (grad, x) = node.emit, node.inputs(2)
    return grad / op("square", abs(x) + 1)


@maps("SigmoidGrad")
def _sigmoid(node: SourceNode) -> Value:
    y, grad = node.inputs(2)
    return grad * y * (1 - y)


@maps("TanhGrad")
def _tanh(node: SourceNode) -> Value:
    op, (y, grad) = node.emit, node.inputs(2)
    return grad * (1 - op("square", y))


def _conjugate(node: SourceNode, x: Value) -> Value:
    """Returns the conjugate of `x` if the node's dtype T is complex, and otherwise `x`."""
    return node.emit("conj", x) if node.is_complex() else x


@maps("SqrtGrad")
def _sqrt(node: SourceNode) -> Value:
    op, (y, grad) = node.emit, node.inputs(2)
    return op("xdivy", grad * 0.5, _conjugate(node, y))


@maps("RsqrtGrad")
def _rsqrt(node: SourceNode) -> Value:
    op, (y, grad) = node.emit, node.inputs(2)
    y = _conjugate(node, y)
    scaled = op("multiply_no_nan", y, grad * -0.5)
    return op("multiply_no_nan", op("square", y), scaled)


@maps("ReciprocalGrad InvGrad")
def _reciprocal(node: SourceNode) -> Value:
    op, (y, grad) = node.emit, node.inputs(2)
    return op("multiply_no_nan", op("square", _conjugate(node, y)), -grad)


def _resize_grad(node: SourceNode, resize: str) -> Value:
    """Returns the gradient of our op `resize` with respect to its image.

    Along each axis, a resize multiplies by a matrix, which is found by resizing an identity matrix.
    The gradient multiplies by the transposes of the two matrices.
    """
    op, (grad, original) = node.emit, node.inputs(2)
    flags = {x: node.read(x, "bool", False) for x in ("align_corners", "half_pixel_centers")}
    working = dtypes.working_dtype(op.dtype) if dtypes.is_float(op.dtype) else op.dtype
    # The second input is the original size for nearest neighbour, and otherwise the image itself.
    sizes = original
    if resize != "resize_nearest_neighbor":
        sizes = op("gather", op("shape_of", original, dtype="int32"), np.array([1, 2]))

    def matrix(axis: int) -> Value:
        old = op("gather", sizes, np.int64(axis))
        new = op("gather", op("shape_of", grad, dtype="int32"), np.int64(axis + 1))
        places = op("range", np.int32(0), old)
        identity = op("equals", op("reshape", places, np.array([-1, 1, 1])), places)
        size = op("stack", new, np.int32(1))
        return op(resize, op("cast", identity, dtype=working), size, **flags)

    wide = op("cast", grad, dtype=working)
    gradient = op("einsum", matrix(0), wide, equation="iuh,nijc->nhjc")
    gradient = op("einsum", matrix(1), gradient, equation="juw,nhjc->nhwc")
    return op("cast", gradient, dtype=op.dtype)


maps("ResizeBilinearGrad")(partial(_resize_grad, resize="resize_bilinear"))
maps("ResizeBicubicGrad")(partial(_resize_grad, resize="resize_bicubic"))
maps("ResizeNearestNeighborGrad")(partial(_resize_grad, resize="resize_nearest_neighbor"))
