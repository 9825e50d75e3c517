"""Strings and images on the command line."""

from pathlib import Path

import numpy as np
import pytest

import sdops
from tests.images import image_file, pixels


def save_model(shape, op="identity", dtype="string"):
    builder = sdops.GraphBuilder()
    builder.build({"y": builder.op(op, builder.input("x", shape, dtype))}).save("model.sdg")


def fed(shell, *values):
    shell.output("run", "model.sdg", "--save", "y.npz", *(x for v in values for x in ("-i", v)))
    with np.load("y.npz") as saved:  # It would refuse a pickle.
        return saved["y"].tolist()


@pytest.mark.parametrize(
    "data",
    [
        "caf\u00e9 au lait\n\ntrue\n".encode(),
        "caf\u00e9 au lait\r\n\r\ntrue".encode("utf-8-sig"),
        "caf\u00e9 au lait\r\n\r\ntrue\r\n".encode("utf-16"),
    ],
)
def test_a_text_file_gives_its_lines_however_it_was_saved(shell, data):
    Path("lines").write_bytes(data)
    lines = [b"caf\xc3\xa9 au lait", b"", b"true"]
    for shape, want in (
        ((None,), lines),
        ((None, 1), [[x] for x in lines]),
        ((), b"\n".join(lines)),
    ):
        save_model(shape)
        assert fed(shell, "lines") == want
    save_model((), "string_length")
    assert fed(shell, "x=@lines") == len(data)


def test_text_literals_and_array_files(shell):
    save_model((None,))
    np.save("words.npy", ["a", "bc"])
    np.savez("words.npz", x=[b"a", b"bc"])
    for values in (["words.npy"], ["x=words.npy"], ["words.npz"], ['["a","bc"]'], ["a", "x=bc"]):
        assert fed(shell, *values) == [b"a", b"bc"]
    assert fed(shell, "1e3", "x=a=b", '"a.txt"', "[sic] so") == [
        b"1e3",
        b"a=b",
        b"a.txt",
        b"[sic] so",
    ]
    assert fed(shell, '"score=5"') == fed(shell, '["score=5"]') == [b"score=5"]
    assert "there is no file 'revews.txt'" in shell.error("run", "model.sdg", "-i", "revews.txt")
    save_model(())
    assert "2 strings do not make shape []" in shell.error("run", "model.sdg", "-i", "a", "-i", "b")


def test_an_image_file_is_one_string_or_a_vector_of_bytes(shell):
    Path("a.png").write_bytes(data := image_file("PNG"))
    save_model((), "decode_image")
    assert fed(shell, "a.png") == pixels()[..., :3].tolist()
    save_model((None,), "string_length")
    assert fed(shell, "a.png", "a.png") == [len(data)] * 2
    save_model((None,), dtype="uint8")
    assert fed(shell, "a.png") == list(data)
    assert "uint8[19, 26, 1]" in shell.output("exec", "decode_image", "a.png", "channels=1")


def test_printed_strings_cannot_act_on_a_terminal(shell):
    Path("lines").write_bytes(b"\x1b[2Jcaf\xc3\xa9\n\xff\xc2\x9b\n")
    shown = shell.output("exec", "string_upper", "lines")
    assert shown == "output: string[2]\n['\\x1b[2JCAF\u00e9', '\\udcff\\x9b']\n"
    assert "['a', 'b']" in shell.output("exec", "split_string", "a,b", ",")


def test_a_string_that_a_file_would_cut_is_not_saved(shell):
    assert "ends in a NUL" in shell.error("exec", "decode_base64", "YQA", "--save", "y.npz")
    assert not Path("y.npz").exists()
