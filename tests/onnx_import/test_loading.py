"""Names, initializers, files, refusals and the backend's own rules."""

import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import sdops
from sdops.core.errors import FileError, GraphError, InvalidValueError, UnsupportedError
from sdops.importers import onnx as backend
from tests.cli.conftest import shell  # noqa: F401
from tests.importers.caches import cached_like_hugging_face
from tests.onnx_import.support import NEWEST, loaded, model_of, parsed
from tools import list_onnx_ops

X = np.float32([[1, -2, 3, -4]])
W = np.float32([10, 20, 30, 40])


def scaling():
    nodes = [helper.make_node("Mul", ["x:0", "w"], ["t"]), helper.make_node("Relu", ["t"], ["y:0"])]
    return model_of(nodes, {"x:0": X}, ["y:0"], stored={"w": W}, shape="symbolic")


def test_tensors_keep_their_names(tmp_path):
    names = ["a", "a:1", "a:0", "/b c/é", "a/split"]
    nodes = [
        helper.make_node("Neg", ["a:0"], ["a/split"]),
        helper.make_node("Split", ["^x:1"], ["a", "a:0", "a:1", "/b c/é"], axis=1),
    ]
    first = loaded(model_of(nodes, {"^x:1": X}, [*names, "^x:1"], 13), tmp_path)
    first.save(tmp_path / "saved.sdg")
    for graph in (first, sdops.load(tmp_path / "saved.sdg")):
        assert (list(graph.inputs), list(graph.outputs)) == (["^x:1"], [*names, "^x:1"])
        assert [x.item() for x in graph.run({"^x:1": X}, names).values()] == [1, 3, -2, -4, 2]
        assert graph.run({"a:0": [[7]]}, "a/split")["a/split"] == -7
        assert graph.run({"^x:1": X, "a": [[7]]}, "a:1")["a:1"] == 3


def test_an_initializer_is_a_default_input(tmp_path):
    stored = {"shape": np.array([2, 2]), "axes": np.array([0])}
    nodes = [
        helper.make_node("Reshape", ["x", "shape"], ["t"]),
        helper.make_node("Unsqueeze", ["t", "axes"], ["y"]),
    ]
    model = model_of(nodes, {"x": X, **stored}, ["y"], stored=stored)
    graph = loaded(model, tmp_path)
    assert list(graph.inputs) == ["x"]
    assert graph.run({"x": X})["y"].shape == (1, 2, 2)
    assert graph.run({"x": X, "shape": [4, 1], "axes": [-1]})["y"].shape == (4, 1, 1)
    assert backend.run_model(model, [X]).y.shape == (1, 2, 2)
    assert backend.run_model(model, [X, [1, 4], [1]])["y"].shape == (1, 1, 4)
    with pytest.raises(InvalidValueError, match=r"takes \['x'\], got 2"):
        backend.run_model(model, [X, X])


def test_declared_sizes_bind_inputs_and_not_the_rest(tmp_path):
    graph = loaded(parsed("g (float[n, 4] x) => (float[1, 9] y) { y = Relu (x) }"), tmp_path)
    assert graph.inputs["x"] == graph.outputs["y"] == sdops.Spec((None, 4), "float32")
    with pytest.raises(InvalidValueError, match=r"expected shape \[\?, 4\]"):
        graph.run({"x": X.T})


def test_sparse_and_narrow_constants(tmp_path):
    nodes = [helper.make_node("DequantizeLinear", [x, "scale"], [f"{x}2"]) for x in ("i4", "f8")]
    outputs = ["i42", "f82", "sparse"]
    model = model_of(nodes, {}, outputs, stored={"scale": np.array(2, "f")})
    model.graph.initializer.append(helper.make_tensor("i4", TensorProto.INT4, [3], [-8, 7, 1]))
    model.graph.initializer.append(helper.make_tensor("f8", TensorProto.FLOAT8E5M2, [1], [1.5]))
    parts = numpy_helper.from_array(W[:2], "sparse"), numpy_helper.from_array(np.array([1, 2]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [2, 2]))
    results = loaded(model, tmp_path).run()
    assert [x.tolist() for x in results.values()] == [[-16, 14, 2], [3], [[0, 10], [20, 0]]]
    model.graph.node.append(helper.make_node("Transpose", ["i4"], ["turned"]))
    turned = loaded(model, tmp_path).run({}, "turned")["turned"]
    assert (turned.dtype.name, turned.tolist()) == ("int4", [-8, 7, 1])


