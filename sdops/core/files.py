"""Reading and writing whole files."""

import io
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeAlias

from sdops.core.errors import FileError, InvalidTypeError, OutOfMemoryError, SdopsError, user_errors
from sdops.core.limits import LIMITS, past

PathLike: TypeAlias = str | os.PathLike[str]
_CHUNK_BYTES = 2**24


def as_path(path: PathLike) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InvalidTypeError(f"expected a path, got {type(path).__name__}")
    text = os.fsdecode(path)
    if "\0" in text:
        raise FileError(f"the path {text!r} holds a null character")
    return Path(text)


@contextmanager
def reading(path: Path | str) -> Iterator[None]:
    """Turn the errors of reading a file into SdopsErrors that name it."""
    try:
        yield
    except SdopsError:
        raise
    except OSError as error:
        raise FileError(f"cannot read {str(path)!r}: {error.strerror or error}") from error
    except MemoryError as error:
        raise OutOfMemoryError(f"cannot read {str(path)!r}: it does not fit in memory") from error


def read_some(file: BinaryIO, size: int) -> bytes:
    """One `read` of a file object, which may be the caller's own. An OSError is passed on."""
    with user_errors(OSError):
        data = file.read(size)
    if not isinstance(data, bytes | bytearray | memoryview):
        raise InvalidTypeError(f"the file's read() must give bytes, got {type(data).__name__}")
    return data


def read_exactly(file: BinaryIO, size: int) -> bytes:
    """The next `size` bytes, or fewer at the end. One `read` of a raw stream may stop short."""
    chunks = []
    while size and (chunk := read_some(file, min(size, _CHUNK_BYTES))):
        chunks.append(chunk)
        size -= len(chunk)
    return b"".join(chunks)


def read_rest(file: BinaryIO, start: bytes = b"") -> bytes:
    """`start`, which was read already, and the rest of the file, within the limit `file_bytes`."""
    # A pipe or a device does not say how long it is, and may have no end.
    if (size := _regular_size(file)) is not None:
        position = file.tell() - len(start)
        if size - position > LIMITS.file_bytes:
            raise OSError(0, f"it has {size - position:,} bytes; {past('file_bytes')}")
        file.seek(position)
        return file.read()
    chunks, size = [start], len(start)
    while size <= LIMITS.file_bytes:
        chunks.append(read_some(file, _CHUNK_BYTES))
        size += len(chunks[-1])
        if not chunks[-1]:
            return b"".join(chunks)
    raise OSError(0, f"it has {size:,} bytes or more; {past('file_bytes')}")


def _regular_size(file: BinaryIO) -> int | None:
    """The size of a regular file on disk, or None for any other stream."""
    if not isinstance(getattr(file, "raw", file), io.FileIO):
        return None
    status = os.fstat(file.fileno())
    return status.st_size if stat.S_ISREG(status.st_mode) else None


class ModelFolder:
    """The files that a model may refer to.

    They lie in the model file's folder or, if that file is itself a link, in the folder that the
    link leads to. A Hugging Face cache is laid out so. No other link may lead elsewhere.
    """

    def __init__(self, model_file: Path) -> None:
        self._folders = model_file.parent, Path(os.path.realpath(model_file)).parent

    def _path(self, name: str) -> Path:
        paths = [folder / name for folder in self._folders]
        return next(filter(os.path.lexists, paths), paths[0])

    def __contains__(self, name: str) -> bool:
        return os.path.lexists(self._path(name))

    @contextmanager
    def open(self, name: str) -> Iterator[BinaryIO]:
        """Open a regular file for reading."""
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
        """`size` bytes of a file from `offset` on, or without `size` all the rest."""
        with self.open(name) as file:
            if not 0 <= offset <= offset + (size or 0) <= os.fstat(file.fileno()).st_size:
                raise OSError(0, f"it is cut short: there are no {size} bytes at offset {offset}")
            if size is not None and size > LIMITS.array_bytes:
                raise OutOfMemoryError(f"it takes {size:,} bytes; {past('array_bytes')}")
            file.seek(offset)
            return read_rest(file) if size is None else file.read(size)


@contextmanager
def atomic_writer(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is whole."""
    target = Path(os.path.realpath(path))
    partial = target.parent / f".sdops-{os.urandom(8).hex()}.partial"
    try:
        # A rename would put a plain file in the place of a device or a pipe.
        if path.exists() and not path.is_file():
            raise OSError(0, "it is not a regular file")
        try:
            with partial.open("xb") as file:
                if target.exists():
                    partial.chmod(target.stat().st_mode & 0o777)
                yield file
                file.flush()
                os.fsync(file.fileno())  # Or a power cut could leave the new name with no data.
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise FileError(f"cannot write {str(path)!r}: {error.strerror}") from error
