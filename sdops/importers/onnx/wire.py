"""Parsing an ONNX file without its large tensors, which stay in the file until they are read.

Protobuf's parser needs the whole file in memory, and copies each tensor again. So this module
walks the wire format, and gives the parser a short key in place of each large `raw_data`.
"""

import os
from typing import Any, BinaryIO, NamedTuple

from google.protobuf.message import DecodeError
from onnx import AttributeProto, ModelProto

from sdops.core.errors import GraphError

# A field shorter than this is left to the parser.
_LARGE_BYTES = 4096
# The parser refuses messages that are nested deeper than this.
_MAX_DEPTH = 100
_MAX_VARINT_BYTES = 10
# An attribute with one of these holds no tensor, and a forest's have millions of entries to walk.
_LIST_FIELDS = {
    AttributeProto.DESCRIPTOR.fields_by_name[name].number for name in ("floats", "ints", "strings")
}
# The wire types.
_VARINT, _FIXED64, _DELIMITED, _FIXED32 = 0, 1, 2, 5


class Span(NamedTuple):
    """A range of bytes in a file."""

    offset: int
    size: int


def parse_model(file: BinaryIO) -> tuple[ModelProto, dict[bytes, Span]]:
    """Parses the rest of a seekable file, and returns the model and where its large tensors are.

    The `raw_data` of such a tensor is its key in the dict.
    """
    start, walker = file.tell(), _Walker(file)
    data = walker.read_message(ModelProto.DESCRIPTOR, start, file.seek(0, os.SEEK_END))
    try:
        return ModelProto.FromString(data), walker.spans
    except DecodeError as error:
        raise GraphError("the ONNX model is damaged or cut short") from error


class _Walker:
    """Copies messages from a file, and records in `spans` the data that it leaves out."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._salt = os.urandom(16)  # No tensor's real bytes may be mistaken for a key.
        self.spans: dict[bytes, Span] = {}

    def read_message(self, descriptor: Any, start: int, end: int, depth: int = 0) -> bytes:
        """Returns the encoded message from `start` to `end`, with keys for its large tensors.

        From a field that the walk cannot read, the rest is copied for the parser to judge.
        """
        pieces, copied, position = [], start, start
        while end - position >= _LARGE_BYTES and depth <= _MAX_DEPTH:
            header = _decode_header(self._read(position, position + 2 * _MAX_VARINT_BYTES))
            if header is None:
                break
            number, header_size, size = header
            if number in _LIST_FIELDS and descriptor is AttributeProto.DESCRIPTOR:
                break
            field_start, position = position, position + header_size + size
            if size < _LARGE_BYTES or position > end:
                continue
            if (field := descriptor.fields_by_number.get(number)) is None:
                continue
            if field.full_name == "onnx.TensorProto.raw_data":
                body = self._salt + _encode_varint(len(self.spans))
                self.spans[body] = Span(position - size, size)
            elif field.message_type is not None:
                body = self.read_message(field.message_type, position - size, position, depth + 1)
            else:
                continue
            new_header = _encode_varint(number << 3 | _DELIMITED) + _encode_varint(len(body))
            pieces += [self._read(copied, field_start), new_header, body]
            copied = position
        return b"".join([*pieces, self._read(copied, end)])

    def _read(self, start: int, end: int) -> bytes:
        self._file.seek(start)
        return self._file.read(end - start)


def _decode_header(data: bytes) -> tuple[int, int, int] | None:
    """Returns a field's number, its header's size and its body's size, or None if it is odd."""
    try:
        tag, end = _decode_varint(data, 0)
        number, wire_type = divmod(tag, 8)
        if wire_type in (_VARINT, _DELIMITED):
            value, end = _decode_varint(data, end)
            return number, end, value if wire_type == _DELIMITED else 0
        return number, end, {_FIXED64: 8, _FIXED32: 4}[wire_type]
    except LookupError:  # A varint does not end, or ONNX has no use for the wire type.
        return None


def _decode_varint(data: bytes, position: int) -> tuple[int, int]:
    """Returns the varint at `position` and the position after it, or raises IndexError."""
    value = shift = 0
    while (byte := data[position]) & 0x80:
        value, shift, position = value | (byte & 0x7F) << shift, shift + 7, position + 1
    return value | byte << shift, position + 1


def _encode_varint(value: int) -> bytes:
    encoded = bytearray()
    while value >= 0x80:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])
