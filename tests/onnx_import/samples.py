"""Single nodes, with the opsets and attributes that ONNX's own cases leave out."""

import itertools
from typing import NamedTuple

import numpy as np
from onnx import TensorProto, helper

from tests.onnx_import import qlinear_samples

RNG = np.random.default_rng(0)
MAX = 2**63 - 1
# Without VNNI, ONNX Runtime's 8-bit sums saturate, so its results depend on the processor.
EIGHT_BIT_PRODUCTS = {"ConvInteger", "MatMulInteger", "QLinearConv", "QLinearMatMul"}


class Sample(NamedTuple):
    op: str
    opset: int
    inputs: tuple
    attributes: dict
    outputs: int
    # ONNX's reference evaluator judges what ONNX Runtime lacks, or does not compute exactly.
    by_reference: bool

    def node(self):
        names = ["" if each is None else f"in:{at}" for at, each in enumerate(self.inputs)]
        domain, _, op = self.op.rpartition(".")
        outputs = [f"out:{at}" for at in range(self.outputs)]
        return helper.make_node(op, names, outputs, domain=domain, **self.attributes)

    def feeds(self):
        return {f"in:{at}": x for at, x in enumerate(self.inputs) if x is not None}


SAMPLES = []


def add(op, opsets, *inputs, outputs=1, by_reference=False, **attributes):
    inputs = tuple(None if each is None else np.asarray(each) for each in inputs)
    by_reference |= op in EIGHT_BIT_PRODUCTS
    for opset in np.atleast_1d(opsets).tolist():
        SAMPLES.append(Sample(op, opset, inputs, attributes, outputs, by_reference))


def floats(*shape, dtype="float32"):
    return RNG.standard_normal(shape).astype(dtype)


def ints(*shape, low=-9, high=10, dtype="int64"):
    return RNG.integers(low, high, shape).astype(dtype)


def each_of(**choices):
    for values in itertools.product(*choices.values()):
        yield {name: x for name, x in zip(choices, values, strict=True) if x is not None}


f32, i32 = np.float32, np.int32
X = floats(2, 3, 4, 5)
NONE = np.zeros(0, np.int64)

# Elementwise
add("Clip", 7, X, min=-0.5)
add("Clip", 10, X, min=-0.5, max=0.25)
add("Clip", 11, X * 9, f32(0), f32(6))
add("Clip", 13, ints(9), None, np.int64(3))
add("Clip", 13, X, f32(1), f32(-1))
add("Pow", 7, abs(X), floats(5))
add("Pow", 15, i32([2, -3, 1, -1, 5]), np.int64([3, 3, -2, -3, -1]))
add("Pow", 15, np.int64([2, 9]), f32([0.5, 1.5]))
add("Pow", 15, X, np.int64(3))
add("Div", 14, ints(20), ints(20, low=1) * ints(20, low=0, high=2).__mul__(2).__sub__(1))
add("Mod", 10, ints(20), np.int64([-4]))
add("Mod", 13, X, f32([-0.7]), fmod=1)
for name in ("Max", "Min", "Sum", "Mean"):
    add(name, [8, 13], X, floats(5), floats(4, 1))
    add(name, 7, X)
add("PRelu", [7, 16], X, floats(3, 1, 1))
add("Shrink", 9, ints(20, dtype="int8"), bias=1.5, lambd=2.5)
add("Selu", 7, X, alpha=2.0, gamma=3.0)
add("HardSigmoid", 7, X * 3, alpha=0.3, beta=0.4)
add("Celu", 12, X, alpha=0.5)
add("Mish", 18, X)
add("Cast", [7, 13], f32([-2.7, 0, 2.7, 0.2]), to=TensorProto.BOOL)
add("Cast", 13, f32([-2.7, 0, 2.7]), to=TensorProto.INT16)
add("IsInf", 10, f32([np.inf, -np.inf, 0, np.nan]), detect_negative=0, detect_positive=0)
for name, axis in itertools.product(("Softmax", "LogSoftmax", "Hardmax"), (None, 0, 2, 3, -2)):
    add(name, [11, 13] if axis == -2 else [7, 13], X, axis=axis)

# Shapes
add("Reshape", [7, 14], X, [0, -1, 0])
add("Reshape", 14, floats(0, 3), [3, 0], allowzero=1)
add("Reshape", 13, floats(0, 3, 2), [0, 6])
for axis in (0, 1, 4, -1):
    add("Flatten", 11, X, axis=axis)
