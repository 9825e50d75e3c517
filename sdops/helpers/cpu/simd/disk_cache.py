"""A disk cache that keeps compiled kernels between processes.

Numba's own cache misses edits to code in other files, and its index can be corrupted by two
processes that compile at once. Here each compiled kernel is one file, named by a hash of everything
that it depends on.
"""

import hashlib
import sys
from functools import cache
from pathlib import Path

import llvmlite

from sdops.core.files import atomic_writer

# The kernels, and the modules that they take constants from. An op's formula needs no entry, since
# its traced expression is part of a fused kernel's name.
_SOURCES = ("helpers/cpu/**/*.py", "helpers/common/**/*.py", "core/memory.py", "core/windows.py")
_CHECKSUM_BYTES = hashlib.sha256().digest_size


@cache
def environment_key() -> str:
    """Returns the part of the cache key that all kernels share: their sources and the versions."""
    package = Path(__file__).parents[3]
    sources = [path for pattern in _SOURCES for path in sorted(package.glob(pattern))]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    return repr((digest, sys.version, llvmlite.__version__))


class CacheFiles:
    """Stores the compiled versions of one kernel, one file for each cache key.

    Each file begins with a checksum, because damaged machine code would crash or give wrong
    results.
    """

    def __init__(self, folder: Path, name: str, suffix: str) -> None:
        self._folder, self._name, self._suffix = folder, name, suffix

    def _path(self, key: str) -> Path:
        digest = hashlib.sha256(key.encode()).hexdigest()[:24]
        return self._folder / f"{self._name}-{digest}{self._suffix}"

    def load(self, key: str) -> bytes | None:
        """Returns the compiled kernel for this key, or None if its file is missing or damaged."""
        try:
            contents = self._path(key).read_bytes()
        except OSError:
            return None
        checksum, code = contents[:_CHECKSUM_BYTES], contents[_CHECKSUM_BYTES:]
        return code if hashlib.sha256(code).digest() == checksum else None

    def save(self, key: str, code: bytes) -> bool:
        """Writes the file. Returns False if it cannot, which only costs a compile next time."""
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with atomic_writer(self._path(key)) as file:
                file.write(hashlib.sha256(code).digest() + code)
        except OSError:
            return False
        return True
