"""Ops that parse records: TensorFlow's Example messages, and lines of comma-separated values."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated, Any, TypeAlias

import numpy as np

from sdops.core import dtypes, shapes, strings
from sdops.core.arrays import Array
from sdops.core.critical import lazy_import
from sdops.core.errors import InvalidValueError, raise_within, shown
from sdops.core.schemas import message_class
from sdops.core.spec import Spec
from sdops.declarable.text._strings import Text, as_ragged, items, pieces_specs
from sdops.declarable.text.numerals import parse_number
from sdops.registry.annotations import Input
from sdops.registry.catalog import declare

# The field of a Feature message that holds each dtype.
_FIELDS = {"string": "bytes_list", "int64": "int64_list", "float32": "float_list"}
_FeatureDefault: TypeAlias = Annotated[Spec, Input(tuple(_FIELDS), group=None, optional=True)]
_FieldDefault: TypeAlias = Annotated[Spec, Input(dtypes.REALS + dtypes.STRINGS, group=None)]


@declare(outputs=("values_and_splits",), data_dependent=True)
def parse_example(
    records: Text, names: Text, *defaults: _FeatureDefault, lengths: tuple[int, ...]
) -> list[Spec]:
    """The features with these `names`, from strings that each hold a `tf.train.Example`.

    Each feature gives two outputs: the values and the splits of a ragged array with a row for each
    record. It has the dtype of its entry in `defaults`. Its entry in `lengths` says how many values
    a record must have, and -n asks for any multiple of n. A record may lack a feature of the second
    kind. If it lacks one of the first, it gets the default, and an empty default is an error.
    """
    counts = (len(defaults),), (len(lengths),), shapes.with_rank("names", names, 1)
    for count in counts[1:]:
        shapes.merge("the numbers of defaults, lengths and names", counts[0], count)
    for default, length in zip(defaults, lengths, strict=True):
        if length >= 0 and (size := shapes.element_count(default.shape)) not in (None, 0, length):
            raise InvalidValueError(f"a default must have {length} values or none, got {size}")
    return [spec for default in defaults for spec in pieces_specs(records, default.dtype)]


def _features(record: bytes, position: int) -> Any:
    try:
        return message_class("tensorflow.Example").FromString(record).features.feature
    except (lazy_import("google.protobuf.message").DecodeError, UnicodeDecodeError):
        raise InvalidValueError(
            f"record {position} is not a serialized tf.train.Example: {shown(record)}"
        ) from None


def _feature_rows(examples: list[Any], name: str, default: Array, length: int) -> list[Any]:
    """Returns the values of one feature in each record."""
    field, fallback = _FIELDS[dtypes.name_of(default.dtype)], default.ravel().tolist()
    rows = []
    for position, features in enumerate(examples):
        kind = features[name].WhichOneof("kind") if name in features else None
        if kind not in (field, None):
            raise InvalidValueError(f"record {position} has a {kind}, not a {field}")
        if kind is None and length > 0 and not fallback:
            raise InvalidValueError(f"record {position} lacks it, and it has no default")
        row = getattr(features[name], field).value if kind else fallback if length > 0 else ()
        if len(row) % length if length < 0 else len(row) != length:
            wanted = f"a multiple of {-length}" if length < 0 else length
            raise InvalidValueError(f"record {position} has {len(row)} values, not {wanted}")
        rows.append(row)
    return rows


@parse_example.body
def _parse_example(records: Array, names: Array, *defaults: Array, lengths: tuple[int, ...]) -> Any:
    examples = [_features(record, at) for at, record in enumerate(items(records))]
    results: list[Array] = []
    for key, default, length in zip(names.tolist(), defaults, lengths, strict=True):
        name = key.decode(errors="replace")
        try:
            results += as_ragged(_feature_rows(examples, name, default, length), default.dtype)
        except Exception as error:
            raise_within(f"feature {shown(name)}", error)
    return results


@declare(outputs=("columns",))
def decode_csv(
    records: Text,
    *defaults: _FieldDefault,
    delimiter: str = ",",
    quotes: bool = True,
    missing: str = "",
    columns: tuple[int, ...] = (),
) -> list[Spec]:
    """The fields of records that each hold one line of CSV, as an array for each column.

    A column has the dtype of its entry in `defaults`. That holds the value for a field that is
    empty or equals `missing`, or is empty if every record must have the field. `columns` picks
    fields by their increasing positions, and is by default all of them. With `quotes`, a field may
    be in double quotes, within which a quote is written twice.
    """
    if len(strings.encode(delimiter)) != 1:
        raise InvalidValueError(f"delimiter must be one byte, got {delimiter!r}")
    if columns and (len(columns) != len(defaults) or [-1, *columns] != sorted({-1, *columns})):
        raise InvalidValueError(
            f"columns must be {len(defaults)} increasing positions, got {list(columns)}"
        )
    for default in defaults:
        if (shapes.element_count(default.shape) or 0) > 1:
            raise InvalidValueError(f"a default must have one value or none, got {default}")
    return [Spec(records.shape, default.dtype) for default in defaults]


@lru_cache
def _field_pattern(delimiter: bytes, quotes: bool) -> re.Pattern[bytes]:
    """Returns the pattern of a field and its delimiter, whose groups are quoted and plain text."""
    mark = re.escape(delimiter)
    quoted = rb'"((?:[^"]++|"")*+)"' if quotes else rb"(?!)()"
    return re.compile(rb"(?:%s|([^\r\n%s%s]*+))(?:%s|\Z)" % (quoted, b'"' * quotes, mark, mark))


def _fields(record: bytes, delimiter: bytes, quotes: bool, most: int | None) -> list[bytes]:
    """Returns a record's fields, or only the first `most` of them."""
    pattern, position = _field_pattern(delimiter, quotes), 0
    fields: list[bytes] = []
    while position < len(record) and len(fields) != most:
        if record[position] in b"\r\n":
            position += 1
            continue
        if (found := pattern.match(record, position)) is None:
            raise InvalidValueError(
                f"field {len(fields)} has a stray quote or line ending: {shown(record[position:])}"
            )
        fields.append(found[2] if found[1] is None else found[1].replace(b'""', b'"'))
        position = found.end()
    return [*fields, b""] if record.endswith(delimiter) else fields


def _field_value(field: bytes, default: Array, missing: bytes) -> Any:
    if field not in (b"", missing):
        return field if default.dtype == dtypes.STRING else parse_number(field, default.dtype)
    if not default.size:
        raise InvalidValueError("it is missing, and has no default")
    return default.item()


@decode_csv.body
def _decode_csv(
    records: Array,
    *defaults: Array,
    delimiter: str,
    quotes: bool,
    missing: str,
    columns: Sequence[int],
) -> Any:
    mark, absent = strings.encode(delimiter), strings.encode(missing)
    count = columns[-1] + 1 if columns else len(defaults)
    values: list[list[Any]] = [[] for _ in defaults]
    for position, record in enumerate(items(records)):
        place = f"record {position}"
        try:
            fields = _fields(record, mark, quotes, count if columns else None)
            if len(fields) < count or (len(fields) > count and not columns):
                raise InvalidValueError(f"it has {len(fields)} fields, not {count}")
            for at, default, column in zip(columns or range(count), defaults, values, strict=True):
                place = f"record {position}, field {at}"
                column.append(_field_value(fields[at], default, absent))
        except Exception as error:
            raise_within(place, error)
    pairs = zip(values, defaults, strict=True)
    return [np.fromiter(column, x.dtype).reshape(records.shape) for column, x in pairs]
