import io
import math
import pickle
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest

import sdops
from sdops import SdopsError, Spec
from sdops.core import dtypes
from sdops.core.schemas import message_class
from sdops.graph import file
from sdops.graph.dataflow import Dataflow, Node, Ref
from sdops.importers import read_model

# Written by sdops 0.1. It is never written again: every later version must open it.
VERSION_1 = Path(__file__).with_name("version_1.sdg")
VERSION_2 = VERSION_1.with_name("version_2_nested.sdg")


def serialized(dataflow):
    file.write(stream := io.BytesIO(), dataflow)
    return stream.getvalue()


def test_a_version_1_file_still_runs():
    graph = sdops.load(VERSION_1)
    assert graph.inputs == {"x": Spec((None, 2), "float32")}
    results = graph.run({"x": [[1, 2], [3, 4]]})
    assert {name: value.tolist() for name, value in results.items()} == {
        "flat": [1, 2, 0.5, 3, 4, -1.5],
        "kept": [[1, 2], [3, 4]],
    }


@pytest.mark.parametrize(
    "name", ["version_1_nested.sdg", "version_1_nested.pickle", "version_2_nested.sdg"]
)
def test_a_released_file_with_nested_graphs_and_state_still_runs(name):
    """It doubles a count until that reaches the limit, and appends it to a list."""
    data = VERSION_1.with_name(name).read_bytes()
    graph = pickle.loads(data) if name.endswith("pickle") else sdops.load(data)
    for limit, count in ((5, 6), (7, 12), (0, 12)):
        results = graph.run({"limit": limit, "seen": [1]}, seed=7)
        assert results["all"].tolist() == [1, count]
    assert results["draws"].tolist() == [98, 103, 100, 91]  # A node's stream is a promise too.


def test_every_part_of_a_graph_survives():
    arguments = {
        "a": -(2**63), "b": 0.1, "c": False, "d": "é", "e": np.dtype("int8"), "f": (1, -2),
        "g": (0.5,), "h": (), "i": None, "j": 0,
    }  # fmt: skip
    before = Dataflow(
        {"scalar": Spec((), "bool"), "any": Spec(None, "int8"), "é/x": Spec((None, 0), "uint8")},
        {"c": np.zeros(1)},
        {
            "n": Node("one", (Ref("any"), None, Ref("c")), {"k": Ref("m", 2)}, arguments),
            "m": Node("other", after=("scalar",), stream="s", stream_seed=0),
        },
        {"result": Ref("n", 1)},
    )
    data = serialized(before)
    after = read_model(data).dataflow
    assert (after.inputs, after.nodes, after.outputs) == (
        before.inputs, before.nodes, before.outputs,
    )  # fmt: skip
    assert [type(after.nodes["n"].arguments[name]) for name in "cj"] == [bool, int]
    assert serialized(after) == data


@pytest.mark.parametrize("dtype", dtypes.ALL)
def test_constants_survive_in_any_layout(dtype, tmp_path):
    table = np.arange(6).reshape(2, 3).astype(dtypes.as_dtype(dtype))
    swapped = table.astype(table.dtype.newbyteorder())
    arrays = [table.T, table[:, ::-2], table[:0], table[1, 1], swapped]
    builder = sdops.GraphBuilder()
    builder.build([builder.constant(array) for array in arrays]).save(tmp_path / "é graph")
    for got, array in zip(sdops.load(tmp_path / "é graph").run().values(), arrays, strict=True):
        assert (got.dtype, got.shape) == (table.dtype, array.shape)
        np.testing.assert_array_equal(got, array.astype(table.dtype))


@pytest.mark.parametrize("path", [VERSION_1, VERSION_2], ids=["version 1", "version 2"])
def test_a_file_cut_at_any_length_is_refused(path, tmp_path):
    data = path.read_bytes()
    for length in range(len(data)):
        (tmp_path / "cut.sdg").write_bytes(data[:length])
        with pytest.raises(SdopsError, match=r"cut\.sdg"):
            sdops.load(tmp_path / "cut.sdg")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: setattr(f, "version", 3), "format version 3, .* upgrade sdops"),
        (lambda f: f.graph.constants[0].value.shape.append(2**60), "bytes do not make"),
        (lambda f: setattr(f.graph.constants[0].value, "dtype", "O"), "object is not supported"),
        (lambda f: setattr(f.graph.nodes[0], "name", "x"), "'x' is used twice"),
        (lambda f: f.graph.nodes.append(f.graph.nodes[0]), "used twice"),
        (lambda f: f.graph.nodes[0].inputs.add(node="absent"), "needs 'absent', which is not in"),
        (lambda f: f.graph.outputs.add(name="y"), "output 'y'"),
    ],
)
def test_a_malformed_file_is_refused(tmp_path, damage, message):
    contents = message_class("GraphFile").FromString(VERSION_1.read_bytes())
    damage(contents)
    (tmp_path / "bad.sdg").write_bytes(contents.SerializeToString())
    with pytest.raises(SdopsError, match=rf"bad\.sdg.*{message}"):
        sdops.load(tmp_path / "bad.sdg")


