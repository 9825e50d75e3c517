"""Worked examples and edge cases, with their values written out."""

import numpy as np
import pytest

import sdops
from sdops.registry.dispatch import unpack
from tests.ops.case import Call
from tests.ops.test_cases import execute

INF, NAN = np.inf, np.nan
X, ONES = [-1.0, 0, 1, 2], [1.0] * 4
DENSE = "softmax_cross_entropy_loss_with_logits"
GRU = [[1.0]], [[0.5]], [[0.1, 0.2], [0.3, 0.4]], [[0.5], [0.6]], [0, 0.1], [0.2]
RNN = [[[1.0]], [[2]], [[3]]], [[0.5]], [[0.25]], [0.1, 0.2]
MATRIX = [[1.0, 2], [3, 4]]
LOG_2 = np.log(2)

EXAMPLES = [
    ("rationaltanh", Call(X), [-0.998222, 0, 0.998222, 1.516093]),
    ("rationaltanh", Call([-INF, 1e30, 1e-20]), [-1.7159, 1.7159, 1.143933e-20]),
    ("rationaltanh_bp", Call(X, ONES), [0.802873, 1.143933, 0.802873, 0.265186]),
    ("rectifiedtanh", Call(X), [0, 0, 0.761594, 0.964028]),
    ("rectifiedtanh_bp", Call(X, ONES), [0, 0, 0.419974, 0.070651]),
    ("hardsigmoid", Call([-3, 0, 1, 2.5]), [0, 0.5, 0.7, 1]),
    ("hardsigmoid_bp", Call([-2.6, -2.5, 2.5, 2.6], ONES), [0, 0.2, 0.2, 0]),
    ("hardtanh_bp", Call([-1.1, -1, 1, 1.1], ONES), [0, 1, 1, 0]),
    ("softplus", Call([-1000, 1000.0]), [0, 1000]),
    ("SoftplusGrad", Call([-1000, 0, 1000.0], [2.0] * 3), [0, 1, 2]),
    ("SoftsignGrad", Call([1.0], [2.0]), [0.5]),
    ("sigmoid_bp", Call([-1000, 0, 20, 1000.0], ONES), [0, 0.25, 2.061154e-9, 0]),
    ("sigmoid_grad", Call([2.0], [0.25]), [0.375]),
    ("floordiv", Call(-7, 2), -4),
    ("mod", Call([-7, 7], [2, -2]), [1, -1]),
    ("truncatediv", Call(-7, 2), -3),
    ("truncatediv", Call(7.5, 0.5), 15),
    ("RealDiv", Call([1.0, -1, 0], 0), [INF, -INF, NAN]),
    ("realdiv_bp", Call([1.0, 2], 2.0, [3.0, 5]), ([1.5, 2.5], -3.25)),
    ("mod_bp", Call([-7.0, 7], 2.0, [1.0, 1]), ([1, 1], 1)),
    ("floordiv_bp", Call([-7.0, 7], 2.0, [1.0, 1]), ([0, 0], 0)),
    ("log1p", Call([1e-20, -1, -2]), [1e-20, -INF, NAN]),
    ("linear", Call([1, 2]), [1, 2]),
    ("shape_n", Call(MATRIX, 1), ([2, 2], [])),
    ("toggle_bits", Call(np.uint8([0, 5]), np.int32(7)), ([255, 250], -8)),
    ("to_int32", Call([-1.9, 1.9]), [-1, 1]),
    ("to_uint32", Call(np.int64([-1, 2**32 + 1])), [2**32 - 1, 1]),
    ("to_float16", Call([2049, 2051, 1e5]), [2048, 2052, INF]),
    ("MergeMaxIndex", Call([1, 5, 3], [4, 5, 2], [4, 0, 9]), [1, 0, 2]),
    ("mergemaxindex", Call([NAN, NAN], [-INF, NAN]), [1, 0]),
    ("sequence_mask", Call([1, 3, -1], i_args=[2]), [[1, 0], [1, 1], [0, 0]]),
    ("clip", Call([-2, NAN, 2], t_args=[-1, 1]), [-1, NAN, 1]),
    ("fill", Call([2], np.int8(3)), [3, 3]),
    ("rgb_to_hsv", Call([[1, 0, 0.5], [0, 0, 0]]), [[11 / 12, 1, 1], [0, 0, 0]]),
    ("hsv_to_rgb", Call([[1.5, 1, 1], [-0.5, 1, 1]]), [[1, 0, 0], [1, 0, 0]]),
    ("adjust_hue", Call([[[1.0, 0, 0]]], t_args=[-0.5]), [[[0, 1, 1]]]),
    ("adjust_saturation", Call([[[1, 0.5, 0.5]]], t_args=[4]), [[[1, 0, 0]]]),
    ("gruCell", Call(*GRU), ([[0.562177]], [[0.622459]], [[0.700689]], [[0.575768]])),
    ("static_rnn", Call(*RNN, [2]), ([[[0.664037]], [[0.898813]], [[0]]], [[0.898813]])),
    ("static_rnn", Call(*RNN, [[0.5]], [0]), (np.zeros((3, 1, 1)), [[0.5]])),
    (DENSE, Call([2, -INF], [1, 0]), 0),
    (DENSE, Call([1000, -1000.0], [0, 1]), 2000),
    (f"{DENSE}_grad", Call([2, -INF], [1, 0]), ([0, 0], [0, INF])),
    (f"{DENSE}_grad", Call([0.0, 0], [2, 0]), ([-1, 1], [LOG_2, LOG_2])),
    (f"sparse_{DENSE}_grad", Call(1, [0.0, 0]), [0.5, -0.5]),
    ("softmax_ce", Call([[2, -INF]], [[1, 0]]), ([[0]], 0, 1, 0)),
    ("softmax_ce", Call([[0.0, 0], [0, 0]], [0, 1]), ([[LOG_2], [LOG_2]], 2 * LOG_2, 2, 1)),
    ("softmax_ce", Call([[NAN, 0], [1, 2]], [7, 0], [0, 0]), ([[0], [0]], 0, 0, 0)),
    ("softmax_ce_grad", Call([[2, -INF]], [[1, 0]]), [[0, 0]]),
    ("softmax_ce_grad", Call([[NAN, 0], [1, 2]], [7, 0], [0, 0]), [[0, 0], [0, 0]]),
    ("softmax_ce_grad", Call([[0.0, 0]], [[2, 0]], grad=[[4]]), [[-6, 2]]),
    ("set_values_by_mask", Call([[NAN, 1], [2, 3]], [[0], [1]], 9), [[9, 9], [2, 3]]),
    ("scale_rows_by_col", Call(MATRIX, [[2], [10]]), [[2, 4], [30, 40]]),
    ("prefixsum_row", Call(MATRIX), [[1, 3], [3, 7]]),
    ("diagonalize", Call([[1, NAN], [INF, 4]]), [[1, 0], [0, 4]]),
    ("update_select_rows_by_rowidx", Call(MATRIX, MATRIX, [[1, 1]], 2, 1), [[1, 2], [-1, 0]]),
    ("update_select_rows_by_colidx", Call(MATRIX, MATRIX, [[1], [0]], 1, 0), [[4, 6], [4, 6]]),
]


