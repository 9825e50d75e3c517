"""Models whose weights have 16 bits or fewer, as ONNX Runtime's tools write them."""

import logging

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper
from onnx.numpy_helper import from_array
from onnx.reference import ReferenceEvaluator

import sdops
from sdops.core import dtypes
from sdops.core.errors import SdopsError
from sdops.helpers.cpu import workload
from tests.executor.support import compiled_ops
from tests.onnx_import.support import assert_close, loaded, model_of, run_here, session_of

RNG = np.random.default_rng(0)
IDS = {"ids": np.array([[3, 0, 49], [7, -2, 3]])}


def float_model():
    """An embedding and two layers, whose sizes are no multiples of a block or a panel."""
    shapes = {"table": (50, 64), "first": (64, 70), "bias": (70,), "second": (70, 9)}
    rng = np.random.default_rng(0)
    nodes = [
        helper.make_node("Gather", ["table", "ids"], ["rows"], "gather"),
        helper.make_node("MatMul", ["rows", "first"], ["product"], "first_layer"),
        helper.make_node("Add", ["product", "bias"], ["hidden"], "add"),
        helper.make_node("MatMul", ["hidden", "second"], ["y"], "second_layer"),
    ]
    stored = {name: rng.normal(0, 0.3, shape).astype(np.float32) for name, shape in shapes.items()}
    model = model_of(nodes, IDS, [], stored=stored, shape="symbolic")
    model.graph.output.append(helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None))
    return model


def to_float16(model):
    from onnxruntime.transformers.float16 import convert_float_to_float16

    return convert_float_to_float16(model, keep_io_types=True)


def to_nbits(model, qdq=False, **settings):
    from onnxruntime.quantization import QuantFormat
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    form = QuantFormat.QDQ if qdq else QuantFormat.QOperator
    quantizer = MatMulNBitsQuantizer(model, quant_format=form, **{"block_size": 32, **settings})
    quantizer.process()
    return quantizer.model.model


def to_bnb4(model, quant_type):
    from onnxruntime.quantization.matmul_bnb4_quantizer import MatMulBnb4Quantizer

    quantizer = MatMulBnb4Quantizer(model, quant_type, 64)
    quantizer.process()
    return quantizer.model.model


BOTH = {"op_types_to_quantize": ("MatMul", "Gather")}
TOOLS = {
    "float16": to_float16,
    "4 bits": to_nbits,
    "4 bits and int8": lambda x: to_nbits(x, is_symmetric=True, accuracy_level=4),
    "4 bits with zero points and int8": lambda x: to_nbits(x, accuracy_level=4),
    "4 bits in float16": lambda x: to_nbits(to_float16(x), **BOTH),
    "2 bits": lambda x: to_nbits(x, bits=2, block_size=16),
    "8 bits": lambda x: to_nbits(x, bits=8, block_size=256),
    "4-bit table": lambda x: to_nbits(x, is_symmetric=True, **BOTH),
    "QDQ": lambda x: to_nbits(x, qdq=True),
    "symmetric QDQ": lambda x: to_nbits(x, qdq=True, is_symmetric=True),
    "FP4": lambda x: to_bnb4(x, 0),
    "NF4": lambda x: to_bnb4(x, 1),
}


@pytest.fixture(autouse=True)
def restored_logging(monkeypatch):
    """ONNX Runtime's quantisers configure the root logger when they are imported."""
    monkeypatch.setattr(logging, "basicConfig", lambda **_: None)


