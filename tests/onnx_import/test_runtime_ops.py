"""The ops that ONNX Runtime adds to the standard, alone and in the models that its tools write."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper

import sdops
from sdops.core.errors import GraphError, UnsupportedError
from sdops.importers import onnx as backend
from tests.executor.support import assert_all_compiled, plans_of
from tests.onnx_import.oracles import model_for
from tests.onnx_import.runtime_formulas import WITHOUT_KERNELS
from tests.onnx_import.runtime_samples import RUNTIME_SAMPLES, TURNS, floats, grouped, sample
from tests.onnx_import.support import assert_close, model_of, run_here, saved_again, session_of

ROWS = floats(2, 3, 8)


@pytest.mark.parametrize(
    ("node", "want"),
    [
        pytest.param(x, y, id=x.op)
        for x, y in [*((x, None) for x in RUNTIME_SAMPLES), *WITHOUT_KERNELS]
    ],
)
def test_a_node(node, want, tmp_path, uncompiled):
    feeds = node.feeds()
    want = want or session_of(model_for(node)).run(None, feeds)
    assert_close(run_here(model_for(node), feeds), want)
    graph = saved_again(model_for(node, "unranked"), tmp_path)
    assert_close(list(graph.run(feeds, optimize=False).values()), want)


@pytest.mark.parametrize(
    "op", ["Attention", "GroupQueryAttention", "SkipLayerNormalization", "MoE"]
)
def test_float16(op, uncompiled):
    node = next(x for x in RUNTIME_SAMPLES if x.op == f"com.microsoft.{op}")
    inputs = [x if x is None or x.dtype.kind != "f" else x.astype("float16") for x in node.inputs]
    want = session_of(model_for(node)).run(None, node.feeds())
    node = node._replace(inputs=tuple(inputs))
    assert_close(
        run_here(model_for(node), node.feeds()), [x.astype("float16") for x in want], 0.01, 0.02
    )


@pytest.mark.parametrize(("count", "lengths"), [(60, [60, 60]), (1, [50, 50])])
def test_sparse_attention(count, lengths, uncompiled):
    """ONNX Runtime runs it only if the caches are updated in place."""
    bounds = np.int32([[0, 1, 3, 5, 8], [0, 1, 3, 6, 9]])
    columns = np.int32([[0, 0, 1, 1, 2, 1, 2, 3, -1], [0, 0, 1, 0, 1, 2, 0, 2, 3]])
    node = sample(
        ".SparseAttention", floats(2, count, 128), None, None, *floats(2, 2, 2, 64, 16), bounds,
        columns, np.int32(max(lengths)), np.int32(lengths),
        outputs=3, num_heads=4, kv_num_heads=2, sparse_block_size=16,
    )  # fmt: skip
    got, session = run_here(model_for(node), node.feeds()), session_of(model_for(node))
    binding, wrap = session.io_binding(), onnxruntime.OrtValue.ortvalue_from_numpy
    values = {name: wrap(x.copy()) for name, x in node.feeds().items()}
    for name, value in values.items():
        binding.bind_ortvalue_input(name, value)
    binding.bind_output("out:0")
    for at in (1, 2):
        binding.bind_ortvalue_output(f"out:{at}", values[f"in:{at + 2}"])
    session.run_with_iobinding(binding)
    want = binding.copy_outputs_to_cpu()
    assert_close(got[:1], want[:1])
    assert_close(*([x[:, :, : min(lengths)] for x in each[1:]] for each in (got, want)))


def test_the_scores_of_multi_head_attention(uncompiled):
    node = sample(".MultiHeadAttention", ROWS, ROWS, ROWS, outputs=4, num_heads=2)
    model = model_for(node)
    model.graph.output[3].type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    assert_close(run_here(model, node.feeds()), session_of(model).run(None, node.feeds()))


@pytest.mark.parametrize(
    ("node", "error", "message"),
    [
        (sample(".Gelu", ROWS, mode=1), UnsupportedError, "attribute 'mode'"),
        (sample(".BiasGelu", ROWS), GraphError, "number of its inputs must be at least 2"),
        (sample(".BiasGelu", None, ROWS), GraphError, "input 'x' is missing"),
        (sample(".Gelu", ROWS, outputs=2), GraphError, "it gives 1 outputs, not 2"),
        (sample(".QuickGelu", ROWS, alpha="one"), GraphError, "'alpha' must be FLOAT, got STRING"),
        (sample(".MultiHeadAttention", ROWS), GraphError, "attribute 'num_heads' is missing"),
        (sample(".MultiHeadAttention", ROWS, num_heads=0), GraphError, "must be positive"),
        (sample(".FusedGemm", ROWS[0], ROWS[0].T, activation="Cos"), UnsupportedError, "'Cos'"),
        (sample(".FusedConv", ROWS, ROWS, activation="Clip"), GraphError, "takes ..min., .max.."),
        (grouped(1, 2, [3], k_quant_type="PER_TENSOR"), UnsupportedError, "k_quant_type"),
        (grouped(1, 2, [3], kv_num_heads=3), GraphError, "no multiple of kv_num_heads"),
        (grouped(2, 2, [5]), sdops.SdopsError, "indices must be in"),
        (grouped(1, 2, [3], do_rotary=1), GraphError, "needs the inputs cos_cache"),
        (sample(".BeamSearch", ROWS), UnsupportedError, "com.microsoft.BeamSearch"),
        (sample(".nchwc.Conv", ROWS), UnsupportedError, "export it again .*ORT_ENABLE_EXTENDED"),
    ],
)  # fmt: skip
def test_a_node_that_cannot_run(node, error, message, uncompiled):
    with pytest.raises(error, match=message):
        run_here(model_for(node), node.feeds())


def test_what_the_graph_optimiser_writes(tmp_path, uncompiled):
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["": 14]>
        net (float[n, 2, 4, 4] x) => (float[n, n] y)
        <float two = {2}, float one = {1}, float half = {0.5}, float root = {1.4142135}> {
            convolved = Conv (x, filters)
            active = LeakyRelu (convolved)
            rows = Flatten (active)
            dense = Gemm (rows, weights, bias)
            a = Tanh (dense)
            mean = ReduceMean <axes = [-1]> (a)
            centred = Sub (a, mean)
            squares = Pow (centred, two)
            variance = ReduceMean <axes = [-1]> (squares)
            shifted = Add (variance, half)
            deviation = Sqrt (shifted)
            normal = Div (centred, deviation)
            scaled = Mul (normal, bias)
            b = Add (scaled, bias)
            gate = Sigmoid (b)
            c = Mul (b, gate)
            columns = Transpose (c)
            product = MatMul (c, columns)
            y = Mul (product, half)
        }
    """)
    stored = {"filters": floats(3, 2, 3, 3), "weights": floats(12, 5), "bias": floats(5)}
    model.graph.initializer.extend(onnx.numpy_helper.from_array(x, k) for k, x in stored.items())
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath, options.log_severity_level = str(tmp_path / "fused.onnx"), 3
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    fused, feeds = onnx.load(tmp_path / "fused.onnx"), {"x": floats(3, 2, 4, 4)}
    ops = {each.op_type for each in fused.graph.node}
    assert ops == {
        "FusedConv",
        "Flatten",
        "FusedGemm",
        "LayerNormalization",
        "QuickGelu",
        "FusedMatMul",
    }
    assert_close(list(saved_again(fused, tmp_path).run(feeds).values()), session.run(None, feeds))


