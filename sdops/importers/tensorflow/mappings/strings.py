"""Mappings for the ops of `tf.strings`, and for the decoding of strings and images."""

from typing import Any, get_args

import numpy as np

from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.core.errors import UnsupportedError
from sdops.declarable.text.encodings import Encoding
from sdops.importers.tensorflow.source import REQUIRED, Attribute, SourceNode
from sdops.importers.tensorflow.table import maps, rename
from sdops.importers.tensorflow.values import Value

_UNITS = {"BYTE": "bytes", "UTF8_CHAR": "characters"}
_FLAT = np.array([-1], np.int64)

rename("StringStrip", "string_strip")
rename("StringToNumber", "string_to_number", dtype=Attribute("out_type", "dtype", dtypes.FLOAT32))
rename("RegexFullMatch", "regex_full_match")
rename("EncodeBase64", "encode_base64", pad=Attribute("pad", "bool", False))
rename("DecodeBase64", "decode_base64")


def text_attribute(node: SourceNode, name: str, default: Any = REQUIRED) -> Array:
    """Returns a string attribute as a scalar, to be the input of an op."""
    return np.array(node.read(name, "bytes", default), dtypes.STRING)


def _unit(node: SourceNode) -> str:
    return _UNITS[node.choice("unit", _UNITS, "BYTE")]


@maps("StringLength")
def _length(node: SourceNode) -> Value:
    return node.emit("string_length", *node.inputs(1), unit=_unit(node), dtype=dtypes.INT32)


@maps("Substr")
def _substr(node: SourceNode) -> Value:
    return node.emit("substring", *node.inputs(3), unit=_unit(node))


def _change_case(node: SourceNode, op: str) -> Value:
    rules = "full" if node.choice("encoding", ("", "utf-8"), "") else "ascii"
    return node.emit(op, *node.inputs(1), rules=rules)


maps("StringLower")(lambda node: _change_case(node, "string_lower"))
maps("StringUpper")(lambda node: _change_case(node, "string_upper"))


@maps("StringJoin")
def _join(node: SourceNode) -> Value:
    separator = text_attribute(node, "separator", b"")
    return node.emit("string_join", *node.listed_inputs(), separator=separator)


@maps("ReduceJoin")
def _reduce_join(node: SourceNode) -> Value:
    separator, keep_dims = (
        text_attribute(node, "separator", b""),
        node.read("keep_dims", "bool", False),
    )
    return node.emit("reduce_join", *node.inputs(2), separator=separator, keep_dims=keep_dims)


@maps("UnsortedSegmentJoin")
def _segment_join(node: SourceNode) -> Value:
    separator = text_attribute(node, "separator", b"")
    return node.emit("unsorted_segment_join", *node.inputs(3), separator=separator)


@maps("AsString")
def _as_string(node: SourceNode) -> Value:
    is_general, is_scientific = (node.read(x, "bool", False) for x in ("shortest", "scientific"))
    return node.emit(
        "as_string",
        *node.inputs(1),
        notation="general" if is_general else "scientific" if is_scientific else "fixed",
        precision=node.read("precision", "int", -1),
        width=max(node.read("width", "int", -1), 0),
        flag=node.read("fill", "string", ""),
    )


@maps("StringFormat")
def _format(node: SourceNode) -> Value:
    texts = {name: node.read(name, "string", "%s") for name in ("template", "placeholder")}
    summarize = node.read("summarize", "int", 3)
    return node.emit("string_format", *node.leading_inputs(0), **texts, summarize=summarize)


def _sparse_pieces(node: SourceNode, pieces: Value) -> Value:
    """Returns the indices, values and shape of the ragged array that a call gives."""
    indices = node.emit("ragged_to_sparse", pieces.output(1))
    return node.emit("identity_n", indices, pieces, indices.output(1))


@maps("StringSplit")
def _split(node: SourceNode) -> Value:
    skip_empty = node.read("skip_empty", "bool", True)
    pieces = node.emit("ragged_split", *node.inputs(2), by="any_byte", skip_empty=skip_empty)
    return _sparse_pieces(node, pieces)


@maps("StringSplitV2")
def _split_v2(node: SourceNode) -> Value:
    most = node.read("maxsplit", "int", -1)
    return _sparse_pieces(node, node.emit("ragged_split", *node.inputs(2), max_splits=most))


@maps("StringNGrams")
def _ngrams(node: SourceNode) -> Value:
    node.ignore("Tsplits")
    return node.emit(
        "string_ngrams",
        *node.inputs(2),
        *(text_attribute(node, name) for name in ("separator", "left_pad", "right_pad")),
        widths=node.read("ngram_widths", "ints"),
        pad_width=node.read("pad_width", "int"),
        keep_short=node.read("preserve_short_sequences", "bool"),
    )