add("Flatten", 13, floats(0, 3, 2))
add("Flatten", 13, floats(2, 0, 2))
add("Squeeze", [7, 11], floats(1, 3, 1), axes=[0])
add("Squeeze", [11, 13], floats(1, 3, 1))
add("Squeeze", 13, floats(1, 3, 1), [-1, 0])
for axes in ([0], [5, 0], [-1, -3], [3, -3, 0], [-5, 2]):
    add("Unsqueeze", 11, X, axes=axes)
    add("Unsqueeze", 13, X, axes)
add("Unsqueeze", 13, f32(1), np.int64(0))
add("Expand", 8, floats(3, 1), [2, 1, 4])
add("Expand", 13, X, [1])
add("Tile", 7, X, [1, 2, 0, 1])
add("Transpose", 7, X)
add("Concat", [7, 11], X, X[:, :0], X, axis=1)
add("Split", [7, 11], X, axis=3, split=[1, 4], outputs=2)
add("Split", [7, 13], X, axis=2, outputs=2)
add("Split", 13, X, [0, 5], axis=-1, outputs=2)
add("Split", 18, X, axis=-1, num_outputs=3, outputs=3)
for start, end in ((1, None), (-9, -1), (3, 1), (0, 9)):
    add("Shape", 15, X, start=start, end=end)
for mode in ("constant", "reflect", "edge"):
    add("Pad", 7, X, pads=[0, 1, 2, 0, 0, 0, 1, 3], mode=mode, value=1.5)
    add("Pad", 11, X, [0, 1, -1, 2, 0, 0, 1, -1], f32(2), mode=mode)
add("Pad", 19, ints(3, 4, dtype="int32"), [5, 1], None, [-1], mode="wrap")
add("Range", 11, *np.int64([5, 1, 1]))
add("Range", 11, *np.int64([5, -4, -2]))
add("Range", 11, *f32([0.5, 2.2, 0.25]))
add("Range", 11, *f32([0, 3, -1]))
add("Trilu", 14, X > 0, np.int64(-1), upper=0)
add("EyeLike", 9, floats(3, 5), k=-1, dtype=TensorProto.INT64)
add("ConstantOfShape", 9, NONE)
add("DepthToSpace", 7, floats(1, 8, 2, 3), blocksize=2)
add("SpaceToDepth", 7, floats(1, 2, 4, 6), blocksize=2)
add("CenterCropPad", 18, X, [7, 2], axes=[-1, 1])

# Indexing
add("Slice", 7, X, starts=[1, -3], ends=[MAX, -1], axes=[3, 1])
add("Slice", 9, X, starts=[1], ends=[2])
for start, end, step in itertools.product((-9, -2, 9), (-MAX, 1, 9), (-2, 3)):
    add("Slice", 13, X, [start], [end], [-1], [step])
add("Slice", 10, X, i32([0, 3]), i32([9, 0]), i32([1, 2]), i32([2, -1]))
add("Gather", [7, 13], X, np.int64(-1), axis=2)
add("Gather", 11, X, i32([[0, -2]]), axis=-3)
add("GatherElements", 11, X, ints(1, 2, 7, 3, low=-4, high=4), axis=2)
add("GatherND", 12, X, ints(2, 6, 2, low=-3, high=3), batch_dims=1)
add("Scatter", 9, floats(3, 3), [[1, 0, 2]], floats(1, 3))
for reduction in ("add", "mul", "max", "min"):
    places = ints(2, 3, 9, 5, low=-4, high=4)
    add("ScatterElements", 18, X, places, floats(2, 3, 9, 5), axis=-2, reduction=reduction)
    add("ScatterND", 18, X, ints(7, 2, low=-2, high=2), floats(7, 4, 5), reduction=reduction)
add("ScatterElements", 16, [True, False, False], [1, 1, 0], [True, False, False], reduction="add")
add("ScatterElements", 29, ints(4), [0, 0, 3], ints(3), reduction="mean", by_reference=True)
add("Compress", 11, X, [False, True], axis=-1)
add("NonZero", 9, (X > 1).astype("int64"))
add("OneHot", 11, f32([[0, 2.5, -1, 7]]), f32([4]), f32([-1, 3]), axis=1)
add("ReverseSequence", 10, X, [3, 1], batch_axis=0, time_axis=1)