@pytest.mark.peer
def test_what_the_transformer_optimiser_writes(uncompiled):
    from huggingface_hub import hf_hub_download
    from onnxruntime.transformers.optimizer import optimize_model

    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    model = optimize_model(path, "bert", opt_level=0).model
    assert {"Attention", "EmbedLayerNormalization"} <= {each.op_type for each in model.graph.node}
    graph, session = backend.prepare(model).graph, session_of(path)
    for batch, length in [(2, 5), (3, 11)]:
        ids = np.arange(batch * length).reshape(batch, length) * 97
        mask = (np.arange(length) < length - np.arange(batch)[:, None]).astype(np.int64)
        feeds = {"input_ids": ids, "attention_mask": mask, "token_type_ids": ids % 2}
        assert_close(list(graph.run(feeds).values()), session.run(None, feeds), rtol=0, atol=1e-4)
    assert len(plans_of(graph)) == 1


@pytest.mark.slow
def test_a_decoder_is_one_program_for_every_step():
    """The lengths come from the mask, as in the models of ONNX Runtime's generative builder."""
    inputs = ["x", "", "", "keys", "values", "last", "total", "cos", "sin"]
    nodes = [
        helper.make_node("ReduceSum", ["mask", "one"], ["lengths"], keepdims=0),
        helper.make_node("Sub", ["lengths", "one"], ["positions"]),
        helper.make_node("Cast", ["positions"], ["last"], to=onnx.TensorProto.INT32),
        helper.make_node("Shape", ["mask"], ["width"], start=1),
        helper.make_node("Cast", ["width"], ["total"], to=onnx.TensorProto.INT32),
        helper.make_node(
            "GroupQueryAttention", inputs, ["y", "new_keys", "new_values"],
            domain="com.microsoft", num_heads=4, kv_num_heads=2, do_rotary=1,
        ),
    ]  # fmt: skip
    caches, stored = (
        floats(2, 1, 2, 3, 16),
        {"one": np.array([1]), "cos": TURNS[0], "sin": TURNS[1]},
    )
    feeds = {
        "x": floats(1, 1, 128),
        "mask": np.ones((1, 4), int),
        "keys": caches[0],
        "values": caches[1],
    }
    model = model_of(nodes, feeds, nodes[-1].output, stored=stored)
    for each, axis in zip(model.graph.input[1:], (1, 2, 2), strict=True):
        each.type.tensor_type.shape.dim[axis].Clear()
    graph, session = backend.prepare(model).graph, session_of(model)
    for total in range(4, 9):
        feeds |= {"x": floats(1, 1, 128), "mask": np.ones((1, total), int)}
        profile = graph.profile(feeds)
        assert_close(list(profile.results.values()), session.run(None, feeds))
        feeds |= {"keys": profile.results["new_keys"], "values": profile.results["new_values"]}
    assert_all_compiled(profile.records)
    assert len(plans_of(graph)) == 1
