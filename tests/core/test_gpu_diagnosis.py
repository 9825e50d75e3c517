"""What `sdops info` and a failed call say about a broken CUDA installation, which is faked."""

import importlib.metadata
import importlib.util
import subprocess
import sys
from functools import partial
from importlib.machinery import PathFinder
from types import SimpleNamespace

import numpy as np
import pytest

import sdops
from sdops.cli import main
from sdops.core import errors, gpu, gpu_diagnosis
from sdops.core.gpu_diagnosis import diagnose

INSTALL_12, INSTALL_13 = (f'pip install "cupy-cuda{cuda}x[ctk]>=14"' for cuda in (12, 13))


def cupy_error(name, message, status=None, base=RuntimeError):
    return type(name, (base,), {"__module__": "cupy.cuda", "status": status})(message)


def not_found(file):
    kind = type("DynamicLibNotFoundError", (RuntimeError,), {"__module__": "cuda.pathfinder"})
    return kind(f'Failure finding "{file}": No such file\n  listdir("lib"):')


def import_error(cause):
    error = ImportError(str(cause))
    error.__cause__ = cause
    return error


class Machine:
    """A sound installation of CuPy for CUDA 13, until a test changes it."""

    def __init__(self, folder, monkeypatch):
        self.folder, self.monkeypatch = folder, monkeypatch
        self.driver, self.gpus, self.capability, self.nvrtc, self.missing = 13000, 1, 9, 13, set()
        runtime = SimpleNamespace(
            getDeviceCount=self.count_gpus,
            getDevice=lambda: 0,
            getDeviceProperties=lambda _: {"name": b"Card", "major": self.capability, "minor": 0},
        )
        cuda = SimpleNamespace(
            runtime=runtime,
            driver=SimpleNamespace(get_build_version=lambda: 13020),
            nvrtc=SimpleNamespace(getVersion=lambda: (self.nvrtc, 0)),
            **dict.fromkeys(["cublas", "cusolver", "cufft"]),
        )
        self.cupy = SimpleNamespace(__version__="14.2.0", cuda=cuda)
        pathfinder = SimpleNamespace(
            load_nvidia_dynamic_lib=self.load_library,
            find_nvidia_header_directory=lambda name: None if name in self.missing else "include",
        )
        monkeypatch.setitem(sys.modules, "cupy", self.cupy)
        monkeypatch.setitem(sys.modules, "cuda", SimpleNamespace(pathfinder=pathfinder))
        loader = SimpleNamespace(**vars(gpu_diagnosis.ctypes) | {"CDLL": self.load_driver})
        monkeypatch.setattr(gpu_diagnosis, "ctypes", loader)
        in_folder = partial(importlib.metadata.distributions, path=[str(folder)])
        monkeypatch.setattr(importlib.metadata, "distributions", in_folder)
        monkeypatch.setattr(np, "__version__", "2.1.2")
        self.metadata = self.install("cupy-cuda13x")

    def install(self, name):
        metadata = self.folder / f"{name.replace('-', '_')}-14.dist-info" / "METADATA"
        metadata.parent.mkdir()
        metadata.write_text(f"Name: {name}\nVersion: 14\n")
        return metadata

    def replace_cupy(self, source):
        (self.folder / "cupy.py").write_text(source)
        self.monkeypatch.syspath_prepend(self.folder)
        # The folder must come before the emulator's guard against importing CuPy.
        self.monkeypatch.setattr(sys, "meta_path", [PathFinder, *sys.meta_path])
        del sys.modules["cupy"]

    def count_gpus(self):
        if self.driver < 13000:
            raise cupy_error("CUDARuntimeError", "cudaErrorInsufficientDriver", 35)
        if not self.gpus:
            raise cupy_error("CUDARuntimeError", "cudaErrorNoDevice", 100)
        return self.gpus

    def load_library(self, name):
        if name in self.missing:
            raise not_found(name)

    def load_driver(self, name):
        if not self.driver:
            raise OSError(f"{name}: cannot open shared object file")
        return SimpleNamespace(
            cuDriverGetVersion=lambda version: setattr(version._obj, "value", self.driver),
            cuInit=lambda flags: 0 if self.gpus else 100,
        )


@pytest.fixture
def machine(tmp_path, monkeypatch):
    gpu.load_cupy.cache_clear()
    yield Machine(tmp_path, monkeypatch)
    gpu.load_cupy.cache_clear()


