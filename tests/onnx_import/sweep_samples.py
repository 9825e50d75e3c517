"""Nodes for the sweep to start from, for the ops that other samples do not suit."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper, parser

from tests.onnx_import.samples import Sample

X = np.float32([[1, -2, 3], [4, 5, -6]])
ENTRIES = [X, X * 2, X + 1]
SWEEP_SAMPLES = {}


def add(op, *inputs, opset=22, outputs=1, by_reference=False, **attributes):
    inputs = tuple(x if x is None or isinstance(x, list) else np.asarray(x) for x in inputs)
    sample = Sample(op, opset, inputs, attributes, outputs, by_reference)
    SWEEP_SAMPLES.setdefault(op, []).append(sample)


def giving(array):
    node = helper.make_node("Constant", [], ["r"], value=numpy_helper.from_array(array))
    result = helper.make_tensor_value_info("r", TensorProto.FLOAT, None)
    return helper.make_graph([node], "branch", [], [result])


# These draws have only one possible outcome.
add("Bernoulli", (X > 0).astype("float32"), by_reference=True)
add("Multinomial", np.float32([[0, 99, -99], [99, 0, 0]]), sample_size=3)
add("RandomNormal", shape=[2, 3], mean=3.0, scale=1e-30)
add("RandomNormalLike", X, mean=3.0, scale=1e-30, dtype=TensorProto.FLOAT)
add("RandomUniform", shape=[2, 3], low=3.0, high=3.0)
add("RandomUniformLike", X, low=3.0, high=3.0, dtype=TensorProto.FLOAT)
add("Dropout", X, np.float32(0), np.True_, outputs=2)
add("Dropout", X, np.float32(0.5), np.False_, outputs=2)

# These bodies suit any dtype and shape.
add("If", np.array([False]), then_branch=giving(X), else_branch=giving(X * 2))
LOOP = """body (int64 i, bool go, float[] v) => (bool on, float[] next, float[] seen) {
    on = Identity (go) next = Identity (v) seen = Identity (v)
}"""
add("Loop", np.int64(2), np.True_, X, outputs=2, body=parser.parse_graph(LOOP))
SCAN = """body (float[] state, float[] row) => (float[] next, float[] seen) {
    next = Identity (row) seen = Identity (state)
}"""
add("Scan", X[0] * 2, X, outputs=2, body=parser.parse_graph(SCAN), num_scan_inputs=1)
MAP = "body (float[] entry) => (float[] turned) { turned = Transpose (entry) }"
add("SequenceMap", ENTRIES, body=parser.parse_graph(MAP))

add("SequenceEmpty")
add("SequenceConstruct", *ENTRIES)
add("SequenceLength", ENTRIES)
add("SequenceAt", ENTRIES, -1)
add("SequenceErase", ENTRIES, 1)
add("SequenceInsert", ENTRIES, X * 3, 1)
add("SplitToSequence", X, np.int64([1, 2]), axis=1)
add("SplitToSequence", X, 2, axis=-1)
add("ConcatFromSequence", ENTRIES, axis=1)
add("ConcatFromSequence", ENTRIES, axis=-1, new_axis=1)
for name in ("Optional", "OptionalGetElement", "OptionalHasElement"):
    add(name, X)

# No blend of these is halfway between two integers, where the oracles round differently.
for mode in ("nearest", "linear"):
    add("Resize", X[None, None] * 16, None, np.float32([1, 1, 2, 2]), mode=mode)
    add("Resize", X[None, None] * 16, None, None, np.int64([1, 1, 4, 6]), mode=mode)
    add("Upsample", X[None, None] * 16, np.float32([1, 1, 2, 2]), opset=9, mode=mode)
add(
    "Resize",
    X,
    np.float32([0, 0, 1, 1]),
    None,
    np.int64([2, 3]),
    coordinate_transformation_mode="tf_crop_and_resize",
)
