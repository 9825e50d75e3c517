"""Damaged or hostile records, images, vocabularies and patterns end quickly in an SdopsError."""

import contextlib
import random
import struct
import sys
import zlib

import numpy as np
import pytest

import sdops
from sdops.core import dtypes
from sdops.core.critical import lazy_import
from sdops.core.errors import MissingExtraError, OutOfMemoryError
from sdops.core.limits import LIMITS
from sdops.importers.tensorflow.tables import read_column, read_lines
from tests.graph.rewriting import edited
from tests.images import animation, image_file
from tests.importers.samples.text import RECORDS, longs, text
from tests.robustness import damage


def decode(data):
    sdops.execute("decode_image", data, frames="of_gif", fast_dct=True)


def parse(data):
    sdops.execute("parse_example", data, ["age", "tags"], longs(), text([]), lengths=[1, -1])


READERS = {
    **{kind: (decode, lambda kind=kind: image_file(kind)) for kind in ("JPEG", "PNG", "BMP")},
    "GIF": (decode, animation),
    "example": (parse, lambda: RECORDS[0]),
    "csv": (lambda data: sdops.execute("decode_csv", data, 0, "", 0.0), lambda: b'1,"a,b",2.5'),
    "pattern": (
        lambda data: sdops.execute("regex_replace", "ab", data, ""),
        lambda: rb"(a|\pL){2}",
    ),
    "vocabulary": (
        lambda data: read_column(read_lines(data, -1), 1, b"\t", dtypes.INT32, 0),
        lambda: b"cat\t1\r\ndog\t22\n",
    ),
}


@pytest.fixture(autouse=True)
def little_memory(monkeypatch):
    monkeypatch.setattr(LIMITS, "array_bytes", 2**22)


@pytest.mark.parametrize("kind", READERS)
def test_damaged_contents(kind):
    (read, make), rng, read_count = READERS[kind], random.Random(0), 0
    read(data := make())
    for _ in range(200):
        with contextlib.suppress(sdops.SdopsError):  # An InternalError still fails the test.
            read(damage.damaged_bytes(rng, data))
            read_count += 1
    assert 0 < read_count < 200


def test_a_small_file_of_a_vast_image_is_not_decoded():
    data = bytearray(image_file("PNG"))
    data[16:24] = struct.pack(">II", 9000, 9000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(OutOfMemoryError, match="the limit array_bytes"):
        decode(bytes(data))


def test_decoding_without_pillow_names_the_extra(monkeypatch):
    lazy_import.cache_clear()
    monkeypatch.setitem(sys.modules, "PIL.Image", None)
    with pytest.raises(MissingExtraError, match=r"pip install 'sdops\[image\]'"):
        decode(b"")


def test_a_pattern_that_would_backtrack_for_ever():
    assert not sdops.execute("regex_full_match", "a" * 10_000, "(a*)*(a|aa)+b")


LONG = np.broadcast_to(text(b"a" * 2**12), 2**11)


@pytest.mark.parametrize(
    ("op", "inputs", "arguments"),
    [
        ("string_upper", [LONG], {}),
        ("string_join", [LONG, ""], {}),
        ("reduce_join", [[""] * 2**11], {"separator": LONG[0]}),
        ("regex_replace", [LONG[0], "", LONG[0]], {}),
        ("string_ngrams", [["a"], [0, 1], " "], {"widths": [2**40], "pad_width": -1}),
        ("as_string", [np.zeros(99)], {"width": 10**6}),
        ("decode_raw", ["a", 2**40], {"dtype": "uint8"}),
        ("ragged_to_dense", [np.ones(2**11), [0] * 2**11 + [2**11]], {}),
    ],
)
def test_strings_count_against_the_limit(op, inputs, arguments):
    with pytest.raises(OutOfMemoryError, match="the limit array_bytes"):
        sdops.execute(op, *inputs, **arguments)


def test_a_file_whose_strings_are_numbers(tmp_path):
    builder, path = sdops.GraphBuilder(), tmp_path / "graph.sdg"
    builder.build([builder.constant(longs(9)), builder.constant(np.uint8([1]))]).save(path)
    for position, words in enumerate(["do not add up", "does not hold strings"]):
        with edited(path.read_bytes()) as (message, result):
            message.graph.constants[position].value.holds_strings = True
        with pytest.raises(sdops.SdopsError, match=words):
            sdops.load(result.getvalue())
