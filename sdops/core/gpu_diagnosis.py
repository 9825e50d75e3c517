"""Finds out why the device "cuda" does not work, and what would cure it.

A problem is a message that names both. `diagnose` looks for all of them, and `explain_gpu_error`
recognises them in the exceptions that CuPy raises during a call.
"""

import ctypes
import re
import sys
import warnings
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from sdops.core.critical import critical_section, lazy_import

_OLDEST_CUPY = (14,)
_OLDEST_NUMPY = (2, 1, 2)
# CUDA 13 cannot compile for a GPU of a lower compute capability.
_OLDEST_GPU_OF_CUDA_13 = (7, 5)
_DRIVER_LIBRARY = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
# The libraries that ops use, by the names under which CuPy asks cuda.pathfinder for them.
_LIBRARIES = {"nvrtc": "NVRTC", "cublas": "cuBLAS", "cusolver": "cuSOLVER", "cufft": "cuFFT"}
_HEADERS = "CUDA's headers"
_CUPY_DISTRIBUTION = re.compile(r"(amd-)?cupy(-cuda\d+x?|-rocm[-\d]+)?")

_UPDATE_DRIVER = "update NVIDIA's driver"
_CHECK_GPU = "check that nvidia-smi lists the GPU, and that CUDA_VISIBLE_DEVICES does not hide it"
_OUT_OF_MEMORY = 2
# The cures for those status codes of CUDA's driver and runtime that no bug in sdops can cause.
_CURES = {
    3: "start worker processes by 'spawn', since CUDA does not survive a fork",
    34: "take the folder of CUDA's stub libraries off the library path",
    **dict.fromkeys((35, 36, 221, 222, 804), _UPDATE_DRIVER),
    46: "wait for the process that has the GPU to itself, or choose another GPU",
    **dict.fromkeys((100, 101), _CHECK_GPU),
    209: "install the CuPy of a CUDA that supports this GPU",
    **dict.fromkeys((214, 220, 802, 803, 999), "check the GPU with nvidia-smi, or reboot"),
    702: "use a GPU that drives no display, since a display limits how long a kernel may run",
    **dict.fromkeys(range(805, 811), "check CUDA's Multi-Process Service"),
    **dict.fromkeys((900, 901, 906), "make the call outside the capture of a stream"),
}


class _Driver(NamedTuple):
    """The newest major version of CUDA that the driver runs, and the status of starting it."""

    cuda: int
    status: int


def _numbers(version: str) -> tuple[int, ...]:
    """Returns the first three numbers of a version."""
    return tuple(map(int, re.findall(r"\d+", version)[:3]))


def _summary(error: BaseException) -> str:
    """Returns the first line of the message of the exception that caused `error`, or its own."""
    error = error.__cause__ or error
    return str(error).strip().partition("\n")[0] or type(error).__name__


def _problem(need: str, cure: str) -> str:
    return f"device 'cuda' needs {need}; {cure}"


