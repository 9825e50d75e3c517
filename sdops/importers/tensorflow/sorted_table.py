"""Reading LevelDB's table format of sorted keys and values, which a checkpoint's index uses."""

from collections.abc import Iterator
from typing import Any

from sdops.core.critical import lazy_import
from sdops.core.errors import GraphError

MAGIC = (0xDB4775248B80FB57).to_bytes(8, "little")
_FOOTER_BYTES = 48
# The codes for a block's compression.
_PLAIN, _SNAPPY = 0, 1
# A block's decoded keys may total at most this many times its size. Each key shares a prefix with
# the previous key, but TensorFlow writes every 16th in full, so real files stay well below this.
_MAX_KEY_EXPANSION = 256


def masked_crc32c(data: Any) -> int:
    """Returns the CRC-32C of `data` as TensorFlow stores it: rotated, with a constant added."""
    crc: int = lazy_import("google_crc32c").value(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32


class Reader:
    """A cursor over bytes, which raises GraphError on reading past their end."""

    def __init__(self, data: bytes) -> None:
        self._data, self._at = data, 0

    def has_more(self) -> bool:
        return self._at < len(self._data)

    def take(self, count: int) -> bytes:
        """Reads the next `count` bytes."""
        if self._at + count > len(self._data):
            raise GraphError("it is damaged: a field runs past the end of its block")
        self._at += count
        return self._data[self._at - count : self._at]

    def rest(self) -> bytes:
        """Reads all that is left."""
        return self.take(len(self._data) - self._at)

    def fixed(self, count: int) -> int:
        """Reads a little-endian unsigned integer of `count` bytes."""
        return int.from_bytes(self.take(count), "little")

    def varint(self) -> int:
        """Reads a variable-length unsigned integer, encoded as in protobuf."""
        value = 0
        for shift in range(0, 64, 7):
            byte = self.fixed(1)
            value |= (byte & 127) << shift
            if byte < 128:
                return value
        raise GraphError("it is damaged: a number has no end")


def read_table(data: bytes) -> dict[bytes, bytes]:
    """Returns all the keys and values in the bytes of a table file."""
    if len(data) < _FOOTER_BYTES or not data.endswith(MAGIC):
        raise GraphError("it is cut short, or is not a checkpoint's index")
    footer = Reader(data[-_FOOTER_BYTES:])
    footer.varint(), footer.varint()  # Skip the meta index's location; it is empty in checkpoints.
    # The index block lists a handle for each data block, which is that block's offset and size.
    handles = dict.fromkeys(handle for _, handle in _entries(_read_block(data, footer)))
    # Overlapping blocks would let a small file be read and decoded many times over.
    spans = [(each.varint(), each.varint()) for each in map(Reader, handles)]
    if sum(size for _, size in spans) > len(data):
        raise GraphError("it is damaged: its blocks are longer than the file")
    return {
        key: value for each in handles for key, value in _entries(_read_block(data, Reader(each)))
    }


def _read_block(data: bytes, handle: Reader) -> bytes:
    """Returns the verified, decompressed block whose offset and size come next in `handle`.

    In the file, a block is followed by a byte for its compression, and then a checksum of both.
    """
    start = handle.varint()
    end = start + handle.varint()
    if end + 5 > len(data):
        raise GraphError("it is damaged: a block runs past the end of the file")
    if masked_crc32c(data[start : end + 1]) != int.from_bytes(data[end + 1 : end + 5], "little"):
        raise GraphError("it is damaged: a block's checksum does not match")
    if data[end] not in (_PLAIN, _SNAPPY):
        raise GraphError(f"a block has the unknown compression {data[end]}")
    return data[start:end] if data[end] == _PLAIN else decompress_snappy(data[start:end])


def _entries(block: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Yields the (key, value) pairs of a block."""
    # A block ends with offsets for binary search, and then their count. Neither is needed here.
    trailer = 4 * (int.from_bytes(block[-4:], "little") + 1)
    if trailer > len(block):
        raise GraphError("it is damaged: a block has more offsets than bytes")
    reader, key = Reader(block[:-trailer]), b""
    room = _MAX_KEY_EXPANSION * len(block)
    while reader.has_more():
        shared, own, size = reader.varint(), reader.varint(), reader.varint()
        key = key[:shared] + reader.take(own)
        if (room := room - len(key)) < 0:
            raise GraphError("it is damaged: a block's keys are far longer than the block")
        yield key, reader.take(size)


def decompress_snappy(data: bytes) -> bytes:
    """Decompresses data in Snappy's raw format, which early writers of these tables used."""
    reader, result = Reader(data), bytearray()
    size = reader.varint()
    while reader.has_more():
        rest, kind = divmod(reader.fixed(1), 4)
        if kind == 0:
            result += reader.take((rest if rest < 60 else reader.fixed(rest - 59)) + 1)
            continue
        if kind == 1:
            length, distance = rest % 8 + 4, rest // 8 * 256 + reader.fixed(1)
        else:
            length, distance = rest + 1, reader.fixed(2 if kind == 2 else 4)
        if not 0 < distance <= len(result):
            raise GraphError("it is damaged: a compressed block refers to bytes before its start")
        # A copy may overlap its own output, in which case the bytes repeat.
        start = len(result) - distance
        result += (result[start : start + length] * (length // distance + 1))[:length]
    if len(result) != size:
        raise GraphError(f"it is damaged: a compressed block has {len(result)} bytes, not {size}")
    return bytes(result)
