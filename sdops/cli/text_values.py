"""Reads the values for inputs of strings: text itself, text files, and files such as images."""

import codecs
import os
import re
from pathlib import Path
from typing import Any

from numpy.lib import format as npy

from sdops.cli.terminal import report
from sdops.cli.values import read_input, read_literal
from sdops.core import strings
from sdops.core.arrays import Array
from sdops.core.errors import FileError, InvalidValueError
from sdops.core.files import read_rest, reading
from sdops.core.spec import Shape, format_shape

_FILE_NAME = re.compile(r".*\.(txt|csv|tsv|npy|npz|jpe?g|png|gif|bmp|webp|tiff?)", re.IGNORECASE)
# Text has no control characters but tabs, line and page breaks, and escapes.
_BINARY = re.compile(rb"[\0-\x08\x0e-\x1a\x1c-\x1f]")
_ARRAY_FILE_OPENINGS = (npy.MAGIC_PREFIX, b"PK\3\4")


def read_file(name: str) -> bytes:
    with reading(name), Path(name).open("rb") as file:
        return read_rest(file)


def is_plain_file(text: str) -> bool:
    """True if `text` names a regular file that is not one of NumPy's."""
    if not os.path.isfile(text):  # noqa: PTH113 (Path.is_file raises if too long)
        return False
    with reading(text), Path(text).open("rb") as file:
        return not file.read(len(npy.MAGIC_PREFIX)).startswith(_ARRAY_FILE_OPENINGS)


def read_strings(text: str, shape: Shape) -> Any:
    """Returns the value for an input of strings of this shape.

    It is a tuple if it has no shape of its own, and otherwise an array or a list.
    """
    if text.startswith("@") and os.path.exists(text[1:]):  # noqa: PTH110
        return (read_file(text[1:]),)
    if os.path.isfile(text) and not is_plain_file(text):  # noqa: PTH113
        return read_input(text)
    if os.path.exists(text) and not os.path.isdir(text):  # noqa: PTH110, PTH112
        return _strings_in(read_file(text), text, is_one=shape == ())
    if text.startswith(("[", '"', "'")) and (literal := read_literal(text)) is not text:
        return (literal,) if isinstance(literal, str) else literal
    if _FILE_NAME.fullmatch(text):
        raise FileError(f"there is no file {text!r}; to feed that as text, write '\"{text}\"'")
    return (os.fsencode(text),)


def _strings_in(data: bytes, name: str, *, is_one: bool) -> tuple[bytes, ...]:
    """Returns a text file's lines or, with `is_one`, all its text. Other files stay whole."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        try:
            data = data.decode("utf-16").encode()
        except UnicodeDecodeError:
            raise InvalidValueError(f"{name!r} starts as UTF-16 text, but is damaged") from None
    elif _BINARY.search(data):
        if not is_one and b"\0" not in data:
            report("note", f"{name!r} has control characters, so it is fed whole and not by line")
        return (data,)
    lines = data.removeprefix(codecs.BOM_UTF8).splitlines()
    return (b"\n".join(lines),) if is_one else tuple(lines)


def shaped(items: tuple[Any, ...], shape: Shape) -> Array:
    """Returns strings in an array of this shape, whose first unknown size takes their number.

    Without a rank, one string is a scalar and more are a vector.
    """
    shape = (None,) * (len(items) != 1) if shape is None else shape
    sizes = [1 if size is None else size for size in shape]
    if None in shape:
        sizes[shape.index(None)] = -1
    array = strings.as_strings(items)
    try:
        return array.reshape(sizes)
    except ValueError:
        raise InvalidValueError(
            f"{len(items)} strings do not make shape {format_shape(shape)}"
        ) from None
