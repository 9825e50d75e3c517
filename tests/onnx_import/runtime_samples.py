"""Single nodes of the ops that ONNX Runtime has and ONNX's standard lacks."""

import numpy as np

from tests.onnx_import.samples import Sample, each_of

RNG = np.random.default_rng(1)
RUNTIME_SAMPLES = []
f32, i32, i64, u8 = np.float32, np.int32, np.int64, np.uint8


def sample(op, *inputs, opset=17, outputs=1, **attributes):
    """An op's name may start with "." for com.microsoft."""
    inputs = tuple(None if each is None else np.asarray(each) for each in inputs)
    op = f"com.microsoft{op}" if op.startswith(".") else op
    return Sample(op, opset, inputs, attributes, outputs, False)


def add(*arguments, **options):
    RUNTIME_SAMPLES.append(sample(*arguments, **options))


def floats(*shape):
    return RNG.standard_normal(shape).astype(f32)


def ints(high, *shape, dtype=i32):
    return RNG.integers(0, high, shape).astype(dtype)


X, ROWS = floats(2, 3, 4, 5), floats(2, 3, 8)

# The default domain.
for opset in (7, 16):
    add("LayerNormalization", X, floats(5), floats(5), opset=opset)
add("LayerNormalization", X, floats(4, 5), opset=11, outputs=3, axis=2, epsilon=0.1)
add("SimplifiedLayerNormalization", X, floats(5))
add("SimplifiedLayerNormalization", X, floats(4, 5), outputs=2, axis=2, epsilon=0.1, stash_type=1)
add("ThresholdedRelu", X, opset=9, alpha=0.5)
for attributes in each_of(across_channels=[None, 1], normalize_variance=[None, 0]):
    add("MeanVarianceNormalization", X, opset=8, **attributes)
for op in ("Affine", "ScaledTanh", "ParametricSoftplus"):
    add(op, X, opset=8, alpha=0.7, beta=1.5)
add("Scale", X, opset=8, scale=2.5)
add("ImageScaler", X, opset=8, scale=0.5, bias=[1.0, 2.0, 3.0])
add("Crop", X, opset=8, border=[1, 0, 2, 1])
add("Crop", X, opset=8, border=[1, 2, 0, 0], scale=[2, 3])
add("DynamicSlice", X, [1, -3], [2, 9], opset=9)
add("DynamicSlice", X, [1, -3], [3, 9], [3, 2], opset=9)

# Activations, and previews of standard ops.
add(".Gelu", X)
add(".BiasGelu", X, floats(5))
add(".FastGelu", X)
add(".FastGelu", X, floats(5))
add(".QuickGelu", X)
add(".QuickGelu", X, alpha=1.0)
add(".GatedAdd", ROWS, floats(2, 3, 8), floats(2, 3, 1))
add(".LinearAttentionGate", ROWS, floats(8), floats(8), floats(2, 3, 8), outputs=2)
add(".ExpandDims", X, i32(-2))
add(".GatherND", X, i32([[1, 2], [0, -1]]))
add(".Range", f32(1), f32(4.5))
add(".Range", i32(9), i32(1), i32(-3))
add(".Trilu", X, 1, upper=0)
add(".GridSample", X, floats(2, 2, 3, 2), mode="bilinear", padding_mode="border")
add(
    ".CausalConvWithState",
    ROWS,
    floats(3, 1, 4),
    floats(3),
    floats(2, 3, 3),
    outputs=2,
    activation="silu",
)
add(
    ".LinearAttention", ROWS, floats(2, 3, 4) / 2, floats(2, 3, 6), floats(2, 2, 2, 3),
    -abs(floats(2, 3, 2)), abs(floats(2, 3, 2)), outputs=2, q_num_heads=4, kv_num_heads=2,
    state_window=0,
)  # fmt: skip
add(
    ".LinearAttention",
    ROWS,
    ROWS,
    ROWS,
    outputs=2,
    q_num_heads=2,
    kv_num_heads=2,
    update_rule="linear",
    scale=0.5,
)