@maps("StaticRegexFullMatch")
def _static_full_match(node: SourceNode) -> Value:
    return node.emit("regex_full_match", *node.inputs(1), text_attribute(node, "pattern"))


def _replace(node: SourceNode, *inputs: Value | Array) -> Value:
    first_only = not node.read("replace_global", "bool", True)
    return node.emit("regex_replace", *inputs, first_only=first_only)


maps("RegexReplace")(lambda node: _replace(node, *node.inputs(3)))


@maps("StaticRegexReplace")
def _static_replace(node: SourceNode) -> Value:
    texts = (text_attribute(node, name) for name in ("pattern", "rewrite"))
    return _replace(node, *node.inputs(1), *texts)


def _encoding(node: SourceNode, attribute: str) -> str:
    """Returns our name for an encoding. ICU ignores the case and the punctuation in a name."""
    name = node.read(attribute, "string")
    known: dict[str, str] = {x.replace("-", ""): x for x in get_args(Encoding)}
    known |= {"iso88591": "latin-1", "usascii": "ascii"}
    if (key := "".join(filter(str.isalnum, name.lower()))) not in known:
        raise UnsupportedError(f"{attribute} {name!r}")
    return known[key]


def _error_options(node: SourceNode) -> dict[str, Any]:
    errors = node.choice("errors", ("replace", "ignore", "strict"), "replace")
    return {"errors": errors, "replacement": node.read("replacement_char", "int", 0xFFFD)}


def _code_points(node: SourceNode, x: Value) -> Value:
    return node.emit(
        "unicode_decode",
        x,
        encoding=_encoding(node, "input_encoding"),
        replace_controls=node.read("replace_control_characters", "bool", False),
        **_error_options(node),
    )


def _encoded(node: SourceNode, points: Value, splits: Value) -> Value:
    encoding = _encoding(node, "output_encoding")
    return node.emit("unicode_encode", points, splits, encoding=encoding, **_error_options(node))


def _decode(node: SourceNode, *further: int) -> Value:
    points = _code_points(node, *node.inputs(1))
    splits = node.emit("cast", points.output(1), dtype=node.read("Tsplits", "dtype", dtypes.INT64))
    return node.emit("identity_n", splits, points, *map(points.output, further))


maps("UnicodeDecode")(_decode)
maps("UnicodeDecodeWithOffsets")(lambda node: _decode(node, 2))


@maps("UnicodeEncode")
def _encode(node: SourceNode) -> Value:
    node.ignore("Tsplits")
    return _encoded(node, *node.inputs(2))


@maps("UnicodeTranscode")
def _transcode(node: SourceNode) -> Value:
    (x,) = node.inputs(1)
    points = _code_points(node, x)
    return node.emit("reshape", _encoded(node, points, points.output(1)), node.emit("shape_of", x))


def _decode_raw(node: SourceNode, count: int) -> Value:
    dtype, is_little = node.read("out_type", "dtype"), node.read("little_endian", "bool", True)
    return node.emit("decode_raw", *node.inputs(count), dtype=dtype, big_endian=not is_little)


maps("DecodeRaw")(lambda node: _decode_raw(node, 1))
maps("DecodePaddedRaw")(lambda node: _decode_raw(node, 2))


def _decode_image(
    node: SourceNode, contents: Value, frames: str = "first", channels: int = 0
) -> Value:
    node.ignore("try_recover_truncated", "acceptable_fraction")  # A short file is always an error.
    method = node.choice("dct_method", ("", "INTEGER_FAST", "INTEGER_ACCURATE"), "")
    return node.emit(
        "decode_image",
        contents,
        channels=node.read("channels", "int", channels),
        dtype=node.read("dtype", "dtype", "uint8"),
        frames=frames,
        shrink=node.read("ratio", "int", 1),
        fast_dct=method != "INTEGER_ACCURATE",
        smooth_chroma=node.read("fancy_upscaling", "bool", True),
    )


maps("DecodeJpeg DecodePng DecodeBmp")(lambda node: _decode_image(node, node.inputs(1)[0]))
maps("DecodeGif")(lambda node: _decode_image(node, node.inputs(1)[0], "all", 3))


@maps("DecodeImage")
def _decode_any_image(node: SourceNode) -> Value:
    frames = "of_gif" if node.read("expand_animations", "bool", True) else "first"
    return _decode_image(node, node.inputs(1)[0], frames)


@maps("DecodeAndCropJpeg")
def _decode_and_crop(node: SourceNode) -> Value:
    op, (contents, window) = node.emit, node.inputs(2)
    corner = op("split", window, np.int64(0), count=2)
    begin = op("concat", corner, np.array([0], np.int32))
    size = op("concat", corner.output(1), np.array([-1], np.int32))
    return op("slice", _decode_image(node, contents), begin, size)