def assert_problems(*expected):
    """Each problem, in order, has all the phrases that are given for it."""
    for problem, phrases in zip(diagnose()[1], expected, strict=True):
        assert [phrase for phrase in phrases if phrase not in problem] == [], problem


def test_a_sound_installation_has_no_problem(machine):
    machine.install("cupy-xarray")
    machine.install("damaged").write_bytes(b"\xff")
    assert diagnose() == ("Card, through CuPy 14.2.0", [])


@pytest.mark.parametrize(
    ("change", "phrases"),
    [
        ({"driver": 0}, ["there is no driver", "install NVIDIA's driver"]),
        ({"driver": 12080}, ["driver is for CUDA 12", "update", "uninstall", INSTALL_12]),
        ({"driver": 11080}, ["for CUDA 13, but the driver is for CUDA 11", "update"]),
        ({"gpus": 0}, ["cudaErrorNoDevice", "CUDA_VISIBLE_DEVICES"]),
        ({"capability": 7}, ["supports this GPU", "uninstall cupy-cuda13x", INSTALL_12]),
        ({"nvrtc": 12}, ["NVRTC of CUDA 13, but CuPy finds that of CUDA 12", INSTALL_13]),
        ({"missing": {"nvrtc"}}, ["needs NVRTC,", INSTALL_13]),
        ({"missing": {"cudart"}}, ["needs CUDA's headers,", INSTALL_13]),
        ({"missing": {"cublas", "cusolver", "cufft"}}, ["cuBLAS, cuSOLVER and cuFFT", INSTALL_13]),
    ],
)
def test_a_problem_is_named_with_its_cure(machine, change, phrases):
    vars(machine).update(change)
    assert_problems(phrases)


@pytest.mark.parametrize(("driver", "cure"), [(12040, INSTALL_12), (13010, INSTALL_13)])
def test_without_cupy_the_driver_decides_which_to_install(machine, driver, cure):
    machine.driver, sys.modules["cupy"] = driver, None
    machine.metadata.unlink()
    assert_problems(["CuPy, which is not installed", cure])
    machine.gpus = 0
    assert_problems(["not installed"], ["no usable GPU", "CUDA_VISIBLE_DEVICES"])


def test_two_cupys_are_named_even_if_one_works(machine):
    machine.install("cupy_cuda12x")
    assert_problems(["a single CuPy", f"pip uninstall cupy-cuda12x cupy-cuda13x && {INSTALL_13}"])


def test_a_library_that_cupy_cannot_link_to_is_missing(machine):
    del machine.cupy.cuda.cublas
    assert_problems(["needs cuBLAS,"])


def test_an_old_cupy_is_refused(machine):
    machine.cupy.__version__ = "13.6.0"
    assert_problems(["CuPy 14 or later, but this is 13.6.0", INSTALL_13])
    with pytest.raises(errors.UnsupportedError, match="CuPy 14 or later"):
        sdops.execute("negative", 1, device="cuda")


@pytest.mark.parametrize("source", ["", "import cupy_part_that_is_gone", "raise SystemError('x')"])
def test_info_names_every_problem_at_once(machine, source, monkeypatch, capsys):
    machine.replace_cupy(source)
    machine.install("cupy-cuda12x")
    machine.driver, machine.missing = 0, {"nvrtc", "cudart"}
    monkeypatch.setattr(np, "__version__", "2.1.1")
    assert_problems(
        ["a single CuPy"],
        ["CuPy, which does not load"],
        ["there is no driver"],
        ["NVRTC and CUDA's headers"],
        ["NumPy 2.1.2 or later for bfloat16", 'pip install "numpy>=2.1.2"'],
    )
    with monkeypatch.context() as patched:
        patched.setattr(importlib.metadata, "version", lambda name: "1")
        assert main(["info"]) == 0
    printed = [line.split(maxsplit=1) for line in capsys.readouterr().out.splitlines()]
    assert printed[-6:] == [["GPU:", "none"], *(["Problem:", each] for each in diagnose()[1])]
    with pytest.raises(errors.UnsupportedError, match=r"a single CuPy.*does not load.*no driver"):
        sdops.execute("negative", 1, device="cuda")