def test_one_hot_counts_from_the_end_only_since_opset_11():
    node = helper.make_node("OneHot", ["i", "depth", "levels"], ["y"])
    inputs = np.array([-1]), np.array(2), np.array([0, 1])
    assert backend.run_node(node, inputs, opset_version=9).y.tolist() == [[0, 0]]
    assert backend.run_node(node, inputs).y.tolist() == [[0, 1]]


def test_a_newer_ir_version_is_read(tmp_path):
    model = scaling()
    for model.ir_version in (1, 3, 99, 1000):
        assert loaded(model, tmp_path).run({"x:0": X})["y:0"].tolist() == [[10, 0, 90, 0]]


def stored_apart(folder, **entries):
    model = scaling()
    (weights,) = model.graph.initializer
    weights.ClearField("raw_data")
    weights.data_location = TensorProto.EXTERNAL
    for key, value in entries.items():
        weights.external_data.add(key=key, value=str(value))
    (folder / "model" / "data").mkdir(parents=True)
    for path in (folder / "model" / "data" / "w.bin", folder / "outside.bin"):
        path.write_bytes(b"pad" + W.tobytes() + b"more")
    (folder / "model" / "link.bin").symlink_to(folder / "outside.bin")
    return model


@pytest.mark.parametrize("length", [{}, {"length": 16}, {"length": 0}])
def test_external_data(tmp_path, length):
    model = stored_apart(tmp_path, location="data/w.bin", offset=3, **length)
    assert loaded(model, tmp_path / "model").run({}, "w")["w"].tolist() == W.tolist()
    with pytest.raises(FileError, match="in memory has no folder"):
        backend.prepare(model)


def test_external_data_of_a_narrow_dtype_without_a_length(tmp_path):
    model = stored_apart(tmp_path, location="data/w.bin", length=0)
    model.graph.initializer[0].data_type = TensorProto.UINT4
    assert loaded(model, tmp_path / "model").run({}, "w")["w"].tolist() == [0, 7, 1, 6]  # b"pa"


def test_external_data_where_the_model_is_a_link(tmp_path):
    loaded(stored_apart(tmp_path, location="data/w.bin", offset=3), tmp_path / "model")
    snapshot = cached_like_hugging_face(tmp_path / "model", tmp_path / "cache")
    (tmp_path / "alone").mkdir()
    (tmp_path / "alone" / "model.onnx").symlink_to(tmp_path / "model" / "model.onnx")
    for folder in (snapshot, tmp_path / "alone"):
        assert sdops.load(folder / "model.onnx").run({}, "w")["w"].tolist() == W.tolist()
    (snapshot / "data" / "w.bin").unlink()
    (snapshot / "data" / "w.bin").symlink_to(tmp_path / "outside.bin")
    with pytest.raises(FileError, match="leads out of the model's folder"):
        sdops.load(snapshot / "model.onnx")


def test_a_model_proto_or_its_bytes_can_be_loaded():
    for source in (scaling(), scaling().SerializeToString()):
        assert sdops.load(source).run({"x:0": X})["y:0"].tolist() == [[10, 0, 90, 0]]
    with pytest.raises(sdops.SdopsError, match=r"a ModelProto or a GraphDef, got GraphProto"):
        sdops.load(scaling().graph)


