"""The `sdops info` command, which prints library versions and the available hardware."""

import argparse
import os
import platform

import sdops
from sdops.core.gpu import load_cupy

SUMMARY = "Show versions, the processor and the GPU."

_LIBRARIES = ("numpy", "llvmlite", "scipy", "ml_dtypes", "protobuf", "rich")


def configure(parser: argparse.ArgumentParser) -> None:
    """Adds nothing, since this command has no options."""


def _describe_gpu() -> str:
    """Returns the current GPU's name and CuPy's version, or the reason why there is no GPU."""
    try:
        cupy = load_cupy()
    except sdops.SdopsError as error:
        return f"none ({error})"
    runtime = cupy.cuda.runtime
    name = runtime.getDeviceProperties(runtime.getDevice())["name"].decode()
    return f"{name}, through CuPy {cupy.__version__}"


def main(options: argparse.Namespace) -> None:
    from importlib.metadata import version

    from llvmlite.binding import get_host_cpu_name

    facts = {
        "sdops": sdops.__version__,
        "Python": platform.python_version(),
        **{library: version(library) for library in _LIBRARIES},
        "System": platform.platform(),
        "CPU": f"{platform.machine()}, {get_host_cpu_name()}",
        "Cores": os.cpu_count(),
        "Threads": sdops.get_num_threads(),
        "Ops": len(sdops.list_ops()),
        "GPU": _describe_gpu(),
    }
    for name, value in facts.items():
        print(f"{name + ':':<11}{value}")
