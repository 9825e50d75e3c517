"""The passes keep quantised values as integers where that is valid, and only there."""

import numpy as np
import pytest

from sdops.helpers.cpu import workload
from tests.executor.support import Sketch


@pytest.fixture(autouse=True)
def _unfused(monkeypatch):
    monkeypatch.setattr(workload, "OPERATIONS_WORTH_COMPILING", np.inf)


def floats(s, shape, scales=(), *, is_fed=True, dtype="int8", step=None):
    """Returns dequantised integers, with parameters of the shape `scales`."""
    x, zeros = (np.asarray(s.rng.integers(100, size=each), dtype) for each in (shape, scales))
    scale = np.asarray(step or s.rng.uniform(0.01, 0.1, scales), np.float32)
    return s.dequantize(s.feed(x) if is_fed else x, scale, zeros * (step is None))


def stored(s, shape, scales=(), **options):
    return floats(s, shape, scales, is_fed=False, **options)


def first(s, y):
    return next(op for op in s.ops(y) if op.endswith(("matmul", "conv")))


@pytest.mark.parametrize(
    ("left", "right", "options", "op"),
    [
        ((), (3,), {}, "integer_matmul"),
        ((3, 1), (3, 1), {"transpose_b": True}, "integer_matmul"),
        ((3,), (), {"transpose_a": True}, "integer_matmul"),
        ((3,), (), {}, "matmul"),
        ((), (3, 1), {}, "matmul"),
    ],
)
def test_scales_must_not_vary_within_a_sum(left, right, options, op):
    s = Sketch()
    y = s.matmul(floats(s, (2, 3, 3), left), stored(s, (3, 3), right), **options)
    assert first(s, y) == op
    assert s.ops(y).count("dequantize") == (op == "matmul")  # The weights' one is folded.


@pytest.mark.parametrize(
    ("left", "right", "op"),
    [((), (4, 1, 1), "integer_conv"), ((2, 1), (), "conv"), ((), (2, 1), "conv")],
)
def test_a_convolution_of_transposed_weights(left, right, op):
    s = Sketch()
    weights = s.transpose(stored(s, (4, 2, 3), right), [2, 1, 0])
    y = s.conv(floats(s, (1, 2, 5), left), weights, s.random(4), channels_first=True, pads=1)
    assert first(s, y) == op


@pytest.mark.parametrize("has_bias", [False, True])
def test_the_output_scale_joins_the_factor_and_the_bias(has_bias):
    s = Sketch()
    y = s.matmul(floats(s, (9, 3), step=0.5), stored(s, (3, 4), step=0.125))
    y = s.add(np.float32([3, -70, 0.5, 9]), y) if has_bias else y
    ops = s.ops(s.quantize(y, np.float32(8), np.uint8(9)))
    assert ops == ["integer_matmul", "cast", "multiply", *["add"] * has_bias, "quantize"]


def test_wider_integers_and_float_inputs_keep_a_float_product():
    s = Sketch()
    assert first(s, s.matmul(floats(s, (2, 3), dtype="int16"), stored(s, (3, 4)))) == "matmul"
    s = Sketch()
    assert s.ops(s.matmul(s.input(2, 3), stored(s, (3, 4)))) == ["matmul"]


@pytest.mark.parametrize(("scales", "gathers"), [((), 1), ((4,), 1), ((6, 1), 3)])
def test_only_the_gathered_rows_of_a_table_are_dequantised(scales, gathers):
    s = Sketch()
    y = s.gather(stored(s, (6, 4), scales), s.feed(np.array([[5, 0], [-1, 2]])), wrap_negative=True)
    assert s.ops(y) == ["gather"] * gathers + ["dequantize"]


@pytest.mark.parametrize(
    ("step", "scale", "zero", "is_moved"),
    [(0.3, 0.3, 0, True), (0.3, 0.2, 0, False), (0.3, 0.3, 1, False), (-0.3, -0.3, 0, False)],
)
def test_pooling_stays_in_integers_only_between_equal_parameters(step, scale, zero, is_moved):
    s = Sketch()
    x = s.reshape(floats(s, (12,), step=step), [1, 6, 2])
    ops = s.ops(s.quantize(s.max_pool(x, [2]), np.float32(scale), np.int8(zero)))
    assert (ops == ["reshape", "max_pool"]) == is_moved


def test_only_the_parts_of_a_join_that_differ_are_quantised_again():
    s = Sketch()
    joined = s.concat(floats(s, (2, 3), step=0.3), floats(s, (2, 4)), axis=1)
    assert s.ops(s.quantize(joined, np.float32(0.3), 0)) == ["dequantize", "quantize", "concat"]
