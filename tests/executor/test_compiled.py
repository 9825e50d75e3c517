"""The staged kernels, against the references of the op cases and against the portable bodies."""

import numpy as np
import pytest
from scipy import special

import sdops
from sdops.compiler import passes
from sdops.compiler.view_ops import VIEW_OPS
from sdops.helpers.cpu import workload
from sdops.helpers.cpu.staged import tiles
from sdops.helpers.cpu.staged.lowering import LOWERINGS
from sdops.helpers.cpu.staged.primitives import FLOAT32_ONLY
from sdops.registry.dispatch import unpack
from tests.executor.support import Sketch, assert_close, compiled_ops, fusable_ops, run_portable
from tests.ops.case import Call, Maker
from tests.ops.cases import ALL_CASES
from tests.ops.test_cases import about, assert_same, each, samples


def compiled_and_plain(sketch, outputs):
    """Returns the ops that ran in programs. The results must be those of the portable bodies."""
    graph = sketch.builder.build(outputs)
    profile = graph.profile(sketch.feeds)
    for name, want in run_portable(graph, sketch.feeds).items():
        assert_close(profile.results[name], want)
        assert profile.results[name].flags.c_contiguous
    return compiled_ops(profile.records)


MORE_SAMPLES = {
    # Its own samples have only narrow rows.
    "gather": [Call(Maker("float32")(5, 2, 19), np.array([[4, 0], [2, 4]]))],
    # Its own samples are small enough to be folded.
    "range": [Call(*np.float32([3, 2**19, 1]))],
}


@each(
    [case for case in ALL_CASES if case.op in {*LOWERINGS, *VIEW_OPS, *fusable_ops(), "quantize"}]
)
def test_the_op_cases(case, compiling, monkeypatch):
    """A lowering may decline some of an op's samples, but not all."""
    # They would drop an op that changes nothing.
    monkeypatch.setenv("SDOPS_SKIP_PASSES", ",".join(each.__name__ for each in passes.REWRITES))
    read = {each.name for each in sdops.describe(case.op).inputs if each.by_value}
    names, ran = [each.name for each in sdops.describe(case.op).inputs], []
    if case.op == "tree_ensemble":  # Only constant trees are compiled.
        read.update(names[1:])
    dtype = next(x for x in ("float32", "bool", "int32", "uint8") if x in case.dtype_names())
    for call in [*samples(case, dtype), *MORE_SAMPLES.get(case.op, ())]:
        s = Sketch()
        inputs = [
            # A maximum with itself changes nothing, and starts the program.
            s.maximum(*[s.feed(x)] * 2)
            if getattr(x, "dtype", None) == "float32" and names[min(at, len(names) - 1)] not in read
            else s.feed(x)
            if dtype != "float32" and isinstance(x, np.ndarray)
            else x
            for at, x in enumerate(call.inputs)
        ]
        with about(call), np.errstate(all="ignore"):
            outputs = unpack(s.builder.op(case.op, *inputs, **call.arguments, name="tested"))
            profile = s.builder.build().profile(s.feeds, [y.name for y in outputs])
            want = unpack(case.reference(*call.inputs, **call.arguments))
            assert_same(list(profile.results.values()), want, case.tolerance)
        ran += compiled_ops(record for record in profile.records if record.node == "tested")
    assert case.op in ran


def sigmoid(x, dtype):
    """The op is 0 where the exponential overflows its dtype."""
    return np.where(np.isinf(np.exp(-x).astype(dtype)), 0, 1 / (1 + np.exp(-x)))


# Each takes x as a long double, and the dtype under test.
WIDE_REFERENCES = {
    "exp": lambda x, _: np.exp(x),
    "log": lambda x, _: np.log(x),
    "expm1": lambda x, _: np.expm1(x),
    "log1p": lambda x, _: np.log1p(x),
    "tanh": lambda x, _: np.tanh(x),
    "sigmoid": sigmoid,
    "softplus": lambda x, _: np.logaddexp(x, 0),
    "elu": lambda x, _: np.where(x > 0, x, np.expm1(x)),
    "erf": lambda x, _: special.erf(x.astype(float)),
    "erfc": lambda x, _: special.erfc(x.astype(float)),
}


