"""Large tensors go from the file straight into arrays of their own, and nothing else stays."""

import gc
import io
import subprocess
import sys
import tracemalloc
import weakref

import ml_dtypes
import numpy as np
import onnx
import pytest
from google.protobuf.message import DecodeError
from onnx import TensorProto, helper, numpy_helper

import sdops
from sdops.core.collector import collector_paused
from sdops.core.errors import FileError, GraphError
from sdops.importers import read_model
from sdops.importers.onnx.storage import Storage
from sdops.importers.onnx.translator import translate_model
from sdops.importers.onnx.wire import parse_model
from tests.onnx_import.support import model_of, parsed

W = np.arange(64 * 48, dtype=np.float32).reshape(64, 48)


def holding(**stored):
    return model_of([], {}, list(stored), stored=stored)


def layers(count=8, width=512):
    """A chain of products with transposed weights, and the bytes of those weights."""
    stored = {f"w{i}": np.full((width, width), i, np.float32) for i in range(count)}
    nodes = []
    for i in range(count):
        nodes.append(helper.make_node("Transpose", [f"w{i}"], [f"t{i}"]))
        nodes.append(helper.make_node("MatMul", [f"x{i}", f"t{i}"], [f"x{i + 1}"]))
    model = model_of(nodes, {"x0": stored["w0"]}, [f"x{count}"], stored=stored)
    return model, sum(each.nbytes for each in stored.values())


def python(code, *words):
    return subprocess.check_output([sys.executable, "-c", code, *words], text=True)


@pytest.mark.parametrize("form", ["path", "external", "file", "bytes"])
def test_a_load_holds_the_weights_once(tmp_path, form):
    model, size = layers()
    path = tmp_path / "model.onnx"
    onnx.save(model, path, save_as_external_data=form == "external", location="weights")
    sdops.load(path)  # This does the imports.
    with path.open("rb") as file:
        source = {"file": file, "bytes": path.read_bytes()}.get(form, path)
        tracemalloc.start()
        try:
            constants = read_model(source).dataflow.constants
            assert size < tracemalloc.get_traced_memory()[1] < 1.05 * size
        finally:
            tracemalloc.stop()
    for i in range(8):
        flags = constants[f"w{i}"].flags
        assert (flags.owndata, flags.c_contiguous, flags.writeable) == (True, True, False)
        assert (constants[f"w{i}"] == i).all()


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_resident_memory_grows_by_one_copy(tmp_path):
    """Protobuf's own allocations do not show in tracemalloc."""
    model, size = layers(width=1024)
    onnx.save(model, tmp_path / "large.onnx")
    onnx.save(layers(width=4)[0], tmp_path / "small.onnx")
    code = """if True:
        import re, sys, sdops
        for path in sys.argv[1:]:
            sdops.load(path)
            print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])"""
    before, after = map(int, python(code, tmp_path / "small.onnx", tmp_path / "large.onnx").split())
    assert 1024 * (after - before) < 1.25 * size


def test_a_weight_is_freed_alone_without_the_collector():
    data = layers(2, 64)[0].SerializeToString()
    gc.collect()
    with collector_paused():
        constants = dict(read_model(data).dataflow.constants)
        weight = weakref.ref(constants.pop("w0"))
        assert weight() is None


def test_the_file_may_be_overwritten_after_a_load(tmp_path):
    path = tmp_path / "model.onnx"
    onnx.save(holding(w=W), path)
    graph = sdops.load(path)
    path.write_bytes(bytes(path.stat().st_size))
    np.testing.assert_array_equal(graph.run()["w"], W)


def test_a_model_is_read_from_any_stream_at_its_position(tmp_path):
    class OnlyRead:
        def __init__(self, file):
            self.read = file.read

    data = b"junk" + holding(w=W).SerializeToString()
    path = tmp_path / "padded"
    path.write_bytes(data)
    with path.open("rb") as buffered, path.open("rb", buffering=0) as raw:
        for file in (buffered, raw, io.BytesIO(data), OnlyRead(io.BytesIO(data))):
            file.read(4)
            np.testing.assert_array_equal(sdops.load(file).run()["w"], W)


