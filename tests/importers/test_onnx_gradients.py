"""The gradients of imported ONNX models, against finite differences of ONNX's own evaluator."""

import numpy as np
import pytest
from onnx import numpy_helper, parser
from onnx.reference import ReferenceEvaluator

import sdops

CONVNET = """
    a = Conv <pads = [1, 1, 1, 1], strides = [2, 2]> (x, kernel, bias)
    variance = Exp (log_variance)
    b = BatchNormalization (a, scale, offset, mean, variance)
    c = PRelu (b, slope)
    d = Conv <group = 4, auto_pad = "SAME_UPPER"> (c, depthwise)
    e = InstanceNormalization (d, scale, offset)
    f = MaxPool <kernel_shape = [2, 2]> (e)
    g = ConvTranspose <strides = [2, 2]> (f, up)
    h = HardSwish (g)
    i = GlobalAveragePool (h)
    j = Flatten (i)
    k = Gemm <transB = 1, alpha = 0.5> (j, dense, shift)
    y = LogSoftmax (k)
"""
CONVNET_WEIGHTS = {
    "kernel": (4, 2, 3, 3), "depthwise": (4, 1, 3, 3), "up": (4, 3, 2, 2), "slope": (4, 1, 1),
    "dense": (5, 3), "shift": (5,),
    **dict.fromkeys(["bias", "scale", "offset", "mean", "log_variance"], (4,)),
}  # fmt: skip
TRANSFORMER = """
    tokens = ArgMax <axis = -1, keepdims = 0> (x)
    embedded = Gather (table, tokens)
    a = Add (x, embedded)
    norms = ReduceL2 (a)
    normalised = Div (a, norms)
    scaled = Mul (normalised, scale)
    b = Add (scaled, offset)
    packed = MatMul (b, projections)
    q, k, v = Split <axis = -1, num_outputs = 3> (packed)
    keys = Transpose <perm = [0, 2, 1]> (k)
    scores = MatMul (q, keys)
    attention = Softmax (scores)
    attended = Einsum <equation = "bij,bjk->bik"> (attention, v)
    c = Gelu <approximate = "tanh"> (attended)
    y = Concat <axis = 1> (a, c)
"""
TRANSFORMER_WEIGHTS = {"table": (4, 4), "scale": (4,), "offset": (4,), "projections": (4, 12)}


@pytest.mark.parametrize(
    ("body", "shapes", "shape"),
    [(CONVNET, CONVNET_WEIGHTS, (2, 2, 7, 7)), (TRANSFORMER, TRANSFORMER_WEIGHTS, (2, 3, 4))],
    ids=["convnet", "transformer"],
)
def test_inputs_and_initializers(load, body, shapes, shape):
    rng = np.random.default_rng(0)
    weights = {name: rng.normal(0, 0.5, each) for name, each in shapes.items()}
    x = rng.normal(size=shape)
    model = parser.parse_model(
        f'<ir_version: 10, opset_import: ["": 21]> '
        f"model (double[N, {str(shape[1:])[1:-1]}] x) => (double[] y) {{{body}}}"
    )
    model.graph.initializer.extend(map(numpy_helper.from_array, weights.values(), weights))
    evaluator = ReferenceEvaluator(model)
    dy = rng.normal(size=evaluator.run(None, {"x": x})[0].shape)

    backward = sdops.grad(load(model.SerializeToString()), "y", ["x", *weights], upstream="dy")
    found = backward.run({"x": x, "dy": dy})
    for name, value in {"x": x, **weights}.items():
        step = rng.normal(size=value.shape) * 1e-6
        above, below = (evaluator.run(None, {"x": x, name: value + s})[0] for s in (step, -step))
        change = np.sum((above - below) / 2 * dy)
        assert np.sum(found[f"grad/{name}"] * step) == pytest.approx(change, rel=1e-5, abs=1e-13), (
            name
        )
