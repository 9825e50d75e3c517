"""Nodes that ONNX Runtime cannot run on a CPU, each with its results from NumPy and SciPy."""

import numpy as np
from onnx import TensorProto
from scipy import special

from tests.onnx_import.runtime_samples import floats, sample

WITHOUT_KERNELS = []


def add(node, *results):
    WITHOUT_KERNELS.append(
        (node, [np.asarray(x, np.float32) if x.dtype == float else x for x in results])
    )


def gelu(x):
    return x * special.ndtr(x)


def fast_gelu(x):
    return x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


def silu(x):
    return x * special.expit(x)


x, bias, other = floats(2, 3, 8), floats(8), floats(2, 3, 8)
add(sample("MemcpyFromHost", x), x)
add(sample("MemcpyToHost", x), x)
add(sample("ConstantFill", x, extra_shape=[2], value=1.5), np.full((2, 3, 8, 2), 1.5))
add(
    sample("ConstantFill", [2, 1], input_as_shape=1, dtype=TensorProto.INT32, value=3.0),
    np.int32([[3], [3]]),
)
add(sample("GivenTensorFill", shape=[2, 1], values=[1.0, 2.0]), np.array([[1.0], [2.0]]))
add(sample(".BiasAdd", x, bias, other), x + bias + other)
add(sample(".BiasSplitGelu", x, bias), (x + bias)[..., :4] * gelu((x + bias)[..., 4:]))
add(sample(".GemmFastGelu", x, other[0].T, bias[:3]), fast_gelu(x @ other[0].T + bias[:3]))
for is_inner, spread in enumerate((other[:1], other[:, :1])):
    add(
        sample(".BiasSoftmax", x, spread, axis=2, is_inner_broadcast=is_inner),
        special.softmax(x + spread, 2),
    )

image, filters = floats(2, 3, 4, 6), floats(5, 2, 2, 6)
windows = np.lib.stride_tricks.sliding_window_view(image, (2, 2), (1, 2))[:, :, ::2]
add(
    sample(".NhwcConv", image, filters, bias[:5], strides=[1, 2]),
    np.einsum("nhwcij,fijc->nhwf", windows, filters) + bias[:5],
)


def group_norm(image, scale, offset):
    groups = image.reshape(2, 12, 2, 3)
    centred = groups - groups.mean((1, 3), keepdims=True)
    y = centred / np.sqrt(groups.var((1, 3), keepdims=True) + 1e-5)
    return y.reshape(image.shape) * scale + offset


affine, skip = floats(2, 6), floats(2, 6)
add(sample(".GroupNorm", image, *affine, groups=2, activation=1), silu(group_norm(image, *affine)))
total = image + skip[:, None, None] + bias[:6]
for channels_last, order in enumerate(([0, 3, 1, 2], [0, 1, 2, 3])):
    settings = {"groups": 2, "activation": 0, "channels_last": channels_last, "outputs": 2}
    node = sample(".SkipGroupNorm", image.transpose(order), *affine, skip, bias[:6], **settings)
    add(node, group_norm(total, *affine).transpose(order), total.transpose(order))


def t5_bucket(ahead, buckets, is_bidirectional):
    """From section 2.1 of the T5 paper and its published code, for a max_distance of 20."""
    count = buckets // 2 if is_bidirectional else buckets
    distance, exact = abs(ahead) if is_bidirectional else max(-ahead, 0), count // 2
    if distance >= exact:
        distance = min(
            exact + int(np.log(distance / exact) / np.log(20 / exact) * exact), count - 1
        )
    return distance + count * (is_bidirectional and ahead > 0)


table = floats(2, 8)
for both in (0, 1):
    buckets = [[t5_bucket(j - i, 8, both) for j in range(25)] for i in range(25)]
    node = sample(
        ".RelativePositionBias", table.reshape(8, 2), 25, 25, max_distance=20, is_bidirectional=both
    )
    add(node, table[None][:, :, buckets])


def attention(query, key, value, bias=0):
    """Each is [batch, time, heads, 4]."""
    weights = special.softmax(np.einsum("bshd,bthd->bhst", query, key) / 2 + bias, 3)
    return np.einsum("bhst,bthd->bshd", weights, value).reshape(2, -1, 8)


def rotated(x, first):
    angles = np.arange(first, first + 3)[:, None, None] * 10000 ** -np.array([0, 0.5])
    pairs = (x[..., :2] + 1j * x[..., 2:]) * np.exp(1j * angles)
    return np.concatenate([pairs.real, pairs.imag], -1)


packed = floats(2, 3, 2, 3, 4)
q, k, v = np.moveaxis(packed, 3, 0)
add(sample(".MultiHeadAttention", packed, num_heads=2), attention(q, k, v))
add(
    sample(".MultiHeadAttention", q.reshape(2, 3, 8), packed[..., 1:, :], num_heads=2),
    attention(q, k, v),
)
projected = np.stack([q, k, v], 2).reshape(2, 3, 24), np.eye(24, dtype=np.float32), None
# The buffer has room for 6 tokens, and holds 2.
buffer, square = floats(2, 2, 2, 6, 4), np.tile(np.tri(6, dtype=np.int32), (2, 1, 1, 1))
after = buffer.copy()
after[:, :, :, 2:5] = np.swapaxes([rotated(k, 2), v], 2, 3)
add(
    sample(
        ".Attention", *projected, square, buffer, None, np.int32(2),
        outputs=2, num_heads=2, do_rotary=1, past_present_share_buffer=1,
    ),
    attention(rotated(q, 2), *after[:, :, :, :5].swapaxes(2, 3), -10000 * (1 - np.tri(3, 5, 2))),
    after,
)  # fmt: skip


def mixture(tokens, logits, expert):
    """Each token goes to its 2 best experts, whose shares are not normalised."""
    shares = special.softmax(logits, 1)
    chosen = np.argsort(-logits, 1)[:, :2]
    return np.array(
        [sum(shares[at, e] * expert(e, tokens[at]) for e in chosen[at]) for at in range(3)]
    )


logits, (first, second, third) = floats(3, 4), floats(3, 4, 8, 8) / 2
want = mixture(x[0], logits, lambda e, x: second[e] @ (silu(first[e] @ x) * (third[e] @ x)))
for name in ("silu", "swiglu"):
    add(
        sample(".MoE", x[0], logits, first, None, second, None, third, k=2, activation_type=name),
        want,
    )
joined = x[0], logits, np.concatenate([first, third], 1), None, second
add(sample(".MoE", *joined, k=2, activation_type="swiglu", swiglu_fusion=2), want)
want = mixture(x[0], logits, lambda e, x: second[e] @ (fast_gelu(first[e] @ x) * (third[e] @ x)))
add(sample(".MoE", *joined, k=2, activation_type="geglu", swiglu_fusion=2), want)
