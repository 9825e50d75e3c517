"""The processor that kernels are compiled for, under the settings that Numba reads too."""

import os
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from llvmlite import binding


class Processor(NamedTuple):
    """An LLVM target triple, processor name and list of features."""

    triple: str
    name: str
    features: str

    @property
    def registers(self) -> tuple[int, int]:
        """The number of vector registers, and the size of one in bytes."""
        if "+avx512f" in self.features:
            return 32, 64
        return (16, 32) if self.triple.startswith("x86") else (32, 16)


@cache
def target_processor() -> Processor:
    """Returns this machine's processor, unless NUMBA_CPU_NAME or NUMBA_CPU_FEATURES differ."""
    name, features = os.environ.get("NUMBA_CPU_NAME") or binding.get_host_cpu_name(), ""
    if name.lower() != "generic":
        with suppress(RuntimeError):  # LLVM cannot list them on every system.
            features = binding.get_host_cpu_features().flatten()
    return Processor(
        binding.get_process_triple(), name, os.environ.get("NUMBA_CPU_FEATURES", features)
    )


@cache
def checks_bounds() -> bool:
    """True if NUMBA_BOUNDSCHECK asks for every memory access to be checked."""
    return os.environ.get("NUMBA_BOUNDSCHECK", "0") not in ("", "0")
