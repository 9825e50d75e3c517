"""Compiles the sources in kernels/ with NVRTC, and caches the machine code on disk.

`cupy.RawModule` always adds -ftz=true, under which subnormal numbers would differ from the CPU's.
So this module calls CuPy's lower-level compiler, which has no cache of its own.
"""

import hashlib
import os
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from sdops.core.files import atomic_writer

SOURCES = Path(__file__).with_name("kernels")
BLOCK_THREADS = 128
# Every operation is rounded as IEEE 754 says, and only `fma` is fused.
_IEEE_OPTIONS = ("--fmad=false", "--ftz=false", "--prec-div=true", "--prec-sqrt=true")
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def compile_source(
    cupy: Any,
    file: str,
    defines: Mapping[str, object],
    architecture: str | None = None,
    text: str = "",
) -> bytes:
    """Returns the machine code of a .cu file, compiled with `defines` as macros.

    `architecture` is a compute capability, by default the current device's. A generated
    source is given as `text`, and `file` then only names it.
    """
    macros = {"BLOCK_THREADS": BLOCK_THREADS, **defines}
    options = (
        "--std=c++17",
        *_IEEE_OPTIONS,
        f"-I{SOURCES}",
        *(f"-D{k}={v}" for k, v in macros.items()),
    )
    source = text or (SOURCES / file).read_text()
    code, _ = cupy.cuda.compiler.compile_using_nvrtc(source, options, architecture, file)
    return bytes(code)


@cache
def _sources_digest() -> str:
    """Returns a hash of the kernel sources and this file, so any edit invalidates the cache."""
    files = [*sorted(SOURCES.iterdir()), Path(__file__)]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def machine_code(cupy: Any, file: str, defines: Mapping[str, object], text: str = "") -> bytes:
    """Returns `compile_source`'s result for the current device, from the disk cache if possible.

    The cache is in CuPy's cache folder. An entry with a bad checksum is compiled again, and a
    folder that cannot be written is not an error.
    """
    architecture = cupy.cuda.Device().compute_capability
    key = (_sources_digest(), file, text, sorted(defines.items()), architecture)
    name = hashlib.sha256(repr((key, cupy.cuda.nvrtc.getVersion())).encode()).hexdigest()
    folder = os.environ.get("CUPY_CACHE_DIR", os.path.expanduser("~/.cupy/kernel_cache"))  # noqa: PTH111
    path = Path(folder, "sdops", name)
    with suppress(OSError):
        cached = path.read_bytes()
        checksum, code = cached[:_CHECKSUM_BYTES], cached[_CHECKSUM_BYTES:]
        if hashlib.sha256(code).digest() == checksum:
            return code
    code = compile_source(cupy, file, defines, None, text)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_writer(path) as written:
            written.write(hashlib.sha256(code).digest() + code)
    return code
