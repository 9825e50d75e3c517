"""Single nodes of ONNX Runtime's own 8-bit ops.

Weights have 7 bits, since without VNNI ONNX Runtime's sums of wider ones saturate.
"""

import numpy as np

RNG = np.random.default_rng(0)
f32, u8 = np.float32, np.uint8


def unsigned(*shape):
    return RNG.integers(256, size=shape, dtype=u8)


def weights(*shape):
    return RNG.integers(-64, 64, shape, np.int8)


def floats(*shape):
    return RNG.standard_normal(shape, f32)


def scales(*shape):
    return RNG.uniform(0.002, 0.01, shape).astype(f32)


def add_samples(add):
    def ours(op, *inputs, **attributes):
        add(f"com.microsoft.{op}", 17, *inputs, **attributes)

    image, out = (unsigned(2, 3, 5, 4), f32(0.0213), u8(120)), (f32(0.0371), u8(100))
    signed = image[0].view("int8"), f32(0.0213), None
    ours("QuantizeLinear", floats(2, 3), scales(3), unsigned(3), axis=1)
    ours("QuantizeLinear", floats(2, 3), f32(0.01), np.uint16(900))
    ours("DequantizeLinear", *image)
    for op in ("QLinearAdd", "QLinearMul"):
        ours(op, *image, unsigned(3, 1, 4), f32(0.0117), u8(7), *out)
    ours(
        "QLinearAdd",
        *signed[:2],
        np.int8(9),
        weights(4),
        f32(0.0117),
        np.int8(0),
        f32(0.0371),
        np.int8(-5),
    )
    ours("QLinearWhere", floats(4) > 0, *image, unsigned(5, 1), f32(0.0117), u8(7), *out)
    ours("QLinearConcat", *out, *image, unsigned(2, 1, 5, 4), *out, axis=1)
    ours("QLinearSigmoid", *image, f32(1 / 256), u8(0))
    ours("QLinearLeakyRelu", *signed, f32(0.0171), np.int8(3), alpha=0.3)
    for opset in (11, 13):
        ours("QLinearSoftmax", *image, f32(1 / 256), u8(0), axis=2, opset=opset)
    for last in (0, 1):
        ours("QLinearGlobalAveragePool", *image, *out, channels_last=last)
        window = {"kernel_shape": [2, 3], "pads": [1, 0, 0, 1], "channels_last": last}
        ours("QLinearAveragePool", *image, *out, count_include_pad=last, **window)
    ours("NhwcMaxPool", image[0], kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1)
    filters = weights(6, 2, 2, 2), scales(6), np.zeros(6, "int8")
    bias = RNG.integers(-999, 999, 6, np.int32)
    ours("QLinearConv", *image, *filters, *out, bias, channels_last=1, group=2, pads=[1, 0, 1, 0])

    rows, right = (unsigned(3, 5), *image[1:]), (weights(5, 6), scales(6), weights(6))
    ours("QGemm", *rows, *right, bias, *out, alpha=0.5)
    ours("QGemm", unsigned(5, 3), *image[1:], weights(6, 5), *right[1:], transA=1, transB=1)
    ours("DynamicQuantizeMatMul", floats(2, 3, 5), *right, floats(6))
    ours("MatMulIntegerToFloat", rows[0], right[0], rows[1], right[1], rows[2], right[2], floats(6))
    for count, direction, each in ((1, "forward", ()), (2, "bidirectional", (12,))):
        matrices = weights(count, 5, 12), weights(count, 3, 12)
        parameters = [
            x for _ in matrices for x in (scales(count, *each), np.zeros((count, *each), "int8"))
        ]
        others = floats(count, 24), None, floats(count, 2, 3) / 3, None, None
        inputs = floats(4, 2, 5), *matrices, *others, *parameters
        ours("DynamicQuantizeLSTM", *inputs, direction=direction, hidden_size=3, outputs=3)