@pytest.mark.parametrize(
    ("op", "dtype"),
    [(op, "float32") for op in WIDE_REFERENCES]
    + [(op, "float64") for op in WIDE_REFERENCES if op not in FLOAT32_ONLY],
)
def test_functions_are_right_to_a_few_roundings(op, dtype, compiling):
    limits = np.finfo(dtype)
    magnitudes = np.geomspace(limits.smallest_subnormal, limits.max / 2, 20_001)
    steps = np.linspace(0, 20, 40_001), np.arange(0, 800, 0.125)
    x = np.concatenate([magnitudes, *steps, [np.inf, np.nan]])
    x = np.concatenate([x, -x]).astype(dtype)
    s = Sketch()
    with np.errstate(all="ignore"):
        want = WIDE_REFERENCES[op](x.astype(np.longdouble), dtype).astype(dtype)
    got = s.run_compiled(getattr(s, op)(s.feed(x)))
    np.testing.assert_allclose(got, want, rtol=6 * limits.eps, atol=limits.smallest_subnormal)


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def draw_conv(s, rng):
    rank, first = pick(rng, 1, 2, 2, 3), pick(rng, False, True)
    groups, each, share = pick(
        rng, (1, 3, 20), (1, 19, 70), (2, 4, 5), (21, 1, 1), (64, 1, 1), (3, 1, 2)
    )
    shape = [2, *rng.integers(7, 12, rank), groups * each]
    kernel = rng.integers(1, 4, rank)
    weights = s.random(*kernel, each, groups * share)
    x = s.feed(np.moveaxis(s.random(*shape), -1, 1 if first else -1))
    window = {name: rng.integers(1, 3, rank).tolist() for name in ("strides", "dilations")}
    window |= pick(rng, {"padding": "same"}, {"pads": rng.integers(0, 3, 2 * rank).tolist()}, {})
    weights = s.feed(weights) if rng.random() < 0.3 else weights
    return s.conv(x, weights, s.random(groups * share), channels_first=first, **window)


def draw_matmul(s, rng):
    rows, depth, columns = pick(rng, 1, 24, 47), pick(rng, 1, 9, 300), pick(rng, 1, 64, 250)
    batches = pick(rng, ((), ()), ((2, 3), ()), ((2, 1), (3,)), ((), (2,)), ((2,), (1, 1)))
    flips = rng.random(2) < 0.5
    a = s.input(*batches[0], *(rows, depth)[:: -1 if flips[0] else 1])
    b = s.random(*batches[1], *(depth, columns)[:: -1 if flips[1] else 1])
    b = s.feed(b) if rng.random() < 0.5 else b
    return s.matmul(a, b, transpose_a=bool(flips[0]), transpose_b=bool(flips[1]))


def draw_pool(s, rng):
    first = pick(rng, False, True)
    x = s.feed(np.moveaxis(s.random(2, 9, 11, pick(rng, 5, 32)), -1, 1 if first else -1))
    window = pick(rng, {"padding": "same"}, {"pads": [1, 0, 2, 1]}, {"ceil_mode": True})
    op = pick(rng, "max_pool", "avg_pool")
    if op == "avg_pool" and "ceil_mode" not in window:
        window["count_padding"] = pick(rng, False, True)
    sizes = [pick(rng, 2, 3), pick(rng, 3, 8)], rng.integers(1, 4, 2)
    return s.builder.op(op, x, *sizes, channels_first=first, **window)


def draw_chain(s, rng):
    """Views and kernels in turn, so that each meets strides that it did not choose."""
    x = s.abs(s.input(*rng.permutation([2, 3, 6, 20])))
    for _ in range(6):
        rank = len(x.shape)
        axis = int(rng.integers(rank))
        axes = rng.permutation(rank)[: rng.integers(1, rank + 1)].tolist()
        x = pick(
            rng,
            lambda: s.transpose(x, rng.permutation(rank)),
            lambda: s.transpose(x, rng.permutation(rank)),
            lambda: s.reshape(x, x.shape[::-1]),
            lambda: s.strided_slice(x, [0] * rank, x.shape, rng.integers(1, 3, rank)),
            lambda: s.concat(x, s.input(*x.shape), axis=axis),
            lambda: s.pad(x, rng.integers(0, 2, (rank, 2)), 0.5),
            lambda: s.softmax(x, axis=axis),
            lambda: s.layer_norm(x, axes=axes, epsilon=1),
            lambda: s.add(x, s.reduce_mean(x, axes, keep_dims=True)),
            lambda: s.reduce_max(s.expand_dims(x, axis), [axis + 1]),
            lambda: s.gather(x, rng.integers(0, x.shape[0], 4)),
        )()
    return x


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(16))
@pytest.mark.parametrize("draw", [draw_conv, draw_matmul, draw_pool, draw_chain])
def test_drawn_graphs(draw, seed, compiling):
    s = Sketch("float64" if seed == 0 else "float32", seed)
    y = draw(s, s.rng)
    other = s.input(*(size if s.rng.random() < 0.6 else 1 for size in y.shape))
    outputs = [s.add(y, other)] if seed % 2 else [y]
    ran = compiled_and_plain(s, outputs)
    assert ran and (draw is draw_chain or ran[0] == y.name.split(":")[0].rstrip("_0123456789"))


