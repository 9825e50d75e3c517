"""The fused cross-entropy ops, which give the losses and their gradient."""

from sdops.importers.tensorflow.source import SourceNode
from sdops.importers.tensorflow.table import maps
from sdops.importers.tensorflow.values import Value


@maps("SoftmaxCrossEntropyWithLogits")
def _dense(node: SourceNode) -> Value:
    op, inputs = node.emit, node.inputs(2)
    shape = op("broadcast_dynamic_shape", *(op("shape_of", x) for x in inputs))
    logits, labels = (op("broadcast_to", x, shape) for x in inputs)
    # TensorFlow's gradient takes each row of labels to sum to 1, whether or not it does.
    gradient = op("softmax", logits) - labels
    return op("identity_n", op("softmax_cross_entropy_loss_with_logits", logits, labels), gradient)


@maps("SparseSoftmaxCrossEntropyWithLogits")
def _sparse(node: SourceNode) -> Value:
    node.ignore("Tlabels")
    op, (logits, labels) = node.emit, node.inputs(2)
    loss = "sparse_softmax_cross_entropy_loss_with_logits"
    return op("identity_n", op(loss, labels, logits), op(f"{loss}_grad", labels, logits))