# Reductions
for name in "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare".split():  # noqa: SIM905
    add(f"Reduce{name}", [7, 11], abs(X), axes=[3, 1], keepdims=0)
    add(f"Reduce{name}", 12, abs(X))
    add(f"Reduce{name}", 18, abs(X), [-1])
    add(f"Reduce{name}", 18, abs(X), NONE, keepdims=0)
    add(f"Reduce{name}", 18, abs(X), NONE, noop_with_empty_axes=1)
add("ReduceMean", 13, ints(3, 7, dtype="int32"), axes=[1])
add("ReduceLogSumExp", 18, f32([[900, 901], [-900, -901]]), [1])
for options in each_of(axis=(0, -2), keepdims=(0, 1), select_last_index=(0, 1)):
    add("ArgMax", 12, ints(4, 5, 3, low=0, high=3, dtype="int32"), **options)
add("ArgMin", 7, X)
add("TopK", 7, X, k=2, outputs=2)
add("TopK", 11, ints(3, 9, low=0, high=3), [4], largest=0, outputs=2)
add("TopK", 10, X, [0], axis=1, outputs=2)
add("CumSum", 11, X, i32([-2]), exclusive=1, reverse=1)
for options in each_of(axis=(None, 0, -2), sorted=(0, 1)):
    add("Unique", 11, ints(7, 6, 1, low=0, high=2), outputs=4, **options)

# Products
for first, second in itertools.product([(4,), (3, 4), (2, 1, 3, 4)], [(4,), (4, 2), (5, 4, 2)]):
    add("MatMul", 9, floats(*first), floats(*second))
add("MatMul", 13, ints(3, 4), ints(4, 2))
add("Gemm", [7, 13], floats(4, 3), floats(2, 4), floats(3, 1), transA=1, transB=1, beta=0.5)
add("Gemm", 11, floats(3, 4), floats(4, 2), alpha=2.0)
add("Einsum", 12, X, floats(5, 3), equation="...ij, jk -> k...i")
add("Det", 11, floats(2, 3, 3))
add("com.microsoft.Inverse", 13, floats(2, 3, 3) + 3 * np.eye(3, dtype=f32))

# Normalisation
add("BatchNormalization", [7, 9, 15], X, *abs(floats(4, 3)), epsilon=0.01)
add("BatchNormalization", 7, X, *abs(floats(4, 3, 4, 5)), spatial=0)
add("BatchNormalization", 15, floats(6, 3), *abs(floats(4, 3)), training_mode=1, outputs=3)
add("InstanceNormalization", 7, floats(2, 3, 7), *floats(2, 3))
add("GroupNormalization", 21, floats(2, 6, 3), *floats(2, 6), num_groups=3)
add("LayerNormalization", 17, X, floats(4, 5), axis=-2, outputs=3)
add("RMSNormalization", 23, X, floats(5))
add("LRN", 7, floats(1, 7, 2, 2), size=5, alpha=0.5, beta=0.6, bias=2.0)
add("LpNormalization", 7, X, p=1, axis=1)
add("MeanVarianceNormalization", [9, 13], X, axes=[1, 3])

# Windows
IMAGE = floats(2, 4, 7, 6)
PADDINGS = [{}, {"pads": [1, 0, 2, 1]}, {"auto_pad": "SAME_UPPER"}, {"auto_pad": "SAME_LOWER"}]
for padding, options in itertools.product(PADDINGS, each_of(strides=(None, [2, 3]))):
    window = {**padding, **options}
    add("Conv", 7, IMAGE, floats(6, 2, 3, 2), floats(6), group=2, **window)
    add("ConvTranspose", [7, 11], IMAGE, floats(4, 3, 3, 4), floats(6), group=2, **window)
    add(
        "ConvInteger",
        10,
        *(ints(*s, low=0, high=256, dtype="uint8") for s in (IMAGE.shape, (3, 4, 3, 2), (), ())),
        **window,
    )
    for ceil_mode in (0,) if "auto_pad" in padding else (0, 1):
        pool = {**window, "kernel_shape": [3, 4], "ceil_mode": ceil_mode}
        add("MaxPool", 12, IMAGE, outputs=2, storage_order=ceil_mode, **pool)
        add("AveragePool", 19, IMAGE, count_include_pad=1, **pool)
        add("AveragePool", 10, IMAGE, **pool)
        add("LpPool", 18, IMAGE, p=3, **pool)
