"""Builds with g++ the sources that CuPy would give to NVRTC, and keeps the results on disk."""

import ctypes
import fcntl
import hashlib
import importlib.util
import json
import platform
import re
import subprocess
from functools import cache
from pathlib import Path

from tests.disk_cache import EMULATOR_BUILDS

HERE = Path(__file__).parent
FLAGS = (
    *("-std=c++17", "-w", "-pipe", "-fPIC", f"-I{HERE / 'include'}"),
    # A GPU's arithmetic and its view of memory.
    *("-fwrapv", "-ffp-contract=off", "-fno-strict-aliasing", "-fsigned-char"),
    # Unused functions are dropped, and nothing is needed from the C++ library.
    *("-fwhole-program", "-ftoplevel-reorder", "-fvisibility=hidden", "-fno-gnu-unique"),
    *("-fno-exceptions", "-fno-asynchronous-unwind-tables", "-fno-threadsafe-statics"),
)
CHECKS = ("-fsanitize=alignment,bounds",)
KERNEL_NAME = re.compile(r"__global__\s+void\s+(?:__launch_bounds__\s*\([^()]*\)\s*)?(\w+)\s*\(")
DYNAMIC_SHARED = re.compile(r"extern\s+__shared__\s+([^;]*?)(\w+)\s*\[\s*\]\s*;")
LEADING_INCLUDES = re.compile(r"(#include <cupy/[\w.]+>\n)*")
# Or g++ would generate code for each plain function in CuPy's headers, in every build.
ALL_INLINE = """
#define inline
#define __device__ __inline__
{}
#undef inline
#define __device__
"""


class BuildError(Exception):
    """g++ refused a source."""


def digest(*parts):
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def run(*command, given=None):
    done = subprocess.run(command, input=given, text=True, capture_output=True)
    if done.returncode != 0:
        raise BuildError(done.stderr)
    return done.stdout


@cache
def cupy_folder():
    return Path(importlib.util.find_spec("cupy_backends").origin).parents[1] / "cupy"


@cache
def folder():
    """Returns the folder of builds, which is named by all that they depend on but their source."""
    files = [Path(__file__), *sorted(HERE.glob("*.cpp")), *sorted(HERE.rglob("*.h"))]
    texts = [file.read_bytes() for file in (*files, cupy_folder() / "_version.py")]
    path = EMULATOR_BUILDS / digest(texts, run("g++", "--version"), platform.machine())
    path.mkdir(parents=True, exist_ok=True)
    return path


def built(name, make):
    """Returns the path of a file in `folder`. If it is missing, one process calls `make(path)`."""
    path = folder() / name
    if not path.exists():
        lock, partial = (path.with_name(f"{name}.{suffix}") for suffix in ("lock", "partial"))
        with lock.open("w") as held:
            fcntl.flock(held, fcntl.LOCK_EX)
            if not path.exists():
                make(partial)
                partial.replace(path)
            lock.unlink(missing_ok=True)
    return path


@cache
def library():
    """Returns the emulator's own library. Calls to it hold the GIL, which guards its state."""
    # Kernels are linked with nothing, and find these two libraries through this one.
    needed = ("-Wl,--no-as-needed", "-lm", "-lgcc_s")
    command = ("g++", "-std=c++17", "-O1", "-shared", "-fPIC", "-fno-semantic-interposition")
    path = built("emulator.so", lambda to: run(*command, HERE / "scheduler.cpp", *needed, "-o", to))
    return ctypes.PyDLL(str(path), ctypes.RTLD_GLOBAL)


@cache
def precompiled(text, flags):
    """Returns the path to give to -include for a precompiled header with this text."""
    header = built(f"{digest(text, flags)}.h", lambda to: to.write_text(text))
    built(f"{header.name}.gch", lambda to: run("g++", *flags, "-xc++-header", header, "-o", to))
    return header


def prepare(source, options, templates=()):
    """Saves a source as g++ is to see it. Returns its name for `build`, and each template's."""
    given = tuple(option for option in options if option.startswith(("-D", "-I")))
    header = '#include "device.h"\n'
    is_cupys = any(option.startswith(f"-I{cupy_folder()}") for option in given)
    if is_cupys:
        flags, common = (*FLAGS, *given), LEADING_INCLUDES.match(source)[0]
        header, source = header + ALL_INLINE.format(common), source.removeprefix(common)
        if "cupy/xsf/" in source:  # These special functions need the C++ library.
            header = f"#include <math.h>\n#include <cupy/xsf/config.h>\n{header}"
    else:
        # This brings the included files into the key, and the kernels out of their macros.
        flags = (*FLAGS, *CHECKS)
        source = run("g++", "-std=c++17", *given, "-E", "-P", "-xc++", "-", given=source)
    source = DYNAMIC_SHARED.sub(r"static \1* const \2 = (\1*)emulator_shared_memory;", source)
    names = {template: f"template_{at}" for at, template in enumerate(sorted(templates))}
    plain = set(KERNEL_NAME.findall(source)) - {each.split("<")[0].strip() for each in templates}
    exports = sorted({**{name: name for name in plain}, **names}.items())
    source += "".join(f"\nEMULATOR_EXPORT({name}, {kernel})" for kernel, name in exports)
    recipe = json.dumps([header, flags, source])
    name = f"{'cupy' if is_cupys else 'sdops'}-{digest(recipe)}"
    built(f"{name}.json", lambda to: to.write_text(recipe))
    return name, names


def build(name, level=0):
    """Returns the path of the shared library of a prepared source, at a level of optimisation."""

    def make(path):
        header, flags, source = json.loads((folder() / f"{name}.json").read_text())
        flags, code = (*flags, f"-O{level}"), path.with_suffix(".o")
        include = ("-include", precompiled(header, flags))
        run("g++", *flags, *include, "-xc++", "-", "-c", "-o", code, given=source)
        run("ld", "-shared", code, "-o", path)
        code.unlink()

    return built(f"{name}-O{level}.so", make)
