"""Making Numba keep the kernels that it compiles in our disk cache."""

import pickle
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, serialize

from sdops.helpers.cpu.simd.disk_cache import CacheFiles, environment_key


class _PickledFiles:
    """The files of one kernel, with the methods that Numba's cache calls."""

    def __init__(self, folder: Path, name: str) -> None:
        self._files = CacheFiles(folder, name, ".nbc")

    def load(self, key: str) -> Any:
        pickled = self._files.load(key)
        return None if pickled is None else pickle.loads(pickled)

    def save(self, key: str, compiled: Any) -> None:
        self._files.save(key, serialize.dumps(compiled))


class _KernelCache(caching.FunctionCache):  # type: ignore[misc]
    """Numba's function cache, with our cache key and file format."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file = _PickledFiles(Path(self.cache_path), function.__qualname__)

    def _index_key(self, signature: Any, codegen: Any) -> str:
        settings = numba.__version__, numba.config.BOUNDSCHECK, numba.config.OPT
        return repr((environment_key(), settings, str(signature), codegen.magic_tuple()))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # Numba checks its folder first.
            super().save_overload(signature, compiled)


def enable_disk_cache(dispatcher: Any) -> None:
    """Makes a Numba dispatcher use our disk cache, if there is a folder to write to."""
    with suppress(RuntimeError):  # Numba found no folder that it can write to.
        dispatcher._cache = _KernelCache(dispatcher.py_func)
