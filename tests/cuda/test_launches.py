"""How many launches, waits and uploads the work takes, which the emulator can count."""

import numpy as np
import pytest

import sdops
from sdops.helpers.cuda.staged import stages
from sdops.registry import dispatch
from sdops.registry.binding import Binder
from tests.compiler.test_control_flow import while_loop
from tests.executor.support import Sketch, assert_close, plans_of


def counted(cupy, emulator, graph, feeds):
    """Returns the counts of a warm run on device arrays, which must give the CPU's results."""
    placed = {name: cupy.asarray(x) for name, x in feeds.items()}
    graph.run(placed)
    with emulator.counting() as counts:
        results = graph.run(placed)
    for name, want in graph.run(feeds, optimize=False).items():
        assert_close(results[name].get(), want)
    return counts


def starts(counts):
    return counts.launches + [each.name for each in counts.library_calls]


def chain(s, x):
    return s.select(x > 0, s.gelu(x * 2 + s.input(40)), s.exp(x)) / 3


def layer_norm(s, x):
    return s.relu(s.layer_norm(x, s.random(40), s.random(40)))


def layer_norm_in_parts(s, x):
    centred = x - s.reduce_mean(x, -1, keep_dims=True)
    variance = s.reduce_mean(centred**2, -1, keep_dims=True)
    return centred / s.sqrt(variance + 1e-5) * s.random(40) + s.random(40)


def softmax(s, x):
    return s.softmax(s.transpose(x), axis=1)


@pytest.mark.parametrize("build", [chain, layer_norm, layer_norm_in_parts, softmax])
def test_a_graph_of_one_launch(cupy, emulator, build):
    s = Sketch()
    counts = counted(cupy, emulator, s.builder.build(build(s, s.input(3, 5, 40))), s.feeds)
    assert (len(starts(counts)), counts.waits, counts.uploads) == (1, 0, 0)


@pytest.mark.parametrize("op", ["gelu", "softmax", "layer_norm", "reduce_mean"])
def test_a_call_of_one_launch(cupy, emulator, op):
    x = cupy.asarray(Sketch().random(6, 80))[:, ::2]
    with emulator.counting() as counts:
        y = sdops.execute(op, x)
    assert (len(starts(counts)), counts.waits) == (1, 0)
    assert_close(y.get(), sdops.execute(op, x.get()))


@pytest.mark.parametrize("channels_first", [False, True])
@pytest.mark.parametrize(
    ("op", "weights", "most"),
    [
        ("conv", (3, 3, 8, 4), 3),
        ("conv", (3, 3, 4, 4), 3),
        ("conv", (1, 1, 8, 4), 2),
        ("conv_transpose", (3, 3, 4, 8), 2),
        ("depthwise_conv", (3, 3, 8, 1), 1),
    ],
)
def test_a_convolution_takes_few_launches(cupy, emulator, op, weights, most, channels_first):
    s, arguments = Sketch(), {"padding": "same", "channels_first": channels_first}
    w, bias = s.random(*weights), s.random(8 if op == "depthwise_conv" else 4)
    x = s.input(*((2, 8, 30, 20) if channels_first else (2, 30, 20, 8)))
    graph = s.builder.build(s.relu(s.builder.op(op, x, w, bias, **arguments)))
    in_graph = counted(cupy, emulator, graph, s.feeds)
    operands = list(map(cupy.asarray, (s.feeds["x0"], w, bias)))
    with emulator.counting() as alone:
        sdops.execute(op, *operands, **arguments)
    assert [(len(starts(each)), each.waits) for each in (in_graph, alone)] == [(most, 0)] * 2


def embeddings():
    b, rng = sdops.GraphBuilder(), np.random.default_rng(0)
    ids = [b.input(name, (None, None), "int64") for name in ("words", "kinds")]
    rows = [b.op("gather", rng.random((9, 8), "f"), x, name=f"{x.name} rows") for x in ids]
    y = b.op("layer_norm", rows[0] + rows[1]) @ rng.random((8, 8), "f")
    return b.build({"y": b.op("gather", y, ids[0][0] % 2, 1)})


def test_a_run_waits_once_for_all_its_indices(cupy, emulator):
    ids = np.arange(6).reshape(2, 3)
    assert counted(cupy, emulator, embeddings(), {"words": ids, "kinds": ids + 3}).waits == 1