@pytest.mark.parametrize(
    ("entries", "pattern"),
    [
        ({"location": "../outside.bin"}, "must be in the model's folder"),
        ({"location": "{}/outside.bin"}, "must be in the model's folder"),
        ({"location": "link.bin"}, "leads out of the model's folder"),
        ({"location": "data"}, "not a regular file"),
        ({"location": "missing.bin"}, "cannot read"),
        ({"location": "data/w.bin", "offset": "20"}, "cut short"),
        ({"location": "data/w.bin", "offset": "-1"}, "are counts"),
        ({"location": "data/w.bin", "length": "8"}, "8 bytes do not make"),
    ],
)
def test_bad_external_data(tmp_path, entries, pattern):
    model = stored_apart(tmp_path, **{key: x.format(tmp_path) for key, x in entries.items()})
    with pytest.raises(sdops.SdopsError, match=f"initializer 'w': .*{pattern}"):
        loaded(model, tmp_path / "model")


def test_one_error_lists_all_that_is_unsupported(tmp_path):
    model = parsed("""g (float[4] x, string[1] s) => (float[4] y, string[1] t, float[4] fine)
        <float[4] a> {
        a = local.Mystery (x)
        b = HardSigmoid (a)
        c = Relu <leak = 1> (b)
        d = Cast <to = 99> (x)
        y = Sum (c, d)
        t = local.Stemmer (s)
        fine = Abs (x)
    }""")
    graph = loaded(model, tmp_path)
    assert not backend.is_compatible(model)
    with pytest.raises(UnsupportedError) as caught:
        graph.run({"x": W})
    for line in (
        "needs 4 unsupported ops",
        "'local.Mystery', at node 'a'",
        "Relu (attribute 'leak'), at node 'c'",
        "Cast (dtype number 99), at node 'd'",
        "'local.Stemmer', at node 't'",
    ):
        assert line in str(caught.value)
    results = graph.run({"x": -W, "a": W}, ["fine", "b"])
    assert [each.tolist() for each in results.values()] == [W.tolist(), [1] * 4]


@pytest.mark.parametrize(
    ("op", "opset", "pattern"),
    [
        ("Gelu", 19, "not in opset 19"),
        ("Dropout", 6, "opset 6; onnx.version_converter"),
        ("Relu", NEWEST + 1, "upgrade onnx"),
    ],
)
def test_an_op_outside_the_opsets(op, opset, pattern):
    with pytest.raises(UnsupportedError, match=pattern):
        backend.run_node(helper.make_node(op, ["x"], ["y"]), [X], opset_version=opset)


@pytest.mark.parametrize(
    ("nodes", "pattern"),
    [
        ("y = Relu (z)", r"node 'y' \(Relu\): nothing gives the tensor 'z'"),
        ("z = Relu (x)", "nothing gives the tensor 'y'"),
        ("y = Relu (x) y = Abs (x)", "two nodes give the tensor 'y'"),
        ("x = Constant <value_int = 1> () y = Abs (x)", "'x' is defined twice"),
        ("y = Relu (z) z = Relu (y)", "cycle"),
        ("y = Add (x)", "inputs must be at least 2, got 1"),
        ('y = Add (x, "")', "input 'B' is missing"),
        ("y, z = Relu (x)", "outputs must be at most 1, got 2"),
        ("y = LayerNormalization <axis = -999999999> (x, x)", "out of range for any array"),
        ("y = Concat (x, x)", "attribute 'axis' is missing"),
        ("y = Concat <axis = 0.5> (x, x)", "'axis' must be INT, got FLOAT"),
    ],
)
def test_a_malformed_model(tmp_path, nodes, pattern):
    with pytest.raises(GraphError, match=f"model.onnx': .*{pattern}"):
        loaded(parsed(f"g (float[4] x) => (float[4] y) {{ {nodes} }}"), tmp_path)


TF_IDF = 'TfIdfVectorizer <max_gram_length=2, max_skip_count=0, min_gram_length=1, mode="TF", '