# Products.
for name, parameters in {
    "Relu": [], "Tanh": [], "Sigmoid": [], "LeakyRelu": [0.2], "Clip": [-0.5, 1.0],
    "HardSigmoid": [0.3, 0.4],
}.items():  # fmt: skip
    attributes = {"activation_params": parameters} if parameters else {}
    add(".FusedConv", X, floats(2, 3, 2, 2), floats(2), activation=name, **attributes)
add(
    ".FusedConv",
    X,
    floats(3, 1, 3, 3),
    floats(3),
    floats(2, 3, 2, 5),
    activation="Relu",
    group=3,
    pads=[1] * 4,
    strides=[2, 1],
)
for name, keys in {
    "Relu": "", "Tanh": "", "Sigmoid": "", "Softplus": "", "Softsign": "", "Elu": "alpha",
    "LeakyRelu": "alpha", "ThresholdedRelu": "alpha", "HardSigmoid": "alpha beta",
    "Selu": "alpha gamma", "ScaledTanh": "alpha beta", "ParametricSoftplus": "alpha beta",
}.items():  # fmt: skip
    attributes = {f"activation_{key}": 0.3 + at for at, key in enumerate(keys.split())}
    add(
        ".FusedGemm",
        floats(3, 4),
        floats(5, 4),
        floats(5),
        transB=1,
        beta=0.5,
        activation=name,
        **attributes,
    )
for attributes in each_of(transA=[0, 1], transB=[0, 1], transBatchA=[0, 1], transBatchB=[0, 1]):
    add(".FusedMatMul", floats(3, 3, 3, 3), floats(3, 3, 3, 3), alpha=0.5, **attributes)
add(".FusedMatMul", floats(4), floats(2, 3, 4), transA=1, transB=1)
add(".TransposeMatMul", X, floats(6, 5), transB=1)
for metric in ("euclidean", "sqeuclidean"):
    add(".CDist", floats(3, 4), floats(5, 4), metric=metric)

# Normalisations.
add(".SkipLayerNormalization", ROWS, floats(2, 3, 8), floats(8))
add(
    ".SkipLayerNormalization",
    ROWS,
    floats(3, 8),
    floats(8),
    floats(8),
    floats(8),
    outputs=4,
    epsilon=0.1,
)
add(".SkipSimplifiedLayerNormalization", ROWS[0], floats(3, 8), floats(8))
add(
    ".SkipSimplifiedLayerNormalization",
    ROWS,
    floats(1, 3, 8),
    floats(8),
    floats(8),
    outputs=4,
    epsilon=0.1,
)
for activation in ("silu", "sigmoid"):
    add(".GatedRMSNorm", ROWS, floats(4), floats(2, 3, 8), activation=activation)
IDS, SEGMENTS, PADDING = ints(9, 2, 3), ints(2, 2, 3), i32([[1, 1, 1], [1, 1, 0]])
TABLES = [floats(9, 8), floats(5, 8), floats(2, 8), floats(8), floats(8)]
add(".EmbedLayerNormalization", IDS, SEGMENTS, *TABLES, PADDING, outputs=3)
add(
    ".EmbedLayerNormalization",
    IDS,
    None,
    *TABLES[:2],
    None,
    *TABLES[3:],
    None,
    i32([[4, 0, 2]]),
    outputs=2,
    epsilon=0.1,
)
add(
    ".QEmbedLayerNormalization", IDS, SEGMENTS, *(ints(256, *x.shape, dtype=u8) for x in TABLES),
    PADDING, *f32([0.02, 0.01, 0.03, 0.01, 0.02]), *u8([128, 100, 130, 90, 120]), outputs=2,
)  # fmt: skip

# Rotary embeddings.
ANGLES = floats(12, 4)
COS, SIN = np.cos(ANGLES), np.sin(ANGLES)
for x, interleaved in ((floats(2, 3, 16), 0), (floats(2, 2, 3, 8), 1)):
    for positions in (ints(12, 2, 3, dtype=i64), i64([5])):
        add(".RotaryEmbedding", x, positions, COS, SIN, interleaved=interleaved)
    add(
        ".RotaryEmbedding",
        x,
        i64([1]),
        COS[:, :2],
        SIN[:, :2],
        num_heads=2,
        rotary_embedding_dim=4,
        scale=2.0,
    )
    add(
        ".MRotaryEmbedding", x, ints(12, 3, 2, 3, dtype=i64), COS, SIN, num_heads=2,
        mrope_section=[2, 1, 1], mrope_layout=interleaved, interleaved=interleaved, scale=1.5,
    )  # fmt: skip