add("Conv", 11, floats(1, 3, 9), floats(3, 1, 3), group=3, dilations=[2], pads=[2, 1])
add("Conv", 11, floats(1, 2, 4, 4, 4), floats(3, 2, 2, 1, 3), auto_pad="VALID")
for options in each_of(output_shape=([14, 12], [15, 13], [16, 14]), auto_pad=(None, "SAME_UPPER")):
    add("ConvTranspose", 11, IMAGE, floats(4, 2, 3, 3), floats(2), strides=[2, 2], **options)
add(
    "ConvTranspose",
    11,
    floats(1, 2, 5),
    floats(2, 2, 3),
    strides=[3],
    output_padding=[2],
    dilations=[2],
    pads=[1, 2],
)
add("MaxPool", 7, floats(1, 2, 9), kernel_shape=[2])
add("MaxPool", 12, ints(1, 1, 7, 7, dtype="int8"), kernel_shape=[2, 2], dilations=[2, 3])
add("MaxPool", 12, floats(2, 2, 3, 4, 5), kernel_shape=[2, 2, 2], storage_order=1, outputs=2)
add("AveragePool", 19, IMAGE, kernel_shape=[2, 2], dilations=[2, 1], pads=[1, 1, 1, 1])
for name in ("GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"):
    add(name, 7, floats(2, 3, 4))
add("GlobalLpPool", 7, X, p=3)
add("MaxUnpool", 11, floats(1, 2, 2), [[[0, 3], [6, 9]]], kernel_shape=[3], strides=[2])
add(
    "Col2Im",
    18,
    floats(2, 12, 12),
    [5, 6],
    [2, 3],
    strides=[2, 1],
    dilations=[1, 2],
    pads=[1, 1, 0, 1],
)
add(
    "DeformConv", 19, IMAGE, floats(6, 2, 2, 3), floats(2, 24, 4, 4), floats(6),
    floats(2, 12, 4, 4),
    group=2, offset_group=2, strides=[2, 1], pads=[1, 1, 0, 1], dilations=[1, 2],
)  # fmt: skip

# Images
EMPTY = np.zeros(0, f32)
for mode in ("nearest", "linear"):
    add("Upsample", 7, X, scales=[1.0, 1.0, 2.0, 1.5], mode=mode)
    add("Upsample", 9, X, f32([1, 1, 2.5, 3]), mode=mode)
    add("Resize", 10, IMAGE, f32([1, 1, 0.6, 1.5]), mode=mode)
for options in each_of(
    mode=("nearest", "linear", "cubic"),
    coordinate_transformation_mode=(
        "half_pixel",
        "pytorch_half_pixel",
        "align_corners",
        "asymmetric",
    ),
):
    add("Resize", 11, IMAGE, EMPTY, f32([1, 1, 1.3, 0.55]), **options)
    add("Resize", 11, IMAGE, EMPTY, EMPTY, [2, 4, 3, 11], **options)
for rounding in ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"):
    add("Resize", 13, IMAGE, None, f32([1, 1, 2, 0.5]), nearest_mode=rounding)
for rounding in ("round_prefer_floor", "floor"):
    add(
        "Resize",
        11,
        IMAGE,
        EMPTY,
        f32([1, 1, 2, 0.5]),
        nearest_mode=rounding,
        coordinate_transformation_mode="tf_half_pixel_for_nn",
    )
add("Upsample", 9, floats(1, 1, 20, 20), f32([1, 1, 1.1, 1.2]))
add("Resize", 13, floats(1, 1, 10, 10), None, f32([1, 1, 0.7, 0.9]), mode="linear")
for policy in ("not_larger", "not_smaller"):
    add(
        "Resize",
        18,
        IMAGE,
        None,
        None,
        [5, 9],
        axes=[2, 3],
        mode="linear",
        keep_aspect_ratio_policy=policy,
    )
