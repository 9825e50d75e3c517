"""Reading a tensor's raw bytes from where a model keeps them: its message, its file or another.

Bytes in a file go straight into an array that owns them. Loading therefore holds the weights once,
each can be freed alone, and the file may be overwritten afterwards.
"""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from onnx import TensorProto

from sdops.core import dtypes
from sdops.core.arrays import Array
from sdops.core.dtypes import DType
from sdops.core.errors import FileError, GraphError, InvalidTypeError, user_errors
from sdops.core.files import ModelFolder, reading
from sdops.core.limits import require_array_limit
from sdops.core.values import array_from_bytes
from sdops.importers.onnx.wire import Span


@dataclass(frozen=True)
class Storage:
    """A model's folder and open file, with the `spans` of the file that `parse_model` left out."""

    folder: ModelFolder | None = None
    file: BinaryIO | None = None
    spans: Mapping[bytes, Span] = field(default_factory=dict)
    # A loop body or function is translated several times, but its tensors are read only once.
    _arrays: dict[Span, Array] = field(default_factory=dict)

    def read_array(self, tensor: TensorProto, shape: tuple[int, ...], dtype: DType) -> Array:
        """Returns a tensor's raw or external data as an array, which it must fill exactly."""
        if tensor.data_location == TensorProto.EXTERNAL:
            return self._read_external(tensor, shape, dtype)
        data = tensor.raw_data
        if (span := self.spans.get(data)) is None:
            return array_from_bytes(data, shape, dtype)
        if span not in self._arrays:
            self._arrays[span] = self._read_inline(span, shape, dtype)
        return self._arrays[span]

    def read_bytes(self, tensor: TensorProto, size: int) -> bytes:
        """Returns a tensor's raw or external data. `size` is for external data of no set length."""
        if tensor.data_location == TensorProto.EXTERNAL:
            folder, location, span = self._find_external(tensor, size)
            return folder.read(location, *span)
        if (found := self.spans.get(tensor.raw_data)) is None:
            return tensor.raw_data
        return self._read_inline(found, (found.size,), dtypes.as_dtype("uint8")).tobytes()

    def _read_inline(self, span: Span, shape: tuple[int, ...], dtype: DType) -> Array:
        with reading("the model"):
            return _read_span(self.file, span, shape, dtype)

    def _read_external(self, tensor: TensorProto, shape: tuple[int, ...], dtype: DType) -> Array:
        folder, location, span = self._find_external(tensor, math.prod(shape) * dtype.itemsize)
        with folder.open(location) as file:
            if sum(span) > file.seek(0, os.SEEK_END):
                raise _cut_short(span)
            require_array_limit(shape, dtype)
            return _read_span(file, span, shape, dtype)

    def _find_external(self, tensor: TensorProto, size: int) -> tuple[ModelFolder, str, Span]:
        """Returns the folder, file name and span of external data, which must be in the folder.

        `size` is the number of bytes to read if the tensor does not state a length.
        """
        entries = {each.key: each.value for each in tensor.external_data}
        location = entries.get("location", "")
        if self.folder is None:
            raise FileError(
                f"its data is in the file {location!r}, and a model in memory has no folder; "
                "load the model by its path, or with its external data"
            )
        if not isinstance(location, str):
            raise InvalidTypeError(
                f"the location of external data, {location!r}, is not UTF-8 text"
            )
        if (
            not location
            or "\0" in location
            or Path(location).anchor
            or ".." in Path(location).parts
        ):
            raise FileError(f"external data must be in the model's folder, got {location!r}")
        numbers = {key: entries[key] for key in ("offset", "length") if key in entries}
        if not all(isinstance(text, str) and text.isdecimal() for text in numbers.values()):
            raise GraphError(f"the offset and length of external data are counts, got {numbers}")
        with user_errors():  # Python refuses a number of thousands of digits.
            offset, length = int(numbers.get("offset", 0)), int(numbers.get("length", 0))
        # ONNX Runtime reads a length 0 as unset.
        return self.folder, location, Span(offset, length or size)


def _cut_short(span: Span) -> OSError:
    return OSError(0, f"it is cut short: it ends before byte {sum(span)}")


def _read_span(file: Any, span: Span, shape: tuple[int, ...], dtype: DType) -> Array:
    """Reads a span of a buffered file into a new read-only array."""
    if math.prod(shape) * dtype.itemsize != span.size:
        raise GraphError(f"{span.size} bytes do not make a {dtype} array of shape {list(shape)}")
    with user_errors():  # NumPy limits the rank, and the sizes of an empty array.
        array = np.empty(shape, dtype)
    file.seek(span.offset)
    if file.readinto(array.reshape(-1).view(np.uint8)) != span.size:
        raise _cut_short(span)
    array.flags.writeable = False
    return array