@pytest.mark.parametrize("tool", TOOLS)
def test_a_converted_model_matches_onnxruntime_and_so_does_its_file(tool, tmp_path, monkeypatch):
    monkeypatch.setattr(workload, "WORTH_COMPILING", np.inf)
    monkeypatch.setattr(workload, "OPERATIONS_WORTH_COMPILING", np.inf)
    model = TOOLS[tool](float_model())
    want, graph = session_of(model).run(None, IDS), loaded(model, tmp_path)
    assert not np.array_equal(want, session_of(float_model()).run(None, IDS))
    graph.save(tmp_path / "saved.sdg")
    for each in (graph, sdops.load(tmp_path / "saved.sdg")):
        assert_close([each.run(IDS)["y"]], want, atol=4e-3 if "float16" in tool else 1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("tool", ["4 bits and int8", "4 bits in float16", "QDQ", "NF4"])
def test_a_converted_model_multiplies_packed_weights_in_a_kernel(tool, tmp_path):
    model = TOOLS[tool](float_model())
    profile = loaded(model, tmp_path).profile(IDS)
    assert compiled_ops(profile.records).count("matmul_nbits") == 2
    want = session_of(model).run(None, IDS)
    assert_close([profile.results["y"]], want, atol=4e-3 if "float16" in tool else 1e-5)


def one_node(op, feeds, stored, **attributes):
    names = [*feeds, *(name if x is not None else "" for name, x in stored.items())]
    node = helper.make_node(op, names, ["y"], domain="com.microsoft", **attributes)
    stored = {name: x for name, x in stored.items() if x is not None}
    return model_of([node], feeds, ["y"], stored=stored, shape="symbolic"), feeds


def floats(*shape):
    return RNG.normal(size=shape).astype(np.float32)


def codes(*shape):
    return RNG.integers(256, size=shape, dtype=np.uint8)


def nbits_node(width=40, attributes=(), **changes):
    stored = {"b": codes(5, 3, 8), "scales": floats(15), "zeros": None, "g": None, "bias": None}
    attributes = {"K": 40, "N": 5, "block_size": 16, **dict(attributes)}
    return one_node("MatMulNBits", {"a": floats(2, width)}, stored | changes, **attributes)


def bnb4_node(depth, width, count=None, **attributes):
    stored = {"b": codes(count or (depth * 5 + 1) // 2), "absmax": floats(-(-depth * 5 // 16))}
    attributes = {"K": depth, "N": 5, "block_size": 16, "quant_type": 1, **attributes}
    return one_node("MatMulBnb4", {"a": floats(2, width)}, stored, **attributes)


def gather_node(data, scales, zeros=None, **attributes):
    stored, ids = {"data": data, "scales": scales, "zeros": zeros}, np.array([[1, -3], [99, 2]])
    model, feeds = one_node(
        "GatherBlockQuantized", {"ids": ids}, stored, **{"block_size": 16, **attributes}
    )
    model.graph.node[0].input[:2] = "data", "ids"
    return model, feeds


def int4s(*shape):
    return RNG.integers(-8, 8, shape).astype(ml_dtypes.int4)


NODES = {
    "bias and flat zero points": nbits_node(zeros=codes(10), bias=floats(5)),
    "float zero points": nbits_node(zeros=floats(5, 3), attributes={"accuracy_level": 4}),
    "groups": nbits_node(zeros=floats(5, 3), g=RNG.integers(3, size=40, dtype=np.int32)),
    "odd depth": bnb4_node(7, 7),
    "bytes": gather_node(codes(4, 24), floats(4, 3), codes(4, 2)),
    "2 bits": gather_node(codes(4, 2, 8), floats(4, 2, 2), bits=2, quantize_axis=2),
    "8 bits": gather_node(codes(4, 20), floats(4, 2), codes(4, 2), bits=8),
    "along the blocks": gather_node(int4s(3, 40), floats(3, 3), int4s(3, 3), gather_axis=1),
    "after the blocks": gather_node(int4s(20, 4), floats(2, 4), gather_axis=1, quantize_axis=0),
    "float8": gather_node(floats(4, 5).astype(ml_dtypes.float8_e4m3fn), floats(1, 1), block_size=0),
}


@pytest.mark.parametrize("name", NODES)
def test_a_node_matches_onnxruntime(name, monkeypatch):
    monkeypatch.setenv("SDOPS_SKIP_PASSES", "compile")
    model, feeds = NODES[name]
    assert_close(run_here(model, feeds), session_of(model).run(None, feeds), atol=1e-4)


def test_bitsandbytes_weights_that_are_not_transposed(monkeypatch):
    """ONNX Runtime's CPU kernel ignores its specification here, so it only gives the weights."""
    monkeypatch.setenv("SDOPS_SKIP_PASSES", "compile")
    model, feeds = bnb4_node(8, 5, transB=0)
    (got,) = run_here(model, feeds)
    next(each for each in model.graph.node[0].attribute if each.name == "transB").i = 1
    (transposed,) = session_of(model).run(None, {"a": np.eye(8, dtype=np.float32)})
    assert_close([got], [feeds["a"] @ transposed.T])


@pytest.mark.parametrize(
    ("dtype", "block_size", "axis", "reader"),
    [
        ("int4", 32, 0, "MatMul"),
        ("uint2", 0, 1, "MatMul"),
        ("int8", 12, 0, "MatMul"),
        ("uint4", 16, 1, "Gemm"),
        ("int2", 0, 0, "Gemm"),
        ("int4", 32, 1, "Gather"),
        ("uint4", 0, 0, "Gather"),
    ],
)
def test_dequantised_weights_are_packed_and_can_still_be_read(
    dtype, block_size, axis, reader, monkeypatch
):
    monkeypatch.setenv("SDOPS_SKIP_PASSES", "compile")
    dtype, shape = dtypes.as_dtype(dtype), [301, 251]
    shape[axis] = -(-shape[axis] // (block_size or 1))
    shape = shape if block_size else shape[axis : axis + 1]
    weights, zeros = (codes(*each).astype(dtype) for each in ((301, 251), shape))
    stored = {"w": weights, "scales": floats(*shape), "zeros": zeros}
    nodes = [
        helper.make_node("DequantizeLinear", [*stored], ["b"], axis=axis, block_size=block_size),
        helper.make_node(reader, ["x", "b"][:: -1 if reader == "Gather" else 1], ["y"]),
    ]
    nodes[1].attribute.extend([helper.make_attribute("transB", 1)] * (reader == "Gemm"))
    feeds = {"x": {"MatMul": floats(2, 301), "Gemm": floats(2, 251)}.get(reader, IDS["ids"])}
    model = model_of(nodes, feeds, ["y"], 25, stored=stored, shape="symbolic")
    graph, want = sdops.load(model), ReferenceEvaluator(model).run(None, feeds)
    profile = graph.profile(feeds)
    assert_close([profile.results["y"]], want, atol=1e-5 * abs(want[0]).max())
    assert any(op.endswith("_nbits") for record in profile.records for op in record.ops)
    assert graph.run({}, "w")["w"].tolist() == weights.tolist()


@pytest.mark.parametrize(
    ("node", "pattern"),
    [
        (nbits_node(width=41), "must have 40 elements, got 41"),
        (nbits_node(attributes={"bits": 3}), "bits must be 2, 4 or 8"),
        (nbits_node(attributes={"block_size": 24}), "power of 2"),
        (nbits_node(attributes={"N": -5}), "N must be positive"),
        (nbits_node(attributes={"K": 2**62}), "K must be positive and below"),
        (nbits_node(attributes={"weight_prepacked": 1}), "laid out for one GPU"),
        (nbits_node(b=codes(5, 3, 7)), r"B must hold \[5, 24\] elements"),
        (nbits_node(b=floats(5, 3, 8)), "uint8"),
        (nbits_node(scales=floats(14)), "scales must hold"),
        (nbits_node(zeros=codes(15)), "zero_points must hold"),
        (nbits_node(bias=floats(4)), "bias must hold"),
        (nbits_node(g=np.full(40, 3, np.int32)), r"groups must be in \[0, 3\)"),
        (nbits_node(g=np.zeros(39, np.int32)), "depth must be"),
        (bnb4_node(8, 8, count=19), "B must hold"),
        (bnb4_node(8, 8, quant_type=2), "quant_type 2"),
        (gather_node(codes(4, 24), floats(4, 2)), "shapes of scales"),
        (gather_node(codes(4, 24), floats(5, 3)), "does not fit the blocks"),
        (gather_node(codes(4, 24), floats(4, 3), gather_axis=1), "along its first axis"),
        (gather_node(int4s(4, 40), floats(4, 2)), "do not broadcast"),
        (gather_node(int4s(4, 40), floats(4, 3), quantize_axis=2), "quantize_axis"),
    ],
)
def test_a_malformed_node_is_refused(node, pattern, monkeypatch):
    monkeypatch.setenv("SDOPS_SKIP_PASSES", "compile")
    with pytest.raises(SdopsError, match=pattern):
        run_here(*node)


EDGES = np.float32([0, 1e-39, 0.3, 0.75, 1.0625, 1.5, 2.6, 450, 470, 1e5, 3e38, np.inf, np.nan])


@pytest.mark.parametrize("saturate", [0, 1])
@pytest.mark.parametrize(
    ("to", "round_mode"),
    [*((to, "up") for to in (17, 18, 19, 20, 24)), (24, "down"), (24, "nearest")],
)
def test_a_cast_to_an_8_bit_float_matches_onnxruntime(to, round_mode, saturate, monkeypatch):
    monkeypatch.setenv("SDOPS_SKIP_PASSES", "compile")
    nodes = [
        helper.make_node(
            "Cast", ["x"], ["narrow"], to=to, saturate=saturate, round_mode=round_mode
        ),
        helper.make_node("Cast", ["narrow"], ["y"], to=onnx.TensorProto.FLOAT),
    ]
    feeds = {"x": np.concatenate([EDGES, -EDGES])}
    model = model_of(nodes, feeds, ["y"], 24, ir_version=11)
    np.testing.assert_array_equal(run_here(model, feeds), session_of(model).run(None, feeds))


@pytest.mark.parametrize("name", ["int4", "float8_e5m2"])
def test_the_ops_that_move_data_carry_narrow_dtypes(name):
    x = np.arange(-3, 3).reshape(1, 2, 3).astype(dtypes.as_dtype(name))
    stored = {"pads": np.array([0, 0, 1, 0, 1, 0]), "axes": np.array([0]), "step": np.array([1])}
    nodes = [
        helper.make_node("Pad", ["x", "pads"], ["padded"]),
        helper.make_node("Transpose", ["padded"], ["turned"], perm=[0, 2, 1]),
        helper.make_node("Squeeze", ["turned", "axes"], ["squeezed"]),
        helper.make_node("Flatten", ["squeezed"], ["flat"], axis=0),
        helper.make_node("Shape", ["x"], ["shape"]),
        helper.make_node("ConstantOfShape", ["shape"], ["full"], value=from_array(x[0, 0, :1])),
        helper.make_node("Constant", [], ["update"], value=from_array(x[:, :1])),
        helper.make_node("TensorScatter", ["full", "update", "step"], ["cache"]),
    ]
    got = run_here(model_of(nodes, {"x": x}, ["flat", "cache"], 24, stored=stored), {"x": x})
    assert [each.dtype for each in got] == [x.dtype] * 2
    assert got[0].tolist() == [[0, 0, 0, -3, 0, 0, -2, 1, 0, -1, 2, 0]]
    assert got[1].tolist() == [[[-3, -3, -3], [-3, -2, -1]]]


@pytest.mark.parametrize("saturate", [0, 1])
def test_quantising_to_8_bit_floats_and_testing_them(saturate, monkeypatch):
    monkeypatch.setenv("SDOPS_SKIP_PASSES", "compile")
    stored = {"scale": np.float32([2, 0.5]), "zero": np.zeros(2, ml_dtypes.float8_e5m2)}
    nodes = [
        helper.make_node("QuantizeLinear", ["x", *stored], ["q"], axis=0, saturate=saturate),
        helper.make_node("DequantizeLinear", ["q", *stored], ["y"], axis=0),
        helper.make_node("IsInf", ["q"], ["is_inf"]),
        helper.make_node("IsNaN", ["q"], ["is_nan"]),
    ]
    feeds = {"x": np.stack([EDGES, -EDGES])}
    model = model_of(nodes, feeds, ["y", "is_inf", "is_nan"], stored=stored)
    np.testing.assert_equal(run_here(model, feeds), session_of(model).run(None, feeds))