def assert_near(got, want):
    for actual, expected in zip(got, want, strict=True):
        assert actual.shape == np.shape(expected)
        np.testing.assert_allclose(actual, expected, rtol=1e-5 if actual.dtype.kind == "f" else 0)


@pytest.mark.parametrize(("op", "call", "want"), EXAMPLES, ids=[each[0] for each in EXAMPLES])
def test_worked_examples(op, call, want):
    assert_near(execute(op, call), want if isinstance(want, tuple) else [want])


def test_the_gru_example_carries_the_states_gradient_through_both_gates():
    by_x, by_h, _, _, by_b_ru, by_b_c = sdops.ops.gruCell_bp(*GRU, [[0]], [[0]], [[0]], [[1]])
    found = np.concatenate([by_x[0], by_h[0], by_b_ru, by_b_c])
    want = [0.088077, 0.672675, 0.014191, -0.047163, 0.192181]
    np.testing.assert_allclose(found, want, atol=1e-6)


@pytest.mark.parametrize(
    ("op", "call", "names"),
    [
        ("rank", Call(MATRIX), ["int32"]),
        ("size", Call(MATRIX), ["int64"]),
        ("shapes_of", Call(1, MATRIX), ["int64", "int64"]),
        ("mergemaxindex", Call(X), ["int32"]),
        ("sequence_mask", Call([1]), ["bool"]),
        ("sequence_mask", Call([1], 2, i_args=[5]), ["float32"]),
        ("sequence_mask", Call([1], i_args=[2, 9], d_args=[5]), ["int32"]),
    ],
)
def test_output_dtypes(op, call, names):
    assert [each.dtype.name for each in unpack(execute(op, call))] == names


@pytest.mark.parametrize("label", [4, -1])
@pytest.mark.parametrize("suffix", ["", "_grad"])
def test_a_label_outside_the_classes_is_named(label, suffix):
    logits = np.zeros((2, 4), np.float32)
    with pytest.raises(ValueError, match=f"got {label} at labels"):
        sdops.execute(f"sparse_{DENSE}{suffix}", [0, label], logits)
    with pytest.raises(ValueError, match=f"got {label} at labels"):
        sdops.execute(f"softmax_ce{suffix}", logits, [0, label])


def test_the_padding_of_a_static_rnn_is_never_read():
    x = np.float32([[[1]], [[NAN]], [[INF]]])
    grads = np.ones((3, 1, 1), np.float32), [[1]]
    for op, rest in (("static_rnn", ([1],)), ("static_rnn_bp", (*grads, [1]))):
        dirty, clean = (sdops.execute(op, each, *RNN[1:], *rest) for each in (x, RNN[0]))
        assert_near(dirty, clean)