add("Resize", 18, IMAGE, None, None, [2, 4, 3, 4], mode="cubic", antialias=1, exclude_outside=1)
add(
    "Resize",
    13,
    IMAGE,
    f32([0, 0, -0.2, 0.3, 1, 1, 0.9, 1.3]),
    None,
    [2, 4, 5, 4],
    mode="linear",
    coordinate_transformation_mode="tf_crop_and_resize",
    extrapolation_value=7.0,
)
for options in each_of(padding_mode=("zeros", "border", "reflection"), align_corners=(0, 1)):
    for mode in ("bilinear", "nearest", "bicubic"):
        add("GridSample", 16, IMAGE, floats(2, 3, 5, 2) * 1.5, mode=mode, **options)
    add("GridSample", 20, floats(1, 2, 3, 4, 5), floats(1, 2, 2, 3, 3), **options)
add("AffineGrid", 20, floats(2, 2, 3), [2, 1, 3, 4])
BOXES = f32([[0, 0, 11, 13], [2.5, -3, 7, 5.2], [4, 4, 4.5, 4.2], [6, 2, 30, 9]])
for options in each_of(mode=("avg", "max"), sampling_ratio=(0, 2)):
    add(
        "RoiAlign",
        [10, 16],
        IMAGE,
        BOXES,
        [0, 1, 1, 0],
        output_height=2,
        output_width=3,
        spatial_scale=0.5,
        **options,
    )
add(
    "MaxRoiPool",
    7,
    IMAGE,
    np.hstack([f32([[0], [1], [1], [0]]), BOXES]),
    pooled_shape=[2, 3],
    spatial_scale=0.5,
)
for centred in (0, 1):
    add(
        "NonMaxSuppression",
        11,
        abs(floats(2, 30, 4)),
        floats(2, 3, 30),
        [5],
        f32([0.3]),
        f32([0.1]),
        center_point_box=centred,
    )
add("NonMaxSuppression", 10, abs(floats(1, 9, 4)), floats(1, 2, 9), [MAX])
add("NonMaxSuppression", 10, abs(floats(1, 9, 4)), floats(1, 2, 9))

# Recurrent layers
for (name, gates, states), direction in itertools.product(
    [("RNN", 1, 1), ("GRU", 3, 1), ("LSTM", 4, 2)], ("forward", "reverse", "bidirectional")
):
    ways = 1 + (direction == "bidirectional")
    layer = floats(5, 3, 2), floats(ways, gates * 4, 2), floats(ways, gates * 4, 4) / 2
    whole = *layer, floats(ways, gates * 8), i32([5, 2, 0]), *floats(states, ways, 3, 4)
    whole += (floats(ways, 12),) * (name == "LSTM")
    common = {"outputs": 1 + states, "hidden_size": 4, "direction": direction}
    functions = {
        "RNN": ["LeakyRelu"],
        "GRU": ["HardSigmoid", "Elu"],
        "LSTM": ["Sigmoid", "Softsign", "ScaledTanh"],
    }
    add(name, 7, *layer, **common)
    add(name, 14, *whole, **common)
    add(name, 14, *whole, clip=0.7, **common)
    add(
        name,
        14,
        *whole,
        activations=functions[name] * ways,
        activation_alpha=[0.3, 0.6, 0.2, 0.4][: ways * (1 + (name == "GRU"))],
        activation_beta=[0.4, 0.7][:ways] if name != "RNN" else None,
        **common,
    )
    if name != "RNN":
        add(
            name,
            14,
            *whole,
            **{"linear_before_reset" if name == "GRU" else "input_forget": 1},
            **common,
        )

# Quantisation
BYTES = ints(3, 4, 6, low=-128, high=128, dtype="int8")
add("QuantizeLinear", 10, X * 99, f32(0.7))
add("QuantizeLinear", 13, X * 99, abs(floats(4)), BYTES[0, :, 0], axis=-2)
add(
    "QuantizeLinear",
    21,
    X * 9,
    abs(floats(2, 3, 4, 3)),
    axis=3,
    block_size=2,
    output_dtype=TensorProto.INT16,
)
add("DequantizeLinear", 13, BYTES, floats(3), BYTES[:, 0, 0], axis=0)
add("DequantizeLinear", 10, ints(5, dtype="int32"), f32([0.5]))
add("DynamicQuantizeLinear", 11, X, outputs=3)
add("MatMulInteger", 10, BYTES.view("uint8"), BYTES[0].T, np.uint8(9), BYTES[1, :, 0])
add(
    "QLinearMatMul",
    10,
    BYTES.view("uint8"),
    f32(0.02),
    np.uint8(120),
    BYTES[0].T,
    abs(floats(4)) / 50,
    np.zeros(4, "int8"),
    f32(0.1),
    np.uint8(100),
)
add(
    "QLinearConv",
    10,
    BYTES.view("uint8")[None],
    f32(0.02),
    np.uint8(120),
    ints(2, 3, 2, 2, dtype="int8"),
    f32([0.1, 0.2]),
    np.int8([0, 0]),
    f32(0.1),
    np.uint8(100),
    i32([400, -900]),
    pads=[1, 1, 1, 1],
)
qlinear_samples.add_samples(add)

