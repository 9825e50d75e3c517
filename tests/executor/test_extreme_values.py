"""The staged kernels agree with the portable bodies on subnormals, signed zeros, inf and NaN."""

import itertools
import math
from functools import partial

import numpy as np
import pytest

import sdops
from sdops.compiler import passes
from sdops.compiler.view_ops import VIEW_OPS
from sdops.helpers.cpu.staged.lowering import LOWERINGS
from sdops.registry.dispatch import record_helpers, unpack
from tests.executor.support import (
    Sketch,
    assert_all_compiled,
    compiled_ops,
    fusable_ops,
    input_dtypes,
    run_portable,
)

pytestmark = pytest.mark.slow
DTYPES = ("float32", "float64")
each_dtype = pytest.mark.parametrize("dtype", DTYPES)
# Of two zeros, NumPy's maximum and minimum give either, depending on the processor.
EITHER_ZERO = {"maximum", "minimum", "clipbyvalue", "max_pool", "reduce_max", "reduce_min"}


def extremes(dtype):
    """Returns the values at which a float's behaviour changes, with both signs."""
    limits = np.finfo(dtype)
    tiny = [limits.smallest_subnormal, 5 * limits.smallest_subnormal, limits.smallest_normal / 3]
    small = [limits.smallest_normal, np.sqrt(limits.smallest_normal) / 8, limits.eps]
    large = [0.9 * np.sqrt(limits.max), 2 * np.sqrt(limits.max), limits.max, np.inf, np.nan]
    magnitudes = np.array([0, *tiny, *small, 1, 3, *large], dtype)
    return np.concatenate([magnitudes, -magnitudes])


def underflowing(dtype):
    """Returns values whose exponentials go from normal numbers, through the subnormals, to 0."""
    limits = np.finfo(dtype)
    ends = np.log([limits.smallest_normal, limits.smallest_subnormal])
    return np.arange(int(ends[0]) + 12, ends[1] - 3, -0.5).astype(dtype)


def assert_agrees(got, want, *, roundings=8, subnormals=1, signed_zeros=True):
    """Each element must match to its own precision, however small it is."""
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    if want.dtype.kind != "f":
        np.testing.assert_array_equal(got, want)
        return
    limits = np.finfo(want.dtype)
    rtol, atol = roundings * limits.eps, subnormals * limits.smallest_subnormal
    with np.errstate(over="ignore"):
        np.testing.assert_allclose(got, want, rtol=rtol, atol=atol)
    if signed_zeros:
        zeros = (got == 0) & (want == 0)
        np.testing.assert_array_equal(np.signbit(got[zeros]), np.signbit(want[zeros]))


def compiled_and_portable(sketch, outputs):
    """Returns each output from a run that is wholly compiled, paired with its portable value."""
    graph = sketch.builder.build(outputs)
    profile, portable = graph.profile(sketch.feeds), run_portable(graph, sketch.feeds)
    assert_all_compiled(profile.records)
    return [(profile.results[y.name], portable[y.name]) for y in outputs], profile.records


@pytest.fixture
def as_written(compiling, monkeypatch):
    """Every op reaches its kernel, even one that changes nothing."""
    monkeypatch.setenv("SDOPS_SKIP_PASSES", ",".join(each.__name__ for each in passes.REWRITES))


# The arguments to try, for the ops whose defaults are not enough.
ARGUMENTS = {
    "lrelu": [{"alpha": 0.25}, {"alpha": 0}, {"alpha": 2}],
    "elu": [{"alpha": 0.5}],
    "gelu": [{}, {"approximate": True}],
    "gelu_bp": [{}, {"approximate": True}],
    "equals": [{}, {"require_broadcast": False}],
    "not_equals": [{}, {"require_broadcast": False}],
    "cast": [{"dtype": each} for each in DTYPES],
    "change_precision": [{"dtype": each} for each in DTYPES],
}
# `test_fused_dtypes.py` tests these casts, on the values for which they are specified.
TO_OTHER_DTYPES = {"to_float16", "to_int32", "to_int64", "to_uint32", "to_uint64"}
TOLERANCES = {
    # x, which is near -14 there, multiplies the error of a subnormal erfc.
    "gelu": {"subnormals": 15},
}


def operands(count, dtype):
    """Returns every combination of extreme values. A lone operand also sweeps the tails."""
    if count > 1:
        return np.array(list(itertools.product(extremes(dtype), repeat=count))).T
    tails = np.concatenate([np.arange(0, 30, 0.0625), underflowing(dtype)])
    return [np.concatenate([extremes(dtype), tails, -tails], dtype=dtype)]


