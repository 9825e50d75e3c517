import pickle
from pathlib import Path

import numpy as np
import pytest

import sdops
from sdops import SdopsError, Spec
from sdops.core import dtypes
from sdops.core.schemas import message_class
from sdops.graph import file
from sdops.graph.dataflow import Dataflow, Node, Ref

# Written by sdops 0.1. It is never written again: every later version must open it.
VERSION_1 = Path(__file__).with_name("version_1.sdg")


def test_a_version_1_file_still_runs():
    graph = sdops.load(VERSION_1)
    assert graph.inputs == {"x": Spec((None, 2), "float32")}
    results = graph.run({"x": [[1, 2], [3, 4]]})
    assert {name: value.tolist() for name, value in results.items()} == {
        "flat": [1, 2, 0.5, 3, 4, -1.5],
        "kept": [[1, 2], [3, 4]],
    }


def test_a_version_1_file_with_nested_graphs_and_state_still_runs():
    """It doubles a count until that reaches the limit, and appends it to a list."""
    graph = sdops.load(VERSION_1.with_name("version_1_nested.sdg"))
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
    data = file.serialize(before)
    after = file.parse(data)
    assert (after.inputs, after.nodes, after.outputs) == (
        before.inputs, before.nodes, before.outputs,
    )  # fmt: skip
    assert [type(after.nodes["n"].arguments[name]) for name in "cj"] == [bool, int]
    assert file.serialize(after) == data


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


def test_a_file_cut_at_any_length_is_refused(tmp_path):
    data = VERSION_1.read_bytes()
    for length in range(len(data)):
        (tmp_path / "cut.sdg").write_bytes(data[:length])
        with pytest.raises(SdopsError, match=r"cut\.sdg"):
            sdops.load(tmp_path / "cut.sdg")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: setattr(f, "version", 2), "format version 2, .* upgrade sdops"),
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


def test_a_failed_save_leaves_the_old_file(tmp_path):
    (tmp_path / "graph.sdg").write_bytes(b"old")
    huge = Dataflow({}, {"c": np.broadcast_to(np.int8(0), 2**31)}, {})
    untranslated = Dataflow({}, {}, {"n": Node("Foreign", refusal="")})
    for dataflow, message in [(huge, "under 2 GiB"), (untranslated, "Foreign")]:
        with pytest.raises(SdopsError, match=message):
            sdops.Graph(dataflow).save(tmp_path / "graph.sdg")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_a_graph_can_be_sent_to_another_process():
    builder = sdops.GraphBuilder()
    graph = pickle.loads(pickle.dumps(builder.build(builder.constant([1, 2], name="c"))))
    graph.run()["c"][:] = 0
    assert graph.run()["c"].tolist() == [1, 2]
