"""A model's lookup tables, and the files of the model's folder that fill them.

A table is two variables: a vector of distinct keys, and their values. Its handle is the first.
"""

import codecs
import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.core.errors import (
    FileError,
    GraphError,
    InvalidValueError,
    UnsupportedError,
    raise_within,
    shown,
)
from sdops.core.files import ModelFolder
from sdops.declarable.text.numerals import parse_number
from sdops.graph.dataflow import StoredVariable

IMMUTABLE_TABLES = ("HashTable", "HashTableV2", "AnonymousHashTable")
TABLE_IMPORTS = ("LookupTableImport", "LookupTableImportV2")
TABLE_INITIALIZERS = (
    *TABLE_IMPORTS,
    *(f"InitializeTable{x}" for x in ("", "V2", "FromTextFile", "FromTextFileV2")),
)
# In place of a column of a text file, these stand for the line's number and for the whole line.
_LINE_NUMBER, _WHOLE_LINE = -1, -2


class NewTable(NamedTuple):
    """The result of a mapping for an op that makes a table."""

    keys: StoredVariable
    values: StoredVariable
    is_mutable: bool
    # The keys with which a checkpoint of a dense table marks its free slots.
    free_keys: tuple[Array, ...] = ()


class Table(NamedTuple):
    """A table of the graph: the names of its two variables, and how it was declared."""

    keys: str
    values: str
    declared: NewTable


@dataclass
class Tables:
    """The tables that have been translated, and the model's folder if it has one."""

    folder: ModelFolder | None = None
    # Keyed by the name of each node or loop variable that is a table's handle.
    by_handle: dict[str, Table] = field(default_factory=dict)

    def read_file(self, path: str) -> bytes:
        """Returns the file that has the last part of `path` as its name, from the model's folder.

        The path itself is usually that of the machine where the model was saved.
        """
        name = re.split(r"[/\\]", path)[-1]
        if self.folder is None:
            raise UnsupportedError(f"it reads {name!r}, and a model in memory has no folder")
        for each in (f"assets/{name}", name):
            if "\0" not in name and each in self.folder:
                try:
                    return self.folder.read(each)
                except FileError as error:
                    raise UnsupportedError(str(error)) from None
        raise UnsupportedError(f"it reads {name!r}, which is not in the model's folder or assets")


def read_lines(data: bytes, count: int) -> list[bytes]:
    """Returns the first `count` lines of a vocabulary file, or all of them for -1.

    As in TensorFlow, a line may end in CRLF, and a UTF-8 byte order mark is text.
    """
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InvalidValueError("it is saved as UTF-16; save it as UTF-8")
    lines = [line.removesuffix(b"\r") for line in data.split(b"\n")]
    if not lines[-1]:
        lines.pop()
    if len(lines) < max(count, 1):
        raise InvalidValueError(f"it has {len(lines)} lines, but the model needs {max(count, 1)}")
    lines = lines if count < 0 else lines[:count]
    if b"" in lines:
        raise InvalidValueError(f"line {lines.index(b'') + 1} is empty")
    return lines


def read_column(
    lines: list[bytes], column: int, delimiter: bytes, dtype: DType, offset: int
) -> Any:
    """Returns a table's keys or values, from a column of the lines of a vocabulary file."""
    if column < _WHOLE_LINE or len(delimiter) != 1 or not -(2**62) < offset < 2**62:
        raise GraphError(f"column {column}, offset {offset} or delimiter {delimiter!r} is invalid")
    if column == _LINE_NUMBER and dtype == dtypes.INT64:
        return np.arange(len(lines), dtype=dtype) + offset
    if column == _LINE_NUMBER or dtypes.name_of(dtype) not in dtypes.REALS + dtypes.STRINGS:
        raise GraphError(f"column {column} cannot be read as {dtypes.name_of(dtype)}")
    entries = np.empty(len(lines), dtype)
    for at, line in enumerate(lines):
        try:
            fields = [line] if column == _WHOLE_LINE else line.split(delimiter)[column:]
            if not fields:
                raise InvalidValueError(f"{shown(line)} has no column {column}")
            with np.errstate(over="ignore"):
                entries[at] = fields[0] if dtype.hasobject else parse_number(fields[0], dtype)
        except Exception as error:
            has_mark = not at and line.startswith(codecs.BOM_UTF8)
            raise_within(
                f"line {at + 1}" + ", which starts with a byte order mark" * has_mark, error
            )
    # TensorFlow adds the offset to no other numbers that it reads.
    return entries + np.int64(offset).astype(dtype) if dtype == dtypes.INT32 else entries


def without_free_slots(table: NewTable, keys: Array, values: Array) -> tuple[Array, Array]:
    """Returns the keys and values of a table's entries, given what a checkpoint has for it."""
    if not table.free_keys:
        return keys, values
    shape: Any = table.values.spec.shape
    if not values.ndim or len(values) != keys.size or values[:1].size != np.prod(shape[1:]):
        raise GraphError(f"a table's values have shape {list(values.shape)} in the checkpoint")
    keys = keys.ravel()
    kept = (keys != table.free_keys[0]) & (keys != table.free_keys[1])
    return keys[kept], values[kept].reshape(kept.sum(), *shape[1:])
