"""The generated kernels and the programs of them give what the CPU's portable bodies give.

NVRTC compiles each kernel that these tests meet, since g++ accepts some code that it would not.
"""

import random

import numpy as np
import pytest

import sdops
from sdops.core import dtypes
from sdops.executor import steps
from sdops.helpers.cuda.staged import builder, convolution, primitives, stages
from sdops.helpers.cuda.staged.source import Source
from tests.compiler import test_control_flow as loops
from tests.compiler.random_graphs import RandomGraph
from tests.compiler.support import bits, outcome
from tests.compiler.test_random_graphs import assert_agrees
from tests.cuda.support import on_cpu, on_cuda
from tests.cuda.test_compiling import assert_text_compiles
from tests.executor.support import Sketch, assert_close, replayed_only_to_fail, run_portable


@pytest.fixture(autouse=True)
def _judged_by_nvrtc(cupy, monkeypatch):
    sources, load = [], stages.Launch.load

    def recorded(launch, *where):
        sources.append(launch.source)
        return load(launch, *where)

    monkeypatch.setattr(stages.Launch, "load", recorded)
    yield
    for source in sources:
        assert_text_compiles(cupy, source)


def seeds(quick, slow):
    return pytest.mark.parametrize(
        "seed",
        [*range(quick), *(pytest.param(x, marks=pytest.mark.slow) for x in range(quick, slow))],
    )


def run_on_cuda(graph, feeds):
    return {name: x.get() for name, x in graph.run(feeds, device="cuda").items()}


def assert_compiled_and_right(graph, feeds):
    profile = graph.profile(feeds, device="cuda")
    helpers = {part for each in profile.records for part in each.helper.split(" + ")}
    assert all(each == "view" or each.startswith("cuda.staged.") for each in helpers), helpers
    for name, want in run_portable(graph, feeds).items():
        assert_close(profile.results[name].get(), want)
        assert_close(run_on_cuda(graph, feeds)[name], want)


def open_input(s, x, fixed=()):
    """Feeds x, in a random memory order, with each size open but those of the `fixed` axes."""
    order = s.rng.permutation(x.ndim)
    name = f"x{len(s.feeds)}"
    s.feeds[name] = x.transpose(order).copy()
    shape = [x.shape[axis] if axis in fixed else None for axis in order]
    return s.transpose(s.builder.input(name, shape, x.dtype), np.argsort(order))


@pytest.mark.slow
@pytest.mark.parametrize("name", [*dtypes.BOOL, *dtypes.INTEGERS, "float32", "float64"])
def test_every_primitive_compiles(cupy, name):
    code, dtype = Source(), np.dtype(name)
    x = code.number(1, dtype)
    for function, count in primitives.ARITY[dtype.kind].items():
        code.apply(function, *[x] * count)
    for target in dtypes.BOOL + dtypes.REALS:
        code.cast(x, dtypes.as_dtype(target))
    assert_text_compiles(cupy, code.launch("every", 1).source)


def draw_convolution(rng):
    """Returns an op, the shapes of its input, weights and bias, and its arguments."""
    op, rank = rng.choice(["conv", "conv", "conv_transpose", "depthwise_conv"]), rng.randint(1, 3)
    groups, channels, filters = (rng.choice([1, 1, 2, 3]) for _ in range(3))
    kernel, strides, dilations = ([rng.randint(1, 3) for _ in range(rank)] for _ in range(3))
    arguments = {"strides": strides, "dilations": dilations, "channels_first": rng.random() < 0.5}
    arguments["padding"] = rng.choice(["valid", "same", "same_lower"])
    if arguments["padding"] == "valid":
        arguments["pads"] = [rng.randint(0, 2) for _ in range(2 * rank)]
    weights, inputs, outputs = (channels, groups * filters), groups * channels, groups * filters
    if op == "depthwise_conv":
        weights, inputs = (groups, filters), groups
    elif op == "conv_transpose":
        inputs, outputs, arguments["groups"] = outputs, inputs, groups
        if arguments["padding"] == "valid":
            arguments["output_padding"] = [rng.randint(0, 3)]
    batch, pixels = rng.randint(1, 3), [rng.randint(7, 9) for _ in range(rank)]
    x = (batch, inputs, *pixels) if arguments["channels_first"] else (batch, *pixels, inputs)
    return op, (x, (*kernel, *weights), (outputs,)), arguments


