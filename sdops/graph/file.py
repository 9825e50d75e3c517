"""The .sdg file: a header, the graph's message and its arrays. docs/graphs.md gives the layout."""

import struct
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np

from sdops.core import narrow
from sdops.core.arrays import Array
from sdops.core.critical import lazy_import
from sdops.core.dtypes import as_dtype
from sdops.core.errors import FileError, GraphError, UnsupportedError
from sdops.core.files import read_exactly, read_rest
from sdops.core.limits import LIMITS, describe_limit, require_array_limit
from sdops.core.schemas import Message, message_class
from sdops.graph.dataflow import Dataflow, Ref
from sdops.graph.inference import require_runnable
from sdops.graph.messages import from_message, to_message
from sdops.graph.pruning import extract
from sdops.graph.support import with_nested

VERSION = 2
# The bytes that every file starts with. In protobuf's encoding, they are the first field of the
# GraphFile message and the tag of its second field, which is the version.
OPENING = b"\x0a\x0bsdops.graph\x10"
_HEADER_BYTES = 37
_SIZES = struct.Struct("<QQ")
_CHECKSUM = struct.Struct("<I")
_ALIGNMENT = 64
_CHUNK_BYTES = 2**22


def saveable(dataflow: Dataflow, outputs: Mapping[str, Ref]) -> Dataflow:
    """Returns the whole graph or, if some nodes could not be imported, the part `outputs` need.

    It raises an error if that part depends on such a node too.
    """
    if not _refused_nodes(dataflow):
        return dataflow
    needed = extract(dataflow, outputs) if outputs else dataflow
    require_runnable(needed, _refused_nodes(needed), dataflow)
    for variable in needed.variables.values():
        if variable.unset_reason:
            raise UnsupportedError(variable.unset_reason)
    return replace(needed, inputs=dataflow.inputs)


def _refused_nodes(dataflow: Dataflow) -> list[str]:
    """Returns the names of the nodes that could not be imported, or that contain such a node."""
    return [
        name
        for name in dataflow.nodes
        if any(node.refusal is not None for _, node in with_nested(dataflow, [name]))
    ]


def write(stream: BinaryIO, dataflow: Dataflow) -> None:
    """Writes a graph in the newest version of the format."""
    write_parts(stream, *to_message(dataflow))


def read(stream: BinaryIO) -> Dataflow:
    """Reads a graph of any version from a stream whose OPENING has already been read."""
    return from_message(*read_parts(stream))


def write_parts(stream: BinaryIO, message: Message, arrays: Sequence[Array]) -> None:
    """Writes a GraphFile message and the arrays that it lists."""
    data = message.SerializeToString(deterministic=True)
    size = _HEADER_BYTES + len(data) + _CHECKSUM.size
    for array in arrays:
        require_array_limit(array.shape, array.dtype)  # A broadcast view may be huge once expanded.
        size += -size % _ALIGNMENT + narrow.stored_bytes(array.shape, array.dtype)
    size += _CHECKSUM.size

    out = _ChecksummedStream(stream)
    out.write(_header(len(data), size))
    out.write(data)
    out.write_checksum()
    for array in arrays:
        out.write(bytes(-out.position % _ALIGNMENT))
        out.write(narrow.to_stored(array).data)
    out.write_checksum()


def _header(message_size: int, file_size: int) -> bytes:
    """Returns the file's header: OPENING, the version, and the sizes of the message and file."""
    # A version 1 reader parses the whole file as protobuf before it checks the version. So the rest
    # of the file is framed as an unknown field 15, whose length is a varint padded to five bytes.
    rest = min(file_size - (_HEADER_BYTES - _SIZES.size), 2**31 - 1)
    length = [rest >> shift & 0x7F | (shift < 28) << 7 for shift in range(0, 35, 7)]
    return OPENING + bytes([VERSION, 15 << 3 | 2, *length]) + _SIZES.pack(message_size, file_size)


def read_parts(stream: BinaryIO) -> tuple[Message, list[Array]]:
    """Returns the GraphFile message and its arrays, from a stream whose OPENING has been read."""
    source = _ChecksummedStream(stream, OPENING)
    (version,) = source.read(1)
    if version > VERSION:
        raise UnsupportedError(
            f"the file has format version {version}, and this sdops reads up to {VERSION}; "
            "upgrade sdops"
        )
    if version < 2:
        message = _parse(read_rest(stream, OPENING + bytes([version])))
        if message.version != 1 or not message.HasField("graph"):
            raise _damaged()
        return message, []

    header = source.read(_HEADER_BYTES - source.position)
    message_size, file_size = _SIZES.unpack(header[-_SIZES.size :])
    if message_size > file_size:
        raise _damaged()
    if message_size > LIMITS.file_bytes:
        raise FileError(f"its graph takes {message_size:,} bytes; {describe_limit('file_bytes')}")
    data = source.read(message_size)
    source.verify_checksum()
    message = _parse(data)
    arrays = [_read_array(source, each, file_size) for each in message.arrays]
    source.verify_checksum()
    if source.position != file_size or read_exactly(stream, 1):
        raise GraphError("the sdops graph file has bytes after its end")
    return message, arrays


def _read_array(source: "_ChecksummedStream", listed: Message, file_size: int) -> Array:
    """Reads the next array, whose shape and dtype are given by the message `listed`."""
    shape, dtype = tuple(listed.shape), as_dtype(listed.dtype)
    size = narrow.stored_bytes(shape, dtype)
    source.read(-source.position % _ALIGNMENT)
    if dtype.hasobject:
        raise _damaged()
    if min(shape, default=0) < 0 or source.position + size > file_size:
        raise GraphError(f"the file has no room for a {dtype} array of shape {list(shape)}")
    require_array_limit(shape, dtype)
    is_packed = narrow.packed_width(dtype) is not None
    array = np.empty(size, np.uint8) if is_packed else np.empty(shape, dtype)
    contents = array.reshape(-1).view(np.uint8)
    for start in range(0, size, _CHUNK_BYTES):
        chunk = source.read(min(size - start, _CHUNK_BYTES))
        contents[start : start + len(chunk)] = np.frombuffer(chunk, np.uint8)
    return narrow.from_stored(array, shape, dtype) if is_packed else array


def _parse(data: bytes) -> Message:
    try:
        return message_class("GraphFile").FromString(data)
    except lazy_import("google.protobuf.message").DecodeError as error:
        raise _damaged() from error


def _damaged() -> GraphError:
    return GraphError("the sdops graph file is damaged or cut short")


class _ChecksummedStream:
    """A stream wrapper that keeps the count and the CRC-32 of the bytes read or written.

    `passed` are the bytes that were read before the stream was wrapped.
    """

    def __init__(self, stream: BinaryIO, passed: bytes = b"") -> None:
        self._stream = stream
        self.position, self._crc = len(passed), zlib.crc32(passed)

    def _count(self, data: Any) -> None:
        self.position, self._crc = self.position + len(data), zlib.crc32(data, self._crc)

    def write(self, data: bytes | memoryview) -> None:
        self._stream.write(data)
        self._count(data)

    def read(self, size: int) -> bytes:
        data = read_exactly(self._stream, size)
        if len(data) < size:
            raise _damaged()
        self._count(data)
        return data

    def write_checksum(self) -> None:
        self.write(_CHECKSUM.pack(self._crc))

    def verify_checksum(self) -> None:
        expected = _CHECKSUM.pack(self._crc)
        if self.read(_CHECKSUM.size) != expected:
            raise GraphError("the sdops graph file is damaged: its checksum does not match")
