"""Models that ONNX Runtime's tools have quantised give what ONNX Runtime gives.

Their weights have 7 bits, since without VNNI ONNX Runtime's sums of wider ones saturate.
"""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

import sdops
from tests.executor.support import assert_all_compiled
from tests.onnx_import.support import model_of, parsed, run_here, session_of

IMAGE_MODEL = """
image (float[batch, 3, height, width] x) => (float[batch, 10] y) {
    a = Conv <pads = [1, 1, 1, 1]> (x, stem, bias)
    b = Relu (a)
    c = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (b)
    d = Conv <pads = [1, 1, 1, 1], group = 20> (c, depthwise, bias)
    e = Add (d, c)
    f = Concat <axis = 1> (e, c)
    g = GlobalAveragePool (f)
    h = Flatten (g)
    y = Gemm <transB = 1> (h, head, offset)
}"""
IMAGE_WEIGHTS = {
    "stem": (20, 3, 3, 3),
    "bias": (20,),
    "depthwise": (20, 1, 3, 3),
    "head": (10, 40),
    "offset": (10,),
}
TEXT_MODEL = """
text (int64[batch, steps] x) => (float[batch, steps, 10] y) {
    a = Gather (table, x)
    b = MatMul (a, inner)
    c = Add (b, bias)
    d = Relu (c)
    y = MatMul (d, outer)
}"""
TEXT_WEIGHTS = {"table": (50, 18), "inner": (18, 20), "bias": (20,), "outer": (20, 10)}


def float_model(text, shapes, path):
    model, rng = parsed(text), np.random.default_rng(0)
    for name, shape in shapes.items():
        weights = rng.standard_normal(shape, np.float32) / 3
        model.graph.initializer.append(numpy_helper.from_array(weights, name))
    onnx.save(model, path)
    return path


class Calibration:
    def __init__(self, x):
        self.left = [{"x": x}]

    def get_next(self):
        return self.left.pop() if self.left else None


def compare(path, x, tolerance):
    """Returns the ops that ran. Rounding can move a value by a level, so the tolerance is wide."""
    graph = sdops.load(path)
    profile, (want,) = graph.profile({"x": x}), session_of(path).run(None, {"x": x})
    assert_all_compiled(profile.records)
    for got in (profile.results["y"], graph.run({"x": x}, optimize=False)["y"]):
        np.testing.assert_allclose(got, want, rtol=0, atol=tolerance * np.ptp(want))
    graph.save(path.with_suffix(".sdg"))
    again = sdops.load(path.with_suffix(".sdg")).run({"x": x})["y"]
    np.testing.assert_array_equal(again, profile.results["y"])
    return [op for record in profile.records for op in record.ops]


@pytest.mark.parametrize(
    ("form", "activations", "per_channel"),
    [
        (QuantFormat.QDQ, QuantType.QUInt8, True),
        pytest.param(QuantFormat.QDQ, QuantType.QInt8, False, marks=pytest.mark.slow),
        pytest.param(QuantFormat.QOperator, QuantType.QUInt8, True, marks=pytest.mark.slow),
    ],
)
def test_a_statically_quantised_image_model(form, activations, per_channel, tmp_path):
    x = np.random.default_rng(0).standard_normal((2, 3, 10, 13), np.float32)
    quantization.quantize_static(
        float_model(IMAGE_MODEL, IMAGE_WEIGHTS, tmp_path / "floats.onnx"),
        tmp_path / "model.onnx",
        Calibration(x),
        form,
        per_channel=per_channel,
        reduce_range=True,
        activation_type=activations,
    )
    ops = compare(tmp_path / "model.onnx", x, 1.5 / 255)
    assert (ops.count("integer_conv"), ops.count("integer_matmul")) == (2, 1)
    assert ops[ops.index("max_pool") - 1 :][:2] == ["quantize", "max_pool"]


@pytest.mark.parametrize("is_fused", [False, True])
def test_a_dynamically_quantised_text_model(is_fused, tmp_path):
    path = tmp_path / "model.onnx"
    floats = float_model(TEXT_MODEL, TEXT_WEIGHTS, tmp_path / "floats.onnx")
    quantization.quantize_dynamic(floats, path, per_channel=True, reduce_range=True)
    if is_fused:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        options.optimized_model_filepath = str(tmp_path / "fused.onnx")
        onnxruntime.InferenceSession(path, options)
        path = tmp_path / "fused.onnx"
        assert "DynamicQuantizeMatMul" in {node.op_type for node in onnx.load(path).graph.node}
    ops = compare(path, np.random.default_rng(0).integers(50, size=(2, 7)), 1e-5)
    assert ops.count("integer_matmul") == 2


def test_the_mean_that_onnx_runtime_has_no_kernel_for():
    feeds = {"x": np.uint8([[10, 20, 60], [0, 4, 255]])}
    stored = {"a": np.array(0.5, "f"), "b": np.array(10, "uint8"), "c": np.array(0.25, "f")}
    node = helper.make_node(
        "QLinearReduceMean", [*"xabc"], ["y"], domain="com.microsoft", axes=[1], keepdims=0
    )
    (y,) = run_here(model_of([node], feeds, ["y"], stored=stored), feeds)
    np.testing.assert_array_equal(y, np.uint8([40, 153]), strict=True)
