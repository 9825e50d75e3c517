"""Each pass changes the plan as it should, and leaves the results alone."""

import math

import ml_dtypes
import numpy as np
import pytest

import sdops
from sdops.compiler import passes
from sdops.helpers.cpu import workload
from tests.executor.support import Sketch


@pytest.fixture(autouse=True)
def _unfused(monkeypatch):
    """Small graphs are not compiled, so that each op has a record of its own."""
    monkeypatch.setattr(workload, "OPERATIONS_WORTH_COMPILING", np.inf)


def shape_arithmetic(s):
    x = s.input(2, 6)
    return s.reshape(x, s.reverse(s.shape_of(x), [0]))


def identities(s):
    x = s.cast(s.stop_gradient(s.reshape(s.input(2, 3), [2, -1])), dtype="float32")
    return s.exp(s.dropout(s.transpose(s.identity(x), [0, 1]), keep_prob=0.5, training=False))


def duplicates(s):
    x = s.input(3)
    return s.subtract(s.exp(s.add(x, 1)), s.tanh(s.exp(s.add(x, 1))))


def mean(s, x, axes=(-1,)):
    return s.reduce_mean(x, list(axes), keep_dims=True)


def layer_norm_as_onnx(s):
    x = s.input(4, 9)
    centred = s.subtract(x, mean(s, x))
    return s.divide(centred, s.sqrt(s.add(mean(s, s.Pow(centred, 2)), 0.25)))


def layer_norm_as_keras_2(s):
    x = s.input(4, 3, 5)
    variance = mean(s, s.squaredsubtract(x, s.stop_gradient(mean(s, x, [1, 2]))), [1, 2])
    factor = s.multiply(s.rsqrt(s.add(variance, 1e-3)), s.random(3, 5))
    shift = s.subtract(s.random(5), s.multiply(mean(s, x, [1, 2]), factor))
    return s.add(s.multiply(x, factor), shift)


def layer_norm_as_keras_3(s):
    x = s.input(4, 9)
    centred = s.subtract(x, mean(s, x))
    variance = s.maximum(s.subtract(mean(s, s.square(centred)), s.square(mean(s, centred))), 0)
    return s.multiply(centred, s.multiply(s.rsqrt(s.add(variance, 1e-3)), s.random(9)))


def gelu_by_erf(s):
    x = s.multiply(s.input(40), 3)
    return s.multiply(s.multiply(x, 0.5), s.add(s.erf(s.divide(x, math.sqrt(2))), 1))


def gelu_by_erfc(s):
    x = s.input(40)
    return s.multiply(s.multiply(0.5, x), s.erfc(s.multiply(s.negative(x), math.sqrt(0.5))))


def gelu_by_tanh(s):
    x = s.input(40)
    inner = s.multiply(math.sqrt(2 / math.pi), s.add(x, s.multiply(0.044715, s.Pow(x, 3))))
    return s.multiply(x, s.multiply(s.add(1, s.tanh(inner)), 0.5))


def softmax(s):
    x = s.input(3, 4)
    weights = s.exp(s.subtract(x, s.reduce_max(x, [0], keep_dims=True)))
    return s.realdiv(weights, s.reduce_sum(weights, [0], keep_dims=True))


def log_softmax(s):
    x = s.input(3, 4)
    shifted = s.subtract(x, s.reduce_max(x, [1], keep_dims=True))
    return s.subtract(shifted, s.log(s.reduce_sum(s.exp(shifted), [1], keep_dims=True)))


def batch_norm(s):
    vectors = s.random(3), s.random(3) ** 2 + 1, s.random(3), s.random(3)
    return s.batchnorm(s.input(2, 3, 4), *vectors, axis=1)


def padding(s):
    x = s.pad(s.input(1, 3, 5, 5), [[0, 0], [0, 0], [1, 2], [0, 1]])
    return s.conv(x, s.random(2, 2, 3, 4), pads=[1, 0], channels_first=True)


@sdops.composite
def toy_gated(op, x):
    """`x * sigmoid(x)`."""
    return x * op("sigmoid", x)


def half_floats(s):
    return s.negative(s.abs(s.feed(s.random(2, 3).astype("float16"))))


def conv_block(s):
    x = s.input(1, 5, 5, 8)
    y = s.biasadd(s.conv(x, s.random(1, 1, 8, 8)), s.random(8))
    y = s.batchnorm(y, s.random(8), s.random(8) ** 2 + 1)
    return s.relu(s.add(y, x))


def attention(s):
    return s.einsum(s.input(2, 5, 3, 4), s.input(2, 6, 3, 4), equation="btnh,bsnh->bnts")


def fed_shape(s):
    return s.exp(s.reshape(s.input(6), s.add(s.feed(np.array([1, 2])), 1)))