@pytest.mark.parametrize("dtype", [bool, np.int8, np.float16, ml_dtypes.bfloat16, ml_dtypes.int4])
def test_large_tensors_of_other_dtypes(dtype):
    values = (np.arange(10_000) % 7).astype(dtype)
    found = sdops.load(holding(w=values).SerializeToString()).run()["w"]
    assert found.tolist() == values.tolist()


def test_large_tensors_in_nodes_branches_and_sparse_tensors():
    def branch(name, array):
        node = helper.make_node("Constant", [], [name], value=numpy_helper.from_array(array))
        return helper.make_graph([node], name, [], [onnx.ValueInfoProto(name=name)])

    branches = {"then_branch": branch("a", W), "else_branch": branch("b", -W)}
    nodes = [helper.make_node("If", ["c"], ["y"], **branches)]
    model = model_of(nodes, {"c": np.array(True)}, ["y", "sparse"])
    parts = numpy_helper.from_array(W.ravel(), "sparse"), numpy_helper.from_array(np.arange(W.size))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, W.shape))
    data = model.SerializeToString()
    assert len(parse_model(io.BytesIO(data))[1]) == 4
    results = sdops.load(data).run({"c": False})
    np.testing.assert_array_equal(results["y"], -W)
    np.testing.assert_array_equal(results["sparse"], W)


@pytest.mark.parametrize("dims", [[64, 47], [2**40, 2**40], [0], [W.size] + [1] * 70])
def test_a_shape_that_the_data_cannot_take(dims):
    model = holding()
    model.graph.initializer.add(
        name="w", dims=dims, data_type=TensorProto.FLOAT, raw_data=W.tobytes()
    )
    with pytest.raises(sdops.SdopsError, match=r"'w': .*(bytes do not make|dimension)"):
        sdops.load(model.SerializeToString())


def test_a_file_cut_short_before_or_during_a_load():
    data = holding(w=W).SerializeToString()
    with pytest.raises(GraphError, match="damaged or cut short"):
        sdops.load(data[:5000])
    file = io.BytesIO(data)
    model, spans = parse_model(file)
    file.truncate(5000)
    with pytest.raises(FileError, match=r"'w': .*cut short"):
        translate_model(model, Storage(None, file, spans))


def test_a_damaged_file_is_read_as_protobuf_reads_it():
    whole = holding(a=W, b=-W).SerializeToString()
    starts = [whole.index(each.tobytes()) for each in (W, -W)]
    headers = [*range(starts[0]), *range(starts[0] + W.nbytes, starts[1])]
    for position in headers:
        for byte in (0x00, 0x0B, 0x2A, 0x4A, 0x7F, 0x80, 0xFF):
            data = whole[:position] + bytes([byte]) + whole[position + 1 :]
            try:
                wanted = onnx.ModelProto.FromString(data)
            except DecodeError:
                with pytest.raises(GraphError, match="damaged"):
                    parse_model(io.BytesIO(data))
                continue
            found, spans = parse_model(io.BytesIO(data))
            for tensor in found.graph.initializer:
                if span := spans.get(tensor.raw_data):
                    tensor.raw_data = data[span.offset : sum(span)]
            assert found == wanted


def test_messages_nested_too_deeply_are_refused():
    data = holding(w=W).graph.SerializeToString()
    for tag in b"\x32\x2a\x0a" * 1000 + b"\x3a":  # Attribute.g, Node.attribute, Graph.node.
        data = bytes([tag]) + TensorProto(raw_data=data).SerializeToString()[1:]
    with pytest.raises(GraphError, match="damaged"):
        sdops.load(b"\x08\x0a" + data)


def test_loading_a_slice_does_not_import_the_kernel_compiler(tmp_path):
    model = parsed("""g (float[n, 4] x) => (float[n, 2] y)
        <int64[1] start = {1}, int64[1] end = {3}, int64[1] axis = {-1}> {
        y = Slice (x, start, end, axis)
    }""")
    onnx.save(model, tmp_path / "model.onnx")
    code = "import sys, sdops; sdops.load(sys.argv[1]); print('llvmlite' in sys.modules)"
    assert python(code, tmp_path / "model.onnx").strip() == "False"
