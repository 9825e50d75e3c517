"""Opening what `load` is given: a file, a folder, bytes, a file object or a protobuf message."""

import io
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, Protocol, TypeAlias

from sdops.core.critical import critical_section
from sdops.core.errors import FileError, InvalidTypeError, user_errors
from sdops.core.files import ModelFolder, PathLike, as_path, reading
from sdops.core.limits import LIMITS

_TENSORFLOW_MESSAGES = ("tensorflow.GraphDef", "tensorflow.MetaGraphDef", "tensorflow.SavedModel")


class _Message(Protocol):
    """Any protobuf message."""

    def SerializeToString(self) -> bytes: ...


ModelSource: TypeAlias = PathLike | bytes | bytearray | memoryview | BinaryIO | _Message


def _message_name(source: Any) -> str | None:
    """Returns the full type name of a protobuf message, or None for any other object."""
    return getattr(getattr(source, "DESCRIPTOR", None), "full_name", None)


def is_onnx_message(source: ModelSource) -> bool:
    """True if `source` is an `onnx.ModelProto`. The check does not import onnx."""
    return _message_name(source) == "onnx.ModelProto"


@contextmanager
def open_model(source: ModelSource) -> Iterator[tuple[BinaryIO, Path | None]]:
    """Yields a binary stream of the model file, and its path (None if not given by path)."""
    if not isinstance(source, str | os.PathLike):
        with reading("the model"):
            yield _as_stream(source), None
        return
    path = as_path(source)
    # Unlike Path.is_dir, this does not raise for a name that is too long or may not be read.
    if os.path.isdir(path):  # noqa: PTH112
        path = _model_file_in(path)
        with ModelFolder(path).open(path.name) as file:
            yield file, path
        return
    if not os.path.lexists(path) and os.path.lexists(f"{path}.meta"):
        path = Path(f"{path}.meta")  # TensorFlow names a checkpoint by its files' prefix.
    with reading(path), path.open("rb") as file:
        yield file, path


def can_read_in_place(stream: Any, consumed: int) -> bool:
    """True if the stream is bytes or a buffered regular file, within the limit `file_bytes`.

    Such a stream can be read in any order. The model began `consumed` bytes before its position.
    """
    is_file = type(stream) is io.BufferedReader and type(stream.raw) is io.FileIO
    is_regular = is_file and stat.S_ISREG(os.fstat(stream.fileno()).st_mode)
    if not is_regular and type(stream) is not io.BytesIO:
        return False
    position = stream.tell()
    size: int = stream.seek(0, os.SEEK_END) - position + consumed
    stream.seek(position)
    return size <= LIMITS.file_bytes


def _as_stream(source: Any) -> BinaryIO:
    """Returns a binary stream for bytes, a TensorFlow message or an open binary file."""
    if _message_name(source) in _TENSORFLOW_MESSAGES:
        source = source.SerializeToString()
    if isinstance(source, bytes | bytearray | memoryview):
        return io.BytesIO(source)
    if not hasattr(source, "read"):
        raise InvalidTypeError(
            "expected a path, bytes, a binary file, a ModelProto or a GraphDef, "
            f"got {type(source).__name__}"
        )
    if getattr(source, "closed", False):
        raise FileError("cannot read the model: its file is closed")
    with user_errors(OSError):
        is_binary = isinstance(source.read(0), bytes)
    if not is_binary:
        raise InvalidTypeError("the model's file is open as text; open it with the mode 'rb'")
    stream: BinaryIO = source
    return stream


def _model_file_in(folder: Path) -> Path:
    """Returns the path of the graph file to load from a folder.

    In order of preference, that is the folder's own SavedModel, the .meta file of its latest
    checkpoint, or the SavedModel in its highest-numbered subfolder.
    """
    with critical_section():
        from sdops.importers.tensorflow.saved_model import latest_checkpoint

    if found := _saved_model_in(folder):
        return found
    with reading(folder):
        entries = sorted(folder.iterdir())
        versions = [each for each in entries if each.name.isdecimal() and each.is_dir()]
    if metas := [each for each in entries if each.suffix == ".meta"]:
        latest = folder / f"{latest_checkpoint(ModelFolder(metas[0]))}.meta"
        if latest in metas:
            return latest
    if versions:
        # As in TensorFlow Serving, use the highest version, even if that one is incomplete.
        folder = max(versions, key=lambda each: (int(each.name), each.name))
        if found := _saved_model_in(folder):
            return found
    if os.path.lexists(folder / "model.weights.h5"):
        raise FileError(
            f"cannot read {str(folder)!r}: it is an unzipped Keras model, which holds no graph; "
            "write a SavedModel with Keras's model.export(folder)"
        )
    raise FileError(
        f"cannot read {str(folder)!r}: it is a folder with no saved_model.pb, "
        "and no checkpoint that has a .meta file"
    )


def _saved_model_in(folder: Path) -> Path | None:
    """Returns the path of the folder's saved_model.pb or .pbtxt, or None if it has neither."""
    paths = (folder / name for name in ("saved_model.pb", "saved_model.pbtxt"))
    return next(filter(os.path.lexists, paths), None)
