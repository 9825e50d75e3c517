"""The gradient ops of elementwise functions, which `tf.GradientTape` leaves in a graph.

Those of the rectifiers take the upstream gradient first; the others take the forward result first.
"""

import numpy as np

from sdops.declarable.activation import SELU_ALPHA, SELU_SCALE
from sdops.graph.dataflow import Node
from sdops.importers.tensorflow.mappings._composing import Composer
from sdops.importers.tensorflow.source import SourceNode
from sdops.importers.tensorflow.table import maps, rename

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
