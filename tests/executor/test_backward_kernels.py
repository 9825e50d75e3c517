"""Backward graphs run in compiled programs, and give what the ops as written give."""

import numpy as np
import pytest

import sdops
from sdops.executor import steps
from tests.executor.support import Sketch, assert_all_compiled, assert_close, plans_of, run_portable

pytestmark = pytest.mark.usefixtures("compiling")
slow = pytest.mark.slow
REPLAY = steps._replay_op_by_op


def assert_gradients_compile(s, y):
    """Differentiates `y` by every float feed, and compares the program with the portable bodies."""
    step = sdops.grad(s.builder.build({"y": y}), upstream="upstream")
    feeds = s.feeds | {"upstream": s.random(*y.shape)}
    profile = step.profile(feeds)
    assert_all_compiled(profile.records)
    for name, want in run_portable(step, feeds).items():
        assert_close(profile.results[name], want)


@pytest.mark.parametrize(
    ("x", "weights", "arguments"),
    [
        ((3, 9, 8, 5), (3, 3, 5, 7), {"padding": "same"}),
        # There are several chunks of pixels, and several units of rows.
        pytest.param((5, 24, 22, 24), (3, 3, 24, 7), {"pads": [1]}, marks=slow),
        pytest.param(
            (2, 6, 11, 9),
            (2, 3, 3, 10),
            {"strides": [2, 3], "dilations": [2, 1], "channels_first": True},
            marks=slow,
        ),
        pytest.param((2, 7, 7, 19), (3, 4, 1, 19), {"pads": [1]}, marks=slow),
        pytest.param((1, 300, 1), (5, 1, 90), {}, marks=slow),
        pytest.param((2, 4, 5, 4, 2), (2, 2, 3, 2, 3), {"padding": "same"}, marks=slow),
    ],
)
def test_convolution(x, weights, arguments):
    s = Sketch()
    assert_gradients_compile(
        s, s.conv(s.input(*x), s.input(*weights), s.input(weights[-1]), **arguments)
    )


def test_an_infinite_fed_weight_meets_no_padding(monkeypatch):
    # The program faults on purpose, and its ops run one by one.
    monkeypatch.setattr(steps, "_replay_op_by_op", REPLAY)
    s = Sketch()
    weights = np.float32([np.inf, 1, 1]).reshape(3, 1, 1)
    y = s.conv_transpose(s.feed(np.ones((1, 2, 1), np.float32)), s.feed(weights))
    assert s.run(s.abs(y)).ravel().tolist() == [np.inf, np.inf, 2, 1]


@pytest.mark.parametrize("op", ["max_pool", "avg_pool"])
@pytest.mark.parametrize(
    ("x", "window", "arguments"),
    [
        ((2, 7, 8, 19), ([3, 3], [2, 2]), {"padding": "same"}),
        pytest.param((2, 3, 9, 7), ([2, 2], [3, 2]), {"channels_first": True}, marks=slow),
        pytest.param((2, 10, 16), ([3], [2]), {"ceil_mode": True, "pads": [1, 0]}, marks=slow),
    ],
)
def test_pooling(op, x, window, arguments):
    s = Sketch()
    ties = s.feed(s.random(*x).round())
    assert_gradients_compile(s, s.builder.op(op, ties, *window, **arguments))


def batch_norm(s):
    y, *statistics = s.fused_batch_norm(
        s.input(4, 3, 5), *map(s.input, [3] * 4), momentum=0.9, axis=1
    )
    return y + s.mergeadd(*statistics)[:, None]


@slow
@pytest.mark.parametrize(
    "make",
    [
        batch_norm,
        lambda s: s.softmax(s.input(3, 5, 4), axis=1),
        lambda s: s.layer_norm(s.input(3, 20), s.input(20), s.input(20)),
        lambda s: s.gelu(s.relu6(4 * s.input(3, 40, 33) @ s.input(33, 5))),
        lambda s: s.reduce_mean(s.input(3, 4, 5), [0, -1]) * s.reduce_sum(s.input(2, 4), 0),
        lambda s: s.einsum(s.input(2, 3, 4), s.input(4, 5, 2), equation="...c,cde->...ed"),
        lambda s: s.input(4, 6, 3)[None, 1::2, -1] * s.input(3),
        lambda s: s.softmax_cross_entropy_loss_with_logits(s.input(4, 3), s.input(4, 3), axis=0),
    ],
)
def test_other_layers(make):
    s = Sketch()
    assert_gradients_compile(s, make(s))


def test_the_gradient_of_an_einsum_that_broadcasts():
    s = Sketch()
    a, b, grad = s.input(1, 3), s.input(2, 3), s.input(2)
    s.checked(*s.einsum_bp(a, b, grad=grad, equation="ij,ij->i"))


def classifier(*, dropout):
    s = Sketch()
    x, labels = s.builder.input("x", (None, 3, None, None)), s.builder.input("y", (None,), "int32")
    for channels in (3, 8):
        x = s.conv(x, s.random(3, 3, channels, 8) / 5, pads=[1], channels_first=True)
        x = s.max_pool(s.relu(x), [2], channels_first=True)
    features = s.reduce_mean(x, [2, 3])
    features = s.dropout(features, keep_prob=0.5) if dropout else features
    losses = s.sparse_softmax_cross_entropy_loss_with_logits(labels, features @ s.random(8, 4))
    graph = s.builder.build({"loss": s.reduce_mean(losses)})
    return sdops.grad(graph, wrt=graph.weights)


def batch(size, height, width):
    images = np.random.default_rng(size).normal(size=(size, 3, height, width))
    return {"x": images.astype(np.float32), "y": np.arange(size, dtype=np.int32) % 4}


@slow
@pytest.mark.parametrize("dropout", [False, True])
def test_one_plan_trains_on_any_batch_with_the_same_bits_on_any_threads(dropout):
    step, before = classifier(dropout=dropout), sdops.get_num_threads()
    batches = [batch(*sizes) | step.weights for sizes in [(6, 12, 16), (40, 32, 28), (3, 20, 12)]]
    runs = []
    try:
        for threads in (1, 3):
            sdops.set_num_threads(threads)
            runs.append([step.run(feeds, seed=1) for feeds in batches])
    finally:
        sdops.set_num_threads(before)
    np.testing.assert_equal(*runs)
    (plan,) = plans_of(step)
    assert len(plan.steps) == (5 if dropout else 1)
    for name, want in step.run(batches[0], seed=1, optimize=False).items():
        assert_close(runs[0][0][name], want)


@slow
def test_a_label_out_of_range_is_named(monkeypatch):
    monkeypatch.setattr(steps, "_replay_op_by_op", REPLAY)
    step = classifier(dropout=False)
    for outputs in (["loss"], list(step.outputs)[1:]):
        with pytest.raises(sdops.SdopsError, match=r"labels .*\[0, 4\)"):
            step.run(batch(2, 8, 8) | {"y": [1, 4]}, outputs)


def test_results_share_no_memory_though_only_some_are_copied():
    s = Sketch()
    x = s.input(2, 3)
    y = s.tanh(x) + 1
    graph = s.builder.build({"a": y, "b": y, "c": x, "d": s.transpose(y)})
    arrays = [*graph.run(s.feeds).values(), *s.feeds.values()]
    assert not any(np.shares_memory(a, b) for at, a in enumerate(arrays) for b in arrays[:at])
