"""Reads and writes NumPy's .npy and .npz files for the command line, never using pickle."""

import io
import math
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from sdops.core.arrays import Array
from sdops.core.errors import InvalidTypeError, InvalidValueError, SdopsError, raise_within
from sdops.core.files import atomic_writer, read_rest, reading
from sdops.core.limits import require_array_limit


def read_arrays(path: Path) -> Array | dict[str, Array]:
    """Returns the array in a .npy file, or a dict of the arrays in a .npz file.

    The format is recognised from the file's contents, not from its name.
    """
    with reading(path), path.open("rb") as opened:
        file = opened if opened.seekable() else io.BytesIO(read_rest(opened))
        magic, size = file.read(len(npy.MAGIC_PREFIX)), file.seek(0, io.SEEK_END)
        file.seek(0)
        with _naming_errors(str(path)):
            if magic == npy.MAGIC_PREFIX:
                return _read_array(file, size)
            if not magic.startswith(b"PK"):
                raise InvalidValueError("it is not a .npy or .npz file")
            with zipfile.ZipFile(file) as archive:
                return {
                    each.filename.removesuffix(".npy"): _read_member(archive, each)
                    for each in archive.infolist()
                }


@contextmanager
def _naming_errors(name: str) -> Iterator[None]:
    """Turns any failure to read a file into an SdopsError that gives the file's name."""
    try:
        with warnings.catch_warnings(action="ignore"):  # NumPy warns about old headers.
            yield
    except (SdopsError, MemoryError) as error:
        raise_within(repr(name), error)
    except Exception as error:  # NumPy, zipfile and the decompressors raise all kinds.
        raise InvalidValueError(f"{name!r} is damaged or cut short: {error!s:.200}") from None


def _read_member(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> Array:
    with _naming_errors(entry.filename), archive.open(entry) as member:
        return _read_array(member, entry.file_size)


def _read_array(file: IO[bytes], size: int) -> Array:
    """Returns the array in a .npy stream of `size` bytes.

    The header is checked first, since NumPy would allocate however much memory it asks for.
    """
    is_first_version = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise InvalidTypeError(
            "Object arrays are refused, since reading one would unpickle it; "
            "save strings with dtype=str"
        )
    if dtype == "V2":
        raise InvalidTypeError("NumPy's files cannot hold bfloat16; save the array as float32")
    if not 0 <= math.prod(shape) * dtype.itemsize <= size - file.tell():
        raise InvalidValueError(f"it is cut short, or is not an array of {dtype}{list(shape)}")
    require_array_limit(shape, dtype)
    file.seek(0)
    array: Array = npy.read_array(file, allow_pickle=False)
    return array


def write_arrays(path: Path, arrays: Mapping[str, Array]) -> None:
    """Writes the arrays to a .npz file, atomically.

    `np.savez` is avoided because it adds a suffix to the path, and takes some keys for its own
    arguments.
    """
    with atomic_writer(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            if "\0" in name:
                raise InvalidValueError(f"{name!r} cannot be a key in a .npz file")
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                plain = _fixed_width(name, array) if array.dtype.hasobject else array
                npy.write_array(member, plain, allow_pickle=False)


def _fixed_width(name: str, array: Array) -> Array:
    """Returns an array of `bytes` or `str` objects as NumPy's own strings, which need no pickle."""
    items = array.ravel().tolist()
    if any(each[-1:] in (b"\0", "\0") for each in items):
        raise InvalidValueError(f"a string of {name!r} ends in a NUL, which a .npz file would drop")
    kind = "U" if items and isinstance(items[0], str) else "S"
    dtype = np.dtype((kind, max([1, *map(len, items)])))
    require_array_limit(array.shape, dtype)
    return array.astype(dtype)