@pytest.mark.parametrize("bad", [9, -10, 2**40])
def test_a_bad_index_raises_the_error_of_the_cpu(cupy, bad):
    graph, ids = embeddings(), np.arange(6).reshape(2, 3)
    feeds = {"words": ids, "kinds": np.where(ids == 4, bad, ids)}
    with pytest.raises(sdops.SdopsError, match="kinds rows") as expected:
        graph.run(feeds)
    with pytest.raises(type(expected.value)) as caught:
        graph.run(feeds, device="cuda")
    assert str(caught.value) == str(expected.value)
    feeds["kinds"] = ids
    assert_close(graph.run(feeds, device="cuda")["y"].get(), graph.run(feeds)["y"])


def test_a_new_shape_needs_no_plan_kernel_or_constant(cupy, emulator):
    graph = embeddings()

    def run(*shape):
        ids = cupy.asarray(np.ones(shape, np.int64))
        with emulator.counting() as counts:
            graph.run({"words": ids, "kinds": ids})
        return len(plans_of(graph)), stages._module.cache_info().misses, counts.uploads

    plans, kernels, uploads = run(2, 3)
    assert uploads == 3
    assert [run(5, 7), run(3, 40)] == [(plans, kernels, 0)] * 2


def test_a_planned_node_is_neither_bound_nor_inferred(cupy, monkeypatch):
    b = sdops.GraphBuilder()
    x = b.op("cumsum", b.op("tanh", b.input("x", (None, 4))), 1)
    graph = b.build({"y": b.op("dropout", b.op("lgamma", x), keep_prob=0.5)})
    graph.run({"x": cupy.ones((3, 4), "f")})
    for owner, name in ((dispatch, "infer_outputs"), (Binder, "bind"), (Binder, "check_dtypes")):
        monkeypatch.setattr(owner, name, None)
    got = graph.run({"x": cupy.ones((5, 4), "f")}, seed=1)["y"].get()
    monkeypatch.undo()
    assert_close(got, graph.run({"x": np.ones((5, 4), "f")}, seed=1)["y"])


def test_a_loop_that_python_calls_counts_on_the_host(cupy, emulator):
    b = sdops.GraphBuilder()
    operands = [b.constant(0), b.input("x", (None,))]
    _, y = while_loop(
        b, operands, lambda b, i, x: i < 3, lambda b, i, x: [i + 1, b.op("concat", x, x + 1)]
    )
    assert counted(cupy, emulator, b.build({"y": y}), {"x": np.float32([0, 5])}).waits == 0


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_a_16_bit_product_is_not_widened_but_is_summed_in_float32(cupy, emulator, dtype):
    s = Sketch(dtype)
    a, b = np.ones((2, 3, 4096), dtype), np.ones((4096, 5), dtype)
    graph, operands = s.builder.build({"y": s.feed(a) @ b}), list(map(cupy.asarray, (a, b)))
    with emulator.counting() as counts:
        results = sdops.execute("matmul", *operands), graph.run({"x0": operands[0]})["y"]
    calls = [(each.operands, each.compute) for each in counts.library_calls]
    assert (counts.launches, calls) == ([], [((dtype,) * 3, "float32")] * 2)
    for each in results:  # A 16-bit sum of ones would stop at 2048 or less.
        np.testing.assert_array_equal(each.get(), np.full((2, 3, 5), 4096, dtype), strict=True)


@pytest.mark.peer
def test_a_run_of_minilm_waits_once(cupy, emulator):
    from huggingface_hub import hf_hub_download

    graph = sdops.load(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    for length in (5, 9):
        ids = np.random.default_rng(0).integers(0, 30522, (2, length))
        feeds = {"input_ids": ids, "attention_mask": 1 - (ids % 5 == 0), "token_type_ids": ids % 2}
        with emulator.counting() as counts:
            (got,) = graph.run(feeds, device="cuda").values()
    assert (counts.waits, counts.uploads) == (1, len(feeds))
    assert len(starts(counts)) < 150
    np.testing.assert_allclose(got.get(), *graph.run(feeds).values(), rtol=0, atol=1e-4)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning", "ignore:::keras")
def test_a_run_of_resnet50_never_waits(cupy, emulator, tf, tmp_path):
    from tests.importers import keras_models

    model = keras_models.make("ResNet50", 32)
    keras_models.write_frozen(model, tmp_path / "model.pb")
    graph, (x,) = sdops.load(tmp_path / "model.pb"), keras_models.example_inputs(model)
    for _ in range(2):
        with emulator.counting() as counts:
            (got,) = graph.run({"input": x}, device="cuda").values()
    assert (counts.waits, counts.uploads) == (0, 1)
    assert len(starts(counts)) < 3 * 53  # It has 53 convolutions.
    np.testing.assert_allclose(got.get(), *keras_models.predict(model, [x]), rtol=0, atol=1e-4)
