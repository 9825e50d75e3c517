"""The fused cross-entropy ops, which give the losses and their gradient."""

from sdops.graph.dataflow import Node
from sdops.importers.tensorflow.mappings._composing import Composer
from sdops.importers.tensorflow.source import SourceNode
from sdops.importers.tensorflow.table import call, maps


@maps("SoftmaxCrossEntropyWithLogits")
def _dense(node: SourceNode) -> Node:
    op, inputs = Composer(node), node.inputs(2)
    shape = op("broadcast_dynamic_shape", *(op("shape_of", x) for x in inputs))
    logits, labels = (op("broadcast_to", x, shape) for x in inputs)
    # TensorFlow's gradient takes each row of labels to sum to 1, whether or not it does.
    gradient = op("subtract", op("softmax", logits), labels)
    return call(
        "identity_n", op("softmax_cross_entropy_loss_with_logits", logits, labels), gradient
    )


@maps("SparseSoftmaxCrossEntropyWithLogits")
def _sparse(node: SourceNode) -> Node:
    node.ignore("Tlabels")
    op, (logits, labels) = Composer(node), node.inputs(2)
    loss = "sparse_softmax_cross_entropy_loss_with_logits"
    return call("identity_n", op(loss, labels, logits), op(f"{loss}_grad", labels, logits))