def weighted(*shape):
    builder = sdops.GraphBuilder()
    weights = np.arange(np.prod(shape), dtype="float32").reshape(shape)
    return builder.build({"y": builder.op("add", builder.input("x", ()), weights)})


def test_any_flipped_bit_is_noticed(tmp_path):
    weighted(3).save(tmp_path / "model.sdg")
    data = (tmp_path / "model.sdg").read_bytes()
    assert sdops.load(data).run({"x": 1})["y"].tolist() == [1, 2, 3]
    for at in range(8 * len(data)):
        damaged = bytearray(data)
        damaged[at // 8] ^= 1 << at % 8
        with pytest.raises(SdopsError):
            sdops.load(damaged)
    with pytest.raises(SdopsError, match="bytes after its end"):
        sdops.load(data + b"\0")


def test_the_layout_is_as_documented(tmp_path):
    weighted(2, 3).save(tmp_path / "model.sdg")
    data = (tmp_path / "model.sdg").read_bytes()
    message_size, file_size = struct.unpack_from("<QQ", data, 21)
    end = 37 + message_size
    (listed,) = message_class("GraphFile").FromString(data[37:end]).arrays
    assert (listed.dtype, listed.shape, file_size) == ("float32", [2, 3], len(data))
    start = math.ceil((end + 4) / 64) * 64
    assert np.frombuffer(data[start:-4], "<f4").tolist() == [0, 1, 2, 3, 4, 5]
    for checked in (data[: end + 4], data):
        assert zlib.crc32(checked[:-4]) == int.from_bytes(checked[-4:], "little")
    # This is how the first release comes to say that the file is too new for it.
    whole = message_class("GraphFile").FromString(data)
    assert (whole.format, whole.version) == ("sdops.graph", 2)


def test_weights_count_by_the_array_and_not_by_the_file(tmp_path):
    weighted(1000).save(tmp_path / "model.sdg")
    before = sdops.get_limits()
    try:
        sdops.set_limits(file_bytes=1000)
        assert sdops.load(tmp_path / "model.sdg").run({"x": 1})["y"][-1] == 1000
        sdops.set_limits(array_bytes=3999)
        with pytest.raises(SdopsError, match="array_bytes"):
            sdops.load(tmp_path / "model.sdg")
        sdops.set_limits(file_bytes=10)
        with pytest.raises(SdopsError, match="file_bytes"):
            sdops.load(tmp_path / "model.sdg")
    finally:
        sdops.set_limits(**before)


@pytest.mark.slow
def test_a_file_of_more_than_2_gib(tmp_path):
    table = np.zeros(2**31 + 64, np.int8)
    table[-1] = 7
    constants = {"table": table, "at": np.array(table.size - 1), "after": np.array([5.0])}
    nodes = {"last": Node("gather", (Ref("table"), Ref("at")))}
    path = tmp_path / "large.sdg"
    try:
        sdops.Graph(Dataflow({}, constants, nodes)).save(path)
        results = sdops.load(path).run({}, ["last", "after"])
    finally:
        path.unlink(missing_ok=True)
    assert [each.item() for each in results.values()] == [7, 5]


def test_a_failed_save_leaves_the_old_file(tmp_path):
    (tmp_path / "graph.sdg").write_bytes(b"old")
    huge = Dataflow({}, {"c": np.broadcast_to(np.int8(0), 2**50)}, {})
    untranslated = Dataflow({}, {}, {"n": Node("Foreign", refusal="")})
    for dataflow, message in [(huge, "array_bytes"), (untranslated, "Foreign")]:
        with pytest.raises(SdopsError, match=message):
            sdops.Graph(dataflow).save(tmp_path / "graph.sdg")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_a_graph_can_be_sent_to_another_process():
    builder = sdops.GraphBuilder()
    graph = pickle.loads(pickle.dumps(builder.build(builder.constant([1, 2], name="c"))))
    graph.run()["c"][:] = 0
    assert graph.run()["c"].tolist() == [1, 2]


def test_a_name_that_promises_onnx_is_warned_of(tmp_path):
    builder = sdops.GraphBuilder()
    with pytest.warns(UserWarning, match="only sdops can read"):
        builder.build({"y": -builder.input("x", ())}).save(tmp_path / "tuned.onnx")
    assert sdops.load(tmp_path / "tuned.onnx").run({"x": 2})["y"] == -2