@pytest.mark.parametrize("convert", [errors.as_sdops_error, errors.as_user_error])
@pytest.mark.parametrize(
    ("error", "phrases"),
    [
        (not_found("libnvrtc.so.13"), ["needs NVRTC", INSTALL_13]),
        (import_error(not_found("libcublasLt.so.13")), ["needs cuBLAS", INSTALL_13]),
        (import_error(not_found("libnvJitLink.so.13")), ["libnvJitLink", INSTALL_13]),
        (ImportError("libcusolver.so.12: cannot open shared object file"), ["needs cuSOLVER"]),
        (RuntimeError("Failed to find CUDA headers. Please"), ["CUDA's headers", INSTALL_13]),
        (cupy_error("CompileException", 'cannot open source file "cuda_fp16.h"'), ["headers"]),
        (cupy_error("CompileException", "failed to open libnvrtc-builtins.so"), ["needs NVRTC"]),
        (cupy_error("CompileException", "invalid value for --gpu-architecture"), [INSTALL_12]),
        (ValueError("Unsupported dtype bfloat16"), ["NumPy 2.1.2", "this is 2.0.2"]),
        (cupy_error("CUDADriverError", "UNSUPPORTED_PTX", 222), ["PTX", "update NVIDIA's driver"]),
        (cupy_error("CUDARuntimeError", "cudaErrorInitializationError", 3), ["spawn"]),
        (cupy_error("CUBLASError", "CUBLAS_STATUS_NOT_INITIALIZED", 1), ["free some"]),
    ],
)
def test_a_call_that_meets_a_problem_gives_the_cure(machine, monkeypatch, convert, error, phrases):
    monkeypatch.setattr(np, "__version__", "2.0.2")
    converted = convert(error)
    assert type(converted) is errors.UnsupportedError
    assert [phrase for phrase in phrases if phrase not in str(converted)] == []


@pytest.mark.parametrize(
    "error",
    [
        cupy_error("CUDARuntimeError", "cudaErrorMemoryAllocation", 2),
        cupy_error("CUDADriverError", "CUDA_ERROR_OUT_OF_MEMORY", 2),
        cupy_error("CUBLASError", "CUBLAS_STATUS_ALLOC_FAILED", 3),
        cupy_error("CuFFTError", "CUFFT_ALLOC_FAILED"),
    ],
)
def test_a_full_gpu_is_out_of_memory(machine, error):
    assert type(errors.as_sdops_error(error)) is errors.OutOfMemoryError


@pytest.mark.parametrize(
    "error",
    [
        cupy_error("CompileException", 'identifier "lanes" is undefined', base=Exception),
        cupy_error("CompileException", 'cannot open source file "threads.cuh"', base=Exception),
        cupy_error("CUDADriverError", "CUDA_ERROR_INVALID_VALUE", 1),
        cupy_error("CUDARuntimeError", "cudaErrorIllegalAddress", 700),
        cupy_error("CUBLASError", "CUBLAS_STATUS_INVALID_VALUE", 7),
        ImportError("cannot import name 'gemm' from 'cublas'"),
        ValueError("Unsupported dtype bfloat16"),  # This NumPy is new enough.
    ],
)
def test_a_bug_is_still_a_bug(machine, error, internal_errors):
    assert type(errors.as_sdops_error(error)) is errors.InternalError
    internal_errors.clear()


WITHOUT_A_TOOLKIT = """
import ml_dtypes, numpy, pytest
from cuda import pathfinder
from sdops.core.errors import UnsupportedError, internal_errors

def find_nothing(name):
    raise pathfinder.DynamicLibNotFoundError(f"Failure finding lib{name}.so")

pathfinder.load_nvidia_dynamic_lib = find_nothing
pathfinder.find_nvidia_header_directory = lambda name: None
numpy.__version__ = "2.1.1"
import cupy

for need, step in {
    "NVRTC": lambda: cupy.cuda.nvrtc.getVersion(),
    "cuBLAS": lambda: cupy.cuda.cublas,
    "cuSOLVER": lambda: cupy.cuda.cusolver,
    "cuFFT": lambda: cupy.cuda.cufft,
    "NumPy 2.1.2": lambda: cupy.empty(3, ml_dtypes.bfloat16),
}.items():
    with pytest.raises(UnsupportedError, match=f"needs {need}.*pip install"), internal_errors():
        step()
"""


@pytest.mark.slow
@pytest.mark.skipif(not importlib.util.find_spec("cupy"), reason="CuPy is not installed")
def test_the_real_cupy_s_errors_are_recognised():
    subprocess.run([sys.executable, "-c", WITHOUT_A_TOOLKIT], check=True)