def fusable_calls():
    for dtype in DTYPES:
        for op in sorted({*fusable_ops(dtype)} - TO_OTHER_DTYPES):
            yield from ((op, dtype, arguments) for arguments in ARGUMENTS.get(op, [{}]))
    # Their defaults need erfc, which has no float64 kernel.
    yield from ((op, "float64", {"approximate": True}) for op in ("gelu", "gelu_bp"))


@pytest.mark.parametrize(("op", "dtype", "arguments"), list(fusable_calls()), ids=str)
def test_every_fusable_op(op, dtype, arguments, as_written):
    s, dtypes = Sketch(dtype), input_dtypes(op, dtype)
    inputs = zip(operands(len(dtypes), dtype), dtypes, strict=True)
    y = s.builder.op(
        op, *(s.feed(x > 0 if kind == "bool" else x) for x, kind in inputs), **arguments
    )
    ((got, want),), _ = compiled_and_portable(s, [y])
    tolerances = {} if arguments.get("approximate") else TOLERANCES.get(op, {})
    assert_agrees(got, want, signed_zeros=op not in EITHER_ZERO, **tolerances)


@each_dtype
def test_sine_and_cosine_are_accurate_at_any_size_and_beside_their_zeros(dtype, compiling):
    sizes = np.geomspace(1e-12, np.finfo(dtype).max / 2, 50_000)
    zeros = np.pi / 2 * np.concatenate([np.arange(50_000), np.rint(np.geomspace(1, 2**50, 50_000))])
    # Of all float32 and of all float64, these are the nearest to a multiple of pi / 2.
    nearest = 16367173 * 2.0**72 if dtype == "float32" else 6381956970095103 * 2.0**797
    x = np.concatenate([sizes, zeros, -sizes, [nearest]]).astype(dtype)
    s = Sketch(dtype)
    for op in ("sin", "cos"):
        want = getattr(np, op)(x.astype(np.longdouble)).astype(dtype)
        assert_agrees(s.run_compiled(s.builder.op(op, s.feed(x))), want, roundings=3)


def test_a_power_is_right_to_one_rounding(compiling):
    s = Sketch()
    bases = [*np.geomspace(1e-44, 1e38, 300), *(1 + np.geomspace(1e-7, 1, 50)), *range(-9, 10)]
    exponents = [*np.geomspace(1e-3, 1e9, 100), *np.arange(-40, 40, 0.5), 2**23 + 1, 2**24 - 1]
    x, y = np.float32(bases)[:, None], np.float32(exponents)
    with np.errstate(all="ignore"):
        want = (x.astype(float) ** y.astype(float)).astype("float32")
    assert_agrees(s.run_compiled(s.Pow(s.feed(x), s.feed(y))), want, roundings=1)


def pairs(dtype):
    """Returns every two extreme values, as rows. Their sums do not depend on an order."""
    return np.stack(operands(2, dtype), axis=1)


def logits(s):
    """Returns rows with two values each, among masked ones, in whole vectors and after them."""
    tail = underflowing(s.dtype)
    values = np.concatenate([pairs(s.dtype), np.stack([0 * tail, tail], axis=1)])
    rows = np.full((2, len(values), 37), -np.inf, s.dtype)
    rows[0, :, 3:5], rows[1, :, ::36] = values, values
    return s.feed(rows)


def normalized(s):
    rows = [pairs(s.dtype)]
    if s.dtype == "float32":
        # The portable body sums these in float64, where they are exact and do not overflow.
        constant = np.float32([12345.678, 1e10 / 3, 1e30, 3e38, 1e-40])[:, None].repeat(1000, 1)
        rows += [constant, np.tile(np.float32([[1e19, -1e19], [1e-20, -1e-20]]), 500)]
    return [s.layer_norm(s.feed(x), epsilon=epsilon) for x in rows for epsilon in (1e-5, 0)]


def reduced(s, op):
    x = pairs(s.dtype)
    return [s.builder.op(op, s.feed(x), [1]), s.builder.op(op, s.feed(x.T), [0])]


def chosen(s, op):
    x = pairs(s.dtype)
    return [s.builder.op(op, s.feed(each), 1) for each in (x, np.repeat(x, 20, axis=1))]


def pooled(s, op, **arguments):
    x = s.feed(pairs(s.dtype).T[None])
    return s.builder.op(op, x, [2], 1, pads=[1, 1], **arguments)


def multiplied(s):
    """Each sum is one product of extreme values, and one that adds nothing."""
    x = np.stack([extremes(s.dtype), np.zeros_like(extremes(s.dtype))])
    return [s.matmul(s.feed(x.T), right) for right in (x, s.feed(x))]


