"""File reading with size limits and clear errors, and atomic file writing."""

import io
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeAlias

from sdops.core.errors import FileError, InvalidTypeError, OutOfMemoryError, SdopsError, user_errors
from sdops.core.limits import LIMITS, describe_limit

PathLike: TypeAlias = str | os.PathLike[str]
_CHUNK_BYTES = 2**24


def as_path(path: PathLike) -> Path:
    """Returns a caller's path as a Path. Raises if it has the wrong type or a null character."""
    if not isinstance(path, str | os.PathLike):
        raise InvalidTypeError(f"expected a path, got {type(path).__name__}")
    text = os.fsdecode(path)
    if "\0" in text:
        raise FileError(f"the path {text!r} holds a null character")
    return Path(text)


@contextmanager
def reading(path: Path | str) -> Iterator[None]:
    """Converts an OSError or MemoryError in the block to an SdopsError that names the file."""
    try:
        yield
    except SdopsError:
        raise
    except OSError as error:
        raise FileError(f"cannot read {str(path)!r}: {error.strerror or error}") from error
    except MemoryError as error:
        raise OutOfMemoryError(f"cannot read {str(path)!r}: it does not fit in memory") from error


def read_some(file: BinaryIO, size: int) -> bytes:
    """Calls `file.read(size)` once, and checks that it returns bytes.

    The file object may be the user's, so any exception but an OSError becomes a user error.
    """
    with user_errors(OSError):
        data = file.read(size)
    if not isinstance(data, bytes | bytearray | memoryview):
        raise InvalidTypeError(f"the file's read() must give bytes, got {type(data).__name__}")
    return data


def read_exactly(file: BinaryIO, size: int) -> bytes:
    """Returns the next `size` bytes, or fewer if the file ends first.

    It reads in a loop, because one `read` of a raw stream may return less than was asked for.
    """
    chunks = []
    while size and (chunk := read_some(file, min(size, _CHUNK_BYTES))):
        chunks.append(chunk)
        size -= len(chunk)
    return b"".join(chunks)


def read_rest(file: BinaryIO, start: bytes = b"") -> bytes:
    """Returns `start`, the bytes that were just read, followed by the rest of the file.

    Raises OSError if the total exceeds the limit `file_bytes`.
    """
    # Only a regular file has a known size. A pipe or device may never end, so it is read in chunks.
    if (size := _regular_size(file)) is not None:
        position = file.tell() - len(start)
        if size - position > LIMITS.file_bytes:
            raise OSError(0, f"it has {size - position:,} bytes; {describe_limit('file_bytes')}")
        file.seek(position)
        return file.read()
    chunks, size = [start], len(start)
    while size <= LIMITS.file_bytes:
        chunks.append(read_some(file, _CHUNK_BYTES))
        size += len(chunks[-1])
        if not chunks[-1]:
            return b"".join(chunks)
    raise OSError(0, f"it has {size:,} bytes or more; {describe_limit('file_bytes')}")


def _regular_size(file: BinaryIO) -> int | None:
    """Returns the size of a regular file on disk, or None for any other stream."""
    if not isinstance(getattr(file, "raw", file), io.FileIO):
        return None
    status = os.fstat(file.fileno())
    return status.st_size if stat.S_ISREG(status.st_mode) else None


class ModelFolder:
    """Gives access to the files that a model may refer to, such as its external weights.

    These files must be in the model file's folder or, if the model file is a symbolic link, in the
    folder of the link's target, as in a Hugging Face cache. A link to anywhere else is refused.
    """

    def __init__(self, model_file: Path) -> None:
        self._folders = model_file.parent, Path(os.path.realpath(model_file)).parent

    def _path(self, name: str) -> Path:
        """Returns the path of `name` in the first folder that has it, or else in the model's."""
        paths = [folder / name for folder in self._folders]
        return next(filter(os.path.lexists, paths), paths[0])

    def __contains__(self, name: str) -> bool:
        return os.path.lexists(self._path(name))

    @contextmanager
    def open(self, name: str) -> Iterator[BinaryIO]:
        """Opens a file for reading. It must be a regular file inside the allowed folders."""
        path = self._path(name)
        with reading(path):
            real = Path(os.path.realpath(path))
            if not any(real.is_relative_to(os.path.realpath(each)) for each in self._folders):
                raise OSError(0, "it is a link that leads out of the model's folder; copy it in")
            if not stat.S_ISREG(real.stat().st_mode):
                raise OSError(0, "it is not a regular file")
            with real.open("rb") as file:
                yield file

    def read(self, name: str, offset: int = 0, size: int | None = None) -> bytes:
        """Returns `size` bytes of a file from `offset` on, or all the rest if `size` is None."""
        with self.open(name) as file:
            if not 0 <= offset <= offset + (size or 0) <= os.fstat(file.fileno()).st_size:
                raise OSError(0, f"it is cut short: it ends before byte {offset + (size or 0)}")
            if size is not None and size > LIMITS.array_bytes:
                raise OutOfMemoryError(f"it takes {size:,} bytes; {describe_limit('array_bytes')}")
            file.seek(offset)
            return read_rest(file) if size is None else file.read(size)


@contextmanager
def atomic_writer(path: Path) -> Iterator[BinaryIO]:
    """Yields a temporary file, which replaces `path` only if the block ends without an error."""
    target = Path(os.path.realpath(path))
    partial = target.parent / f".sdops-{os.urandom(8).hex()}.partial"
    try:
        # The rename would replace a device or a pipe with a regular file.
        if path.exists() and not path.is_file():
            raise OSError(0, "it is not a regular file")
        try:
            with partial.open("xb") as file:
                if target.exists():
                    partial.chmod(target.stat().st_mode & 0o777)
                yield file
                file.flush()
                os.fsync(file.fileno())  # Otherwise a power cut could leave the file empty.
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise FileError(f"cannot write {str(path)!r}: {error.strerror or error}") from error
