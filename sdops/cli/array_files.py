"""NumPy's .npy and .npz files. Nothing is ever pickled or unpickled."""

import io
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO

from numpy.lib import format as npy

from sdops.core.arrays import Array
from sdops.core.errors import InvalidTypeError, InvalidValueError, raise_within
from sdops.core.files import atomic_writer, read_bytes


def read_arrays(path: Path) -> Array | dict[str, Array]:
    """The array in a .npy file, or those in a .npz file by key. The contents say which it is."""
    data = read_bytes(path)
    try:
        if data.startswith(npy.MAGIC_PREFIX):
            return _read_array(io.BytesIO(data))
        if not data.startswith(b"PK"):
            raise InvalidValueError("it is not a .npy or .npz file")
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            return {
                name.removesuffix(".npy"): _read_member(archive, name)
                for name in archive.namelist()
            }
    except zipfile.BadZipFile as error:
        raise InvalidValueError(f"{str(path)!r} is damaged or cut short") from error
    except Exception as error:
        raise_within(repr(str(path)), error)


def _read_member(archive: zipfile.ZipFile, name: str) -> Array:
    try:
        with archive.open(name) as member:
            return _read_array(member)
    except Exception as error:
        raise_within(repr(name), error)


def _read_array(file: IO[bytes]) -> Array:
    array: Array = npy.read_array(file, allow_pickle=False)
    if array.dtype == "V2":
        raise InvalidTypeError("NumPy's files cannot hold bfloat16; save the array as float32")
    return array


def write_arrays(path: Path, arrays: Mapping[str, Array]) -> None:
    """`np.savez` would add a suffix to the path, and take some keys for its own arguments."""
    with atomic_writer(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            if "\0" in name:
                raise InvalidValueError(f"{name!r} cannot be a key in a .npz file")
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                npy.write_array(member, array, allow_pickle=False)