@pytest.mark.parametrize("registers", [(16, 32), (32, 16)], ids=["avx2", "neon"])
def test_the_tiles_of_other_processors_give_the_same_bits(registers, compiling, monkeypatch):
    s = Sketch()
    y = s.conv(s.input(1, 9, 9, 5), s.random(3, 3, 5, 37))
    want = s.run_compiled(y)
    monkeypatch.setattr(tiles, "registers", lambda: registers)
    np.testing.assert_array_equal(s.run_compiled(y), want)


def test_tensors_that_share_a_buffer_are_each_fetched(compiling):
    s = Sketch()
    x = s.exp(s.input(4, 6))
    outputs = [x, s.reshape(x, [6, 4]), s.transpose(x), *s.split(x, count=2), s.less(x, 1)]
    assert compiled_and_plain(s, outputs) == ["exp", "reshape", "transpose", "split", "less"]


def test_a_bad_index_is_the_ops_own_error(compiling):
    s = Sketch()
    indices = np.array([1, 2, 0])
    y = s.exp(s.gather(s.input(5, 16), s.feed(indices), name="rows"))
    assert_close(s.run_compiled(y), np.exp(s.feeds["x0"][indices]))
    indices[1:] = 2**40, -1
    with pytest.raises(
        ValueError, match=r"^node 'rows' \(gather\): .* 1099511627776 at indices\[1\]"
    ):
        s.run(y)


def test_no_name_reaches_the_code(compiling):
    s = Sketch()
    name = '"); import os; os._exit(1) #\n'
    x = s.input(3)
    np.testing.assert_array_equal(
        s.run_compiled(s.negative(s.abs(x, name=name))), -abs(s.feeds["x0"])
    )


@pytest.mark.parametrize(
    "build",
    [
        lambda s: ("conv", s.random(2, 30, 30, 16), s.random(3, 3, 16, 200)),
        lambda s: ("depthwise_conv", s.random(2, 80, 80, 32), s.random(3, 3, 32, 1)),
        lambda s: ("max_pool", s.random(2, 200, 200, 32)[:, ::-1], 2),
        lambda s: ("softmax", s.random(2100, 1001)),
        lambda s: ("layer_norm", s.random(2100, 1001), s.random(1001)),
    ],
)
def test_a_large_call_by_name_uses_the_kernels(build, monkeypatch):
    call = build(Sketch())
    with sdops.registry.dispatch.record_helpers() as used:
        got = sdops.execute(*call)
    assert used[-1][0].function.__name__ == "staged"
    monkeypatch.setattr(workload, "WORTH_COMPILING", np.inf)
    assert_close(got, sdops.execute(*call))


def test_log_softmax_is_accurate_near_zero(compiling):
    s = Sketch()
    y = s.run_compiled(
        s.log_softmax(s.feed(np.array([[0, -30, -30], [1, 1, -np.inf]], np.float32)))
    )
    np.testing.assert_allclose(y[:, 0], [-2 * np.exp(-30), -np.log(2)], rtol=1e-6)


@pytest.mark.parametrize("step", [2**40, 2**62, 2**63 - 1])
def test_steps_that_would_overflow_a_kernels_offsets(step, compiling):
    s = Sketch()
    x, weights = s.abs(s.input(2, 5, 3)), s.random(2, 3, 1)
    pooled = s.max_pool(x, [9], 1, padding="same", dilations=step)
    given = abs(s.feeds["x0"])
    convolved = s.conv(x, weights, strides=step)
    profile = s.builder.build([pooled, convolved]).profile(s.feeds)
    assert compiled_ops(profile.records) == ["abs"]
    np.testing.assert_array_equal(
        profile.results[pooled.name], given
    )  # Only the middle tap meets x.
    np.testing.assert_array_equal(
        sdops.execute("max_pool", given, [9], 1, padding="same", dilations=step), given
    )
    want = np.einsum("bkc,kco->bo", given[:, :2], weights)[:, None]
    assert_close(profile.results[convolved.name], want)