def constant_choice(s):
    graphs = {}
    for name, op in (("then_branch", "exp"), ("else_branch", "tanh")):
        inner = Sketch()
        graphs[name] = inner.builder.build(inner.builder.op(op, inner.input(3)))
    x = s.input(3)
    return s.if_else(s.greater(s.size(x), 2), x, **graphs)


def lstm(s):
    state, weights = s.random(1, 4), [s.random(7, 16), *s.random(3, 4), s.random(16)]
    return s.lstmBlock(5, s.input(5, 1, 3), state, state, *weights)[-1]


def group_norm(s):
    rows = s.reshape(s.input(2, 6, 3, 5), [2, 2, -1])
    return s.relu(s.reshape(s.layer_norm(rows), [2, 6, 3, 5]))


def dequantized(s, *shape):
    return s.dequantize(s.feed(s.rng.integers(99, size=shape, dtype="uint8")), 0.5, 3)


def quantized_view(s):
    return s.quantize(s.transpose(dequantized(s, 2, 3)), 0.5, np.uint8(3))


def quantized_product(s):
    return s.matmul(dequantized(s, 2, 3), dequantized(s, 3, 4))


def narrow_weights(s):
    codes, zero = (np.asarray(x).astype(ml_dtypes.int4) for x in (s.random(20, 3) * 3, 1))
    return s.matmul(
        s.input(2, 20), s.dequantize(codes, s.random(2, 3), zero, block_size=16, axis=0)
    )


def relu_and_gradient(s):
    x = s.exp(s.input(3))
    return s.relu_bp(x, s.cumsum(s.relu(x)))


def softmax_and_gradient(s):
    x = s.input(3)
    return s.softmax_bp(x, s.softmax(x))


PLAIN = [
    ("symbolic_sizes", fed_shape, ["reshape", "exp"]),
    ("inline_branches", constant_choice, ["exp"]),
    ("compile_loops", lstm, ["matmul+add", "lstmBlock"]),
    ("fold_constants", shape_arithmetic, ["reshape"]),
    ("widen_16_bit_floats", half_floats, ["cast", "abs", "negative", "cast"]),
    ("expand_composites", lambda s: s.toy_gated(s.input(3)), ["sigmoid", "multiply"]),
    ("skip_identities", identities, ["exp"]),
    ("merge_duplicates", duplicates, ["add", "exp", "tanh", "subtract"]),
    ("recognise_layer_norm", layer_norm_as_onnx, ["layer_norm"]),
    ("recognise_layer_norm", layer_norm_as_keras_2, ["layer_norm"]),
    ("recognise_layer_norm", layer_norm_as_keras_3, ["layer_norm"]),
    ("recognise_gelu", gelu_by_erf, ["multiply", "gelu"]),
    ("recognise_gelu", gelu_by_erfc, ["gelu"]),
    ("recognise_gelu", gelu_by_tanh, ["gelu"]),
    ("recognise_softmax", softmax, ["softmax"]),
    ("recognise_softmax", log_softmax, ["log_softmax"]),
    ("fold_batch_norm", batch_norm, ["multiply", "add"]),
    ("fold_padding", padding, ["conv"]),
    ("move_quantized_values", quantized_view, ["transpose"]),
    ("find_integer_products", quantized_product, ["integer_matmul", "cast", "multiply"]),
    ("pack_narrow_weights", narrow_weights, ["matmul_nbits"]),
]
COMPILED = [
    (name, conv_block, ["conv+add+multiply+add+add+relu"])
    for name in ("fold_batch_norm", "unfold_arithmetic", "fuse", "compile")
] + [("unfold_einsum", attention, ["transpose", "reshape"] * 2 + ["matmul", "reshape"])]
COMPILED += [("unflatten_group_norm", group_norm, ["reshape", "layer_norm+relu", "reshape"])]
COMPILED += [
    ("reuse_activations", relu_and_gradient, ["exp+relu", "cumsum", "relu_bp"]),
    (
        "unfold_gradients",
        softmax_and_gradient,
        ["softmax", "multiply", "reduce_sum", "subtract+multiply"],
    ),
]


@pytest.mark.parametrize(
    ("name", "build", "ops", "compiles"),
    [
        *((*each, False) for each in PLAIN),
        *(pytest.param(*each, True, marks=pytest.mark.slow) for each in COMPILED),
    ],
)
def test_with_and_without_a_pass(name, build, ops, compiles, monkeypatch, request):
    if compiles:
        request.getfixturevalue("compiling")
    sketch = Sketch()
    y = build(sketch)
    assert sketch.ops(y) == ops
    monkeypatch.setenv("SDOPS_SKIP_PASSES", name)
    assert sketch.ops(y) != ops


