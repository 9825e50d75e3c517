"""Ops that write numbers as text, and read them back."""

import math
import re
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np

from sdops.core import dtypes, strings
from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.core.errors import InvalidValueError, shown
from sdops.core.limits import require_text_limit
from sdops.core.spec import Spec
from sdops.declarable._elementwise import widen
from sdops.declarable.text._strings import Text, items, joined, mapped
from sdops.registry.annotations import Input
from sdops.registry.catalog import declare

_WRITABLE = dtypes.ALL + dtypes.STRINGS
_CONVERSIONS = {"fixed": b"f", "scientific": b"e", "general": b"g"}
_MAX_WIDTH = 1_000_000
# These exclude what only Python reads, such as "1_000". No integer has more than 20 digits.
_INTEGER = re.compile(rb"\s*([+-]?)0*([0-9]{1,20})\s*")
_TRUNCATED = re.compile(rb"\s*([+-]?)0*([0-9]{1,20})(?:\.[0-9]*)?\s*")
_HEXADECIMAL = re.compile(rb"\s*[+-]?0[xX]")


@declare
def as_string(
    x: Annotated[Spec, Input(_WRITABLE)],
    *,
    notation: Literal["fixed", "scientific", "general"] = "fixed",
    precision: int = -1,
    width: int = 0,
    flag: Literal["", " ", "+", "-", "0", "#"] = "",
) -> Spec:
    """Each element as text, as C's `printf` writes it with this `flag`, `width` and `precision`.

    The notations are %f, %e and %g. They and the precision, which is 6 if it is negative, apply
    only to floats. A complex number is "(real,imaginary)", and a bool "true" or "false".
    """
    if not 0 <= width <= _MAX_WIDTH or precision > _MAX_WIDTH:
        raise InvalidValueError(
            f"width must be from 0 to {_MAX_WIDTH:,}, and precision no more, "
            f"got {width} and {precision}"
        )
    return Spec(x.shape, dtypes.STRING)


@as_string.body
def _as_string(x: Array, *, notation: str, precision: int, width: int, flag: str) -> Array:
    require_text_limit(x.size * max(width, precision))
    opening = b"%" + flag.encode() + (b"%d" % width if width else b"")
    form = opening + b".%d" % (6 if precision < 0 else precision) + _CONVERSIONS[notation]

    def real(number: float) -> bytes:
        if math.isfinite(number):
            return form % number
        # Python drops the sign of a NaN, and pads these with zeros.
        sign = "-" if math.copysign(1, number) < 0 else flag if flag in " +" else ""
        return (opening + b"s") % f"{sign}{abs(number)}".encode()

    def write(each: Any) -> bytes:
        if isinstance(each, bool):
            return b"true" if each else b"false"
        if isinstance(each, complex):
            return b"(%s,%s)" % (real(each.real), real(each.imag))
        return real(each) if isinstance(each, float) else plain % each

    if x.dtype.kind == "u" and flag in " +":  # C gives no sign to an unsigned integer.
        opening = opening.replace(flag.encode(), b"")
    plain = opening + (b"s" if x.dtype == dtypes.STRING else b"d")
    values = items(x) if x.dtype == dtypes.STRING else widen(x).ravel().tolist()
    return strings.from_items(map(write, values), x.shape)


@declare
def string_to_number(x: Text, *, dtype: DType = dtypes.FLOAT32, truncate: bool = False) -> Spec:
    """The number that each string holds, which may have whitespace around it.

    A float is decimal or hexadecimal, or "inf" or "nan" in any case. An integer is decimal, and
    must fit `dtype`. With `truncate`, it may have a fraction, which is dropped.
    """
    return Spec(x.shape, dtypes.require("dtype", dtype, dtypes.REALS))


def parse_number(text: bytes, dtype: DType, truncate: bool = False) -> int | float:
    """Returns the number in a string, by the rules of `string_to_number`."""
    if dtypes.is_integer(dtype):
        found, bits = (_TRUNCATED if truncate else _INTEGER).fullmatch(text), 8 * dtype.itemsize
        lowest = -(2 ** (bits - 1)) if dtype.kind == "i" else 0
        if found and 0 <= (number := int(found[1] + found[2])) - lowest < 2**bits:
            return number
    elif b"_" not in text:
        try:
            return float.fromhex(text.decode()) if _HEXADECIMAL.match(text) else float(text)
        except (ValueError, OverflowError):
            pass
    raise InvalidValueError(f"{shown(text)} is not a number of dtype {dtype}")


@string_to_number.body
def _string_to_number(x: Array, *, dtype: DType, truncate: bool) -> Array:
    parse = partial(parse_number, dtype=dtype, truncate=truncate)
    return mapped(parse, x, dtype if dtypes.is_integer(dtype) else dtypes.FLOAT64).astype(dtype)


@declare
def string_format(
    *arrays: Annotated[Spec, Input(_WRITABLE, group=None, optional=True)],
    template: str,
    placeholder: str = "{}",
    summarize: int = 3,
) -> Spec:
    """One string: `template`, with each `placeholder` replaced by the next array, written out.

    Of a longer axis, only the first and last `summarize` entries are shown, unless that is -1.
    """
    count = template.count(placeholder) if placeholder else 0
    if count != len(arrays):
        raise InvalidValueError(f"template has {count} placeholders, for {len(arrays)} arrays")
    return Spec((), dtypes.STRING)


# C's escapes for the bytes that are not printable ASCII, short of those of UTF-8.
_ESCAPES = {n: f"\\{n:03o}" for n in (*range(32), 127)} | {
    ord(character): f"\\{letter}"
    for character, letter in zip("\n\r\t\"'\\", "nrt\"'\\", strict=True)
}


def _written(x: Array, summarize: int, depth: int = 0) -> bytes:
    """Returns an array as nested lists in brackets, with a line for each row."""
    if x.ndim == 0:
        value = widen(x).item()
        if isinstance(value, bytes):
            return f'"{value.decode("latin-1").translate(_ESCAPES)}"'.encode("latin-1")
        return (f"{value:d}" if isinstance(value, int) else f"{value:g}").encode()
    is_cut = 0 <= summarize < len(x) / 2
    rows = [*range(summarize), None, *range(-summarize, 0)] if is_cut else range(len(x))
    parts = [b"..." if at is None else _written(x[at, ...], summarize, depth + 1) for at in rows]
    gap = b"\n" * (x.ndim - 1) + b" " * (depth + 1 if x.ndim > 1 else 1)
    return b"[%s]" % joined([parts], gap)[0]


@string_format.body
def _string_format(*arrays: Array, template: str, placeholder: str, summarize: int) -> Array:
    first, *texts = map(strings.encode, template.split(placeholder) if arrays else [template])
    parts = [first]
    for x, text in zip(arrays, texts, strict=True):
        parts += _written(x, summarize) if x.size else b"[]", text
    return np.array(joined([parts], b"")[0], dtypes.STRING)
