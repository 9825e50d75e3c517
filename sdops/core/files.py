"""Reading and writing whole files."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeAlias

from sdops.core.errors import FileError, InvalidTypeError, OutOfMemoryError, SdopsError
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
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except SdopsError:
        raise
    except OSError as error:
        raise FileError(f"cannot read {str(path)!r}: {error.strerror or error}") from error
    except MemoryError as error:
        raise OutOfMemoryError(f"cannot read {str(path)!r}: it does not fit in memory") from error


def read_bytes(path: Path) -> bytes:
    with reading(path), path.open("rb") as file:
        return read_rest(file)


def read_rest(file: BinaryIO) -> bytes:
    """A pipe or a device does not say how long it is, and may have no end."""
    status = os.fstat(file.fileno())
    is_regular = stat.S_ISREG(status.st_mode)
    chunks, size = [], status.st_size - file.tell() if is_regular else 0
    while size <= LIMITS.file_bytes:
        if is_regular:
            return file.read()
        chunks.append(file.read(_CHUNK_BYTES))
        size += len(chunks[-1])
        if not chunks[-1]:
            return b"".join(chunks)
    raise OSError(
        0, f"it has {size:,} bytes{'' if is_regular else ' or more'}; {past('file_bytes')}"
    )


def read_inside(folder: Path, name: str, offset: int = 0, size: int | None = None) -> bytes:
    """A regular file in a model's folder, or `size` bytes of it. A link may not lead outside."""
    path = folder / name
    with reading(path):
        real = Path(os.path.realpath(path))
        if not real.is_relative_to(os.path.realpath(folder)):
            raise OSError(0, "it is a link that leads out of the model's folder; copy it in")
        status = real.stat()
        if not stat.S_ISREG(status.st_mode):
            raise OSError(0, "it is not a regular file")
        if size is not None and not 0 <= offset <= offset + size <= status.st_size:
            raise OSError(0, f"it is cut short: there are no {size} bytes at offset {offset}")
        if size is not None and size > LIMITS.array_bytes:
            raise OutOfMemoryError(f"it takes {size:,} bytes; {past('array_bytes')}")
        with real.open("rb") as file:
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
