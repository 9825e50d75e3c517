"""Ops between strings and what their bytes encode: code points, base64 and raw numbers."""

import codecs
import itertools
import math
import re
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np

from sdops.core import dtypes, shapes, strings
from sdops.core.arrays import Array
from sdops.core.critical import lazy_import
from sdops.core.dtypes import DType
from sdops.core.errors import InvalidValueError, shown
from sdops.core.limits import require_array_limit
from sdops.core.spec import Spec
from sdops.declarable.segment.ragged import Splits, require_splits
from sdops.declarable.text._strings import Text, items, mapped, pieces_specs
from sdops.registry.annotations import Input, IntValue
from sdops.registry.catalog import declare, traits
from sdops.registry.traits import Trait

UnicodeEncoding: TypeAlias = Literal["utf-8", "utf-16-be", "utf-16-le", "utf-32-be", "utf-32-le"]
Encoding: TypeAlias = Literal[UnicodeEncoding, "ascii", "latin-1"]
_Errors: TypeAlias = Literal["replace", "ignore", "strict"]

_SURROGATES, _SURROGATE_COUNT, _CODE_POINTS = 0xD800, 0x800, 0x110000
_BASE64 = rb"(?:[\w-]{4})*+(?:[\w-]{2}(?:==)?|[\w-]{3}=?)?"


def _mark_invalid(error: Any) -> tuple[str, int]:
    """Decodes n invalid bytes as the nth surrogate, which no valid text holds."""
    return chr(_SURROGATES + error.end - error.start), error.end


_MARK_INVALID = "sdops.mark_invalid"
codecs.register_error(_MARK_INVALID, _mark_invalid)


def _is_surrogate(points: Any) -> Any:
    return (points >= _SURROGATES) & (points < _SURROGATES + _SURROGATE_COUNT)


def _require_code_point(replacement: int) -> None:
    if not 0 <= replacement < _CODE_POINTS or _is_surrogate(replacement):
        raise InvalidValueError(f"replacement must be a code point, got {replacement}")


@declare(outputs=("code_points", "splits", "offsets"), data_dependent=True)
def unicode_decode(
    x: Text,
    *,
    encoding: Encoding = "utf-8",
    errors: _Errors = "replace",
    replacement: int = 0xFFFD,
    replace_controls: bool = False,
) -> tuple[Spec, Spec, Spec]:
    """The int32 code points of each string, as a ragged array with a row for each.

    `offsets` says at which byte of its string each one starts. Invalid bytes become `replacement`,
    are ignored or are an error, as `errors` says. With `replace_controls`, the code points below 32
    count as invalid too, but are no error.
    """
    _require_code_point(replacement)
    return *pieces_specs(x, dtypes.INT32), Spec((None,), dtypes.INT64)


def _encoded_sizes(points: Array, encoding: str) -> Any:
    """Returns the number of bytes that each code point takes."""
    if encoding == "utf-8":
        return 1 + np.searchsorted([0x80, 0x800, 0x10000], points, "right")
    if encoding.startswith("utf-16"):
        return np.where(points < 0x10000, 2, 4)
    return 4 if encoding.startswith("utf-32") else 1


@unicode_decode.body
def _unicode_decode(
    x: Array, *, encoding: str, errors: _Errors, replacement: int, replace_controls: bool
) -> Any:
    texts = [each.decode(encoding, _MARK_INVALID) for each in items(x)]
    splits = np.cumsum([0, *map(len, texts)], dtype=dtypes.INT64)
    require_array_limit(splits[-1:], dtypes.INT64)
    points = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), "<i4")
    is_bad = _is_surrogate(points)
    sizes = np.where(is_bad, points - _SURROGATES, _encoded_sizes(points, encoding))
    starts = np.concatenate([[0], np.cumsum(sizes)])
    offsets = starts[:-1] - np.repeat(starts[splits[:-1]], np.diff(splits))
    if errors == "strict" and is_bad.any():
        text = x.flat[np.searchsorted(splits, is_bad.argmax(), "right") - 1]
        raise InvalidValueError(f"{shown(text)} is not {encoding} at byte {offsets[is_bad][0]}")
    is_bad |= replace_controls & (points < 32)
    if errors != "ignore":
        return np.where(is_bad, np.int32(replacement), points), splits, offsets
    kept = np.flatnonzero(~is_bad)
    return points[kept], np.searchsorted(kept, splits), offsets[kept]