# Attention, with batch 2, 3 queries, and 2 heads of width 4.
WEIGHTS, BIAS = floats(8, 24) / 3, floats(24)
MASKS = [None, i32([3, 1]), i32([3, 2, 1, 0]), PADDING, ints(2, 2, 3, 3) | np.eye(3, dtype=i32)]
for mask in MASKS:
    for unidirectional in (0, 1):
        add(".Attention", ROWS, WEIGHTS, BIAS, mask, num_heads=2, unidirectional=unidirectional)
add(".Attention", ROWS, WEIGHTS, BIAS, i32([[1], [1]]), num_heads=2)
add(
    ".Attention",
    ROWS,
    WEIGHTS,
    BIAS,
    PADDING,
    None,
    floats(1, 2, 3, 3),
    num_heads=2,
    scale=0.3,
    mask_filter_value=-2.0,
)
add(".Attention", ROWS, floats(8, 20), floats(20), num_heads=2, qkv_hidden_sizes=[4, 4, 12])
LONGER = i32([[1, 1, 1, 1, 1], [0, 1, 1, 1, 1]])
for x, mask in ((ROWS, LONGER), (ROWS[:, :1], LONGER[:, :3])):
    add(
        ".Attention",
        x,
        WEIGHTS,
        BIAS,
        mask,
        floats(2, 2, 2, 2, 4),
        outputs=2,
        num_heads=2,
        unidirectional=1,
    )
# The weights have 7 bits, since ONNX Runtime's 8-bit sums saturate on some processors.
STEPS = ints(256, 2, 3, 8, dtype=u8), ints(128, 8, 24, dtype=np.int8) - np.int8(64), BIAS, f32(0.01)
add(".QAttention", *STEPS, f32(0.01), i32([3, 2]), u8(120), np.int8(0), num_heads=2)
add(
    ".QAttention", *STEPS, abs(floats(24)) / 99, LONGER, u8(120), ints(5, 24, dtype=np.int8),
    floats(2, 2, 2, 2, 4), outputs=2, num_heads=2, unidirectional=1,
)  # fmt: skip

KEYS, VALUES = floats(2, 5, 8), floats(2, 5, 12)
for mask in (
    None,
    i32([5, 2]),
    LONGER,
    ints(2, 2, 3, 5) | np.eye(3, 5, dtype=i32),
    i32([5, 2, 0, 3, 6, 0, 5, 10]),
):
    add(".MultiHeadAttention", ROWS, KEYS, VALUES, floats(28), mask, num_heads=2)
add(
    ".MultiHeadAttention",
    ROWS,
    KEYS,
    VALUES,
    None,
    None,
    floats(2, 1, 3, 5),
    num_heads=2,
    scale=1.0,
)
add(".MultiHeadAttention", ROWS, floats(2, 2, 5, 4), floats(2, 2, 5, 4), floats(24), num_heads=2)
add(".MultiHeadAttention", ROWS, KEYS[:, :3], VALUES[:, :3], num_heads=2, unidirectional=1)
add(".MultiHeadAttention", ROWS, KEYS, KEYS, num_heads=2, unidirectional=1)
for count in (1, 3):
    add(
        ".MultiHeadAttention", *floats(3, 2, count, 8), BIAS, LONGER[:, : count + 2], None,
        *floats(2, 2, 2, 2, 4), outputs=3, num_heads=2, unidirectional=1,
    )  # fmt: skip


def grouped(count, held, lengths, *rest, packed=False, **attributes):
    """GroupQueryAttention with 4 and 2 heads of width 16, on a cache with `held` rows."""
    batch = len(lengths)
    new = (
        [floats(batch, count, 128), None, None]
        if packed
        else [floats(batch, count, x) for x in (64, 32, 32)]
    )
    past = [None, None] if held is None else floats(2, batch, 2, held, 16)
    attributes = {"outputs": 3, "num_heads": 4, "kv_num_heads": 2} | attributes
    return sample(
        ".GroupQueryAttention",
        *new,
        *past,
        i32(lengths) - 1,
        i32(max(lengths)),
        *rest,
        **attributes,
    )