@seeds(4, 30)
def test_a_random_convolution(seed, monkeypatch):
    rng = random.Random(seed)
    op, shapes, arguments = draw_convolution(rng)
    s = Sketch(rng.choice(["float32", "float32", "float64", "float16"]), seed)
    x, weights, bias = (s.random(*shape) for shape in shapes)
    bias = bias if rng.random() < 0.7 else None
    assert_close(*(run(op, x, weights, bias, **arguments)[0] for run in (on_cuda, on_cpu)))
    # A small bound splits the batch, or leaves only the direct kernel.
    monkeypatch.setattr(convolution, "_MAX_MATRIX_BYTES", rng.choice([2**31, 2**31, 2**12, 2**8]))
    order = s.rng.permutation(weights.ndim)
    stored = s.transpose(weights.transpose(order).copy(), np.argsort(order))
    x = open_input(s, x, [1 if arguments["channels_first"] else x.ndim - 1])
    y = s.builder.op(op, x, stored, bias, **arguments)
    assert_compiled_and_right(s.builder.build(s.tanh(y) if seed % 2 else y), s.feeds)


@pytest.mark.parametrize(("batch", "launches"), [(1, 1), (5, 3)])
def test_a_batch_too_large_for_one_matrix_is_split(emulator, monkeypatch, batch, launches):
    monkeypatch.setattr(convolution, "_MAX_MATRIX_BYTES", 2 * 4 * 4 * 3 * 3 * 2 * 4)
    s = Sketch()
    y = s.conv(s.input(batch, 6, 6, 2), s.random(3, 3, 2, 3)) + s.input(batch, 4, 4, 3)
    with emulator.counting() as counts:
        assert_close(run_on_cuda(s.builder.build(y), s.feeds)[y.name], s.run(y))
    assert counts.launches.count("im2col") == launches


@seeds(3, 20)
def test_a_random_product(seed):
    rng = random.Random(seed)
    s = Sketch(rng.choice(["float32", "float64", "float16"]), seed)
    *batch, rows, depth, columns = (rng.choice([1, 2, 3, 5]) for _ in range(rng.randint(3, 6)))
    flags = {name: rng.random() < 0.5 for name in ("transpose_a", "transpose_b")}
    arrays = []
    for matrix, flag in zip(((rows, depth), (depth, columns)), flags.values(), strict=True):
        own = [rng.choice([1, size, size]) for size in batch][rng.randint(0, 1) :]
        shape = (depth,) if rng.random() < 0.15 else (*own, *matrix[:: -1 if flag else 1])
        arrays.append(s.random(*shape))
    assert_close(*(run("matmul", *arrays, **flags)[0] for run in (on_cuda, on_cpu)))
    a, b = (open_input(s, each) for each in arrays)
    a = s.reverse(a, [rng.randrange(arrays[0].ndim)]) if seed % 3 == 0 else a
    assert_compiled_and_right(s.builder.build(s.matmul(a, b, **flags)), s.feeds)


@seeds(2, 10)
def test_a_random_pool(seed):
    rng, s = random.Random(seed), Sketch(seed=seed)
    rank = rng.randint(1, 3)
    kernel, strides, dilations = ([rng.randint(1, 3) for _ in range(rank)] for _ in range(3))
    arguments = {"dilations": dilations, "pads": [rng.randint(0, 3) for _ in range(2 * rank)]}
    flags = ["ceil_mode", "channels_first", *["count_padding"] * (seed % 2)]
    arguments |= {name: rng.random() < 0.5 for name in flags}
    x = open_input(s, s.random(2, *[7] * (rank + 1)))
    y = s.builder.op("avg_pool" if seed % 2 else "max_pool", x, kernel, strides, **arguments)
    assert_compiled_and_right(s.builder.build(y), s.feeds)