@declare
def unicode_encode(
    code_points: Annotated[Spec, Input(dtypes.INTEGERS)],
    splits: Splits,
    *,
    encoding: UnicodeEncoding = "utf-8",
    errors: _Errors = "replace",
    replacement: int = 0xFFFD,
) -> Spec:
    """A string for each row of a ragged array of code points.

    A surrogate, or a number that is out of range, becomes `replacement`, is ignored or is an error,
    as `errors` says.
    """
    _require_code_point(replacement)
    shapes.with_rank("code_points", code_points, 1)
    (count,) = shapes.with_rank("splits", splits, 1)
    return Spec((count and count - 1,), dtypes.STRING)


@unicode_encode.body
def _unicode_encode(
    code_points: Array, splits: Array, *, encoding: str, errors: _Errors, replacement: int
) -> Array:
    require_splits(splits, len(code_points), np)
    points = code_points.astype(dtypes.INT64)
    is_bad = (points < 0) | (points >= _CODE_POINTS) | _is_surrogate(points)
    if errors == "strict" and is_bad.any():
        raise InvalidValueError(f"{code_points[is_bad][0]} is not a code point")
    points[is_bad] = replacement
    if errors == "ignore":
        kept = np.flatnonzero(~is_bad)
        points, splits = points[kept], np.searchsorted(kept, splits)
    text = points.astype("<u4").tobytes().decode("utf-32-le")
    bounds = itertools.pairwise(splits.tolist())
    return strings.from_items(text[start:stop].encode(encoding) for start, stop in bounds)


@declare
def encode_base64(x: Text, *, pad: bool = False) -> Spec:
    """Each string in URL-safe base64, which has "-" and "_". With `pad`, it may end in "="."""
    return x


@encode_base64.body
def _encode_base64(x: Array, *, pad: bool) -> Array:
    encode = lazy_import("base64").urlsafe_b64encode
    return mapped(lambda data: encode(data).rstrip(b"" if pad else b"="), x)


@declare
def decode_base64(x: Text) -> Spec:
    """The bytes that each string holds in URL-safe base64, with or without its padding."""
    return x


@decode_base64.body
def _decode_base64(x: Array) -> Array:
    decode, is_valid = lazy_import("base64").urlsafe_b64decode, re.compile(_BASE64).fullmatch

    def decoded(text: bytes) -> Any:
        if not is_valid(text):
            hint = ", which has - and _ for + and /" * (b"+" in text or b"/" in text)
            raise InvalidValueError(f"{shown(text)} is not URL-safe base64{hint}")
        return decode(text + b"=" * (-len(text) % 4))

    return mapped(decoded, x)


@declare(data_dependent=True)
def decode_raw(
    x: Text, length: IntValue | None = None, *, dtype: DType, big_endian: bool = False
) -> Spec:
    """The bytes of each string read as numbers, along a new last axis.

    The strings must be equally long, unless they are cut or padded with zeros to `length` bytes.
    """
    size = None if length is None else shapes.size_value("length", length)
    count = None if size is None else _element_count(size, dtype)
    return Spec(shapes.join(x.shape, (count,)), dtype)


def _element_count(size: int, dtype: DType) -> int:
    if size % dtype.itemsize:
        raise InvalidValueError(f"{size} bytes do not make a whole number of {dtype}")
    return size // dtype.itemsize


@decode_raw.body
def _decode_raw(x: Array, length: Array | None, *, dtype: DType, big_endian: bool) -> Array:
    rows = items(x)
    sizes = sorted(set(map(len, rows))) if length is None else [length.item()]
    if len(sizes) > 1:
        raise InvalidValueError(f"the strings must be equally long, got {sizes[0]} and {sizes[-1]}")
    size = sum(sizes)
    shape = *x.shape, _element_count(size, dtype)
    require_array_limit(shape, dtype)
    data = np.frombuffer(b"".join(row[:size].ljust(size, b"\0") for row in rows), np.uint8)
    if big_endian:
        data = data.reshape(-1, dtype.itemsize // (2 if dtype.kind == "c" else 1))[:, ::-1].ravel()
    return (data != 0 if dtype.kind == "b" else data.view(dtype)).reshape(shape)


@traits(Trait.DTYPE_SENSITIVE)
@declare
def encode_raw(x: Spec) -> Spec:
    """A string of the little-endian bytes of each vector along the last axis of `x`."""
    shapes.require_min_rank("x", x, 1)
    return Spec(x.shape and x.shape[:-1], dtypes.STRING)


@encode_raw.body
def _encode_raw(x: Array) -> Array:
    require_array_limit(x.shape, x.dtype)
    rows = x.reshape(math.prod(x.shape[:-1]), x.shape[-1])
    return strings.from_items((row.tobytes() for row in rows), x.shape[:-1])
