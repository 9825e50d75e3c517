import gzip
import io
import zipfile

import pytest

import sdops
from sdops.core.errors import FileError, GraphError, UnsupportedError
from tests.importers.text import binary, constant, fetch, node, placeholder

TEXT = placeholder("x") + constant("two", 2.0) + node("y", "Mul", "x", "two")
BINARY = binary(TEXT)


def field(number, data):
    """A length-delimited protobuf field."""
    assert len(data) < 2**14
    return bytes([number << 3 | 2, len(data) & 127 | 128, len(data) >> 7]) + data


def zipped():
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("config.json", "{}")
    return buffer.getvalue()


META_GRAPH = field(1, field(1, b"v1") + field(2, field(1, field(1, b"Mul")))) + field(2, BINARY)
READABLE = {
    "binary": BINARY,
    "binary with a library and debug info": field(2, field(1, b"")) + BINARY + field(5, b"\n\x01a"),
    "text": TEXT.encode(),
    "SavedModel": b"\x08\x01" + field(2, META_GRAPH),
    "SavedModel as text": f"meta_graphs {{ graph_def {{ {TEXT} }} }}".encode(),
    "MetaGraphDef": META_GRAPH,
    "MetaGraphDef as text": f"meta_info_def {{ }}\ngraph_def {{\n{TEXT}}}".encode(),
    "byte order mark": TEXT.encode("utf-8-sig"),
    "CRLF": TEXT.replace("\n", "\r\n").encode(),
    "CR and a comment": f"# A model\n{TEXT}".replace("\n", "\r").encode(),
    "blank lines and a comment": f"\n\n# Größe\n{TEXT}".encode(),
    "one line": TEXT.replace("\n", " ").encode(),
    "unknown fields": (
        TEXT.replace('op: "Mul"', 'op: "Mul" experimental_debug_info { original_node_names: "a" }')
        + 'library { function { signature { name: "f" } } } debug_info { files: ["a.py"] }'
    ).encode(),
}


@pytest.mark.parametrize("form", READABLE)
def test_a_graph_is_told_by_its_contents(load, form):
    assert fetch(load(READABLE[form]), "y", x=[1, 3]).tolist() == [2, 6]


class Trickle(io.RawIOBase):
    """A stream that cannot seek, and gives a few bytes at a time."""

    def __init__(self, data):
        self._source = io.BytesIO(data)

    def readinto(self, buffer):
        return self._source.readinto(memoryview(buffer)[:5])


@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview, io.BytesIO, Trickle])
def test_a_model_in_memory(kind, load, tmp_path):
    load(TEXT).save(tmp_path / "saved.sdg")
    for data in (BINARY, TEXT.encode(), (tmp_path / "saved.sdg").read_bytes()):
        assert fetch(sdops.load(kind(data)), "y", x=3) == 6


def test_an_open_file_is_read_from_where_it_stands_and_left_open(tmp_path):
    (tmp_path / "both").write_bytes(b"skip" + BINARY)
    (tmp_path / "zipped").write_bytes(gzip.compress(b"skip" + BINARY))
    with (tmp_path / "both").open("rb") as plain, gzip.open(tmp_path / "zipped") as unzipping:
        for file in (plain, unzipping):
            file.read(4)
            assert fetch(sdops.load(file), "y", x=3) == 6
            assert not file.closed
    with pytest.raises(FileError, match="its file is closed"):
        sdops.load(plain)
    with pytest.raises(sdops.SdopsError, match="open it with the mode 'rb'"):
        sdops.load(io.StringIO(TEXT))


def test_a_graph_def_of_tensorflows_own(tf):
    assert fetch(sdops.load(tf.compat.v1.GraphDef.FromString(BINARY)), "y", x=3) == 6


def test_a_serving_folder_gives_its_highest_version(tmp_path):
    for version in (2, 9, 10):
        graph = constant("y", float(version))
        (tmp_path / str(version)).mkdir()
        path = tmp_path / str(version) / "saved_model.pbtxt"
        path.write_text(f"meta_graphs {{ graph_def {{ {graph} }} }}")
    (tmp_path / "11").touch()
    (tmp_path / "temp-12").mkdir()
    assert fetch(sdops.load(tmp_path), "y") == 10
    (tmp_path / "13").mkdir()
    with pytest.raises(FileError, match=r"13': it is a folder with no saved_model\.pb"):
        sdops.load(tmp_path)


