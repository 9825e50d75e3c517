"""Mappings for the ops on strings, and for the decoding of images."""

from typing import Any

import numpy as np

from sdops.core import dtypes
from sdops.core.dtypes import DType
from sdops.core.errors import GraphError
from sdops.importers.onnx.formulas import (
    arange,
    cast,
    expand_dims,
    look_up_option,
    ravel,
    require_positive,
    reshape,
    reshape_like,
    shape_of,
    size_of,
    slice_axis,
)
from sdops.importers.onnx.table import SourceNode, maps, rename
from sdops.importers.onnx.values import Value

rename("StringConcat", "string_join")


def cast_with_strings(x: Value, dtype: DType) -> Value:
    """Returns a cast to or from strings, as ONNX Runtime writes and reads numbers."""
    emit = x.emit
    if x.dtype == dtype:
        return x
    if dtype.kind == "b":
        return emit("not_equals", cast_with_strings(x, dtypes.FLOAT64), 0)
    if dtype != dtypes.STRING:
        return emit("string_to_number", x, dtype=dtype, truncate=True)
    if not dtypes.is_float(x.dtype):
        return emit("as_string", cast(x, "uint8") if x.dtype.kind == "b" else x)
    text = emit("as_string", x, notation="general", precision=8)
    return emit("lookup", text, ["nan", "-nan", "inf", "-inf"], ["NaN", "NaN", "INF", "-INF"], text)


@maps("RegexFullMatch")
def _regex_full_match(node: SourceNode, x: Value, *, pattern: str = "") -> Value:
    return node.emit("regex_full_match", x, pattern)


def _padded_rows(x: Value, pieces: Value, splits: Value, pad: str) -> tuple[Value, Value]:
    """Returns a matrix with the padded pieces of each string of `x`, and their counts."""
    rows = x.emit("ragged_to_dense", pieces, splits, default=pad)
    return rows, slice_axis(splits, 0, 1) - slice_axis(splits, 0, 0, -1)


@maps("StringSplit")
def _string_split(
    node: SourceNode, x: Value, *, delimiter: str = "", maxsplit: int = -1
) -> tuple[Value, Value]:
    emit = node.emit
    x, options = x if delimiter else emit("string_strip", x), {"skip_empty": not delimiter}
    pieces, splits = emit.with_outputs(
        2, "ragged_split", x, delimiter, max_splits=maxsplit, **options
    )
    rows, counts = _padded_rows(x, pieces, splits, "")
    # An empty string has no pieces, rather than one that is empty.
    counts = emit("select", emit("equals", ravel(x), ""), 0, counts)
    width = emit("reduce_max", emit("concat", counts, [0]))
    return reshape(slice_axis(rows, 1, 0, width), shape_of(x), width), reshape_like(counts, x)


@maps("StringNormalizer")
def _string_normalizer(
    node: SourceNode,
    x: Value,
    *,
    case_change_action: str,
    is_case_sensitive: int,
    locale: Any = None,
    stopwords: tuple[str, ...] = (),
) -> Value:
    emit, words = node.emit, ravel(x)
    changes = {"NONE": None, "LOWER": "string_lower", "UPPER": "string_upper"}
    change = look_up_option("case_change_action", case_change_action, changes)
    if stopwords:
        pair = [words, emit.strings(stopwords)]
        if not is_case_sensitive:
            pair = [emit("string_lower", each, rules="simple") for each in pair]
        words = emit("gather", words, ravel(emit("Where", emit("lookup", *pair) < 0)))
        # If no word is left, one empty string is.
        count = emit("maximum", size_of(words, 0), 1)
        x = reshape(slice_axis(emit("concat", words, [""]), 0, 0, count), shape_of(x, 0, -1), -1)
    return emit(change, x, rules="simple") if change else x


@maps("com.microsoft.Tokenizer")
def _tokenizer(
    node: SourceNode,
    x: Value,
    *,
    mark: int,
    mincharnum: int,
    pad_value: str,
    separators: tuple[str, ...] = (),
    tokenexp: str = "",
) -> Value:
    emit = node.emit
    require_positive(mincharnum=mincharnum)
    if not (separators or tokenexp):
        raise GraphError("it must have separators or tokenexp")
    if separators == ("",) or (not separators and tokenexp == "."):
        tokens, splits = emit.with_outputs(2, "ragged_split", x, by="character")
    else:
        options = {"matching": "separators" if separators else "tokens", "min_length": mincharnum}
        tokens, splits = emit.with_outputs(2, "regex_tokens", x, separators or tokenexp, **options)
    rows, counts = _padded_rows(x, tokens, splits, pad_value)
    width = size_of(rows, 1)
    if mark:  # The tokens go between a start and an end of text, unless no string has any.
        column = arange(width + 2)
        rows = emit(
            "select",
            emit("equals", column, 0),
            "\2",
            emit("pad", rows, [[0, 0], [1, 1]], pad_value),
        )
        rows = emit("select", emit("equals", column, expand_dims(counts, 1) + 1), "\3", rows)
        width = width + 2 * emit("minimum", width, 1)
        rows = slice_axis(rows, 1, 0, width)
    return reshape(rows, shape_of(x), width)


@maps("com.microsoft.MurmurHash3")
def _murmur_hash(node: SourceNode, x: Value, *, positive: int = 1, seed: int = 0) -> Value:
    if x.dtype != dtypes.STRING:
        x = node.emit("encode_raw", expand_dims(x, -1))
    hashes = node.emit("string_hash", x, method="murmur3_32", key=(seed,))
    return cast(hashes, "uint32" if positive else "int32")


@maps("ImageDecoder")
def _image_decoder(node: SourceNode, data: Value, *, pixel_format: str) -> Value:
    emit = node.emit
    order = look_up_option("pixel_format", pixel_format, {"RGB": 1, "BGR": -1, "Grayscale": 0})
    pixels = emit("decode_image", emit("encode_raw", data), channels=3)
    if order:
        return pixels if order > 0 else emit("reverse", pixels, [2])
    # The weights are those of ITU-R BT.601, in units of 2**-16.
    weighted = cast(pixels, dtypes.INT32) * np.array([19595, 38470, 7471], np.int32)
    return cast((emit("reduce_sum", weighted, 2, keep_dims=True) + 2**15) // 2**16, "uint8")
