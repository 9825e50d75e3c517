"""Typical graphs need one plan for many sizes, and guards choose among the plans of others."""

import numpy as np
import pytest

from sdops import SdopsError
from tests.compiler import random_graphs  # noqa: F401 (it declares drop_last)
from tests.executor.support import Sketch, assert_close, plans_of, run_portable

pytestmark = pytest.mark.usefixtures("compiling")


def count_plans(s, y, requests):
    """Checks each request against the nodes as written, and returns the number of plans made."""
    graph, plain = s.builder.build({"y": y}), s.builder.build({"y": y})
    for feeds in requests:
        assert_close(graph.run(feeds)["y"], run_portable(plain, feeds)["y"])
    return len(plans_of(graph))


def size(s, x, axis):
    return s.gather(s.shape_of(x), axis)


def transformer_block(s, x, past=None):
    """Returns a block of width 16 with two heads, with the shape arithmetic that exporters emit."""

    def dense(x, rows, columns):
        return s.matmul(x, s.random(rows, columns) / 4) + s.random(columns)

    def heads(x):
        shape = s.concat(s.slice(s.shape_of(x), [0], [2]), [2, -1])
        return s.transpose(s.reshape(x, shape), [0, 2, 1, 3])

    query, key, value = map(heads, s.split(dense(s.layer_norm(x), 16, 48), -1, count=3))
    if past is not None:
        key, value = s.concat(past, key, axis=2), s.concat(past, value, axis=2)
    total = size(s, key, 2)
    rows, columns = s.range(total - size(s, x, 1), total), s.range(np.int64(0), total)
    scores = s.matmul(query, key, transpose_b=True) / 4
    scores = s.select(s.greater_equal(s.expand_dims(rows, 1), columns), scores, -1e9)
    mixed = s.transpose(s.matmul(s.softmax(scores), value), [0, 2, 1, 3])
    x = x + dense(s.reshape(mixed, s.shape_of(x)), 16, 16)
    return x + dense(s.gelu(dense(s.layer_norm(x), 16, 32)), 32, 16)


def test_an_encoder_has_one_plan_for_all_lengths():
    s = Sketch()
    tokens, mask = (s.builder.input(name, (None, None), "int64") for name in ("tokens", "mask"))
    positions = s.strided_slice(s.random(128, 16), [0], s.stack(size(s, tokens, 1)))
    x = s.gather(s.random(50, 16), tokens) + positions
    y = transformer_block(s, x * s.expand_dims(s.cast(mask, dtype="float32"), -1))
    # The first request's sizes coincide with each other, and later ones with the weights'.
    shapes = [(2, 2), (2, 16), (3, 7), (8, 8), (16, 32), (2, 48), (5, 50), (2, 127)]
    requests = [{"tokens": s.rng.integers(0, 50, x), "mask": np.ones(x, "int64")} for x in shapes]
    assert count_plans(s, y, requests) == 1


def test_a_decoder_has_one_plan_for_all_lengths_of_its_past():
    s = Sketch()
    x, past = s.builder.input("x", (None, None, 16)), s.builder.input("past", (None, 2, None, 8))
    requests = [{"x": s.random(1, 1, 16), "past": s.random(1, 2, n, 8)} for n in range(2, 70, 3)]
    assert count_plans(s, transformer_block(s, x, past), requests) == 1


@pytest.mark.parametrize("options", [{"padding": "same"}, {"pads": [1]}, {}], ids=str)
def test_a_strided_network_has_one_plan_for_all_images(options):
    s = Sketch()
    x = s.builder.input("x", (None, 3, None, None))
    options = options | {"channels_first": True}
    x = s.relu(s.conv(x, s.random(3, 3, 3, 8), strides=[2], **options))
    x = s.max_pool(x, [3, 3], [2, 2], ceil_mode="pads" in options, **options)
    x = x + s.conv(x, s.random(3, 3, 8, 8), pads=[1], channels_first=True)
    x = s.depthwise_conv(x, s.random(3, 3, 8, 1), strides=[2], **options)
    y = s.matmul(s.reduce_mean(x, [2, 3]), s.random(8, 5))
    shapes = [(32, 32), *((n, 75 - n) for n in range(32, 41)), (64, 97)]
    assert count_plans(s, y, [{"x": s.random(1, 3, *each)} for each in shapes]) == 1


def test_a_step_needs_no_plan_of_its_own():
    s = Sketch()
    x, step = s.builder.input("x", (None,)), s.builder.input("step", (1,), "int64")
    y = s.strided_slice(x, [0], [0], step, end_mask=1) * 2
    pairs = [(20, 2), (20, 3), (9, 4), (2, 7)]
    assert count_plans(s, y, [{"x": s.random(n), "step": [k]} for n, k in pairs]) == 1


def test_each_axis_that_is_fed_has_one_plan():
    s = Sketch()
    x, axis = s.builder.input("x", (None,) * 4), s.builder.input("axis", (), "int64")
    y = s.gather(s.concat(x, x, axis=axis), [0, 3], axis) * 2
    requests = [{"x": s.random(2, n, 4, n), "axis": k} for n in (2, 5) for k in (2, 3, -3)]
    assert count_plans(s, y, requests) == 3


def test_a_symbol_that_a_guard_has_fixed_reaches_a_shape_function_as_an_int():
    s = Sketch()
    x = s.builder.input("x", (None, 4))
    y = s.concat(x + s.random(4, 4), s.drop_last(x))
    assert count_plans(s, y, [{"x": s.random(4, 4)}]) == 1


def test_a_symbol_that_a_later_guard_fixes_reaches_a_body_as_an_int():
    s = Sketch("float64")
    x = s.builder.input("x", (1, None, None, 1), "float64")
    y = s.resize(x, s.slice(s.shape_of(x), [1], [2]) * 2, method="cubic") + s.random(8, 6, 1)
    assert count_plans(s, y, [{"x": s.random(1, 4, 3, 1)}]) == 1


def test_a_convolution_may_have_a_single_row_of_windows():
    s = Sketch()
    x = s.builder.input("x", (None, None, None, 3))
    y = s.conv(x, s.random(2, 2, 3, 4), strides=[3])
    y = s.squeeze(y, [1]) + 1
    assert count_plans(s, y, [{"x": s.random(2, n, 9, 3)} for n in (2, 4)]) == 1


def test_padding_to_a_multiple_has_one_plan_for_every_remainder():
    s = Sketch()
    x = s.builder.input("x", (None, 3))
    after = s.mod(-size(s, x, 0), 4)
    paddings = s.reshape(s.concat([0], s.stack(after), [0, 0]), [2, 2])
    y = s.reduce_max(s.reshape(s.pad(x, paddings), [-1, 4, 3]) + 1, [1])
    assert count_plans(s, y, [{"x": s.random(n, 3)} for n in range(8, 17)]) == 1


@pytest.mark.parametrize("rows", [2**62, 2**63 - 1])
def test_an_array_too_large_to_make_is_refused_though_a_program_would_read_it(rows):
    s = Sketch()
    x = s.broadcast_to(s.random(6), s.builder.input("shape", (2,), "int64"))
    graph = s.builder.build(s.reduce_sum(x * 2) * 2)
    with pytest.raises(SdopsError, match=r"broadcast_to.*array_bytes"):
        graph.run({"shape": [rows, 6]})


def test_sizes_that_are_too_complex_for_symbols_get_a_plan_each():
    s = Sketch()
    y = s.reshape(s.builder.input("x", (None,) * 9), [-1]) * 2
    assert count_plans(s, y, [{"x": s.random(*[2] * 8, n)} for n in (2, 3, 2)]) == 2
