"""Ordinary input works, and broken structure is named, whatever the format."""

import os
from pathlib import Path

import numpy as np
import pytest

import sdops
from tests.graph.rewriting import edited
from tests.robustness import large

NODES = [("a", "abs", ["x"]), ("y", "negative", ["a"])]
each_form = pytest.mark.parametrize("form", [large.sdg, large.graph_def, large.onnx])


@each_form
@pytest.mark.parametrize("name", ["modèle 2 (final).txt", "模型", "model.npy", "-"])
def test_any_path_and_extension(form, name, tmp_path):
    folder = tmp_path / "mes modèles"
    folder.mkdir()
    path = form(NODES, folder / name)
    for given in (path, str(path)):
        sdops.load(given).save(folder / "copie é")
        assert sdops.load(folder / "copie é").run({"x": [1, 2]}, "y")["y"].tolist() == [-1, -2]


@each_form
@pytest.mark.parametrize("dtype", ["float64", ">f4", ">f8", "int64", "uint8", "float16"])
@pytest.mark.parametrize("suffix", ["", ":0"])
def test_feeds_in_other_dtypes_and_names_with_an_index(form, dtype, suffix, tmp_path):
    graph = sdops.load(form(NODES, tmp_path / "model"))
    results = graph.run({f"x{suffix}": np.array([1, 2], dtype)}, [f"y{suffix}"])
    np.testing.assert_array_equal(results[f"y{suffix}"], np.float32([-1, -2]), strict=True)


@each_form
@pytest.mark.parametrize(
    ("feed", "message"),
    [
        (np.array([1e300, 0]), r"1e\+300 does not fit float32"),
        (np.array([1j, 0]), "expected float32, got complex128"),
        (["1", "2"], "expected float32, got string"),
        (np.array(["1", 2], object), "of strings, got 2 in it"),
        ([1, [2]], "ragged"),
        (None, "expected an array of numbers"),
    ],
)
def test_a_feed_that_cannot_be_converted(form, feed, message, tmp_path):
    with pytest.raises(sdops.SdopsError, match=f"feed 'x': .*{message}"):
        sdops.load(form(NODES, tmp_path / "model")).run({"x": feed}, "y")


@each_form
def test_a_column_of_numbers_from_a_mixed_table_is_converted(form, tmp_path):
    table = np.array([["a", 1.5], ["b", -2]], object)
    (y,) = sdops.load(form(NODES, tmp_path / "model")).run({"x": table[:, 1]}, "y").values()
    np.testing.assert_array_equal(y, np.float32([-1.5, -2]), strict=True)


def rewired(form, path, name, source):
    """The node "a" has this name, and reads `source`."""
    if form is not large.sdg:
        return form([(name, "abs", [source]), ("y", "negative", [name])], path)
    with edited(form(NODES, path).read_bytes()) as (message, result):
        first, second = message.graph.nodes
        first.name, first.inputs[0].node, second.inputs[0].node = name, source, name
    path.write_bytes(result.getvalue())
    return path


@each_form
@pytest.mark.parametrize(
    ("name", "source", "message"),
    [
        ("a", "a", "cycle through node 'a'"),
        ("a", "y", "cycle through node '[ay]'"),
        ("a", "absent", "'absent'"),
        ("y", "x", "'y' is used twice|two nodes give the tensor 'y'"),
    ],
    ids=["own input", "cycle", "dangling", "duplicate"],
)
def test_broken_structure(form, name, source, message, tmp_path):
    with pytest.raises(sdops.SdopsError, match=message):
        sdops.load(rewired(form, tmp_path / "model", name, source)).run({"x": [1, 2]}, "y")


@pytest.mark.parametrize("form", [large.graph_def, large.onnx])
def test_names_stay_text_and_choose_no_path(form, shell):
    name = '../out"]; x [label=<b>]\x1b[2J\\'
    Path("work").mkdir()
    os.chdir("work")
    form([(name, "abs", ["x"]), ("y", "negative", [name])], Path("model"))
    run = "run", "model", "-i", "[1, 2]", "-o", name
    shown = shell.output(*run, "--profile", "--trace", "trace.json")
    shown += shell.output(*run, "--save", "results.npz")
    shown += shell.output("inspect", "model", "--dot", "model.dot")
    dot = Path("model.dot").read_text()
    assert r'label="../out\"]; x [label=<b>]\\x1b[2J\\\n' in dot
    assert (shown + dot + Path("trace.json").read_text()).replace("\n", "").isprintable()
    written = sorted(path.name for path in Path("..").rglob("*"))
    assert written == ["model", "model.dot", "results.npz", "trace.json", "work"]


@each_form
def test_a_name_that_is_not_utf8(form, tmp_path):
    path = form([("name", "abs", ["x"]), ("y", "negative", ["name"])], tmp_path / "model")
    path.write_bytes(path.read_bytes().replace(b"name", b"n\xffme"))
    with pytest.raises(sdops.SdopsError, match=r"not UTF-8|damaged"):
        sdops.load(path)


def test_an_onnx_input_that_is_left_out_of_a_list(tmp_path):
    with pytest.raises(sdops.SdopsError, match="input 'inputs' is missing"):
        sdops.load(large.onnx([("y", "concat", ["x", ""])], tmp_path / "model"))