def test_an_unzipped_keras_model(tmp_path):
    (tmp_path / "model.weights.h5").touch()
    with pytest.raises(FileError, match=r"model\.export\("):
        sdops.load(tmp_path)


def test_an_imported_graph_can_be_saved(load, tmp_path):
    load(TEXT).save(tmp_path / "saved.pbtxt")
    assert fetch(sdops.load(tmp_path / "saved.pbtxt"), "y", x=4) == 8


OTHER_FORMATS = [
    ('ir_version: 9\ngraph { name: "g" }', "ONNX model, as text"),
    (b"\x14\0\0\0ORTM\0\0", "ONNX Runtime's own format"),
    (b"\x89HDF\r\n\x1a\n\0\0", r"HDF5.*model\.export\("),
    (zipped(), r"zip archive.*\.keras.*model\.export\("),
    (gzip.compress(BINARY), "gzip"),
    (b"\x1c\0\0\0TFL3\0\0", "TensorFlow Lite"),
    ('model_checkpoint_path: "model.ckpt-7"\n', "checkpoints"),
]
NOT_MODELS = [
    (b"", "empty"),
    (b" \r\n", "empty"),
    (b"\xef\xbb\xbf", "no nodes"),
    ("version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n", "Git LFS"),
    ("\n<!DOCTYPE html>\n<html>", "web page"),
    (TEXT.encode("utf-16"), "UTF-16"),
    (f"{TEXT}# Größe".encode("latin-1"), f"line {TEXT.count(chr(10)) + 1} is not UTF-8"),
    (BINARY[:-3], "cut short"),
    (b"\n\x0bsdops", "cut short"),
    (b"\x08\xff\xff\x7f" + field(7, b"a fingerprint"), "no nodes"),
    (bytes(range(256)), "not a model"),
    ("learning_rate: 0.1\n", "no nodes"),
    ('{"class_name": "Sequential"}', "line 1"),
    ('node {\n  name: "a"\n  op: Const\n}', "line 3"),
    ('node {\n  name: "a"\n', "line [23]"),
    (TEXT.replace("tensor_shape", "tensor_shap"), "'tensor_shap'; did you mean 'tensor_shape'"),
    (TEXT + 'node { name: "z" op: "NoOp" inputs: "^y" }', "'inputs'; did you mean 'input'"),
    ("a {" * 5000, "not a text GraphDef"),
]


@pytest.mark.parametrize(
    ("kind", "contents", "pattern"),
    [
        pytest.param(kind, contents, pattern, id=pattern)
        for kind, files in ((UnsupportedError, OTHER_FORMATS), (GraphError, NOT_MODELS))
        for contents, pattern in files
    ],
)
def test_any_other_file_is_named_for_what_it_is(load, kind, contents, pattern):
    with pytest.raises(kind, match=rf"graph\.pb': .*{pattern}"):
        load(contents)


def test_folders(tmp_path):
    with pytest.raises(FileError, match="cannot read"):
        sdops.load(tmp_path)
    (tmp_path / "saved_model.pb").touch()
    with pytest.raises(GraphError, match=r"saved_model\.pb': the file is empty"):
        sdops.load(tmp_path)


@pytest.mark.parametrize("bad", ["\x1b[31m", "x" * 10**5], ids=["escape", "long"])
def test_a_syntax_error_is_short_and_plain(load, bad):
    with pytest.raises(GraphError, match="line 2") as caught:
        load(f"node {{\n name: {bad} }}")
    assert str(caught.value).isprintable()
    assert len(str(caught.value)) < 500


def test_a_file_cut_anywhere_never_gives_a_wrong_answer(load):
    for whole in (BINARY, TEXT.rstrip().encode()):
        for length in range(len(whole)):
            with pytest.raises(sdops.SdopsError):
                fetch(load(whole[:length]), "y", x=1)