TURNS = [function(RNG.uniform(-3, 3, (12, 8)).astype(f32)) for function in (np.cos, np.sin)]
SLIDING = {"sliding_window_cache": 1, "local_window_size": 3}
NO_TURNS = None, None, None
RUNTIME_SAMPLES += [
    grouped(3, None, [3, 3]),
    grouped(3, 0, [3, 2], *TURNS, do_rotary=1),
    grouped(3, 8, [3, 3], packed=True, scale=0.1),
    grouped(1, 4, [5, 3], *TURNS, do_rotary=1, rotary_interleaved=1),
    grouped(1, 8, [4, 6], *TURNS, packed=True, do_rotary=1),
    grouped(3, 4, [7], *TURNS, do_rotary=1, local_window_size=3),
    grouped(1, 4, [5, 3], *TURNS, i64([[7], [2]]), do_rotary=1),
    grouped(3, 0, [3, 3], *TURNS, i64([[4, 7, 2], [1, 2, 3]]), do_rotary=1),
    grouped(3, 2, [5], *NO_TURNS, floats(1, 4, 3, 5), softcap=1.5),
    grouped(3, 2, [5], smooth_softmax=1),
    grouped(3, 2, [5], *NO_TURNS, None, floats(4), local_window_size=2),
    grouped(3, 0, [3, 2], causal=0),
    grouped(1, 4, [5, 5], qk_output=1, outputs=4),
    grouped(3, 2, [5], qk_output=2, outputs=4),
    # These lengths fill the cache, whose unused rows are unspecified.
    grouped(5, 5, [5, 5], **SLIDING),
    grouped(8, 5, [8], *TURNS, do_rotary=1, **SLIDING),
    grouped(1, 5, [8, 11], *TURNS, do_rotary=1, **SLIDING),
    grouped(4, 5, [11], **SLIDING),
    grouped(3, 9, [7, 3], *TURNS, *[None] * 7, i32([3, 3]), do_rotary=1),
]

# Mixtures of 4 experts, for tokens of width 16.
TOKENS, LOGITS = floats(2, 3, 16), floats(6, 4)
for activation in ("relu", "gelu", "silu", "identity"):
    add(
        ".MoE",
        TOKENS,
        LOGITS,
        floats(4, 8, 16) / 4,
        floats(4, 8),
        floats(4, 16, 8),
        floats(4, 16),
        k=2,
        activation_type=activation,
    )
SWIGLU = {
    "activation_type": "swiglu",
    "swiglu_fusion": 1,
    "activation_alpha": 1.7,
    "activation_beta": 1.0,
    "k": 2,
}
add(
    ".MoE",
    TOKENS[0],
    LOGITS[:3],
    floats(4, 16, 16) / 4,
    None,
    floats(4, 16, 8),
    normalize_routing_weights=1,
    swiglu_limit=1.0,
    **SWIGLU,
)
for bits in (4, 8):
    layers = [
        (ints(256, 4, rows, 2 * bits, dtype=u8), abs(floats(4, rows)) / 2**bits, floats(4, rows))
        for rows in (32, 16)
    ]
    add(
        ".QMoE",
        TOKENS,
        LOGITS,
        *layers[0],
        *layers[1],
        expert_weight_bits=bits,
        normalize_routing_weights=1,
        **SWIGLU,
    )
add(
    ".QMoE", floats(6, 32), LOGITS, ints(256, 4, 64, 16, dtype=u8), abs(floats(4, 64, 2)) / 20,
    None, ints(256, 4, 32, 16, dtype=u8), abs(floats(4, 32, 2)) / 20, *[None] * 4,
    ints(256, 4, 64, 1, dtype=u8), ints(256, 4, 32, 1, dtype=u8),
    block_size=16, normalize_routing_weights=1, **SWIGLU,
)  # fmt: skip
