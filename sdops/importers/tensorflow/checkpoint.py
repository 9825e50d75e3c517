"""Reading TensorFlow checkpoints.

A checkpoint is an index file, PREFIX.index, which locates each tensor in a data file such as
PREFIX.data-00000-of-00001.
"""

import math

import numpy as np
from google.protobuf.message import DecodeError

from sdops.core import strings
from sdops.core.arrays import Array
from sdops.core.errors import GraphError, UnsupportedError, raise_within
from sdops.core.files import ModelFolder
from sdops.core.limits import require_array_limit
from sdops.core.schemas import Message, message_class
from sdops.core.spec import format_shape
from sdops.core.values import array_from_bytes
from sdops.importers.tensorflow.sorted_table import Reader, masked_crc32c, read_table
from sdops.importers.tensorflow.tensors import read_dtype, read_shape, read_string_lengths

# The version of the checkpoint format that this reader implements.
_VERSION = 1


class Checkpoint:
    """A checkpoint whose tensors are read on demand, and only from files within `folder`."""

    def __init__(self, folder: ModelFolder, prefix: str) -> None:
        self._folder, self._prefix = folder, prefix
        data = folder.read(f"{prefix}.index")
        try:
            self._entries = read_table(data)
            if b"" not in self._entries:
                raise GraphError("it has no header")
            self._header = _decode("BundleHeaderProto", self._entries[b""])
            if self._header.version.min_consumer > _VERSION:
                raise UnsupportedError(f"it needs version {self._header.version.min_consumer}")
        except Exception as error:
            raise_within(repr(f"{prefix}.index"), error)

    def __contains__(self, name: bytes) -> bool:
        return name in self._entries

    def read(self, name: bytes) -> Array:
        """Returns the tensor saved as `name`, joining its slices if it is partitioned."""
        try:
            entry = self._entry(name)
            return (
                self._read_partitioned(name, entry)
                if entry.slices
                else self._read_unpartitioned(entry)
            )
        except Exception as error:
            raise_within(f"tensor {name.decode(errors='replace')!r} of the checkpoint", error)

    def _entry(self, key: bytes) -> Message:
        """Returns the index's record for `key`: a tensor's dtype, shape, location and checksum."""
        if key not in self._entries:
            raise GraphError("it is missing, in whole or in part")
        return _decode("BundleEntryProto", self._entries[key])

    def _read_unpartitioned(self, entry: Message) -> Array:
        """Reads a tensor that is stored in one piece, and verifies its checksum."""
        dtype = read_dtype(entry.dtype)
        file = f"{self._prefix}.data-{entry.shard_id:05}-of-{self._header.num_shards:05}"
        data = self._folder.read(file, entry.offset, entry.size)
        shape, lengths = _known_shape(entry), None
        if dtype.hasobject:  # The checksum takes each length as 4 bytes.
            reader = Reader(data)
            lengths = read_string_lengths(reader, math.prod(shape))
            data = lengths.astype("<u4").tobytes() + reader.rest()
        if masked_crc32c(data) != entry.crc32c:
            raise GraphError(f"{file!r} is damaged: the checksum does not match")
        if lengths is not None:  # The lengths are followed by a checksum of their own.
            return strings.from_lengths(lengths.reshape(shape), data[4 * len(lengths) + 4 :])
        array = array_from_bytes(data, shape, dtype)
        return array.byteswap() if self._header.endianness else array

    def _read_partitioned(self, name: bytes, entry: Message) -> Array:
        """Reads a partitioned variable by joining its slices, each stored as its own tensor."""
        shape, dtype = _known_shape(entry), read_dtype(entry.dtype)
        require_array_limit(shape, dtype)
        parts: dict[tuple[tuple[int, int], ...], Array] = {}
        for each in entry.slices:
            extents = tuple(
                (x.start, x.length if x.HasField("length") else -1) for x in each.extent
            )
            if extents not in parts:
                parts[extents] = self._read_unpartitioned(self._entry(_slice_key(name, extents)))
        # Check before allocating, because a damaged file can claim any shape.
        if sum(part.size for part in parts.values()) < math.prod(shape):
            raise GraphError(f"its slices do not fill its shape, {format_shape(shape)}")
        whole, filled = np.empty(shape, dtype), np.zeros(shape, bool)
        for extents, part in parts.items():
            where = extents_to_slices(extents)
            if len(extents) != len(shape) or (whole[where].shape, dtype) != (
                part.shape,
                part.dtype,
            ):
                raise GraphError(f"a slice does not fit its type, {dtype}{format_shape(shape)}")
            whole[where], filled[where] = part, True
        if not filled.all():
            raise GraphError(f"its slices do not fill its shape, {format_shape(shape)}")
        return whole


def extents_to_slices(extents: tuple[tuple[int, int], ...]) -> tuple[slice, ...]:
    """Returns NumPy slices for a (start, length) pair per axis. Length -1 is the whole axis."""
    return tuple(slice(None) if size < 0 else slice(start, start + size) for start, size in extents)


def _decode(kind: str, data: bytes) -> Message:
    """Decodes a record of the index as the TensorFlow message type named `kind`."""
    try:
        return message_class(f"tensorflow.{kind}").FromString(data)
    except DecodeError:
        raise GraphError("its record in the index is damaged") from None


def _known_shape(entry: Message) -> tuple[int, ...]:
    """Returns the shape in a tensor's record, which must be fully known."""
    shape = read_shape(entry.shape)
    if shape is None or None in shape:
        raise GraphError(f"its shape must be known, got {format_shape(shape)}")
    return tuple(size or 0 for size in shape)


def _slice_key(name: bytes, extents: tuple[tuple[int, int], ...]) -> bytes:
    """Returns the index's key for one slice of the partitioned tensor `name`.

    The key is a zero, the name, the rank and the extents, in TensorFlow's OrderedCode encoding,
    whose bytes sort in the same order as the values.
    """
    escapes = {0x00: b"\x00\xff", 0xFF: b"\xff\x00"}
    escaped = b"".join(escapes.get(byte, bytes([byte])) for byte in name)
    rank = len(extents).to_bytes((len(extents).bit_length() + 7) // 8, "big")
    numbers = b"".join(_signed_code(number) for extent in extents for number in extent)
    return b"\x00" + escaped + b"\x00\x01" + bytes([len(rank)]) + rank + numbers


def _signed_code(number: int) -> bytes:
    """Encodes a signed integer in TensorFlow's OrderedCode.

    The code is big-endian two's complement, with one leading bit flipped for each of its bytes.
    """
    size = (~number if number < 0 else number).bit_length() // 7 + 1
    flipped = ((1 << size) - 1) << 7 * size
    return (number % (1 << 8 * size) ^ flipped).to_bytes(size, "big")
