"""A disk cache that keeps compiled kernels between processes.

Numba's own cache misses edits to code in other files, and its index can be corrupted by two
processes that compile at once. Here each compiled kernel is one file, named by a hash of everything
that it depends on.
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

# The kernels, and the modules that they take constants from. An op's formula needs no entry, since
# its traced expression is part of a fused kernel's name.
_SOURCES = ("helpers/cpu/**/*.py", "helpers/common/*.py", "core/memory.py")
_CHECKSUM_BYTES = hashlib.sha256().digest_size


@cache
def _environment_key() -> str:
    """Returns the part of the cache key that all kernels share: sources, versions and options."""
    package = Path(__file__).parents[3]
    sources = [path for pattern in _SOURCES for path in sorted(package.glob(pattern))]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    config = numba.config
    versions = (sys.version, numba.__version__, llvmlite.__version__)
    return repr((digest, versions, config.BOUNDSCHECK, config.OPT))


class _CacheFiles:
    """Stores the compiled versions of one kernel, one file for each cache key.

    Each file begins with a checksum, because damaged machine code would crash or give wrong
    results.
    """

    def __init__(self, folder: Path, name: str) -> None:
        self._folder, self._name = folder, name

    def _path(self, key: str) -> Path:
        return self._folder / f"{self._name}-{hashlib.sha256(key.encode()).hexdigest()[:24]}.nbc"

    def load(self, key: str) -> Any:
        """Returns the compiled kernel for this key, or None if its file is missing or damaged."""
        try:
            contents = self._path(key).read_bytes()
        except OSError:
            return None
        checksum, pickled = contents[:_CHECKSUM_BYTES], contents[_CHECKSUM_BYTES:]
        return pickle.loads(pickled) if hashlib.sha256(pickled).digest() == checksum else None

    def save(self, key: str, compiled: Any) -> None:
        pickled = serialize.dumps(compiled)
        with atomic_writer(self._path(key)) as file:
            file.write(hashlib.sha256(pickled).digest() + pickled)


class _KernelCache(caching.FunctionCache):  # type: ignore[misc]
    """Numba's function cache, with this module's cache key and file format."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file = _CacheFiles(Path(self.cache_path), function.__qualname__)

    def _index_key(self, signature: Any, codegen: Any) -> str:
        return repr((_environment_key(), str(signature), codegen.magic_tuple()))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # On a full disk, the kernel is just compiled again next time.
            super().save_overload(signature, compiled)


def enable_disk_cache(dispatcher: Any) -> None:
    """Makes a Numba dispatcher use this disk cache, if there is a folder to write to."""
    with suppress(RuntimeError):  # Numba found no folder that it can write to.
        dispatcher._cache = _KernelCache(dispatcher.py_func)
