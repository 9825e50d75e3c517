"""The gradient ops that `tf.GradientTape` leaves in a graph. windows.py has those of windows.

Those of the rectifiers take the upstream gradient first; other elementwise ones take the result.
"""

from functools import partial

import numpy as np

from sdops.core import dtypes
from sdops.declarable.nn.activation import SELU_ALPHA, SELU_SCALE
from sdops.graph.dataflow import Node, Ref
from sdops.importers.tensorflow.mappings._composing import Composer
from sdops.importers.tensorflow.source import SourceNode
from sdops.importers.tensorflow.table import call, maps, rename

rename("BroadcastGradientArgs", "broadcastgradientargs")


@maps("ReluGrad")
def _relu(node: SourceNode) -> Node:
    op, (grad, x) = Composer(node), node.inputs(2)
    return op.last("select", op("greater", x, 0), grad, 0)


@maps("Relu6Grad")
def _relu6(node: SourceNode) -> Node:
    op, (grad, x) = Composer(node), node.inputs(2)
    return op.last("select", op("boolean_and", op("greater", x, 0), op("less", x, 6)), grad, 0)


@maps("LeakyReluGrad")
def _leaky_relu(node: SourceNode) -> Node:
    op, (grad, x) = Composer(node), node.inputs(2)
    alpha = node.read("alpha", "float", float(np.float32(0.2)))
    return op.last("select", op("greater", x, 0), grad, op("multiply", grad, alpha))


@maps("EluGrad")
def _elu(node: SourceNode) -> Node:
    op, (grad, y) = Composer(node), node.inputs(2)
    return op.last("multiply", grad, op("select", op("less", y, 0), op("add", y, 1), 1))


@maps("SeluGrad")
def _selu(node: SourceNode) -> Node:
    op, (grad, y) = Composer(node), node.inputs(2)
    slope = op("select", op("less", y, 0), op("add", y, SELU_SCALE * SELU_ALPHA), SELU_SCALE)
    return op.last("multiply", grad, slope)


@maps("SoftplusGrad")
def _softplus(node: SourceNode) -> Node:
    op, (grad, x) = Composer(node), node.inputs(2)
    return op.last("multiply", grad, op("sigmoid", x))


@maps("SoftsignGrad")
def _softsign(node: SourceNode) -> Node:
    op, (grad, x) = Composer(node), node.inputs(2)
    return op.last("divide", grad, op("square", op("add", op("abs", x), 1)))


@maps("SigmoidGrad")
def _sigmoid(node: SourceNode) -> Node:
    op, (y, grad) = Composer(node), node.inputs(2)
    return op.last("multiply", op("multiply", grad, y), op("subtract", 1, y))


@maps("TanhGrad")
def _tanh(node: SourceNode) -> Node:
    op, (y, grad) = Composer(node), node.inputs(2)
    return op.last("multiply", grad, op("subtract", 1, op("square", y)))


@maps("SqrtGrad")
def _sqrt(node: SourceNode) -> Node:
    op, (y, grad) = Composer(node), node.inputs(2)
    return op.last("xdivy", op("multiply", grad, 0.5), op.conjugate(y))


@maps("RsqrtGrad")
def _rsqrt(node: SourceNode) -> Node:
    op, (y, grad) = Composer(node), node.inputs(2)
    y = op.conjugate(y)
    scaled = op("multiply_no_nan", y, op("multiply", grad, -0.5))
    return op.last("multiply_no_nan", op("square", y), scaled)


@maps("ReciprocalGrad InvGrad")
def _reciprocal(node: SourceNode) -> Node:
    op, (y, grad) = Composer(node), node.inputs(2)
    return op.last("multiply_no_nan", op("square", op.conjugate(y)), op("negative", grad))


def _resize(node: SourceNode, resize: str) -> Node:
    """A resize is a matrix along each axis, which resizing an identity matrix reveals."""
    op, (grad, original) = Composer(node), node.inputs(2)
    flags = {x: node.read(x, "bool", False) for x in ("align_corners", "half_pixel_centers")}
    working = dtypes.working_dtype(op.dtype) if dtypes.is_float(op.dtype) else op.dtype
    zero, one = (node.add(np.array(each, np.int32)) for each in (0, 1))
    sizes = original
    if resize != "resize_nearest_neighbor":
        sizes = op("gather", op("shape_of", original, dtype="int32"), node.add(np.array([1, 2])))

    def matrix(axis: int) -> Ref:
        old = op("gather", sizes, node.add(np.array(axis)))
        new = op("gather", op("shape_of", grad, dtype="int32"), node.add(np.array(axis + 1)))
        places = op("range", zero, old)
        identity = op("equals", op("reshape", places, node.add(np.array([-1, 1, 1]))), places)
        return op(resize, op("cast", identity, dtype=working), op("stack", new, one), **flags)

    wide = op("cast", grad, dtype=working)
    gradient = op("einsum", matrix(0), wide, equation="iuh,nijc->nhjc")
    gradient = op("einsum", matrix(1), gradient, equation="juw,nhjc->nhwc")
    return call("cast", gradient, dtype=op.dtype)


maps("ResizeBilinearGrad")(partial(_resize, resize="resize_bilinear"))
maps("ResizeBicubicGrad")(partial(_resize, resize="resize_bicubic"))
maps("ResizeNearestNeighborGrad")(partial(_resize, resize="resize_nearest_neighbor"))
