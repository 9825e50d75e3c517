"""The `sdops info` command, which prints library versions and the available hardware."""

import argparse
import os
import platform

import sdops
from sdops.core.gpu_diagnosis import diagnose

SUMMARY = "Show versions, the processor, and the GPU or what it lacks."

_LIBRARIES = ("numpy", "llvmlite", "scipy", "ml_dtypes", "protobuf", "rich")


def configure(parser: argparse.ArgumentParser) -> None:
    """Adds nothing, since this command has no options."""


def main(options: argparse.Namespace) -> None:
    from importlib.metadata import version

    from llvmlite.binding import get_host_cpu_name

    gpu, problems = diagnose()
    facts = {
        "sdops": sdops.__version__,
        "Python": platform.python_version(),
        **{library: version(library) for library in _LIBRARIES},
        "System": platform.platform(),
        "CPU": f"{platform.machine()}, {get_host_cpu_name()}",
        "Cores": os.cpu_count(),
        "Threads": sdops.get_num_threads(),
        "Ops": len(sdops.list_ops()),
        "GPU": gpu or "none",
    }
    for name, value in [*facts.items(), *(("Problem", problem) for problem in problems)]:
        print(f"{name + ':':<11}{value}")