@pytest.mark.usefixtures("compiling")
def test_the_shallower_gradient_is_computed_first(monkeypatch):
    s = Sketch()
    grad = s.tanh_bp(s.input(3), s.input(3))
    results = s.abs(s.cumsum(grad)), s.negative(grad)
    assert s.ops(*results) == ["tanh_bp", "negative", "cumsum", "abs"]
    monkeypatch.setenv("SDOPS_SKIP_PASSES", "order_results")
    assert s.ops(*results) == ["tanh_bp", "cumsum", "abs", "negative"]


def test_every_pass_is_tested():
    assert {"order_results", *(name for name, *_ in PLAIN + COMPILED)} == set(passes.NAMES)


def test_an_unknown_pass_is_an_error(monkeypatch):
    monkeypatch.setenv("SDOPS_SKIP_PASSES", "fuse,fold_constant")
    sketch = Sketch()
    with pytest.raises(sdops.SdopsError, match=r"SDOPS_SKIP_PASSES: .* 'fold_constants'"):
        sketch.run(sketch.input(1))


def unlike_layer_norm(s):
    x = s.input(4, 4)
    centred = s.subtract(x, mean(s, x))
    return s.divide(centred, s.sqrt(s.add(mean(s, s.square(centred), [0]), 0.25)))


def unlike_gelu(s):
    x = s.input(40)
    return s.multiply(x, s.add(s.erf(s.multiply(x, 0.7071)), 1))


def gelu_that_broadcasts(s):
    x = s.input(4)
    return s.multiply(x, s.add(s.erf(s.divide(x, math.sqrt(2))), np.ones((1, 1), np.float32)))


def padding_with_ones(s):
    return s.conv(s.pad(s.input(1, 5, 3), [[0, 0], [1, 1], [0, 0]], 1), s.random(2, 3, 4))


def padding_of_channels(s):
    return s.conv(s.pad(s.input(1, 5, 2), [[0, 0], [1, 1], [0, 1]]), s.random(2, 3, 4))


def batch_norm_far_from_zero(s):
    x = s.feed(s.random(5, 3) + 1e5)
    return s.batchnorm(x, np.full(3, 1e5, np.float32), np.full(3, 0.7, np.float32))


def zeros_of_both_signs(s):
    x = s.feed(-np.ones(2, np.float32))
    return s.stack(*(s.reciprocal(s.lrelu(x, alpha=zero)) for zero in (0.0, -0.0)))


@pytest.mark.parametrize(
    ("build", "kept"),
    [
        (unlike_layer_norm, "sqrt"),
        (unlike_gelu, "erf"),
        (gelu_that_broadcasts, "erf"),
        (padding_with_ones, "pad"),
        (padding_of_channels, "pad"),
        (batch_norm_far_from_zero, "batchnorm"),
        (zeros_of_both_signs, "lrelu"),
    ],
)
def test_a_near_miss_is_left_alone(build, kept):
    sketch = Sketch()
    assert kept in sketch.ops(build(sketch))


def test_random_and_stateful_nodes_are_neither_folded_nor_merged():
    s = Sketch()
    graph = s.builder.build([s.random_normal([4]), s.random_normal([4]), s.get_seed()])
    first = list(graph.run().values())
    sdops.execute("set_seed", 99)
    second = list(graph.run().values())
    assert len({each.tobytes() for each in first[:2] + second[:2]}) == 4
    assert second[2] == 99


def test_a_node_that_only_has_to_come_first_still_runs():
    s = Sketch()
    x = s.feed(np.array([np.nan], np.float32))
    y = s.shape_of(x, after=s.identity(s.check_numerics(x)))
    with pytest.raises(sdops.SdopsError, match="check_numerics"):
        s.run(y)


def test_a_check_that_is_only_passed_along_still_runs():
    s = Sketch()
    y, _ = s.identity_n(s.input(1), s.check_numerics(s.feed(np.array([np.nan], np.float32))))
    with pytest.raises(sdops.SdopsError, match="check_numerics"):
        s.run(y)


def test_a_constant_that_fails_raises_at_its_node():
    s = Sketch()
    y = s.add(s.feed(np.ones(200, int)), s.floordiv(np.ones(200, int), 0, name="quotient"))
    with pytest.raises(ValueError, match=r"^node 'quotient' \(floordiv\): y"):
        s.run(y)


def test_a_plan_keeps_no_large_array_made_from_small_constants():
    s = Sketch()
    assert s.ops(s.exp(s.fill([1000], 1.0))) == []
    assert s.ops(s.fill([1000, 1000], 1.0)) == ["fill"]


def test_a_tensor_is_not_merged_into_a_twin_of_which_less_is_known(compiling, monkeypatch):
    monkeypatch.setenv("SDOPS_SKIP_PASSES", "fold_constants")
    s = Sketch()
    x, shape = s.input(6), s.builder.constant([2, 3])
    vague, exact = s.reshape(x, s.identity(shape)), s.reshape(x, shape)
    assert "exp" in s.ops(s.sin(vague), s.exp(exact))