@pytest.mark.parametrize(
    ("dtype", "node", "pattern"),
    [
        (
            "int64",
            TF_IDF + "ngram_counts=[0, 1], ngram_indexes=[0, 1], pool_int64s=[1, 2]> (x)",
            r"ngram_counts \[0, 1\]",
        ),
        (
            "int64",
            TF_IDF + f"ngram_counts=[0], ngram_indexes=[{2**63 - 1}], pool_int64s=[1]> (x)",
            "ngram_indexes .* too large",
        ),
        ("float", "LpPool <kernel_shape=[2], ceil_mode=1, pads=[1, 1, 1, 1]> (x)", "got pads"),
        ("float", "QuantizeLinear <output_dtype=1> (x, x)", "output_dtype .* got float32"),
        ("uint8", "Pack <bits=2, output_type=13> (x)", "output_type .* got uint64"),
        ("uint8", "RandomUniformLike <low=-5.0> (x)", "must fit uint8, got -5.0"),
        ("uint8", 'DequantizePacked <format="gguf:q2_k", shape=[256]> (x)', "needs 84 bytes"),
        ("uint8", f'DequantizePacked <format="gguf:q4_0", shape=[{2**62}, 64]> (x)', "too many"),
        ("int64", 'Loop <body = b (int64 i, bool c) => () { z = Not (c) }> ("", "")', "no outputs"),
    ],
)
def test_a_bad_attribute_value_is_named(dtype, node, pattern):
    with pytest.raises(GraphError, match=pattern):
        backend.prepare(parsed(f"g ({dtype}[1, 1, 4] x) => (float y) {{ y = {node} }}", NEWEST))


def test_a_wrong_call_names_its_node_when_it_runs():
    prepared = backend.prepare(parsed("g (float[4] x, float[3] w) => (float y) { y = Add (x, w) }"))
    with pytest.raises(InvalidValueError, match=r"node 'y' .*do not broadcast"):
        prepared.run([W, W[:3]])


def test_a_file_cut_anywhere_never_gives_a_wrong_answer(tmp_path):
    model = scaling()
    del model.opset_import[1:]
    whole = model.SerializeToString()
    for length in range(len(whole)):
        (tmp_path / "cut.onnx").write_bytes(whole[:length])
        with pytest.raises(sdops.SdopsError):
            sdops.load(tmp_path / "cut.onnx").run({"x:0": X})


def test_the_backend():
    assert backend.is_compatible(scaling())
    assert backend.supports_device("CPU")
    assert not backend.supports_device("TPU")
    for inputs in (X, [X], {"x:0": X}):
        results = backend.prepare(scaling()).run(inputs)
        assert results[0].tolist() == results["y:0"].tolist() == [[10, 0, 90, 0]]
    node = helper.make_node("Clip", ["x", "", "high"], ["y"])
    assert backend.run_node(node, [X, np.float32(2)])[0].tolist() == [[1, -2, 2, -4]]


def test_every_command_takes_a_model(shell, tmp_path):  # noqa: F811
    onnx.save(scaling(), "model.onnx")
    np.save("x.npy", X)
    assert "Unsupported ops: none" in shell.output("inspect", "model.onnx", "--dot", "model.dot")
    shell.output("convert", "model.onnx", "model.sdg")
    for model in ("model.onnx", "model.sdg"):
        assert "90" in shell.output("run", model, "--input", "x:0=x.npy")


def test_the_table_in_the_docs_is_current():
    page = list_onnx_ops.PAGE.read_text(encoding="utf-8")
    assert list_onnx_ops.table() in page, "run tools/list_onnx_ops.py"


def test_without_the_extra_the_error_says_what_to_install(tmp_path):
    onnx.save(scaling(), tmp_path / "model.onnx")
    code = "import sys; sys.modules['onnx'] = None; from sdops.cli import main; exit(main())"
    command = [sys.executable, "-c", code, "inspect", tmp_path / "model.onnx"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert "pip install 'sdops[onnx]'" in done.stderr
    assert "Traceback" not in done.stderr
