"""Reading and writing whole files."""

import os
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
