"""The environment variables that hold sdops and its peers to the AVX2 instructions."""

import os

import numpy as np

# NumPy's names for groups of instructions, before version 2.4 and from it on.
_NUMPY_AVX2, _NUMPY_AVX512 = {"AVX2", "X86_V3"}, ("AVX512", "X86_V4")


def avx2_environment() -> dict[str, str]:
    """Returns each library's own switch, or raises ValueError if the processor has no AVX2."""
    groups = np.show_config(mode="dicts")["SIMD Extensions"]
    found = groups.get("found", [])
    if not _NUMPY_AVX2 & {*groups.get("baseline", []), *found}:
        raise ValueError("the libraries cannot be held to AVX2, since this processor lacks it")
    wider = [name for name in found + groups.get("not found", []) if name.startswith(_NUMPY_AVX512)]
    return {
        # Kernels are still tuned for this processor. Every AVX-512 feature goes with the first.
        "NUMBA_CPU_FEATURES": "+avx2,+fma,+f16c,+bmi2,-avx512f",
        "NPY_DISABLE_CPU_FEATURES": " ".join(wider),
        "OPENBLAS_CORETYPE": "Haswell",
        "ATEN_CPU_CAPABILITY": "avx2",
        # MKL obeys this only on Intel's processors, and chooses its own code on any other.
        "MKL_ENABLE_INSTRUCTIONS": "AVX2",
        "ONEDNN_MAX_CPU_ISA": "AVX2",
        "XLA_FLAGS": f"{os.environ.get('XLA_FLAGS', '')} --xla_cpu_max_isa=AVX2".strip(),
    }