def convolved(s, op, channels):
    """Each window has one extreme value, and padding on one side that meets an extreme weight."""
    values = extremes(s.dtype)
    x = s.feed(np.tile(values[:, None, None, None], channels))
    weights = np.ones((2, 2, 1, len(values)), s.dtype)
    weights[0, 0] = values
    weights = weights.swapaxes(2, 3).copy() if op == "depthwise_conv" else weights
    return [s.builder.op(op, x, each, pads=[1]) for each in (weights, s.feed(weights))]


def table(s):
    """Returns extreme values from inside the program, which is where a view has to start."""
    return s.negative(s.feed(extremes(s.dtype).reshape(2, 1, -1)))


def image(s):
    """Returns two rows of two pixels, with an extreme value in one pixel of each channel."""
    values = extremes(s.dtype)
    pixels = np.ones((1, 2, 2, len(values)), s.dtype)
    pixels[0, 0, 1] = values
    return s.feed(pixels)


def transposed(s):
    """Each output is one extreme value times one extreme weight."""
    values = extremes(s.dtype)
    weights = np.tile(values[:, None], (2, 1, 1))
    return s.conv_transpose(s.feed(values[None, :, None]), weights, strides=2)


def every_index(s):
    """Returns the indices that swap the two halves of `table`."""
    return np.repeat([[[1]], [[0]]], len(extremes(s.dtype)) // 2, axis=2)


def split_at_each(s):
    """Each extreme value meets a tree for each, which writes to a column of its own."""
    values = extremes(s.dtype)
    count = len(values)
    nodes = np.arange(count, dtype=np.int32)
    splits = nodes * 0, values, nodes % 2 == 0, ~np.stack([nodes, nodes + count], 1)
    leaves = np.concatenate([values, values[::-1]])[:, None], np.tile(nodes, 2)
    return s.tree_ensemble(s.feed(values[:, None]), nodes, *splits, *leaves, columns=count)


def unpooled(s, op, **arguments):
    """Each element is in two windows, of which one has only that element."""
    x = s.feed(pairs(s.dtype).T[None])
    grad = s.feed(np.resize(extremes(s.dtype), (1, 3, x.shape[-1])))
    return s.builder.op(op, x, grad, [2], 1, pads=[1, 1], **arguments)


def weights_gradient(s):
    """Each weight's gradient is one extreme value, or the padding, times another."""
    values = s.feed(extremes(s.dtype)[None, None])
    return s.conv_weights_grad(values, values, [2, *[values.shape[-1]] * 2], pads=[1, 0])


def cross_entropy(s, op):
    x = logits(s)
    labels = np.arange(math.prod(x.shape[:-1])).reshape(x.shape[:-1]) % 5
    if op.endswith("_grad"):  # At a masked class, subtracting the label's 1 cancels no digits.
        labels = 1 + labels % 2
    if op.startswith("sparse"):
        return s.builder.op(op, s.feed(labels), x)
    return s.builder.op(op, x, s.feed(np.eye(x.shape[-1], dtype=s.dtype)[labels]))


BYTES = np.resize(np.uint8([0, 255, 128, 127, 1]), (2, 3, 4))
LOWERED = {
    "tree_ensemble": split_at_each,
    **{
        op: partial(cross_entropy, op=op)
        for loss in ("softmax", "sparse_softmax")
        for op in (f"{loss}_cross_entropy_loss_with_logits{end}" for end in ("", "_grad"))
    },
    "max_pool_bp": lambda s: unpooled(s, "max_pool_bp"),
    "avg_pool_bp": lambda s: [unpooled(s, "avg_pool_bp", count_padding=x) for x in (False, True)],
    "conv_weights_grad": weights_gradient,
    "strided_slice_update": lambda s: s.strided_slice_update(table(s), -0.0, [1], [2], [1]),
    "softmax": lambda s: s.softmax(logits(s)),
    "log_softmax": lambda s: s.log_softmax(logits(s)),
    "layer_norm": normalized,
    "reduce_sum": lambda s: reduced(s, "reduce_sum"),
    "reduce_mean": lambda s: reduced(s, "reduce_mean"),
    "reduce_max": lambda s: reduced(s, "reduce_max"),
    **{
        op: partial(reduced, op=op)
        for op in ("reduce_min", "reduce_prod", "reduce_norm2", "cumsum", "cumprod")
    },
    **{op: partial(chosen, op=op) for op in ("argmax", "argmin")},
    "reduce_any": lambda s: s.reduce_any(s.less(table(s), 0), [2]),
    "reduce_all": lambda s: s.reduce_all(s.less(table(s), 0), [2]),
    "sum_as": lambda s: s.sum_as(s.feed(pairs(s.dtype)), s.feed(pairs(s.dtype)[:, :1])),
    "max_pool": lambda s: pooled(s, "max_pool"),
    "avg_pool": lambda s: [pooled(s, "avg_pool", count_padding=each) for each in (False, True)],
    "matmul": multiplied,
    "integer_matmul": lambda s: s.integer_matmul(s.feed(BYTES[0]), BYTES[1].T, 255),
    "integer_conv": lambda s: s.integer_conv(s.feed(BYTES), BYTES.view("int8").mT, 255, 127),
    "dynamic_quantize": lambda s: s.dynamic_quantize(s.feed(extremes("float32")[:11])),
    "matmul_nbits": lambda s: s.matmul_nbits(
        s.feed(extremes("float32")[:, None]),
        np.arange(16, dtype=np.uint8)[:, None],
        np.ones((16, 1), np.float32),
        depth=1,
    ),
    "conv": lambda s: convolved(s, "conv", 1),
    "depthwise_conv": lambda s: convolved(s, "depthwise_conv", len(extremes(s.dtype))),
    "conv_transpose": transposed,
    "batchnorm": lambda s: s.batchnorm(
        s.transpose(table(s)),
        s.feed(np.array([0, 1], s.dtype)),
        s.feed(np.ones(2, s.dtype)),
        epsilon=0,
    ),
    "resize": lambda s: [
        s.resize(image(s), [3, 5], axes=[1, 2], method=x) for x in ("nearest", "linear")
    ],
    "resize_bilinear": lambda s: s.resize_bilinear(image(s), [3, 5]),
    "resize_nearest_neighbor": lambda s: s.resize_nearest_neighbor(image(s), [3, 5]),
    "gather": lambda s: s.gather(table(s), [1, 0, 1]),
    "gather_nd": lambda s: s.gather_nd(table(s), [[1, 0], [0, 0]]),
    "gather_elements": lambda s: s.gather_elements(table(s), every_index(s)),
    "scatter_nd_update": lambda s: s.scatter_nd_update(table(s), [[1], [0]], table(s)),
    "scatter_elements": lambda s: s.scatter_elements(table(s), every_index(s), table(s)),
    "reverse_sequence": lambda s: s.reverse_sequence(table(s), [3, 9], axis=2),
    "matrix_band_part": lambda s: s.matrix_band_part(table(s), 0, 9),
    "mirror_pad": lambda s: s.mirror_pad(table(s), [[1, 1], [0, 0], [2, 0]]),
    "stack": lambda s: s.stack(table(s), table(s), axis=-1),
    "tile": lambda s: s.tile(table(s), [1, 2, 2]),
    "depth_to_space": lambda s: s.depth_to_space(s.transpose(table(s)), block_size=2),
    "space_to_depth": lambda s: s.space_to_depth(s.transpose(table(s), [1, 0, 2]), block_size=2),
    "fill": lambda s: s.fill([3], s.feed(np.array(-0.0, s.dtype))),
    "zeros_as": lambda s: s.zeros_as(table(s)),
    "ones_as": lambda s: s.ones_as(table(s)),
    "range": lambda s: s.range(*np.array([0, 2**19, 1], s.dtype) * extremes(s.dtype)[1]),
    "onehot": lambda s: s.onehot(s.feed(np.arange(3)), 2, *np.array([np.nan, -0.0], s.dtype)),
    "sequence_mask": lambda s: s.sequence_mask(s.feed(np.arange(3)), 2, dtype=s.dtype),
    "concat": lambda s: s.concat(table(s), table(s), axis=1),
    "pad": lambda s: [s.pad(table(s), [[0, 0], [1, 0], [0, 2]], x) for x in (-0.0, np.nan)],
    "broadcast_to": lambda s: s.broadcast_to(table(s), [2, 3, len(extremes(s.dtype)) // 2]),
    "expand_dims": lambda s: s.expand_dims(table(s), 0),
    "reshape": lambda s: s.reshape(table(s), [-1]),
    "slice": lambda s: s.slice(table(s), [1, 0, 0], [1, 1, -1]),
    "split": lambda s: s.split(table(s), count=2),
    "split_v": lambda s: s.split_v(table(s), [1, 1], 0),
    "squeeze": lambda s: s.squeeze(table(s)),
    "strided_slice": lambda s: s.strided_slice(table(s), [1], [2], [1]),
    "transpose": lambda s: s.transpose(table(s)),
    "reverse": lambda s: s.reverse(table(s), [0, 2]),
    "ensure_shape": lambda s: s.ensure_shape(table(s), shape=[2, 1, -1]),
    "unstack": lambda s: s.unstack(table(s)),
}
# A sum of products that are all 0 or underflow has a sign that depends on the BLAS.
SUMS_OF_PRODUCTS = {
    "matmul",
    "conv",
    "depthwise_conv",
    "conv_transpose",
    "matmul_nbits",
    "conv_weights_grad",
}


@each_dtype
@pytest.mark.parametrize("op", [*LOWERINGS, *VIEW_OPS])
def test_every_lowering(op, dtype, as_written):
    s = Sketch(dtype)
    built = LOWERED[op](s)
    results, records = compiled_and_portable(s, built if isinstance(built, list) else unpack(built))
    assert op in compiled_ops(records)
    for got, want in results:
        assert_agrees(got, want, signed_zeros=op not in EITHER_ZERO | SUMS_OF_PRODUCTS)


@pytest.mark.parametrize(
    ("op", "x"),
    [("softmax", -90), ("softplus", -90), ("sigmoid", -88)],
)
def test_the_log_of_a_subnormal_probability_is_finite(op, x):
    s = Sketch()
    y = s.run_compiled(s.log(s.builder.op(op, s.feed(np.tile(np.float32([0, x]), (2**19, 1))))))
    np.testing.assert_allclose(y[:, 1], x, rtol=1e-7)


@each_dtype
@pytest.mark.parametrize("op", ["softmax", "log_softmax"])
def test_a_large_call_by_name_keeps_subnormal_shares(op, dtype):
    tail = underflowing(dtype)
    x = np.full((len(tail), 2**21 // len(tail) + 1), -10_000, dtype)
    x[:, 0], x[:, -1] = 0, tail
    with record_helpers() as used:
        got = sdops.execute(op, x)
    assert used[-1][0].function.__name__ == "staged"
    share = np.exp(tail.astype(np.longdouble)).astype(dtype)
    if op == "softmax":
        assert_agrees(got[:, -1], share)
        assert not got[:, 1:-1].any()
    else:
        assert_agrees(-got[:, 0], share, signed_zeros=False)


@pytest.mark.parametrize("op", ["softplus", "erfc", "sin"])
def test_a_result_does_not_depend_on_a_neighbour_on_a_slow_path(op, compiling):
    s, x = Sketch(), np.linspace(-100, 100, 100_000, dtype=np.float32)
    mixed = np.stack([x, np.full_like(x, -np.inf)], axis=1)
    alone, beside = (s.run_compiled(s.builder.op(op, s.feed(each))) for each in (x, mixed))
    np.testing.assert_array_equal(alone, beside[:, 0])


def test_a_folded_padding_still_meets_an_infinite_weight(compiling):
    s, weights = Sketch(), np.ones((2, 2, 30, 1), np.float32)
    weights[0, 0] = np.inf
    x = s.pad(s.feed(np.ones((1, 2, 2, 30), np.float32)), [[0, 0], [1, 0], [1, 0], [0, 0]])
    ((got, _),), records = compiled_and_portable(s, [s.depthwise_conv(x, weights)])
    assert compiled_ops(records) == ["depthwise_conv"]
    np.testing.assert_array_equal(got[0, ..., 0], [[np.nan, np.nan], [np.nan, np.inf]])


@pytest.mark.parametrize(
    ("mean", "variance", "scale", "is_folded"),
    [
        pytest.param(0, 4, 1, True, id="ordinary"),
        pytest.param(0, np.inf, 1, True, id="infinite variance"),
        pytest.param(0, 0, 1, False, id="no variance"),
        pytest.param(1, 1, np.inf, False, id="infinite scale"),
        pytest.param(1e-10, 1e-20, 1e30, False, id="factor overflows"),
        pytest.param(2, 1, 2e38, False, id="term overflows"),
        pytest.param(2, 1, 1.5e38, False, id="product overflows"),
    ],
)
def test_batch_norm_is_folded_only_where_that_keeps_its_values(mean, variance, scale, is_folded):
    s = Sketch()
    vectors = np.float32([[mean], [variance], [scale]])
    y = s.batchnorm(s.feed(extremes("float32")[:, None]), *vectors, epsilon=0)
    graph = s.builder.build(y)
    profile = graph.profile(s.feeds)
    assert_agrees(profile.results[y.name], run_portable(graph, s.feeds)[y.name])
    assert [each.ops for each in profile.records] == (
        [("multiply",), ("add",)] if is_folded else [("batchnorm",)]
    )
