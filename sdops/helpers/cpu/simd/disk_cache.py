"""Keeping compiled kernels between processes.

Numba's own cache misses edits to code in other files, and its index can be corrupted by two
processes that compile at once. Here a kernel is one file, named by all that it depends on.
"""

import hashlib
import pickle
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core import caching, serialize

from sdops.core.files import atomic_writer


@cache
def _environment() -> str:
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    config = numba.config
    versions = (sys.version, numba.__version__, llvmlite.__version__)
    return repr((digest, versions, config.BOUNDSCHECK, config.OPT))


class _Files:
    def __init__(self, folder: Path, name: str) -> None:
        self._folder, self._name = folder, name

    def _path(self, key: str) -> Path:
        return self._folder / f"{self._name}-{hashlib.sha256(key.encode()).hexdigest()[:24]}.nbc"

    def load(self, key: str) -> Any:
        try:
            return pickle.loads(self._path(key).read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError):
            return None

    def save(self, key: str, compiled: Any) -> None:
        with atomic_writer(self._path(key)) as file:
            file.write(serialize.dumps(compiled))


class _KernelCache(caching.FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file = _Files(Path(self.cache_path), function.__qualname__)

    def _index_key(self, signature: Any, codegen: Any) -> str:
        return repr((_environment(), str(signature), codegen.magic_tuple()))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # A full disk costs a compile next time, no more.
            super().save_overload(signature, compiled)


def keep_on_disk(dispatcher: Any) -> None:
    with suppress(RuntimeError):  # Numba found no folder that it can write to.
        dispatcher._cache = _KernelCache(dispatcher.py_func)