@pytest.mark.parametrize(
    "op",
    [
        "reduce_mean",
        "log_softmax",
        *(
            pytest.param(x, marks=pytest.mark.slow)
            for x in ("reduce_norm2", "reduce_min", "layer_norm")
        ),
    ],
)
@pytest.mark.parametrize("axis", [0, 1])
def test_rows_of_any_length(op, axis):
    """Teams of each size, rows that are cut into parts, and more rows than one grid holds."""
    b, rng = sdops.GraphBuilder(), np.random.default_rng(0)
    named = {"log_softmax": {"axis": axis}}.get(op, {"axes": [axis]})
    graph = b.build({"y": b.op(op, b.input("x", (None, None)), **named)})
    sizes = (2, 9000), (5, 3), (9, 40), (33, 5), (130, 3), (700, 33), (4097, 2), (9001, 3)
    for shape in sizes:
        # No row is nearly constant, which would magnify the rounding of its mean.
        x = (rng.random(shape) + np.arange(shape[0])[:, None] % 2 * 2).astype("f")
        exact = sdops.execute(op, x.astype("d").T if axis else x.astype("d"), **named)
        assert_close(run_on_cuda(graph, {"x": x.T if axis else x})["y"], exact.astype("f"))


def test_constants_keep_their_strides():
    s = Sketch()
    table = s.random(200, 120)
    x = s.input(50, 60)
    views = table[::-4, :60], table.T[:50, 7:67], np.broadcast_to(table[3, :60], (50, 60))
    assert_compiled_and_right(s.builder.build([x + each for each in views]), s.feeds)


def test_a_fusion_with_too_many_arguments_is_split(monkeypatch):
    monkeypatch.setattr(builder, "MAX_WORDS", 6)
    s = Sketch()
    y = s.input(3) + s.input(3) * s.input(3) - s.input(3)
    graph = s.builder.build(y)
    assert_compiled_and_right(graph, s.feeds)
    assert len(graph.profile(s.feeds, device="cuda").records) == 3


@seeds(1, 5)
@pytest.mark.filterwarnings("ignore:drop_last ran on the host")
def test_a_random_graph_at_a_series_of_shapes(seed):
    source = RandomGraph(seed)
    graph, series = source.build(), source.series()
    results = [outcome(run_on_cuda, graph, feeds) for feeds in series]
    for feeds, got in zip(series, results, strict=True):
        assert_agrees(got, graph, feeds)
    fresh = source.build()
    again = [outcome(run_on_cuda, fresh, feeds) for feeds in reversed(series)]
    assert list(map(bits, reversed(again))) == list(map(bits, results))


def test_a_counted_loop_never_waits(cupy, emulator, monkeypatch):
    monkeypatch.setattr(steps, "_replay_op_by_op", replayed_only_to_fail)
    graph, s = loops.recurrent_layer("int64", "all"), Sketch()
    for length in (3, 8):
        x, h = s.random(length, 2, 5), s.random(2, 6)
        with emulator.counting() as counts:
            results = graph.run({"x": x, "h": h}, device="cuda")
        assert_close(results["states"].get(), loops.by_numpy(x, h))
        assert results["i"].item() == length
    assert counts.waits == 0


def test_a_loop_whose_end_depends_on_data():
    profile = loops.collatz().profile({"n": 27}, device="cuda")
    assert profile.results["count"].item() == 111  # From sequence A006577 of the OEIS.
    assert "cuda.staged.loop" in profile.records[-1].helper
