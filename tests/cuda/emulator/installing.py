"""Chooses between a GPU and the emulator, and puts the emulator under CuPy.

A process has one CuPy, and its compiled modules are tied to a device when it is first imported.
"""

import importlib.machinery
import importlib.util
import os
import shutil
import sys
from contextlib import contextmanager
from functools import cache
from unittest import mock


def is_cupy_installed():
    return importlib.util.find_spec("cupy_backends") is not None


@cache
def why_no_gpu():
    """Returns the reason that no test can run on a GPU, or None. It does not import CuPy."""
    if not is_cupy_installed():
        return "CuPy is not installed"
    try:
        from cupy_backends.cuda.api import runtime

        runtime.getDeviceCount()
    except (ImportError, RuntimeError) as error:
        return f"CuPy finds no GPU: {error}"
    return None


def why_no_emulator():
    """Returns the reason that the emulator cannot be installed, or None."""
    if sys.platform != "linux" or not is_cupy_installed():
        return 'without a GPU, this needs Linux and CuPy: pip install -e ".[emulator]"'
    return None if shutil.which("g++") else "the emulator of a GPU needs g++"


class ImportGuard:
    """Makes CuPy look absent until the emulator is installed, unless there is a GPU.

    Otherwise any `import cupy`, such as the one in dask.array, would tie it to no device.
    """

    def find_spec(self, name, path=None, target=None):
        if name == "cupy" and is_cupy_installed() and why_no_gpu():
            return importlib.machinery.ModuleSpec(name, self)
        return None

    def create_module(self, spec):
        raise ModuleNotFoundError("a test gets CuPy from the `cupy` fixture", name="cupy")

    def exec_module(self, module):
        raise AssertionError("create_module has failed already")


IMPORT_GUARD = ImportGuard()
# CuPy's own class for compiling with NVRTC, once it has been replaced.
replaced = {}


def guard_import():
    if IMPORT_GUARD not in sys.meta_path:
        sys.meta_path.insert(0, IMPORT_GUARD)


@cache
def install():
    """Puts the emulator in the place of a GPU for the rest of the process, and returns CuPy."""
    assert "cupy" not in sys.modules, "CuPy was imported before the emulator was installed"
    why_no_gpu()  # Its answer is kept, and must not count the emulator.
    if IMPORT_GUARD in sys.meta_path:
        sys.meta_path.remove(IMPORT_GUARD)
    from cuda import pathfinder

    from tests.cuda.emulator import building, kernels, libraries, runtime

    os.environ.update(
        # What is built here must stay out of the cache that a real GPU's kernels are in.
        CUPY_CACHE_DIR=str(building.folder()),
        CUPY_CACHE_IN_MEMORY="1",
        # CUB is compiled for GPUs only, so reductions and scans use CuPy's own kernels.
        CUPY_ACCELERATORS="",
    )
    # CuPy compiles nothing unless it finds a folder of CUDA's headers.
    pathfinder.find_nvidia_header_directory = lambda *_, **__: str(building.HERE / "include")
    libraries.replace_bindings()
    import cupy

    class CheckedModule(cupy.cuda.Module):
        def get_function(self, name):
            function = super().get_function(name)
            return kernels.CheckedFunction(function, runtime.objects[function.ptr])

    libraries.replace_in_cupy(cupy)
    replaced["program"] = cupy.cuda.compiler._NVRTCProgram
    cupy.cuda.compiler._NVRTCProgram = kernels.HostProgram
    cupy.cuda.Module = CheckedModule
    cupy.cuda.set_allocator(None)
    return cupy


@contextmanager
def real_nvrtc(cupy):
    """Inside the block, `compile_using_nvrtc` runs NVRTC, even if the emulator is installed."""
    compiler = cupy.cuda.compiler
    with mock.patch.object(
        compiler, "_NVRTCProgram", replaced.get("program", compiler._NVRTCProgram)
    ):
        yield
