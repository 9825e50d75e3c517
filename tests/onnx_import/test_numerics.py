"""Values and gradients that a naive formula gets wrong, against NumPy and SciPy in float64."""

import numpy as np
import pytest
from onnx import TensorProto, helper
from scipy import signal, special

import sdops
from sdops.importers import onnx as backend
from tests.onnx_import.support import assert_close, model_of, parsed, run_here

INF = np.inf
SHAPES = ["exact", "unranked"]


def single(op, opset, *inputs, outputs=1, shape="exact", **attributes):
    """A model of one node, and its feeds."""
    feeds = {f"x{at}": np.asarray(each) for at, each in enumerate(inputs)}
    node = helper.make_node(op, feeds, [f"y{at}" for at in range(outputs)], **attributes)
    return model_of([node], feeds, node.output, opset, shape=shape), feeds


def gradient(model, feeds, of="y0", by="x0"):
    return sdops.grad(backend.prepare(model).graph, of, [by]).run(feeds)[f"grad/{by}"]


FAR_FROM_ZERO = np.float32([[[10000, 10001, 10002]]])
STANDARDIZED = np.float32([[[-1, 0, 1]]]) * 1.5**0.5
ONE, ZERO = np.ones(1, np.float32), np.zeros(1, np.float32)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("op", "opset", "operands", "attributes"),
    [
        *(("MeanVarianceNormalization", opset, (), {"axes": [2]}) for opset in (9, 13, 18, 29)),
        ("LayerNormalization", 17, (ONE,), {"axis": 1}),
        ("LayerNormalization", 18, (ONE, ZERO), {"axis": -1}),
        ("GroupNormalization", 21, (ONE, ZERO), {"num_groups": 1}),
        ("InstanceNormalization", 22, (ONE, ZERO), {}),
        ("BatchNormalization", 15, (ONE, ZERO, ZERO, ONE), {"training_mode": 1, "outputs": 3}),
    ],
)
def test_a_variance_survives_a_large_mean(op, opset, operands, attributes, shape):
    y = run_here(*single(op, opset, FAR_FROM_ZERO, *operands, shape=shape, **attributes))[0]
    assert_close([y], [STANDARDIZED])


@pytest.mark.parametrize("shape", SHAPES)
def test_layer_statistics_survive_a_large_mean(shape):
    model = single("LayerNormalization", 17, FAR_FROM_ZERO, ONE, axis=1, outputs=3, shape=shape)
    assert_close(run_here(*model)[1:], list(np.float32([10001, 1.5**0.5]).reshape(2, 1, 1, 1)))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_mean_variance_normalization_of_equal_values_is_zero(dtype):
    x = np.full((7, 2), 0.125 if dtype == "float64" else 1000.1, dtype)
    model, feeds = single("MeanVarianceNormalization", 13, x, axes=[0])
    assert_close(run_here(model, feeds), [np.zeros_like(x)], atol=0)


@pytest.mark.parametrize("op", ["LayerNormalization", "RMSNormalization"])
def test_an_axis_beyond_an_undeclared_rank_is_an_error(op):
    with pytest.raises(sdops.SdopsError, match="axis 3 is out of range"):
        run_here(*single(op, 23, FAR_FROM_ZERO, ONE, axis=3, shape="unranked"))


MASKED = np.float32([[0, 0], [-INF, -INF], [1, -INF]])


@pytest.mark.parametrize("keepdims", [0, 1])
def test_a_masked_row_has_no_gradient_through_two_reductions(keepdims):
    model = parsed(
        f"""g (float[a, b] x) => (float y) {{
            rows = ReduceLogSumExp <axes = [1], keepdims = {keepdims}> (x)
            y = ReduceLogSumExp <keepdims = 0> (rows)
        }}""",
        13,
    )
    got = gradient(model, {"x": MASKED[:2]}, "y", "x")
    assert_close([got], [np.float32([[0.5, 0.5], [0, 0]])])


@pytest.mark.parametrize("keepdims", [0, 1])
@pytest.mark.parametrize(
    ("x", "axes", "want"),
    [
        (MASKED, [1], [[0.5, 0.5], [0, 0], [1, 0]]),
        (MASKED, None, special.softmax(MASKED)),
        (MASKED[1], None, [0, 0]),
    ],
)
def test_a_masked_row_has_no_gradient(x, axes, want, keepdims):
    model, feeds = single("ReduceLogSumExp", 13, x, axes=axes, keepdims=keepdims)
    assert_close([gradient(model, feeds)], [np.float32(want)])