# Signals, and the rest
for options in each_of(inverse=(0, 1), axis=(1, -2)):
    add("DFT", 17, floats(2, 5, 6, 2), np.int64(8), **options)
add("DFT", 20, floats(2, 7, 6, 1), np.int64(4), np.int64(1), onesided=1)
add("STFT", 17, floats(2, 30, 2), np.int64(4), None, np.int64(6), onesided=0)
add("STFT", 17, floats(2, 30, 1), np.int64(3), floats(8))
add("MelWeightMatrix", 17, *np.int64([20, 400, 16000]), f32(20), f32(7600))
for name in ("HannWindow", "BlackmanWindow"):
    add(name, 17, np.int64(9), periodic=0)
add("Dropout", [7, 10], X, ratio=0.3)
add("Dropout", 13, X, f32(0.3), np.False_, outputs=2)
for mode in ("TF", "IDF", "TFIDF"):
    add(
        "TfIdfVectorizer", 9, ints(3, 12, low=0, high=3), mode=mode, max_skip_count=2,
        min_gram_length=1, max_gram_length=3, ngram_counts=[0, 2, 6], ngram_indexes=[4, 0, 1, 3, 2],
        pool_int64s=[0, 2, 1, 1, 2, 0, 0, 1, 2], weights=[0.5, 2.0, 3.0, 4.0, 5.0],
    )  # fmt: skip

# Forms that are told apart by a rank or a length, which the model need not declare
add("LayerNormalization", 17, X, floats(3, 1, 5), floats(5), axis=1, outputs=3, by_reference=True)
add("LayerNormalization", 17, X, floats(5), floats(5), axis=3)
add("RMSNormalization", 23, X, floats(4, 5), axis=2)
add("BatchNormalization", [9, 15], floats(5), *abs(floats(4, 1)))
add("BatchNormalization", 15, floats(5), *abs(floats(4, 1)), training_mode=1, outputs=3)
add("STFT", 17, floats(2, 30), np.int64(3), floats(8))
add("Squeeze", 13, floats(1, 3, 1), NONE)
add("ReduceSum", 13, X, np.int64(1), by_reference=True)
add("QuantizeLinear", 13, f32(7.3), f32(0.7), np.int8(3))
add("DequantizeLinear", 13, np.int8(7), f32([0.7]), np.int8([3]))
add("CenterCropPad", 18, floats(5, 4), i32([2, 7]), by_reference=True)
add("AffineGrid", 20, floats(1, 2, 3), [1, 1, 3, 4])
for align_corners in (0, 1):
    add("AffineGrid", 20, floats(2, 3, 4), [2, 1, 2, 1, 3], align_corners=align_corners)
add("Col2Im", 18, floats(2, 4, 4), [5], [2])
add("DeformConv", 19, IMAGE, floats(3, 4, 2, 2), floats(2, 8, 6, 5))
for options in each_of(interleaved=(0, 1), rotary_embedding_dim=(0, 4)):
    tables = floats(2, 7, (options["rotary_embedding_dim"] or 6) // 2)
    for tokens in (floats(2, 3, 5, 6), floats(2, 5, 18)):
        places = ints(2, 5, low=0, high=7)
        add("RotaryEmbedding", 23, tokens, *tables, places, num_heads=3, **options)

# Corners that the sweep reaches only from some samples
add("Celu", 12, f32(-1), alpha=0.5)
add("Compress", 11, floats(2, 3), [False, True, True], axis=0)
for options in ({"bits": 3}, {"radix": 3, "group_size": 5}):
    for axis in (0, -2):
        codes, words = ints(7, 11, 2, low=0, high=3), ints(4, 4, 2, low=0, high=243)
        add("Pack", 29, codes.astype("uint8"), axis=axis, by_reference=True, **options)
        count = np.int64(10 if "bits" in options else 18)
        add("Unpack", 29, words.astype("uint8"), count, axis=axis, by_reference=True, **options)