def _find_driver() -> _Driver | None:
    """Asks NVIDIA's driver directly, which works without CuPy. Returns None if there is none."""
    try:
        library, version = ctypes.CDLL(_DRIVER_LIBRARY), ctypes.c_int()
        library.cuDriverGetVersion(ctypes.byref(version))
        return _Driver(version.value // 1000, library.cuInit(0))
    except (OSError, AttributeError):
        return None


def _installed_cupys() -> list[str]:
    """Returns the names of the installed distributions that provide the package `cupy`."""
    names = set()
    for distribution in lazy_import("importlib.metadata").distributions():
        with suppress(Exception):  # Any other package's metadata may be damaged.
            names.add(re.sub(r"[_.]", "-", distribution.name.lower()))
    return sorted(filter(_CUPY_DISTRIBUTION.fullmatch, names))


def _cuda_of_cupy() -> int | None:
    """Returns the major version of CUDA that the installed CuPy was built for, if it is known."""
    with suppress(Exception):
        return int(sys.modules["cupy"].cuda.driver.get_build_version()) // 1000 or None
    found = re.fullmatch(r"cupy-cuda(\d+)x", " ".join(_installed_cupys()))
    return int(found[1]) if found else None


def _install_command(cuda: int | None = None) -> str:
    """Returns the command that installs a whole CuPy, by default the one that the driver suits."""
    if cuda is None or cuda < 12:
        driver = _find_driver()
        cuda = 13 if driver and driver.cuda >= 13 else 12
    return f'pip install "cupy-cuda{cuda}x[ctk]>={_OLDEST_CUPY[0]}"'


def _replace_cupy(cuda: int | None = None) -> str:
    """Returns the cure that removes every CuPy and installs one."""
    names = " ".join(_installed_cupys())
    return f"run: {f'pip uninstall {names} && ' if names else ''}{_install_command(cuda)}"


def _missing_part(part: str, detail: str = "") -> str:
    """Returns the problem that CuPy cannot find a part of the CUDA toolkit."""
    return _problem(
        f"{part}, which CuPy cannot find{detail and f' ({detail})'}",
        f"set CUDA_PATH to a CUDA toolkit, or run: {_install_command(_cuda_of_cupy())}",
    )


def _old_gpu() -> str:
    return _problem("a CUDA that supports this GPU, which CUDA 13 does not", _replace_cupy(12))


def _numpy_problems() -> list[str]:
    if _numbers(np.__version__) >= _OLDEST_NUMPY:
        return []
    oldest = ".".join(map(str, _OLDEST_NUMPY))
    need = f"NumPy {oldest} or later for bfloat16, but this is {np.__version__}"
    return [_problem(need, f'run: pip install "numpy>={oldest}"')]


def _duplicate_problems() -> list[str]:
    names = _installed_cupys()
    if len(names) < 2:
        return []
    need = f"a single CuPy, but {' and '.join(names)} have overwritten each other's files"
    return [_problem(need, _replace_cupy())]


def _driver_problems(error: Exception | None) -> list[str]:
    """Returns what is wrong with the driver or the GPU. `error` is CuPy's own report, if any."""
    need = "an NVIDIA GPU and a driver"
    driver, cuda = _find_driver(), _cuda_of_cupy() or 12
    if driver is None:
        return [_problem(f"{need}, but there is no driver", "install NVIDIA's driver")]
    if 0 < driver.cuda < cuda:
        cure = _UPDATE_DRIVER + (f", or {_replace_cupy()}" if driver.cuda >= 12 else "")
        return [_problem(f"{need} for CUDA {cuda}, but the driver is for CUDA {driver.cuda}", cure)]
    if error is None and not driver.status:
        return []
    found = _summary(error) if error else f"CUDA's error {driver.status}"
    cure = _CURES.get(getattr(error, "status", driver.status), _CHECK_GPU)
    return [_problem(f"{need}, but the driver has no usable GPU ({found})", cure)]


def try_cupy() -> tuple[Any, list[str]]:
    """Returns the cupy module, or None, and the problems that keep it from running anything."""
    cupy, failure, problems = None, None, []
    try:
        with critical_section():
            import cupy as imported
        # Uninstalling one of two CuPys leaves a package that imports, but is empty.
        version, count_gpus = imported.__version__, imported.cuda.runtime.getDeviceCount
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name == "cupy":
            cure = f"install one of sdops's extras 'cuda' and 'cuda13', or {_replace_cupy()}"
            problems.append(_problem("CuPy, which is not installed", cure))
        else:
            need = f"CuPy, which does not load ({_summary(error)})"
            problems.append(_problem(need, _replace_cupy()))
    else:
        cupy = imported
        if _numbers(version) < _OLDEST_CUPY:
            need = f"CuPy {_OLDEST_CUPY[0]} or later, but this is {version}"
            problems.append(_problem(need, _replace_cupy()))
        try:
            count_gpus()
        except Exception as error:
            failure = error
    if cupy is None or failure:
        problems += _driver_problems(failure)
    return cupy, (_duplicate_problems() + problems if problems else [])


def _toolkit_problems(cupy: Any) -> list[str]:
    """Looks for each part of the CUDA toolkit in the way that CuPy does."""
    try:
        with critical_section():
            from cuda import pathfinder
    except Exception:  # CuPy 14 needs it, so CuPy's own problem is reported already.
        return []
    missing = []
    for name, part in _LIBRARIES.items():
        try:
            with critical_section():
                pathfinder.load_nvidia_dynamic_lib(name)
                if cupy is not None:
                    getattr(cupy.cuda, name)  # This fails if the library is another CUDA's.
        except Exception:
            missing.append(part)
    headers = None
    with suppress(Exception):
        headers = pathfinder.find_nvidia_header_directory("cudart")
    if headers is None:
        missing.append(_HEADERS)
    if not missing:
        return []
    *others, last = missing
    return [_missing_part(f"{', '.join(others)} and {last}" if others else last)]


def _nvrtc_problems(cupy: Any) -> list[str]:
    """Reports an NVRTC of another CUDA, which CuPy loads if it is the first that it finds."""
    try:
        found, cuda = cupy.cuda.nvrtc.getVersion()[0], _cuda_of_cupy()
    except Exception:  # Either CuPy or NVRTC is missing, which is reported already.
        return []
    if cuda in (None, found):
        return []
    need = f"the NVRTC of CUDA {cuda}, but CuPy finds that of CUDA {found}"
    return [_problem(need, f"in a fresh virtual environment, run: {_install_command(cuda)}")]


def diagnose() -> tuple[str | None, list[str]]:
    """Returns a description of the current GPU, or None, and every problem that can be found."""
    gpu = None
    # CuPy warns at length about some of the same problems.
    with warnings.catch_warnings(action="ignore"):
        cupy, problems = try_cupy()
        if not problems:
            problems = _duplicate_problems()
            try:
                runtime = cupy.cuda.runtime
                device = runtime.getDeviceProperties(runtime.getDevice())
                gpu = f"{device['name'].decode()}, through CuPy {cupy.__version__}"
                capability = device["major"], device["minor"]
                if capability < _OLDEST_GPU_OF_CUDA_13 and (_cuda_of_cupy() or 0) >= 13:
                    problems.append(_old_gpu())
            except Exception as error:
                problems += _driver_problems(error)
        if cupy is not None or _installed_cupys():
            problems += _toolkit_problems(cupy) + _nvrtc_problems(cupy)
    return gpu, problems + _numpy_problems()


def _is_from(error: BaseException | None, *classes: str) -> bool:
    """True if the exception is of one of these classes of CuPy's or cuda.pathfinder's."""
    # Names are compared because importing a library's exception would load the library.
    return any(
        kind.__name__ in classes and kind.__module__.startswith(("cupy", "cuda."))
        for kind in type(error).__mro__
    )


def _cuda_status(error: Exception) -> int | None:
    """Returns the status code of an error from CUDA's driver or runtime, which share theirs."""
    is_cuda_error = _is_from(error, "CUDARuntimeError", "CUDADriverError")
    return getattr(error, "status", None) if is_cuda_error else None


def is_out_of_gpu_memory(error: Exception) -> bool:
    """True if CUDA or one of its libraries failed to allocate, outside CuPy's memory pool."""
    if _is_from(error, "CUBLASError", "CUSOLVERError", "CuFFTError"):
        return "ALLOC_FAILED" in str(error)
    return _cuda_status(error) == _OUT_OF_MEMORY


def explain_gpu_error(error: Exception) -> str | None:
    """Returns the problem that made CuPy raise this, or None if the cause may be a bug."""
    if "cupy" not in sys.modules:
        return None
    message = str(error)
    if (status := _cuda_status(error)) in _CURES:
        return _problem(f"a working GPU, but CUDA reports {message}", _CURES[status])
    if _is_from(error, "CUBLASError", "CUSOLVERError") and "NOT_INITIALIZED" in message:
        cure = "free some of the GPU's memory, or see what `sdops info` reports"
        return _problem(f"a library that did not start ({message})", cure)
    if _is_from(error, "CompileException"):
        if re.search(r'cannot open source file "(cuda_\w+|vector_types|crt/\w+)\.h"', message):
            return _missing_part(_HEADERS)
        if "nvrtc-builtins" in message:
            return _missing_part(_LIBRARIES["nvrtc"], _summary(error))
        if "invalid value for --gpu-architecture" in message and (_cuda_of_cupy() or 0) >= 13:
            return _old_gpu()
        return None
    if message.startswith("Failed to find CUDA headers"):
        return _missing_part(_HEADERS)
    if message == "Unsupported dtype bfloat16":
        return next(iter(_numpy_problems()), None)
    return _explain_missing_library(error)


def _explain_missing_library(error: Exception) -> str | None:
    """Returns the problem if the exception says that one of NVIDIA's libraries did not load."""
    detail = _summary(error)
    named = (part for name, part in _LIBRARIES.items() if name in detail.lower())
    if any(_is_from(each, "DynamicLibNotFoundError") for each in (error, error.__cause__)):
        # The file that is named may be another, which the library depends on.
        return _missing_part(next(named, "one of CUDA's libraries"), detail)
    is_loader_error = re.search(r"cannot open shared object|DLL load failed|dlopen", str(error))
    if isinstance(error, ImportError | RuntimeError) and is_loader_error:
        return next((_missing_part(part, detail) for part in named), None)
    return None