def test_masked_elements_have_no_gradient_in_a_running_total():
    x = np.float32([[-INF, -INF, 0, -INF, 0, -INF], [-INF] * 6])
    want = np.float32([[0, 0, 3, 0, 1, 0], [0] * 6])
    assert_close([gradient(*single("LogCumSumExp", 29, x, axis=1))], [want])


@pytest.mark.parametrize(
    ("x", "want"),
    [
        (np.float32([[-INF, -INF], [-INF, 2], [INF, 1], [INF, -INF]]), [-INF, 2, INF, INF]),
        (np.float32([[np.nan, 1], [np.nan, -INF], [np.nan, INF]]), [np.nan] * 3),
        (np.zeros((2, 0), np.float32), [-INF, -INF]),
        (np.int32([[1000, 1000, 1000], [-7, -900, -900]]), [1001, -7]),
    ],
)
def test_log_sum_exp_at_the_extremes(x, want):
    model, feeds = single("ReduceLogSumExp", 13, x, axes=[1], keepdims=0)
    assert_close(run_here(model, feeds), [np.array(want, x.dtype)])


@pytest.mark.parametrize("p", [2, 3])
@pytest.mark.parametrize(("op", "window"), [("GlobalLpPool", None), ("LpPool", [2])])
def test_a_window_of_zeros_has_no_gradient(op, window, p):
    x = np.float32([[[0, 0], [3, 4]]])
    model, feeds = single(op, 22, x, p=p, kernel_shape=window)
    want = (x / np.linalg.norm([3, 4], p)) ** (p - 1)
    assert_close([gradient(model, feeds)], [want.astype(np.float32)])


def test_quantization_divides_at_the_precision_of_its_scale():
    x, scale = np.arange(1, 2000, dtype=np.float16), np.float16(0.3)
    model, feeds = single("QuantizeLinear", 23, x, scale, output_dtype=TensorProto.INT16)
    want = np.rint(x / scale).astype(np.int16)
    assert (want != np.rint(x / np.float32(scale))).any()
    assert_close(run_here(model, feeds), [want])


@pytest.mark.parametrize("shape", SHAPES)
def test_an_integer_product_takes_a_zero_point_for_each_row(shape):
    a, b = np.random.default_rng(0).integers(0, 256, (2, 3, 3), np.uint8)
    zeros = np.uint8([1, 100, 200])
    want = (a.astype(np.int32) - zeros[:, None]) @ (b.astype(np.int32) - zeros)
    assert_close(run_here(*single("MatMulInteger", 10, a, b, zeros, zeros, shape=shape)), [want])


def test_col2im_sums_complex_numbers():
    x = np.complex64([[[1 + 2j, 3j], [5, 7 - 1j]]])
    got = run_here(*single("Col2Im", 18, x, [3], [2]))
    assert_close(got, [np.complex64([[[1 + 2j, 5 + 3j, 7 - 1j]]])])


def test_unique_sorts_complex_numbers():
    x = np.complex64([2 + 1j, 1 + 3j, 2 - 1j, 1 + 3j, 1])
    want = np.unique(x, return_index=True, return_inverse=True, return_counts=True)
    assert_close(run_here(*single("Unique", 11, x, outputs=4)), want)


@pytest.mark.parametrize("dtype", ["bool", "complex64"])
def test_upsampling_to_the_nearest_takes_any_dtype(dtype):
    x = np.eye(2).astype(dtype)
    assert_close(run_here(*single("Upsample", 9, x, np.float32([1, 2]))), [x.repeat(2, 1)])


@pytest.mark.parametrize("dtype", ["float64", "int32"])
@pytest.mark.parametrize(("op", "window"), [("HannWindow", "hann"), ("BlackmanWindow", "blackman")])
def test_a_window_is_as_precise_as_its_dtype(op, window, dtype):
    code = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    want = signal.get_window(window, 10).round(15).astype(dtype)
    assert_close(run_here(*single(op, 17, 10, output_datatype=code)), [want], 0, 1e-14)
