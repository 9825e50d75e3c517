"""Reading and writing whole files."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeAlias

from sdops.core.errors import FileError, InvalidTypeError

PathLike: TypeAlias = str | os.PathLike[str]


def as_path(path: PathLike) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InvalidTypeError(f"expected a path, got {type(path).__name__}")
    text = os.fsdecode(path)
    if "\0" in text:
        raise FileError(f"the path {text!r} holds a null character")
    return Path(text)


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise FileError(f"cannot read {str(path)!r}: {error.strerror}") from error


def read_inside(folder: Path, name: str, offset: int = 0, size: int | None = None) -> bytes:
    """A regular file in a model's folder, or `size` bytes of it. A link may not lead outside."""
    path = folder / name
    try:
        real = Path(os.path.realpath(path))
        if not real.is_relative_to(os.path.realpath(folder)):
            raise OSError(0, "it is a link that leads out of the model's folder; copy it in")
        status = real.stat()
        if not stat.S_ISREG(status.st_mode):
            raise OSError(0, "it is not a regular file")
        if size is not None and not 0 <= offset <= offset + size <= status.st_size:
            raise OSError(0, f"it is cut short: there are no {size} bytes at offset {offset}")
        with real.open("rb") as file:
            file.seek(offset)
            return file.read(size)
    except OSError as error:
        raise FileError(f"cannot read {str(path)!r}: {error.strerror}") from error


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
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise FileError(f"cannot write {str(path)!r}: {error.strerror}") from error
